"""How the public calls' CPU time and memory grow with ten times the rows, columns or levels. Linux only.

python -m benchmarks.growth [CALL ...]

The usual table has 20,000 rows and 20 columns, five of them text of six levels. Each measurement has a
process of its own, forked after a run on a small table has loaded the kernels.
"""

import argparse
import multiprocessing
import re
import resource
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import interplay
from interplay import evaluation, probes

SHAPES = {
    "usual": (20_000, 20, 6),
    "rows": (200_000, 20, 6),
    "columns": (20_000, 200, 6),
    "levels": (20_000, 20, 60),
}
MADE = {}


def generated(rows, columns, levels):
    rng = np.random.default_rng(0)
    codes = rng.integers(0, levels, (columns // 4, rows))
    names = np.array([f"level {level}" for level in range(levels)], object)
    X = pd.DataFrame(
        {f"t{at}": names[own] for at, own in enumerate(codes)}
        | {f"n{at}": rng.normal(size=rows).round(3) for at in range(columns - len(codes))}
    )
    score = (codes[0] + codes[1]) % 2 * 1.5 + codes[2] % 2 + X["n0"] * X["n1"] + X["n2"] - 1
    return X, (score + rng.logistic(size=rows) > 0).rename("y")


def analysis(X, y, **options):
    return interplay.analyze(X, y, threads=1, **options)


def from_csv(X, y, folder):
    X.join(y).to_csv(path := folder / "table.csv", index=False)
    return lambda: interplay.analyze(path, "y", threads=1, pairs=[("t0", "t1")])


def after(make, use):
    """What is made of a table is made once, and is not measured."""

    def prepare(X, y, folder):
        if (key := (make, X.shape, X["t0"].nunique())) not in MADE:
            MADE[key] = make(X, y)
        return lambda: use(MADE[key], X, folder)

    return prepare


def fitted(kind, use="predict"):
    return lambda X, y, _: lambda: getattr(kind().fit(X, y), use)(X)


def additive(X, y):
    return interplay.InteractionClassifier(force=[("t0", "t1"), ("n0", "n1")], max_terms=2).fit(X, y)


def exports(model, X, folder):
    interplay.save(model, folder / "model.json")
    model = interplay.load(folder / "model.json")
    return model.contributions(X), model.to_sql(), model.to_table(), model.to_formula(), model.rating_table()


def report(result, _, folder):
    return result.to_html(folder / "page.html"), result.to_graphml(folder / "graph.graphml"), result.to_json()


def clusters(result, *_):
    return [result.clusters(method=method) for method in ("hierarchical", "divisive", "pam", "fuzzy")]


# Each prepares, and gives what is measured.
CALLS = {
    "csv": from_csv,
    "analyze": lambda X, y, _: lambda: analysis(X, y),
    "triples": lambda X, y, _: lambda: analysis(X, y, order=3),
    "holdout": lambda X, y, _: lambda: analysis(X, y, holdout=0.3),
    "advice": after(analysis, lambda result, *_: result.advice),
    "clusters": after(analysis, clusters),
    "effect": after(analysis, lambda result, *_: (result.effect("n0", "t0"), result.effect("t0", "t1"))),
    "term": after(analysis, lambda result, *_: (result.term("n0", "n1"), result.term("t0", "t1"))),
    "report": after(analysis, report),
    "suggest": lambda X, y, _: lambda: interplay.suggest_terms(X, y, np.full(len(y), y.mean())),
    "additive": fitted(interplay.InteractionClassifier),
    "exports": after(additive, exports),
    "model-report": after(additive, lambda model, _, folder: model.to_html(folder / "model.html")),
    "naive-bayes": fitted(interplay.NaiveBayesClassifier),
    "tree-augmented": fitted(interplay.TreeAugmentedClassifier),
    "discretizer": fitted(interplay.Discretizer, "transform"),
    "selector": fitted(interplay.InteractionSelector, "transform"),
    "resolver": fitted(interplay.InteractionResolver, "transform"),
    "switch": fitted(interplay.SwitchClassifier),
    "hint": fitted(interplay.HintClassifier),
    "compare": lambda X, y, _: lambda: evaluation.compare({"": interplay.NaiveBayesClassifier()}, X, y, cv=3),
    "probe": lambda X, y, _: lambda: probes.quality_gain(X, y),
    "review": lambda X, y, _: lambda: interplay.model_interactions(lambda rows: rows["n0"] * rows["n1"], X),
}


def megabytes(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1000


def measure(call, seconds, answer):
    start = time.process_time()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_CPU, (int(start) + seconds,) * 2)
    Path("/proc/self/clear_refs").write_text("5")  # The peak starts afresh.
    before = megabytes("VmRSS")
    try:
        call()
    except interplay.InputError:
        answer.send("refused")
    else:
        answer.send(f"{time.process_time() - start:.2f} s, {megabytes('VmHWM') - before:,.0f} MB")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("calls", nargs="*", default=list(CALLS), help=", ".join(CALLS))
    parser.add_argument("--shapes", nargs="+", default=list(SHAPES), choices=SHAPES)
    parser.add_argument("--seconds", type=int, default=120, help="of CPU time, after which a call is stopped")
    options, forking = parser.parse_args(), multiprocessing.get_context("fork")
    warnings.simplefilter("ignore")
    tables = [generated(*SHAPES[shape]) for shape in options.shapes]
    print("| Call |", " | ".join(options.shapes), "|\n|---|" + "---|" * len(tables))
    with tempfile.TemporaryDirectory() as folder:
        for name in options.calls:
            CALLS[name](*generated(1000, 12, 6), Path(folder))()
            cells = []
            for table in tables:
                heard, answer = forking.Pipe(duplex=False)
                child = forking.Process(
                    target=measure, args=(CALLS[name](*table, Path(folder)), options.seconds, answer)
                )
                child.start()
                child.join()
                cells.append(heard.recv() if heard.poll() else f"stopped ({child.exitcode})")
            print(f"| {name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()

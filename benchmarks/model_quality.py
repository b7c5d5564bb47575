"""The additive classifier beside EBM and LightGBM: python -m benchmarks.model_quality DATA_FOLDER

Log-loss and CPU seconds per fit, on one thread, over three stratified folds of each NAME.csv.gz, whose last
column is the label. The peers need `interpret-core` and `lightgbm`.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold, train_test_split

import interplay


def read(path):
    table = pd.read_csv(
        path, keep_default_na=False, na_values=[""], dtype=str if "gametes" in path.name else None
    )
    labels = table.pop(table.columns[-1]).astype(str)
    common = labels.map(labels.value_counts()) >= 3
    return table[common], labels[common].to_numpy(str)


def text_columns(X):
    return [name for name in X if not pd.api.types.is_numeric_dtype(X[name])]


def ours(X, y):
    return interplay.InteractionClassifier().fit(X, y)


def ebm(X, y):
    from interpret.glassbox import ExplainableBoostingClassifier

    types = ["nominal" if name in text_columns(X) else "continuous" for name in X]
    return ExplainableBoostingClassifier(outer_bags=2, n_jobs=1, feature_types=types).fit(X, y)


def lightgbm(X, y):
    import lightgbm

    X, held_X, y, held_y = train_test_split(X, y, test_size=0.15, stratify=y, random_state=0)
    model = lightgbm.LGBMClassifier(n_estimators=1000, learning_rate=0.05, n_jobs=1, verbose=-1)
    return model.fit(
        X, y, eval_set=[(held_X, held_y)], callbacks=[lightgbm.early_stopping(50, verbose=False)]
    )


MODELS = {"interplay": ours, "ebm": ebm, "lightgbm": lightgbm}


def measure(fit, X, y, folds):
    if fit is lightgbm:
        X = X.astype(dict.fromkeys(text_columns(X), "category"))
    losses, seconds = [], []
    for train, test in list(StratifiedKFold(3, shuffle=True, random_state=0).split(X, y))[:folds]:
        start = time.process_time()
        model = fit(X.iloc[train], y[train])
        seconds.append(time.process_time() - start)
        given = model.predict_proba(X.iloc[test])[
            np.arange(len(test)), np.searchsorted(model.classes_, y[test])
        ]
        losses.append(-np.log(given.clip(1e-15)).mean())
    return np.mean(losses), np.mean(seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--only", nargs="+", metavar="NAME", help="just these tables")
    parser.add_argument("--folds", type=int, default=3, help="fit only the first few of the three folds")
    arguments = parser.parse_args()
    names, results = arguments.models, []
    paths = {path.name.removesuffix(".csv.gz"): path for path in sorted(arguments.data.glob("*.csv.gz"))}
    warm = pd.DataFrame(np.random.default_rng(0).integers(0, 3, (2000, 30)))
    ours(warm, (warm[0] + warm[1]) % 2)
    print("| table | " + " | ".join(f"{name} loss | seconds" for name in names) + " |")
    print("|---" * (1 + 2 * len(names)) + "|")
    for table in arguments.only or paths:
        results.append([measure(MODELS[name], *read(paths[table]), arguments.folds) for name in names])
        print(
            f"| {table} | " + " | ".join(f"{loss:.4f} | {cpu:.2f}" for loss, cpu in results[-1]) + " |",
            flush=True,
        )
    losses, seconds = np.moveaxis(np.array(results), 2, 0)
    for at, name in enumerate(names[1:], 1):
        ratio = np.exp(np.log((losses[:, 0] + 0.01) / (losses[:, at] + 0.01)).mean())
        print(
            f"\nTo {name}: loss ratio {ratio:.3f}, CPU time {seconds[:, 0].sum() / seconds[:, at].sum():.3f}"
        )


if __name__ == "__main__":
    main()

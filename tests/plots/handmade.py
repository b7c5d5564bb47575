"""Findings made with plain pandas, so that clusters, figures and pages are tested apart from the scan."""

from itertools import combinations

import numpy as np
import pandas as pd

from interplay._scan.adjusted.interactions import as_interactions
from interplay._scan.adjusted.profiles import Profile
from interplay._scan.crosstabs import Crosstab
from interplay._scan.findings import Advice, Cost, Findings

AWKWARD_NAMES = [
    "<script>alert(1)</script>",
    "cost $ per $\\unit_{",
    '"quoted" & <b>bold</b> --> #ffffff',
    "{{ 7 * 7 }}",
    "年収（万円）",  # noqa: RUF001
    "возраст",
    "דירוג אשראי",
    "line\nbreak\x01",
    "_private",
    "How satisfied were you, overall, with the DELIVERY of your most recent order from us?",
    "How satisfied were you, overall, with the PRICE of your most recent order from us?",
]


def some_counts(a, b):
    index = pd.MultiIndex.from_product([["p", "q"], ["u", "v"]], names=[a, b])
    return pd.DataFrame([[200, 50], [150, 100], [100, 150], [200, 50]], index, ["no", "yes"])


class SomeProfiles:
    def of_findings(self, pairs):
        means = np.array([[0.2, 0.4], [0.6, 0.2]])
        arrays = means, means - 0.05, means + 0.05, np.full((2, 2), 250.0)
        axes = ["p", "q"], np.zeros(0), np.zeros((0, 2)), [], ["u", "v"]
        return [Profile(a, b, "chance of yes", "logit", *axes, *arrays, True, []) for a, b in pairs]


def triples(*rows):
    """Each row has three names, the non-additivity and its q."""
    frame = pd.DataFrame(rows, columns=["a", "b", "c", "nonadditive", "nonadditive_q"])
    return frame.assign(rows=1000, adjusted_gain=frame["nonadditive"], nonadditive_p=frame["nonadditive_q"])


def interactions_of(*frames):
    """A term for each pair or triple, with the `share`, `summary`, ... that its row may have."""
    rows = []
    for row in (row for frame in frames for row in frame.to_dict("records")):
        row = {key: value for key, value in row.items() if not pd.isna(value)}
        figures = 1.0, 1, row.get("share", 0.1), row["nonadditive_p"], row["nonadditive_q"]
        texts = row.get("echo_of"), row.get("removable_by"), row.get("summary", "It differs.")
        rows.append((row["a"], row["b"], row.get("c"), *figures, *texts))
    return as_interactions(sorted(rows, key=lambda row: row[7]))


def from_counts(cells, names=("a", "b", "y")):
    """Make a frame in which each tuple of values occurs the given number of times."""
    return pd.DataFrame([values for values, count in cells.items() for _ in range(count)], columns=names)


def advising(**keep):
    frame = pd.DataFrame(
        {"name": list(keep), "keep": list(keep.values()), "reason": "<u>Why</u>.", "kind": "adds"}
    )
    return lambda: Advice(frame, Cost(0.002, -0.003, 0.007, 0.91))


def from_gains(gains, information, *, target="y", table=some_counts, tested=None, **others):
    """`information` maps each name to bits, and `gains` maps pairs of names to bits; the rest gain zero.

    Chance explains nothing, gains past 0.001 are supported and effects add, except where `tested` maps a
    pair to other values for its row.
    """
    names = list(information)
    rows = [(a, b, gains.get((a, b), gains.get((b, a), 0.0))) for a, b in combinations(names, 2)]
    pairs = pd.DataFrame(rows, columns=["a", "b", "gain"])
    pairs["joint_information"] = [gain + information[a] + information[b] for a, b, gain in rows]
    gain = pairs["gain"].astype(float)
    pairs = pairs.assign(
        rows=1000,
        adjusted_gain=gain,
        gain_low=gain - 0.001,
        gain_high=gain + 0.001,
        gain_q=np.where(gain.abs() > 0.001, 0.002, 1.0),
        kind=np.select([gain > 0.001, gain < -0.001], ["synergy", "redundancy"], "none"),
        nonadditive=0.0,
        df=1,
        nonadditive_p=1.0,
        nonadditive_q=1.0,
    )
    for (a, b), values in (tested or {}).items():
        pairs.loc[(pairs["a"] == a) & (pairs["b"] == b), list(values)] = list(values.values())
    alone = np.array(list(information.values()), dtype=float)
    columns = {"name": names, "type": "nominal", "levels": 2, "information": alone}
    columns |= {"adjusted_information": alone, "q": np.where(alone > 0.001, 0.002, 1.0)}
    columns |= {"read_as": "text: each value is a level"}
    fields = {
        "target": target,
        "classes": ("no", "yes"),
        "rows": 1000,
        "target_entropy": 1.0,
        "tuples_scanned": len(pairs),
        "settings": {"by": "gain", "alpha": 0.05},
        "family": "binomial",
        "interactions": interactions_of(pairs, others.get("triples", triples())),
        "profiles": SomeProfiles(),
        "columns": pd.DataFrame(columns),
        "skipped": pd.DataFrame(columns=["name", "reason"]),
        "warnings": pd.DataFrame(columns=["kind", "columns", "message"]),
        "pairs": pairs,
        "square": lambda: (names, pairs),
        "advice": lambda: Advice(
            pd.DataFrame({"name": names, "keep": True, "reason": "", "kind": "adds"}), None
        ),
        "table": table,
        "tables": lambda tuples: [Crosstab.of(table(*names)) for names in tuples if len(names) == 2],
    }
    return Findings(**{**fields, **others})


def from_frame(frame, target, **others):
    """Treat every column as nominal."""

    def entropy(*names):
        shares = frame.value_counts(list(names), normalize=True)
        return -(shares * np.log2(shares)).sum()

    def told(*names):
        return entropy(*names) + entropy(target) - entropy(*names, target)

    alone = {name: told(name) for name in frame if name != target}
    return from_gains(
        {(a, b): told(a, b) - alone[a] - alone[b] for a, b in combinations(alone, 2)},
        alone,
        target=target,
        table=lambda a, b: pd.crosstab([frame[a], frame[b]], frame[target]),
        classes=tuple(sorted(set(frame[target]))),
        rows=len(frame),
        **others,
    )


def random_findings(names, seed=0, **others):
    """Gains of both signs for every pair."""
    rng = np.random.default_rng(seed)
    gains = {pair: rng.laplace(scale=0.01) for pair in combinations(names, 2)}
    return from_gains(gains, {name: rng.uniform(0.05, 0.2) for name in names}, **others)

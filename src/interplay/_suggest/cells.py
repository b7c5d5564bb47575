"""A pair's cells, actual against expected."""

import numpy as np
import pandas as pd

from interplay._errors import InputError
from interplay._suggest.refit import add_by
from interplay._suggest.strata import strata
from interplay._suggest.study import Study

THIN = 5


def cell_table(study: Study, a: str, b: str, groups: int | None) -> pd.DataFrame:
    pair = first, second = study.table.position(a), study.table.position(b)
    if first == second:
        raise InputError(f"Both columns of the pair are {a!r}. Give two different ones.")
    rows = study.complete(pair)
    keys = study.codes[first].astype(np.int64) * study.table.schema.levels[second] + study.codes[second]
    keys, cells = np.unique(keys[rows], return_inverse=True)
    if not len(keys):
        raise InputError(f"No row has both {a!r} and {b!r}. Choose another pair, or keep gaps as a level.")
    family, weights = study.outcomes.family, study.weights[rows, None]
    actual = add_by(cells, weights * study.outcomes.actual[rows])
    expected = add_by(cells, weights * study.outcomes.predicted[rows])
    total = add_by(cells, weights)
    counted = np.bincount(cells)[:, None] if study.weighted else total
    effective = total**2 / add_by(cells, weights**2) if study.weighted else total

    # What a cell's precision rests on: its rows, or the events that it expects.
    support = effective
    if family not in ("gaussian", "gamma"):
        events = np.minimum(expected, total - expected) if family == "binomial" else expected
        support = events * effective / total
    outputs = actual.shape[1]
    frame = pd.DataFrame(
        {
            side: np.array(study.table.schema.labels(column), object)[levels].repeat(outputs)
            for side, column, levels in zip(
                "ab", pair, np.divmod(keys, study.table.schema.levels[second]), strict=True
            )
        }
    )
    if outputs > 1:
        frame["class"] = list(study.outcomes.classes) * len(keys)
    frame["rows"] = (counted if (counted % 1).any() else counted.astype(np.int64)).repeat(outputs)
    frame["actual"], frame["expected"] = actual.ravel(), expected.ravel()
    name, base, par = ("difference", total, 0) if family == "gaussian" else ("ratio", expected, 1)
    gap = (actual - expected) / base
    frame[name] = (par + gap).ravel()
    frame["thin"] = (support < THIN).ravel()
    if groups is not None:
        # Thin cells are drawn towards the whole table's figure, so that noise earns no group of its own.
        overall = (actual - expected).sum(axis=0) / base.sum(axis=0)
        drawn = (gap * support + overall * THIN) / (support + THIN)
        group = strata(drawn * np.sqrt(support.mean(axis=0)), support.sum(axis=1), groups)
        merged = add_by(group, actual - expected) / add_by(group, base)
        frame["group"] = (np.argsort(np.argsort(merged[:, -1])) + 1)[group].repeat(outputs)
        frame[f"group_{name}"] = (par + merged)[group].ravel()
    return frame

"""A model's training rows, as the scan and the tests of `analyze` see them."""

import numpy as np
import pandas as pd

from interplay._data.response import Response
from interplay._data.table import Schema, Table
from interplay._models.features import Training
from interplay._scan.find import DEFAULT_TOP
from interplay._scan.ranking import as_frame
from interplay._scan.request import Request
from interplay._scan.scan import scan
from interplay._scan.tabulator import Tabulator
from interplay._stats.families import FAMILIES


def as_sample(training: Training) -> Tabulator:
    """Its columns are `training.features.usable`, in that order."""
    features, usable = training.features, training.features.usable
    count, rows = len(usable), len(training.labels)
    schema = Schema.of([features.names[at] for at in usable], [features.coders[at] for at in usable])
    table = Table(
        schema, training.codes[usable], [slice(0, rows)], [None] * count, np.zeros(count, bool), [""] * count
    )
    response = Response(
        name="y",
        family=FAMILIES["binomial" if training.class_count == 2 else "multinomial"],
        rows=rows,
        classes=training.labels,
        labels=list(map(str, range(training.class_count))),
        weights=training.weights,
        weighting="none" if training.weights is None else "frequency",
    )
    return Tabulator(table, response)


def tested_pairs(sample: Tabulator, alpha: float) -> pd.DataFrame:
    """The `pairs` that `analyze` would give by default. The sample has two columns or more."""
    plan, request = sample.plan(2, None), Request(DEFAULT_TOP, "gain", alpha)
    return as_frame(sample, scan(sample, plan, request), request, plan.tuples)


def synergies(sample: Tabulator, alpha: float) -> pd.DataFrame:
    """The supported synergies, strongest first, with `a` and `b` as places in the sample."""
    if len(sample.names) < 2:
        return pd.DataFrame({"a": [], "b": [], "adjusted_gain": []})
    pairs = tested_pairs(sample, alpha)
    pairs = pairs.loc[pairs["kind"] == "synergy", ["a", "b", "adjusted_gain"]]
    return pairs.assign(a=pairs["a"].map(sample.position), b=pairs["b"].map(sample.position))

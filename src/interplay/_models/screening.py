"""A model's training rows, as the scan and the tests of `analyze` see them."""

import pandas as pd

from interplay._data.coders import Coder
from interplay._data.encoded import EncodedRows, EncodedTable
from interplay._models.features import Training
from interplay._scan.find import DEFAULT_TOP
from interplay._scan.ranking import as_frame
from interplay._scan.request import Request
from interplay._scan.sample import Sample
from interplay._scan.scan import scan


def as_sample(training: Training) -> Sample:
    """Its columns are `training.features.usable`, in that order."""
    features, usable = training.features, training.features.usable
    coders: list[Coder] = [coder for column in usable if (coder := features.coders[column])]
    encoded = EncodedTable(
        names=[features.names[column] for column in usable],
        types=[coder.type for coder in coders],
        levels=features.levels[usable],
        has_missing=[coder.has_missing for coder in coders],
        target="y",
        class_labels=list(map(str, range(training.class_count))),
        weighting="none" if training.weights is None else "frequency",
        batches=[EncodedRows(training.codes[usable], training.labels, training.weights)],
        skipped=(),
        notices=(),
        fine=lambda _: None,
        binned=(),
        coder=coders.__getitem__,
        reading=lambda _: "",
    )
    return Sample(encoded, drop_missing=False, threads=1)


def tested_pairs(sample: Sample, alpha: float) -> pd.DataFrame:
    """The `pairs` that `analyze` would give by default. The sample has two columns or more."""
    plan, request = sample.plan(2, None), Request(DEFAULT_TOP, "gain", alpha)
    return as_frame(sample, scan(sample, plan, request), request, plan.tuples)


def synergies(sample: Sample, alpha: float) -> pd.DataFrame:
    """The supported synergies, strongest first, with `a` and `b` as places in the sample."""
    if len(sample.names) < 2:
        return pd.DataFrame({"a": [], "b": [], "adjusted_gain": []})
    pairs = tested_pairs(sample, alpha)
    pairs = pairs.loc[pairs["kind"] == "synergy", ["a", "b", "adjusted_gain"]]
    return pairs.assign(a=pairs["a"].map(sample.position), b=pairs["b"].map(sample.position))

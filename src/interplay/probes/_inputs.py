"""Read a probe's table and options."""

from collections.abc import Mapping
from typing import Any

from interplay._checks import whole_number
from interplay._data.prepare import prepare
from interplay._errors import InputError
from interplay._models.naive_bayes import checked_m
from interplay._probes.rows import Rows
from interplay._probes.votes import Votes
from interplay._scan.sample import Sample
from interplay._threads import available_threads

_MOST_FOLDS = 100
_OPTIONS = ("ignore", "nominal", "numeric", "special", "bins", "max_levels", "frequency")


def read_sample(data: Any, target: Any, options: Mapping[str, Any]) -> Sample:
    for name in options:
        if name not in _OPTIONS:
            raise InputError(f"This probe has no option {name!r}. All probes take {', '.join(_OPTIONS)}.")
    threads = available_threads()
    encoded = prepare(data, target, missing="level", threads=threads, **options)
    return Sample(encoded, drop_missing=False, threads=threads)


def fold_votes(sample: Sample, m: float, folds: int | None, seed: int) -> Votes:
    folds = None if folds is None else whole_number("folds", folds, 2, _MOST_FOLDS)
    return Votes(Rows.of(sample), checked_m(m), folds, whole_number("seed", seed, 0))

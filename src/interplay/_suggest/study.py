"""A table's encoded columns beside the outcomes of a model, row for row."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from interplay._arrays import Codes, Flags, Floats
from interplay._data.encoded import Notice
from interplay._data.prepare import missing_rule, prepare, read_role
from interplay._data.reading import doubts
from interplay._data.rules import Rules, find_columns
from interplay._errors import InputError
from interplay._io import open_table
from interplay._io.text import as_numbers
from interplay._scan.sample import Sample
from interplay._stats.information import ratio
from interplay._suggest.outcomes import (
    Outcomes,
    names_in,
    numbers,
    predictions,
    read_outcomes,
    vectors_of,
)

_SURELY_OFF = 4  # standard errors


class Study(NamedTuple):
    sample: Sample  # Its classes are a stand-in, and mean nothing.
    codes: Codes  # (columns, rows)
    target: str
    outcomes: Outcomes
    weights: Floats  # frequencies, or sampling weights that average one
    notices: Sequence[Notice]
    values: Callable[[int], Floats]  # of a binned column, NaN where a cell is no number

    def fine(self, column: int) -> Codes:
        found = self.sample.encoded.fine(column)
        return self.codes[column] if found is None else found[0][0 : len(self.weights)]

    def complete(self, columns: Sequence[int]) -> Flags | slice:
        """The rows that count for a term."""
        sample = self.sample
        present = [self.codes[at] != sample.levels[at] - 1 for at in columns if sample.dropped[at]]
        return np.logical_and.reduce(present) if present else slice(None)


def read_study(data: Any, target: Any, prediction: Any, family: Any, threads: int, **encoding: Any) -> Study:
    """`encoding` holds options of `analyze`."""
    if isinstance(encoding.get("bins"), str) and encoding["bins"] == "mdl":
        raise InputError(
            "bins is 'mdl', which spends the target before the test. Give a number, or cut points."
        )
    encoding["missing"] = missing_rule(data, encoding.get("missing"))
    table = open_table(data, expect=[*names_in(target), *names_in(prediction)])
    label = read_role(table, target, "target", set())
    vectors = vectors_of(prediction)
    roles = [read_role(table, one, "prediction", set()) for one in vectors]
    if label.position is not None and label.position in [role.position for role in roles]:
        raise InputError(f"Column {label.name!r} is both the target and the prediction. Change one.")
    actual = label.whole(table, Rules())
    forecasts = [role.whole(table, Rules()) for role in roles]
    predicted = np.column_stack([predictions(column, actual) for column in forecasts])
    known = ~actual.is_missing() & ~np.isnan(predicted).any(axis=1)
    amounts = np.ones(table.rows)
    for option in ("frequency", "weight"):
        if encoding.get(option) is not None:
            weigher = read_role(table, encoding[option], option, set())
            if weigher.position is not None and weigher.position == label.position:
                raise InputError(f"Column {label.name!r} is both the target and the {option}. Change one.")
            amounts = numbers(weigher.whole(table, Rules()), option)
    kept = known & (amounts != 0)  # `prepare` refuses bad weights.
    if kept.sum() < 2:
        raise InputError(
            f"Fewer than two rows have both a prediction and a value of {label.name!r}. Give more."
        )

    # The encoding never looks at the target. All that it needs of one is which rows count.
    stand_in = np.where(kept, kept.cumsum() % 2, np.nan)
    ignored = find_columns(table, encoding.get("ignore"), "ignore")
    ignored |= {role.position for role in (label, *roles) if role.position is not None}
    encoding["ignore"] = [table.names[position] for position in ignored]
    encoded = prepare(table, stand_in, **encoding, threads=threads)
    batches = list(encoded.batches)
    codes = batches[0].codes if len(batches) == 1 else np.hstack([batch.codes for batch in batches])
    weights = np.concatenate([np.ones(len(b.classes)) if b.weights is None else b.weights for b in batches])
    if encoded.weighting == "weight":
        weights /= weights.mean()
    names = [role.name for role in roles]
    outcomes = read_outcomes(family, actual.take(kept), names, predicted[kept], weights)
    notices = [notice for notice in encoded.notices if notice.columns != (encoded.target,)]
    notices += [notice for column in (actual, *forecasts) for notice in doubts(column)]
    if lacking := int((~known).sum()):
        message = f"Rows dropped for lack of a prediction or a value of {label.name!r}: {lacking:,}."
        notices.append(Notice("dropped", (label.name,), message))
    notices += _level_notices(label.name, outcomes, weights, sampling=encoded.weighting == "weight")
    sample = Sample(encoded, drop_missing=encoding["missing"] == "drop", threads=threads)

    def values(column: int) -> Floats:
        return as_numbers(table.column(table.positions[encoded.names[column]])).compress(kept)

    return Study(sample, codes, label.name, outcomes, weights, notices, values)


def _level_notices(target: str, outcomes: Outcomes, weights: Floats, *, sampling: bool) -> list[Notice]:
    """No term shows that all predictions are too high or too low, since each is judged beside a constant."""
    misses = outcomes.actual - outcomes.predicted
    errors = np.sqrt((weights**2 if sampling else weights) @ misses**2)
    deviates = ratio(abs(weights @ misses), errors)
    if deviates.max() <= _SURELY_OFF:
        return []
    at = int(deviates.argmax())
    actual, predicted = (
        weights @ one[:, at] / weights.sum() for one in (outcomes.actual, outcomes.predicted)
    )
    what = f"The share of {outcomes.classes[at]!r} in" if outcomes.classes else "The mean of"
    message = (
        f"{what} {target!r} is {actual:.4g}, but {predicted:.4g} is predicted. Check that the predictions "
        "are means, with any exposure included."
    )
    return [Notice("level", (target,), message)]

"""A table's encoded columns beside the outcomes of a model, row for row."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from interplay._analysis.prepare import missing_rule, prepare, read_role
from interplay._arrays import Codes, Flags, Floats
from interplay._encoding.encoded import Notice
from interplay._encoding.rules import Rules
from interplay._errors import InputError
from interplay._findings.sample import Sample
from interplay._io import open_table
from interplay._suggest.outcomes import Outcomes, names_in, numbers, read_outcomes, vectors_of


class Study(NamedTuple):
    sample: Sample  # Its classes are a stand-in, and mean nothing.
    codes: Codes  # (columns, rows)
    target: str
    outcomes: Outcomes
    weights: Floats  # frequencies, or sampling weights that average one
    notices: Sequence[Notice]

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
    roles = [read_role(table, one, "prediction", set()) for one in vectors_of(prediction)]
    if label.position is not None and label.position in [role.position for role in roles]:
        raise InputError(f"Column {label.name!r} is both the target and the prediction. Change one.")
    actual = label.whole(table, Rules())
    predicted = np.column_stack([numbers(role.whole(table, Rules()), "prediction") for role in roles])
    known = ~actual.is_missing() & ~np.isnan(predicted).any(axis=1)
    kept = known.copy()
    for option in ("frequency", "weight"):
        if encoding.get(option) is not None:
            weigher = read_role(table, encoding[option], option, set())
            kept &= ~(numbers(weigher.whole(table, Rules()), option) == 0)  # `prepare` refuses bad weights.
    if kept.sum() < 2:
        raise InputError(
            f"Fewer than two rows have both a prediction and a value of {label.name!r}. Give more."
        )
    outcomes = read_outcomes(family, actual, [role.name for role in roles], predicted, kept)

    # The encoding never looks at the target. All that it needs of one is which rows count.
    stand_in = pd.Series(np.where(kept, kept.cumsum() % 2, np.nan), name=f"rows with {label.name}")
    ignore = encoding.get("ignore") or ()
    encoding["ignore"] = [
        *([ignore] if isinstance(ignore, str | Integral) else ignore),
        *(role.name for role in (label, *roles) if role.position is not None),
    ]
    encoded = prepare(table, stand_in, **encoding, threads=threads)
    batches = list(encoded.batches)
    codes = batches[0].codes if len(batches) == 1 else np.hstack([batch.codes for batch in batches])
    weights = np.concatenate([np.ones(len(b.classes)) if b.weights is None else b.weights for b in batches])
    if encoded.weighting == "weight":
        weights /= weights.mean()
    notices = [notice for notice in encoded.notices if notice.columns != (encoded.target,)]
    if lacking := int((~known).sum()):
        message = f"Rows dropped for lack of a prediction or a value of {label.name!r}: {lacking:,}."
        notices.append(Notice("dropped", (label.name,), message))
    sample = Sample(encoded, drop_missing=encoding["missing"] == "drop", threads=threads)
    return Study(sample, codes, label.name, outcomes, weights, notices)

"""Turn the target into classes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from interplay._data.coders import NumericCoder
from interplay._data.fitting import Fitted, fit_nominal, fit_numeric, is_identifier
from interplay._data.long_summary import LongSummary
from interplay._data.reading import describe_variants
from interplay._data.rules import FEW_VALUES, Rules
from interplay._data.streamed_fitting import Summaries, bin_long, merged
from interplay._data.summary import Summary, is_whole
from interplay._data.table import Notice, Schema
from interplay._errors import InputError
from interplay._io.cells.text import read_numbers, some_words
from interplay._io.columns import Column, Labels

MOST_CLASSES = 1000
_QUANTILE_CLASSES = 4
# Whole numbers are taken for class labels up to this many, if each has a few rows.
_NUMBERED_CLASSES, _ROWS_PER_CLASS = 32, 5
_FEWEST_IN_A_BELL = 7  # Fewer labels than these fall into a bell's order too often by chance.
_LACKING_CLASSES = 0.1  # A sample may lack so many of the numbers, as a share of those that it has.
_SMOOTH = 2.5  # standard errors; labels in any order pass it about once in a hundred times


def fit_target(
    name: str, summaries: Summaries, rules: Rules, *, all_nominal: bool = False, testable: bool = True
) -> Fitted:
    """Fit the classes of a target that has no missing cells. `rules` are those that name it."""
    cutting = rules if isinstance(rules.bins, tuple) else replace(rules, bins=_QUANTILE_CLASSES)
    summary = merged(summaries())
    if summary is None:  # A stream has too many values to hold.
        if rules.type == "nominal" or (rules.type is None and next(summaries()).is_text):
            long = LongSummary(summaries())
            raise _too_many_classes(name, long.distinct, long.present)
        binned = bin_long(name, summaries, cutting)
        fitted = _measured(name, binned.coder, binned.distinct, rules)
    elif _is_measured(summary, rules, all_nominal):
        fitted = _measured(name, fit_numeric(name, summary, cutting), len(summary.values), rules)
    elif len(summary.values) > MOST_CLASSES or (testable and is_identifier(summary)):
        raise _too_many_classes(name, len(summary.values), summary.rows)
    else:
        coder = fit_nominal(
            name, summary, Rules(special=rules.special, max_levels=MOST_CLASSES, hides_rare_levels=False)
        )
        message = f"In the target {name!r}, {describe_variants(coder)}."
        fitted = Fitted(coder, [Notice("reading", (name,), message)] if coder.variants else [])
    return _checked(name, fitted)


def refuse_strays(target: Column) -> None:
    """A word among a target's many numbers has no place on their scale. Among a few, it is one more class."""
    is_few = isinstance(target, Labels) and len(target.levels) <= _NUMBERED_CLASSES
    if (strays := target.reading.strays) and not is_few:
        raise InputError(
            f"The target {target.name!r} holds {target.reading.notation.kind}s, and also "
            f"{some_words(strays)}. Correct such cells, or leave them empty to drop their rows."
        )


def _measured(name: str, coder: NumericCoder, distinct: int, rules: Rules) -> Fitted:
    message = (
        f"The target {name!r} has {distinct:,} distinct {coder.notation.kind}s, so it was cut into "
        f"{coder.levels} quantile classes: {'; '.join(coder.labels())}."
    )
    own_cuts = isinstance(rules.bins, tuple)
    return Fitted(coder, [Notice("target", (name,), message)] if coder.binned and not own_cuts else [])


def _too_many_classes(name: str, distinct: int, rows: float) -> InputError:
    return InputError(
        f"The target {name!r} has {distinct:,} classes in {rows:,.0f} rows, which is too many "
        f"(at most {MOST_CLASSES:,}, most with several rows). Group its values, or choose another target."
    )


def _checked(name: str, fitted: Fitted) -> Fitted:
    if fitted.coder.levels < 2:
        raise InputError(
            f"The target {name!r} has only one class, {fitted.coder.labels()[0]!r}, so no column can tell "
            "anything about it. Choose another target, or add rows of another class."
        )
    return fitted


def refuse_data_as_header(target: str, classes: Sequence[str], schema: Schema) -> None:
    """Names that are values of their own columns were a first row of data. One alone may be chance."""
    if target not in classes:
        return
    is_number = ~np.isnan(read_numbers(schema.names)[0])
    are_values = [
        is_number[at] if kind == "numeric" else schema.names[at] in schema.labels(at)
        for at, kind in enumerate(schema.types)
    ]
    if 2 * sum(are_values) > len(are_values):
        raise InputError(
            f"The target {target!r} and most other columns are named like their own values. If the file's "
            "first row is data, pass header=False to read_table. Otherwise rename the target.",
            option="header",
        )


def _is_measured(summary: Summary, rules: Rules, all_nominal: bool) -> bool:
    if rules.type is not None:
        return rules.type == "numeric"
    distinct = len(summary.values)
    if summary.is_text:
        return False
    if is_identifier(summary):
        return True
    if not all_nominal and (_is_bell_shaped(summary) or (distinct > 2 and not is_whole(summary.values))):
        return True
    if distinct <= FEW_VALUES:
        return False
    most = MOST_CLASSES if all_nominal else min(_NUMBERED_CLASSES, summary.rows / _ROWS_PER_CLASS)
    if distinct > most or not is_whole(summary.values):
        return True
    return not all_nominal and (not _runs_from_the_start(summary) or _is_smooth(summary))


def _runs_from_the_start(summary: Summary) -> bool:
    """Classes are numbered from 0 or 1, without gaps."""
    values = summary.values
    return bool(values[0] in (0, 1) and values[-1] - values[0] < (1 + _LACKING_CLASSES) * len(values))


def _is_smooth(summary: Summary) -> bool:
    """Neighbours on a scale are about as common as each other, even with heaps such as 12 years of school."""
    counts = summary.counts
    if counts.min() > counts.max() / 10:
        return False
    logs = np.log(counts)
    # Von Neumann's ratio, which averages one in a random order.
    roughness = (np.diff(logs) ** 2).mean() / (2 * logs.var(ddof=1))
    return bool((1 - roughness) * np.sqrt(len(counts) + 2) > _SMOOTH)


def _is_bell_shaped(summary: Summary) -> bool:
    """Counts and ratings rise to one peak and thin out into a tail. Numbered classes lie in any order."""
    counts, peak = summary.counts, int(summary.counts.argmax())
    if len(counts) < _FEWEST_IN_A_BELL or min(counts[0], counts[-1]) > counts[peak] / 10:
        return False
    # A count's square root has a deviation of one half, so these allow for two and a half of a difference's.
    slopes = (np.sqrt(side) for side in (counts[peak:], counts[peak::-1]))
    return all((side - np.minimum.accumulate(side) <= 1.8).all() for side in slopes)

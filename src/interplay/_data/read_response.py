"""The first step of every entry point: choose the rows that count, and read their response."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from interplay._arrays import Flags, Floats
from interplay._data import predictions
from interplay._data.coders import UNSEEN, NumericCoder
from interplay._data.events import as_events
from interplay._data.fitting import Fitted
from interplay._data.reading import gap_word_notice, gap_words
from interplay._data.response import KeptRows, Response, Weighting
from interplay._data.roles import AMOUNTS, Roles, among, amounts, gather, role_columns, with_spans
from interplay._data.rules import Rules, TableRules
from interplay._data.streamed_cells import Batches
from interplay._data.summary import is_whole
from interplay._data.table import ByRows, Notice, extremes, spans_of
from interplay._data.target import fit_target, refuse_strays
from interplay._errors import InputError
from interplay._io.cells.text import as_numbers
from interplay._io.columns import Column, Labels, Numbers
from interplay._io.plink.fileset import GenotypeTable
from interplay._io.plink.phenotypes import cases_come_first
from interplay._io.tables import RawTable
from interplay._stats.families import FAMILIES, Family, family_named

_Cells: TypeAlias = Mapping[str, Sequence[Batches]]  # by role

LEAST_CLUSTERS = 10
# Tests multiply the squares of values by those of frequencies, which must neither overflow nor vanish.
_LARGEST_FITTED = {"identity": 1e290, "log": 1e120}  # The additive model squares nothing in the user's unit.
_LARGEST_VALUE, _LARGEST_FREQUENCY, _LIGHTEST_WEIGHT = 1e50, 1e30, 1e-100
_LARGEST_OFFSET = 100  # on the log or the logit scale
_WIDEST_LOG_OFFSETS = 30  # One row's mean would be 1e13 times another's.
_CLEARLY_BETTER = 3  # standard errors of a difference in squared error
_ONLY_FOR_BITS = " Only the figures in bits use them: interactions are tested on its own values."


def checked_family(family: Any, power: Any) -> Family | None:
    """None stands for "auto"."""
    if family is not None and not (isinstance(family, str) and family == "auto"):
        return family_named(family, power)
    if power is not None:
        raise InputError("power is for the tweedie family. Name that family, or leave power out.")
    return None


def read_response(
    raw: RawTable,
    roles: Roles,
    rules: TableRules,
    family: Family | None = None,
    *,
    cut: bool = False,
    testable: bool = True,
    parts: Floats | None = None,
    like: Response | None = None,
) -> Response:
    """Without a `family`, one is chosen. With `cut`, a numeric target gets classes beside its values.

    A test needs a target that varies, and classes of several rows. A model does not, and says not `testable`.
    `parts` says how much of each row to take. Held-out rows are read `like` the fitted ones.
    """
    (label,) = roles["target"]
    own = rules.named.get(-1 if label.position is None else label.position, Rules())
    reading = {"target": replace(own, is_target=True), "cluster_by": Rules()}
    cells = {
        role: [one.batches(raw, reading.get(role, AMOUNTS)) for one in columns]
        for role, columns in roles.items()
        if role != "covariates"
    }
    (target,), family_given = cells["target"], family is not None
    refuse_strays(target.sample)
    of_events: list[Notice] = []
    if "time" in cells or (family is not None and family.name == "cox"):
        family, (target, of_events) = _with_time(family, cells), as_events(target)
        cells["target"] = [target]
    elif "exposure" in cells or (family is not None and not family.has_classes):
        target = _truths_as_numbers(target)
        cells["target"] = [target]
    if "exposure" in cells:
        family = _with_exposure(family, target.sample)
    rows, notices = _choose_rows(raw, cells, parts)
    notices += of_events
    counting = among(target, rows.kept)
    predicted = None
    if "prediction" in cells:
        predicted = predictions.read(raw, cells["prediction"], target.sample, rows.kept)
        family = family or predictions.guessed_family(rows.summaries(counting), predicted)

    may_be_number = (own.type or rules.default.type) != "nominal" and not own.special
    may_be_number = may_be_number and not isinstance(own.bins, tuple)
    if family is None and len(cells.get("offset", ())) == 1 and may_be_number:
        family = _family_of_offset(raw, counting, cells["offset"][0], rows)

    fitted = None
    if like is not None:
        family, fitted = like.family, Fitted(like.coder, []) if like.values is None and like.coder else None
    elif family is None or family.has_classes:
        all_nominal = family is not None or rules.default.type == "nominal"
        fitted = fit_target(
            label.name, rows.summaries(counting), own, all_nominal=all_nominal, testable=testable
        )
        is_trait = isinstance(raw, GenotypeTable) and isinstance(target.sample, Numbers) and may_be_number
        if family is None and is_trait and fitted.coder.levels > 2:  # To PLINK a score of 1 to 5 is a number.
            family = FAMILIES["gaussian"]
        else:
            family = _family_of(label.name, fitted, own, family)
    values = None if family.has_classes else _values(raw, target, rows.kept, own, family)
    times = gather(raw, amounts(cells["time"][0], "time", rows.kept), np.float64) if "time" in cells else None
    if values is not None:
        _check_values(
            label.name,
            values,
            family,
            testable=testable and times is None,
            is_fitted=family_given and not testable,
        )
    if values is not None and not cut:
        fitted = None
    elif values is not None and times is not None:
        if extremes(values)[0]:  # With no row censored, only the times differ.
            counting = among(cells["time"][0], rows.kept)
        fitted = fit_target(counting.sample.name, rows.summaries(counting), AMOUNTS)
    elif fitted is None:
        own = replace(own, type="numeric") if isinstance(target.sample, Labels) else own
        fitted = fit_target(label.name, rows.summaries(counting), own)
    if fitted is not None:
        classes = gather(raw, map(fitted.coder.encode, counting.each()), np.uint16)
        if like is not None and extremes(classes)[1] == UNSEEN:
            raise InputError(
                f"The target {label.name!r} has a class that the other rows lack. Drop its rows, or spell "
                f"it as one of {', '.join(map(repr, like.labels[:8]))}."
            )
        rows = replace(rows, classes=classes, labels=fitted.coder.labels())
        for notice in fitted.notices:
            is_for_bits = values is not None and notice.kind == "target"
            notices.append(notice._replace(message=notice.message + _ONLY_FOR_BITS * is_for_bits))

    response = Response(
        **vars(rows),
        name=label.name,
        family=family,
        family_given=family_given,
        values=values,
        times=times,
        coder=None if fitted is None else fitted.coder,
        event=_event(raw, rows.labels),
        notices=notices,
    )
    if predicted is not None:
        response = predictions.attached(raw, response, predicted, [one.name for one in roles["prediction"]])
        if response.values is not None:
            _check_size("prediction", predicted, _LARGEST_VALUE, least=0)
    if "offset" in cells or "exposure" in cells:
        response = replace(response, offset=_offset(raw, cells, response.family, response.outputs, rows.kept))
    if "cluster_by" in cells:
        clusters, count = _clusters(raw, cells["cluster_by"][0], rows.kept)
        response = replace(response, clusters=clusters, cluster_count=count)
    return response if like is None else replace(response, event=like.event)


def _event(raw: RawTable, labels: Sequence[str]) -> int:
    if isinstance(raw, GenotypeTable):
        return int(not cases_come_first(labels))
    return int(list(labels) != ["case", "control"])


def _with_time(family: Family | None, cells: _Cells) -> Family:
    if "time" not in cells:
        raise InputError(
            "The cox family needs each row's time, until its event or its censoring. Give time to analyze.",
            option="time",
        )
    if family is not None and family.name != "cox":
        raise InputError(
            f"time is for the cox family, and this one is {family.name}. Leave one of them out.",
            option="time",
        )
    if "exposure" in cells:
        raise InputError("Both time and exposure were given. Drop the exposure: the time is the one at risk.")
    if "prediction" in cells:
        raise InputError("Both time and prediction were given. Give your model's log hazards as the offset.")
    return FAMILIES["cox"]


def _truths_as_numbers(target: Batches) -> Batches:
    """True and false count one and zero. Any other target stays as it is."""

    def is_truth(column: Column) -> bool:
        if not isinstance(column, Labels):
            return False
        return len(column.levels) <= 6 and {level.lower() for level in column.levels} <= {"true", "false"}

    def counted(column: Column) -> Numbers:
        assert isinstance(column, Labels)
        values = [float(level.lower() == "true") for level in column.levels]
        return Numbers(column.name, np.array([*values, np.nan])[column.index])

    if not is_truth(target.sample) or not all(map(is_truth, target.each())):
        return target
    return Batches(counted(target.sample), lambda: map(counted, target.each()))


def _family_of_offset(raw: RawTable, target: Batches, offset: Batches, rows: KeptRows) -> Family | None:
    """An offset does not say whether it adds to the mean or to its logarithm. The better fit does.

    None where the target settles the family alone. A logarithm gives poisson, as an exposure does.
    """
    if isinstance(target.sample, Labels) or target.sample.reading.notation.kind != "number":
        return None
    values = gather(raw, map(as_numbers, target.each()), np.float64)
    known = gather(raw, amounts(offset, "offset", rows.kept), np.float64)
    spans, (low, high) = spans_of(rows.rows), extremes(values)
    if low < 0 or high > _LARGEST_VALUE or all(np.isin(values[span], (low, high)).all() for span in spans):
        return None
    least, most = extremes(known)
    if most - least > _WIDEST_LOG_OFFSETS or max(-least, most) > _LARGEST_OFFSET:
        return FAMILIES["gaussian"]
    are_counts = all(is_whole(values[span]) for span in spans)
    if least == most:  # The fits would differ by rounding error alone.
        return FAMILIES["poisson" if are_counts else "gaussian"]

    def batches() -> Iterator[tuple[Floats, Floats, Floats]]:
        for span in spans:
            y = values[span]
            yield y, known[span], np.ones(len(y)) if rows.weights is None else rows.weights[span]

    total, of_y, of_offset, of_exposure = np.sum(
        [[w.sum(), w @ y, w @ o, w @ np.exp(o)] for y, o, w in batches()], axis=0
    )
    lead = variance = 0.0  # of the logarithm
    for y, o, w in batches():
        gains = (y - o - (of_y - of_offset) / total) ** 2 - (y - np.exp(o) * (of_y / of_exposure)) ** 2
        lead += w @ gains
        variance += (w**2 if rows.weighting == "weight" else w) @ gains**2
    margin = _CLEARLY_BETTER * np.sqrt(variance)
    return FAMILIES["poisson" if lead > margin or (are_counts and lead >= -margin) else "gaussian"]


def _with_exposure(family: Family | None, target: Column) -> Family:
    if family is None and isinstance(target, Labels):
        raise InputError(
            f"An exposure multiplies a count or an amount, but the target {target.name!r} is text. Convert "
            "it to numbers, or give an offset on the logit scale."
        )
    if family is not None and not family.takes_exposure:
        raise InputError(
            f"An exposure needs a log link, such as poisson or gamma, not {family.name}. Give an offset."
        )
    return family or FAMILIES["poisson"]


def _choose_rows(raw: RawTable, cells: _Cells, parts: Floats | None) -> tuple[KeptRows, list[Notice]]:
    """Keep the rows that have a target, any time or prediction, and some weight and exposure."""
    (target,), spans, times = cells["target"], spans_of(raw.rows), cells.get("time", ())
    name = target.sample.name
    weighting: Weighting = "frequency" if "frequency" in cells else "weight" if "weight" in cells else "none"
    weights = (
        None if weighting == "none" else gather(raw, amounts(cells[weighting][0], weighting), np.float64)
    )
    if weights is not None and weighting == "frequency":
        _check_size(
            "frequency", weights, _LARGEST_FREQUENCY, remedy="Give counts of rows, or give it as a weight."
        )
        if parts is not None:
            weights = gather(raw, [(weights[:] * parts).round(9)], np.float64)

    def flagged(test: Callable[[Column], Flags], *columns: Batches) -> ByRows:
        batches = zip(*(column.each() for column in columns), strict=True)
        return gather(raw, (np.logical_or.reduce([*map(test, batch)]) for batch in batches), np.bool_)

    def weighs(span: slice) -> Flags:
        is_taken = np.ones(span.stop - span.start, np.bool_) if parts is None else parts[span] > 0
        return is_taken if weights is None else is_taken & (weights[span] > 0)

    def counted(flags: ByRows) -> float:
        amount = weights.__getitem__ if weights is not None and weighting == "frequency" else weighs
        return sum(float(amount(span)[flags[span]].sum()) for span in spans)

    lacking = flagged(lambda column: column.is_missing(), target, *times, *cells.get("prediction", ()))
    wanted = " or ".join(repr(one.sample.name) for one in (target, *times))
    if all(lacking[span].all() for span in spans):
        if "prediction" in cells:
            raise InputError(f"No row has both a prediction and a value of {name!r}. Give rows with both.")
        raise InputError(f"The target {wanted} is missing in every row. Choose another target.")
    kept = gather(raw, (weighs(span) & ~lacking[span] for span in spans), np.bool_)
    if not any(kept[span].any() for span in spans):
        raise InputError(f"Every row with a target has a {weighting} of zero. Give some rows a positive one.")
    messages = []
    if dropped := counted(lacking):
        if "prediction" in cells:
            messages.append(f"Rows dropped for lack of a prediction or a value of {name!r}: {dropped:,.15g}.")
        else:
            messages.append(f"{_rows_were(dropped)} dropped for lack of a value of {wanted}.")
    if "covariate" in cells:  # Only a fileset's rows need all their covariates.
        gaps = flagged(lambda column: column.is_missing(), *cells["covariate"])
        incomplete = gather(raw, (kept[span] & gaps[span] for span in spans), np.bool_)
        kept = gather(raw, (kept[span] & ~gaps[span] for span in spans), np.bool_)
        if not any(kept[span].any() for span in spans):
            raise InputError(f"No row has both a value of {name!r} and every covariate. Give fewer of those.")
        if dropped := counted(incomplete):
            messages.append(f"{_rows_were(dropped)} dropped for lack of a covariate.")
    if "exposure" in cells:
        idle = gather(raw, _idle_rows(target, cells["exposure"][0], kept), np.bool_)
        kept = gather(raw, (kept[span] & ~idle[span] for span in spans), np.bool_)
        if dropped := counted(idle):
            messages.append(f"{_rows_were(dropped)} dropped for having zero exposure and zero {name!r}.")

    count = sum(int(np.count_nonzero(kept[span])) for span in spans)
    if not count:
        raise InputError("Every row with a target has an exposure of zero. Give some rows a positive one.")
    if weights is not None:
        weights = gather(raw, (weights[span][kept[span]] for span in spans), np.float64)
    if weights is not None and weighting == "weight":  # They get squared, which must not overflow.
        heaviest = extremes(weights)[1]
        scaled = (np.maximum(weights[span] / heaviest, _LIGHTEST_WEIGHT) for span in spans_of(count))
        weights = gather(raw, scaled, np.float64)
    notices = [Notice("dropped", (name,), message) for message in messages]
    texts = (target, *cells.get("cluster_by", ()))
    notices += gap_word_notice({one.sample.name: gap_words(one.sample) for one in texts})
    flags = None if count == raw.rows else kept
    return KeptRows(rows=count, kept=flags, weights=weights, weighting=weighting), notices


def _rows_were(count: float) -> str:
    return "1 row was" if count == 1 else f"{count:,.15g} rows were"


def _idle_rows(target: Batches, exposure: Batches, kept: ByRows) -> Iterator[Flags]:
    """Flag the rows in which nothing could happen, and refuse one in which something did."""
    for (own, span), exposed in zip(with_spans(target.each()), exposure.each(), strict=True):
        idle, values = kept[span] & (as_numbers(exposed) == 0), as_numbers(own)
        if (eventful := idle & (values > 0)).any():
            at = int(eventful.argmax())
            raise InputError(
                f"Row {span.start + at + 1:,} has an exposure of zero, yet its {own.name!r} is "
                f"{values[at]:g}. Correct its exposure, or drop the row."
            )
        yield idle & (values == 0)


def _family_of(name: str, fitted: Fitted, rules: Rules, wanted: Family | None) -> Family:
    """The family that the target's classes call for. `wanted` is one with classes, or None."""
    coder = fitted.coder
    is_numeric = isinstance(coder, NumericCoder)
    is_cut = isinstance(coder, NumericCoder) and coder.binned
    if wanted is None:
        if is_numeric and (is_cut or coder.levels > 2) and not rules.special:
            return FAMILIES["gaussian"]
    elif is_cut and not isinstance(rules.bins, tuple):
        raise InputError(
            f"The {wanted.name} family needs classes, but the target {name!r} is a number with many values. "
            "Choose a family for numbers, or give the target's cut points in bins."
        )
    elif wanted.name == "binomial" and coder.levels > 2:
        raise InputError(
            f"The binomial family needs two classes, but the target {name!r} has {coder.levels:,}. "
            "Choose another family or target."
        )
    return FAMILIES["binomial" if coder.levels == 2 else "multinomial"]


def _values(raw: RawTable, target: Batches, kept: ByRows | None, rules: Rules, family: Family) -> ByRows:
    name = target.sample.name
    if rules.special:
        raise InputError(
            f"The target {name!r} has special values, but the {family.name} family takes each value as a "
            "number. Make those cells missing."
        )
    return gather(raw, amounts(target, f"{family.name} target", kept), np.float64)


def _check_values(name: str, values: ByRows, family: Family, *, testable: bool, is_fitted: bool) -> None:
    low, high = extremes(values)
    if family.name == "cox" and not high:
        raise InputError(
            f"No row has the event: every value of {name!r} says censored. Give rows with events."
        )
    if low == high and (testable or (family.scale == "log" and not low)):
        raise InputError(f"The target {name!r} is {low:g} in every row. Choose one that varies.")
    _check_size(f"target {name!r}", values, _LARGEST_FITTED[family.scale] if is_fitted else _LARGEST_VALUE)


def _check_size(
    what: str,
    values: ByRows,
    most: float,
    least: float | None = None,
    remedy: str = "Correct that value, or change its unit.",
) -> None:
    largest = max(map(abs, extremes(values)))
    if largest > most or 0 < largest < (1 / most if least is None else least):
        size = "large" if largest > most else "small"
        raise InputError(f"The {what} reaches {largest:.3g}, which is too {size} to compute with. {remedy}")


def read_offset(raw: RawTable, given: Mapping[str, Any], family: Family, outputs: int) -> ByRows:
    """The `offset` of a response, for later rows. `given` has an "offset", an "exposure" or both."""
    cells = {
        role: [one.batches(raw, AMOUNTS) for one in role_columns(raw, own, role)]
        for role, own in given.items()
    }
    if "exposure" in cells:
        _with_exposure(family, cells["exposure"][0].sample)
    return _offset(raw, cells, family, outputs, None)


def _offset(raw: RawTable, cells: _Cells, family: Family, outputs: int, kept: ByRows | None) -> ByRows:
    def read(role: str) -> Iterator[Floats]:
        columns = (amounts(one, role, kept) for one in cells[role])
        return map(np.column_stack, zip(*columns, strict=True))

    if "offset" not in cells:
        return gather(raw, map(np.log, read("exposure")), np.float64, 1)
    if len(cells["offset"]) != outputs:
        wanted = "one" if outputs == 1 else f"one for each of the {outputs} classes"
        raise InputError(
            f"The {family.name} family needs {wanted} as its offset in each row, but "
            f"{len(cells['offset'])} were given. Give that many columns, or no offset."
        )
    offset = gather(raw, read("offset"), np.float64, outputs)
    check_offset(offset, family)
    if "exposure" not in cells:
        return offset
    exposure = gather(raw, read("exposure"), np.float64, 1)
    return gather(
        raw, (offset[span] + np.log(exposure[span]) for span in spans_of(len(offset))), np.float64, 1
    )


def check_offset(offset: ByRows, family: Family) -> None:
    """Refuse an offset that cannot be on the scale of the family's link."""
    _check_size("offset", offset, _LARGEST_VALUE, least=0)
    low, high = extremes(offset)
    is_wide = family.scale == "log" and high - low > _WIDEST_LOG_OFFSETS
    if family.scale != "identity" and (is_wide or max(-low, high) > _LARGEST_OFFSET):
        remedy = (
            "If it multiplies the mean, give it as exposure."
            if family.takes_exposure
            else "Give log hazards."
            if family.name == "cox"
            else "Give log-odds. If it is a time at risk, give it as exposure, with the poisson family."
        )
        raise InputError(
            f"The offset runs from {low:.4g} to {high:.4g}, but the {family.name} family adds it on the "
            f"{family.scale} scale. {remedy}"
        )


def _clusters(raw: RawTable, cells: Batches, kept: ByRows | None) -> tuple[ByRows, int]:
    """Number the clusters in the order of their keys, so that the order of rows decides nothing."""
    name = cells.sample.name

    def keys() -> Iterator[NDArray[Any]]:
        for column, span in with_spans(cells.each()):
            counts = slice(None) if kept is None else kept[span]
            if (gaps := column.is_missing() & (kept is None or kept[span])).any():
                raise InputError(
                    f"The cluster of row {span.start + gaps.argmax() + 1:,} in {name!r} is missing. Give "
                    "each row one, or drop the row."
                )
            own = column.take(counts)
            # A hash of text takes 8 bytes, however long the text is.
            yield pd.util.hash_array(own.levels)[own.index] if isinstance(own, Labels) else own.values

    found: list[NDArray[Any]] = []
    for own in keys():
        found.append(np.unique(own))
        if sum(map(len, found)) > 2 * len(found[0]):
            found = [np.unique(np.concatenate(found))]
    distinct = np.unique(np.concatenate(found))
    if len(distinct) < LEAST_CLUSTERS:
        raise InputError(
            f"{name!r} has {len(distinct)} clusters, and the tests need at least {LEAST_CLUSTERS}. Give so "
            "few groups as covariates instead."
        )
    return gather(raw, (np.searchsorted(distinct, own) for own in keys()), np.int64), len(distinct)

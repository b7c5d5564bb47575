"""Read later rows of a fitted column, which may come from another program, or be very few."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from interplay._arrays import Floats
from interplay._errors import InputError
from interplay._io.cells.dates import OFFSETS, Moments, year_of
from interplay._io.cells.evidence import gather
from interplay._io.cells.notation import decide
from interplay._io.cells.text import read_numbers, tidy
from interplay._io.columns import Column, Labels, Notation, Numbers

_MAYBE_GROUPED = r"[^\x00-\x7f]|\d[.,]\d{3}(?:\D|$)"


def later_notation(column: Labels, fitted: Notation, cuts: Sequence[float] = ()) -> Notation:
    """Give the notation of later cells, or refuse them. The fit's `cuts` tell where its values lay."""
    if column.reading.ordered and column.reading.notation.kind == fitted.kind:
        return replace(column.reading.notation, unit=fitted.unit)
    cells, dialect = tidy(pa.array(column.levels, pa.large_string())).drop_null(), column.dialect
    cuts = [cut for cut in cuts if np.isfinite(cut)]
    if fitted.kind == "number":
        if not pc.any(pc.match_substring_regex(cells, _MAYBE_GROUPED)).as_py():
            return fitted
        is_small = cuts and max(map(abs, cuts)) < 100 and fitted.decimal == "."
        if is_small and not pc.any(pc.match_substring(cells, ",")).as_py():  # Then 1.100 is no thousand.
            dialect = replace(dialect, usual_decimal=dialect.usual_decimal or ".")
    reading = decide(gather(cells, fitted.kind), dialect, fitted)
    if reading.doubt:
        raise reading.doubt.error(column.name)
    first_year = fitted.first_year
    if first_year is None and fitted.kind == "date" and cuts:
        first_year = year_of((cuts[0] + cuts[-1]) / 2) - 50
    return replace(reading.notation, unit=fitted.unit, first_year=first_year)


def check_percentages(column: Column, notation: Notation, cuts: Sequence[float]) -> None:
    """A fit on 90% holds 90. Refuse bare numbers that are so small that they may be 0.9 for the same."""
    if notation.unit != "%" or not cuts or column.reading.notation.unit == "%":
        return
    bare: Floats
    if isinstance(column, Labels):
        bare = read_numbers(column.levels, replace(notation, unit=""))[0]
    else:
        bare = column.values
    largest = float(np.fmax.reduce(np.abs(bare.astype(float)), initial=0))
    top = max(map(abs, cuts))
    if 0 < largest < top / 10 and (largest <= 1 or (largest < top / 25 and largest % 1)):
        raise InputError(
            f"Column {column.name!r} was fitted as percentages, but now holds bare numbers, of which the "
            f"largest may be {largest:g}% or {100 * largest:g}%. Write them as text, with the % sign."
        )


def check_zone(column: Column, fitted: Notation, special: Sequence[str] = ()) -> None:
    """Times with a zone are held in UTC, and those without as they stand, so the two cannot be compared."""
    if fitted.zone is None:
        return
    zones = _zones_in(column, special)
    if fitted.zone and "" in zones:
        raise InputError(
            f"Column {column.name!r} was fitted with a time zone ({fitted.zone}), but now holds times with "
            "none. Add the zone that they are in, with .dt.tz_localize or as an offset such as +01:00."
        )
    if not fitted.zone and any(zones):
        raise InputError(
            f"Column {column.name!r} was fitted with no time zone, but now holds times with one "
            f"({max(zones)}). Give them on the clock of the fitted rows, with no zone, or fit with the zone."
        )


def _zones_in(column: Column, special: Sequence[str]) -> set[str]:
    """Give the time zones of a column's dates, apart from `special` ones. "" stands for having none."""
    if isinstance(column, Numbers):
        zone = column.reading.notation.zone
        if column.reading.notation.kind != "date" or column.is_missing().all():
            return set()
        return {"", OFFSETS} if zone is None else {zone}
    levels = column.without_unused().levels
    moments = Moments(pa.array([level for level in levels if level not in special], pa.large_string()))
    is_date = ~np.isnan(moments.dates(day_first=True)) | ~np.isnan(moments.dates(day_first=False))
    return {OFFSETS if has_zone else "" for has_zone in np.unique(moments.has_zone[is_date])}

"""Choose the notation of a column by its evidence, or say why it is in doubt.

Its own cells decide first, and then what the user stated. Failing both, all that hints at a notation must
agree: the file's other columns, its separator, and for later rows the fitted ones.
"""

from dataclasses import replace

from interplay._io.cells.dates import OFFSETS, century_of
from interplay._io.cells.evidence import Evidence
from interplay._io.columns import Dialect, Doubt, Notation, Reading

_OTHER_MARK = {".": ",", ",": "."}
_CURRENCIES_WITH_POINTS = {"$", "US$", "£", "¥", "₹"}


def decide(evidence: Evidence, dialect: Dialect, fitted: Notation | None = None) -> Reading:
    if evidence.kind == "number":
        return _as_numbers(evidence, dialect, fitted)
    if evidence.kind == "date":
        return _as_dates(evidence, dialect, fitted)
    return Reading(Notation("time", unusual="unusual" in evidence.signs), ordered=True)


def _as_numbers(evidence: Evidence, dialect: Dialect, fitted: Notation | None) -> Reading:
    signs, units = evidence.signs, sorted(evidence.units.keys() - {""})
    if len(units) > 1:
        return _mixed(f"the units {units[0]} and {units[1]}", "Convert it to one unit")
    # A sheet holds 150% as 1.5, so a few bare numbers above one settle nothing.
    if units == ["%"] and "bare fraction" in signs and "bare above ten" not in signs:
        cells = f"{evidence.units['%']!r:.40} and {signs['bare fraction']!r:.40}"
        return _mixed(f"percentages and fractions, such as {cells}", "Write them all in one way")
    shown = [mark for mark in ".," if f"decimal {mark}" in signs]
    unclear, doubt = signs.get("either mark"), None
    if len(shown) == 1:
        decimal = shown[0]
    elif dialect.decimal or unclear is None:
        decimal = dialect.decimal or "."
    elif not shown and len(hinted := _hinted_decimals(evidence, dialect, fitted)) == 1:
        (decimal,) = hinted
    else:
        decimal, mark = ".", "," if "," in unclear else "."
        remedy = "Convert the column to numbers, or name it as nominal."
        if dialect.separator is not None:
            remedy = "State the file's decimal mark, as decimal in read_table."
        doubt = Doubt(
            f"has numbers such as {unclear!r:.60}, where the {mark!r} may be a decimal mark or a thousands "
            f"separator. {remedy}",
            dialect.separator and "decimal",
        )
    is_grouped = ("point" if decimal == "," else "comma") in signs and (len(shown) < 2 or bool(unclear))
    notes = {
        "decimal points and commas": len(shown) == 2,
        "decimal comma": decimal == "," and "comma" in signs and len(shown) < 2,
        "thousands separators": "spaced" in signs or is_grouped,
        f"in {''.join(units)}": bool(units),
    }
    is_proven = bool(dialect.decimal) or decimal == "," or is_grouped
    is_unusual = "unusual" in signs or len(shown) == 2 or ("spaced" in signs and not (is_proven or units))
    notation = Notation(decimal=decimal, unit="".join(units), proven=is_proven, unusual=is_unusual)
    return Reading(notation, tuple(note for note, holds in notes.items() if holds), doubt, ordered=True)


def _hinted_decimals(evidence: Evidence, dialect: Dialect, fitted: Notation | None) -> set[str]:
    """Give the decimal marks that are hinted at where every mark stands as in 1,234."""
    signs = evidence.signs
    mark = "," if "comma" in signs else "."
    hinted = {dialect.usual_decimal} if dialect.usual_decimal else set()
    if fitted and fitted.proven:
        hinted.add(fitted.decimal)
    if mark == "." and dialect.separator != ";" and "," not in hinted:
        return {"."}
    if (dialect.separator, mark) in ((";", ","), (",", ".")) or "ungrouped" in signs or "spaced" in signs:
        hinted.add(mark)
    if "hundreds" in signs and "round" in signs:  # What writes 950 would write the decimal 1,100 as 1,1.
        hinted.add(_OTHER_MARK[mark])
    if mark == "," and evidence.units.keys() & _CURRENCIES_WITH_POINTS:
        hinted.add(".")
    if mark == dialect.separator and "whole" in signs:  # A spreadsheet with decimal commas saves semicolons.
        hinted.add(".")
    return {fitted.decimal} if not hinted and fitted and fitted.proven is None else hinted


def _as_dates(evidence: Evidence, dialect: Dialect, fitted: Notation | None) -> Reading:
    signs = evidence.signs
    if "day first" in signs and "month first" in signs:
        cells = f"{signs['day first']!r:.40} and {signs['month first']!r:.40}"
        return _mixed(f"dates with the day first and with the month first, such as {cells}", "Use one order")
    orders: set[bool] = set()
    if "day first" in signs or "month first" in signs:
        orders = {"day first" in signs}
    elif dialect.day_first is not None:
        orders = {dialect.day_first}
    elif "either order" in signs:
        orders = _hinted_orders(evidence, dialect, fitted)
    zone = "" if "zone" not in signs else None if "no zone" in signs else OFFSETS
    is_unusual = "unusual" in signs or ("year last" in signs and not orders)
    notation = Notation(
        "date", day_first=orders != {False}, zone=zone, proven=bool(orders), unusual=is_unusual
    )
    notes, doubt = [], None
    if signs.keys() & {"day first", "month first", "either order"}:
        notes.append("day first" if notation.day_first else "month first")
    if "either order" in signs and len(orders) != 1:
        remedy = "Convert the column to dates, or write them as year-month-day."
        if dialect.separator is not None:
            remedy = "State whether the day is first, as day_first in read_table."
        doubt = Doubt(
            f"has dates such as {signs['either order']!r:.60}, whose day and month may be swapped. " + remedy,
            dialect.separator and "day_first",
        )
    if evidence.short_years and fitted is None:
        if (first := century_of(evidence.short_years)) is None:
            doubt = Doubt("has years of two digits that span a whole century. Write them with four.")
        notation = replace(notation, first_year=first)
        years = [notation.year(short) for short in evidence.short_years]
        notes.append(f"years from {min(years)} to {max(years)}")
    return Reading(notation, tuple(notes), doubt, ordered=True)


def _hinted_orders(evidence: Evidence, dialect: Dialect, fitted: Notation | None) -> set[bool]:
    """Give what is hinted at of whether the day comes first, where no day is past the twelfth."""
    hinted = set() if dialect.usual_day_first is None else {dialect.usual_day_first}
    if "either order, undotted" not in evidence.signs:  # No country writes 31 January as 01.31.
        hinted.add(True)
    if fitted and (fitted.proven or (fitted.proven is None and not hinted)):
        hinted.add(fitted.day_first)
    return hinted


def _mixed(what: str, remedy: str) -> Reading:
    return Reading(
        notes=(f"it mixes {what}",), doubt=Doubt(f"mixes {what}. {remedy}, or name it as nominal.")
    )

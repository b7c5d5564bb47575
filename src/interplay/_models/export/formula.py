"""The model's terms as a formula for statsmodels."""

import keyword
import math
import re
from collections.abc import Callable
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

from interplay._data.coders import NumericCoder
from interplay._errors import InputError
from interplay._io.cells.text import read_numbers
from interplay._models.additive.terms import Term
from interplay._models.export.views import Parts

_MOST_VALUES_AS_LEVELS = 10
_MOST_BANDS = 24  # More steps than this stand for a curve.
_MOST_BENDS = 10, 3, 1  # along a column, in a term of one, two and more
_ONE_CALL = re.compile(r"[\w.]+(\([^()]*\))?")  # formulaic takes no more for Python, except inside I()


def formula(parts: Parts, target: str, engine: str) -> str:
    if engine not in ("patsy", "formulaic"):
        raise InputError(f"engine is {engine!r}. Give 'patsy' or 'formulaic'.", option="engine")
    writer = _Writer(parts, target, engine)
    terms = [":".join(own) for term in parts.terms for own in product(*writer.factors(term))]
    terms += [code for term in parts.terms if len(term.columns) == 1 for code in writer.codes(*term.columns)]
    return f"{writer.response()} ~ {' + '.join(terms) or 1}"


def _bends(term: Term, axis: int) -> list[float]:
    """The few knots at which a line must bend to follow a term to within its errors, taken one by one."""
    knots, rows = term.grids[axis].knots, term.rows[..., None] + 0 * term.values
    values, shares = (
        np.moveaxis(own, axis, 0)[: len(knots)].reshape(len(knots), -1) for own in (term.values, rows)
    )
    along, across = np.sqrt(shares.sum(axis=1))[:, None], np.sqrt(shares.sum(axis=0) / shares.sum())
    values, unit = values * along * across, knots / np.abs(knots).max()
    least = (rows * term.errors**2).sum() + 1e-12 * (values**2).sum()

    def missed(bends: list[int]) -> float:
        lines = np.column_stack([np.ones(len(unit)), *(unit.clip(unit[at]) for at in [0, *bends])]) * along
        return float(((values - lines @ np.linalg.lstsq(lines, values)[0]) ** 2).sum())

    bends: list[int] = []
    for _ in range(_MOST_BENDS[min(len(term.columns), 3) - 1]):
        if missed(bends) <= least:
            break
        bends.append(min(range(len(knots) - 1), key=lambda at: missed([*bends, at])))
    return [float(knots[at]) for at in sorted({*bends} - {0})]


class _Writer:
    """The two engines differ only for a name that is no Python name."""

    def __init__(self, parts: Parts, target: str, engine: str) -> None:
        self._parts, self._target, self._engine = parts, target, engine
        self._taken = {target, *parts.schema.names}

    def response(self) -> str:
        """Classes are numbered in the model's order, so of two the second is the event."""
        classes = self._parts.classes
        if all(type(label) in (int, float) and label == place for place, label in enumerate(classes)):
            # Held as categories or decimals, it would get a column for each value.
            return self._factor(self._target, lambda name: f"{name}.astype('float')")
        numbers = {label: place for place, label in enumerate(classes)}
        kind = "str" if isinstance(classes[0], str) else "object"
        return self._factor(self._target, lambda name: f"{name}.astype({kind!r}).map({numbers!r})")

    def factors(self, term: Term) -> list[list[str]]:
        return [self._stand_ins(term, axis) for axis in range(len(term.columns))]

    def _stand_ins(self, term: Term, axis: int) -> list[str]:
        """What stands for one column of a term: its levels, its bands, or a line and its bends."""
        column = self._parts.schema.names[term.columns[axis]]
        if (coder := self._measured(term.columns[axis])) is None:
            return [self._factor(column, str, as_levels=True)]
        is_smooth = bool(len(term.grids[axis].knots))
        if is_smooth or not coder.binned or len(coder.bins) > _MOST_BANDS:
            knots = _bends(term, axis) if is_smooth else []
            bends = (f".clip(lower={_in_unit(knot, coder)!r})" for knot in knots)
            return [self._factor(column, partial(_number, coder, then)) for then in ("", *bends)]

        def band(name: str) -> str:
            """A missing cell stays missing, and does not count as below every cut."""
            passed = (_number(coder, f".ge({_in_unit(cut, coder)!r})", name) for cut in coder.cuts)
            return " + ".join([_number(coder, ".mul(0)", name), *passed])

        return [self._factor(column, band, as_levels=True)]

    def codes(self, column: int) -> list[str]:
        """An indicator keeps each special code off the column's line."""
        coder, name = self._measured(column), self._parts.schema.names[column]
        if coder is None or coder.notation.kind != "number":
            return []
        codes = filter(math.isfinite, read_numbers(coder.special)[0].tolist())
        return [self._factor(name, partial(_number, coder, f".eq({code!r})")) for code in codes]

    def _measured(self, column: int) -> NumericCoder | None:
        coder = self._parts.schema.coders[column]
        if isinstance(coder, NumericCoder) and (coder.binned or len(coder.bins) > _MOST_VALUES_AS_LEVELS):
            return coder
        return None

    def _factor(self, column: str, write: Callable[[str], str], *, as_levels: bool = False) -> str:
        """`write` makes an expression of the column's name."""
        if column.isascii() and column.isidentifier() and not keyword.iskeyword(column):
            text = write(column)
        elif self._engine == "patsy":
            text = write(self._call("Q", repr(column)))
        else:
            # formulaic fails on quotes inside Q, on its methods, and on a second one in a factor.
            parts = filter(None, re.split("(['\"])", column))
            spelled = " + ".join(f"chr({ord(own)})" if own in ("'", '"') else repr(own) for own in parts)
            text = self._call("Q", spelled or "''")
            text = text if write("x") == "x" else f"(lambda x: {write('x')})({text})"
        if as_levels and "C" not in self._taken:
            return f"C({text})"
        if as_levels:
            text = f"({text}).astype('category')"
        return text if _ONE_CALL.fullmatch(text) else self._call("I", text)

    def _call(self, function: str, argument: str) -> str:
        """A column named I or Q hides the function of that name."""
        home = "__import__('patsy.builtins').builtins." if function in self._taken else ""
        return f"{home}{function}({argument})"


def _number(coder: NumericCoder, then: str, name: str) -> str:
    """A frame may hold Python's dates, times and decimals, which would be taken for categories."""
    if coder.notation.kind == "date":
        dates = f"{name}.astype('datetime64[us]')" if coder.notation.zone == "" else name
        years = f"{dates}.dt.year + {dates}.dt.day_of_year / 366"
        return f"({years}){then}" if then else years
    if coder.notation.kind == "time":
        return f"{name}.astype('str').astype('timedelta64[ns]').dt.total_seconds(){then}"
    return f"{name}.astype('float'){then}" if coder.notation.objects else name + then


def _in_unit(value: float, coder: NumericCoder) -> float:
    if coder.notation.kind != "date":
        return value
    day = pd.Timestamp(np.datetime64(int(value // 86_400), "D"))
    return day.year + day.day_of_year / 366

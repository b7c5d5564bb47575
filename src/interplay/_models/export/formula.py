"""The model's terms as a formula for statsmodels."""

import keyword
import math
from itertools import product

import numpy as np
import pandas as pd

from interplay._data.coders import NumericCoder
from interplay._io.cells.text import read_numbers
from interplay._models.additive.terms import Term
from interplay._models.export.views import Parts

_MOST_VALUES_AS_LEVELS = 10
_MOST_BENDS = 10, 3, 1  # along a column, in a term of one, two and more


def formula(parts: Parts, target: str) -> str:
    writer = _Writer(parts, target)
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
    def __init__(self, parts: Parts, target: str) -> None:
        self._parts, self._target = parts, target
        self._taken = {target, *parts.schema.names}

    def response(self) -> str:
        """Classes are numbered in the model's order, so of two the second is the event."""
        name, classes = self._quoted(self._target), self._parts.classes
        if all(type(label) in (int, float) and label == place for place, label in enumerate(classes)):
            return name
        numbers = {label: place for place, label in enumerate(classes)}
        kind = "str" if isinstance(classes[0], str) else "object"
        return f"{name}.astype({kind!r}).map({numbers!r})"

    def factors(self, term: Term) -> list[list[str]]:
        """For each column of a term, what stands for it: its levels, its bands, or a line and its bends."""
        factors = []
        for axis, (column, grid) in enumerate(zip(term.columns, term.grids, strict=True)):
            name, coder = self._quoted(self._parts.schema.names[column]), self._measured(column)
            if coder is None:
                factors.append([self._call("C", name)])
                continue
            number = self._number(name, coder)
            if len(grid.knots):
                bends = [self._in_unit(knot, coder) for knot in _bends(term, axis)]
                line = self._call("I", number) if coder.notation.kind == "date" else number
                factors.append(
                    [line, *(self._call("I", f"{_atom(number)}.clip(lower={own!r})") for own in bends)]
                )
            else:
                # A missing cell stays missing, and does not count as below every cut.
                passed = (f" + {_atom(number)}.ge({self._in_unit(cut, coder)!r})" for cut in coder.cuts)
                factors.append([self._call("C", f"0 * {_atom(number)}{''.join(passed)}")])
        return factors

    def _number(self, name: str, coder: NumericCoder) -> str:
        if coder.notation.kind == "date":
            return f"{name}.dt.year + {name}.dt.day_of_year / 366"
        return f"{name}.dt.total_seconds()" if coder.notation.kind == "time" else name

    def _in_unit(self, value: float, coder: NumericCoder) -> float:
        if coder.notation.kind != "date":
            return value
        day = pd.Timestamp(np.datetime64(int(value // 86_400), "D"))
        return day.year + day.day_of_year / 366

    def codes(self, column: int) -> list[str]:
        """An indicator keeps each special code off the column's line."""
        coder = self._measured(column)
        if coder is None or coder.notation.kind != "number":
            return []
        name = self._quoted(self._parts.schema.names[column])
        return [
            f"{name}.eq({code!r})" for code in read_numbers(coder.special)[0].tolist() if math.isfinite(code)
        ]

    def _measured(self, column: int) -> NumericCoder | None:
        coder = self._parts.schema.coders[column]
        if isinstance(coder, NumericCoder) and (coder.binned or len(coder.bins) > _MOST_VALUES_AS_LEVELS):
            return coder
        return None

    def _quoted(self, name: str) -> str:
        is_plain = name.isascii() and name.isidentifier() and not keyword.iskeyword(name)
        return name if is_plain else self._call("Q", repr(name))

    def _call(self, function: str, argument: str) -> str:
        """A column named C, I or Q hides patsy's function of that name."""
        home = "__import__('patsy.builtins').builtins." if function in self._taken else ""
        return f"{home}{function}({argument})"


def _atom(expression: str) -> str:
    return f"({expression})" if " + " in expression else expression

"""The model's terms as a formula for statsmodels."""

import keyword
import math

from interplay._data.coders import NumericCoder
from interplay._io.cells.text import read_numbers
from interplay._models.export.views import Parts

_MOST_VALUES_AS_LEVELS = 10


def formula(parts: Parts, target: str) -> str:
    writer = _Writer(parts, target)
    terms = [":".join(map(writer.factor, term.columns)) for term in parts.terms]
    terms += [code for term in parts.terms if len(term.columns) == 1 for code in writer.codes(*term.columns)]
    return f"{writer.response()} ~ {' + '.join(terms) or 1}"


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

    def factor(self, column: int) -> str:
        name, coder = self._quoted(self._parts.schema.names[column]), self._measured(column)
        if coder is None:
            return self._call("C", name)
        if coder.notation.kind == "date":
            return self._call("I", f"{name}.dt.year + {name}.dt.day_of_year / 366")
        return f"{name}.dt.total_seconds()" if coder.notation.kind == "time" else name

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

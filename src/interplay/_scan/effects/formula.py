"""An effect's regression in the words of statsmodels' formulas."""

import keyword
from collections.abc import Sequence

import numpy as np

from interplay._data.coders import NumericCoder
from interplay._io.cells.text import read_numbers
from interplay._scan.adjusted.terms import Block, Predictor
from interplay._scan.effects.model import Adjustment
from interplay._stats.bases import heavy_places, knot_places


def formula(
    adjustment: Adjustment, of: Predictor, by: Predictor | None, first: str, others: Sequence[Block]
) -> str:
    """Its right-hand side. The coefficients that join `by` and `of` are the effects."""
    predictors = adjustment.predictors
    moved = _line(of) if of.ordered else [_levels(of, first)]
    terms = moved if by is None else [_groups(by), *(f"{_groups(by)}:{own}" for own in moved)]
    for block in others:
        columns = [predictors[at] for at in block.columns]
        if len(columns) == 1 and columns[0].is_measured:
            is_multiplied = any(block.columns[0] in own.columns for own in others if own is not block)
            curve = _curve(columns[0], adjustment.intervals[block.columns[0]], is_multiplied)
            # The groups have the levels that lie off the scale.
            terms += curve if columns[0] is by else [*curve, *_off_the_scale(columns[0])]
        else:
            sides = (_line(own) if own.is_measured else [_levels(own)] for own in columns)
            terms.append("*".join(f"({' + '.join(own)})" if own[1:] else own[0] for own in sides))
    return " + ".join(dict.fromkeys(terms))


def _name(predictor: Predictor) -> str:
    name = predictor.name
    return name if name.isascii() and name.isidentifier() and not keyword.iskeyword(name) else f"Q({name!r})"


def _levels(predictor: Predictor, first: str | None = None) -> str:
    """A gap is a level. Levels go by their labels, which for numbers are not their values."""
    name, labels = _name(predictor), predictor.coder.labels()
    if predictor.coder.has_missing:
        name += (
            f".astype(object).fillna({labels[-1]!r})" if predictor.fine is None else ".fillna(float('inf'))"
        )
    if first is None or (first == labels[0] and not predictor.coder.has_missing):
        return f"C({name})"
    number = read_numbers([first])[0][0]
    return f"C({name}, Treatment({first if predictor.fine is None or np.isnan(number) else float(number)!r}))"


def _groups(predictor: Predictor) -> str:
    coder = predictor.coder
    if not isinstance(coder, NumericCoder) or not coder.binned:
        return _levels(predictor)
    apart = "".join(
        f" + {place * coder.levels} * {own}" for place, own in enumerate(_off_the_scale(predictor), 1)
    )
    return f"C(np.digitize({_number(predictor)}, {list(coder.cuts)}){apart})"


def _off_the_scale(predictor: Predictor) -> list[str]:
    special = (f"{_name(predictor)}.eq({value!r})" for value in _special(predictor))
    return [*special, *[f"{_name(predictor)}.isna()"] * predictor.coder.has_missing]


def _special(predictor: Predictor) -> list[float]:
    assert isinstance(predictor.coder, NumericCoder)
    return [value for value in read_numbers(predictor.coder.special)[0].tolist() if np.isfinite(value)]


def _number(predictor: Predictor) -> str:
    """The mean stands in for what is off the scale."""
    assert predictor.fine is not None
    text, mean = _name(predictor), float(predictor.scale_shares @ predictor.fine.values)
    if special := _special(predictor):
        text += f".replace({special}, {mean!r})"
    return text + f".fillna({mean!r})" * predictor.coder.has_missing


def _line(predictor: Predictor) -> list[str]:
    return [_number(predictor), *_off_the_scale(predictor)]


def _curve(predictor: Predictor, intervals: int, is_multiplied: bool) -> list[str]:
    """A product brings the line itself, which then stands in for one of the spline's functions."""
    if not intervals:
        return [_number(predictor)]
    assert predictor.fine is not None
    values, shares = predictor.fine.values, predictor.scale_shares
    steps = (f"{_name(predictor)}.eq({value!r})" for value in values[heavy_places(shares)].tolist())
    knots = values[knot_places(shares, intervals)].tolist()
    if is_multiplied:  # Of a Series, patsy would make a frame, which cannot be sliced so.
        return [f"bs({_number(predictor)}.values, knots={knots})[:, 1:]", *steps]
    return [f"bs({_number(predictor)}, knots={knots})", *steps]

"""Say each finding in one sentence, in the user's units, from its adjusted means.

The test has judged the term as a whole by then. The contrast chosen illustrates it, and is no test itself.
"""

import math
from collections.abc import Mapping

import numpy as np

from interplay._arrays import Floats
from interplay._data.coders import NumericCoder
from interplay._data.naming import spell_value
from interplay._data.response import Response
from interplay._io.columns import Notation
from interplay._scan.adjusted.fit import Fit
from interplay._scan.adjusted.means import Axis, Contrast, Focus, Means, contrasts
from interplay._scan.adjusted.terms import Columns, Predictor, Predictors
from interplay._scan.adjusted.testing import Verdict

_LARGEST_RATIO = 1000
_ROUNDING = 1e-4  # of the larger effect in a sentence
_DAY = 86_400.0
_SPANS_OF_TIME = {"year": 365.25 * _DAY, "day": _DAY, "hour": 3600.0, "minute": 60.0, "second": 1.0}


def summaries(
    fit: Fit, main_effects: Fit, predictors: Predictors, findings: Mapping[Columns, Verdict]
) -> tuple[dict[Columns, str], dict[Columns, Focus]]:
    """Each finding's sentence, and for a pair what that speaks of."""
    means = [Means(fit, predictors, columns, verdict) for columns, verdict in findings.items()]
    for batch in fit.batches() if means else ():
        for own in means:
            own.add(batch)
    lead = "The" if fit.regression.response.prediction is None else "Beyond the prediction, the"
    pairs, focuses = [own for own in means if len(own.axes) == 2], {}
    sentences = {own.columns: f"{lead} {_of_triple(own)}" for own in means if len(own.axes) == 3}
    for own, contrast in zip(pairs, contrasts(pairs, list(findings)), strict=True):
        sentences[own.columns] = f"{lead} {_of_pair(own, contrast, main_effects)}"
        focuses[own.columns] = own.focus(contrast)
    return sentences, focuses


def is_rate(response: Response) -> bool:
    return response.family.takes_exposure and response.offset is not None


def quantity(response: Response, label: int) -> str:
    """What effects add to, or multiply. `label` is a class's place, if there are classes."""
    if response.family.has_classes:
        event = response.labels[label]
        return f"odds of {event}" if event == response.name else f"odds that {response.name} is {event}"
    kind = "hazard" if response.times is not None else "rate" if is_rate(response) else "mean"
    return f"{kind} of {response.name}"


def group_name(axis: Axis, group: int) -> str:
    if axis.on_scale[group]:
        return _extent(axis, group)
    return str(axis.predictor.table.schema.labels(axis.predictor.at)[axis.members[group][0]])


def ticks_of(predictor: Predictor, positions: Floats) -> list[tuple[float, str]]:
    """A few dates or times along a scale. Plain numbers need none."""
    if not len(positions) or (notation := _notation(predictor)).kind == "number":
        return []
    unit = next((span for span in (_DAY, 3600.0, 60.0) if 4 * span <= np.ptp(positions)), 1.0)
    ticks = np.unique(np.ceil(np.linspace(positions[0], positions[-1], 7)[1::2] / unit) * unit)
    return [(tick, spell_value(tick, notation)) for tick in ticks.tolist()]


def _of_pair(means: Means, contrast: Contrast, main_effects: Fit) -> str:
    moved, held = means.axes[contrast.moved], means.axes[1 - contrast.moved]
    if not contrast.sharpness:
        return f"effect of {moved.name} depends on {held.name}, in values too rare to name."
    if contrast.is_blurred:
        return (
            f"effect of {moved.name} depends on {held.name}, but the columns move together too closely to "
            "tell by how much."
        )
    (subject, verb), than = _subject(means), _than(means)
    is_aliased = means.is_aliased(contrast, main_effects)
    if contrast.between is None:
        step, name = _step(moved)
        size, change = step / moved.unit, f"for each {name} more of {moved.name}"
    else:
        start, end = (_typical(moved, group) for group in contrast.between)
        size, change = 1.0, f"for {moved.name} {end} {'against' if is_aliased else f'{than} for'} {start}"
    sides = sorted(contrast.held, key=lambda group: -np.float32(abs(contrast.effects[group])))
    (first, here), (second, there) = ((contrast.effects[at] * size, _extent(held, at)) for at in sides)
    if is_aliased:
        gap = contrast.gap * size * (1 if sides[0] == contrast.held[0] else -1)
        return (
            f"change in the {subject} {change} is {_amount(means, gap)} "
            f"where {held.name} is {here} {than} where it is {there}."
        )
    other = "no different" if abs(second) <= _ROUNDING * abs(first) else _amount(means, second)
    return (
        f"{subject} {verb} {_amount(means, first)} {change} where {held.name} is {here}, "
        f"but {other} where it is {there}."
    )


def _of_triple(means: Means) -> str:
    cell, departure = means.furthest_cell()
    a, b, c = (axis.name for axis in means.axes)
    first, second, third = (
        f"{own.name} is {_extent(own, at)}" for own, at in zip(means.axes, cell, strict=True)
    )
    subject, verb = _subject(means)
    return (
        f"way in which {a} and {b} combine depends on {c}: where {first}, {second} and {third}, "
        f"the {subject} {verb} {_amount(means, departure)} {_than(means)} their three pairs would give."
    )


def _subject(means: Means) -> tuple[str, str]:
    response = means.fit.regression.response
    return quantity(response, means.label), "are" if response.family.has_classes else "is"


def _than(means: Means) -> str:
    return "than" if means.fit.regression.family.scale == "identity" else "as"


def _amount(means: Means, effect: float) -> str:
    regression = means.fit.regression
    if regression.family.scale == "identity":
        return f"{_number(abs(effect) * regression.unit)} {'lower' if effect < 0 else 'higher'}"
    if abs(effect) > math.log(_LARGEST_RATIO):
        return (
            f"{f'over {_LARGEST_RATIO:,}' if effect > 0 else f'under {1 / _LARGEST_RATIO:g}'} times as high"
        )
    return f"{f'{math.exp(effect):.3f}' if abs(effect) < 0.1 else _number(math.exp(effect))} times as high"


def _number(value: float) -> str:
    return f"{value:,.0f}" if 100 <= value < 1e15 else f"{value:.3g}"


def _step(axis: Axis) -> tuple[float, str]:
    """A round step near the column's spread, and its name."""
    if _notation(axis.predictor).kind != "number":
        name = next((name for name, span in _SPANS_OF_TIME.items() if span <= 3 * axis.spread), "second")
        return _SPANS_OF_TIME[name], name
    size = 1.0 if 0.3 <= axis.spread < 10 else 10.0 ** math.floor(math.log10(axis.spread))
    return size, "unit" if size == 1 else _number(size)


def _typical(axis: Axis, group: int) -> str:
    if axis.on_scale[group] and len(axis.codes(group)) > 1:
        return f"about {_value(axis, axis.middle(group))}"
    return _extent(axis, group)


def _extent(axis: Axis, group: int) -> str:
    if not axis.on_scale[group]:
        label = group_name(axis, group)
        return f'"{label}"' if {" ", ","} & set(label) else label
    codes = axis.codes(group)
    if len(codes) == 1:
        return _value(axis, codes[0], exactly=True)
    low, high = _value(axis, codes[0]), _value(axis, codes[-1])
    if group == axis.ascending[0]:
        return f"up to {high}"
    return (
        f"{low} or {'more' if _notation(axis.predictor).kind == 'number' else 'later'}"
        if group == axis.ascending[-1]
        else f"{low} to {high}"
    )


def _value(axis: Axis, code: int, *, exactly: bool = False) -> str:
    assert axis.predictor.fine is not None
    value, notation = float(axis.predictor.fine.values[code]), _notation(axis.predictor)
    if axis.predictor.is_measured and not exactly:
        if notation.kind == "number":
            # Where zero is the end of a scale, the small values differ by their ratios.
            ends = np.sign(axis.predictor.fine.values[[0, -1]])
            scale = min(axis.spread, abs(value)) if value and ends.prod() >= 0 else axis.spread
            value = round(value, 1 - math.floor(math.log10(scale)))
        else:
            value -= value % (_DAY if axis.spread > _DAY else 1)
    return spell_value(float(f"{value:.12g}"), notation)


def _notation(predictor: Predictor) -> Notation:
    assert isinstance(predictor.coder, NumericCoder)
    return predictor.coder.notation

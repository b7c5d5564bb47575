"""What a fitted model hands over to be drawn. It is plain data, and loads no drawing library."""

from typing import NamedTuple

from interplay._arrays import Floats

THIS_MODEL, MAIN_EFFECTS = "this model", "main effects alone"  # rows of the report's table of scores


class TermView(NamedTuple):
    """All that the picture of one term needs."""

    names: list[str]
    levels: list[list[str]]  # along each axis
    smooth: list[bool]  # for each axis, whether its first levels are knots
    members: list[list[list[str]]]  # along each axis, exactly what falls in each level
    cuts: Floats  # the borders between a main effect's bins, or halfway between its knots
    knots: Floats
    ticks: list[tuple[float, str]]  # along those, where round numbers will not do
    values: Floats  # (*levels, outputs)
    errors: Floats  # the same shape
    rows: Floats  # (*levels)
    classes: list[str]  # one for each output, if there are several
    unit: str
    importance: float
    gain: float  # the share of the deviance that it removes in held-out rows


class ModelView(NamedTuple):
    """All that the report of an additive model needs, but for its scores."""

    target: str
    family: str
    classes: list[str]  # none for a regressor
    intercept: Floats  # (outputs,)
    typical: float  # the mean where every term is zero
    offset: dict[str, str | None]  # the columns that are the "offset" and the "exposure"
    terms: list[TermView]
    unused: list[str]
    settings: dict[str, object]
    warnings: list[str]

"""A fitted model and its terms as plain data."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from interplay._arrays import Floats
from interplay._data.coders import Coder, NominalCoder, NumericCoder
from interplay._data.naming import interval_names, spell_value
from interplay._data.table import Schema
from interplay._errors import InputError
from interplay._models.additive.grids import Grid
from interplay._models.additive.terms import Estimate, Offset, Term
from interplay._render.views import ModelView, TermView
from interplay._stats.families import Family

_Z = 1.959963984540054  # for 95%


class Parts(NamedTuple):
    schema: Schema
    family: Family
    intercept: Floats  # (outputs,)
    terms: Sequence[Term]
    offset: Offset
    classes: list[Any]  # none for a regressor
    base_row: Estimate | None  # its score
    warnings: Sequence[str]


def term_view(parts: Parts, term: Term, target: str) -> TermView:
    coders = [parts.schema.coders[column] for column in term.columns]
    cuts, knots, ticks = np.zeros(0), np.zeros(0), []
    if len(coders) == 1 and isinstance(coder := coders[0], NumericCoder) and len(coder.bins) > 2:
        cuts, knots, ticks = _cuts(coder, term.grids[0]), term.grids[0].knots, _ticks(coder)
    subject = parts.classes[1] if len(parts.classes) == 2 else target
    return TermView(
        names=[parts.schema.names[column] for column in term.columns],
        levels=term.labels(parts.schema),
        smooth=[bool(len(grid.knots)) for grid in term.grids],
        members=[_members(coder, grid) for coder, grid in zip(coders, term.grids, strict=True)],
        cuts=cuts,
        knots=knots,
        ticks=ticks,
        values=term.values,
        errors=term.errors,
        rows=term.rows,
        classes=[str(label) for label in parts.classes] if len(parts.intercept) > 1 else [],
        unit=parts.family.unit if len(parts.classes) > 2 else f"{parts.family.unit} of {subject}",
        importance=term.importance,
        gain=term.gain,
    )


def _cuts(coder: NumericCoder, grid: Grid) -> Floats:
    """Those that lie between two groups, or halfway between two knots."""
    if len(grid.knots):
        return np.asarray(grid.knots[1:] / 2 + grid.knots[:-1] / 2)
    return np.array(coder.cuts, np.float64)[np.flatnonzero(np.diff(grid.groups[: len(coder.bins)]))]


def _ticks(coder: NumericCoder) -> list[tuple[float, str]]:
    """A cut between two days falls at some odd hour, so the next bin's first value stands for it."""
    if coder.notation.kind == "number":
        return []
    return [(cut, name.partition(" to ")[0]) for cut, name in zip(coder.cuts, coder.bins[1:], strict=True)]


def _members(coder: Coder | None, grid: Grid) -> list[list[str]]:
    """What each place stands for: a range with its exact ends, a knot, or values."""
    members: list[list[str]] = [[] for _ in range(grid.size)]
    levels, groups = [[label] for label in (coder.labels() if coder else ["any value"])], grid.groups
    if isinstance(coder, NominalCoder) and coder.others:
        levels[len(coder.values)] = [*coder.pooled, *["(any other value)"] * bool(coder.unnamed)]
    if isinstance(coder, NumericCoder) and coder.bins:
        if len(grid.knots):
            names = [f"at {spell_value(knot, coder.notation)}" for knot in grid.knots.tolist()]
        else:
            names = interval_names([spell_value(cut, coder.notation) for cut in _cuts(coder, grid).tolist()])
        for place, name in enumerate(names):
            members[place].append(name)
        levels[: len(coder.bins)] = [[]] * len(coder.bins)
    for group, names in zip(groups.tolist(), levels, strict=True):
        members[group] += names
    return members


def model_view(parts: Parts, target: str, settings: dict[str, object]) -> ModelView:
    terms = [term_view(parts, term, target) for term in parts.terms]
    used = {name for term in terms for name in term.names} | {*parts.offset}
    return ModelView(
        target=target,
        family=parts.family.name,
        classes=[str(label) for label in parts.classes],
        intercept=parts.intercept,
        typical=float(parts.family.mean(parts.intercept[None])[0, 0]),
        offset=parts.offset._asdict(),
        terms=terms,
        unused=[name for name in parts.schema.names if name not in used],
        settings=settings,
        warnings=list(parts.warnings),
    )


def long_table(parts: Parts) -> pd.DataFrame:
    """One row for each cell and output, after the intercept's."""
    outputs = len(parts.intercept)
    classes = {"class": parts.classes} if outputs > 1 else {}
    frames = [pd.DataFrame({"term": "(intercept)", **classes, "value": parts.intercept})]
    for term in parts.terms:
        cells = _cells(parts, term).loc[np.arange(term.rows.size).repeat(outputs)]
        if classes:
            cells["class"] = parts.classes * term.rows.size
        frames.append(cells.assign(value=term.values.ravel(), standard_error=term.standard_errors.ravel()))
    return _stacked(parts, frames, [*classes, "value", "standard_error", "rows", "pooled"])


def rating_table(parts: Parts) -> pd.DataFrame:
    """The base row's mean or odds, and each cell's factor on it. A Gaussian model has differences."""
    if len(parts.intercept) > 1:
        raise InputError("A rating table is for a number or two classes. For more classes, use to_table.")
    if parts.base_row is None:
        raise InputError(
            "This model was saved without the intervals that a rating table needs. Fit it again."
        )
    name, finish = ("difference", np.asarray) if parts.family.scale == "identity" else ("relativity", np.exp)

    def figures(estimate: Estimate) -> dict[str, Floats]:
        values, reach = estimate.values.ravel(), _Z * estimate.errors.ravel()
        is_base = np.abs(values) + reach < 1e-6 * (np.abs(values) + reach).max()  # but for rounding
        values, reach = np.where(is_base, 0.0, [values, reach])
        with np.errstate(over="ignore"):
            return {name: finish(values), "low": finish(values - reach), "high": finish(values + reach)}

    totals = {own: getattr(parts.terms[0], own).sum() for own in ("exposure", "rows")} if parts.terms else {}
    frames = [pd.DataFrame({"term": "(base)", **figures(parts.base_row), **totals})]
    for term in parts.terms:
        assert term.relative is not None
        frames.append(_cells(parts, term).assign(**figures(term.relative), exposure=term.exposure.ravel()))
    return _stacked(parts, frames, [name, "low", "high", "exposure", "rows", "pooled"])


def _cells(parts: Parts, term: Term) -> pd.DataFrame:
    fields: dict[str, Any] = {"term": term.name(parts.schema), "rows": term.rows.ravel()}
    places = np.indices(term.rows.shape).reshape(term.rows.ndim, -1)
    axes = zip(term.columns, term.grids, term.labels(parts.schema), places, strict=True)
    for axis, (column, grid, labels, place) in enumerate(axes, 1):
        coder = parts.schema.coders[column]
        fields[f"column_{axis}"] = parts.schema.names[column]
        fields[f"level_{axis}"] = np.array(labels, object)[place]
        if isinstance(coder, NumericCoder) and coder.bins:
            fields[f"from_{axis}"], fields[f"below_{axis}"], fields[f"knot_{axis}"] = _bounds(coder, grid)[
                :, place
            ]
        if len(term.columns) == 1 and isinstance(coder, NominalCoder) and coder.others:
            members = json.dumps([*coder.pooled, *[None] * bool(coder.unnamed)], ensure_ascii=False)
            fields["pooled"] = [members if level == len(coder.values) else None for level in place]
    return pd.DataFrame(fields)


def _stacked(parts: Parts, frames: list[pd.DataFrame], figures: list[str]) -> pd.DataFrame:
    order = max((len(term.columns) for term in parts.terms), default=1)
    has_knots = any(len(grid.knots) for term in parts.terms for grid in term.grids)
    words = ["column", "level", "from", "below", *["knot"] * has_knots]
    keys = [f"{word}_{axis}" for axis in range(1, order + 1) for word in words]
    return pd.concat(frames, ignore_index=True).reindex(columns=["term", *keys, *figures])


def _bounds(coder: NumericCoder, grid: Grid) -> NDArray[Any]:
    """Each place's lower bound, upper bound and knot, as three rows. A special value and a gap have none."""
    cuts, knots = _cuts(coder, grid).tolist(), grid.knots.tolist()
    if coder.notation.kind != "number":
        cuts, knots = ([spell_value(one, coder.notation) for one in own] for own in (cuts, knots))
    bounds = np.full((3, grid.size), None if coder.notation.kind != "number" else np.nan)
    bounds[0, 1 : len(cuts) + 1] = bounds[1, : len(cuts)] = cuts
    bounds[2, : len(knots)] = knots
    return bounds

"""A fitted model and its terms as plain data."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from interplay._arrays import Floats, Integers
from interplay._data.coders import Coder, NominalCoder, NumericCoder
from interplay._data.naming import interval_names, spell_value
from interplay._data.table import Schema
from interplay._models.additive.terms import Offset, Term
from interplay._render.views import ModelView, TermView
from interplay._stats.families import Family


class Parts(NamedTuple):
    schema: Schema
    family: Family
    intercept: Floats  # (outputs,)
    terms: Sequence[Term]
    offset: Offset
    classes: list[Any]  # none for a regressor


def term_view(parts: Parts, term: Term, target: str) -> TermView:
    coders = [parts.schema.coders[column] for column in term.columns]
    ordered = [
        int(groups[len(coder.bins) - 1]) + 1 if isinstance(coder, NumericCoder) and len(coder.bins) > 2 else 0
        for coder, groups in zip(coders, term.groups, strict=True)
    ]
    cuts, ticks = np.zeros(0), []
    if len(coders) == 1 and isinstance(coder := coders[0], NumericCoder) and ordered[0]:
        cuts, ticks = _cuts(coder, term.groups[0]), _ticks(coder)
    subject = parts.classes[1] if len(parts.classes) == 2 else target
    return TermView(
        names=[parts.schema.names[column] for column in term.columns],
        levels=term.labels(parts.schema),
        ordered=ordered,
        members=[_members(coder, groups) for coder, groups in zip(coders, term.groups, strict=True)],
        cuts=cuts,
        ticks=ticks,
        values=term.values,
        errors=term.errors,
        rows=term.rows,
        classes=[str(label) for label in parts.classes] if len(parts.intercept) > 1 else [],
        unit=parts.family.unit if len(parts.classes) > 2 else f"{parts.family.unit} of {subject}",
        importance=term.importance,
    )


def _cuts(coder: NumericCoder, groups: Integers) -> Floats:
    """Those that lie between two groups."""
    return np.array(coder.cuts, np.float64)[np.flatnonzero(np.diff(groups[: len(coder.bins)]))]


def _ticks(coder: NumericCoder) -> list[tuple[float, str]]:
    """A cut between two days falls at some odd hour, so the next bin's first value stands for it."""
    if coder.notation.kind == "number":
        return []
    return [(cut, name.partition(" to ")[0]) for cut, name in zip(coder.cuts, coder.bins[1:], strict=True)]


def _members(coder: Coder | None, groups: Integers) -> list[list[str]]:
    """What falls in each group: ranges with their exact ends, or values."""
    members: list[list[str]] = [[] for _ in range(groups.max() + 1)]
    levels = [[label] for label in (coder.labels() if coder else ["any value"])]
    if isinstance(coder, NominalCoder) and coder.others:
        levels[len(coder.values)] = [*coder.pooled, *["(any other value)"] * bool(coder.unnamed)]
    if isinstance(coder, NumericCoder) and coder.bins:
        ranges = interval_names([spell_value(cut, coder.notation) for cut in _cuts(coder, groups).tolist()])
        for group, name in zip(dict.fromkeys(groups[: len(coder.bins)].tolist()), ranges, strict=True):
            members[group].append(name)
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
    )


def long_table(parts: Parts) -> pd.DataFrame:
    """One row for each cell and output, after the intercept's."""
    outputs = len(parts.intercept)
    classes = {"class": parts.classes} if outputs > 1 else {}
    frames = [pd.DataFrame({"term": "(intercept)", **classes, "value": parts.intercept})]
    for term in parts.terms:
        *places, output = np.indices(term.values.shape).reshape(term.values.ndim, -1)
        fields: dict[str, Any] = {"term": term.name(parts.schema)}
        axes = zip(term.columns, term.groups, term.labels(parts.schema), places, strict=True)
        for axis, (column, groups, labels, place) in enumerate(axes, 1):
            coder = parts.schema.coders[column]
            fields[f"column_{axis}"] = parts.schema.names[column]
            fields[f"level_{axis}"] = np.array(labels, object)[place]
            if isinstance(coder, NumericCoder) and coder.bins:
                fields[f"from_{axis}"], fields[f"below_{axis}"] = _bounds(coder, groups)[:, place]
            if len(term.columns) == 1 and isinstance(coder, NominalCoder) and coder.others:
                members = json.dumps([*coder.pooled, *[None] * bool(coder.unnamed)], ensure_ascii=False)
                fields["pooled"] = [members if level == len(coder.values) else None for level in place]
        if classes:
            fields["class"] = [parts.classes[one] for one in output]
        rows = term.rows[tuple(places)]
        errors = term.standard_errors.ravel()
        frames.append(
            pd.DataFrame(fields | {"value": term.values.ravel(), "standard_error": errors, "rows": rows})
        )
    order = max((len(term.columns) for term in parts.terms), default=1)
    keys = [f"{word}_{axis}" for axis in range(1, order + 1) for word in ("column", "level", "from", "below")]
    return pd.concat(frames, ignore_index=True).reindex(
        columns=["term", *keys, *classes, "value", "standard_error", "rows", "pooled"]
    )


def _bounds(coder: NumericCoder, groups: Integers) -> NDArray[Any]:
    """Each group's lower and upper bound, as two rows. An open end, a special value and a gap have none."""
    cuts = _cuts(coder, groups).tolist()
    if coder.notation.kind != "number":
        cuts = [spell_value(cut, coder.notation) for cut in cuts]
    bounds = np.full((2, groups.max() + 1), None if coder.notation.kind != "number" else np.nan)
    bounds[0, 1 : len(cuts) + 1] = bounds[1, : len(cuts)] = cuts
    return bounds

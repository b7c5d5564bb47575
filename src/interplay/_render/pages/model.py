"""The report of a fitted additive model."""

import math
import os
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from interplay._arrays import Floats
from interplay._files import write_whole
from interplay._progress import listener
from interplay._render import wording
from interplay._render.figures.term import draw_term
from interplay._render.pages.frame import fill
from interplay._render.pages.svg import InlineFigure, inline_figure
from interplay._render.views import MAIN_EFFECTS, THIS_MODEL, ModelView, TermView

_MOST_LISTED, _MOST_DRAWN = 60, 24
_MOST_VALUES = 200_000  # in the look-up tables
_DIGITS = 6  # of the largest value in them
_MOST_FIGURE_BYTES = 2_500_000


class _Term(NamedTuple):
    names: list[str]
    importance: float
    gain: float
    figure: InlineFigure | None


def write_model_report(
    path: str | os.PathLike[str], model: ModelView, scores: pd.DataFrame | None, folds: int
) -> None:
    """`scores` has a row for this model and for each baseline, cross-validated over `folds`."""
    listener().advance("Drawing the report", 0, 0)
    write_whole(path, _render(model, None if scores is None else _scored(scores, folds)))


def _render(model: ModelView, scores: dict[str, Any] | None) -> str:
    ranked = sorted(model.terms, key=lambda term: -term.importance)
    # Joint terms are what the model is for, so they are drawn even where many main effects outrank them.
    joint = [place for place, term in enumerate(ranked) if len(term.names) > 1]
    wanted = list(dict.fromkeys([*joint[: _MOST_DRAWN // 2], *range(len(ranked))]))
    figures, room = {}, _MOST_FIGURE_BYTES
    for place in wanted[:_MOST_DRAWN]:
        figure = inline_figure(partial(draw_term, ranked[place]), f"term-{place}")
        if len(figure.svg) <= room:
            figures[place], room = figure, room - len(figure.svg)
    terms = [
        _Term(ranked[place].names, ranked[place].importance, ranked[place].gain, figures.get(place))
        for place in sorted(wanted[:_MOST_LISTED])
    ]
    return fill(
        "model.html",
        target=model.target,
        family=model.family,
        classes=model.classes,
        rows=round(float(ranked[0].rows.sum()), 6) if ranked else None,
        typical=model.typical,
        offset=model.offset,
        terms=terms,
        main_count=len(ranked) - len(joint),
        joint_count=len(joint),
        unused=model.unused,
        warnings=model.warnings,
        has_knots=any(any(term.smooth) for term in ranked),
        **_look_up_tables(model, ranked),
        scores=scores,
        settings={
            option: "not set" if str(own) in ("None", "()") else str(own)
            for option, own in model.settings.items()
        },
    )


def _look_up_tables(model: ModelView, ranked: list[TermView]) -> dict[str, Any]:
    """All that a prediction needs. A cell that adds nothing is not listed."""
    largest = max((float(np.abs(term.values).max()) for term in ranked), default=0.0)
    largest = largest or float(np.abs(model.intercept).max()) or 1.0
    decimals = max(_DIGITS - 1 - math.floor(math.log10(largest)), 0)

    def written(values: Floats) -> list[str]:
        return [f"{value:+z,.{decimals}f}" for value in values]

    tables, room = [], _MOST_VALUES
    for term in ranked:
        cells = np.argwhere((term.values.any(axis=-1)) | (term.errors.any(axis=-1) & any(term.smooth)))
        if (room := room - len(cells) * (len(model.intercept) + len(term.names))) < 0:
            break
        rows = [
            ([own[at] for own, at in zip(term.members, cell, strict=True)], written(term.values[tuple(cell)]))
            for cell in cells
        ]
        tables.append((term.names, rows))
    return {"intercepts": written(model.intercept), "tables": tables}


def _scored(frame: pd.DataFrame, folds: int) -> dict[str, Any]:
    loss = dict(zip(frame["model"], frame.iloc[:, 1], strict=True))
    removed = {name: 1 - own / loss["timid"] if loss["timid"] > 0 else 0.0 for name, own in loss.items()}
    columns = wording.score_columns(frame, "\N{PLUS-MINUS SIGN}")
    return {
        "folds": folds,
        "headings": list(columns),
        "rows": list(zip(loss, removed.values(), zip(*columns.values(), strict=True), strict=True)),
        "legend": wording.scores_legend(frame),
        "ours": THIS_MODEL,
        "removed": removed.get(THIS_MODEL),
        "removed_by_main_effects": removed.get(MAIN_EFFECTS),
    }

"""The report of a fitted additive model."""

import os
from functools import partial
from typing import Any, NamedTuple

import pandas as pd

from interplay._files import write_whole
from interplay._models.export.views import Parts, term_view
from interplay._progress import listener
from interplay._render.figures.term import draw_term
from interplay._render.pages.frame import fill
from interplay._render.pages.svg import InlineFigure, inline_figure
from interplay._stats.families import FAMILIES
from interplay._validate import wording
from interplay._validate.baselines import MAIN_EFFECTS, THIS_MODEL, beside_baselines
from interplay._validate.folds import Cases

_MOST_LISTED, _MOST_DRAWN, _MOST_NAMED = 60, 24, 30
_MOST_FIGURE_BYTES = 2_500_000


class _Scores(NamedTuple):
    frame: pd.DataFrame  # of `beside_baselines`
    folds: int


class _Term(NamedTuple):
    names: list[str]
    importance: float
    figure: InlineFigure | None


def write_model_report(model: Any, path: str | os.PathLike[str], cases: Cases | None, folds: int) -> None:
    parts = model._parts()
    scores = None if cases is None else _Scores(beside_baselines(model, cases, folds), folds)
    listener().advance("Drawing the report", 0, 0)
    write_whole(path, _render(parts, model._target_name, model.get_params(), scores))


def _render(parts: Parts, target: str, settings: dict[str, Any], scores: _Scores | None) -> str:
    names = parts.features.names
    ranked = sorted(parts.terms, key=lambda term: -term.importance)
    # Joint terms are what the model is for, so they are drawn even where many main effects outrank them.
    joint = [place for place, term in enumerate(ranked) if len(term.columns) > 1]
    wanted = list(dict.fromkeys([*joint[: _MOST_DRAWN // 2], *range(len(ranked))]))
    figures, room = {}, _MOST_FIGURE_BYTES
    for place in wanted[:_MOST_DRAWN]:
        figure = inline_figure(partial(draw_term, term_view(parts, ranked[place])), f"term-{place}")
        if len(figure.svg) <= room:
            figures[place], room = figure, room - len(figure.svg)
    terms = [
        _Term([names[at] for at in ranked[place].columns], ranked[place].importance, figures.get(place))
        for place in sorted(wanted[:_MOST_LISTED])
    ]
    used = {column for term in ranked for column in term.columns}
    unused = [name for at, name in enumerate(names) if at not in used and name not in parts.offset]
    return fill(
        "model.html",
        target=target,
        family=parts.family,
        classes=[str(label) for label in parts.classes],
        rows=float(ranked[0].rows.sum()) if ranked else None,
        intercept=float(parts.intercept[0]),
        typical=float(FAMILIES[parts.family].mean(parts.intercept[None])[0, 0]),  # where every term is zero
        offset=parts.offset,
        terms=terms,
        main_count=len(ranked) - len(joint),
        joint_count=len(joint),
        unused={"first": unused[:_MOST_NAMED], "rest": len(unused[_MOST_NAMED:])},
        scores=scores and _scored(scores),
        settings={
            option: "not set" if str(own) in ("None", "()") else str(own) for option, own in settings.items()
        },
    )


def _scored(scores: _Scores) -> dict[str, Any]:
    frame = scores.frame
    loss = dict(zip(frame["model"], frame.iloc[:, 1], strict=True))
    removed = {name: 1 - own / loss["timid"] if loss["timid"] > 0 else 0.0 for name, own in loss.items()}
    columns = wording.score_columns(frame, "\N{PLUS-MINUS SIGN}")
    return {
        "folds": scores.folds,
        "headings": list(columns),
        "rows": list(zip(loss, removed.values(), zip(*columns.values(), strict=True), strict=True)),
        "legend": wording.legend(frame),
        "ours": THIS_MODEL,
        "removed": removed.get(THIS_MODEL),
        "removed_by_main_effects": removed.get(MAIN_EFFECTS),
    }

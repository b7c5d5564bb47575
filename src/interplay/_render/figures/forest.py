"""Estimates with their intervals, a line each: effects by group, and a model's misses."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator

from interplay._render import wording
from interplay._render.figures import palette
from interplay._render.figures.interaction import round_ticks
from interplay._render.figures.sheet import Sheet
from interplay._render.figures.text import number, shortened
from interplay._scan.effects.subgroups import Forest, Modifier

_WIDTH, _LINE, _GAP = 190.0, 13.0, 10.0
_MOST_LINES, _MOST_IN_A_GROUP = 70, 16
_MOST_MISSES = 120


class _Line(NamedTuple):
    label: str
    texts: Sequence[str] = ()  # for the columns on the right
    intervals: Sequence[Sequence[float]] = ()  # an estimate with its ends, and any held-out one
    colour: str = palette.MUTED
    is_heading: bool = False


def draw_effects(forest: Forest, *, ax: Axes | None = None) -> Sheet:
    overall, modifiers = forest.overall, forest.modifiers
    names = [own.name for own in modifiers]
    labels = [label for own in modifiers for label in own.effects["group"]]
    sheet = Sheet(ax, [forest.of, overall.attrs["quantity"], *names, *labels, *overall["contrast"]])
    (of,), (subject,) = shortened([forest.of], 30), shortened([overall.attrs["quantity"]], 50)
    sheet.title = f"Effect of {of} on the {subject}"
    lines, shown, is_whole = _effect_lines(overall, palette.INK), 0, True
    for modifier, name in zip(modifiers, shortened(names, 28), strict=True):
        if len(lines) + min(len(modifier.effects), _MOST_IN_A_GROUP) > _MOST_LINES:
            break
        is_finding = modifier.name in forest.found
        colour = palette.EFFECT if is_finding else palette.MUTED
        lines.append(_Line(name, [_verdict(modifier)], (), colour if is_finding else palette.INK, True))
        lines += _effect_lines(modifier.effects, colour)
        shown, is_whole = shown + 1, is_whole and len(modifier.effects) <= _MOST_IN_A_GROUP
    measure, is_held = overall.attrs["measure"], "holdout_estimate" in overall
    headings = ["95% interval", "rows", *["held out"] * is_held]
    _draw(sheet, lines, headings, is_ratio=measure != "difference")
    contrast = f", {shortened([overall['contrast'][0]], 40)[0]}" * (len(overall) == 1)
    sheet.ax.set_xlabel(measure + contrast, **sheet.lettering(color=palette.MUTED))
    if len(overall) == 1:
        sheet.ax.axvline(overall["estimate"][0], color=palette.MUTED, lw=0.7, ls=(0, (3, 2)), zorder=1)
    unshown = forest.unshown + len(modifiers) - shown
    sentences = [wording.of_forest(is_held=is_held), *["The smallest groups are not shown."] * (not is_whole)]
    sheet.caption = " ".join(
        [*sentences, *[f"Not shown: {wording.counted(unshown, 'column')}."] * bool(unshown)]
    )
    return sheet


def draw_misses(cells: pd.DataFrame, *, ax: Axes | None = None) -> Sheet:
    """`cells` is a frame of `actual_vs_expected`."""
    measure, names = "ratio" if "ratio" in cells else "difference", cells.attrs.get("columns", ())
    sides = [side for side in ("a", "b", "class") if side in cells]
    sheet = Sheet(ax, [*names, *cells[sides].to_numpy().ravel()])
    sheet.title = "Actual against expected" + f", by {' and '.join(shortened(names, 30))}" * bool(names)
    largest, lines = _largest(cells, _MOST_MISSES), []
    for first, own in largest.groupby("a", sort=False) if sides[1:] else [("", largest)]:
        lines += [_Line(shortened([str(first)], 28)[0], colour=palette.INK, is_heading=True)] * bool(
            sides[1:]
        )
        labels = shortened(own[sides[1:] or sides].agg(", ".join, axis=1).tolist(), 28)
        for label, (*interval, rows) in zip(
            labels, own[[measure, "low", "high", "rows"]].to_numpy(), strict=True
        ):
            is_off = np.prod(np.array(interval[1:]) - (measure == "ratio")) > 0
            texts = [_written(interval, measure == "ratio"), wording.amount(rows)]
            lines.append(_Line(label, texts, [interval], palette.SYNERGY if is_off else palette.MUTED))
    _draw(sheet, lines, ["95% interval", "rows"], is_ratio=measure == "ratio")
    meaning = "actual / expected" if measure == "ratio" else "actual less expected, per row"
    sheet.ax.set_xlabel(meaning, **sheet.lettering(color=palette.MUTED))
    sheet.caption = (
        "The model is right on the line. Coloured intervals miss it, as one in twenty would by chance."
        + " The smallest cells are not shown." * (len(largest) < len(cells))
    )
    return sheet


def _largest(frame: pd.DataFrame, most: int) -> pd.DataFrame:
    return frame.iloc[np.sort(np.argsort(-frame["rows"].to_numpy(), kind="stable")[:most])]


def _verdict(modifier: Modifier) -> str:
    if modifier.q is None:
        return ""
    q = wording.plain_q(modifier.q)
    return f"q {q.replace('<', '< ') if '<' in q else f'= {q}'}" + ", an echo" * bool(modifier.echo_of)


def _effect_lines(effects: pd.DataFrame, colour: str) -> list[_Line]:
    is_ratio, has_several = effects.attrs["measure"] != "difference", effects["contrast"].nunique() > 1
    effects = _largest(effects, _MOST_IN_A_GROUP)
    prefixes = ["", *["holdout_"] * ("holdout_estimate" in effects)]
    groups, contrasts = (shortened(effects[name].tolist(), 28) for name in ("group", "contrast"))
    lines = []
    for group, contrast, row in zip(groups, contrasts, effects.to_dict("records"), strict=True):
        intervals = [[row[prefix + name] for name in ("estimate", "low", "high")] for prefix in prefixes]
        first, *later = (_written(own, is_ratio) for own in intervals)
        label = f"{group}: {contrast}" if has_several else group
        lines.append(_Line(label, [first, wording.amount(row["rows"]), *later], intervals, colour))
    return lines


def _written(interval: Sequence[float], is_ratio: bool) -> str:
    return wording.interval(*interval, is_ratio=is_ratio).replace("-", "\N{MINUS SIGN}")


def _draw(sheet: Sheet, lines: Sequence[_Line], headings: Sequence[str], *, is_ratio: bool) -> None:
    ax, rows = sheet.ax, [headings, *(line.texts for line in lines)]
    places = np.cumsum([1 + 0.4 * line.is_heading for line in lines])
    indent = _GAP * any(line.is_heading for line in lines)
    left = 1.1 * sheet.width_of(*(line.label for line in lines)) + indent + _GAP
    widths = [sheet.width_of(*(own[at] for own in rows if own[at:])) + _GAP for at in range(len(headings))]
    sheet.reserve(_WIDTH, _LINE * (places[-1] + 1.2), beside=left + sum(widths), below=32)
    ax.set(ylim=(places[-1] + 0.7, -0.5), yticks=[])
    low, high = _draw_across(sheet, np.array([own for line in lines for own in line.intervals]), is_ratio)

    def write(text: str, place: float, side: int, offset: float, **style: Any) -> None:
        style = {**sheet.lettering(), "ha": "right" if side else "left", "va": "center", **style}
        shift = {"xycoords": ("axes fraction", "data"), "textcoords": "offset points"}
        ax.annotate(text, (side, place), (offset * sheet.scale, 0), **shift, **style)  # type: ignore[arg-type]

    for heading, offset in zip(headings, np.cumsum(widths), strict=True):
        write(heading, 0, 1, offset, color=palette.MUTED)
    for line, place in zip(lines, places, strict=True):
        style = {"fontweight": "bold", "color": line.colour} if line.is_heading else {}
        write(line.label, place, 0, -left + indent * (not line.is_heading), **style)
        for text, offset in zip(line.texts, np.cumsum(widths), strict=False):
            write(text, place, 1, offset, color=line.colour if line.is_heading else palette.INK)
        for at, interval in enumerate(line.intervals):
            height = place + 0.36 * (at - (len(line.intervals) - 1) / 2)
            centre, *ends = np.clip(interval, low, high)
            marker = "<" if interval[0] < low else ">" if interval[0] > high else "so"[at]
            ax.plot(ends, [height, height], color=line.colour, lw=(1.2, 0.6)[at])
            face = palette.PAPER if at else line.colour
            ax.plot(
                centre,
                height,
                marker,
                color=line.colour,
                mfc=face,
                mew=0.7,
                ms=3.6 * sheet.scale,
                clip_on=False,
            )


def _draw_across(sheet: Sheet, intervals: Any, is_ratio: bool) -> tuple[float, float]:
    """A few wide intervals may run off the picture, where they would flatten all else."""
    with np.errstate(divide="ignore"):
        scores = np.log(intervals) if is_ratio else intervals
    centres, lows, highs = np.vstack([scores[np.isfinite(scores).all(axis=1)], np.zeros(3)]).T
    slack = max(0.25 * np.ptp(centres), 1.5 * float(np.median(highs - centres)))
    ends = np.array([max(lows.min(), centres.min() - slack), min(highs.max(), centres.max() + slack)])
    ends += np.array([-1, 1]) * (0.05 * np.ptp(ends) or 1)
    low, high = np.exp(ends.clip(-20, 20)) if is_ratio else ends
    ax, ticks = sheet.ax, round_ticks("log" if is_ratio else "identity", low, high)
    labels = [number(at) for at in ticks]
    step = 1 + int(len(ticks) * (sheet.width_of(*labels) + 6) // _WIDTH)
    ax.set_xscale("log" if is_ratio else "linear")
    ax.set_xticks(ticks[::step], labels[::step], **sheet.lettering(color=palette.MUTED))
    ax.xaxis.set_minor_locator(NullLocator())
    ax.set_xlim(low, high)
    ax.tick_params(axis="x", length=3)
    ax.spines["bottom"].set(visible=True, color=palette.FAINT)
    ax.axvline(float(is_ratio), color=palette.FAINT, lw=1, zorder=1)
    return low, high

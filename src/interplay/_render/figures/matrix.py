"""The supported gains, as a matrix in the dendrogram's order."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import FuncNorm, ListedColormap, to_rgba

from interplay._arrays import Flags, Floats
from interplay._render.figures import palette
from interplay._render.figures.dendrogram import coverage, leaves_shown
from interplay._render.figures.sheet import FONT_SIZE, Sheet, box
from interplay._render.figures.text import bits, shortened
from interplay._scan import selection
from interplay._scan.clusters import grow_tree
from interplay._scan.findings import Findings

_HALF_CELL = 0.46
_PALEST = 0.12  # the opacity of the smallest supported gain, which must not pass for a blank
_KEY_STEPS = 12


def draw_matrix(findings: Findings, *, ax: Axes | None = None, most: int | None = None) -> Sheet:
    """Draw all the tree's columns, or past `most` those with the largest gains."""
    tree = grow_tree(findings)
    sheet = Sheet(ax, [*tree.names, findings.target])
    sheet.title = f"What each pair of columns gains about {shortened([findings.target])[0]}"
    if len(tree.names) < 2:
        sheet.say_only("A matrix needs two columns or more.")
        return sheet
    depends = _dependent_effects(findings, tree.names)
    order = leaves_shown(tree, abs(tree.scores).max(axis=1) + 1e-9 * depends.sum(axis=1), most)
    scores, depends = tree.scores[np.ix_(order, order)], depends[np.ix_(order, order)]
    sheet.caption = f"{_reading(findings, scores, depends)} {coverage(findings, tree, order)}"

    every_label = shortened(tree.names)
    names, labels = [tree.names[leaf] for leaf in order], [every_label[leaf] for leaf in order]
    side = float(np.clip(20 * len(order), 120, max(400, 11.5 * len(order))))
    margin = sheet.width_of(*labels) + 8
    sheet.reserve(side, side, beside=margin + 80 * scores.any(), below=margin)
    sheet.ax.set(xlim=(-0.5, len(order) - 0.5), ylim=(len(order) - 0.5, -0.5), aspect="equal")
    upright = {"rotation": 90, "rotation_mode": "anchor", "ha": "right", "va": "center"}
    for ticks in (
        sheet.name_ticks(sheet.ax.yaxis, labels),
        sheet.name_ticks(sheet.ax.xaxis, labels, **upright),
    ):
        for tick, name in zip(ticks, names, strict=True):
            sheet.mark(tick, [name], name)
    borders = np.arange(len(order) + 1) - 0.5
    for lines in (sheet.ax.hlines, sheet.ax.vlines):
        lines(borders, *borders[[0, -1]], color=palette.FAINT, lw=0.4, alpha=0.6, clip_on=False)
    sheet.ax.plot(borders[[0, -1]], borders[[0, -1]], color=palette.FAINT, lw=0.6)

    limit = float(abs(scores).max(initial=0.001))
    cells = np.argwhere((scores != 0) | depends)
    shapes = PolyCollection(
        [box(x, y, _HALF_CELL, _HALF_CELL) for y, x in cells],
        array=scores[tuple(cells.T)],
        cmap=ListedColormap([_shade(x) for x in np.linspace(-1, 1, 2001)]),
        norm=FuncNorm((lambda x: np.sign(x) * np.sqrt(abs(x)), lambda x: x * abs(x)), -limit, limit),
        linewidths=0,
        clip_on=False,
    )
    sheet.ax.add_collection(shapes, autolim=False)
    sheet.mark_shapes(shapes, ([names[y], names[x]] for y, x in cells))
    dot = 0.2 * side / len(order) * sheet.scale
    sheet.ax.plot(*np.nonzero(depends), "o", ms=min(dot, 4), mew=0, color=palette.INK, clip_on=False)
    if scores.any():
        _draw_key(sheet, scores.min() / limit, scores.max() / limit, limit, side)
    return sheet


def _dependent_effects(findings: Findings, names: list[str]) -> Flags:
    pairs = findings.square()[1]
    place = {name: at for at, name in enumerate(names)}
    depends = np.zeros((len(names), len(names)), np.bool_)
    for a, b in pairs[selection.is_nonadditive(findings, pairs)][["a", "b"]].to_numpy():
        depends[place[a], place[b]] = depends[place[b], place[a]] = True
    return depends


def _reading(findings: Findings, scores: Floats, depends: Flags) -> str:
    level = selection.level(findings)
    dots = " A dot marks a pair in which one column's effect depends on the other." * bool(depends.any())
    if not scores.any():
        return f"{'No' if dots else 'Nothing found: no'} pair has a gain beyond chance ({level}).{dots}"
    return (
        "Orange pairs tell more together than apart; blue pairs say the same thing; blank ones do not "
        f"stand out from chance ({level}). The colour scale is a square root, so that small gains show.{dots}"
    )


def _shade(position: float) -> tuple[float, float, float, float]:
    """Give the colour of a place on the scale from -1 to 1."""
    opacity = _PALEST + (0.85 - _PALEST) * abs(position) if abs(position) > 1e-9 else 0
    return to_rgba(palette.SYNERGY if position > 0 else palette.REDUNDANCY, opacity)


def _draw_key(sheet: Sheet, lowest: float, highest: float, limit: float, side: float) -> None:
    """Draw the part of the scale that is used, in plain shapes: a colorbar would become a bitmap in SVG."""
    height = min(1.0, 200 / side)
    key = sheet.ax.inset_axes((1 + 12 / side, 1 - height, 9 / side, height), facecolor="none")
    ticks = np.array([-1, -0.5] * bool(lowest < 0) + [0] + [0.5, 1] * bool(highest > 0))
    borders = np.linspace(ticks[0], ticks[-1], _KEY_STEPS + 1)
    middles, half = (borders[1:] + borders[:-1]) / 2, (borders[1] - borders[0]) / 2
    steps = [box(0.5, middle, 0.5, half) for middle in middles]
    key.add_collection(PolyCollection(steps, facecolors=[_shade(middle) for middle in middles], linewidths=0))
    small = sheet.lettering(FONT_SIZE - 1, palette.MUTED)
    key.set(xlim=(0, 1), ylim=borders[[0, -1]], xticks=[])
    key.yaxis.tick_right()
    key.yaxis.set_label_position("right")
    key.set_yticks(ticks, [bits(limit * at * abs(at), signed=True) if at else "0" for at in ticks], **small)
    key.set_ylabel("adjusted gain (bits)", **small)
    key.tick_params(color=palette.FAINT)
    key.spines[:].set_visible(False)

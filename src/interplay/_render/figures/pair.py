"""A class's rate in each cell of two columns, beside what main effects alone would give."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgba

from interplay._arrays import Floats
from interplay._render.figures import diagram, palette
from interplay._render.figures.sheet import FONT_SIZE, Sheet, box
from interplay._render.figures.text import shortened
from interplay._render.wording import amount, percent
from interplay._scan.crosstabs import THIN, Crosstab, Rates, Regions
from interplay._scan.findings import Findings
from interplay._scan.selection import class_place

MOST_LEVELS = 64
_MOST_WRITTEN_CELLS = 400
_SMALL = FONT_SIZE - 2
_HEADING = 20  # points, as are all lengths here; y grows downwards
_GAP = 22


class Layout(NamedTuple):
    """What the two grids have in common."""

    down: list[str]
    across: list[str]
    cell: tuple[float, float]
    written: bool  # whether the cells have room for figures
    upright: bool  # whether the labels across are turned
    below: float  # the room that those take

    @property
    def size(self) -> tuple[float, float]:
        return self.cell[0] * len(self.across), self.cell[1] * len(self.down)


def draw_pair(
    findings: Findings, a: str, b: str, *, ax: Axes | None = None, target_class: object = None
) -> Sheet:
    """Draw a class's rate for each level of `a`, down the side, and of `b`, across."""
    whole = Rates.of(Crosstab.of(findings.table(a, b)), findings.classes)
    label = whole.telling_classes()[0] if target_class is None else class_place(findings, target_class)
    rates = whole.commonest([MOST_LEVELS] * 2)
    names = [*rates.names, findings.target]
    sheet = Sheet(ax, [*names, *rates.levels[0], *rates.levels[1], findings.classes[label]])
    down, across, target = shortened(names, 28)
    event = shortened(findings.classes, 28)[label]
    sheet.title = f"{target}: share of {event}, by {down} and {across}"

    layout = _layout(sheet, rates)
    width, height = layout.size
    headings = "As counted", "Main effects alone"
    pitch = max(width, sheet.width_of(across, *headings) * 1.15) + _GAP
    start = sheet.width_of(*layout.down) + 24
    top = _HEADING + max(sheet.width_of(down) - height, 0) / 2
    diagram_left = start + 2 * pitch
    size = diagram_left + diagram.WIDTH, max(2 * top + height + layout.below, _HEADING + diagram.HEIGHT)
    sheet.reserve(*size)
    sheet.ax.set(xlim=(0, size[0]), ylim=(size[1], 0), aspect="equal")
    sheet.ax.set_axis_off()

    sheet.write(6, top + height / 2, down, color=palette.MUTED, rotation=90)
    for row, level in enumerate(layout.down):
        sheet.write(start - 5, top + (row + 0.5) * layout.cell[1], level, ha="right")
    shares = rates.observed(label), rates.expected(label)
    darkest = darkest_rate(rates, label)
    for side, heading in enumerate(headings):
        left = start + side * pitch
        sheet.write(left, 8, heading, ha="left", fontweight="bold")
        _draw_grid(sheet, (left, top), layout, rates, shares[side], darkest, with_rows=side == 0)
        centre = left + max(width, sheet.width_of(across)) / 2
        sheet.write(centre, top + height + layout.below + 10, across, color=palette.MUTED)
    sheet.write(diagram_left + diagram.WIDTH / 2, 8, "Information, in bits", fontweight="bold")
    regions = Regions.of(whole.counts)
    diagram.draw_diagram(sheet, diagram_left, _HEADING, regions, shortened(names, diagram.NAME_ROOM))

    cells = (
        f"Dashed cells have under {THIN} rows"
        if layout.written
        else f"The darkest shade is {percent(darkest)} or more, and each level's rows are in brackets. "
        f"Small squares have under {THIN} rows"
    )
    cut = f" Only a column's {MOST_LEVELS} commonest levels are shown." * (rates.levels != whole.levels)
    sheet.caption = (
        f"Each cell shows the share of its rows that are {event}; overall, {percent(whole.overall(label))} "
        f"are. Main effects alone are a logistic model in which the two columns' effects add up. {cells}, "
        f"and blank ones none.{cut} In the diagram, overlaps are shared information; the centre is the gain "
        "as counted, above zero for synergy and below for redundancy."
    )
    return sheet


def darkest_rate(rates: Rates, label: int) -> float:
    """Give the rate that gets the full shade. Thin cells, whose rates run wild, do not set it."""
    both = np.maximum(rates.observed(label), rates.expected(label))
    return float(both[~rates.thin].max(initial=0) or both.max(initial=0) or 1)


def _layout(sheet: Sheet, rates: Rates) -> Layout:
    down, across = (shortened(levels, 28) for levels in rates.levels)
    written = rates.sizes.size <= _MOST_WRITTEN_CELLS
    cell = (max(45.0, sheet.width_of(amount(rates.sizes.max(initial=0)), size=_SMALL) + 18), 27.0)
    if not written:
        cell = (11.0, 11.0)
        down, across = (
            [f"{level} ({amount(rows)})" for level, rows in zip(levels, rates.sizes.sum(axis), strict=True)]
            for levels, axis in ((down, 1), (across, 0))
        )
    widest = sheet.width_of(*across)
    upright = widest > cell[0] - 4
    return Layout(down, across, cell, written, upright, widest + 6 if upright else 15)


def _draw_grid(
    sheet: Sheet,
    corner: tuple[float, float],
    layout: Layout,
    rates: Rates,
    shares: Floats,
    darkest: float,
    *,
    with_rows: bool,
) -> None:
    (width, height), sizes, thin = layout.cell, rates.sizes, rates.thin
    xs = corner[0] + (np.arange(len(layout.across)) + 0.5) * width
    ys = corner[1] + (np.arange(len(layout.down)) + 0.5) * height
    turned: dict[str, Any] = {"rotation": 90, "rotation_mode": "anchor", "ha": "right"}
    for x, level in zip(xs, layout.across, strict=True):
        bottom = corner[1] + layout.size[1]
        sheet.write(x, bottom + (4 if layout.upright else 9), level, **(turned if layout.upright else {}))

    shaded, shades, dashed = [], [], []
    for row, column in np.argwhere(sizes > 0):
        x, y, share, few = xs[column], ys[row], shares[row, column], thin[row, column]
        if few and layout.written:
            dashed.append(box(x, y, width / 2 - 1.2, height / 2 - 1.2))
        else:
            shaded.append(box(x, y, *(np.array(layout.cell) / (4 if few else 2) - 0.5)))
            shades.append(
                to_rgba(palette.RATE, 0.05 + (0.55 if layout.written else 0.95) * min(share / darkest, 1))
            )
        if layout.written:
            style: dict[str, Any] = {"color": palette.MUTED if few else palette.INK, "in_layout": False}
            sheet.write(x, y - 4 * with_rows, percent(share), **style)
            if with_rows:
                sheet.write(x, y + 6.5, f"of {amount(sizes[row, column])}", _SMALL, **style)
    sheet.ax.add_collection(PolyCollection(shaded, facecolors=shades, linewidths=0), autolim=False)
    outline: dict[str, Any] = {"edgecolors": palette.FAINT, "linestyles": "dashed", "linewidths": 0.7}
    sheet.ax.add_collection(PolyCollection(dashed, facecolors="none", **outline), autolim=False)

"""How the target is spread in each cell of two columns."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from interplay._arrays import Floats
from interplay._findings.findings import Findings
from interplay._plots import palette
from interplay._plots.sheet import FONT_SIZE, Sheet
from interplay._plots.text import amount, shortened

_MOST_LEVELS = 20
_SMALL = FONT_SIZE - 2
_HALF_CELL = 0.47


class Grid(NamedTuple):
    """The part of a pair's table that is drawn."""

    rows: list[str]
    columns: list[str]
    classes: list[str]
    counts: Floats  # (rows, columns, classes)
    totals: Floats  # per class, over the whole table
    omission: str  # a sentence, where levels are left out

    @property
    def rarest(self) -> int:
        """The class whose rate is shown: of equal ones the last, as "yes" follows "no"."""
        return len(self.totals) - 1 - int(self.totals[::-1].argmin())


def plot_pair(findings: Findings, a: str, b: str, *, ax: Axes | None = None) -> Figure:
    """Draw the target's classes for each level of `a`, down the side, and of `b`, across."""
    return draw_pair(findings, a, b, ax=ax).captioned()


def draw_pair(findings: Findings, a: str, b: str, *, ax: Axes | None = None) -> Sheet:
    grid = _grid(findings.table(a, b))
    names = [findings.target, str(a), str(b)]
    sheet = Sheet(ax, [*names, *grid.rows, *grid.columns, *grid.classes])
    target, down, across = shortened(names, 28)
    two_classes = len(grid.classes) == 2
    subject = f"{target}: share of {grid.classes[grid.rarest]}" if two_classes else target
    sheet.title = f"{subject}, by {down} and {across}"

    key_width = 0 if two_classes else sheet.width_of(*grid.classes, "other classes") + 40
    cell_width = 54 if two_classes else max(60, sheet.width_of(*grid.classes, size=_SMALL) + 34)
    cell_height = 32 if two_classes else 44
    label_width = sheet.width_of(*grid.columns)
    slanted = label_width > cell_width - 6
    sheet.reserve(
        max(cell_width * len(grid.columns), sheet.width_of(across)),
        max(cell_height * len(grid.rows), sheet.width_of(down), 130),
        beside=sheet.width_of(*grid.rows) + 26 + key_width,
        below=30 + 0.6 * label_width * slanted,
    )
    sheet.ax.set(xlim=(-0.5, len(grid.columns) - 0.5), ylim=(len(grid.rows) - 0.5, -0.5))
    sheet.name_ticks(sheet.ax.yaxis, grid.rows)
    slant = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
    sheet.name_ticks(sheet.ax.xaxis, grid.columns, **slant)
    sheet.ax.set_ylabel(down, **sheet.lettering(color=palette.MUTED))
    sheet.ax.set_xlabel(across, **sheet.lettering(color=palette.MUTED))
    explanation = _draw_rates(sheet, grid) if two_classes else _draw_shares(sheet, grid)
    sheet.caption = f"{explanation} Blank cells have no rows. {grid.omission}"
    return sheet


def _grid(table: pd.DataFrame) -> Grid:
    levels = [table.index.unique(side) for side in (0, 1)]
    full = table.reindex(pd.MultiIndex.from_product(levels), fill_value=0)
    counts = full.to_numpy(float).reshape(len(levels[0]), len(levels[1]), -1)
    sizes = counts.sum(axis=(1, 2)), counts.sum(axis=(0, 2))
    down, across = (np.sort(np.argsort(-size, kind="stable")[:_MOST_LEVELS]) for size in sizes)
    cut = max(map(len, levels)) > _MOST_LEVELS
    return Grid(
        rows=shortened([str(level) for level in levels[0][down]], 28),
        columns=shortened([str(level) for level in levels[1][across]], 28),
        classes=shortened([str(label) for label in table.columns], 22),
        counts=counts[np.ix_(down, across)],
        totals=counts.sum(axis=(0, 1)),
        omission=f"Only a column's {_MOST_LEVELS} commonest levels are shown." if cut else "",
    )


def _draw_rates(sheet: Sheet, grid: Grid) -> str:
    """Shade each cell by the rate of the rarer class, and give the sentence that explains it."""
    event = grid.rarest
    sizes = grid.counts.sum(axis=2)
    occupied = np.argwhere(sizes > 0)
    rates = grid.counts[..., event][sizes > 0] / sizes[sizes > 0]
    boxes = [_box(x - _HALF_CELL, x + _HALF_CELL, y - _HALF_CELL, y + _HALF_CELL) for y, x in occupied]
    darkest = rates.max(initial=1e-9)
    shades = [to_rgba(palette.GROUPS[2], 0.05 + 0.7 * rate / darkest) for rate in rates]
    sheet.ax.add_collection(PolyCollection(boxes, facecolors=shades, linewidths=0), autolim=False)
    for (y, x), rate in zip(occupied, rates, strict=True):
        sheet.write(x, y - 0.15, _percent(rate), in_layout=False)
        sheet.write(x, y + 0.22, f"of {amount(sizes[y, x])}", _SMALL, in_layout=False)
    overall = _percent(grid.totals[event] / grid.totals.sum())
    return f"Each cell gives the share of its rows that are {grid.classes[event]}; overall, {overall} are."


def _draw_shares(sheet: Sheet, grid: Grid) -> str:
    """Give each cell a bar of its classes and name the commonest, and give the sentence that explains it."""
    by_size = np.argsort(-grid.totals, kind="stable")
    coloured = by_size[: len(palette.GROUPS)]
    colours = [*palette.GROUPS[: len(coloured)], palette.FAINT]
    boxes, shades = [], []
    for y, x in np.argwhere(grid.counts.sum(axis=2) > 0):
        cell = grid.counts[y, x]
        shares = cell / cell.sum()
        borders = x + _HALF_CELL * (2 * np.array([0, *shares[coloured].cumsum(), 1]) - 1)
        for left, right, colour in zip(borders[:-1], borders[1:], colours, strict=True):
            if right - left > 1e-9:
                boxes.append(_box(left, right, y - 0.38, y - 0.1))
                shades.append(colour)
        leader = f"{_percent(shares.max())} {grid.classes[shares.argmax()]}"
        sheet.write(x, y + 0.06, leader, _SMALL, in_layout=False)
        sheet.write(x, y + 0.28, f"of {amount(cell.sum())}", _SMALL, color=palette.MUTED, in_layout=False)
    sheet.ax.add_collection(PolyCollection(boxes, facecolors=shades, linewidths=0), autolim=False)

    labels = [grid.classes[index] for index in coloured]
    if len(coloured) < len(by_size):
        labels.append("other classes")
    # The texts are set afterwards, since a legend drops labels that start with an underscore.
    handles = [Patch(color=colour) for colour in colours[: len(labels)]]
    key = sheet.ax.legend(
        handles,
        ["class"] * len(labels),
        loc="upper left",
        bbox_to_anchor=(1, 1),
        frameon=False,
        handlelength=1,
        fontsize=FONT_SIZE * sheet.scale,
    )
    for text, label in zip(key.get_texts(), labels, strict=True):
        text.set(text=label, **sheet.lettering())
    return "Each bar divides a cell's rows among the classes; the commonest is named below it."


def _box(left: float, right: float, top: float, bottom: float) -> Floats:
    return np.array([(left, top), (right, top), (right, bottom), (left, bottom)])


def _percent(share: float) -> str:
    """Write a share so that a rare class is not rounded away."""
    if 0.995 <= share < 1:
        return ">99%"
    return f"{100 * share:.2g}%" if share < 0.1 else f"{share:.0%}"

"""The supported gains, as a matrix in the dendrogram's order."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import FuncNorm, ListedColormap, to_rgba
from matplotlib.figure import Figure

from interplay._findings import selection
from interplay._findings.clusters import grow_tree
from interplay._findings.findings import Findings
from interplay._plots import palette
from interplay._plots.dendrogram import coverage
from interplay._plots.sheet import FONT_SIZE, Sheet
from interplay._plots.text import bits, shortened


def plot_matrix(findings: Findings, *, ax: Axes | None = None) -> Figure:
    """Draw the supported gains, with columns that say the same thing side by side."""
    return draw_matrix(findings, ax=ax).captioned()


def draw_matrix(findings: Findings, *, ax: Axes | None = None) -> Sheet:
    tree = grow_tree(findings)
    sheet = Sheet(ax, [*tree.names, findings.target])
    sheet.title = f"What each pair of columns gains about {shortened([findings.target])[0]}"
    if len(tree.names) < 2:
        sheet.say_only("A matrix needs two columns or more.")
        return sheet
    level = selection.level(findings)
    reading = (
        "Orange pairs tell more together than apart; blue pairs say the same thing; blank ones do not "
        f"stand out from chance ({level}). The colour scale is a square root, so that small gains show."
        if tree.scores.any()
        else f"Nothing found: no pair has a gain beyond chance ({level})."
    )
    sheet.caption = f"{reading} {coverage(findings, tree)}"
    order = tree.members()[-1]
    labels = shortened([tree.names[leaf] for leaf in order])
    side = float(np.clip(22 * len(order), 160, max(420, 11 * len(order))))
    margin = sheet.width_of(*labels) + 8
    sheet.reserve(side, side, beside=margin + 85, below=margin)

    scores = tree.scores[np.ix_(order, order)]
    limit = float(abs(scores).max(initial=0.001))
    root = (lambda x: np.sign(x) * np.sqrt(abs(x)), lambda x: x * abs(x))
    norm = FuncNorm(root, -limit, limit)
    shades = ListedColormap(
        [to_rgba(palette.SYNERGY if x > 0 else palette.REDUNDANCY, abs(x)) for x in np.linspace(-1, 1, 255)]
    ).with_extremes(bad=palette.FAINT)
    borders = np.arange(len(order) + 1) - 0.5
    cells = np.ma.masked_array(scores, np.eye(len(order), dtype=bool))
    sheet.ax.pcolormesh(borders, borders, cells, cmap=shades, norm=norm)
    sheet.ax.set(xlim=borders[[0, -1]], ylim=borders[[-1, 0]], aspect="equal")
    sheet.name_ticks(sheet.ax.yaxis, labels)
    sheet.name_ticks(sheet.ax.xaxis, labels, rotation=90)
    _draw_key(sheet, ScalarMappable(norm, shades), limit, side)
    return sheet


def _draw_key(sheet: Sheet, colours: ScalarMappable, limit: float, side: float) -> None:
    height = min(1.0, 220 / side)
    inset = sheet.ax.inset_axes((1 + 12 / side, 1 - height, 10 / side, height), facecolor="none")
    key = sheet.figure.colorbar(colours, cax=inset)
    ticks = [limit * share for share in (-1, -0.25, 0, 0.25, 1)]
    labels = [bits(tick, signed=True) if tick else "0" for tick in ticks]
    small = sheet.lettering(FONT_SIZE - 1, palette.MUTED)
    key.set_ticks(ticks, labels=labels, **small)
    key.set_label("adjusted gain (bits)", **small)
    inset.tick_params(color=palette.FAINT)
    inset.spines[:].set_visible(False)

"""One probe's scores against those of others (chapter 6 of the thesis)."""

import math
from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from interplay._errors import InputError
from interplay._render.figures import palette
from interplay._render.figures.sheet import FONT_SIZE, Sheet
from interplay._render.figures.text import shortened
from interplay._render.wording import counted

_PANEL = 190  # points
_PANELS_IN_A_ROW = 3


def plot_probes(
    scores: Mapping[str, Mapping[frozenset[str], float]],
    neighbours: Collection[frozenset[str]],
    *,
    ax: Axes | None = None,
) -> Figure:
    """The first probe is the vertical axis, and each of the others has a panel."""
    reference, *others = scores
    if ax is not None and len(others) > 1:
        raise InputError(f"One Axes holds two probes, not {len(scores)}. Give two, or leave ax out.")
    labels = shortened(list(scores), 30)
    sheet = Sheet(ax, scores)
    panels = [sheet.ax]
    across = min(len(others), _PANELS_IN_A_ROW)
    if ax is None:
        down = math.ceil(len(others) / across)
        sheet.reserve(across * _PANEL, down * _PANEL, beside=50, below=20 * down)
        grid = sheet.figure.add_gridspec(down, across)
        sheet.ax.remove()
        panels = [sheet.figure.add_subplot(grid[index], facecolor="none") for index in range(len(others))]
    small = sheet.lettering(FONT_SIZE - 1, palette.MUTED)
    for index, (panel, name) in enumerate(zip(panels, others, strict=True)):
        pairs = [pair for pair in scores[reference] if pair in scores[name]]
        if not pairs:
            raise InputError(f"{reference!r} and {name!r} have no pair in common. Probe the same table.")
        points = np.array([(scores[name][pair], scores[reference][pair]) for pair in pairs])
        near = np.array([pair in neighbours for pair in pairs])
        x, y = points.T
        panel.axhline(0, color=palette.FAINT, linewidth=0.8, zorder=0)
        if x.min() < 0 < x.max():
            panel.axvline(0, color=palette.FAINT, linewidth=0.8, zorder=0)
        panel.scatter(x[~near], y[~near], s=16, color=palette.MUTED, alpha=0.55, linewidths=0)
        if near.any():
            panel.scatter(x[near], y[near], s=26, marker="D", color=palette.EFFECT, edgecolors=palette.PAPER)
        panel.spines[:].set(visible=True, color=palette.FAINT)
        panel.spines[["top", "right"]].set_visible(False)
        panel.tick_params(length=2, color=palette.FAINT, labelcolor=palette.MUTED, labelsize=FONT_SIZE - 1)
        panel.locator_params(nbins=5)
        panel.set_xlabel(labels[index + 1], **sheet.lettering())
        if index % across == 0:
            panel.set_ylabel(labels[0], **sheet.lettering())
        panel.set_title(_likeness(pd.DataFrame(points.round(12)).rank()), **small)
    if ax is not None:
        return sheet.figure
    sheet.title = "How the probes' scores compare"
    sheet.caption = "Each mark is a pair of columns. Higher and further right is stronger."
    if neighbours:
        sheet.caption += " Green diamonds share a concept in the hierarchy."
    return sheet.captioned()


def _likeness(ranks: pd.DataFrame) -> str:
    pairs = counted(len(ranks), "pair")
    if ranks.nunique().min() < 2:
        return pairs
    correlation = np.corrcoef(ranks.to_numpy().T)[0, 1]
    return f"{pairs}, rank correlation {correlation:.2f}".replace("-", "\N{MINUS SIGN}")

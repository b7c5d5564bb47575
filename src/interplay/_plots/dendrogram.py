"""The redundancy dendrogram (section 7.1 of the thesis)."""

from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator, StrMethodFormatter

from interplay._findings import selection
from interplay._findings.clusters import Tree, cut_tree, grow_tree
from interplay._findings.findings import Findings
from interplay._plots import palette
from interplay._plots.sheet import FONT_SIZE, Sheet, dot_diameters
from interplay._plots.text import bits, shortened

_ROW_HEIGHT = 14


def plot_dendrogram(
    findings: Findings, *, ax: Axes | None = None, linkage: str = "ward", cutoff: float | None = None
) -> Figure:
    """Draw the tree of columns that say the same thing about the target."""
    return draw_dendrogram(findings, ax=ax, linkage=linkage, cutoff=cutoff).captioned()


def draw_dendrogram(
    findings: Findings, *, ax: Axes | None = None, linkage: str = "ward", cutoff: float | None = None
) -> Sheet:
    tree = grow_tree(findings, linkage=linkage, cutoff=cutoff)
    sheet = Sheet(ax, [*tree.names, findings.target])
    sheet.title = f"Columns that say the same thing about {shortened([findings.target])[0]}"
    if len(tree.names) < 2:
        sheet.say_only("A tree needs two columns or more.")
        return sheet
    groups = [group for group in cut_tree(tree) if len(group) > 1]
    rule = (
        f"beyond chance ({selection.level(findings)})"
        if cutoff is None
        else f"above {cutoff:g} bits, as counted"
    )
    if tree.redundant.any():
        reading = (
            f"Redundancies {rule}: the further left two columns join, the more they share. "
            f"Unrelated columns lie {1 / selection.threshold(cutoff):,g} apart."
        )
    else:
        reading = f"Nothing found: no two columns have a redundancy {rule}."
    if groups:
        reading += " Each colour is a cluster, with its most informative column in bold."
    sheet.caption = f"{reading} A larger dot tells more on its own. {coverage(findings, tree)}"

    labels = shortened(tree.names)
    height = _ROW_HEIGHT * len(labels) + 10
    sheet.reserve(380, height, beside=1.1 * sheet.width_of(*labels) + 12, below=32)
    order = tree.members()[-1]
    # Colours recur after seven clusters, but neighbours always differ.
    groups.sort(key=lambda group: order.index(group[0]))
    colours = {leaf: colour for group, colour in zip(groups, cycle(palette.GROUPS)) for leaf in group}
    start = _draw_distance_axis(sheet, tree)
    _draw_branches(sheet, tree, groups, colours, start)

    diameters = dot_diameters(tree.information, 3, _ROW_HEIGHT - 3) * sheet.scale
    ticks = sheet.name_ticks(sheet.ax.yaxis, [labels[leaf] for leaf in order])
    sheet.ax.tick_params(axis="y", pad=9 * sheet.scale)
    sheet.ax.set_ylim(len(order) - 0.3, -0.7)
    for row, (leaf, tick) in enumerate(zip(order, ticks, strict=True)):
        colour = colours.get(leaf, palette.MUTED)
        (dot,) = sheet.ax.plot(start, row, "o", ms=diameters[leaf], mew=0, color=colour, clip_on=False)
        if any(leaf == group[0] for group in groups):
            tick.set_fontweight("bold")
        for artist in (dot, tick):
            name = tree.names[leaf]
            sheet.mark(artist, [name], f"{name}: {bits(tree.information[leaf])} bits on its own")
    return sheet


def coverage(findings: Findings, tree: Tree) -> str:
    """Say so where a tree leaves columns out."""
    shown, total = len(tree.names), len(findings.columns)
    return f"These are the {shown} columns that matter most, of {total:,}." if shown < total else ""


def _draw_distance_axis(sheet: Sheet, tree: Tree) -> float:
    """Draw the axis and give its left end. Distances are reciprocals, so the scale is logarithmic."""
    heights = tree.merges[:, 2]
    end = heights.max() * 1.15
    start = min(heights.min() / 1.6, end / 12)
    ax = sheet.ax
    ax.set_xscale("log")
    ax.set_xlim(start, end)
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 3) if end / start < 1e4 else (1,)))
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,g}"))
    ax.xaxis.set_minor_locator(NullLocator())
    ax.tick_params(axis="x", length=3, labelsize=(FONT_SIZE - 1) * sheet.scale)
    ax.spines["bottom"].set(visible=True, color=palette.FAINT)
    ax.set_xlabel("distance (1 / bits shared)", **sheet.lettering(FONT_SIZE - 1, palette.MUTED))
    return float(start)


def _draw_branches(
    sheet: Sheet, tree: Tree, groups: list[list[int]], colours: dict[int, str], start: float
) -> None:
    members = tree.members()
    rows = [float(row) for row in np.argsort(members[-1])]
    heights = [start] * len(rows) + list(tree.merges[:, 2])
    for node, (left, right) in enumerate(tree.merges[:, :2].astype(int), start=len(rows)):
        leaves = members[node]
        inside = any(set(leaves) <= set(group) for group in groups)
        sheet.ax.plot(
            [heights[left], heights[node], heights[node], heights[right]],
            [rows[left], rows[left], rows[right], rows[right]],
            color=colours[leaves[0]] if inside else palette.MUTED,
            linewidth=(1.8 if inside else 0.7) * sheet.scale,
            solid_capstyle="butt",
            zorder=1.5 if inside else 1,
        )
        rows.append((rows[left] + rows[right]) / 2)

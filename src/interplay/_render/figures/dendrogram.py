"""The redundancy dendrogram (section 7.1 of the thesis)."""

from itertools import cycle

from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullLocator, StrMethodFormatter

from interplay._arrays import Floats
from interplay._render.figures import palette
from interplay._render.figures.sheet import FONT_SIZE, Sheet, dot_diameters
from interplay._render.figures.text import bits, shortened
from interplay._scan import selection
from interplay._scan.clusters import Tree, cut_tree, grow_tree
from interplay._scan.findings import Findings

_ROW_HEIGHT = 14


def draw_dendrogram(
    findings: Findings,
    *,
    ax: Axes | None = None,
    linkage: str = "ward",
    cutoff: float | None = None,
    most: int | None = None,
) -> Sheet:
    """Draw the whole tree, or past `most` leaves the branches to those with the largest redundancies."""
    tree = grow_tree(findings, linkage=linkage, cutoff=cutoff)
    sheet = Sheet(ax, [*tree.names, findings.target])
    sheet.title = f"Columns that say the same thing about {shortened([findings.target])[0]}"
    if len(tree.names) < 2:
        sheet.say_only("A tree needs two columns or more.")
        return sheet
    groups = [group for group in cut_tree(tree) if len(group) > 1]
    rule = redundancy_rule(findings, cutoff)
    strength = -tree.scores.min(axis=1)
    for group in groups:  # A cluster is never shown without its most informative column.
        strength[group[0]] = strength[group].max()
    order = leaves_shown(tree, strength, most)
    groups = [group for group in groups if len(set(group) & set(order)) > 1]
    if tree.redundant.any():
        reading = (
            f"Redundancies {rule}: the further left two columns join, the more they share. "
            f"Unrelated columns lie {1 / selection.threshold(cutoff):,g} apart."
        )
    else:
        reading = f"Nothing found: no two columns have a redundancy {rule}."
    if cutoff is not None and (tree.scores > 0).any():
        reading += " A synergy shares nothing, though the thesis's formula puts it at the mean distance."
    if groups:
        reading += " Each colour is a cluster, with its most informative column in bold."
    sheet.caption = f"{reading} A larger dot tells more on its own. {coverage(findings, tree, order)}"

    labels = shortened(tree.names)
    height = _ROW_HEIGHT * len(order) + 10
    beside = 1.1 * sheet.width_of(*(labels[leaf] for leaf in order)) + 12
    sheet.reserve(290, height, beside=beside, below=32)
    # Colours recur after seven clusters, but neighbours always differ.
    groups.sort(key=lambda group: min(order.index(leaf) for leaf in group if leaf in order))
    colours = {leaf: colour for group, colour in zip(groups, cycle(palette.GROUPS)) for leaf in group}
    start = _draw_distance_axis(sheet, tree)
    _draw_branches(sheet, tree, order, groups, colours, start)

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


def redundancy_rule(findings: Findings, cutoff: float | None) -> str:
    if cutoff is None:
        return f"beyond chance ({selection.level(findings)})"
    return f"above {cutoff:g} bits, as counted"


def leaves_shown(tree: Tree, strength: Floats, most: int | None) -> list[int]:
    """List the leaves in the tree's order. Past `most`, take the strongest, and none without strength."""
    order = tree.members()[-1]
    if most is None or len(order) <= most or not strength.any():
        return order[:most]
    chosen = set(sorted(order, key=lambda leaf: (-strength[leaf], tree.rank(leaf)))[:most])
    return [leaf for leaf in order if leaf in chosen and strength[leaf] > 0]


def coverage(findings: Findings, tree: Tree, leaves: list[int]) -> str:
    """Say so where a figure leaves columns out."""
    shown, total = len(leaves), len(findings.columns)
    which = "with the strongest findings" if shown < len(tree.names) else "that matter most"
    return f"These are the {shown} columns {which}, of {total:,}." if shown < total else ""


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
    ax.set_xlabel("distance (1 / bits of redundancy)", **sheet.lettering(FONT_SIZE - 1, palette.MUTED))
    return float(start)


def _draw_branches(
    sheet: Sheet, tree: Tree, order: list[int], groups: list[list[int]], colours: dict[int, str], start: float
) -> None:
    members = tree.members()
    tips = {leaf: (start, float(row)) for row, leaf in enumerate(order)}  # where each drawn branch ends
    for node, (left, right, height, _) in enumerate(tree.merges, start=len(tree.names)):
        ends = [tips[int(child)] for child in (left, right) if int(child) in tips]
        if len(ends) == 1:
            tips[node] = ends[0]
        if len(ends) < 2:
            continue
        (left_height, left_row), (right_height, right_row) = ends
        leaves = members[node]
        inside = any(set(leaves) <= set(group) for group in groups)
        sheet.ax.plot(
            [left_height, height, height, right_height],
            [left_row, left_row, right_row, right_row],
            color=colours[leaves[0]] if inside else palette.MUTED,
            linewidth=(1.8 if inside else 0.7) * sheet.scale,
            solid_capstyle="butt",
            zorder=1.5 if inside else 1,
        )
        tips[node] = height, (left_row + right_row) / 2

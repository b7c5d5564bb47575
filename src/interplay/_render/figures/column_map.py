"""The map of columns by multidimensional scaling (section 7.1 of the thesis)."""

from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from scipy.spatial.distance import pdist, squareform
from sklearn.manifold import smacof

from interplay._arrays import Floats
from interplay._render import wording
from interplay._render.figures import palette
from interplay._render.figures.dendrogram import coverage, leaves_shown, redundancy_rule
from interplay._render.figures.graph_layout import LabelPlacer
from interplay._render.figures.sheet import Sheet, dot_diameters
from interplay._render.figures.text import bits, shortened
from interplay._scan.clusters import Tree, cut_tree, grow_tree
from interplay._scan.findings import Findings

_MOST_COLUMNS = 40
_PARTNERS = 2  # Each column has a line to so many of its closest.
_BACKING = {"boxstyle": "round,pad=0.1", "facecolor": palette.PAPER, "linewidth": 0, "alpha": 0.8}


def draw_map(findings: Findings, *, ax: Axes | None = None, cutoff: float | None = None) -> Sheet:
    """Draw the columns with a redundancy. The others lie equally far from all, as no plane can show."""
    tree = grow_tree(findings, cutoff=cutoff)
    sheet = Sheet(ax, [*tree.names, findings.target])
    sheet.title = f"Map of the columns that say the same thing about {shortened([findings.target])[0]}"
    rule = redundancy_rule(findings, cutoff)
    if not tree.redundant.any():
        sheet.say_only(f"Nothing found: no two columns have a redundancy {rule}.")
        return sheet
    leaves = sorted(leaves_shown(tree, -tree.scores.min(axis=1), _MOST_COLUMNS))
    leaves = [leaf for leaf in leaves if tree.redundant[leaf, leaves].any()]
    among = np.ix_(leaves, leaves)
    points, stress = scaled(tree.distances[among])
    shared = -tree.scores[among]
    closest = np.argsort(-shared, axis=1, kind="stable")[:, :_PARTNERS].tolist()
    edges = sorted({(min(a, b), max(a, b)) for a, own in enumerate(closest) for b in own if shared[a, b] > 0})

    every_label = shortened(tree.names, 30)
    groups = [group for group in cut_tree(tree) if len(set(group) & set(leaves)) > 1]
    colours = {leaf: colour for group, colour in zip(groups, cycle(palette.GROUPS)) for leaf in group}
    sentences = [
        f"Redundancies {rule}: the closer two columns lie, the more they share.",
        f"Distances are the logarithms of the dendrogram's, and the plane distorts them by {stress:.0%},",
        "so trust the lines: they join each column to the two with which it shares most.",
        "Each colour is a cluster, and grey is none." if groups else "",
        "A larger dot tells more on its own.",
        _left_out(findings, tree, leaves, every_label),
    ]
    sheet.caption = " ".join(filter(None, sentences))

    positions = points * np.clip(110 * np.sqrt(len(leaves)), 200, 640) / np.ptp(points[:, 0])
    diameters = dot_diameters(tree.information, 6, 18)[leaves]
    placer = LabelPlacer(positions, diameters, edges)
    spots = [placer.beside_node(node, sheet.width_of(every_label[leaf])) for node, leaf in enumerate(leaves)]
    low, high = placer.bounds()
    sheet.reserve(*(high - low + 16))
    sheet.ax.set(xlim=(low[0] - 8, high[0] + 8), ylim=(high[1] + 8, low[1] - 8), aspect="equal")
    sheet.ax.set_axis_off()

    for edge in edges:
        strength = shared[edge] / shared.max()
        width, alpha = (0.5 + 2.5 * strength) * sheet.scale, 0.25 + 0.5 * strength
        sheet.ax.plot(*positions[list(edge)].T, color=palette.MUTED, linewidth=width, alpha=alpha)
    for leaf, position, size, (x, y) in zip(leaves, positions, diameters * sheet.scale, spots, strict=True):
        colour, name = colours.get(leaf, palette.MUTED), tree.names[leaf]
        (dot,) = sheet.ax.plot(*position, "o", ms=size, color=colour, mec=palette.PAPER)
        for artist in (dot, sheet.write(x, y, every_label[leaf], bbox=_BACKING)):
            sheet.mark(artist, [name], f"{name}: {bits(tree.information[leaf])} bits on its own")
    return sheet


def scaled(distances: Floats) -> tuple[Floats, float]:
    """Points in a plane, widest across, and their stress: the relative root mean square error of distances.

    Eq. 7.1's reciprocals span powers of ten, so the plane shows their logarithms, from half of the least.
    """
    condensed = squareform(distances)
    wanted = squareform(np.log(2 * condensed / condensed.min()))
    centring = np.eye(len(wanted)) - 1 / len(wanted)
    values, vectors = np.linalg.eigh(-centring @ wanted**2 @ centring / 2)
    start = vectors[:, -2:] * np.sqrt(values[-2:].clip(min=0))  # classical scaling
    # Columns that are alike start on one spot, which gives no direction to part in.
    turns = np.arange(len(wanted))
    start += 0.01 * np.column_stack([np.cos(turns), np.sin(turns)])
    points = smacof(wanted, init=start, n_init=1, eps=1e-9)[0]
    points -= points.mean(axis=0)
    points = points @ np.linalg.eigh(points.T @ points)[1][:, ::-1]
    points *= np.where(points[0] > 0, -1, 1)
    errors = pdist(points) - squareform(wanted)
    return points, float(np.linalg.norm(errors) / np.linalg.norm(squareform(wanted)))


def _left_out(findings: Findings, tree: Tree, leaves: list[int], labels: list[str]) -> str:
    alone = [label for label, own in zip(labels, tree.redundant, strict=True) if not own.any()]
    if len(leaves) + len(alone) < len(findings.columns):
        return coverage(findings, tree, leaves)
    return f"Left out, with no redundancy: {wording.some_names(alone)}." if alone else ""

"""Group the columns that say the same thing about the target (section 7.1 of the thesis)."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from interplay._arrays import Flags, Floats, Integers
from interplay._checks import whole_number
from interplay._errors import InputError
from interplay._scan import selection
from interplay._scan.findings import Findings

LINKAGES = ("ward", "average", "complete", "single", "weighted")


@dataclass(frozen=True)
class Tree:
    """A hierarchy of columns. Its leaves are in order of name, so the input's order cannot settle a tie."""

    names: list[str]
    information: Floats  # per leaf, in bits
    scores: Floats  # (leaves, leaves), in bits; zero for a pair that counts as independent
    distances: Floats  # (leaves, leaves)
    merges: Floats  # SciPy's linkage matrix: row i makes node `len(names) + i`

    @property
    def redundant(self) -> Flags:
        return self.scores < 0

    def members(self) -> list[list[int]]:
        """List the leaves under each node. At a fork, the closest pair leads, then the best column."""
        under = [[leaf] for leaf in range(len(self.names))]
        keys = [(np.inf, self.rank(leaf)) for leaf in range(len(self.names))]
        for left, right, height, _ in self.merges:
            first, second = sorted((int(left), int(right)), key=keys.__getitem__)
            under.append(under[first] + under[second])
            keys.append((min(keys[first][0], height), keys[first][1]))
        return under

    def rank(self, leaf: int) -> tuple[float, int]:
        """Give a key that sorts the most informative column first, and ties by name."""
        return -self.information[leaf], leaf


def dissimilarity(findings: Findings, *, cutoff: float | None = None) -> pd.DataFrame:
    """Give eq. 7.1 for every two columns, as a square frame in the input's order."""
    names = findings.square()[0]
    tree = grow_tree(findings, cutoff=cutoff)
    return pd.DataFrame(tree.distances, index=tree.names, columns=tree.names).loc[names, names]


def clusters(
    findings: Findings,
    *,
    linkage: str = "ward",
    n_clusters: int | None = None,
    cutoff: float | None = None,
) -> pd.DataFrame:
    """Give each column's cluster, numbered from 1, and the advice on it. The most informative come first."""
    tree = grow_tree(findings, linkage=linkage, cutoff=cutoff)
    rows = [
        (tree.names[leaf], number)
        for number, group in enumerate(cut_tree(tree, n_clusters), start=1)
        for leaf in group
    ]
    frame = pd.DataFrame(rows, columns=["name", "cluster"])
    frame["keep"] = frame["name"].map(findings.advice().columns.set_index("name")["keep"])
    columns = findings.columns.set_index("name")
    for measure in ("information", "adjusted_information"):
        frame[measure] = frame["name"].map(selection.settled(columns[measure]))
    return frame


def grow_tree(findings: Findings, *, linkage: str = "ward", cutoff: float | None = None) -> Tree:
    """Cluster the columns of ``findings.square()`` from the bottom up."""
    if not isinstance(linkage, str) or linkage not in LINKAGES:
        raise InputError(f"linkage={linkage!r} is not known. Choose one of {', '.join(LINKAGES)}.")
    threshold = selection.threshold(cutoff)
    unsorted, pairs = findings.square()
    names = sorted(unsorted)
    scores = _score_matrix(names, pairs.assign(score=selection.shown_gains(pairs, cutoff)))
    distances = _distances(scores, threshold, as_in_thesis=cutoff is not None)
    merges = hierarchy.linkage(squareform(distances), linkage) if len(names) > 1 else np.empty((0, 4))
    information = selection.information(findings, cutoff).loc[names]
    return Tree(names, np.asarray(information, np.float64), scores, distances, merges)


def cut_tree(tree: Tree, n_clusters: int | None = None) -> list[list[int]]:
    """Give the leaves of each cluster, best first. With no number given, cut by silhouette."""
    size = len(tree.names)
    if n_clusters is not None:
        whole_number("n_clusters", n_clusters, 1, size)
    if size == 0:
        return []
    labels = _best_cut(tree) if n_clusters is None else _cuts(tree, redundant_only=False)[size - n_clusters]
    groups: dict[int, list[int]] = {}
    for leaf in sorted(range(size), key=tree.rank):
        groups.setdefault(labels[leaf], []).append(leaf)
    return list(groups.values())


def _score_matrix(names: list[str], pairs: pd.DataFrame) -> Floats:
    index = pd.Index(names)
    scores = np.zeros((len(names), len(names)))
    scores[index.get_indexer(pd.Index(pairs["a"])), index.get_indexer(pd.Index(pairs["b"]))] = pairs["score"]
    return scores + scores.T


def _distances(scores: Floats, threshold: float, *, as_in_thesis: bool) -> Floats:
    """Apply eq. 7.1: -1/gain for redundancy, and 1/threshold for independence.

    The thesis gives a synergy the mean of those distances. Where most other pairs are redundant, that is the
    distance within a group, and the groups mix. So by default a synergy lies as far as independence does.

    With many rows the test supports redundancies under the threshold. The formula would put them further
    apart than independent columns, so they are capped at that distance.
    """
    distances = 1 / np.maximum(-scores, threshold)
    synergistic = scores > 0
    known = ~synergistic & ~np.eye(len(scores), dtype=bool)
    if as_in_thesis and known.any():
        distances[synergistic] = distances[known].mean()
    np.fill_diagonal(distances, 0)
    return distances


def _cuts(tree: Tree, *, redundant_only: bool) -> list[Integers]:
    """Label the leaves before any merge, and after each one.

    Eq. 7.1 puts unrelated columns at one distance, so the tree has branches that mean nothing.
    `redundant_only` leaves a branch unjoined unless all its pairs are redundant.
    """
    size = len(tree.names)
    redundant = tree.redundant
    cuts = [np.arange(size)]
    for node, leaves in enumerate(tree.members()[size:], start=size):
        all_redundant = redundant[np.ix_(leaves, leaves)].sum() == len(leaves) * (len(leaves) - 1)
        if all_redundant or not redundant_only:
            cuts.append(cuts[-1].copy())
            cuts[-1][leaves] = node
    return cuts


def _best_cut(tree: Tree) -> Integers:
    """Take the cut with the best mean silhouette, and of equal ones the finest.

    The silhouette's distance is the share of the better column's information that the other lacks.
    Measured in eq. 7.1's reciprocals, one independent column lies so far out that all the rest pass for
    a single cluster (12 of the 14 columns of the census table "adult").
    """
    larger = np.maximum.outer(tree.information, tree.information)
    shared = np.divide(-tree.scores, larger, out=np.zeros_like(larger), where=tree.redundant & (larger > 0))
    unshared = (1 - shared).clip(min=1e-9)
    np.fill_diagonal(unshared, 0)
    cuts = _cuts(tree, redundant_only=True)
    return max(cuts, key=lambda labels: round(_mean_silhouette(unshared, labels), 9))


def _mean_silhouette(distances: Floats, labels: Integers) -> float:
    """Average Rousseeuw's silhouette width over the columns. A column on its own counts as zero.

    Where there is no other cluster, an unrelated column, at distance 1, stands in for the nearest.
    """
    member = labels[:, None] == np.unique(labels)
    totals, sizes = distances @ member, member.sum(axis=0)
    companions = member @ sizes - 1
    within = totals[member] / np.maximum(companions, 1)
    nearest = np.where(member, 1, totals / sizes).min(axis=1)
    return float(np.where(companions > 0, (nearest - within) / np.maximum(nearest, within), 0).mean())

"""Group the columns that say the same thing about the target (section 7.1 and appendix A of the thesis)."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from interplay._arrays import Flags, Floats, Integers
from interplay._checks import whole_number
from interplay._errors import InputError
from interplay._scan import selection
from interplay._scan.findings import Findings
from interplay._stats import clustering

METHODS = ("hierarchical", "divisive", "pam", "fuzzy")
LINKAGES = ("ward", "average", "complete", "single", "weighted")
_MEMBERSHIP_DIGITS = 4  # Past these, the descent's last steps would break a tie.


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
    method: str = "hierarchical",
    linkage: str = "ward",
    n_clusters: int | None = None,
    cutoff: float | None = None,
) -> pd.DataFrame:
    """Give each column's cluster, numbered from 1, and the advice on it. The most informative come first."""
    if not isinstance(method, str) or method not in METHODS:
        raise InputError(f"method={method!r} is not known. Choose one of {', '.join(METHODS)}.")
    tree = grow_tree(findings, linkage=linkage, cutoff=cutoff)
    if method != "hierarchical" and linkage != "ward":
        raise InputError(f"linkage is for the hierarchical method, not for {method!r}. Leave it out.")
    if n_clusters is not None:
        whole_number("n_clusters", n_clusters, 1, len(tree.names))
    if method == "divisive":
        tree = replace(tree, merges=clustering.divisive_merges(tree.distances))
    is_tree = method in ("hierarchical", "divisive")
    labels = _cut(tree, n_clusters) if is_tree or not tree.names else _partition(tree, n_clusters)
    memberships = np.empty((len(labels), 0))
    if method == "fuzzy" and tree.names:
        memberships = clustering.fuzzy_memberships(tree.distances, labels)
        labels = memberships.round(_MEMBERSHIP_DIGITS).argmax(axis=1)

    groups = _groups(tree, labels)
    leaves = [leaf for group in groups for leaf in group]
    rows = [(tree.names[leaf], number) for number, group in enumerate(groups, start=1) for leaf in group]
    frame = pd.DataFrame(rows, columns=["name", "cluster"])
    frame["keep"] = frame["name"].map(findings.advice().columns.set_index("name")["keep"])
    columns = findings.columns.set_index("name")
    for measure in ("information", "adjusted_information"):
        frame[measure] = frame["name"].map(selection.settled(columns[measure]))
    frame["silhouette"] = clustering.silhouettes(tree.distances, labels)[leaves]
    # A fuzzy cluster that is no column's nearest comes last.
    in_order = dict.fromkeys([*labels[leaves], *range(memberships.shape[1])]) if memberships.size else ()
    shares = {f"membership_{number}": memberships[leaves, label] for number, label in enumerate(in_order, 1)}
    frame = pd.concat([frame, pd.DataFrame(shares, frame.index)], axis=1)
    frame.attrs["silhouette"] = float(frame["silhouette"].mean())
    if is_tree:
        name = "divisive_coefficient" if method == "divisive" else "agglomerative_coefficient"
        frame.attrs[name] = clustering.tree_coefficient(tree.merges)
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


def cut_tree(tree: Tree) -> list[list[int]]:
    """Give the leaves of each cluster, best first, at the cut with the best silhouette."""
    return _groups(tree, _cut(tree, None))


def _groups(tree: Tree, labels: Integers) -> list[list[int]]:
    groups: dict[int, list[int]] = {}
    for leaf in sorted(range(len(labels)), key=tree.rank):
        groups.setdefault(labels[leaf], []).append(leaf)
    return list(groups.values())


def _cut(tree: Tree, n_clusters: int | None) -> Integers:
    cuts = _cuts(tree, redundant_only=n_clusters is None)
    if n_clusters is not None:
        return cuts[len(tree.names) - n_clusters]
    return _best(tree, cuts) if len(cuts) > 1 else cuts[0]


def _partition(tree: Tree, n_clusters: int | None) -> Integers:
    """Group around medoids. With no number given, all the pairs in a cluster must be redundant."""
    if n_clusters is not None:
        return clustering.around_medoids(tree.distances, n_clusters)
    size = len(tree.names)
    unrelated = ~tree.redundant & ~np.eye(size, dtype=bool)
    found = (clustering.around_medoids(tree.distances, count) for count in range(size, 0, -1))
    return _best(tree, (labels for labels in found if not (labels[:, None] == labels)[unrelated].any()))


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


def _best(tree: Tree, clusterings: Iterable[Integers]) -> Integers:
    """Take the labels with the best mean silhouette, and of equal ones the first.

    The silhouette's distance is the share of the better column's information that the other lacks.
    Measured in eq. 7.1's reciprocals, one independent column lies so far out that all the rest pass for
    a single cluster (12 of the 14 columns of the census table "adult").
    """
    larger = np.maximum.outer(tree.information, tree.information)
    shared = np.divide(-tree.scores, larger, out=np.zeros_like(larger), where=tree.redundant & (larger > 0))
    unshared = (1 - shared).clip(min=1e-9)
    np.fill_diagonal(unshared, 0)
    # Where there is no other cluster, an unrelated column, at distance 1, stands in for the nearest.
    return max(clusterings, key=lambda labels: clustering.silhouettes(unshared, labels, 1).mean().round(9))

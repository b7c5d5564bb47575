"""Clusterings of a square matrix of dissimilarities, and their quality (appendix A.1 of the thesis).

They follow the descriptions there and in Kaufman and Rousseeuw (1990). Ties go to the earlier item.
"""

import numpy as np

from interplay._arrays import Floats, Integers

_DIGITS = 7  # Rounding error must neither count as a gain nor break a tie.
_SOFTENING = 0.1  # the membership that a fuzzy clustering starts by spreading over all clusters


def around_medoids(distances: Floats, count: int) -> Integers:
    """PAM: add the best medoid `count` times, then make the best swap until none helps. Gives the labels."""
    size, medoids = len(distances), list[int]()
    nearest = np.full(size, np.inf)
    for _ in range(count):
        totals = np.minimum(distances, nearest).sum(axis=1).round(_DIGITS)
        totals[medoids] = np.inf
        medoids.append(int(totals.argmin()))
        nearest = np.minimum(nearest, distances[medoids[-1]])
    while True:
        medoids.sort()
        labels = distances[medoids].argmin(axis=0)
        labels[medoids] = np.arange(count)
        nearest, second = np.sort(np.vstack([distances[medoids], np.full(size, distances.max())]), axis=0)[:2]
        # What each item would cost with each newcomer, if its own medoid stays and if it goes.
        stays, goes = np.minimum(distances, nearest), np.minimum(distances, second)
        totals = stays.sum(axis=1, keepdims=True) + (goes - stays) @ np.eye(count)[labels]
        changes = (totals - nearest.sum()).round(_DIGITS)
        newcomer, place = divmod(int(changes.argmin()), count)
        if changes[newcomer, place] >= 0:
            return np.asarray(labels)
        medoids[place] = newcomer


def divisive_merges(distances: Floats) -> Floats:
    """DIANA: split the widest cluster until all are single. Gives SciPy's linkage matrix, with diameters."""
    size = len(distances)

    def diameter(items: tuple[int, ...]) -> float:
        return float(distances[np.ix_(items, items)].max())

    splits, waiting = [], [tuple(range(size))] if size > 1 else []
    while waiting:
        widest = max(sorted(waiting), key=diameter)
        parts = _splintered(distances, widest)
        splits.append((widest, parts))
        waiting = [own for own in (*waiting, *parts) if len(own) > 1 and own != widest]
    nodes: dict[tuple[int, ...], int] = {(item,): item for item in range(size)}
    nodes |= {whole: node for node, (whole, _) in enumerate(reversed(splits), size)}
    merges = [[nodes[a], nodes[b], diameter(whole), len(whole)] for whole, (a, b) in reversed(splits)]
    return np.array(merges, np.float64).reshape(-1, 4)


def _splintered(distances: Floats, items: tuple[int, ...]) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The most remote item leaves, and then each that is nearer to those who left than to the rest."""
    own, places = distances[np.ix_(items, items)], np.array(items)
    left = np.arange(len(items)) == own.sum(axis=1).round(_DIGITS).argmax()
    while (staying := np.count_nonzero(~left)) > 1:
        pull = own[:, ~left].sum(axis=1) / (staying - 1) - own[:, left].mean(axis=1)
        pull = np.where(left, 0, pull.round(_DIGITS))
        if pull.max() <= 0:
            break
        left[pull.argmax()] = True
    return tuple(places[~left].tolist()), tuple(places[left].tolist())


def fuzzy_memberships(distances: Floats, start: Integers) -> Floats:
    """FANNY's memberships u, (items, clusters), found by descent from the crisp labels `start`.

    They minimise the sum over clusters v of sum_ij u_iv^2 u_jv^2 d_ij / (2 sum_j u_jv^2).
    """
    from scipy.optimize import minimize

    count = int(start.max()) + 1
    scaled = distances / (distances.max() or 1)

    def objective(flat: Floats) -> tuple[float, Floats]:
        roots = flat.reshape(-1, count)  # Their squares, as shares of a row's sum, keep u in its bounds.
        sums = (roots**2).sum(axis=1, keepdims=True)
        u = roots**2 / sums
        sizes = (u**2).sum(axis=0)
        reach = scaled @ u**2 / sizes
        spreads = (u**2 * reach).sum(axis=0) / 2
        slopes = 2 * u * (reach - spreads / sizes)
        slopes -= (slopes * u).sum(axis=1, keepdims=True)
        return float(spreads.sum()), (2 * roots / sums * slopes).ravel()

    first = np.sqrt((1 - _SOFTENING) * np.eye(count)[start] + _SOFTENING / count)
    options = {"ftol": 1e-15, "gtol": 1e-10, "maxiter": 2000}
    squares = minimize(objective, first.ravel(), jac=True, method="L-BFGS-B", options=options).x ** 2
    memberships: Floats = squares.reshape(-1, count) / squares.reshape(-1, count).sum(axis=1, keepdims=True)
    return memberships


def silhouettes(distances: Floats, labels: Integers, outside: float = np.nan) -> Floats:
    """Rousseeuw's width for each item. One that is on its own has zero.

    Where there is no other cluster, the nearest is taken to lie at the distance `outside`.
    """
    member = labels[:, None] == np.unique(labels)
    totals, sizes = distances @ member, member.sum(axis=0)
    companions = member @ sizes - 1
    within = totals[member] / np.maximum(companions, 1)
    nearest = np.where(member, np.inf, totals / sizes).min(axis=1) if len(sizes) > 1 else outside
    return np.where(companions > 0, (nearest - within) / np.maximum(nearest, within), 0)


def tree_coefficient(merges: Floats) -> float:
    """The agglomerative or divisive coefficient: the mean of 1 - (where a leaf joins) / (the top)."""
    if not len(merges):
        return np.nan
    leaves = (merges[:, :2] <= len(merges)).sum(axis=1)
    return float(1 - np.average(merges[:, 2], weights=leaves) / merges[-1, 2])

"""Split points into a few tight groups."""

import numpy as np

from interplay._arrays import Floats, Integers


def strata(points: Floats, weights: Floats, count: int) -> Integers:
    """Number at most `count` groups, by always making the cut that removes the most squared error."""
    cuts = [_best_cut(points, weights, np.arange(len(points)))]
    while len(cuts) < count:
        best = max(range(len(cuts)), key=lambda at: cuts[at][0])
        gain, members, first = cuts[best]
        if gain <= 0:
            break
        cuts[best : best + 1] = [_best_cut(points, weights, side) for side in np.split(members, [first])]
    groups = np.empty(len(points), np.int64)
    for group, (_, members, _) in enumerate(cuts):
        groups[members] = group
    return groups


def _best_cut(points: Floats, weights: Floats, members: Integers) -> tuple[float, Integers, int]:
    """The error removed, the members along their widest axis, and how many fall before the cut."""
    if len(members) < 2:
        return 0.0, members, 0
    own, weights = points[members], weights[members]
    own = own - weights @ own / weights.sum()
    axis = int((weights @ own**2).argmax())
    order = np.argsort(own[:, axis], kind="stable")
    own, weights = own[order], weights[order]
    before, after = np.cumsum(weights)[:-1], np.cumsum(weights[::-1])[-2::-1]
    gains = (np.cumsum(own * weights[:, None], axis=0)[:-1] ** 2).sum(axis=1) * (1 / before + 1 / after)
    gains[np.diff(own[:, axis]) == 0] = 0
    return float(gains.max()), members[order], int(gains.argmax()) + 1

"""Rough, quick scores of what the present fit lacks.

`derivatives` has each row's gradients, then its curvatures.
"""

import numpy as np

from interplay._arrays import Codes, Floats, Integers
from interplay._engine import sums
from interplay._models.additive.axes import Axis

_CELLS_AT_ONCE = 1 << 20
_STEP_WINDOWS = 8, 32, 128  # shares of a column's values, on each side
_LEAST_BESIDE_A_STEP = 20  # rows, on each side
_LEAST_STEP = 6.0  # in deviations of a chi-square


def cell_scores(
    codes: Codes, levels: Integers, tuples: Integers, derivatives: Floats, absorbed: float = 0.5
) -> Floats:
    """The chi-square of each tuple's cells, in deviations above what noise would give.

    The present terms are taken to have `absorbed` that share of the noise.
    """
    outputs, sizes = derivatives.shape[1] // 2, levels[tuples].prod(axis=1)
    ends = np.flatnonzero(np.diff(np.cumsum(sizes * outputs) // _CELLS_AT_ONCE)) + 1
    scores = []
    for part in np.split(np.arange(len(tuples)), ends):
        starts = np.cumsum([0, *sizes[part]])
        cells = np.zeros((starts[-1], 2 * outputs))
        sums.add_up_listed(
            codes, levels, tuples[part], starts, derivatives, np.empty(len(derivatives), np.uint32), cells
        )
        # A unit of prior precision keeps a cell with hardly any curvature from counting in full.
        shrunk = 1 / (cells[:, outputs:] + 1)
        effective_df = np.add.reduceat((1 - shrunk).sum(axis=1), starts[:-1])
        statistic = np.add.reduceat((cells[:, :outputs] ** 2 * shrunk).sum(axis=1), starts[:-1])
        scores.append((statistic - (1 - absorbed) * effective_df) / np.sqrt(effective_df + 2))
    return np.concatenate(scores).round(9)


def product_scores(left: Floats, right: Floats, derivatives: Floats) -> Floats:
    """The chi-square of the product of each line of `left` with each line of `right`."""
    outputs = derivatives.shape[1] // 2
    scores = np.zeros((len(left), len(right)))
    left_squared, right_squared = left**2, right**2
    for gradient, curvature in zip(derivatives.T[:outputs], derivatives.T[outputs:], strict=True):
        scores += ((left * gradient) @ right.T) ** 2 / ((left_squared * curvature) @ right_squared.T + 1)
    return scores.round(6)


def is_rough(axis: Axis, derivatives: Floats) -> bool:
    """Whether single bins stand out from the curve, as round amounts and thresholds make them."""
    codes, alone = axis.reading.codes[None], np.zeros((1, 1), np.int64)
    return bool(cell_scores(codes, np.array([len(axis.counts)]), alone, derivatives, absorbed=0)[0] > 3)


def likeliest_step(axis: Axis, derivatives: Floats) -> Floats | None:
    """The two neighbouring values between which the residuals jump most, if they jump."""
    scale = axis.scale
    assert scale is not None
    count, outputs = len(scale.values), derivatives.shape[1] // 2
    by_value = [np.bincount(scale.inverse, own, count) for own in derivatives[scale.is_finite].T]
    reached = np.pad(np.cumsum(by_value, axis=1), ((0, 0), (1, 0)))
    best, splits = np.zeros(count - 1), np.arange(1, count)
    for width in {max(count // share, 1) for share in _STEP_WINDOWS}:
        left = reached[:, 1:-1] - reached[:, np.maximum(splits - width, 0)]
        right = reached[:, np.minimum(splits + width, count)] - reached[:, 1:-1]
        below, above = left[outputs:] + 1, right[outputs:] + 1
        jumps = (left[:outputs] / below - right[:outputs] / above) ** 2 / (1 / below + 1 / above)
        best = np.maximum(best, (jumps.sum(axis=0) - outputs) / np.sqrt(2 * outputs))
    before = scale.weights.cumsum()[:-1]
    best *= np.minimum(before, scale.weights.sum() - before) >= _LEAST_BESIDE_A_STEP
    at = int(best.round(6).argmax())
    return scale.values[at : at + 2] if best[at] > _LEAST_STEP else None

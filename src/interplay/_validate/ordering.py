"""How well predictions put the rows in order, whatever their level: the Gini coefficient and the lift."""

from typing import Any

import numpy as np

from interplay._arrays import Floats
from interplay._checks import row_weights
from interplay._errors import InputError
from interplay._io.alignment import require_same_order
from interplay._validate.inputs import read_numbers


def gini(y: Any, predictions: Any, *, exposure: Any = None, sample_weight: Any = None) -> float:
    """The normalised Gini coefficient: 1 for the best possible order, and 0 for a random one.

    It is the area between the diagonal and the Lorenz curve of `y` with the rows in the predicted order, over
    that area in the order of `y` itself. For a target of 0 and 1 it is twice the AUC, less one.

    Parameters
    ----------
    y : sequence (rows,)
        Numbers, such as claims, or 0 and 1.
    predictions : sequence (rows,)
        The means, with any exposure included.
    exposure : sequence (rows,), optional
        Rows are then ordered by their rates, and count as their exposure.
    sample_weight : sequence (rows,), optional

    Examples
    --------
    >>> gini([0, 1, 0, 1], [0.1, 0.2, 0.3, 0.4])
    0.5
    """
    rates, predicted, sizes = _read(y, predictions, exposure, sample_weight)
    best = _area(*_lorenz(rates, rates, sizes))
    return round(_area(*_lorenz(rates, predicted, sizes)) / best, 12) + 0.0 if np.ptp(rates) else float("nan")


def lift(
    y: Any, predictions: Any, *, share: float = 0.1, exposure: Any = None, sample_weight: Any = None
) -> float:
    """The mean of `y` in the `share` of the rows that are predicted highest, over its mean in all.

    It is NaN if `y` has a negative value, or none above zero. The other arguments are those of `gini`.

    Examples
    --------
    >>> lift([0, 1, 0, 3], [0.1, 0.2, 0.3, 0.4], share=0.25)
    3.0
    """
    if not 0 < share <= 1:
        raise InputError(f"share is {share!r}. Give a number above 0 and up to 1.", option="share")
    rates, predicted, sizes = _read(y, predictions, exposure, sample_weight)
    if rates.min() < 0 or not rates.any():
        return float("nan")
    rows, totals = _lorenz(rates, predicted, sizes)
    return round(float(np.interp(share, rows, totals) / share / totals[-1]), 12)


def ordering_scores(y: Any, predictions: Any, **given: Any) -> dict[str, float]:
    return {"gini": gini(y, predictions, **given), "lift": lift(y, predictions, **given)}


def _read(y: Any, predictions: Any, exposure: Any, sample_weight: Any) -> tuple[Floats, Floats, Floats]:
    """The actual and the predicted rates, and the size of each row that has any."""
    for role, given in {
        "prediction": predictions,
        "exposure": exposure,
        "sample_weight": sample_weight,
    }.items():
        require_same_order(y, given, role, "y")
    actual, predicted = read_numbers(y, "y"), read_numbers(predictions, "predictions")
    if actual.ndim != 1 or predicted.shape != actual.shape:
        raise InputError(
            f"y has shape {actual.shape} and predictions {predicted.shape}. Give one number a row."
        )
    exposed = row_weights("exposure", exposure, len(actual))
    sizes = exposed * row_weights("sample_weight", sample_weight, len(actual))
    kept = sizes > 0
    return actual[kept] / exposed[kept], predicted[kept] / exposed[kept], sizes[kept] / sizes.sum()


def _lorenz(rates: Floats, predicted: Floats, sizes: Floats) -> tuple[Floats, Floats]:
    """The share of the rows so far, and their total, from the highest prediction down. Ties come together."""
    # Dividing by the exposure leaves rounding error in rates that are equal.
    fractions, exponents = np.frexp(-predicted)
    ranks = np.unique(np.ldexp(fractions.round(12), exponents), return_inverse=True)[1]
    rows, totals = (np.append(0, np.bincount(ranks, own).cumsum()) for own in (sizes, sizes * rates))
    return rows, totals


def _area(rows: Floats, totals: Floats) -> float:
    return float(np.trapezoid(totals, rows) - totals[-1] / 2)

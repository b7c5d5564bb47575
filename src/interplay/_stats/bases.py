"""Functions of an ordered column, given by their values at its sorted distinct values or fine bins.

`shares` are those values' shares of the rows. Each basis is orthonormal under them, and has mean zero.
"""

import numpy as np

from interplay._arrays import Floats, Integers

_HEAVY = 0.1  # A value with this share of the rows, such as 0 for "none", may stand off the curve.
_DEPENDENT = 1e-7


def mid_ranks(shares: Floats) -> Floats:
    return np.asarray(np.cumsum(shares) - shares / 2)


def rank_polynomials(shares: Floats, degree: int) -> Floats:
    """Of degree 1 and up: Legendre's, where there are no ties."""
    degree = min(degree, len(shares) - 1)
    legendre = np.polynomial.legendre.legvander(2 * mid_ranks(shares) - 1, degree).astype(np.float64)
    return orthonormal(legendre[:, 1:], shares)


def knot_places(shares: Floats, intervals: int) -> Integers:
    """The places of the inner knots. They are quantiles, closer in the tails, where values lie far apart."""
    ranks = mid_ranks(_without_heavy(shares))
    quantiles = (1 - np.cos(np.pi * np.arange(1, intervals) / intervals)) / 2
    return np.unique(np.searchsorted(ranks, quantiles).clip(1, len(shares) - 2))


def heavy_places(shares: Floats) -> Integers:
    return np.flatnonzero(shares >= _HEAVY)


def spline(values: Floats, shares: Floats, intervals: int) -> Floats:
    """A cubic spline in the raw values, and a step for each heavy one. The smoothest functions come first."""
    x = standardized(values, shares)
    steps = np.arange(len(x))[:, None] == heavy_places(shares)
    space = orthonormal(np.hstack([_b_splines(x, x[knot_places(shares, intervals)]), steps]), shares)
    waves = np.cos(np.pi * np.outer(mid_ranks(_without_heavy(shares)), np.arange(1, space.shape[1])))
    rotation = np.linalg.qr(space.T @ (np.column_stack([x, waves]) * shares[:, None]))[0]
    return np.asarray(space @ rotation)


def standardized(values: Floats, shares: Floats) -> Floats:
    scaled = values / np.abs(values).max()
    centred = scaled - shares @ scaled
    return np.asarray(centred / np.sqrt(shares @ centred**2))


def orthonormal(functions: Floats, shares: Floats) -> Floats:
    """By Gram and Schmidt, after a constant. A function that adds nothing to the earlier ones is left out."""
    root = np.sqrt(shares)
    kept = np.empty((functions.shape[1] + 1, len(shares)))
    kept[0], count = root, 1
    for function in functions.T * root:
        left = function
        for _ in range(2):  # Once leaves rounding error where the functions are nearly dependent.
            left = left - (kept[:count] @ left) @ kept[:count]
        if (norm := np.sqrt(left @ left)) > _DEPENDENT * np.sqrt(function @ function):
            kept[count], count = left / norm, count + 1
    return np.asarray(kept[1:count].T / root[:, None])


def _without_heavy(shares: Floats) -> Floats:
    """Shares in which no value is so heavy that it would take the others' knots."""
    capped = np.where(shares >= _HEAVY, np.median(shares), shares)
    return np.asarray(capped / capped.sum())


def _b_splines(x: Floats, inner: Floats) -> Floats:
    """By the recursion of Cox and de Boor. Importing SciPy's would take longer than most analyses do."""
    knots = np.concatenate([np.full(4, x[0]), inner, np.full(4, x[-1])])
    basis = np.zeros((len(x), len(knots) - 1))
    basis[np.arange(len(x)), 3 + np.searchsorted(inner, x, side="right")] = 1
    for degree in (1, 2, 3):
        widths = knots[degree:] - knots[:-degree]
        rising = (x[:, None] - knots[:-degree]) / np.where(widths > 0, widths, np.inf) * basis
        basis = rising[:, :-1] + (basis - rising)[:, 1:]
    return basis

"""The pairs of columns that a fitted model uses, from its predictions alone.

Take two rows, and give the first the second's value in column a, in column b, and in both. If the model adds
the effects of a and b, the third change is the sum of the first two. A quarter of the mean square of what is
left is the variance of all the model's terms that hold both columns (Liu and Owen's superset importance).
"""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import combinations
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from interplay._arrays import Flags, Floats, Integers
from interplay._errors import InputError

Swap: TypeAlias = frozenset[int]  # the columns that a row takes from its partner

ROWS_FOR_A_COLUMN = 1000  # the least budget
_BATCH_ROWS, _BATCH_CELLS = 100_000, 5_000_000
_MOST_DRAWS, _FEWEST_DRAWS = 10_000, 200
_PILOT_PAIRS, _PILOT_DRAWS, _MEASURED_AGAIN = 100, 100, 50
_ROUNDINGS = 32  # that a prediction may have gathered
_TINY = 1e-300
_MOST_DECIMALS, _FEWEST_STEPS = 8, 20  # of predictions that were rounded; and the steps that they must span
_REPEATS_WITHIN = 1e-3  # of the predictions' deviation


class Scale(NamedTuple):
    name: str
    step: float = 0.0  # to which the predictions were rounded, as a premium is to cents


class Used(NamedTuple):
    pairs: list[tuple[int, int]]
    figures: Floats  # (pairs, 3): the share, and the ends of its interval
    scale: str
    unexamined: list[int]  # columns that interact, but for whose pairs the budget had no room
    calls: int
    rows: int


class Model:
    """`rows_at` makes a table from the row that each column is to take each of its values from."""

    def __init__(
        self, predict: Callable[[Any], Any], rows_at: Callable[[Integers], Any], rows: int, columns: int
    ) -> None:
        self._predict, self._rows_at, self.shape = predict, rows_at, (rows, columns)
        self.random, self.calls, self.rows = np.random.default_rng(0), 0, 0

    def swapped(self, swaps: Sequence[Swap], own: Integers, partners: Integers) -> Floats:
        """Predictions (swaps, rows, outputs)."""
        columns = self.shape[1]
        takes = np.zeros((columns, len(swaps)), bool)
        for at, swap in enumerate(swaps):
            takes[list(swap), at] = True
        total, step, parts = len(swaps) * len(own), max(min(_BATCH_ROWS, _BATCH_CELLS // columns), 1), []
        for start in range(0, total, step):
            which, row = np.divmod(np.arange(start, min(start + step, total)), len(own))
            table = self._rows_at(np.where(takes[:, which], partners[row], own[row]))
            parts.append(_checked(self._predict(table), len(row)))
            self.calls, self.rows = self.calls + 1, self.rows + len(row)
        return np.concatenate(parts).reshape(len(swaps), len(own), -1)

    def corners(self, pairs: Sequence[tuple[Swap, Swap]], budget: float, most: int = _MOST_DRAWS) -> Floats:
        """Predictions (4, pairs, draws, outputs): with neither part swapped, with each, and with both."""
        wanted = [(Swap(), one, other, one | other) for one, other in pairs]
        places = {swap: at for at, swap in enumerate(dict.fromkeys(own for four in wanted for own in four))}
        own, partners = self.random.integers(self.shape[0], size=(2, min(int(budget / len(places)), most)))
        predicted = self.swapped(list(places), own, partners)
        return np.asarray(predicted[np.array([[places[own] for own in four] for four in wanted]).T])


def pairs_used(model: Model, scales: Sequence[str], budget: int) -> Used:
    """First each column against all others, then the pairs of those that interact, then the best again.

    `scales` are those to choose from, the likeliest first.
    """
    rows, columns = model.shape
    some = model.random.permutation(rows)[: min(_BATCH_ROWS, budget // 25)]
    plain, every = model.swapped([Swap()], some, some)[0], Swap(range(columns))
    alone = model.corners([(Swap([at]), every - {at}) for at in range(columns)], 0.25 * budget)
    step = _step(alone)
    _require_repeatable(model, some, plain, step)
    # A probability that was rounded can be zero.
    allowed = [
        own
        for own in scales
        if all(_allows(own, one, ends=own == "logit" and step > 0) for one in (plain, alone))
    ]
    if len(scales) == 1 and not _allows(scales[0], plain, ends=True):
        raise InputError(
            f"scale is {scales[0]!r}, but the predictions run from {plain.min():.3g} to {plain.max():.3g}. "
            "Choose another scale.",
            option="scale",
        )
    moving = np.flatnonzero((alone[0] != alone[1]).any(axis=(1, 2)))
    scale = _most_additive(model, [Scale(own, step) for own in allowed or scales], moving, budget)

    totals = _squares(alone, scale).mean(axis=1)
    ranked = [at for at in np.argsort(-totals, kind="stable").tolist() if totals[at]]
    most = math.isqrt(int(2 * 0.4 * budget / _FEWEST_DRAWS))
    pairs, figures = list(combinations(sorted(ranked[:most]), 2)), np.zeros((0, 3))
    variance = _linked(plain, scale)[0].var(axis=0).sum()
    if pairs and variance:
        squares = _squares(model.corners(_as_swaps(pairs), 0.4 * budget), scale)
        figures = _with_intervals(squares)
        best = np.argsort(-figures[:, 0], kind="stable")[:_MEASURED_AGAIN]
        best = best[figures[best, 0] > 0]
        if len(best) and squares.shape[1] < _MOST_DRAWS / 2 and len(best) < len(pairs) / 4:
            corners = model.corners(_as_swaps(pairs[at] for at in best), 0.25 * budget)
            again = _with_intervals(_squares(corners, scale))
            figures[best] = np.where(again[:, :1] > 0, again, figures[best])
    order = [at for at in np.argsort(-figures[:, 0], kind="stable").tolist() if figures[at, 0]]
    found = [pairs[at] for at in order]
    return Used(found, figures[order] / (variance or 1), scale.name, ranked[most:], model.calls, model.rows)


def _as_swaps(pairs: Iterable[tuple[int, int]]) -> list[tuple[Swap, Swap]]:
    return [(Swap([a]), Swap([b])) for a, b in pairs]


def _checked(returned: Any, rows: int) -> Floats:
    try:
        values = np.asarray(returned, np.float64)
    except (TypeError, ValueError):
        raise InputError(
            "predict returned labels, and not numbers. For a classifier, give predict_proba.",
            option="predict",
        ) from None
    if values.ndim not in (1, 2) or len(values) != rows:
        raise InputError(
            f"predict returned the shape {values.shape} for {rows:,} rows. Give a number for each row, "
            "or one for each row and class.",
            option="predict",
        )
    if not np.isfinite(values).all():
        raise InputError(
            "predict returned a missing or infinite value. It must take any mix of the rows' values.",
            option="predict",
        )
    return values.reshape(rows, -1)


def _allows(scale: str, values: Floats, *, ends: bool = False) -> bool:
    """A probability can round to one, but hardly to zero."""
    is_positive = values.min() >= 0 if ends else values.min() > 0
    return bool(scale == "identity" or (is_positive and (scale == "log" or values.max() <= 1)))


def _require_repeatable(model: Model, rows: Integers, predicted: Floats, step: float) -> None:
    some = rows[: 1 + len(rows) // 5]
    change = np.abs(model.swapped([Swap()], some, some)[0] - predicted[: len(some)]).max()
    if change > _REPEATS_WITHIN * predicted.std() + 1e-5 * np.abs(predicted).max() + step:
        raise InputError(
            "predict gave the same row two answers, and their difference would pass for an interaction. Give "
            "one that draws nothing at random, and takes each row by itself.",
            option="predict",
        )


def _step(predictions: Floats) -> float:
    """The largest decimal of which all are multiples. Zero if there is none, or they are but a few scores."""
    values = np.unique(predictions.ravel()[:: 1 + predictions.size // _BATCH_ROWS])
    error = np.abs(values) * (2.0**-22 if _is_single(values) else 1e-14)
    for power in 10.0 ** np.arange(_MOST_DECIMALS + 1):
        telling = error * power < 0.1  # A large number may not hold so many decimals.
        if telling.mean() < 0.5:
            break
        whole = np.rint(values[telling] * power)
        if (np.abs(values[telling] - whole / power) <= error[telling]).all():
            step = np.gcd.reduce(whole.astype(np.int64)) / power
            return float(step) if np.ptp(values) >= _FEWEST_STEPS * step else 0.0
    return 0.0


def _is_single(values: Floats) -> bool:
    with np.errstate(over="ignore"):
        return bool((values.astype(np.float32) == values).all())


def _most_additive(model: Model, scales: Sequence[Scale], moving: Integers, budget: int) -> Scale:
    """The scale on which the most swaps add up exactly. A model's separate parts do so on its own alone."""
    if (len(scales) == 1 and not scales[0].step) or len(moving) < 2:
        return scales[0]
    pairs = {tuple(sorted(model.random.choice(moving, 2, replace=False))) for _ in range(_PILOT_PAIRS)}
    corners = model.corners(_as_swaps((a, b) for a, b in sorted(pairs)), 0.05 * budget, 10 * _PILOT_DRAWS)
    if not _squares(corners, unrounded := Scale("identity")).any(axis=1).all():
        # Some pair adds up as it stands, so these are whole points, in which even one can be a term.
        scales = [unrounded if own.name == "identity" else own for own in scales]
    exact = [float((_squares(corners, own) == 0).mean()) for own in scales]
    return next(own for own, share in zip(scales, exact, strict=True) if share >= max(exact) - 0.002)


def _linked(values: Floats, scale: Scale) -> tuple[Floats, Floats]:
    """The scores, and how many times a prediction's relative error each has."""
    if scale.name == "identity":
        return values, np.abs(values)
    logs = np.log(np.maximum(values, scale.step / 2 or _TINY))
    if scale.name == "log" or values.shape[-1] > 2:
        centred = logs - (scale.name == "logit") * logs.mean(axis=-1, keepdims=True)
        return centred, 1 + np.abs(logs).max(axis=-1, keepdims=True)
    rest = np.maximum(1 - values[..., -1:], scale.step / 2 or np.finfo(np.float64).epsneg)
    return logs[..., -1:] - np.log(rest), 1 / rest - logs[..., -1:]


def _may_add_up(corners: Floats, scale: Scale) -> Flags:
    """Whether they could have done so before they were rounded."""
    low, high = corners - scale.step / 2, corners + scale.step / 2
    if scale.name != "identity":
        low, high, *rests = np.log(np.maximum([low, high, 1 - low, 1 - high], _TINY))
        if scale.name == "logit" and corners.shape[-1] > 2:
            low, high = low - high.mean(axis=-1, keepdims=True), high - low.mean(axis=-1, keepdims=True)
        elif scale.name == "logit":
            low, high = (low - rests[0])[..., -1:], (high - rests[1])[..., -1:]
    return np.asarray((low[0] + low[3] <= high[1] + high[2]) & (high[0] + high[3] >= low[1] + low[2]))


def _squares(corners: Floats, scale: Scale) -> Floats:
    """(pairs, draws): a quarter of the square of what does not add up, or zero if rounding explains it."""
    scores, errors = _linked(corners, scale)
    precision = 2.0**-24 if _is_single(corners) else 1e-14
    # A score near zero may be a sum of large parts.
    noise = _ROUNDINGS * precision * (errors.sum(axis=0) + np.abs(scores).mean())
    left = scores[0] - scores[1] - scores[2] + scores[3]
    if scale.step:
        left[_may_add_up(corners, scale)] = 0
    return np.asarray((left**2 * (np.abs(left) > noise)).sum(axis=-1) / 4)


def _with_intervals(squares: Floats) -> Floats:
    """Squares are skewed, so the interval is that of their mean's logarithm."""
    means = squares.mean(axis=1)
    spread = 1.96 * squares.std(axis=1) / math.sqrt(squares.shape[1]) / np.maximum(means, _TINY)
    return np.asarray(means[:, None] * np.exp(spread[:, None] * [0, -1, 1]))


def mixer(X: Any) -> tuple[list[str], int, Callable[[Integers], Any]]:
    """The columns' names, the rows, and `rows_at` of a `Model`. Its tables have the kind and types of `X`."""
    if isinstance(X, pd.DataFrame):

        def from_pandas(rows: Integers) -> pd.DataFrame:
            columns = (X.iloc[:, at].take(own).reset_index(drop=True) for at, own in enumerate(rows))
            return pd.concat(columns, axis=1)

        return list(map(str, X.columns)), len(X), from_pandas
    if isinstance(X, np.ndarray) and X.ndim == 2:
        return [f"x{at}" for at in range(X.shape[1])], len(X), lambda rows: np.take_along_axis(X, rows.T, 0)
    import narwhals

    frame = narwhals.from_native(X, pass_through=True)
    if not isinstance(frame, narwhals.DataFrame):
        raise InputError(
            f"X is a {type(X).__name__}. Give the frame or the 2-D array that predict takes.", option="X"
        )

    def from_frame(rows: Integers) -> Any:
        columns = {name: frame[name][own] for name, own in zip(frame.columns, rows, strict=True)}
        return narwhals.from_dict(columns, backend=frame.implementation).to_native()

    return frame.columns, len(frame), from_frame

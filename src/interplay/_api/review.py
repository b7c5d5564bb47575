"""Which interactions a fitted model has."""

from collections.abc import Callable
from typing import Any, Literal

import pandas as pd

from interplay._checks import whole_number
from interplay._errors import InputError
from interplay._validate.swaps import ROWS_FOR_A_COLUMN, Model, mixer, pairs_used

_SCALES = ("logit", "identity", "log")
_LOSS_KEYS = ("loss", "objective", "family")
_LOSSES = {"poisson": "log", "gamma": "log", "tweedie": "log", "binary": "logit", "multi": "logit"}


def model_interactions(
    predict: Callable[[Any], Any],
    X: Any,
    *,
    scale: Literal["auto", "identity", "log", "logit"] = "auto",
    max_rows: int = 2_000_000,
) -> pd.DataFrame:
    """Find the pairs of columns that a fitted model uses, by swapping values between rows.

    Parameters
    ----------
    predict : callable
        From rows like those of `X` to a number for each, or to one for each class: a regressor's ``predict``,
        or a classifier's ``predict_proba``.
    X : frame or 2-D array
        Typical rows. The swapped ones keep its kind, its columns and their types.
    scale : "auto", "identity", "log" or "logit"
        On which effects that add up are no interaction. "auto" takes the one on which the most swaps add up
        exactly. On a tie it is that of the model's loss, or "logit" for predictions from 0 to 1.
    max_rows : int
        The most rows to predict in all. They come up to 100,000 in a call.

    Returns
    -------
    DataFrame
        A row for each pair that does not add up, the strongest first: ``a``, ``b``; the ``share`` of the
        predictions' variance that lies in terms with both columns, with a 95% interval from ``low`` to
        ``high`` for the error of sampling the swaps; and the ``scale``. ``attrs`` holds the ``scale``, the
        ``calls`` made and their ``rows``, and the interacting columns that `max_rows` left ``unexamined``.

    Raises
    ------
    InputError
        If `X` or what `predict` returns cannot be used.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(1000, 3))
    >>> used = model_interactions(lambda X: X[:, 0] * X[:, 2] + X[:, 1], X)
    >>> used[["a", "b", "share", "scale"]].round(1)
        a   b  share     scale
    0  x0  x2    0.5  identity
    """
    if not callable(predict):
        raise InputError(
            f"predict is a {type(predict).__name__}. Give a function, such as model.predict or "
            "model.predict_proba.",
            option="predict",
        )
    owner = getattr(predict, "__self__", None)
    if getattr(predict, "__name__", "") == "predict" and hasattr(owner, "predict_proba"):
        raise InputError(
            "predict gives a classifier's labels, in which even effects that add up interact. Give "
            "predict_proba.",
            option="predict",
        )
    if not isinstance(scale, str) or scale not in ("auto", *_SCALES):
        raise InputError(f"scale is {scale!r}. Give 'auto', 'identity', 'log' or 'logit'.", option="scale")
    names, rows, rows_at = mixer(X)
    if min(rows, len(names)) < 2:
        raise InputError(f"X has {rows:,} rows and {len(names):,} columns. Give at least two of each.")
    budget = whole_number("max_rows", max_rows, ROWS_FOR_A_COLUMN * max(len(names) // 5, 10))
    scales = _likeliest_scales(owner) if scale == "auto" else [scale]
    used = pairs_used(Model(predict, rows_at, rows, len(names)), scales, budget)
    sides = pd.DataFrame([(names[a], names[b]) for a, b in used.pairs], columns=["a", "b"], dtype=object)
    frame = sides.join(pd.DataFrame(used.figures, columns=["share", "low", "high"])).assign(scale=used.scale)
    unexamined = [names[at] for at in used.unexamined]
    frame.attrs = {"scale": used.scale, "calls": used.calls, "rows": used.rows, "unexamined": unexamined}
    return frame


def _likeliest_scales(model: Any) -> list[str]:
    """Deep trees hardly add up on any scale, and a rate looks like a probability. Their loss tells."""
    settings = model.get_params() if hasattr(model, "get_params") else getattr(model, "params", None)
    if not isinstance(settings, dict) or hasattr(model, "predict_proba"):
        return list(_SCALES)
    loss = " ".join(str(value) for key, value in settings.items() if key.endswith(_LOSS_KEYS)).lower()
    first = next((scale for word, scale in _LOSSES.items() if word in loss), "identity")
    return list(dict.fromkeys([first, *_SCALES]))

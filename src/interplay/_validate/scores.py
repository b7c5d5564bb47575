"""How good predicted probabilities are, and what to decide from them."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from interplay._arrays import Floats, Integers
from interplay._errors import InputError
from interplay._io.alignment import require_same_order
from interplay._stats.information import kl_losses
from interplay._validate.inputs import read_costs, read_outcomes, read_probabilities


def kl_score(y: Any, probabilities: Any, *, classes: Any = None, sample_weight: Any = None) -> float:
    """The thesis's KL score: the mean of ln(1 + e) - ln(p + e), in nats. Lower is better.

    p is the probability given to the true class, and e is 0.00001 (section 8.1).

    Parameters
    ----------
    y : sequence (rows,)
        The true classes. One that is not among `classes` was given no probability.
    probabilities : array or frame (rows, classes)
    classes : sequence, optional
        The class of each column, as in ``model.classes_``. By default a frame's own column names, or the
        sorted values of `y`.
    sample_weight : sequence (rows,), optional

    Examples
    --------
    >>> round(kl_score(["no", "yes"], [[0.5, 0.5], [0.5, 0.5]]), 3)
    0.693
    """
    outcomes = read_outcomes(y, probabilities, classes, sample_weight)
    return outcomes.mean(kl_losses(outcomes.of_truth))


def error_rate(y: Any, probabilities: Any, *, classes: Any = None, sample_weight: Any = None) -> float:
    """The share of rows whose most probable class is wrong. Ties go to the first class.

    The arguments are those of `kl_score`.

    Examples
    --------
    >>> error_rate(["no", "yes"], [[0.9, 0.1], [0.6, 0.4]])
    0.5
    """
    outcomes = read_outcomes(y, probabilities, classes, sample_weight)
    return outcomes.mean(_first_least(-outcomes.probabilities) != outcomes.truth)


def information_score(
    y: Any, probabilities: Any, *, prior: Any = None, classes: Any = None, sample_weight: Any = None
) -> float:
    """Kononenko and Bratko's information score (eq. 2.3), in bits a row. Higher is better.

    With p the probability given to the true class and q its prior, a row scores log2(p / q) where p >= q,
    and log2((1 - q) / (1 - p)) elsewhere. The timid learner scores zero. `prior` maps each class to its
    count or share, by default in `y`. The other arguments are those of `kl_score`.

    Examples
    --------
    >>> information_score(["no", "yes"], [[1, 0], [0, 1]])
    1.0
    """
    outcomes = read_outcomes(y, probabilities, classes, sample_weight)
    names = outcomes.classes
    if prior is None:
        counts = np.bincount(outcomes.truth, outcomes.weights).astype(np.float64)
    else:
        counts = pd.Series(prior).reindex(names, fill_value=0).to_numpy(np.float64)
        if not (counts >= 0).all() or not counts.any():
            raise InputError(f"prior is {prior!r}. Map the classes {names.tolist()[:8]} to their shares.")
    # A prior of exactly 0 or 1, as when a fold lacks a class, would make a row's score infinite.
    p, q = (np.clip(v, 1e-12, 1 - 1e-12) for v in (outcomes.of_truth, counts[outcomes.truth] / counts.sum()))
    return round(outcomes.mean(np.log2(np.where(p >= q, p / q, (1 - q) / (1 - p)))), 10) + 0.0


def least_cost(probabilities: Any, costs: Any, *, classes: Any = None) -> NDArray[Any]:
    """Each row's decision with the least expected cost (section 2.4.1). Ties go to the first.

    Parameters
    ----------
    probabilities : array or frame (rows, classes)
    costs : array (classes, classes) or frame (decisions, classes)
        A row for each decision and a column for each true class. A frame is matched by its labels, and
        may hold decisions that are not classes, such as asking for a second opinion.
    classes : sequence, optional
        The class of each column. By default a frame's own column names, or 0, 1, ....

    Examples
    --------
    >>> least_cost([[0.8, 0.2], [0.95, 0.05]], [[0, 10], [1, 0]], classes=["well", "ill"]).tolist()
    ['ill', 'well']
    """
    values, names = read_probabilities(probabilities, classes)
    matrix, decisions = read_costs(costs, names)
    return np.asarray(decisions)[_first_least(values @ matrix.T)]


def regret(
    y: Any, probabilities: Any, costs: Any, *, classes: Any = None, sample_weight: Any = None
) -> float:
    """The mean cost of the least-cost decisions, less that of deciding with the class known (eq. 2.4).

    Lower is better. `costs` is as in `least_cost`, and the other arguments are those of `kl_score`.

    Examples
    --------
    >>> regret([0, 1], [[0.8, 0.2], [0.8, 0.2]], [[0, 10], [1, 0]])
    0.5
    """
    outcomes = read_outcomes(y, probabilities, classes, sample_weight)
    matrix, _ = read_costs(costs, outcomes.classes)
    decisions = _first_least(outcomes.probabilities @ matrix.T)
    return outcomes.mean((matrix - matrix.min(axis=0))[decisions, outcomes.truth])


_SIGNED: dict[str, tuple[Any, int]] = {
    "kl": (kl_score, -1),
    "error_rate": (error_rate, -1),
    "information_score": (information_score, 1),
    "regret": (regret, -1),
}


@dataclass(frozen=True, eq=False)
class _Scorer:
    """`make_scorer` would not pass on `classes_`, which is needed where a fold lacks a class."""

    name: str
    options: dict[str, Any]

    def __call__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        score, sign = _SIGNED[self.name]
        require_same_order(X, y, "target")
        given = {"classes": estimator.classes_, "sample_weight": sample_weight, **self.options}
        return float(sign * score(y, estimator.predict_proba(X), **given))

    def _accept_sample_weight(self) -> bool:
        """A search asks this of each scorer in a dictionary."""
        return True


def scorer(name: Literal["kl", "error_rate", "information_score", "regret"], *, costs: Any = None) -> Any:
    """A score for the ``scoring`` of ``cross_val_score``, ``GridSearchCV`` and the like.

    Higher is better, as scikit-learn requires, so all but the information score are negated.
    ``"regret"`` needs `costs`, as in `least_cost`.

    Examples
    --------
    >>> from sklearn.dummy import DummyClassifier
    >>> from sklearn.model_selection import cross_val_score
    >>> cross_val_score(DummyClassifier(), [[0]] * 4, [0, 1, 0, 1], cv=2, scoring=scorer("kl")).round(3)
    array([-0.693, -0.693])
    """
    if name not in _SIGNED:
        raise InputError(f"There is no score {name!r}. Choose among {', '.join(map(repr, _SIGNED))}.")
    if (name == "regret") != (costs is not None):
        raise InputError(f"The score is {name!r}. Give costs with 'regret', and with no other.")
    return _Scorer(name, {} if costs is None else {"costs": costs})


def _first_least(values: Floats) -> Integers:
    """Rounding error must not break a tie."""
    slack = 1e-12 * np.abs(values).max(axis=1, keepdims=True)
    return np.asarray((values <= values.min(axis=1, keepdims=True) + slack).argmax(axis=1))

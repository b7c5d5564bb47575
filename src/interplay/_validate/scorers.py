"""The scores in the form that scikit-learn's `scoring` takes."""

from dataclasses import dataclass
from typing import Any, Literal

from interplay._errors import InputError
from interplay._validate.scores import error_rate, information_score, kl_score, regret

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

"""The models that ``fit`` and ``evaluate`` offer. The first is the default of ``fit``."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import interplay
from interplay._errors import InputError

if TYPE_CHECKING:
    from interplay._cli.examples import Examples

CLASSIFIERS = {
    "additive": "main effects and found terms, for classes or for a number",
    "resolved": "naive Bayes with interacting columns joined",
    "naive-bayes": "naive Bayes",
    "tan": "tree-augmented naive Bayes",
    "switch": "a naive Bayes for each group of one column's levels",
    "hint": "function decomposition",
}
REGRESSORS = {
    "gaussian": "for any number",
    "poisson": "for counts",
    "gamma": "for positive amounts",
    "tweedie": "for amounts with many zeros",
}
DEFAULT = next(iter(CLASSIFIERS))
CHOICES = "; or the additive regressor, as ".join(
    ", ".join(f"{name} ({meaning})" for name, meaning in own.items()) for own in (CLASSIFIERS, REGRESSORS)
)
_ADDITIVE = ("additive", *REGRESSORS)
_TERM_OPTIONS = ("max_order", "max_terms", "force", "forbid", "monotone", "bands", "base", "n_jobs")
_TAKEN_BY = dict.fromkeys((*_TERM_OPTIONS, "offset", "report"), _ADDITIVE) | {
    "exposure": ("additive", "poisson", "gamma", "tweedie"),
    "power": ("tweedie",),
}


def check_choice(names: Sequence[str], options: Mapping[str, Any]) -> None:
    """Refuse an unknown model, and an option that none of the models would heed."""
    for name in names:
        if name not in CLASSIFIERS | REGRESSORS:
            raise InputError(
                f"--model cannot be {name!r}. Choose among {', '.join(CLASSIFIERS | REGRESSORS)}."
            )
    if len(set(names)) > 1 and set(names) & set(REGRESSORS):
        raise InputError("A regressor is scored by its own deviance. Give it alone to --model.")
    for option, takers in _TAKEN_BY.items():
        if options.get(option) is not None and not set(names) & set(takers):
            flag = "threads" if option == "n_jobs" else option.replace("_", "-")
            raise InputError(
                f"--{flag} does not apply to {' or '.join(names)}. "
                f"Drop it, or give --model {' or '.join(takers)}."
            )


def build(name: str, options: Mapping[str, Any]) -> Any:
    """`options` are those that the user gave. The others keep each model's own default."""
    if name in REGRESSORS:
        return interplay.InteractionRegressor(name, **options)
    if name == "additive":
        return interplay.InteractionClassifier(**options)
    encoding = {option: value for option, value in options.items() if option not in _TERM_OPTIONS}
    if name == "resolved":
        return _resolved(encoding)
    kinds: dict[str, Any] = {
        "naive-bayes": interplay.NaiveBayesClassifier,
        "tan": interplay.TreeAugmentedClassifier,
        "switch": interplay.SwitchClassifier,
        "hint": interplay.HintClassifier,
    }
    return kinds[name](**encoding)


def _resolved(encoding: Mapping[str, Any]) -> Any:
    from sklearn.pipeline import Pipeline

    pooling = {option: value for option, value in encoding.items() if option == "max_levels"}
    judge, voter = (interplay.NaiveBayesClassifier(**pooling) for _ in range(2))
    return Pipeline([("resolve", interplay.InteractionResolver(judge, **encoding)), ("vote", voter)])


def default_max_levels(names: Sequence[str], rows: int) -> int:
    """The most levels that a column can have before one of the models pools some."""
    from interplay._data.rules import supported_levels

    firsts = (model[0] if hasattr(model, "steps") else model for model in (build(name, {}) for name in names))
    return min(int(own.max_levels or max(own._least_levels, supported_levels(rows))) for own in firsts)


def fitted(name: str, examples: "Examples") -> Any:
    import numpy as np

    return examples.fit(build(name, examples.options), np.arange(examples.table.rows), examples.weights)

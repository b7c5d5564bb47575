"""Find the columns of a table that matter together, or say the same thing."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

from interplay._errors import InputError
from interplay._version import __version__

if _TYPE_CHECKING:
    from interplay import datasets, evaluation, measures, probes
    from interplay._api.analyze import analyze
    from interplay._api.result import Result
    from interplay._api.review import model_interactions
    from interplay._api.suggest import actual_vs_expected, plot_actual_vs_expected, suggest_terms
    from interplay._io import read_table
    from interplay._io.plink.fileset import read_plink
    from interplay._models.additive.estimators import InteractionClassifier, InteractionRegressor
    from interplay._models.discretizer import Discretizer
    from interplay._models.hint import HintClassifier
    from interplay._models.naive_bayes import NaiveBayesClassifier
    from interplay._models.resolver.estimator import InteractionResolver
    from interplay._models.selector import InteractionSelector
    from interplay._models.storage.files import load, save
    from interplay._models.switch.estimator import SwitchClassifier
    from interplay._models.term import InteractionTerm
    from interplay._models.tree_augmented import TreeAugmentedClassifier

__all__ = [
    "Discretizer",
    "HintClassifier",
    "InputError",
    "InteractionClassifier",
    "InteractionRegressor",
    "InteractionResolver",
    "InteractionSelector",
    "InteractionTerm",
    "NaiveBayesClassifier",
    "Result",
    "SwitchClassifier",
    "TreeAugmentedClassifier",
    "__version__",
    "actual_vs_expected",
    "analyze",
    "datasets",
    "evaluation",
    "load",
    "measures",
    "model_interactions",
    "plot_actual_vs_expected",
    "probes",
    "read_plink",
    "read_table",
    "save",
    "suggest_terms",
]

# Names load on first use, so that `interplay --help` need not wait for pandas or Numba.
_HOMES = {
    "InteractionResolver": "_models.resolver.estimator",
    "HintClassifier": "_models.hint",
    "InteractionClassifier": "_models.additive.estimators",
    "InteractionRegressor": "_models.additive.estimators",
    "InteractionSelector": "_models.selector",
    "InteractionTerm": "_models.term",
    "Discretizer": "_models.discretizer",
    "SwitchClassifier": "_models.switch.estimator",
    "TreeAugmentedClassifier": "_models.tree_augmented",
    "NaiveBayesClassifier": "_models.naive_bayes",
    "load": "_models.storage.files",
    "save": "_models.storage.files",
    "Result": "_api.result",
    "analyze": "_api.analyze",
    "read_plink": "_io.plink.fileset",
    "read_table": "_io",
    "suggest_terms": "_api.suggest",
    "actual_vs_expected": "_api.suggest",
    "plot_actual_vs_expected": "_api.suggest",
    "model_interactions": "_api.review",
}


def __getattr__(name: str) -> object:
    if name in _HOMES:
        return getattr(_import_module(f"interplay.{_HOMES[name]}"), name)
    if name in __all__:
        return _import_module(f"interplay.{name}")
    raise AttributeError(f"module 'interplay' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__

"""The only classes that a model file can name."""

from interplay._models.additive.estimators import InteractionClassifier, InteractionRegressor
from interplay._models.discretizer import Discretizer
from interplay._models.hint import HintClassifier
from interplay._models.naive_bayes import NaiveBayesClassifier
from interplay._models.resolver.estimator import InteractionResolver
from interplay._models.selector import InteractionSelector
from interplay._models.tree_augmented import TreeAugmentedClassifier

# Each has a saved file in tests/fixtures/models. To drop or rename one takes a migration.
_CLASSES = (
    Discretizer,
    HintClassifier,
    InteractionClassifier,
    InteractionRegressor,
    InteractionResolver,
    InteractionSelector,
    NaiveBayesClassifier,
    TreeAugmentedClassifier,
)
ESTIMATORS: dict[str, type] = {kind.__name__: kind for kind in _CLASSES}

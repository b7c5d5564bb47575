"""The only classes that a model file can name."""

import interplay

# A name stays here for ever, and has a saved file in tests/fixtures/models.
ESTIMATORS = (
    "Discretizer",
    "HintClassifier",
    "InteractionResolver",
    "InteractionSelector",
    "NaiveBayesClassifier",
    "TreeAugmentedClassifier",
)


def is_registered(model: object) -> bool:
    """A subclass is not: it would come back as its parent."""
    name = type(model).__name__
    return name in ESTIMATORS and type(model) is getattr(interplay, name)

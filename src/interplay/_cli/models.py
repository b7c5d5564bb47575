"""The models that ``fit`` and ``evaluate`` offer. The first is the default of ``fit``."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import interplay
from interplay._errors import InputError

if TYPE_CHECKING:
    from interplay._cli.examples import Examples


class _Model(NamedTuple):
    meaning: str
    build: Callable[..., Any]  # takes the encoding options that the user gave


def _resolved(**options: Any) -> Any:
    from sklearn.pipeline import Pipeline

    return Pipeline(
        [("resolve", interplay.InteractionResolver(**options)), ("vote", interplay.NaiveBayesClassifier())]
    )


MODELS = {
    "resolved": _Model("naive Bayes with interacting columns joined", _resolved),
    "naive-bayes": _Model("naive Bayes", lambda **options: interplay.NaiveBayesClassifier(**options)),
    "tan": _Model(
        "tree-augmented naive Bayes", lambda **options: interplay.TreeAugmentedClassifier(**options)
    ),
    "hint": _Model("function decomposition", lambda **options: interplay.HintClassifier(**options)),
}
DEFAULT = next(iter(MODELS))
CHOICES = ", ".join(f"{name} ({model.meaning})" for name, model in MODELS.items())


def check_names(names: Sequence[str]) -> None:
    for name in names:
        if name not in MODELS:
            raise InputError(f"--model cannot be {name!r}. Choose among {', '.join(MODELS)}.")


def fitted(name: str, examples: "Examples") -> Any:
    model = MODELS[name].build(**examples.options)
    keywords = [f"{step}__sample_weight" for step, _ in getattr(model, "steps", ())] or ["sample_weight"]
    return model.fit(examples.table, examples.labels, **dict.fromkeys(keywords, examples.frequencies))

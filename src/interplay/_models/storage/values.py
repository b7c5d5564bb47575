"""Estimators and their values as strict JSON, and back. What JSON lacks becomes ``{"$kind": content}``."""

import datetime
import math
from collections.abc import Mapping, Set
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from interplay._errors import InputError
from interplay._models.additive.estimators import InteractionClassifier, InteractionRegressor
from interplay._models.discretizer import Discretizer
from interplay._models.hint import HintClassifier
from interplay._models.naive_bayes import NaiveBayesClassifier
from interplay._models.resolver.estimator import InteractionResolver
from interplay._models.selector import InteractionSelector
from interplay._models.storage.migrations import MIGRATIONS, Record
from interplay._models.switch.estimator import SwitchClassifier
from interplay._models.term import InteractionTerm
from interplay._models.tree_augmented import TreeAugmentedClassifier

# The only classes that a file can name. Each has a saved file in tests/fixtures/models, and to drop or
# rename one takes a migration.
_CLASSES = (
    Discretizer,
    HintClassifier,
    InteractionClassifier,
    InteractionRegressor,
    InteractionResolver,
    InteractionSelector,
    InteractionTerm,
    NaiveBayesClassifier,
    SwitchClassifier,
    TreeAugmentedClassifier,
)
ESTIMATORS: dict[str, type] = {kind.__name__: kind for kind in _CLASSES}


def current_version() -> int:
    return len(MIGRATIONS) + 1


class UnknownPartError(Exception):
    """A sound file names something that this release lacks."""


def encode(value: Any, where: str, *, tuples: bool = True) -> Any:
    """`where` names the value in a refusal. Without `tuples`, they become lists."""

    def inner(part: Any) -> Any:
        return encode(part, where, tuples=tuples)

    if value is pd.NaT:  # It passes for a datetime, but cannot be read back as one.
        return None
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "mM":
        value = value.astype(f"{value.dtype.kind}8[us]")  # `tolist` turns nanoseconds into bare integers.
    if isinstance(value, np.ndarray | np.generic | pd.Index | pd.Series):
        return inner(value.tolist()) if not isinstance(value, np.longdouble) else inner(float(value))
    if isinstance(value, float):
        return value if math.isfinite(value) else {"$float": str(value)}
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, list | tuple | range):
        parts = [inner(part) for part in value]
        return {"$tuple": parts} if tuples and isinstance(value, tuple) else parts
    if isinstance(value, Mapping):
        if all(isinstance(key, str) and not key.startswith("$") for key in value):
            return {key: inner(part) for key, part in value.items()}
        return {"$dict": [[encode(key, where), inner(part)] for key, part in value.items()]}
    if isinstance(value, Set):
        return {"$set": [encode(part, where) for part in sorted(value, key=repr)]}
    if isinstance(value, datetime.date):
        return {"$datetime" if isinstance(value, datetime.datetime) else "$date": value.isoformat()}
    if is_model(value):
        return {"$model": model_record(value)}
    raise InputError(
        f"Cannot save {where}, which holds a {type(value).__name__}. A file holds only plain values and "
        "interplay's own estimators. Replace it, as with set_params, and save again."
    )


def is_model(value: object) -> bool:
    """A subclass is none: it would come back as its parent."""
    return type(value) in (Pipeline, *ESTIMATORS.values())


def model_record(model: Any) -> Record:
    kind = type(model).__name__
    if isinstance(model, Pipeline):
        parameters, state = {"steps": model.steps, "verbose": model.verbose}, None
    else:
        parameters = model.get_params(deep=False)
        state = model._state() if model.__sklearn_is_fitted__() else None
    return {
        "class": kind,
        "parameters": {name: encode(value, f"{kind}'s {name}") for name, value in parameters.items()},
        "state": encode(state, f"what {kind} has learned", tuples=False),
        "output": getattr(model, "_sklearn_output_config", {}).get("transform"),
    }


def decode(value: Any, version: int) -> Any:
    if isinstance(value, list):
        return [decode(part, version) for part in value]
    if not isinstance(value, dict):
        return value
    parts = {key: decode(part, version) for key, part in value.items()}
    kind = next(iter(parts), "")
    if not kind.startswith("$"):
        return parts
    if kind == "$model":
        return _model(parts[kind], version)
    if kind not in _READERS:
        raise UnknownPartError(f"a value of the kind {kind!r:.60}")
    return _READERS[kind](parts[kind])


_READERS: dict[str, Any] = {
    "$float": float,
    "$tuple": tuple,
    "$dict": dict,
    "$set": set,
    "$date": datetime.date.fromisoformat,
    "$datetime": datetime.datetime.fromisoformat,
}


def _model(record: Record, version: int) -> Any:
    for migrate in MIGRATIONS[version - 1 :]:
        record = migrate(record)
    name, parameters = record["class"], record["parameters"]
    if name == "Pipeline":
        return Pipeline(parameters["steps"], verbose=parameters["verbose"])
    if name not in ESTIMATORS:
        raise UnknownPartError(f"the estimator {name!r:.60}")
    model = ESTIMATORS[name]()
    if unknown := parameters.keys() - model.get_params(deep=False).keys():
        raise UnknownPartError(f"the parameter {min(unknown)!r:.60} of {name}")
    model.set_params(**parameters)
    if record["output"] is not None:
        model.set_output(transform=record["output"])
    return model if record["state"] is None else model._restore(record["state"])

"""The options of a call, as JSON values that a report can show."""

import math
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np


def describe_settings(**options: Any) -> dict[str, Any]:
    if not isinstance(options["holdout"], Real | None):
        options["holdout"] = "(later rows)"
    roles = ("frequency", "weight", "exposure", "offset", "prediction", "time", "covariates", "cluster_by")
    for name in roles:
        given = options[name]
        is_named = (
            isinstance(given, list | tuple | set)
            and len(given) < 1000
            and all(isinstance(one, str) for one in given)
        )
        if (
            not np.isscalar(given)
            and given is not None
            and not (is_named and name in ("prediction", "covariates"))
        ):
            options[name] = "(an array)"
    return {name: _plain(value) for name, value in options.items()}


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, Iterable):
        items = [_plain(item) for item in value]
        return sorted(items, key=str) if isinstance(value, set | frozenset) else items
    return str(value)

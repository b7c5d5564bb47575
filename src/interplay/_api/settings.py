"""The options of a call, as JSON values that a report can show."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np


def describe_settings(**options: Any) -> dict[str, Any]:
    for name in ("frequency", "weight"):
        if np.ndim(options[name]):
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

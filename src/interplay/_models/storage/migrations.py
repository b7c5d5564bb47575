"""How a saved estimator of each format version becomes one of the next."""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

# One estimator as a file holds it, with its values decoded: "class", "parameters", "state" and "output".
Record: TypeAlias = dict[str, Any]


def _to_version_2(record: Record) -> Record:
    """Version 2 has smooth terms, each term's figures, and more of how the rows and the cells were read."""
    state = record["state"]
    if not state:
        return record
    state = {"read_as": "", "people": None, "class_shift": [0]} | state
    for coder in filter(None, state["features"]["coders"]):
        notation = coder["notation"]
        # Two-digit years were read as POSIX does. Only the defaults could come without evidence.
        is_default = notation["decimal"] == "." and notation["day_first"]
        coder["notation"] = {"first_year": 1969, "proven": None if is_default else True} | notation
    if record["class"] in ("InteractionClassifier", "InteractionRegressor"):
        state |= {"power": None, "base_row": None, "cluster_by": None, "warnings": []}
        for term in state["terms"]:
            importance = float(np.average(np.abs(term["values"]).mean(axis=-1), weights=term["rows"]))
            term |= {"knots": [[] for _ in term["groups"]], "exposure": term["rows"], "relative": None}
            term |= {"importance": importance, "p": math.nan, "gain": math.nan}
    return record | {"state": state}


# The first turns a record of version 1 into one of version 2, and so on. Appending one raises the version.
MIGRATIONS: list[Callable[[Record], Record]] = [_to_version_2]

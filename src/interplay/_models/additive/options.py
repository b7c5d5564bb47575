"""Check the additive estimators' options, and say them in the positions of a fitted schema."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from interplay._checks import is_list, whole_number
from interplay._data.coders import UNSEEN, Coder, NominalCoder, NumericCoder
from interplay._data.table import Schema
from interplay._errors import InputError
from interplay._io import open_table
from interplay._models.additive.candidates import Constraints
from interplay._models.additive.grids import Reading
from interplay._models.additive.monotone import Direction
from interplay._models.additive.priors import Columns
from interplay._threads import available_threads

_USUAL_BANDS = 8


def constraints(schema: Schema, force: Any, forbid: Any, max_order: Any, max_terms: Any) -> Constraints:
    most = None if max_terms is None else whole_number("max_terms", max_terms, 0)
    forced, forbidden = _term_list(schema, force, "force"), _term_list(schema, forbid, "forbid")
    found = Constraints(whole_number("max_order", max_order, 1, 4), most, forced, forbidden)
    for columns in forced:
        names = tuple(schema.names[column] for column in columns)
        if not found.allows(columns):
            raise InputError(f"The term {names!r} is forced, but forbid or max_order rules it out. Drop one.")
        if not all(schema.coders[column] for column in columns):
            raise InputError(
                f"The term {names!r} is forced, but has a constant or an identifier in it. Drop it."
            )
    return found


def directions(schema: Schema, monotone: Any, outputs: int) -> dict[int, Direction]:
    found = {}
    for at, sign in _by_column(schema, monotone, "monotone", "1 or -1").items():
        name, coder = schema.names[at], schema.coders[at]
        if isinstance(sign, bool) or not isinstance(sign, Real) or sign not in (1, -1, 0):
            raise InputError(
                f"monotone has {sign!r:.60} for {name!r}. Give 1 for rising, or -1 for falling.",
                option="monotone",
            )
        if sign and outputs > 1:
            raise InputError(
                "monotone needs a number or two classes as its target, and this one has more.",
                option="monotone",
            )
        if sign and coder:
            found[at] = Direction(1 if sign == 1 else -1, _levels_in_order(name, coder))
    return found


def base_row(schema: Schema, base: Any) -> dict[int, Reading]:
    found = {}
    for at, value in _by_column(schema, base, "base", "a level").items():
        name, coder = schema.names[at], schema.coders[at]
        if coder:
            column = open_table(pd.DataFrame({name: [value]})).column(0, keep_spelling=True)
            codes = np.array([UNSEEN], np.uint16)
            with suppress(InputError):  # Its message is about a table's cell.
                codes = coder.recognize(column) if isinstance(coder, NominalCoder) else coder.encode(column)
            if codes[0] == UNSEEN:
                raise InputError(
                    f"base has {value!r:.60} for {name!r}, which is no level of it. Give one such as "
                    f"{coder.labels()[:8]}.",
                    option="base",
                )
            found[at] = Reading.of(coder, column, codes)
    return found


def most_bands(bands: Any) -> int:
    if bands is None or isinstance(bands, bool):
        return _USUAL_BANDS if bands else 0
    return whole_number("bands", bands, 2)


def threads(n_jobs: Any) -> int:
    """As in scikit-learn, -1 is all, and -2 all but one."""
    if n_jobs is None:
        return 1
    if isinstance(n_jobs, bool) or not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise InputError(
            f"n_jobs is {n_jobs!r:.60}. Give a number of threads, or -1 for all.", option="n_jobs"
        )
    return max(int(n_jobs) + (available_threads() + 1 if n_jobs < 0 else 0), 1)


def positions(schema: Schema, columns: Iterable[Any], option: str) -> Columns:
    return tuple(sorted({schema.position(column, option) for column in columns}))


def _term_list(schema: Schema, terms: Any, option: str) -> tuple[Columns, ...]:
    if isinstance(terms, tuple) and len(terms) > 1 and not any(map(is_list, terms)):
        raise InputError(f"{option} is {terms!r}. For one term of these columns, give [{terms!r}].")
    if isinstance(terms, pd.DataFrame):  # Its column names would pass for terms.
        raise InputError(f"{option} is a frame. Give a list of terms, such as [('a', 'b')].", option=option)
    listed = () if terms is None else terms if is_list(terms) else [terms]
    each = (one if is_list(one) else [one] for one in listed)
    return tuple(sorted({positions(schema, one, option) for one in each} - {()}))


def _by_column(schema: Schema, given: Any, option: str, what: str) -> dict[int, Any]:
    if not isinstance(given, Mapping | None):
        raise InputError(
            f"{option} is {given!r:.60}. Give a dictionary from a column's name to {what}.", option=option
        )
    return {schema.position(name, option): value for name, value in (given or {}).items()}


def _levels_in_order(name: str, coder: Coder) -> int:
    if isinstance(coder, NumericCoder):
        return len(coder.bins)
    if coder.values in (("False", "True"), ("0", "1")):
        return 2
    raise InputError(
        f"monotone names {name!r}, whose levels have no order. Give it as numbers, or leave it out.",
        option="monotone",
    )

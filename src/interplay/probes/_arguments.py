"""What all probes share: reading their arguments, and the frame of their answer."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from interplay._arrays import Codes, Integers
from interplay._checks import is_list
from interplay._data.prepare import prepare
from interplay._data.rules import USUAL_LEVELS
from interplay._data.table import Table
from interplay._errors import InputError
from interplay._scan.tabulator import Tabulator
from interplay._threads import available_threads

_OPTIONS = ("ignore", "nominal", "numeric", "special", "bins", "max_levels", "frequency")
_MOST_PAIRS = 500_000
_MOST_HELD_CELLS = 1 << 28


def tabulated(data: Any, target: Any, options: Mapping[str, Any]) -> Tabulator:
    for name in options:
        if name not in _OPTIONS:
            raise InputError(f"This probe has no option {name!r}. All probes take {', '.join(_OPTIONS)}.")
    threads = available_threads()
    table, response, _ = prepare(
        data, target, missing="level", threads=threads, **{"max_levels": USUAL_LEVELS, **options}
    )
    return Tabulator(table, response, threads)


def read_pairs(data: Any, target: Any, pairs: Any, options: Mapping[str, Any]) -> tuple[Tabulator, Integers]:
    tabulator = tabulated(data, target, options)
    if pairs is None:
        return tabulator, _all_pairs(tabulator)
    return tabulator, np.array(chosen_groups(tabulator, pairs, "pairs", 2), np.int64)


def _all_pairs(tabulator: Tabulator) -> Integers:
    columns = len(tabulator.names)
    if columns < 2:
        raise InputError(
            f"Only column {tabulator.names[0]!r} can be analyzed. Give a table with two or more."
        )
    if columns * (columns - 1) // 2 > _MOST_PAIRS:
        raise InputError(
            f"{columns:,} columns make more than {_MOST_PAIRS:,} pairs. List the pairs to score: the pairs "
            "frame of analyze will do."
        )
    return np.column_stack(np.triu_indices(columns, 1)).astype(np.int64)


def chosen_groups(tabulator: Tabulator, groups: Any, option: str, largest: int) -> list[tuple[int, ...]]:
    """Each group once, with its columns in the input's order."""
    if groups is None:
        return [tuple(pair) for pair in _all_pairs(tabulator).tolist()]
    if isinstance(groups, pd.DataFrame) and {"a", "b"} <= set(groups.columns):
        names = groups[[name for name in "abc" if name in groups]].to_numpy()
        others = groups["others"] if "others" in groups else [()] * len(groups)
        groups = [(*first, *rest) for first, rest in zip(names, others, strict=True)]
    chosen = set()
    groups = list(groups) if isinstance(groups, Iterator) else groups
    for group in groups if is_list(groups) else [groups]:
        columns = [tabulator.position(name) for name in group] if is_list(group) else []
        if not 2 <= len(columns) <= largest or len(set(columns)) < len(columns):
            size = "two" if largest == 2 else f"2 to {largest}"
            raise InputError(
                f"{option} holds {group!r:.80}. Give a list of {size} different names each, as [('a', 'b')]."
            )
        chosen.add(tuple(sorted(columns)))
    if not chosen:
        raise InputError(f"{option} is empty. Give at least one pair of names, or leave it out.")
    return sorted(chosen)


def different_columns(tabulator: Tabulator, *names: Any) -> list[int]:
    columns = [tabulator.position(name) for name in names]
    if len(set(columns)) < len(columns):
        raise InputError(f"The columns {names!r} repeat a name. Give different ones.")
    return columns


def held_codes(table: Table) -> Codes:
    """All codes at once, for the probes that need more than a pair's own table."""
    columns = len(table.schema.names)
    if table.rows * columns > _MOST_HELD_CELLS:
        raise InputError(
            f"This probe holds the table in memory, and {table.rows:,} rows of {columns:,} columns pass its "
            f"limit of {_MOST_HELD_CELLS:,} cells. Give a sample of the rows, or ignore some columns."
        )
    return table.codes()


def pair_frame(tabulator: Tabulator, pairs: Integers, **columns: Any) -> pd.DataFrame:
    """Highest `score` first, where there is one. Scores that differ by rounding alone tie, and go by name."""
    frame = pd.DataFrame({"a": tabulator.names[pairs[:, 0]], "b": tabulator.names[pairs[:, 1]], **columns})
    ranks = np.sort(tabulator.name_rank[pairs], axis=1)
    scores = np.round(columns.get("score", np.zeros(len(pairs))), 12)
    return frame.iloc[np.lexsort((ranks[:, 1], ranks[:, 0], -scores))].reset_index(drop=True)

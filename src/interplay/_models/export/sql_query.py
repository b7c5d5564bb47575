"""One SELECT, built in stages that each name some expressions."""

import re
from collections.abc import Iterable, Sequence
from itertools import zip_longest

from interplay._errors import InputError
from interplay._models.export.sql_cells import DIALECTS, Stage, quoted_name

# A subquery with an OFFSET is not merged into its parent, which would repeat each expression at each use.
_FENCE = f"LIMIT {10**18} OFFSET 0"
_MOST_COLUMNS = 1664  # PostgreSQL's limit. SQLite's is 2,000.
_READ_AT_ONCE = 64  # columns, each of which takes several while it is read
_NAME = re.compile(r"\b[a-z]+(?:_\w+)?\b")


class Query:
    """Each stage selects from the one before, and only what a later one uses.

    The stages are listed, since SQLite's parser has no room to nest them.
    """

    def __init__(
        self, table: str | Sequence[str], keep: str | Sequence[str], dialect: str, *, typed: bool
    ) -> None:
        table, keep = ([names] if isinstance(names, str) else list(names) for names in (table, keep))
        if not table or not all(isinstance(name, str) and name for name in (*table, *keep)):
            raise InputError(f"The table is {table!r} and keep is {keep!r}. Give names, none of them empty.")
        if not isinstance(dialect, str) or dialect not in DIALECTS:
            choices = ", ".join(map(repr, DIALECTS))
            raise InputError(f"dialect is {dialect!r}. Give one of {choices}.", option="dialect")
        self.dialect, self.typed, self._table = DIALECTS[dialect], typed, table
        self._cells: dict[str, str] = {}
        self._stages: list[Stage] = []
        self._kept = [(name, self.cell(name)) for name in keep]

    def cell(self, name: str) -> str:
        """What the stages call a column of the table."""
        return self._cells.setdefault(name, f"cell_{len(self._cells)}")

    def select(self, columns: Iterable[tuple[str, str]]) -> None:
        self._stages.append(dict(columns))

    def read(self, columns: Sequence[Sequence[Stage]]) -> None:
        """Take the stages of several columns side by side."""
        for start in range(0, len(columns), _READ_AT_ONCE):
            for stages in zip_longest(*columns[start : start + _READ_AT_ONCE]):
                self.select(named for stage in stages if stage for named in stage.items())

    def text(self, results: Iterable[tuple[str, str]], others: Iterable[str] = ()) -> str:
        """`others` are further columns that the table is known to have."""
        self._check_names(others)
        results = [*self._kept, *results]
        # Unqualified, the quoted name of an absent column would be a string to SQLite, and not an error.
        cells = {alias: f"source.{quoted_name(name)}" for name, alias in self._cells.items()}
        source, listed = f"{'.'.join(map(quoted_name, self._table))} AS source", list[str]()
        prefix = "step" if self._table[-1].lower().startswith("stage") else "stage"  # It must not hide it.
        for columns in _needed([cells, *self._stages], [value for _, value in results]):
            name = f"{prefix}_{len(listed) + 1}"
            listed.append(f"{name} AS (\nSELECT\n  {_listed(columns)}\nFROM {source}\n{_FENCE}\n)")
            source = name
        final = _listed([f"{value} AS {quoted_name(name)}" for name, value in results])
        stages = ",\n".join(listed)
        return f"SELECT\n  {final}\nFROM (\nWITH {stages}\nSELECT * FROM {source}\n) AS scored"

    def _check_names(self, others: Iterable[str]) -> None:
        if "" in self._cells:
            raise InputError("A column has an empty name, which SQL cannot. Name it and fit again.")
        used = {name.encode().lower(): name for name in self._cells if self.dialect.ignores_case}
        for name in (*self._cells, *others):
            if (twin := used.get(name.encode().lower(), name)) != name:
                raise InputError(
                    f"The columns {name!r:.60} and {twin!r:.60} differ only in letter case, so SQLite and "
                    "DuckDB take them for one. Rename one and fit again."
                )


def _needed(stages: Sequence[Stage], results: Sequence[str]) -> list[list[str]]:
    """What each stage lists: those of its own and of earlier names that are used after it."""
    wanted, lists = set(_NAME.findall(" ".join(results))), []
    for place in reversed(range(len(stages))):
        own = {name: value for name, value in stages[place].items() if name in wanted}
        if own or not place:
            carried = [name for earlier in stages[:place] for name in earlier if name in wanted]
            lists.append([*carried, *(f"{value} AS {name}" for name, value in own.items())])
            wanted.update(_NAME.findall(" ".join(own.values())))
    return lists[::-1]


def _listed(items: Sequence[str]) -> str:
    if len(items) > _MOST_COLUMNS:
        raise InputError(
            f"The query would need {len(items):,} columns at once, and databases allow {_MOST_COLUMNS:,}. "
            "Fit with fewer columns or classes, or export the look-up tables."
        )
    return ",\n  ".join(items or ["1 AS one"])

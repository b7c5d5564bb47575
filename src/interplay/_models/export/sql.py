"""The model as one SELECT, in stages: read the cells, find their levels, add the terms, invert the link."""

from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np

from interplay._arrays import Floats, Integers
from interplay._data.coders import Coder
from interplay._errors import InputError
from interplay._models.additive.terms import Term
from interplay._models.export.sql_levels import NO_LEVEL, level_of, literal, number_in, quoted_name, readings
from interplay._models.export.views import Parts

# SQLite refuses expressions over 1,000 deep, and parentheses about 30 deep.
_MOST_ADDENDS, _MOST_RIVALS = 64, 32
# A subquery with an OFFSET is not merged into its parent, which would repeat each expression at each use.
_FENCE = f"LIMIT {10**18} OFFSET 0"
_LARGEST_LOG = 700.0  # Some databases refuse to underflow.
_TIE = 1e-12


class _Query:
    """Each stage selects from the one before, and passes on the `carried` columns."""

    def __init__(self, table: str) -> None:
        self.text, self.carried = "", list[str]()
        self._source = f"{table} AS source"

    def select(self, columns: Iterable[tuple[str, str]], *, carry: Iterable[str] = ()) -> None:
        items = [*self.carried, *carry, *(f"{expression} AS {name}" for name, expression in columns)]
        listed = ",\n  ".join(items or ["1 AS one"])
        self.text = f"SELECT\n  {listed}\nFROM {self._source}"
        self._source = f"(\n{self.text}\n{_FENCE}\n) AS stage"


def to_sql(parts: Parts, table: Sequence[str], keep: Sequence[str], known: Mapping[str, str | float]) -> str:
    """`known` has the offset and the exposure, where there are any: each a column's name or a number."""
    query = _Query(".".join(map(quoted_name, table)))
    used = {column for term in parts.terms for column in term.columns}
    coders = {at: coder for at, coder in enumerate(parts.schema.coders) if coder and at in used}
    kept = {f"kept_{place}": name for place, name in enumerate(keep)}
    passed = {alias: _cell(name) for alias, name in kept.items()}
    for role, own in known.items():
        passed[f"{role}_value"] = number_in(_cell(own)) if isinstance(own, str) else literal(float(own))
    cells = dict(passed)
    for at, coder in coders.items():
        cells[f"text_{at}"], cells[f"value_{at}"] = readings(coder, _cell(parts.schema.names[at]))
    query.select(cells.items())
    query.carried = list(passed)
    query.select(
        (f"level_{at}", level_of(coder, f"text_{at}", f"value_{at}")) for at, coder in coders.items()
    )
    query.select((f"score_{output}", _score(parts, output, known)) for output in range(len(parts.intercept)))
    query.carried = list(kept)
    results = _probabilities(query, parts) if parts.classes else [("prediction", _mean(parts))]
    query.carried = []
    query.select((quoted_name(name), value) for name, value in [*((n, a) for a, n in kept.items()), *results])
    return query.text


def term_sql(
    sides: Sequence[tuple[str, Coder, float | None]],
    groups: Integers,
    names: Sequence[str],
    table: Sequence[str],
    keep: Sequence[str],
) -> str:
    """The columns of an `InteractionTerm`. A side has a column's name, its coder, and a number's centre."""
    query, factors = _Query(".".join(map(quoted_name, table))), ""
    kept = {f"kept_{place}": name for place, name in enumerate(keep)}
    cells, levels = {alias: _cell(name) for alias, name in kept.items()}, {}
    for at, (name, coder, centre) in enumerate(sides):
        cells[f"text_{at}"], cells[f"value_{at}"] = readings(coder, _cell(name))
        levels[f"level_{at}"] = level_of(coder, f"text_{at}", f"value_{at}")
        if centre is not None:
            centred = f"value_{at} - ({literal(float(centre))})"
            levels[f"factor_{at}"] = f"CASE WHEN ABS(value_{at}) < 9e999 THEN {centred} ELSE 0e0 END"
            factors += f" * factor_{at}"
    query.select(cells.items())
    query.select(levels.items(), carry=kept)
    own, is_read = list(map(np.arange, groups.shape)), "level_0 IS NOT NULL AND level_1 IS NOT NULL"
    results = [
        (name, f"CASE WHEN {is_read} THEN {_joint((0, 1), own, 1.0 * (groups == group))}{factors} END")
        for group, name in enumerate(names, 1)
    ]
    query.select((quoted_name(name), value) for name, value in [*((n, a) for a, n in kept.items()), *results])
    return query.text


def checked_names(table: str | Sequence[str], keep: str | Sequence[str]) -> tuple[list[str], list[str]]:
    table, keep = ([names] if isinstance(names, str) else list(names) for names in (table, keep))
    if not table or not all(isinstance(name, str) and name for name in (*table, *keep)):
        raise InputError(f"The table is {table!r} and keep is {keep!r}. Give names, none of them empty.")
    return table, keep


def _cell(name: str) -> str:
    """Unqualified, the quoted name of an absent column would be a string to SQLite, and not an error."""
    return f"source.{quoted_name(name)}"


def _score(parts: Parts, output: int, known: Collection[str]) -> str:
    addends = [literal(float(parts.intercept[output])), *(_look_up(term, output) for term in parts.terms)]
    if "offset" in known:
        addends.append("offset_value")
    if "exposure" in known:
        addends.append("LN(CASE WHEN exposure_value > 0 THEN exposure_value END)")
    return _sum(addends, "\n    + ")


def _sum(addends: Sequence[str], plus: str = " + ") -> str:
    while len(addends) > _MOST_ADDENDS:
        addends = [f"({plus.join(chunk)})" for chunk in _chunks(addends, _MOST_ADDENDS)]
    return plus.join(addends)


def _chunks(items: Sequence[str], size: int) -> list[Sequence[str]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def _look_up(term: Term, output: int) -> str:
    values = term.values[..., output]
    if len(term.columns) > 1:
        return _joint(term.columns, term.groups, values)
    # There is no ELSE, so that a cell that cannot be read makes the prediction NULL.
    cases = [(NO_LEVEL, 0.0), *enumerate(values[term.groups[0]].tolist())]
    return f"CASE level_{term.columns[0]} {' '.join(f'WHEN {k} THEN {literal(v)}' for k, v in cases)} END"


def _joint(columns: Sequence[int], groups: Sequence[Integers], values: Floats) -> str:
    if not values.any():
        return "0e0"
    if not columns:
        return literal(float(values))
    cases = [
        f"WHEN {_in_group(f'level_{columns[0]}', np.flatnonzero(groups[0] == group).tolist())} "
        f"THEN {_joint(columns[1:], groups[1:], inner)}"
        for group, inner in enumerate(values)
        if inner.any()
    ]
    return f"CASE {' '.join(cases)} ELSE 0e0 END"


def _in_group(level: str, members: list[int]) -> str:
    if len(members) == 1:
        return f"{level} = {members[0]}"
    if members[-1] - members[0] == len(members) - 1:
        return f"{level} BETWEEN {members[0]} AND {members[-1]}"
    return f"{level} IN ({', '.join(map(str, members))})"


def _mean(parts: Parts) -> str:
    return "score_0" if parts.family.scale == "identity" else f"EXP({_clipped('score_0')})"


def _clipped(score: str) -> str:
    most = literal(_LARGEST_LOG)
    return f"CASE WHEN {score} < -{most} THEN -{most} WHEN {score} > {most} THEN {most} ELSE {score} END"


def _probabilities(query: _Query, parts: Parts) -> list[tuple[str, str]]:
    """The largest score is taken off before EXP, so that nothing overflows."""
    named = [f"score_{output}" for output in range(len(parts.intercept))]
    scores = rivals = named if len(named) > 1 else ["0e0", *named]
    while len(rivals) > 1:
        winners = [_largest(chunk) for chunk in _chunks(rivals, _MOST_RIVALS)]
        rivals = [f"best_{place}_of_{len(winners)}" for place in range(len(winners))]
        query.select(zip(rivals, winners, strict=True), carry=named)
    odds = [f"odds_{place}" for place in range(len(scores))]
    query.select(
        (name, f"EXP({_clipped(f'{s} - {rivals[0]}')})") for name, s in zip(odds, scores, strict=True)
    )
    query.select([("total", _sum(odds))], carry=odds)
    labelled = list(zip(odds, parts.classes, strict=True))
    choices = " ".join(f"WHEN {name} > {literal(1 - _TIE)} THEN {literal(label)}" for name, label in labelled)
    return [
        ("prediction", f"CASE {choices} END"),
        *((f"p_{label}", f"{name} / total") for name, label in labelled),
    ]


def _largest(rivals: Sequence[str]) -> str:
    """SQLite calls it MAX, and other databases GREATEST."""
    cases = [
        f"WHEN {' AND '.join(f'{one} >= {other}' for other in rivals[place + 1 :])} THEN {one}"
        for place, one in enumerate(rivals[:-1])
    ]
    return f"CASE {' '.join(cases)} ELSE {rivals[-1]} END" if cases else rivals[0]

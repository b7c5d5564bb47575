"""Cut numeric columns for what they tell together with their partners (section 7.2.1 of the thesis).

The cuts minimise a description length: the labels' code length in each cell of each pair's grid, under
Jeffreys' prior, plus the cost of naming each cut. Given its partners' bins, a column's best cuts come
exactly from dynamic programming, so the columns take turns.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import gammaln

from interplay._arrays import Floats, Integers
from interplay._data.coders import NumericCoder
from interplay._data.fitting import fit_numeric
from interplay._data.prepare import encode_table
from interplay._data.response import Response
from interplay._data.rules import TableRules
from interplay._data.table import Schema, Table
from interplay._io.columns import Column
from interplay._io.tables import TypedTable
from interplay._models.base import with_bins
from interplay._models.counting import synergies
from interplay._scan.tabulator import Tabulator

_ALPHA = 0.05
_CANDIDATE_BINS, _FIRST_BINS = 100, 8
_MOST_PARTNERS, _MOST_ROUNDS = 3, 8


def cut_jointly(coarse: Table, response: Response, columns: Sequence[Column], rules: TableRules) -> Schema:
    """Find partners on the quantile bins of `coarse`, which encodes `columns`. Cut those without by MDL."""

    def cut(column: int, bins: int | set[float]) -> NumericCoder:
        own = replace(rules.of(column), bins=bins if isinstance(bins, int) else tuple(sorted(bins)))
        return fit_numeric(names[column], response.summary(columns[column]), own)

    names, raw = coarse.schema.names, TypedTable(columns, response.rows)
    by_mdl, rows = with_bins(rules, "mdl"), replace(response, kept=None)
    alone = encode_table(raw, np.arange(len(names)), by_mdl, rows).in_place(names)
    coders, codes = list(alone.schema.coders), alone.codes().astype(np.uint16)
    partners = _partners(coarse, response)
    free: dict[int, NumericCoder] = {}
    for column in partners:
        if isinstance(coder := coders[column], NumericCoder) and coder.binned:
            coders[column] = free[column] = cut(column, {*cut(column, _CANDIDATE_BINS).cuts, *coder.cuts})
            codes[column] = free[column].encode(columns[column])
    fine = Tabulator(replace(alone, schema=Schema.of(names, coders), stored=codes), response)
    for column, firsts in _coordinate_descent(fine, partners, free, rules.default.max_levels).items():
        cuts = {free[column].cuts[first - 1] for first in firsts[1:]}
        coders[column] = cut(column, cuts) if cuts else alone.schema.coders[column]
    return Schema.of(names, coders)


def _partners(table: Table, response: Response) -> dict[int, list[int]]:
    partners = defaultdict(list)
    for a, b, _ in synergies(table, response, _ALPHA):
        partners[a].append(b)
        partners[b].append(a)
    return {column: others[:_MOST_PARTNERS] for column, others in partners.items()}


def _coordinate_descent(
    fine: Tabulator, partners: dict[int, list[int]], free: dict[int, NumericCoder], most: int
) -> dict[int, list[int]]:
    """For each free column, the first fine bin of each of its bins."""
    counter, levels = fine.counter, fine.levels
    sizes = {column: len(free[column].bins) for column in sorted(free, key=fine.names.__getitem__)}
    tables = {(a, b): counter.tables(np.array([[a, b]])).table(0) for a in sizes for b in partners[a]}
    firsts = {
        a: sorted({size * step // _FIRST_BINS for step in range(_FIRST_BINS)}) for a, size in sizes.items()
    }

    def against(a: int, b: int) -> Floats:
        # Special and missing levels, and all levels of a column that is not free, stay apart.
        starts = [*firsts.get(b, ()), *range(sizes.get(b, 0), levels[b])]
        return np.add.reduceat(tables[a, b][: sizes[a]], starts, axis=1)

    for _ in range(_MOST_ROUNDS):
        before = dict(firsts)
        for a in sizes:
            firsts[a] = best_bins(np.concatenate([against(a, b) for b in partners[a]], axis=1), most)
        if firsts == before:
            break
    return firsts


def best_bins(counts: Floats, most: int) -> list[int]:
    """Merge the first axis of (fine bins, partners' levels, classes) into at most `most` runs."""
    size, half = len(counts), counts.shape[2] / 2
    below = np.concatenate([np.zeros_like(counts[:1]), counts.cumsum(axis=0)])
    lengths = np.full((size + 1, size + 1), np.inf)  # [stop, start], in nats
    for stop in range(1, size + 1):
        run = below[stop] - below[:stop]
        cells = (
            gammaln(run.sum(axis=2) + half) - gammaln(half) - (gammaln(run + 0.5) - gammaln(0.5)).sum(axis=2)
        )
        lengths[stop, :stop] = cells.sum(axis=1) + np.log(size)
    reach, totals = np.append(0.0, np.full(size, np.inf)), []
    choices: list[Integers] = []
    for _ in range(min(most, size)):
        options = (lengths + reach).round(6)
        choices.append(options.argmin(axis=1))
        reach = options.min(axis=1)
        totals.append(reach[size])
    firsts = [size]
    for choice in reversed(choices[: int(np.argmin(totals)) + 1]):
        firsts.append(int(choice[firsts[-1]]))
    return firsts[:0:-1]

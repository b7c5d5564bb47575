"""Where the SNPs of a pair lie, how closely they are linked, and a warning where that can mislead."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from interplay._arrays import Floats, Integers
from interplay._data.table import Notice
from interplay._scan.tabulator import Tabulator
from interplay._stats.information import ratio

CLOSE = 1_000_000  # base pairs
_UNPLACED = "0"  # PLINK's unknown chromosome
_WHY = "Linkage with one causal variant nearby can fake an interaction."


def with_linkage(
    tabulator: Tabulator, pairs: pd.DataFrame, alpha: float
) -> tuple[pd.DataFrame, list[Notice]]:
    """Add positions and r-squared to the pairs of a fileset. Other pairs stay as they are."""
    loci = tabulator.table.loci
    if loci is None:
        return pairs, []
    names = pd.Index(tabulator.names, dtype=object)
    a, b = (names.get_indexer(pd.Index(pairs[side], dtype=object)) for side in "ab")
    members = np.column_stack([a, b]).astype(np.int64)
    pairs = pairs.assign(
        chromosome_a=loci.chromosomes[a],
        position_a=loci.positions[a],
        chromosome_b=loci.chromosomes[b],
        position_b=loci.positions[b],
        r_squared=r_squared(tabulator, members),
    )
    return pairs, list(_close_pairs(pairs, alpha))


def r_squared(tabulator: Tabulator, pairs: Integers) -> Floats:
    """The squared correlation of allele counts, among the people who have both calls."""
    return np.concatenate([_r_squared(tabulator, pairs[part]) for part in tabulator.in_chunks(pairs, 4)])


def _r_squared(tabulator: Tabulator, members: Integers) -> Floats:
    """Levels stand in for allele counts. They differ only where a SNP has two genotypes, and linearly."""
    if not len(members):
        return np.empty(0)
    tables = tabulator.counter.tables(members).summed(2)
    tables.empty_last_levels(tabulator.table.schema.has_missing[members])
    cell = np.arange(len(tables.cells)) - np.repeat(tables.starts[:-1], tables.sizes)
    a, b = np.divmod(cell, np.repeat(tables.shapes[:, 1], tables.sizes))

    def centred(levels: Integers) -> Floats:
        mean = ratio(tables.sums(tables.cells * levels), tables.sums(tables.cells))
        # Rounding leaves a SNP that is constant among these people no spread at all.
        return np.asarray(levels - np.repeat(mean.round(12), tables.sizes))

    x, y = centred(a), centred(b)
    xx, xy, yy = (tables.sums(tables.cells * product) for product in (x * x, x * y, y * y))
    return np.minimum(ratio(xy**2, xx * yy), 1.0)


def _close_pairs(pairs: pd.DataFrame, alpha: float) -> Iterator[Notice]:
    """Warn of each close pair that is a finding or a synergy."""
    pairs = pairs[(pairs["kind"] == "synergy") | (pairs["nonadditive_q"] <= alpha)]
    for pair in pairs.to_dict("records"):
        distance = abs(pair["position_a"] - pair["position_b"])
        is_placed = pair["chromosome_a"] != _UNPLACED and pair["position_a"] and pair["position_b"]
        if not is_placed or pair["chromosome_a"] != pair["chromosome_b"] or distance > CLOSE:
            continue
        yield Notice(
            "linkage",
            (pair["a"], pair["b"]),
            f"{pair['a']!r} and {pair['b']!r} lie {distance:,} base pairs apart on chromosome "
            f"{pair['chromosome_a']} (r-squared {pair['r_squared']:.2f}). {_WHY}",
        )

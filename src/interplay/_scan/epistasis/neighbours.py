"""Which SNPs are in linkage, as the genotypes themselves show it. Distance alone decides nothing."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from interplay._arrays import Flags, Floats, Integers
from interplay._scan.adjusted.terms import Columns
from interplay._scan.epistasis.calls import Calls, evenly, orthonormal
from interplay._scan.linkage import CLOSE

_PEOPLE = 1500  # So many tell an r-squared well enough.
_FEWEST_CONTROLS = 100
_BLOCK, _BLOCKS_AROUND = 256, 2  # SNPs. Neighbours are sought among at least 512 on each side.
_LINKED, _SURELY = 0.05, 25  # an r-squared, and its chi-square
_LINKED_ANYWHERE = 0.2  # One of the two is then mapped to the wrong place.
_COPY, _NEAREST = 0.9, 6
_ADJACENT_BASES, _ADJACENT_SNPS, _TELLS = 250_000, 5, 10.8  # the last a chi-square
_FAINT = 0.01  # a product of two r-squared


class Region(NamedTuple):
    snps: list[int]  # those in linkage with one SNP, itself included, the closest first
    members: frozenset[int]
    reach: int  # base pairs to the furthest


class Linkage:
    """Correlations are taken beside the `design` of the covariates, which leave the `residuals`.

    Where cases are sought out, an interaction itself correlates its SNPs. So linkage must show among the
    `controls` too, if there are any.
    """

    def __init__(self, calls: Calls, design: Floats, residuals: Floats, controls: Flags) -> None:
        self._calls, self._design, self._residuals, self._controls = calls, design, residuals, controls
        self._contigs, self._positions = calls.contig_numbers, calls.loci.positions
        self._least = float(np.clip(_SURELY / calls.people, _LINKED, _COPY))
        self._block = lru_cache(32)(self._make_block)
        self._own = lru_cache(4096)(self._make_own)
        self.region = lru_cache(4096)(self._make_region)

    def r_squared(self, a: int, b: int) -> float:
        return float(self._squares(self._own(a)[None], self._own(b))[0])

    def are_linked(self, a: int, b: int) -> bool:
        """Whether both could tag one variant: they share a neighbour, or their regions all but touch."""
        if self._contigs[a] != self._contigs[b]:
            return self.r_squared(a, b) >= max(_LINKED_ANYWHERE, self._least)
        if abs(self._calls.ranks[a] - self._calls.ranks[b]) > 2 * (_BLOCKS_AROUND + 1) * _BLOCK:
            return self.r_squared(a, b) >= self._least
        first, second = self.region(a), self.region(b)
        reach = min(2 * (first.reach + second.reach), CLOSE)
        return not first.members.isdisjoint(second.members) or self._distance(a, b) < reach

    def confounds(self, a: int, b: int) -> bool:
        """Whether one untyped variant on a haplotype of the two would look like their interaction.

        Such a variant need not correlate them. But then both tell of the trait, and they lie close by.
        """
        if self.are_linked(a, b):
            return True
        if (distance := self._distance(a, b)) > CLOSE:
            return False
        between = abs(self._calls.ranks[a] - self._calls.ranks[b]) - 1
        is_adjacent = distance <= _ADJACENT_BASES and between <= _ADJACENT_SNPS
        return bool(is_adjacent or self.region(a).reach or self.region(b).reach) and self._tell(a, b)

    def tag_alike(self, pair: Columns, other: Columns) -> bool:
        """Whether they lie in the same two regions."""
        return any(all(map(self.are_linked, pair, order)) for order in (other, other[::-1]))

    def likest(self, pair: Columns, others: Sequence[Columns]) -> Columns | None:
        """Of `others`, the one whose product is most like this pair's, if any is like it at all."""

        def likeness(other: Columns) -> float:
            alike = max(np.prod(list(map(self.r_squared, pair, order))) for order in (other, other[::-1]))
            return float(alike + self.tag_alike(pair, other))

        best = max(others, key=likeness, default=None)
        return best if best is not None and likeness(best) >= _FAINT else None

    def pruned(self, snps: Sequence[int], most: float | None = None) -> list[int]:
        """Each SNP that has at most this r-squared with all those kept before it."""
        vectors = np.array(list(map(self._own, snps)))
        is_left, kept = np.ones(len(snps), np.bool_), []
        for at, snp in enumerate(snps):
            if is_left[at]:
                kept.append(snp)
                is_left &= self._squares(vectors, vectors[at]) < (most or self._least)
        return kept

    def nearest(self, a: int, b: int) -> Integers:
        """The neighbours in closest linkage with each, less those that copy another."""
        found = (
            self.pruned(self.region(snp).snps[: 10 * _NEAREST], _COPY)[1 : 1 + _NEAREST] for snp in (a, b)
        )
        return np.array(sorted(set().union(*found) - {a, b}), np.int64)

    def _distance(self, a: int, b: int) -> float:
        """To PLINK, chromosome 0 and position 0 are unknown."""
        is_placed = self._calls.loci.contigs[a] != "0" and self._positions[a] and self._positions[b]
        is_known = is_placed and self._contigs[a] == self._contigs[b]
        return float(abs(self._positions[a] - self._positions[b])) if is_known else np.inf

    def _tell(self, a: int, b: int) -> bool:
        left = self._calls.adjusted(np.array([a, b]), orthonormal(self._design))
        return bool(((left @ self._residuals) ** 2 >= _TELLS * np.mean(self._residuals**2)).all())

    @cached_property
    def _samples(self) -> list[tuple[Integers, Floats]]:
        """People chosen by their genotypes, so that the order of the .fam decides nothing."""
        calls = self._calls
        keys = np.lexsort(calls.codes[calls.order[:: len(calls.order) // 32 + 1]])
        groups = [keys, keys[self._controls[keys]]] if self._controls.sum() >= _FEWEST_CONTROLS else [keys]
        samples = (np.sort(evenly(group, _PEOPLE)) for group in groups)
        return [(people, orthonormal(self._design[people])) for people in samples]

    def _adjusted(self, snps: Integers) -> NDArray[np.float32]:
        """The samples lie side by side."""
        return np.hstack([self._calls.adjusted(snps, basis, people) for people, basis in self._samples])

    def _squares(self, others: NDArray[np.float32], own: NDArray[np.float32]) -> NDArray[np.float32]:
        """The least r-squared that any sample shows, and zero where their signs differ."""
        bounds = pairwise(np.cumsum([0, *(len(people) for people, _ in self._samples)]))
        each = np.array([others[:, a:b] @ own[a:b] for a, b in bounds])
        return np.asarray((each**2).min(axis=0) * (each[0] * each[-1] > 0))

    def _make_own(self, snp: int) -> NDArray[np.float32]:
        return np.asarray(self._adjusted(np.array([snp]))[0])

    def _make_block(self, contig: int, index: int) -> tuple[Integers, NDArray[np.float32]]:
        snps = self._calls.order[index * _BLOCK : (index + 1) * _BLOCK]
        snps = snps[self._contigs[snps] == contig]
        return snps, self._adjusted(snps)

    def _make_region(self, snp: int) -> Region:
        own = int(self._calls.ranks[snp]) // _BLOCK
        around = range(max(own - _BLOCKS_AROUND, 0), own + _BLOCKS_AROUND + 1)
        blocks = [self._block(int(self._contigs[snp]), index) for index in around]
        snps = np.concatenate([block[0] for block in blocks])
        squares = np.concatenate([self._squares(block[1], self._own(snp)) for block in blocks])
        squares[snps == snp] = 2
        linked = snps[np.argsort(-squares.round(4), kind="stable")[: (squares >= self._least).sum()]]
        reach = abs(self._positions[linked] - self._positions[snp]).max()
        return Region(linked.tolist(), frozenset(linked.tolist()), int(reach))

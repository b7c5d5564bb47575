"""A fileset's encoded calls as copies of the minor allele."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from interplay._arrays import Floats, Integers
from interplay._data.table import ALL_ROWS, NO_CALL, Table

_CALLS_AT_ONCE = 1 << 22


class Calls:
    def __init__(self, table: Table) -> None:
        assert table.loci is not None
        self.table, self.loci, self.codes = table, table.loci, table.codes()
        self.on_x = self.loci.contigs == "X"
        self.contig_numbers = np.unique(self.loci.contigs.astype(str), return_inverse=True)[1]
        # Along the genome, so that the order of the .bim decides nothing.
        self.order = np.lexsort((table.schema.name_rank, self.loci.positions, self.contig_numbers))
        self.ranks = np.argsort(self.order)

    @property
    def people(self) -> int:
        return int(self.codes.shape[1])

    def cells(self, a: int, b: int) -> NDArray[np.intp]:
        """Three times the copies at `a`, plus those at `b`. It is 9 where a call is missing."""
        first, second = (self.loci.copies[snp].astype(np.intp) for snp in (a, b))
        cells = np.where((first == NO_CALL)[:, None] | (second == NO_CALL), 9, 3 * first[:, None] + second)
        return np.asarray(cells.take(4 * self.codes[a] + self.codes[b]))

    def centred(self, snps: Integers, people: Integers | slice = ALL_ROWS) -> NDArray[np.float32]:
        """(SNPs, people): the copies less their mean, and zero for a missing call."""
        copies = self.loci.copies[snps]
        values = np.where(copies == NO_CALL, 0, copies - 2 * self.loci.frequencies[snps, None])
        codes = self.codes[snps][:, people]
        centred = np.empty(codes.shape, np.float32)
        for own, line, out in zip(values.astype(np.float32), codes, centred, strict=True):
            own.take(line, out=out, mode="clip")
        return centred

    def adjusted(
        self, snps: Integers, basis: Floats, people: Integers | slice = ALL_ROWS
    ) -> NDArray[np.float32]:
        """What an orthonormal `basis` leaves of the copies, at length one. Products are correlations."""
        left, narrow = self.centred(snps, people), basis.astype(np.float32)
        left -= (left @ narrow) @ narrow.T
        lengths = np.sqrt(np.einsum("ij,ij->i", left, left))
        left *= ((lengths > 0.01) / np.maximum(lengths, 0.01))[:, None]
        return left

    def autosomal(self, most: int) -> Integers:
        """SNPs spread evenly over the autosomes."""
        snps = self.order[~self.on_x[self.order]]
        return evenly(snps, most)

    def standardized(self, snps: Integers) -> Iterator[NDArray[np.float32]]:
        """Blocks of SNPs, each divided by its binomial deviation, as PLINK does for kinship."""
        step = max(_CALLS_AT_ONCE // self.people, 1)
        for block in np.split(snps, range(step, len(snps), step)):
            frequencies = self.loci.frequencies[block, None]
            yield np.divide(
                self.centred(block), np.sqrt(2 * frequencies * (1 - frequencies)), dtype=np.float32
            )


def evenly(items: Integers, most: int) -> Integers:
    return np.asarray(items[np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(int)])


def orthonormal(columns: Floats) -> Floats:
    """A basis of their span."""
    gram = columns.T @ columns
    scales = 1 / np.sqrt(np.maximum(gram.diagonal(), 1e-12 * gram.diagonal().max()))
    values, vectors = np.linalg.eigh(gram * scales * scales[:, None])
    kept = values > 1e-9 * values[-1]
    return np.asarray(columns @ (scales[:, None] * vectors[:, kept] / np.sqrt(values[kept])))

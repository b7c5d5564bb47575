"""Filter and encode the SNPs of a fileset, a block at a time, into one byte a call."""

from functools import partial
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from interplay._arrays import Flags, Floats, Integers
from interplay._data.coders import NominalCoder
from interplay._data.response import KeptRows
from interplay._data.rules import TableRules
from interplay._data.table import Lazy, Loci, Schema, Table
from interplay._errors import InputError
from interplay._io.plink.fileset import Fileset, GenotypeTable, genotype_names
from interplay._jit import tight_kernel
from interplay._progress import listener

_CALLS_AT_ONCE = 1 << 22
_READING = "genotypes: each is a level"


def _coder(alleles: NDArray[Any], occurs: Flags, snp: int) -> NominalCoder:
    """`occurs` is (SNPs, 4): none, one and two copies of the first allele, and no call."""
    spellings = compress(genotype_names(*alleles[snp]), occurs[snp])
    return NominalCoder(tuple(spellings), (), bool(occurs[snp, 3]), from_numbers=False)


def encode_genotypes(
    table: GenotypeTable, positions: Integers, rules: TableRules, rows: KeptRows, threads: int
) -> Table:
    """Encode the SNPs among the columns at `positions`. Phenotypes are not analyzed."""
    _refuse_numeric_rules(table, rules)
    snps = positions[positions < len(table.snps)]
    if not len(snps):
        raise InputError("There is no SNP to analyze. Ignore fewer.")
    people = slice(None) if rows.kept is None else np.flatnonzero(rows.kept[:])
    codes = np.empty((len(snps), rows.rows), np.uint8)  # Rows never written take no memory.
    counts = np.empty((len(snps), 4))  # of people with 0, 1 and 2 copies, and with no call
    faults = np.empty(len(snps), np.int64)
    step, done = max(1, _CALLS_AT_ONCE // rows.rows), 0
    for start in range(0, len(snps), step):
        block = slice(start, start + step)
        calls = table.calls(snps[block], people, threads)
        if rows.weights is None:
            _count(calls, counts[block])
        else:
            for at, found in enumerate((calls == 0, calls == 1, calls == 2, calls < 0)):
                counts[block, at] = found @ rows.weights[:]
        faults[block] = _faults(counts[block], table.fileset, rules.default.drop_missing)
        sound = np.flatnonzero(faults[block] < 0)
        _rank(calls, sound, counts[block] > 0, codes[done:])
        done += len(sound)
        listener().advance("Reading genotypes", start + len(calls), len(snps))

    names, kept = np.array(table.names, object), snps[faults < 0]
    occurs: Flags = counts[faults < 0] > 0
    reasons = np.array(_reasons(table.fileset), object)[faults[faults >= 0]]

    places = table.snps.iloc[kept]
    coders = Lazy(partial(_coder, places[["allele_1", "allele_2"]].to_numpy(object), occurs), done)
    return Table(
        Schema(names[kept].tolist(), coders, occurs.sum(axis=1), occurs[:, 3], ["nominal"] * done),
        codes[:done],
        [slice(0, rows.rows)],
        fine_bins=[None] * done,
        binned=np.zeros(done, np.bool_),
        readings=[_READING] * done,
        drop_missing=rules.default.drop_missing,
        skipped=list(zip(names[snps[faults >= 0]].tolist(), reasons.tolist(), strict=True)),
        loci=Loci(places["chromosome"].to_numpy(object), places["position"].to_numpy()),
    )


def _refuse_numeric_rules(table: GenotypeTable, rules: TableRules) -> None:
    for position, own in rules.named.items():
        if position < len(table.snps) and (own.type == "numeric" or own.special):
            raise InputError(
                f"{table.names[position]!r} is a SNP, and each of its genotypes is a level. Leave it out of "
                "numeric, special and bins."
            )


def _reasons(fileset: Fileset) -> list[str]:
    return [
        "constant: every call is missing",
        f"call rate below {fileset.min_call_rate:g}",
        "constant: monomorphic, every call is the same genotype",
        f"minor allele frequency below {fileset.min_maf:g}",
    ]


def _faults(counts: Floats, fileset: Fileset, drop_missing: bool) -> Integers:
    """Give each SNP the first of `_reasons` that holds for it, or -1."""
    none, one, two, missing = counts.T
    called = none + one + two
    with np.errstate(invalid="ignore"):
        frequency = (one + 2 * np.minimum(none, two)) / (2 * called)
    faults = [
        called == 0,
        called / (called + missing) < fileset.min_call_rate,
        (counts[:, : 3 if drop_missing else 4] > 0).sum(axis=1) < 2,
        frequency < fileset.min_maf,
    ]
    return np.select(faults, list(range(len(faults))), -1)


@tight_kernel
def _count(calls: NDArray[np.int8], counts: Floats) -> None:
    people = calls.shape[1]
    for snp in range(len(calls)):
        one = two = missing = 0
        for person in range(people):
            copies = calls[snp, person]
            one += copies == 1
            two += copies == 2
            missing += copies < 0
        counts[snp, 0], counts[snp, 1] = people - one - two - missing, one
        counts[snp, 2], counts[snp, 3] = two, missing


@tight_kernel
def _rank(calls: NDArray[np.int8], chosen: Integers, occurs: Flags, codes: NDArray[np.uint8]) -> None:
    """Number the genotypes that occur from zero, and a missing call after them."""
    for row in range(len(chosen)):
        snp = chosen[row]
        of_one = np.uint8(occurs[snp, 0])
        of_two = np.uint8(of_one + occurs[snp, 1])
        of_missing = np.uint8(of_two + occurs[snp, 2])
        for person in range(calls.shape[1]):
            copies = calls[snp, person]
            codes[row, person] = (copies == 1) * of_one + (copies == 2) * of_two + (copies < 0) * of_missing

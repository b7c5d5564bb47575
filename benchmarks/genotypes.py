"""Filesets whose truth is known: simulated or real genotypes, with simulated traits."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from bed_reader import open_bed, to_bed

MISSING = -127


class Panel(NamedTuple):
    bed: Path
    calls: np.ndarray  # (people, SNPs): copies of the first allele, before any call went missing
    names: list[str]
    positions: np.ndarray
    sexes: np.ndarray

    def standardized(self, snps=slice(None)):
        own = self.calls[:, snps].astype(np.float32)
        return (own - own.mean(axis=0)) / np.maximum(own.std(axis=0), 1e-6)


def written(bed, calls, *, chromosomes=None, positions=None, sexes=None, trait=None, gaps=0.0, names=None):
    """By default the SNPs lie 100 to a chromosome, 1.5 Mb apart."""
    people, snps = calls.shape
    places = np.arange(snps)
    chromosomes = 1 + places // max(100, -(-snps // 22)) if chromosomes is None else chromosomes
    positions = 1_500_000 * (1 + places % max(100, -(-snps // 22))) if positions is None else positions
    names = [f"s{at}" for at in places] if names is None else list(names)
    sexes = np.zeros(people, int) if sexes is None else sexes
    ids = [f"p{at}" for at in range(people)]
    properties = {"fid": ids, "iid": ids, "sex": sexes, "sid": names, "bp_position": positions}
    properties |= {
        "chromosome": list(map(str, chromosomes)),
        "allele_1": ["A"] * snps,
        "allele_2": ["G"] * snps,
    }
    properties["pheno"] = ["-9"] * people if trait is None else [f"{value:.9g}" for value in trait]
    called = np.where(np.random.default_rng(0).random(calls.shape) < gaps, MISSING, calls) if gaps else calls
    to_bed(bed, np.asfortranarray(called, np.int8), properties, num_threads=1)
    return Panel(Path(bed), calls, names, np.asarray(positions), sexes)


def drawn(random, frequencies, people):
    """Independent SNPs. `frequencies` has one for each SNP, or for each person and SNP."""
    shape = people, frequencies.shape[-1]
    return sum((random.random(shape, np.float32) < frequencies).astype(np.int8) for _ in range(2))


def independent(bed, people, snps, least=0.05, **options):
    random = np.random.default_rng(0)
    return written(bed, drawn(random, random.uniform(least, 0.5, snps), people), **options)


def two_ancestries(bed, people, snps, fst=0.1):
    """Also gives who is of the smaller ancestry."""
    random = np.random.default_rng(0)
    shared, scale = random.uniform(0.1, 0.5, snps), (1 - fst) / fst
    ancestry = (random.random(people) < 0.3).astype(int)
    frequencies = random.beta(shared * scale, (1 - shared) * scale, (2, snps))
    return written(bed, drawn(random, frequencies[ancestry], people)), ancestry


def with_x(bed, people, snps, on_x):
    """The last SNPs are on X. Males have one copy, written as two, and a few heterozygous calls by error."""
    random = np.random.default_rng(0)
    calls, sexes = drawn(random, random.uniform(0.1, 0.5, snps), people), random.integers(1, 3, people)
    males = np.ix_(sexes == 1, np.arange(snps - on_x, snps))
    single = random.random(calls[males].shape) < calls[:, -on_x:].mean(axis=0) / 2
    calls[males] = np.where(random.random(single.shape) < 0.003, 1, 2 * single)
    chromosomes = np.where(np.arange(snps) < snps - on_x, 1 + np.arange(snps) // 100, 23)
    return written(
        bed, calls, chromosomes=chromosomes, positions=1_500_000 * (1 + np.arange(snps) % 100), sexes=sexes
    )


def real(bed, source, snps=slice(None), people=None):
    """Some SNPs of a real fileset. Also gives the calls of the others, which are then untyped.

    For more `people` than it has, each is a mosaic of its people, in stretches of about 400 SNPs.
    """
    with open_bed(source, num_threads=1) as file:
        calls, chosen = file.read(dtype="int8"), np.arange(file.sid_count)[snps]
        calls = np.where(calls < 0, np.median(calls, axis=0).astype(np.int8), calls)
        sexes = None if people else file.sex
        if people:
            random = np.random.default_rng(0)
            stretches = np.cumsum(random.random((people, calls.shape[1]), np.float32) < 1 / 400, axis=1)
            donors = np.take_along_axis(
                random.integers(len(calls), size=(people, stretches.max() + 1)), stretches, 1
            )
            calls = np.take_along_axis(calls, donors, 0)
        hidden = np.setdiff1d(np.arange(file.sid_count), chosen)
        places = {"chromosomes": file.chromosome[chosen], "positions": file.bp_position[chosen]}
        return written(bed, calls[:, chosen], sexes=sexes, names=file.sid[chosen], **places), calls[:, hidden]

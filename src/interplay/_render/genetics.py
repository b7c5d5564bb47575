"""The words and tables of a fileset's scan that the command and the page have in common."""

import math
import re
from collections.abc import Sequence

import pandas as pd

from interplay._render import wording
from interplay._scan.epistasis.genome import Genome
from interplay._scan.findings import Findings
from interplay._scan.selection import Record

# These kinds of warning concern the figures in bits, which a fileset's summary and page do not show.
_ABOUT_COUNTS = ("target", "simpson")
_ABSENT = "-"


def cautions(findings: Findings) -> list[tuple[str, Sequence[str], str]]:
    return [(kind, *rest) for kind, *rest in findings.warnings.to_numpy() if kind not in _ABOUT_COUNTS]


def facts(findings: Findings) -> list[str]:
    return [
        wording.counted(findings.rows, "person", "people"),
        wording.counted(len(findings.columns), "SNP"),
        wording.counted(findings.tuples_scanned, "pair"),
        f"{findings.family} family",
    ]


def how_tested(findings: Findings, genome: Genome) -> str:
    known = [f"the {name}" for name in ("exposure", "offset", "prediction") if findings.settings.get(name)]
    given = ["its SNPs' own effects", "their neighbours'", *known]
    named = [name for name in genome.covariates if not re.fullmatch(r"component \d+", name)]
    if named:
        given.append(f"the covariates ({wording.some_names(named)})")
    if components := len(genome.covariates) - len(named):
        given.append(wording.counted(components, "principal component"))
    if genome.snps_allowed_for:
        given.append(f"the main effects of {wording.counted(genome.snps_allowed_for, 'SNP')}")
    if genome.heritability is not None:
        given.append(f"kinship, which holds {genome.heritability:.0%} of the variance left")
    return f"Each pair is tested on {wording.scale(findings)}, on top of {wording.listed(given)}."


def inflation(genome: Genome) -> str:
    factor = genome.chance.inflation
    if factor is None:
        return "The pairs are too few for an inflation factor."
    return f"The inflation factor is {factor:.2f}, in {wording.counted(len(genome.chance.sampled), 'pair')}."


def none_found(findings: Findings) -> str:
    if not findings.tuples_scanned:
        return "A pair needs two SNPs that can be analyzed."
    people = wording.counted(findings.rows, "person", "people")
    return (
        f"No pair{wording.searched(findings)} stands out from chance. "
        f"An interaction too weak to show in {people} is not ruled out."
    )


def p_value(p: float) -> str:
    return f"{p:.1e}" if p < 0.001 else f"{p:#.2g}"


def locus(pair: Record, side: str) -> str:
    return f"{pair[f'chromosome_{side}']}:{pair[f'position_{side}']:,}"


def allele(pair: Record, side: str) -> str:
    return f"{pair[f'allele_{side}']} ({pair[f'frequency_{side}']:.2f})"


def estimate(value: float) -> str:
    return _ABSENT if math.isnan(value) else wording.number(value)


def legend(findings: Findings) -> str:
    return (
        f"beta is the coefficient, on {wording.scale(findings)}, of the product of the counted alleles' "
        "copies. q is the false discovery rate of both tests together, and a finding's is at most "
        f"{findings.settings['alpha']:g}."
    )


def pair_table(pairs: pd.DataFrame) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
    """Some rows of `interactions`, as columns of text and columns of figures."""
    rows = pairs.to_dict("records")
    texts = {side: [row[side] for row in rows] for side in "ab"}
    texts["alleles"] = [f"{row['allele_a']}, {row['allele_b']}" for row in rows]
    estimates = {"beta": "beta", "se": "se", "beta_earlier": "earlier beta", "holdout_gain": "held-out gain"}
    tests = {"p_additive": "additive p", "p_genotypic": "genotypic p", "q": "q"}
    figures = {title: [*map(estimate, pairs[name])] for name, title in estimates.items() if name in pairs}
    figures |= {title: [*map(p_value, pairs[name])] for name, title in tests.items()}
    return texts, figures | {"r2": [f"{value:.2f}" for value in pairs["r2"]]}

"""Find an earlier result's pairs in another fileset, and count the same alleles there."""

from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from interplay._data.table import Notice, Table
from interplay._errors import InputError

_OTHER_STRAND = str.maketrans("ACGT", "TGCA")
_CLEARLY_MINOR = 0.4  # Up to this frequency, it is the same allele that is rarer in two cohorts.
_CLEAR = 2  # standard errors, beyond which a sign means something
_NEEDED = {"a", "b", "allele_a", "other_allele_a", "allele_b", "other_allele_b"}


class Earlier(NamedTuple):
    pairs: tuple[tuple[str, str], ...]  # by this fileset's names
    betas: dict[frozenset[str], float]
    errors: dict[frozenset[str], float]
    signs: dict[str, float]  # 1 if this minor allele is the one that was counted, -1 if not, NaN if in doubt
    notices: list[Notice]

    def is_reversed(self, pair: Iterable[str], beta: float, error: float) -> bool:
        before, its_error = self.betas[key := frozenset(pair)], self.errors[key]
        return before * beta < 0 and abs(beta) > _CLEAR * error and not abs(before) < _CLEAR * its_error


def match_earlier(table: Table, listed: Any) -> Earlier | None:
    """None unless `listed` is a frame with alleles, and the table a fileset."""
    if table.loci is None or not isinstance(listed, pd.DataFrame) or not set(listed.columns) >= _NEEDED:
        return None
    loci, names = table.loci, table.schema.names
    places: dict[tuple[str, int], list[int]] = {}  # A site with three alleles is split into several SNPs.
    for at, place in enumerate(zip(loci.contigs, loci.positions.tolist(), strict=True)):
        places.setdefault(place, []).append(at)
    betas, errors, signs, lost = {}, {}, {}, {}
    for row in listed.to_dict("records"):
        found = []
        for side in "ab":
            name = str(row[side])
            named = [table.schema.positions[name]] if name in table.schema.positions else []
            own_signs = {
                at: _sign(row, side, loci.alleles[at].tolist(), loci.frequencies[at])
                for at in (*named, *places.get(_place(row, side), ()))
            }
            if not own_signs:
                lost[name] = "was set aside" if name in dict(table.skipped) else "is not in the fileset"
            elif not (matching := [at for at, sign in own_signs.items() if sign != 0]):
                lost[name] = "has other alleles"
            else:
                found.append(names[matching[0]])
                signs[found[-1]] = own_signs[matching[0]]
        if len(set(found)) == 2:
            betas[frozenset(found)] = _number(row.get("beta"))
            errors[frozenset(found)] = _number(row.get("se"))
    examples = "; ".join(f"{name!r} {why}" for name, why in list(lost.items())[:3]) + "; ..." * (
        len(lost) > 3
    )
    if not betas:
        raise InputError(f"None of the pairs can be tested in this fileset: {examples}.", option="pairs")
    notices = []
    if lost:
        message = f"Only {len(betas):,} of the {len(listed):,} pairs can be tested: {examples}."
        notices.append(Notice("alleles", tuple(lost), message))
    if doubtful := [name for name, sign in signs.items() if np.isnan(sign)]:
        message = (
            f"Neither letters nor frequencies tell the strand of {', '.join(map(repr, doubtful[:8]))}"
            f"{', ...' * (len(doubtful) > 8)}. Their pairs are tested, but have no beta to compare."
        )
        notices.append(Notice("alleles", tuple(doubtful), message))
    return Earlier(tuple((min(pair), max(pair)) for pair in betas), betas, errors, signs, notices)


def _number(cell: Any) -> float:
    try:
        return float(str(cell))
    except ValueError:
        return np.nan


def _place(row: dict[Hashable, Any], side: str) -> tuple[str, int]:
    chromosome = str(row.get(f"chromosome_{side}")).upper().removeprefix("CHR")
    position = _number(row.get(f"position_{side}"))
    return {"23": "X", "25": "XY"}.get(chromosome, chromosome), int(position) if position > 0 else -1


def _sign(row: dict[Hashable, Any], side: str, alleles: list[str], frequency: float) -> float:
    """As in `Earlier.signs`, and zero for other alleles."""
    theirs = [str(row[f"{column}_{side}"]).upper() for column in ("allele", "other_allele")]
    ours = [allele.upper() for allele in alleles]
    strands = theirs, [allele.translate(_OTHER_STRAND)[::-1] for allele in theirs]
    signs = {sign for own in strands for sign in (1, -1) if own[::sign] == ours}
    if len(signs) < 2:
        return float(sum(signs))
    before = _number(row.get(f"frequency_{side}"))
    is_clear = min(before, 1 - before) <= _CLEARLY_MINOR and frequency <= _CLEARLY_MINOR
    return float(np.sign(0.5 - before)) if is_clear else np.nan

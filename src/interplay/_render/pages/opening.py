"""The findings that open the page, with their evidence, as plain data for the templates."""

from collections.abc import Mapping
from typing import NamedTuple

import pandas as pd

from interplay._render.figures.text import shortened
from interplay._render.pages.catalogue import Catalogue, Record, names_of
from interplay._render.pages.payload import LEVEL_ROOM
from interplay._scan import selection
from interplay._scan.contrasts import Contrast, Departures, departures, sharpest_contrast
from interplay._scan.findings import Findings

FEATURED = 4  # of each kind


class Explained(NamedTuple):
    """Shares of the target's uncertainty, corrected for chance. The column that tells more is first."""

    names: tuple[str, ...]
    first: float
    second: float
    together: float


class Finding(NamedTuple):
    names: tuple[str, ...]
    q: float
    size: float  # the adjusted gain or the non-additivity, as a share of the target's uncertainty
    explained: Explained | None = None
    contrast: Contrast | None = None
    departures: Departures | None = None


class Card(NamedTuple):
    kind: str
    findings: list[Finding]
    total: int


def supported(findings: Findings) -> dict[str, pd.DataFrame]:
    """Give the findings of each kind, best first. The kind that the scan looked for leads."""
    found = {
        "triple": selection.supported_triples(findings),
        "synergy": selection.of_kind(findings.pairs, "synergy"),
        "effect": selection.dependent_effects(findings),
        "redundancy": selection.of_kind(findings.pairs, "redundancy"),
    }
    by_gain = findings.settings["by"] == "gain"
    order = ("redundancy", "synergy", "effect") if by_gain else ("effect", "synergy", "redundancy")
    return {kind: found[kind] for kind in (*order, "triple")}


def cards(findings: Findings, found: Mapping[str, pd.DataFrame], catalogue: Catalogue) -> list[Card]:
    return [
        Card(
            kind,
            [_finding(findings, kind, row, catalogue) for row in frame.head(FEATURED).to_dict("records")],
            len(frame),
        )
        for kind, frame in found.items()
        if kind != "triple" or findings.triples_scanned
    ]


def _finding(findings: Findings, kind: str, record: Record, catalogue: Catalogue) -> Finding:
    names, size = names_of(record), abs(record["score"]) / findings.target_entropy
    if kind in ("synergy", "redundancy"):
        return Finding(names, record["gain_q"], size, explained=_explained(findings, record))
    finding, rates = Finding(names, record["nonadditive_q"], size), catalogue.rates(record)
    if rates is None:
        return finding
    rates = rates._replace(levels=tuple(shortened(levels, LEVEL_ROOM) for levels in rates.levels))
    if kind == "effect" and (contrast := sharpest_contrast(rates)):
        return finding._replace(contrast=contrast)
    return finding._replace(departures=departures(rates))


def _explained(findings: Findings, pair: Record) -> Explained:
    alone = selection.information(findings)
    names = sorted(names_of(pair), key=lambda name: -alone[name])
    first, second = (float(alone[name]) / findings.target_entropy for name in names)
    if second >= 0.01:  # Round as the page does, so that the sum is the one a reader gets.
        first, second = round(first, 3), round(second, 3)
    # The three figures are corrected for chance one by one, so their sum can stray past what is possible.
    together = min(max(first + second + pair["score"] / findings.target_entropy, first), 1)
    return Explained(tuple(names), first, second, together)

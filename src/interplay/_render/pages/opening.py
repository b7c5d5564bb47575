"""The findings that open the page, with their evidence, as plain data for the templates."""

from collections.abc import Mapping
from typing import NamedTuple

import pandas as pd

from interplay._scan import selection
from interplay._scan.findings import Findings
from interplay._scan.selection import Interaction, Record, names_of

_INTERACTIONS = 20
_ON_A_CARD = 4


class Explained(NamedTuple):
    """Shares of the target's uncertainty, corrected for chance. The column that tells more is first."""

    names: tuple[str, ...]
    first: float
    second: float
    together: float


class Gain(NamedTuple):
    """A synergy or a redundancy."""

    names: tuple[str, ...]
    q: float
    size: float  # the adjusted gain, as a share of the target's uncertainty
    explained: Explained
    interacts: bool


class Card(NamedTuple):
    kind: str
    findings: list[Gain]
    total: int


class Opening(NamedTuple):
    interactions: list[Interaction]  # the first of `total`
    total: int
    cards: list[Card]

    @property
    def named(self) -> list[tuple[str, ...]]:
        """The pairs and triples that a reader can open from here."""
        gains = [gain.names for card in self.cards for gain in card.findings]
        return [*(term.names for term in self.interactions), *gains]


def supported(findings: Findings) -> dict[str, pd.DataFrame]:
    """Give the pairs or triples of each kind of finding, best first."""
    return {
        "effect": selection.dependent_effects(findings),
        "triple": selection.supported_triples(findings),
        "redundancy": selection.of_kind(findings.pairs, "redundancy"),
        "synergy": selection.of_kind(findings.pairs, "synergy"),
    }


def opening_of(findings: Findings, found: Mapping[str, pd.DataFrame]) -> Opening:
    interactions, cards = selection.interactions(findings), []
    for kind in ("redundancy", "synergy"):
        first = found[kind].head(_ON_A_CARD).to_dict("records")
        cards.append(Card(kind, [_gain(findings, pair) for pair in first], len(found[kind])))
    return Opening(interactions[:_INTERACTIONS], len(interactions), cards)


def _gain(findings: Findings, pair: Record) -> Gain:
    size = abs(pair["score"]) / findings.target_entropy
    interacts = pair["nonadditive_q"] <= findings.settings["alpha"]
    return Gain(names_of(pair), pair["gain_q"], size, _explained(findings, pair), interacts)


def _explained(findings: Findings, pair: Record) -> Explained:
    alone = selection.information(findings)
    names = sorted(names_of(pair), key=lambda name: -alone[name])
    first, second = (float(alone[name]) / findings.target_entropy for name in names)
    if second >= 0.01:  # Round as the page does, so that the sum is the one a reader gets.
        first, second = round(first, 3), round(second, 3)
    # The three figures are corrected for chance one by one, so their sum can stray past what is possible.
    together = min(max(first + second + pair["score"] / findings.target_entropy, first), 1)
    return Explained(tuple(names), first, second, together)

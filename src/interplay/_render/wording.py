"""Numbers and sentences that printed text, figures and the page have in common."""

import math
from collections.abc import Sequence

import pandas as pd

from interplay._scan.findings import Findings

NAMES_SHOWN = 8
_SCORE_HEADINGS = {
    "kl": "KL (nats)",
    "error_rate": "error rate",
    "information_score": "information (bits)",
    "deviance": "mean deviance",
    "absolute_error": "mean absolute error",
}


def bits(value: float, *, signed: bool = False) -> str:
    """Write bits to four decimals, or to two digits where that would show only zeros."""
    sign = "+" if signed and value else ""
    return f"{value:{sign}.1e}" if 1e-12 < abs(value) < 5e-5 else f"{value:{sign}z.4f}"


def counted(number: float, noun: str, plural: str | None = None) -> str:
    """Write "1 pair" or "1,770 pairs"."""
    return f"{amount(number)} {noun if number == 1 else plural or noun + 's'}"


def amount(number: float) -> str:
    """Write a count, which weights may have made fractional."""
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


def some_names(names: Sequence[str]) -> str:
    rest = f" and {len(names) - NAMES_SHOWN:,} more" if len(names) > NAMES_SHOWN else ""
    return ", ".join(names[:NAMES_SHOWN]) + rest


def q_value(q: float) -> str:
    """Write a q-value. Far out in a tail, its digits say more than the approximation behind it can."""
    if q < 1e-9:
        return "<1e-09"
    return f"{q:.0e}" if q < 0.001 else f"{q:#.2g}"


def plain_q(q: float) -> str:
    """Write a q-value for readers who may not know the exponent form."""
    return "<0.0001" if q < 1e-4 else f"{q:.2g}"


def strength(q: float) -> str:
    """Put a q-value into words."""
    if q <= 0.01:
        return "very strong" if q <= 0.001 else "strong"
    return "moderate" if q <= 0.05 else "weak"


def percent(share: float) -> str:
    """Write a share so that neither a rare class nor a rare exception is rounded away."""
    if 0.995 <= share < 1 - 1e-9:
        return ">99%"
    if share < 1e-4:
        return "<0.01%" if share > 1e-9 else "0%"
    share += 1e-12  # Halves go up, as in the page's script.
    return f"{100 * share:.2g}%" if share < 0.1 else f"{share:.0%}"


def explained(share: float) -> str:
    """Write a share of the target's uncertainty, finely enough for small differences to show."""
    return percent(share) if share < 0.01 else f"{share:.1%}".replace("100.0", "100")


def none_stands_out(pairs_scanned: int, triples_scanned: int = 0) -> str:
    if not pairs_scanned:
        return "Nothing found: a pair needs two columns that can be analyzed."
    return f"Nothing found: no pair{' or triple' if triples_scanned else ''} stands out from chance."


def not_ruled_out(rows: float) -> str:
    return f"An interaction too weak to show in {counted(rows, 'row')} is not ruled out."


def only_kept(findings: Findings, by: str) -> str:
    """Say so where the pairs were kept by another score than `by`, so that its best may be missing."""
    kept, scanned = len(findings.pairs), findings.tuples_scanned
    if findings.settings["by"] == by or kept == scanned:
        return ""
    score = "gain" if by == "nonadditive" else "non-additivity"
    return f"This covers only the pairs kept for their {score}: {kept:,} of {scanned:,}."


def only_kept_triples(findings: Findings) -> str:
    """Say so where the triples were kept by their gain, which is not what their test asks."""
    kept, scanned = len(findings.triples), findings.triples_scanned
    if findings.settings["by"] != "gain" or kept >= scanned:
        return ""
    return f"This covers only the triples kept for their gain: {kept:,} of {scanned:,}."


def score_columns(scores: pd.DataFrame, plus_minus: str) -> dict[str, list[str]]:
    """Write each cross-validated score with its standard error, under its heading."""
    columns = {}
    for score, heading in _SCORE_HEADINGS.items():
        if score in scores:
            digits = 3 if "kl" in scores else _decimals(scores[score].min())
            figures = zip(scores[score], scores[f"{score}_se"], strict=True)
            columns[heading] = [f"{mean:z,.{digits}f} {plus_minus} {se:,.{digits}f}" for mean, se in figures]
    return columns


def scores_legend(scores: pd.DataFrame) -> str:
    better = (
        "Lower KL and error rate are better, and higher information" if "kl" in scores else "Lower is better"
    )
    return (
        f"Each score is for rows that the model did not learn from, with its standard error. {better}. The "
        "timid model ignores every column."
    )


def _decimals(size: float) -> int:
    """Enough for four digits, since a regressor's scores are in the target's own unit."""
    return min(max(3 - math.floor(math.log10(size)), 0), 12) if 0 < size < math.inf else 3

"""A table of cross-validated scores as text, for the terminal and the report."""

import math

import pandas as pd

_HEADINGS = {
    "kl": "KL (nats)",
    "error_rate": "error rate",
    "information_score": "information (bits)",
    "deviance": "mean deviance",
    "absolute_error": "mean absolute error",
}


def score_columns(scores: pd.DataFrame, plus_minus: str) -> dict[str, list[str]]:
    columns = {}
    for score, heading in _HEADINGS.items():
        if score in scores:
            digits = 3 if "kl" in scores else _decimals(scores[score].min())
            figures = zip(scores[score], scores[f"{score}_se"], strict=True)
            columns[heading] = [f"{mean:z,.{digits}f} {plus_minus} {se:,.{digits}f}" for mean, se in figures]
    return columns


def legend(scores: pd.DataFrame) -> str:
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

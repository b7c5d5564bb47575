"""What a person reads of an analysis."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from interplay._cli import terminal

if TYPE_CHECKING:
    import pandas as pd

    from interplay._analysis.result import Result

_ROWS_SHOWN = 10
_NAMES_SHOWN = 8
_SMALLEST_SHOWN = 0.00005  # Less than this prints as 0.0000.


def notes(result: "Result") -> Iterator[str]:
    """What was done to the data, which the user should hear whatever the format."""
    for reason, names in result.skipped.groupby("reason", sort=False)["name"]:
        yield f"Set aside {_some(list(names))}: {reason}"
    messages = result.warnings["message"]
    for message in messages[:_ROWS_SHOWN]:
        yield f"warning: {message}"
    if len(messages) > _ROWS_SHOWN:
        yield f"warning: {len(messages) - _ROWS_SHOWN:,} more, which --format json lists."


def blocks(result: "Result", top: int | None) -> list[terminal.Block]:
    """Show the pairs that the report shows, or with `top` all the kept ones."""
    from interplay._findings import selection

    cutoff, most = (_SMALLEST_SHOWN, top) if top else (None, _ROWS_SHOWN)
    synergies = selection.synergies(result.pairs, cutoff).pairs
    redundancies = selection.redundancies(result.pairs, cutoff).pairs
    size = f"{result.rows:,.0f} rows, {len(result.columns):,} columns, classes {_some(list(result.classes))}"
    return [
        [terminal.heading(f"Target {result.target}", size)],
        _columns(result.columns),
        _pairs("Synergies", "tell more together than apart", synergies, most),
        _pairs("Redundancies", "say the same thing about the target", redundancies, most),
        ["Figures are in bits, as counted: chance alone gives many-level pairs some gain."],
    ]


def _columns(columns: "pd.DataFrame") -> terminal.Block:
    best = columns.head(_ROWS_SHOWN)
    return [
        terminal.heading("Columns", f"what each tells alone{_share(best, columns)}"),
        terminal.table(
            {"column": list(best["name"]), "type": list(best["type"])},
            {"levels": [f"{count:,}" for count in best["levels"]], "information": _bits(best["information"])},
        ),
    ]


def _pairs(title: str, meaning: str, found: "pd.DataFrame", most: int) -> terminal.Block:
    if found.empty:
        return [terminal.heading(title, "none")]
    pairs = found.head(most)
    return [
        terminal.heading(title, f"pairs that {meaning}{_share(pairs, found)}"),
        terminal.table(
            {"a": list(pairs["a"]), "b": list(pairs["b"])},
            {"gain": _bits(pairs["gain"], sign="+"), "together": _bits(pairs["joint_information"])},
        ),
    ]


def _share(shown: "pd.DataFrame", whole: "pd.DataFrame") -> str:
    return f" ({len(shown):,} of {len(whole):,})" if len(shown) < len(whole) else ""


def _bits(values: "pd.Series[float]", sign: str = "") -> list[str]:
    return [f"{value:{sign}z.4f}" for value in values]


def _some(names: list[str]) -> str:
    rest = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(names[:_NAMES_SHOWN]) + rest

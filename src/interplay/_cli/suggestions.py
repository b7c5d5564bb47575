"""What ``interplay suggest`` prints."""

import json
from collections.abc import Iterator, Sequence

import pandas as pd

from interplay._cli import terminal
from interplay._cli.summary import data_notes
from interplay._data.response import Response
from interplay._data.table import Table
from interplay._render import wording
from interplay._render.wording import counted
from interplay._scan.actual_expected import THIN
from interplay._scan.request import Request
from interplay._scan.selection import as_records
from interplay._scan.suggestions import Ranking

_ROWS_SHOWN = 10


def notes(table: Table, response: Response, *, guessed: bool) -> Iterator[str]:
    """What was guessed, dropped or set aside, which the user should hear whatever the format."""
    if guessed:
        yield f"Guessed the family {response.family.name}. If your model has another, give --family."
    if response.family.name == "binomial":
        event = response.labels[response.event]
        yield f"The predictions are read as the probability that {response.name} is {event}."
    yield from data_notes(table.skipped, (*table.notices, *response.notices))


def as_json(table: Table, response: Response, key: str, frame: pd.DataFrame) -> str:
    document = {
        "rows": response.count,
        "target": response.name,
        "family": response.family.name,
        "skipped": [{"name": name, "reason": reason} for name, reason in table.skipped],
        "warnings": [notice._asdict() for notice in (*table.notices, *response.notices)],
        key: as_records(frame),
    }
    return json.dumps(document, allow_nan=False)


def term_blocks(table: Table, ranking: Ranking, request: Request) -> list[terminal.Block]:
    found = ranking.terms[ranking.terms["q"] <= request.alpha]
    searched = f"{counted(ranking.columns, 'main effect')} and {counted(ranking.pairs, 'pair')}"
    if found.empty:
        verdict = (
            f"Found nothing that your model lacks: of {searched}, none would improve it by more than chance "
            f"(q <= {request.alpha:g}). A small effect may need more rows to show."
        )
        return [_title(table, ranking.response), [verdict]]
    shown = found.head(request.top or _ROWS_SHOWN)
    share = f", the first {len(shown):,} shown" if len(shown) < len(found) else ""
    terms = terminal.table(
        {
            "lacks": ["main effect" if pd.isna(b) else "interaction" for b in shown["b"]],
            "a": list(shown["a"]),
            "b": list(shown["b"].fillna("")),
        },
        {
            "deviance": list(map(_amount, shown["deviance"])),
            "df": [f"{df:,}" for df in shown["df"]],
            "q": list(map(wording.q_value, shown["q"])),
        },
    )
    advice = [f"Shown: findings with q <= {request.alpha:g}, and the deviance that each would remove."]
    if found["b"].isna().sum() > 1:
        advice.append("Correlated columns show the same gap: add the first, refit, and run this again.")
    if shown["b"].notna().any():
        advice.append("--pair A,B shows where a pair's cells miss.")
    else:
        advice.append("A main effect is a column that the model lacks, or has in the wrong shape.")
    heading = terminal.heading("Terms that your model lacks", f"{len(found):,} among {searched}{share}")
    return [_title(table, ranking.response), [heading, terms], advice]


def cell_blocks(
    table: Table, response: Response, cells: pd.DataFrame, pair: Sequence[str]
) -> list[terminal.Block]:
    measure = "difference" if "difference" in cells else "ratio"
    texts = {f"{side}: {name}": list(cells[side]) for side, name in zip("ab", pair, strict=False)}
    if "class" in cells:
        texts["class"] = list(cells["class"])
    figures = {name: _amounts(cells[name]) for name in ("rows", "actual", "expected")}
    figures[measure] = _misses(cells[measure], measure)
    if "group" in cells:
        figures["group"] = list(map(str, cells["group"]))
        figures[f"group {measure}"] = _misses(cells[f"group_{measure}"], measure)
    ends = zip(
        _misses(cells["low"], measure), _misses(cells["high"], measure), cells["low"].isna(), strict=True
    )
    figures["95% interval"] = ["" if is_unknown else f"{low} to {high}" for low, high, is_unknown in ends]
    meaning = "actual / expected" if measure == "ratio" else "actual less expected, per row"
    legend = [f"The {measure} is {meaning}."]
    if cells["thin"].any():
        figures[""] = ["thin" if thin else "" for thin in cells["thin"]]
        unit = "expected events" if response.family.counts_events else "rows"
        legend.append(f"A thin cell has under {THIN} {unit}, so its {measure} is mostly chance.")
    heading = terminal.heading("Actual against expected", " by ".join(pair))
    return [_title(table, response), [heading, terminal.table(texts, figures)], legend]


def _title(table: Table, response: Response) -> terminal.Block:
    size = f"{response.count:,.0f} rows, {counted(len(table.schema.names), 'column')}"
    return [terminal.heading(f"Target {response.name}", f"{size}, {response.family.name} family")]


def _amount(value: float) -> str:
    return f"{value:z,.1f}" if abs(value) >= 1 else f"{value:z.2g}"


def _amounts(values: "pd.Series[float]") -> list[str]:
    return list(map(_amount, values)) if (values % 1).any() else [f"{value:,.0f}" for value in values]


def _misses(values: "pd.Series[float]", measure: str) -> list[str]:
    if measure == "ratio":
        return [f"{value:,.2f}" for value in values]
    return [f"{value:+,.0f}" if abs(value) >= 100 else f"{value:+z.3g}" for value in values]

"""What ``interplay suggest`` prints."""

import json
from collections.abc import Iterator, Sequence

import pandas as pd

from interplay._cli import terminal
from interplay._cli.summary import data_notes
from interplay._render import wording
from interplay._render.wording import counted
from interplay._scan.request import Request
from interplay._suggest.cells import THIN
from interplay._suggest.ranking import Ranking
from interplay._suggest.study import Study

_ROWS_SHOWN = 10


def notes(study: Study, *, guessed: bool) -> Iterator[str]:
    """What was guessed, dropped or set aside, which the user should hear whatever the format."""
    outcomes = study.outcomes
    if guessed:
        yield f"Guessed the family {outcomes.family}. If your model has another, give --family."
    if outcomes.family == "binomial":
        yield f"The predictions are read as the probability that {study.target} is {outcomes.classes[0]}."
    yield from data_notes(study.table.skipped, study.notices)


def as_json(study: Study, key: str, frame: pd.DataFrame) -> str:
    document = {
        "rows": study.response.count,
        "target": study.target,
        "family": study.outcomes.family,
        "skipped": [{"name": name, "reason": reason} for name, reason in study.table.skipped],
        "warnings": [notice._asdict() for notice in study.notices],
        key: frame.astype(object).where(frame.notna(), None).to_dict("records"),
    }
    return json.dumps(document, allow_nan=False)


def term_blocks(study: Study, ranking: Ranking, request: Request) -> list[terminal.Block]:
    found = ranking.terms[ranking.terms["q"] <= request.alpha]
    searched = f"{counted(ranking.columns, 'main effect')} and {counted(ranking.pairs, 'pair')}"
    if found.empty:
        verdict = (
            f"Found nothing that your model lacks: of {searched}, none would improve it by more than chance "
            f"(q <= {request.alpha:g}). A small effect may need more rows to show."
        )
        return [_title(study), [verdict]]
    shown = found.head(request.top or _ROWS_SHOWN)
    share = f", the first {len(shown):,} shown" if len(shown) < len(found) else ""
    table = terminal.table(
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
    if len(found) > 1:
        advice.append("Related terms can show the same gap: add the first, refit, and run this again.")
    if shown["b"].notna().any():
        advice.append("--pair A,B shows where a pair's cells miss.")
    else:
        advice.append("A main effect is a column that the model lacks, or has in the wrong shape.")
    heading = terminal.heading("Terms that your model lacks", f"{len(found):,} of {searched}{share}")
    return [_title(study), [heading, table], advice]


def cell_blocks(study: Study, cells: pd.DataFrame, pair: Sequence[str]) -> list[terminal.Block]:
    measure = "difference" if "difference" in cells else "ratio"
    texts = {f"a: {pair[0]}": list(cells["a"]), f"b: {pair[1]}": list(cells["b"])}
    if "class" in cells:
        texts["class"] = list(cells["class"])
    figures = {name: _amounts(cells[name]) for name in ("rows", "actual", "expected")}
    figures[measure] = _misses(cells[measure], measure)
    if "group" in cells:
        figures["group"] = list(map(str, cells["group"]))
        figures[f"group {measure}"] = _misses(cells[f"group_{measure}"], measure)
    meaning = "actual / expected" if measure == "ratio" else "actual less expected, per row"
    legend = [f"The {measure} is {meaning}."]
    if cells["thin"].any():
        figures[""] = ["thin" if thin else "" for thin in cells["thin"]]
        unit = "rows" if study.outcomes.family in ("gaussian", "gamma") else "expected events"
        legend.append(f"A thin cell has under {THIN} {unit}, so its {measure} is mostly chance.")
    heading = terminal.heading("Actual against expected", f"{pair[0]} by {pair[1]}")
    return [_title(study), [heading, terminal.table(texts, figures)], legend]


def _title(study: Study) -> terminal.Block:
    size = f"{study.response.count:,.0f} rows, {counted(len(study.table.schema.names), 'column')}"
    return [terminal.heading(f"Target {study.target}", f"{size}, {study.outcomes.family} family")]


def _amount(value: float) -> str:
    return f"{value:z,.1f}" if abs(value) >= 1 else f"{value:z.2g}"


def _amounts(values: "pd.Series[float]") -> list[str]:
    return list(map(_amount, values)) if (values % 1).any() else [f"{value:,.0f}" for value in values]


def _misses(values: "pd.Series[float]", measure: str) -> list[str]:
    if measure == "ratio":
        return [f"{value:,.2f}" for value in values]
    return [f"{value:+,.0f}" if abs(value) >= 100 else f"{value:+z.3g}" for value in values]

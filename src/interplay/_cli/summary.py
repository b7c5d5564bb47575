"""What a person reads of an analysis."""

from collections.abc import Iterable, Iterator

import pandas as pd

from interplay._cli import terminal
from interplay._render import wording
from interplay._render.wording import some_names
from interplay._scan import selection
from interplay._scan.findings import Findings

_ROWS_SHOWN = 10


def data_notes(
    skipped: Iterable[tuple[str, str]],
    warnings: Iterable[tuple[str, object, str]],
    *,
    listed_by: str = "--format json",
) -> Iterator[str]:
    """What was set aside or is suspect, which every command says whatever the format.

    `skipped` has names and reasons, and `warnings` has kinds, columns and messages.
    """
    names: dict[str, list[str]] = {}
    for name, reason in skipped:
        names.setdefault(reason, []).append(name)
    yield from (f"Set aside {some_names(own)}: {reason}" for reason, own in names.items())
    for kind in selection.warnings_by_kind(warnings):
        yield from (f"warning: {message}" for message in kind.first)
        if kind.others:
            yield f"warning: {len(kind.others):,} more of this kind, which {listed_by} lists."


def blocks(findings: Findings, top: int | None) -> list[terminal.Block]:
    """Show the first of each kind of supported finding: ten, or `top`."""
    most = top or _ROWS_SHOWN
    gains = [
        _gains("Synergies", "more together than apart", selection.of_kind(findings.pairs, "synergy"), most),
        _gains(
            "Redundancies",
            "the same information twice",
            selection.of_kind(findings.pairs, "redundancy"),
            most,
        ),
    ]
    effects = _effects(selection.dependent_effects(findings), most)
    by_gain = findings.settings["by"] == "gain"
    pairs = [*gains, effects] if by_gain else [effects, *gains]
    supported = selection.supported_triples(findings)
    triples = _triples(findings, supported, most)
    if not selection.is_supported(findings, findings.pairs).any():
        verdict = wording.none_stands_out(findings.tuples_scanned)
        if findings.tuples_scanned:
            verdict += f" {wording.not_ruled_out(findings.rows)}"
        pairs = [[verdict if supported.empty else terminal.heading("Pairs", "none stands out from chance")]]
    other = "nonadditive" if by_gain else "gain"
    if only_kept := wording.only_kept(findings, other):
        subject = "Non-additivity" if by_gain else "Synergy and redundancy"
        pairs.append([f"{subject}: {only_kept} --by {other} searches them all."])
    ranked = selection.ranked_columns(findings)
    classes = some_names(list(findings.classes))
    size = f"{findings.rows:,.0f} rows, {len(findings.columns):,} columns, classes {classes}"
    return [
        [terminal.heading(f"Target {findings.target}", size)],
        _columns(ranked),
        *_other_readings(ranked),
        *pairs,
        *([triples] if findings.settings["order"] == 3 else []),
        [
            f"Shown: findings with q <= {findings.settings['alpha']:g}, the false discovery rate. "
            "Figures are in bits; adjusted (adj.) ones leave out what chance would give."
        ],
    ]


def _columns(columns: pd.DataFrame) -> terminal.Block:
    supported = columns[columns["supported"]]
    if supported.empty:
        return [terminal.heading("Columns", "none tells more alone than chance would give")]
    best = supported.head(_ROWS_SHOWN)
    others = list(columns["name"][~columns["supported"]])
    return [
        terminal.heading("Columns", f"what each tells alone{_share(best, supported)}"),
        terminal.table(
            {"column": list(best["name"]), "type": list(best["type"]), "read as": list(best["read_as"])},
            {
                "levels": [f"{count:,}" for count in best["levels"]],
                "adj. information": list(map(wording.bits, best["score"])),
                "q": list(map(wording.q_value, best["q"])),
            },
        ),
        *([f"Alone, no more than chance: {some_names(others)}"] if others else []),
    ]


def _other_readings(columns: pd.DataFrame) -> list[terminal.Block]:
    """Say how the columns outside the table were read: a wrong guess can be why one tells little."""
    rest = columns.drop(index=columns[columns["supported"]].index[:_ROWS_SHOWN])
    readings = [
        f"{how} ({some_names(list(names))})" for how, names in rest.groupby("read_as", sort=False)["name"]
    ]
    if len(readings) > _ROWS_SHOWN:
        readings[_ROWS_SHOWN:] = [f"{len(readings) - _ROWS_SHOWN:,} more ways, which --format json lists"]
    title = "Other columns" if len(rest) < len(columns) else "All columns"
    return [[terminal.heading(title, "how they were read"), *readings]] if readings else []


def _gains(title: str, meaning: str, found: pd.DataFrame, most: int) -> terminal.Block:
    pairs = found.head(most)
    ends = zip(_signed(pairs["gain_low"]), _signed(pairs["gain_high"]), strict=True)
    figures = {
        "adj. gain": _signed(pairs["score"]),
        "95% interval": [f"{low} to {high}" for low, high in ends],
        "q": list(map(wording.q_value, pairs["gain_q"])),
    }
    return _pairs(title, meaning + _share(pairs, found), pairs, figures)


def _effects(found: pd.DataFrame, most: int) -> terminal.Block:
    pairs = found.head(most)
    figures = {
        "nonadditive": list(map(wording.bits, pairs["score"])),
        "df": [f"{df:,.0f}" for df in pairs["df"]],
        "q": list(map(wording.q_value, pairs["nonadditive_q"])),
    }
    meaning = "the effect of one column depends on the other"
    return _pairs("Non-additive pairs", meaning + _share(pairs, found), pairs, figures)


def _triples(findings: Findings, supported: pd.DataFrame, most: int) -> terminal.Block:
    shown = supported.head(most)
    figures = {
        "adj. gain": _signed(shown["adjusted_gain"]),
        "nonadditive": list(map(wording.bits, shown["nonadditive"])),
        "df": [f"{df:,.0f}" for df in shown["df"]],
        "q": list(map(wording.q_value, shown["nonadditive_q"])),
    }
    meaning = "the three do what their pairs cannot explain" + _share(shown, supported)
    block = _pairs("Triples", meaning, shown, figures)
    return [*block, only_kept] if (only_kept := wording.only_kept_triples(findings)) else block


def _pairs(title: str, meaning: str, pairs: pd.DataFrame, figures: dict[str, list[str]]) -> terminal.Block:
    if pairs.empty:
        return [terminal.heading(title, "none found")]
    if "r_squared" in pairs:
        figures = figures | {"r2": [f"{value:.2f}" for value in pairs["r_squared"]]}
    names = {side: list(pairs[side]) for side in "abc" if side in pairs}
    return [terminal.heading(title, meaning), terminal.table(names, figures)]


def _share(shown: pd.DataFrame, whole: pd.DataFrame) -> str:
    return f" ({len(shown):,} of {len(whole):,})" if len(shown) < len(whole) else ""


def _signed(values: "pd.Series[float]") -> list[str]:
    return [wording.bits(value, signed=True) for value in values]

"""What ``interplay analyze`` prints."""

from collections.abc import Iterable, Iterator, Sequence

import pandas as pd

from interplay._cli import fileset, terminal
from interplay._cli.decisions import effect_blocks
from interplay._render import wording
from interplay._render.wording import listed, some_names
from interplay._scan import selection
from interplay._scan.effects import subgroups
from interplay._scan.findings import Findings
from interplay._scan.selection import Interaction
from interplay._stats.families import FAMILIES

_ROWS_SHOWN = 10


def data_notes(
    skipped: Iterable[tuple[str, str]],
    warnings: Iterable[tuple[str, Sequence[str], str]],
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
        more = f"{listed_by} lists {wording.more_warnings(len(kind.others), kind.about)}."
        yield " ".join(["warning:", *kind.first, *[more] * bool(kind.others)])


def as_table(findings: Findings) -> pd.DataFrame:
    """The pairs, then any triples, with their rows of `interactions`. What a row's kind lacks is missing."""
    tuples = findings.pairs
    if findings.settings["order"] == 3:
        # As objects, whole numbers stay whole beside the gaps.
        both = pd.concat([tuples.astype(object), findings.triples.astype(object)], ignore_index=True)
        tuples = both[["a", "b", "c", *tuples.columns.drop(["a", "b"])]]
    tuples = selection.with_interactions(findings, tuples).assign(family=findings.family)
    if "r_squared" not in findings.pairs:
        return tuples
    terms = findings.interactions[findings.interactions["c"].isna()].drop(columns=["p", "q", "r2"])
    genetic = terms[["a", "b", *terms.columns.difference([*tuples.columns, "c"], sort=False)]]
    tuples = tuples.merge(genetic, "left", on=["a", "b"])
    if "c" in tuples:
        tuples.loc[tuples["c"].notna(), genetic.columns[2:]] = None
    return tuples


def blocks(findings: Findings, top: int | None) -> list[terminal.Block]:
    """Show the first of each kind of supported finding: ten, or `top`."""
    if findings.genome is not None:
        return fileset.blocks(findings, findings.genome, top)
    most, interactions = top or _ROWS_SHOWN, selection.interactions(findings)
    if interactions or selection.is_supported(findings, findings.pairs).any():
        opening = _interactions(findings, interactions, most)
        gains = [_synergies(findings, most), _redundancies(findings, most)]
    else:
        verdict = wording.none_stands_out(findings)
        if findings.tuples_scanned:
            verdict += f" {wording.not_ruled_out(findings.rows)}"
        opening, gains = [[verdict]], []
    ranked = selection.ranked_columns(findings)
    columns = wording.counted(len(findings.columns), "column")
    size = f"{findings.rows:,.0f} rows, {columns}, {findings.family} family"
    if FAMILIES[findings.family].has_classes:
        size += f", classes {some_names(findings.classes)}"
    legend = (
        f"Shown: findings with q <= {findings.settings['alpha']:g}, the false discovery rate. Information "
        "and gains are in bits; adjusted (adj.) ones leave out what chance would give."
    )
    return [
        [terminal.heading(f"Target {findings.target}", size)],
        *opening,
        *_who_benefits(findings),
        *_advice(findings),
        _columns(ranked),
        *_other_readings(ranked),
        *gains,
        [" ".join([legend, *wording.how_counted(findings)])],
    ]


def _interactions(findings: Findings, found: Sequence[Interaction], most: int) -> list[terminal.Block]:
    if not found:
        return [[terminal.heading("Interactions", "none found"), wording.none_interacts(findings)]]
    count = wording.how_many(findings, len(found)) + " found"
    if len(found) > most:
        count += f", the first {most:,} shown"
    heading = terminal.heading("Interactions", f"columns that change each other's effect ({count})")
    return [[heading, wording.how_tested(findings)], *(_interaction(findings, one) for one in found[:most])]


def _interaction(findings: Findings, term: Interaction) -> terminal.Block:
    figures = f"share {wording.explained(term.share)}, q {wording.q_value(term.q)}"
    pairs = findings.pairs
    if "r_squared" in pairs and len(term.names) == 2:
        linkage = pairs["r_squared"][pairs["a"].isin(term.names) & pairs["b"].isin(term.names)]
        figures += f", r2 {linkage.item():.2f}"
    lines = [term.summary]
    if term.removable_by:
        lines[0] += f" {wording.on_another_scale(findings, term.removable_by)}"
    if term.held_out:
        lines.append(wording.on_the_holdout(*term.held_out))
    if term.echoes:
        echoes = some_names([f"({', '.join(names)})" for names in term.echoes])
        lines.append(f"Echoes, which pass only until this is allowed for: {echoes}")
    return [terminal.heading(listed(term.names), figures), *map(terminal.indented, lines)]


def _who_benefits(findings: Findings) -> list[terminal.Block]:
    if (name := subgroups.treatment(findings)) is None:
        return []
    found = [term.names for term in selection.interactions(findings)[:_ROWS_SHOWN] if len(term.names) == 2]
    by = [other for names in found for other in names if other != name]
    return effect_blocks(subgroups.forest(findings, name, by))


def _advice(findings: Findings) -> list[terminal.Block]:
    advice = findings.advice()
    names, keep = advice.columns["name"], advice.columns["keep"]
    lists = [
        f"{verdict} ({len(own):,}): {some_names(list(own))}"
        for verdict, own in (("Keep", names[keep]), ("Can go", names[~keep]))
        if len(own)
    ]
    heading = terminal.heading("Advice", "which columns to keep")
    return [[heading, *lists, wording.cost_of_dropping(advice)]] if lists else []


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


def _synergies(findings: Findings, most: int) -> terminal.Block:
    found = selection.of_kind(findings.pairs, "synergy")
    interacts = selection.is_nonadditive(findings, found.head(most))
    verdicts = {"effects": ["interact" if own else "add up" for own in interacts]}
    block = _gains("Synergies", "more together than apart", found, most, verdicts)
    return block if interacts.all() else [*block, wording.ADDING_UP]


def _redundancies(findings: Findings, most: int) -> terminal.Block:
    found = selection.of_kind(findings.pairs, "redundancy")
    return _gains("Redundancies", "the same information twice", found, most, {})


def _gains(
    title: str, meaning: str, found: pd.DataFrame, most: int, more: dict[str, list[str]]
) -> terminal.Block:
    if found.empty:
        return [terminal.heading(title, "none found")]
    pairs = found.head(most)
    ends = zip(_signed(pairs["gain_low"]), _signed(pairs["gain_high"]), strict=True)
    figures = {
        "adj. gain": _signed(pairs["score"]),
        "95% interval": [f"{low} to {high}" for low, high in ends],
        "q": list(map(wording.q_value, pairs["gain_q"])),
    }
    if "r_squared" in pairs:
        figures["r2"] = [f"{value:.2f}" for value in pairs["r_squared"]]
    names = {side: list(pairs[side]) for side in "ab"}
    return [terminal.heading(title, meaning + _share(pairs, found)), terminal.table(names, figures | more)]


def _share(shown: pd.DataFrame, whole: pd.DataFrame) -> str:
    return f" ({len(shown):,} of {len(whole):,})" if len(shown) < len(whole) else ""


def _signed(values: "pd.Series[float]") -> list[str]:
    return [wording.bits(value, signed=True) for value in values]

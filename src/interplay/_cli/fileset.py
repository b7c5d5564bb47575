"""What ``interplay analyze`` prints of a fileset, and the earlier findings that it can test again."""

import re
from typing import Any

import numpy as np
import pandas as pd

from interplay._cli import terminal
from interplay._errors import InputError
from interplay._io import open_table
from interplay._io.columns import Labels
from interplay._io.header import fold
from interplay._io.tables import RawTable
from interplay._render import genetics, wording
from interplay._scan import selection
from interplay._scan.epistasis.genome import Genome
from interplay._scan.findings import Findings

_ROWS_SHOWN = 10
_TEXT = re.compile(r"((other_)?allele_|chromosome_)?[ab]")  # the columns whose spelling counts


def blocks(findings: Findings, genome: Genome, top: int | None) -> list[terminal.Block]:
    most, frame, leads = top or _ROWS_SHOWN, findings.interactions, selection.interactions(findings)
    heading = terminal.heading(f"Target {findings.target}", ", ".join(genetics.facts(findings)))
    shown: list[terminal.Block] = [[heading]]
    if findings.tuples_scanned:
        shown = [[heading, f"{genetics.how_tested(findings, genome)} {genetics.inflation(genome)}"]]
    if leads:
        count = f"{wording.how_many(findings, len(leads))} found" + f", the first {most:,} shown" * (
            len(leads) > most
        )
        shown.append([terminal.heading("Interactions", f"lead pairs of SNPs ({count})")])
        shown += map(_lead, leads[:most], frame.head(most).to_dict("records"))
    else:
        shown.append([terminal.heading("Interactions", "none found"), genetics.none_found(findings)])
    best = frame[frame["echo_of"].isna()].head(most if findings.settings["pairs"] else _ROWS_SHOWN)
    if len(best):
        table = terminal.table(*genetics.pair_table(best))
        shown.append(
            [terminal.heading("Best pairs", "findings or not, less echoes"), table, genetics.legend(findings)]
        )
    return shown


def _lead(lead: selection.Interaction, pair: selection.Record) -> terminal.Block:
    places = " and ".join(genetics.locus(pair, side) for side in "ab")
    lines = [lead.summary]
    if lead.echoes:
        echoes = wording.some_names([f"({', '.join(names)})" for names in lead.echoes])
        lines.append(f"Echoes of the same signal: {echoes}")
    heading = terminal.heading(wording.listed(lead.names), f"at {places}, q {genetics.p_value(lead.q)}")
    return [heading, *map(terminal.indented, lines)]


def earlier_findings(path: str, alpha: float) -> pd.DataFrame:
    """The rows of an earlier ``--format csv`` that were findings."""
    raw = open_table(path, ("a", "b"))  # It may have been through a spreadsheet.
    frame = pd.DataFrame({fold(name): _cells(raw, at) for at, name in enumerate(raw.names)})
    if not {"a", "b"} <= set(frame.columns):
        raise InputError(f"--pairs-from {path!r} has no columns a and b. Give the output of --format csv.")
    for name in {"q", "nonadditive_q"}.intersection(frame.columns):
        frame = frame[pd.to_numeric(frame[name], errors="coerce") <= alpha]
    if frame.empty:
        raise InputError(
            f"--pairs-from {path!r} holds no finding at q <= {alpha:g}. Name pairs with --pairs."
        )
    return frame


def _cells(raw: RawTable, position: int) -> Any:
    column = raw.column(position, keep_spelling=bool(_TEXT.fullmatch(fold(raw.names[position]))))
    if not isinstance(column, Labels):
        return column.values
    # The apostrophe kept a spreadsheet from running the cell.
    return np.array([*(level.removeprefix("'") for level in column.levels), ""], object)[column.index]

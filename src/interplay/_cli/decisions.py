"""What ``interplay analyze`` prints of an effect by group, and of a term to take away."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd

from interplay._cli import formats, terminal
from interplay._render import wording
from interplay._scan.effects.subgroups import Forest
from interplay._scan.selection import as_records

if TYPE_CHECKING:
    from interplay._models.term import InteractionTerm


def show_effects(forest: Forest, format: str) -> None:
    if format == "table":
        terminal.show(effect_blocks(forest))
        return
    parts = {None: forest.overall} | {own.name: own.effects for own in forest.modifiers}
    frame = pd.concat([own.assign(by=name)[["by", *own]] for name, own in parts.items()], ignore_index=True)
    described = {key: forest.overall.attrs[key] for key in ("measure", "quantity")}
    _write(frame, format, "effects", {"of": forest.of, **described})


def effect_blocks(forest: Forest) -> list[terminal.Block]:
    frame = pd.concat([forest.overall, *(own.effects for own in forest.modifiers)], ignore_index=True)
    by, tests = [""] * len(forest.overall), [""] * len(forest.overall)
    for modifier in forest.modifiers:
        rest = [""] * (len(modifier.effects) - 1)
        by += [modifier.name, *rest]
        tests += ["" if modifier.q is None else wording.q_value(modifier.q), *rest]
    texts = {"by": by, "group": list(frame["group"]), "contrast": list(frame["contrast"])}
    table = terminal.table(texts, _figures(frame, forest.overall.attrs["measure"]) | {"q": tests})
    notes = frame.dropna(subset="note").groupby("note", sort=False)["group"]
    heading = terminal.heading(f"Effect of {forest.of}", f"on the {forest.overall.attrs['quantity']}")
    unshown = [f"Not shown: {wording.counted(forest.unshown, 'column')}."] * bool(forest.unshown)
    return [
        [heading, *wording.who_benefits(forest)],
        [table, *(f"{wording.some_names(list(groups))}: {note}." for note, groups in notes), *unshown],
    ]


def show_term(term: "InteractionTerm", names: Sequence[str], format: str) -> None:
    groups = term.groups_
    if not (term.definition or {})["is_finding"]:
        terminal.note(f"warning: {wording.no_finding(*names)}")
    if format != "table":
        _write(term.to_table(), format, "cells", {"a": names[0], "b": names[1], **groups.attrs})
        return
    texts = {"column": list(groups["column"][1:]), "group": list(groups["name"][1:])}
    heading = terminal.heading(f"Term of {wording.listed(names)}", f"on the {groups.attrs['quantity']}")
    legend = f"Each is on top of the main effects. {wording.overstated('holdout_estimate' in groups)}"
    terminal.show([[heading, terminal.table(texts, _figures(groups[1:], groups.attrs["measure"]))], [legend]])


def _figures(frame: pd.DataFrame, measure: str) -> dict[str, list[str]]:
    def intervals(prefix: str) -> list[str]:
        ends = frame[[prefix + name for name in ("estimate", "low", "high")]].to_numpy()
        return [wording.interval(*own, is_ratio=measure != "difference") for own in ends]

    figures = {"rows": list(map(wording.amount, frame["rows"])), f"{measure} (95% interval)": intervals("")}
    return figures | ({"held out": intervals("holdout_")} if "holdout_estimate" in frame else {})


def _write(frame: pd.DataFrame, format: str, key: str, described: dict[Any, Any]) -> None:
    if format == "csv":
        formats.write_csv(frame)
    else:  # JSON has no infinity, so a bin's open end is null.
        records = as_records(frame.replace([float("inf"), -float("inf")], None))
        formats.write_json(json.dumps({**described, key: records}, allow_nan=False))

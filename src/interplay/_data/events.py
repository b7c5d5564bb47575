"""The target of a time to an event: whether the event happened, or the row was censored."""

import re

import numpy as np

from interplay._data.streamed_cells import Batches
from interplay._data.table import Notice
from interplay._errors import InputError
from interplay._io.columns import Column, Labels, Numbers, spell

_AFFIRMING, _DENYING = {"1", "true", "yes", "y"}, {"0", "false", "no", "n"}
_EVENTS = _AFFIRMING | {"event", "case", "dead", "death", "died", "deceased", "failed", "failure"}
_CENSORED = _DENYING | {"no event", "control", "censor", "censored", "alive"}
# Names under which a flag marks the rows without the event. CNSR is that of CDISC's trial data.
_NAMES_NO_EVENT = re.compile(r"(is|was|still|right)?[\W_]*(cnsr|censored|alive|survived)[\W_]*(flag|fl|ind)?")


def as_events(target: Batches) -> tuple[Batches, list[Notice]]:
    """One for an event, and zero for none. Sorted order would turn "died" and "survived" round."""
    name, spellings = target.sample.name, set[str]()
    for column in target.each():
        present = column.take(~column.is_missing())
        values = present.without_unused().levels if isinstance(present, Labels) else np.unique(present.values)
        spellings |= set(map(spell, values[:6]))
    found = {value.lower() for value in spellings}
    shown = ", ".join(repr(value[:40]) for value in sorted(spellings)[:5]) + ", ..." * (len(spellings) > 5)
    if len(found) > 2:
        raise InputError(
            f"With a time, the target says whether the event happened, but {name!r} has over two values: "
            f"{shown}. Give 1 for the event, and 0 for a row that was censored or ended otherwise."
        )
    # R's survival package codes the event as 2, beside 1.
    events = {"2"} if found == {"1", "2"} else found & _EVENTS or found - _CENSORED
    is_clear = found <= _CENSORED or (len(events) == 1 and found & (_EVENTS | _CENSORED))
    is_reversed = bool(_NAMES_NO_EVENT.fullmatch(name.lower().strip()))
    if is_reversed and found <= _AFFIRMING | _DENYING:
        events = found & _DENYING
        is_clear = len(events) < 2 and len(found - events) < 2
    if not is_clear or (is_reversed and found == {"1", "2"}):
        raise InputError(
            f"The target {name!r} holds {shown}, which does not say when the event happened and when not. "
            "Give a column such as 'event', with 1 or true for the event, and 0 or false for a censored row."
        )

    def counted(column: Column) -> Numbers:
        if isinstance(column, Labels):
            values = [float(level.lower() in events) for level in column.levels]
            return Numbers(name, np.array([*values, np.nan])[column.index])
        is_event = np.isin(column.values, [float(value) for value in events])
        return Numbers(name, np.where(column.is_missing(), np.nan, is_event))

    notices = [
        Notice("reading", (name,), f"In the target {name!r}, {event!r} is read as the event.")
        for event in events
        if event not in {"1", "true"} or "cens" in name.lower()  # Such a name is used both ways.
    ]
    return Batches(counted(target.sample), lambda: map(counted, target.each())), notices

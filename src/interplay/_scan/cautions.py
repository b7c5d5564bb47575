"""Warnings about what was found: leaks, and Simpson's paradox."""

import math
from collections.abc import Iterator

import numpy as np

from interplay._arrays import Floats, Integers
from interplay._data.table import Notice
from interplay._scan.evidence import Evidence
from interplay._scan.tabulator import Tabulator
from interplay._stats.chance import association, shuffled
from interplay._stats.information import entropy, ratio
from interplay._stats.reversal import Reversal, strongest_reversal

LEAK_SHARE = 0.9  # of the target's uncertainty that chance does not remove
# One-sided, and lenient: confounding has been shown by then, so the overall association misleads either way.
_REVERSAL_LEVEL = 0.1
_MOST_CELLS = 1 << 22


def _share(adjusted: Floats, left: Floats) -> Floats:
    return ratio(adjusted, adjusted + left)


def leaks(tabulator: Tabulator, columns: Evidence, pairs: Evidence | None, alpha: float) -> Iterator[Notice]:
    shares = _share(columns["adjusted_information"], columns["uncertainty_left"]) * (columns["q"] <= alpha)
    # A threshold on a number hides inside a coarse bin, so such columns get a second look.
    telling = np.flatnonzero(shares > 0.2)
    binned = telling[tabulator.table.binned[telling]]
    if len(binned):
        fine = tabulator.finely_counted(binned[:, None])
        column = fine.everything - fine.target  # the axes of its level, and of the part of that level
        adjusted, _ = association(fine, column, fine.target, shuffled(fine, fine.target, column))
        left = fine.entropy(fine.everything) - fine.entropy(column)
        shares[binned] = np.maximum(shares[binned], _share(adjusted, left))
    leaking = shares >= LEAK_SHARE
    found = [(shares[column], [column]) for column in np.flatnonzero(leaking)]

    if pairs is not None:
        pair_shares = _share(pairs["adjusted_joint"], pairs["uncertainty_left"])
        # A table with a row or two in each cell "determines" the target by chance alone.
        solid = pairs["adjusted_joint"] > entropy(tabulator.class_totals) / 2
        solid &= pairs["adjusted_joint"] * pairs["rows"] > 20
        for at in np.flatnonzero(
            (pair_shares >= LEAK_SHARE) & solid & ~leaking[pairs["columns"]].any(axis=1)
        ):
            found.append((pair_shares[at], sorted(pairs["columns"][at])))

    found.sort(key=lambda leak: (len(leak[1]), -round(leak[0], 9), sorted(tabulator.name_rank[leak[1]])))
    for share, members in found:
        names = tuple(tabulator.names[members])
        who = f"{names[0]!r} removes" if len(names) == 1 else f"{names[0]!r} and {names[1]!r} together remove"
        yield Notice(
            "leak",
            names,
            f"{who} {math.floor(100 * share + 1e-6)}% of the uncertainty about {tabulator.response.name!r}. "
            "That is usually a leak: check that the values are known before the target is.",
        )


def _holds_beside(
    tabulator: Tabulator, reversal: Reversal, column: int, strata: int, telling: Integers
) -> bool:
    """Whether the reversed direction stays once the most `telling` third column is allowed for as well."""
    third = next((other for other in telling if other not in (column, strata)), None)
    if third is None or tabulator.levels[[column, strata, third]].prod() * tabulator.classes > _MOST_CELLS:
        return True
    table = tabulator.counted(np.array([[column, strata, third]])).tables.table(0)
    rates = ratio(table[..., reversal.label].sum(axis=0), table.sum(axis=(0, 3)))
    excess = (table[reversal.level, ..., reversal.label] - table[reversal.level].sum(axis=2) * rates).sum()
    # A third column that fixes the class or copies the first leaves nothing to compare, and explains nothing.
    return bool(excess * np.sign(reversal.other_rate - reversal.rate) > -1e-9)


def reversals(
    tabulator: Tabulator, columns: Evidence, pairs: Evidence, tests: int, alpha: float
) -> Iterator[Notice]:
    """At most one for each column: the surest."""
    confounds = pairs["confounder_log_p"] <= math.log(alpha / max(tests, 1))
    suspects = np.flatnonzero(confounds.any(axis=1))
    if not len(suspects):
        return
    found = []
    for part in tabulator.in_chunks(pairs["columns"][suspects]):
        members: Integers = pairs["columns"][suspects[part]]
        tables = tabulator.counted(members).tables
        for index, side in np.argwhere(confounds[suspects[part]]):
            reversal = strongest_reversal(tables.table(index).swapaxes(0, 1 - side))
            if reversal and reversal.p * confounds.sum() <= _REVERSAL_LEVEL:
                found.append((reversal, members[index, 1 - side], members[index, side]))
    found.sort(key=lambda one: (np.float32(one[0].p), *tabulator.name_rank[list(one[1:])]))
    schema, response = tabulator.table.schema, tabulator.response
    telling = np.lexsort((tabulator.name_rank, -columns["adjusted_information"].round(12)))
    warned = set()
    for reversal, column, strata in found:
        if column in warned or not _holds_beside(tabulator, reversal, column, strata, telling):
            continue
        warned.add(column)
        overall, within = ("more", "less") if reversal.rate > reversal.other_rate else ("less", "more")
        yield Notice(
            "simpson",
            (tabulator.names[column], tabulator.names[strata]),
            f"Simpson's paradox: {response.name!r} is {overall} often "
            f"{response.labels[reversal.label]!r} "
            f"where {tabulator.names[column]!r} is {schema.labels(column)[reversal.level]!r} "
            f"({100 * reversal.rate:.3g}% against {100 * reversal.other_rate:.3g}%), "
            f"but {within} often within the levels of {tabulator.names[strata]!r}.",
        )

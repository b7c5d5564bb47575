"""One column's effect in each group of another, and in those of all others: who benefits."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd

from interplay._arrays import Floats
from interplay._data.coders import NumericCoder
from interplay._errors import InputError
from interplay._io.columns import spell
from interplay._scan import selection
from interplay._scan.adjusted.summaries import quantity
from interplay._scan.adjusted.terms import INTERCEPT, Block, Predictor
from interplay._scan.effects.formula import formula
from interplay._scan.effects.model import Adjustment, final_fit, levels, line
from interplay._scan.findings import Findings
from interplay._stats.information import ratio
from interplay._threads import one_blas_thread

_MOST_MODIFIERS, _FEWEST_MODIFIERS = 12, 2
_WORK = 5e10  # in the information matrices of all modifiers: rows x the design's cost squared
_MOST_ARMS = 4
_MOST_CELLS = 3000
_PER = {"number": ("per unit", 1.0), "date": ("per day", 86_400.0), "time": ("per hour", 3600.0)}
_RATIOS = {"odds": "odds ratio", "rate": "rate ratio", "hazard": "hazard ratio", "mean": "ratio of means"}


class Modifier(NamedTuple):
    name: str
    q: float | None  # of its interaction, if that was scanned and kept
    echo_of: str | None
    effects: pd.DataFrame


class Forest(NamedTuple):
    of: str
    overall: pd.DataFrame
    modifiers: list[Modifier]  # findings first
    found: list[str]  # the columns that are in a finding with it, shown or not
    is_searched: bool  # whether all its pairs were
    unshown: int  # other columns


def effect(findings: Findings, of: str, by: str | None, reference: object, label: int | None) -> pd.DataFrame:
    """`label` is the place of the class whose odds are wanted."""
    final = final_fit(findings)
    moved, held = final.predictors.position(of), None if by is None else final.predictors.position(by)
    if moved == held:
        raise InputError(f"An effect by group needs two different columns, but {of!r} was given twice.")
    label = final.label(moved, moved if held is None else held) if label is None else label
    with one_blas_thread():
        return _effect(Adjustment(final, label), moved, held, reference)


def forest(
    findings: Findings,
    of: str,
    by: Sequence[str] | None = None,
    reference: object = None,
    label: int | None = None,
) -> Forest:
    final, interactions, settings = final_fit(findings), findings.interactions, findings.settings
    predictors = final.predictors
    moved = predictors.position(of)
    of, pairs = predictors[moved].name, interactions[interactions["c"].isna()]
    pairs = pairs[(pairs["a"] == of) | (pairs["b"] == of)]
    tests = {b if a == of else a: (q, echo) for a, b, q, echo in pairs[["a", "b", "q", "echo_of"]].to_numpy()}
    names = [name for name in dict.fromkeys([*tests, *sorted(predictors.table.schema.names)]) if name != of]
    if by is not None and of in by:
        raise InputError(f"An effect by group needs two different columns, but {of!r} was given twice.")
    shown = [predictors.position(name) for name in (names if by is None else by)]
    if by is None:
        shown = [
            at
            for at in shown[: 2 * _MOST_MODIFIERS]
            if _cells(predictors[moved], predictors[at]) <= _MOST_CELLS
        ]
        work = final.regression.rows * sum(block.cost for block in final.blocks) ** 2
        shown = shown[: int(np.clip(_WORK / work, _FEWEST_MODIFIERS, _MOST_MODIFIERS))]
    with one_blas_thread():
        adjustment = Adjustment(final, final.label(moved, *shown[:1]) if label is None else label)
        overall, *effects = (_effect(adjustment, moved, at, reference) for at in (None, *shown))
    modifiers = [
        Modifier(predictors[at].name, *tests.get(predictors[at].name, (None, None)), own)
        for at, own in zip(shown, effects, strict=True)
    ]
    terms = [term.names for term in selection.interactions(findings) if of in term.names]
    found = [name for name in dict.fromkeys(chain(*terms)) if name != of]
    is_searched = moved >= 0 and not settings["pairs"] and of in (settings["involving"] or [of])
    return Forest(of, overall, modifiers, found, is_searched, len(names) - len(shown) if by is None else 0)


def treatment(findings: Findings) -> str | None:
    """The column whose effect a report is to give: the one that the scan was about, if its levels are few."""
    involved = set(findings.settings.get("involving") or ())
    if len(involved) != 1 or findings.genome is not None:
        return None
    predictors = findings.profiles.final.predictors
    column = predictors[predictors.position(involved.pop())]
    return column.name if column.ordered or len(column.shares) <= _MOST_ARMS else None


def measure_of(adjustment: Adjustment) -> dict[str, str]:
    """What an estimate is, and of what."""
    response = adjustment.regression.response
    subject = quantity(response, adjustment.label)
    measure = "difference" if response.family.scale == "identity" else _RATIOS[subject.split()[0]]
    return {"measure": measure, "quantity": subject}


def _cells(of: Predictor, by: Predictor) -> int:
    return (2 if of.ordered else len(of.shares)) * len(by.shares)


def _effect(adjustment: Adjustment, moved: int, held: int | None, reference: object) -> pd.DataFrame:
    predictors = adjustment.predictors
    of, by = predictors[moved], None if held is None else predictors[held]
    if by is not None and _cells(of, by) > _MOST_CELLS:
        raise InputError(
            f"{of.name!r} and {by.name!r} have {_cells(of, by):,} cells, and at most {_MOST_CELLS:,} can be "
            "estimated. Analyze again with a smaller max_levels.",
            option="max_levels",
        )
    factor = line(of) if of.ordered else levels(of)
    own = (
        Block((moved,), [factor])
        if by is None or held is None
        else Block((held, moved), [levels(by), factor])
    )
    groups = ["all"] if by is None else by.coder.labels()[: len(by.shares) - by.drops]
    names, within, scale, first = _slope(of, reference) if of.ordered else _differences(of, reference)
    contrasts = np.pad(np.kron(np.eye(len(groups), own.size // factor.size), within), ((0, 0), (1, 0)))

    # A number's bins leave some of its main effect inside them.
    is_whole = by is not None and held is not None and not by.table.binned[by.at]
    every = adjustment.others([moved, *([held] if held is not None and is_whole else [])], [moved])
    others = adjustment.cleared([INTERCEPT, own], every, contrasts)
    found = adjustment.estimates([INTERCEPT, own, *others], contrasts, scale)
    rows, causes = _support(adjustment, own, of, within, len(groups))
    released = [predictors[one.columns[0]].name for one in every if one not in others and not one.columns[1:]]
    caveat = f"not adjusted for {', '.join(released)}, which cannot stay the same" if released else None
    notes = [cause if np.isnan(one) else caveat for one, cause in zip(found["estimate"], causes, strict=True)]
    held_out = {name: found.pop(name) for name in list(found)[3:]}
    frame = pd.DataFrame(
        {
            "group": np.repeat(groups, len(names)),
            "contrast": names * len(groups),
            **found,
            "rows": rows if (rows % 1).any() else rows.astype(np.int64),
            **held_out,
            "note": pd.Series(notes, dtype=object),
        }
    )
    frame.attrs = measure_of(adjustment) | {"formula": formula(adjustment, of, by, first, others)}
    return frame


def _slope(of: Predictor, reference: object) -> tuple[list[str], Floats, float, str]:
    if reference is not None:
        raise InputError(
            f"{of.name!r} is a number, whose effect is for each unit and has no reference. To compare its "
            "values, analyze it as nominal.",
            option="reference",
        )
    assert isinstance(of.coder, NumericCoder)
    assert of.fine is not None
    (name, step), functions = _PER[of.coder.notation.kind], line(of).functions
    assert functions is not None
    scale = step * np.ptp(functions[: of.ordered, 1]) / np.ptp(of.fine.values)
    return [name], np.eye(1, functions.shape[1], 1), float(scale), ""


def _differences(of: Predictor, reference: object) -> tuple[list[str], Floats, float, str]:
    labels = of.coder.labels()[: len(of.shares) - of.drops]
    first = labels[0] if reference is None else spell(reference)
    if first not in labels:
        raise InputError(
            f"reference is {reference!r}, which is no level of {of.name!r}. Choose among "
            f"{', '.join(map(repr, labels[:8]))}{', ...' * (len(labels) > 8)}.",
            option="reference",
        )
    identity, start = np.eye(len(labels), len(of.shares)), labels.index(first)
    compared = [at for at in range(len(labels)) if at != start]
    # A gap is no treatment. Its contrast would cost the others every confounder that shares its gaps.
    if of.coder.has_missing and not of.drops and len(labels) > 2 and start != len(labels) - 1:
        compared.pop()
    return [f"{labels[at]} vs {first}" for at in compared], identity[compared] - identity[start], 1.0, first


def _support(
    adjustment: Adjustment, own: Block, of: Predictor, within: Floats, groups: int
) -> tuple[Floats, list[str]]:
    """The rows behind each contrast, and why it would not be estimable."""
    regression, factor = adjustment.regression, own.factors[-1]
    # A slope has one side, the rows on its scale. A difference has two.
    sides = within != 0
    if of.ordered:
        on_scale = (np.arange(len(factor.shares)) < of.ordered)[:, None].astype(np.float64)
        own = Block(own.columns, [*own.factors[:-1], factor._replace(functions=on_scale)])
        sides = sides[:, 1:2]
    sums = np.zeros((own.size, 2))
    for span in regression.spans:
        target, weights, _ = regression.observed(span)
        cases = np.ones(len(weights)) if regression.is_sampled else weights
        sums += own.piece(span).pull_back(np.column_stack([cases, cases * (target[:, 0] != 0)]))
    rows, events = sums.T.reshape(2, -1, 1, sides.shape[1])[:, :groups]
    shares, family = ratio(events, rows), regression.family
    flags = [rows == 0, (shares == 0) & (family.scale != "identity"), (shares == 1) & family.has_classes]
    reasons = ["no rows", "no events", "nothing but events"]
    if family.has_classes and adjustment.label != regression.response.event:
        reasons[1:] = reasons[:0:-1]
    causes = np.select(
        [(flag & sides).any(axis=2).ravel() for flag in flags],
        [reason + " on one side" * (not of.ordered) for reason in reasons],
        "the rows cannot tell it from other effects",
    )
    return (rows * sides).sum(axis=2).ravel().round(9), [f"not estimable: {cause}" for cause in causes]

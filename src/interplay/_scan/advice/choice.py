"""Choose the columns to keep by backward elimination, and let held-out rows say where it stops."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from interplay._arrays import Floats
from interplay._data.table import Table
from interplay._progress import listener
from interplay._scan.adjusted.fit import Fit
from interplay._scan.adjusted.stepwise import Search
from interplay._scan.adjusted.terms import INTERCEPT, Block, Columns, Predictors
from interplay._scan.advice.pooled import best_pool
from interplay._scan.advice.ridge import Elimination, Ridge
from interplay._scan.advice.sample import FOLDS, Sample
from interplay._scan.findings import Cost

# The evidence, as minus a log p-value, that a column may be asked for. The first bar lets every one stay.
_BARS = np.array([-1, *np.geomspace(0.05, 500, 33), np.inf])
_FEWEST_UNITS = 10
_MOST_PARAMETERS, _MOST_IN_TERMS, _MOST_COLUMNS = 1200, 400, 400  # that are added to the scan's main effects
_INTERVALS = 2
_WORK, _FEWEST_ROWS, _MOST_ROWS = 1e10, 20_000, 200_000  # rows x outputs x the design's cost squared
_SLACK_ERRORS, _SLACK_DEVIANCE = 0.25, 2.0  # by how much a stricter bar may lose to the best, and still serve
_POOL_ERRORS = 1.0  # The pool's gain is fitted, so this is about two errors of its slope.


class Scanned(NamedTuple):
    """What the adjusted scan leaves for the advice. It holds nothing for each row but the table."""

    predictors: Predictors
    tables: Sequence[Table]  # the columns, and any covariates
    null: Fit
    main_effects: Sequence[Block]
    findings: Mapping[Columns, Sequence[Block]]  # the strongest first, with their shapes in the fit

    @classmethod
    def of(cls, search: Search, covariates: Table | None) -> "Scanned":
        findings = sorted(
            search.passing(), key=lambda own: (-np.float32(search.outcomes[own].deviance), search.ranks(own))
        )
        tables = [search.table] if covariates is None else [search.table, covariates]
        shapes = {columns: search.admitted.get(columns, []) for columns in findings}
        return cls(search.predictors, tables, search.null, search.baseline.blocks[1:], shapes)


class Choice(NamedTuple):
    """The columns to keep, each list with the most needed first."""

    in_findings: list[int]
    adding: list[int]
    pooled: list[int]
    cost: Cost | None  # None: the rows are too few to judge by
    last_to_go: int  # for whoever needs a column even where none is kept

    @property
    def kept(self) -> list[int]:
        return [*self.in_findings, *self.adding, *self.pooled]


def choose(scanned: Scanned) -> Choice:
    table, regression = scanned.predictors.table, scanned.null.regression
    in_findings = list(dict.fromkeys(column for columns in scanned.findings for column in columns))
    others = [column for column in np.argsort(table.schema.name_rank).tolist() if column not in in_findings]
    blocks = _blocks(scanned, others)
    places = {block.columns[0]: place for place, block in enumerate(blocks) if len(block.columns) == 1}
    candidates = {places[column]: column for column in others if column in places}
    most = _WORK / regression.outputs / sum(block.cost for block in blocks) ** 2
    sample = Sample.draw(scanned.tables, scanned.null, int(np.clip(most, _FEWEST_ROWS, _MOST_ROWS)))
    if sample.units < _FEWEST_UNITS:
        return Choice(in_findings, others, [], None, 0)

    everything = sample.observations(blocks, np.arange(len(sample.rows)), sample.weights)
    ridge = Ridge.fit(regression, blocks, everything, scanned.null.least_dispersion)
    fits, deviances = _cross_validate(sample, ridge, list(candidates))
    bar = _strictest_bar(sample, deviances, ridge.dispersion)
    elimination = Elimination(ridge, list(candidates))
    dropped = [candidates[place] for place in elimination.below(_BARS[bar])]
    rises = (deviances[bar] - deviances[0]) * bool(dropped)
    left, pooled = deviances[0] + rises, []

    if outside := [column for column in others if column not in places]:
        scores = np.array([everything.design.scores(own) for own in (*fits, ridge.coefficients)])
        pool = best_pool(sample, table, outside, scores + everything.offset, ridge.dispersion)
        gain, error = sample.total(pool.gains)
        if gain > _POOL_ERRORS * error and pool.columns:
            left, pooled = left - pool.gains, pool.columns
        else:
            rises = rises + pool.gains
    adding = [candidates[place] for place in elimination.left()]
    return Choice(
        in_findings, adding, pooled, _cost(sample, rises, left), (dropped or others or in_findings)[-1]
    )


def _blocks(scanned: Scanned, others: Sequence[int]) -> list[Block]:
    """The scan's main effects, the remaining columns if there is room for all, and the strongest findings."""
    predictors, schema = scanned.predictors, scanned.predictors.table.schema
    narrowing = scanned.null.regression.outputs ** (1 / 3)
    main_effects = {block.columns[0]: block for block in scanned.main_effects}
    lacking = [column for column in others if column not in main_effects]
    if len(lacking) <= _MOST_COLUMNS:
        more = {column: predictors.main_effect(column, _INTERVALS) for column in lacking}
        if sum(block.size for block in more.values()) <= _MOST_PARAMETERS / narrowing:
            main_effects |= more
    order = sorted(main_effects, key=lambda column: column if column < 0 else schema.name_rank[column])
    blocks, room = [INTERCEPT, *(main_effects[column] for column in order)], _MOST_IN_TERMS / narrowing
    for shapes in scanned.findings.values():
        for block in shapes:
            if block.size <= room:
                blocks, room = [*blocks, block], room - block.size
    return blocks


def _cross_validate(sample: Sample, ridge: Ridge, candidates: Sequence[int]) -> tuple[list[Floats], Floats]:
    """Each fold's coefficients, and for each bar and part its deviance by a model that never saw it."""
    parts, family = sample.parts, ridge.regression.family
    fits, deviances = [], np.empty((len(_BARS), len(parts.row)))
    for fold in range(FOLDS):
        listener().advance("Judging columns", fold, FOLDS)
        weights, held = sample.weights_without(fold), np.flatnonzero(parts.fold == fold)
        rows = np.flatnonzero(weights)
        own = ridge.without(sample.observations(ridge.blocks, rows, weights[rows]))
        fits.append(own.coefficients)
        elimination = Elimination(own, candidates)
        held_out = sample.observations(ridge.blocks, parts.row[held], sample.part_weights[held])
        for at, bar in enumerate(_BARS):
            if list(elimination.below(bar)) or not at:
                losses = held_out.local(family, elimination.coefficients).loss
            deviances[at, held] = 2 * losses
    return fits, deviances


def _strictest_bar(sample: Sample, deviances: Floats, dispersion: float) -> int:
    """The last of the run of bars, from the best one on, that do all but as well."""
    best = chosen = int((deviances @ sample.part_weights).astype(np.float32).argmin())
    for bar in range(best + 1, len(deviances)):
        rise, error = sample.total(deviances[bar] - deviances[best])
        if rise > max(_SLACK_ERRORS * error, _SLACK_DEVIANCE * dispersion):
            break
        chosen = bar
    return chosen


def _cost(sample: Sample, rises: Floats, left: Floats) -> Cost:
    family, rows = sample.regression.family, sample.parts.row
    # A fit's offset holds the intercept of a model with no columns.
    whole = 2 * float(sample.part_weights @ family.local(sample.target[rows], sample.offset[rows]).loss)
    if whole <= 0:
        return Cost(0.0, 0.0, 0.0, 0.0)
    rise, error = sample.total(rises)
    margin = float(stdtrit(sample.units - 1, 0.975)) * error
    explained = 1 - float(sample.part_weights @ left) / whole
    return Cost(rise / whole, (rise - margin) / whole, (rise + margin) / whole, explained)

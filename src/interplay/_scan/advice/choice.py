"""Choose the columns to keep by backward elimination, and let held-out rows say where it stops."""

from collections.abc import Mapping, Sequence
from hashlib import blake2b
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from interplay._arrays import Floats
from interplay._data.table import Table
from interplay._progress import listener
from interplay._scan.adjusted.regression import Regression
from interplay._scan.adjusted.stepwise import Search
from interplay._scan.adjusted.terms import INTERCEPT, Block, Columns, Predictors
from interplay._scan.advice.pooled import pools
from interplay._scan.advice.ridge import Elimination, Ridge
from interplay._scan.advice.sample import FOLDS, Sample
from interplay._scan.findings import Cost
from interplay._threads import run_in_order

# The evidence, as minus a log p-value, that a column may be asked for. The first bar lets every one stay.
_BARS = np.array([-1, *np.geomspace(0.05, 500, 33), np.inf])
_FEWEST_CASES, _FEWEST_CLUSTERS = 20, 5  # effective ones
_MOST_PARAMETERS, _MOST_IN_TERMS, _MOST_COLUMNS = 1200, 400, 400  # that are added to the scan's main effects
_INTERVALS = 2
_WORK, _FEWEST_ROWS, _MOST_ROWS = 1e10, 20_000, 200_000  # rows x outputs x the design's cost squared
_SIGNIFICANT = -np.log(0.05)
_TRIFLE_EACH, _TRIFLE_IN_ALL = 0.01, 0.04  # of the deviance explained, or of that left if it is less
_POOL_ERRORS = 1.5  # The pool's gain is fitted, so this is about three errors of its slope.


class Scanned(NamedTuple):
    """What the adjusted scan leaves for the advice. Unlike a fit, it adds nothing for each row."""

    predictors: Predictors
    tables: Sequence[Table]  # the columns, and any covariates
    regression: Regression
    intercept: Floats  # of a model with no columns
    least_dispersion: float
    main_effects: Sequence[Block]
    findings: Mapping[Columns, Sequence[Block]]  # the strongest first, with their shapes in the fit

    @classmethod
    def of(cls, search: Search, covariates: Table | None) -> "Scanned":
        findings = sorted(
            search.passing(), key=lambda own: (-np.float32(search.outcomes[own].deviance), search.ranks(own))
        )
        tables = [search.table] if covariates is None else [search.table, covariates]
        shapes = {columns: search.admitted.get(columns, []) for columns in findings}
        # Folds and samples would break up the risk sets of times.
        null = search.regression.as_counts(), search.null.coefficients[0], search.null.least_dispersion
        return cls(search.predictors, tables, *null, search.baseline.blocks[1:], shapes)


class Choice(NamedTuple):
    """The columns to keep, each list with the most needed first."""

    in_findings: list[int]
    adding: list[int]
    pooled: list[int]
    copies: dict[int, int]  # for a dropped column that only recodes another, that one
    trifles: set[int]  # dropped columns whose effect is sure, but small
    cost: Cost | None  # None: the rows are too few to judge by
    last_to_go: int  # for whoever needs a column even where none is kept

    @property
    def kept(self) -> list[int]:
        return [*self.in_findings, *self.adding, *self.pooled]


def choose(scanned: Scanned) -> Choice:
    table, regression = scanned.predictors.table, scanned.regression
    in_findings = list(dict.fromkeys(column for columns in scanned.findings for column in columns))
    others = [column for column in np.argsort(table.schema.name_rank).tolist() if column not in in_findings]
    blocks = _blocks(scanned, others)
    most = _WORK / regression.outputs / sum(block.cost for block in blocks) ** 2
    most = int(np.clip(most, _FEWEST_ROWS, _MOST_ROWS))
    sample = Sample.draw(scanned.tables, regression, scanned.intercept, most)
    if sample.units < (_FEWEST_CASES if sample.clusters is None else _FEWEST_CLUSTERS):
        return Choice(in_findings, others, [], {}, set(), None, 0)

    modelled = {block.columns[0] for block in blocks if len(block.columns) == 1}
    copies = _copies(sample, scanned.predictors, in_findings, [own for own in others if own in modelled])
    blocks = [block for block in blocks if copies.keys().isdisjoint(block.columns)]
    places = {block.columns[0]: place for place, block in enumerate(blocks) if len(block.columns) == 1}
    candidates = {places[column]: column for column in others if column in places}
    everything = sample.observations(blocks, np.arange(len(sample.rows)), sample.weights)
    least = scanned.least_dispersion
    fits, deviances = _cross_validate(sample, blocks, list(candidates), least)
    ridge = Ridge.fit(regression, blocks, everything, least)
    bar = _strictest_bar(sample, deviances, ridge.dispersion)
    elimination = Elimination(ridge, list(candidates))
    dropped = {candidates[place]: evidence for place, evidence in elimination.below(_BARS[bar])}
    adding, pooled = [candidates[place] for place in elimination.left()], []
    of_all, of_kept = deviances[0], deviances[bar if dropped else 0]

    if outside := [column for column in others if column not in modelled]:
        scores = np.array([everything.design.scores(own) for own in (*fits, ridge.coefficients)])
        rivals = pools(sample, table, outside, scores + everything.offset, ridge.dispersion)
        best = max(rivals, key=lambda pool: sample.part_weights @ pool.gains)
        gain, error = sample.total(best.gains)
        if gain > _POOL_ERRORS * error and best.columns:  # Then the weak ones inside the regression stay too.
            pooled, dropped = [*reversed(dropped), *best.columns], {}
            of_all, of_kept = of_all - rivals[0].gains, of_all - best.gains
        else:
            of_all = of_all - best.gains
    trifles = {column for column in dropped if dropped[column] > _SIGNIFICANT + np.log(len(others))}
    last_to_go = [0, *others[:1], *dropped][-1]
    return Choice(in_findings, adding, pooled, copies, trifles, _cost(sample, of_all, of_kept), last_to_go)


def _blocks(scanned: Scanned, others: Sequence[int]) -> list[Block]:
    """The scan's main effects, the remaining columns if there is room for all, and the strongest findings."""
    predictors, schema = scanned.predictors, scanned.predictors.table.schema
    narrowing = scanned.regression.outputs ** (1 / 3)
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


def _copies(
    sample: Sample, predictors: Predictors, kept: Sequence[int], others: Sequence[int]
) -> dict[int, int]:
    """Those of `others` that recode an earlier column. In a ridge each would carry a part of the effect."""
    originals: dict[bytes, int] = {}
    copies = {}
    for column in (*kept, *others):
        predictor = predictors[column]
        codes = sample.take(predictor.main_effect(0).codes).astype(np.int64)
        if predictor.is_measured:  # Two columns of distinct values are alike only if they rank alike.
            falling = np.where(codes < predictor.ordered, predictor.ordered - 1 - codes, codes)
            spellings = [codes, falling]
        else:
            spellings = [pd.factorize(codes)[0]]
        key = min(blake2b(own.tobytes()).digest() for own in spellings)
        if originals.setdefault(key, column) != column and column not in kept:
            copies[column] = originals[key]
    return copies


def _cross_validate(
    sample: Sample, blocks: Sequence[Block], candidates: Sequence[int], least: float
) -> tuple[list[Floats], Floats]:
    """Each fold's coefficients, and for each bar and part its deviance by a model that never saw it."""
    parts, regression = sample.parts, sample.regression
    deviances = np.empty((len(_BARS), len(parts.row)))

    def without(fold: int) -> Floats:
        weights, held = sample.weights_without(fold), np.flatnonzero(parts.fold == fold)
        rows = np.flatnonzero(weights)
        own = Ridge.fit(regression, blocks, sample.observations(blocks, rows, weights[rows]), least)
        elimination = Elimination(own, candidates)
        held_out = sample.observations(blocks, parts.row[held], sample.part_weights[held])
        for at, bar in enumerate(_BARS):
            if list(elimination.below(bar)) or not at:
                losses = held_out.local(regression.family, elimination.coefficients).loss
            deviances[at, held] = 2 * losses
        return own.coefficients

    fits: list[Floats] = []
    listener().advance("Judging columns", 0, FOLDS)
    for own in run_in_order(without, range(FOLDS), regression.fits_at_once(sum(one.size for one in blocks))):
        fits.append(own)
        listener().advance("Judging columns", len(fits), FOLDS)
    return fits, deviances


def _strictest_bar(sample: Sample, deviances: Floats, dispersion: float) -> int:
    """The last bar that is within chance of the best, or that drops only trifles at a trifling cost."""
    totals = deviances @ sample.part_weights
    best = int(totals.astype(np.float32).argmin())
    rises, errors = np.transpose([sample.total(own - deviances[best]) for own in deviances])
    is_chance = rises <= np.maximum(errors / 2, 2 * dispersion)
    at_stake = max(min(totals[best], sample.null_deviance - totals[best]), 0)
    # Evidence is about half the deviance that a column removes.
    are_trifles = np.maximum(_SIGNIFICANT, _TRIFLE_EACH * at_stake / dispersion / 2) >= _BARS
    # Among many classes, a small loss in all may be a large one between two of them.
    is_trifling = rises <= _TRIFLE_IN_ALL * at_stake / sample.regression.outputs**2
    return int(np.flatnonzero(is_chance | (are_trifles & is_trifling))[-1])


def _cost(sample: Sample, of_all: Floats, of_kept: Floats) -> Cost:
    """From each part's held-out deviance, with all columns and with the kept ones."""
    whole = sample.null_deviance
    rise, error = sample.total(of_kept - of_all)
    margin = float(stdtrit(sample.units - 1, 0.975)) * error
    explained = 1 - float(sample.part_weights @ of_kept) / whole
    return Cost(rise / whole, (rise - margin) / whole, (rise + margin) / whole, explained)

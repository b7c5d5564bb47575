"""Scan all tuples, and gather the evidence on those that are kept."""

import math
from collections.abc import Callable

import numpy as np

from interplay._arrays import Floats, Integers
from interplay._counting.kirkwood import significance_bounds
from interplay._counting.plan import Plan
from interplay._counting.scores import TABLED_ROWS, GainScorer
from interplay._counting.shortlist import Shortlist
from interplay._counting.tile import Tile
from interplay._findings.evidence import Evidence, joined, of_additivity, of_gain, retest_binned, taken
from interplay._findings.ranking import ranked
from interplay._findings.request import Request
from interplay._findings.sample import Sample
from interplay._stats.additivity import additivity_test
from interplay._stats.chance import level_surplus
from interplay._stats.information import Counted


def scan(sample: Sample, plan: Plan, request: Request) -> Evidence:
    top = request.top
    if not plan.tuples:
        return of_listed(sample, np.empty((0, plan.order), np.int64))
    if top is None or plan.tuples <= top * (2 if request.by == "gain" else 1):
        return _every_tuple(sample, plan)
    if request.by == "gain":
        return _strongest_gains(sample, plan, top, request.alpha)
    return _least_additive(sample, plan, top)


def of_listed(sample: Sample, tuples: Integers) -> Evidence:
    evidence = _in_parts(sample, tuples, lambda part, counted: _all(sample, part, counted))
    retest_binned(sample, evidence)
    return evidence


def _all(sample: Sample, tuples: Integers, counted: Counted) -> Evidence:
    return of_gain(sample, tuples, counted) | of_additivity(counted)


def _in_parts(sample: Sample, tuples: Integers, test: Callable[[Integers, Counted], Evidence]) -> Evidence:
    return joined([test(tuples[part], sample.counted(tuples[part])) for part in sample.in_chunks(tuples)])


def _every_tuple(sample: Sample, plan: Plan) -> Evidence:
    def test(tile: Tile) -> Evidence:
        slots = tile.slots()
        tuples = plan.columns[tile.places(slots)]
        return _all(sample, tuples, sample.counted(tuples, tile.tables(slots)))

    evidence = joined(sample.counter.visit(plan, test))
    retest_binned(sample, evidence)
    return evidence


def _scorer(sample: Sample, plan: Plan) -> GainScorer:
    rows = max(sample.counter.size, sample.class_totals.sum())
    return GainScorer(level_surplus(sample.class_totals, int(min(rows, TABLED_ROWS)) + 1), rows, plan.drops)


def _strongest_gains(sample: Sample, plan: Plan, top: int, alpha: float) -> Evidence:
    scorer = _scorer(sample, plan)
    highest, lowest = (Shortlist(5 * top + 100, plan.order) for _ in range(2))
    # Corrected noise has no bias, but a large table's still varies more than a small one's real gain.
    surest = Shortlist(top // 2 + 20, plan.order)
    shapes_differ = plan.usable_levels.min() < plan.usable_levels.max()

    def shortlist(tile: Tile) -> None:
        scores = scorer(tile)
        offers = [(highest, scores), (lowest, -scores)]
        if shapes_differ:
            offers.append((surest, scores / _noise_levels(tile)))
        for kept, keys in offers:
            slots = np.flatnonzero(keys >= kept.bar)
            if len(slots):
                kept.offer(keys[slots], tile.places(slots))

    sample.counter.visit(plan, shortlist)
    parts = [_settle(sample, plan, kept, sign, top) for kept, sign in ((highest, 1), (lowest, -1))]
    evidence = joined([*parts, _of_gains(sample, plan.columns[surest.best()[1]])])
    evidence = taken(evidence, np.unique(evidence["columns"], axis=0, return_index=True)[1])
    order = ranked(sample, evidence, "gain")
    certain = (evidence["gain_log_p"] <= math.log(alpha / plan.tuples))[order]
    signs = np.sign(evidence["adjusted_gain"])[order]
    # At each end, a pair that is certain never gives way to one that may be noise.
    synergies = order[np.argsort(~(certain & (signs > 0)), kind="stable")[:top]]
    redundancies = order[np.argsort(certain & (signs < 0), kind="stable")[-top:]]
    evidence = taken(evidence, np.union1d(synergies, redundancies))
    evidence |= _in_parts(sample, evidence["columns"], lambda _, counted: of_additivity(counted))
    retest_binned(sample, evidence)
    return evidence


def _noise_levels(tile: Tile) -> Floats:
    """By slot, roughly in proportion to the excess at which a chi-square is five deviations out."""
    anchors = (tile.strip.levels - 1).prod(axis=1) * (tile.classes - 1)
    deviations: Floats = np.outer(np.sqrt(anchors), np.sqrt(tile.panel.levels - 1)).ravel()
    return deviations + 2.3


def _of_gains(sample: Sample, tuples: Integers) -> Evidence:
    return _in_parts(sample, tuples, lambda part, counted: of_gain(sample, part, counted))


def _settle(sample: Sample, plan: Plan, shortlist: Shortlist, sign: int, top: int) -> Evidence:
    """Test a shortlist from its head until the rest cannot reach the top.

    The scan's score is the gain less one shuffle's mean, so the adjusted gain is no further from zero.
    """
    keys, places = shortlist.best()
    parts: list[Evidence] = []
    done, step = 0, top + top // 4 + 10
    while done < len(keys):
        tuples = plan.columns[places[done : done + step]]
        parts.append(_of_gains(sample, tuples))
        done += len(tuples)
        reached: Floats = np.sort(sign * joined(parts)["adjusted_gain"])[::-1]
        if done < len(keys) and reached[top - 1] > max(keys[done], 0) + 1e-9:
            break
    return joined(parts)


def _least_additive(sample: Sample, plan: Plan, top: int) -> Evidence:
    scorer = _scorer(sample, plan)
    # Longer than `top`, since the test on finer bins may yet take some out.
    kept = Shortlist(2 * top + 50, plan.order)

    def shortlist(tile: Tile) -> None:
        slots, bounds = significance_bounds(tile, scorer(tile), kept.bar)
        order = np.argsort(-bounds)
        for first in range(0, len(order), kept.size):
            part = order[first : first + kept.size]
            part = part[bounds[part] >= kept.bar]
            if len(part):
                places = tile.places(slots[part])
                log_p = additivity_test(sample.counted(plan.columns[places], tile.tables(slots[part]))).log_p
                # Capped by the bound, so that it cannot matter which tuples the moving bar let through.
                kept.offer(np.minimum(-log_p, bounds[part]), places)

    sample.counter.visit(plan, shortlist)
    evidence = of_listed(sample, plan.columns[kept.best()[1]])
    return taken(evidence, ranked(sample, evidence, "nonadditive")[:top])

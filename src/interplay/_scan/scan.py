"""Scan all tuples, and gather the evidence on those that are kept."""

import math
from collections.abc import Callable
from itertools import pairwise

import numpy as np

from interplay._arrays import Floats, Integers
from interplay._engine import cost
from interplay._engine.counter import Counter
from interplay._engine.plan import Plan
from interplay._engine.scores import TABLED_ROWS, GainScorer
from interplay._engine.shortlist import Shortlist
from interplay._engine.tile import Tile
from interplay._scan.evidence import Evidence, joined, of_additivity, of_gain, retest_binned, taken
from interplay._scan.ranking import ranked
from interplay._scan.request import Request
from interplay._scan.sieves import AdditivitySieve, GainSieve, LowerOrders
from interplay._scan.tabulator import Tabulator
from interplay._stats.chance import level_surplus, target_information
from interplay._stats.information import Counted
from interplay._threads import run_in_order

_CELLS_FOR_A_THREAD = 20_000


def scan(tabulator: Tabulator, plan: Plan, request: Request) -> Evidence:
    if not plan.tuples:
        return of_listed(tabulator, np.empty((0, plan.order), np.int64))
    weighted = tabulator.response.weighting != "none"
    cost.announce(plan, tabulator.counter.size, weighted=weighted, threads=tabulator.counter.threads)
    top = request.top
    if top is None or plan.tuples <= top * (2 if request.by == "gain" else 1):
        return _every_tuple(tabulator, plan)
    scorer = _scorer(tabulator.counter, tabulator.class_totals, plan)
    lower = _lower_orders(tabulator.counter, tabulator.counted, plan, scorer)
    if request.by == "gain":
        return _strongest_gains(tabulator, plan, GainSieve(plan, scorer, top, lower), request)
    sieve = AdditivitySieve(plan, scorer, top, lower, float(tabulator.class_totals.sum()))
    tabulator.counter.sift(plan, sieve)
    return best(tabulator, of_listed(tabulator, plan.columns[sieve.kept.best()[1]]), request, plan.tuples)


def strongest_synergies(counter: Counter, plan: Plan, count: int) -> Integers:
    """The tuples of columns with the highest gains beyond chance, untested."""
    scorer = _scorer(counter, counter.tables(np.empty((1, 0), np.int64)).cells, plan)
    lower = _lower_orders(counter, lambda columns: Counted(counter.tables(columns)), plan, scorer)
    sieve = GainSieve(plan, scorer, count, lower)
    counter.sift(plan, sieve)
    best = [shortlist.best()[1][:count] for shortlist in (sieve.highest, sieve.surest)]
    return plan.columns[np.concatenate(best)]


def of_listed(tabulator: Tabulator, tuples: Integers) -> Evidence:
    evidence = _in_parts(tabulator, tuples, _all_tests)
    retest_binned(tabulator, evidence)
    return evidence


def best(tabulator: Tabulator, evidence: Evidence, request: Request, tests: int) -> Evidence:
    """Keep what `top` asks for. At each end, a tuple that is certain never gives way to one that is not."""
    top = request.top
    if top is None:
        return evidence
    order = ranked(tabulator, evidence, request.by)
    if request.by == "nonadditive":
        return taken(evidence, order[:top])
    log_p = evidence["gain_log_p" if "gain_log_p" in evidence else "nonadditive_log_p"]
    certain = (log_p <= math.log(request.alpha / max(tests, 1)))[order]
    signs = np.sign(evidence["adjusted_gain"])[order]
    synergies = order[np.argsort(~(certain & (signs > 0)), kind="stable")[:top]]
    redundancies = order[np.argsort(certain & (signs < 0), kind="stable")[-top:]]
    return taken(evidence, np.union1d(synergies, redundancies))


def _all_tests(tabulator: Tabulator, tuples: Integers, counted: Counted) -> Evidence:
    return of_gain(tabulator, tuples, counted) | of_additivity(counted)


def _in_parts(
    tabulator: Tabulator, tuples: Integers, test: Callable[[Tabulator, Integers, Counted], Evidence]
) -> Evidence:
    found: list[Evidence] = []
    for chunk in tabulator.in_chunks(tuples):
        part, counted = tuples[chunk], tabulator.counted(tuples[chunk])
        threads = min(
            tabulator.threads, 1 + len(counted.tables.cells) // _CELLS_FOR_A_THREAD, max(len(part), 1)
        )
        ends = pairwise(len(part) * thread // threads for thread in range(threads + 1))
        jobs = [(part[first:stop], counted.part(first, stop)) for first, stop in ends]
        found += run_in_order(lambda job: test(tabulator, *job), jobs, threads)
    return joined(found)


def _every_tuple(tabulator: Tabulator, plan: Plan) -> Evidence:
    def test(tile: Tile) -> Evidence:
        slots = tile.slots()
        tuples = plan.columns[tile.places(slots)]
        return _all_tests(tabulator, tuples, tabulator.counted(tuples, tile.tables(slots)))

    evidence = joined(tabulator.counter.visit(plan, test))
    retest_binned(tabulator, evidence)
    return evidence


def _scorer(counter: Counter, class_totals: Floats, plan: Plan) -> GainScorer:
    rows = max(counter.size, float(class_totals.sum()))
    return GainScorer(level_surplus(class_totals, int(min(rows, TABLED_ROWS)) + 1), rows, plan.drops)


def _lower_orders(
    counter: Counter, count: Callable[[Integers], Counted], plan: Plan, scorer: GainScorer
) -> LowerOrders | None:
    if plan.order == 2:
        return None
    gains = np.zeros((len(plan.columns),) * 2, np.float32)

    def record(tile: Tile) -> None:
        anchors = tile.strip.places[:, 0]
        gains[anchors, tile.panel.first : tile.panel.stop] = scorer(tile).reshape(len(anchors), -1)

    counter.visit(plan.every_pair(), record)
    return LowerOrders(target_information(count(plan.columns[:, None]), 1), gains)


def _strongest_gains(tabulator: Tabulator, plan: Plan, sieve: GainSieve, request: Request) -> Evidence:
    assert request.top is not None
    tabulator.counter.sift(plan, sieve)
    parts = [
        _settle(tabulator, plan, sieve.highest, 1, request.top),
        _settle(tabulator, plan, sieve.lowest, -1, request.top),
        _in_parts(tabulator, plan.columns[sieve.surest.best()[1]], of_gain),
    ]
    evidence = joined(parts)
    evidence = taken(evidence, np.unique(evidence["columns"], axis=0, return_index=True)[1])
    if plan.order == 2:  # A triple's only test is the dear one, which must then come before the choice.
        evidence = best(tabulator, evidence, request, plan.tuples)
    evidence |= _in_parts(tabulator, evidence["columns"], lambda _, __, counted: of_additivity(counted))
    retest_binned(tabulator, evidence)
    return best(tabulator, evidence, request, plan.tuples)


def _settle(tabulator: Tabulator, plan: Plan, shortlist: Shortlist, sign: int, top: int) -> Evidence:
    """Test a shortlist from its head until the rest cannot reach the top.

    The scan's score is the gain less one shuffle's mean, so the adjusted gain is no further from zero.
    """
    keys, places = shortlist.best()
    parts: list[Evidence] = []
    done, step = 0, top + top // 4 + 10
    while done < len(keys):
        parts.append(_in_parts(tabulator, plan.columns[places[done : done + step]], of_gain))
        done += step
        reached: Floats = np.sort(sign * joined(parts)["adjusted_gain"])[::-1]
        if done < len(keys) and reached[top - 1] > max(keys[done], 0) + 1e-9:
            break
    return joined(parts)

"""Scan all tuples, and gather the evidence on those that are kept."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from interplay._arrays import Floats, Integers
from interplay._engine import cost
from interplay._engine.counter import Counter
from interplay._engine.plan import Plan
from interplay._engine.scores import ROUNDING, Scoring
from interplay._engine.shortlist import Shortlist
from interplay._engine.sieves import GainSieve, Sieve, scores_of, show
from interplay._engine.tile import Tile
from interplay._engine.vectors import LANES
from interplay._progress import listener
from interplay._scan.evidence import Evidence, joined, of_gain, of_table, taken
from interplay._scan.ranking import ranked
from interplay._scan.tabulator import Tabulator
from interplay._stats.information import Counted
from interplay._threads import run_in_order

_CELLS_FOR_A_THREAD = 20_000
_TESTING_COST = 4  # Smaller parts let progress and Ctrl-C through about once a second.


def look_ahead(tabulator: Tabulator, plan: Plan, top: int | None) -> None:
    """A scan that holds all its tables goes first, since their margins then need no pass over the rows."""
    if plan.tuples and tabulator.counter.would_hold(plan):
        _announce(tabulator, plan, top)
        tabulator.counter.hold(plan)


def _announce(tabulator: Tabulator, plan: Plan, top: int | None) -> None:
    counter, weighted = tabulator.counter, tabulator.response.weighting != "none"
    if not counter.holds(plan):
        tested = 2 * top if top else plan.tuples
        cost.announce(plan, counter.size, weighted=weighted, threads=counter.threads, tested=tested)


def scan(tabulator: Tabulator, plan: Plan, top: int | None, alpha: float, *riders: Sieve) -> Evidence:
    """The `top` highest gains and as many lowest, or all. `riders` see the same tiles."""
    if not plan.tuples:
        return of_listed(tabulator, np.empty((0, plan.order), np.int64))
    _announce(tabulator, plan, top)
    if top is None or plan.tuples <= 2 * top:
        if tabulator.counter.is_brief(plan):  # The riders' owner lists them too.
            return of_listed(tabulator, plan.every_tuple())
        return _every_tuple(tabulator, plan, riders)
    sieve = _gain_sieve(tabulator.counter, tabulator.class_totals, plan, top)
    tabulator.counter.sift(plan, sieve, *riders)
    highest, lowest, surest = sieve.shortlists
    parts = [_settle(tabulator, plan, highest, 1, top), _settle(tabulator, plan, lowest, -1, top)]
    if sieve.shapes_differ:
        parts.append(_in_parts(tabulator, plan.columns[surest.best()[1]], of_gain))
    evidence = joined(parts)
    evidence = taken(evidence, np.unique(evidence["columns"], axis=0, return_index=True)[1])
    evidence = best(tabulator, evidence, top, alpha / plan.tuples)
    return evidence | _in_parts(tabulator, evidence["columns"], lambda _, __, counted: of_table(counted))


def strongest_synergies(counter: Counter, plan: Plan, count: int) -> Integers:
    """The tuples of columns with the highest gains beyond chance, untested."""
    sieve = _gain_sieve(counter, counter.tables(np.empty((1, 0), np.int64)).cells, plan, count)
    counter.sift(plan, sieve)
    highest, _, surest = sieve.shortlists
    places: Integers = np.concatenate([shortlist.best()[1][:count] for shortlist in (highest, surest)])
    return plan.columns[places]


def of_listed(tabulator: Tabulator, tuples: Integers) -> Evidence:
    return _in_parts(tabulator, tuples, _all_measures)


def best(tabulator: Tabulator, evidence: Evidence, top: int | None, certain_p: float) -> Evidence:
    """Keep `top` at each end, where a pair that is certain never gives way to one that is not."""
    if top is None:
        return evidence
    order = ranked(tabulator, evidence, "gain")
    certain = evidence.get("gain_log_p", np.zeros(len(order)))[order] <= math.log(certain_p)
    signs = np.sign(evidence["adjusted_gain"])[order]
    synergies = order[np.argsort(~(certain & (signs > 0)), kind="stable")[:top]]
    redundancies = order[np.argsort(certain & (signs < 0), kind="stable")[-top:]]
    return taken(evidence, np.union1d(synergies, redundancies))


def _all_measures(tabulator: Tabulator, tuples: Integers, counted: Counted) -> Evidence:
    return of_gain(tabulator, tuples, counted) | of_table(counted)


def _in_parts(
    tabulator: Tabulator, tuples: Integers, test: Callable[[Tabulator, Integers, Counted], Evidence]
) -> Evidence:
    found: list[Evidence] = []
    for chunk in (chunks := tabulator.in_chunks(tuples, _TESTING_COST)):
        part, counted = tuples[chunk], tabulator.counted(tuples[chunk])
        threads = min(
            tabulator.threads, 1 + len(counted.tables.cells) // _CELLS_FOR_A_THREAD, max(len(part), 1)
        )
        ends = pairwise(len(part) * thread // threads for thread in range(threads + 1))
        jobs = [(part[first:stop], counted.part(first, stop)) for first, stop in ends]
        found += run_in_order(lambda job: test(tabulator, *job), jobs, threads)
        if len(chunks) > 1:
            listener().advance("Testing", int(chunk[-1]) + 1, len(tuples))
    return joined(found)


def _every_tuple(tabulator: Tabulator, plan: Plan, riders: Sequence[Sieve]) -> Evidence:
    def measure(tile: Tile) -> Evidence:
        slots = tile.slots()
        tuples, tables = plan.columns[tile.places(slots)], tile.tables(slots)
        show(riders, [tile])
        return _all_measures(tabulator, tuples, tabulator.counted(tuples, tables))

    return joined(tabulator.counter.visit(plan, measure))


def _gain_sieve(counter: Counter, class_totals: Floats, plan: Plan, top: int) -> GainSieve:
    scoring = Scoring.of(class_totals, drops=plan.drops)
    if plan.order == 2:
        return GainSieve(plan, scoring, top)
    gains = np.zeros((len(plan.columns), len(plan.columns) + LANES), np.float32)

    def record(tile: Tile) -> None:
        gains[tile.strip.places[:, 0], tile.panel.first : tile.panel.stop] = scores_of(tile, scoring)

    counter.visit(plan.every_pair(), record)
    return GainSieve(plan, scoring, top, gains)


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
        if done < len(keys) and reached[top - 1] > max(keys[done], 0) + ROUNDING:
            break
    return joined(parts)

from itertools import combinations

import naive
import numpy as np
import pytest
from scipy import stats
from scipy.special import xlogy

from interplay._engine.batch import Batch
from interplay._engine.counter import Counter
from interplay._engine.departures import Screen
from interplay._engine.plan import Plan
from interplay._engine.scores import ROUNDING, Scoring
from interplay._engine.shortlist import Shortlist
from interplay._engine.sieves import DepartureSieve, GainSieve, scores_of
from interplay._scan.scan import _gain_sieve

MIXED = [2, 3, 3, 3, 5, 8, 2, 17, 64, 4]
SHAPES = {
    "one row": (1, MIXED, 2),
    "under a word": (63, MIXED, 2),
    "over a word": (65, MIXED, 3),
    "past a counter's flush": (2 * 241 * 2, [2, 2, 2], 2),
    "past a block": (4097, MIXED, 2),
    "past a batch, few cells": (70_001, [2, 3, 5, 4], 2),
    "past a batch, many cells": (66_000, [200, 190, 180, 3], 20),
    "many classes": (900, MIXED, 41),
    "several panels": (700, [33] * 30 + [3] * 20, 2),
    "a full panel": (500, [33] * 16, 2),
    "a row of several lines": (4200, [600, 600, 3], 2),
    "over 256 levels": (3000, [700, 300, 2, 3], 2),
}


def generate(rows, levels, classes, seed=0):
    """Skewed columns, and a last class with a single row."""
    rng = np.random.default_rng(seed)
    codes = [rng.choice(count, rows, p=rng.dirichlet(np.ones(count))) for count in levels]
    labels = rng.integers(0, max(2, classes - 1), rows).astype(np.uint16)
    labels[rng.integers(rows)] = classes - 1
    return np.array(codes, np.uint8 if max(levels) <= 256 else np.uint16), labels, rng.lognormal(size=rows)


@pytest.fixture(params=["planes", "histograms", "weighted"])
def way(request, monkeypatch):
    def prefers_planes(batch, strip, panel):
        return request.param == "planes" and strip.levels.prod(axis=1).max() < 900

    monkeypatch.setattr(Batch, "prefers_planes", prefers_planes)
    return request.param


def scanned_tables(counter, plan):
    def visit(tile):
        slots = tile.slots()
        tables = tile.tables(slots)
        return [(tuple(plan.columns[at]), tables.table(i)) for i, at in enumerate(tile.places(slots))]

    return [found for part in counter.visit(plan, visit) for found in part]


@pytest.mark.parametrize("shape", SHAPES)
def test_every_pair_is_counted_once_and_exactly(shape, way):
    rows, levels, classes = SHAPES[shape]
    codes, labels, weights = generate(rows, levels, classes)
    weights = weights if way == "weighted" else None
    counter = Counter([(codes, labels, weights)], np.array(levels), classes, threads=2)
    found = scanned_tables(counter, Plan(np.array(levels), classes))
    assert sorted(tuple(sorted(pair)) for pair, _ in found) == list(combinations(range(len(levels)), 2))
    for (a, b), counts in found:
        expected = naive.table([codes[a], codes[b], labels], (levels[a], levels[b], classes), weights)
        np.testing.assert_allclose(counts, expected, rtol=1e-12 if way == "weighted" else 0)


@pytest.mark.thinned(3)
@pytest.mark.parametrize("order", [2, 3])
@pytest.mark.parametrize("together", [1, 2])
@pytest.mark.parametrize("rows", [700, 4500])
def test_anchors_are_counted_exactly_alone_or_two_together(order, together, rows, monkeypatch):
    """Triples have a level of their second column from their pairs."""
    monkeypatch.setattr("interplay._engine.groups._cost", lambda keys, anchors, panels: anchors != together)
    monkeypatch.setattr(Batch, "prefers_planes", lambda *_: True)
    levels = np.array([2, 3, 3, 3, 2, 2, 7, 4] + [60] * 9 * (order == 2))
    codes, labels, _ = generate(rows, levels, 3)
    found = scanned_tables(Counter([(codes, labels, None)], levels, 3, 2), Plan(levels, 3, order=order))
    assert len(found) == len(list(combinations(levels, order)))
    for columns, counts in found:
        at = list(columns)
        np.testing.assert_array_equal(counts, naive.table([*codes[at], labels], (*levels[at], 3), None))


@pytest.mark.parametrize("rows", [255, 256, 495, 496, 4500])
def test_counters_do_not_overflow_when_every_row_falls_in_one_cell(rows, way):
    codes = np.repeat(np.array([[1, 0], [1, 1], [1, 1]], np.uint8), [rows, 5000], axis=1)
    weights = np.ones(5000 + rows) if way == "weighted" else None
    counter = Counter([(codes, np.zeros(5000 + rows, np.uint16), weights)], np.full(3, 2), 2, threads=1)
    found = dict(scanned_tables(counter, Plan(np.full(3, 2), 2)))
    assert found[0, 1][:, :, 0].tolist() == [[0, 5000], [0, rows]]


@pytest.mark.thinned(3)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("members", [0, 1, 2, 3])
@pytest.mark.parametrize("worth_a_kernel", [0, 10**9])
def test_listed_tuples_are_counted_over_several_batches(members, weighted, worth_a_kernel, monkeypatch):
    monkeypatch.setattr("interplay._engine.tasks._WORTH_A_KERNEL", worth_a_kernel)
    codes, labels, weights = generate(7000, MIXED, 3)
    parts = [slice(0, 2049), slice(2049, 7000)]
    rows = [(codes[:, part].copy(), labels[part], weights[part] if weighted else None) for part in parts]
    tuples = np.array(list(combinations(range(7), members)), np.int64)[:, ::-1]
    tables = Counter(rows, np.array(MIXED), 3, threads=1).tables(tuples)
    for index, columns in enumerate(tuples):
        shape = (*np.array(MIXED)[columns], 3)
        expected = naive.table([*codes[columns], labels], shape, weights if weighted else None)
        np.testing.assert_allclose(tables.table(index), expected)


@pytest.mark.thinned(3)
@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize("gaps", [False, True])
def test_scan_scores_are_the_gain(classes, gaps, way):
    levels = np.array(MIXED + [40] * 12)
    codes, labels, weights = generate(1500, levels, classes)
    weights = weights if way == "weighted" else None
    dropped = (np.arange(len(levels)) % 3 == 1) & gaps
    plan = Plan(levels, classes, dropped=dropped)
    scoring = Scoring.of(np.bincount(labels, weights).astype(float), drops=gaps)
    scoring.chance[:] = 0

    def visit(tile):
        scores, slots = scores_of(tile, scoring).ravel(), tile.slots()
        assert not np.delete(scores, slots).any()
        for (a, b), score in zip(plan.columns[tile.places(slots)], scores[slots], strict=True):
            counts = naive.table([codes[a], codes[b], labels], (levels[a], levels[b], classes), weights)
            counts = counts[: levels[a] - dropped[a], : levels[b] - dropped[b]]
            assert score == pytest.approx(naive.table_gain(counts), abs=ROUNDING, rel=1e-5)
        return len(slots)

    assert sum(Counter([(codes, labels, weights)], levels, classes, 1).visit(plan, visit)) == 231


def chance_of(levels, class_totals):
    """The mean of rows x information, in nats, when classes are shuffled among levels of these sizes."""
    total, mean = class_totals.sum(), 0.0
    for rows in levels[levels > 0]:
        held = np.arange(rows + 1)
        for marked in class_totals:
            mean += stats.hypergeom.pmf(held, total, marked, rows) @ xlogy(
                held, held * total / (rows * marked)
            )
    return mean


def test_scan_scores_allow_for_chance():
    levels = np.array([2, 3, 9, 30])
    codes, labels, _ = generate(700, levels, 3)
    plan, totals = Plan(levels, 3), np.bincount(labels)
    (tile,) = Counter([(codes, labels, None)], levels, 3, 1).visit(plan, lambda tile: tile)
    scores = scores_of(tile, Scoring.of(totals.astype(float), drops=False)).ravel()[tile.slots()]
    for (a, b), score in zip(plan.columns[tile.places(tile.slots())], scores, strict=True):
        counts = naive.table([codes[a], codes[b], labels], (levels[a], levels[b], 3), None)
        both, one, other = (chance_of(counts.sum(axes).ravel(), totals) for axes in (2, (1, 2), (0, 2)))
        expected = naive.table_gain(counts) - (both - one - other) / 700 / np.log(2)
        assert score == pytest.approx(expected, abs=5e-6)


def test_scan_scores_tell_faint_gains_apart_in_a_billion_rows():
    """These are a hundred-millionth of a bit, which is far below the last digit of an entropy."""
    rng, levels = np.random.default_rng(0), np.full(3, 3)
    *codes, labels = np.indices((3, 3, 3, 2), np.uint8).reshape(4, -1)
    weights = rng.poisson(2e7 * (1 + labels)).astype(float)
    counter = Counter([(np.array(codes), labels, weights)], levels, 2, 1)
    (tile,) = counter.visit(Plan(levels, 2), lambda tile: tile)
    scoring = Scoring.of(np.bincount(labels, weights), drops=False)
    scoring.chance[:] = 0
    for a, b in combinations(range(3), 2):
        expected = naive.table_gain(naive.table([codes[a], codes[b], labels], (3, 3, 2), weights))
        assert scores_of(tile, scoring)[a, b] == pytest.approx(expected, rel=0.01)


@pytest.mark.thinned(3)
@pytest.mark.parametrize("order", [2, 3])
@pytest.mark.parametrize(("ordered", "classes"), [(0, 2), (0, 3), (0.4, 3)])
def test_a_scan_keeps_the_tuples_that_depart_most(order, ordered, classes, way):
    """The bounds that spare it most tuples must lose none, whatever the shapes, trends and gaps."""
    rng = np.random.default_rng(order)
    levels = rng.choice([2, 3, 3, 4, 7], 90 if order == 2 else 24)
    codes, labels, weights = generate(900, levels, 4)
    labels = labels % classes
    codes[1] = np.where(rng.random(900) < 0.8, codes[0] % levels[1], codes[1])
    labels = np.where((codes[2] == 1) & (rng.random(900) < 0.5), 0, labels).astype(np.uint16)
    counter = Counter([(codes, labels, weights if way == "weighted" else None)], levels, classes, threads=2)
    dropped = (rng.random(len(levels)) < 0.3) & (levels > 2)
    trends = np.concatenate([(np.arange(count) + 0.5) / count * (rng.random() < ordered) for count in levels])
    residuals = (np.eye(classes) - np.bincount(labels) / 900)[:, int(classes == 2) :]
    screen = Screen(
        np.hstack([residuals, residuals**2]), trends, np.append(0, levels.cumsum()), levels - dropped
    )
    plan, sieve = Plan(levels, classes, order=order, dropped=dropped), DepartureSieve(screen, 25, order)
    counter.sift(plan, sieve)

    every = plan.columns[np.array(list(combinations(range(len(levels)), order)))]
    significance, statistic, _ = screen.of_tables(counter.tables(every), every)
    best = np.argsort(-significance)[:25]
    kept, found = sieve.best(plan)
    np.testing.assert_array_equal(kept, every[best])
    np.testing.assert_allclose(found.statistic, statistic[best], rtol=1e-4)


def test_a_scan_keeps_the_highest_and_lowest_gains(way):
    levels = np.array([2, 3, 4] * 100)
    codes, labels, weights = generate(300, levels, 3)
    weights = weights if way == "weighted" else None
    counter, plan = Counter([(codes, labels, weights)], levels, 3, threads=2), Plan(levels, 3)
    scoring = Scoring.of(np.bincount(labels, weights).astype(float), drops=False)
    sieve = GainSieve(plan, scoring, 10)
    counter.sift(plan, sieve)
    scores = np.concatenate(counter.visit(plan, lambda tile: scores_of(tile, scoring).ravel()[tile.slots()]))
    highest, lowest, _ = (kept.best()[0] for kept in sieve.shortlists)
    np.testing.assert_array_equal(highest, np.sort(scores)[::-1][:150])
    np.testing.assert_array_equal(lowest, -np.sort(scores)[:150])


@pytest.mark.parametrize("order", [2, 3])
@pytest.mark.parametrize("shares", [(0.5, 0.5), (0.97, 0.03), (0.6, 0.3, 0.1)])
@pytest.mark.parametrize("gaps", [False, True])
def test_bounds_on_the_gain_lose_no_tuple(order, shares, gaps, monkeypatch):
    """With rare levels, rare classes, main effects and near copies."""
    monkeypatch.setattr("interplay._engine.sieves._NOTES", 0)  # The bars rise after each anchor.
    rng = np.random.default_rng(order)
    levels = rng.choice([2, 3, 3, 3], 200 if order == 2 else 40)
    codes = rng.binomial(levels - 1, rng.uniform(0.02, 0.5, len(levels)), (1200, len(levels))).T
    labels = rng.choice(len(shares), 1200, p=shares).astype(np.uint16)
    codes[:5] = np.where(rng.random((5, 1200)) < 0.3, labels > 0, codes[:5])
    codes[5] = np.where(rng.random(1200) < 0.9, codes[0] % levels[5], codes[5])
    counter = Counter([(np.ascontiguousarray(codes, np.uint8), labels, None)], levels, len(shares), 1)
    dropped = (np.arange(len(levels)) % 4 == 0) & (levels > 2) & gaps
    plan = Plan(levels, len(shares), order=order, dropped=dropped)

    def shortlists(rows_to_bound):
        monkeypatch.setattr("interplay._engine.sieves._ROWS_TO_BOUND", rows_to_bound)
        sieve = _gain_sieve(counter, np.bincount(labels).astype(float), plan, 4)
        counter.sift(plan, sieve)
        return [kept.best() for kept in sieve.shortlists]

    bounded, exact = shortlists(1), shortlists(10**6)
    assert [len(keys) for keys, _ in exact] == [120, 120, 22]
    np.testing.assert_equal(bounded, exact)


def test_the_cheaper_kernel_is_chosen():
    def prefers_planes(levels, weighted=False):
        codes, labels, weights = generate(4000, levels, 2)
        plan = Plan(np.array(levels), 2)
        batch = Batch((codes, labels, weights if weighted else None), 0, 4000, 2)
        return batch.prefers_planes(next(plan.strips()), plan.panels[-1])

    assert prefers_planes([3] * 100)
    assert not prefers_planes([3] * 100, weighted=True)
    assert not prefers_planes([600] * 3)
    assert not prefers_planes([3] * 2)


def test_shortlist_keeps_the_best_whatever_the_order_of_offers():
    rng = np.random.default_rng(0)
    keys, places = rng.integers(0, 20, 500).astype(float), np.arange(500)[:, None]
    expected = sorted(range(500), key=lambda index: (-keys[index], index))[:30]
    for _ in range(5):
        shortlist = Shortlist(30, 1)
        for part in np.array_split(rng.permutation(500), 40):
            part = part[keys[part] >= shortlist.bar]
            shortlist.offer(keys[part], places[part])
        assert shortlist.best()[1].ravel().tolist() == expected


@pytest.mark.thinned(3)
@pytest.mark.parametrize("order", [2, 3])
@pytest.mark.parametrize("involved", [None, [1], [0, 4, 9]])
@pytest.mark.parametrize("source", ["memory", "stream", "stream in passes"])
def test_tuples_are_counted_once_and_exactly_from_any_source(order, involved, source, way, monkeypatch):
    levels = np.array([2, 3, 3, 90, 5, 8, 2, 90, 90, 4])
    if source != "stream":
        monkeypatch.setattr("interplay._engine.counter._SMALL_SCAN_CELLS", 0)
        monkeypatch.setattr("interplay._engine.counter._PASS_CELLS", 100_000)
    else:
        levels = levels.clip(max=20)
    codes, labels, weights = generate(4500, levels, 2)
    weights = weights if way == "weighted" else None
    parts = [slice(0, 4100), slice(4100, 4500)]
    rows = [
        (codes[:, part].copy(), labels[part], None if weights is None else weights[part]) for part in parts
    ]
    counter = Counter(rows if source == "memory" else tuple(rows), levels, 2, threads=2)
    plan = Plan(levels, 2, order=order, involved=involved and np.isin(np.arange(10), involved))
    found = scanned_tables(counter, plan)
    expected = [one for one in combinations(range(10), order) if not involved or set(one) & set(involved)]
    assert sorted(tuple(sorted(columns)) for columns, _ in found) == expected
    assert plan.tuples == len(expected)
    assert plan.cells == sum(2 * levels[list(one)].prod() for one in expected)
    # A small scan's tables are held, and serve later requests for them and their margins.
    for columns in [(), (5,), (1,), (6, 1), (1, 6), (2, 5), (9, 1, 4)]:
        found.append((columns, counter.tables(np.array([columns], np.int64)).table(0)))
    for columns, counts in found:
        at = list(columns)
        np.testing.assert_allclose(counts, naive.table([*codes[at], labels], (*levels[at], 2), weights))

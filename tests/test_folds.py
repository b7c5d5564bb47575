import numpy as np
import pandas as pd
import pytest

from interplay import InteractionResolver
from interplay._folds import deal


@pytest.mark.parametrize("seed", range(20))
def test_every_case_is_dealt_once_and_folds_are_even_in_size_and_in_each_class(seed):
    rng = np.random.default_rng(seed)
    frequencies, classes, folds = rng.integers(1, 9, 30), rng.geometric(0.4, 30), int(rng.integers(2, 12))
    dealt = deal(frequencies.astype(float), folds, seed, classes)
    assert np.bincount(dealt.row, dealt.frequency).tolist() == frequencies.tolist()
    table = np.zeros((folds, classes.max() + 1))
    np.add.at(table, (dealt.fold, classes[dealt.row]), dealt.frequency)
    assert np.ptp(table, axis=0).max() <= 1
    assert np.ptp(table.sum(axis=1)) <= 1


def test_plain_rows_stay_whole_and_the_seed_decides_their_folds():
    one, same, other = (deal(np.ones(50), 5, seed) for seed in (0, 0, 1))
    assert one.row.tolist() == list(range(50))
    assert one.fold.tolist() == same.fold.tolist() != other.fold.tolist()
    assert [(len(train), len(test), len({*train, *test})) for train, test in one.splits()] == [
        (40, 10, 50)
    ] * 5


@pytest.mark.parametrize("frequencies", [[0.2, 2.5, 7.25], [1e18, 3e17, 1]])
def test_fractional_and_huge_frequencies_keep_their_totals(frequencies):
    dealt = deal(np.array(frequencies), 4, 0)
    assert np.bincount(dealt.row, dealt.frequency) == pytest.approx(frequencies)


def test_copies_vary_among_folds_as_shuffled_rows_would():
    # A fold draws 20 of 100 cases, 40 of which are the first row's: a hypergeometric count.
    deals = (deal(np.array([40.0, 60.0]), 5, seed) for seed in range(400))
    counts = [own.frequency[(own.row == 0) & (own.fold == 4)].sum() for own in deals]
    assert np.mean(counts) == pytest.approx(8, abs=0.3)
    assert np.var(counts) == pytest.approx(20 * 0.4 * 0.6 * 80 / 99, rel=0.2)


def test_joining_noise_with_many_repeated_rows_loses_on_average():
    gains = []
    for seed in range(20):
        a, b, y = np.random.default_rng(seed).integers(0, [[3], [3], [2]], (3, 3000))
        resolver = InteractionResolver(reduction=None, nominal=True).fit(pd.DataFrame({"a": a, "b": b}), y)
        gains.append(resolver.history_["quality_gain"][0])
    assert np.mean(gains) < 0

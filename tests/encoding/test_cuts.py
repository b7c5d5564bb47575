import math
import sys
from collections import Counter

import numpy as np
import pytest

from interplay._data.cuts import cut_between, mdl_splits, quantile_splits


def bin_weights(weights, bins):
    return np.add.reduceat(weights, [0, *quantile_splits(np.array(weights, float), bins)]).tolist()


def test_distinct_values_fill_equal_bins():
    assert bin_weights([1] * 100, 4) == [25] * 4


def test_a_heavy_value_takes_one_bin_and_leaves_the_others_to_the_rest():
    assert bin_weights([900] + [1] * 90, 4) == [900, 30, 30, 30]
    assert bin_weights([1] * 20 + [900] + [1] * 40, 4) == [20, 900, 20, 20]


@pytest.mark.parametrize("seed", range(40))
def test_bins_are_occupied_bounded_and_blind_to_scale(seed):
    random = np.random.default_rng(seed)
    weights = np.ceil(random.pareto(random.choice([0.5, 5]), random.integers(2, 60))) + 1
    for bins in (2, 3, 4, 8, 48):
        splits = quantile_splits(weights, bins)
        assert 1 <= len(splits) < bins
        assert np.all(np.diff([0, *splits, len(weights)]) > 0)
        assert splits == quantile_splits(weights * 0.1, bins) == quantile_splits(weights * 7e20, bins)


def naive_mdl(rows):
    """Fayyad and Irani's rule on sorted (value, class) rows; gives the first value of each upper bin."""

    def entropy(part):
        return -sum(n / len(part) * math.log2(n / len(part)) for n in Counter(y for _, y in part).values())

    def classes(part):
        return len({y for _, y in part})

    def remaining(i):
        return round((i * entropy(rows[:i]) + (len(rows) - i) * entropy(rows[i:])) / len(rows), 11)

    places = [i for i in range(1, len(rows)) if rows[i - 1][0] != rows[i][0]]
    if not places:
        return []
    best = min(places, key=remaining)
    left, right = rows[:best], rows[best:]
    delta = math.log2(3 ** classes(rows) - 2) - classes(rows) * entropy(rows)
    delta += classes(left) * entropy(left) + classes(right) * entropy(right)
    gain = entropy(rows) - remaining(best)
    if gain < 1e-9 or gain <= (math.log2(len(rows) - 1) + delta) / len(rows):
        return []
    return [*naive_mdl(left), right[0][0], *naive_mdl(right)]


@pytest.mark.parametrize("seed", range(12))
def test_mdl_agrees_with_a_naive_twin(seed):
    random = np.random.default_rng(seed)
    x = random.integers(0, 40, 400)
    y = (x // 7 + (random.random(400) < 0.05 + seed / 50)) % (2 + seed % 3)
    values, index = np.unique(x, return_inverse=True)
    counts = np.zeros((len(values), 4))
    np.add.at(counts, (index, y), 1)
    expected = naive_mdl(sorted(zip(x.tolist(), y.tolist(), strict=True)))
    assert expected
    assert values[mdl_splits(counts, 64)].tolist() == expected


def test_a_cut_parts_any_two_floats():
    big = sys.float_info.max
    values = [
        -math.inf,
        -big,
        -1.0,
        -5e-324,
        0.0,
        5e-324,
        0.1,
        math.nextafter(0.1, 1),
        3.0,
        1e308,
        big,
        math.inf,
    ]
    for place, lower in enumerate(values):
        for upper in values[place + 1 :]:
            assert lower < cut_between(lower, upper) <= upper


def test_cuts_are_short_numbers():
    assert [cut_between(27, 28), cut_between(0, 114), cut_between(0.4871, 0.5102)] == [27.5, 60, 0.5]

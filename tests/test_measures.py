import json
import subprocess
import sys
from importlib.util import find_spec
from itertools import combinations, permutations

import naive
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from interplay import InputError, measures


@pytest.mark.parametrize("weighted", [False, True])
def test_measures_equal_the_plain_computation(weighted):
    rng = np.random.default_rng(0)
    a, b, c = (rng.integers(0, levels, 300) for levels in (3, 7, 4))
    y = (a + b + rng.integers(0, 2, 300)) % 5
    w = rng.lognormal(size=300) if weighted else None

    def h(*columns):
        return naive.entropy(*columns, weights=w)

    assert measures.entropy(a, b, weight=w) == pytest.approx(h(a, b))
    assert measures.mutual_information(a, y, weight=w) == pytest.approx(naive.information([a], y, w))
    conditional = h(a, y) + h(b, y) - h(y) - h(a, b, y)
    assert measures.conditional_mutual_information(a, b, y, weight=w) == pytest.approx(conditional)
    assert measures.interaction_gain(a, b, y, weight=w) == pytest.approx(naive.gain(a, b, y, w))
    assert measures.interaction_index(a, b, y, weight=w) == pytest.approx(naive.gain(a, b, y, w))
    total = h(a) + h(b) + h(c) + h(y) - h(a, b, c, y)
    assert measures.total_correlation(a, b, c, y, weight=w) == pytest.approx(total)


def test_frequencies_are_repeated_rows():
    a, y, n = [0, 0, 1, 1, 2], ["u", "v", "u", "v", "v"], [5, 1, 2, 7, 0]
    repeated = measures.mutual_information(np.repeat(a, n), np.repeat(y, n))
    assert measures.mutual_information(a, y, frequency=n) == pytest.approx(repeated)


@pytest.mark.parametrize("kind", [list, tuple, iter, pd.Series, pd.Categorical, pl.Series, pa.array])
def test_missing_is_a_level_in_any_sequence(kind):
    assert measures.entropy(kind(["a", "a", "b", "b", "c", "c", None, None])) == 2


def test_independent_columns_share_exactly_nothing():
    a, b, y = np.indices((3, 7, 2)).reshape(3, -1).repeat(11, axis=1)
    assert str(measures.mutual_information(a, b)) == str(measures.interaction_gain(a, b, y)) == "0.0"


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        (([1, 2], [1]), {}, "different lengths"),
        (([],), {}, "nothing to measure"),
        ((np.ones((2, 2)),), {}, "one-dimensional"),
        (([1, 2],), {"weight": [1, -1]}, "-1"),
        (([1, 2],), {"frequency": [0, 0]}, "only zeros"),
        (([1, 2],), {"frequency": [1]}, r"\(1,\) for 2 rows"),
    ],
)
def test_bad_input_names_its_cause(columns, options, message):
    with pytest.raises(InputError, match=message):
        measures.entropy(*columns, **options)


def dependent_columns():
    rng = np.random.default_rng(1)
    a, b, c = (rng.integers(0, levels, 120) for levels in (2, 3, 2))
    return [a, b, (a + b + (rng.random(120) < 0.2)) % 3, c, (a ^ c) | (rng.random(120) < 0.1)]


DIT = """
import collections, json, sys
import dit
from dit.multivariate import coinformation, entropy, interaction_information, total_correlation

rows = collections.Counter(map(tuple, json.load(sys.stdin)))
d = dit.Distribution(list(rows), [count / rows.total() for count in rows.values()])
values = [
    entropy(d, [0, 1, 2]),
    coinformation(d, [[0], [4]]),
    coinformation(d, [[0], [1]], [2]),
    interaction_information(d, [[0], [1], [2]]),
    total_correlation(d, [[0], [1], [2], [3], [4]]),
    interaction_information(d, [[0], [1], [2], [4]]),
]
print(json.dumps([float(value) for value in values]))
"""


@pytest.mark.slow
@pytest.mark.skipif(find_spec("dit") is None, reason="needs dit")
def test_measures_agree_with_dit():
    a, b, c, _, e = columns = dependent_columns()
    # Importing dit silences NumPy's warnings for the whole process, so it gets its own.
    rows = json.dumps(np.transpose(columns).tolist())
    run = subprocess.run([sys.executable, "-c", DIT], input=rows, capture_output=True, text=True, check=True)
    ours = [
        measures.entropy(a, b, c),
        measures.mutual_information(a, e),
        measures.conditional_mutual_information(a, b, c),
        measures.interaction_gain(a, b, c),
        measures.total_correlation(*columns),
        measures.interaction_index(a, b, c, e),
    ]
    assert ours == pytest.approx(json.loads(run.stdout), abs=1e-9)
    assert min(map(abs, ours)) > 1e-3


@pytest.mark.parametrize("size", [1, 2, 3, 5])
def test_indices_equal_their_definitions_by_orders_and_subsets(size):
    columns = dependent_columns()
    own, rest = tuple(range(size)), tuple(range(size, 5))

    def derivative(members, present):
        if not members:
            return -naive.entropy(*(columns[place] for place in present)) if present else 0.0
        return derivative(members[1:], (*present, members[0])) - derivative(members[1:], present)

    subsets = [subset for count in range(len(rest) + 1) for subset in combinations(rest, count)]
    gains = {frozenset(subset): derivative(own, subset) for subset in subsets}
    expected = {
        "banzhaf": list(gains.values()),
        # The coalition arrives as one player.
        "shapley": [gains[frozenset(order[: order.index(own)])] for order in permutations([own, *rest])],
        # Its members arrive one by one, and it counts when the last has come.
        "chaining": [
            gains[frozenset(order[: max(map(order.index, own))]) - set(own)]
            for order in permutations(range(5))
        ],
    }
    for index, values in expected.items():
        found = measures.interaction_index(*columns[:size], others=columns[size:], index=index)
        assert found == pytest.approx(np.mean(values))


def test_others_may_be_a_frame():
    a, b, c, d, _ = dependent_columns()
    framed = measures.interaction_index(a, b, others=pd.DataFrame({"c": c, "d": d}))
    assert framed == measures.interaction_index(a, b, others=[c, d])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"index": "owen"}, "no index 'owen'"),
        ({"others": [[0, 1]] * 13}, "at most 12"),
        ({"others": [0, 1]}, "one-dimensional"),
    ],
)
def test_bad_index_options_name_their_cause(options, message):
    with pytest.raises(InputError, match=message):
        measures.interaction_index([0, 1], [1, 0], **options)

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
        (([1, 2],), {"frequency": [1]}, "1 values for 2 rows"),
    ],
)
def test_bad_input_names_its_cause(columns, options, message):
    with pytest.raises(InputError, match=message):
        measures.entropy(*columns, **options)

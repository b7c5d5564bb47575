import json

import numpy as np
import pytest

from interplay._data.coders import UNSEEN, coder_from_dict, coder_to_dict
from interplay._data.fitting import fit_column
from interplay._data.rules import Rules
from interplay._data.summary import Weights, joined, summarize
from interplay._errors import InputError
from interplay._io.convert import read_vector


def fit(values, **rules):
    coder = fit_column("a", summarize(read_vector("a", values)), Rules(**rules)).coder
    restored = coder_from_dict(json.loads(json.dumps(coder_to_dict(coder), allow_nan=False)))
    assert restored == coder
    return restored


def levels(coder, values):
    return [
        None if code == UNSEEN else coder.labels()[code] for code in coder.encode(read_vector("a", values))
    ]


@pytest.mark.parametrize("kind", [np.int8, np.uint8, np.int64])
@pytest.mark.parametrize("values", [(0, 1, 2), (-2, -1, 1), (125, 127), (0, 100)])
def test_a_long_column_of_few_integers_is_read_as_a_short_one_is(kind, values):
    short = np.array([*values, values[0]] * 10).astype(kind)
    long = np.tile(short, 3400)
    summary = summarize(read_vector("a", long))
    np.testing.assert_equal((summary.values, summary.counts), np.unique(long, return_counts=True))
    for coder in (fit(short, type="nominal"), fit(np.where(short == short[1], 50, short), type="nominal")):
        assert (
            coder.encode(read_vector("a", long)).tolist()
            == coder.encode(read_vector("a", short)).tolist() * 3400
        )


def test_new_levels_are_unseen_and_pooled_ones_are_not():
    coder = fit(list("aaabbbcd"), max_levels=3)
    assert levels(coder, ["b", "d", "z", None]) == ["b", "(other)", None, None]


def test_new_rows_may_arrive_in_another_type():
    assert levels(fit([1, 2, None], type="nominal"), ["2.0", "NA", "x"]) == ["2", "(missing)", None]
    assert levels(fit(["007", "010", "10.0"]), [7, 10, 8]) == ["007", None, None]
    assert levels(fit(["007", "010"]), ["7"]) == ["007"]
    assert levels(fit([0.1, 0.2], type="nominal"), np.float32([0.2])) == ["0.2"]
    assert levels(fit([1, 2, 3]), ["3", " 1.0", ""]) == ["3", "1", None]


def test_a_word_in_a_fitted_numeric_column_is_refused():
    with pytest.raises(InputError, match=r"'a' was fitted as numeric.*'tall'"):
        levels(fit([1, 2, 3]), ["3", "tall"])


def test_a_value_at_a_cut_goes_up_and_the_end_bins_are_open():
    coder = fit([1, 20, 70], bins=(18.0, 65.0))
    assert levels(coder, [-np.inf, 17.9, 18, 65, 1e300]) == ["< 18", "< 18", "[18, 65)", ">= 65", ">= 65"]


def test_our_level_names_never_collide_with_the_users():
    assert fit(["(missing)", "b", None]).labels() == ["(missing)", "b", "((missing))"]


def test_one_summary_serves_any_number_of_bins():
    column = read_vector("a", 1000 + np.random.default_rng(0).normal(size=48 * 255) / 1000)
    summary = summarize(column)
    for bins in (4, 8, 48, 255):
        coder = fit_column("a", summary, Rules(bins=bins)).coder
        assert np.bincount(coder.encode(column)).tolist() == [len(column) // bins] * bins
        assert len(set(coder.labels())) == bins


@pytest.mark.parametrize("pool", [[1.5, 2, 7, None], ["b", "a", "c", None]])
def test_summaries_of_batches_add_up(pool):
    random = np.random.default_rng(0)
    values = np.array(pool, object)[np.sort(random.integers(0, 4, 60))]
    weights, classes = random.random(60), random.integers(0, 3, 60).astype(np.uint16)

    def summary(rows):
        return summarize(read_vector("a", values[rows]), Weights(weights[rows], True), classes[rows], 3)

    merged, whole = joined([summary(slice(25, None)), summary(slice(25))]), summary(slice(None))
    assert merged.values.tolist() == whole.values.tolist() == sorted(pool[:3])
    assert merged.missing == whole.missing == values.tolist().count(None)
    np.testing.assert_allclose(merged.tallies, whole.tallies)

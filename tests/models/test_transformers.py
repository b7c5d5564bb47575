from itertools import combinations, pairwise
from math import lgamma, log

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.pipeline import make_pipeline

from interplay import Discretizer, InputError, InteractionSelector, NaiveBayesClassifier, analyze
from interplay._models.joint_cuts import best_bins

GRID = pd.DataFrame((np.indices((40, 40)).reshape(2, -1).T + 0.5) / 40, columns=["u", "v"])


def test_joint_cuts_find_a_checkerboard_that_mdl_misses():
    y = (4 * GRID).astype(int).sum(axis=1) % 2
    assert Discretizer("joint").fit(GRID, y).cuts_ == {"u": [0.25, 0.5, 0.75], "v": [0.25, 0.5, 0.75]}
    for bins, accuracy in (("joint", 1), ("mdl", 0.5)):
        model = make_pipeline(Discretizer(bins), NaiveBayesClassifier([("u", "v")]))
        assert model.fit(GRID, y).score(GRID, y) == accuracy


def test_joint_cuts_find_noisy_thresholds_beside_gaps():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((4000, 3)), columns=["u", "v", "noise"])
    y = (X["u"] > 0.31) ^ (X["v"] > 0.58) ^ (rng.random(4000) < 0.1)
    cuts = Discretizer("joint").fit(X.mask(rng.random(X.shape) < 0.05), y).cuts_
    for name, threshold in (("u", 0.31), ("v", 0.58)):
        assert len(cuts[name]) in (1, 2)  # A threshold between two candidate percentiles may take both.
        np.testing.assert_allclose(cuts[name], threshold, atol=0.015)


@pytest.mark.parametrize("most", [2, 7])
def test_best_bins_agree_with_trying_all(most):
    counts = np.random.default_rng(most).integers(0, 30, (7, 2, 2)).astype(float)

    def length(firsts):
        cells = [cell for start, stop in pairwise([*firsts, 7]) for cell in counts[start:stop].sum(axis=0)]
        labels = sum(
            lgamma(p + q + 1) - lgamma(p + 0.5) - lgamma(q + 0.5) + 2 * lgamma(0.5) for p, q in cells
        )
        return labels + len(firsts) * log(7)

    every = [[0, *cuts] for size in range(most) for cuts in combinations(range(1, 7), size)]
    assert best_bins(counts, most) == min(every, key=length)


@pytest.mark.parametrize("bins", ["auto", "mdl", 5])
def test_special_codes_agree_with_the_analysis(bins):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"months_late": rng.integers(-2, 61, 3000), "roof": rng.choice(["tile", "tin"], 3000)})
    y = rng.random(3000) < X["months_late"].replace({-1: 30, -2: 2}) / 100
    options = {"bins": bins, "special": {"months_late": [-1, -2]}}
    table = analyze(X.assign(y=y), "y", **options).table("months_late", "roof")
    levels = Discretizer(**options).fit_transform(X, y)
    assert {"-1", "-2"} < set(levels["months_late"])
    assert levels.value_counts().to_dict() == table.sum(axis=1).to_dict()


@pytest.mark.parametrize(("X", "nominal"), [(GRID, ()), (GRID.to_numpy(), True)], ids=["frame", "array"])
def test_levels_are_nominal_downstream(X, nominal):
    model = make_pipeline(Discretizer(20), NaiveBayesClassifier(nominal=nominal)).fit(X, GRID["u"] > 0.5)
    assert model[-1]._schema.levels.tolist() == [20, 20]


def test_unseen_is_not_missing_and_the_index_stays():
    fitted = Discretizer().fit(pd.DataFrame({"roof": ["tile", "tin", None] * 3}))
    found = fitted.transform(pd.DataFrame({"roof": ["thatch", None]}, index=[7, 9]))["roof"]
    assert pd.isna(found[7])
    assert found[9] == "(missing)"


def test_bad_options_are_named():
    with pytest.raises(InputError, match="'joint'"):
        Discretizer("jiont").fit(GRID)
    with pytest.raises(InputError, match="requires y"):
        Discretizer("joint").fit(GRID)
    with pytest.raises(InputError, match="alpha cannot be 5"):
        InteractionSelector(alpha=5).fit(GRID, GRID["u"] > 0.5)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_selector_keeps_synergy_and_drops_repeats_and_noise(frame):
    rng = np.random.default_rng(0)
    a, b, main, noise = rng.integers(0, 2, (4, 5000))
    echo = main ^ (rng.random(5000) < 0.15)
    y = rng.random(5000) < 0.1 + 0.5 * (a ^ b) + 0.3 * main
    X = frame({"echo": echo, "a": a, "noise": noise, "b": b, "twin": 1 - a, "main": main})
    selector = InteractionSelector().fit(X, y)
    kept = selector.transform(X)
    assert isinstance(kept, frame)
    assert list(kept.columns) == selector.get_feature_names_out().tolist() == ["a", "b", "main"]
    assert selector.get_support(indices=True).tolist() == [1, 3, 5]


@pytest.mark.parametrize("forms", [(GRID, GRID.to_numpy()), (GRID.to_numpy(), GRID)])
def test_the_fit_decides_the_form_of_the_levels(forms):
    first, later = forms
    fitted = Discretizer(4).fit(first)
    with pytest.warns(UserWarning, match="feature names"):
        levels = fitted.transform(later)
    assert type(levels) is type(first)
    assert np.array_equal(levels, fitted.transform(first))


def test_selector_gives_a_lazy_frame_back_lazy():
    fitted = InteractionSelector().fit(GRID, GRID["v"] > 0.5)
    kept = fitted.transform(pl.from_pandas(GRID).lazy())
    assert kept.collect().to_dict(as_series=False) == {"v": GRID["v"].tolist()}

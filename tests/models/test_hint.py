from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss
from sklearn.model_selection import ShuffleSplit, cross_val_score

from interplay import HintClassifier, InputError

REDUCTIONS = ["min-complexity", "min-error"]


def leaves(hierarchy):
    return {hierarchy} if isinstance(hierarchy, str) else set().union(*map(leaves, hierarchy))


@pytest.mark.parametrize("reduction", REDUCTIONS)
def test_it_finds_the_concepts(reduction):
    X = pd.DataFrame(list(product(range(3), repeat=4)) * 3, columns=list("acbd"))
    y = (X["a"] == X["b"]) ^ (X["c"] > X["d"])
    model = HintClassifier(reduction=reduction).fit(X, y)
    assert model.hierarchy_ == (("a", "b"), ("c", "d"))
    assert model.score(X, y) == 1


def test_parity_is_learned_from_half_of_its_rows_without_the_idle_column():
    X = pd.DataFrame(product(range(2), repeat=9)).add_prefix("x").sample(frac=1, random_state=0)
    y = X.iloc[:, :8].sum(axis=1) % 2
    model = HintClassifier().fit(X[:256], y[:256])
    assert model.score(X[256:], y[256:]) == 1


def test_a_misleading_first_step_is_outgrown():
    X = pd.DataFrame(product(range(3), repeat=7), columns=list("abcdefg"))
    left, right = (X["a"] + X["b"]) // 2, X[["c", "d"]].max(axis=1)
    y = np.minimum(left, right) + (X["e"] == X["f"]) * X["g"] // 2
    splits = ShuffleSplit(5, train_size=150, test_size=500, random_state=0)
    assert cross_val_score(HintClassifier(), X, y, cv=splits).min() > 0.95  # One start leaves 0.73.


def test_an_unseen_level_is_averaged_over_the_known_ones():
    X = pd.DataFrame({"roof": ["tile", "tile", "tile", "slate"] * 40, "wall": ["brick"] * 80 + ["wood"] * 80})
    model = HintClassifier().fit(X, (X["roof"] == "tile") ^ (X["wall"] == "wood"))
    new = pd.DataFrame({"roof": ["tile", "slate", "thatch"], "wall": "brick"})
    tile, slate, thatch = model.predict_proba(new)
    np.testing.assert_allclose(thatch, 0.75 * tile + 0.25 * slate)


@pytest.mark.parametrize("reduction", REDUCTIONS)
def test_noise_gives_no_confidence(reduction):
    rng = np.random.default_rng(0)
    X, y = rng.integers(0, 3, (2000, 6)), rng.integers(0, 2, 2000)
    model = HintClassifier(reduction=reduction).fit(X[:1000], y[:1000])
    assert log_loss(y[1000:], model.predict_proba(X[1000:])) < np.log(2) + 0.02


def test_a_wide_table_is_cut_to_the_columns_that_tell_most():
    X = np.random.default_rng(0).integers(0, 3, (600, 200))
    y = X[:, 17] + X[:, 101] > X[:, 150] + 1
    model = HintClassifier(max_columns=4).fit(X[:400], y[:400])
    assert leaves(model.hierarchy_) >= {"x17", "x101", "x150"}
    assert model.score(X[400:], y[400:]) > 0.95


def test_columns_too_fine_to_join_leave_the_best_one():
    X = np.random.default_rng(0).integers(0, 100, (3000, 3))
    model = HintClassifier(nominal=True, max_levels=100).fit(X, X[:, 1] % 2)
    assert model.hierarchy_ == ("x1",)


def test_constant_columns_leave_the_class_shares():
    model = HintClassifier().fit(np.ones((80, 2)), [0, 0, 0, 1] * 20)
    assert model.hierarchy_ == ()
    np.testing.assert_allclose(model.predict_proba(np.ones((1, 2))), [[0.75, 0.25]])


@pytest.mark.parametrize(
    "option", [{"reduction": "tree"}, {"m": -1}, {"max_columns": 0}, {"max_columns": 99}]
)
def test_a_bad_option_is_named(option):
    with pytest.raises(InputError, match=f"^{next(iter(option))} (cannot be|is) "):
        HintClassifier(**option).fit([[0], [1]], [0, 1])


@pytest.mark.parametrize(("name", "share", "least"), [("car", 0.2, 0.96), ("nursery", 0.08, 0.99)])
def test_the_thesis_accuracy_from_small_samples(shared_data, name, share, least):
    table = pd.read_csv(shared_data / f"{name}.csv.gz")
    splits = ShuffleSplit(5, train_size=share, random_state=1)
    assert cross_val_score(HintClassifier(), table.iloc[:, :-1], table["class"], cv=splits).mean() >= least

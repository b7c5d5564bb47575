"""What goes with the rows, and the size of its numbers, for every estimator."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import interplay
from interplay import InputError, InteractionClassifier, InteractionRegressor

ROWS = 300
FAMILIES = ["gaussian", "poisson", "gamma"]
PREDICTORS = [
    InteractionClassifier(),
    InteractionRegressor(),
    interplay.NaiveBayesClassifier(),
    interplay.TreeAugmentedClassifier(),
    interplay.SwitchClassifier(),
    interplay.HintClassifier(),
]
ESTIMATORS = [
    *PREDICTORS,
    interplay.Discretizer("mdl"),
    interplay.InteractionSelector(),
    interplay.InteractionResolver(),
]


@pytest.fixture
def X():
    rng = np.random.default_rng(0)
    return pd.DataFrame({"dose": rng.integers(0, 40, ROWS) / 10, "roof": rng.choice(["tile", "tin"], ROWS)})


@pytest.fixture
def y(X):
    return ((X["dose"] >= 2.1) != (X["roof"] == "tile")).astype(int)


@pytest.fixture
def amounts(y):
    return (1 + 2 * y) * np.random.default_rng(1).gamma(20, 1 / 20, ROWS)


def answers(fitted, X):
    method = next(name for name in ("predict_proba", "transform", "predict") if hasattr(fitted, name))
    return pd.DataFrame(getattr(fitted, method)(X))


def reordered():
    return pytest.raises(InputError, match="in another order")


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_fit_refuses_a_reordered_series(estimator, X, y, amounts):
    with reordered():
        clone(estimator).fit(X, y.sort_values())
    with reordered():
        clone(estimator).fit(X, y.sort_values().to_frame())
    with reordered():
        clone(estimator).fit(X, y, sample_weight=amounts.sort_values())
    with reordered():
        clone(estimator).fit(X.to_numpy(), y, sample_weight=amounts.sort_values())


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_rows_shuffled_together_or_under_another_index_go_by_position(estimator, X, y):
    expected = answers(clone(estimator).fit(X, y), X)
    for rows, labels in [(X[::-1], y[::-1]), (X, y.set_axis(y.index + ROWS))]:
        pd.testing.assert_frame_equal(answers(clone(estimator).fit(rows, labels), X), expected)


@pytest.mark.parametrize("estimator", PREDICTORS, ids=repr)
def test_score_refuses_a_reordered_series(estimator, X, y, amounts):
    fitted = clone(estimator).fit(X, y)
    with reordered():
        fitted.score(X, y.sort_values())
    with reordered():
        fitted.score(X, y, sample_weight=amounts.sort_values())


@pytest.mark.parametrize(
    ("estimator", "role"),
    [
        (InteractionClassifier(), "offset"),
        (InteractionRegressor("poisson"), "offset"),
        (InteractionRegressor("poisson"), "exposure"),
    ],
)
def test_a_reordered_offset_is_refused(estimator, role, X, y, amounts, tmp_path):
    right, wrong = {role: amounts}, {role: amounts.sort_values()}
    fitted = clone(estimator).fit(X, y, **right)
    for call in [
        lambda: clone(estimator).fit(X, y, **wrong),
        lambda: fitted.predict(X, **wrong),
        lambda: fitted.contributions(X, **wrong),
        lambda: fitted.to_html(tmp_path / "model.html", X, y, **wrong),
        lambda: fitted.to_html(tmp_path / "model.html", X, y.sort_values(), **right),
        lambda: fitted.to_html(tmp_path / "model.html", X, y, amounts.sort_values(), **right),
    ]:
        with reordered():
            call()


@pytest.mark.thinned(3)
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("unit", [1e-40, 1e-9, 1e9, 1e40])
def test_the_unit_of_the_target_changes_nothing(family, unit, X, amounts):
    expected = InteractionRegressor(family).fit(X, amounts).predict(X)
    assert np.ptp(expected) > 1.5
    found = InteractionRegressor(family).fit(X, amounts * unit).predict(X)
    np.testing.assert_allclose(found / unit, expected, rtol=1e-6)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_target_of_extreme_size_is_refused(family, X, amounts):
    for target in (amounts * 1e-300, amounts * 1e300, amounts.mask(amounts.index == 7, 1e308)):
        with pytest.raises(InputError, match="unit"):
            InteractionRegressor(family).fit(X, target)


@pytest.mark.thinned(3)
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
@pytest.mark.parametrize("weight", [1e-300, 1e308])
def test_weights_of_extreme_size_give_the_unscaled_answer(estimator, weight, X, y):
    for shares in (np.ones(ROWS), np.random.default_rng(0).uniform(0.5, 1, ROWS)):
        found, expected = (clone(estimator).fit(X, y, sample_weight=own) for own in (shares * weight, shares))
        pd.testing.assert_frame_equal(answers(found, X), answers(expected, X), atol=1e-6)


@pytest.mark.thinned(3)
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
@pytest.mark.parametrize("options", [{}, {"bins": {"dose": [0.7, 2.1]}, "special": {"dose": [0.1, 3.3]}}])
def test_a_float32_copy_behaves_as_the_original(estimator, options, X, y):
    narrow, estimator = X.astype({"dose": "float32"}), clone(estimator).set_params(**options)
    fits = [clone(estimator).fit(rows, y) for rows in (X, narrow)]
    expected = answers(fits[0], X)
    for fitted, rows in [(fits[0], narrow), (fits[1], narrow), (fits[1], X)]:
        pd.testing.assert_frame_equal(answers(fitted, rows), expected, check_dtype=False, atol=1e-6)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_an_unknown_order_of_day_and_month_is_refused(estimator):
    days = [f"{day:02}/{month:02}/2024" for day in range(1, 13) for month in range(1, 13)]
    with pytest.raises(InputError, match=r"'signed' has dates such as .* may be swapped"):
        clone(estimator).fit(pd.DataFrame({"signed": days}), np.arange(144) % 12 // 6)


@pytest.mark.parametrize("labels", [["10", "9", "x"], ["case", "control", "control"], [" b", "", "a"]])
@pytest.mark.parametrize("estimator", [InteractionClassifier(), interplay.NaiveBayesClassifier()], ids=repr)
def test_labels_are_taken_as_they_are(estimator, labels):
    X, y = pd.DataFrame({"roof": ["tile", "tin", "slate", "turf"] * 20}), [*labels, "0"] * 20
    fitted = clone(estimator).fit(X, y, sample_weight=[1, 1, 1, 0] * 20)
    assert fitted.classes_.tolist() == sorted(set(labels))
    assert fitted.predict(X[:3]).tolist() == labels


def test_each_row_may_be_a_class_of_its_own():
    X = pd.DataFrame({"tens": np.arange(12) // 4, "ones": np.arange(12) % 4})
    assert interplay.NaiveBayesClassifier().fit(X, np.arange(12)).score(X, np.arange(12)) == 1


def test_an_exposure_may_be_the_only_column():
    X = pd.DataFrame({"years": [1.0, 2.0, 5.0] * 10})
    fitted = InteractionRegressor("poisson").fit(X, np.ones(30), exposure="years")
    np.testing.assert_allclose(fitted.predict(X), X["years"] * 3 / 8)
    with pytest.raises(InputError, match="0 in every row"):
        fitted.fit(X, np.zeros(30))

"""`model_interactions` on models whose pairs are known."""

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest

import interplay
from interplay import model_interactions


@pytest.fixture(scope="module")
def rows():
    rng, size = np.random.default_rng(0), 2000
    X = pd.DataFrame(rng.normal(size=(size, 3)), columns=["u", "v", "w"], index=rng.permutation(size) + 5)
    X = X.assign(kind=pd.Categorical(rng.choice(list("pqr"), size)), flag=rng.random(size) < 0.5)
    X["count"] = pd.array(np.where(rng.random(size) < 0.1, None, rng.integers(0, 5, size)), "Int64")
    score = X["u"] * X["v"] + 2 * X["w"] * (X["kind"] == "p") + X["flag"] * X["u"] + X["count"].fillna(2) / 4
    return X, score.to_numpy(float) + rng.normal(size=size)


def pairs(used):
    return set(zip(used["a"], used["b"], strict=True))


@pytest.mark.parametrize(
    ("kind", "objective", "scale"),
    [
        ("Regressor", "l2", "identity"),
        ("Regressor", "poisson", "log"),
        ("Classifier", "binary", "logit"),
        ("Classifier", "multiclass", "logit"),
    ],
)
def test_a_booster_shows_just_the_pairs_that_it_may_use(rows, kind, objective, scale):
    X, score = rows
    y = {
        "l2": score,
        "poisson": np.exp(score / 8) / 20,
        "binary": score > 0,
        "multiclass": np.digitize(score, [0, 1]),
    }
    for limit, expected in (
        ({"interaction_constraints": [[0, 1], [2, 3], [4], [5]]}, {("u", "v"), ("w", "kind")}),
        ({"num_leaves": 2}, set()),
    ):
        booster = getattr(lightgbm, f"LGBM{kind}")(
            objective=objective, n_estimators=12, n_jobs=1, verbose=-1, **limit
        )
        booster.fit(X, y[objective])
        used = model_interactions(getattr(booster, "predict_proba", booster.predict), X, max_rows=20_000)
        assert (pairs(used), used.attrs["scale"]) == (expected, scale)
        assert used.attrs["rows"] <= 20_000


def test_a_share_is_the_terms_part_of_the_variance():
    X = pd.DataFrame(np.indices((3, 3, 3)).reshape(3, -1).T - 1.0, columns=["u", "v", "w"])
    parts = np.array([(2 * X["v"] * X["w"]).var(), (X["u"] * X["v"]).var(), X["w"].var()])
    for table in (X, pl.from_pandas(X)):
        used = model_interactions(lambda X: X["u"] * X["v"] + 2 * X["v"] * X["w"] + X["w"], table)
        assert used[["a", "b"]].to_numpy().tolist() == [["v", "w"], ["u", "v"]]
        assert pd.Series(parts[:2] / parts.sum()).between(used["low"], used["high"]).all()
        assert (used["high"] < 1.1 * used["low"]).all()


def test_swapped_rows_keep_their_types_and_the_scale_can_be_given(rows):
    X = rows[0].assign(name="x", day=pd.Timestamp("2020-01-01"))

    def predict(table):
        assert table.dtypes.equals(X.dtypes)
        return np.exp(table["u"] + table["flag"]).to_numpy(np.float32)

    assert model_interactions(predict, X, max_rows=10_000).empty
    assert pairs(model_interactions(predict, X, scale="identity", max_rows=10_000)) == {("u", "flag")}


def test_a_wide_model_stays_within_the_budget():
    X = np.random.default_rng(0).normal(size=(300, 60))
    used = model_interactions(
        lambda X: X.sum(axis=1) ** 2 + 50 * X[:, 7] * X[:, 41], X, scale="identity", max_rows=40_000
    )
    assert used.loc[0, ["a", "b"]].tolist() == ["x7", "x41"]
    assert used.attrs["rows"] <= 40_000
    assert len(used.attrs["unexamined"]) == 48


@pytest.mark.parametrize(
    ("predict", "options", "message"),
    [
        (lightgbm.LGBMRegressor(), {}, "Give a function"),
        (lightgbm.LGBMClassifier().predict, {}, "Give predict_proba"),
        (lambda X: np.where(X[:, 0] > 0, "yes", "no"), {}, "returned labels"),
        (lambda X: X[:3, 0], {}, "returned the shape"),
        (lambda X: X[:, 0] * np.nan, {}, "missing or infinite"),
        (lambda X: X[:, 0], {"scale": "log"}, "Choose another scale"),
        (lambda X: X[:, 0], {"scale": "probit"}, "scale is 'probit'"),
        (lambda X: X[:, 0], {"max_rows": 10}, "max_rows is 10"),
    ],
)
def test_bad_input_is_refused(predict, options, message):
    with pytest.raises(interplay.InputError, match=message):
        model_interactions(predict, np.random.default_rng(0).normal(size=(50, 2)), **options)


@pytest.mark.parametrize(
    ("scale", "shown"),
    [
        ("log", lambda score: (300 * np.exp(score / 4)).round(2)),
        ("log", lambda score: (300 * np.exp(score / 4)).round(2).astype(np.float32)),
        ("logit", lambda score: (1 / (1 + np.exp(5 - score))).round(4)),
        ("identity", lambda score: 5 * (120 + 9 * score).round()),
    ],
)
def test_rounded_predictions_show_only_the_pair_that_the_model_has(scale, shown):
    X = np.random.default_rng(0).normal(size=(500, 5))
    used = model_interactions(lambda X: shown(X.sum(axis=1) + X[:, 3] * X[:, 4]), X, max_rows=50_000)
    assert (pairs(used), used.attrs["scale"]) == ({("x3", "x4")}, scale)


def test_whole_points_and_sure_votes_keep_their_pairs():
    X = np.random.default_rng(0).integers(0, [100, 100, 2, 2], (500, 4))
    points = model_interactions(lambda X: X[:, 0] + X[:, 1] + X[:, 2] * X[:, 3], X, max_rows=50_000)
    votes = model_interactions(lambda X: abs((X[:, 2] ^ X[:, 3]) - (X[:, 0] == 7) / 100), X, max_rows=50_000)
    assert pairs(points) == {("x2", "x3")}
    assert pairs(votes.query("share > 0.5")) == {("x2", "x3")}


def test_predictions_that_do_not_repeat_are_refused():
    rng = np.random.default_rng(0)
    with pytest.raises(interplay.InputError, match="same row two answers"):
        model_interactions(
            lambda X: rng.normal(X.sum(axis=1), 0.1), rng.normal(size=(99, 3)), max_rows=20_000
        )

"""What every estimator promises. Add a new one to `ESTIMATORS`."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import interplay
from interplay import InputError

ESTIMATORS = [
    interplay.InteractionClassifier(),
    interplay.InteractionRegressor(),
    interplay.NaiveBayesClassifier(),
    interplay.TreeAugmentedClassifier(),
    interplay.SwitchClassifier(),
    interplay.HintClassifier(),
    interplay.HintClassifier(reduction="min-error"),
    interplay.Discretizer(),
    interplay.Discretizer("joint"),
    interplay.InteractionSelector(),
    interplay.InteractionResolver(),
    interplay.InteractionResolver(encode="onehot"),
]
TRANSFORMERS = [estimator for estimator in ESTIMATORS if hasattr(estimator, "transform")]
LEARNERS = [estimator for estimator in ESTIMATORS if is_classifier(estimator) or estimator in TRANSFORMERS]


def as_classifier(estimator):
    fresh = clone(estimator)
    return fresh if is_classifier(fresh) else make_pipeline(fresh, interplay.NaiveBayesClassifier())


def answers(fitted, X):
    method = next(name for name in ("predict_proba", "transform", "predict") if hasattr(fitted, name))
    return pd.DataFrame(getattr(fitted, method)(X))


@pytest.fixture
def raw():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "height": rng.normal(size=300),
            "width": rng.normal(size=300),
            "roof": rng.choice(["tile", "slate", "tin"], 300),
        }
    )
    y = (((X["height"] > 0) ^ (X["roof"] == "tile")) | (X["width"] > 1)).to_numpy(int)
    return X.mask(rng.random(X.shape) < 0.05), y


@estimator_checks.parametrize_with_checks(ESTIMATORS)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.thinned(3)
@pytest.mark.filterwarnings("ignore:X (does not have valid|has) feature names")  # The checks mix the two.
@pytest.mark.parametrize("estimator", TRANSFORMERS, ids=repr)
@pytest.mark.parametrize(
    "check",
    [
        "check_set_output_transform",
        "check_set_output_transform_pandas",
        "check_global_output_transform_pandas",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_get_feature_names_out_error",
    ],
)
def test_output_checks(estimator, check):
    getattr(estimator_checks, check)(type(estimator).__name__, estimator)


@pytest.mark.thinned(3)
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_a_clone_in_a_pipeline_answers_alike(estimator, raw):
    X, y = raw
    fitted = clone(estimator).fit(X, y)
    pd.testing.assert_frame_equal(answers(make_pipeline(clone(fitted)).fit(X, y), X), answers(fitted, X))


@pytest.mark.thinned(3)
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_weights_are_repeated_rows(estimator, raw):
    X, y = raw
    weights = np.random.default_rng(1).integers(0, 4, len(y))
    rows = np.repeat(np.arange(len(y)), weights)
    pd.testing.assert_frame_equal(
        answers(clone(estimator).fit(X, y, sample_weight=weights), X),
        answers(clone(estimator).fit(X.iloc[rows], y[rows]), X),
    )


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_the_state_survives_json(estimator, raw):
    X, y = raw
    fitted = clone(estimator).fit(X, y)
    restored = clone(estimator)._restore(json.loads(json.dumps(fitted._state(), allow_nan=False)))
    pd.testing.assert_frame_equal(answers(restored, X), answers(fitted, X))


@pytest.mark.parametrize("estimator", LEARNERS, ids=repr)
def test_unseen_levels_and_combinations_get_probabilities(estimator):
    X = pd.DataFrame({"roof": ["tile", "tile", "slate"] * 30, "wall": ["brick", "wood", "brick"] * 30})
    new = pd.DataFrame({"roof": ["thatch", "slate"], "wall": ["brick", "wood"]})
    probabilities = as_classifier(estimator).fit(X, [0, 1, 1] * 30).predict_proba(new)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_columns_are_found_by_name(estimator, raw):
    X, y = raw
    fitted = clone(estimator).fit(X, y)
    pd.testing.assert_frame_equal(answers(fitted, X[X.columns[::-1]]), answers(fitted, X))
    with pytest.raises(InputError, match="height"):
        answers(fitted, X.rename(columns={"height": "depth"}))


@pytest.mark.thinned(3)
@pytest.mark.parametrize("estimator", LEARNERS, ids=repr)
@pytest.mark.parametrize("labels", [(3, 7), (-1, 1), (2.0, 10.0), ("ok", "bad"), (False, True)], ids=str)
def test_labels_keep_their_type(estimator, labels):
    X = pd.DataFrame({"a": [0, 0, 1, 1] * 20, "b": [0, 1, 0, 1] * 20})
    y = np.array(labels)[X["a"] ^ X["b"]]
    fitted = as_classifier(estimator).fit(X, y)
    assert fitted.classes_.tolist() == sorted(labels)
    assert fitted.predict(X).dtype == y.dtype


def tied_table(seed):
    """Exchangeable columns, a copy, a mirror image and a near copy, so that many choices are close."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(500, 3)).round(2), columns=["u", "v", "w"])
    X["roof"], X["wall"] = rng.choice(["tile", "slate", "tin"], (2, 500))
    X["twin"], X["mirror"] = X["roof"], -X["u"]
    X["near"] = X["wall"].mask(rng.random(500) < 0.01, "tin")
    score = 2 * X["u"] * X["v"] + 2 * (X["roof"] == X["wall"]) + X["w"] * (X["roof"] == "tin")
    return X, np.digitize(score + rng.normal(size=500), [0.5] if seed % 2 else [0, 1.5])


@pytest.mark.thinned(9)
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
@pytest.mark.parametrize("seed", range(2))
def test_the_order_of_rows_and_columns_changes_nothing(estimator, seed):
    X, y = tied_table(seed)
    expected = answers(clone(estimator).fit(X, y), X).sort_index(axis=1)
    rng = np.random.default_rng(seed)
    for rows, columns in [
        (np.arange(500), X.columns[::-1]),
        (rng.permutation(500), rng.permutation(X.columns)),
    ]:
        found = answers(clone(estimator).fit(X[columns].iloc[rows], y[rows]), X).sort_index(axis=1)
        pd.testing.assert_frame_equal(found, expected, rtol=0, atol=1e-6)


def test_the_additive_model_needs_no_names_to_ignore_the_order_of_columns():
    X, y = tied_table(1)
    X = X[["u", "v", "w", "roof", "wall"]].to_numpy()
    forward, backward = (interplay.InteractionClassifier().fit(own, y) for own in (X, X[:, ::-1]))
    assert (forward.terms_["order"] > 1).any()
    np.testing.assert_allclose(backward.predict_proba(X[:, ::-1]), forward.predict_proba(X), atol=1e-6)

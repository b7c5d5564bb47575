"""Which columns to keep. The truth is planted, and scikit-learn's models judge what a drop loses."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from interplay import InteractionSelector, analyze


def kept(result):
    return sorted(result.advice.query("keep")["name"])


def normals(rng, rows, names):
    return pd.DataFrame(rng.normal(size=(rows, len(names))), columns=list(names))


@pytest.mark.parametrize("form", ["xor", "product"])
def test_a_side_of_an_interaction_stays_though_another_column_tells_more_of_its_weak_signal(form):
    rng = np.random.default_rng(0)
    if form == "xor":
        a, b = rng.integers(0, 2, (2, 4000))
        y = rng.random(4000) < 0.1 + 0.7 * (a ^ b) + 0.1 * a
        rival = a ^ (rng.random(4000) < 0.25) ^ (y & (a == 0) & (rng.random(4000) < 0.1))
    else:
        a, b, other = rng.normal(size=(3, 4000))
        rival = a + other
        y = a * b + 0.3 * rival + rng.normal(size=4000)
    result = analyze(pd.DataFrame({"a": a, "b": b, "rival": rival}), y)
    assert {"a", "b"} <= set(kept(result))
    assert result.advice.set_index("name").loc["a", "reason"] == "It interacts with 'b'."


@pytest.mark.parametrize("form", ["numbers", "ticks"])
def test_noisy_measures_of_one_factor_all_stay(form):
    rng = np.random.default_rng(0)
    factor = rng.normal(size=8000)
    X = normals(rng, 8000, "abcdefgh").mul(1.5).add(factor, axis=0)
    X, y = (X > 0 if form == "ticks" else X), rng.logistic(size=8000) < 2.5 * factor
    result = analyze(X[:4000], y[:4000])
    assert kept(result) == list("abcdefgh")
    assert result.clusters()["keep"].all()
    assert result.advice_cost[:3] == (0, 0, 0)
    model = LogisticRegression().fit(X[kept(result)][:4000], y[:4000])
    assert roc_auc_score(y[4000:], model.decision_function(X[kept(result)][4000:])) > 0.8


def test_the_selector_takes_a_number_and_agrees_with_the_advice():
    rng = np.random.default_rng(0)
    X = normals(rng, 1500, ["a", "b", "main", "noise"]).assign(twin=lambda X: X["main"] * 3)
    y = X["a"] * X["b"] + X["main"] + rng.normal(size=1500)
    for target in (y, (1000 * y).astype(int)):
        names = InteractionSelector().fit(X, target).get_feature_names_out().tolist()
        assert names == kept(analyze(X, target)) == ["a", "b", "main"]

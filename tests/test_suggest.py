import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.optimize import minimize
from scipy.special import expit, log_softmax, softmax

from interplay import InputError, actual_vs_expected, suggest_terms

LAWS = {
    "binomial": sm.families.Binomial(),
    "poisson": sm.families.Poisson(),
    "gaussian": sm.families.Gaussian(),
    "gamma": sm.families.Gamma(sm.families.links.Log()),
}


def draw(family, scores, rng):
    if family == "gaussian":
        return scores + rng.normal(size=len(scores))
    if family == "binomial":
        return (rng.random(len(scores)) < expit(scores)).astype(int)
    return rng.poisson(np.exp(scores)) if family == "poisson" else rng.gamma(2, np.exp(scores) / 2)


def book(family, rows=4000, effect=1.2, seed=0):
    rng = np.random.default_rng(seed)
    a = rng.integers(3, size=rows)
    b = np.where(rng.random(rows) < 0.3, a, rng.integers(4, size=rows))
    scores = rng.normal(-0.5, 1, rows) + 0.3 * a
    y = draw(family, scores + effect * ((a == 1) & (b == 2)), rng)
    mean = LAWS[family].link.inverse(scores)
    return pd.DataFrame({"a": a, "b": b, "c": rng.integers(3, size=rows), "y": y, "mean": mean})


def dummies(*columns):
    return np.column_stack(
        [pd.get_dummies(one).to_numpy(float)[:, at > 0 :] for at, one in enumerate(columns)]
    )


def pair_of(found, a, b):
    return found[(found.a == a) & (found.b == b)].iloc[0]


@pytest.mark.parametrize("family", LAWS)
def test_the_deviance_is_that_of_a_refit(family):
    data, law = book(family), LAWS[family]
    null, full = (
        sm.GLM(data.y, design, law, offset=law.link(data["mean"])).fit().deviance
        for design in (dummies(data.a, data.b), dummies(data.a * 4 + data.b))
    )
    found = suggest_terms(data, "y", "mean", family)
    best = found.dropna().iloc[0]
    assert list(found) == ["a", "b", "deviance", "df", "p", "q"]
    assert (best.a, best.b, best.df) == ("a", "b", 6)
    assert best.q < 0.05
    assert best.deviance == pytest.approx(null - full, rel=0.03 if family == "binomial" else 1e-4)


def test_several_classes_match_a_refit_and_are_matched_by_name():
    rng = np.random.default_rng(1)
    data = book("poisson", 3000)[["a", "b"]]
    scores = rng.normal(size=(len(data), 3))
    truth = scores + np.outer((data.a == 1) & (data.b == 2), [1.5, 0, 0])
    y = (truth + rng.gumbel(size=scores.shape)).argmax(axis=1)

    def deviance(design):
        def loss(flat):
            logs = log_softmax(scores + design @ flat.reshape(-1, 3), axis=1)
            return -logs[np.arange(len(y)), y].sum(), (design.T @ (np.exp(logs) - np.eye(3)[y])).ravel()

        return 2 * minimize(loss, np.zeros(design.shape[1] * 3), jac=True).fun

    labels, shares = np.array(["x", "y", "z"])[y], softmax(scores, axis=1)
    found = suggest_terms(data, labels, shares)
    best = pair_of(found, "a", "b")
    drop = deviance(dummies(data.a, data.b)) - deviance(dummies(data.a * 4 + data.b))
    assert best.deviance == pytest.approx(drop, rel=0.1)
    assert best.df == 12
    assert best.q < 0.01
    data[["p_x", "p_y", "p_z"]] = shares
    pd.testing.assert_frame_equal(suggest_terms(data, labels, ["p_z", "p_x", "p_y"]), found)
    assert len(actual_vs_expected(data, labels, shares, pair=("a", "b"), groups=2)) == 36


def test_a_lacking_main_effect_is_no_interaction():
    rng = np.random.default_rng(2)
    a, noise, other = rng.normal(size=(3, 30_000))
    data = pd.DataFrame({"a": a, "b": 0.8 * a + 0.6 * noise, "d": other})
    data["c"] = np.where(rng.random(len(a)) < 0.5, (a > 0) ^ (other > 0), rng.random(len(a)) < 0.5)
    found = suggest_terms(data, 0.5 * a + data.c.to_numpy() + rng.normal(size=len(a)), np.zeros(len(a)))
    assert set(found.a[:2]) == {"a", "c"}
    assert found.b[found.q <= 0.05].isna().all()


def test_frequencies_are_rows_and_the_scale_of_weights_is_nothing():
    data = book("poisson", 1500)
    times = np.arange(len(data)) % 3
    repeated = suggest_terms(data.loc[data.index.repeat(times)], "y", "mean")
    pd.testing.assert_frame_equal(suggest_terms(data, "y", "mean", frequency=times), repeated)
    small, large = (suggest_terms(data, "y", "mean", weight=times * scale) for scale in (1e-3, 1e6))
    pd.testing.assert_frame_equal(small, large)


def test_rows_without_a_prediction_are_dropped_and_labels_may_be_words():
    data = book("binomial", 1500)
    gappy = data.assign(mean=data["mean"].where(data.index >= 100), y=np.where(data.y, "case", "control"))
    pd.testing.assert_frame_equal(suggest_terms(gappy, "y", "mean"), suggest_terms(data[100:], "y", "mean"))


def test_the_scan_of_a_wide_table_finds_the_pair():
    data = book("binomial", 3000, effect=2)
    noise = pd.DataFrame(np.random.default_rng(3).integers(3, size=(len(data), 40))).add_prefix("n")
    found = suggest_terms(noise.join(data), "y", "mean").dropna()
    assert len(found) == 500
    assert found[found.q <= 0.05][["a", "b"]].to_numpy().tolist() == [["a", "b"]]


def test_cells_match_a_group_by_and_merge_by_their_miss():
    data = book("poisson")
    data.loc[:1, "a"] = 3
    cells = actual_vs_expected(data, "y", "mean", pair=("a", "b"), groups=2)
    sums = data.groupby(["a", "b"]).agg(rows=("y", "size"), actual=("y", "sum"), expected=("mean", "sum"))
    np.testing.assert_allclose(cells[list(sums)], sums)
    assert cells.thin.tolist() == (sums.expected < 5).tolist()
    assert cells[(cells.group == 2) & ~cells.thin][["a", "b"]].to_numpy().tolist() == [["1", "2"]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"family": "tweedie"}, "family is 'tweedie'"),
        ({"family": "gamma"}, "'y' holds 0"),
        ({"family": "binomial"}, "from 0 to 1"),
        ({"prediction": "meen"}, "Did you mean 'mean'"),
        ({"prediction": "y"}, "both the target and the prediction"),
        ({"prediction": [1.0, 2.0]}, "has 2 values"),
        ({"prediction": None}, "prediction is None"),
        ({"bins": "mdl"}, "spends the target"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(InputError, match=message):
        suggest_terms(book("poisson", 200), "y", **{"prediction": "mean"} | options)

"""Which columns to keep. The truth is planted, and scikit-learn's models judge what a drop loses."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from interplay import InteractionSelector, analyze
from interplay._scan.advice import choice, reasons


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


def drawn(rng, family, score):
    """A target that follows `score` on the family's own scale."""
    if family == "multinomial":
        return np.array(list("pqr"))[
            (np.outer(score, [1, 0, -1]) + rng.gumbel(size=(len(score), 3))).argmax(1)
        ]
    return {
        "binomial": lambda: rng.logistic(size=len(score)) < score,
        "gaussian": lambda: score + rng.normal(size=len(score)),
        "poisson": lambda: rng.poisson(np.exp(score)),
        "gamma": lambda: rng.gamma(2, np.exp(score) / 2),
        "tweedie": lambda: rng.gamma(rng.poisson(np.exp(score / 2)), np.exp(score / 2)),
    }[family]()


@pytest.mark.thinned(3)
@pytest.mark.parametrize("family", ["binomial", "multinomial", "gaussian", "poisson", "gamma", "tweedie"])
def test_causes_stay_while_their_copies_and_most_noise_go(family):
    rng = np.random.default_rng(1)
    X = normals(rng, 2000, ["slope", "bend", "n1", "n2", "n3", "n4"])
    X["group"] = rng.choice(list("uvw"), 2000)
    X = X.assign(twin=X["group"].str.upper(), shadow=X["slope"] + rng.normal(size=2000))
    y = drawn(rng, family, 0.6 * X["slope"] + 0.5 * X["bend"].abs() + 0.6 * (X["group"] == "u"))
    result = analyze(X, y, family=family, pairs=[("slope", "shadow"), ("group", "twin")])
    assert list(result.advice.columns) == ["name", "keep", "reason"]
    assert sorted(result.advice["name"]) == sorted(X)
    assert {"slope", "bend", "group"} <= set(kept(result))
    assert sum(name.startswith("n") for name in kept(result)) <= 1
    reasons = result.advice.set_index("name")["reason"]
    assert reasons["twin"] == "It only recodes 'group'."
    if family != "multinomial":  # Among several classes, less is let go.
        assert reasons["shadow"].endswith("nothing beside the kept columns. It overlaps most with 'slope'.")
    assert result.advice_cost.low <= result.advice_cost.estimate <= result.advice_cost.high < 0.01


def test_noise_alone_all_goes():
    rng = np.random.default_rng(0)
    X, y = normals(rng, 1000, "abcdefgh"), rng.random(1000) < 0.5
    result = analyze(X, y)
    assert kept(result) == []
    assert set(result.advice["reason"]) == {"No effect of it was found, alone or in an interaction."}
    assert result.advice_cost.explained == pytest.approx(0, abs=0.005)
    assert InteractionSelector().fit(X, y).get_support().sum() == 1


def test_trifles_go_and_their_cost_is_the_variance_that_was_planted():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.choice([-1, 1], (40_000, 7)), columns=list("abcdefg"))
    slopes = np.array([1.5, 0.15, 0.06, 0.06, 0.06, 0.06, 0.06])
    result = analyze(X, X @ slopes + rng.normal(size=40_000), pairs=[("a", "b")])
    shares, cost = slopes**2 / (slopes @ slopes + 1), result.advice_cost
    assert kept(result) == ["a", "b"]
    assert not result.advice["reason"].str.contains("No effect").any()
    assert 0 < cost.low < shares[2:].sum() < cost.high < 2 * cost.low
    assert cost.explained == pytest.approx(shares[:2].sum(), abs=0.01)


def test_a_target_without_noise_loses_its_copies_and_names_its_leak():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(0, 3, (600, 2)), columns=["answer", "noise"]).assign(
        copy=lambda X: -X["answer"]
    )
    for y in (X["answer"] == 1, X["answer"].map({0: "p", 1: "q", 2: "r"})):
        advice = analyze(X, y).advice
        assert advice["keep"].tolist() == [True, False, False]
        assert advice["name"][0] == "answer"
        assert "leak" in advice["reason"][0]


@pytest.mark.parametrize("role", ["exposure", "offset", "prediction", "covariates"])
def test_what_is_known_already_keeps_no_column(role):
    rng = np.random.default_rng(0)
    X = normals(rng, 3000, ["cause", "known"]).round(1)
    given = np.exp(X["known"].to_numpy())
    y = rng.poisson(given * np.exp(0.3 * X["cause"]))
    value = {"offset": np.log(given), "covariates": np.log(given)[:, None]}.get(role, given)
    assert kept(analyze(X, y, family="poisson")) == ["cause", "known"]
    result = analyze(X, y, family="poisson", **{role: value})
    assert kept(result) == ["cause"]
    assert role in result.advice["reason"][1]


def test_sampling_weights_decide_what_matters():
    rng = np.random.default_rng(0)
    X, counts = normals(rng, 4000, "ab"), np.arange(4000) < 2000
    y = np.where(counts, X["a"], X["b"]) + rng.normal(size=4000)
    assert kept(analyze(X, y, weight=np.where(counts, 1, 1e-4))) == ["a"]
    assert kept(analyze(X, y, weight=np.where(counts, 1e-4, 1))) == ["b"]


def test_a_column_that_only_recognises_people_goes_once_they_are_held_out_whole():
    rng = np.random.default_rng(0)
    person = np.arange(100).repeat(20)
    X = pd.DataFrame({f"trait{at}": rng.choice(list("pqrstu"), 100)[person] for at in range(4)})
    X["dose"] = rng.normal(size=2000)
    y = X["dose"] + rng.normal(size=100)[person] + rng.normal(size=2000)
    assert len(kept(analyze(X, y))) == 5
    assert kept(analyze(X, y, cluster_by=person)) == ["dose"]


def assert_same_advice(found, expected):
    pd.testing.assert_frame_equal(found.advice, expected.advice)
    assert found.advice_cost == pytest.approx(expected.advice_cost, abs=1e-6)


def borderline(rng, rows):
    X = pd.DataFrame(rng.integers(0, 3, (rows, 6)), columns=list("abcdef"))
    return X.assign(y=rng.logistic(size=rows) < (X - 1) @ [1, 0.2, 0.1, 0.05, 0, 0])


@pytest.mark.thinned(2)
@pytest.mark.parametrize("most_rows", [None, 600])
def test_neither_order_nor_the_writing_of_repeats_changes_it(most_rows, monkeypatch):
    if most_rows:
        monkeypatch.setattr(choice, "_MOST_ROWS", most_rows)
    table = borderline(np.random.default_rng(0), 3000)
    expected = analyze(table, "y")
    assert 0 < len(kept(expected)) < 6
    assert_same_advice(analyze(table.sample(frac=1, random_state=0).iloc[:, ::-1], "y"), expected)
    if not most_rows:
        assert_same_advice(analyze(table.value_counts().reset_index(), "y", frequency="count"), expected)


def test_a_sample_of_a_long_table_has_its_rare_events(monkeypatch):
    monkeypatch.setattr(choice, "_MOST_ROWS", 1500)
    rng = np.random.default_rng(0)
    X = normals(rng, 70_000, "ab")
    result = analyze(X, rng.logistic(size=70_000) < 0.3 * X["a"] - 5.3)  # An even sample would have 7 events.
    assert kept(result) == ["a"]


@pytest.mark.thinned(2)
@pytest.mark.parametrize("weak", [0, 150])
def test_of_more_columns_than_a_regression_holds_the_weak_stay_if_they_add_together(weak):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.binomial(2, 0.4, (1500, 450))).add_prefix("snp")
    y = X["snp449"] + 0.1 * X.iloc[:, :weak].sum(axis=1) + rng.normal(size=1500)
    result = analyze(X, y, involving=["snp0"])
    assert result.advice["name"][0] == "snp449"
    if weak:
        assert np.isin(X.columns[:weak], kept(result)).mean() > 0.5
        assert result.advice["reason"].str.contains("together").any()
    else:
        assert kept(result) == ["snp449"]


@pytest.mark.parametrize("lack", ["rows", "events", "clusters", "even weights"])
def test_too_little_to_judge_by_drops_nothing(lack):
    rng = np.random.default_rng(0)
    X = normals(rng, 12 if lack == "rows" else 500, "ab")
    y = X["a"].rank() <= 2 if lack == "events" else X["a"] + rng.normal(size=len(X))
    options = {
        "clusters": {"cluster_by": np.arange(500).clip(max=12)},
        "even weights": {"weight": np.where(np.arange(500) < 8, 1e4, 1)},
    }
    result = analyze(X, y, **options.get(lack, {}))
    assert kept(result) == ["a", "b"]
    assert result.advice_cost is None


def test_it_waits_until_asked_for_and_an_edit_changes_nothing_else(monkeypatch):
    calls = []
    monkeypatch.setattr(reasons, "choose", lambda scanned: calls.append(1) or choice.choose(scanned))
    result = analyze(borderline(np.random.default_rng(0), 1000), "y")
    assert not calls
    expected = result.advice.set_index("name")["keep"].to_dict()
    result.advice["keep"] = False
    assert result.clusters().set_index("name")["keep"].to_dict() == expected
    assert calls == [1]

from math import log, log2

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.stats import sem
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, cross_validate
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import interplay
from interplay import InputError, datasets, evaluation

DOMAIN = datasets.artificial(300)
X, Y = DOMAIN.X, DOMAIN.y
TREE = {"tree": DecisionTreeClassifier(random_state=0)}


def test_scores_equal_a_worked_example():
    y, p = ["a", "a", "a", "b"], [[0.9, 0.1], [0.5, 0.5], [0.25, 0.75], [1, 0]]
    kl = [log(1.00001 / (right + 1e-5)) for right in (0.9, 0.5, 0.25, 0)]
    assert evaluation.kl_score(y, p) == pytest.approx(np.mean(kl))
    assert evaluation.kl_score(y, p, sample_weight=[1, 0, 0, 3]) == pytest.approx((kl[0] + 3 * kl[3]) / 4)
    assert evaluation.kl_score(y, [row[1] for row in p]) == pytest.approx(np.mean(kl))
    assert evaluation.error_rate(y, p) == 0.5
    bits = log2(0.9 / 0.75) + log2(0.25 / 0.5) + log2(0.25 / 0.75) + log2(0.75)
    assert evaluation.information_score(y, p) == pytest.approx(bits / 4)
    even = log2(1.8) + log2(0.5 / 0.75) - 1
    assert evaluation.information_score(y, p, prior={"b": 7, "a": 7}) == pytest.approx(even / 4)
    assert evaluation.regret(y, p, [[1, 5], [2, 3]]) == (0 + 1 + 1 + 2) / 4


def test_a_frame_of_costs_is_matched_by_label_and_may_add_decisions():
    costs = pd.DataFrame({"bad": [10, 0, 0.5], "good": [0, 2, 0.5]}, ["lend", "refuse", "ask"])
    p = pd.DataFrame({"good": [0.99, 0.7, 0.1], "bad": [0.01, 0.3, 0.9]})
    assert evaluation.least_cost(p, costs).tolist() == ["lend", "ask", "refuse"]
    assert evaluation.regret(["bad", "good", "good"], p, costs) == pytest.approx(12.5 / 3)


def test_a_class_that_the_model_never_met_is_a_confident_mistake():
    assert evaluation.kl_score(["c"], [[0.5, 0.5]], classes=["a", "b"]) == pytest.approx(log(100001))


def test_compare_and_the_scorers_agree_with_scikit_learn():
    folds, model = KFold(5), LogisticRegression()
    table = evaluation.compare({"lr": model}, X, Y, cv=folds, costs=[[0, 1], [1, 0]]).set_index("model")
    scoring = {"loss": "neg_log_loss", "right": "accuracy", "kl": evaluation.scorer("kl")}
    for name, peer in [("lr", model), ("timid", DummyClassifier())]:
        scores, row = cross_validate(peer, X, Y, cv=folds, scoring=scoring), table.loc[name]
        assert scores["test_kl"] == pytest.approx(scores["test_loss"], abs=1e-3)
        assert (row.kl, row.kl_se) == pytest.approx((-scores["test_kl"].mean(), sem(scores["test_kl"])))
        assert row.error_rate == pytest.approx(1 - scores["test_right"].mean()) == row.regret
        assert row.error_rate_se == pytest.approx(sem(scores["test_right"]))
    assert table.information_score["lr"] > table.information_score["timid"] == 0


@pytest.mark.parametrize("name", ["kl", "error_rate", "information_score", "regret"])
def test_a_search_by_each_scorer_finds_the_better_model(name):
    xor = datasets.parity(100, 2)
    scoring = {name: evaluation.scorer(name, costs=[[0, 2], [1, 0]] if name == "regret" else None)}
    search = GridSearchCV(TREE["tree"], {"max_depth": [1, 2]}, scoring=scoring, refit=name, cv=2)
    assert search.fit(xor.X, xor.y, sample_weight=np.ones(100)).best_params_ == {"max_depth": 2}


@pytest.mark.parametrize("y", [["a"] * 19 + ["b"], ["b"] * 10 + ["c"] * 9 + ["a"], [True, False] * 10])
def test_rare_classes_give_finite_scores(y):
    table = evaluation.compare({"lr": LogisticRegression()}, X[:20], y, cv=20)
    assert table.model.tolist() == ["lr", "timid"]
    assert np.isfinite(table.drop(columns="model")).all(axis=None)


def test_weights_are_repeated_rows_in_fitting_and_scoring():
    counts = np.random.default_rng(0).integers(0, 4, len(Y))
    models = {"lr": make_pipeline(StandardScaler(), LogisticRegression(tol=1e-9))}

    def scores(rows, weights):
        folds = [(np.flatnonzero(rows % 2 != k), np.flatnonzero(rows % 2 == k)) for k in (0, 1)]
        table = evaluation.compare(models, X.iloc[rows], Y.iloc[rows], cv=folds, sample_weight=weights)
        return table.drop(columns="model").to_numpy()

    rows = np.arange(len(Y))
    assert scores(rows, counts) == pytest.approx(scores(rows.repeat(counts), None), abs=1e-5)


@pytest.mark.parametrize("kind", [pl.from_pandas, np.asarray, lambda frame: frame.to_numpy().tolist()])
def test_any_kind_of_table_gives_the_same_comparison(kind):
    assert evaluation.compare(TREE, kind(X), list(Y), cv=2).equals(evaluation.compare(TREE, X, Y, cv=2))


def test_a_learning_curve_falls_and_ends_at_the_comparison():
    table = datasets.parity(200, 4)
    curve = evaluation.learning_curve(TREE, table.X, table.y, shares=[0.05, 1], cv=2)
    assert curve.rows.tolist() == [5, 5, 100, 100]
    assert curve.error_rate[0] > 0.3 > 0.05 > curve.error_rate[2]
    assert curve.kl[2:].tolist() == evaluation.compare(TREE, table.X, table.y, cv=2).kl.tolist()


@pytest.mark.parametrize("model", [DummyClassifier(), KNeighborsClassifier(100)])
def test_the_spread_of_a_share_is_binomial(model):
    spread = evaluation.prediction_spread(model, np.zeros((100, 1)), ["a"] * 80 + ["b"] * 20, [[0.0]])
    assert spread["class"].tolist() == ["a", "b"]
    assert spread["mean"].tolist() == pytest.approx([0.8, 0.2], abs=0.015)
    assert spread["std"].tolist() == pytest.approx([0.04, 0.04], rel=0.2)
    assert (spread.high - spread.low).tolist() == pytest.approx([0.157, 0.157], rel=0.25)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: evaluation.kl_score([0, 1], [[0.5, 0.6], [0, 1]]), "Row 1"),
        (lambda: evaluation.kl_score([0, 0], [[1, 0], [0, 1]]), "classes="),
        (lambda: evaluation.kl_score([0, None], [[1, 0], [0, 1]]), "missing in row 2"),
        (lambda: evaluation.least_cost([[1, 0]], [[0, 1]]), "square"),
        (lambda: evaluation.least_cost([0.8, 0.2], [[0, 1], [1, 0]]), "a column for each class"),
        (lambda: evaluation.kl_score(["a", "b"], pd.DataFrame([[1, 0], [0, 1]])), "not classes of y"),
        (lambda: evaluation.scorer("regret"), "Give costs"),
        (lambda: evaluation.compare({}, X, Y, cv=301), "cv is 301"),
        (lambda: evaluation.compare({}, X, Y * 0), "one class"),
        (lambda: evaluation.compare({}, X, Y[:5]), "5 values"),
        (lambda: evaluation.compare({"svm": LinearSVC()}, X, Y), "'svm' gives no probabilities"),
        (lambda: evaluation.compare({"k": KNeighborsClassifier()}, X, Y, sample_weight=Y + 1), "takes no"),
        (lambda: evaluation.learning_curve({}, X, Y, shares=[50]), "shares"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(InputError, match=message):
        call()


ROWS = pd.DataFrame({"a": [0, 1, 1, 0] * 5, "y": [0, 1, 1, 1] * 5, "weight": range(1, 21)})
CHANCES = pd.DataFrame({0: 0.75 - ROWS["a"] / 2, 1: 0.25 + ROWS["a"] / 2})
BAYES = {"bayes": interplay.NaiveBayesClassifier()}


@pytest.mark.parametrize(
    "call",
    [
        lambda y, w: evaluation.compare(BAYES, ROWS[["a"]], y, cv=2, sample_weight=w),
        lambda y, w: evaluation.learning_curve(BAYES, ROWS[["a"]], y, cv=2, shares=[1], sample_weight=w),
        lambda y, w: evaluation.prediction_spread(
            BAYES["bayes"], ROWS[["a"]], y, ROWS[["a"]], resamples=2, sample_weight=w
        ),
        lambda y, w: evaluation.scorer("kl")(BAYES["bayes"].fit(ROWS[["a"]], ROWS["y"]), ROWS[["a"]], y, w),
        lambda y, w: evaluation.kl_score(y, CHANCES, sample_weight=w),
        lambda y, w: evaluation.error_rate(y, CHANCES, sample_weight=w),
        lambda y, w: evaluation.information_score(y, CHANCES, sample_weight=w),
        lambda y, w: evaluation.regret(y, CHANCES, [[0, 1], [1, 0]], sample_weight=w),
        lambda y, w: interplay.probes.interaction_gain(ROWS[["a"]].assign(b=[0, 1] * 10), y, frequency=w),
    ],
)
def test_a_series_with_the_rows_in_another_order_is_refused(call):
    y, weights = ROWS["y"], ROWS["weight"]
    call(y, weights)
    for given in [(y.sort_values(), None), (y, weights[::-1])]:
        with pytest.raises(InputError, match="in another order"):
            call(*given)


def test_gini_and_lift_are_those_of_the_expanded_rows():
    from sklearn.metrics import roc_auc_score

    from interplay.evaluation import gini, lift

    rng = np.random.default_rng(0)
    rates, years = rng.integers(1, 6, 200) / 10, rng.integers(1, 4, 200)
    y = rng.random(200) < rates
    assert gini(y, rates, sample_weight=years) == pytest.approx(
        2 * roc_auc_score(y, rates, sample_weight=years) - 1
    )
    expanded = y.repeat(years), rates.repeat(years)
    assert gini(y * years, rates * years, exposure=years) == pytest.approx(gini(*expanded))
    top = expanded[1] == 0.5  # A tenth of the rows cuts into this tie.
    assert lift(y * years, rates * years, exposure=years) == pytest.approx(
        expanded[0][top].mean() / expanded[0].mean()
    )
    with pytest.raises(InputError, match="one number a row"):
        gini(y, rates[1:])

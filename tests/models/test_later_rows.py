"""What a fitted model needs of new rows, and what it may reveal of the old ones."""

import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import clone
from sklearn.metrics import get_scorer, r2_score
from sklearn.model_selection import KFold, cross_val_predict, cross_val_score

import interplay
from interplay import InputError, InteractionClassifier, InteractionRegressor

CLASSIFIERS = [
    InteractionClassifier(),
    interplay.NaiveBayesClassifier(),
    interplay.TreeAugmentedClassifier(),
    interplay.SwitchClassifier(),
    interplay.HintClassifier(),
]
ESTIMATORS = [*CLASSIFIERS, interplay.Discretizer(), interplay.InteractionResolver()]


def answers(fitted, X):
    return pd.DataFrame(fitted.predict_proba(X) if hasattr(fitted, "predict") else fitted.transform(X))


def by_sql(sql, rows):
    with closing(sqlite3.connect(":memory:")) as database, duckdb.connect() as other:
        rows.to_sql("data", database, index=False)
        other.register("data", rows)
        return pd.read_sql(sql, database), other.execute(sql).df()


def regions(levels, times=60):
    return pd.DataFrame({"region": list(levels) * times}), np.tile([0, 1, 1], times)


SPELLINGS = [
    (["north", "south", "east"], ["North", "SOUTH", "East"]),
    (["01", "02", "00"], ["1", "002", "0"]),
    (["1", "2", "n1"], ["01", "2.0", "N1"]),
]


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
@pytest.mark.parametrize(
    ("fitted", "later"), [*SPELLINGS, (["new york", "A1", "Évry"], ["New  York", "\uff21\uff11", "évry"])]
)
def test_another_spelling_of_a_level_is_that_level(estimator, fitted, later):
    X, y = regions(fitted)
    model = clone(estimator).fit(X, y)
    assert len(answers(model, X).drop_duplicates()) > 1
    pd.testing.assert_frame_equal(answers(model, regions(later)[0]), answers(model, X))


@pytest.mark.parametrize(("fitted", "later"), SPELLINGS)
def test_sql_matches_other_spellings(fitted, later):
    X, y = regions(fitted)
    model = InteractionClassifier().fit(X, y)
    for found in by_sql(model.to_sql(), regions(later)[0]):
        np.testing.assert_allclose(found["p_1"], model.predict_proba(X)[:, 1])


@pytest.mark.parametrize(
    ("fitted", "later"), [(["AA", "AB", "BB"], "aa"), (["007", "7", "8"], "08"), (["0", "1", "x"], "")]
)
def test_spellings_that_may_differ_are_not_matched(fitted, later):
    model = InteractionClassifier().fit(*regions(fitted))
    new = pd.DataFrame({"region": [later, "nothing like it"]})
    expected = model.predict_proba(new)[:, 1]
    assert expected[0] == expected[1]
    for found in by_sql(model.to_sql(), new):
        np.testing.assert_allclose(found["p_1"], expected)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
@pytest.mark.parametrize("later", [["N", "S", "E"], [1, 2, 3]])
def test_a_column_of_nothing_but_new_levels_is_refused(estimator, later):
    model = clone(estimator).fit(*regions(["north", "south", "east"]))
    new = regions(later)[0]
    with pytest.raises(InputError, match="None of the 180 values of column 'region'"):
        answers(model, new)
    assert len(answers(model, new[:99])) == 99
    assert len(answers(model, new.assign(region=None))) == 180
    assert len(answers(model, regions(["north", "S", "E"])[0])) == 180


def test_new_levels_in_a_column_that_is_not_used_are_no_fault():
    X, y = regions(["north", "south", "east"])
    model = InteractionClassifier(forbid=["month"]).fit(X.assign(month=["May", "June"] * 90), y)
    assert model.score(X.assign(month="July"), y) == 1


@pytest.fixture(params=["only rare", "some common"])
def customers(request):
    rng = np.random.default_rng(0)
    emails = [f"person{number}@example.com" for number in rng.integers(0, 150, 200)]
    if request.param == "some common":
        emails += ["orders@shop.test", "sales@shop.test"] * 30
    X = pd.DataFrame({"email": emails, "plan": rng.choice(["basic", "gold"], len(emails))})
    rows = X["email"].value_counts()
    return X, rng.integers(0, 2, len(X)), rows.index[rows < 5]


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_a_rare_level_is_never_named_and_has_no_value_of_its_own(estimator, customers, tmp_path):
    X, y, rare = customers
    model = clone(estimator).fit(X, y)
    interplay.save(model, tmp_path / "model.json")
    saved = (tmp_path / "model.json").read_text()
    assert len(rare) > 100
    assert not any(name in saved for name in rare)
    asked = pd.DataFrame({"email": [*rare[:90], "stranger@example.com"], "plan": "gold"})
    assert len(answers(interplay.load(tmp_path / "model.json"), asked).drop_duplicates()) == 1


def test_exports_and_reports_name_no_rare_level(customers, tmp_path):
    X, y, rare = customers
    model, result = InteractionClassifier().fit(X, y), interplay.analyze(X, y)
    model.to_html(tmp_path / "model.html")
    result.to_html(tmp_path / "scan.html")
    texts = [model.to_sql(), model.to_table().to_csv(), result.to_json()]
    texts += [(tmp_path / name).read_text(encoding="utf-8") for name in ("model.html", "scan.html")]
    assert not any(name.partition("@")[0] + "@" in text for text in texts for name in rare)
    assert all("gold" in text for text in texts[:2])
    for found in by_sql(model.to_sql(), X):
        np.testing.assert_allclose(found["p_1"], model.predict_proba(X)[:, 1])


def test_a_rare_level_among_few_keeps_its_name():
    X = pd.DataFrame({"roof": ["tile", "slate"] * 20 + ["thatch"]})
    assert "thatch" in InteractionClassifier().fit(X, np.arange(41) % 2).term_table("roof").index


def test_the_unnamed_levels_count_towards_max_levels():
    X = pd.DataFrame({"shop": [f"s{at % 8}" for at in range(80)] + [f"t{at}" for at in range(30)]})
    assert interplay.Discretizer(max_levels=8).fit_transform(X)["shop"].nunique() <= 8
    assert interplay.Discretizer(max_levels=9).fit_transform(X)["shop"].nunique() == 9


@pytest.fixture
def policies():
    rng = np.random.default_rng(0)
    X, days = pd.DataFrame({"area": rng.choice(["town", "country"], 300)}), rng.uniform(30, 365, 300)
    return X, rng.poisson(days * np.where(X["area"] == "town", 0.03, 0.01)), days


@pytest.mark.parametrize("role", ["exposure", "offset"])
def test_what_the_fit_had_as_an_array_is_needed_again(role, policies, tmp_path):
    X, y, days = policies
    given = {role: days if role == "exposure" else np.log(days)}
    model = InteractionRegressor("poisson").fit(X, y, **given)
    interplay.save(model, tmp_path / "model.json")
    for call in [
        lambda: model.predict(X),
        lambda: interplay.load(tmp_path / "model.json").predict(X),
        lambda: model.contributions(X),
        lambda: model.score(X, y),
        model.to_sql,
        lambda: get_scorer("neg_mean_poisson_deviance")(model, X, y),
        lambda: cross_val_predict(clone(model), X, y, params=given),
    ]:
        with pytest.raises(InputError, match=f"an array as its {role}"):
            call()
    means, neutral = model.predict(X, **given), {role: int(role == "exposure")}
    assert means.sum() == pytest.approx(y.sum(), rel=0.01)
    np.testing.assert_allclose(model.predict(X, **neutral), means / days)
    assert model.score(X, y, **given) == pytest.approx(r2_score(y, means))
    for options, expected in [({role: "known"}, means), (neutral, means / days)]:
        for found in by_sql(model.to_sql(**options), X.assign(known=given[role])):
            np.testing.assert_allclose(found["prediction"], expected)


def test_a_classifier_needs_its_offset_again(policies):
    X, y, days = policies
    model = InteractionClassifier().fit(X, y > 3, offset=np.log(days) - 5)
    for method in (model.predict, model.predict_proba):
        with pytest.raises(InputError, match="an array as its offset"):
            method(X)
    assert model.score(X, y > 3, offset=np.log(days) - 5) > model.score(X, y > 3, offset=0)


def test_routing_takes_the_exposure_to_fit_and_score(policies):
    X, y, days = policies
    model = InteractionRegressor("poisson")
    expected = [
        r2_score(
            y[b], clone(model).fit(X.iloc[a], y[a], exposure=days[a]).predict(X.iloc[b], exposure=days[b])
        )
        for a, b in KFold(3).split(X)
    ]
    with sklearn.config_context(enable_metadata_routing=True):
        model.set_fit_request(exposure=True).set_score_request(exposure=True)
        np.testing.assert_allclose(cross_val_score(model, X, y, cv=3, params={"exposure": days}), expected)

"""Each export is run by the program that it is for."""

import json
from copy import copy
from datetime import date, time
from decimal import Decimal

import lightgbm
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula
import statsmodels.formula.api as smf
from databases import in_duckdb, in_sqlite
from interpret import glassbox

from interplay import InputError, InteractionClassifier, InteractionRegressor

OWNER = 'owner\'s "kind"; --'
KINDS = ["it's", 'a "b"', "'); DROP TABLE data; --", "NA", "\u5e74\n", "%_\\"]
ENCODING = {"special": {"age": [-1, 999]}, "nominal": ["floor"], "max_levels": 8}
JOINT = [(OWNER, "age"), ("depot", "flag", "sold"), ("flag", "floor", "code", "level_0")]


def houses(rows, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            OWNER: rng.choice(KINDS, rows),
            "age": np.where(rng.random(rows) < 0.1, rng.choice([-1, 999], rows), rng.uniform(0, 90, rows)),
            "depot": [f"d{n}" for n in rng.geometric(0.2, rows)],
            "flag": pd.array(rng.random(rows) < 0.5, "boolean"),
            "floor": rng.integers(0, 3, rows).astype(float),
            "code": rng.choice(["007", "7", "08"], rows),
            "level_0": rng.integers(0, 4, rows),
            "sold": pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(0, 700, rows), "D"),
            "years": rng.uniform(0.2, 2, rows),
            "base": rng.normal(0, 0.3, rows),
        }
    )
    parts = [X[OWNER].isin(KINDS[::2]) & (X.age > 45), X.age == -1, X.depot > "d3", X.flag, X.floor == 1]
    parts += [X.code == "7", X.level_0 / 2, X.sold.dt.year == 2024]
    score = sum(part.to_numpy(float) for part in parts) - 3.5 + rng.normal(0, 0.5, rows)
    for name in (OWNER, "age", "flag", "floor", "sold"):
        X[name] = X[name].mask(rng.random(rows) < 0.05)
    return X, score


X, SCORE = houses(600, seed=0)
NEW = houses(200, seed=1)[0]
NEW.loc[0, OWNER], NEW.loc[1, "depot"], NEW.loc[2, "depot"], NEW.loc[3, "floor"] = "new", "new", None, 9
NEW.loc[4, "age"], NEW.loc[5, "age"], NEW.loc[6, "level_0"], NEW.loc[7, "code"] = -5, np.inf, 17, "0007"


ENGINES = pytest.mark.parametrize("run", [in_sqlite, in_duckdb])
FITS = {
    "two classes": (InteractionClassifier, SCORE > 0, {"offset": "base"}),
    "three classes": (InteractionClassifier, np.take(KINDS, np.digitize(SCORE, [-0.7, 0.7])), {}),
    "gaussian": (InteractionRegressor, SCORE, {"offset": "base"}),
    "poisson": (InteractionRegressor, np.exp(SCORE / 2).round(), {"offset": "base", "exposure": "years"}),
    "tweedie": (InteractionRegressor, np.exp(SCORE / 2) * (SCORE > -1), {"exposure": "years"}),
}


@pytest.fixture(scope="module", params=FITS)
def model(request):
    kind, y, offsets = FITS[request.param]
    family = {"family": request.param} if kind is InteractionRegressor else {}
    return kind(**family, **ENCODING, force=JOINT, max_terms=3).fit(X, y, **offsets)


def assert_predicts(found, model, rows):
    if not hasattr(model, "classes_"):
        np.testing.assert_allclose(found["prediction"], model.predict(rows), rtol=1e-13, atol=1e-9)
        return
    shares = found[[f"p_{label}" for label in model.classes_]]
    np.testing.assert_allclose(shares, model.predict_proba(rows), rtol=0, atol=1e-9)
    assert found["prediction"].tolist() == model.predict(rows).tolist()


@pytest.mark.thinned(3)
@ENGINES
def test_sql_gives_the_predictions(model, run):
    assert_predicts(run(model.to_sql(), NEW), model, NEW)


@pytest.mark.thinned(3)
def test_sql_gives_the_predictions_in_postgresql(model, in_postgresql):
    assert_predicts(in_postgresql(model.to_sql(dialect="postgresql"), NEW), model, NEW)


@pytest.mark.thinned(3)
@ENGINES
@pytest.mark.parametrize(
    ("fitted", "later"),
    [
        ([True, False], [1, 0]),
        ([1, 0], [True, False]),
        (["007", "12"], [7, 12]),
        ([1.5, 2.0, 7.0], ["1.50", "2", " 7 ", "NA", ""]),
        (["a", " a", "b"], ["a", "\ta", "b\xa0", "b\r\n", " ", None]),
        (np.array([0.1, 0.2, 0.3], np.float32),) * 2,
        (pd.to_datetime(["2024-01-01", "2024-02-01", "2024-03-01"]), ["2024-02-01", "2024-03-01T10:00:00"]),
        (pd.date_range("2024-01-01", periods=20, freq="90min"),) * 2,
        ([f"{hour:02}:30:00" for hour in range(20)],) * 2,
        ([-np.inf, 0, 1, np.inf],) * 2,
    ],
    ids=str,
)
def test_sql_reads_a_column_of_another_type_as_the_model_does(run, fitted, later):
    rows = pd.concat([pd.DataFrame({"x": fitted})] * 10)
    model = InteractionRegressor().fit(rows, np.tile(np.arange(len(fitted)), 10))
    later = pd.DataFrame({"x": later})
    assert np.ptp(model.predict(later)) > 0.5
    assert_predicts(run(model.to_sql(), later), model, later)


@ENGINES
def test_sql_gives_null_where_the_model_refuses_a_row(run):
    rows = pd.DataFrame({"x": [1, 2, 3, 4] * 10, "years": 1.0})
    model = InteractionRegressor("poisson").fit(rows, rows.x, exposure="years")
    later = pd.DataFrame(
        {"x": ["2", "two", "1-2", "2024-01-02", "1.2.3", "2", "2"], "years": [1] * 5 + [0, None]}
    )
    assert run(model.to_sql(), later)["prediction"].isna().tolist() == [False] + [True] * 6


@ENGINES
def test_sql_takes_many_classes_and_a_table_with_a_key(run):
    rows = pd.DataFrame({"x": [f"v{n}" for n in range(70)] * 3, 'the "key"': range(210)})
    model = InteractionClassifier().fit(rows[["x"]], list(range(70)) * 3)
    found = run(model.to_sql("my 'table'", keep='the "key"'), rows, "my 'table'")
    assert found['the "key"'].tolist() == list(range(210))
    assert_predicts(found, model, rows[["x"]])


@ENGINES
def test_sql_of_a_model_without_terms(run):
    model = InteractionClassifier(forbid=["age"]).fit(X[["age"]], SCORE > 1)
    assert_predicts(run(model.to_sql(), NEW), model, NEW)


def test_sql_fails_on_a_lacking_column(model):
    with pytest.raises(pd.errors.DatabaseError, match="no such column"):
        in_sqlite(model.to_sql(), NEW.drop(columns="depot"))
    with pytest.raises(InputError, match="none of them empty"):
        model.to_sql("")


@pytest.mark.parametrize("bins", ["auto", 20])
def test_the_tables_alone_give_the_predictions(bins):
    train, rows = X[["age", "depot", "flag"]], NEW[["age", "depot", "flag"]][:40].drop(2)
    model = InteractionRegressor(
        special={"age": [-1, 999]}, max_levels=8, force=[("age", "depot")], bins=bins, max_terms=1
    )
    table = model.fit(train, SCORE).to_table()
    *pooled, rest = json.loads(table["pooled"].dropna().item())
    assert rest is None  # It stands for every level that is not listed.
    pooled += sorted(set(rows["depot"]) - set(table["level_1"]))

    def share(cells, axis, value):
        """How much of a row each cell has, along one axis."""
        levels, knots = cells[f"level_{axis}"], cells[f"knot_{axis}"]
        if pd.isna(value) or value in (-1, 999):
            return levels == ("(missing)" if pd.isna(value) else f"{value:.0f}")
        if not isinstance(value, float):
            return levels == ("(other)" if value in pooled else str(value))
        if bins == "auto":
            each = np.unique(knots.dropna())
            return knots.map({knot: np.interp(value, each, each == knot) for knot in each}).fillna(0)
        low, high = cells[f"from_{axis}"], cells[f"below_{axis}"]
        return (low.notna() | high.notna()) & ~(value < low) & ~(value >= high)

    def score(row):
        total = 0
        for cells, names in terms:
            shares = [share(cells, axis, row[name]) for axis, name in enumerate(names, 1)]
            total += (cells["value"] * np.prod(shares, axis=0)).sum()
        return total

    table = table.reindex(columns=table.columns.union(["knot_1", "knot_2"]))
    terms = [(own, own[["column_1", "column_2"]].iloc[0].dropna()) for _, own in table.groupby("term")]
    np.testing.assert_allclose(list(map(score, rows.to_dict("records"))), model.predict(rows), atol=1e-9)


def test_the_table_has_each_terms_own(model):
    table = model.to_table()
    assert len(model.terms_) > 1
    for name, columns in zip(model.terms_["term"], model.terms_["columns"], strict=True):
        own = model.term_table(columns)
        np.testing.assert_array_equal(table.loc[table["term"] == name, own.columns], own)


@pytest.fixture(scope="module")
def switches():
    """The log-odds are 3 higher where just one switch is on, and rise by 1 with each unit of C."""
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"C": rng.normal(size=3000), OWNER: rng.choice(KINDS[:2], 3000)})
    rows["class"], rows["day"] = (
        rng.integers(0, 2, 3000),
        X["sold"].sample(3000, replace=True, random_state=0).array,
    )
    score = 3 * ((rows[OWNER] == KINDS[0]) ^ (rows["class"] == 1)) + rows["C"] - 1.5 + rng.logistic(size=3000)
    rows.loc[:99, "C"] = -99
    return rows, score


@pytest.mark.parametrize("labels", [[0, 1], [False, True], [3, 7], ["no", "yes, it's"]], ids=str)
def test_statsmodels_fits_the_formula_of_two_classes(switches, labels):
    rows, score = switches
    y = pd.Series(np.take(labels, score > 0), name="went off")
    formula = InteractionClassifier(special={"C": [-99]}).fit(rows, y).to_formula()
    fit = smf.logit(formula, rows.join(y)).fit(disp=False)
    assert fit.params["C"] == pytest.approx(1, abs=0.15)
    assert fit.params.filter(like=":").abs().item() == pytest.approx(6, abs=0.6)


def test_statsmodels_fits_the_formula_of_several_classes(switches):
    rows, score = (part[100:] for part in switches)
    y = pd.Series(np.take(["a", "b", "c"], np.digitize(score, [-1, 1])), rows.index, name="y")
    model = InteractionClassifier().fit(rows, y)
    fit = smf.mnlogit(model.to_formula(), rows.join(y)).fit(disp=False)
    known = rows.dropna()
    assert np.abs(fit.predict(known).to_numpy() - model.predict_proba(known)).mean() < 0.02


def test_statsmodels_fits_the_formula_of_counts(switches):
    rows, score = (part[100:] for part in switches)
    counts = np.random.default_rng(1).poisson(np.exp(score / 5))
    formula = InteractionRegressor("poisson").fit(rows, counts).to_formula("claims")
    fit = smf.glm(formula, rows.assign(claims=counts), family=sm.families.Poisson()).fit()
    assert fit.params["C"] == pytest.approx(0.2, abs=0.05)


@pytest.mark.parametrize("engine", ["patsy", "formulaic"])
@pytest.mark.parametrize(
    ("name", "held", "labels"),
    [
        ("cost", lambda step: Decimal(step) / 100, [0, 1]),
        ("the cost", lambda step: Decimal(step) / 100, ["no", "yes"]),
        ("C", lambda step: step / 100, [0, 1]),
        ("at", lambda step: time(step // 60, step % 60), [False, True]),
        ("on", lambda step: date.fromordinal(730_000 + step), [0, 1]),
    ],
)
def test_the_formula_fits_pythons_objects_and_a_categorical_target(monkeypatch, engine, name, held, labels):
    monkeypatch.setattr(statsmodels.formula.options, "formula_engine", engine)
    rng = np.random.default_rng(0)
    steps, sides = rng.integers(0, 600, 600), rng.integers(0, 2, 600)
    rows = pd.DataFrame({name: pd.Series(map(held, steps.tolist()), dtype=object)})
    rows["side" if name == "C" else OWNER] = np.take(KINDS, sides)
    events = steps / 150 + sides - 2.5 + rng.logistic(size=600) > 0
    y = pd.Series(np.take(labels, events), dtype="category", name="y")
    special = {name: [0.05]} if "cost" in name else None
    model = InteractionClassifier(special=special).fit(rows, y)
    fit = smf.glm(model.to_formula(engine=engine), rows.join(y), family=sm.families.Binomial()).fit()
    assert len(fit.params) <= 5
    assert np.abs(fit.fittedvalues - model.predict_proba(rows)[:, 1]).mean() < 0.02


@pytest.fixture(scope="module")
def parity():
    rng = np.random.default_rng(0)
    rows = rng.integers(0, 2, (800, 6))
    y = 2 * (rows[:, 1] ^ rows[:, 4]) + (rows[:, 0] ^ rows[:, 2] ^ rows[:, 5]) + rng.normal(0, 0.1, 800)
    return rows, y, InteractionRegressor(force=[(5, 0, 2)]).fit(rows, y)


@pytest.mark.filterwarnings("ignore:Interactions with 3 or more terms")
def test_an_ebm_takes_the_interactions(parity):
    rows, y, model = parity
    terms = model.to_ebm_interactions()
    assert sorted(terms) == [(0, 2, 5), (1, 4)]
    quick = {"outer_bags": 1, "max_rounds": 30, "learning_rate": 0.3, "n_jobs": 1}
    ebm = glassbox.ExplainableBoostingRegressor(interactions=terms, **quick).fit(rows, y)
    assert set(terms) <= set(ebm.term_features_)
    assert ebm.score(rows, y) > 0.95


def test_lightgbm_takes_the_constraints(parity):
    rows, y, model = parity
    groups = model.to_lightgbm_constraints()
    assert sorted(groups) == [[0, 2, 5], [1, 4], [3]]
    settings = {"interaction_constraints": groups, "verbose": -1, "num_threads": 1, "learning_rate": 0.5}
    booster = lightgbm.train(settings, lightgbm.Dataset(rows, y), 30)
    assert np.std(booster.predict(rows) - y) < 0.2


def test_lightgbm_keeps_a_column_that_missed_the_cap_on_main_effects(parity):
    rows, y, model = parity
    capped = copy(model)
    capped._terms = [term for term in model._terms if term.columns != (3,)]
    assert [3] in capped.to_lightgbm_constraints()
    assert [3] not in InteractionRegressor(forbid=[3], max_terms=0).fit(rows, y).to_lightgbm_constraints()

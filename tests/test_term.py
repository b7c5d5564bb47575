"""`Result.term`: its groups, and its life in a Pipeline, a file and a database."""

import pickle
import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

import interplay

ROWS = 4000


@pytest.fixture(scope="module")
def cars():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "region": rng.choice(list("abcdef"), ROWS),
            "body": rng.choice(["city", "it's a van", "sport", None], ROWS, p=[0.4, 0.3, 0.2, 0.1]),
            "age": rng.integers(18, 80, ROWS),
            "power": rng.normal(100, 20, ROWS).round(),
            "noise": rng.normal(size=ROWS),
        }
    )


def term_of(cars, effect, *pair, analysis=None, **options):
    frame = cars[list(pair)].assign(y=cars["noise"] + effect + 0.02 * cars["age"] * ("age" in pair))
    return interplay.analyze(frame, "y", **analysis or {}).term(*pair, **options)


@pytest.fixture(scope="module")
def terms(cars):
    """Each with the values that were planted."""
    is_sport = cars["body"] == "sport"
    planted = {
        ("region", "body"): cars["region"].isin(["b", "e"]) & (is_sport | cars["body"].isna()),
        ("age", "body"): (cars["age"] < 26) & is_sport,
        ("power", "body"): (cars["power"] - 100) * is_sport / 20,
        ("age", "power"): (cars["age"] - 50) * (cars["power"] - 100) / 400,
    }
    return [(term_of(cars, 1.5 * values, *pair), 1.0 * values) for pair, values in planted.items()]


def test_a_term_recovers_the_planted_cells_cut_slope_or_product(cars, terms):
    names = [term.groups_["name"][1:].tolist() for term, _ in terms]
    assert names[0] == ["region is b or e and body is sport or (missing)"]
    assert names[1] == ["age is 18 to 25 and body is sport"]
    assert "(power - 100) where body is sport" in names[2]
    assert names[3] == ["(age - 50) \N{MULTIPLICATION SIGN} (power - 100)"]
    for term, values in terms:
        groups = term.groups_[1:].sort_values("estimate").iloc[-1]
        column = term.transform(cars)[groups["column"]]
        size = np.ptp(values) / np.ptp(column)
        np.testing.assert_allclose(column * size, values)
        assert groups["estimate"] == pytest.approx(1.5 * size, abs=groups["high"] - groups["low"])
    assert terms[1][0].groups_["rows"].tolist() == terms[1][1].value_counts().tolist()


def test_its_relativity_is_that_of_a_glm_with_its_column(cars):
    rate = np.exp(0.3 * (cars["region"] == "a") + 0.7 * ((cars["region"] == "c") & (cars["body"] == "city")))
    frame = cars[["region", "body"]].fillna("none").assign(claims=np.random.default_rng(1).poisson(rate))
    term = interplay.analyze(frame, "claims", family="poisson").term("region", "body", groups=2)
    formula, rows = "claims ~ region + body + region_body_2", frame.join(term.transform(frame))
    fit = smf.glm(formula, rows, family=sm.families.Poisson()).fit()
    assert term.groups_["estimate"].tolist() == pytest.approx([1, np.exp(fit.params["region_body_2"])])
    assert term.to_table().query("group == 2")[["a", "b"]].to_numpy().tolist() == [["c", "city"]]


def test_groups_bins_and_rows_can_be_limited(cars):
    effect = 2 * ((cars["age"] < 30) & (cars["region"] == "a")) - 2 * (
        (cars["age"] > 60) & (cars["region"] == "f")
    )
    assert len(term_of(cars, effect, "age", "region").groups_) == 3
    assert len(term_of(cars, effect, "age", "region", groups=2).groups_) == 2
    assert term_of(cars, effect, "age", "region", min_rows=500, groups=4).groups_["rows"].min() >= 500
    table = term_of(cars, effect, "age", "region", analysis={"bins": {"age": [25, 40, 65]}}).to_table()
    assert {-np.inf} < set(table["a_from"]) <= {-np.inf, 25, 40, 65}
    for options, message in (({"groups": 1}, "groups is 1"), ({"min_rows": ROWS}, "smaller min_rows")):
        with pytest.raises(interplay.InputError, match=message):
            term_of(cars, effect, "region", "body", **options) if "groups" in options else term_of(
                cars, effect, "age", "region", **options
            )


def test_a_pair_that_is_no_finding_gets_a_warning(cars):
    with pytest.warns(UserWarning, match="is no finding"):
        term_of(cars, 0, "region", "body")


def test_rare_levels_are_never_named(cars, tmp_path):
    frame = cars.assign(region=cars["region"].mask(cars.index < 3, "Ann's own"))
    term = term_of(
        frame, 2 * (frame["region"].isin(["b", "Ann's own"]) & (frame["body"] != "city")), "region", "body"
    )
    interplay.save(term, tmp_path / "term.json")
    assert "Ann" not in (tmp_path / "term.json").read_text() + term.to_sql() + term.to_table().to_csv()
    assert not term.transform(frame[:3]).any(axis=None)


def later_rows(cars):
    later = cars[:200].drop(columns="noise").astype({"age": float})
    later.loc[::7, "body"], later.loc[::11, "age"], later.loc[::13, "region"] = "truck", np.nan, None
    later.loc[::17, "power"] = 1e4
    return later


def test_sql_gives_what_transform_does(cars, terms):
    later = later_rows(cars).reset_index()
    with closing(sqlite3.connect(":memory:")) as lite, duckdb.connect() as duck:
        later.to_sql("later", lite, index=False)
        duck.register("later", later)
        for term, _ in terms:
            expected, query = later[["index"]].join(term.transform(later)), term.to_sql("later", keep="index")
            assert expected.iloc[:, 1:].any(axis=None)
            assert not expected[later["body"] == "truck"].filter(like="body").any(axis=None)
            for found in (pd.read_sql(query, lite), duck.sql(query).df()):
                pd.testing.assert_frame_equal(found, expected, check_column_type=False)


def test_it_survives_cloning_pickling_and_saving(cars, terms, tmp_path):
    later = later_rows(cars)
    for term, _ in terms:
        interplay.save(term, tmp_path / "term.json")
        for twin in (clone(term), pickle.loads(pickle.dumps(term)), interplay.load(tmp_path / "term.json")):
            pd.testing.assert_frame_equal(twin.transform(later), term.transform(later))
            pd.testing.assert_frame_equal(twin.to_table(), term.to_table())


def test_it_works_in_a_pipeline_on_frames_and_arrays(cars, terms):
    term, values = terms[3]
    columns = make_column_transformer((term, ["age", "power"]), ("passthrough", ["noise"]))
    model = make_pipeline(columns, LinearRegression()).set_output(transform="pandas")
    assert cross_val_score(model, cars, values + cars["noise"], cv=2) == pytest.approx(1)
    np.testing.assert_array_equal(term.transform(cars[["age", "power"]].to_numpy()), term.transform(cars))
    with pytest.raises(interplay.InputError, match="no column 'power'"):
        term.fit(cars.drop(columns="power"))
    with pytest.warns(UserWarning, match="none of the values of 'body'"):
        assert not terms[1][0].transform(cars.assign(body="new")).any(axis=None)

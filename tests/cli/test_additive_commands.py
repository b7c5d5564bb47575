"""The additive model's own flags, the regressor, and export."""

import io
import itertools
import json
import sqlite3
import sys
from contextlib import closing, contextmanager

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_tweedie_deviance, roc_auc_score

import interplay
from interplay._cli import progress
from interplay._progress import Listener, listening

FIT = "fit table.csv --target claims --output m.json"
POISSON = f"{FIT} --model poisson --exposure years"


@pytest.fixture
def policies():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        {"area": rng.choice(["=town", "l'\u00eele"], 300), "car": rng.choice(["a", "b"], 300)}
    )
    rows["age"], rows["years"] = rng.integers(18, 80, 300), rng.choice([0.5, 1, 2], 300)
    rows["claims"] = rng.poisson(rows.years * (1 + 3 * ((rows.area == "=town") ^ (rows.car == "a"))))
    rows.to_csv("table.csv", index=False)
    return rows


@pytest.fixture
def run(command):
    def call(line):
        outcome = command(*line.split())
        assert outcome.status == 0, outcome.err
        return outcome

    return call


def frame(outcome):
    return pd.read_csv(io.StringIO(outcome.out))


def test_the_default_is_the_librarys_classifier(run):
    rows = pd.DataFrame(
        {"depot": [f"d{n}" for n in range(100)] * 5, "claims": ["yes", "no", "no"] * 166 + ["no"] * 2}
    )
    rows.to_csv("table.csv", index=False)
    assert "warning" not in run(FIT).err
    expected = interplay.InteractionClassifier().fit(rows[["depot"]], rows.claims).predict_proba(rows)
    np.testing.assert_allclose(frame(run("predict m.json table.csv"))[["p_no", "p_yes"]], expected)


@pytest.mark.parametrize(
    ("family", "role"), [("gaussian", "offset"), ("poisson", "exposure"), ("gamma", "exposure")]
)
def test_the_regressor_is_the_librarys(run, policies, family, role):
    policies["claims"] += 0.5
    gapped = pd.concat([policies.assign(claims=None, years=0)[:1].astype({"claims": float}), policies])
    gapped.to_csv("table.csv", index=False, sep=";", decimal=",")
    assert "300 rows, 3 columns and the numbers in" in run(f"{FIT} --model {family} --{role} YEARS").err
    policies.to_csv("new.csv", index=False)
    model = interplay.InteractionRegressor(family)
    model.fit(policies.drop(columns="claims"), policies.claims, **{role: "years"})
    expected = pd.DataFrame({"prediction": model.predict(policies)})
    pd.testing.assert_frame_equal(frame(run("predict m.json new.csv")), expected)


@pytest.mark.parametrize("noise", [0, 1])
def test_numbers_taken_for_classes_point_to_the_regressor(run, policies, noise):
    policies.assign(claims=policies.claims + noise * policies.age / 7).to_csv("table.csv", index=False)
    assert "give --model gaussian, poisson or gamma" in run(f"{FIT} --model naive-bayes").err
    assert "warning" not in run(f"{FIT} --model gaussian --ignore age").err


@pytest.mark.parametrize(
    ("flags", "joint"),
    [
        ("", [("area", "car")]),
        ("--forbid car,AREA", []),
        ("--max-order 1", []),
        ("--max-terms 0", []),
        ("--max-terms 1 --force age,car --forbid area,years", [("car", "age")]),
    ],
)
def test_terms_can_be_capped_forced_and_forbidden(run, policies, flags, joint):
    run(f"{POISSON} {flags}")
    assert interplay.load("m.json").terms_.query("order > 1")["columns"].tolist() == joint


def test_evaluate_scores_a_regressor_beside_the_mean(run, policies):
    line = "evaluate table.csv --target claims --model poisson --exposure years --folds 3"
    own, timid = json.loads(run(f"{line} --format json").out)
    counts, mean = policies.claims, policies.years * policies.claims.sum() / policies.years.sum()
    deviance = 2 * (counts * np.log(np.maximum(counts, 1e-9) / mean) - counts + mean).mean()
    assert (timid["model"], timid["deviance"]) == ("timid", pytest.approx(deviance, rel=0.03))
    assert own["deviance"] == pytest.approx(1.1, abs=0.2)
    assert f"{own['deviance']:.3f} +/-" in run(line).out


def test_evaluate_refuses_a_lone_claim(command, policies):
    policies.assign(claims=[1] + [0] * 299).to_csv("table.csv", index=False)
    assert "in one fold" in command("evaluate", "table.csv", "--target", "claims", "--model", "poisson").err


def test_the_bar_counts_folds_and_not_a_fits_rounds(run, known_table, monkeypatch):
    heard = []

    class Recorder(Listener):
        def advance(self, *step):
            heard.append(step)

    @contextmanager
    def display():
        with listening(recorder := Recorder()):
            yield recorder

    monkeypatch.setattr(progress, "_display", display)
    run(f"evaluate {known_table()} --target y --model additive,tan --folds 2")
    stages = ["Cross-validating additive (1 of 2)", "Cross-validating tan (2 of 2)"]
    assert heard[-4:] == list(itertools.product(stages, (0, 1), [2]))
    run("fit table.csv --target y --output m.json")
    assert heard[-2][0].startswith("Fitting: round ")


def test_a_tariff_with_every_pricing_flag(run):
    rng = np.random.default_rng(0)
    book = pd.DataFrame({"age": rng.integers(18, 80, 1500), "area": rng.choice(["A", "B"], 1500)})
    book["years"] = rng.uniform(0.5, 1, 1500).round(2)
    book["mine"] = (100 * book.years * np.exp(-book.age / 50) * (1 + (book.area == "B"))).round(3)
    book["cost"] = rng.gamma(rng.poisson(book.mine / 30) + 1e-9, 30).round(1)
    book.to_csv("book.csv", index=False)
    flags = (
        "book.csv --target cost --model tweedie --power 1.4 --exposure years --monotone age=down --bands 4"
    )
    run(f"fit {flags} --ignore mine --base area=B --threads 2 --output m.json")
    table = pd.read_csv(io.StringIO(run("export m.json --to rating").out))
    ages, areas = (table[table.term == name] for name in ("age", "area"))
    assert len(ages) <= 4
    assert ages.relativity.is_monotonic_decreasing
    assert areas.relativity.tolist() == [pytest.approx(0.5, abs=0.07), 1]
    scores = pd.read_csv(
        io.StringIO(run(f"evaluate {flags} --prediction mine --folds 2 --format csv").out), index_col=0
    )
    assert scores.index.tolist() == ["yours", "tweedie", "timid"]
    assert scores.deviance["yours"] == pytest.approx(mean_tweedie_deviance(book.cost, book.mine, power=1.4))
    assert scores.loc["timid", ["gini", "lift"]].tolist() == [0, 1]
    assert scores.gini["tweedie"] > 0.9 * scores.gini["yours"] > 0.3


@pytest.mark.parametrize("event", ["bad", "good"])
def test_a_rivals_probabilities_are_matched_to_their_class(run, event):
    rng = np.random.default_rng(0)
    risk = rng.uniform(0, 0.6, 600)
    loans = pd.DataFrame({"x": rng.normal(size=600), "mine": risk if event == "bad" else 1 - risk})
    loans.assign(y=np.where(rng.random(600) < risk, "bad", "good")).to_csv("loans.csv", index=False)
    out = run("evaluate loans.csv --target y --model additive --prediction mine --folds 2 --format csv").out
    scores = pd.read_csv(io.StringIO(out), index_col=0)
    auc = roc_auc_score(pd.read_csv("loans.csv").y == "bad", risk)
    assert scores.gini["yours"] == pytest.approx(2 * auc - 1, abs=0.01)
    assert scores.lift["yours"] > 1.5
    assert scores.gini["additive"] < 0.15  # It did not get to learn from the rival.


def test_export(run, policies):
    run(POISSON)
    with closing(sqlite3.connect(":memory:")) as database:
        policies.to_sql("all.policies", database)
        found = pd.read_sql(
            run('export m.json --to sql --table main."all.policies" --keep index').out, database
        )
    pd.testing.assert_frame_equal(found, frame(run("predict m.json table.csv")).reset_index())
    assert set(frame(run("export m.json --to table")).query("term == 'area'").level_1) == {
        "'=town",
        "l'\u00eele",
    }
    _, formula, note = run("export m.json --to formula")
    assert formula == "claims.astype('float') ~ C(area) + C(car) + age + C(area):C(car)\n"
    assert "also has the exposure 'years'" in note


def test_sql_that_a_terminal_would_obey_goes_only_to_a_file(command, policies, monkeypatch):
    model = interplay.InteractionRegressor().fit(policies[["car"]] + "\x1b[2J", policies.claims)
    interplay.save(model, "m.json")
    assert command("export", "m.json", "--to", "sql").out == model.to_sql() + "\n"
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert command("export", "m.json", "--to", "sql")[:2] == (2, "")
    interplay.save(model.fit(policies[["car"]], policies.claims), "m.json")
    assert command("export", "m.json", "--to", "sql").out == model.to_sql() + "\n"


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (f"{FIT} --model tan --exposure years", "--exposure does not apply to tan"),
        (f"{FIT} --model tan --max-terms 0", "--max-terms does not apply to tan"),
        (f"{FIT} --max-order 5", "--max-order is 5"),
        (f"{FIT} --max-levels 0", "--max-levels cannot be 0"),
        (f"{FIT} --force age,claims", "--force names 'claims'"),
        (f"{FIT} --forbid age,colour", "no column 'colour', given for --forbid"),
        (f"{FIT} --offset claims", "both the target and the offset"),
        (f"{FIT} --offset years --nominal claims", "one for each of the 15 classes as its offset"),
        (f"{FIT} --model gaussian --offset car", "offset of row 1 in column 'car' is 'a'."),
        (f"{FIT} --model gamma", "in column 'claims' is 0."),
        (f"{POISSON} --bins mdl", "--bins is 'mdl', which needs a target with classes"),
        ("fit table.csv --target car --output m.json --model gaussian", "row 1 in column 'car' is 'a'."),
        ("evaluate table.csv --target claims --model poisson,tan", "Give it alone"),
        ("evaluate table.csv --target car --offset years", "without an offset"),
        ("predict poisson.json new.csv", "exposure of row 2 in column 'years' is missing."),
        ("export poisson.json --to formula --keep age", "do not apply"),
        ("export poisson.json --to sql --table a..b", "Cannot read --table"),
        ("export bayes.json --to sql", "only the additive model"),
    ],
)
def test_mistakes(command, policies, line, words):
    X, y = policies[["car", "years"]][:20], policies.claims[:20]
    interplay.save(interplay.InteractionRegressor("poisson").fit(X, y, exposure="years"), "poisson.json")
    interplay.save(interplay.NaiveBayesClassifier().fit(X, y > 1), "bayes.json")
    X[:2].assign(years=[1, None]).to_csv("new.csv", index=False)
    status, out, err = command(*line.split())
    assert (status, out) == (2, "")
    assert words in err


def test_fit_writes_a_report_with_scores(command, policies):
    status, _, err = command(*f"{FIT} --model poisson --exposure years --report m.html".split())
    assert (status, err.splitlines()[-1]) == (0, "Wrote the report to m.html")
    with open("m.html", encoding="utf-8") as page:
        assert "main effects alone" in page.read()
    for flags, words in (("--report m.json", "same file"), ("--report m.html --model tan", "does not apply")):
        status, _, err = command(*f"{FIT} {flags}".split())
        assert (status, words in err) == (2, True)


def test_predict_passes_columns_through_as_they_are_spelled(command, policies):
    command(*f"{FIT} --model poisson --exposure years".split())
    policies[:3].assign(id=["007", "", "=1+1"]).to_csv("new.csv", index=False)
    status, out, _ = command("predict", "m.json", "new.csv", "--keep", "id")
    assert (status, [line.split(",")[0] for line in out.splitlines()]) == (0, ["id", "007", "", "'=1+1"])
    assert "with commas" in command("predict", "m.json", "new.csv", "--keep", "id", "age").err


@pytest.mark.parametrize(
    ("flags", "family", "known"),
    [("", "gaussian", {}), ("--exposure years", "poisson", {"exposure": "years"})],
)
def test_a_numeric_target_gets_a_regression(run, policies, flags, family, known):
    policies["claims"] *= np.random.default_rng(1).uniform(50, 150, len(policies)).round()
    policies.to_csv("table.csv", index=False)
    assert f"Fitted {family} on" in run(f"{FIT} {flags}").err
    expected = interplay.InteractionRegressor(family).fit(
        policies.drop(columns="claims"), policies.claims, **known
    )
    np.testing.assert_allclose(
        frame(run("predict m.json table.csv"))["prediction"], expected.predict(policies)
    )
    scores = frame(run(f"evaluate table.csv --target claims --folds 2 --format csv {flags}"))
    assert scores["model"].tolist() == [family, "timid"]


def test_a_number_with_cut_points_is_classes(run, policies):
    run("fit table.csv --target age --bins age=40 --output m.json")
    assert len(interplay.load("m.json").classes_) == 2


def test_a_model_fitted_with_an_array_asks_for_its_exposure(run, command, policies):
    X = policies[["area", "car"]]
    model = interplay.InteractionRegressor("poisson").fit(X, policies.claims, exposure=policies.years)
    interplay.save(model, "m.json")
    for line in ("predict m.json table.csv", "export m.json --to sql"):
        status, out, err = command(*line.split())
        assert (status, out) == (2, "")
        assert "an array as its exposure" in err
    for flag, exposure in [("years", policies.years), ("1", 1)]:
        found = frame(run(f"predict m.json table.csv --exposure {flag}"))
        np.testing.assert_allclose(found["prediction"], model.predict(X, exposure=exposure))
    assert run("export m.json --to sql --exposure years").out == model.to_sql(exposure="years") + "\n"


def test_sql_for_month_names_needs_a_typed_table(command, write_table):
    table = write_table([["on", "y"], *([f"{day} Jan 2024", day / 3] for day in range(1, 29))])
    assert command("fit", table, "--target", "y", "--output", "m.json").status == 0
    status, out, err = command("export", "m.json", "--to", "sql")
    assert (status, out, err.splitlines()[-1]) == (2, "", "Give --typed if it does.")
    assert command("export", "m.json", "--to", "sql", "--typed").out.startswith("SELECT")

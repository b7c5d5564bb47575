"""The options of the test of interaction, and its output, in the command and the library alike."""

import csv
import io
import json

import numpy as np
import pandas as pd
import pytest

from interplay import InputError, analyze


@pytest.fixture
def policies():
    """The young in fast cars claim at three times the rate that their two main effects would give."""
    rng = np.random.default_rng(2)
    table = pd.DataFrame(
        {
            "driver": rng.choice(["old", "young"], 2000),
            "car": rng.choice(["slow", "fast"], 2000),
            "town": rng.choice(["n", "s", "w"], 2000),
            "years": rng.uniform(0.5, 2, 2000).round(2),
            "holder": np.arange(2000) // 4,
        }
    )
    young = table.driver == "young"
    table["tariff"] = table.years * (1 + young)
    table["claims"] = rng.poisson(table.tariff * np.where(young & (table.car == "fast"), 3, 1))
    return table.assign(log_years=np.log(table.years))


@pytest.fixture
def run(command):
    """Analyze a table with the flags that spell some options, leaving out the columns that have no part."""

    def call(table, *flags, **options):
        named = [str(value) for value in options.values()]
        table = table[[name for name in table if name in ("driver", "car", "town", "claims", *named)]]
        table.to_csv("table.csv", index=False)
        spelled = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
        return command("analyze", "table.csv", "--target", "claims", *spelled, *flags)

    return call


@pytest.mark.thinned(3)
@pytest.mark.parametrize(
    ("options", "family"),
    [
        ({"family": "gaussian"}, "gaussian"),
        ({"exposure": "years"}, "poisson"),
        ({"family": "poisson", "offset": "log_years"}, "poisson"),
        ({"family": "tweedie", "power": 1.3, "exposure": "years"}, "tweedie"),
        ({"prediction": "tariff", "family": "poisson"}, "poisson"),
        ({"covariates": "years", "cluster_by": "holder", "family": "poisson"}, "poisson"),
    ],
)
def test_flags_are_the_librarys_options(run, policies, options, family):
    document = json.loads(run(policies, "--format", "json", **options).out)
    assert document == json.loads(analyze("table.csv", "claims", **options).to_json())
    assert document["family"] == family
    assert {column["name"] for column in document["columns"]} == {"driver", "car", "town"}
    found = [term for term in document["interactions"] if term["q"] <= 0.001]
    assert [(term["a"], term["b"], term["c"]) for term in found] == [("driver", "car", None)]


def test_csv_holds_each_pairs_interaction(run, policies):
    terms = json.loads(run(policies, "--format", "json", exposure="years").out)["interactions"]
    out = run(policies, "--format", "csv", exposure="years").out
    rows = {(row["a"], row["b"]): row for row in csv.DictReader(io.StringIO(out))}
    assert len(rows) == len(terms) == 3
    for term in terms:
        row = rows[term["a"], term["b"]]
        assert (row["summary"], row["family"]) == (term["summary"], "poisson")
        figures = [float(row[name]) for name in ("deviance", "interaction_df", "share", "nonadditive_q")]
        assert figures == [term[name] for name in ("deviance", "df", "share", "q")]


@pytest.mark.parametrize("format", ["table", "csv"])
def test_a_level_in_a_sentence_stays_text(run, policies, format):
    table = policies.assign(driver=policies.driver + "\x1b[2J;=1", car=policies.car + "[b]\u202e")
    out = run(table, "--format", format, exposure="years").out
    assert not {"\x1b", "\u202e"} & set(out)
    assert r"[b]\u202e" in out
    assert (r"\x1b[2J;'=1" if format == "csv" else r"\x1b[2J;=1") in out


def test_the_summary_has_echoes_and_the_scale_under_their_finding(command):
    rng = np.random.default_rng(1)
    width, height, noise, other = rng.normal(size=(4, 1500))
    table = pd.DataFrame({"width": width, "height": height, "girth": width + 0.5 * other})
    table.assign(area=np.exp(0.3 * (width + height) + 0.02 * noise)).to_csv("table.csv", index=False)
    out = command("analyze", "table.csv", "--target", "area").out
    first = " ".join(out.split("\n\n")[2].split())
    assert first.startswith("width and height: share")
    assert "a model on the log scale hardly needs this term" in first
    assert first.endswith("is allowed for: (height, girth)")


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        ({"claims": -1}, {"family": "poisson"}, "row 4 in column 'claims' is negative"),
        ({"claims": -1}, {"exposure": "years"}, "row 4 in column 'claims' is negative"),
        ({"claims": 2, "years": 0}, {"exposure": "years"}, "Row 4 has an exposure of zero"),
        ({"years": -1}, {"exposure": "years"}, "exposure of row 4 in column 'years' is negative"),
        ({}, {"family": "weibull"}, "weibull"),
        ({}, {"family": "tweedie", "power": 2}, "power is 2"),
        ({}, {"power": 1.5}, "power is for the tweedie family"),
        ({}, {"family": "gaussian", "exposure": "years"}, "needs a log link"),
        ({}, {"exposure": "years", "prediction": "tariff"}, "predictions include it"),
        ({}, {"cluster_by": "town"}, "'town' has 3 clusters"),
        ({}, {"covariates": "claims"}, "both the target and the covariates"),
        ({}, {"covariates": "paid", "family": "poisson"}, "'paid' all but determines the target"),
    ],
)
def test_bad_input_is_named(run, policies, change, options, cause):
    policies["paid"] = 250 * policies.claims
    for name, value in change.items():
        policies.loc[3, name] = value
    status, out, err = run(policies, **options)
    assert (status, out) == (2, "")
    assert cause in err
    with pytest.raises(InputError, match=cause):
        analyze("table.csv", "claims", **options)


@pytest.mark.parametrize("option", ["covariates", "prediction", "offset", "exposure", "cluster_by"])
@pytest.mark.parametrize("name", ["", "absent"])
def test_a_flag_that_names_no_column_is_refused(run, policies, option, name):
    status, _, err = run(policies, **{option: name})
    assert status == 2
    assert f"--{option.replace('_', '-')}" in err

"""Effects by group, held-out rows and terms, from the command."""

import io
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import interplay

LINE = ["analyze", "trial.csv", "--target", "died", "--time", "months"]


@pytest.fixture
def trial():
    rng, rows = np.random.default_rng(0), 1200
    frame = pd.DataFrame(
        {
            "arm": rng.choice(["control", "drug"], rows),
            "gene": rng.choice(["<b>", "wild"], rows, p=[0.4, 0.6]),
        }
    )
    lived = rng.exponential(np.where((frame["arm"] == "drug") & (frame["gene"] == "<b>"), 40, 10))
    frame = frame.assign(
        site=rng.choice(list("xy"), rows), months=np.ceil(lived.clip(max=30)), died=lived < 30
    )
    frame[:700].to_csv("trial.csv", index=False)
    frame[700:].to_csv("later.csv", index=False)
    return frame


@pytest.mark.slow
def test_a_scan_about_one_column_says_who_benefits(command, trial):
    out = " ".join(
        command(*LINE, "--involving", "arm", "--holdout", "later.csv", "--report", "r.html").out.split()
    )
    page = Path("r.html").read_text(encoding="utf-8")
    for text in (out, page):
        assert "Over all rows, the hazard ratio is 0." in text
        assert "The effect of arm depends on gene. Groups that a search picks out" in text
        assert "The held-out rows confirm it" in text
    assert 'aria-label="Effect of arm on the hazard of died"' in page
    assert ">&lt;b&gt;</text>" in page


@pytest.mark.parametrize(
    ("flags", "scope"),
    [(["--involving", "site"], "with site"), (["--pairs", "site,arm"], "that was asked for")],
)
def test_a_scan_of_some_pairs_says_nothing_of_the_others(command, trial, flags, scope):
    out = " ".join(command(*LINE, *flags, "--report", "r.html").out.split())
    page = Path("r.html").read_text(encoding="utf-8")
    for text in (out, page):
        assert f"no pair {scope} stands out" in text
    assert "fair start" not in page


def test_effects_are_those_of_the_library(command, trial):
    expected = interplay.analyze("trial.csv", "died", time="months", holdout=0.3).effect(
        "arm", "gene", reference="drug"
    )
    line = [*LINE, "--holdout", "30%", "--effect", "arm,gene", "--reference", "drug", "--format"]
    printed = pd.read_csv(io.StringIO(command(*line, "csv").out))
    assert printed["by"].fillna("").tolist() == ["", "gene", "gene"]
    figures = list(expected.select_dtypes("number"))
    np.testing.assert_allclose(printed.loc[1:, figures], expected[figures])
    assert json.loads(command(*line, "json").out)["measure"] == "hazard ratio"
    assert "site x control vs drug" in " ".join(
        command(*LINE, "--effect", "arm", "--reference", "drug").out.split()
    )


def test_a_term_is_saved_and_exported(command, trial):
    assert "arm is drug and gene is <b>" in command(*LINE, "--term", "arm,gene", "--output", "term.json").out
    assert len(json.loads(command(*LINE, "--term", "arm,gene", "--format", "json").out)["cells"]) == 4
    assert "drug,<b>,2," in command("export", "term.json", "--to", "table").out
    with closing(sqlite3.connect(":memory:")) as database:
        trial.to_sql("data", database)
        found = pd.read_sql(command("export", "term.json", "--to", "sql").out, database)
    assert found["arm_gene_2"].tolist() == ((trial["arm"] == "drug") & (trial["gene"] == "<b>")).tolist()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--holdout", "2"], "--holdout is 2.0"),
        (["--holdout", "absent.csv"], "absent.csv"),
        (["--holdout", "later.csv", "--report", "later.csv"], "it is the input file"),
        (["--groups", "2"], "--groups is for --term"),
        (["--term", "arm"], "Give two columns"),
        (["--term", "arm,gene", "--effect", "arm"], "Give one of them"),
        (["--effect", "arm", "--reference", "none"], "--reference is 'none'"),
    ],
)
def test_mistakes_are_named(command, trial, flags, message):
    status, out, err = command(*LINE, *flags)
    assert (status, out) == (2, "")
    assert message in err

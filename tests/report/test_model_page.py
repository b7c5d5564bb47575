import re
from html import unescape

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_poisson_deviance

import interplay
from interplay import InputError, InteractionClassifier, InteractionRegressor
from interplay._folds import deal


@pytest.fixture(scope="module")
def houses():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"<i>roof</i>": rng.choice(["tile", "<b>$5$"], 900), "wall": rng.choice(["brick", "wood"], 900)}
    )
    X["years"], X["same"] = rng.uniform(0.5, 3, 900), 1
    return X, ((X["<i>roof</i>"] == "tile") ^ (X["wall"] == "wood")), rng


def page(model, tmp_path, *rows, **options):
    model.to_html(tmp_path / "model.html", *rows, **options)
    return (tmp_path / "model.html").read_text(encoding="utf-8")


def table(html, name):
    body = re.search(rf'<table class="{name}">.*?<tbody>(.*?)</tbody>', html, re.DOTALL)[1]
    rows = (re.findall(r"<td.*?>(.*?)</td>", row, re.DOTALL) for row in body.split("</tr>")[:-1])
    cells = ([unescape(re.sub("<.*?>", "", cell)).strip() for cell in row] for row in rows)
    return {first: rest for first, *rest in cells}


def test_a_classifier_shows_its_terms_and_the_scores_of_compare(houses, tmp_path):
    X, clash, rng = houses
    y = pd.Series(clash ^ (rng.random(900) < 0.1), name="damp")
    model = InteractionClassifier().fit(X, y)
    html = page(model, tmp_path, X.assign(unrelated=y), y, folds=3)
    assert list(table(html, "terms")) == model.terms_["term"].tolist()
    assert html.count("<svg") == len(model.terms_)
    assert "<i>" not in html
    assert "<b>$" not in html
    scores = table(html, "scores")
    assert set(scores) == {"this model", "main effects alone", "naive Bayes", "timid"}
    rivals = {"this model": model, "main effects alone": InteractionClassifier(max_order=1)}
    for row in interplay.evaluation.compare(rivals, X, y, cv=3).itertuples():
        assert scores[row.model][2] == f"{row.kl:.3f} \N{PLUS-MINUS SIGN} {row.kl_se:.3f}"


def test_a_regressor_is_scored_with_its_exposure(houses, tmp_path):
    X, clash, rng = houses
    y = rng.poisson(X["years"] * (1 + clash))
    rest, years = X.drop(columns="years"), X["years"].to_numpy()
    deviances = []
    for train, test in deal(np.ones(len(X)), 3, 0).splits():
        fitted = InteractionRegressor("poisson").fit(rest.iloc[train], y[train], exposure=years[train])
        deviances.append(
            mean_poisson_deviance(y[test], fitted.predict(rest.iloc[test], exposure=years[test]))
        )
    named = InteractionRegressor("poisson").fit(X, y, exposure="years")
    given = InteractionRegressor("poisson").fit(rest, y, exposure=years)
    for html in (
        page(named, tmp_path, X, y, folds=3),
        page(given, tmp_path, rest, y, exposure=years, folds=3),
    ):
        assert table(html, "scores")["this model"][2].startswith(f"{np.mean(deviances):.3f}")


def test_a_loaded_model_gives_the_same_bytes_and_says_that_it_has_no_scores(houses, tmp_path):
    X, clash, _ = houses
    model = InteractionClassifier().fit(X, clash * 1 + (X["years"] > 2))
    interplay.save(model, tmp_path / "model.json")
    html = page(interplay.load(tmp_path / "model.json"), tmp_path)
    assert html == page(model, tmp_path)
    assert "no scores" in html


def test_a_model_of_no_column_has_a_page(houses, tmp_path):
    X, _, _ = houses
    y = np.full(900, 7.0)
    assert "No column is in the model" in page(InteractionRegressor().fit(X[["same"]], y), tmp_path, X, y)


def test_bad_rows_are_refused_and_nothing_is_written(houses, tmp_path):
    X, clash, _ = houses
    model = InteractionClassifier().fit(X, clash)
    for rows, message in (((X,), "both X and y"), ((X.drop(columns="wall"), clash), "wall")):
        with pytest.raises(InputError, match=message):
            page(model, tmp_path, *rows)
    assert not list(tmp_path.iterdir())

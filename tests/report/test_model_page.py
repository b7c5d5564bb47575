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


def holds(member, value, listed):
    if member == "(any other value)":
        return not pd.isna(value) and f"<bdi>{value}</bdi>" not in listed
    if pd.isna(value) or member == "(missing)":
        return pd.isna(value) and member == "(missing)"
    if bounds := re.fullmatch(r"< (.*)|\[(.*), (.*)\)|>= (.*)", member):
        return float(bounds[2] or bounds[4] or "-inf") <= value < float(bounds[1] or bounds[3] or "inf")
    return member == value


def by_hand(html, rows):
    """Do what the page's last section says, from its text alone."""
    section = html.partition('<section id="by-hand">')[2]
    sums = 0.0
    for head, body in re.findall(r'class="look-up">\s*<thead>(.*?)</thead>(.*?)</table>', section, re.DOTALL):
        names = [unescape(name) for name in re.findall(r'class="name">(.*?)</bdi>', head)]
        lines = re.findall(r"<tr>(.*?)</tr>", body)
        cells = [re.findall(r"<th>(.*?)</th>", line) for line in lines]
        knots = [
            np.unique(np.float64(re.findall(r"<bdi>at (.*?)<", "".join(own))))
            for own in zip(*cells, strict=True)
        ]
        for line, own in zip(lines, cells, strict=True):
            fits = np.ones(len(rows))
            for name, cell, listed in zip(names, own, knots, strict=bool(names)):
                members = [unescape(text) for text in re.findall(r"<bdi>(.*?)</bdi>", cell)]
                if members[0].startswith("at ") and "on the straight line between" in section:
                    fits *= np.nan_to_num(np.interp(rows[name], listed, listed == float(members[0][3:])))
                else:
                    fits *= [any(holds(member, value, section) for member in members) for value in rows[name]]
            sums += np.outer(fits, [float(text.replace(",", "")) for text in re.findall(r"<td>(.*?)<", line)])
    rule = re.search(r"<code>(.*?)</code>", section)[1]
    if "divided by the total" in section:
        return np.exp(sums) / np.exp(sums).sum(axis=1, keepdims=True)
    result = {"sum": lambda: sums, "exp(sum)": lambda: np.exp(sums)}.get(rule)
    assert result or rule == "1 / (1 + exp(-sum))"
    means = (result() if result else 1 / (1 + np.exp(-sums)))[:, 0]
    exposure = re.search(r'times <bdi class="name">(.*?)</bdi>', section)
    return means * (rows[exposure[1]] if exposure else 1)


@pytest.mark.thinned(3)
@pytest.mark.parametrize("family", ["binomial", "multinomial", "gaussian", "poisson", "gamma"])
def test_a_prediction_can_be_worked_out_from_the_page(family, tmp_path):
    rng = np.random.default_rng(0)
    depots = np.array([f"d{n}" for n in range(30)])
    X = pd.DataFrame(
        {
            "<i>roof</i>": rng.choice(["tile", "a; b"], 700),
            "age": np.where(rng.random(700) < 0.1, np.nan, rng.exponential(20, 700)),
            "rooms": rng.integers(1, 6, 700),
            "depot": rng.choice(depots, 700, p=np.arange(4, 34) / 555),
        }
    )
    score = (X["<i>roof</i>"] == "tile") * (X["age"].fillna(5) / 20).clip(upper=2) + X["rooms"] / 3
    score += X["depot"].isin(depots[::2]) + rng.normal(0, 0.4, 700)
    options = {"force": [("<i>roof</i>", "age"), ("rooms", "depot")], "max_terms": 2}
    later = X.head(120).assign(
        age=X["age"] * 1.37, depot=np.where(np.arange(120) < 3, "new", X["depot"][:120])
    )
    if family in ("binomial", "multinomial"):
        labels = pd.qcut(score, 2 if family == "binomial" else 5, labels=False)
        model = InteractionClassifier(**options).fit(X, labels)
        expected = model.predict_proba(later)[:, 1 if family == "binomial" else slice(None)]
    elif family == "poisson":
        X, later = (own.assign(years=rng.uniform(0.5, 2, len(own))) for own in (X, later))
        counts = rng.poisson(X["years"] * np.exp(score))
        model = InteractionRegressor(family, **options).fit(X, counts, exposure="years")
        expected = model.predict(later)
    else:
        model = InteractionRegressor(family, **options).fit(X, 1e6 * np.exp(score / 2))
        expected = model.predict(later)
    html = page(model, tmp_path)
    np.testing.assert_allclose(by_hand(html, later), expected, rtol=1e-3)
    assert not re.search(r">[^<]*\de[+-]?\d[^<]*<", html.partition("<main>")[2].partition('id="settings"')[0])


@pytest.mark.slow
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

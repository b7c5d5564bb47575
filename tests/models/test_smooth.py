"""Smooth terms: what they follow, what they ignore, and the figures that come with them."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.special import expit
from sklearn.metrics import mean_poisson_deviance

from interplay import InputError, InteractionClassifier, InteractionRegressor, analyze


def joint_terms(model):
    return set(model.terms_.query("order > 1")["columns"])


def normals(rows, seed, names="abc"):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(rng.normal(size=(rows, len(names))), columns=list(names)), rng


@pytest.mark.parametrize("seed", range(2))
def test_a_line_and_a_product_are_followed_into_a_long_tail(seed):
    X, rng = normals(12_000, seed, "ab")
    X["a"] = np.exp(X.a)
    truth = 3 * X.a + X.a * X.b
    model = InteractionRegressor().fit(X[:2000], truth[:2000] + rng.normal(0, 0.1, 2000))
    assert np.abs(model.predict(X[2000:]) - truth[2000:]).mean() < 0.03


def test_a_step_stays_a_step_and_a_slip_of_the_pen_bends_no_line():
    X, rng = normals(1500, 0, "ab")
    y = 2 * (X.a > 0.3) + X.b + rng.normal(0, 0.2, len(X))
    X.loc[0, "b"] = 99_999
    new = pd.DataFrame({"a": [0.28, 0.32, -1, -1, -1], "b": [0, 0, -2, 2, 1e9]})
    predicted = InteractionRegressor().fit(X, y).predict(new)
    np.testing.assert_allclose(predicted[:4], [0, 2, -2, 2], atol=0.1)
    assert abs(predicted[4]) < 10


def test_given_bands_are_steps_in_the_model_and_in_its_formula():
    X, rng = normals(600, 0, "ab")
    y = X.a + X.b**2 + rng.normal(0, 0.3, len(X))
    model = InteractionRegressor(bins={"a": [-1, 0, 1]}).fit(X, y)
    assert model.contributions(X)["a"].nunique() == 4
    refit = smf.ols(model.to_formula(), X.assign(y=y)).fit()
    assert np.abs(refit.predict(X) - model.predict(X)).mean() < 0.1  # A straight b would be 1 off.


@pytest.mark.parametrize("unit", [1e-110, 1e-9, 1e110])
@pytest.mark.parametrize("family", ["gaussian", "tweedie"])
def test_the_targets_unit_changes_nothing(family, unit):
    X, rng = normals(300, 0, "ab")
    y = np.exp(X.a * X.b / 3 + rng.normal(0, 0.2, len(X)))
    usual, scaled = (InteractionRegressor(family).fit(X, y * own) for own in (1, unit))
    np.testing.assert_allclose(scaled.predict(X) / unit, usual.predict(X), rtol=1e-6)


@pytest.mark.parametrize("family", ["poisson", "tweedie"])
@pytest.mark.parametrize("kind", ["costs", "counts"])
def test_long_tails_bring_no_terms_and_keep_their_total(kind, family):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(0, [2, 3, 4, 5, 6, 3], (20_000, 6)).astype(str), columns=list("abcdef"))
    rate = 0.047 * (1 + (X.a == "0"))
    y = (rng.random(len(X)) < rate) * rng.lognormal(7, 1.5, len(X))
    y = y if kind == "costs" else pd.Series(rng.poisson(40 * rate * rng.gamma(1 / 30, 30, len(X))))
    model = InteractionRegressor(family).fit(X[:10_000], y[:10_000])
    assert joint_terms(model) == set()
    assert model.predict(X[:10_000]).sum() == pytest.approx(y[:10_000].sum(), rel=1e-9)
    timid = np.full(10_000, y[:10_000].mean())
    assert mean_poisson_deviance(y[10_000:], model.predict(X[10_000:])) < mean_poisson_deviance(
        y[10_000:], timid
    )


def test_two_outlying_rows_decide_no_term():
    X, rng = normals(1500, 0)
    X["kind"], X["sale"] = rng.choice(list("pqr"), len(X)), rng.choice(list("st"), len(X))
    X.loc[:1, ["kind", "sale"]], X.loc[2:20, "kind"], X.loc[2:20, "sale"], X.loc[21:40, "sale"] = (
        "odd",
        "odd",
        "s",
        "odd",
    )
    y = X.a + X.b * X.c / 2 + rng.normal(0, 0.5, len(X)) - 12 * (X.index < 2)
    assert joint_terms(InteractionRegressor().fit(X, y)) == {("b", "c")}


def test_noise_that_follows_a_column_brings_no_terms():
    for seed in range(3):
        X, rng = normals(1000, seed, "abcd")
        assert not joint_terms(InteractionRegressor().fit(X, X.a + rng.normal(size=len(X)) * np.exp(X.d / 2)))


@pytest.mark.parametrize("kind", [InteractionRegressor, InteractionClassifier])
def test_clusters_are_not_learned_by_heart(kind):
    people, rng = normals(80, 1)
    X = people.loc[people.index.repeat(20)].assign(d=rng.normal(size=1600)).reset_index(names="who")
    y = X.d + 2 * rng.normal(size=80)[X.who] + rng.normal(size=len(X))
    y = y if kind is InteractionRegressor else y > 0
    model = kind().fit(X, y, cluster_by="who")
    terms = model.terms_.set_index("term")
    assert set(terms.index) == set("abcd")
    assert terms.holdout_gain["d"] > 0.05 > terms.holdout_gain[["a", "b", "c"]].max()
    np.testing.assert_allclose(
        kind().fit(X.drop(columns="who"), y, cluster_by=X.who).predict(X) * 1.0,
        model.predict(X.drop(columns="who")) * 1.0,
    )


def test_a_forced_terms_figures_are_those_of_least_squares():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(0, [2, 3], (140, 2)).astype(str), columns=["a", "b"])
    y = (X.a == "0") * (1 + (X.b == "0")) + rng.uniform(-1, 1, len(X))
    model = InteractionRegressor(force=[("a", "b")]).fit(X, y)
    full, plain = (smf.ols(formula, X.assign(y=y)).fit() for formula in ("y ~ a * b", "y ~ a + b"))
    np.testing.assert_allclose(model.predict(X), full.fittedvalues, atol=1e-3)
    left_out = [(own.get_influence().resid_press ** 2).sum() for own in (plain, full)]
    term = model.terms_.query("order == 2").iloc[0]
    assert term.holdout_gain == pytest.approx((left_out[0] - left_out[1]) / full.centered_tss, rel=0.01)
    wald = full.wald_test_terms(scalar=True).table.statistic["a:b"]  # F, of 2 degrees
    assert 0.6 * wald < -np.log(term.p) <= wald  # The sandwich still has the term in its residuals.


def test_a_forced_contrast_is_not_shrunk():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"treated": rng.choice(["no", "yes"], 600), "sex": rng.choice(["f", "m"], 600)})
    y = (rng.random(600) < expit((X.treated == "yes") * (0.5 - 0.6 * (X.sex == "m")))).astype(int)
    model = InteractionClassifier(force=[("treated", "sex")], base={"treated": "no", "sex": "f"}).fit(X, y)
    found = model.rating_table().drop_duplicates("term", keep="last")[["relativity", "low", "high"]]
    logit = smf.logit("y ~ treated * sex", X.assign(y=y)).fit(disp=False)
    np.testing.assert_allclose(np.log(found), np.column_stack([logit.params, logit.conf_int()]), atol=0.01)


def test_a_found_term_has_a_small_p_and_a_gain_and_noise_has_neither():
    X, rng = normals(1000, 0)
    terms = InteractionRegressor().fit(X, X.a + X.a * X.b + rng.normal(size=1000)).terms_.set_index("term")
    assert terms.p[["a", "a \xd7 b"]].max() < 1e-10 < 0.01 < terms.p["c"]
    assert terms.holdout_gain["a \xd7 b"] == pytest.approx(1 / 3, abs=0.07)
    assert abs(terms.holdout_gain["c"]) < 0.005


@pytest.mark.parametrize("options", [{}, {"bins": 6}], ids=str)
@pytest.mark.parametrize("family", ["gaussian", "poisson", None])
def test_monotone_holds_for_the_whole_prediction(family, options):
    X, rng = normals(1200, 0)
    X["kind"], X["flag"] = rng.choice(list("pqr"), len(X)), rng.random(len(X)) < 0.5
    score = X.a * (0.6 + X.b / 2 - (X.kind == "p")) + np.sin(2 * X.c) / 2 - X.c / 2 - X.flag * (X.b > 1) / 2
    y = {"gaussian": score + rng.normal(0, 0.3, len(X)), "poisson": rng.poisson(np.exp(score / 2 + 1))}.get(
        family
    )
    y = rng.random(len(X)) < expit(2 * score) if family is None else y
    options = options | {"monotone": {"a": 1, "c": -1, "flag": 1}}
    model = (InteractionRegressor(family, **options) if family else InteractionClassifier(**options)).fit(
        X, y
    )
    assert any("a" in columns for columns in joint_terms(model))
    rows = X[:60].assign(b=X.b[:60] * 2)
    rows.loc[:4, "kind"], rows.loc[5:9, "b"] = "new", np.nan
    for name, sign in model.monotone.items():
        values = [False, True] if name == "flag" else np.linspace(-5, 5, 101)
        every = rows.loc[rows.index.repeat(len(values))].assign(**{name: np.tile(values, len(rows))})
        scores = model.contributions(every).sum(axis=1).to_numpy().reshape(len(rows), -1)
        assert (sign * np.diff(scores)).min() > -1e-12
        assert name == "flag" or np.ptp(scores, axis=1).mean() > 0.4


def test_monotone_costs_nothing_where_it_is_true_and_needs_at_most_two_classes():
    X, rng = normals(1000, 0, "ab")
    truth = expit(2 * X.a) * (3 + X.b.clip(-2, 2))
    y = truth + rng.normal(0, 0.5, len(X))
    free, held = (InteractionRegressor(monotone=own).fit(X, y).predict(X) for own in (None, {"a": 1}))
    assert np.std(held - truth) < 1.1 * np.std(free - truth)
    with pytest.raises(InputError, match="two classes"):
        InteractionClassifier(monotone={"a": 1}).fit(X, rng.integers(0, 3, len(X)))


@pytest.fixture(scope="module")
def book():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"area": rng.choice(list("ABC"), 6000, p=[0.2, 0.5, 0.3]), "age": rng.integers(18, 80, 6000)}
    )
    X["years"] = rng.uniform(0.1, 1, len(X))
    rate = 2 * (1 + (X.area == "A")) * (1 + (X.age < 25)) * (1 + ((X.area == "C") & (X.age >= 60)))
    return X, rng.poisson(rate * X.years)


def test_a_rating_table_with_bands_gives_the_predictions(book):
    X, claims = book
    model = InteractionRegressor("poisson", bands=4).fit(X, claims, exposure="years")
    table = model.rating_table()
    ages, areas = (table[table.term == name].set_index("level_1") for name in ("age", "area"))
    assert len(ages) <= 4
    assert 24.5 in set(ages.from_1)
    assert ages.from_1.between(58, 62).any()
    assert areas.loc["B", ["relativity", "low", "high"]].tolist() == [1, 1, 1]
    assert areas.low["A"] < 2 < areas.high["A"]
    np.testing.assert_allclose(areas.exposure, X.groupby("area").years.sum())
    band = ages.index[np.searchsorted(ages.from_1[1:], X.age, side="right")]
    joint = table[table.term == "area \xd7 age"].set_index(["level_1", "level_2"]).relativity
    factors = [areas.relativity[X.area], ages.relativity[band], joint[list(zip(X.area, band, strict=True))]]
    np.testing.assert_allclose(table.relativity[0] * np.prod(factors, axis=0) * X.years, model.predict(X))


def test_the_base_row_of_smooth_columns_has_the_base_rate(book):
    X, claims = book
    model = InteractionRegressor("poisson", base={"age": 40, "area": "C"}).fit(X, claims, exposure="years")
    base = pd.DataFrame({"area": ["C"], "age": [40], "years": [1]})
    assert model.rating_table().relativity[0] == pytest.approx(model.predict(base)[0])


def test_threads_change_nothing_and_progress_is_told(capsys):
    X, rng = normals(500, 0)
    for y in (X.a * X.b + rng.normal(size=500), np.digitize(X.a * X.b, [-0.3, 0.3])):
        kind = InteractionRegressor if y.dtype == float else InteractionClassifier
        one, two = kind().fit(X, y), kind(n_jobs=2, verbose=True).fit(X, y)
        pd.testing.assert_frame_equal(one.to_table(), two.to_table())
    assert capsys.readouterr().err.count("round 5 of at most") == 2


@pytest.mark.parametrize("kind", [InteractionRegressor, InteractionClassifier])
def test_a_leak_is_named_as_analyze_names_it(kind):
    X, rng = normals(400, 0)
    y = (X.a + rng.normal(size=400)).rename("y")
    y = y if kind is InteractionRegressor else y > 0
    X["later"] = y * 3
    assert analyze(X, y).warnings.query("kind == 'leak'")["columns"].tolist() == [("later",)]
    with pytest.warns(UserWarning, match="'later' removes .* usually a leak"):
        assert len(kind().fit(X, y).warnings_) == 1


@pytest.mark.parametrize("family", ["gaussian", "poisson", "tweedie"])
def test_a_costly_segment_keeps_its_own_claims(family):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"kind": rng.choice(list("abc"), 10_000, p=[0.6, 0.3, 0.1])})
    y = (rng.random(len(X)) < 0.06) * rng.lognormal(5, 1, len(X)) * X.kind.map({"a": 1, "b": 2, "c": 10})
    predicted = InteractionRegressor(family).fit(X, y).predict(pd.DataFrame({"kind": list("abc")}))
    np.testing.assert_allclose(predicted, y.groupby(X.kind).mean(), rtol=0.15)


def test_a_rare_cell_whose_rows_agree_is_no_outlier():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.choice(list("pqr"), (10_000, 2), p=[0.5, 0.465, 0.035]), columns=["a", "b"])
    is_rare = (X == "r").all(axis=1)
    assert 5 < is_rare.sum() < 20
    predicted = InteractionRegressor().fit(X, 30 * is_rare + rng.normal(size=len(X))).predict(X[is_rare])
    assert predicted == pytest.approx(30, abs=1.5)


def test_a_power_law_does_not_explode_under_a_log_link():
    for seed in (13, 19):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame({"a": rng.lognormal(size=2000)})
        new = pd.DataFrame({"a": X.a.max() * np.array([1, 3])})
        for family, y, power in (("gamma", rng.gamma(5, X.a / 5), 1), ("poisson", rng.poisson(X.a**2), 2)):
            ratios = InteractionRegressor(family).fit(X, y).predict(new) / X.a.max() ** power
            assert 0.5 < ratios.min() <= ratios.max() < 2


def test_intervals_and_tests_allow_for_clusters():
    rng = np.random.default_rng(0)
    who = np.arange(60).repeat(20)
    X = pd.DataFrame({"treated": who % 2, "noise": rng.normal(size=60)[who], "x": rng.normal(size=1200)})
    y = rng.normal(size=60)[who] + X.x + rng.normal(0, 0.5, 1200)
    model = InteractionRegressor(force=["treated"]).fit(X, y, cluster_by=who)
    noise = model.terms_.set_index("term").loc["noise"]
    assert noise.importance < 0.25  # Learned by heart, it has 0.7.
    assert noise.p > 0.01
    low, high = model.rating_table().query("term == 'treated'")[["low", "high"]].sum()
    peer = smf.ols("y ~ treated + x", X.assign(y=y)).fit(cov_type="cluster", cov_kwds={"groups": who})
    assert high - low == pytest.approx(2 * 1.96 * peer.bse["treated"], rel=0.1)


def test_a_group_that_monotone_flattens_keeps_its_rate():
    X, rng = normals(3000, 0, "a")
    X["g"] = rng.random(len(X)) < 0.3
    y = rng.random(len(X)) < expit(np.where(X.g, -2, 2) * X.a - 1.5)
    predicted = InteractionClassifier(monotone={"a": 1}).fit(X, y).predict_proba(X)[:, 1]
    np.testing.assert_allclose(pd.Series(predicted).groupby(X.g).mean(), y.groupby(X.g).mean(), atol=0.01)


def test_the_exposure_of_a_rating_table_has_the_weights_as_given():
    X, rng = normals(400, 0, "a")
    claims = 1 + rng.poisson(4, len(X))
    table = (
        InteractionRegressor("gamma", base={"a": 0.25})
        .fit(X, rng.gamma(claims) / claims, claims)
        .rating_table()
    )
    assert table.exposure[0] == pytest.approx(claims.sum())
    assert table.query("knot_1 == 0.25").relativity.item() == 1

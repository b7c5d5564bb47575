"""The adjusted scan: against statsmodels, on simulations whose truth is known, and on textbook tables."""

import re
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import stats
from scipy.special import expit

import interplay
from benchmarks import interactions as measured
from benchmarks import truths
from interplay._progress import Listener, listening
from interplay._scan.adjusted import baseline, regression, stepwise


def term(result, *names):
    rows = result.interactions
    (at,) = np.flatnonzero([own == {*names} for own in measured.terms_of(rows)])
    return rows.iloc[at]


def found(result):
    rows = result.interactions
    return ["".join(sorted(own)) for own in measured.terms_of(rows[rows.q <= 0.05])]


def factors(rng, rows=6000):
    X = truths.as_text(truths.factors(rng, rows, [3, 4, 2], unevenness=0.3))
    return X, truths.effects(rng, X.apply(lambda own: pd.factorize(own)[0]), 0.3)


def score_test(table, family, added, **options):
    """Statsmodels' own score test of some columns, on top of all main effects."""
    fit = smf.glm("y ~ a + b + c", table, family=family, **options).fit()
    statistic, p = fit.score_test(exog_extra=added, observed=False)
    return float(np.squeeze(statistic)), float(np.squeeze(p)), added.shape[1]


def products(table):
    a, b = (pd.get_dummies(table[name], drop_first=True).to_numpy(float) for name in "ab")
    return (a[:, :, None] * b[:, None]).reshape(len(table), -1)


@pytest.mark.thinned(3)
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("family", ["binomial", "poisson", "gaussian", "gamma"])
def test_p_is_that_of_statsmodels_score_test(family, seed):
    rng = np.random.default_rng(seed)
    X, scores = factors(rng)
    years = rng.uniform(1, 3, len(X))
    y, theirs = {
        "binomial": (truths.coin(rng, scores), sm.families.Binomial()),
        "poisson": (rng.poisson(years * np.exp(scores)), sm.families.Poisson()),
        "gaussian": (scores + rng.normal(size=len(X)), sm.families.Gaussian()),
        "gamma": (rng.gamma(20, np.exp(scores)), sm.families.Gamma(sm.families.links.Log())),
    }[family]
    exposure = {"exposure": years} if family == "poisson" else {}
    statistic, p, df = score_test(X.assign(y=y), theirs, products(X), **exposure)
    ours = term(interplay.analyze(X, y, family=family, alpha=1e-6, **exposure), "a", "b")
    assert ours.df == df
    # The residuals may raise the variance by a few percent, and never lower it.
    assert 0.88 * statistic <= stats.chi2.isf(ours.p, df) <= 1.01 * statistic
    assert ours.p == pytest.approx(p, abs=0.04)


def test_a_findings_deviance_and_share_are_those_of_a_refit():
    rng = np.random.default_rng(0)
    X, scores = factors(rng)
    table = X.assign(y=truths.coin(rng, scores + products(X) @ rng.normal(0, 0.6, 6)))
    main, full = (
        smf.glm(f"y ~ {terms} + c", table, family=sm.families.Binomial()).fit()
        for terms in ("a + b", "a * b")
    )
    ours = term(interplay.analyze(table, "y"), "a", "b")
    assert (ours.deviance, ours.df) == (pytest.approx(main.deviance - full.deviance, rel=0.01), 6)
    assert ours.share == pytest.approx(1 - full.deviance / main.deviance, rel=0.01)


def test_clustered_p_is_near_that_of_statsmodels_sandwich():
    rng = np.random.default_rng(1)
    person = np.repeat(np.arange(400), 8)
    X = (
        pd.DataFrame(rng.choice(["no", "yes"], (400, 3)), columns=[*"abc"])
        .iloc[person]
        .reset_index(drop=True)
    )
    both = (X.a == "yes") & (X.b == "yes")
    table = X.assign(y=0.45 * both + rng.normal(size=400)[person] + 0.3 * rng.normal(size=len(X)))
    theirs = smf.ols("y ~ a * b + c", table).fit(cov_type="cluster", cov_kwds={"groups": person})
    ours = term(interplay.analyze(table, "y", cluster_by=person, alpha=1e-9), "a", "b")
    assert stats.chi2.isf(ours.p, 1) == pytest.approx(theirs.tvalues["a[T.yes]:b[T.yes]"] ** 2, rel=0.05)


@pytest.mark.thinned(9)
@pytest.mark.parametrize("name", [name for name in truths.NULL if "30,000" not in name])
def test_tables_without_a_term_rarely_show_one(name):
    """Where 5% of runs do, three of four would for one seed in 2,000."""
    assert measured.rates(truths.NULL[name], 4)[0] <= 2 / 4


@pytest.mark.thinned(3)
@pytest.mark.parametrize("name", truths.PLANTED)
def test_planted_terms_are_found(name):
    assert measured.rates(truths.PLANTED[name], 3)[1] >= 2 / 3


@pytest.mark.parametrize("name", ["concrete", "airfoil", "yacht"])
def test_real_columns_under_an_additive_target_rarely_show_a_term(shared_data, name):
    table = pd.read_csv(shared_data / "numbers" / f"{name}.csv.gz")
    assert measured.rates(lambda rng: truths.real_columns(table, rng), 4)[0] <= 2 / 4


@pytest.mark.parametrize("entry", truths.TEXTBOOK, ids=[entry[1] for entry in truths.TEXTBOOK])
def test_the_textbooks_pair_is_among_the_first_three_findings(entry):
    assert measured.place_of_known_pair(entry) in (1, 2, 3)


@pytest.mark.slow
def test_the_pairs_of_a_published_test_function_rank_first():
    assert measured.tsang_auc(10) > 0.96


def test_echoes_name_their_finding():
    case = truths.echoes(np.random.default_rng(0))
    result = interplay.analyze(case.X, case.y)
    assert found(result) == ["ab"]
    assert [term(result, *pair).echo_of for pair in ("ad", "bc", "cd")] == ["a × b"] * 3  # noqa: RUF001
    assert pd.isna(term(result, "e", "f").echo_of)


@pytest.mark.parametrize(
    ("make", "options", "scale"),
    [
        (lambda sums, noise: np.exp(sums + 0.2 * noise), {}, "log"),
        (lambda sums, noise: (sums + 5 + 0.1 * noise) ** 2, {}, "sqrt"),
        (lambda sums, noise: sums + 4 + 0.1 * noise, {"family": "gamma"}, "identity"),
    ],
)
def test_a_scale_on_which_effects_add_up_is_named(make, options, scale):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(-1, 1, (3000, 3)), columns=[*"abc"])
    finding = term(interplay.analyze(X, make(X.a + X.b, rng.normal(size=3000)), **options), "a", "b")
    assert (finding.q < 1e-10, finding.removable_by) == (True, scale)


def test_no_scale_removes_a_slope_that_changes_its_sign():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(-1, 1, (3000, 3)), columns=[*"abc"])
    finding = term(interplay.analyze(X, 5 + X.a * X.b + X.c + 0.3 * rng.normal(size=3000)), "a", "b")
    assert finding.q < 1e-10
    assert pd.isna(finding.removable_by)


def test_a_covariate_is_allowed_for_and_never_scanned():
    case = truths.through_a_third(np.random.default_rng(0))
    assert found(interplay.analyze(case.X, case.y, ignore="c")) == ["ab"]
    adjusted = interplay.analyze(case.X, case.y, covariates="c")
    assert found(adjusted) == []
    assert set(measured.terms_of(adjusted.interactions)) == set(map(frozenset, combinations("abde", 2)))


@pytest.mark.parametrize("family", ["poisson", "gaussian", "multinomial"])
def test_a_covariate_that_copies_the_target_is_refused(family):
    rng = np.random.default_rng(0)
    X, years = truths.normals(rng, 2000, 3), rng.uniform(0.5, 2, 2000)
    y = rng.poisson(5 * years)
    known = {"poisson": {"exposure": years}, "gaussian": {"offset": years}}.get(family, {})
    with pytest.raises(interplay.InputError, match="covariate 'paid' all but determines"):
        interplay.analyze(X.assign(paid=y), y, family=family, covariates="paid", **known)


@pytest.mark.parametrize(
    ("draw", "family"),
    [
        (lambda rng: rng.poisson(8, 2000), "gaussian"),
        (lambda rng: rng.poisson(1.5, 2000), "gaussian"),
        (lambda rng: rng.integers(0, 5, 2000) / 2, "gaussian"),
        (lambda rng: rng.integers(0, 10, 2000), "multinomial"),
        (lambda rng: rng.choice(7, 2000, p=[0.36, 0.49, 0.06, 0.01, 0.01, 0.03, 0.04]), "multinomial"),
        (lambda rng: rng.integers(0, 3, 2000), "multinomial"),
    ],
)
def test_counts_are_numbers_and_numbered_classes_are_classes(draw, family):
    rng = np.random.default_rng(0)
    assert interplay.analyze(truths.normals(rng, 2000, 2), draw(rng)).family == family


def test_a_prediction_that_has_the_term_leaves_none():
    rng = np.random.default_rng(0)
    X = truths.normals(rng, 4000)
    scores = X.a * X.b + X.c * X.d
    assert found(interplay.analyze(X, truths.coin(rng, scores), prediction=expit(X.a * X.b))) == ["cd"]


def test_a_number_beside_its_own_bands_is_no_finding():
    rng = np.random.default_rng(0)
    X = truths.normals(rng, 4000, 3)
    X["b"] = pd.cut(X.a, [-9, -1, 0, 0.5, 1, 9]).astype(str)
    result = interplay.analyze(
        X, np.sin(60 * X.a) + 5 * np.abs(X.a - 0.5) * (X.a > 0) + 0.01 * X.c, alpha=0.99
    )
    assert (term(result, "a", "b").p, term(result, "a", "b").df) == (1, 0)


def test_amounts_that_each_have_an_effect_are_no_interaction():
    rng = np.random.default_rng(0)
    amount, group = rng.integers(150, size=20_000), rng.random(20_000)
    X = pd.DataFrame({"a": 37 * amount, "b": np.where(group < rng.random(150)[amount], "x", "y")})
    assert found(interplay.analyze(X, truths.coin(rng, rng.normal(0, 2, 150)[amount]))) == []


def numbers_in(sentence):
    return [
        float(text.replace(",", "")) for text in re.findall(r"[\d,.]*\d(?= higher| lower| times)", sentence)
    ]


def test_a_sentence_gives_each_groups_slope_whatever_a_few_wild_rows_do():
    rng = np.random.default_rng(0)
    X = truths.normals(rng, 4000, 4, 0.3).assign(b=rng.choice(["town", "country"], 4000))
    X.loc[:2, ["a", "c"]] = rng.uniform(9, 14, (3, 2))
    y = X.a * np.where(X.b == "town", 300, 100) + 50 * X.c + rng.normal(0, 40, 4000)
    y[:3] = -2000
    summary = term(interplay.analyze(X.assign(y=y), "y"), "a", "b").summary
    assert re.fullmatch(
        r"The mean of y is .* for each unit more of a where b is town, but .* country\.", summary
    )
    assert numbers_in(summary) == pytest.approx([300, 100], abs=10)


def test_a_sentence_gives_ratios_of_rates():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.choice(["slow", "fast"], 20_000), "b": rng.choice(["old", "young"], 20_000)})
    years = rng.uniform(0.5, 2, 20_000)
    y = rng.poisson(years * np.where(X.a == "fast", np.where(X.b == "young", 3, 1.5), 1))
    summary = term(interplay.analyze(X.assign(y=y), "y", exposure=years), "a", "b").summary
    assert summary.startswith("The rate of y is")
    assert numbers_in(summary) == pytest.approx([3, 1.5], rel=0.04)


def mixed(rng, rows=2500, columns=6):
    X = pd.DataFrame(rng.normal(size=(rows, columns))).rename(columns=lambda at: f"{at:03}")
    X["001"] = np.where(X["001"] > 0.3, "high", "low")
    y = X["000"] * np.where(X["001"] == "high", 1.4, 1) + 0.2 * X["002"] * X["003"] + np.sin(X["004"])
    return X, y + rng.normal(size=rows)


@pytest.mark.slow
def test_a_table_of_101_columns_loses_no_finding_that_one_of_100_has():
    X, y = mixed(np.random.default_rng(0), columns=101)
    narrow, wide = (interplay.analyze(table, y) for table in (X.iloc[:, :100], X))
    assert sorted(found(narrow)) == sorted(found(wide)) == ["000001", "002003"]
    assert {("000", "001"), ("002", "003")} == {
        *wide.pairs.query("nonadditive_q <= 0.05").set_index(["a", "b"]).index
    }


@pytest.mark.thinned(2)
@pytest.mark.parametrize("classes", [False, True])
def test_what_a_large_table_leaves_out_changes_no_finding(monkeypatch, classes):
    """Lines for splines, a shared information matrix, rows not held, and a screen before the tests."""
    X, y = mixed(np.random.default_rng(0), rows=20_000)
    y = y > 0 if classes else y
    exact = interplay.analyze(X, y)
    for module, name in [
        (regression, "_CHEAP"),
        (regression, "HELD_VALUES"),
        (baseline, "_AFFORDABLE_GRAM"),
        (stepwise, "_TESTING_SECONDS"),
    ]:
        monkeypatch.setattr(module, name, 0)
    monkeypatch.setattr(regression, "_BATCH_ROWS", 3000)
    lean = interplay.analyze(X, y)
    assert found(lean) == found(exact)
    assert len(found(exact)) == 2
    np.testing.assert_allclose(np.log(lean.interactions.p[:2]), np.log(exact.interactions.p[:2]), rtol=0.05)


@pytest.mark.parametrize("stage", ["Fitting main effects", "Testing", "Confirming"])
def test_each_stage_shows_progress_and_can_be_interrupted(stage):
    class Interrupter(Listener):
        def advance(self, name, done, total):
            if name == stage:
                raise KeyboardInterrupt

    with listening(Interrupter()), pytest.raises(KeyboardInterrupt):
        interplay.analyze(*mixed(np.random.default_rng(0)))


@pytest.mark.parametrize("order", [2, 3])
@pytest.mark.parametrize("target", ["classes", "numbers"])
def test_the_screens_bound_loses_none_of_the_best_terms(monkeypatch, target, order):
    """With `top`, a bound spares most tables their own sums. Without, every table has them."""
    rng = np.random.default_rng(0)
    columns = 60 if order == 2 else 22
    X = pd.DataFrame(rng.integers(0, 2 + np.arange(columns) % 5, (600, columns))).add_prefix("c")
    y = rng.integers(2, size=600) if target == "classes" else rng.normal(size=600)
    monkeypatch.setattr(stepwise, "_TESTING_SECONDS", 0)
    monkeypatch.setattr(stepwise, "_TESTED_AT_ONCE", 10)
    options = {"nominal": list(X)[::2], "order": order, "alpha": 1e-9}
    every, best = (interplay.analyze(X, y, top=top, **options).interactions for top in (5000, 10))
    assert len(every) > 1500
    assert measured.terms_of(best)[:10] == measured.terms_of(every)[:10]


def test_no_scale_removes_one_raised_cell_of_a_tariff():
    case = truths.tariff(np.random.default_rng(0))
    raised = (case.X.a == "level 0") & (case.X.b == "level 0")
    result = interplay.analyze(case.X, np.random.default_rng(0).poisson(500 * (1 + raised)), **case.options)
    assert found(result) == ["ab"]
    assert pd.isna(term(result, "a", "b").removable_by)


def test_a_gap_that_no_column_stands_in_for_can_interact():
    rng = np.random.default_rng(0)
    X = truths.normals(rng, 2000, 3)
    X["b"] = X.b.mask(rng.random(2000) < 0.2)
    assert found(interplay.analyze(X, X.a * X.b.isna() + rng.normal(size=2000))) == ["ab"]


def test_a_term_that_the_rows_cannot_test_says_so():
    X = pd.DataFrame(np.indices((6, 6)).reshape(2, -1).T, columns=[*"ab"]).map("level {}".format)
    untested = term(interplay.analyze(X, np.random.default_rng(0).normal(size=36)), "a", "b")
    assert (untested.df, untested.p, untested.summary[:10]) == (0, 1, "Not tested")

"""`Result.effect` against statsmodels' fits of the same model."""

import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from patsy import dmatrix

import interplay
from interplay._data.prepare import prepare

MODEL = "C(sex) + C(sex):C(arm) + age + C(site)"


@pytest.fixture(scope="module")
def trial():
    rng, rows = np.random.default_rng(0), 1500
    frame = pd.DataFrame(
        {
            "arm": rng.choice(["control", "drug"], rows),
            "sex": rng.choice(["f", "m"], rows),
            "age": rng.integers(20, 80, rows),
            "site": rng.choice(list("abc"), rows),
            "clinic": rng.integers(0, 300, rows),
            "years": rng.uniform(0.5, 2, rows),
        }
    )
    score = (frame["arm"] == "drug") * np.where(frame["sex"] == "f", -0.8, 0.1) + 0.02 * (frame["age"] - 50)
    lived, followed = rng.exponential(np.exp(-score)), rng.uniform(0, 3, rows)
    return frame.assign(
        size=score + rng.normal(size=rows) * (1 + (frame["sex"] == "f")),
        ill=(rng.logistic(size=rows) < score).astype(int),
        visits=rng.poisson(np.exp(score) * frame["years"] * rng.gamma(2, 0.5, rows)),
        died=(lived < followed).astype(int),
        months=np.ceil(12 * np.minimum(lived, followed)),
    )


def analyzed(frame, target, more=(), **options):
    named = [own for own in options.values() if isinstance(own, str) and own in frame]
    return interplay.analyze(frame[["arm", "sex", "age", "site", *more, target, *named]], target, **options)


def figures(fit, pattern, link=np.exp):
    table = pd.concat([fit.params, fit.conf_int()], axis=1).filter(regex=pattern, axis=0)
    assert len(table)
    return link(table.to_numpy())


def ours(effects):
    return effects[["estimate", "low", "high"]].to_numpy()


@pytest.mark.parametrize("is_clustered", [False, True])
@pytest.mark.parametrize(
    ("target", "family", "robust"),
    [
        ("size", None, {"cov_type": "HC1", "use_t": True}),
        ("ill", "Binomial", {}),
        ("visits", "Poisson", {"cov_type": "HC0"}),
    ],
)
def test_effects_equal_statsmodels(trial, target, family, robust, is_clustered):
    options = {"exposure": "years"} if family == "Poisson" else {}
    if is_clustered:
        robust = {"cov_type": "cluster", "cov_kwds": {"groups": trial["clinic"]}, "use_t": True}
    result = analyzed(trial, target, cluster_by="clinic" if is_clustered else None, **options)
    if family is None:
        fit = smf.ols(f"{target} ~ {MODEL}", trial).fit(**robust)
    else:
        known = {name: trial[column] for name, column in options.items()}
        fit = smf.glm(f"{target} ~ {MODEL}", trial, family=getattr(sm.families, family)(), **known).fit(
            **robust
        )
    effects = result.effect("arm", "sex")
    np.testing.assert_allclose(
        ours(effects), figures(fit, "drug", np.exp if family else np.asarray), rtol=2e-5
    )
    assert effects[["group", "contrast"]].to_numpy().tolist() == [
        ["f", "drug vs control"],
        ["m", "drug vs control"],
    ]
    assert effects["rows"].tolist() == trial["sex"].value_counts().sort_index().tolist()


def test_hazard_ratios_equal_those_of_cox_with_efrons_ties(trial):
    result = analyzed(trial, "died", time="months")
    design = dmatrix(MODEL, trial, return_type="dataframe").iloc[:, 1:]
    fit = sm.PHReg(trial["months"], design, trial["died"], ties="efron").fit()
    theirs = np.exp(np.column_stack([fit.params, fit.conf_int()]))[design.columns.str.contains("drug")]
    np.testing.assert_allclose(ours(result.effect("arm", "sex")), theirs, rtol=1e-6)
    assert result.family == "cox"
    found = result.interactions.query("q <= 0.05")
    assert found.loc[0, ["a", "b"]].tolist() == ["arm", "sex"]
    assert found["summary"][0].startswith("The hazard of died is")


def test_counts_of_tied_rows_equal_the_rows_themselves(trial):
    rows = trial[["arm", "sex", "site", "died"]].assign(years=np.ceil(trial["months"] / 12))
    counted = rows.value_counts().reset_index()
    whole = interplay.analyze(rows, "died", time="years")
    short = interplay.analyze(counted, "died", time="years", frequency="count")
    np.testing.assert_allclose(ours(short.effect("arm", "sex")), ours(whole.effect("arm", "sex")), rtol=1e-6)
    np.testing.assert_allclose(short.interactions["p"], whole.interactions["p"], rtol=1e-2)


def test_sampling_weights_get_the_sandwich(trial):
    fit = smf.wls(f"size ~ {MODEL}", trial, weights=trial["years"]).fit(cov_type="HC1", use_t=True)
    effects = analyzed(trial, "size", weight="years").effect("arm", "sex")
    np.testing.assert_allclose(ours(effects), figures(fit, "drug", np.asarray), rtol=1e-6)


def test_the_formula_repeats_curves_gaps_bins_and_other_findings(trial):
    rng = np.random.default_rng(1)
    frame = trial.assign(dose=rng.gamma(2, 10, len(trial)).round(), mass=rng.integers(50, 100, len(trial)))
    frame["size"] += 3 * np.sin(frame["dose"] / 10) + 0.1 * (frame["mass"] - 75) * (frame["site"] == "a")
    frame.loc[::17, "dose"], frame.loc[::13, "site"] = np.nan, None
    result = analyzed(frame.rename(columns={"mass": "body mass"}), "size", ["dose", "body mass"])
    for of, by, pattern in (("arm", "age", "drug"), ("age", "sex", ":age"), ("arm", "dose", "drug")):
        effects = result.effect(of, by)
        formula = effects.attrs["formula"]
        assert "bs(dose" in formula
        assert "*Q('body mass')" in formula
        design = dmatrix(formula, frame.rename(columns={"mass": "body mass"}), return_type="dataframe")
        fit = sm.OLS(frame["size"], design).fit(cov_type="HC1", use_t=True)
        np.testing.assert_allclose(effects["estimate"], figures(fit, pattern, np.asarray)[:, 0], rtol=1e-5)
        is_large = effects["rows"] > 200
        np.testing.assert_allclose(
            ours(effects)[is_large], figures(fit, pattern, np.asarray)[is_large], rtol=1e-4
        )


def test_the_formula_repeats_a_curve_that_is_in_a_finding(trial):
    frame = trial.assign(
        size=trial["size"] + np.sin(trial["age"] / 9) + trial["age"] * (trial["site"] == "a") / 20
    )
    effects = analyzed(frame, "size").effect("arm", "sex")
    assert "[:, 1:]" in effects.attrs["formula"]
    fit = smf.ols("size ~ " + effects.attrs["formula"], frame).fit(cov_type="HC1", use_t=True)
    np.testing.assert_allclose(ours(effects), figures(fit, "drug", np.asarray), rtol=1e-5)


def test_the_reference_and_the_class_turn_a_ratio_round(trial):
    result = analyzed(trial, "ill")
    usual = ours(result.effect("arm"))
    turned = result.effect("arm", reference="drug")
    assert turned[["group", "contrast"]].to_numpy().tolist() == [["all", "control vs drug"]]
    np.testing.assert_allclose(ours(turned), 1 / usual[:, [0, 2, 1]])
    np.testing.assert_allclose(ours(result.effect("arm", target_class=0)), 1 / usual[:, [0, 2, 1]])


def test_one_of_several_classes_is_set_against_the_rest(trial):
    frame = trial.assign(grade=np.array(["low", "mid", "high"])[np.digitize(trial["size"], [-1, 1])])
    effects = analyzed(frame, "grade").effect("arm", "sex", target_class="high")
    fit = smf.logit(f"I(1 * (grade == 'high')) ~ {effects.attrs['formula']}", frame).fit(disp=False)
    np.testing.assert_allclose(ours(effects), figures(fit, "drug"), rtol=1e-5)


@pytest.mark.parametrize(
    ("target", "options"), [("ill", {}), ("visits", {"exposure": "years"}), ("died", {"time": "months"})]
)
def test_a_group_without_events_or_rows_is_not_estimable(trial, target, options):
    frame = trial[(trial["site"] != "c") | (trial["arm"] == "drug")].copy()
    frame.loc[(frame["site"] == "b") & (frame["arm"] == "drug"), target] = 0
    effects = analyzed(frame, target, **options).effect("arm", "site")
    assert np.isfinite(ours(effects)[0]).all()
    assert np.isnan(ours(effects)[1:]).all()
    assert effects["note"].tolist() == [
        None,
        *(f"not estimable: no {lacking} on one side" for lacking in ("events", "rows")),
    ]


def test_nothing_is_estimable_beside_a_column_that_gives_the_answer(trial):
    effects = analyzed(trial.assign(fee=40 * trial["ill"]), "ill", ["fee"], cluster_by="clinic").effect(
        "arm", "sex"
    )
    assert effects["note"].str.startswith("not estimable").all()


def test_a_table_of_totals_has_the_intervals_of_its_events():
    cells = pd.DataFrame(
        {"arm": list("abab"), "sex": list("ffmm"), "events": [100, 50, 80, 90], "years": 1000}
    )
    fit = smf.glm("events ~ sex + sex:arm", cells, family=sm.families.Poisson())
    with warnings.catch_warnings(action="ignore"):  # The fit is perfect.
        theirs = figures(fit.fit(), "arm")
    effects = interplay.analyze(cells, "events", exposure="years").effect("arm", "sex")
    np.testing.assert_allclose(ours(effects), theirs, rtol=1e-6)


def test_a_column_that_fixes_the_treatment_is_left_out_and_named(trial):
    frame = trial.assign(
        pills=np.where(trial["arm"] == "drug", np.where(trial["years"] > 1, "one", "two"), "none")
    )
    effects = analyzed(frame, "size", ["pills"]).effect("arm", "sex")
    np.testing.assert_allclose(ours(effects), ours(analyzed(trial, "size").effect("arm", "sex")), rtol=1e-6)
    assert effects["note"].str.startswith("not adjusted for pills").all()


def test_a_confounder_that_shares_the_treatments_gaps_is_adjusted_for(trial):
    is_treated = (trial["arm"] == "drug") & (trial["site"] != "a") | (trial["site"] == "c")
    frame = trial.assign(arm=np.where(is_treated, "drug", "control"))
    frame["size"] += 3 * (frame["site"] == "c")
    frame.loc[::10, ["arm", "site"]] = None
    effects = analyzed(frame, "size").effect("arm", "sex")
    assert effects[["contrast", "note"]].to_numpy().tolist() == [["drug vs control", None]] * 2
    fit = smf.ols(f"size ~ {MODEL}", frame).fit()
    np.testing.assert_allclose(effects["estimate"], figures(fit, "drug", np.asarray)[:, 0], atol=0.02)


@pytest.mark.parametrize("scope", [{"involving": ["arm"]}, {"pairs": [("arm", "sex")]}])
@pytest.mark.parametrize("extra", [0, 1])
def test_a_confounders_own_interaction_does_not_pass_for_the_treatments(trial, scope, extra):
    rng, is_male = np.random.default_rng(2), trial["sex"] == "m"
    is_treated = rng.normal(trial["age"], 20) > 50
    noisy = rng.normal(is_male * (0.06 * trial["age"] + extra * is_treated))
    frame = trial.assign(arm=np.where(is_treated, "drug", "control"), size=noisy)
    result = analyzed(frame, "size", holdout=0.2, **scope)
    assert result.interactions.query("q <= 0.05")[["a", "b"]].to_numpy().tolist() == [["arm", "sex"]] * extra
    np.testing.assert_allclose(result.effect("arm", "sex")["estimate"], [0, extra], atol=0.25)


def test_few_clusters_widen_the_interval(trial):
    frame = trial.assign(clinic=trial["clinic"] % 6 + 6 * (trial["arm"] == "drug"))
    fit = smf.ols(f"size ~ {MODEL}", frame).fit(
        cov_type="cluster", cov_kwds={"groups": frame["clinic"]}, use_t=True
    )
    found, theirs = (
        ours(analyzed(frame, "size", cluster_by="clinic").effect("arm", "sex")),
        figures(fit, "drug", np.asarray),
    )
    np.testing.assert_allclose(found[:, 0], theirs[:, 0], rtol=1e-6)
    assert (np.ptp(found, axis=1) > 1.03 * np.ptp(theirs, axis=1)).all()


@pytest.mark.parametrize("events", [("alive", "dead"), (1, 2), (False, True), ("survived", "died")])
def test_events_are_read_in_their_usual_spellings(trial, events):
    frame = trial[:300].assign(status=np.array(events)[trial["died"][:300]])
    effects = ours(analyzed(frame, "status", time="months").effect("arm"))
    np.testing.assert_allclose(effects, ours(analyzed(frame, "died", time="months").effect("arm")))


@pytest.mark.parametrize(
    ("name", "flags"), [("CNSR", (1, 0)), ("is_censored", (True, False)), ("alive", "yn")]
)
def test_a_flag_that_is_named_for_the_censored_rows_marks_those(trial, name, flags):
    frame = trial[:300].assign(**{name: np.array(list(flags))[trial["died"][:300]]})
    response = prepare(frame.drop(columns="died"), name, time="months").response
    np.testing.assert_array_equal(response.actual()[:, 0], frame["died"])
    assert any("is read as the event" in notice.message for notice in response.notices)


def test_times_without_censoring_or_with_gaps_are_analyzed(trial):
    frame = trial[:400].assign(died=1, months=trial["months"].mask(trial.index < 3))
    result = analyzed(frame, "died", time="months")
    assert result.rows == 397
    assert (
        "3 rows were dropped for lack of a value of 'died' or 'months'."
        in result.warnings["message"].tolist()
    )
    assert np.isfinite(ours(result.effect("arm", "sex"))).all()


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"months": -1.0}, {}, "time of row 1 in column 'months' is negative"),
        ({"died": np.arange(1500) % 3}, {}, "over two values: '0', '1', '2'"),
        ({"died": ["left", "stayed"] * 750}, {}, "does not say when the event happened"),
        ({"died": 0}, {}, "No row has the event"),
        ({}, {"family": "poisson"}, "time is for the cox family"),
        ({}, {"exposure": "years"}, "Both time and exposure"),
        ({}, {"time": None, "family": "cox"}, "needs each row's time"),
    ],
)
def test_bad_times_and_events_are_refused(trial, changes, options, message):
    with pytest.raises(interplay.InputError, match=message):
        analyzed(trial.assign(**changes), "died", **{"time": "months"} | options)


def test_bad_questions_are_refused(trial):
    result = analyzed(trial[:200], "size")
    for arguments, options, message in (
        (("arm", "arm"), {}, "two different columns"),
        (("arms", "sex"), {}, "Did you mean 'arm'"),
        (("arm",), {"reference": "placebo"}, "no level of 'arm'"),
        (("age",), {"reference": 30}, "is a number"),
        (("arm",), {"target_class": 1}, "is for classes"),
    ):
        with pytest.raises(interplay.InputError, match=message):
            result.effect(*arguments, **options)

from functools import partial

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.optimize import minimize
from scipy.special import expit, log_softmax, softmax
from scipy.stats import f, gamma, ttest_1samp

from interplay import InputError, actual_vs_expected, plot_actual_vs_expected, read_plink, suggest_terms

LAWS = {
    "binomial": sm.families.Binomial(),
    "poisson": sm.families.Poisson(),
    "gaussian": sm.families.Gaussian(),
    "gamma": sm.families.Gamma(sm.families.links.Log()),
}


def draw(family, scores, rng):
    if family == "gaussian":
        return scores + rng.normal(size=len(scores))
    if family == "binomial":
        return (rng.random(len(scores)) < expit(scores)).astype(int)
    return rng.poisson(np.exp(scores)) if family == "poisson" else rng.gamma(2, np.exp(scores) / 2)


def book(family, rows=4000, effect=1.2, seed=0):
    rng = np.random.default_rng(seed)
    a = rng.integers(3, size=rows)
    b = np.where(rng.random(rows) < 0.3, a, rng.integers(4, size=rows))
    scores = rng.normal(-0.5, 1, rows) + 0.3 * a
    y = draw(family, scores + effect * ((a == 1) & (b == 2)), rng)
    mean = LAWS[family].link.inverse(scores)
    return pd.DataFrame({"a": a, "b": b, "c": rng.integers(3, size=rows), "y": y, "mean": mean})


def dummies(*columns):
    return np.column_stack(
        [pd.get_dummies(one).to_numpy(float)[:, at > 0 :] for at, one in enumerate(columns)]
    )


def pair_of(found, a, b):
    return found[(found.a == a) & (found.b == b)].iloc[0]


@pytest.mark.parametrize("family", LAWS)
def test_the_deviance_is_that_of_a_refit(family):
    data, law = book(family), LAWS[family]
    null, full = (
        sm.GLM(data.y, design, law, offset=law.link(data["mean"])).fit().deviance
        for design in (dummies(data.a, data.b, data.c), dummies(data.a * 4 + data.b, data.c))
    )
    found = suggest_terms(data, "y", "mean", family)
    best = found.dropna().iloc[0]
    assert list(found) == ["a", "b", "deviance", "df", "p", "q"]
    assert (best.a, best.b, best.df) == ("a", "b", 6)
    assert best.q < 0.05
    assert best.deviance == pytest.approx(null - full, rel=1e-3)


def test_several_classes_match_a_refit_and_are_matched_by_name():
    rng = np.random.default_rng(1)
    data = book("poisson", 3000)[["a", "b"]]
    scores = rng.normal(size=(len(data), 3))
    truth = scores + np.outer((data.a == 1) & (data.b == 2), [1.5, 0, 0])
    y = (truth + rng.gumbel(size=scores.shape)).argmax(axis=1)

    def deviance(design):
        def loss(flat):
            logs = log_softmax(scores + design @ flat.reshape(-1, 3), axis=1)
            return -logs[np.arange(len(y)), y].sum(), (design.T @ (np.exp(logs) - np.eye(3)[y])).ravel()

        return 2 * minimize(loss, np.zeros(design.shape[1] * 3), jac=True).fun

    labels, shares = np.array(["x", "y", "z"])[y], softmax(scores, axis=1)
    found = suggest_terms(data, labels, shares)
    best = pair_of(found, "a", "b")
    drop = deviance(dummies(data.a, data.b)) - deviance(dummies(data.a * 4 + data.b))
    assert best.deviance == pytest.approx(drop, rel=0.1)
    assert best.df == 12
    assert best.q < 0.01
    data[["p_x", "p_y", "p_z"]] = shares
    pd.testing.assert_frame_equal(suggest_terms(data, labels, ["p_z", "p_x", "p_y"]), found)
    with pytest.raises(InputError, match="'x' and 'z' fit far better when exchanged"):
        suggest_terms(data[["a", "b"]], labels, shares[:, ::-1])
    assert len(actual_vs_expected(data, labels, shares, pair=("a", "b"), groups=2)) == 36


def test_a_lacking_main_effect_is_no_interaction():
    rng = np.random.default_rng(2)
    a, noise, other = rng.normal(size=(3, 30_000))
    data = pd.DataFrame({"a": a, "b": 0.8 * a + 0.6 * noise, "d": other})
    data["c"] = np.where(rng.random(len(a)) < 0.5, (a > 0) ^ (other > 0), rng.random(len(a)) < 0.5)
    found = suggest_terms(data, 0.5 * a + data.c.to_numpy() + rng.normal(size=len(a)), np.zeros(len(a)))
    assert set(found.a[:2]) == {"a", "c"}
    assert found.b[found.q <= 0.05].isna().all()


@pytest.mark.parametrize("family", LAWS)
def test_a_term_that_is_no_finding_has_the_deviance_of_an_offset_refit(family):
    data, law = book(family, effect=0), LAWS[family]
    null, full = (
        sm.GLM(data.y, design, law, offset=law.link(data["mean"])).fit().deviance
        for design in (dummies(data.a, data.b, data.c), dummies(data.a * 4 + data.b, data.c))
    )
    term = pair_of(suggest_terms(data, "y", "mean", family, nominal=["a", "b", "c"]), "a", "b")
    assert term.q > 0.05
    assert term.deviance == pytest.approx(null - full, rel=0.05)  # one Newton step


def test_a_lacking_column_gets_back_what_its_correlates_took():
    rng = np.random.default_rng(4)
    shared = rng.normal(size=(6000, 1))
    data = pd.DataFrame(np.digitize(shared + 0.7 * rng.normal(size=(6000, 3)), [-1, 0, 1]), columns=[*"abc"])
    y = draw("poisson", 0.2 * data.a.to_numpy() - 0.1 * data.b.to_numpy(), rng)
    tariff, full = (
        sm.GLM(y, dummies(*map(data.get, names)), LAWS["poisson"]).fit() for names in ("bc", "abc")
    )
    found = suggest_terms(data, y, tariff.mu)
    assert found.a[0] == "a"
    assert found.b.isna()[0]
    assert found.deviance[0] == pytest.approx(tariff.deviance - full.deviance, rel=1e-3)


@pytest.mark.parametrize("product", [0, 0.05])
def test_a_curve_fitted_as_a_line_neither_fakes_nor_hides_an_interaction(product):
    rng = np.random.default_rng(5)
    columns = 0.95 * rng.normal(size=(20_000, 1)) + 0.3 * rng.normal(size=(20_000, 3))
    data = pd.DataFrame(columns, columns=[*"abc"]).assign(d=rng.integers(2, size=20_000))
    y = data.a**2 + product * data.b * data.d + 0.1 * rng.normal(size=len(data))
    found = suggest_terms(data, y, sm.OLS(y, sm.add_constant(data)).fit().predict())
    assert found.a[0] == "a"
    assert found.b.isna()[0]
    pairs = found[found.q <= 0.05].dropna()
    assert pairs[["a", "b"]].to_numpy().tolist()[:1] == ([["b", "d"]] if product else [])


@pytest.mark.thinned(3)
@pytest.mark.parametrize("kind", ["over-dispersed", "sparse", "weighted", "skewed"])
def test_p_values_hold_where_the_textbook_test_fails(kind):
    rng = np.random.default_rng(6)
    data = pd.DataFrame(rng.integers(15 if kind == "sparse" else 3, size=(2000, 15)))
    mean = rng.uniform(0.02, 0.2, len(data)) * (1 if kind == "sparse" else 10)
    y = rng.poisson(mean * (rng.gamma(0.3, 1 / 0.3, len(data)) if kind == "over-dispersed" else 1))
    y = mean * rng.lognormal(-0.5, 1, len(data)) if kind == "skewed" else y
    weight = rng.lognormal(size=len(data)) if kind == "weighted" else None
    found = suggest_terms(data, y, mean, "gamma" if kind == "skewed" else "poisson", weight=weight)
    assert found.q.min() > 0.05
    assert (found.p <= 0.05).mean() <= 0.1
    assert (found.p <= 0.5).mean() >= (0.02 if kind == "sparse" else 0.25)


def test_copies_of_a_row_add_no_evidence_within_their_cluster():
    data = book("gaussian", 300, effect=0).rename_axis("person").reset_index()
    copied = data.loc[data.index.repeat(20)]
    assert suggest_terms(copied, "y", "mean", cluster_by="person").q.min() > 0.05
    once, again = (suggest_terms(own, "y", "mean", cluster_by="person").p.min() for own in (data, copied))
    assert again > once / 3


def test_power_reaches_both_functions():
    data = book("gamma", 1000)
    law = sm.families.Tweedie(var_power=1.7)
    null, full = (
        sm.GLM(data.y, design, law, offset=np.log(data["mean"])).fit().deviance
        for design in (dummies(data.a, data.b, data.c), dummies(data.a * 4 + data.b, data.c))
    )
    found = suggest_terms(data, "y", "mean", "tweedie", power=1.7, nominal=[*"abc"])
    assert pair_of(found, "a", "b").deviance == pytest.approx(null - full, rel=1e-3)
    with pytest.raises(InputError, match="power is 2"):
        actual_vs_expected(data, "y", "mean", "tweedie", power=2, pair=("a", "b"))


def test_rounding_errors_are_no_finding():
    data = book("gaussian", 500)
    found = suggest_terms(data[["a", "b"]], 0.1 * data.a * data.b, data.a * data.b / 10)
    assert found.p.min() > 0.9


def test_a_table_of_counts_tells_which_class_is_predicted():
    cells = pd.DataFrame({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "risk": 0.1})
    counts = pd.concat([cells.assign(y="claim", n=[14, 6, 6, 14]), cells.assign(y="none", n=90)])
    table = actual_vs_expected(counts, "y", "risk", pair=("a", "b"), frequency="n")
    assert table.actual.tolist() == [14, 6, 6, 14]
    assert table.rows.tolist() == [104, 96, 96, 104]


def test_the_notes_tell_of_dropped_rows_and_of_a_wrong_level():
    data = book("poisson", 1000, effect=0)
    assert suggest_terms(data, "y", "mean").attrs == {"family": "poisson", "rows": 1000, "notes": ""}
    data["mean"] = 2 * data["mean"][3:]
    assert suggest_terms(data, "y", "mean").attrs["notes"].splitlines() == [
        "Rows dropped for lack of a prediction or a value of 'y': 3.",
        f"The mean of 'y' is {data.y[3:].mean():.4g}, but {data['mean'].mean():.4g} is predicted. Check that "
        "the predictions are means, with any exposure included.",
    ]


@pytest.fixture
def cohort(tmp_path):
    """The fileset, its people, and their calls. s3 and s7 interact, and half of the SNPs are rare."""
    bed_reader = pytest.importorskip("bed_reader")
    rng = np.random.default_rng(7)
    calls = rng.binomial(2, np.repeat([0.4, 0.03], 30), (1500, 60))
    risk = rng.normal(-1, 1, len(calls))
    ill = draw("binomial", risk + 1.2 * (calls[:, 3] - 0.8) * (calls[:, 7] - 0.8), rng)
    calls[rng.random(calls.shape) < 0.02] = -127
    people = pd.DataFrame({"FID": "f", "IID": [f"{at:04}" for at in range(len(calls))], "risk": expit(risk)})
    names = {"fid": people.FID, "iid": people.IID, "pheno": ill + 1, "sid": [f"s{at}" for at in range(60)]}
    bed_reader.to_bed(tmp_path / "study.bed", calls.astype(np.int8), names)
    return tmp_path / "study.bed", people.assign(ill=ill), calls


@pytest.fixture
def short_list(monkeypatch):
    """Leave the scan less room, for columns too, and spare hundreds of refits."""
    monkeypatch.setattr("interplay._scan.suggestions.SHORTLIST", 20)


def test_the_scan_of_a_fileset_finds_the_pair_on_top_of_covariates(cohort, short_list):
    bed, people, calls = cohort
    found = suggest_terms(bed, "phenotype", people.risk.to_numpy())
    assert found[found.q <= 0.05].dropna()[["a", "b"]].to_numpy().tolist() == [["s3", "s7"]]
    called = (calls[:, [3, 7]] >= 0).all(axis=1)
    (a, b), people, law = calls[called][:, [3, 7]].T, people[called], LAWS["binomial"]
    null, full = (
        sm.GLM(people.ill, design, law, offset=law.link(people.risk)).fit().deviance
        for design in (dummies(a, b), dummies(3 * a + b))
    )
    assert pair_of(found, "s3", "s7").deviance == pytest.approx(null - full, rel=0.03)


def test_predictions_are_matched_to_people_by_their_ids(cohort):
    bed, people, _ = cohort
    some, path = people[100:].sample(frac=1, random_state=0), bed.with_name("risk.txt")
    some[["FID", "IID", "risk"]].to_csv(path, sep=" ", index=False)
    cells = partial(actual_vs_expected, target="phenotype", pair=("s3", "s7"))
    in_order = cells(bed, prediction=people.risk.where(people.index >= 100).to_numpy())
    for matched in (
        cells(bed, prediction=some.set_index("IID").risk),
        cells(bed, prediction=some.set_index(["FID", "IID"]).risk),
        cells(read_plink(bed, phenotype=path), prediction="risk"),
    ):
        pd.testing.assert_frame_equal(matched, in_order)
    for prediction, message in [
        (people.risk[::-1], "shuffled index"),
        (people.set_index("FID").risk, "'f' occurs more than once"),
        (people.risk.add_prefix("x"), "No ID in the prediction's index"),
        ("risk", "Put the predictions in the phenotype file"),
    ]:
        with pytest.raises(InputError, match=message):
            cells(bed, prediction=prediction)


def test_frequencies_are_rows_and_the_scale_of_weights_is_nothing():
    data = book("poisson", 1500)
    times = np.arange(len(data)) % 3
    repeated = suggest_terms(data.loc[data.index.repeat(times)], "y", "mean")
    pd.testing.assert_frame_equal(suggest_terms(data, "y", "mean", frequency=times), repeated)
    small, large = (suggest_terms(data, "y", "mean", weight=times * scale) for scale in (1e-3, 1e6))
    pd.testing.assert_frame_equal(small, large)


def test_rows_without_a_prediction_are_dropped_and_labels_may_be_words():
    data = book("binomial", 1500)
    gappy = data.assign(mean=data["mean"].where(data.index >= 100), y=np.where(data.y, "case", "control"))
    pd.testing.assert_frame_equal(suggest_terms(gappy, "y", "mean"), suggest_terms(data[100:], "y", "mean"))


def test_the_scan_of_a_wide_table_finds_the_pair(short_list):
    data = book("binomial", 3000, effect=2)
    noise = pd.DataFrame(np.random.default_rng(3).integers(3, size=(len(data), 40))).add_prefix("n")
    found = suggest_terms(noise.join(data), "y", "mean").dropna()
    assert len(found) == 20
    assert found[found.q <= 0.05][["a", "b"]].to_numpy().tolist() == [["a", "b"]]


def test_cells_match_a_group_by_and_merge_by_their_miss():
    data = book("poisson")
    data.loc[:1, "a"] = 3
    cells = actual_vs_expected(data, "y", "mean", pair=("a", "b"), groups=2)
    sums = data.groupby(["a", "b"]).agg(rows=("y", "size"), actual=("y", "sum"), expected=("mean", "sum"))
    np.testing.assert_allclose(cells[list(sums)], sums)
    assert cells.thin.tolist() == (sums.expected < 5).tolist()
    assert cells[(cells.group == 2) & ~cells.thin][["a", "b"]].to_numpy().tolist() == [["1", "2"]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"family": "normal"}, "family is 'normal'"),
        ({"family": "gamma"}, "in column 'y' is 0"),
        ({"family": "binomial"}, "needs two classes"),
        ({"prediction": "meen"}, "Did you mean 'mean'"),
        ({"prediction": "y"}, "both the target and the prediction"),
        ({"prediction": [1.0, 2.0]}, "has 2 values"),
        ({"prediction": None}, "prediction is None"),
        ({"bins": "mdl"}, "spends the target"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(InputError, match=message):
        suggest_terms(book("poisson", 200), "y", **{"prediction": "mean"} | options)


@pytest.mark.parametrize(
    "ignore", [pd.Index(["0", "1"]), np.array(["0", "1"]), pd.Series([0, 1]), iter([0, 1]), [0, 1]]
)
def test_ignore_takes_what_analyze_takes(ignore):
    frame = pd.DataFrame(np.random.default_rng(0).integers(2, size=(40, 4)))
    assert suggest_terms(frame, "3", [0.5] * 40, ignore=ignore)["a"].tolist() == ["2"]
    assert set(suggest_terms(frame, "3", [0.5] * 40, ignore=0)["a"]) == {"1", "2"}


def totals(rng, effect):
    cells = pd.DataFrame(np.indices((4, 3, 3)).reshape(3, -1).T, columns=list("abc"))
    years = rng.uniform(200, 5000, 36)
    rate = 0.1 * (1 + (cells.a == 0)) * (1 + effect * ((cells.a == 0) & (cells.b == 2)))
    claims = rng.poisson(years * rate * rng.gamma(500, 1 / 500, 36))
    fit = sm.GLM(claims, dummies(cells.a, cells.b, cells.c), LAWS["poisson"], exposure=years).fit()
    return cells, claims, fit


def test_aggregated_counts_show_their_pair_no_more_surely_than_quasi_likelihood():
    cells, claims, fit = totals(np.random.default_rng(0), 0.6)
    best = suggest_terms(cells, claims, fit.fittedvalues, "poisson", nominal=True).iloc[0]
    design = dummies(cells.a * 3 + cells.b, cells.c)
    full = sm.GLM(claims, design, LAWS["poisson"], exposure=fit.fittedvalues).fit()
    ratio = (fit.deviance - full.deviance) / 6 / (full.pearson_chi2 / 22)
    assert (best.a, best.b) == ("a", "b")
    assert best.p >= f.sf(ratio, 6, 22)
    assert best.q < 0.001


def test_a_series_in_another_order_is_refused():
    table = book("poisson", 300)
    with pytest.raises(InputError, match="in another order"):
        suggest_terms(table.sort_values("a"), "y", table["mean"])
    shuffled = table.sort_values("a")
    assert len(suggest_terms(shuffled.drop(columns="mean"), "y", shuffled["mean"])) > 0


def test_a_single_columns_misses_have_intervals_and_a_picture():
    rng, level = np.random.default_rng(0), np.repeat(["a", "b", "c"], [400, 400, 6])
    data = pd.DataFrame({"level": level, "mean": 0.5, "person": np.arange(806) // 8})
    data["count"] = np.tile([0, 1], 403) * (level != "c")
    cells = actual_vs_expected(data, "count", "mean", "poisson", column="level")
    # Jeffreys's interval of a Poisson count.
    jeffreys = gamma.ppf([[0.025, 0.975]], [[200.5], [0.5]]) / [[200], [3]]
    np.testing.assert_allclose(cells.loc[0, ["low", "high"]].astype(float), jeffreys[0])
    assert cells.loc[2, ["ratio", "low", "high"]].tolist() == pytest.approx([0, 0, jeffreys[1, 1]])

    data["size"] = rng.normal(size=806) + rng.normal(size=101)[data["person"]]
    cells = actual_vs_expected(data[:800], "size", "mean", "gaussian", column="level", cluster_by="person")
    by_person = (data["size"] - 0.5).groupby(data["person"]).mean()[:50]
    np.testing.assert_allclose(
        cells.loc[0, ["low", "high"]].astype(float), ttest_1samp(by_person, 0).confidence_interval()
    )
    assert plot_actual_vs_expected(cells).get_suptitle() == "Actual against expected, by level"
    with pytest.raises(InputError, match="one name as column, or two names as pair"):
        actual_vs_expected(data, "size", "mean", pair="level")

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy.special import expit, logit, softmax

from interplay import InputError, InteractionClassifier, InteractionRegressor


def table(rows=4000, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({name: rng.choice(["p", "q", "r"], rows) for name in "abc"})
    X["b"] = np.where(rng.random(rows) < 0.3, X.a, X.b)
    X["u"], X["v"] = rng.normal(size=(2, rows))
    X[["s", "t", "w", "z"]] = rng.integers(0, 2, (rows, 4))
    return X, rng


def joint_terms(model):
    return set(model.terms_.query("order > 1")["columns"])


@pytest.fixture(scope="module")
def fitted():
    X, rng = table()
    truth = (X.a == "p") - 0.5 + 1.5 * ((X.a == "q") & (X.c == "r")) + X.u * (X.s - 0.5) * 2 + np.sin(2 * X.v)
    y = rng.random(len(X)) < expit(truth)
    return InteractionClassifier().fit(X, y), X, y, truth


def test_planted_terms_are_found_and_no_others(fitted):
    model, X, _, truth = fitted
    assert joint_terms(model) == {("a", "c"), ("u", "s")}
    assert np.abs(model.predict_proba(X)[:, 1] - expit(truth)).mean() < 0.05


@pytest.mark.thinned(3)
@pytest.mark.parametrize("seed", range(6))
def test_additive_data_gets_no_joint_term(seed):
    X, rng = table(1500, seed)
    mean = X.u - X.s + (X.a == "p") + (X.b == "q")
    assert not joint_terms(InteractionClassifier().fit(X, rng.random(len(X)) < expit(mean)))
    assert not joint_terms(InteractionRegressor().fit(X, mean + rng.normal(size=len(X))))
    overdispersed = rng.poisson(np.exp(mean / 2 + 1) * rng.gamma(1, size=len(X)))
    assert len(joint_terms(InteractionRegressor("poisson").fit(X, overdispersed))) <= 1


def test_a_pure_triple_is_found_by_the_scan_and_can_be_ruled_out():
    X, rng = table(1500)
    y = X.s ^ X.t ^ X.w ^ (rng.random(len(X)) < 0.2)
    assert joint_terms(InteractionClassifier().fit(X, y)) == {("s", "t", "w")}
    for options in ({"max_order": 2}, {"max_terms": 0}, {"forbid": [("w", "s")]}, {"forbid": "t"}):
        assert not joint_terms(InteractionClassifier(**options).fit(X, y))


def test_a_pure_triple_is_found_beside_a_strong_pair():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 2, (800, 6))
    y = 2 * (X[:, 1] ^ X[:, 4]) + (X[:, 0] ^ X[:, 2] ^ X[:, 5]) + rng.normal(0, 0.1, 800)
    assert joint_terms(InteractionRegressor().fit(X, y)) == {("x1", "x4"), ("x0", "x2", "x5")}


def test_an_empty_cell_of_two_measurements_takes_after_its_neighbours():
    X, rng = table(600)
    model = InteractionRegressor().fit(X[["u", "v"]], X.u * X.v + rng.normal(0, 0.1, 600))
    cells = model.term_table("u", "v")
    filled = cells.value.where(cells.rows > 0)
    assert cells.standard_error.notna().all()
    assert filled.isna().mean() > 0.1
    new = pd.DataFrame(rng.uniform(-1.5, 1.5, (2000, 2)), columns=["u", "v"])
    assert np.quantile(np.abs(model.predict(new) - new.u * new.v), 0.95) < 0.25


def test_a_term_of_four_columns_grows_from_a_smaller_one():
    X, rng = table(6000)
    signs = 2 * X[["s", "t", "w", "z"]] - 1
    y = signs.s * signs.t * (1 + signs.w + signs.w * signs.z) + rng.normal(size=len(X))
    assert ("s", "t", "w", "z") in joint_terms(InteractionRegressor().fit(X, y))


@pytest.mark.slow
def test_a_pure_pair_is_found_among_many_columns():
    rng = np.random.default_rng(1)
    X = rng.integers(0, 2, (600, 300))
    model = InteractionClassifier().fit(X, X[:, 7] ^ X[:, 250] ^ (rng.random(600) < 0.1))
    assert joint_terms(model) == {("x7", "x250")}


def test_contributions_add_up_to_the_prediction(fitted):
    model, X, _, _ = fitted
    parts = model.contributions(X)
    assert set(parts.columns) == {"(intercept)", *model.terms_.term}
    np.testing.assert_allclose(parts.sum(axis=1), logit(model.predict_proba(X)[:, 1]), atol=1e-9)
    np.testing.assert_allclose(model.terms_.importance, parts[model.terms_.term].abs().mean())
    cells = model.term_table("c", "a")
    np.testing.assert_array_equal(cells.value.loc[list(zip(X.a, X.c, strict=True))], parts["a \xd7 c"])
    assert cells.rows.tolist() == pd.crosstab(X.a, X.c).to_numpy().ravel().tolist()


def test_terms_are_centred(fitted):
    model, X, _, _ = fitted
    parts = model.contributions(X).drop(columns="(intercept)")
    np.testing.assert_allclose(parts.mean(), 0, atol=1e-9)
    for column in "ac":
        np.testing.assert_allclose(parts["a \xd7 c"].groupby(X[column]).mean(), 0, atol=1e-9)


def test_unseen_levels_and_combinations_add_nothing():
    X = pd.DataFrame([("tile", "brick"), ("tile", "wood"), ("slate", "brick")] * 40, columns=["roof", "wall"])
    model = InteractionClassifier(force=[("roof", "wall")]).fit(X, np.arange(120) % 3 == np.arange(120) % 2)
    new = pd.DataFrame({"wall": ["brick", "wood"], "roof": ["thatch", "slate"]})
    parts = model.contributions(new)
    assert parts["roof \xd7 wall"].tolist() == [0, 0]
    assert parts["roof"].tolist() == [0, model.term_table("roof").value["slate"]]


@pytest.mark.parametrize("family", ["gaussian", "poisson", "gamma"])
def test_with_many_rows_the_fit_and_its_errors_are_those_of_a_glm(family):
    X, rng = table(20_000)
    X = X[["a", "c"]].assign(years=rng.uniform(0.5, 2, len(X)))
    score = 0.5 * (X.a == "p") + 0.8 * ((X.a == "q") & (X.c == "r")) - 0.4 * (X.c == "p") + np.log(X.years)
    y, law = {
        "gaussian": (1000 * (score + rng.normal(size=len(X))), sm.families.Gaussian()),
        "poisson": (rng.poisson(np.exp(score)), sm.families.Poisson()),
        "gamma": (rng.gamma(2, np.exp(score) / 2), sm.families.Gamma(sm.families.links.Log())),
    }[family]
    offset = np.log(X.years) * (1000 if family == "gaussian" else 1)
    known = {"offset": offset} if family == "gaussian" else {"exposure": X.years}
    model = InteractionRegressor(family).fit(X[["a", "c"]], y, **known)
    glm = smf.glm("y ~ a * c", X.assign(y=y), family=law, offset=offset).fit()
    assert np.abs(model.predict(X, **known) - glm.fittedvalues).max() < 0.02 * glm.fittedvalues.std() * 3
    # The columns are independent, so a main effect is its level's mean score less the overall mean.
    design = glm.model.exog
    contrast = design[X.a == "p"].mean(axis=0) - design.mean(axis=0)
    error = np.sqrt(contrast @ glm.cov_params().to_numpy() @ contrast)
    assert model.term_table("a").standard_error["p"] == pytest.approx(error, rel=0.05)


def test_an_exposure_column_is_remembered_and_is_no_term():
    X, rng = table(2000)
    X["years"] = rng.uniform(0.1, 3, len(X))
    y = rng.poisson(X.years * (1 + X.s))
    named = InteractionRegressor("poisson").fit(X, y, exposure="years")
    given = InteractionRegressor("poisson").fit(X.drop(columns="years"), y, exposure=X.years)
    assert "years" not in set(named.terms_.term)
    np.testing.assert_allclose(named.predict(X), given.predict(X, exposure=X.years), rtol=1e-6)
    with pytest.raises(InputError, match="years"):
        named.predict(X.drop(columns="years"))


def test_several_classes():
    X, rng = table(3000)
    truth = np.column_stack([X.u, 2 * (X.s ^ X.t), X.a == "p"])
    y = np.array(["k", "l", "m"])[(truth + rng.gumbel(size=truth.shape)).argmax(axis=1)]
    model = InteractionClassifier().fit(X, y)
    assert joint_terms(model) == {("s", "t")}
    assert np.abs(model.predict_proba(X) - softmax(truth, axis=1)).mean() < 0.025
    scores = model.contributions(X).T.groupby(level="class").sum().T
    np.testing.assert_allclose(softmax(scores.to_numpy(), axis=1), model.predict_proba(X))
    assert model.term_table("s", "t").index.names == ["s", "t", "class"]


def test_frequencies_equal_repeated_rows():
    X, rng = table(500)
    y, counts = (X.s ^ X.t) + X.u + rng.normal(size=500), rng.integers(0, 4, 500)
    weighted = InteractionRegressor().fit(X, y, sample_weight=counts)
    repeated = InteractionRegressor().fit(X.loc[X.index.repeat(counts)], y.repeat(counts))
    np.testing.assert_allclose(weighted.predict(X), repeated.predict(X), atol=1e-6)


def test_weighted_means_of_groups_are_not_learned_by_heart():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(np.indices((6, 6, 6)).reshape(3, -1).T.astype(str), columns=list("abc"))
    rate, years = 0.1 * np.exp((X.a == "0") - 0.5 * (X.b == "1")), rng.uniform(200, 2000, len(X))
    model = InteractionRegressor("poisson").fit(X, rng.poisson(rate * years) / years, sample_weight=years)
    assert joint_terms(model) == set()
    assert np.abs(model.predict(X) / rate - 1).mean() < 0.03


def test_copied_rows_are_not_learned_by_heart():
    X, rng = table(500)
    y = (X.s ^ X.t) + X.u + rng.normal(size=500)
    assert joint_terms(InteractionRegressor().fit(pd.concat([X] * 3), np.tile(y, 3))) == {("s", "t")}


def test_constant_columns_or_a_constant_target_give_the_mean():
    X = pd.DataFrame({"same": [1] * 40, "varies": np.arange(40) % 3})
    assert InteractionRegressor().fit(X, np.full(40, 7.0)).predict(X) == pytest.approx(7)
    model = InteractionClassifier().fit(X[["same"]], np.arange(40) < 10)
    assert model.terms_.empty
    assert model.predict_proba(X)[:, 1] == pytest.approx(0.25)


@pytest.mark.parametrize(
    ("options", "known", "message"),
    [
        ({"family": "cox"}, {}, "family"),
        ({"family": "poisson", "power": 1.5}, {}, "tweedie"),
        ({"family": "tweedie", "power": 2}, {}, "between 1"),
        ({"monotone": ["u"]}, {}, "dictionary"),
        ({"monotone": {"u": "up"}}, {}, "1 for rising"),
        ({"monotone": {"a": 1}}, {}, "no order"),
        ({"monotone": {"nope": 1}}, {}, "nope"),
        ({"base": {"a": "x"}}, {}, "no level of it"),
        ({"bands": 1}, {}, "bands"),
        ({"n_jobs": 0}, {}, "n_jobs"),
        ({"family": "poisson"}, {"offset": np.linspace(1, 365, 100)}, "give it as exposure"),
        ({"family": "gamma"}, {}, "above zero"),
        ({"max_order": 5}, {}, "max_order"),
        ({"force": ("a", "b")}, {}, "For one term"),
        ({"force": [("a", "nope")]}, {}, "nope"),
        ({"force": [("a", "b")], "forbid": ["a"]}, {}, "rules it out"),
        ({}, {"exposure": 2.0}, "poisson or gamma"),
        ({"family": "poisson"}, {"exposure": "s"}, "has an exposure of zero"),
        ({}, {"offset": [1, 2]}, "has 2 values, but the table has 100 rows"),
    ],
)
def test_bad_options_name_their_cause(options, known, message):
    X, _ = table(100)
    with pytest.raises(InputError, match=message):
        InteractionRegressor(**options).fit(X, X.t, **known)


def test_a_pair_is_found_in_a_few_aggregated_cells():
    X = pd.DataFrame(np.indices((4, 3, 3)).reshape(3, -1).T.astype(str), columns=list("abc"))
    claims = np.random.default_rng(0).poisson(2000 * (1 + (X.c == "0")) * (1 + ((X.a == "0") & (X.b == "2"))))
    assert joint_terms(InteractionRegressor("poisson").fit(X, claims)) == {("a", "b")}


def test_slips_that_would_spoil_a_model_in_silence_are_named(tmp_path):
    X, _ = table(100)
    model = InteractionRegressor("poisson").fit(X, X.t, exposure=1 + X.s)
    with pytest.raises(InputError, match="Give exposure"):
        model.to_html(tmp_path / "model.html", X, X.t)
    for arguments, message in (((X, "t"), "the name 't'"), (("table.csv", X.t), "X is a file")):
        with pytest.raises(InputError, match=message):
            InteractionClassifier().fit(*arguments)

"""A row's copies say no more than the row does, unless the cells show them to be separate observations."""

import io
import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.metrics import log_loss
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils.class_weight import compute_sample_weight

import interplay
from interplay import InteractionClassifier, InteractionRegressor, NaiveBayesClassifier, evaluation, probes
from interplay._cli.main import run
from interplay._data.prepare import prepare

ESTIMATORS = [
    InteractionClassifier(),
    InteractionRegressor(),
    NaiveBayesClassifier(),
    interplay.TreeAugmentedClassifier(),
    interplay.HintClassifier(max_columns=4),
    interplay.Discretizer(),
    interplay.Discretizer("joint"),
    interplay.InteractionSelector(),
    interplay.InteractionResolver(patience=2),
]


def answers(fitted, X):
    method = next(name for name in ("predict_proba", "transform", "predict") if hasattr(fitted, name))
    return pd.DataFrame(getattr(fitted, method)(X))


def noise(rows, seed=0, share=0.5):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(rng.normal(size=(rows, 5)), columns=list("abcde")).assign(y=rng.random(rows) < share)


def few_levels(rows, seed=0, columns="abc"):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.choice(list("pqr"), (rows, len(columns))), columns=list(columns))
    return table.assign(y=(rng.random(rows) < np.where(table.a == table.b, 0.8, 0.3)).astype(int))


def measured(rows, seed=0):
    table = noise(rows, seed)
    score = table.a + 1.5 * table.b * table.c
    return table.assign(y=(np.random.default_rng(seed + 1).logistic(size=rows) < score).astype(int))


def visits(seed=0, people=100, each=20, name="c{}".format, label=None):
    """Each person has a random label, and columns that vary little from visit to visit."""
    rng, rows = np.random.default_rng(seed), np.arange(people).repeat(each)
    table = noise(people, seed).iloc[rows].reset_index(drop=True)
    table[list("abcde")] += rng.normal(0, 0.05, (len(rows), 5))
    return table.assign(customer=[name(row) for row in rows], **({} if label is None else {"y": label[rows]}))


def split(table):
    return table.drop(columns="y"), table["y"]


def decisions(result):
    return result.warnings.query("kind == 'rows'")["message"].tolist()


def found(result):
    tests = [result.pairs["gain_q"], result.interactions["q"], result.columns["q"]]
    assert all(len(q) for q in tests)
    return sum(int((q <= 0.05).sum()) for q in tests)


@pytest.fixture
def evaluated(capsys, tmp_path):
    def call(table, *flags):
        table.to_csv(tmp_path / "table.csv", index=False)
        line = ["evaluate", str(tmp_path / "table.csv"), "--target", "y", "--format", "csv", "--folds", "3"]
        assert run([*line, *flags]) == 0
        return pd.read_csv(io.StringIO(capsys.readouterr().out)).set_index("model").iloc[:, 0]

    return call


COPIED = {
    "floats": noise(600),
    "a numeric target": few_levels(600).assign(y=np.random.default_rng(1).normal(size=600)),
    "many nominal columns": few_levels(600, columns="abcdefghijkl"),
    "few levels": few_levels(600, columns="abcd"),
    "rows that are close, and each once": few_levels(900, columns="abcdefg").drop_duplicates(list("abcdefg"))[
        :600
    ],
    "an identifier": few_levels(600).assign(ticket=[f"T{row}" for row in range(600)]),
}


@pytest.mark.thinned(4)
@pytest.mark.parametrize("name", COPIED)
@pytest.mark.parametrize("times", [2, 5])
def test_a_table_copied_by_a_join_says_what_the_table_does(name, times):
    table = COPIED[name]
    joined = pd.concat([table] * times, ignore_index=True).assign(line=np.arange(600 * times))
    expected, result = (
        interplay.analyze(table, "y"),
        interplay.analyze(joined.sample(frac=1, random_state=0), "y"),
    )
    assert (result.rows, decisions(expected)) == (600, [])
    assert f"The {600 * times:,} rows were read as 600 and their copies" in decisions(result)[0]
    pd.testing.assert_frame_equal(result.pairs, expected.pairs, rtol=1e-4, check_dtype=False)


def test_a_long_table_with_copies_is_not_cleared_by_its_sample():
    table = noise(30_000)[["a", "b", "y"]]
    assert interplay.analyze(pd.concat([table, table]), "y").rows == 30_000


def test_uneven_copies_and_oversampling_make_no_findings():
    false = 0
    for seed in range(5):
        rng, table = np.random.default_rng(seed), noise(600, seed, 0.1)
        joined = table.iloc[np.arange(600).repeat(rng.integers(1, 10, 600))]
        oversampled = pd.concat([table, table[table.y].sample(480, replace=True, random_state=seed)])
        for copied in (joined, oversampled):
            result = interplay.analyze(copied, "y")
            assert result.rows == 600
            false += found(result) > 0
    assert false <= 2


def test_copies_add_nothing_to_suggest_terms_or_to_a_probe():
    table, guess = measured(300), np.full(300, 0.5)
    copied = pd.concat([table] * 4)
    expected = interplay.suggest_terms(table, "y", guess)
    assert len(expected)
    pd.testing.assert_frame_equal(interplay.suggest_terms(copied, "y", guess.repeat(4)), expected)
    pd.testing.assert_frame_equal(probes.quality_gain(copied, "y"), probes.quality_gain(table, "y"))


def test_rows_that_differ_in_a_covariate_or_an_offset_are_no_copies():
    copied, extra = pd.concat([noise(100)] * 3, ignore_index=True), np.random.default_rng(0).normal(size=300)
    for option in ("covariates", "offset"):
        assert interplay.analyze(copied, "y", **{option: extra}).rows == 300


def test_a_pile_of_idle_rows_is_evidence_even_among_copies():
    table = noise(300).assign(**{name: lambda rows, name=name: rows[name].clip(0) for name in "abcde"})
    piled = pd.concat([table, pd.DataFrame(0.0, range(501), list("abcde")).assign(y=False)])
    assert interplay.analyze(piled, "y").rows == 801
    assert 780 < interplay.analyze(pd.concat([piled, table]), "y").rows < 820


def rule(rows):
    bits = pd.DataFrame(np.random.default_rng(0).integers(0, 2, (rows, 9)), columns=list("abcdefghi"))
    return bits.assign(y=bits.a ^ bits.b)


def products(rate):
    rng = np.random.default_rng(0)
    return noise(300).iloc[rng.integers(0, 300, 9000)].assign(y=rng.random(9000) < rate)


DESIGN = pd.DataFrame(itertools.product(range(5), range(6), range(4), range(2)), columns=list("abcy"))
SEPARATE = {
    "few levels": few_levels(3000),
    "more cells than rows": few_levels(1000, columns="abcdefg"),
    "an exact rule": rule(3000),
    "a threshold on whole numbers": rule(3000).assign(a=np.arange(3000) * 7 % 200).eval("y = a > 90"),
    "a balanced design": pd.concat([DESIGN] * 11),
    "products with many sales": products(0.5),
    "a rare event": products(0.005),
    "a few copies": pd.concat([noise(600), noise(600)[:30]]),
}


@pytest.mark.parametrize("name", SEPARATE)
def test_rows_that_coincide_by_chance_are_evidence(name):
    result = interplay.analyze(SEPARATE[name], "y")
    assert (result.rows, decisions(result)) == (len(SEPARATE[name]), [])


def test_no_public_table_is_mistaken_for_copies_or_people(shared_data):
    paths = [*shared_data.glob("*.csv.gz"), *shared_data.glob("numbers/*.csv.gz")]
    assert paths
    for path in paths:
        table = pd.read_csv(path)
        response = prepare(path, table.columns[-1]).response
        # Airfoil is a panel: each wind-tunnel run has its own thickness, and a row for each frequency.
        people = "thickness" if path.name == "airfoil.csv.gz" else None
        assert (path.name, response.rows, response.people) == (path.name, len(table), people)


def test_rounded_frequencies_are_no_copies():
    counts = few_levels(3000).value_counts().reset_index().eval("count = count * 10")
    assert interplay.analyze(counts, "y", frequency="count").rows == 30_000


def test_a_table_of_counts_may_number_its_lines():
    table = few_levels(3000)
    counts = table.value_counts().reset_index().reset_index(names="line")
    result = interplay.analyze(counts, "y", frequency="count")
    assert (result.rows, decisions(result)) == (3000, [])


@pytest.mark.thinned(3)
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_an_estimator_learns_from_copies_what_it_does_from_the_rows(estimator):
    X, y = split(measured(300))
    fitted = clone(estimator).fit(pd.concat([X] * 5), pd.concat([y] * 5))
    assert fitted.read_as_ == "300 rows, with their copies merged: worth 300 observations"
    pd.testing.assert_frame_equal(answers(fitted, X), answers(clone(estimator).fit(X, y), X))


WEIGHTS = {
    "fractions": lambda rng, y: rng.uniform(0.5, 1.5, len(y)),
    "survey": lambda rng, y: rng.integers(200, 3000, len(y)).astype(float),
    "small whole numbers": lambda rng, y: rng.integers(1, 4, len(y)).astype(float),
    "balanced": lambda rng, y: compute_sample_weight("balanced", y),
}


@pytest.mark.thinned(4)
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
@pytest.mark.parametrize("kind", WEIGHTS)
@pytest.mark.parametrize("make", [measured, few_levels])
def test_the_scale_of_the_weights_changes_nothing(estimator, kind, make):
    X, y = split(make(200))
    weights = WEIGHTS[kind](np.random.default_rng(0), y)
    expected = answers(clone(estimator).fit(X, y, sample_weight=weights), X)
    for scale in (1e-4, 1e4):
        scaled = answers(clone(estimator).fit(X, y, sample_weight=weights * scale), X)
        pd.testing.assert_frame_equal(scaled, expected, rtol=0, atol=1e-6)


@pytest.mark.thinned(3)
@pytest.mark.parametrize("kind", ["fractions", "survey", "small whole numbers"])
@pytest.mark.parametrize("estimator", [InteractionClassifier(), NaiveBayesClassifier()], ids=repr)
def test_weights_that_say_nothing_cost_little(estimator, kind):
    (X, y), (new, truth) = split(measured(1000)), split(measured(4000, 7))
    weights = WEIGHTS[kind](np.random.default_rng(0), y) * 1000
    plain, weighted = (
        log_loss(truth, clone(estimator).fit(X, y, sample_weight=own).predict_proba(new))
        for own in (None, weights)
    )
    assert weighted < 1.06 * plain


@pytest.mark.thinned(3)
@pytest.mark.parametrize("estimator", [ESTIMATORS[0], *ESTIMATORS[2:5]], ids=repr)
@pytest.mark.parametrize("classes", [2, 3])
def test_class_weights_and_oversampling_only_multiply_the_odds(estimator, classes, tmp_path):
    X, y = split(noise(600, share=0.1))
    y = y * (1 + (X["a"] > 0)) if classes == 3 else y
    odds = clone(estimator).fit(X, y).predict_proba(X) * [1, 9, 9][:classes]
    rows = np.arange(600).repeat(np.where(y, 9, 1))
    weighted = clone(estimator).fit(X, y, sample_weight=np.where(y, 0.9, 0.1))
    interplay.save(weighted, tmp_path / "model.json")
    for fitted in (interplay.load(tmp_path / "model.json"), clone(estimator).fit(X.iloc[rows], y[rows])):
        np.testing.assert_allclose(fitted.predict_proba(X), odds / odds.sum(axis=1)[:, None], atol=1e-6)


@pytest.mark.thinned(3)
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
@pytest.mark.parametrize("table", [few_levels(6000), few_levels(1500, columns="abcde"), rule(1000)], ids=len)
def test_an_aggregated_table_equals_its_rows_at_any_scale(estimator, table):
    counts = table.value_counts().reset_index()
    (X, y), weights = split(counts.drop(columns="count")), counts["count"]
    expected = answers(clone(estimator).fit(*split(table)), X)
    for scale in (1, 1e-4, 1e4):
        fitted = clone(estimator).fit(X, y, sample_weight=weights * scale)
        assert fitted.read_as_.endswith(f"worth {len(table):,} observations")
        pd.testing.assert_frame_equal(answers(fitted, X), expected, rtol=0, atol=1e-6)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_the_order_of_weighted_rows_changes_nothing(estimator):
    X, y = split(few_levels(300))
    weights = np.random.default_rng(0).uniform(0.5, 3, 300)
    forward = clone(estimator).fit(X, y, sample_weight=weights)
    backward = clone(estimator).fit(X[::-1], y[::-1], sample_weight=weights[::-1])
    pd.testing.assert_frame_equal(answers(backward, X), answers(forward, X), rtol=0, atol=1e-6)


PEOPLE = {
    "text": {},
    "whole numbers": {"name": int},
    "scattered numbers": {"name": lambda row: row * 7919 % 100_003},
    "three visits": {"people": 400, "each": 3},
    "a numeric target": {"label": np.random.default_rng(5).normal(size=100)},
}


@pytest.mark.thinned(9)
@pytest.mark.parametrize("form", PEOPLE)
def test_a_column_that_names_people_clusters_their_rows(form):
    table = visits(**PEOPLE[form])
    result = interplay.analyze(table, "y")
    assert f"'customer' seems to name {table['customer'].nunique()} people" in decisions(result)[0]
    assert (result.rows, found(result), set(result.pairs["rows"])) == (len(table), 0, {len(table)})
    as_rows = interplay.analyze(table, "y", ignore=["customer"], cluster_by=np.arange(len(table)))
    assert found(as_rows) >= 3


@pytest.mark.slow
def test_given_clusters_make_few_false_findings_and_keep_a_true_one():
    assert (
        sum(found(interplay.analyze(visits(seed), "y", cluster_by="customer")) > 0 for seed in range(10)) <= 2
    )
    table, rng = visits(), np.random.default_rng(1)
    table["u"], table["v"] = rng.integers(0, 2, (2, len(table)))
    table["y"] = (table.y * 1.0 + 0.5 * (table.u ^ table.v) + rng.normal(0, 0.5, len(table))) > 0.75
    pairs = interplay.analyze(table, "y", cluster_by="customer").pairs.query("kind != 'none'")
    assert pairs[["a", "b"]].to_numpy().tolist() == [["u", "v"]]


def test_a_label_that_no_other_column_follows_stays_a_column():
    table = visits().assign(**{name: noise(2000, 3)[name] for name in "abcde"})
    assert interplay.analyze(table, "y").columns.set_index("name")["information"].idxmax() == "customer"
    X, y = split(table)
    fitted = InteractionClassifier().fit(X, y)
    assert fitted.score(X, y) == 1
    assert fitted.predict_proba(X.assign(customer="new")).std(axis=0).max() < 0.1


@pytest.mark.thinned(2)
@pytest.mark.parametrize("estimator", [InteractionClassifier(), NaiveBayesClassifier()], ids=repr)
def test_a_model_does_not_learn_people_by_heart(estimator):
    (X, y), (new, truth) = split(visits()), split(visits(1, 1000, 1, "new{}".format))
    with pytest.warns(UserWarning, match="'customer' seems to name people"):
        fitted = clone(estimator).fit(X, y)
    assert fitted.read_as_.startswith("2,000 rows, in 100 clusters by 'customer': worth 10")
    assert log_loss(truth, fitted.predict_proba(new)) < 0.8
    assert clone(estimator).set_params(nominal=["customer"]).fit(X, y).score(X, y) > 0.9


def test_scattered_numbers_that_name_people_are_not_learned_as_codes():
    X, y = split(visits(**PEOPLE["scattered numbers"]))
    fitted = InteractionClassifier().fit(X, y)
    assert fitted.read_as_.startswith("2,000 rows, in 100 clusters by 'customer': worth 10")
    assert fitted.score(X, y) < 0.8


def oversampled():
    table = noise(600, share=0.1)
    return pd.concat([table, *[table[table.y]] * 8], ignore_index=True)


LEAKY = {
    "a join": pd.concat([noise(300)] * 5, ignore_index=True),
    "oversampling": oversampled(),
    "people": visits(),
}


@pytest.mark.thinned(3)
@pytest.mark.parametrize("name", LEAKY)
def test_what_belongs_together_shares_a_fold(name, evaluated):
    assert evaluated(LEAKY[name], "--model", "additive,naive-bayes,resolved").min() > 0.65
    X, y = split(LEAKY[name])
    numbers = X.assign(customer=pd.factorize(X["customer"])[0] / 1000) if "customer" in X else X
    scores = evaluation.compare({"nearest": KNeighborsClassifier(1)}, numbers, y, cv=3)
    assert scores["error_rate"][0] > 0.3


def test_evaluate_takes_clusters_and_sampling_weights(evaluated):
    table = visits().assign(w=1e6)
    table["y"] = table["y"] ^ (np.arange(2000) % 5 == 0)  # Now no column could be seen to name people.
    flags = "--model", "additive", "--max-order", "1", "--weight", "w"
    assert evaluated(table, *flags, "--ignore", "customer")["additive"] < 0.62
    assert evaluated(table, *flags, "--cluster-by", "customer")["additive"] > 0.67


@pytest.mark.slow
def test_a_models_report_is_scored_on_new_rows(tmp_path):
    X, y = split(pd.concat([measured(200)] * 5, ignore_index=True))
    fitted = InteractionClassifier(max_order=1).fit(X, y)
    for rows in (200, 1000):
        fitted.to_html(tmp_path / f"{rows}.html", X[:rows], y[:rows], folds=2)
    assert (tmp_path / "200.html").read_bytes() == (tmp_path / "1000.html").read_bytes()


def test_compare_deals_the_cases_of_an_aggregated_table():
    table = few_levels(6000)
    counts = table.value_counts().reset_index()
    models = {"joined": make_pipeline(interplay.Discretizer(), NaiveBayesClassifier([("a", "b")]))}
    expected = evaluation.compare(models, *split(table), cv=3)["kl"]
    scores = evaluation.compare(
        models, *split(counts.drop(columns="count")), cv=3, sample_weight=counts["count"]
    )
    np.testing.assert_allclose(scores["kl"], expected, rtol=0.01)


def test_the_spread_of_a_prediction_ignores_copies_and_the_scale_of_weights():
    X, y = split(measured(100))
    spreads = [
        evaluation.prediction_spread(NaiveBayesClassifier(bins=2), *given, X[:3], resamples=10, **options)[
            "std"
        ]
        for given, options in [
            ((X, y), {}),
            ((X, y), {"sample_weight": np.full(100, 1000)}),
            ((pd.concat([X] * 5), pd.concat([y] * 5)), {}),
        ]
    ]
    assert spreads[0].min() > 0.01
    np.testing.assert_allclose(spreads[1:], [spreads[0]] * 2, rtol=1e-6)


def test_like_rows_with_names_of_their_own_are_no_copies():
    twice = pd.concat([noise(100)] * 2, ignore_index=True)
    assert prepare(twice.assign(name=[f"Member {row}" for row in range(200)]), "y").response.rows == 200
    assert prepare(twice.assign(name=[f"Member {row % 100}" for row in range(200)]), "y").response.rows == 100
    assert prepare(twice.assign(row=range(200)), "y", nominal="row").response.rows == 100

import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import CategoricalNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from interplay import InputError, InteractionResolver, NaiveBayesClassifier
from interplay._models.resolver.folds import FOLDS, inner_folds

REDUCTIONS = ["min-error", "min-complexity", "tree", None]
STRATEGIES = ["interaction-gain", "quality-gain", "all-significant", "fssj", "bsej"]


class RefittedBayes(NaiveBayesClassifier):
    """The resolver does not know a subclass's scores, so it must refit this one."""


class LabelsOnly(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.model_ = LogisticRegression().fit(X, y)
        return self

    def predict(self, X):
        return self.model_.predict(X)


def resolved(**options):
    return make_pipeline(InteractionResolver(**options), NaiveBayesClassifier())


def grid(copies, **levels):
    rows = itertools.product(*map(range, levels.values()))
    return pd.DataFrame(list(rows) * copies, columns=list(levels))


def xor():
    X = grid(20, a=2, b=2, noise=3)
    return X, X["a"] ^ X["b"]


def mixed(rows=600, seed=0):
    """The log odds are a sum: the XOR of `a` and `b`, and `c`, which has a twin."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.integers(0, [2, 2, 2, 3], (rows, 4)), columns=["a", "b", "c", "noise"])
    odds = 3 * (X["a"] ^ X["b"]) + 3 * X["c"] - 3
    return X.assign(twin=X["c"]), (rng.logistic(size=rows) < odds).astype(int)


def ragged(rows=300):
    """Three classes, gaps, and combinations so rare that some folds never learn them."""
    rng = np.random.default_rng(1)
    a, b, c = rng.geometric(0.4, (3, rows))
    y = np.where(rng.random(rows) < 0.2, rng.integers(0, 3, rows), (a + b) % 2 + (c > 1))
    X = pd.DataFrame({"a": a, "b": b, "c": c, "near": c + (rng.random(rows) < 0.2)}).astype(str)
    return X.mask(rng.random(X.shape) < 0.03), y


@pytest.mark.parametrize("reduction", REDUCTIONS)
def test_xor_is_resolved(reduction):
    X, y = xor()
    model = resolved(reduction=reduction).fit(X, y)
    assert model[0].joins_ == [("a", "b")]
    assert model[0].transform(X)["a & b"].nunique() == (2 if reduction in REDUCTIONS[:2] else 4)
    assert model.score(X, y) == 1


@pytest.mark.parametrize(
    ("resolve", "joins"),
    [("redundancy", [("c", "twin")]), ("synergy", [("a", "b")]), ("both", [("a", "b"), ("c", "twin")])],
)
def test_each_kind_finds_its_own_pair(resolve, joins):
    history = InteractionResolver(resolve=resolve).fit(*mixed()).history_
    first = history[: len(joins)].query("accepted")
    assert list(zip(first["a"], first["b"], strict=True)) == joins
    assert set(history["kind"]) == ({"redundancy", "synergy"} if resolve == "both" else {resolve})


def test_copies_of_a_column_vote_once():
    X, y = mixed()
    copies = pd.DataFrame(dict.fromkeys(["one", "two", "three"], X["c"]))
    alone = NaiveBayesClassifier().fit(X[["c"]], y).predict_proba(X[["c"]])
    np.testing.assert_allclose(resolved().fit(copies, y).predict_proba(copies), alone)


@pytest.mark.thinned(3)
@pytest.mark.parametrize(
    ("options", "bayes"),
    [({}, {}), ({"reduction": None}, {"m": 0.5}), ({"strategy": "bsej", "resolve": "redundancy"}, {})],
    ids=str,
)
def test_scores_from_counts_are_those_of_a_refit(options, bayes):
    X, y = ragged()
    weights = np.random.default_rng(0).integers(1, 4, len(y))
    counted, refitted = (
        InteractionResolver(model(**bayes), nominal=True, **options).fit(X, y, weights).history_
        for model in (NaiveBayesClassifier, RefittedBayes)
    )
    assert len(counted) > 1
    pd.testing.assert_frame_equal(counted, refitted, atol=1e-7, rtol=0)


def test_a_gain_and_its_error_are_those_of_a_cross_validation_by_hand():
    X, y = mixed()
    resolver = InteractionResolver(resolve="synergy", reduction=None)
    folds = inner_folds(*resolver._read(X, y, None), range(5), seed=0)
    rows = pd.DataFrame(folds.codes).assign(y=folds.labels)
    rows["ab"] = 10 * rows[0] + rows[1]

    def losses(columns):
        for fold in range(FOLDS):
            learn = rows.loc[rows.index.repeat(folds.learning[fold].astype(int))]
            here = folds.held_fold == fold
            held = rows.loc[folds.held_row[here].repeat(folds.held_weight[here].astype(int))]
            assert len(learn) + len(held) == len(y)
            prior = learn["y"].value_counts(normalize=True).sort_index().to_numpy()
            odds = np.tile(prior, (len(held), 1))
            for column in columns:
                counts = pd.crosstab(learn[column], learn["y"]).loc[held[column]].to_numpy()
                odds *= (counts + 2 * prior) / (counts.sum(axis=1, keepdims=True) + 2) / prior
            yield from np.log(1.00001 / (odds[range(len(held)), held["y"]] / odds.sum(axis=1) + 1e-5))

    before, after = (np.array(list(losses(columns))) for columns in (range(5), ["ab", 2, 3, 4]))
    first = resolver.fit(X, y).history_.iloc[0]
    assert (first["action"], first["a"], first["b"], first["levels"]) == ("join", "a", "b", 4)
    assert first[["kl", "quality_gain", "standard_error"]].tolist() == pytest.approx(
        [after.mean(), (before - after).mean(), (before - after).std() / np.sqrt(len(y))], abs=1e-8
    )


@pytest.mark.parametrize("reduction", REDUCTIONS)
def test_a_reduction_is_not_judged_on_the_rows_that_made_it(reduction):
    rng = np.random.default_rng(0)
    X, y = pd.DataFrame(rng.integers(0, 12, (300, 6))).add_prefix("x"), rng.integers(0, 2, 300)
    history = InteractionResolver(reduction=reduction, nominal=True).fit(X, y).history_
    assert history["kl"].min() > 0.65  # Judged on its own rows, a join of noise scores about 0.5.


def test_a_tree_takes_many_classes_without_a_warning():
    X = grid(10, a=22).eval("twin = a")
    assert InteractionResolver(reduction="tree", nominal=True).fit(X, X["a"] % 19).history_["levels"][0] == 8


def test_the_search_stops_after_consecutive_failures():
    rng = np.random.default_rng(0)
    X, y = pd.DataFrame(rng.integers(0, 4, (300, 14))).add_prefix("x"), rng.integers(0, 2, 300)
    history = InteractionResolver(resolve="synergy", patience=3).fit(X, y).history_
    outcomes = "".join(history["accepted"].map({True: "+", False: "-"}))
    assert "-+" in outcomes  # A success wipes out the failures before it.
    assert outcomes.index("---") == len(outcomes) - 3
    assert history["adjusted_gain"].is_monotonic_decreasing


def test_gains_within_their_standard_error_can_be_refused():
    loose, strict = (
        pd.concat([InteractionResolver(accept=own).fit(*mixed(seed=seed)).history_ for seed in range(5)])
        for own in ("better", "significant")
    )
    assert loose["accepted"].equals(loose["quality_gain"] > 0)
    assert strict["accepted"].equals(strict["quality_gain"] > strict["standard_error"])
    assert ((strict["quality_gain"] > 0) & ~strict["accepted"]).any()


@pytest.mark.parametrize("reduction", REDUCTIONS[:2])
def test_the_context_keeps_what_a_partner_needs(reduction):
    X = grid(20, a=4, b=2, c=4)
    y = np.where(X["a"] // 2 == X["c"], 2, X["a"] % 2 ^ X["b"])  # One bit of `a` works with each partner.
    assert resolved(reduction=reduction).fit(X, y).score(X, y) == 1
    assert resolved(reduction=reduction, context=False).fit(X, y).score(X, y) < 0.9


def test_resolving_a_redundancy_keeps_a_weaker_synergy():
    X = grid(30, a=6, b=3)
    X["twin"] = X["a"] // 3
    y = np.where(X["twin"] == 1, 1 + (X["a"] % 3 == X["b"]), 0)
    noisy = np.where(np.random.default_rng(0).random(len(y)) < 0.1, (y + 1) % 3, y)
    model = resolved().fit(X, noisy)
    assert model[0].history_.query("accepted")["kind"].tolist() == ["redundancy", "synergy"]
    assert model.score(X, y) == 1
    assert resolved(context=False).fit(X, noisy).score(X, y) < 0.9


@pytest.mark.parametrize("reduction", REDUCTIONS)
def test_a_weak_redundancy_does_not_erase_a_strong_synergy(reduction):
    for seed in range(4):
        X, y = mixed(300, seed)
        joins = InteractionResolver(reduction=reduction).fit(X, y).history_.query("accepted")
        assert ("a", "b") in zip(joins["a"][:2], joins["b"][:2], strict=True)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_every_strategy_beats_plain_naive_bayes_on_new_rows(strategy):
    (X, y), (new, truth) = two_bands(0), two_bands(1)
    plain = log_loss(truth, NaiveBayesClassifier().fit(X, y).predict_proba(new))
    assert log_loss(truth, resolved(strategy=strategy).fit(X, y).predict_proba(new)) < plain - 0.05


def two_bands(seed):
    """Each of `a` and `b` tells something alone, so that a forward search can start."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.integers(0, 3, (800, 3)), columns=["a", "b", "noise"])
    return X, np.isin(X["a"] + X["b"], [0, 3, 4]) ^ (rng.random(800) < 0.05)


@pytest.mark.parametrize(("strategy", "actions"), [("fssj", ["add", "join"]), ("bsej", ["join", "drop"])])
def test_pazzanis_searches_leave_out_noise(strategy, actions):
    X, y = two_bands(0)
    X["noise"] = np.random.default_rng(1).integers(0, 40, len(X))
    resolver = InteractionResolver(strategy=strategy, reduction=None, nominal=True).fit(X, y)
    assert resolver.get_feature_names_out().tolist() == ["a & b"]
    assert resolver.history_.query("accepted")["action"].tolist() == actions


def test_the_strategies_by_quality_gain_start_with_the_most_useful_pair():
    X, y = mixed(2000)
    X = X.assign(c=2 * X["c"] + (y & (X["noise"] > 0)))
    X["twin"] = X["c"]  # They share much, but seldom err, so counting them twice costs little.
    assert InteractionResolver().fit(X, y).history_.loc[0, "kind"] == "redundancy"
    for strategy in ("quality-gain", "all-significant"):
        history = InteractionResolver(strategy=strategy).fit(X, y).history_
        assert history.loc[0, ["a", "b"]].tolist() == ["a", "b"]


def test_significant_pairs_do_not_chain_into_one_huge_join():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 400)
    shared = y + rng.normal(size=400)
    X = pd.DataFrame(shared[:, None] + rng.normal(size=(400, 8))).add_prefix("x")
    history = InteractionResolver(reduction=None, strategy="all-significant", bins=4).fit(X, y).history_
    larger = history[(history["a"] + history["b"]).str.contains("&")]
    assert history.drop(larger.index)["accepted"].all()
    assert larger["accepted"].equals(larger["quality_gain"] > larger["standard_error"])
    assert not larger["accepted"].all()


@pytest.mark.parametrize(
    "classifier",
    [LogisticRegression(), LinearSVC(), make_pipeline(LogisticRegression()), LabelsOnly()],
    ids=lambda model: type(model).__name__,
)
def test_a_linear_classifier_learns_xor(classifier):
    X, y = xor()
    model = make_pipeline(InteractionResolver(classifier, encode="onehot"), classifier).fit(X, y)
    assert model[0].joins_ == [("a", "b")]
    assert (model.predict(X) == y).all()


@pytest.mark.parametrize("classifier", [LinearSVC(), CategoricalNB(), KNeighborsClassifier()], ids=repr)
def test_any_classifier_copes_with_rare_levels_and_a_class_of_one_row(classifier):
    X, y = ragged(150)
    y[0] = 3
    history = InteractionResolver(classifier, patience=1, nominal=True).fit(X, y).history_
    assert len(history)
    assert np.isfinite(history["kl"]).all()


def test_an_array_stays_nominal_on_its_way_to_our_classifier():
    X = grid(10, a=7, b=7)
    y = np.random.default_rng(0).integers(0, 2, (7, 7))[X["a"], X["b"]]
    assert resolved(reduction=None).fit(X.to_numpy(), y).score(X.to_numpy(), y) == 1


def test_columns_and_levels_have_readable_names():
    X = pd.DataFrame({"roof": ["tile", "tile", "slate", "slate"] * 20, "wall": ["brick", "wood"] * 40})
    X.index += 100
    y = (X["roof"] == "tile") ^ (X["wall"] == "wood")
    output = InteractionResolver(reduction=None).fit_transform(X, y)
    assert output["roof & wall"].astype(str).to_dict() == (X["roof"] + " & " + X["wall"]).to_dict()
    flags = InteractionResolver(encode="onehot").fit_transform(X, y)
    assert list(flags) == ["roof & wall=slate & brick (+1 more)", "roof & wall=slate & wood (+1 more)"]
    assert flags.iloc[:, 0].equals((~y).astype(float))


@pytest.mark.parametrize("encode", ["category", "onehot"])
def test_generated_names_never_collide(encode):
    X = grid(10, a=2, b=2, c=2, d=2)
    y = X["a"] ^ X["b"]
    # The first two combinations would both be written "x & y & z".
    X["a"], X["b"] = X["a"].map({0: "x", 1: "x & y"}), X["b"].map({0: "y & z", 1: "z"})
    X.columns = ["a", "b", "a & b", "a & b (2)"]
    output = InteractionResolver(reduction=None, encode=encode).fit_transform(X, y)
    assert output.columns.is_unique
    if encode == "category":
        assert list(output) == ["a & b (3)", "a & b", "a & b (2)"]
        assert output["a & b (3)"].nunique() == 4
    else:
        assert output.shape[1] == 8


def test_a_level_spelt_like_the_missing_one_stays_apart():
    gap = InteractionResolver().fit_transform(pd.DataFrame({"a": [None, "x"] * 9}), [0, 1] * 9)["a"][0]
    X = pd.DataFrame({"a": [None, gap, "x"] * 10})
    assert InteractionResolver().fit_transform(X, [0, 1, 1] * 10)["a"].nunique() == 3


def test_a_repeated_name_is_refused():
    X, y = xor()
    with pytest.raises(ValueError, match="age"):
        InteractionResolver().fit(X.set_axis(["age", "age", "noise"], axis=1), y)


def test_an_unseen_level_leaves_its_partner_to_vote():
    cells = [("tile", "brick", 0), ("tile", "wood", 1), ("slate", "brick", 1)]
    table = pd.DataFrame(cells * 30 + cells[:1] * 60, columns=["roof", "wall", "y"])
    model = resolved(reduction=None).fit(table[["roof", "wall"]], table["y"])
    assert model[0].joins_ == [("roof", "wall")]
    new = pd.DataFrame({"roof": ["thatch", "slate", "thatch"], "wall": ["wood", "wood", "straw"]})
    probabilities = model.predict_proba(new)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert (probabilities[:2, 1] > 0.9).all()
    np.testing.assert_allclose(probabilities[2], [0.6, 0.4])


@pytest.mark.parametrize("labels", [(3, 7), (2.0, 10.0), ("ok", "bad"), (False, True)], ids=str)
def test_the_labels_spelling_changes_nothing(labels):
    X, y = xor()
    y = np.array(labels)[y]
    model = resolved().fit(X, y)
    assert model[0].history_.loc[0, "adjusted_gain"] == pytest.approx(1, abs=0.01)
    np.testing.assert_array_equal(model.predict(X[X.columns[::-1]]), y, strict=True)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_the_order_of_rows_and_columns_changes_nothing(strategy):
    X, y = mixed(400)
    shuffled = X.sample(frac=1, random_state=0).iloc[:, ::-1]
    one = InteractionResolver(strategy=strategy).fit(X, y)
    other = InteractionResolver(strategy=strategy).fit(shuffled, y[shuffled.index])
    pd.testing.assert_frame_equal(one.history_, other.history_)
    pd.testing.assert_frame_equal(one.transform(X), other.transform(X), check_like=True)


def test_a_join_may_have_more_than_255_levels():
    X = grid(10, a=20, b=20)
    y = np.random.default_rng(0).integers(0, 2, (20, 20))[X["a"], X["b"]]
    bayes = NaiveBayesClassifier(max_levels=400)
    model = make_pipeline(InteractionResolver(bayes, reduction=None, nominal=True), bayes).fit(X, y)
    assert model[0].transform(X)["a & b"].nunique() == 400
    assert model.score(X, y) == 1
    assert resolved(nominal=True).fit(X, y).score(X, y) == 1


def test_a_column_may_have_more_than_255_levels():
    X = grid(20, depot=300)
    output = InteractionResolver(nominal=True, max_levels=300).fit_transform(X, X["depot"] > 255)
    assert output["depot"].astype(str).tolist() == X["depot"].astype(str).tolist()


def test_a_table_without_a_usable_column_gives_the_prior():
    X = pd.DataFrame({"same": ["x"] * 8})
    np.testing.assert_allclose(resolved().fit(X, [0, 0, 0, 1] * 2).predict_proba(X)[0], [0.75, 0.25])


@pytest.mark.parametrize(
    "option",
    [
        {"resolve": "true"},
        {"reduction": "cartesian"},
        {"encode": None},
        {"strategy": ["fssj"]},
        {"accept": 0.05},
        {"context": "yes"},
        {"patience": 0},
        {"random_state": -1},
        {"m": -1},
        {"estimator": LogisticRegression},
        {"estimator": LinearRegression()},
        {"estimator": NaiveBayesClassifier([("a", "b")])},
    ],
    ids=str,
)
def test_a_bad_option_is_named(option):
    with pytest.raises(InputError, match=next(iter(option))):
        InteractionResolver(**option).fit(*xor())


def test_resolving_adult_cuts_the_loss_by_a_fifth(shared_data):
    table = pd.read_csv(shared_data / "adult.csv.gz")
    X, new, y, truth = train_test_split(table.iloc[:, :-1], table["income"], random_state=0)
    plain = log_loss(truth, NaiveBayesClassifier().fit(X, y).predict_proba(new))
    assert log_loss(truth, resolved().fit(X, y).predict_proba(new)) < 0.8 * plain

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold
from sklearn.naive_bayes import CategoricalNB

from interplay import InputError, NaiveBayesClassifier


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(0, 3, (2000, 4)), columns=list("abcd"))
    return X, (X["a"] * X["b"] + X["c"] * (rng.random(2000) < 0.6)) % 3


def test_relative_frequencies_agree_with_scikit_learn(table):
    X, y = table
    expected = CategoricalNB(alpha=1e-10).fit(X, y).predict_proba(X)
    np.testing.assert_allclose(NaiveBayesClassifier(m=0).fit(X, y).predict_proba(X), expected, atol=1e-9)


def test_m_estimate_by_hand():
    X = pd.DataFrame({"a": list("xxxyyyyy")})
    model = NaiveBayesClassifier(m=4).fit(X, [1, 1, 0, 0, 0, 0, 0, 0])
    assert model.predict_proba(X)[[0, -1], 1] == pytest.approx([3 / 7, 1 / 9])


@pytest.mark.thinned(3)
@pytest.mark.parametrize("groups", [["ab"], ["abc"], ["ab", "cd"], ["ab", "bc"], ["abcd"]])
def test_a_group_votes_as_its_joined_column(table, groups):
    X, y = table
    joined = X.drop(columns=list(set("".join(groups))))
    for group in groups:
        joined[group] = X[list(group)].astype(str).agg("-".join, axis=1)
    expected = NaiveBayesClassifier(max_levels=100).fit(joined, y).predict_proba(joined)
    found = NaiveBayesClassifier([tuple(group) for group in groups]).fit(X, y).predict_proba(X)
    np.testing.assert_allclose(found, expected)


def test_the_unseen_backs_off():
    X = pd.DataFrame({"roof": ["tile", "tile", "slate"] * 9, "wall": ["brick", "wood", "brick"] * 9})
    y = [0, 1, 1] * 8 + [1, 0, 0]
    new = pd.DataFrame({"roof": ["thatch", "slate"], "wall": ["brick", "wood"]})
    found = NaiveBayesClassifier([("roof", "wall")]).fit(X, y).predict_proba(new)
    wall_alone = NaiveBayesClassifier().fit(X[["wall"]], y).predict_proba(new[["wall"]])
    np.testing.assert_allclose(found[0], wall_alone[0])
    np.testing.assert_allclose(found[1], NaiveBayesClassifier().fit(X, y).predict_proba(new)[1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"m": -1}, "m cannot be -1"),
        ({"m": float("nan")}, "m cannot be nan"),
        ({"groups": ("a", "b")}, "list of tuples"),
        ({"groups": [("a", "z")]}, "no column 'z'"),
    ],
)
def test_bad_options_are_named(table, options, message):
    with pytest.raises(InputError, match=message):
        NaiveBayesClassifier(**options).fit(*table)


def test_a_huge_group_is_refused():
    X = np.random.default_rng(0).integers(0, 10, (200, 9))
    with pytest.raises(InputError, match="fewer columns"):
        NaiveBayesClassifier([range(9)]).fit(X, X[:, 0] % 2)


def test_adult_scores_as_in_the_thesis(shared_data):
    adult = pd.read_csv(shared_data / "adult.csv.gz")
    X, y = adult.iloc[:, :-1], pd.factorize(adult.iloc[:, -1])[0]
    right = np.zeros(len(y))
    for train, test in KFold(10, shuffle=True, random_state=0).split(X):
        probabilities = NaiveBayesClassifier().fit(X.iloc[train], y[train]).predict_proba(X.iloc[test])
        right[test] = probabilities[np.arange(len(test)), y[test]]
    assert np.mean(np.log(1 + 1e-5) - np.log(right + 1e-5)) == pytest.approx(0.416, abs=0.015)


def test_the_nomogram_reads_as_the_model_predicts(table):
    X, y = table
    model = NaiveBayesClassifier([("a", "b")]).fit(X, y)
    ax = model.plot_nomogram(2, against=1).axes[0]
    heights = {label.get_text(): label.get_position()[1] for label in ax.get_yticklabels()}

    def marks(name, reach):
        near = [text for text in ax.texts if abs(text.get_position()[1] - heights[name]) < reach]
        return {text.get_text().replace("\N{MINUS SIGN}", "-"): text.get_position()[0] for text in near}

    scale, row = marks("points", 10), pd.DataFrame({"a": [1], "b": [2], "c": [0], "d": [1]})
    places = [marks("a & b", 20)["1 & 2"], marks("c", 20)["0"], marks("d", 20)["1"]]
    total = np.interp(places, list(scale.values()), list(map(float, scale))).sum()
    totals, percents = marks("total", 2), marks("probability", 2)
    place = np.interp(total, list(map(float, totals)), list(totals.values()))
    xs, shares = np.array(sorted((x, float(text[:-1]) / 100) for text, x in percents.items())).T
    log_p = model.predict_log_proba(row)[0]
    assert np.interp(place, xs, np.log(shares / (1 - shares))) == pytest.approx(log_p[2] - log_p[1], abs=0.01)
    with pytest.raises(InputError, match="no class 9"):
        model.plot_nomogram(9)

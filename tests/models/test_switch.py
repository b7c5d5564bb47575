import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss

from interplay import InputError, NaiveBayesClassifier, SwitchClassifier, datasets


def regions(rows, seed):
    """In the regions b and d, three columns vote the other way, and x3 not at all."""
    rng = np.random.default_rng(seed)
    region, votes = rng.integers(0, 4, rows), rng.choice([-1, 1], (rows, 5))
    usual = votes[:, :4].sum(axis=1)
    score = np.where(region % 2, -votes[:, :3].sum(axis=1), usual)
    X = pd.DataFrame(votes).add_prefix("x").assign(region=np.take(list("abcd"), region))
    return X, rng.random(rows) < expit(score), expit(score)


@pytest.fixture(scope="module")
def switch():
    return SwitchClassifier().fit(*regions(2000, 0)[:2])


def test_the_worked_example_gets_the_thesis_structure_and_probabilities():
    example = datasets.worked_example("trigger")
    rows = example.data.loc[example.data.index.repeat(10)]
    model = SwitchClassifier(m=0).fit(rows[["A1", "A2", "A3"]], rows["C"])
    assert model.trigger_ == "A1"
    assert model.branches_.to_numpy().tolist() == [
        [("0",), 600, (), (("A2", "A3"),)],
        [("1",), 600, (), (("A2", "A3"),)],
        [("2", "3"), 1200, ("A1", "A2", "A3"), ()],
    ]
    in_thesis = [1, 0, 0, 1, 0, 1, 1, 0, 1 / 25, 1 / 7, 3 / 11, 3 / 5, 2 / 5, 8 / 11, 6 / 7, 24 / 25]
    np.testing.assert_allclose(model.predict_proba(example.X.drop_duplicates())[:, 0], in_thesis, atol=1e-9)


def test_a_trigger_that_turns_votes_is_found_and_beats_naive_bayes(switch):
    assert switch.trigger_ == "region"
    assert list(switch.branches_["levels"]) == [("a", "c"), ("b", "d")]
    assert ["x3" in branch for branch in switch.describe().split("b, d")] == [True, False]
    X, y, truth = regions(3000, 1)
    naive = NaiveBayesClassifier().fit(*regions(2000, 0)[:2])
    assert log_loss(y, switch.predict_proba(X)) < log_loss(y, truth) + 0.02
    assert log_loss(y, naive.predict_proba(X)) > log_loss(y, truth) + 0.15


def test_a_trigger_that_only_turns_on_a_join_is_found():
    rng = np.random.default_rng(0)
    X = (
        pd.DataFrame(rng.integers(0, 2, (1500, 4)))
        .add_prefix("x")
        .assign(t=rng.choice(list("abcdefghij"), 1500))
    )
    score = X["t"].isin(list("adei")) * (4 * (X["x0"] ^ X["x1"]) - 2) + X["x2"] - 0.5
    model = SwitchClassifier(max_branches=3).fit(X, rng.random(1500) < expit(score))
    assert model.trigger_ == "t"
    assert model.branches_[["levels", "joins"]].to_numpy().tolist() == [
        [tuple("adei"), (("x0", "x1"),)],
        [tuple("bcfghj"), ()],
    ]


@pytest.mark.parametrize("seed", range(3))
def test_independent_votes_get_no_switch(seed):
    rng = np.random.default_rng(seed)
    y = rng.integers(0, 2, 600)
    X = rng.integers(0, 3, (600, 8)) + y[:, None] * (np.arange(8) < 4) * (rng.random((600, 8)) < 0.7)
    model = SwitchClassifier(nominal=True).fit(X, y)
    assert model.trigger_ is None
    assert model.describe().startswith("no switch\n  all (600 rows)\n    x0\n    x1\n    x2\n    x3")


def test_only_the_given_trigger_is_tried_and_one_branch_is_no_switch():
    X, y, _ = regions(600, 0)
    assert SwitchClassifier("region").fit(X, y).trigger_ == "region"
    assert SwitchClassifier("x4").fit(X, y).trigger_ is None
    assert SwitchClassifier(max_branches=1).fit(X, y).trigger_ is None


def test_a_trigger_that_cannot_be_used_is_refused():
    X, y, _ = regions(100, 0)
    with pytest.raises(InputError, match="trigger 'country' was set aside"):
        SwitchClassifier("country").fit(X.assign(country="SI"), y)


def test_an_unseen_trigger_level_gets_the_mean_of_the_branches(switch):
    new = pd.DataFrame({"region": ["a", "b", "z", None], **{f"x{i}": 1 for i in range(5)}})
    one, other, unseen, missing = switch.predict_proba(new)
    assert one[1] > 0.9 > 0.1 > other[1]
    np.testing.assert_allclose(unseen, np.average([one, other], 0, switch.branches_["rows"]))
    np.testing.assert_allclose(missing, unseen)


def test_a_class_that_a_branch_never_saw_stays_possible():
    X, y, _ = regions(900, 0)
    X["region"] = X["region"].mask(X["region"].isin(["b", "d"]))
    y = np.where(X["region"].isna(), np.where(y, "p", "q"), np.where(y, "p", "r"))
    model = SwitchClassifier("region").fit(X, y)
    assert list(model.branches_["levels"]) == [("a", "c"), ("(missing)",)]
    rows = X[X["region"].isna()]
    np.testing.assert_allclose(model.predict_proba(rows)[:, 2], 2 * np.mean(y == "r") / (len(rows) + 2))


def test_names_and_levels_cannot_act_on_a_terminal():
    X, y, _ = regions(600, 0)
    X = X.replace({"a": "a\nb"}).rename(columns={"region": "\x1b[2J", "x0": "\u202ex"})
    text = SwitchClassifier("\x1b[2J").fit(X, y).describe()
    assert text.startswith("switch on \\x1b[2J\n  a\\nb, c (")
    assert "\n    \\u202ex" in text


@pytest.mark.parametrize(
    "option",
    [{"trigger": "depth"}, {"trigger": ["x0"]}, {"max_branches": 0}, {"m": -1}, {"random_state": None}],
)
def test_a_bad_option_is_named(option):
    with pytest.raises(InputError, match=rf"\b{next(iter(option))}\b"):
        SwitchClassifier(**option).fit(*regions(40, 0)[:2])

"""Section 4.4 of the thesis, in exact fractions. Each list is P(c0), cell by cell in sorted order."""

from fractions import Fraction
from math import prod

import pytest

from interplay import NaiveBayesClassifier, datasets, measures


def fractions(text):
    return [Fraction(word) for word in text.split()]


def by_counting(table, groups):
    """Eqs. 4.2 and 4.3."""
    classes = [table.data[table.y == label].to_dict("records") for label in (0, 1)]
    for cell in table.X.drop_duplicates().to_dict("records"):
        votes = [
            len(rows)
            * prod(
                Fraction(sum(all(row[name] == cell[name] for name in group) for row in rows), len(rows))
                for group in groups
            )
            for rows in classes
        ]
        yield votes[0] / sum(votes)


INDEPENDENT = "1/25 1/7 3/11 3/5 2/5 8/11 6/7 24/25"


@pytest.mark.parametrize(
    ("name", "voters", "expected"),
    [
        ("xor", "A B", "1/2 1/2 1/2 1/2"),
        ("xor", "A+B", "1 0 0 1"),
        # The thesis gives 1/2 and 1/28 for the first cells of these two: it leaves out the class prior.
        ("or", "A B", "3/4 0 0 0"),
        ("ordinary", "A B", "23/482 23/125 23/40 207/241"),
        ("or", "A+B", "1 0 0 0"),
        ("ordinary", "A+B", "0 1/5 1/2 1"),
        ("duplicate", "A1 A2 B", "1/13 3/7 4/7 12/13"),
        ("duplicate", "A1+A2 B", "1/7 3/5 2/5 6/7"),
        ("duplicate", "A1 B", "1/7 3/5 2/5 6/7"),
        ("exclusive", "A1 A2 B", "1/13 3/7 4/7 12/13"),
        ("exclusive", "A1+A2 B", "1/7 3/5 2/5 6/7"),
        ("trigger", "A1+A2+A3", f"1 0 0 1 0 1 1 0 {INDEPENDENT}"),
    ],
)
def test_naive_bayes_gives_the_exact_fractions(name, voters, expected):
    table, groups = datasets.worked_example(name), [tuple(voter.split("+")) for voter in voters.split()]
    assert list(by_counting(table, groups)) == fractions(expected)
    names = [name for group in groups for name in group]
    joined = [group for group in groups if len(group) > 1]
    model = NaiveBayesClassifier(groups=joined or None, m=0).fit(table.X[names], table.y)
    found = model.predict_proba(table.X.drop_duplicates()[names])[:, 0]
    assert found == pytest.approx([float(value) for value in fractions(expected)], abs=1e-9)


@pytest.mark.parametrize(("levels", "expected"), [((0, 1), "1/2 " * 8), ((2, 3), INDEPENDENT)])
def test_naive_bayes_is_blind_on_one_side_of_the_trigger_and_exact_on_the_other(levels, expected):
    table = datasets.worked_example("trigger")
    side = table.X.A1.isin(levels)
    model = NaiveBayesClassifier(m=0).fit(table.X[side], table.y[side])
    found = model.predict_proba(table.X[side].drop_duplicates())[:, 0]
    assert found == pytest.approx([float(value) for value in fractions(expected)], abs=1e-9)


@pytest.mark.parametrize("name", ["xor", "or", "ordinary", "duplicate", "exclusive"])
def test_the_gains_sign_tells_true_interactions_from_false(name):
    table = datasets.worked_example(name)
    ((a, b),) = table.synergies + table.redundancies
    gain = measures.interaction_gain(table.X[a], table.X[b], table.y)
    assert gain > 0.01 if table.synergies else gain < -0.01

"""The seven probes, which share one signature."""

from typing import Any

import pandas as pd

from interplay._models.naive_bayes import checked_m
from interplay._probes import induction, tables, wrappers
from interplay._probes.options import chosen_pairs
from interplay.probes._inputs import fold_votes, read_sample


def interaction_gain(data: Any, target: Any, *, pairs: Any = None, **options: Any) -> pd.DataFrame:
    """Score pairs by I(AB;Y) - I(A;Y) - I(B;Y) as counted, in bits (eq. 5.3). Redundancy is negative.

    Examples
    --------
    >>> lamp = pd.DataFrame({"up": [0, 0, 1, 1], "down": [0, 1, 0, 1], "lit": [0, 1, 1, 0], "n": 25})
    >>> interaction_gain(lamp, "lit", frequency="n")
        a     b  score
    0  up  down    1.0
    """
    sample = read_sample(data, target, options)
    return tables.interaction_gain(sample, chosen_pairs(sample, pairs))


def conditional_information(data: Any, target: Any, *, pairs: Any = None, **options: Any) -> pd.DataFrame:
    """Score pairs by I(A;B|Y) in bits: eq. 5.2, with its terms weighted by P(a,b,y).

    Examples
    --------
    >>> lamp = pd.DataFrame({"up": [0, 0, 1, 1], "down": [0, 1, 0, 1], "lit": [0, 1, 1, 0], "n": 25})
    >>> conditional_information(lamp, "lit", frequency="n")["score"].tolist()
    [1.0]
    """
    sample = read_sample(data, target, options)
    return tables.conditional_information(sample, chosen_pairs(sample, pairs))


def quality_gain(
    data: Any,
    target: Any,
    *,
    pairs: Any = None,
    myopic: bool = False,
    add: bool = False,
    folds: int | None = 10,
    m: float = 2.0,
    seed: int = 0,
    **options: Any,
) -> pd.DataFrame:
    """Score pairs by how much naive Bayes's KL score falls when they are joined, in nats (section 5.1).

    Parameters
    ----------
    myopic : bool
        Use only the pair's two columns. By default all columns vote.
    add : bool
        Let the joined column vote beside the two. By default it replaces them.
    folds : int or None
        Stratified folds. None scores the rows that were learned from. Levels and bins are chosen once, on
        all rows, so ``bins="mdl"`` has seen the held-out classes.
    m : float
        As in `NaiveBayesClassifier`.
    seed : int
        Decides the folds.

    Returns
    -------
    DataFrame
        ``a``, ``b``, ``score``, and its ``standard_error`` over the rows.

    Examples
    --------
    >>> lamp = pd.DataFrame({"up": [0, 0, 1, 1], "down": [0, 1, 0, 1], "lit": [0, 1, 1, 0], "n": 50})
    >>> quality_gain(lamp, "lit", frequency="n")["score"].round(2).tolist()
    [0.68]
    """
    sample = read_sample(data, target, options)
    chosen = chosen_pairs(sample, pairs)
    return wrappers.quality_gain(sample, chosen, fold_votes(sample, m, folds, seed), myopic=myopic, add=add)


def cochran_mantel_haenszel(data: Any, target: Any, *, pairs: Any = None, **options: Any) -> pd.DataFrame:
    """Test whether two columns are independent within each class (section 5.3.1).

    This is the generalized test for nominal columns, without a continuity correction. Associations of
    opposite direction in two classes cancel, so it cannot see XOR. Where the thesis pads a singular table,
    the degrees of freedom here are the covariance's rank.

    Returns
    -------
    DataFrame
        ``a``, ``b``, ``score`` (-log10 p), ``statistic``, ``df`` and ``p``.

    Examples
    --------
    >>> twins = pd.DataFrame({"a": [0, 1, 0, 1], "b": [0, 1, 0, 1], "y": [0, 0, 1, 1], "n": 5})
    >>> cochran_mantel_haenszel(twins, "y", frequency="n")["statistic"].round(6).tolist()
    [18.0]
    """
    sample = read_sample(data, target, options)
    return tables.cochran_mantel_haenszel(sample, chosen_pairs(sample, pairs))


def semi_naive_bayes(
    data: Any, target: Any, *, pairs: Any = None, m: float = 2.0, **options: Any
) -> pd.DataFrame:
    """Score pairs by Kononenko's probability that two levels should be merged (section 5.3.2).

    The score is the mean of max(0, 1 - 1 / (4 n e^2)) over the pairs of levels that occur, where n is
    their rows and e = sum of P(y) |P(y|a,b) - P(y|a) P(y|b) / P(y)|, by the m-estimate. This follows the
    thesis's prose and not its last formula, and restores the factor 4 of Chebyshev's bound.

    Examples
    --------
    >>> lamp = pd.DataFrame({"up": [0, 0, 1, 1], "down": [0, 1, 0, 1], "lit": [0, 1, 1, 0], "n": 25})
    >>> semi_naive_bayes(lamp, "lit", frequency="n", m=0)["score"].round(6).tolist()
    [0.96]
    """
    sample = read_sample(data, target, options)
    return tables.semi_naive_bayes(sample, chosen_pairs(sample, pairs), checked_m(m))


def minimal_error(
    data: Any, target: Any, *, pairs: Any = None, myopic: bool = False, m: float = 3.0, **options: Any
) -> pd.DataFrame:
    """Score pairs by the m-error, per row, that merging their combinations removes (section 5.2).

    Combinations are compared among rows that agree in all other columns, or with `myopic` among all rows.
    A table with many columns has few such rows: ignore some columns, or be myopic.

    Returns
    -------
    DataFrame
        ``a``, ``b``, ``score``, and the ``levels`` that are left.

    Examples
    --------
    >>> either = pd.DataFrame({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "y": [0, 1, 1, 1], "n": 25})
    >>> minimal_error(either, "y", frequency="n")["levels"].tolist()
    [2]
    """
    sample = read_sample(data, target, options)
    return induction.minimal_error(sample, chosen_pairs(sample, pairs), checked_m(m), myopic=myopic)


def minimal_complexity(
    data: Any, target: Any, *, pairs: Any = None, myopic: bool = False, **options: Any
) -> pd.DataFrame:
    """Score pairs by how few levels can replace their combinations without loss (section 5.2).

    It suits tables whose columns determine the target. `myopic` is as in `minimal_error`.

    Returns
    -------
    DataFrame
        ``a``, ``b``, ``score`` (the levels, negated) and ``levels``.

    Examples
    --------
    >>> either = pd.DataFrame({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "y": [0, 1, 1, 1], "n": 25})
    >>> minimal_complexity(either, "y", frequency="n")["levels"].tolist()
    [2]
    """
    sample = read_sample(data, target, options)
    return induction.minimal_complexity(sample, chosen_pairs(sample, pairs), myopic=myopic)

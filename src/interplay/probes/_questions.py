"""Other questions about a pair or a group of columns."""

from numbers import Real
from typing import Any, Literal

import pandas as pd

from interplay._errors import InputError
from interplay._probes import induction, tables, wrappers
from interplay._probes.options import chosen_groups, chosen_pairs, different_columns
from interplay.probes._inputs import fold_votes, read_sample

_REDUCTIONS = {"min-error": induction.merged_by_error, "min-complexity": induction.merged_by_complexity}


def pragmatic_test(
    data: Any,
    target: Any,
    *,
    groups: Any = None,
    reduction: Literal["min-error", "min-complexity"] | None = None,
    myopic: bool = False,
    folds: int | None = 10,
    m: float = 2.0,
    seed: int = 0,
    **options: Any,
) -> pd.DataFrame:
    """Ask whether joining a group beats every naive Bayes made of smaller parts of it (eq. 4.5).

    The rivals include those that drop columns. For two or three columns all are tried. For more, the best
    is sought by adding or removing one part at a time. The other arguments are those of `quality_gain`.

    Parameters
    ----------
    groups : list of tuples of 2 to 6 names, or a frame of pairs or triples
        By default, every pair.
    reduction : "min-error", "min-complexity" or None
        Merge the combinations of every joined column, inside each fold and without context.

    Returns
    -------
    DataFrame
        ``a``, ``b`` and the ``others`` of each group; ``score``, the fall in KL score from the best
        ``rival``, in nats; its ``standard_error``; and ``significant``, which is the thesis's word for a
        score above zero. `Result.plot_graph` takes the frame as its `cutoff`.

    Examples
    --------
    >>> from interplay.datasets import parity
    >>> bits = parity(400, 3)
    >>> pragmatic_test(bits.data, bits.target, groups=[bits.X.columns])["significant"].tolist()
    [True]
    """
    if reduction not in (None, *_REDUCTIONS):
        raise InputError(f"reduction is {reduction!r}. Give 'min-error', 'min-complexity' or None.")
    sample = read_sample(data, target, options)
    chosen = chosen_groups(sample, groups, "groups", wrappers.LARGEST_GROUP)
    reduce = None if reduction is None else _REDUCTIONS[reduction]
    return wrappers.pragmatic_test(sample, chosen, fold_votes(sample, m, folds, seed), reduce, myopic=myopic)


def complementarity(
    data: Any,
    target: Any,
    *,
    pairs: Any = None,
    tolerance: float = 0.01,
    folds: int | None = 10,
    m: float = 2.0,
    seed: int = 0,
    **options: Any,
) -> pd.DataFrame:
    """Compare, row by row, naive Bayes without one column and without the other (section 4.5).

    A count of at most `tolerance` of the rows is negligible. The other arguments are those of
    `quality_gain`.

    Returns
    -------
    DataFrame
        - ``both_wrong``, ``needs_a``, ``needs_b``, ``both_right``: the table. ``needs_a`` counts the rows
          that go wrong without ``a`` but not without ``b``.
        - ``p``: McNemar's exact test. ``better`` names the more needed column where p is at most 0.05.
        - ``relation``: "complementary" if neither need is negligible; "ordered" if just one is, and p is at
          most 0.05; otherwise "substitutable", as two useless columns also are.

    Examples
    --------
    >>> frame = pd.DataFrame({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "y": [0, 0, 1, 1], "n": 50})
    >>> complementarity(frame, "y", frequency="n")[["relation", "better"]].to_numpy().tolist()
    [['ordered', 'a']]
    """
    if not isinstance(tolerance, Real) or not 0 <= float(tolerance) < 1:
        raise InputError(f"tolerance is {tolerance!r}. Give a share of the rows, such as 0.01.")
    sample = read_sample(data, target, options)
    chosen = chosen_pairs(sample, pairs)
    return wrappers.complementarity(sample, chosen, fold_votes(sample, m, folds, seed), tolerance)


def gain_by_trigger(data: Any, target: Any, a: str, b: str, *, trigger: str, **options: Any) -> pd.DataFrame:
    """Give a pair's gain among the rows at each level of a third column (section 4.4.3).

    Returns
    -------
    DataFrame
        ``level``, ``rows``, and in bits as counted: ``gain``, ``dependence``, ``conditional_dependence``.

    Examples
    --------
    >>> from interplay.datasets import parity
    >>> bits = parity(4000, 3)
    >>> a, b, c = bits.X.columns
    >>> gain_by_trigger(bits.data, bits.target, a, b, trigger=c)["gain"].round(1).tolist()
    [1.0, 1.0]
    """
    sample = read_sample(data, target, options)
    return tables.gain_by_trigger(sample, *different_columns(sample, a, b, trigger))


def gain_by_value(data: Any, target: Any, a: str, b: str, **options: Any) -> pd.DataFrame:
    """Give the gain of each level of one column with each of another, both as yes or no (section 5.4.1).

    It shows a pair that is synergistic at some levels and redundant at others.

    Returns
    -------
    DataFrame
        ``a_level``, ``b_level``, the ``rows`` that have both, and the measures of `gain_by_trigger`.

    Examples
    --------
    >>> lamp = pd.DataFrame({"up": [0, 0, 1, 1], "down": [0, 1, 0, 1], "lit": [0, 1, 1, 0], "n": 25})
    >>> gain_by_value(lamp, "lit", "up", "down", frequency="n")["gain"].tolist()
    [1.0, 1.0, 1.0, 1.0]
    """
    sample = read_sample(data, target, options)
    return tables.gain_by_value(sample, *different_columns(sample, a, b))

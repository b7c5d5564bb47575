"""The thesis's probes (chapters 4 to 6): other ways to ask whether two columns interact.

The seven probes share one signature, ``probe(data, target, *, pairs=None, **options)``.

- `data`, `target` and `pairs` are as in `analyze`. By default every pair is scored.
- The options are ``ignore``, ``nominal``, ``numeric``, ``special``, ``bins``, ``max_levels`` and
  ``frequency``, as in `analyze`, and the few that a probe names itself. A gap is a level of its own.
- The result is a frame of ``a``, ``b`` and ``score``, highest score first. Higher is stronger.
"""

from collections.abc import Mapping
from numbers import Real
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

from interplay._analysis.prepare import prepare
from interplay._counting.workers import available_threads
from interplay._errors import InputError
from interplay._findings.sample import Sample
from interplay._findings.selection import scores_by_pair
from interplay._models.naive_bayes import checked_m
from interplay._probes import hierarchy as _hierarchy
from interplay._probes import induction, tables, wrappers
from interplay._probes.options import check_folds, chosen_groups, chosen_pairs, different_columns
from interplay._probes.rows import Rows
from interplay._probes.votes import Votes

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

__all__ = [
    "agreement",
    "cochran_mantel_haenszel",
    "complementarity",
    "conditional_information",
    "gain_by_trigger",
    "gain_by_value",
    "interaction_gain",
    "minimal_complexity",
    "minimal_error",
    "plot_comparison",
    "pragmatic_test",
    "quality_gain",
    "semi_naive_bayes",
]

_OPTIONS = ("ignore", "nominal", "numeric", "special", "bins", "max_levels", "frequency")
_REDUCTIONS = {"min-error": induction.merged_by_error, "min-complexity": induction.merged_by_complexity}


def interaction_gain(data: Any, target: Any, *, pairs: Any = None, **options: Any) -> pd.DataFrame:
    """Score pairs by I(AB;Y) - I(A;Y) - I(B;Y) as counted, in bits (eq. 5.3). Redundancy is negative.

    Examples
    --------
    >>> lamp = pd.DataFrame({"up": [0, 0, 1, 1], "down": [0, 1, 0, 1], "lit": [0, 1, 1, 0], "n": 25})
    >>> interaction_gain(lamp, "lit", frequency="n")
        a     b  score
    0  up  down    1.0
    """
    sample = _sample(data, target, options)
    return tables.interaction_gain(sample, chosen_pairs(sample, pairs))


def conditional_information(data: Any, target: Any, *, pairs: Any = None, **options: Any) -> pd.DataFrame:
    """Score pairs by I(A;B|Y) in bits: eq. 5.2, with its terms weighted by P(a,b,y).

    Examples
    --------
    >>> lamp = pd.DataFrame({"up": [0, 0, 1, 1], "down": [0, 1, 0, 1], "lit": [0, 1, 1, 0], "n": 25})
    >>> conditional_information(lamp, "lit", frequency="n")["score"].tolist()
    [1.0]
    """
    sample = _sample(data, target, options)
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
    [0.67]
    """
    sample = _sample(data, target, options)
    chosen = chosen_pairs(sample, pairs)
    return wrappers.quality_gain(sample, chosen, _votes(sample, m, folds, seed), myopic=myopic, add=add)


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
    sample = _sample(data, target, options)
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
    sample = _sample(data, target, options)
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
    sample = _sample(data, target, options)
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
    sample = _sample(data, target, options)
    return induction.minimal_complexity(sample, chosen_pairs(sample, pairs), myopic=myopic)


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
    sample = _sample(data, target, options)
    chosen = chosen_groups(sample, groups, "groups", wrappers.LARGEST_GROUP)
    reduce = None if reduction is None else _REDUCTIONS[reduction]
    return wrappers.pragmatic_test(sample, chosen, _votes(sample, m, folds, seed), reduce, myopic=myopic)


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
    sample = _sample(data, target, options)
    chosen = chosen_pairs(sample, pairs)
    return wrappers.complementarity(sample, chosen, _votes(sample, m, folds, seed), tolerance)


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
    sample = _sample(data, target, options)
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
    sample = _sample(data, target, options)
    return tables.gain_by_value(sample, *different_columns(sample, a, b))


def agreement(scores: pd.DataFrame, hierarchy: Any) -> float:
    """Give the chance that a pair which shares a concept outscores one that does not. Ties count half.

    This is an area under the ROC curve: 1 is full agreement, and 0.5 none.

    Parameters
    ----------
    scores : DataFrame
        A probe's frame.
    hierarchy : nested tuples of names
        Each inner tuple is a concept, shared by the columns directly in it.

    Examples
    --------
    >>> scores = pd.DataFrame({"a": ["p", "p", "q"], "b": ["q", "r", "r"], "score": [2, 1, 3]})
    >>> agreement(scores, (("p", "q"), "r"))
    0.5
    """
    return _hierarchy.agreement(scores_by_pair(scores, "scores"), hierarchy)


def plot_comparison(
    scores: Mapping[str, pd.DataFrame], *, hierarchy: Any = None, ax: "Axes | None" = None
) -> "Figure":
    """Draw the first probe's scores against each other probe's, as in chapter 6.

    Parameters
    ----------
    scores : {label: frame}
        Two or more probes' frames.
    hierarchy : nested tuples of names, optional
        Marks the pairs that share a concept, as in `agreement`.
    ax : matplotlib Axes, optional
        Where to draw two probes. By default, on a new figure.

    Examples
    --------
    >>> from interplay.datasets import artificial
    >>> data = artificial(500).data
    >>> scores = {"quality": quality_gain(data, "class"), "gain": interaction_gain(data, "class")}
    >>> len(plot_comparison(scores).axes)
    1
    """
    from interplay._plots.probes import plot_probes

    if not isinstance(scores, Mapping) or len(scores) < 2:
        raise InputError("scores must label two or more probes' frames, as {'gain': one, 'CMH': another}.")
    read = {str(label): scores_by_pair(frame, repr(label)) for label, frame in scores.items()}
    near = () if hierarchy is None else _hierarchy.neighbours(hierarchy, set().union(*read.values()))
    return plot_probes(read, near, ax=ax)


def _sample(data: Any, target: Any, options: Mapping[str, Any]) -> Sample:
    for name in options:
        if name not in _OPTIONS:
            raise InputError(f"This probe has no option {name!r}. All probes take {', '.join(_OPTIONS)}.")
    threads = available_threads()
    encoded = prepare(data, target, missing="level", threads=threads, **options)
    return Sample(encoded, drop_missing=False, threads=threads)


def _votes(sample: Sample, m: float, folds: int | None, seed: int) -> Votes:
    check_folds(folds, seed)
    return Votes(Rows.of(sample), checked_m(m), folds, seed)


def __dir__() -> list[str]:
    return __all__

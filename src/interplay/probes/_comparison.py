"""Compare probes with one another, and with an expert's hierarchy of concepts (section 6.1)."""

from collections.abc import Collection, Iterator, Mapping
from itertools import combinations
from typing import TYPE_CHECKING, Any

import pandas as pd
from sklearn.metrics import roc_auc_score

from interplay._errors import InputError
from interplay._scan.selection import scores_by_pair

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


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
    by_pair = scores_by_pair(scores, "scores")
    near = _neighbours(hierarchy, by_pair)
    is_near = [pair in near for pair in by_pair]
    if all(is_near) or not any(is_near):
        raise InputError(
            f"{'Every' if any(is_near) else 'No'} scored pair shares a concept. Give a hierarchy that groups "
            "some of the columns, such as (('a', 'b'), 'c')."
        )
    return float(roc_auc_score(is_near, [round(score, 12) for score in by_pair.values()]))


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
    >>> from interplay.probes import interaction_gain, quality_gain
    >>> data = artificial(500).data
    >>> scores = {"quality": quality_gain(data, "class"), "gain": interaction_gain(data, "class")}
    >>> len(plot_comparison(scores).axes)
    1
    """
    from interplay._render.figures.probes import plot_probes

    if not isinstance(scores, Mapping) or len(scores) < 2:
        raise InputError("scores must label two or more probes' frames, as {'gain': one, 'CMH': another}.")
    read = {str(label): scores_by_pair(frame, repr(label)) for label, frame in scores.items()}
    near = () if hierarchy is None else _neighbours(hierarchy, set().union(*read.values()))
    return plot_probes(read, near, ax=ax)


def _neighbours(hierarchy: Any, pairs: Collection[frozenset[str]]) -> set[frozenset[str]]:
    """The pairs of columns that hang directly from one concept. The root is the target, not a concept."""
    if not _is_concept(hierarchy):
        raise InputError(f"hierarchy is {hierarchy!r:.80}. Give nested tuples, such as (('a', 'b'), 'c').")
    families = list(_families(hierarchy))
    if unknown := sorted(set().union(*families) - set().union(*pairs)):
        raise InputError(
            f"The hierarchy names {unknown[0]!r}, which is in no scored pair. Remove or correct it."
        )
    return {frozenset(pair) for family in families[1:] for pair in combinations(family, 2)}


def _families(concept: Any) -> Iterator[set[str]]:
    """The columns directly under each concept, the root's first."""
    yield {str(part) for part in concept if not _is_concept(part)}
    for part in filter(_is_concept, concept):
        yield from _families(part)


def _is_concept(part: Any) -> bool:
    return isinstance(part, tuple | list | set | frozenset)

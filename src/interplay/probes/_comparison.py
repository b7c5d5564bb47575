"""Compare probes with one another, and with a known hierarchy."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import pandas as pd

from interplay._errors import InputError
from interplay._probes import hierarchy as _hierarchy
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
    near = () if hierarchy is None else _hierarchy.neighbours(hierarchy, set().union(*read.values()))
    return plot_probes(read, near, ax=ax)

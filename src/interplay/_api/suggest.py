"""What the user's own model lacks, from its predictions."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

from interplay._checks import is_list, positive_or_none
from interplay._data.prepare import prepare
from interplay._data.response import Response
from interplay._data.table import Table
from interplay._errors import InputError
from interplay._scan.actual_expected import cell_table
from interplay._scan.request import Request, checked_request, thread_count
from interplay._scan.suggestions import ranked_terms
from interplay._stats.families import FamilyName
from interplay._threads import available_threads

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def suggest_terms(
    data: Any,
    target: Any,
    prediction: Any,
    family: FamilyName | None = None,
    *,
    power: float | None = None,
    ignore: Iterable[str] = (),
    nominal: Iterable[str] | bool = (),
    numeric: Iterable[str] = (),
    special: Mapping[str, Sequence[Any]] | None = None,
    bins: Literal["auto"] | int | Mapping[str, Sequence[float]] = "auto",
    max_levels: int | None = None,
    missing: Literal["level", "drop"] | None = None,
    frequency: Any = None,
    weight: Any = None,
    cluster_by: Any = None,
    involving: Iterable[str] | None = None,
    pairs: Iterable[Sequence[str]] | None = None,
    top: int | None = None,
    threads: int | None = None,
) -> pd.DataFrame:
    """Rank the main effects and pairs that your own model lacks.

    Parameters
    ----------
    data : path, frame, 2-D array or source
        As for `analyze`. A PLINK fileset will do.
    target : str or 1-D array
        What the model predicts.
    prediction : str or 1-D array, or one for each class
        The model's mean for each row, exposure included. For several classes, a list of names, a frame or a
        2-D array: matched by names that end in the classes, or else taken in the classes' sorted order.
        Values go with rows by position. For a fileset, a series or frame indexed by IID, or by FID and IID,
        is matched to its people. Rows without a target or a prediction are dropped.
    family : "binomial", "multinomial", "gaussian", "poisson", "gamma" or "tweedie"
        By default one of the first two for classes. For numbers, the link is the one on which the lacking
        main effects fit best, and a log link is "poisson" for counts, and otherwise "gamma" or "tweedie".
    ignore, nominal, numeric, special, bins, max_levels, missing
        As for `analyze`, without ``bins="mdl"``.
    power, frequency, weight, cluster_by, involving, threads
        As for `analyze`.
    pairs : pairs of names
        Judge just these pairs, and their columns' main effects.
    top : int
        Return this many terms. Past 500 pairs, or `top` if that is more, only the likeliest are kept.

    Returns
    -------
    DataFrame
        ``a``, ``b`` (missing for a main effect), the ``deviance`` that the term would remove, its ``df``,
        ``p`` and ``q``, lowest ``p`` first. A pair has the test of `Result.interactions`: on top of
        the prediction, every main effect and the other findings. ``attrs`` holds the ``family``, the
        ``rows`` used and the ``notes``.

    Raises
    ------
    InputError
        If the data or an option cannot be used.

    Examples
    --------
    >>> import pandas as pd
    >>> book = pd.DataFrame({"young": [0, 0, 1, 1], "fast": [0, 1, 0, 1], "claims": [230, 170, 170, 230]})
    >>> suggest_terms(book, "claims", [200] * 4, "poisson", top=1)[["a", "b", "deviance", "df"]].round(1)
           a     b  deviance  df
    0  young  fast      18.1   1
    """
    request, threads = terms_request(involving=involving, pairs=pairs, top=top), thread_count(threads)
    table, response = read_predictions(
        data,
        target,
        prediction,
        family,
        threads,
        power=power,
        cluster_by=cluster_by,
        ignore=ignore,
        nominal=nominal,
        numeric=numeric,
        special=special,
        bins=bins,
        max_levels=max_levels,
        missing=missing,
        frequency=frequency,
        weight=weight,
    )
    ranking = ranked_terms(table, response, request, threads)
    return _described(ranking.terms[: request.top], table, ranking.response)


def actual_vs_expected(
    data: Any,
    target: Any,
    prediction: Any,
    family: FamilyName | None = None,
    *,
    column: str | None = None,
    pair: Sequence[str] | None = None,
    groups: int | None = None,
    power: float | None = None,
    nominal: Iterable[str] | bool = (),
    numeric: Iterable[str] = (),
    special: Mapping[str, Sequence[Any]] | None = None,
    bins: Literal["auto"] | int | Mapping[str, Sequence[float]] = "auto",
    max_levels: int | None = None,
    missing: Literal["level", "drop"] | None = None,
    frequency: Any = None,
    weight: Any = None,
    cluster_by: Any = None,
) -> pd.DataFrame:
    """Show where a model misses, level by level of a column, or cell by cell of a pair.

    Parameters
    ----------
    data, target, prediction, nominal, numeric, special, bins, max_levels, missing, frequency, weight
        As for `suggest_terms`.
    cluster_by
        As for `analyze`. The intervals allow for it.
    family, power
        As for `suggest_terms`, but by default numbers are "poisson" if they are counts, or else "gaussian".
    column : str
    pair : two names
        Give one of these.
    groups : int
        Merge the cells into at most this many groups that miss alike.

    Returns
    -------
    DataFrame
        A row for each cell that occurs, and each ``class`` if the family is multinomial: the levels ``a`` and
        ``b``, ``rows``, the totals ``actual`` and ``expected``, their ``ratio`` (Gaussian: the ``difference``
        per row), and ``thin``, for under five expected events (rows, for an amount). With `groups`, also
        ``group``, from 1 for the lowest, and ``group_ratio`` or ``group_difference``. Last come ``low`` and
        ``high``, the 95% interval of the ratio or the difference. A single column has no ``b``.

    Examples
    --------
    >>> import pandas as pd
    >>> book = pd.DataFrame({"young": [0, 0, 1, 1], "fast": [0, 1, 0, 1], "claims": [230, 170, 170, 230]})
    >>> cells = actual_vs_expected(book, "claims", [200] * 4, pair=("young", "fast"), groups=2)
    >>> cells[["a", "b", "ratio", "group"]]
       a  b  ratio  group
    0  0  0   1.15      2
    1  0  1   0.85      1
    2  1  0   0.85      1
    3  1  1   1.15      2
    """
    names = _cell_names(column, pair)
    groups = positive_or_none("groups", groups)
    table, response = read_predictions(
        data,
        target,
        prediction,
        family,
        available_threads(),
        power=power,
        nominal=nominal,
        numeric=numeric,
        special=special,
        bins=bins,
        max_levels=max_levels,
        missing=missing,
        frequency=frequency,
        weight=weight,
        cluster_by=cluster_by,
    )
    cells = _described(cell_table(table, response, names, groups), table, response)
    cells.attrs["columns"] = names
    return cells


def plot_actual_vs_expected(cells: pd.DataFrame, *, ax: "Axes | None" = None) -> "Figure":
    """Draw the misses in a frame of `actual_vs_expected`, with their intervals, on `ax` or anew."""
    from interplay._render.figures.forest import draw_misses

    if not isinstance(cells, pd.DataFrame) or cells.empty or not {"a", "rows", "low", "high"} <= set(cells):
        raise InputError("cells is not a frame of actual_vs_expected. Give one, or some of its rows.")
    return draw_misses(cells, ax=ax).captioned()


def _cell_names(column: Any, pair: Any) -> tuple[str, ...]:
    is_pair = is_list(pair) and len(list(pair)) == 2
    if not (is_pair if column is None else pair is None and not is_list(column)):
        raise InputError(
            f"column is {column!r} and pair is {pair!r}. Give one name as column, or two names as pair."
        )
    return tuple(map(str, pair if is_pair else [column]))


def read_predictions(
    data: Any, target: Any, prediction: Any, family: Any, threads: int, **encoding: Any
) -> tuple[Table, Response]:
    """`encoding` holds options of `analyze`."""
    if isinstance(encoding.get("bins"), str) and encoding["bins"] == "mdl":
        raise InputError(
            "bins is 'mdl', which spends the target before the test. Give a number, or cut points."
        )
    if prediction is None:
        raise InputError("prediction is None. Give a column's name, or a value for each row.")
    return prepare(
        data, target, prediction=prediction, family=family, cut=False, threads=threads, **encoding
    )[:2]


def _described(frame: pd.DataFrame, table: Table, response: Response) -> pd.DataFrame:
    skipped = [f"Set aside {name}: {reason}" for name, reason in table.skipped]
    notes = [*(notice.message for notice in (*table.notices, *response.notices)), *skipped]
    # One text, since pandas copies `attrs` deeply at each step, and a fileset can set aside many SNPs.
    frame.attrs = {"family": response.family.name, "rows": response.count, "notes": "\n".join(notes)}
    return frame


def terms_request(*, involving: Any = None, pairs: Any = None, top: Any = None, alpha: Any = 0.05) -> Request:
    if isinstance(pairs, pd.DataFrame) and "b" in pairs:  # An earlier result lists main effects too.
        pairs = pairs.dropna(subset="b")
    return checked_request(order=2, involving=involving, pairs=pairs, top=top, by="gain", alpha=alpha)

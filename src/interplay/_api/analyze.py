"""The library's front door."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal

from interplay._api.result import Result
from interplay._api.settings import describe_settings
from interplay._data.prepare import missing_rule, prepare
from interplay._data.rules import USUAL_LEVELS
from interplay._engine.cluster import cluster_of
from interplay._scan.epistasis.replication import match_earlier
from interplay._scan.find import find
from interplay._scan.request import checked_request, thread_count
from interplay._scan.tabulator import Tabulator
from interplay._stats.families import FamilyName
from interplay._threads import one_blas_thread


def analyze(
    data: Any,
    target: Any,
    *,
    ignore: Iterable[str] = (),
    nominal: Iterable[str] | bool = (),
    numeric: Iterable[str] = (),
    special: Mapping[str, Sequence[Any]] | None = None,
    bins: Literal["auto", "mdl"] | int | Mapping[str, Sequence[float]] = "auto",
    max_levels: int | None = None,
    missing: Literal["level", "drop"] | None = None,
    frequency: Any = None,
    weight: Any = None,
    family: FamilyName | Literal["auto", "cox"] = "auto",
    power: float | None = None,
    exposure: Any = None,
    offset: Any = None,
    prediction: Any = None,
    time: Any = None,
    covariates: Any = None,
    cluster_by: Any = None,
    holdout: Any = None,
    order: int = 2,
    involving: Iterable[str] | None = None,
    pairs: Iterable[Sequence[str]] | None = None,
    top: int | None = None,
    by: Literal["gain", "nonadditive"] = "gain",
    alpha: float = 0.05,
    threads: int | None = None,
    client: Any = None,
) -> Result:
    """Find the columns that change each other's effect on a target, or tell the same about it.

    Parameters
    ----------
    data : path, frame, 2-D array or source
        The path of a file, of a folder of Parquet files or of a PLINK ``.bed``; a pandas, polars, Arrow or
        Dask frame; an array, whose columns are named ``x0``, ``x1``, ...; or what `read_table` or
        `read_plink` returns. It is never modified.
    target : str or 1-D array
        What to explain: classes or numbers. Rows without a target are dropped and counted in the warnings.
    ignore : names
        Columns to leave out.
    nominal, numeric : names
        Columns whose guessed type is overridden. ``nominal=True`` means all.
    special : {name: values}
        Values of a numeric column that keep levels of their own, such as -1 for "no file".
    bins : "auto", int, "mdl" or {name: cut points}
        How numbers become levels. "auto" takes 4 quantile bins, or 8 with more rows, and does not look at
        the target. "mdl" is the thesis's Fayyad-Irani method.
    max_levels : int
        Past this many levels, a column's rarest are pooled. By default it is 64, or one for every 40 rows
        up to 500. With triples it is 64.
    missing : "level" or "drop"
        A gap is a level of its own, or leaves the row out of just the pairs that have the gap.
        The default is "drop" for a PLINK fileset, and otherwise "level".
    frequency : str or 1-D array
        How many times each row occurs.
    weight : str or 1-D array
        Sampling weights. Their scale does not matter.
    family : "auto", "binomial", "multinomial", "gaussian", "poisson", "gamma", "tweedie" or "cox"
        The regression in which interactions are tested. Main effects add up on the log odds for the two
        families of classes, on the target's own scale for "gaussian", on the log hazard for "cox", and on
        the log of the mean for the rest. "auto" is one of the first two for classes, "poisson" with an
        `exposure`, "cox" with a `time`, and otherwise "gaussian"; with a `prediction` of numbers, the link
        that its lacking main effects fit best.
    power : float
        For "tweedie": the power of the mean in the variance, between 1 and 2. The default is 1.5.
    exposure : str or 1-D array
        What multiplies each row's mean, such as the years insured. It needs a log link.
    offset : str or 1-D array, or one for each class
        A known part of each row's score, on the link's scale.
    prediction : str or 1-D array, or one for each class
        Your own model's mean, as for `suggest_terms`. Only interactions that it lacks are then found.
    time : str or 1-D array
        Each row's time until its event, or until it was censored. The target then says which: 1 or true for
        the event. The regression is Cox's, with Efron's rule for ties.
    covariates : names, frame or 2-D array
        Columns whose main effects are always allowed for, and which are never scanned. For a fileset, also
        paths of files, or a frame, with ``FID``, ``IID`` and covariates. People who lack one are dropped.
    cluster_by : str or 1-D array
        Marks the rows that belong together, such as one person's. It needs at least 10 clusters.
    holdout : path, frame, source or float
        Later rows with the same columns, or a share of the rows to set aside, with clusters kept whole.
        Nothing is fitted to them. They measure each finding's gain, and repeat `Result.effect`.
    order : 2 or 3
        With 3, every triple is scanned as well.
    involving : names
        Scan only the tuples that hold one of these columns.
    pairs : pairs of names
        Score just these pairs. An earlier result's ``pairs`` frame will do. With rows of another fileset's
        ``interactions``, each ``beta`` counts the same alleles as there.
    top : int
        Keep this many rows of ``interactions``, and in ``pairs`` also as many of the strongest synergies
        and redundancies. By default all are kept where there are at most 4,950 (the pairs of 100
        columns), and 1,000 of each kind beyond.
    by : "gain" or "nonadditive"
        Order ``pairs`` and ``triples`` by the adjusted gain, or by the test of interaction.
    alpha : float
        The false-discovery rate at which a finding counts as supported.
    threads : int
        By default, as many as there are cores. The result does not depend on it.
    client : dask.distributed.Client
        Count on this client's cluster. The result is the same, and needs the client no longer.

    Returns
    -------
    Result

    Raises
    ------
    InputError
        If the data or an option cannot be used.

    Examples
    --------
    >>> import pandas as pd
    >>> lamp = pd.DataFrame({"up": [0, 0, 1, 1], "down": [0, 1, 0, 1], "lit": [0, 1, 1, 0], "n": 25})
    >>> result = analyze(lamp, "lit", frequency="n")
    >>> result.interactions.query("q <= 0.05")[["a", "b", "df"]]
        a     b  df
    0  up  down   1
    >>> result.pairs[["a", "b", "rows", "gain"]]
        a     b  rows  gain
    0  up  down   100   1.0
    """
    request = checked_request(order=order, involving=involving, pairs=pairs, top=top, by=by, alpha=alpha)
    threads = thread_count(threads)
    encoding: dict[str, Any] = {
        "ignore": ignore,
        "nominal": nominal,
        "numeric": numeric,
        "special": special,
        "bins": bins,
        "max_levels": USUAL_LEVELS if max_levels is None and order == 3 else max_levels,
        "missing": missing_rule(data, missing),
        "frequency": frequency,
        "weight": weight,
        "family": family,
        "power": power,
        "exposure": exposure,
        "offset": offset,
        "prediction": prediction,
        "time": time,
        "covariates": covariates,
        "cluster_by": cluster_by,
        "holdout": holdout,
    }
    # The report lists the options, after the encoder has read them.
    encoding |= {name: list(value) for name, value in encoding.items() if isinstance(value, Iterator)}
    with cluster_of(client) as cluster, one_blas_thread():
        workers = cluster.map if cluster else None
        table, response, adjusted_for = prepare(data, target, **encoding, threads=threads, workers=workers)
        tabulator = Tabulator(table, response, threads, cluster)
        settings = describe_settings(**encoding, **request._asdict())
        return Result(find(tabulator, adjusted_for, request, settings, match_earlier(table, pairs)))

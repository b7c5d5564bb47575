"""Read a Dask frame, one partition at a time."""

from collections.abc import Iterator
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from interplay._io.columns import NO_DIALECT
from interplay._io.convert import spell_all
from interplay._io.streamed import StreamedTable, store
from interplay._progress import listener


def read_partitions(frame: Any) -> StreamedTable:
    stored, rows = store(_parts(frame))
    for column, dtype in zip(stored, frame.dtypes, strict=False):
        # Dask makes strings of every column of objects, so decimals among them were not declared as text.
        if isinstance(dtype, pd.StringDtype) and _has_decimals(next(column.batches(), None)):
            column.dialect = NO_DIALECT
    return StreamedTable(stored, rows)


def _has_decimals(cells: pa.Array | None) -> bool:
    return cells is not None and bool(pc.any(pc.match_substring_regex(cells, r"^-?\d+\.\d+$")).as_py())


def _parts(frame: Any) -> Iterator[pa.Table]:
    partitions = frame.to_delayed()
    for done, partition in enumerate(partitions, 1):
        part = partition.compute()
        yield pa.table([_cells(series) for _, series in part.items()], list(map(str, part.columns)))
        listener().advance("Reading", done, len(partitions))


def _cells(series: "pd.Series[Any]") -> pa.Array | pa.ChunkedArray:
    if isinstance(series.dtype, pd.PeriodDtype):
        series = series.dt.start_time
    if isinstance(series.dtype, pd.CategoricalDtype | pd.IntervalDtype):
        index, categories = series.factorize()
        return pa.DictionaryArray.from_arrays(pa.array(index, mask=index < 0), spell_all(categories))
    try:
        return pa.array(series, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):  # No single Arrow type holds these cells.
        return spell_all(series)

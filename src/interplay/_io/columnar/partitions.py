"""Read a Dask frame, one partition at a time."""

from collections.abc import Iterator
from typing import Any

import pandas as pd
import pyarrow as pa

from interplay._io.convert import spell_all
from interplay._io.streamed import StreamedTable, store
from interplay._progress import listener


def read_partitions(frame: Any) -> StreamedTable:
    return StreamedTable(*store(_parts(frame)))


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

"""Open whatever the user gave as data."""

import os
import sys
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from interplay._errors import InputError
from interplay._io.convert import as_arrow
from interplay._io.plink.fileset import GenotypeTable, as_fileset
from interplay._io.sources import Source, read_table
from interplay._io.tables import ArrayTable, ArrowTable, PandasTable, RawTable


def open_table(data: Any, expect: Collection[str] = (), *, every_row: bool = False) -> RawTable:
    """Open a path, a source, a frame or an array. `expect` has names that help to find a file's header.

    With `every_row`, a file's rows of empty cells are kept, as a frame's are.
    """
    if fileset := as_fileset(data):
        return GenotypeTable(fileset, expect)
    if isinstance(data, str | os.PathLike):
        data = read_table(data)
    if isinstance(data, Source):
        return data._open(expect, every_row=every_row)
    if isinstance(data, pd.DataFrame):
        return PandasTable(data)
    if isinstance(data, pa.Table | pa.RecordBatch | pa.RecordBatchReader):
        return ArrowTable(pa.table(data))
    if isinstance(data, np.ndarray | list | tuple):
        return _from_array(data)
    if isinstance(data, Mapping):
        try:
            frame = pd.DataFrame(dict(data))
        except ValueError as error:
            raise InputError(
                f"The columns do not form a table: {error}. Give each one value per row."
            ) from None
        return PandasTable(frame)
    if (dask := sys.modules.get("dask.dataframe")) and isinstance(data, dask.DataFrame):
        from interplay._io.columnar.partitions import read_partitions

        return read_partitions(data)
    return _from_other_frame(data)


def _from_array(data: Any) -> RawTable:
    array = data if isinstance(data, np.ma.MaskedArray) else np.asarray(data, getattr(data, "dtype", object))
    if array.ndim == 1 and array.dtype.names:
        return PandasTable(pd.DataFrame(array))
    if array.ndim != 2:
        raise InputError(f"The data has shape {array.shape}. Give a 2-D array: rows, all of the same length.")
    return ArrayTable(array)


def _from_other_frame(data: Any) -> RawTable:
    import narwhals

    frame = narwhals.from_native(data, pass_through=True)
    if isinstance(frame, narwhals.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, narwhals.DataFrame):
        raise InputError(
            f"Cannot read data of type {type(data).__name__}. "
            "Give a path, a pandas, polars, Arrow or Dask frame, or a 2-D array."
        )
    return ArrowTable(as_arrow(frame))

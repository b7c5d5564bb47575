"""Turn one column of NumPy, pandas, polars or Arrow into a typed column, respecting its declared type."""

from dataclasses import replace
from datetime import date, time
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from interplay._errors import InputError
from interplay._io.cells.dates import to_seconds
from interplay._io.cells.text import guess_type, read_labels
from interplay._io.columns import (
    EXACT_INTEGERS,
    Column,
    Labels,
    Notation,
    Numbers,
    Reading,
    UnsupportedColumnError,
    spell,
)

_OBJECTS = Reading(Notation(objects=True))


def read_vector(name: str, values: Any) -> Column:
    """Read a series, an array or a list."""
    if isinstance(values, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        return from_pandas(name, pd.Series(values, copy=False))
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return from_arrow(name, values)
    if hasattr(values, "to_arrow") and len(values.shape) == 1:
        import narwhals

        return from_arrow(name, as_arrow(narwhals.from_native(values, series_only=True).to_frame()).column(0))
    array = np.asanyarray(values, dtype=None if hasattr(values, "__array__") else object)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise InputError(
            f"{name!r} must be a column's name or a 1-D array, but it is of type "
            f"{type(values).__name__}, with shape {array.shape}."
        )
    return from_numpy(name, array)


def as_arrow(frame: Any) -> pa.Table:
    """Convert a narwhals frame. Arrow has no integers of 128 bits, but decimals that hold 38 digits."""
    import narwhals

    wide = [name for name, kind in frame.schema.items() if kind in (narwhals.Int128, narwhals.UInt128)]
    if not wide:
        return frame.to_arrow()
    table = frame.with_columns(narwhals.col(wide).cast(narwhals.String)).to_arrow()
    for name in wide:
        digits = table[name].cast(pa.large_string())
        table = table.set_column(table.column_names.index(name), name, digits.cast(pa.decimal256(39)))
    return table


def from_numpy(name: str, values: NDArray[Any]) -> Column:
    if isinstance(values, np.ma.MaskedArray):
        return _from_objects(name, np.where(np.ma.getmaskarray(values), np.array(None), values.data))
    if values.dtype.kind in "iu" and values.itemsize == 8 and len(values):
        if max(-int(values.min()), int(values.max())) >= EXACT_INTEGERS:
            return _long_codes(name, pa.array(values.astype(values.dtype.newbyteorder("="))))
    elif values.dtype.kind in "mM" and np.datetime_data(values.dtype)[0] not in ("s", "ms", "us", "ns"):
        values = values.astype(f"{values.dtype.kind}8[s]")
    if values.dtype.kind in "iuf":
        return Numbers(name, np.ascontiguousarray(values, values.dtype.newbyteorder("=")))
    if values.dtype.kind == "c":
        raise UnsupportedColumnError(name, "complex numbers")
    return _from_objects(name, values)


def from_pandas(name: str, series: "pd.Series[Any]") -> Column:
    if isinstance(series.dtype, pd.CategoricalDtype):
        return _from_categories(name, series.cat.categories, series.cat.codes.to_numpy())
    if isinstance(series.dtype, np.dtype | pd.SparseDtype):
        return from_numpy(name, series.to_numpy())
    if isinstance(series.dtype, pd.PeriodDtype):
        return from_pandas(name, series.dt.start_time)
    if isinstance(series.dtype, pd.IntervalDtype):
        return _from_categories(name, *reversed(series.factorize()))
    return from_arrow(name, pa.array(series))


def from_arrow(name: str, cells: pa.Array | pa.ChunkedArray) -> Column:
    kind = cells.type
    if isinstance(kind, pa.BaseExtensionType):
        return _from_extension(name, one_array(cells))
    if pa.types.is_dictionary(kind):
        # Each chunk has its own dictionary, and together they may outgrow the type of the indices.
        coded = one_array(cells.cast(pa.dictionary(pa.int32(), kind.value_type)))
        return _from_categories(name, coded.dictionary, coded.indices.fill_null(-1).to_numpy())
    if pa.types.is_boolean(kind):
        return _from_categories(name, ["False", "True"], cells.cast(pa.int8()).fill_null(-1).to_numpy())
    if pa.types.is_run_end_encoded(kind):
        return from_arrow(name, pc.run_end_decode(cells))
    if pa.types.is_temporal(kind) and not pa.types.is_interval(kind):
        is_date = pa.types.is_date(kind) or pa.types.is_timestamp(kind)
        notation = Notation("date", zone=getattr(kind, "tz", None) or "") if is_date else Notation("time")
        return Numbers(name, to_seconds(cells), Reading(notation))
    if pa.types.is_integer(kind) and _reaches_inexact(cells):
        return _long_codes(name, cells)
    if pa.types.is_decimal(kind):
        # Arrow's direct cast of a decimal is not always the nearest float.
        floats = cells.cast(pa.string()).cast(pa.float64())
        if kind.scale == 0 and _reaches_inexact(floats):
            return _long_codes(name, cells)
        return Numbers(name, floats.to_numpy(zero_copy_only=False), _OBJECTS)
    if pa.types.is_null(kind):
        return from_arrow(name, cells.cast(pa.float64()))
    if pa.types.is_floating(kind) or pa.types.is_integer(kind):
        return Numbers(name, cells.to_numpy(zero_copy_only=False))
    try:
        text = cells.cast(pa.large_string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        raise UnsupportedColumnError(name, f"values of type {kind}") from None
    return replace(read_labels(name, one_array(text)), origin="text")


def one_array(cells: pa.Array | pa.ChunkedArray) -> pa.Array:
    if isinstance(cells, pa.Array):
        return cells
    return cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()


def _from_extension(name: str, cells: pa.ExtensionArray) -> Column:
    """Its storage may mean something else: a period is held as its number since 1970."""
    kind = cells.type.extension_name
    if kind.startswith("pandas."):
        return from_pandas(name, cells.to_pandas())
    if kind in ("arrow.uuid", "arrow.bool8"):
        values = cells.to_pylist()
        return from_arrow(name, spell_all(values) if kind == "arrow.uuid" else pa.array(values, pa.bool_()))
    return from_arrow(name, cells.storage)


def _reaches_inexact(numbers: pa.Array | pa.ChunkedArray) -> bool:
    return any(abs(end or 0) >= EXACT_INTEGERS for end in pc.min_max(numbers).as_py().values())


def _long_codes(name: str, integers: pa.Array | pa.ChunkedArray) -> Labels:
    """Floats would merge these, so they are text, as they are in a file."""
    return replace(read_labels(name, one_array(integers.cast(pa.large_string()))), origin="text")


def _from_categories(name: str, categories: Any, index: Any) -> Labels:
    values = categories.to_pylist() if isinstance(categories, pa.Array) else categories
    spellings = read_labels(name, spell_all(values))
    # The extra place at the end is the one that -1 picks.
    return Labels(name, spellings.levels, np.append(spellings.index, np.int32(-1))[index], declared=True)


def _from_objects(name: str, values: NDArray[Any]) -> Column:
    is_varied = values.dtype == object and pd.api.types.infer_dtype(values) in ("date", "datetime", "mixed")
    if is_varied and all(isinstance(value, date | time) for value in values[~pd.isna(values)]):
        # Arrow would take the first cell's type, and drop the others' times of day.
        return guess_type(name, spell_all(values))
    try:
        cells = pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):
        pass
    else:
        column = from_arrow(name, cells)
        is_boxed = values.dtype == object and isinstance(column, Numbers) and column.reading == Reading()
        return replace(column, reading=_OBJECTS) if is_boxed else column
    # No single Arrow type holds these cells.
    gaps = pd.isna(values)
    kinds = set(map(type, values[~gaps]))
    if kinds & {list, tuple, set, dict, np.ndarray}:
        raise UnsupportedColumnError(name, "lists or other collections")
    if all(issubclass(kind, Real | Decimal) for kind in kinds) and kinds != {int}:
        return Numbers(name, np.where(gaps, np.nan, values).astype(np.float64), _OBJECTS)
    return replace(read_labels(name, spell_all(values)), origin="text")


def spell_all(values: Any) -> pa.Array:
    return pa.array([None if pd.isna(value) is True else spell(value) for value in values], pa.large_string())

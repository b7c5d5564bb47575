import uuid
from datetime import UTC, datetime
from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from interplay._errors import InputError
from interplay._io import open_table
from interplay._io.columns import Labels, UnsupportedColumnError
from interplay._io.convert import read_vector


def first_column(data):
    column = open_table(data).column(0)
    if isinstance(column, Labels):
        return [None if place < 0 else column.levels[place] for place in column.index]
    return [None if np.isnan(value) else value for value in column.values.tolist()]


def holders(values, pandas_types, arrow_types):
    for dtype in pandas_types:
        yield pd.DataFrame({"a": pd.Series(values, dtype=dtype)})
    for kind in arrow_types:
        parts = values[:1], values[1:]
        # pyarrow 24 crashes when it hands polars a view that a cast has made.
        chunks = [
            pa.array(own, kind) if kind == pa.string_view() else pa.array(own).cast(kind) for own in parts
        ]
        table = pa.table({"a": pa.chunked_array(chunks)})
        yield from (table, pl.from_arrow(table), pl.from_arrow(table).lazy())
    yield from (np.array(values, object)[:, None], [[value] for value in values], {"a": values})


def test_every_type_of_the_same_numbers_reads_alike():
    values = [3, None, 10, 3]
    pandas_types = [float, "float32", object, "Int64", "UInt8", "Float64", "int64[pyarrow]", "Sparse[float]"]
    for data in holders(values, pandas_types, [pa.int8(), pa.float32(), pa.decimal128(22, 2)]):
        assert first_column(data) == values
    assert first_column(np.ma.masked_equal([[3], [0], [10], [3]], 0)) == values
    assert first_column(pd.DataFrame({"a": [Decimal(3), pd.NA, 10.0, np.int8(3)]})) == values
    assert first_column(np.array([[3], [10]], ">i4")) == [3, 10]


def test_every_type_of_the_same_text_reads_alike():
    values = ["10", None, "2", "10"]
    arrow_types = [pa.string(), pa.large_string(), pa.string_view(), pa.dictionary(pa.int8(), pa.string())]
    for data in holders(values, [object, "string", "string[python]", "category"], arrow_types):
        assert first_column(data) == values


def test_every_type_of_the_same_booleans_reads_alike():
    for data in holders([True, None, False], [object, "boolean", "bool[pyarrow]", "category"], [pa.bool_()]):
        assert first_column(data) == ["True", None, "False"]


def test_numbers_declared_as_categories_are_labels():
    assert first_column(pd.DataFrame({"a": pd.Categorical([1.0, None, 2.5])})) == ["1", None, "2.5"]
    assert first_column(pd.DataFrame({"a": pd.cut([1, 7], [0, 5, 9])})) == ["(0, 5]", "(5, 9]"]


def test_mixed_cells_are_labels():
    assert first_column(pd.DataFrame({"a": [1, "one", None, 1.0]})) == ["1", "one", None, "1"]


def test_long_codes_beside_gaps_stay_distinct():
    codes = [2**60, 2**60 + 1]
    assert first_column(pa.table({"a": [*codes, None]})) == [*map(str, codes), None]


@pytest.mark.parametrize("values", [[[1], [2, 3]], [{"k": 1}, {"k": 2}], [[1], "a"], [1j, 2j]])
def test_cells_that_are_not_single_values_are_refused(values):
    with pytest.raises(UnsupportedColumnError, match="Column 'a' holds"):
        first_column(pd.DataFrame({"a": values}))


@pytest.mark.parametrize(
    "data", [None, 5, np.zeros(3), np.zeros((2, 2, 2)), [[1, 2], [3]], {"a": [1], "b": [1, 2]}]
)
def test_what_is_no_table_is_refused(data):
    with pytest.raises(InputError, match="Give"):
        open_table(data)


@pytest.fixture(params=["file", "folder"])
def parquet(request, tmp_path):
    """A folder is streamed."""

    def saved(table, **options):
        pq.write_table(pa.table(table), tmp_path / "t.parquet", **options)
        return tmp_path / "t.parquet" if request.param == "file" else tmp_path

    return saved


@pytest.mark.parametrize("store_schema", [False, True])
def test_sparks_times_reach_from_the_year_1_to_9999(parquet, store_schema):
    times = [datetime(9999, 12, 31), datetime(1, 1, 1), datetime(2024, 1, 2, 3, 4, 5, 500_000)]
    saved = parquet({"t": times}, use_deprecated_int96_timestamps=True, store_schema=store_schema)
    assert first_column(saved) == [time.replace(tzinfo=UTC).timestamp() for time in times]


@pytest.mark.parametrize("kind", [pa.decimal32(5), pa.decimal64(12), pa.decimal256(50), pa.decimal32(5, 2)])
def test_decimals_of_every_width_are_numbers(parquet, kind):
    table = pa.table({"a": pa.array(["10", None, "-2"]).cast(kind)})
    assert first_column(table) == first_column(parquet(table)) == [10, None, -2]


@pytest.mark.parametrize("index", [pa.int8(), pa.uint8()])
def test_dictionaries_may_differ_by_chunk(parquet, index):
    parts = [[f"{part}_{row}" for row in range(100)] for part in "abc"]
    chunks = [pa.array(part).dictionary_encode().cast(pa.dictionary(index, pa.string())) for part in parts]
    table = pa.table({"a": pa.chunked_array(chunks)})
    cells = [cell for part in parts for cell in part]
    assert first_column(table) == first_column(parquet(table, row_group_size=100)) == cells


@pytest.mark.parametrize("kind", [pl.Int128, pl.UInt128])
def test_integers_of_128_bits_are_numbers_or_long_codes(kind):
    assert first_column(pl.DataFrame({"a": pl.Series([1, None], dtype=kind)})) == [1, None]
    assert first_column(pl.DataFrame({"a": pl.Series([2**126], dtype=kind)})) == [str(2**126)]
    assert read_vector("y", pl.Series([1, 2], dtype=kind)).values.tolist() == [1, 2]


@pytest.mark.parametrize(
    "values",
    [
        pd.PeriodIndex(["2020-01", None], freq="M"),
        pd.PeriodIndex(["2020Q3"], freq="Q"),
        pd.interval_range(0, 2),
    ],
)
def test_pandas_own_types_come_back_from_parquet(parquet, values):
    frame = pd.DataFrame({"a": values})
    assert first_column(parquet(frame)) == first_column(frame)


def test_arrows_extension_types_are_what_they_stand_for(parquet):
    key = uuid.UUID(int=255 << 100)
    assert first_column(parquet({"a": pa.array([key.bytes, None], pa.uuid())})) == [str(key), None]
    assert first_column(parquet({"a": pa.array([2, 0], pa.bool8())})) == ["True", "False"]


@pytest.mark.parametrize("values", [[1.5, None, 3.0], [Decimal("1.50"), None, Decimal(2)]])
def test_numbers_that_dask_made_strings_of_are_numbers(values):
    frame = pd.DataFrame({"a": pd.Series(values, dtype=object)})
    assert first_column(dd.from_pandas(frame, 2)) == first_column(frame) == values
    assert first_column(dd.from_pandas(pd.DataFrame({"a": ["12", "7"]}), 2)) == ["12", "7"]

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from interplay._errors import InputError
from interplay._io import open_table
from interplay._io.columns import Labels, UnsupportedColumnError


def first_column(data):
    column = open_table(data).column(0)
    if isinstance(column, Labels):
        return [None if place < 0 else column.levels[place] for place in column.index]
    return [None if np.isnan(value) else value for value in column.values.tolist()]


def holders(values, pandas_types, arrow_types):
    for dtype in pandas_types:
        yield pd.DataFrame({"a": pd.Series(values, dtype=dtype)})
    for kind in arrow_types:
        table = pa.table(
            {"a": pa.chunked_array([pa.array(part).cast(kind) for part in (values[:1], values[1:])])}
        )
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

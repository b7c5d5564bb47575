"""Apply the types that an ARFF or Orange file declares."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from interplay._errors import InputError
from interplay._io.cells.text import read_numbers
from interplay._io.columns import Dialect
from interplay._io.convert import one_array
from interplay._io.tables import TextTable


class Declaration(NamedTuple):
    type: Literal["nominal", "numeric"] | None = None  # None: as the text reads
    unused: str | None = None  # why the file says to leave the column out
    is_weight: bool = False


def declared_table(
    text: pa.Table, declarations: Sequence[Declaration], where: str, dialect: Dialect
) -> TextTable:
    columns = []
    for name, cells, declaration in zip(text.column_names, text.columns, declarations, strict=True):
        if declaration.type is None:
            columns.append(cells)
            continue
        coded = one_array(cells).dictionary_encode()
        columns.append(coded if declaration.type == "nominal" else _numbers(name, coded, where))
    table = TextTable(pa.table(columns, text.column_names), dialect)
    table.unused = {at: declared.unused for at, declared in enumerate(declarations) if declared.unused}
    table.weights = {at for at, declared in enumerate(declarations) if declared.is_weight}
    return table


def _numbers(name: str, coded: pa.DictionaryArray, where: str) -> pa.Array:
    values, is_word = read_numbers(coded.dictionary.to_pylist())
    if is_word.any():
        word = coded.dictionary[int(is_word.argmax())].as_py()
        raise InputError(
            f"{where} declares column {name!r} numeric, but it holds {word!r:.60}. "
            "Correct that cell, or the declaration."
        )
    return pc.take(pa.array(values, from_pandas=True), coded.indices)

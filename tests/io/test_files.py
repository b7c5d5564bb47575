import bz2
import gzip
import io
import lzma
import zipfile

import numpy as np
import pandas as pd
import pytest

from interplay._errors import InputError
from interplay._io import open_table, read_table
from interplay._io.columns import Labels

CLEAN = 'town,size,y\nKöln,1.5,no\n"Ayr, West",,yes\n,3,no\n'
EXPECTED = {"town": ["Köln", "Ayr, West", None], "size": [1.5, None, 3.0], "y": ["no", "yes", "no"]}


def cells(column):
    if isinstance(column, Labels):
        return [None if place < 0 else column.levels[place] for place in column.index]
    return [None if np.isnan(value) else value for value in column.values.tolist()]


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", expect=(), **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        table = open_table(read_table(path, **options), expect)
        return {name: cells(table.column(place)) for place, name in enumerate(table.names)}

    return read


def zipped(members):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return content.getvalue()


SAVED = {
    "clean": CLEAN,
    "gzip": gzip.compress(CLEAN.encode()),
    "bz2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zip": zipped({"data/": "", "data/t.csv": CLEAN, "data/.DS_Store": "x", "__MACOSX/data/._t.csv": "x"}),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "cp1252": CLEAN.encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,\n  \n"),
    "title": "Größen\n" + CLEAN,
    "semicolons": "town;size;y\nKöln;1.5;no\nAyr, West;;yes\n;3;no\n",
    "tabs": "town\tsize\ty\nKöln\t1.5\tno\nAyr, West\t\tyes\n\t3\tno\n",
    "spaces": 'town, size, y\nKöln , 1.5, "no"\n"Ayr, West", , yes\n , 3, no\n',
    "space before a first quote": CLEAN.replace('\n"', '\n "'),
}


@pytest.mark.parametrize("expect", [(), ["y"]])
@pytest.mark.parametrize("form", SAVED)
def test_saved_forms_read_like_the_clean_file(read, form, expect):
    assert read(SAVED[form], expect=expect) == EXPECTED


def test_the_header_is_the_row_with_the_expected_name(read):
    assert read("Survey,2024,\n" + CLEAN, expect=["y"]) == EXPECTED


def test_a_cell_that_spells_the_expected_name_is_no_header(read):
    assert read("vote,party\ny,left\nn,right\n", expect=["y"]) == {
        "vote": ["y", "n"],
        "party": ["left", "right"],
    }


def test_without_a_header_the_first_row_is_data(read):
    assert read("1, a\n2, b\n", header=False) == {"x0": [1, 2], "x1": ["a", "b"]}


def test_options_override_the_guesses(read):
    assert read("a:b\nž,1:2\n".encode("cp1250"), separator=":", encoding="cp1250") == {"a": ["ž,1"], "b": [2]}


def test_a_stated_utf_16_needs_no_byte_order_mark(read):
    assert read(CLEAN.encode("utf-16-le"), encoding="utf-16") == EXPECTED


def test_spaces_separate_one_by_one_or_in_runs(read):
    assert read("a b c\n1  3\n4 5 6\n", separator=" ")["b"] == [None, 5]
    assert read('a  b\n 1   "x  y"\n22   z\n', separator=" ") == {"a": [1, 22], "b": ["x  y", "z"]}


def test_a_row_may_hold_many_long_cells(read):
    assert read("a,b,c,d,e,f,g,h,i,j\n" + ",".join(["x" * 900_000] * 10))["j"] == ["x" * 900_000]


def test_quoted_cells_keep_line_breaks_and_quotes(read):
    assert read('a,b\n"one\ntwo","5"" nail"\nx,6" nail\n') == {
        "a": ["one\ntwo", "x"],
        "b": ['5" nail', '6" nail'],
    }


def test_missing_words_are_levels_in_text_and_gaps_in_numbers(read):
    assert read("region,alarm,price\nNA,None,1\nEU,Basic,NA\n,,?\n") == {
        "region": ["NA", "EU", None],
        "alarm": ["None", "Basic", None],
        "price": [1, None, None],
    }


@pytest.mark.parametrize("code", ["007", "00", "12345678901234567890", "0x1F", "12a"])
@pytest.mark.parametrize("row", [0, 50, 99])
def test_one_code_anywhere_keeps_a_column_as_text(read, code, row):
    column = [str(value) for value in range(100)]
    column[row] = code
    assert read("a,b\n" + "".join(f"{cell},x\n" for cell in column))["a"] == column


def test_every_spelling_of_a_number_is_read(read):
    column = ["0", "0.5", "0.0", "+2", "-.5", "1e3", "3.", "1e300", "-inf"]
    assert read("a,b\n" + "".join(f"{cell},x\n" for cell in column))["a"] == [float(cell) for cell in column]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n \n", "is empty"),
        ("a,b\n1,2\n\n3,4,5\n", "Line 4 .* has 3 cells, but line 1 has 2"),
        ("a,b,c\n1,2,3\n4,5\n", "Line 3 .* has 2 cells"),
        ("a,b\n1,2,3\n4,5,6\n", "Line 2 .* has 3 cells"),
        ('a,b\n1,x\n2,"y\n3,z\n4,w\n', "Line 3 .* quote"),
        ('a,b\n1,"x\n2,y\n3,"z"\n', "Line 2 .* quote"),
        ('a,b\n1,x\n2,"Big" Joe\n', "Line 3 .* quote"),
        ('a,b\n1,"5\\" disk"\n', "Line 2 .* quote"),
        ('a,b\n1,"x\ny"\n2\n', "Line 4 .* has 1 cells"),
        ("a,b\nKöln,Zürich\n".encode() + b"caf\xe9,x\n", "Line 3 .* not readable text in utf-8"),
        ("a,b\nKöln,Zürich\nx,é".encode()[:-1], "Line 3 .* not readable text in utf-8"),
        (bz2.compress(CLEAN.encode())[:-9], "damaged bz2"),
        (lzma.compress(CLEAN.encode())[:-9], "damaged lzma"),
        (zipped({"a.csv": CLEAN, "b.csv": CLEAN}), "zip archive of several files"),
        ("age,age,y\n1,2,3\n", "2 columns are named 'age'"),
        (bytes(range(256)), "not readable text"),
        (gzip.compress(CLEAN.encode())[:-9], "damaged gzip"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"separator": "::"}, "one ASCII character"),
        ({"encoding": "klingon"}, "no encoding 'klingon'"),
        ({"encoding": "ascii"}, "Line 2 .* not readable text in ascii"),
        ({"header": 0}, "header cannot be 0"),
        ({"name": "table.parquet"}, "not a sound Parquet file"),
    ],
)
def test_a_bad_option_is_refused(read, options, message):
    with pytest.raises(InputError, match=message):
        read(CLEAN, **options)


def test_a_source_reads_nothing_until_it_is_used(tmp_path):
    source = read_table(tmp_path / "absent.csv")
    with pytest.raises(InputError, match=r"no file .*absent\.csv"):
        open_table(source)
    with pytest.raises(InputError, match="Cannot read"):
        open_table(tmp_path)


def test_parquet_is_read_without_the_index_that_pandas_stored(read):
    assert read(pd.DataFrame(EXPECTED, index=[5, 2, 9]).to_parquet(), name="table.bin") == EXPECTED

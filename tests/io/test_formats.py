"""Layouts of text tables, workbooks, ARFF and Orange files, and the limits."""

import csv
import gzip
import io
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest

import interplay
from interplay import InputError
from interplay._io import open_table, read_table
from interplay._io.columns import Labels

BODY = "1.5,a,no\n2.5,b,yes\n3.5,a,no\n"
CLEAN = "size,kind,y\n" + BODY
EXPECTED = {"size": [1.5, 2.5, 3.5], "kind": ["a", "b", "a"], "y": ["no", "yes", "no"]}


def cells(table):
    def plain(column):
        if isinstance(column, Labels):
            return [None if place < 0 else column.levels[place] for place in column.index]
        return [None if np.isnan(value) else value for value in column.values.tolist()]

    return {name: plain(table.column(place)) for place, name in enumerate(table.names)}


@pytest.fixture
def opened(tmp_path):
    def opened(content, name="table.csv", expect=("y",), **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return open_table(read_table(path, **options), expect)

    return opened


def workbook(merged=None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    if merged:
        sheet.merge_cells(merged)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


LAYOUTS = {
    "padded title": "Report,,\n,,\n" + CLEAN,
    "title that is the target's name": "Y,,\n" + CLEAN,
    "many comments": "# note\n" * 40 + CLEAN,
    "sep line": "sep=:\n" + CLEAN.replace(",", ":"),
    "margin": "".join(f",{line},\n" for line in CLEAN.splitlines()),
    "separator ends the header": "size,kind,y,\n" + BODY,
    "separator ends the rows": "size,kind,y\n" + BODY.replace("\n", ",\n"),
    "padded quotes": CLEAN.replace(",a,", ',  "a"  ,'),
    "row of spaces": CLEAN + " , , \n",
    "repeated header": CLEAN.replace("2.5", "size,kind,y\n2.5"),
    "footnotes": CLEAN + "\nSource: a survey\nProvisional,,\n",
    "units": "size,kind,y\n(cm),,\n" + BODY,
    "total": CLEAN + "Total,3,\n",
}


@pytest.mark.parametrize("expect", [(), ["y"], [" Y "]])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_layout_reads_like_the_clean_file(opened, layout, expect):
    assert cells(opened(LAYOUTS[layout], expect=expect)) == EXPECTED


@pytest.mark.parametrize("layout", sorted(LAYOUTS.keys() - {"sep line", "padded quotes"}))
def test_a_sheet_has_its_header_found_as_text_has(opened, layout):
    assert cells(opened(workbook(data=list(csv.reader(LAYOUTS[layout].splitlines()))))) == EXPECTED


@pytest.mark.parametrize("above", ["Report, 2024\n", "Made,by,us\n\n", "Target,y\n"])
def test_the_expected_name_settles_a_title_of_several_cells(opened, above):
    assert cells(opened(above + CLEAN)) == EXPECTED


@pytest.mark.parametrize(("layout", "word"), [("footnotes", "Source"), ("units", "(cm)"), ("total", "Total")])
def test_rows_that_are_left_out_are_reported(opened, layout, word):
    assert [word in note for note in opened(LAYOUTS[layout]).notes] == [True]


def test_rows_that_only_resemble_layout_are_data(opened):
    assert opened("a,y\na,y\na,n\nb,y\n").rows == 3
    assert opened('y,b,c\n1,2,"one\n\ntwo"\n').rows == 1
    assert opened(CLEAN + "4.5,,\n").rows == 4
    assert opened("size,kind,y\nNA,,\n" + BODY).rows == 4
    assert opened("size,kind,y\n(cm),a,no\n" + BODY).rows == 4
    assert opened("kind,size,y\na,1,no\nb,2,no\nTotal,3,yes\n").rows == 3
    assert opened("a\ty\nc\td\nd\tc\nc\tc\n", name="t.tsv").rows == 3


def test_decimal_commas_do_not_become_the_separator(opened):
    assert len(opened("1,5;2,5\n3,5;4,5\n", header=False).names) == 2


def test_a_generated_name_never_collides(opened):
    assert opened(",column 1,y\n1,2,3\n").names == ["column 1_", "column 1", "y"]


@pytest.mark.parametrize(
    "content",
    [
        "age, age ,y\n1,2,3\n",
        workbook(data=[["age", "age", "y"], [1, 2, 3]]),
        "@relation r\n@attribute age real\n@attribute age real\n@data\n1,2\n",
    ],
    ids=["text", "workbook", "arff"],
)
def test_duplicate_names_are_refused(opened, content):
    with pytest.raises(InputError, match="2 columns are named 'age'"):
        opened(content)


def test_a_name_is_found_in_any_case_unless_two_fit():
    table = open_table(pd.DataFrame(columns=[" Größe ", "bmi", "BMI", "default"]))
    assert [table.find(name, "target") for name in ("größe", "BMI", "Default ")] == [0, 2, 3]
    with pytest.raises(InputError, match="Did you mean 'bmi' or 'BMI'"):
        table.find("Bmi", "target")
    with pytest.raises(InputError, match="Did you mean 'default'"):
        table.find("defualt", "target")


def test_standard_input_is_read(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(CLEAN.encode("utf-16")))))
    assert cells(open_table("-")) == EXPECTED


def test_a_sheet_keeps_codes_numbers_and_merged_cells(opened):
    rows = [["code", "x", "group", "y"], ["007", 1.234, "a", True], [12, 2, None, False]]
    assert cells(opened(workbook("C2:C3", data=rows))) == {
        "code": ["007", "12"],
        "x": [1.234, 2],
        "group": ["a", "a"],
        "y": ["True", "False"],
    }


def test_the_sheet_is_the_named_one_or_the_one_with_the_target(opened):
    book = workbook(empty=[], notes=[["a", "b"], [1, 2]], data=[["a", "y"], [3, 4]])
    assert cells(table := opened(book)) == {"a": [3], "y": [4]}
    assert "'data' was read" in table.notes[0]
    for sheet in ("Notes", 1, "1"):
        assert cells(opened(book, sheet=sheet)) == {"a": [1], "b": [2]}
    with pytest.raises(InputError, match=r"no sheet 'x'. Choose among 'empty', 'notes', 'data'"):
        opened(book, sheet="x")
    with pytest.raises(InputError, match="not a workbook"):
        opened(book[:200])
    with pytest.raises(InputError, match="no workbook"):
        opened(CLEAN, sheet="data")


ARFF = """% A comment
@RELATION r
@attribute\t'the code'\t{3, 1, 'a, b'}
@attribute size integer
@attribute note string
@data
1, 007, 'it\\'s'
'a, b', 2.5, ?
{2 x}
{}
"""


def test_arff_types_are_respected(opened):
    assert cells(opened(ARFF)) == {
        "the code": ["1", "a, b", "3", "3"],
        "size": [7, 2.5, 0, 0],
        "note": ["it's", None, "x", None],
    }


def test_arff_dates_follow_their_pattern(opened):
    table = opened('@relation r\n@attribute on date "dd/MM/yyyy"\n@data\n01/02/2024\n02/01/2024\n')
    assert cells(table) == cells(
        open_table(pd.DataFrame({"on": pd.to_datetime(["2024-02-01", "2024-01-02"])}))
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("2.5, ?", "2.5", "Line 8 .* 3 values"),
        ("2.5", "big", "'size' numeric, but it holds 'big'"),
        ("string", "relational", "Line 5 "),
    ],
)
def test_a_bad_arff_file_is_refused(opened, old, new, message):
    with pytest.raises(InputError, match=message):
        opened(ARFF.replace(old, new))


def test_arff_without_its_extra_says_what_to_install(opened, monkeypatch):
    monkeypatch.setitem(sys.modules, "arff", None)
    with pytest.raises(InputError, match=r"interplay\[arff\]"):
        opened(ARFF)


@pytest.mark.parametrize(
    "header",
    ["a\tb\ty\nd\tc\t0 1\n\t\tclass\n", "a\tb\ty\nd\tc\t0 1\n\n", "a\tb\ty\nd\tc\td\n", "D#a\tC#b\tcD#y\n"],
)
def test_orange_types_are_respected(opened, header):
    table = opened(header + "1\t01\t0\n?\t~\t1\n", name="t.tab")
    assert cells(table) == {"a": ["1", None], "b": [1, None], "y": ["0", "1"]}


@pytest.mark.parametrize(
    ("name", "rows", "columns", "numeric"),
    [
        ("credit-g.arff", 1000, 21, 7),
        ("soybean.arff", 683, 36, 0),
        ("vote.arff", 435, 17, 0),
        ("heart_disease.tab", 303, 14, 6),
        ("zoo.tab", 101, 18, 0),
        ("bank.csv", 4521, 17, 7),
    ],
)
def test_public_files_have_their_published_shape(shared_data, name, rows, columns, numeric):
    table = open_table(shared_data / "raw" / name)
    assert (table.rows, len(table.names)) == (rows, columns)
    assert sum(not isinstance(table.column(at), Labels) for at in range(columns)) == numeric


def test_an_analysis_hears_of_meta_columns_and_notes(tmp_path):
    path = tmp_path / "t.tab"
    path.write_text(
        "a\tb\tm\ty\nd\td\td\td\n\t\tmeta\tclass\n" + "0\t0\t0\t0\n1\t1\t1\t1\n" * 9 + "\nSource\n"
    )
    result = interplay.analyze(path, "y")
    assert result.skipped.to_numpy().tolist() == [["m", "the file marks it as a meta attribute"]]
    assert result.warnings["message"].str.contains("'Source'").any()
    assert "m" in set(interplay.analyze(path, "y", nominal=["m"]).columns["name"])


@pytest.mark.parametrize("quote", ["", '"'])
@pytest.mark.parametrize("above", [0, 200])
def test_a_cell_is_read_up_to_the_limit_and_refused_past_it(opened, above, quote):
    def table(length):
        return CLEAN + BODY * above + f"1, {quote}{'é' * length}{quote},no\n"

    before = csv.field_size_limit()
    assert len(cells(opened(table(999_999)))["kind"][-1]) == 999_999
    with pytest.raises(InputError, match="more than 1,000,000 characters"):
        opened(table(1_000_001))
    assert csv.field_size_limit() == before


def test_too_many_columns_are_refused(opened):
    with pytest.raises(InputError, match="more than 1,000,000 columns"):
        opened("a," * 1_000_000 + "y\n")


@pytest.mark.parametrize("second", [["a", "b", "y"], ["Y", "A", "B", "new"]])
def test_a_workbook_with_two_like_sheets_is_refused(opened, second):
    book = workbook(north=[["a", "b", "y"], [1, 2, 3]], south=[second, range(len(second))])
    with pytest.raises(InputError, match=r"'north' and 'south' .* same columns") as refusal:
        opened(book)
    assert refusal.value.option == "sheet"
    assert cells(opened(book, sheet="north")) == {"a": [1], "b": [2], "y": [3]}


def test_an_orange_weight_must_be_given_a_role(tmp_path):
    (path := tmp_path / "t.tab").write_text(
        "a\tw\ty\nd\tc\td\n\tweight\tclass\n" + "p\t2\tno\nq\t3\tyes\n" * 5
    )
    with pytest.raises(InputError, match="marks 'w' as the weight"):
        interplay.analyze(path, "y")
    assert interplay.analyze(path, "y", frequency="w").rows == 25
    assert interplay.analyze(path, "y", ignore=["w"]).rows == 10


@pytest.mark.parametrize(
    ("text", "elsewhere", "options", "number"),
    [
        ("3,5", "a", {}, 3.5),
        ("1.234,5", "a", {}, 1234.5),
        ("1,234", "2,5", {}, 1.234),
        ("1,234", "2.5", {}, 1234),
        ("3.500", "a", {"decimal": ","}, 3500),
        ("1,234", "a", {"decimal": ","}, 1.234),
        ("1,234", "a", {"decimal": "."}, 1234),
    ],
)
def test_a_sheets_own_numbers_stay_and_say_nothing_of_its_text(opened, text, elsewhere, options, number):
    own = [7.867, -1.234, 1.234e-7, 0.5]
    rows = [["x", "own", "y"], *([value, 1.001, elsewhere] for value in [*own, text])]
    table = opened(workbook(data=rows), **options)
    assert (cells(table)["x"], cells(table)["own"]) == ([*own, number], [1.001] * 5)
    assert not table.column(0).reading.doubt


def test_a_sheets_own_percentages_are_not_mixed_with_typed_ones(opened):
    """The sheet holds 25% as 0.25, and 150% as 1.5."""
    assert cells(opened(workbook(data=[["y"], [0.25], [1.5], ["30%"]])))["y"] == ["0.25", "1.5", "30%"]
    assert cells(opened(workbook(data=[["y"], [0.25], [55], ["30%"]])))["y"] == [0.25, 55, 30]


def test_text_that_only_a_sheets_own_numbers_would_settle_is_in_doubt(opened):
    assert opened(workbook(data=[["y"], [7.25], ["1,234"]])).column(0).reading.doubt.option == "decimal"
    assert cells(opened(workbook(data=[["y"], [250.01], ["V57.1"]])))["y"] == ["250.01", "V57.1"]


@pytest.mark.parametrize(("row", "column"), [(120_000, 90), (700, 16_000)])
def test_a_sheet_with_a_far_stray_cell_is_refused(opened, row, column):
    book = openpyxl.load_workbook(io.BytesIO(workbook(data=[["x", "y"], [1, 2]])))
    book["data"].cell(row, column, "stray")
    book.save(saved := io.BytesIO())
    with pytest.raises(InputError, match=f"reaches row {row:,} and column {column:,}"):
        opened(saved.getvalue())


@pytest.mark.parametrize(
    "rows",
    [
        "1\tx\n2\t'y, 5%'\n",
        "1  x\n2 ,\t'y, 5%'\n",
        "1,x,\n2,,'y, 5%'\n",
        '1,x % it\'s a note\n2,"y, 5%"% another\n',
        "{0 1} % x is left out\n{0 2, 1 'y, 5\\%'}\n",
    ],
)
def test_arff_rows_are_split_as_weka_does(opened, rows):
    header = "@relation r\n@attribute a real % size\n@attribute b {x\t'y, 5%'} % {kind}\n@data % rows\n"
    assert cells(opened(header + rows)) == {"a": [1, 2], "b": ["x", "y, 5%"]}


@pytest.mark.parametrize("row", ["2, 1, x", "{0 'A, B'}"])
def test_an_undeclared_arff_value_is_refused(opened, row):
    with pytest.raises(InputError, match=r"does not declare .* 'the code'"):
        opened(ARFF + row)


# Each is 10:00 on 1 July 2020 in UTC to Weka 3.6, with these milliseconds.
@pytest.mark.parametrize(
    ("pattern", "cell", "milliseconds"),
    [
        ("EEE MMM dd HH:mm:ss zzz yyyy", "Wed Jul 01 03:00:00 PDT 2020", 0),
        ("yyyy-MM-dd HH:mm z", "2020-07-01 11:00 CET", 0),
        ("yyyy-MM-dd HH:mm zzz", "2020-07-01 15:30 GMT+05:30", 0),
        ("yyyy-MM-dd'T'HH:mm:ssXX", "2020-07-01T10:00:00Z", 0),
        ("yyyy-MM-dd HH:mm:ss.S", "2020-07-01 10:00:00.5", 5),
        ("d.M.y H:m:s,SSS", "1.7.2020 10:0:0,250", 250),
    ],
)
def test_arff_dates_are_javas(opened, pattern, cell, milliseconds):
    table = opened(f'@relation r\n@attribute on date "{pattern}"\n@data\n"{cell}"\n?\n')
    assert cells(table) == {"on": [1_593_597_600 + milliseconds / 1000, None]}


def test_arff_years_of_two_digits_are_placed_as_in_any_file(opened):
    arff = "@relation r\n@attribute born date {}\n@data\n01/02/45\n?\n29/02/60\n01/02/05\n"
    days = [pd.Timestamp(day).timestamp() for day in ("1945-02-01", "1960-02-29", "2005-02-01")]
    assert cells(opened(arff.format("dd/MM/yy"))) == {"born": [days[0], None, *days[1:]]}
    with pytest.raises(InputError, match="as dates like 'dd/dd/yy'"):
        opened(arff.format("dd/dd/yy"))

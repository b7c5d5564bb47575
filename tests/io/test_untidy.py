"""Files as other programs and people leave them, and the options that overrule a guess."""

import gzip
import io
import zipfile
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import openpyxl
import pytest

from interplay import InputError, read_table
from interplay._data.coders import encode_later
from interplay._data.prepare import prepare
from interplay._io import open_table, sources
from interplay._io.columns import Labels
from interplay._io.plaintext import delimited
from interplay._io.streamed import StreamedTable

FEBRUARY_1, JANUARY_2 = (datetime(2024, *day, tzinfo=UTC).timestamp() for day in ((2, 1), (1, 2)))


def cells(source):
    table = open_table(source, ["y"])
    columns = map(table.column, range(len(table.names)))
    return {
        own.name: (own.levels[own.index] if isinstance(own, Labels) else own.values).tolist()
        for own in columns
    }


def warnings(data, **options):
    table = prepare(data, np.arange(open_table(data).rows) % 2, **options).table
    return [notice.message for notice in table.notices]


def workbook(path, rows, **elsewhere):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for place, value in elsewhere.items():
        book.active[place] = value
    book.save(path)
    return path


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
@pytest.mark.parametrize("cell", ["€x", "ÅÄÖ", "§§§", "coding: cp1252 é"])
def test_text_that_is_unlike_prose_is_decoded_rightly(tmp_path, cell, encoding):
    (path := tmp_path / "t.csv").write_text("a,y\n" + f"{cell},no\n" * 300, encoding)
    assert set(cells(path)["a"]) == {cell}


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("utf-8", "GIF89a é \ufffd\ufffd"),
        ("cp1252", "Århus"),
        ("cp1252", "Nîmes è m² ½ £ µg"),
        ("cp1252", "SÃO Conceição Größe ÉÉ •••• ————"),
        ("cp1252", "Köln Besançon Málaga itÃ¢â€s"),
        ("cp1251", "Москва Казань да"),
        ("cp1251", "да нет"),
        ("gbk", "男 女"),
        ("gbk", "北京 上海 男"),
        ("cp932", "東京 大阪 はい"),
        ("cp949", "서울 부산"),
        ("cp1253", "Αθήνα Πάτρα"),
    ],
)
def test_the_encoding_is_found_however_late_it_shows(saved, monkeypatch, encoding, words):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 1000)
    column = ["plain"] * 500 + words.split() * 5
    text = "a,y\n" + "".join(f"{cell},no\n" for cell in column)
    assert cells(saved(text, written_in=encoding))["a"] == column


def test_euros_in_utf_8_are_numbers(saved):
    assert cells(saved("a,y\n" + "€5,no\n" * 300))["a"] == [5] * 300


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("\ufeffa,y\n1,no\n\ufeffa,y\n2,yes\n", None),
        ("a,y\n\u200f1,no\n\u202a2\u202c,yes\n", None),
        ("| a | y |\n|--:|:--|\n| 1 | no |\n| 2 | yes |\n", "dashes"),
        ("a,y\n-,---\n1,no\n2,yes\n", "dashes"),
        ('"a"\t"y"\n"r1"\t1\t"no"\n"r2"\t2\t"yes"\n', "one name short"),
    ],
)
def test_what_other_programs_add_is_no_data(saved, text, note):
    found = cells(saved(text))
    assert (found["a"], found["y"]) == ([1, 2], ["no", "yes"])
    assert [note in own for own in open_table(saved(text), ["y"]).notes] == ([True] if note else [])


def test_a_decimal_comma_in_every_row_is_no_row_name(saved):
    with pytest.raises(InputError, match=r"Line 2 .* 3 cells"):
        cells(saved("a,y\n1,5,no\n2,5,yes\n"))


def test_an_invisible_character_does_not_hide_a_name(saved):
    assert open_table(saved("a,y\u200b\n1,no\n"), ["y"]).find("y", "target") == 1


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("1.234|56", {"decimal": "."}, [1.234, 56]),
        ("1.234|5.678", {"decimal": ","}, [1234, 5678]),
        ("1,234|56", {"decimal": "."}, [1234, 56]),
        ("1,234|56", {"decimal": ","}, [1.234, 56]),
        ("01/02/2024|02/01/2024", {"day_first": True}, [FEBRUARY_1, JANUARY_2]),
        ("01/02/2024|02/01/2024", {"day_first": False}, [JANUARY_2, FEBRUARY_1]),
        ("1.234|1.5", {"decimal": ","}, [1.234, 1.5]),
        ("2024-02-01|2024-01-02", {"day_first": True, "decimal": ","}, [FEBRUARY_1, JANUARY_2]),
    ],
)
@pytest.mark.parametrize("separator", ";\t")
def test_a_stated_notation_is_followed(saved, separator, text, options, expected):
    rows = "".join(f"{cell}{separator}{row}\n" for row, cell in enumerate(text.split("|")))
    source = saved(f"a{separator}y\n{rows}", **options)
    assert cells(source)["a"] == expected
    assert not warnings(source)


def test_a_stated_notation_outranks_the_fitted_one(saved):
    coder = prepare(saved("a;y\n1.234;0\n1234.0;1\n"), "y").table.schema.coders[0]
    for decimal, label in ((".", "1.234"), (",", "1234")):
        [code] = encode_later(coder, open_table(saved("a;y\n1.234;0\n", decimal=decimal)), 0)
        assert coder.labels()[code] == label


def test_a_stated_decimal_comma_leaves_a_sheet_s_own_numbers_alone(tmp_path):
    path = workbook(tmp_path / "t.xlsx", [["a", "b", "y"], [1.234, "1,234", 0], [5, 2.5, 1]])
    assert cells(read_table(path, decimal=",")) == {"a": [1.234, 5], "b": [1.234, 2.5], "y": [0, 1]}


def test_a_text_cell_with_a_comma_leaves_a_sheet_s_own_numbers_alone(tmp_path):
    path = workbook(tmp_path / "t.xlsx", [["a", "y"], [7.867, 0], ["3,5", 1]])
    assert cells(path)["a"] == [7.867, 3.5]


@pytest.mark.parametrize(
    ("path", "options", "message"),
    [
        ("t.csv", {"decimal": "comma"}, "decimal cannot be"),
        ("t.csv", {"day_first": "yes"}, "day_first cannot be"),
        ("study.bed", {}, "read_plink"),
        ("t.json", {}, ".json files .* load it as a frame"),
    ],
)
def test_a_wrong_option_or_format_is_named(path, options, message):
    with pytest.raises(InputError, match=message):
        open_table(read_table(path, **options))


def open_document():
    def cell(kind, attribute, value):
        return f'<table:table-cell office:value-type="{kind}" office:{attribute}="{value}"/>'

    def text(value):
        return f'<table:table-cell office:value-type="string"><text:p>{value}</text:p></table:table-cell>'

    rows = [text("Report"), "<table:table-cell/>", "".join(map(text, ["size", "code", "day", "y"]))]
    for size, code, day, truth in (1.234, "007", "2024-02-01", "true"), (2, "Köln", "2024-01-02", "false"):
        typed = cell("date", "date-value", day) + cell("boolean", "boolean-value", truth)
        rows.append(cell("float", "value", size) + text(code) + typed)
    body = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr(
            "content.xml",
            "<office:document-content><office:body><office:spreadsheet>"
            f'<table:table table:name="data">{body}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    return content.getvalue()


def test_xls_and_ods_files_are_read(tmp_path):
    (tmp_path / "t.ods").write_bytes(open_document())
    for path in (Path(__file__).with_name("sheet.xls"), tmp_path / "t.ods"):  # The first is from xlwt.
        assert cells(path) == {
            "size": [1.234, 2],
            "code": ["007", "Köln"],
            "day": [FEBRUARY_1, JANUARY_2],
            "y": ["True", "False"],
        }


def test_a_far_off_cell_is_a_note_or_is_refused(tmp_path):
    rows = [["a", "b", "y"], [1, 2, 3], [4, 5, 6]]
    near = workbook(tmp_path / "near.xlsx", rows, Z5000="stray")
    assert cells(near) == {"a": [1, 4], "b": [2, 5], "y": [3, 6]}
    assert "'stray'" in open_table(near).notes[0]
    with pytest.raises(InputError, match="Delete the cells that lie far"):
        open_table(workbook(tmp_path / "far.xlsx", rows, XFD1048576="stray"))


def test_a_gzip_file_is_judged_by_its_unpacked_size(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "MOST_TEXT_BYTES_HELD", 10_000)
    monkeypatch.setattr(sources, "MOST_UNZIPPED_BYTES", 10_000)
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 1000)
    monkeypatch.setattr(delimited, "_LONGEST_ROW", 5000)

    def opened(content):
        (path := tmp_path / "t.gz").write_bytes(gzip.compress(content))
        return open_table(path)

    assert isinstance(opened(b"a,y\n" + b"1,2\n" * 3000), StreamedTable)
    with pytest.raises(InputError, match=r"Line 502 .* more than 1,000,000 characters"):
        opened(b"a,y\n" + b"1,2\n" * 500 + b"1" * 20_000)
    with pytest.raises(InputError, match="unpacks to more than 10,000 bytes"):
        opened(b"@relation r\n@attribute a real\n@data\n" + b"1\n" * 6000)

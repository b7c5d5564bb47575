"""No row of a file goes without a prediction, and no table is written over."""

import os
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

import interplay
from interplay import InputError
from interplay._io import sources

ROOFS = [["roof", "wall", "y"], *[["tile", "wood", "dry"], ["slate", "brick", "wet"]] * 9, ["", "", "damp"]]


@pytest.fixture
def predicted(command, write_table):
    def predict(path, *flags, ignore="wall"):
        fitting = "fit", write_table(ROOFS), "--target", "y", "--model", "naive-bayes", "--output", "m.json"
        assert command(*fitting, "--ignore", ignore).status == 0
        return [line.split(",")[0] for line in command("predict", "m.json", path, *flags).out.split()[1:]]

    return predict


@pytest.mark.parametrize("held", [0, 10**6])
@pytest.mark.parametrize(
    "text",
    [
        "roof,wall\n,\ntile,wood\n,\nslate,brick\n,\n",
        'roof;wall\r\n"";""\r\ntile;wood\r\n\r\n ; \r\nslate;brick\r\n;\r\n\r\n',
        "roof\n\ntile\n\nslate\n\n",
        'roof\n""\ntile\n""\nslate\n""\n',
    ],
)
def test_a_row_of_empty_cells_gets_a_prediction(predicted, monkeypatch, text, held):
    monkeypatch.setattr(sources, "MOST_TEXT_BYTES_HELD", held)
    Path("new.csv").write_bytes(text.encode())
    found = predicted("new.csv")
    assert (len(found), found[1::2]) == (5, ["dry", "wet"])


def test_so_does_one_in_a_sheet(predicted):
    book = openpyxl.Workbook()
    for row in (["roof", "wall"], [], ["tile", "wood"], [], ["slate", "brick"]):
        book.active.append(row)
    book.save("new.xlsx")
    assert predicted("new.xlsx")[1::2] == ["dry", "wet"]


def test_so_does_the_first_row_of_a_file_without_a_header(command):
    interplay.save(interplay.NaiveBayesClassifier().fit([["a", "b"], ["c", "d"]] * 5, [0, 1] * 5), "m.json")
    Path("new.csv").write_text(",\nc,d\n")
    assert len(command("predict", "m.json", "new.csv", "--no-header").out.split()) == 3


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("other.csv", b"a,y\n1,2\n"),
        ("parts/0.parquet", None),
        ("notes.txt", b"a\ty\n1\t2\n"),
        ("export", b"a,y\n1,2\n"),
        ("rows.json", b'[{"a": 1}]'),
        ("lines.json", b'{"a": 1}\n{"a": 2}\n'),
    ],
)
def test_no_table_is_written_over(command, name, content):
    frame = pd.DataFrame(ROOFS[1:], columns=ROOFS[0])
    Path("parts").mkdir()
    frame.to_parquet("parts/0.parquet")
    if content:
        Path(name).write_bytes(content)
    before = Path(name).read_bytes()
    for line in (["analyze", "--report"], ["fit", "--output"]):
        status, _, err = command(line[0], "parts", "--target", "y", line[1], name)
        assert (status, "Cannot write" in err) == (2, True)
    result, model = interplay.analyze(frame, "y"), interplay.Discretizer().fit(frame)
    for write in (result.to_graphml, lambda path: interplay.save(model, path)):
        with pytest.raises(InputError, match="Cannot write"):
            write(name)
    assert Path(name).read_bytes() == before


def test_a_report_spares_its_input_and_replaces_an_earlier_report(known_table):
    result = interplay.analyze(path := known_table(), "y")
    Path("link.html").symlink_to(path)
    for name in (path, "link.html"):
        with pytest.raises(InputError, match="name of a table"):
            result.to_html(name)
    for write, name in ((result.to_html, "page"), (result.to_graphml, "graph.xml")):
        write(name)
        os.chmod(name, 0o600)
        write(name)
        assert os.stat(name).st_mode & 0o777 == 0o600

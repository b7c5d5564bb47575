import csv
import io
import json
import re
from pathlib import Path

import pandas as pd
import pytest

from interplay._cli import formats

HOSTILE_NAMES = ("[bold]x[/bold] :smile:", "\x1b[31mred\x9b2J\x7f", "=1+1", "two\nlines\u202e")


def lines_of(text):
    return [" ".join(line.split()) for line in text.splitlines()]


def test_table_shows_the_synergy_then_the_redundancy(command, known_table):
    status, out, _ = command("analyze", known_table(), "--target", "y")
    synergies, redundancies = out.split("Synergies")[1].split("Redundancies")
    assert status == 0
    assert "Target y: 80 rows, 4 columns, classes p, q, r, s" in out
    assert [line for line in lines_of(synergies) if "000" in line] == ["left right +1.0000 1.0000"]
    assert [line for line in lines_of(redundancies) if "000" in line] == ["signal copy -1.0000 1.0000"]


def test_table_says_when_there_is_no_gain(command, write_table):
    rows = [[a, b, y] for a in "pqr" for b in "st" for y in "uv"] * 11
    out = command("analyze", write_table([["a", "b", "y"], *rows]), "--target", "y").out
    assert "Synergies: none" in out
    assert "Redundancies: none" in out
    assert "-0.0" not in out


def test_csv_holds_every_pair_and_keeps_negative_numbers(command, known_table):
    out = command("analyze", known_table(), "--target", "y", "--format", "csv").out
    rows = list(csv.DictReader(io.StringIO(out)))
    assert [float(row["gain"]) for row in rows] == pytest.approx([1, 0, 0, 0, 0, -1], abs=1e-9)
    assert (rows[0]["a"], rows[0]["b"], float(rows[0]["rows"])) == ("left", "right", 80)


def test_notes_stay_out_of_the_results(command, write_table):
    rows = [[a, b, 7, a ^ b] for a in (0, 1) for b in (0, 1)] * 10
    table = write_table([["a", "b", "seven", "y"], *rows])
    _, out, err = command("analyze", table, "--target", "y", "--format", "json", "--report", "out.html")
    assert json.loads(out)["rows"] == 40
    assert "Set aside seven" in err
    assert "out.html" in err
    assert "\x1b" not in err
    assert "<svg" in Path("out.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("format", ["table", "csv", "json"])
def test_no_control_character_is_printed(command, known_table, format):
    status, out, err = command("analyze", known_table(HOSTILE_NAMES), "--target", "y", "--format", format)
    assert status == 0
    assert not re.search(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]", out + err)


def test_table_shows_markup_as_text(command, known_table):
    out = command("analyze", known_table(HOSTILE_NAMES), "--target", "y").out
    assert "[bold]x[/bold] :smile:" in out
    assert r"\x1b[31mred\x9b2J\x7f" in out


def test_json_keeps_names_exactly(command, known_table):
    names = (*HOSTILE_NAMES[:3], "年齢 🙂")
    out = command("analyze", known_table(names), "--target", "y", "--format", "json").out
    assert out.isascii()
    assert {column["name"] for column in json.loads(out)["columns"]} == set(names)


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ("=1+1", "'=1+1"),
        ("+A1", "'+A1"),
        ("-2+3", "'-2+3"),
        ("@SUM(A1)", "'@SUM(A1)"),
        (" \t=1", "' \t=1"),
        ("\r=1", r"\r=1"),
        ("-1.5e3", "-1.5e3"),
        ('a=b, "c"\r\nd', 'a=b, "c"\r\nd'),
    ],
)
def test_csv_text_is_never_a_formula(capsys, text, written):
    formats.write_csv(pd.DataFrame({text: [text, None], "number": [-1 / 3, float("nan")]}))
    rows = list(csv.reader(io.StringIO(capsys.readouterr().out, newline="")))
    assert rows == [[written, "number"], [written, "-0.3333333333333333"], ["", ""]]


def test_long_names_wrap_and_figures_stay_whole(command, known_table):
    out = command("analyze", known_table(("Q" * 300, "Z" * 300, "c", "d")), "--target", "y").out
    synergies = out.split("Synergies")[1]
    assert (synergies.count("Q"), synergies.count("Z")) == (300, 300)
    assert "+1.0000" in synergies


def test_adult_gives_the_two_redundant_pairs_of_the_thesis(command, shared_data):
    adult = shared_data / "raw" / "adult.data"
    out = command("analyze", adult, "--no-header", "--target", "x14", "--bins", "mdl").out
    assert "32,561 rows" in out
    assert re.findall(r"(x\d+) +(x\d+)", out.split("Redundancies")[1])[:2] == [("x5", "x7"), ("x3", "x4")]

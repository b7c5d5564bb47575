import csv
import io
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from interplay._cli import formats
from interplay._cli.summary import data_notes

HOSTILE_NAMES = ("[bold]x[/bold] :smile:", "\x1b[31mred\x9b2J\x7f", "=1+1", "two\nlines\u202e")


def lines_of(text):
    return [" ".join(line.split()) for line in text.splitlines()]


def findings_in(out):
    """The terms under each heading of the summary."""
    _, *parts = re.split(r"^(Interactions|Synergies|Redundancies):", out, flags=re.MULTILINE)
    found = {}
    for title, part in zip(parts[::2], parts[1::2], strict=True):
        line = r"^(\S+) and (\S+): share" if title == "Interactions" else r"^(\S+) +(\S+) +[+-]?\d\.\d"
        found[title] = re.findall(line, part, re.MULTILINE)
    return found


@pytest.fixture
def additive(write_table):
    """Each of two independent columns multiplies the odds by 81: synergy, but no dependent effect."""
    cells = [(0, 0, 810, 10), (0, 1, 410, 410), (1, 0, 410, 410), (1, 1, 10, 810)]
    rows = [[a, b, y, counts[y]] for a, b, *counts in cells for y in (0, 1)]
    return write_table([["u", "v", "y", "n"], *rows])


def test_table_keeps_the_three_findings_apart(command, known_table):
    status, out, _ = command("analyze", known_table(), "--target", "y")
    assert status == 0
    assert "Target y: 80 rows, 4 columns, multinomial family, classes p, q, r, s" in out
    assert "Alone, no more than chance: left, right" in lines_of(out)
    assert findings_in(out) == {
        "Interactions": [("left", "right")],
        "Synergies": [("left", "right")],
        "Redundancies": [("signal", "copy")],
    }
    assert out.splitlines()[2].startswith("Interactions")


def test_synergy_is_not_called_a_dependent_effect(command, additive):
    out = command("analyze", additive, "--target", "y", "--frequency", "n").out
    assert findings_in(out) == {"Synergies": [("u", "v")], "Redundancies": [], "Interactions": []}
    assert "Causes that add up" in out


@pytest.mark.parametrize("flags", [[], ["--top", "3"], ["--by", "nonadditive"]])
def test_noise_gives_nothing_found(command, write_table, flags):
    rows = np.random.default_rng(0).integers(0, [2, 3, 5, 9, 9, 2], (1000, 6))
    status, out, _ = command("analyze", write_table([list("abcdey"), *rows]), "--target", "y", *flags)
    assert status == 0
    assert "Nothing found" in out
    assert not findings_in(out)


def test_alpha_decides_what_is_shown(command, write_table):
    """A checkerboard of 60 against 40 in each cell: the deviance is 16.1 on one degree of freedom."""
    rows = [[a, b, y, 60 if y == a ^ b else 40] for a in (0, 1) for b in (0, 1) for y in (0, 1)]
    line = ["analyze", write_table([["u", "v", "y", "n"], *rows]), "--target", "y", "--frequency", "n"]
    assert findings_in(command(*line).out)["Synergies"] == [("u", "v")]
    strict = command(*line, "--alpha", "1e-6").out
    assert "Nothing found" in strict
    assert "q <= 1e-06" in strict


def test_by_only_orders_the_pairs(command, known_table):
    line = ["analyze", known_table(), "--target", "y", "--top", "1"]
    assert command(*line, "--by", "nonadditive").out == command(*line).out
    assert "(1 or more found)" in command(*line).out


def test_many_warnings_of_one_kind_do_not_hide_a_leak():
    rows = [*(("simpson", (f"c{i}", "z"), f"Reversal {i}.") for i in range(4)), ("leak", (), "a leak")]
    notes = [note.removeprefix("warning: ") for note in data_notes([], rows)]
    assert notes == ["a leak", "Reversal 0. --format json lists 3 more of this kind, about c1, c2, c3."]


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
    synergies = out.split("Synergies")[1].split("Redundancies")[0]
    assert (synergies.count("Q"), synergies.count("Z")) == (300, 300)
    assert re.search(r"\+\d\.\d{4} +\+\d\.\d{4} to \+\d\.\d{4}", synergies)


def test_adult_gives_the_two_redundant_pairs_of_the_thesis(command, shared_data):
    adult = shared_data / "raw" / "adult.data"
    out = command("analyze", adult, "--no-header", "--target", "x14", "--bins", "mdl").out
    assert "32,561 rows" in out
    assert re.findall(r"(x\d+) +(x\d+)", out.split("Redundancies")[1])[:2] == [("x5", "x7"), ("x3", "x4")]


def test_no_formula_appears_where_a_spreadsheet_splits_at_semicolons(command, known_table):
    table = known_table(names=("a;=1+1", "b\t@SUM(1)", "c", "d"))
    out = command("analyze", table, "--target", "y", "--format", "csv").out
    assert out.splitlines()[1].startswith("a;'=1+1,b\t'@SUM(1),")


def test_the_table_says_how_every_column_was_read(command, known_table):
    arguments = ("analyze", known_table(), "--target", "y", "--nominal", "left,signal")
    columns = json.loads(command(*arguments, "--format", "json").out)["columns"]
    lines = command(*arguments).out.splitlines()
    assert len({column["read_as"] for column in columns}) == 2
    for column in columns:
        assert any(column["name"] in line and column["read_as"] in line for line in lines)


def test_marks_of_direction_are_spelled_out_in_tables_and_kept_in_csv(command, known_table):
    table = known_table(("le\u200fft", "ri\u061cght", "si\u200egnal", "copy"))
    shown = command("analyze", table, "--target", "y").out
    assert all(name in shown for name in (r"le\u200fft", r"ri\u061cght", r"si\u200egnal"))
    assert "le\u200fft" in command("analyze", table, "--target", "y", "--format", "csv").out

"""Numbers and dates are read as the cells show, and refused where nothing shows how."""

import sqlite3
from contextlib import closing
from datetime import date

import numpy as np
import pandas as pd
import pytest

import interplay
from interplay import InputError
from interplay._cli.main import run
from interplay._data import streamed_cells, streamed_fitting
from interplay._data.coders import coder_from_dict, coder_to_dict, encode_later
from interplay._data.prepare import prepare
from interplay._io import open_table, streamed
from interplay._models.storage.migrations import MIGRATIONS

TENTHS = [f"1.{digit}" for digit in range(1, 10)]
FIRSTS = [f"01/{month:02}/2024" for month in range(1, 13)]


def text_of(cells, separator=",", beside="x"):
    return f"a{separator}b\n" + "".join(f'"{cell}"{separator}"{beside}"\n' for cell in cells)


def table_of(data, **options):
    return prepare(data, np.arange(open_table(data).rows) % 2, **options).table


def levels(data):
    table = table_of(data)
    return [table.schema.labels(0)[code] for code in table.column(0)]


def later(coder, data):
    return [coder.labels()[code] for code in encode_later(coder, open_table(data), 0)]


@pytest.mark.parametrize(
    ("cells", "separator", "option", "stated", "first"),
    [
        (["1,100", "2,250"], ",", "decimal", ".", "1100"),
        (["1.100", "2.250"], ";", "decimal", ",", "1100"),
        (FIRSTS[1:], ",", "day_first", True, "2024-02-01"),
        (["02-03-2024", "03-04-2024"], ";", "day_first", False, "2024-02-03"),
        (["24-01-31", "24-02-15", "23-12-01", "24-03-09"], ",", "day_first", True, "2031-01-24"),
    ],
)
def test_what_no_cell_settles_is_refused_with_the_option_that_does(
    saved, cells, separator, option, stated, first
):
    with pytest.raises(InputError, match="Column 'a' has") as refusal:
        table_of(saved(text_of(cells, separator)))
    assert refusal.value.option == option
    assert levels(saved(text_of(cells, separator), **{option: stated}))[0] == first
    assert table_of(saved(text_of(cells * 2, separator)), nominal="a").schema.levels[0] == len(cells)


@pytest.mark.parametrize("cells", [["1,100", "2,250"], FIRSTS])
def test_a_frame_in_doubt_is_refused_by_the_estimators_too(cells):
    with pytest.raises(InputError, match="Convert the column"):
        interplay.NaiveBayesClassifier().fit(pd.DataFrame({"a": cells}), np.arange(len(cells)) % 2)


def test_the_command_names_the_flags(tmp_path, capsys):
    (path := tmp_path / "t.csv").write_text(text_of(FIRSTS[:6]) + text_of(FIRSTS[6:], beside="z"))
    assert run(["analyze", str(path), "--target", "b"]) == 2
    assert "--day-first or --month-first" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("cells", "separator", "beside", "first"),
    [
        (["1,100", "2,250"], ",", "3.5", "1100"),
        (["1,100", "2,250"], "\t", "3,5", "1.1"),
        (["1.100", "2.250"], ";", "3,5", "1100"),
        (["1.100", "2.250"], ";", "0.125", "1.1"),
        (FIRSTS[1:], ",", "31/12/2023", "2024-02-01"),
        (FIRSTS[1:], ",", "12/31/23", "2024-01-02"),
        (["01.02.2024", "01.03.2024"], ",", "x", "2024-02-01"),
        (["01/01/2024", "01/01/2025"], ",", "x", "2024-01-01"),
    ],
)
def test_other_columns_and_custom_settle_a_notation(saved, cells, separator, beside, first):
    assert levels(saved(text_of(cells, separator, beside)))[0] == first


def test_a_constant_needs_no_notation(saved):
    assert dict(table_of(saved("a,b\n01/02/2024,x\n01/02/2024,z\n")).skipped)["a"].startswith("constant")


@pytest.mark.parametrize(
    ("odd", "form", "cause"),
    [
        ("5 lb", "{} kg", "units kg and lb"),
        ("0.5", "{}%", "fractions"),
        ("01/31/1990", "31/01/{:04}", "day first"),
    ],
)
def test_many_values_that_mix_notations_are_refused(saved, odd, form, cause):
    cells = [form.format(number) for number in range(1950, 2000)]
    with pytest.raises(InputError, match=f"'a' mixes .*{cause}"):
        table_of(saved(text_of([*cells, odd])))
    assert table_of(saved(text_of([*cells[:3], odd]))).schema.types[0] == "nominal"


@pytest.mark.parametrize(
    ("first", "last"), [(1940, 2000), (1921, 2004), (1985, 2026), (2024, 2055), (1931, 1960)]
)
@pytest.mark.parametrize("form", ["%m/%d/%y", "%d-%b-%y"])
def test_years_of_two_digits_stay_in_order(saved, first, last, form):
    days = [date(year, 3, 20 + year % 2) for year in range(first, last + 1)]
    cells = [day.strftime(form) for day in days]
    table = table_of(saved(text_of(cells), day_first=False))
    assert f"years from {first} to {last}" in table.reading(0)
    expected = levels({"a": days})
    for at in (0, -1):
        for coder in (table.schema.coders[0], table_of({"a": days}).schema.coders[0]):
            assert later(coder, {"a": [cells[at]]}) == [expected[at]]


def test_years_of_two_digits_that_fill_a_century_are_refused():
    with pytest.raises(InputError, match="whole century"):
        table_of({"a": [f"1/31/{year:02}" for year in range(100)]})


@pytest.mark.parametrize(
    ("fitted", "cells", "separator", "expected"),
    [
        (TENTHS, ["1,100"], ";", ["1.1"]),
        (TENTHS, ["1,100", "1,5"], ",", ["1.1", "1.5"]),
        (TENTHS, ["1.100"], ";", ["1.1"]),
        (TENTHS, ["1,100"], ",", None),
        (["2", "1100"], ["1.100"], ";", None),
        (["2.5", "1,100"], ["1,100"], ",", ["1100"]),
        (["2,5", "1.100"], ["1.100", "2.5"], ",", ["2.5", "2.5"]),
        (["2,5", "1.100"], ["1.100"], ",", None),
        (["2024-01-02", "2024-02-01"], ["01/02/2024"], ",", None),
        (["2024-01-02", "2024-02-01"], ["01/02/2024", "02/13/2024"], ",", ["2024-01-02", "2024-02-01"]),
        (["13/01/2024", "01/02/2024"], ["01/02/2024"], ",", ["2024-02-01"]),
        (["13/01/2024", "01/02/2024"], ["01/02/2024", "02/28/2024"], ",", ["2024-01-13", "2024-02-01"]),
    ],
)
def test_later_rows_have_their_own_notation_or_are_refused(saved, fitted, cells, separator, expected):
    coder = coder_from_dict(coder_to_dict(table_of(saved(text_of(fitted))).schema.coders[0]))
    if expected:
        assert later(coder, saved(text_of(cells, separator))) == expected
    else:
        with pytest.raises(InputError, match="Column 'a' has"):
            later(coder, saved(text_of(cells, separator)))


def test_a_coder_of_the_first_release_keeps_its_ways_where_a_file_shows_none(saved):
    def old(values):
        fields = coder_to_dict(table_of({"a": values}).schema.coders[0])
        del fields["gaps"], fields["any_word_is_gap"]
        fields["notation"] = {
            key: fields["notation"][key] for key in ("kind", "decimal", "unit", "day_first")
        }
        record = MIGRATIONS[0]({"class": "Discretizer", "state": {"features": {"coders": [fields]}}})
        return coder_from_dict(record["state"]["features"]["coders"][0])

    assert later(old([1.1, 1100]), saved(text_of(["1,100"]))) == ["1100"]
    assert later(old([1.1, 1100]), saved(text_of(["1,100"], ";"))) == ["1.1"]
    assert later(old([date(1945, 2, 1), date(2045, 2, 1)]), {"a": ["01/02/45"]}) == ["2045-02-01"]


def test_fractions_for_fitted_percentages_are_refused(saved):
    coder = table_of({"a": ["0.5%", "10%", "50%", "90%"]}).schema.coders[0]
    for data in ({"a": [0.9]}, {"a": [0, 1]}, saved("a\n0.9\n0.1\n")):
        with pytest.raises(InputError, match="fitted as percentages"):
            later(coder, data)
    assert later(coder, {"a": [90, 0.5]}) == later(coder, {"a": ["90%", "0.5%"]}) == ["90", "0.5"]


@pytest.fixture(scope="module")
def measured():
    values = np.random.default_rng(0).normal(50, 10, 3000).round(2)
    return pd.DataFrame({"a": values, "y": values > 50})


@pytest.mark.thinned(3)
@pytest.mark.parametrize("words", [["unknown"], ["<5"], ["<5", ">99", "n.d."], ["2024-01-31"]])
def test_a_stray_word_is_a_level_beside_the_numbers(saved, monkeypatch, measured, words):
    monkeypatch.setattr(streamed, "BATCH_ROWS", 700)
    monkeypatch.setattr(streamed_cells, "MOST_SPELLINGS", 300)
    monkeypatch.setattr(streamed_fitting, "MOST_VALUES_HELD", 300)
    cells = [*measured["a"], *words]
    for data in (saved(text_of(cells)), {"a": cells}, {"a": list(map(str, cells))}):
        assert levels(data) == levels(measured) + words
    assert f"a level for {words[0]!r}" in table_of(saved(text_of(cells))).reading(0)


def test_a_stray_word_among_dates_is_a_level():
    days = [f"2024-01-{day:02}" for day in range(1, 31)]
    assert levels({"a": [*days, "never"]}) == [*levels({"a": days}), "never"]


def test_many_strays_are_missing_and_many_codes_are_text(saved, measured):
    data = saved(text_of([*measured["a"], *(f"<{bound}" for bound in range(40))]))
    assert (
        levels(data) == later(table_of(data).schema.coders[0], data) == levels(measured) + ["(missing)"] * 40
    )
    assert "<" not in str(table_of(data).schema.coders[0].gaps) + table_of(data).reading(0)
    codes = [*range(100, 400), *(f"V{number}" for number in range(40))]
    assert table_of(saved(text_of(codes * 5))).schema.types[0] == "nominal"


def test_a_stray_word_in_a_measured_target_is_named(measured):
    with pytest.raises(InputError, match="'y' holds numbers, and also 'unknown'"):
        prepare({"a": [0, 1] * 1500, "y": [*measured["a"][1:], "unknown"]}, "y")


def test_a_model_with_a_stray_word_is_validated_saved_and_exported(tmp_path, measured):
    frame = measured[:400].astype({"a": str})
    frame.loc[7, "a"] = "unknown"
    frame.to_csv(path := tmp_path / "t.csv", index=False)
    assert run(["evaluate", str(path), "--target", "y", "--model", "naive-bayes", "--folds", "2"]) == 0
    for rows in (frame, frame[8:]):  # The second never meets the word.
        model = interplay.InteractionClassifier(special=None if len(rows) == 400 else {"a": ["unknown"]})
        interplay.save(model.fit(rows[["a"]], rows["y"]), tmp_path / "m.json")
        model = interplay.load(tmp_path / "m.json")
        assert model.score(frame[["a"]], frame["y"]) > 0.95
        with closing(sqlite3.connect(":memory:")) as database:
            frame.to_sql("data", database)
            found = [row[-1] for row in database.execute(model.to_sql("data"))]
        np.testing.assert_allclose(found, model.predict_proba(frame[["a"]])[:, 1])
    assert interplay.Discretizer().fit(frame[8:][["a"]]).cuts_.keys() == {"a"}

"""One value in several spellings is one level, and codes that differ only in case stay apart."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

import interplay
from interplay import InputError, evaluation
from interplay._data.prepare import prepare
from interplay._io import sources


def frame_of(rows):
    cells = [spelling for spelling, count in rows.items() for _ in range(count)]
    return pd.DataFrame({"a": cells, "b": np.arange(len(cells)) % 3, "y": np.arange(len(cells)) % 2})


def levels(data, **options):
    table = prepare(data, "y", **options).table
    return dict(zip(table.schema.labels(0), np.bincount(table.column(0)).tolist(), strict=True))


@pytest.mark.parametrize(
    "odd",
    [
        "Café Noir",
        "CAFÉ NOIR",
        "café\u00a0noir",
        "café  noir",
        "café noir.",
        "cafe\u0301 noir",
        "\uff43afé noir",
        "café noir\u200b",
    ],
)
def test_a_variant_joins_the_commonest_spelling(tmp_path, monkeypatch, odd):
    frame = frame_of({odd: 3, "café noir": 4, "tea": 5})
    frame.to_csv(path := tmp_path / "t.csv", index=False)
    expected = {"café noir": 7, "tea": 5}
    assert levels(frame) == levels(frame.astype("category")) == levels(path) == expected
    assert f"{odd!r} is read as 'café noir'" in prepare(path, "y").table.reading(0)
    monkeypatch.setattr(sources, "MOST_TEXT_BYTES_HELD", 0)
    assert levels(path) == expected


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ({"M": 9, "m": 8, "F": 9, "f": 1}, {"F": 10, "M": 17}),
        ({"no": 5, "No": 4, "NO": 3, "yes": 5}, {"no": 12, "yes": 5}),
        ({"PayPal": 5, "paypal": 4, "cash": 5}, {"PayPal": 9, "cash": 5}),
        ({"A": 99, "a": 1, "B": 50}, {"A": 100, "B": 50}),
        ({">50K": 5, ">50K.": 4, "<=50K": 5}, {"<=50K": 5, ">50K": 9}),
        ({"AA": 9, "Aa": 5, "Aa.": 1, "Lost": 2, "lost": 1}, {"AA": 9, "Aa": 6, "Lost": 3}),
    ],
)
def test_words_answers_and_slips_are_joined(rows, expected):
    assert levels(frame_of(rows)) == expected


@pytest.mark.parametrize(
    "rows",
    [
        {"AA": 200, "Aa": 20, "aa": 1, "--": 3},
        {"A/A": 200, "A/a": 3, "x": 3},
        {"AaBb": 9, "AABB": 9, "aabb": 9},
        {"AB": 9, "Ab": 9, "aB": 9, "ab": 9, "x": 9},
        {"a": 9, "A": 9, "b": 9, "c": 9, "d": 9, "e": 9},
        {"A": 99, "a": 5},
        {"type a": 9, "type A": 9, "type b": 9},
        {"Aa & Bb": 9, "AA & Bb": 1, "aa & bb": 9},
        {".": 5, "..": 5, "...": 5},
    ],
)
def test_genotypes_and_codes_stay_apart(rows):
    assert levels(frame_of(rows)) == rows


def test_codes_that_could_be_either_are_refused_until_the_user_tells():
    frame = frame_of(rows := {"A": 45, "a": 5, "B": 50})
    with pytest.raises(InputError, match="'A' and, less often, 'a'") as refusal:
        levels(frame)
    assert refusal.value.option == "special"
    assert levels(frame, special={"a": ["a"]}) == rows
    frame = frame_of(rows := {"Polish": 5, "polish": 5, "wax": 5})
    assert levels(frame, special={"a": ["polish"]}) == rows


def test_a_class_in_several_spellings_is_one_class():
    X, y = (
        pd.DataFrame({"a": [0, 1, 1, 0] * 10}),
        ["no", "yes", "Yes.", "no"] * 9 + ["NO", "yes", "yes", "no"],
    )
    result = interplay.analyze(X, y)
    assert list(result.classes) == ["no", "yes"]
    assert result.columns["information"].tolist() == pytest.approx([1])
    assert "'NO' is read as 'no'" in " ".join(result.warnings["message"])
    model = interplay.NaiveBayesClassifier().fit(X, y)
    assert model.classes_.tolist() == ["no", "yes"]
    assert model.score(X, y) == 1
    assert evaluation.scorer("error_rate")(model, X, y) == 0


def test_later_rows_and_sql_know_the_variants(tmp_path):
    X = frame_of({"Köln": 30, "KÖLN": 20, "Bonn": 50, "AA": 30, "Aa": 30})[["a"]]
    interplay.save(interplay.InteractionClassifier().fit(X, X["a"].str.match("K|AA")), tmp_path / "m.json")
    model = interplay.load(tmp_path / "m.json")
    cells = ["Köln", "KÖLN", "Bonn", "BONN", "aa", "new", "köln."]
    found = model.predict_proba(pd.DataFrame({"a": cells}))[:, 1]
    assert found[0] == found[1] == found[6] > found[4] == found[5] > found[2] == found[3]
    with closing(sqlite3.connect(":memory:")) as database:
        pd.DataFrame({"a": cells[:6]}).to_sql("data", database)
        np.testing.assert_allclose([row[-1] for row in database.execute(model.to_sql("data"))], found[:6])

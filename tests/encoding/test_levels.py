"""A column keeps as many levels as its rows support, and a column of counts is not taken for a fact."""

import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mutual_info_score

import interplay
from interplay import InputError
from interplay._data.prepare import prepare
from interplay._io import sources, streamed

ROWS = 20_000


def with_effects(values, effects, seed=0):
    rng = np.random.default_rng(seed)
    places = rng.integers(0, len(values), ROWS)
    score = np.asarray(effects)[places] + rng.logistic(size=ROWS)
    return pd.DataFrame({"a": np.asarray(values)[places], "score": score, "y": score > 0})


def first(data, target="y", **options):
    return prepare(data, target, ignore=["score" if target == "y" else "y"], **options).table


@pytest.mark.parametrize(
    ("name", "values", "is_kept"),
    [
        ("year", range(1900, 2020), True),
        ("x", range(1900, 2020), True),
        ("AgeAtDeath", range(100), True),
        ("celsius", range(-30, 50), True),
        ("x", range(1, 121), False),
        ("x", range(5000, 5120), False),
        ("order_id", range(1900, 2020), False),
    ],
)
def test_a_series_is_told_from_row_numbers(name, values, is_kept):
    rows = np.arange(len(values))
    table = prepare({name: values, "b": rows % 3}, rows % 2).table
    assert (name in table.schema.names) == is_kept


@pytest.mark.parametrize(
    "values", [np.arange(1, 41), np.arange(150) * 37 + 1000, [f"d{n}" for n in range(300)]]
)
def test_codes_keep_all_that_they_tell(values):
    frame = with_effects(values, np.random.default_rng(1).normal(0, 1.5, len(values)))
    (found,) = interplay.analyze(frame[["a", "y"]], "y").columns["information"]
    assert found == pytest.approx(mutual_info_score(frame["a"], frame["y"]) / np.log(2))
    assert first(frame, "score").schema.levels[0] == len(values)


def test_codes_are_found_in_a_stream_in_counts_and_among_many_columns(tmp_path, monkeypatch):
    frame = with_effects(range(40), np.random.default_rng(1).normal(0, 1, 40))[:4000]
    coder = first(frame).schema.coders[0]
    assert coder.levels == 40
    assert "codes, since neighbouring values" in first(frame).reading(0)
    counts = frame.groupby(["a", "y"], as_index=False).size().assign(score=0)
    assert first(counts, frequency="size").schema.coders[0] == coder
    assert first(frame.assign(**dict.fromkeys("bcdefghi", frame["score"]))).schema.coders[0] == coder
    frame.to_csv(tmp_path / "t.csv", index=False)
    monkeypatch.setattr(sources, "MOST_TEXT_BYTES_HELD", 0)
    monkeypatch.setattr(streamed, "BATCH_ROWS", 700)
    assert first(tmp_path / "t.csv").schema.coders[0] == coder


@pytest.mark.parametrize(
    "effects",
    [
        np.zeros(40),
        np.linspace(-4, 4, 40),
        np.sin(np.arange(40) / 3) * 2,
        np.arange(40) // 20 * 4 - 2,
        np.eye(40)[17] * 4,
    ],
    ids=["none", "line", "wave", "step", "spike"],
)
def test_whole_numbers_on_a_scale_are_binned(effects):
    for seed in range(5):
        assert first(with_effects(range(40), effects, seed)).schema.levels[0] == 8


def test_days_keep_their_order_however_they_differ():
    frame = with_effects(range(1, 32), np.random.default_rng(1).normal(0, 1, 31))
    assert first(frame.rename(columns={"a": "day"})).schema.types[0] == "numeric"


def test_levels_follow_the_rows_unless_the_user_says():
    frame = with_effects([f"d{n}" for n in range(300)], np.zeros(300))
    assert first(frame, max_levels=64).schema.levels[0] <= 64
    assert 64 < first(frame[:6000]).schema.levels[0] <= 150


def crossed(name):
    cells = pd.DataFrame(itertools.product("abc", "mf", ["no", "yes"]), columns=["deck", "sex", "y"])
    return cells.assign(**{name: [30, 2, 5, 40, 0, 9, 17, 3, 3, 80, 21, 6]})


@pytest.mark.parametrize(
    "frame",
    [
        crossed("Freq"),
        crossed("passengers"),
        crossed("count").query("count > 0"),
        crossed("n").assign(row=range(1, 13)),
        pd.DataFrame({"up": [0, 0, 1, 1] * 2, "down": [0, 1] * 4, "y": [0] * 4 + [1] * 4, "n": 25}),
    ],
)
def test_a_table_of_counts_is_refused_until_its_counts_have_a_role(frame):
    name = frame.columns[3]
    with pytest.raises(InputError, match=f"'{name}' seems to count the rows") as refusal:
        interplay.analyze(frame, "y")
    assert refusal.value.option == "frequency"
    with pytest.raises(InputError, match="sample_weight"):
        interplay.NaiveBayesClassifier().fit(frame.drop(columns="y"), frame["y"])
    assert prepare(frame, "y", frequency=name).response.count == frame[name].sum()
    assert prepare(frame, "y", numeric=name).response.count == len(frame)
    assert prepare(frame, "y", ignore=name).response.count == len(frame)


def test_the_claims_of_rating_cells_are_a_column():
    cells = pd.DataFrame(itertools.product(range(8), range(8)), columns=["zone", "bonus"])
    cells["n"] = np.resize([0, 0, 0, 2, 1], 64)
    for target in (cells["n"] > 0, np.arange(64) ** 1.5):
        assert "n" in prepare(cells, target).table.schema.names


def test_a_count_among_single_cases_is_a_column():
    rng = np.random.default_rng(0)
    for other in (rng.integers(0, 3, 200), rng.normal(size=200).round(2)):
        frame = pd.DataFrame({"a": other, "b": rng.integers(0, 2, 200), "frequency": rng.poisson(4, 200)})
        assert "frequency" in prepare(frame, rng.integers(0, 2, 200)).table.schema.names


@pytest.mark.parametrize("name", ["weight", "size", "n", "cases"])
def test_a_measurement_in_a_panel_is_a_column(name):
    panel = pd.DataFrame(itertools.product(range(30), range(8)), columns=["patient", "visit"])
    panel[name] = np.random.default_rng(0).integers(50, 110, len(panel))
    assert name in prepare(panel, panel["patient"].to_numpy() % 3).table.schema.names
    if name == "weight":
        assert name in prepare(panel, "visit").table.schema.names

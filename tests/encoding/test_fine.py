"""Fine bins, and float32 columns, checked against the rows themselves."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import interplay
from interplay._data.prepare import prepare
from interplay._io import open_table

ROWS = 6000
RANDOM = np.random.default_rng(3)
COLUMNS = {
    "normal": RANDOM.normal(size=ROWS),
    "long tail": RANDOM.lognormal(0, 2, ROWS),
    "spike": np.where(RANDOM.random(ROWS) < 0.6, 0, RANDOM.normal(size=ROWS)),
    "rounded": RANDOM.normal(size=ROWS).round(2),
    "few": RANDOM.choice([1, 2, 50], ROWS),
    "huge": RANDOM.uniform(-1, 1, ROWS) * 1.7e308,
    "float32": RANDOM.normal(size=ROWS).astype(np.float32),
}


def table_of(values, **options):
    return prepare({"a": values, "y": np.arange(len(values)) % 2}, "y", **options).table


@pytest.mark.parametrize(
    "options", [{}, {"bins": {"a": [0.1, 1.7]}}, {"weight": RANDOM.uniform(0.1, 1, ROWS)}]
)
@pytest.mark.parametrize("name", COLUMNS)
def test_fine_bins_hold_the_means_and_weights_of_their_rows(name, options):
    values = COLUMNS[name].copy()
    values[:40] = -1
    if name != "few":
        values[40:50] = np.nan
    table = table_of(values, special={"a": [-1]}, **options)
    fine = table.fine(0)
    weights = options.get("weight", np.ones(ROWS))
    rows = pd.DataFrame(
        {"value": values.astype(float), "weight": weights / weights.max(), "code": fine.codes}
    )
    assert np.array_equal(fine.parents[fine.codes], table.column(0))
    np.testing.assert_allclose(fine.weights, rows.groupby("code")["weight"].sum())

    ordinary = rows[rows["value"].notna() & (rows["value"] != -1)]
    bins = ordinary.groupby("code")
    assert list(bins.groups) == list(range(len(fine.values)))
    assert (bins["value"].max().to_numpy()[:-1] < bins["value"].min().to_numpy()[1:]).all()
    shares = ordinary["weight"] / bins["weight"].transform("sum")
    means = (ordinary["value"] * shares).groupby(ordinary["code"]).sum()
    np.testing.assert_allclose(fine.values, means, rtol=1e-9)
    distinct = ordinary["value"].nunique()
    assert len(fine.values) == distinct if distinct <= 1024 else 200 < len(fine.values) <= 1040


def test_a_long_tail_and_a_spike_are_resolved():
    values = COLUMNS["long tail"]
    fine = table_of(values).fine(0)
    assert abs(fine.values[fine.codes] - values).max() <= np.ptp(values) / 512
    assert fine.weights.max() <= ROWS / 512 + 1
    fine = table_of(COLUMNS["spike"]).fine(0)
    assert fine.weights[fine.values == 0].tolist() == [(COLUMNS["spike"] == 0).sum()]


@pytest.mark.parametrize("name", ["normal", "few"])
def test_infinities_stand_just_beyond_the_other_values(name):
    values = np.append(COLUMNS[name], [np.inf, -np.inf])
    fine = table_of(values).fine(0)
    assert fine.codes[-2:].tolist() == [len(fine.values) - 1, 0]
    assert (np.diff(fine.values) > 0).all()
    assert np.ptp(fine.values) <= 2 * np.ptp(COLUMNS[name])


@pytest.mark.parametrize("name", ["normal", "spike"])
def test_neither_row_order_nor_frequencies_change_the_fine_bins(name):
    # Each value comes with both classes, so that its repeats are separate observations.
    values, times = COLUMNS[name].repeat(2), (np.arange(ROWS) % 4).repeat(2)
    expected = table_of(values, frequency=times).fine(0)
    order, classes = np.random.default_rng(0).permutation(times.sum()), np.tile([0, 1], ROWS).repeat(times)
    fine = prepare({"a": values.repeat(times)[order], "y": classes[order]}, "y").table.fine(0)
    assert np.array_equal(fine.codes, expected.codes.repeat(times[times > 0])[order])
    for ours, theirs in zip(fine[1:], expected[1:], strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-12)


def test_integers_that_were_encoded_together_have_fine_bins():
    matrix = np.random.default_rng(0).choice([-3, 0, 40], (300, 200))
    fine = prepare(matrix, np.arange(300) % 2).table.fine(7)
    assert np.array_equal(fine.values[fine.codes], matrix[:, 7])


def decimals():
    random = np.random.default_rng(1)
    frame = pd.DataFrame(
        {
            "cut": random.integers(-3, 30, 900) / 10,
            "few": random.choice([0.1, 0.7, 2.3, np.nan], 900),
            "many": random.normal(size=900).round(3),
            "spike": np.where(random.random(900) < 0.5, 0.7, random.random(900).round(2)),
            "code": random.choice([0.1, 1.1, 2.2], 900),
        }
    )
    options = {"bins": {"cut": [0.1, 0.7, 1.3, 2.3]}, "special": {"cut": [-0.1]}, "nominal": ["code"]}
    return frame, random.integers(0, 2, 900), options


@pytest.mark.parametrize(
    "hold", [pd.DataFrame, lambda frame: frame.astype("Float32"), pa.table, pl.from_pandas]
)
def test_a_float32_copy_has_the_levels_of_the_original(hold):
    frame, y, options = decimals()
    narrow = hold(frame.astype(np.float32))
    original, copy = (prepare(data, y, **options).table for data in (frame, narrow))
    assert original.schema.labels(0) == ["< 0.1", "[0.1, 0.7)", "[0.7, 1.3)", "[1.3, 2.3)", ">= 2.3", "-0.1"]
    assert list(copy.schema.coders) == list(original.schema.coders)
    assert np.array_equal(copy.codes(), original.codes())
    for fitted, later in ((original, narrow), (copy, frame)):
        assert np.array_equal(fitted.schema.encode(open_table(later), range(5)), original.codes())
    for at in range(4):
        for ours, theirs in zip(copy.fine(at), original.fine(at), strict=True):
            assert np.array_equal(ours, theirs)


def test_a_float32_target_is_cut_as_the_original_is():
    frame, _, options = decimals()
    original, copy = (
        interplay.analyze(data, "cut", bins=options["bins"]) for data in (frame, frame.astype(np.float32))
    )
    pd.testing.assert_frame_equal(copy.table("few", "spike"), original.table("few", "spike"))


def test_a_cut_finer_than_float32_stays_above_the_value_below_it():
    table = table_of(np.float32([0.1, 0.2] * 5), bins={"a": [0.1 + 1e-12]})
    assert table.column(0).tolist() == [0, 1] * 5

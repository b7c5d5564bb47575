"""What must never change a pair's figures, on seeded random tables."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from interplay import analyze


@pytest.fixture(params=range(4))
def random(request):
    return np.random.default_rng(request.param)


@pytest.fixture
def frame(random):
    rows = random.integers(60, 700)
    mass, stars = random.normal(size=rows).round(2), random.integers(1, 6, rows)
    frame = pd.DataFrame(
        {
            "mass": mass * 1000,
            "stars": stars,
            "claim": np.where(random.random(rows) < 0.7, 0, random.integers(1, 5000, rows)),
            "town": [f"t{number}" for number in random.zipf(1.5, rows) % 12],
            "flag": random.choice(["on", "off"], rows),
            "day": pd.Timestamp("2023-01-01") + pd.to_timedelta(random.integers(0, 700, rows), "D"),
        }
    )
    frame = frame.mask(random.random(frame.shape) < random.choice([0, 0.1], frame.shape[1]))
    score = mass * (stars - 3) + random.normal(size=rows)
    return frame.assign(y=np.array(["low", "mid", "top"])[np.digitize(score, [0, random.choice([1, 99])])])


@pytest.fixture
def options(random):
    return {"bins": ["auto", "mdl", 3][random.integers(3)], "missing": ["level", "drop"][random.integers(2)]}


@pytest.fixture
def check(frame, options):
    def figures(data, **more):
        pairs = analyze(data, "y", **options, **more).pairs
        pairs[["a", "b"]] = np.sort(pairs[["a", "b"]].to_numpy(), axis=1)
        return pairs.set_index(["a", "b"]).sort_index()

    def check(data, like=frame, **more):
        expected = figures(like, threads=1)
        assert len(expected) == 15
        pd.testing.assert_frame_equal(figures(data, **more), expected, rtol=1e-6, atol=1e-10)

    return check


@pytest.mark.thinned(3)
def test_row_order(frame, check, random):
    check(frame.iloc[random.permutation(len(frame))])


@pytest.mark.thinned(3)
def test_column_order(frame, check):
    check(frame.iloc[:, ::-1])


@pytest.mark.thinned(3)
def test_level_names(frame, check, random):
    renamed = frame.copy()
    for name in ("town", "flag", "y"):
        levels = frame[name].dropna().unique()
        renamed[name] = frame[name].map(
            dict(zip(levels, random.permutation(list("ABCDEFжзик北南")), strict=False))
        )
    check(renamed)


@pytest.mark.thinned(3)
def test_thread_count(frame, check):
    check(frame, threads=3)


def test_threads_share_tests_refits_and_folds_without_changing_a_digit():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(0, 3, (5000, 8))).add_prefix("x")
    y = rng.logistic(size=len(X)) < (X.x0 == X.x1) * 1.0 - (X.x2 == X.x3) + X.x4 / 2
    one, three = (analyze(X, y, nominal=True, threads=count) for count in (1, 3))
    assert (one.interactions.q <= 0.05).sum() == 2
    pd.testing.assert_frame_equal(one.interactions, three.interactions, check_exact=True)
    pd.testing.assert_frame_equal(one.advice, three.advice, check_exact=True)


@pytest.mark.thinned(4)
def test_file_format(frame, check, tmp_path):
    frame.to_csv(tmp_path / "plain.csv", index=False)
    frame.to_csv(tmp_path / "german.csv", index=False, sep=";", decimal=",", date_format="%d.%m.%Y")
    frame.to_csv(
        tmp_path / "us.tsv.gz", index=False, sep="\t", date_format="%m/%d/%Y", float_format="${:,.2f}".format
    )
    frame.to_parquet(tmp_path / "t.parquet")
    for data in [*tmp_path.iterdir(), pa.table(frame), pl.from_pandas(frame), frame.convert_dtypes()]:
        check(data)


@pytest.mark.thinned(3)
def test_frequencies_equal_repeated_rows(frame, check, random):
    counts = random.integers(0, random.choice([3, 30]), len(frame))
    check(frame, like=frame.loc[frame.index.repeat(counts)], frequency=counts)

"""A streamed table gives the result that it gives in memory. The sizes that choose streaming are lowered."""

import gc
import gzip
import os
import pickle
import tempfile

import numpy as np
import pandas as pd
import pytest

import interplay
from interplay._data import long_summary, streamed, streamed_cells, streamed_fitting
from interplay._data.prepare import prepare
from interplay._io import sources
from interplay._io import streamed as stored
from interplay._io.columnar import parquet
from interplay._io.plaintext import delimited
from interplay._progress import Listener, listening

ROWS = 3000


@pytest.fixture
def stream(monkeypatch):
    def start():
        for module, name, value in [
            (parquet, "MOST_CELLS_HELD", 0),
            (sources, "MOST_TEXT_BYTES_HELD", 0),
            (delimited, "BLOCK_BYTES", 20_000),
            (stored, "BATCH_ROWS", 700),
            (streamed, "BATCH_CELLS", 1),
            (streamed_cells, "MOST_SPELLINGS", 300),
            (streamed_fitting, "MOST_VALUES_HELD", 300),
            (long_summary, "PART_CELLS", 2500),
            (long_summary, "BUCKETS", 400),
        ]:
            monkeypatch.setattr(module, name, value)

    return start


def messy():
    random = np.random.default_rng(5)
    x, bit, row = random.normal(size=ROWS), random.integers(0, 2, ROWS), np.arange(ROWS)
    y = np.where(((x > 0.3) ^ bit.astype(bool) | (x > 1)) ^ (random.random(ROWS) < 0.1), "yes", "no")
    return pd.DataFrame(
        {
            "x": x,
            "bit": bit,
            "spiky": np.where(random.random(ROWS) < 0.4, -1, random.exponential(size=ROWS).round(4)),
            "wide": pd.array(np.where(row == 2900, None, random.integers(0, 5000, ROWS)), "Int64"),
            "serial": row,
            "id": [f"u{at}" for at in row],
            "prose": [f'she said, "see\nitem" number {at}' for at in row],
            "town": [f"t{at}" for at in random.integers(0, 900, ROWS)],
            "alarm": random.choice(["None", "basic", None], ROWS),
            "long": np.where(row == 2950, 2**60, row % 3),
            "late": np.where(row == 2960, "oops", (row % 40).astype(str)),
            "price": np.where(row % 97 == 96, "refused", (row * 37 % 1500 + 0.5).astype(str)),
            "euro": np.where(row == 2970, "n/a", [f"{at * 7 % 1100},5 €" for at in row]),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(row * 11 % 1000, "D"),
            "flag": random.random(ROWS) < 0.3,
            "empty": np.nan,
            "n": random.integers(0, 4, ROWS),
            "y": np.where((row % 50 == 7) | (row < 710), None, y),
        }
    )


def outcome(data, target="y", **options):
    return interplay.analyze(data, target, **options), prepare(data, target, **options)


def assert_same(streamed_outcome, held_outcome):
    (got, (ours, our_response, _)), (expected, (theirs, their_response, _)) = streamed_outcome, held_outcome
    assert len(theirs.spans) == 1 < len(ours.spans)
    for name in ("interactions", "columns", "skipped", "warnings", "pairs"):
        pd.testing.assert_frame_equal(getattr(got, name), getattr(expected, name), rtol=1e-6, atol=1e-10)
    pair = expected.interactions.loc[0, ["a", "b"]]
    drawn = [one._findings.profiles.of_pair(*pair, None) for one in (got, expected)]
    for name in ("means", "low", "rows"):
        np.testing.assert_allclose(*(getattr(profile, name) for profile in drawn), rtol=1e-4)
    assert our_response.labels == their_response.labels
    assert list(ours.schema.coders) == list(theirs.schema.coders)
    for place, kind in enumerate(theirs.schema.types):
        assert (ours.fine(place) is None) == (theirs.fine(place) is None) == (kind == "nominal")
        for our, their in zip(ours.fine(place) or (), theirs.fine(place) or (), strict=True):
            np.testing.assert_allclose(our[:], their, rtol=1e-12)


OPTIONS = [
    {},
    {"frequency": "n", "bins": "mdl", "missing": "drop"},
    {"weight": "n", "special": {"spiky": [-1, -7], "price": ["refused"]}, "nominal": ["wide"], "bins": 5},
    {"target": "x", "bins": {"wide": [10, 2500.5, 9999]}, "numeric": ["serial"], "weight": np.arange(ROWS)},
]


@pytest.mark.thinned(9)
@pytest.mark.parametrize(
    ("suffix", "options"), [("csv", OPTIONS[0]), *zip(["parquet", "csv"] * 2, OPTIONS, strict=True)]
)
def test_a_streamed_file_gives_the_same_result(tmp_path, stream, suffix, options):
    path, options = tmp_path / f"messy.{suffix}", {"target": "y", **options}
    getattr(messy(), f"to_{suffix}")(path, index=False)
    expected = outcome(path, **options)
    stream()
    assert_same(outcome(path, **options), expected)


def test_a_stream_gives_the_same_advice(tmp_path, stream):
    messy()[["x", "bit", "spiky", "alarm", "n", "y"]].to_parquet(path := tmp_path / "messy.parquet")
    expected = interplay.analyze(path, "y", weight="n")
    stream()
    found = pickle.loads(pickle.dumps(interplay.analyze(path, "y", weight="n")))
    assert 0 < expected.advice["keep"].sum() < 4
    pd.testing.assert_frame_equal(found.advice, expected.advice)
    assert found.advice_cost == pytest.approx(expected.advice_cost, abs=1e-6)


@pytest.mark.slow
def test_a_folder_and_a_dask_frame_give_the_result_of_the_whole(tmp_path, stream):
    dask = pytest.importorskip("dask.dataframe")
    frame = messy().assign(part=pd.Categorical(np.repeat(["a", "b", "c"], ROWS // 3)))
    frame.to_parquet(tmp_path / "parts", partition_cols=["part"])
    (tmp_path / "parts" / "_SUCCESS").touch()
    expected = outcome(frame, "y")
    stream()
    assert_same(outcome(tmp_path / "parts", "y"), expected)
    assert_same(outcome(dask.from_pandas(frame, npartitions=7), "y"), expected)


def test_files_with_other_columns_are_refused(tmp_path):
    messy()[["x", "y"]].to_parquet(tmp_path / "0.parquet")
    messy()[["x", "bit", "y"]].to_parquet(tmp_path / "1.parquet")
    with pytest.raises(interplay.InputError, match="'bit' is in only one of"):
        interplay.analyze(tmp_path, "y")


def test_titles_units_totals_and_notes_of_a_zipped_text(tmp_path, stream):
    body = "".join(f"{row % 7},5;{row % 3};{row * row % 5};\r\n" for row in range(9000))
    text = f"\ufeffReport\r\nmass;b;y;\r\nkg;;;\r\n{body}Total;1;2;\r\n\r\nSource: us\r\n"
    (path := tmp_path / "report.csv.gz").write_bytes(gzip.compress(text.encode()))
    expected = outcome(path, "y")
    assert list(expected[0].warnings["kind"]).count("file") == 3
    stream()
    assert_same(outcome(path, "y"), expected)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (b"1,2\n", "Line 9002 of"),
        (b'1,"2,3\n', "Line 9002 of .* quote"),
        ("é,1,1\n".encode() + b"1,\xe9,1\n", "Line 9003 of .* encoding"),
        (b"1,1,-2\n", "row 9,001 in column 'n' is negative"),
    ],
)
def test_a_late_fault_is_named(tmp_path, stream, line, message):
    body = b"0,1,1\n1,0,1\n" * 4500
    (path := tmp_path / "bad.csv").write_bytes(b"a,y,n\n" + body + line + body)
    stream()
    with pytest.raises(interplay.InputError, match=message):
        prepare(path, "y", frequency="n")


@pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="lists open files as Linux does")
def test_the_temporary_file_goes_with_the_result_and_a_pickle_outlives_it(tmp_path, stream, monkeypatch):
    def open_files():
        gc.collect()
        return sum(
            str(scratch) in os.path.realpath(f"/proc/self/fd/{fd}") for fd in os.listdir("/proc/self/fd")
        )

    class Stages(Listener):
        def advance(self, stage, done, total):
            stages.add(stage)

    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    messy()[["x", "bit", "y"]].to_parquet(tmp_path / "a.parquet")
    stream()
    stages = set()
    with listening(Stages()):
        result = interplay.analyze(tmp_path / "a.parquet", "y")
    assert stages >= {"Reading", "Encoding"}
    table, saved = result.table("x", "bit"), pickle.dumps(result)
    assert open_files() == 3  # the codes, the classes, and which rows count
    del result
    assert open_files() == 0
    pd.testing.assert_frame_equal(pickle.loads(saved).table("x", "bit"), table)


def test_a_declared_level_named_none_needs_no_warning():
    cells = ["none", "some"] * 10
    table = prepare(pd.DataFrame({"a": pd.Categorical(cells), "b": cells, "y": [0, 1] * 10}), "y").table
    assert [notice.columns for notice in table.notices] == [("b",)]


@pytest.mark.thinned(3)
@pytest.mark.parametrize("suffix", ["parquet", "csv"])
@pytest.mark.parametrize(
    "options",
    [
        {
            "target": "n",
            "exposure": "years",
            "offset": "x",
            "cluster_by": "town",
            "covariates": ["spiky", "alarm"],
        },
        {"target": "y", "prediction": ["p_yes", "p_no"], "weight": "n", "cluster_by": "serial"},
        {
            "target": "y",
            "prediction": "p_no",
            "frequency": "n",
            "covariates": messy()[["x", "town"]].to_numpy(),
        },
        {"target": "x", "prediction": np.linspace(1, 2, ROWS), "cluster_by": "id", "cut": False},
    ],
)
def test_a_streamed_response_is_the_one_in_memory(tmp_path, stream, suffix, options):
    frame, path = messy(), tmp_path / f"roles.{suffix}"
    of_yes = np.where(frame["y"] == "yes", 0.7, 0.4)
    frame = frame[["x", "bit", "spiky", "serial", "id", "town", "alarm", "n", "y"]].assign(
        years=np.where((frame["n"] == 0) & (frame["bit"] == 0), 0, 1.5), p_yes=of_yes, p_no=1 - of_yes
    )
    getattr(frame, f"to_{suffix}")(path, index=False)
    held = prepare(path, **options)
    stream()
    table, response, covariates = pickle.loads(pickle.dumps(prepare(path, **options)))
    assert len(table.spans) > 1
    assert np.array_equal(table.codes(), held.table.codes())
    for name, expected in vars(held.response).items():
        got = getattr(response, name)
        if isinstance(expected, np.ndarray):
            assert not isinstance(got, np.ndarray)
            assert (len(got), got[5:900].tolist()) == (len(expected), expected[5:900].tolist())
            assert np.array_equal(got[:], expected)
        else:
            assert got.name == expected.name if name == "family" else got == expected
    if "covariates" in options:
        assert covariates.spans == table.spans
        assert np.array_equal(np.hstack([*map(covariates.codes, table.spans)]), held.covariates.codes())
        assert np.array_equal(covariates.fine(0).codes[:], held.covariates.fine(0).codes)


def test_a_streamed_float32_column_has_the_levels_of_the_original(tmp_path, stream):
    frame = pd.DataFrame({"a": np.arange(ROWS) % 2000 / 100, "b": messy()["x"].round(3), "y": messy()["bit"]})
    frame.astype(np.float32).to_parquet(tmp_path / "narrow.parquet")
    expected = prepare(frame, "y", bins={"a": [0.7, 2.3]}).table
    stream()
    table = prepare(tmp_path / "narrow.parquet", "y", bins={"a": [0.7, 2.3]}).table
    assert list(table.schema.coders) == list(expected.schema.coders)
    assert np.array_equal(table.codes(), expected.codes())
    assert np.array_equal(table.fine(0).parents[table.fine(0).codes[:]], table.column(0))


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
@pytest.mark.parametrize("jitter", [0, 0.01])
def test_copies_and_people_are_found_in_a_stream(tmp_path, stream, suffix, jitter):
    rng, path, rows = np.random.default_rng(0), tmp_path / f"visits.{suffix}", np.arange(ROWS) % 150
    frame = pd.DataFrame(
        rng.normal(size=(150, 2))[rows] + rng.normal(0, jitter, (ROWS, 2)), columns=["a", "b"]
    )
    frame = frame.assign(who=[f"p{row}" for row in rows], y=(rng.random(150) < 0.5)[rows])
    getattr(frame, f"to_{suffix}")(path, index=False)
    held = interplay.analyze(path, "y")
    stream()
    streamed = interplay.analyze(path, "y")
    assert (streamed.rows, streamed.skipped["name"].tolist()) == (ROWS if jitter else 150, ["who"])
    pd.testing.assert_frame_equal(streamed.pairs, held.pairs)

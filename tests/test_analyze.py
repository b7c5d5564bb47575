import json
import pickle
import subprocess
import sys

import naive
import numpy as np
import pandas as pd
import pytest

import interplay


def mixed_table(rows=600, columns=12, classes=3, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({f"c{i}": rng.integers(0, 2 + i % 5, rows) for i in range(columns)})
    table["y"] = (table.c1 + table.c2 + (rng.random(rows) < 0.2)) % classes
    table["echo"] = np.where(rng.random(rows) < 0.5, table.y, 0)
    table["copy"] = np.where(rng.random(rows) < 0.9, table.echo, 1)
    return table


@pytest.mark.parametrize("name", ["soybean", "splice", "car", "vote", "gametes-2way"])
def test_gain_equals_the_plain_computation_on_real_tables(name, shared_data):
    path = shared_data / f"{name}.csv.gz"
    table = pd.read_csv(path, dtype=str, keep_default_na=False)
    codes = {column: np.unique(table[column], return_inverse=True)[1] for column in table}
    target, count = table.columns[-1], table.shape[1] - 1
    pairs = interplay.analyze(path, target).pairs
    assert len(pairs) == count * (count - 1) // 2
    for pair in pairs.itertuples():
        columns = [codes[pair.a], codes[pair.b], codes[target]]
        counts = naive.table(columns, [column.max() + 1 for column in columns])
        assert pair.gain == pytest.approx(naive.table_gain(counts), abs=1e-9)


def test_adult_gives_the_thesis_two_most_redundant_pairs(shared_data):
    source = interplay.read_table(shared_data / "raw" / "adult.data", header=False)
    result = interplay.analyze(source, "x14", bins="mdl")
    assert result.rows == 32_561
    assert result.pairs[["a", "b"]].to_numpy()[:-3:-1].tolist() == [["x5", "x7"], ["x3", "x4"]]


@pytest.mark.thinned(3)
@pytest.mark.parametrize("option", [None, "frequency", "weight"])
def test_every_measure_of_a_pair_equals_the_plain_computation(option):
    table = mixed_table(columns=4)
    w = np.random.default_rng(1).integers(1, 9, len(table)) if option else None
    result = interplay.analyze(table, "y", **({option: w} if option else {}))
    assert (len(result.columns), len(result.pairs)) == (6, 15)
    for pair in result.pairs.itertuples():
        a, b, y = table[pair.a], table[pair.b], table.y
        assert table.columns.get_loc(pair.a) < table.columns.get_loc(pair.b)
        assert pair.rows == result.rows == (w.sum() if option == "frequency" else len(table))
        assert pair.gain == pytest.approx(naive.gain(a, b, y, w), abs=1e-12)
        assert pair.joint_information == pytest.approx(naive.information([a, b], y, w))
        assert pair.dependence == pytest.approx(naive.information([a], b, w))
        assert pair.conditional_dependence == pytest.approx(pair.gain + pair.dependence)
    for column in result.columns.itertuples():
        assert column.information == pytest.approx(naive.information([table[column.name]], table.y, w))
        assert column.levels == table[column.name].nunique()


@pytest.mark.parametrize("weighted", [False, True])
def test_dropping_gaps_takes_rows_out_pair_by_pair(weighted):
    rng = np.random.default_rng(2)
    table = mixed_table(columns=4).astype(float)
    for name in ("c1", "c3"):
        table.loc[rng.random(len(table)) < 0.2, name] = np.nan
    w = rng.lognormal(size=len(table)) if weighted else None
    result = interplay.analyze(table, "y", missing="drop", weight=w)
    assert len(result.pairs) == 15
    for pair in result.pairs.itertuples():
        seen = table.dropna(subset=[pair.a, pair.b])
        expected = naive.gain(seen[pair.a], seen[pair.b], seen.y, w[seen.index] if weighted else None)
        assert (pair.rows, pair.gain) == (len(seen), pytest.approx(expected, abs=1e-12))
    assert result.table("c1", "c0").shape == (6, 3)


def names_in(terms):
    return set(zip(terms.a, terms.b, strict=True))


@pytest.mark.thinned(2)
@pytest.mark.parametrize(("threads", "missing"), [(1, "level"), (3, "drop")])
def test_top_keeps_both_ends_of_the_full_ranking_and_the_first_interactions(threads, missing):
    table = mixed_table(columns=60).astype(float)
    table.iloc[::7, 1:30:4] = np.nan
    full = interplay.analyze(table, "y", missing=missing, threads=1).pairs
    result = interplay.analyze(table, "y", missing=missing, top=7, threads=threads)
    assert len(result.interactions) == 7
    wanted = names_in(full.head(7)) | names_in(full.tail(7)) | names_in(result.interactions)
    expected = full[[pair in wanted for pair in zip(full.a, full.b, strict=True)]].reset_index(drop=True)
    pd.testing.assert_frame_equal(result.pairs[["a", "b", "gain"]], expected[["a", "b", "gain"]])
    assert result.pairs.nonadditive_p[0] == pytest.approx(full.nonadditive_p[0], abs=0)


def test_past_100_columns_the_default_keeps_1000_of_each_and_clusters_rescan():
    result = interplay.analyze(mixed_table(columns=130), "y")
    assert len(result.interactions) == 1000
    assert names_in(result.interactions) <= names_in(result.pairs)
    assert 2000 <= len(result.pairs) <= 3000
    assert result.pairs.loc[0, ["a", "b"]].tolist() == ["c1", "c2"]
    distances = result.dissimilarity()
    assert distances.shape == (100, 100)
    assert {"c1", "c2", "echo", "copy"} <= set(distances.index)


def test_table_equals_a_crosstab():
    table = mixed_table()
    counts = interplay.analyze(table, "y").table("c3", "c1")
    assert counts.index.names == ["c3", "c1"]
    assert counts.to_numpy().tolist() == pd.crosstab([table.c3, table.c1], table.y).to_numpy().tolist()


def test_one_column_has_no_pairs():
    result = interplay.analyze(mixed_table()[["echo", "y"]], "y")
    assert result.pairs.empty
    assert result.columns.name.tolist() == ["echo"]
    assert json.loads(result.to_json())["pairs"] == []


def test_a_result_survives_pickling():
    result = interplay.analyze(mixed_table(), "y")
    pd.testing.assert_frame_equal(
        pickle.loads(pickle.dumps(result)).table("c1", "c2"), result.table("c1", "c2")
    )


@pytest.mark.parametrize("options", [{"top": 0}, {"top": 2.5}, {"threads": -1}, {"threads": True}])
def test_bad_scan_options_are_named(options):
    with pytest.raises(interplay.InputError, match=next(iter(options))):
        interplay.analyze(mixed_table(), "y", **options)


def test_a_misspelt_column_gets_a_suggestion():
    with pytest.raises(interplay.InputError, match="Did you mean 'echo'"):
        interplay.analyze(mixed_table(), "y").table("ecko", "c1")


def test_analyze_leaves_the_heavy_libraries_unloaded():
    script = (
        "import sys, numpy, interplay;"
        "x = numpy.random.default_rng(0).integers(0, 3, (200, 5));"
        "interplay.analyze(x, x[:, 0] > x[:, 1]);"
        "print([name for name in ('sklearn', 'scipy.stats', 'matplotlib') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


def test_a_file_without_a_header_gets_a_hint(tmp_path):
    path = tmp_path / "rows.csv"
    path.write_text("39,red,low\n50,blue,high\n" * 10)
    with pytest.raises(interplay.InputError, match="header=False"):
        interplay.analyze(path, "class")
    path.write_text("38,red,low\n" + "39,red,low\n50,blue,high\n" * 10)
    with pytest.raises(interplay.InputError, match="header=False"):
        interplay.analyze(path, "low")

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from interplay._data import columns, integers
from interplay._data.integers import rank_integers
from interplay._data.prepare import prepare


@pytest.mark.thinned(3)
@pytest.mark.parametrize("dtype", ["int8", "uint8", "int64"])
@pytest.mark.parametrize("shape", [(1, 1), (7, 20), (20, 7), (8, 8), (259, 13), (50, 515), (777, 9)])
def test_ranks_agree_with_numpy(dtype, shape):
    random = np.random.default_rng(0)
    limits = np.iinfo(dtype)
    pools = [[0, 1, 2], [5], [3, 9, 100], [limits.min, limits.max], [limits.max - 2, limits.max], range(256)]
    matrix = np.array([random.choice(pools[j % 6], shape[0]) for j in range(shape[1])]).T.astype(
        dtype, order="C"
    )
    matrix[-1, 0] = 77  # A value that only the last row has.
    for arranged in (matrix, np.asfortranarray(matrix), matrix.repeat(2, axis=1)[:, ::2]):
        for threads in (1, 3):
            ranked = rank_integers(arranged, threads)
            for place, column in enumerate(matrix.T):
                values, ranks = np.unique(column, return_inverse=True)
                if int(values[-1]) - int(values[0]) > 255:
                    assert ranked.distinct[place] == 0
                else:
                    assert ranked.distinct[place] == len(values)
                    assert np.array_equal(ranked.values(place), values)
                    assert np.array_equal(ranked.codes[place], ranks)


def everything(table):
    places = range(len(table.schema.names))
    codes = table.codes()
    assert codes.flags.c_contiguous
    return (
        (
            table.schema.names,
            table.schema.types,
            table.schema.levels.tolist(),
            table.schema.has_missing.tolist(),
            table.skipped,
            table.notices,
        ),
        (codes.dtype, codes.tolist()),
        [(table.schema.coders[place], table.fine(place) is None) for place in places],
    )


def as_frame(matrix):
    return pd.DataFrame(matrix).add_prefix("x").astype({"x1": str, "x6": float})


@pytest.mark.parametrize("hold", [np.asarray, as_frame, lambda matrix: pa.table(as_frame(matrix))])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"nominal": True},
        {"nominal": True, "max_levels": 400, "threads": 2},
        {"nominal": True, "max_levels": 3, "numeric": ["x4"]},
        {"bins": 3, "ignore": ["x0", "x5"]},
        {"bins": "mdl", "special": {"x3": [-1]}, "missing": "drop"},
        {"bins": 300, "frequency": np.arange(900) % 3},
    ],
)
def test_the_block_path_decides_as_the_general_one(monkeypatch, hold, options):
    random = np.random.default_rng(1)
    pools = [
        range(3),
        range(2),
        [7],
        [-1, 0, 9],
        range(12),
        range(13),
        range(70),
        range(300),
        [0, 10**6],
        [2020, 2024],
        range(25),
    ]
    data = hold(np.column_stack([*(random.choice(pool, 900) for pool in pools), np.arange(900)]))
    target = np.where(np.arange(900) % 50, random.integers(0, 2, 900), np.nan)
    monkeypatch.setattr(integers, "_BLOCK_CELLS", np.inf)
    expected = everything(prepare(data, target, **options).table)

    singly = []
    encode = columns._encode_column
    monkeypatch.setattr(integers, "_BLOCK_CELLS", 0)
    monkeypatch.setattr(columns, "_encode_column", lambda *given: singly.append(given[-1]) or encode(*given))
    assert everything(prepare(data, target, **options).table) == expected
    assert 9 not in singly

import numpy as np
import pytest

from interplay._data import columns
from interplay._data.prepare import prepare


@pytest.mark.parametrize("bins", ["auto", 3, 7, 20])
@pytest.mark.parametrize("rows", [41, 120])
def test_columns_binned_together_equal_those_fitted_alone(monkeypatch, rows, bins):
    random = np.random.default_rng(rows)
    matrix = (random.normal(size=(rows, 150)) * np.geomspace(1, 1000, 150)).round() / 4
    matrix[random.random(matrix.shape) < random.choice([0, 0.1], 150)] = np.nan
    matrix[:, 0], matrix[:, 1], matrix[:2, -1] = np.arange(rows), np.nan, [np.inf, -np.inf]

    def outcome():
        table = prepare(matrix, np.arange(rows) % 2, bins=bins).table
        each = [
            (table.schema.coders[place], table.reading(place)) for place in range(len(table.schema.names))
        ]
        return (
            each,
            table.codes().tolist(),
            table.schema.levels.tolist(),
            table.schema.has_missing.tolist(),
            table.skipped,
        )

    together = outcome()
    monkeypatch.setattr(columns, "_LEAST_TOGETHER", 1000)
    assert together == outcome()

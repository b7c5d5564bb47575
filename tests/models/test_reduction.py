from itertools import combinations

import numpy as np
import pytest

from interplay._models.reduction import context_counts, min_complexity_groups, min_error_groups


def naive_min_error(counts, m):
    prior = counts.sum(axis=(0, 1)) / counts.sum()

    def error(group):
        cells = counts[group].sum(axis=0)
        return sum(cell.sum() * (1 - max((cell + m * prior) / (cell.sum() + m))) for cell in cells)

    groups, removed = [[value] for value in range(len(counts))], 0.0
    while len(groups) > 1:
        gain, a, b = max((error(a) + error(b) - error(a + b), a, b) for a, b in combinations(groups, 2))
        if gain < 1e-9:
            break
        groups, removed = [group for group in groups if group not in (a, b)] + [a + b], removed + gain
    return sorted(map(sorted, groups)), removed


@pytest.mark.parametrize("contexts", [1, 5])
@pytest.mark.parametrize("seed", range(5))
def test_minimal_error_agrees_with_a_naive_twin(contexts, seed):
    rng = np.random.default_rng(seed)
    counts = rng.exponential(size=(12, contexts, 3)) ** 3
    counts[:, 1:] *= rng.random((12, contexts - 1, 1)) < 0.5
    groups, score = min_error_groups(counts, m=2.0)
    expected, removed = naive_min_error(counts, 2.0)
    assert [np.flatnonzero(groups == group).tolist() for group in range(groups.max() + 1)] == expected
    assert score == pytest.approx(removed)


def test_values_that_never_occur():
    counts = np.array([[9, 0], [0, 0], [0, 9], [9, 0], [0, 0]], float)[:, None]
    assert min_error_groups(counts).groups.tolist() == [0, 1, 2, 0, 1]
    assert min_complexity_groups(counts).score == -2
    assert min_error_groups(counts * 0).groups.tolist() == [0] * 5
    assert min_complexity_groups(counts * 0).groups.tolist() == [0] * 5


@pytest.mark.parametrize("reduce", [min_error_groups, min_complexity_groups])
def test_context_reveals_a_part_of_parity(reduce):
    a, b, c = np.tile(np.indices((2, 2, 2)).reshape(3, -1), 5)
    assert reduce(context_counts(2 * a + b, [c], a ^ b ^ c)).groups.tolist() == [0, 1, 1, 0]


@pytest.mark.parametrize("seed", range(5))
def test_colouring_loses_nothing_and_wastes_no_colour(seed):
    rng = np.random.default_rng(seed)
    counts = np.eye(3)[rng.integers(0, 3, (20, 8))] * (rng.random((20, 8, 1)) < 0.3)
    groups, score = min_complexity_groups(counts)
    merged = [counts[groups == group].sum(axis=0) for group in range(int(-score))]
    assert sum(map(np.sum, merged)) == counts.sum()
    assert all((table > 0).sum(axis=1).max() == 1 for table in merged)
    assert all((a + b > 0).sum(axis=1).max() > 1 for a, b in combinations(merged, 2))


@pytest.mark.parametrize("copies", [1, 40])  # 40 copies would overflow a plain product of levels
def test_counts_from_rows_match_a_dense_table(copies):
    rng = np.random.default_rng(0)
    joint, context, labels = rng.integers(0, 4, (3, 200)).astype(np.uint16)
    weights, dense = rng.random(200), np.zeros((4, 4, 4))
    np.add.at(dense, (joint, context, labels), weights)
    cells = context_counts(joint, [context] * copies, labels, weights)
    np.testing.assert_allclose(cells.counts, dense.transpose(1, 0, 2).reshape(-1, 4))
    assert min_error_groups(cells).score == pytest.approx(min_error_groups(dense).score)

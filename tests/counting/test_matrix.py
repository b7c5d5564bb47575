"""A design held in pieces multiplies as the same design written out does, and the screen as a plain fit."""

import numpy as np
import pytest
from scipy import stats

from interplay._engine.departures import Screen
from interplay._engine.matrix import Matrix, Piece
from interplay._stats.tables import Tables

ROWS = 9000  # Three chunks, the last of them short.


def pieces_and_matrix(rng):
    """One of each kind, in a random order: levels, values by level, values, and two bases."""
    codes = [rng.integers(count, size=ROWS).astype(np.uint16) for count in (5, 3, 40, 7)]
    by_level, values = rng.normal(size=(ROWS, 2)), rng.normal(size=(ROWS, 4))
    wide, narrow = rng.normal(size=(40, 6)), rng.normal(size=(7, 1))
    both = [
        (Piece(codes[0], 5), np.eye(5)[codes[0]]),
        (
            Piece(codes[1], 3, by_level),
            (np.eye(3)[codes[1]][:, :, None] * by_level[:, None]).reshape(ROWS, 6),
        ),
        (Piece(np.zeros(ROWS, np.uint16), 1, values), values),
        (Piece(codes[2], 40, basis=wide), wide[codes[2]]),
        (Piece(codes[3], 7, basis=narrow), narrow[codes[3]]),
    ]
    pieces, written = zip(*(both[at] for at in rng.permutation(5)), strict=True)
    return Matrix(pieces), np.hstack(written)


@pytest.mark.parametrize("outputs", [1, 3])
@pytest.mark.parametrize("seed", range(3))
def test_products_equal_the_written_matrix(seed, outputs):
    rng = np.random.default_rng(seed)
    (left, x), (right, z) = pieces_and_matrix(rng), pieces_and_matrix(rng)
    coefficients, weights = rng.normal(size=(x.shape[1], outputs)), rng.random((ROWS, outputs))
    gram = np.einsum("ri,rk,rj->kij", x, weights, x)
    np.testing.assert_allclose(left.scores(coefficients), x @ coefficients, atol=1e-9)
    np.testing.assert_allclose(left.pull_back(weights), x.T @ weights, atol=1e-9)
    np.testing.assert_allclose(
        left.cross(right, weights, 1), np.einsum("ri,rk,rj->kij", x, weights, z), atol=1e-9
    )
    np.testing.assert_allclose(left.cross(left, weights, 1), gram, atol=1e-9)
    np.testing.assert_array_equal(left.cross(right, weights, 2), left.cross(right, weights, 1))
    for piece, span in zip(left.pieces, left.spans, strict=True):
        np.testing.assert_allclose(piece.gram(weights), gram[:, span, span], atol=1e-9)


@pytest.mark.parametrize("seed", range(4))
def test_the_screen_of_a_table_is_what_weighted_least_squares_leaves(seed):
    rng = np.random.default_rng(seed)
    variances = rng.uniform(50, 150, (4, 5))
    residuals = 1.5 * np.sqrt(variances) * rng.normal(size=(4, 5))
    a, b = np.indices((4, 5)).reshape(2, -1)
    root = np.sqrt(variances).ravel()
    design, scaled = np.hstack([np.eye(4)[a], np.eye(5)[b]]) * root[:, None], residuals.ravel() / root
    expected = ((scaled - design @ np.linalg.lstsq(design, scaled)[0]) ** 2).sum()

    screen = Screen(np.eye(2), np.zeros(9), np.array([0, 4, 9]), np.array([4, 5]))
    tables = Tables(
        np.stack([residuals, variances], axis=2).ravel(), np.array([0, 40]), np.array([[4, 5, 2]])
    )
    significance, statistic, df = screen.of_tables(tables, np.array([[0, 1]]))
    assert (statistic[0], df[0]) == (pytest.approx(expected, rel=1e-3), 12)
    assert significance[0] == pytest.approx(-stats.chi2.logsf(expected, 12), rel=0.01)


@pytest.mark.parametrize("shape", [(4, 5), (3, 4, 5)])
@pytest.mark.parametrize("nominal", [None, 0, 1])
def test_the_screen_of_a_trend_is_what_it_adds_to_the_lower_terms(shape, nominal):
    rng = np.random.default_rng(0)
    levels = np.indices(shape).reshape(len(shape), -1)
    variances = rng.uniform(50, 150, levels.shape[1])
    trends = [(np.arange(count) + 0.5) / count * (axis != nominal) for axis, count in enumerate(shape)]
    product = np.prod([own[levels[axis]] - 0.5 for axis, own in enumerate(trends) if axis != nominal], axis=0)
    term = product[:, None] if nominal is None else product[:, None] * np.eye(shape[nominal])[levels[nominal]]
    residuals = variances * term[:, -1] * 4 ** len(shape) / 4 + np.sqrt(variances) * rng.normal(
        size=len(product)
    )
    others = (np.delete(levels, axis, axis=0).T for axis in range(len(shape)))
    lower = np.hstack([(own[:, None] == np.unique(own, axis=0)).all(axis=2) for own in others])

    def left_by(design):
        root = np.sqrt(variances)
        fitted = design @ np.linalg.lstsq(design * root[:, None], residuals / root)[0]
        return ((residuals / root - fitted * root) ** 2).sum()

    screen = Screen(np.eye(2), np.concatenate(trends), np.append(0, np.cumsum(shape)), np.array(shape))
    tables = Tables.of(np.stack([residuals, variances], axis=1).reshape(*shape, 2))
    _, statistic, df = screen.of_tables(tables, np.arange(len(shape))[None])
    assert df[0] == (1 if nominal is None else shape[nominal] - 1)
    assert statistic[0] == pytest.approx(left_by(lower) - left_by(np.hstack([lower, term])), rel=0.03)


def test_the_screen_reads_each_output_from_its_own_two_sums():
    rng = np.random.default_rng(0)
    tables = Tables.of(
        np.concatenate([rng.normal(0, 10, (4, 5, 3)), rng.uniform(50, 150, (4, 5, 3))], axis=2)
    )
    screen = Screen(np.diag([2.0, 2, 2, 4, 4, 4]), np.zeros(9), np.array([0, 4, 9]), np.array([4, 5]))
    expected = screen.of_tables(tables, np.array([[0, 1]]))
    assert expected.df[0] == pytest.approx(24)
    np.testing.assert_allclose(screen._replace(are_sums=True).of_tables(tables, np.array([[0, 1]])), expected)


def test_an_intercept_multiplies_as_a_column_of_ones():
    rng = np.random.default_rng(0)
    (others, z), weights = pieces_and_matrix(rng), rng.random((ROWS, 2))
    intercept = Piece(np.zeros(ROWS, np.uint16), 1)
    both, x = Matrix([intercept, *others.pieces]), np.hstack([np.ones((ROWS, 1)), z])
    gram = np.einsum("ri,rk,rj->kij", x, weights, x)
    np.testing.assert_allclose(both.cross(both, weights, 1), gram, atol=1e-9)
    np.testing.assert_allclose(Matrix([intercept]).cross(both, weights, 1), gram[:, :1], atol=1e-9)
    np.testing.assert_allclose(both.scores(np.ones((both.size, 1)))[:, 0], x.sum(axis=1), atol=1e-9)

import math

import naive
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import stats
from scipy.special import expit, xlogy

import interplay
from interplay._stats.chance import shuffled
from interplay._stats.information import Counted
from interplay._stats.tables import Tables
from interplay._stats.tails import log_chi_square_tail


def as_rows(counts):
    frame = pd.DataFrame(list(np.ndindex(counts.shape)), columns=["a", "b", "y"])
    return frame.assign(n=counts.ravel())


def only_pair(counts):
    return interplay.analyze(as_rows(counts), "y", frequency="n", nominal=True).pairs.iloc[0]


def deviance(pair):
    return 2 * math.log(2) * pair.rows * pair.nonadditive


@pytest.mark.parametrize("shape", [(2, 2, 2), (3, 3, 2), (5, 4, 3), (7, 2, 6)])
@pytest.mark.parametrize("diagonal", [1, 3000])
def test_deviance_equals_the_poisson_log_linear_fit(shape, diagonal):
    counts = np.random.default_rng(0).integers(30, 400, shape)
    counts[np.arange(min(shape[:2])), np.arange(min(shape[:2]))] *= diagonal  # Strong ties slow a plain fit.
    model = smf.glm("n ~ (C(a) + C(b) + C(y)) ** 2", as_rows(counts), family=sm.families.Poisson()).fit()
    pair = only_pair(counts)
    assert deviance(pair) == pytest.approx(model.deviance, rel=1e-7)
    assert pair.df == model.df_resid


def test_on_a_large_dense_table_the_p_value_is_the_textbook_one():
    pair = only_pair(np.random.default_rng(1).poisson(5000, (4, 3, 2)))
    assert pair.nonadditive_p == pytest.approx(stats.chi2.sf(deviance(pair), 6), rel=0.01)


@pytest.mark.parametrize("seed", range(6))
def test_degrees_of_freedom_are_the_rank_of_the_occupied_cells(seed):
    rng = np.random.default_rng(seed)
    occupied = (rng.random((16, 18)) < 0.1) | np.eye(16, 18, dtype=bool)
    a, b = np.nonzero(occupied)
    rank = np.linalg.matrix_rank(np.hstack([np.eye(16)[a], np.eye(18)[b]]))
    assert only_pair(occupied[:, :, None] * rng.integers(5, 50, (16, 18, 3))).df == 2 * (len(a) - rank)


def test_a_target_that_a_sum_determines_is_additive():
    a, b = np.indices((8, 8))
    pair = only_pair(np.stack([a + b < 7, a + b >= 7], axis=2) * 100_000)
    assert deviance(pair) < 1
    assert pair.nonadditive_p > 0.5


def test_copies_have_no_freedom_and_p_one():
    pair = only_pair(np.eye(3, dtype=int)[:, :, None] * np.array([[90, 10], [50, 50], [10, 90]]))
    assert (pair.df, pair.nonadditive, pair.nonadditive_p, pair.kind) == (0, 0, 1, "redundancy")


@pytest.mark.slow
@pytest.mark.parametrize("size", [1, 8, 60, 2000])
def test_the_mean_under_a_shuffle_is_the_hypergeometric_one(size):
    counts = np.random.default_rng(size).poisson(size * np.outer([0.1, 1, 3, 0.5], [1, 0.2, 2])).astype(float)
    total, expected = int(counts.sum()), 0
    for row in counts.sum(axis=1):
        for column in counts.sum(axis=0):
            held = np.arange(min(row, column) + 1)
            terms = xlogy(held, held * total / max(row * column, 1))
            expected += 2 * stats.hypergeom.pmf(held, total, row, column) @ terms
    assert shuffled(Counted(Tables.of(counts)), 1, 2).deviance[0] == pytest.approx(expected, abs=1e-3)


def test_far_tails_keep_their_order_and_never_reach_zero():
    # With two degrees of freedom the tail is exp(-x / 2), and with four it is (1 + x / 2) times that.
    x = np.array([10.0, 1300, 1500, 1e6])
    np.testing.assert_allclose(log_chi_square_tail(x, np.full(4, 2.0)), -x / 2)
    np.testing.assert_allclose(log_chi_square_tail(x, np.full(4, 4.0)), np.log1p(x / 2) - x / 2)
    pair = only_pair(np.array([[[10**7, 9], [9, 10**7]], [[9, 10**7], [10**7, 9]]]))
    assert 0 < pair.gain_p <= 1e-300
    assert 0 < pair.nonadditive_p <= 1e-300


def planted(rows, levels, strength, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({f"n{i}": rng.integers(0, count, rows) for i, count in enumerate(levels)})
    table["u"], table["v"] = rng.integers(0, 2, (2, rows))
    return table.assign(y=rng.random(rows) < 0.5 + strength * (2 * (table.u ^ table.v) - 1))


@pytest.mark.thinned(2)
@pytest.mark.parametrize("top", [None, 5])
def test_q_values_answer_for_every_pair_scanned(top):
    result = interplay.analyze(planted(1000, [3] * 18, 0.1), "y", top=top)
    p = result.pairs.gain_p
    expected = stats.false_discovery_control(np.append(p, np.ones(190 - len(p))))[: len(p)]
    np.testing.assert_allclose(result.pairs.gain_q, expected)
    # The adjusted scan knows the p-values of the pairs that it does not keep, too.
    every = interplay.analyze(planted(1000, [3] * 18, 0.1), "y").pairs
    every["expected"] = stats.false_discovery_control(every.nonadditive_p)
    both = result.pairs.merge(every[["a", "b", "expected"]])
    assert len(both) == len(p)
    np.testing.assert_allclose(both.nonadditive_q, both.expected)
    np.testing.assert_allclose(result.columns.q, stats.false_discovery_control(result.columns.p))
    assert result.pairs.kind.tolist() == ["synergy"] + ["none"] * (len(p) - 1)


def test_alpha_decides_the_kind():
    table = planted(1000, [3] * 3, 0.06)
    q = interplay.analyze(table, "y").pairs.gain_q[0]
    assert interplay.analyze(table, "y", alpha=q * 1.01).pairs.kind[0] == "synergy"
    assert interplay.analyze(table, "y", alpha=q * 0.99).pairs.kind[0] == "none"


@pytest.mark.slow
def test_wide_noise_cannot_crowd_a_real_pair_out_of_the_top():
    table = planted(6000, [40] * 60, 0.05)
    everything = interplay.analyze(table, "y", nominal=True).pairs
    assert everything.index[everything.a == "u"][0] > 5
    kept = interplay.analyze(table, "y", nominal=True, top=5).pairs
    assert 10 <= len(kept) <= 15
    assert kept[kept.kind != "none"][["a", "b"]].to_numpy().tolist() == [["u", "v"]]


@pytest.mark.thinned(2)
@pytest.mark.parametrize("options", [{}, {"missing": "drop", "weight": "w"}])
def test_by_nonadditive_finds_a_product_term_whose_gain_is_negative(options):
    rng = np.random.default_rng(3)
    table = planted(8000, [2, 3, 5, 9] * 10, 0).astype(float)
    table["v"] = np.where(rng.random(8000) < 0.8, table.u, 1 - table.u)
    table["y"] = rng.random(8000) < expit(-2 + 2.5 * table.u + 2.5 * table.v - 1.5 * table.u * table.v)
    table.iloc[::9, :8] = np.nan
    table["w"] = rng.uniform(1, 2, 8000) if "weight" in options else 1
    kept = interplay.analyze(table, "y", by="nonadditive", top=10, **options).pairs
    assert (kept.a[0], kept.b[0], kept.kind[0]) == ("u", "v", "redundancy")
    assert kept.nonadditive_q[0] < 1e-6
    everything = interplay.analyze(table, "y", by="nonadditive", **options).pairs
    assert everything.nonadditive_p.round(6).is_monotonic_increasing
    pd.testing.assert_frame_equal(kept[["a", "b", "df"]].head(10), everything[["a", "b", "df"]].head(10))


def test_adjusted_gain_is_the_gain_less_its_largest_mean_over_shuffles():
    rng = np.random.default_rng(4)
    table = planted(600, [12, 12], 0)
    table["y"] = rng.random(600) < 0.3 + 0.4 * ((table.n0 + table.n1) % 2)
    pair = interplay.analyze(table, "y", ignore=["u", "v"]).pairs.iloc[0]
    means = []
    for moved in range(3):
        columns, gains = [table.n0, table.n1, table.y * 1], []
        for _ in range(400):
            columns[moved] = rng.permutation(columns[moved])
            gains.append(naive.table_gain(naive.table(columns, (12, 12, 2))))
        means.append(np.mean(gains))
    assert pair.adjusted_gain == pytest.approx(pair.gain - max(means), abs=0.003)
    assert pair.gain_low < pair.adjusted_gain < pair.gain_high


@pytest.mark.parametrize("weights", [1e-200, 7.0, 1e200])
def test_equal_weights_change_nothing(weights):
    table = planted(500, [3, 9], 0.1)
    plain, weighted = (interplay.analyze(table, "y", weight=w) for w in (None, np.full(500, weights)))
    pd.testing.assert_frame_equal(plain.pairs, weighted.pairs)
    pd.testing.assert_frame_equal(plain.columns, weighted.columns)


def test_unrelated_weights_act_as_kish_effective_size():
    table = planted(20_000, [], 0.03)
    w = np.random.default_rng(5).lognormal(0, 0.7, 20_000)
    weighted = interplay.analyze(table, "y", weight=w).pairs.iloc[0]
    statistic = 2 * math.log(2) * weighted.nonadditive * w.sum() ** 2 / (w**2).sum()
    assert stats.chi2.isf(weighted.nonadditive_p, 1) == pytest.approx(statistic, rel=0.05)


def simpson_warnings(rows, **options):
    warnings = interplay.analyze(pd.DataFrame(rows), 2, frequency=3, **options).warnings
    return warnings[warnings.kind == "simpson"]


def test_the_tuberculosis_table_is_a_simpson_paradox():
    strata = [
        ("New York", "white", 4_675_174, 8365),
        ("New York", "non-white", 91_709, 513),
        ("Richmond", "white", 80_895, 131),
        ("Richmond", "non-white", 46_733, 155),
    ]
    rows = [
        (city, race, fate, count)
        for city, race, people, deaths in strata
        for fate, count in (("died", deaths), ("lived", people - deaths))
    ]
    (warning,) = simpson_warnings(rows).itertuples()
    assert warning.columns == ("0", "1")
    assert "0.186% against 0.224%" in warning.message or "0.224% against 0.186%" in warning.message


@pytest.mark.parametrize(("cured", "flagged"), [((81, 192, 234, 55), 1), ((70, 150, 250, 55), 0)])
def test_confounding_is_flagged_only_where_it_reverses(cured, flagged):
    groups = [
        ("open", "small", 87),
        ("open", "large", 263),
        ("keyhole", "small", 270),
        ("keyhole", "large", 80),
    ]
    rows = [
        (way, stone, fate, count)
        for (way, stone, people), well in zip(groups, cured, strict=True)
        for fate, count in (("cured", well), ("not", people - well))
    ]
    assert len(simpson_warnings(rows)) == flagged


def test_leaks_are_named_once():
    rng = np.random.default_rng(6)
    table = planted(4000, [3, 50, 50], 0)
    table["amount"] = rng.normal(size=4000)
    table["y"] = table.amount > 1.1  # The threshold lies inside a bin.
    table["status"] = np.where(table.y, "closed", rng.choice(["open", "new"], 4000))
    table["v"] = table.u ^ table.y
    warnings = interplay.analyze(table, "y", nominal=["n1", "n2"]).warnings
    assert warnings[warnings.kind == "leak"]["columns"].tolist() == [("status",), ("amount",), ("u", "v")]


def test_noise_in_tiny_cells_raises_no_warning():
    warnings = interplay.analyze(planted(300, [60] * 8, 0), "y", nominal=True).warnings
    assert set(warnings.kind) <= {"pooled"}


def test_adult_confirms_the_thesis(shared_data):
    pairs = interplay.analyze(shared_data / "adult.csv.gz", "income").pairs.set_index(["a", "b"])
    assert pairs.index[0] == ("capital-gain", "capital-loss")
    assert pairs.kind.iloc[0] == "synergy"
    assert pairs.gain.idxmax() == ("fnlwgt", "native-country")
    assert pairs.kind["fnlwgt", "native-country"] == "none"


@pytest.mark.parametrize("options", [{"by": "size"}, {"alpha": 0}, {"alpha": 5}, {"alpha": "low"}])
def test_bad_test_options_are_named(options):
    with pytest.raises(interplay.InputError, match=next(iter(options))):
        interplay.analyze(planted(100, [], 0), "y", **options)

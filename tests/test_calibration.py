"""A slice of benchmarks/calibration.py, with each target widened by the luck of so few runs."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom, chi2, chi2_contingency

from benchmarks import calibration, scenarios

SCENARIOS = {scenario.name: scenario for scenario in calibration.all_scenarios()}
SPARSE_NULL, SPARSE_NULL_RUNS = "null: 20 to 60 levels, 2,000 rows", 30


def plausible_rates(scenario, runs):
    """A method at the edge of its target falls outside these for one seed in a hundred."""
    low, high = scenario.bounds
    return binom.ppf(0.01, runs, low) / runs, binom.ppf(0.99, runs, high) / runs


def assert_calibrated(scenario, runs):
    low, high = plausible_rates(scenario, runs)
    rates = calibration.measure(scenario, runs)
    assert all(low <= rate <= high for rate in rates.values()), (rates, low, high)


@pytest.mark.thinned(9)
@pytest.mark.parametrize(
    ("name", "runs"),
    [
        (SPARSE_NULL, SPARSE_NULL_RUNS),
        ("null: skewed levels, 1,000 rows", 30),
        ("null: a 4% class, 500 rows", 30),
        ("null: one strong predictor, 1,000 rows", 15),
        ("weights: log-normal, sigma 1.5, 3,000 rows", 20),
        ("top 100 by gain: 2,000 columns with rare levels, a 50% class, 1,000 rows", 2),
        ("zero gain: 3x3x2 additive, strong, 10,000 rows", 60),
        ("additive: 20x20 skewed levels, 2,000 rows", 40),
        ("additive: numbers correlated at 0.8, 200,000 rows", 4),
        ("power: a pure 3x3 pair among 100 columns, 3,000 rows, top 10 by gain", 4),
        ("coverage: 3x3x2 redundancy, gain -0.233, 2,000 rows", 100),
        ("coverage: 20x20x2 sparse synergy, gain 0.057, 3,000 rows", 30),
    ],
)
def test_rates_meet_their_targets(name, runs):
    assert_calibrated(SCENARIOS[name], runs)


def test_survey_weights_create_no_findings(shared_data):
    adult = pd.read_csv(shared_data / "adult.csv.gz")
    (scenario,) = (found for found in calibration.weights(adult) if "target shuffled" in found.name)
    assert_calibrated(scenario, 6)


def test_a_textbook_chi_square_fails_the_sparse_null():
    """The G-test of independence within each class, on one pair, with Bonferroni for all 28."""
    scenario, rejected = SCENARIOS[SPARSE_NULL], 0
    for table in calibration.draws(scenario, SPARSE_NULL_RUNS):
        strata = (pd.crosstab(rows["x2"], rows["x3"]) for _, rows in table.data.groupby(table.target))
        tests = [chi2_contingency(counts, lambda_="log-likelihood") for counts in strata]
        p = chi2.sf(sum(test.statistic for test in tests), sum(test.dof for test in tests))
        rejected += p * 28 <= calibration.ALPHA
    assert rejected / SPARSE_NULL_RUNS > plausible_rates(scenario, SPARSE_NULL_RUNS)[1]


def test_the_true_gain_is_one_bit_for_xor_and_minus_one_for_copies():
    a, b, y = np.indices((2, 2, 2))
    assert scenarios.true_gain(((a ^ b) == y) / 4) == pytest.approx(1)
    assert scenarios.true_gain(((a == y) & (b == y)) / 2) == pytest.approx(-1)


def test_zero_gain_laws_cancel_associations_that_are_all_present():
    for name, law, _ in calibration.zero_gain_laws():
        assert scenarios.true_gain(law) == pytest.approx(0, abs=1e-12), name
        for axis in range(3):
            margin = law.sum(axis=axis)
            assert np.abs(margin - np.outer(margin.sum(axis=1), margin.sum(axis=0))).sum() > 0.03, name

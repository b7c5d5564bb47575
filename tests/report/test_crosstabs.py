"""The figures behind a pair's view, against peers and plain pandas."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from interplay._data.prepare import prepare
from interplay._scan.crosstabs import Crosstab, Rates, Regions
from interplay._scan.tabulator import Tabulator


def rates_of(counts):
    counts = np.array(counts, float)
    names = tuple("abc"[: counts.ndim - 1])
    levels = tuple(
        [f"{name}{i}" for i in range(size)] for name, size in zip(names, counts.shape, strict=False)
    )
    return Rates.of(Crosstab(names, levels, counts))


def test_main_effects_are_those_of_a_multinomial_logit():
    counts = np.random.default_rng(0).integers(1, 30, (3, 4, 3))
    a, b, y = (np.repeat(axis.ravel(), counts.ravel()) for axis in np.indices(counts.shape))
    design = np.column_stack([np.eye(3)[a], np.eye(4)[b][:, 1:]])
    predicted = sm.MNLogit(y, design).fit(disp=0).predict(design)
    rates = rates_of(counts)
    for label in range(3):
        np.testing.assert_allclose(rates.expected(label)[a, b], predicted[:, label], atol=1e-5)


def test_the_diagrams_regions_are_the_entropies_of_their_definitions():
    counts = np.random.default_rng(1).integers(1, 30, (3, 4, 2)).astype(float)

    def h(kept):
        shares = np.einsum(f"aby->{kept}", counts) / counts.sum()
        return -(shares * np.log2(shares)).sum()

    regions = Regions.of(counts)
    assert regions.gain == pytest.approx(h("ab") + h("ay") + h("by") - h("aby") - h("a") - h("b") - h("y"))
    assert regions.a + regions.ab + regions.ay - regions.gain == pytest.approx(h("a"))
    assert regions.b + regions.ab + regions.by - regions.gain == pytest.approx(h("b"))
    assert regions.ay - regions.gain == pytest.approx(h("a") + h("y") - h("ay"))
    assert regions.y == pytest.approx(h("aby") - h("ab"))


def test_the_class_shown_first_is_the_one_that_interacts():
    counts = np.full((2, 2, 4), 50)
    counts[0, :, 0] = 200  # a main effect
    counts[0, 0, 2] = counts[1, 1, 2] = 5
    assert rates_of(counts).telling_classes()[0] == 2


def test_a_triple_is_set_against_its_pairs():
    parity = np.indices((2, 2, 2)).sum(axis=0) % 2
    rates = rates_of(np.stack([90 - 80 * parity, 10 + 80 * parity], axis=-1))
    np.testing.assert_allclose(rates.expected(1), 0.5)


def test_tuples_are_counted_as_pandas_counts_them():
    frame = pd.DataFrame(np.random.default_rng(2).choice(list("pqr"), (300, 4)), columns=list("abcy"))
    frame.loc[:20, "b"] = None
    sample = Tabulator(*prepare(frame, "y", missing="drop")[:2])
    for tuples in ([("b", "a"), ("a", "c")], [("c", "b", "a")]):
        for names, crosstab in zip(tuples, sample.crosstabs(tuples), strict=True):
            cells = pd.MultiIndex.from_product([*crosstab.levels, list("pqr")])
            expected = frame.value_counts([*names, "y"]).reindex(cells, fill_value=0)
            assert (crosstab.names, crosstab.counts.ravel().tolist()) == (names, expected.tolist())


def test_a_study_is_told_by_its_cases_even_where_they_are_the_commoner():
    crosstab = Crosstab(("a", "b"), (["0", "1"],) * 2, np.tile([60.0, 40.0], (2, 2, 1)))
    assert Rates.of(crosstab, ("case", "control")).telling_classes() == [0]
    assert Rates.of(crosstab, ("no", "yes")).telling_classes() == [1]

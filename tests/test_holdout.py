"""Held-out rows measure the findings, and take no part in making them."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

import interplay
from interplay._data.prepare import prepare

GAINS = ["holdout_gain", "holdout_low", "holdout_high"]


def book(seed, relativity=2.0, rows=12_000):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "driver": rng.choice(["young", "middle", "old"], rows, p=[0.2, 0.5, 0.3]),
            "car": rng.choice(["fast", "slow"], rows, p=[0.3, 0.7]),
            "years": rng.uniform(0.2, 1, rows),
        }
    )
    is_young, is_fast = frame["driver"] == "young", frame["car"] == "fast"
    rate = 0.5 * 1.5**is_young * 1.2**is_fast * relativity ** (is_young & is_fast)
    return frame.assign(claims=rng.poisson(rate * frame["years"]))


def test_the_gain_is_the_deviance_that_statsmodels_fits_remove_from_later_rows():
    earlier, later = book(0), book(1)
    result = interplay.analyze(earlier, "claims", exposure="years", holdout=later)
    deviances, family = [], sm.families.Poisson()
    for formula in ("claims ~ driver + car", "claims ~ driver * car"):
        fit = smf.glm(formula, earlier, family=family, exposure=earlier["years"]).fit()
        deviances.append(family.resid_dev(later["claims"], fit.predict(later, exposure=later["years"])) ** 2)
    gains = deviances[0] - deviances[1]
    expected = gains.sum() + np.array([0, -1.96, 1.96]) * gains.std() * np.sqrt(len(gains))
    np.testing.assert_allclose(result.interactions.loc[0, GAINS].astype(float), expected, rtol=0.01)
    assert expected[1] > 0

    effects, theirs = result.effect("car", "driver"), interplay.analyze(later, "claims", exposure="years")
    np.testing.assert_allclose(effects["holdout_low"], theirs.effect("car", "driver")["low"], rtol=1e-6)


def test_a_term_that_later_rows_lack_gains_nothing_there():
    result = interplay.analyze(book(0), "claims", exposure="years", holdout=book(1, relativity=1))
    assert result.interactions["q"][0] < 1e-6
    assert result.interactions["holdout_high"][0] < 0


def test_later_rows_change_nothing_else_and_may_have_new_values():
    earlier = book(0).assign(size=np.random.default_rng(0).normal(size=12_000))
    later = book(1).assign(size=np.random.default_rng(1).normal(5, size=12_000), extra="x")
    later.loc[::9, "driver"], later.loc[::7, "size"] = "learner", np.nan
    result = interplay.analyze(earlier, "claims", exposure="years", holdout=later)
    plain = interplay.analyze(earlier, "claims", exposure="years")
    pd.testing.assert_frame_equal(result.interactions.drop(columns=GAINS), plain.interactions)
    assert result.interactions["holdout_low"][0] > 0
    assert [term["holdout_gain"] is None for term in json.loads(result.to_json())["interactions"]] == [
        False,
        True,
        True,
    ]


def test_a_new_level_moves_no_held_out_effect_and_names_may_differ_in_case():
    earlier, later = book(0, rows=2000), book(1, rows=2000)
    strangers = pd.concat([later, later[:300].assign(car="van", claims=9)]).rename(columns=str.upper)
    plain, mixed = (
        interplay.analyze(earlier, "claims", exposure="years", holdout=own) for own in (later, strangers)
    )
    np.testing.assert_allclose(
        *(own.effect("car", "driver")["holdout_estimate"] for own in (plain, mixed)), 1e-6
    )


def test_a_share_is_analyzed_as_if_its_rows_were_not_there():
    frame = book(0, rows=4000).assign(size=np.random.default_rng(0).normal(size=4000))
    kept = prepare(frame, "claims", exposure="years", holdout=0.25).response.kept
    assert kept.sum() == 3000
    by_share = interplay.analyze(frame, "claims", exposure="years", holdout=0.25)
    by_table = interplay.analyze(frame[kept], "claims", exposure="years", holdout=frame[~kept])
    pd.testing.assert_frame_equal(by_share.interactions, by_table.interactions)
    pd.testing.assert_frame_equal(by_share.effect("car", "size"), by_table.effect("car", "size"))
    shuffled = interplay.analyze(
        frame.sample(frac=1, random_state=0), "claims", exposure="years", holdout=0.25
    )
    pd.testing.assert_frame_equal(shuffled.interactions, by_share.interactions, rtol=1e-5)


@pytest.mark.parametrize("kind", ["given", "found", "copies"])
def test_rows_that_belong_together_are_never_split(kind):
    rng = np.random.default_rng(0)
    people = pd.DataFrame({"a": rng.normal(size=200), "b": rng.normal(size=200), "y": rng.random(200) < 0.5})
    frame = people.loc[people.index.repeat(4)]
    if kind != "copies":
        frame = frame.assign(person=[f"p{at}" for at in frame.index], visit=rng.normal(size=800))
    response = prepare(frame, "y", cluster_by="person" if kind == "given" else None, holdout=0.3).response
    held = response.held_out.response
    fitted, aside = (set(frame.index[own.kept]) for own in (response, held))
    assert (len(fitted), len(aside), len(fitted & aside)) == (140, 60, 0)
    assert (held.cluster_count or held.rows) == 60


def test_the_cases_of_a_count_are_drawn_one_by_one():
    counts = (
        book(0)
        .assign(any=lambda own: own["claims"] > 0)[["driver", "car", "any"]]
        .value_counts()
        .reset_index()
    )
    response = prepare(counts, "any", frequency="count", holdout=0.5).response
    assert response.rows == response.held_out.response.rows == len(counts)
    np.testing.assert_array_equal(response.weights + response.held_out.response.weights, counts["count"])


def test_times_and_classes_are_held_out_too():
    frame, rng = book(0, rows=3000), np.random.default_rng(2)
    waited = rng.exponential(np.where((frame["driver"] == "middle") & (frame["car"] == "fast"), 0.2, 1))
    frame = frame.assign(claims=waited < frame["years"], years=np.minimum(waited, frame["years"]))
    grades = frame[["driver", "car"]].assign(grade=np.array(list("abc"))[np.digitize(waited, [0.3, 1])])
    for result in (
        interplay.analyze(frame, "claims", time="years", holdout=0.4),
        interplay.analyze(grades, "grade", holdout=0.4),
    ):
        gain, low, high = result.interactions.loc[0, GAINS]
        assert 0 < low < gain < high
        assert low < result.interactions["deviance"][0] * 0.4 / 0.6 < high


@pytest.mark.parametrize(
    ("holdout", "options", "message"),
    [
        (book(1, rows=100).drop(columns="car"), {}, "holdout lacks the column 'car'"),
        (book(1, rows=100).drop(columns="claims"), {}, "holdout lacks the column 'claims'"),
        (book(1, rows=100).assign(years=-1), {}, "In the holdout: The exposure of row 1"),
        (book(1, rows=100), {"exposure": np.ones(500)}, "given as an array"),
        (book(1, rows=100)[:0], {}, "In the holdout: The table is empty"),
        (book(1, rows=100).assign(claims=1), {}, "the same in every row of the holdout"),
        (1.5, {}, "Give a share between 0 and 1"),
        (0.02, {}, "holdout has 10 rows"),
        (0.1, {"cluster_by": np.arange(500) % 30}, "each side needs at least 10"),
    ],
)
def test_a_bad_holdout_is_refused(holdout, options, message):
    with pytest.raises(interplay.InputError, match=message):
        interplay.analyze(book(0, rows=500), "claims", holdout=holdout, **{"exposure": "years"} | options)


def test_a_holdout_whose_rows_are_in_the_data_is_refused():
    frame = book(0, rows=600).assign(value=np.random.default_rng(1).normal(size=600))
    with pytest.raises(interplay.InputError, match="200 rows of the holdout are in the data too"):
        prepare(frame, "claims", exposure="years", holdout=frame.sample(200, random_state=0))
    renewed = frame.assign(claims=book(1, rows=600)["claims"])
    assert prepare(frame, "claims", exposure="years", holdout=renewed).response.held_out.response.rows == 600

"""Triples, `involving`, `pairs`, and what a long scan says and refuses."""

import math
import threading
from itertools import combinations

import naive
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

import interplay
from interplay._engine import cost
from interplay._engine.plan import Plan
from interplay._progress import Listener, listening


def parity(rows=2000, levels=(2, 3, 4, 3, 5), seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({f"n{i}": rng.integers(0, count, rows) for i, count in enumerate(levels)})
    table["u"], table["v"], table["w"] = rng.integers(0, 2, (3, rows))
    return table.assign(y=(table.u ^ table.v ^ table.w ^ (rng.random(rows) < 0.35)))


def test_triples_equal_the_plain_computation():
    table = parity(rows=400, levels=(2, 3, 4))
    triples = interplay.analyze(table, "y", order=3).triples
    assert len(triples) == 20
    for triple in triples.itertuples():
        columns = [table[name] for name in (triple.a, triple.b, triple.c)]
        joint = naive.information(columns, table.y)
        gain = joint - sum(naive.information([column], table.y) for column in columns)
        gain -= sum(max(0, naive.gain(*pair, table.y)) for pair in combinations(columns, 2))
        assert (triple.joint_information, triple.gain) == pytest.approx((joint, gain), abs=1e-12)


def test_a_triple_is_tested_against_all_three_pair_terms():
    counts = np.random.default_rng(0).integers(20, 200, (3, 2, 4, 3))
    rows = pd.DataFrame(list(np.ndindex(counts.shape)), columns=[*"abcy"]).assign(n=counts.ravel())
    model = smf.glm("n ~ (C(a) + C(b) + C(c) + C(y)) ** 3", rows, family=sm.families.Poisson()).fit()
    triple = interplay.analyze(rows, "y", frequency="n", order=3).triples.iloc[0]
    assert 2 * math.log(2) * triple.rows * triple.nonadditive == pytest.approx(model.deviance)
    assert triple.df == model.df_resid


def test_a_strong_pair_makes_no_triple():
    table = parity()
    table["y"] = table.u ^ table.v ^ (np.random.default_rng(1).random(2000) < 0.1)
    assert interplay.analyze(table, "y", order=3).triples.nonadditive_q.min() > 0.05


@pytest.mark.thinned(3)
@pytest.mark.parametrize("by", ["gain", "nonadditive"])
@pytest.mark.parametrize("missing", ["level", "drop"])
def test_top_triples_are_the_ends_of_the_full_ranking(by, missing):
    table = parity(levels=(2, 3, 4) * 5).astype(float)
    table.iloc[::9, :4] = np.nan
    full, kept = (
        interplay.analyze(table, "y", order=3, by=by, missing=missing, top=top).triples for top in (None, 6)
    )
    assert kept.loc[0, [*"abc"]].tolist() == ["u", "v", "w"]
    assert kept.nonadditive_q[0] < 1e-10
    ends = pd.concat([full.head(6), full.tail(6 * (by == "gain"))], ignore_index=True)
    assert len(kept) <= 18  # Six at each end of the gain, and the six best of the adjusted scan.
    counted = [name for name in ends if not name.startswith("nonadditive_")]
    pd.testing.assert_frame_equal(ends[[*"abc"]].merge(kept)[counted], ends[counted])


@pytest.mark.parametrize("by", ["gain", "nonadditive"])
def test_the_planted_triple_of_gametes_comes_first(shared_data, by):
    result = interplay.analyze(shared_data / "gametes-3way.csv.gz", "Class", order=3, by=by, top=10)
    assert result.triples.loc[0, [*"abc"]].tolist() == ["M0P0", "M0P1", "M0P2"]
    assert result.triples.joint_information[0] == pytest.approx(0.230, abs=5e-4)
    assert (result.triples.nonadditive_q <= 0.05).sum() == 1


def test_triples_are_empty_unless_asked_for_and_possible():
    table = parity()
    scanned = interplay.analyze(table, "y", order=3).triples
    for empty in (interplay.analyze(table, "y"), interplay.analyze(table[["u", "v", "y"]], "y", order=3)):
        assert empty.triples.empty
        assert list(empty.triples.columns) == list(scanned.columns)


@pytest.mark.parametrize("top", [None, 2])
def test_involving_scans_the_named_columns_against_all(top):
    table = parity()
    full = interplay.analyze(table, "y", order=3)
    some = interplay.analyze(table, "y", order=3, involving=["v", "n1"], top=top)
    for frame, members in (("pairs", [*"ab"]), ("triples", [*"abc"])):
        expected = getattr(full, frame)
        expected = expected[expected[members].isin(["v", "n1"]).any(axis=1)]
        if top is not None:
            ends = [*expected.index[[0, 1, -2, -1]], *expected.nonadditive_p.nsmallest(2).index]
            expected = expected.loc[sorted(set(ends))]
        shown = [*members, "adjusted_gain", "nonadditive_p"]
        pd.testing.assert_frame_equal(getattr(some, frame)[shown], expected[shown].reset_index(drop=True))


def test_listed_pairs_answer_for_themselves_alone():
    table = parity()
    full = interplay.analyze(table, "y").pairs.set_index(["a", "b"])
    listed = interplay.analyze(table, "y", pairs=[("v", "n2"), ("n2", "v")]).pairs
    assert listed[["a", "b"]].to_numpy().tolist() == [["n2", "v"]]
    assert listed.gain_q[0] == listed.gain_p[0] == pytest.approx(full.gain_p["n2", "v"])
    pd.testing.assert_frame_equal(interplay.analyze(table, "y", pairs=listed).pairs, listed)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"order": 4}, "order is 4"),
        ({"involving": []}, "involving is empty"),
        ({"involving": "n9"}, "No analyzed column is named 'n9'"),
        ({"pairs": ("u", "v")}, "pairs holds 'u'"),
        ({"pairs": [("u", "u")]}, "two different names"),
        ({"pairs": [("u", "v")], "order": 3}, "neither"),
    ],
)
def test_bad_requests_name_their_cause(options, message):
    with pytest.raises(interplay.InputError, match=message):
        interplay.analyze(parity(), "y", **options)


class Recorder(Listener):
    def __init__(self):
        self.notes, self.steps = [], []

    def note(self, message):
        self.notes.append(message)

    def advance(self, stage, done, total):
        self.steps.append((stage, done, total))


def test_the_count_of_pairs_does_not_overflow():
    plan = Plan(np.full(70_000, 3), 2)
    with listening(recorder := Recorder()):
        cost.announce(plan, 1000, weighted=False, threads=1)
    assert recorder.notes[0].startswith("Scanning 2,449,965,000 pairs over 1,000 rows: about ")
    strips = list(plan.strips())
    assert sum(map(plan.tuples_in, strips)) == 2_449_965_000
    assert (strips[-1].columns[-1, 0], plan.panels_of(strips[-1])[-1].columns[-1]) == (69_998, 69_999)


@pytest.mark.slow
def test_a_planted_pair_is_found_among_five_thousand_columns_with_progress():
    X = np.random.default_rng(0).integers(0, 2, (300, 5000), np.int8)
    with listening(recorder := Recorder()):
        pairs = interplay.analyze(X, X[:, 17] ^ X[:, 4321], top=50).pairs
    assert (100 <= len(pairs) <= 150, pairs.a[0], pairs.b[0]) == (True, "x17", "x4321")
    done = [done for stage, done, _ in recorder.steps if stage == "Scanning"]
    done = done[: done.index(12_497_500) + 1]  # The pairs are screened again beside the finding.
    assert done == sorted(done)
    assert len(done) > 10


@pytest.mark.parametrize("threads", [1, 2])
def test_an_interrupt_ends_the_scan_and_its_threads(threads):
    class Interrupter(Listener):
        def advance(self, stage, done, total):
            if stage == "Scanning":
                raise KeyboardInterrupt

    X = np.random.default_rng(0).integers(0, 3, (300, 3000), np.int8)
    before = set(threading.enumerate())
    with listening(Interrupter()), pytest.raises(KeyboardInterrupt):
        interplay.analyze(X, X[:, 0] > 0, threads=threads)
    assert set(threading.enumerate()) <= before


@pytest.mark.parametrize(
    ("levels", "order", "message"),
    [
        ([2] * 1_500_000, 2, "1,124,999,250,000 pairs"),
        ([2] * 10_001, 3, "10,000 columns"),
        ([300] * 3, 3, "cells"),
    ],
)
def test_scans_past_the_limits_are_refused(levels, order, message):
    with pytest.raises(interplay.InputError, match=message):
        cost.refuse_if_too_large(Plan(np.array(levels), 2, order=order))

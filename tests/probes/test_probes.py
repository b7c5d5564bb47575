from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.metrics import mutual_info_score
from statsmodels.stats.contingency_tables import StratifiedTable, mcnemar

import interplay
from interplay import InputError, datasets, probes

SEVEN = [
    probes.interaction_gain,
    probes.conditional_information,
    probes.quality_gain,
    probes.cochran_mantel_haenszel,
    probes.semi_naive_bayes,
    probes.minimal_error,
    probes.minimal_complexity,
]


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    p, q, r = rng.integers(0, 3, 60), rng.integers(0, 4, 60), rng.integers(0, 2, 60)
    y = (p * r + (rng.random(60) < 0.3)) % 3
    return pd.DataFrame({"p": p, "q": q, "r": r, "s": r ^ (rng.random(60) < 0.2), "y": y})


def every_pair(found):
    assert sorted(zip(found["a"], found["b"], strict=True)) == list(combinations("pqrs", 2))
    return found


def information(a, b):
    return mutual_info_score(a, b) / np.log(2)


def gain(a, b, y):
    return information(a * 10 + b, y) - information(a, y) - information(b, y)


def left_out_scores(frame, terms, *, fall_back=True, m=2):
    """Naive Bayes, fitted anew without each row."""
    y, columns = frame["y"].to_numpy(), {name: frame[name].to_numpy() for name in frame}
    scores = []
    for row in range(len(y)):
        train = np.arange(len(y)) != row
        prior = np.bincount(y[train]) / train.sum()
        score, waiting = prior.copy(), list(terms)
        for term in waiting:
            same = train & np.all([columns[name] == columns[name][row] for name in term], axis=0)
            if not same.any() and len(term) > 1 and fall_back:
                waiting.extend(term)
            score *= (np.bincount(y[same], minlength=3) + m * prior) / (same.sum() + m) / prior
        scores.append(score / score.sum())
    return np.array(scores)


def left_out_kl(frame, terms, **options):
    return -np.log(left_out_scores(frame, terms, **options)[np.arange(len(frame)), frame["y"]] + 1e-5).mean()


@pytest.mark.parametrize("probe", SEVEN)
def test_probes_share_a_signature_and_frequency_means_repeated_rows(probe, frame):
    own = {"folds": None} if probe is probes.quality_gain else {}
    full = probe(frame, "y", **own)
    assert list(full.columns[:3]) == ["a", "b", "score"]
    assert len(full) == 6
    assert full["score"].round(12).is_monotonic_decreasing
    packed = frame.value_counts().reset_index()
    pd.testing.assert_frame_equal(probe(packed, "y", frequency="count", **own), full)
    one = full.query("a == 'p' and b == 'r'").reset_index(drop=True)
    pd.testing.assert_frame_equal(probe(frame, "y", pairs=[("r", "p")], **own), one)


def test_information_probes_match_scikit_learn(frame):
    for a, b, score in every_pair(probes.interaction_gain(frame, "y")).to_numpy():
        assert score == pytest.approx(gain(frame[a], frame[b], frame["y"]))
    for a, b, score in every_pair(probes.conditional_information(frame, "y")).to_numpy():
        parts = [len(part) / 60 * information(part[a], part[b]) for _, part in frame.groupby("y")]
        assert score == pytest.approx(sum(parts))


@pytest.mark.parametrize(("myopic", "add"), list(product([False, True], repeat=2)))
def test_quality_gain_from_counts_equals_refitting(frame, myopic, add):
    small = frame.head(30)  # Some combinations occur once, and so are unseen.
    found = probes.quality_gain(small, "y", myopic=myopic, add=add, folds=30)
    for a, b, score, _ in every_pair(found).to_numpy():
        before = [a, b] if myopic else list("pqrs")
        after = [a + b, *(name for name in before if add or name not in (a, b))]
        assert score == pytest.approx(
            left_out_kl(small, before) - left_out_kl(small, after, fall_back=not add)
        )


def test_copies_of_a_row_are_held_out_one_by_one(frame):
    packed = frame.value_counts().reset_index()
    pd.testing.assert_frame_equal(
        probes.quality_gain(packed, "y", frequency="count", folds=60),
        probes.quality_gain(frame, "y", folds=60),
    )


def test_noise_given_by_frequencies_is_seldom_significant():
    cells = pd.DataFrame(product(range(3), range(3), range(2)), columns=["a", "b", "y"])
    tables = (cells.assign(n=np.random.default_rng(seed).poisson(150, 18)) for seed in range(20))
    assert sum(probes.pragmatic_test(table, "y", frequency="n")["significant"][0] for table in tables) <= 5


def test_a_class_with_one_row_gives_finite_scores(frame):
    rare = frame.assign(y=[9, *frame["y"][1:]])
    for m in (0, 2):
        assert np.isfinite(probes.quality_gain(rare, "y", m=m)["score"]).all()


def test_cmh_matches_statsmodels(frame):
    cells = np.zeros((2, 2, 3))
    np.add.at(cells, (frame["r"], frame["s"], frame["y"]), 1)
    theirs = StratifiedTable(cells).test_null_odds(correction=False)
    ours = probes.cochran_mantel_haenszel(frame, "y", pairs=[("r", "s")]).iloc[0]
    assert (ours["statistic"], ours["df"], ours["p"]) == pytest.approx((theirs.statistic, 1, theirs.pvalue))


@pytest.mark.parametrize("singular", [False, True])
def test_general_cmh_matches_a_plain_twin(frame, singular):
    if singular:  # A level that is a class of its own says nothing about association within classes.
        frame = frame.assign(p=frame["p"].mask(frame["y"] == 2, 3))
    cells = list(product(range(4), range(4)))
    excess, covariance = np.zeros(16), np.zeros((16, 16))
    for _, part in frame.groupby("y"):
        n, rows, columns = len(part), np.bincount(part["p"], minlength=4), np.bincount(part["q"], minlength=4)
        for one, (i, j) in enumerate(cells):
            excess[one] += ((part["p"] == i) & (part["q"] == j)).sum() - rows[i] * columns[j] / n
            for other, (k, h) in enumerate(cells):
                spread = rows[i] * (n * (i == k) - rows[k]) * columns[j] * (n * (j == h) - columns[h])
                covariance[one, other] += spread / (n * n * (n - 1))
    ours = probes.cochran_mantel_haenszel(frame, "y", pairs=[("p", "q")]).iloc[0]
    assert ours["statistic"] == pytest.approx(excess @ np.linalg.pinv(covariance, 1e-10) @ excess)
    assert ours["df"] == np.linalg.matrix_rank(covariance, 1e-9)


def test_cmh_of_a_copy_of_the_target_has_no_degrees_of_freedom(frame):
    found = probes.cochran_mantel_haenszel(frame.assign(p=frame["y"]), "y", pairs=[("p", "q")])
    assert found[["df", "p"]].to_numpy().tolist() == [[0, 1]]


def test_semi_naive_bayes_on_or():
    # Naive Bayes's unnormalised product is (1, 1/3) at 00, against (1, 0): e = 1/4. At 01 and 10 it is
    # (0, 2/3): e = 1/4. At 11 it is (0, 4/3): e = 1/4. So each chance is 1 - 16 / (4 x 20).
    either = pd.DataFrame({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "y": [0, 1, 1, 1], "n": 20})
    assert probes.semi_naive_bayes(either, "y", frequency="n", m=0)["score"][0] == pytest.approx(0.8)


def test_context_lets_reductions_see_a_pair_inside_parity():
    bits = pd.DataFrame(list(product([0, 1], repeat=3)) * 3, columns=list("abc"))
    bits["y"] = bits.sum(axis=1) % 2
    assert set(probes.minimal_complexity(bits, "y")["levels"]) == {2}
    assert set(probes.minimal_complexity(bits, "y", myopic=True)["levels"]) == {1}
    # Eight pure cells of 3 rows become four of 6.
    assert probes.minimal_error(bits, "y")["score"].tolist() == pytest.approx([1.5 / 6 - 1.5 / 9] * 3)


def test_pragmatic_test_takes_the_best_of_all_rivals(frame):
    parts = ["p", "r", "s", "pr", "ps", "rs"]
    rivals = [rival for size in range(7) for rival in combinations(parts, size)]
    best = min(left_out_kl(frame, ["q", *rival]) for rival in rivals)
    found = probes.pragmatic_test(frame, "y", groups=[("p", "r", "s")], folds=60).iloc[0]
    assert found["score"] == pytest.approx(best - left_out_kl(frame, ["q", "prs"]))
    assert left_out_kl(frame, ["q", *found["rival"]]) == pytest.approx(best)


@pytest.mark.parametrize("reduction", [None, "min-error", "min-complexity"])
def test_pragmatic_test_finds_the_order_of_parity(reduction):
    bits = datasets.parity(600, 4, irrelevant=1)
    true = bits.synergies[0]
    found = probes.pragmatic_test(bits.data, bits.target, groups=[true, bits.X.columns], reduction=reduction)
    assert found["others"].map(len).tolist() == [2, 3]
    assert found["score"][0] > 0.6
    assert found["score"][1] < 0.01
    assert true in found["rival"][1]


def test_reduction_helps_where_cells_are_thin():
    a, b = np.random.default_rng(0).integers(0, 8, (2, 400))
    board = pd.DataFrame({"a": a, "b": b, "y": (a + b) % 2})
    plain, reduced = (
        probes.pragmatic_test(board, "y", nominal=True, reduction=reduction)["score"][0]
        for reduction in (None, "min-error")
    )
    assert reduced > plain + 0.1


def test_a_probe_is_a_cut_off_for_the_graph():
    data = datasets.artificial(2000).data
    result = interplay.analyze(data, "class")
    tested = probes.pragmatic_test(
        data, "class", groups=[("trigger", "dependent"), ("xor_1", "xor_2", "xor_3")]
    )
    assert tested["significant"].all()
    shown = {text.get_text() for text in result.plot_graph(cutoff=tested).axes[0].texts}
    assert shown & set(data) == {"trigger", "dependent"}
    assert "Nothing found" in result.plot_graph(cutoff=tested.assign(score=-1)).axes[0].texts[0].get_text()
    with pytest.raises(InputError, match="'other'"):
        result.plot_graph(cutoff=tested.assign(a="other"))


def test_complementarity_matches_refitting_and_statsmodels(frame):
    right = {n: left_out_scores(frame, "pqrs".replace(n, "")).argmax(axis=1) == frame["y"] for n in "pqrs"}
    for row in every_pair(probes.complementarity(frame, "y", folds=60)).itertuples():
        table = [[((right[row.a] == i) & (right[row.b] == j)).sum() for j in (0, 1)] for i in (0, 1)]
        assert [[row.both_wrong, row.needs_a], [row.needs_b, row.both_right]] == table
        assert row.p == pytest.approx(mcnemar(table).pvalue)


def test_each_relation_is_named():
    a, b, noise = np.random.default_rng(0).integers(0, 3, (3, 900))
    data = pd.DataFrame({"a": a, "b": b, "noise": noise, "y": (a == 0) | (b == 0)})
    assert probes.complementarity(data, "y", pairs=[("a", "b")])["relation"][0] == "complementary"
    found = probes.complementarity(data, "y", pairs=[("b", "noise")]).iloc[0]
    assert (found["relation"], found["better"]) == ("ordered", "b")
    twins = probes.complementarity(data.assign(twin=a), "y", pairs=[("a", "twin")])
    assert twins["relation"][0] == "substitutable"


def test_gain_by_trigger_and_by_value(frame):
    by_level = probes.gain_by_trigger(frame, "y", "r", "p", trigger="q")
    for row, (level, part) in zip(by_level.itertuples(), frame.groupby("q"), strict=True):
        assert (row.level, row.rows) == (str(level), len(part))
        assert row.gain == pytest.approx(gain(part["r"], part["p"], part["y"]))
    by_value = probes.gain_by_value(frame, "y", "q", "p")
    assert len(by_value) == 12
    for row in by_value.itertuples():
        q, p = frame["q"] == int(row.a_level), frame["p"] == int(row.b_level)
        assert (row.rows, row.gain) == pytest.approx(((q & p).sum(), gain(q, p, frame["y"])))


def test_agreement_is_an_area_under_the_curve():
    scores = pd.DataFrame(combinations("pqrst", 2), columns=["a", "b"]).assign(score=np.arange(10) % 4)
    near = (scores["a"] + scores["b"]).isin(["pq", "rs"])
    found = probes.agreement(scores, (("q", "p"), (("r", "s"), "t")))
    duels = product(scores["score"][near], scores["score"][~near])
    assert found == pytest.approx(np.mean([(ours > theirs) + (ours == theirs) / 2 for ours, theirs in duels]))


@pytest.mark.slow
def test_the_plot_has_a_mark_for_each_pair(frame):
    scores = {f"${probe.__name__}$": probe(frame, "y") for probe in SEVEN}
    figure = probes.plot_comparison(scores, hierarchy=(("r", "s"), "p", "q"))
    figure.canvas.draw()
    assert [[len(marks.get_offsets()) for marks in ax.collections] for ax in figure.axes] == [[5, 1]] * 6
    ax = Figure().add_subplot()
    assert probes.plot_comparison(dict(list(scores.items())[:2]), ax=ax) is ax.figure


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda f: probes.interaction_gain(f, "y", weight="p"), "no option 'weight'"),
        (lambda f: probes.interaction_gain(f, "y", pairs=("p", "q")), "pairs holds 'p'"),
        (lambda f: probes.interaction_gain(f[["p", "y"]], "y"), "Only column 'p'"),
        (lambda f: probes.quality_gain(f, "y", folds=1), "folds is 1"),
        (lambda f: probes.quality_gain(f, "y", folds=61), "60 rows"),
        (lambda f: probes.pragmatic_test(f, "y", reduction="tree"), "reduction is 'tree'"),
        (lambda f: probes.gain_by_trigger(f, "y", "p", "q", trigger="p"), "repeat"),
        (lambda f: probes.agreement(probes.interaction_gain(f, "y"), [("p", "z")]), "'z'"),
        (lambda f: probes.agreement(probes.interaction_gain(f, "y"), ["p", "q"]), "No scored pair"),
        (lambda f: probes.plot_comparison({"one": f, "two": f}), "not a probe's frame"),
    ],
)
def test_mistakes_are_named(frame, call, words):
    with pytest.raises(InputError, match=words):
        call(frame)

import json
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from plots.handmade import from_gains, random_findings
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform
from sklearn.metrics import silhouette_score

from interplay import analyze
from interplay._errors import InputError
from interplay._scan import selection
from interplay._scan.clusters import LINKAGES, METHODS, clusters, dissimilarity

BY_R = json.loads((Path(__file__).parent / "fixtures" / "clusterings_r.json").read_text(encoding="utf-8"))


def even(names, bits=0.3):
    return dict.fromkeys(names, bits)


def partition(names, labels):
    return sorted("".join(sorted(group)) for _, group in pd.Series(list(names)).groupby(list(labels)))


def groups(findings, **options):
    found = clusters(findings, **options)
    return partition(found["name"], found["cluster"])


@pytest.mark.parametrize(("cutoff", "synergy"), [(None, 1000), (0.001, 502)])
def test_dissimilarity_follows_the_thesis(cutoff, synergy):
    findings = from_gains({("c", "a"): -0.25, ("a", "b"): 0.2, ("b", "c"): -0.0005}, even("cab"))
    expected = [[0, 4, 1000], [4, 0, synergy], [1000, synergy, 0]]
    pd.testing.assert_frame_equal(
        dissimilarity(findings, cutoff=cutoff), pd.DataFrame(expected, list("cab"), list("cab"), dtype=float)
    )


def test_distances_follow_the_test_unless_a_cutoff_is_given():
    tested = {
        "ab": {"adjusted_gain": -0.25},
        "ac": {"kind": "none"},
        "bc": {"kind": "redundancy", "adjusted_gain": -0.0001},
        "cd": {"kind": "none"},
    }
    gains = {("a", "b"): -0.2, ("a", "c"): -0.1, ("c", "d"): 0.1}
    findings = from_gains(gains, even("abcd"), tested=tested)
    assert list(squareform(dissimilarity(findings))) == [4, 1000, 1000, 1000, 1000, 1000]
    assert list(squareform(dissimilarity(findings, cutoff=0.001))) == [5, 10, 1000, 1000, 1000, 603]


def test_an_unsupported_redundancy_makes_no_cluster():
    findings = from_gains({("a", "b"): -0.3}, even("abc"), tested={"ab": {"kind": "none"}})
    assert groups(findings) == ["a", "b", "c"]
    assert groups(findings, cutoff=0.001) == ["ab", "c"]


def test_chance_does_not_make_a_column_the_first_of_its_cluster():
    findings = from_gains({("a", "b"): -0.2}, {"a": 0.3, "b": 0.25})
    findings.columns["adjusted_information"] = [0.2, 0.24]
    assert list(clusters(findings)["name"]) == ["b", "a"]
    assert list(clusters(findings, cutoff=0.001)["name"]) == ["a", "b"]


def test_cutoff_sets_the_distance_of_independence():
    distances = dissimilarity(from_gains({("a", "b"): -0.25, ("b", "c"): -0.05}, even("abc")), cutoff=0.1)
    assert (distances.loc["a", "b"], distances.loc["b", "c"], distances.loc["a", "c"]) == (4, 10, 10)


@pytest.mark.parametrize(
    ("names", "gains", "expected"),
    [
        ("", {}, []),
        ("a", {}, ["a"]),
        ("ab", {}, ["a", "b"]),
        ("ab", {"ab": 0.5}, ["a", "b"]),
        ("ab", {"ab": -0.3}, ["ab"]),
        ("abc", {"ac": -0.3}, ["ac", "b"]),
        ("abc", {"ab": -0.3, "ac": -0.3, "bc": -0.3}, ["abc"]),
        ("abc", {"ab": -0.3, "ac": -0.28, "bc": -0.28}, ["abc"]),
        ("abc", {"ab": -0.3, "ac": -0.02, "bc": -0.02}, ["ab", "c"]),
        ("abcdef", {"ab": 0.2, "cd": 0.1, "ef": -0.0002}, list("abcdef")),
        ("abcdef", {"ab": -0.3, "cd": 0.2}, ["ab", "c", "d", "e", "f"]),
    ],
)
@pytest.mark.parametrize("method", METHODS)
def test_only_redundant_columns_form_clusters(names, gains, expected, method):
    findings = from_gains({tuple(pair): gain for pair, gain in gains.items()}, even(names))
    assert groups(findings, method=method) == expected


@pytest.mark.parametrize("case", BY_R, ids=range(len(BY_R)))
def test_every_method_agrees_with_r(case):
    names, count = "abcdefghijklmn"[: len(case["pam"])], case["clusters"]
    gains = dict(zip(combinations(names, 2), -1 / np.array(case["distances"]), strict=True))
    findings = from_gains(gains, even(names))
    pam, diana, fanny = (
        clusters(findings, method=method, n_clusters=count).sort_values("name")
        for method in ("pam", "divisive", "fuzzy")
    )
    assert partition(names, pam["cluster"]) == partition(names, case["pam"])
    np.testing.assert_allclose(pam["silhouette"], case["pam_silhouettes"], atol=1e-5)
    assert pam.attrs == {"silhouette": pytest.approx(np.mean(case["pam_silhouettes"]), abs=1e-5)}
    assert partition(names, diana["cluster"]) == partition(names, case["diana"])
    assert [diana.attrs["divisive_coefficient"]] == pytest.approx(case["divisive_coefficient"], abs=1e-5)
    ours, theirs = fanny.filter(like="membership_").to_numpy(), np.reshape(case["fanny"], (-1, count))
    in_order = [own[:, np.argsort(own.sum(axis=0))] for own in (ours, theirs)]
    np.testing.assert_allclose(*in_order, atol=1e-4)
    assert list(ours.argmax(axis=1) + 1) == list(fanny["cluster"])
    for linkage in LINKAGES:
        found = clusters(findings, linkage=linkage, n_clusters=count).attrs["agglomerative_coefficient"]
        assert [found] == pytest.approx(case[linkage], abs=1e-5)


def test_a_column_between_two_clusters_belongs_to_both():
    gains = dict.fromkeys([*combinations("abc", 2), *combinations("def", 2)], -0.2)
    findings = from_gains(gains | {(name, "m"): -0.02 for name in "abcdef"}, even("abcdefm"))
    memberships = clusters(findings, method="fuzzy", n_clusters=2).set_index("name").filter(like="membership")
    np.testing.assert_allclose(memberships.loc[["a", "d", "m"]], [[1, 0], [0, 1], [0.5, 0.5]], atol=0.01)


def test_a_linkage_is_refused_where_it_would_do_nothing():
    with pytest.raises(InputError, match="linkage is for the hierarchical method"):
        clusters(random_findings("abc"), method="pam", linkage="single")


@pytest.mark.parametrize("linkage", LINKAGES)
def test_an_independent_column_does_not_push_the_others_into_one_cluster(linkage):
    gains = dict.fromkeys(combinations("abcde", 2), -0.03) | {("a", "b"): -0.28, ("c", "d"): -0.28}
    assert groups(from_gains(gains, even("abcdez")), linkage=linkage) == ["ab", "cd", "e", "z"]


@pytest.mark.thinned(3)
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("form", ["coins", "measurements"])
def test_noisy_copies_of_separate_causes_fall_into_a_cluster_each(form, seed):
    rng = np.random.default_rng(seed)
    if form == "coins":
        causes = rng.integers(0, 2, (3, 6000))
        copies, y = causes.repeat(3, axis=0) ^ (rng.random((9, 6000)) < 0.08), causes.sum(axis=0) >= 2
    else:
        causes = rng.normal(size=(3, 6000))
        copies, y = causes.repeat(3, axis=0) + rng.normal(0, 0.4, (9, 6000)), causes.sum(axis=0)
    found = analyze(pd.DataFrame(copies.T, columns=list("adgbehcfi")), y).clusters()
    assert partition(found["name"], found["cluster"]) == ["adg", "beh", "cfi"]


def test_each_cluster_starts_with_its_most_informative_column():
    findings = from_gains({("a", "b"): -0.2, ("d", "c"): -0.1}, {"d": 0.1, "c": 0.1, "a": 0.2, "b": 0.25})
    expected = {
        "name": list("bacd"),
        "cluster": [1, 1, 2, 2],
        "keep": True,
        "information": [0.25, 0.2, 0.1, 0.1],
        "adjusted_information": [0.25, 0.2, 0.1, 0.1],
        "silhouette": [0.995, 0.995, 0.99, 0.99],
    }
    pd.testing.assert_frame_equal(clusters(findings), pd.DataFrame(expected))


@pytest.mark.parametrize("seed", range(4))
def test_the_cut_has_the_best_silhouette_by_scikit_learn(seed):
    names = "abcdefghij"
    points = np.random.default_rng(seed).uniform(0, 0.6, (len(names), 2))
    unshared = np.linalg.norm(points[:, None] - points, axis=2)
    gains = {(names[i], names[j]): unshared[i, j] - 1 for i, j in combinations(range(len(names)), 2)}
    findings = from_gains(gains, even(names, 1.0))
    tree = hierarchy.linkage(squareform(dissimilarity(findings)), "ward")
    cuts = [hierarchy.fcluster(tree, count, "maxclust") for count in range(2, len(names))]
    widths = [silhouette_score(unshared, labels, metric="precomputed") for labels in cuts]
    undivided = 1 - squareform(unshared).mean()
    expected = [names] if undivided > max(widths) else partition(names, cuts[np.argmax(widths)])
    assert groups(findings) == expected


@pytest.mark.parametrize("linkage", LINKAGES)
def test_a_given_number_of_clusters_matches_scipy(linkage):
    names = "abcdefgh"
    rng = np.random.default_rng(1)
    findings = from_gains({pair: -rng.uniform(0.01, 0.3) for pair in combinations(names, 2)}, even(names))
    tree = hierarchy.linkage(squareform(dissimilarity(findings)), linkage)
    for count in range(1, len(names) + 1):
        expected = partition(names, hierarchy.cut_tree(tree, count).ravel())
        assert groups(findings, linkage=linkage, n_clusters=count) == expected


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("n_clusters", [None, 3, 6])
def test_column_order_and_rounding_noise_settle_no_tie(n_clusters, method):
    rng = np.random.default_rng(0)
    names = list("abcdefghi")
    gains = {pair: rng.choice([-0.1, 0, 0.1]) for pair in combinations(names, 2)}
    expected = clusters(from_gains(gains, even(names)), method=method, n_clusters=n_clusters)
    for _ in range(3):
        noisy = {pair: gain + rng.normal(scale=1e-16) for pair, gain in gains.items()}
        information = {str(name): 0.3 + rng.normal(scale=1e-16) for name in rng.permutation(names)}
        found = clusters(from_gains(noisy, information), method=method, n_clusters=n_clusters)
        pd.testing.assert_frame_equal(found, expected)


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("linkage", "wards"),
        ("method", "kmeans"),
        *(("n_clusters", value) for value in (0, 4, 1.5, True, "2")),
        *(("cutoff", value) for value in (0, -1, "knee", float("nan"), float("inf"), True)),
    ],
)
def test_a_bad_option_is_named(option, value):
    with pytest.raises(InputError, match=f"{option}(=| is ){value!r}"):
        clusters(random_findings("abc"), **{option: value})


@pytest.mark.parametrize(
    ("gains", "kept"),
    [
        # The series of section 7.2, where the thesis sees the knee at about 50.
        (
            [100, 97, 83, 76, 72, 71, 68, 64, 63, 62, 61, 60, 56, 45, 45, 44, 44, 43, 43, 42, 42, 42, 40, 40],
            13,
        ),
        ([46, 1.1, 1, 0.9, 0.9], 1),
        ([50, 50, 50], 3),
        ([50, 49, 0.1], 2),
        ([50, 0, -20], 1),
        ([5], 1),
        ([1e-14, 0, -3], 0),
        ([], 0),
    ],
)
def test_the_knee_parts_strong_gains_from_the_rest(gains, kept):
    pairs = pd.DataFrame({"a": "a", "b": [f"b{i:02}" for i in range(len(gains))], "gain": gains})
    findings = from_gains({}, {}, pairs=pairs[::-1])
    assert list(selection.synergies(findings, "knee").pairs["gain"]) == gains[:kept]

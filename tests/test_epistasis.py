"""The scan of a fileset, against statsmodels, PLINK and simulated truths."""

import io
import json
import pickle
import shutil
import subprocess
from itertools import product

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import statsmodels.api as sm
from scipy import stats
from scipy.special import expit

from interplay import InputError, analyze, read_plink, suggest_terms
from interplay._cli.main import run

pytest.importorskip("bed_reader")
from benchmarks.genotypes import drawn, two_ancestries, with_x, written


def leads(result):
    return [*map(tuple, result.interactions.query("q <= 0.05")[["a", "b"]].to_numpy())]


def messages(result, kind):
    return " ".join(result.warnings.query(f"kind == '{kind}'")["message"])


def in_linkage(random, people, blocks, size=10):
    """Each allele mostly copies the one before it in its block."""
    alleles = random.random((2, people, blocks * size)) < 0.35
    for snp in range(blocks * size):
        if snp % size:
            alleles[..., snp] = np.where(
                random.random((2, people)) < 0.9, alleles[..., snp - 1], alleles[..., snp]
            )
    return alleles.sum(axis=0).astype(np.int8)


def plink(bed, *flags):
    if not shutil.which("plink1.9"):
        pytest.skip("needs plink1.9")
    command = ["plink1.9", "--bfile", bed.stem, "--allow-no-sex", "--memory", "256", "--threads", "1", *flags]
    subprocess.run(command, cwd=bed.parent, check=True, capture_output=True)


@pytest.fixture
def random():
    return np.random.default_rng(4)


@pytest.fixture
def bed(tmp_path):
    return tmp_path / "study.bed"


@pytest.mark.parametrize("kind", ["qt", "cc"])
def test_beta_and_se_are_plinks(bed, random, kind):
    calls = drawn(random, np.array([0.3, 0.7, 0.2, 0.4, 0.8]), 800)
    scores = 0.5 * calls[:, 0] * calls[:, 1] + 0.6 * calls[:, 2] - 1
    trait = scores + random.normal(size=800) if kind == "qt" else 1 + (random.logistic(size=800) < scores)
    written(bed, calls, trait=trait, gaps=0.04)
    plink(bed, "--epistasis", "--epi1", "1")
    theirs = pd.read_csv(bed.with_name(f"plink.epi.{kind}"), sep=r"\s+")
    both = analyze(bed, "phenotype").interactions.merge(theirs, left_on=["a", "b"], right_on=["SNP1", "SNP2"])
    beta = both["BETA_INT"] if kind == "qt" else np.log(both["OR_INT"])
    assert len(both) == 10
    assert both["beta"].tolist() == pytest.approx(beta.tolist(), rel=1e-3, abs=1e-4)
    assert (both["beta"] / both["se"]).pow(2).tolist() == pytest.approx(
        both["STAT"].tolist(), rel=2e-3, abs=1e-3
    )
    assert set(both.query("a == 's0' and b == 's1'")[["allele_a", "allele_b"]].iloc[0]) == {"A", "G"}


@pytest.mark.parametrize("case", ["gaussian", "binomial", "poisson", "clusters"])
def test_estimates_and_tests_with_covariates_are_those_of_statsmodels(bed, random, case):
    age, sexes, family = random.normal(size=900), random.integers(1, 3, 900), np.arange(900) // 3
    calls = drawn(random, np.column_stack([expit(age / 30 - 1), np.full(900, 0.4)]), 900)
    a, b = calls.T
    scores = 0.4 * age + 0.5 * (sexes - 2) + 0.1 * a * b
    trait, model = {
        "binomial": ((random.logistic(size=900) < scores) * 1, sm.families.Binomial()),
        "poisson": (random.poisson(np.exp(scores)), sm.families.Poisson()),
    }.get(case, (scores + random.normal(size=900), sm.families.Gaussian()))
    options = {"cluster_by": family} if case == "clusters" else {"family": case}
    row = analyze(written(bed, calls, sexes=sexes).bed, trait, covariates=age, **options).interactions.iloc[0]

    def fitted(*columns, **how):
        return sm.GLM(trait, np.column_stack([np.ones(900), age, sexes, a, b, *columns]), model).fit(**how)

    robust = {"cov_type": "cluster", "cov_kwds": {"groups": family, "use_correction": False}}
    expected = fitted(a * b, **{"clusters": robust, "poisson": {"scale": "X2"}}.get(case, {}))
    assert (row["beta"], row["se"]) == pytest.approx((expected.params[-1], expected.bse[-1]), rel=1e-3)
    assert row["r2"] == pytest.approx(np.corrcoef(a, b)[0, 1] ** 2)
    if case != "clusters":
        null = fitted(a == 1, b == 1)
        cells = np.column_stack([(a == i) & (b == j) for i, j in product((1, 2), repeat=2)]) * 1.0
        for name, columns in (("p_additive", (a * b)[:, None] * 1.0), ("p_genotypic", cells)):
            assert np.log(row[name]) == pytest.approx(
                np.log(null.score_test(exog_extra=columns)[1][0]), rel=0.1
            )


@pytest.mark.slow
def test_sex_explains_chromosome_x(bed, random):
    panel = with_x(bed, 1500, 24, 20)
    trait = (random.random(1500) < np.where(panel.sexes == 1, 0.7, 0.15)) * 1
    result = analyze(bed, trait)
    assert (leads(result), len(result.interactions)) == ([], 276)
    assert stats.kstest(result.interactions["p_additive"], "uniform").pvalue > 0.01
    assert "Heterozygous calls of males" in messages(result, "file")
    lacking = suggest_terms(bed, trait, np.full(1500, trait.mean())).dropna(subset="b")
    assert (len(lacking), (lacking["p"] < 1e-4).sum()) == (276, 0)
    with pytest.raises(InputError, match="allowed for by default"):
        analyze(bed, panel.sexes)
    # A male's one copy does what a female's one does, and another SNP acts in males alone.
    males = panel.sexes == 1
    trait = random.normal(size=1500) + panel.calls[:, 10] / (1 + males) + panel.calls[:, 0] * males
    assert leads(analyze(bed, trait)) == []
    assert leads(analyze(bed, trait + 0.5 * panel.calls[:, 1] * panel.calls[:, 20])) == [("s1", "s20")]


def test_an_effect_by_sex_crowds_no_real_pair_off_the_shortlist(bed, random):
    sexes, calls = random.integers(1, 3, 600), drawn(random, np.full(140, 0.4), 600)
    calls[sexes == 1, 10:] = 2 * (random.random(((sexes == 1).sum(), 130)) < 0.4)
    written(bed, calls, chromosomes=[1] * 10 + [23] * 130, sexes=sexes)
    trait = 3 * calls[:, :5].sum(axis=1) * (sexes == 1) + calls[:, 6] * calls[:, 8] + random.normal(size=600)
    assert leads(analyze(bed, trait, top=5)) == [("s6", "s8")]


def test_the_test_of_any_table_is_announced_and_allows_for_effects_by_group(bed, random):
    sexes, ancestry = random.integers(1, 3, 900), random.random(900) < 0.5
    calls = drawn(random, np.where(ancestry[:, None] & (np.arange(6) == 2), 0.9, 0.3), 900)
    calls[sexes == 1, 5] = 2 * (random.random((sexes == 1).sum()) < 0.3)
    written(bed, calls, chromosomes=[1, 2, 3, 4, 5, 23], sexes=sexes)
    trait = 2 * calls[:, 0] * (sexes == 1) + 2 * calls[:, 1] * ancestry + calls[:, 3] * calls[:, 5]
    trait = trait + random.normal(size=900)
    result = analyze(bed, trait, covariates=ancestry, cluster_by=np.arange(900) // 2)
    assert leads(result) == [("s3", "s5")]
    assert "With clusters" in messages(result, "test")


@pytest.mark.parametrize("risks", [(0.005, 0.1), (0.02, 0.98)])
def test_the_correlation_that_an_interaction_gives_cases_is_no_linkage(bed, random, risks):
    calls = drawn(random, np.full(2, 0.2), 20_000)
    is_case = random.random(20_000) < np.take(risks, calls[:, 0] == calls[:, 1])
    chosen = np.append(np.flatnonzero(is_case)[:700], np.flatnonzero(~is_case)[:300])
    assert np.corrcoef(calls[chosen].T)[0, 1] ** 2 > 0.06
    assert leads(analyze(written(bed, calls[chosen]).bed, is_case[chosen])) == [("s0", "s1")]


def test_beta_is_for_cases_and_for_a_score_as_a_number(bed, random):
    calls = drawn(random, np.full(2, 0.3), 400)
    score = np.digitize(calls.prod(axis=1) + random.normal(size=400), [0, 1, 2]) + 1
    written(bed, calls, trait=score)
    design = sm.add_constant(np.column_stack([calls, calls.prod(axis=1)]))
    words = np.where(score > 2, "affected", "unaffected")
    for target, model in (("phenotype", sm.OLS(score, design)), (words, sm.Logit(score > 2, design))):
        expected = model.fit(disp=False).params[-1]
        assert analyze(bed, target).interactions["beta"][0] == pytest.approx(expected, rel=1e-3)
    assert analyze(bed, "phenotype", nominal=["phenotype"]).family == "multinomial"


def test_a_frame_of_covariates_is_matched_by_its_ids_whatever_their_name(bed, random):
    calls, age = drawn(random, np.full(2, 0.3), 200), random.normal(size=200)
    trait = 5 * age + random.normal(size=200)
    frame = pd.DataFrame({"age": age, "barcode": [f"p{at}" for at in range(200)]})
    shuffled = frame.sample(frac=1, random_state=0, ignore_index=True)
    written(bed, calls)
    expected, *others = (
        analyze(bed, trait, covariates=given).interactions["beta"][0]
        for given in (age, shuffled, pa.table(shuffled))
    )
    assert others == pytest.approx([expected] * 2)


def test_ancestry_is_allowed_for_whether_named_computed_or_neither(bed, random):
    panel, ancestry = two_ancestries(bed, 1000, 60, fst=0.3)
    trait = 3 * ancestry + random.normal(size=1000)
    named, computed = analyze(bed, trait, covariates=ancestry), analyze(read_plink(bed, components=1), trait)
    unnamed = analyze(bed, trait, top=20)
    assert leads(named) == leads(computed) == leads(unnamed) == []
    assert 0.85 < named.inflation < 1.15
    assert messages(named, "structure") == ""
    both = unnamed.interactions.merge(named.interactions, on=["a", "b"])
    assert len(both) == 20
    assert (both["beta_x"] - both["beta_y"]).abs().div(both["se_y"]).median() < 0.6
    assert "10 principal components" in messages(unnamed, "structure")
    frequencies = panel.calls.mean(axis=0) / 2
    varies = frequencies % 1 > 0
    standardized = (panel.calls - 2 * frequencies)[:, varies] / np.sqrt(frequencies * (1 - frequencies))[
        varies
    ]
    expected = analyze(bed, trait, covariates=np.linalg.svd(standardized, full_matrices=False)[0][:, 0])
    both = computed.interactions.merge(expected.interactions, on=["a", "b"]).dropna(subset="beta_x")
    assert len(both) > 1000
    assert both["beta_x"].tolist() == pytest.approx(both["beta_y"].tolist(), abs=0.01)


def test_ancestry_is_allowed_for_where_only_a_snps_effect_follows_it(bed, random):
    ancestry, frequencies = random.integers(2, size=600), random.uniform(0.1, 0.9, (2, 800))
    frequencies[:, 1] = 0.5
    calls = drawn(random, frequencies[ancestry], 600)
    trait = 2 * ancestry * (calls[:, 1] - 1) + random.normal(size=600)
    result = analyze(written(bed, calls).bed, trait, involving=["s1"], top=5)
    assert leads(result) == []
    assert "The genotypes show ancestry" in messages(result, "structure")


def families(random, count, size, snps):
    """Each child has one of two alleles of each parent."""
    parents = random.random((2, 2, count, snps)) < random.uniform(0.2, 0.5, snps)
    picks = random.random((2, size, count, snps)) < 0.5
    return np.where(picks, parents[:, :1], parents[:, 1:]).sum(axis=0).reshape(-1, snps).astype(np.int8)


def test_kinship_gives_generalised_least_squares(bed, random):
    calls = families(random, 8, 40, 80)
    panel = written(bed, calls)
    trait = panel.standardized() @ random.normal(size=80) / 7 + random.normal(size=320)
    frequencies = calls.mean(axis=0) / 2
    standardized = (calls - 2 * frequencies) / np.sqrt(2 * frequencies * (1 - frequencies))
    kinship = standardized @ standardized.T / 80
    values, vectors = np.linalg.eigh(kinship / kinship.diagonal().mean())

    def fitted(share, *columns):
        design = vectors.T @ np.column_stack([np.ones(320), *columns])
        return sm.WLS(vectors.T @ trait, design, 1 / (share * values + 1 - share)).fit()

    def restricted(share):
        fit = fitted(share)
        return (
            319 * np.log(fit.ssr) - np.log(fit.model.weights).sum() - np.log(fit.normalized_cov_params[0, 0])
        )

    a, b = (np.where(frequencies > 0.5, 2 - calls, calls)[:, :2]).T
    expected = fitted(min(np.linspace(0.01, 0.99, 99), key=restricted), a, b, a * b)
    plink(bed, "--make-rel")
    ids = [f"p{at}" for at in range(320)]
    for given in (True, kinship, pd.DataFrame(kinship, ids, ids)[::-1], bed.with_name("plink.rel")):
        row = analyze(read_plink(bed, kinship=given), trait, pairs=[("s0", "s1")]).interactions.iloc[0]
        assert (row["beta"], row["se"]) == pytest.approx((expected.params[-1], expected.bse[-1]), abs=0.002)


def test_relatives_make_no_finding(bed, random):
    panel = written(bed, families(random, 20, 25, 90))
    trait = np.tile(random.normal(size=20), 25) + panel.standardized() @ random.normal(size=90) / 12
    trait += random.normal(size=500) / 2
    assert analyze(read_plink(bed, kinship=False, components=0), trait, top=5).inflation > 1.15
    for source in (read_plink(bed, kinship=True), bed):
        result = analyze(source, trait, top=5)
        assert leads(result) == []
        assert 0.85 < result.inflation < 1.12


def test_pairs_of_siblings_are_noticed(bed, random):
    """They inflate pairs by a tenth, and single SNPs by too little to show in so few."""
    written(bed, families(random, 250, 2, 400))
    trait = np.tile(random.normal(size=250), 2) + 1.2 * random.normal(size=500)
    result = analyze(read_plink(bed, components=0), trait, pairs=[("s0", "s1")])
    assert "allows for kinship" in messages(result, "structure")


@pytest.mark.parametrize(
    ("options", "more", "message"),
    [
        ({"kinship": np.eye(3)}, {}, r"shape \(3, 3\), for 40 people"),
        ({"kinship": 1 - np.eye(40)}, {}, "no kinship matrix"),
        ({"kinship": np.full((40, 40), np.nan)}, {}, "missing or infinite"),
        ({"kinship": pd.DataFrame(np.eye(2), ["p0", "p1"])}, {}, "lacks 38 of the people"),
        ({"kinship": "absent.rel"}, {}, "Cannot read the kinship file"),
        ({"kinship": True}, {}, "at least 30 autosomal SNPs"),
        ({"kinship": np.eye(40)}, {"order": 3}, "does not go with triples"),
        ({"components": 1.5}, {}, "components cannot be 1.5"),
        ({}, {"holdout": "second.bed"}, "as pairs"),
        ({}, {"covariates": "absent.cov"}, "no column or file 'absent.cov'"),
    ],
)
def test_what_cannot_be_allowed_for_is_refused(bed, random, options, more, message):
    written(bed, drawn(random, np.full(4, 0.4), 40))
    with pytest.raises(InputError, match=message):
        analyze(read_plink(bed, **options), random.normal(size=40), **more)


def test_too_many_relatives_are_refused_before_any_call_is_read(bed, random, monkeypatch):
    written(bed, drawn(random, np.full(2, 0.4), 10_001))
    monkeypatch.delattr("interplay._io.plink.fileset.GenotypeTable.calls")
    with pytest.raises(InputError, match="at most 10,000 people"):
        analyze(read_plink(bed, kinship=True), random.normal(size=10_001))


@pytest.mark.parametrize("options", [{}, {"cluster_by": np.arange(3000) // 2}])
def test_an_untyped_variant_on_a_haplotype_is_no_interaction(bed, random, options):
    alleles = random.random((2, 3000, 6)) < 0.4
    trait = (alleles[..., 2] & alleles[..., 3]).sum(axis=0) + random.normal(size=3000)
    written(bed, alleles.sum(axis=0), positions=[1, 2e6, 4e6, 4.02e6, 6e6, 8e6])
    result = analyze(bed, trait, **options)
    assert leads(result) == []
    assert "'s2' and 's3' seem to interact, but are no finding" in messages(result, "linkage")
    written(bed, alleles.sum(axis=0))
    assert leads(analyze(bed, trait, **options))[0] == ("s2", "s3")


def test_one_signal_has_one_lead_and_its_echoes(bed, random):
    calls = in_linkage(random, 1500, 6)
    trait = 0.8 * calls[:, 14] * calls[:, 45] + calls[:, 25] + random.normal(size=1500)
    typed = np.delete(np.arange(60), [14, 25, 45])
    written(
        bed,
        calls[:, typed],
        names=[f"s{at}" for at in typed],
        positions=5000 * typed + 2e6 * (typed // 10) + 1,
    )
    result = analyze(bed, trait, top=40)
    ((a, b),) = leads(result)
    assert a in ("s13", "s15")
    assert b in ("s44", "s46")
    echoes = result.interactions.dropna(subset="echo_of")
    assert len(echoes) >= 20
    assert set(echoes["echo_of"]) == {f"{a} \N{MULTIPLICATION SIGN} {b}"}
    assert (echoes["q"] > 0.05).all()
    assert result.interactions["p"][1:].is_monotonic_increasing


def test_the_gains_of_a_wide_fileset_are_scanned_later_and_hold_its_interactions(bed, random):
    calls = drawn(random, np.full(50, 0.4), 500)
    trait = calls[:, 0] * calls[:, 1] + random.normal(size=500)
    result = pickle.loads(pickle.dumps(analyze(written(bed, calls).bed, trait, top=200)))
    both = result.interactions.merge(result.pairs, on=["a", "b"])
    assert len(both) == 200
    assert (
        both[["p", "q"]].to_numpy().tolist() == both[["nonadditive_p", "nonadditive_q"]].to_numpy().tolist()
    )
    every = analyze(bed, trait).pairs.merge(result.pairs, on=["a", "b"])
    assert len(every) == len(result.pairs) > 400
    assert every["nonadditive_p_x"].tolist() == pytest.approx(every["nonadditive_p_y"].tolist())
    assert result.advice.query("keep")["name"].tolist()[:2] == ["s0", "s1"]


def test_a_trait_without_noise_has_no_finding_in_its_rounding(bed, random):
    calls = drawn(random, np.full(5, 0.4), 500)
    assert leads(analyze(written(bed, calls).bed, calls[:, 0] + 0.3 * calls[:, 1])) == []


def test_a_few_people_in_a_rare_cell_make_no_finding(bed, random):
    calls = drawn(random, np.full(2, 0.03), 2000)
    both = np.flatnonzero(calls.all(axis=1))
    written(bed, calls)
    skewed, is_case = random.lognormal(size=2000), random.random(2000) < 0.01
    skewed[both[0]], is_case[both[:2]] = 90, True
    # By counting: the chance that the wild value, or two of the cases, land among so few people.
    chances = len(both) / 2000, stats.hypergeom.sf(1, 2000, is_case.sum(), len(both))
    for trait, chance in zip((skewed, is_case * 1), chances, strict=True):
        design = sm.add_constant(np.column_stack([calls, calls.prod(axis=1)]))
        assert sm.OLS(trait, design).fit().pvalues[-1] < 1e-9
        assert analyze(bed, trait).interactions["p"][0] > chance / 10


def test_a_snp_that_changes_the_variance_interacts_with_nothing(bed, random):
    calls = drawn(random, np.append(0.1, np.full(400, 0.3)), 1500)
    result = analyze(written(bed, calls).bed, random.normal(0, 2.5 ** calls[:, 0]), involving=["s0"])
    assert stats.kstest(result.interactions["p_additive"], "uniform", alternative="greater").pvalue > 0.01
    assert 0.7 < result.inflation < 1.2


@pytest.mark.slow
def test_a_second_cohort_counts_the_same_alleles(tmp_path, random, capsys):
    frequencies = np.array([0.3, 0.3, 0.45, 0.3, 0.2, 0.3, 0.47, 0.3, 0.3, 0.3])
    letters = ["AG", "CT", "AC", "AG", "AT", "AG", "CG", "AG", "AG", "AG"]

    def cohort(name, frequencies, letters, swapped=(), names=None):
        calls = drawn(random, frequencies, 1200)
        trait = (calls[:, ::2] * calls[:, 1::2]).sum(axis=1) + random.normal(size=1200)
        calls[:, swapped] = 2 - calls[:, swapped]
        bim = written(tmp_path / f"{name}.bed", calls, trait=trait, names=names).bed.with_suffix(".bim")
        lines = [line.split()[:4] for line in bim.read_text().splitlines()]
        bim.write_text(
            "".join(" ".join([*line, *own, "\n"]) for line, own in zip(lines, letters, strict=True))
        )
        return str(bim.with_suffix(".bed"))

    first = cohort("first", frequencies, letters)
    # Swapped; the other strand; minor no longer; renamed; A/T flipped; C/G at a half; another SNP.
    letters = ["GA", "GA", "AC", "AG", "TA", "AG", "CG", "AG", "AC", "AG"]
    names = [f"s{at}" if at != 3 else "new" for at in range(10)]
    second = cohort("second", frequencies + 0.15 * (np.arange(10) == 2), letters, [0], names)
    found = analyze(first, "phenotype").interactions.query("q <= 0.05")
    result = analyze(second, "phenotype", pairs=found)
    frame = result.interactions.set_index("a")
    assert sorted(leads(result)) == [("s0", "s1"), ("s2", "new"), ("s4", "s5"), ("s6", "s7")]
    assert frame["beta"][["s0", "s2", "s4"]].tolist() == pytest.approx([1, 1, 1], abs=0.45)
    assert frame["beta_earlier"]["s2"] == found.set_index("a")["beta"]["s2"]
    assert (frame["allele_a"]["s2"], frame["frequency_a"]["s2"]) == ("A", pytest.approx(0.6, abs=0.03))
    assert np.isnan(frame["beta"]["s6"])
    assert "'s8' has other alleles" in messages(result, "alleles")
    assert "strand of 's6'" in messages(result, "alleles")
    contrary = found.assign(beta=found["beta"] * np.where(found["a"] == "s2", -1, 1))
    again = analyze(second, "phenotype", pairs=contrary).interactions
    assert again["a"][again["summary"].str.startswith("Not replicated")].tolist() == ["s2"]

    assert run(["analyze", first, "--target", "phenotype", "--format", "csv"]) == 0
    (tmp_path / "first.csv").write_text(written_out := capsys.readouterr().out)
    assert {"beta", "se", "allele_a", "p_additive"} <= set(pd.read_csv(io.StringIO(written_out)))
    flags = ["--pairs-from", str(tmp_path / "first.csv"), "--format", "json"]
    assert run(["analyze", second, "--target", "phenotype", *flags]) == 0
    betas = {row["a"]: row["beta"] for row in json.loads(capsys.readouterr().out)["interactions"]}
    assert betas == {**frame["beta"].to_dict(), "s6": None}


@pytest.mark.slow
def test_the_report_shows_each_leads_genotypes_and_keeps_names_as_text(bed, random, tmp_path):
    calls = drawn(random, np.full(16, 0.4), 600)
    trait = (random.random(600) < 0.2 + 0.6 * (calls[:, :2].sum(axis=1) % 2)) * 1
    written(
        bed, calls, names=["<b>$x$", *(f"s{at}" for at in range(1, 16))], chromosomes=[1] * 8 + ["chr2"] * 8
    )
    result = analyze(bed, trait)
    result.to_html(tmp_path / "report.html")
    page, cell = (tmp_path / "report.html").read_text(), (calls[:, 0] == 2) & (calls[:, 1] == 1)
    assert f"<b>{trait[cell].mean():.0%}</b><span>{cell.sum()}</span>" in page
    assert f"The inflation factor is {result.inflation:.2f}, in 120 pairs" in page
    assert (page.count("<svg"), "<b>$x$" in page, "&lt;b&gt;$x$" in page) == (2, False, True)
    table = analyze(pd.DataFrame(calls[:, :2]), trait)
    assert table.inflation is None
    with pytest.raises(InputError, match="PLINK fileset"):
        table.plot_qq()


def test_neither_the_order_of_people_nor_of_snps_matters(bed, random):
    calls = in_linkage(random, 600, 4)
    trait = 0.7 * calls[:, 5] * calls[:, 25] + random.normal(size=600)
    positions = 1 + 5000 * np.arange(40) + 3e6 * (np.arange(40) // 10)
    frames = []
    for people, snps, threads in (
        (np.arange(600), np.arange(40), 1),
        (*map(random.permutation, (600, 40)), 2),
    ):
        written(bed, calls[np.ix_(people, snps)], names=[f"s{at}" for at in snps], positions=positions[snps])
        frame = analyze(bed, trait[people], threads=threads).interactions
        frames.append(frame.set_axis(np.sort(frame[["a", "b"]].to_numpy(), axis=1).sum(axis=1)).sort_index())
    pd.testing.assert_frame_equal(*(frame[["p", "q", "beta", "se"]] for frame in frames), rtol=1e-4)

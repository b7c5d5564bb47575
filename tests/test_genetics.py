import math
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import interplay
from interplay import InputError, analyze, read_plink
from interplay._cli.main import run
from interplay._data.prepare import prepare

pytest.importorskip("bed_reader")
FIXTURES = Path(__file__).parent / "fixtures" / "plink"


def write_fileset(folder, calls, phenotypes, names=None, places=None, sexes=None):
    """Write (people, SNPs) counts of allele A, -1 being missing, by the format's specification."""
    people, snps = calls.shape
    bits = np.zeros((snps, -(-people // 4) * 4), np.uint8)
    bits[:, :people] = np.array([0b11, 0b10, 0b00, 0b01])[calls.T]
    packed = sum(bits[:, at::4] << 2 * at for at in range(4))
    (folder / "study.bed").write_bytes(b"\x6c\x1b\x01" + packed.tobytes())
    names = names or [f"s{at + 1}" for at in range(snps)]
    places = places or [(1, 2_000_000 * (at + 1)) for at in range(snps)]
    lines = [f"{on}\t{name}\t0\t{at}\tA\tG\n" for name, (on, at) in zip(names, places, strict=True)]
    (folder / "study.bim").write_text("".join(lines))
    sexes = [1] * people if sexes is None else sexes
    lines = [f"f{at} {at:03} 0 0 {sexes[at]} {value}\n" for at, value in enumerate(phenotypes)]
    (folder / "study.fam").write_text("".join(lines))
    return folder / "study.bed"


def simulate(people=1001, snps=8, gaps=0.03):
    """s1 and s2 interact, and s4 mostly copies s3."""
    random = np.random.RandomState(5)  # Its stream is frozen, which the stored output of PLINK needs.
    calls = random.binomial(2, 0.45, (people, snps))
    calls[:, 3] = np.where(random.rand(people) < 0.5, calls[:, 2], calls[:, 3])
    status = 1 + (random.rand(people) < 0.3 + 0.4 * ((calls[:, 0] + calls[:, 1]) % 2))
    calls[random.rand(people, snps) < gaps] = -1
    return calls, status


@pytest.fixture
def study(tmp_path):
    return write_fileset(tmp_path, *simulate())


def messages(result, kind=None):
    return " ".join(row.message for row in result.warnings.itertuples() if kind in (None, row.kind))


@pytest.mark.thinned(3)
@pytest.mark.parametrize("missing", [None, "drop", "level"])
def test_a_fileset_gives_what_its_table_gives(tmp_path, missing):
    calls, status = simulate()
    calls[calls[:, 4] == 1, 4], calls[calls[:, 5] == 0, 5], status[:7] = 2, 1, -9
    frame = pd.DataFrame(calls, columns=[f"s{at + 1}" for at in range(8)]).where(calls >= 0)
    expected = analyze(frame, np.where(status > 0, status, np.nan), nominal=True, missing=missing or "drop")
    result = analyze(write_fileset(tmp_path, calls, status), "phenotype", missing=missing)
    counted = expected.pairs.columns.drop(["nonadditive_p", "nonadditive_q"] * (missing != "level"))
    pd.testing.assert_frame_equal(result.pairs[counted], expected.pairs[counted], rtol=1e-6)
    assert "r_squared" not in expected.pairs
    correlations = frame[7:].corr()
    squares = [correlations.at[pair.a, pair.b] ** 2 for pair in result.pairs.itertuples()]
    assert result.pairs["r_squared"].tolist() == pytest.approx(squares)
    cell = (calls[:, 4] == 2) & (calls[:, 5] == 1) & (status == 2)
    assert result.table("s5", "s6").at[("A/A", "A/G"), "case"] == cell.sum()


@pytest.mark.parametrize("live", [False, True])
def test_nonadditive_is_plinks_boost_statistic(study, live):
    output = FIXTURES / "boost.epi.cc"
    if live:
        if not shutil.which("plink1.9"):
            pytest.skip("needs plink1.9")
        flags = "--bfile study --fast-epistasis boost --epi1 1 --threads 1 --memory 256 --out boost"
        subprocess.run(["plink1.9", *flags.split()], cwd=study.parent, check=True, capture_output=True)
        output = study.parent / output.name
    both = analyze(study, "phenotype").pairs.merge(
        pd.read_csv(output, sep=r"\s+"), left_on=["a", "b"], right_on=["SNP1", "SNP2"]
    )
    assert len(both) == 28
    deviance = 2 * both["rows"] * math.log(2) * both["nonadditive"]
    assert deviance.tolist() == pytest.approx(both["STAT"].tolist(), rel=1e-4, abs=1e-4)
    assert both["df"].tolist() == both["DF"].tolist()


def test_phenotype_coding(tmp_path):
    calls = np.arange(24).reshape(12, 2) % 3
    result = analyze(write_fileset(tmp_path, calls, [1] * 5 + [2] * 4 + [0, -9, -9]), "phenotype")
    assert result.table("s1", "s2").sum().to_dict() == {"control": 5, "case": 4}
    assert all(part in messages(result) for part in ("5 controls", "4 cases", "3 rows were dropped"))
    zero_one = write_fileset(tmp_path, calls, [0, 1] * 6)
    with pytest.raises(InputError, match="0/1 coding"):
        analyze(zero_one, "phenotype")
    assert analyze(zero_one, pd.Series([0, 1] * 6, name="phenotype")).rows == 12


def test_a_quantitative_phenotype_keeps_zero(tmp_path):
    result = analyze(write_fileset(tmp_path, simulate(42)[0], [-9, "NA", *np.arange(40) / 2]), "phenotype")
    assert (result.rows, len(result.classes)) == (40, 4)


def test_monomorphic_snps_and_empty_cells(tmp_path):
    cells = [(0, b, c, d, y) for b in (0, 1) for c in range(3) for d in range(3) for y in (1, 2) if c + d < 4]
    rows = np.array(cells * 8)[:250]
    result = analyze(write_fileset(tmp_path, rows[:, :4], rows[:, 4]), "phenotype")
    assert result.skipped["name"].tolist() == ["s1"]
    assert "monomorphic" in result.skipped["reason"][0]
    assert result._findings.tuples_scanned == 3
    df = result.pairs.set_index(["a", "b"])["df"]
    assert (df["s2", "s3"], df["s3", "s4"]) == (2, 3)


@pytest.mark.parametrize("weights", [{}, {"frequency": np.full(100, 2)}])
def test_filters_keep_a_snp_at_their_bound(tmp_path, monkeypatch, weights):
    monkeypatch.setattr("interplay._data.genotypes._CALLS_AT_ONCE", 300)
    calls, status = simulate(100, gaps=0)
    calls[:, 0], calls[:, 3] = [1] * 9 + [2] * 91, [1] * 10 + [2] * 90
    calls[:6, 1], calls[:5, 4], calls[:, 5] = -1, -1, -1
    source = read_plink(write_fileset(tmp_path, calls, status), min_maf=0.05, min_call_rate=0.95)
    encoded, response, _ = prepare(source, "phenotype", ignore=["s7"], **weights)
    assert dict(encoded.skipped) == {
        "s1": "minor allele frequency below 0.05",
        "s2": "call rate below 0.95",
        "s6": "constant: every call is missing",
    }
    assert encoded.schema.names == ["s3", "s4", "s5", "s8"]
    assert (encoded.codes()[3] == calls[slice(None) if response.kept is None else response.kept, 7]).all()


@pytest.mark.thinned(3)
@pytest.mark.parametrize(
    ("header", "line", "target"),
    [
        ("", "f{0}   {0:03} {1}\n", "phenotype"),
        ("FID IID sick\n", "f{0} {0:03}\t{1}\n", "phenotype"),
        ("#IID\tbody mass\tsick\n", "{0:03}\t\t{1}\n", "sick"),
        ("\ufeffFID,IID,sick\r\n", '"f{0}",{0:03},{1}.0\r\n', "Sick"),
    ],
)
def test_a_phenotype_file_is_matched_by_id(tmp_path, header, line, target):
    calls, status = simulate(200)
    lines = [line.format(at, status[at % 200]) for at in range(202, 4, -1)]
    (tmp_path / "traits").write_bytes((header + "".join(lines)).encode())
    write_fileset(tmp_path, calls, [-9] * 200)
    result = analyze(read_plink(tmp_path / "study", phenotype=tmp_path / "traits"), target)
    expected = analyze(write_fileset(tmp_path, calls[5:], status[5:]), "phenotype")
    pd.testing.assert_frame_equal(result.pairs, expected.pairs)
    assert "195 of the fileset's 200 people, and 3 who" in messages(result)


def test_names_are_made_unique(tmp_path):
    names = [".", "rs1", "rs1", "rs1#2", ".", "NA", "phenotype", "."]
    places = [("XY", 5), *[(1, 9)] * 7]
    encoded = prepare(write_fileset(tmp_path, *simulate(), names, places), "phenotype").table
    assert encoded.schema.names == ["XY:5", "rs1", "rs1#2", "rs1#2#2", "1:9", "NA", "phenotype#2", "1:9#2"]


@pytest.mark.parametrize(("place", "warned"), [((1, 1_000_100), 1), ((1, 1_000_101), 0), ((2, 200), 0)])
def test_close_pairs_are_warned_of(tmp_path, place, warned):
    places = [(1, 100), place, *[(0, 0)] * 6]
    result = analyze(write_fileset(tmp_path, *simulate(), places=places), "phenotype")
    first = result.pairs.iloc[0]
    assert (first.a, first.b, first.chromosome_b, first.position_b) == ("s1", "s2", str(place[0]), place[1])
    assert result.warnings.query("kind == 'linkage'")["columns"].tolist() == [("s1", "s2")] * warned


def test_one_snp_has_no_pairs(tmp_path):
    calls, status = simulate()
    assert analyze(write_fileset(tmp_path, calls[:, :1], status), "phenotype").pairs.empty


@pytest.mark.parametrize(
    ("suffix", "damage", "message"),
    [
        (".bed", lambda old: old[:-1], "Copy all three"),
        (".bed", lambda _: b"chr1\t5\t9\n", "not a PLINK"),
        (".bim", lambda old: old.replace(b"2000000", b"two"), "Each line needs"),
        (".bim", lambda _: b"", "Each line needs"),
        (".fam", lambda old: old[:-3], "too few fields"),
        (".txt", lambda _: b"a b 1\n", "No ID"),
        (".txt", lambda _: b"f0 000 1\nf0 000 2\n", "'f0 000' occurs more than once"),
        (".txt", lambda _: b"f0 000 1\nf1 001\n", "Line 2 .* has 2 cells"),
        (".txt", lambda _: b"FID IID a b\nf0 000 1 2\n", "Give 'a' or 'b'"),
        (".txt", lambda _: b"\n", "no phenotypes|empty"),
    ],
)
def test_damage_is_named(study, suffix, damage, message):
    path = study.with_suffix(suffix)
    path.touch()
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=message):
        analyze(read_plink(study, phenotype=path if suffix == ".txt" else None), "phenotype")


def test_the_missing_extra_is_named(study, monkeypatch):
    monkeypatch.setitem(sys.modules, "bed_reader", None)
    with pytest.raises(InputError, match=r"interplay\[genetics\]"):
        interplay.analyze(study, "phenotype")


@pytest.mark.parametrize(
    ("flags", "status", "text"),
    [
        (["--min-maf", "0.05", "--report", "study.html"], 0, "r2"),
        (["--min-call-rate", "0.97", "--format", "json"], 0, "call rate below 0.97"),
        (["--min-maf", "5"], 2, "--min-maf cannot be 5"),
        (["--phenotype", "absent"], 2, "phenotype file 'absent'"),
        (["--no-header"], 2, "--no-header does not apply"),
        (["--numeric", "s1"], 2, "'s1' is a SNP"),
        (["--report", "study.fam"], 2, "it is the input file"),
    ],
)
def test_the_command(study, monkeypatch, capsys, flags, status, text):
    monkeypatch.chdir(study.parent)
    assert run(["analyze", "study.bed", "--target", "phenotype", *flags]) == status
    assert text in "".join(capsys.readouterr())


def test_a_result_can_be_pickled_and_outlives_its_files(tmp_path):
    calls = np.random.default_rng(0).integers(0, 3, (200, 3))
    path = write_fileset(tmp_path, calls, 1 + np.arange(200) % 2)
    saved = pickle.dumps(analyze(path, "phenotype"))
    path.unlink()
    assert (
        pickle.loads(saved).table("s1", "s2").loc["A/A", "G/G"].sum() == (calls[:, :2] == [2, 0]).all(1).sum()
    )


def test_a_snp_can_be_the_target_and_a_prefix_gets_a_hint(tmp_path):
    calls = np.random.default_rng(0).integers(0, 3, (200, 3))
    path = write_fileset(tmp_path, calls, 1 + np.arange(200) % 2)
    assert analyze(path, "s3").classes == ("A/A", "A/G", "G/G")
    with pytest.raises(InputError, match=r"add \.bed"):
        analyze(path.with_suffix(""), "phenotype")


def test_a_target_indexed_by_id_is_matched_and_a_missing_code_is_refused(tmp_path):
    calls = np.random.default_rng(0).integers(0, 3, (200, 3))
    status = 1 + (calls[:, 0] == calls[:, 1])
    path = write_fileset(tmp_path, calls, status)
    by_id = pd.Series(status, [f"{at:03}" for at in range(200)]).sample(frac=1, random_state=0)
    pd.testing.assert_frame_equal(analyze(path, by_id).pairs, analyze(path, status).pairs)
    with pytest.raises(InputError, match="holds -9"):
        analyze(path, np.where(calls[:, 2], status, -9))


def test_covariates_in_a_phenotype_file_are_plain_numbers_matched_by_id(tmp_path):
    bed = write_fileset(tmp_path, *simulate())
    people = pd.read_csv(bed.with_suffix(".fam"), sep=r"\s+", header=None, usecols=[0, 1], dtype=str)
    people = people.set_axis(["FID", "IID"], axis=1).assign(smoker=np.arange(len(people)) % 2)
    people[::-1].to_csv(tmp_path / "covariates.txt", sep=" ", index=False)
    by_name = prepare(
        read_plink(bed, phenotype=tmp_path / "covariates.txt"), "phenotype", covariates=["smoker"]
    )
    by_index = prepare(bed, "phenotype", covariates=people[::-1].set_index(["FID", "IID"]))
    for _, response, covariates in (by_name, by_index):
        kept = slice(None) if response.kept is None else response.kept
        assert covariates.schema.labels(0) == ["0", "1"]
        assert covariates.column(0).tolist() == people["smoker"][kept].tolist()


def as_plink_reads(bed, *flags):
    """The SNPs and the phenotypes that PLINK 1.9 keeps."""
    if not shutil.which("plink1.9"):
        pytest.skip("needs plink1.9")
    command = ["plink1.9", "--bfile", "study", "--make-bed", "--memory", "256", "--out", "kept", *flags]
    subprocess.run(command, cwd=bed.parent, check=True, capture_output=True)
    snps, people = (
        pd.read_csv(bed.with_name(name), sep=r"\s+", header=None, encoding="latin-1")
        for name in ("kept.bim", "kept.fam")
    )
    return snps, people[5].to_numpy()


def phenotypes_read(source):
    response = prepare(source, "phenotype").response
    values = response.actual()[:, 0] + response.family.has_classes
    every = np.full(len(values if response.kept is None else response.kept), -9.0)
    every[slice(None) if response.kept is None else response.kept] = values
    return every


@pytest.mark.parametrize("gap", ["-9.000000e+00", "-9E0", "-09", "unknown", "?", "#N/A"])
@pytest.mark.parametrize("values", [[1, 2, 0, 2], [0.5, 0, 1.25, 7]])
def test_phenotypes_are_missing_where_they_are_to_plink(tmp_path, gap, values):
    bed = write_fileset(tmp_path, simulate(50)[0], [*values, gap] * 10)
    assert phenotypes_read(bed).tolist() == as_plink_reads(bed)[1].tolist()


@pytest.mark.parametrize(("people", "lost"), [(100, 1), (100, 3), (99, 2)])
def test_a_fam_that_lacks_lines_is_refused_though_the_size_fits(tmp_path, people, lost):
    fam = write_fileset(tmp_path, *simulate(people)).with_suffix(".fam")
    fam.write_text("".join(fam.read_text().splitlines(keepends=True)[lost:]))
    with pytest.raises(InputError, match=f"more than the {people - lost} people"):
        analyze(fam.with_suffix(".bed"), "phenotype")


@pytest.mark.parametrize(
    ("suffix", "old", "new"),
    [
        (".bim", "\t4000000", "\t-4000000"),
        (".bim", "\t16000000", "\t-1"),
        (".bim", "\t0\t", "\t"),
        (".bim", "\t0\t", "  "),
        (".bim", "1\ts3", "# a remark\n\n1\ts3"),
        (".bim", "1\ts1", "##made by hand\n1\ts1"),
        (".fam", "f0 000", "#FID IID PAT MAT SEX PHENO\nf0 000"),
    ],
)
def test_listings_are_read_as_by_plink(study, suffix, old, new):
    path = study.with_suffix(suffix)
    path.write_text(path.read_text().replace(old, new))
    snps, phenotypes = as_plink_reads(study)
    table = prepare(study, "phenotype").table
    assert (table.schema.names, table.loci.positions.tolist()) == (snps[1].tolist(), snps[3].tolist())
    assert phenotypes_read(study).tolist() == phenotypes.tolist()


@pytest.mark.parametrize("encoding", ["latin-1", "utf-8"])
@pytest.mark.parametrize("line", ["{}\t\t{}\t{}", "{}\t{} {}", " {}\t {}\t\t{}\t", "{} {}\t{}\r"])
def test_a_phenotype_file_is_read_as_by_plink(tmp_path, line, encoding):
    calls, status = simulate(40)
    bed = write_fileset(tmp_path, calls, [-9] * 40)
    ids = [(f"Mu\N{LATIN SMALL LETTER N WITH TILDE}oz{at}" if at % 2 else "Roe", at + 1) for at in range(40)]
    bed.with_suffix(".fam").write_text("".join(f"{fid} {iid} 0 0 1 -9\n" for fid, iid in ids), encoding)
    lines = [(line if at % 3 else "{}\t{}\t{}").format(*ids[at], status[at]) for at in range(39, 2, -1)]
    (tmp_path / "traits").write_text("\n".join(lines) + "\n", encoding)
    found = phenotypes_read(read_plink(bed, phenotype=tmp_path / "traits"))
    assert found.tolist() == as_plink_reads(bed, "--pheno", "traits")[1].tolist() == [-9] * 3 + [*status[3:]]


def test_weights_of_one_and_two_are_numbers(tmp_path):
    calls, status = simulate(60)
    bed = write_fileset(tmp_path, calls, status)
    (tmp_path / "w").write_text("FID IID n\n" + "".join(f"f{at} {at:03} {1 + at % 2}\n" for at in range(60)))
    response = prepare(read_plink(bed, phenotype=tmp_path / "w"), "phenotype", weight="n").response
    assert (2 * response.weights).tolist() == [1, 2] * 30


@pytest.mark.parametrize(
    ("header", "line"),
    [
        ("", "f{0} {0:03} {1} {2}"),
        ("FID IID age site\n", "f{0}\t{0:03}\t{1}\t{2}"),
        ("age , IID , FID , site,\n", "{1},{0:03},f{0},{2},"),
        ("#IID\tage\tsite\tphenotype\n", "{0:03}\t{1}\t{2}\t1"),
        ('"FID" "IID" "age" "site"\n', '"f{0}" "{0:03}" {1} "{2}"'),
    ],
)
def test_a_file_of_covariates_is_matched_by_id_and_gaps_drop_people(tmp_path, header, line):
    bed = write_fileset(tmp_path, *simulate(60), sexes=[1, 2, 0] * 20)
    ages = {5: "NA", 6: "-9", 7: "unknown"}
    lines = [line.format(at, ages.get(at, at * 7 % 41), "NS"[at % 2]) for at in range(61, 1, -1)]
    (tmp_path / "covariates").write_text(header + "\n".join(lines))
    frame = pd.DataFrame(
        {"IID": [f"{at:03}" for at in range(2, 60)], "age": np.arange(2, 60) * 7 % 41, "site": 0}
    )
    frame = frame.assign(site=frame.index % 2, age=frame["age"].mask(frame.index.isin([3, 4, 5]), -9))
    unnamed = pd.DataFrame(dict(enumerate([[f"f{at}" for at in range(2, 60)], *frame.T.to_numpy().tolist()])))
    for given in (tmp_path / "covariates", [str(tmp_path / "covariates"), "sex"], frame[::-1], unnamed):
        _, response, covariates = prepare(bed, "phenotype", covariates=given)
        kept = np.flatnonzero(response.kept)
        assert kept.tolist() == [2, 3, 4, *range(8, 60)]
        assert "5 rows were dropped for lack of a covariate." in [one.message for one in response.notices]
        assert covariates.fine(0).values[covariates.fine(0).codes].tolist() == (kept * 7 % 41).tolist()
        assert covariates.codes()[1:].tolist() == [(kept % 2).tolist(), [[1, 0, 2][at % 3] for at in kept]]


@pytest.mark.parametrize(
    "codes", [("23", "24", "25", "26"), ("chrX", "chrY", "PAR1", "chrM"), ["x", "y", "XY", "MT"]]
)
def test_sex_chromosomes_in_any_spelling(tmp_path, codes):
    calls, status = simulate(90, 5, gaps=0)
    sexes = np.arange(90) % 3
    places = [(code, 100) for code in (*codes, 1)]
    table = prepare(write_fileset(tmp_path, calls, status, None, places, sexes), "phenotype").table
    assert table.schema.names == ["s1", "s3", "s5"]
    is_read = (sexes == 2) | ((sexes == 1) & (calls[:, 0] != 1))
    assert table.column(0).tolist() == np.where(is_read, calls[:, 0], 3).tolist()
    assert table.column(1).tolist() == calls[:, 2].tolist()
    frequency = np.average(calls[is_read, 0], weights=sexes[is_read]) / 2
    assert table.loci.frequencies[0] == pytest.approx(min(frequency, 1 - frequency))
    unsexed = prepare(write_fileset(tmp_path, calls, status, None, places, [0] * 90), "phenotype").table
    assert dict(unsexed.skipped)["s1"] == "on chromosome X, and the .fam gives no sexes"

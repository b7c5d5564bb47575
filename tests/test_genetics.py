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


def write_fileset(folder, calls, phenotypes, names=None, places=None):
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
    lines = [f"f{at} {at:03} 0 0 1 {value}\n" for at, value in enumerate(phenotypes)]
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


@pytest.mark.parametrize("missing", [None, "drop", "level"])
def test_a_fileset_gives_what_its_table_gives(tmp_path, missing):
    calls, status = simulate()
    calls[calls[:, 4] == 1, 4], calls[calls[:, 5] == 0, 5], status[:7] = 2, 1, -9
    frame = pd.DataFrame(calls, columns=[f"s{at + 1}" for at in range(8)]).where(calls >= 0)
    expected = analyze(frame, np.where(status > 0, status, np.nan), nominal=True, missing=missing or "drop")
    result = analyze(write_fileset(tmp_path, calls, status), "phenotype", missing=missing)
    pd.testing.assert_frame_equal(result.pairs[expected.pairs.columns], expected.pairs, rtol=1e-6)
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
    places = [("X", 5), *[(1, 9)] * 7]
    encoded = prepare(write_fileset(tmp_path, *simulate(), names, places), "phenotype").table
    assert encoded.schema.names == ["X:5", "rs1", "rs1#2", "rs1#2#2", "1:9", "NA", "phenotype#2", "1:9#2"]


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

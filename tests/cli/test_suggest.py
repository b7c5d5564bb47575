import csv
import io
import json
import math

import numpy as np
import pytest
from sklearn.metrics import mean_tweedie_deviance

HEADER = ["driver", "car", "desk", "claims", "expected"]
MISSES = [("young", "fast", 260), ("young", "slow", 140), ("old", "fast", 140), ("old", "slow", 260)]
DEVIANCE = 4 * (260 * math.log(1.3) + 140 * math.log(0.7))
LINE = ["suggest", "table.csv", "--target", "claims", "--prediction", "expected"]


@pytest.fixture
def book(write_table):
    """Write twenty rows for each cell, whose claims add up to those given, against 200 expected."""

    def write(cells=MISSES, extra=()):
        rows = [[a, b, "x", total // 20 + off, 10] for a, b, total in cells for off in (-3, 3) * 10]
        return write_table([HEADER, *rows, *extra])

    return write


def test_the_table_names_the_term_and_the_notes_go_to_standard_error(command, book):
    book(extra=[["old", "fast", "x", 3, ""]])
    status, out, err = command(*LINE)
    assert status == 0
    assert f"interaction driver car {DEVIANCE:.1f} 1" in " ".join(out.split())
    assert "1 among 2 main effects and 1 pair" in out
    assert "Guessed the family poisson" in err
    assert "Set aside desk: constant" in err
    assert "Rows dropped for lack of a prediction or a value of 'claims': 1." in err
    assert "Guessed" not in command(*LINE, "--family", "poisson").err


def test_a_tweedie_model_has_the_deviance_of_its_power(command, book):
    book()
    for power in (1.2, 1.8):
        line = [*LINE, "--family", "tweedie", "--power", power, "--format", "json"]
        document = json.loads(command(*line).out)
        # Each cell's mean replaces the 10 that was expected.
        deviance = 2 * 20 * 2 * mean_tweedie_deviance([13, 7], [10, 10], power=power)
        assert document["family"] == "tweedie"
        assert document["terms"][0]["deviance"] == pytest.approx(deviance, rel=1e-3)
    assert "1.30" in command(*LINE, "--family", "tweedie", "--power", 1.3, "--pair", "driver,car").out


def test_plain_words_when_nothing_is_lacking(command, book):
    book([(a, b, 200) for a, b, _ in MISSES])
    assert "Found nothing that your model lacks" in command(*LINE).out


def test_csv_and_json_hold_every_term(command, book):
    book()
    rows = list(csv.DictReader(io.StringIO(command(*LINE, "--format", "csv").out)))
    document = json.loads(command(*LINE, "--format", "json").out)
    assert [(row["a"], row["b"]) for row in rows] == [("driver", "car"), ("car", ""), ("driver", "")]
    assert [term["b"] for term in document["terms"]] == ["car", None, None]
    assert float(rows[0]["deviance"]) == document["terms"][0]["deviance"] == pytest.approx(DEVIANCE)
    assert (document["rows"], document["target"], document["family"]) == (80, "claims", "poisson")
    assert command(*LINE, "--format", "csv", "--top", 1).out.count("\n") == 2


def test_a_pair_shows_its_cells_and_their_groups(command, book):
    book(extra=[["=new\x1b", "fast", "x", 1, 2]])
    line = [*LINE, "--pair", "driver,car", "--groups", 2]
    out = " ".join(command(*line).out.split())
    assert "young fast 20 260 200 1.30 2 1.30" in out
    assert r"=new\x1b fast 1 1 2 0.50 1 0.70 " in out
    assert out.count(" thin ") == 2  # The legend explains it.
    assert r"'=new\x1b,fast,1," in command(*line, "--format", "csv").out
    cells = json.loads(command(*line, "--format", "json").out)["cells"]
    assert [cell["thin"] for cell in cells] == [True, False, False, False, False]


def test_percentages_are_probabilities(command, write_table):
    write_table([HEADER, *([a, b, "x", y, "25%"] for a, b, _ in MISSES for y in ("yes", "no", "no", "no"))])
    cells = json.loads(command(*LINE, "--pair", "driver,car", "--format", "json").out)["cells"]
    assert [(cell["actual"], cell["expected"]) for cell in cells] == [(1, 1)] * 4


def test_a_stray_word_among_counts_is_named(command, book):
    book(extra=[["old", "fast", "x", "about 3", 10]])
    assert "row 81 in column 'claims' is 'about 3'" in command(*LINE).err


def test_each_class_has_a_column_of_probabilities(command, write_table):
    rows = [[a, b, "xyz"[(a + b) % 3], 0.33, 0.33, 0.33] for a in range(3) for b in range(3)] * 10
    write_table([["a", "b", "y", "p_x", "p_y", "p_z"], *rows])
    line = ["suggest", "table.csv", "--target", "y", "--prediction", "p_x,p_y,p_z"]
    assert "multinomial family" in command(*line).out
    best = json.loads(command(*line, "--format", "json").out)["terms"][0]
    assert (best["a"], best["b"], best["df"]) == ("a", "b", 8)
    # The cells separate the classes, and a penalised fit stops just short of that.
    assert best["deviance"] == pytest.approx(180 * math.log(3), rel=0.05)


def test_a_fileset_takes_predictions_from_the_phenotype_file(command, write_table):
    bed_reader = pytest.importorskip("bed_reader")
    calls = np.array([[0, 0], [0, 1], [1, 0], [1, 1]] * 20, np.int8)
    ill = calls[:, 0] ^ calls[:, 1]
    names = {"iid": [f"p{at}" for at in range(80)], "pheno": ill + 1, "sid": ["rs1", "rs2"]}
    bed_reader.to_bed("study.bed", calls, names)
    risks = [[f"p{at}", 0.6 if ill[at] else 0.4] for at in range(79, 3, -1)]
    write_table([["IID", "risk"], *risks], "risk.csv")
    line = ["suggest", "study.bed", "--target", "phenotype", "--prediction", "risk"]
    assert "Give them with --phenotype" in command(*line).err
    _, out, err = command(*line, "--phenotype", "risk.csv", "--format", "json")
    best = json.loads(out)["terms"][0]
    assert (best["a"], best["b"]) == ("rs1", "rs2")
    assert best["deviance"] == pytest.approx(-2 * 76 * math.log(0.6), rel=0.05)
    assert "the probability that phenotype is case" in err
    assert "lists 76 of the fileset's 80 people" in err


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--groups 2", "Name it, as in --pair a,b"),
        ("--pair driver", "Give two columns"),
        ("--pair car,car", "two different"),
        ("--pair driver,cars", "Did you mean 'car'"),
        ("--pair driver,desk", "was set aside"),
        ("--pair driver,car --groups 0", "--groups is 0"),
        ("--pair driver,car --top 3", "--top is for the ranking"),
        ("--family binomial", "needs two classes"),
        ("--power 1.5", "--power is for the tweedie family"),
        ("--cluster-by car", "has 2 clusters"),
        ("--weight claims", "both the target and the weight"),
        ("--bins mdl", "--bins is 'mdl'"),
        ("--min-maf 0.1", "is for a PLINK fileset"),
    ],
)
def test_mistakes(command, book, flags, words):
    book()
    status, out, err = command(*LINE, *flags.split())
    assert (status, out) == (2, "")
    assert words in err


def test_the_help_offers_no_rule_for_bins_that_is_refused(command):
    assert "mdl" in command("analyze", "--help").out
    assert "--bins" in (shown := command("suggest", "--help").out)
    assert "mdl" not in shown

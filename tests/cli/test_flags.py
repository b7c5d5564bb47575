import json

import pytest

from interplay._cli import spellings


@pytest.fixture
def analyze(command):
    def call(table, *flags, target="y"):
        status, out, err = command("analyze", table, "--target", target, "--format", "json", *flags)
        assert status == 0, err
        return json.loads(out)

    return call


@pytest.fixture
def numbers(write_table):
    """Two numeric columns with 40 values each, of which the first decides ``y``."""
    rows = [[u, v, "high" if u >= 10 else "low"] for u in range(-2, 38) for v in range(40)]
    return write_table([["a=b, c", "v", "y"], *rows])


def by_name(document, key):
    return {column["name"]: column[key] for column in document["columns"]}


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["a,b", "c"], ["a", "b", "c"]),
        (["zip code, age,"], ["zip code", "age"]),
        (['id, "size, cm"'], ["id", "size, cm"]),
        (['5" disk,"""a"" b"'], ['5" disk', '"a" b']),
        ([""], []),
    ],
)
def test_a_list_is_a_row_of_csv(arguments, expected):
    assert spellings.items("--ignore", arguments) == expected


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["late=-1,-2", "late=99", "x=0"], {"late": ["-1", "-2", "99"], "x": ["0"]}),
        (["a=b, c=1"], {"a=b, c": ["1"]}),
        (['income="<=50K",none'], {"income": ["<=50K", "none"]}),
        (['5" disk=0'], {'5" disk': ["0"]}),
    ],
)
def test_a_name_ends_at_the_last_unquoted_equals_sign(arguments, expected):
    assert spellings.items_by_column("--special", arguments, "") == expected


def test_ignore_takes_awkward_names(analyze, known_table):
    table = known_table(("[1]", "size, cm", "-x", "kept"))
    assert list(by_name(analyze(table, "--ignore", "[1]", "--ignore", '"size, cm"'), "type")) == [
        "-x",
        "kept",
    ]
    assert "-x" not in by_name(analyze(table, "--ignore=-x"), "type")


@pytest.mark.parametrize(
    ("flags", "types"),
    [
        ([], ("numeric", "numeric")),
        (["--nominal", "v"], ("numeric", "nominal")),
        (["--all-nominal"], ("nominal", "nominal")),
        (["--all-nominal", "--numeric", "v"], ("nominal", "numeric")),
    ],
)
def test_types_can_be_overridden(analyze, numbers, flags, types):
    assert by_name(analyze(numbers, *flags), "type") == dict(zip(("a=b, c", "v"), types, strict=True))


@pytest.mark.parametrize(
    ("flags", "levels"),
    [
        (["--bins", "5"], 5),
        (["--bins", "mdl"], 2),
        (["--bins", "a=b, c=-0.5,9.5"], 3),
        (["--bins", "5", "--special", "a=b, c=-1,-2"], 7),
        (["--all-nominal", "--max-levels", "6"], 6),
    ],
)
def test_levels_follow_the_flags(analyze, numbers, flags, levels):
    assert by_name(analyze(numbers, *flags), "levels")["a=b, c"] == levels


def test_no_header_numbers_the_columns(analyze, known_table):
    document = analyze(known_table(names=None), "--no-header", target="x4")
    assert (document["rows"], document["pairs"][0]["a"], document["pairs"][0]["b"]) == (80, "x0", "x1")


@pytest.mark.parametrize(("spelling", "character"), [("tab", "\t"), (r"\t", "\t"), ("~", "~")])
def test_separator_and_encoding(analyze, known_table, spelling, character):
    table = known_table(("višina", "teža", "c", "d"), encoding="iso8859-2", delimiter=character)
    first = analyze(table, "--separator", spelling, "--encoding", "iso8859-2")["pairs"][0]
    assert (first["a"], first["b"]) == ("višina", "teža")


def test_top_keeps_both_ends(analyze, known_table):
    pairs = analyze(known_table(), "--top", "1", "--threads", "1")["pairs"]
    assert [(pair["a"], pair["b"]) for pair in pairs] == [("left", "right"), ("signal", "copy")]


@pytest.mark.parametrize(("flag", "rows"), [("--frequency", 80), ("--weight", 40)])
def test_weighted_rows(analyze, write_table, flag, rows):
    cells = [[a, b, 1 + 2 * (a ^ b), a ^ b] for a in (0, 1) for b in (0, 1)] * 10
    document = analyze(write_table([["a", "b", "n", "y"], *cells]), flag, "n")
    assert document["rows"] == rows
    assert document["pairs"][0]["gain"] == pytest.approx(0.811278124459)  # The entropy of (1/4, 3/4).


@pytest.mark.parametrize(("flags", "rows"), [([], 60), (["--missing", "drop"], 40)])
def test_missing(analyze, write_table, flags, rows):
    cells = [[a, b, b] for a in ("p", "q", "") for b in (0, 1)] * 10
    assert analyze(write_table([["a", "b", "y"], *cells]), *flags)["pairs"][0]["rows"] == rows


@pytest.mark.parametrize(
    "text",
    [
        "a,b,nonadditive_q\n007,'=b,1.5e-05\nsignal,copy,0.5\n",
        "Findings\n\nA;B;nonadditive_q\r\n007;'=b;1,5E-05\r\nsignal;copy;0,5\r\n",
    ],
)
def test_earlier_findings_may_come_back_from_a_spreadsheet(command, known_table, tmp_path, text):
    (tmp_path / "first.csv").write_text(text)
    table = known_table(("007", "=b", "signal", "copy"))
    out = command("analyze", table, "--target", "y", "--pairs-from", "first.csv", "--format", "csv").out
    assert [line[:8] for line in out.splitlines()[1:]] == ["007,'=b,"]

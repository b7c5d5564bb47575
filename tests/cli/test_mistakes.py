import os
from pathlib import Path

import pytest

ANALYZE = ("analyze", "table.csv", "--target", "y")


def assert_refused(outcome, *words):
    assert (outcome.status, outcome.out) == (2, "")
    assert outcome.err.startswith("error: ")
    assert len(outcome.err.splitlines()) <= 2
    for word in words:
        assert word in outcome.err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["analyse"], "analyze"),
        (["analyze", "table.csv"], "--target"),
        (["analyze", "--target", "y"], "FILE"),
        (["analyze", "absent.csv", "--target", "y"], "absent.csv"),
        (["analyze", "table.csv", "--target", "[red]\x1b[2J"], r"[red]\x1b[2J"),
        ([*ANALYZE, "--colour"], "--colour"),
        (["analyze", "--colour", "table.csv", "--target", "y"], "--colour"),
        ([*ANALYZE, "--format", "xml"], "xml"),
        ([*ANALYZE, "--top", "many"], "many"),
        ([*ANALYZE, "--top", "-1"], "--top"),
        ([*ANALYZE, "--by", "size"], "nonadditive"),
        ([*ANALYZE, "--family", "weibull"], '"auto", "binomial"'),
        ([*ANALYZE, "--alpha", "5%"], "5%"),
        *(([*ANALYZE, "--alpha", value], "alpha") for value in ("0", "5", "nan")),
        ([*ANALYZE, "--threads", "0"], "threads"),
        ([*ANALYZE, "--ignore", "absent"], "'absent', given for --ignore"),
        ([*ANALYZE, "--max-levels", "1"], "--max-levels cannot be 1"),
        ([*ANALYZE, "--bins", "1"], "age=30,45,60"),
        ([*ANALYZE, "--sheet", "data"], "no sheet 'data'"),
        ([*ANALYZE, "--ignore", '"left'], "double quotes"),
        ([*ANALYZE, "--special", "left"], "late=-1,-2"),
        ([*ANALYZE, "--bins", "fine"], "--bins mdl"),
        ([*ANALYZE, "--bins", "left=low"], "'low'"),
        ([*ANALYZE, "--bins", "4", "--bins", "left=1"], "alone"),
        ([*ANALYZE, "--encoding", "klingon"], "klingon"),
    ],
)
def test_a_wrong_command_line_is_named(command, known_table, arguments, cause):
    known_table()
    assert_refused(command(*arguments), cause)


@pytest.mark.parametrize(
    ("text", "flags", "cause"),
    [
        ("", [], "empty"),
        ("a,b,y\n0,1,yes\n1,0,yes\n", [], "one class"),
        ("a,b,y\n0,1,yes\n1,0,no,more\n", [], "Line 3"),
        ("a,n,y\n0,-3,yes\n1,2,no\n", ["--weight", "n"], "-3"),
    ],
)
def test_a_bad_table_is_refused(command, text, flags, cause):
    Path("table.csv").write_text(text)
    assert_refused(command(*ANALYZE, *flags), cause)


@pytest.mark.parametrize(
    ("report", "cause"),
    [
        ("absent/out.html", "folder does not exist"),
        (".", "names a folder"),
        ("", "names a folder"),
        ("new/", "names a folder"),
        ("x" * 5000, "Cannot write"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_report_path_is_refused_before_the_input_is_read(command, report, cause):
    assert_refused(command(*ANALYZE, "--report", report), "--report", cause)
    assert os.listdir() == []


@pytest.mark.parametrize("link", [None, os.symlink, os.link])
def test_the_report_never_replaces_the_input(command, known_table, link):
    before = Path(known_table()).read_bytes()
    if link:
        link("table.csv", "out.html")
    assert_refused(command(*ANALYZE, "--report", "out.html" if link else "./table.csv"), "input file")
    assert Path("table.csv").read_bytes() == before


def test_a_refusal_leaves_an_older_report_alone(command):
    Path("out.html").write_text("older")
    assert_refused(command(*ANALYZE, "--report", "out.html"), "table.csv")
    assert (os.listdir(), Path("out.html").read_text()) == (["out.html"], "older")


@pytest.mark.parametrize("line", ["analyze --top 2.7", "analyze --order 2.5", "evaluate --folds 3.2"])
def test_a_count_is_never_rounded(command, known_table, line):
    name, *flags = line.split()
    outcome = command(name, known_table(), "--target", "y", *flags)
    assert (outcome.status, flags[0] in outcome.err, "whole number" in outcome.err) == (2, True, True)

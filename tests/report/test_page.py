import json
import os
import re
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import matplotlib
import pandas as pd
import pytest
from plots.handmade import AWKWARD_NAMES, from_gains, random_findings

from interplay._report import notebook_view, render


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.elements, self.texts = [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.texts.append(data)

    def values(self, attribute):
        return [attributes[attribute] for _, attributes in self.elements if attribute in attributes]


@pytest.fixture(scope="module")
def findings():
    return random_findings(
        AWKWARD_NAMES,
        target="</title><i>$y$</i>",
        skipped=pd.DataFrame([("<u>id</u>", "every value is <different>")], columns=["name", "reason"]),
        warnings=pd.DataFrame(
            [("pooled", ("a",), "<u>a</u> was pooled")], columns=["kind", "columns", "message"]
        ),
    )


@pytest.fixture(scope="module")
def html(findings):
    return render(findings)


def test_the_users_text_stays_text(html):
    page = Page(html)
    assert not {"script", "b", "i", "u", "different"} & {tag for tag, _ in page.elements}
    others = ["</title><i>$y$</i>", "<u>id</u>", "every value is <different>", "<u>a</u> was pooled"]
    assert {*AWKWARD_NAMES, *others} <= set(page.texts)


def test_the_page_refers_to_nothing_outside_itself(html):
    page = Page(html)
    ids = page.values("id")
    assert len(ids) == len(set(ids))
    assert not page.values("src")
    references = page.values("href") + re.findall(r"url\((.*?)\)", html)
    assert set(references) <= {"data:,", *(f"#{name}" for name in ids)}


def test_figures_use_the_pages_colours_and_name_their_columns(html, findings):
    page = Page(html)
    assert [tag for tag, _ in page.elements].count("svg") == 2
    assert set(re.findall(r"var\((--[\w-]+)\)", html)) <= set(re.findall(r"(--[\w-]+):", html))
    assert any("stroke: var(--synergy)" in style for style in page.values("style"))
    marked = [json.loads(columns) for columns in page.values("data-columns")]
    strongest = findings.pairs.loc[findings.pairs["gain"].idxmax()]
    assert [strongest["a"], strongest["b"]] in marked
    assert all([name] in marked for name in AWKWARD_NAMES)


def words(html):
    return " ".join(" ".join(Page(html).texts).split())


def sections(findings):
    """The text of each section, by the first word of its heading."""
    texts = [words(part) for part in re.findall(r"<section.*?</section>", render(findings), re.DOTALL)]
    return {re.match(r"[\w-]+", text)[0]: text for text in texts}


def test_the_three_findings_are_kept_apart():
    gains = {("a", "b"): 0.3, ("c", "d"): -0.125, ("b", "c"): 0.4}
    tested = {
        "ab": {"adjusted_gain": 0.25, "gain_low": 0.2, "nonadditive_p": 0.01, "nonadditive_q": 0.06},
        "bc": {"kind": "none"},
        "ad": {"nonadditive": 0.02, "nonadditive_p": 0.001, "nonadditive_q": 0.006},
    }
    page = sections(from_gains(gains, {"a": 0.01, "b": 0.02, "c": 0.3, "d": 0.2}, tested=tested))
    assert page["Synergy"].endswith("interval q a b +0.2500 +0.2000 to +0.3010 0.0020")
    redundancy = page["Redundancy"].replace("\N{MINUS SIGN}", "-")
    assert redundancy.endswith("interval q c d -0.1250 -0.1260 to -0.1240 0.0020")
    assert page["Non-additivity"].endswith("freedom q a d 0.0200 1 0.0060")


@pytest.mark.parametrize("names", ["", "a", "ab", "abc"])
def test_finding_nothing_is_said_plainly(names):
    html = render(from_gains({}, dict.fromkeys(names, 0.0)))
    assert "Nothing found" in html
    assert html.count('"headline">None found') == 4
    assert "<svg" not in html


def test_redundancies_that_were_not_kept_are_not_denied():
    gains, information = {("c", "d"): -0.1}, dict.fromkeys("abcd", 0.2)
    tested = {"ab": {"nonadditive_p": 1e-6, "nonadditive_q": 6e-6}}
    kept = from_gains(gains, information, tested=tested).pairs.head(1)
    page = sections(from_gains(gains, information, pairs=kept, settings={"by": "nonadditive", "alpha": 0.05}))
    assert next(iter(page)) == "Non-additivity"
    assert "None found" not in page["Redundancy"]
    assert "1 of 6" in page["Synergy"]


def test_many_warnings_of_one_kind_do_not_hide_a_leak():
    rows = [*(("simpson", (), f"reversal {i}.") for i in range(40)), ("leak", (), "a leak.")]
    warnings = pd.DataFrame(rows, columns=["kind", "columns", "message"])
    text = sections(from_gains({}, {"a": 0.1}, warnings=warnings))["Warnings"]
    assert text.startswith("Warnings a leak. reversal 0. reversal 1. reversal 2. 37 more of this kind")


def test_the_users_matplotlib_style_changes_nothing_and_is_kept(html, findings):
    with matplotlib.rc_context({"font.size": 30, "lines.linestyle": ":", "svg.fonttype": "path"}):
        assert render(findings) == html
        assert matplotlib.rcParams["svg.fonttype"] == "path"


def test_another_process_gives_the_same_bytes_without_pyplot():
    program = """
import sys
from interplay._report import render
from plots.handmade import random_findings
sys.stdout.buffer.write(render(random_findings("abcdefghijkl")).encode())
assert "matplotlib.pyplot" not in sys.modules
"""
    environment = {**os.environ, "PYTHONHASHSEED": "7", "PYTHONPATH": str(Path(__file__).parents[1])}
    run = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, check=True)
    assert run.stdout.decode() == render(random_findings("abcdefghijkl"))


def test_the_notebook_gets_the_page_in_a_closed_frame(html, findings):
    ((tag, attributes),) = Page(notebook_view(findings)).elements
    assert (tag, attributes["sandbox"], attributes["srcdoc"]) == ("iframe", "", html)

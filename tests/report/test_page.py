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


def test_the_tables_give_the_strongest_pairs():
    gains = {("a", "b"): 0.25, ("c", "d"): -0.125}
    html = render(from_gains(gains, {"a": 0.01, "b": 0.02, "c": 0.3, "d": 0.2}))
    text = " ".join(" ".join(Page(html).texts).split())
    assert "a b +0.2500 0.0100 0.0200 0.2800" in text
    assert "c d \N{MINUS SIGN}0.1250 0.3000 0.2000 0.3750" in text


@pytest.mark.parametrize("names", ["", "a", "ab", "abc"])
def test_finding_nothing_is_said_plainly(names):
    html = render(from_gains({}, dict.fromkeys(names, 0.0)))
    assert html.count("None found") == 3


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

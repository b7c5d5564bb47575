import json
import os
import re
import subprocess
import sys
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from plots.handmade import (
    AWKWARD_NAMES,
    advising,
    from_counts,
    from_gains,
    interactions_of,
    random_findings,
    triples,
)

from interplay import __version__, analyze
from interplay._engine.counter import Counter
from interplay._render.pages import notebook_view, render
from interplay._scan.crosstabs import Crosstab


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


def data_of(html):
    return json.loads(re.search(r'<script type="application/json" id="data">(.*?)</script>', html)[1])


def test_the_users_text_stays_text(html):
    page = Page(html)
    tags = [tag for tag, _ in page.elements]
    assert not {"u", "different"} & set(tags)
    assert tags.count("script") == 3
    assert not {"bold", "$y$", "alert(1)"} & set(page.texts)
    names = {name.replace("\n", " ").replace("\x01", " ") for name in AWKWARD_NAMES}
    others = {"</title><i>$y$</i>", "<u>id</u>", "every value is <different>", "<u>a</u> was pooled"}
    assert names | others <= set(page.texts)
    assert set(data_of(html)["names"]) == names


def test_the_page_refers_to_nothing_outside_itself(html):
    page = Page(html)
    ids = page.values("id")
    assert len(ids) == len(set(ids))
    assert not page.values("src")
    references = page.values("href") + re.findall(r"url\((.*?)\)", html)
    assert set(references) <= {"data:,", *(f"#{name}" for name in ids)}


def test_figures_use_the_pages_colours_and_name_their_columns(html, findings):
    page = Page(html)
    assert [tag for tag, _ in page.elements].count("svg") == 4  # three figures and the diagram
    assert set(re.findall(r"var\((--[\w-]+)\)", html)) <= set(re.findall(r"(--[\w-]+)[:\"]", html))
    assert any("stroke: var(--synergy)" in style for style in page.values("style"))
    names = data_of(html)["names"]
    marked = [[names[at] for at in json.loads(columns)] for columns in page.values("data-columns")]
    strongest = findings.pairs.loc[findings.pairs["gain"].idxmax()]
    assert [strongest["a"], strongest["b"]] in marked
    assert all([name] in marked for name in names)


def words(html):
    return " ".join("".join(Page(html).texts).split())


def opening(findings):
    """The text of the opening, and of its interactions, and of each card and note by kind."""
    first, *second = re.findall(
        r'<section id="(?:findings|overlap)".*?</section>', render(findings), re.DOTALL
    )
    html = " ".join([first, *second])
    parts = re.findall(r'<(article|p) class="[^"]*" id="(\w+)">(.*?)</\1>', html, re.DOTALL)
    return {"all": words(html), "interactions": words(first)} | {kind: words(text) for _, kind, text in parts}


def test_the_three_findings_are_kept_apart():
    gains = {("a", "b"): 0.3, ("c", "d"): -0.19, ("b", "c"): 0.4}
    tested = {
        "ab": {"adjusted_gain": 0.25, "nonadditive_p": 0.01, "nonadditive_q": 0.06},
        "bc": {"kind": "none"},
        "ac": {"share": 0.02, "nonadditive_q": 0.03, "summary": "A is steeper."},
    }
    page = opening(from_gains(gains, {"a": 0.01, "b": 0.02, "c": 0.3, "d": 0.2}, tested=tested))
    assert "1 pair The effects of b and a on y add up, as far as the test can tell." in page["synergy"]
    assert "No joint term is needed. Causes that add up" in page["synergy"]
    assert "Together they explain 28.0%, which is 25.0 points more" in page["synergy"]
    assert "1 pair c and d tell nearly the same about y." in page["redundancy"]
    assert "30.0% and 20.0% of the uncertainty. Together they explain only 31.0%" in page["redundancy"]
    assert page["all"].startswith(
        "Columns that change each other's effect 1 found, the strongest first a and c A is steeper. "
        "2.0% of what main effects miss Moderate evidence, q = 0.03"
    )
    assert "depend" not in page["synergy"] + page["redundancy"]


def test_long_names_that_open_and_close_alike_stay_apart():
    delivery, price = AWKWARD_NAMES[-2:]
    advice = advising(**{delivery: True, price: False})
    text = opening(from_gains({(delivery, price): -0.1}, {delivery: 0.3, price: 0.1}, advice=advice))[
        "redundancy"
    ]
    assert "DELIVERY" in text.partition("Next:")[2]
    assert "PRICE" in text.partition("explained by")[2]


def test_a_partial_overlap_is_no_reason_to_drop_a_column():
    text = opening(from_gains({("c", "d"): -0.05}, {"c": 0.3, "d": 0.2}))["redundancy"]
    assert "tell partly the same" in text
    assert "keep both" in text


def test_an_interaction_opens_the_page_with_its_sentence():
    late = {"north": (10, 60), "south": (30, 30), "west": (20, 40)}
    cells = {
        (region, carrier, label): count
        for region, counts in late.items()
        for carrier, n in zip(("air", "sea"), counts, strict=True)
        for label, count in (("late", n), ("timely", 100 - n))
    }
    result = analyze(from_counts(cells, ["region", "carrier", "parcel"]), "parcel")
    page = opening(result._findings)
    assert f"1 found, the strongest first region and carrier {result.interactions.summary[0]}" in page["all"]
    assert "keep both. They interact, so a model needs their joint term" in page["synergy"]


def test_echoes_sit_under_their_finding_and_a_scale_is_named():
    tested = {
        "ab": {"nonadditive_q": 0.001, "summary": "<u>First</u>.", "removable_by": "log"},
        "cd": {"nonadditive_q": 0.002, "summary": "Second."},
        "ac": {"echo_of": "c \N{MULTIPLICATION SIGN} d"},
    }
    text = opening(from_gains({}, dict.fromkeys("abcd", 0.1), tested=tested))["interactions"]
    first, second = text.split("c and d Second.")
    assert "a and b log scale removes it <u>First</u>. Their effects multiply the probability" in first
    assert "echo" not in first
    assert "An echo, which passes only until this is allowed for: a and c." in second


@pytest.mark.thinned(3)
@pytest.mark.parametrize(
    ("c", "d", "step", "cluster"),
    [
        (True, True, "keep both.", "c, dnone"),
        (True, False, "keep c. Beside the columns kept, d can go.", "cd"),
        (False, True, "keep d. Beside the columns kept, c can go.", "dc"),
        (False, False, "beside the columns kept, both can go.", "nonec, d"),
    ],
)
def test_cards_and_tables_all_give_the_one_advice(c, d, step, cluster):
    findings = from_gains(
        {("c", "d"): -0.2}, {"a": 0.0, "c": 0.3, "d": 0.2}, advice=advising(a=False, c=c, d=d)
    )
    assert f"Next: {step}" in opening(findings)["redundancy"]
    text = words(render(findings))
    assert f"In each cluster, keepCan go {cluster}" in text
    for name, keep in (("a", False), ("c", c), ("d", d)):
        assert f" {name} {'Keep' if keep else 'Can go'}. <u>Why</u>." in text
    assert "from 91.2% to 91.0%: a cost of 0.2 points (95% interval -0.3 to 0.7)" in text


def test_the_page_says_what_each_part_allows_for():
    settings = {"alpha": 0.05, "exposure": "years", "covariates": ["age"], "cluster_by": "policy"}
    page = opening(from_gains({("a", "b"): 0.1}, {"a": 0.1, "b": 0.1}, family="poisson", settings=settings))
    assert page["interactions"].startswith("No interaction found.")
    assert "log of the mean, once the main effects, the covariates and the exposure" in page["interactions"]
    assert "They do not allow for the covariates or the exposure." in page["all"]


def test_a_triple_is_a_finding_even_where_no_pair_is():
    found = triples(("a", "b", "c", 0.2, 0.001), ("b", "c", "d", 0.3, 0.2))
    page = opening(from_gains({}, dict.fromkeys("abcd", 0.0), triples=found, triples_scanned=4))
    assert "1 found, the strongest first a, b and c It differs." in page["interactions"]
    assert "Nothing found" not in page["all"]
    assert all("no pair found" in page[kind] for kind in ("synergy", "redundancy"))


@pytest.mark.parametrize("names", ["", "a", "ab", "abc"])
def test_finding_nothing_is_said_plainly(names):
    findings = from_gains({}, dict.fromkeys(names, 0.0))
    page = opening(findings)
    assert list(page) == ["all", "interactions"]
    assert page["all"].startswith("Nothing found")
    assert 'id="figures"' not in render(findings)


def test_redundancies_that_were_not_kept_are_not_denied():
    gains, information = {("c", "d"): -0.1}, dict.fromkeys("abcd", 0.2)
    tested = {"ab": {"nonadditive_p": 1e-6, "nonadditive_q": 6e-6}}
    kept = from_gains(gains, information, tested=tested).pairs.head(1)
    page = opening(from_gains(gains, information, pairs=kept, settings={"by": "nonadditive", "alpha": 0.05}))
    assert "the tree below shows some" in page["redundancy"]


def test_many_warnings_of_one_kind_do_not_hide_a_leak():
    rows = [*(("pooled", (), f"pool {i}.") for i in range(40)), ("leak", (), "a leak.")]
    warnings = pd.DataFrame(rows, columns=["kind", "columns", "message"])
    text = opening(from_gains({}, {"a": 0.1}, warnings=warnings))["all"]
    assert "a leak. pool 0. 39 more of this kind" in text


def test_the_page_ends_with_the_readings_the_settings_and_the_version():
    frame = pd.DataFrame({"size": range(200), "same": 1, "y": [0, 1] * 100}).assign(
        size=lambda f: f["size"] / 7
    )
    result = analyze(frame, "y", bins=3, alpha=0.01)
    text = words(render(result._findings).partition('<section id="columns">')[2])
    expected = [result.columns["read_as"][0], result.skipped["reason"][0], "bins3", "alpha0.01", __version__]
    assert all(part in text for part in expected)


@pytest.mark.slow
def test_the_worst_case_stays_under_three_megabytes():
    """5,000 columns of 64 levels, 200 classes, every pair supported, and long texts that escape badly."""
    rng = np.random.default_rng(0)
    long = [f"{i} " + "<&\"'" * 300 for i in range(5000)]
    strong = random_findings(long[:100])
    pairs = strong.pairs.assign(nonadditive_q=1e-5, nonadditive_p=1e-8, summary=long[0])
    columns = strong.columns.sample(5000, replace=True, random_state=0)
    counts = rng.poisson(3, (64, 64, 200)) * 1234.5
    kinds = ("leak", "simpson", "linkage", "dropped", "file", "target", "special", "pooled", "reading")
    findings = replace(
        strong,
        target=long[-1],
        classes=tuple(long[:200]),
        settings={**strong.settings, "ignore": long, "nominal": long, "pairs": long},
        columns=columns.assign(name=long, read_as=long, levels=64),
        skipped=pd.DataFrame({"name": long, "reason": long[:50] * 100}),
        warnings=pd.DataFrame({"kind": kinds * 100, "columns": [()] * 900, "message": long[:900]}),
        advice=advising(**{name: at % 2 == 0 for at, name in enumerate(long)}),
        interactions=interactions_of(pairs),
        pairs=pairs,
        square=lambda: (long[:100], pairs),
        tables=lambda tuples: [Crosstab(names, (long[:64], long[:64]), counts) for names in tuples],
    )
    html = render(findings)
    assert len(html.encode()) < 3_000_000
    data = data_of(html)
    assert len(set(data["names"])) == len(data["names"])
    drawn = {frozenset(json.loads(columns)) for columns in Page(html).values("data-columns")}
    assert {part for part in drawn if len(part) > 1} <= {frozenset(one["columns"]) for one in data["entries"]}
    assert len(data["entries"][0]["table"]["sizes"]) == 64 * 64


def test_an_analysis_gives_its_tables_in_a_pass_for_pairs_and_one_for_triples(monkeypatch):
    frame = pd.DataFrame(np.random.default_rng(0).integers(0, 2, (800, 5)), columns=list("abcde"))
    findings = analyze(frame.assign(y=frame["a"] ^ frame["b"] ^ frame["c"]), "y", order=3)._findings
    passes, count = [], Counter.tables
    monkeypatch.setattr(Counter, "tables", lambda self, at: passes.append(at.shape) or count(self, at))
    assert "first a, b and c" in opening(findings)["interactions"]
    assert passes == [(10, 2), (1, 3)]


def test_tables_stop_where_the_file_would_grow_too_large():
    counts = np.random.default_rng(0).poisson(500, (64, 64, 2)).astype(float)
    levels = [f"level {i}" for i in range(64)]
    asked = []

    def tables(tuples):
        asked.append(len(tuples))
        return [Crosstab(names, (levels, levels), counts) for names in tuples]

    html = render(random_findings("abcdefghijklmn", tables=tables))
    assert 2_500_000 < len(html.encode()) < 3_000_000
    has_table = ["table" in entry for entry in data_of(html)["entries"]]
    assert has_table == sorted(has_table, reverse=True)
    assert not has_table[-1]
    assert asked == [91, 0]  # one call for all pairs, and one for the triples


def test_the_users_matplotlib_style_changes_nothing_and_is_kept(html, findings):
    with matplotlib.rc_context({"font.size": 30, "lines.linestyle": ":", "svg.fonttype": "path"}):
        assert render(findings) == html
        assert matplotlib.rcParams["svg.fonttype"] == "path"


@pytest.mark.slow
def test_another_process_gives_the_same_bytes_without_pyplot():
    program = """
import sys
from interplay._render.pages import render
from plots.handmade import random_findings
sys.stdout.buffer.write(render(random_findings("abcdefg")).encode())
assert "matplotlib.pyplot" not in sys.modules
"""
    paths = os.pathsep.join([str(Path(__file__).parents[1]), *sys.path])
    environment = {**os.environ, "PYTHONHASHSEED": "7", "PYTHONPATH": paths}
    run = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, check=True)
    assert run.stdout.decode() == render(random_findings("abcdefg"))


def test_the_notebook_gets_the_page_in_a_closed_frame(html, findings):
    ((tag, attributes),) = Page(notebook_view(findings)).elements
    assert (tag, attributes["sandbox"], attributes["srcdoc"]) == ("iframe", "allow-scripts", html)


def test_an_option_given_as_an_iterator_is_listed(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).integers(2, size=(40, 4)), columns=["a", "b", "c", "y"])
    analyze(frame, "y", ignore=filter("c".__eq__, frame)).to_html(tmp_path / "page.html")
    assert "<dt>ignore</dt><dd><bdi>[&#34;c&#34;]</bdi>" in (tmp_path / "page.html").read_text("utf-8")

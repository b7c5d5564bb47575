"""Drive the page in Chromium. Every test also fails on a console error or a network request."""

import shutil
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright
from plots.handmade import AWKWARD_NAMES, from_frame, from_gains, random_findings, triples

from interplay import InteractionClassifier, analyze
from interplay._render.pages import notebook_view, render
from interplay._scan.crosstabs import Crosstab


@pytest.fixture(scope="module")
def browser():
    programs = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    if not (program := next(programs, None)):
        pytest.skip("needs chromium, chromium-browser or google-chrome on the PATH")
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=program)
        yield launched
        launched.close()


@pytest.fixture
def visit(browser, tmp_path):
    context = browser.new_context(viewport={"width": 1280, "height": 900}, offline=True)
    context.set_default_timeout(10_000)
    file, page, faults = tmp_path / "report.html", context.new_page(), []
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", faults.append)
    page.on("dialog", lambda alert: (faults.append(alert.message), alert.dismiss()))
    page.on("request", lambda request: request.url == file.as_uri() or faults.append(request.url))

    def visit(html):
        file.write_text(html, encoding="utf-8")
        page.goto(file.as_uri())
        return page

    yield visit
    context.close()
    assert not faults


@pytest.fixture(scope="module")
def frame():
    """`left` and `right` matter only together, and `copy` repeats `size`."""
    rng = np.random.default_rng(0)
    names = ["left", "right", "size", "noise", "static", "hum"]
    frame = pd.DataFrame(rng.integers(0, 2, (2000, 6)), columns=names)
    frame["copy"] = frame["size"]
    frame["y"] = rng.random(2000) < 0.1 + 0.4 * (frame["left"] ^ frame["right"]) + 0.2 * frame["size"]
    return frame


@pytest.fixture(scope="module")
def result(frame):
    return analyze(frame, "y", alpha=0.001)


@pytest.fixture(scope="module")
def html(result):
    return render(result._findings)


def figure(page, heading):
    return page.locator("figure", has=page.get_by_role("heading", name=heading))


def expect_pair(page, title):
    expect(page.get_by_role("dialog", name=title, exact=True)).to_be_visible()


def cells(page, grid, part="span"):
    return page.locator(f"#{grid} tbody td {part}").all_inner_texts()


def column(page, number):
    return page.locator(f"#pair-table tbody td:nth-child({number})").all_inner_texts()


def test_an_edge_shows_the_pairs_rates_rows_and_diagram(visit, html, frame, result):
    page = visit(html)
    edge = figure(page, "tell more together").get_by_role("button")
    edge.scroll_into_view_if_needed()
    box = edge.bounding_box()
    page.mouse.click(box["x"] + 0.25 * box["width"], box["y"] + box["height"] / 2 + 4)  # a near miss
    expect_pair(page, "left and right")
    groups = frame.groupby(["left", "right"])["y"]
    assert cells(page, "observed") == [f"{rate:.0%}" for rate in groups.mean()]
    assert cells(page, "observed", "small") == [str(size) for size in groups.size()]
    assert all(abs(int(rate[:-1]) - 40) < 5 for rate in cells(page, "expected"))
    expect(page.locator("[data-region=gain]")).to_have_text(f"{result.pairs['gain'][0]:+.4f}")
    expect(page.locator("#verdicts")).to_contain_text("The effect of each depends on the other")
    page.get_by_role("button", name="Close").click()
    expect(page.get_by_role("dialog")).to_be_hidden()


@pytest.mark.slow
def test_a_cell_a_row_and_a_finding_each_show_their_pair(visit, html):
    page = visit(html)
    matrix = figure(page, "at a glance")
    # Found by where the labels are, as a reader would find it.
    matrix.scroll_into_view_if_needed()
    down = matrix.locator("text", has_text="size").last.bounding_box()
    across = matrix.locator("text", has_text="copy").first.bounding_box()
    page.mouse.click(across["x"] + across["width"] / 2, down["y"] + down["height"] / 2)
    expect_pair(page, "size and copy")
    expect(page.locator("#verdicts")).to_contain_text("No evidence that either one's effect depends")
    page.mouse.click(2, 2)
    page.locator("#pair-table tbody tr", has_text="left and right").locator("td").nth(2).click()
    expect_pair(page, "left and right")
    page.keyboard.press("Escape")
    page.locator("#redundancy").get_by_role("button", name="See the rates").click()
    expect_pair(page, "size and copy")


@pytest.mark.slow
def test_an_interaction_opens_its_rates_by_keyboard_and_fits_a_phone(visit, html, result):
    page = visit(html)
    page.set_viewport_size({"width": 360, "height": 700})
    finding = page.locator("#findings article")
    expect(finding).to_contain_text(result.interactions.summary[0])
    expect(finding).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.get_by_role("link", name="Interactions").press("Enter")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect_pair(page, "left and right")
    expect(page.locator("#verdicts")).to_contain_text(result.interactions.summary[0])


@pytest.mark.slow
def test_interactions_past_the_first_twenty_are_listed_by_their_share(visit):
    pairs = list(combinations("abcdefgh", 2))[:25]
    tested = {pair: {"nonadditive_q": 0.001, "share": 0.01 * (at + 1)} for at, pair in enumerate(pairs)}
    page = visit(render(from_gains({}, dict.fromkeys("abcdefgh", 0.1), tested=tested)))
    page.get_by_text("20 more interactions").click()
    page.get_by_role("button", name="List more in the table").click()
    assert column(page, 3)[:2] == ["25.0%", "24.0%"]
    expect(page.get_by_role("status")).to_have_text("Showing 12 of 25.")


@pytest.mark.slow
def test_the_keyboard_alone_reaches_edges_cells_and_rows(visit):
    gains = {("a", "b"): 0.3, ("c", "d"): 0.2, ("a", "c"): -0.1}
    page = visit(render(from_gains(gains, {"a": 0.3, "b": 0.1, "c": 0.2, "d": 0.05})))

    def opens(title, *keys):
        for key in keys:
            page.keyboard.press(key)
        expect_pair(page, title)
        page.keyboard.press("Escape")

    page.get_by_role("link", name="Figures").press("Enter")
    opens("a and b", "Tab", "Enter")
    opens("c and d", "ArrowRight", "Space")
    opens("a and c", "Tab", "Tab", "Enter")  # past the tree to the matrix, in the order a, c, b, d
    opens("c and d", "ArrowDown", "Enter")
    page.get_by_role("button", name="q of the gain").focus()
    opens("a and b", "Tab", "Enter")


@pytest.mark.slow
def test_searching_and_filtering(visit, html):
    page = visit(html)
    assert len(column(page, 1)) == 12
    page.get_by_role("button", name="Show more").click()
    assert len(column(page, 1)) == 21
    page.get_by_role("searchbox").fill("NOI")
    assert [("noise" in names) for names in column(page, 1)] == [True] * 6
    page.get_by_role("searchbox").fill("hum left")
    assert column(page, 1) == ["left and hum"]
    page.get_by_role("searchbox").fill("(absent")
    expect(page.get_by_role("status")).to_have_text("No pair matches.")
    page.get_by_role("searchbox").fill("")
    page.get_by_label("Kind of finding").select_option("redundancy")
    assert column(page, 1) == ["size and copy"]
    figure(page, "say the same thing").locator("text", has_text="static").click()
    assert [("static" in names) for names in column(page, 1)] == [True] * 6


@pytest.mark.slow
def test_sorting(visit, html, result):
    page = visit(html)
    gains = result.pairs["adjusted_gain"]
    for order, expected in (("descending", gains.nlargest(12)), ("ascending", gains.nsmallest(12))):
        page.get_by_role("button", name="Adjusted gain", exact=True).click()
        shown = [float(text.replace("\N{MINUS SIGN}", "-")) for text in column(page, 5)]
        assert shown == pytest.approx(expected.tolist(), abs=5e-5)
        expect(page.locator("th[aria-sort]")).to_have_attribute("aria-sort", order)
    page.get_by_role("button", name="Columns", exact=True).click()
    assert column(page, 1) == sorted(result.pairs["a"] + " and " + result.pairs["b"])[:12]


@pytest.mark.slow
def test_any_class_can_be_chosen_and_thin_cells_are_marked(visit):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"a": rng.choice(64, 2600), "b": rng.choice(2, 2600), "y": rng.choice(list("pqr"), 2600)}
    )
    page = visit(render(from_frame(frame, "y")))
    page.locator("#pair-table tbody tr").click()
    for label in "pr":
        page.get_by_label("Class").select_option(label)
        groups = (frame["y"] == label).groupby([frame["a"], frame["b"]])
        shown = [float(text[:-1]) for text in cells(page, "observed")]
        assert shown == pytest.approx((100 * groups.mean()).tolist(), abs=0.51)
    assert page.locator("#observed .thin").count() == (groups.size() < 20).sum() > 0


@pytest.mark.slow
def test_a_junction_shows_its_triple(visit):
    parity = np.indices((2, 2, 2)).sum(axis=0) % 2
    counts = np.stack([90.0 - 80 * parity, 10.0 + 80 * parity], axis=-1)
    findings = from_gains(
        {}, dict.fromkeys("abc", 0.0), triples=triples((*"abc", 0.5, 1e-9)), triples_scanned=1
    )

    def tables(tuples):
        return [
            Crosstab(names, (["0", "1"],) * len(names), counts[(0,) * (3 - len(names))]) for names in tuples
        ]

    page = visit(render(replace(findings, tables=tables)))
    figure(page, "tell more together").locator("[data-columns*=','] use").click()
    expect_pair(page, "a, b and c")
    assert cells(page, "observed") == ["10%", "90%", "90%", "10%", "90%", "10%", "10%", "90%"]
    assert cells(page, "expected") == ["50%"] * 8
    expect(page.locator("#diagram")).to_be_hidden()


def test_odd_names_stay_text_and_fit_a_narrow_screen(visit):
    names = [*AWKWARD_NAMES, "</script><!--<script>", "x" * 400]
    page = visit(render(random_findings(names, target="<img src=x onerror=alert(1)>")))
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.get_by_role("searchbox").fill("alert <!--")
    page.locator("#pair-table .pair").click()
    expect_pair(page, "<script>alert(1)</script> and </script><!--<script>")
    assert page.locator("dialog").evaluate("dialog => dialog.scrollWidth <= dialog.clientWidth")
    assert not page.locator("img").count()


@pytest.mark.slow
def test_figures_follow_a_dark_screen_and_print_light(visit, html):
    page = visit(html)
    label = figure(page, "tell more together").locator("text", has_text="left")
    page.emulate_media(color_scheme="dark")
    expect(label).to_have_css("fill", "rgb(230, 234, 238)")
    page.emulate_media(media="print")
    expect(label).to_have_css("fill", "rgb(28, 33, 40)")
    expect(page.get_by_role("searchbox")).to_be_hidden()


@pytest.mark.slow
def test_the_notebook_view_works_in_its_frame(visit, result):
    page = visit("<!DOCTYPE html><meta charset=utf-8>" + notebook_view(result._findings))
    report = page.frame_locator("iframe")
    report.get_by_role("link", name="Pairs").click()
    report.get_by_role("button", name="left and right").click()
    expect_pair(report, "left and right")


@pytest.mark.slow
def test_a_findings_picture_stands_beside_it_and_fits_a_phone_and_paper(visit, html):
    page = visit(html)
    picture = page.get_by_role("img", name="by right and left").or_(
        page.get_by_role("img", name="by left and right")
    )
    sentence = page.locator("#findings .sentence")
    expect(picture).to_be_in_viewport(ratio=1)
    for media, width, is_beside in (("screen", 1280, True), ("screen", 360, False), ("print", 700, True)):
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 900})
        box, words = picture.bounding_box(), sentence.bounding_box()
        assert (box["x"] >= words["x"] + words["width"]) == is_beside
        assert 0 <= box["x"] < box["x"] + box["width"] <= width
        assert picture.locator("text", has_text="left").bounding_box()["height"] >= 9


@pytest.mark.slow
def test_warnings_and_names_unfold_by_keyboard(visit):
    names = [f"c{at}" for at in range(19)]
    warnings = pd.DataFrame(
        {"kind": "pooled", "columns": [(name,) for name in names[:3]], "message": list("XYZ")}
    )
    skipped = pd.DataFrame({"name": names, "reason": "constant"})
    page = visit(render(from_gains({}, {"a": 0.1}, warnings=warnings, skipped=skipped)))
    lines = page.locator("#findings .warnings > li")
    expect(lines).to_have_count(2)
    page.get_by_role("link", name="Interactions").press("Enter")
    for line, folded, unfolded in (
        (lines.first, "2 more of this kind, about c1, c2", "Z"),
        (lines.last, "c7 and 11 more", "c7, c8"),
    ):
        assert folded in line.inner_text()
        assert unfolded not in line.inner_text()
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        assert unfolded in line.inner_text()
    assert "c18 (constant)" in lines.last.inner_text()


@pytest.mark.slow
def test_the_keyboard_reaches_the_dendrogram(visit, html):
    page = visit(html)
    figure(page, "tell more together").get_by_role("button").focus()
    for key in ("Tab", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    assert page.get_by_role("searchbox").input_value() in ("size", "copy")
    assert len(column(page, 1)) == 6


@pytest.mark.slow
def test_a_click_on_the_thickest_edge_opens_it_among_many(visit):
    gains = {pair: 0.01 + 0.3 * (pair == ("a", "b")) for pair in combinations("abcdefgh", 2)}
    page = visit(render(from_gains(gains, dict.fromkeys("abcdefgh", 0.01))))
    edge = figure(page, "tell more together").get_by_role("button", name="a with b").locator("path").first
    edge.scroll_into_view_if_needed()
    for share in np.linspace(0.25, 0.75, 7):
        x, y = edge.evaluate(
            """(line, share) => {
                const point = line.getPointAtLength(share * line.getTotalLength());
                const { x, y } = point.matrixTransform(line.getScreenCTM());
                return [x, y];
            }""",
            share,
        )
        page.mouse.click(x, y)
        expect_pair(page, "a and b")
        page.keyboard.press("Escape")


@pytest.mark.slow
def test_a_pair_is_found_as_it_is_written_and_paper_names_the_filter(visit, html):
    page = visit(html)
    page.get_by_role("searchbox").fill("hum and left")
    assert column(page, 1) == ["left and hum"]
    note = page.get_by_text("This list is filtered: columns that match “hum and left”.")
    expect(note).to_be_hidden()
    page.emulate_media(media="print")
    expect(note).to_be_visible()


@pytest.fixture(scope="module")
def large_pair():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"a": rng.choice(40, 3000), "b": rng.choice(10, 3000), "y": rng.choice(list("pq"), 3000)}
    )
    frame["a"] = "A level with a long name, no. " + frame["a"].astype(str)
    return render(from_frame(frame, "y"))


@pytest.mark.slow
def test_a_tall_pair_prints_from_its_top(visit, large_pair):
    page = visit(large_pair)
    page.locator("#pair-table tbody tr").click()
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 700, "height": 600})
    assert page.locator("dialog").bounding_box()["height"] > 900
    assert page.locator("dialog").evaluate("dialog => dialog.getBoundingClientRect().top + scrollY") == 0


@pytest.mark.slow
def test_grids_stay_side_by_side_and_levels_stay_whole_on_a_phone(visit, large_pair):
    page = visit(large_pair)
    page.set_viewport_size({"width": 900, "height": 700})
    page.locator("#pair-table tbody tr").click()
    assert page.locator("#observed").bounding_box()["y"] == page.locator("#expected").bounding_box()["y"]
    page.set_viewport_size({"width": 360, "height": 700})
    labels = page.locator("#observed tbody th bdi")
    assert labels.evaluate_all("all => all.filter((one) => one.scrollWidth <= one.clientWidth).length") == 40


@pytest.mark.slow
def test_a_models_page_fits_a_phone_and_its_tables_open_by_keyboard_and_on_paper(visit, frame, tmp_path):
    InteractionClassifier().fit(frame[["left", "right", "size"]], frame["y"]).to_html(tmp_path / "model.html")
    page = visit((tmp_path / "model.html").read_text(encoding="utf-8"))
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    plots = page.locator("#plots .scrolls")
    assert plots.evaluate_all("all => all.map((one) => one.scrollWidth <= one.clientWidth)") == [True] * 4
    expect(page.get_by_role("cell", name="joint term")).to_be_visible()
    page.get_by_role("link", name="By hand").press("Enter")
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".look-up:visible")).to_have_count(2)
    page.pdf()
    expect(page.locator(".look-up:visible")).to_have_count(5)

import io
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text
from plots.handmade import AWKWARD_NAMES, from_frame, from_gains, random_findings

from interplay._errors import InputError
from interplay._plots import plot_dendrogram, plot_graph, plot_matrix, plot_pair
from interplay._plots.graph import draw_graph
from interplay._plots.sheet import missing_glyphs_allowed
from interplay._plots.text import shortened

PLOTS = {
    "dendrogram": plot_dendrogram,
    "graph": lambda findings, **options: plot_graph(findings, cutoff=0, **options),
    "matrix": plot_matrix,
    "pair": lambda findings, **options: plot_pair(findings, *findings.columns["name"][:2], **options),
}


def texts(figure):
    return [text.get_text() for text in figure.findobj(Text) if text.get_visible() and text.get_text()]


def noise(names, levels, classes, target="y"):
    rng = np.random.default_rng(0)
    columns = {name: rng.choice(levels, 600) for name in names}
    return from_frame(pd.DataFrame({**columns, target: rng.choice(classes, 600)}), target)


@pytest.fixture(scope="module")
def dollars():
    return noise(["$a_{$", "$\\b$", "c"], ["$1_{ to $2", "x"], ["$\\no$", "_yes", "maybe"], target="$y_{$")


@pytest.mark.parametrize("plot", PLOTS)
@pytest.mark.parametrize("kind", ["png", "pdf"])
def test_dollar_signs_stay_text(plot, kind, dollars):
    figure = PLOTS[plot](dollars)
    figure.savefig(io.BytesIO(), format=kind)  # Read as mathematics, these names would not parse.
    assert {"$a_{$", "$\\b$"} <= set(texts(figure))


@pytest.mark.parametrize("plot", PLOTS)
def test_given_axes_are_drawn_on_and_their_figure_is_left_alone(plot, dollars):
    figure = Figure(figsize=(7, 3))
    ax, other = figure.subfigures(1, 2)[0].subplots(1, 2)
    assert PLOTS[plot](dollars, ax=ax) is figure
    assert ax.has_data()
    assert not other.has_data()
    assert tuple(figure.get_size_inches()) == (7, 3)
    assert not figure.texts


@pytest.mark.parametrize("plot", ["dendrogram", "graph", "matrix"])
@pytest.mark.parametrize("names", [AWKWARD_NAMES, [f"pos{i:+}" for i in range(-30, 30)]], ids=["odd", "60"])
def test_names_neither_overlap_nor_leave_the_figure(plot, names):
    figure = PLOTS[plot](random_findings(names))
    (ax,) = figure.axes
    with missing_glyphs_allowed():
        figure.draw_without_rendering()
        labels = (
            ax.texts if plot == "graph" else ax.get_yticklabels() + ax.get_xticklabels() * (plot == "matrix")
        )
        boxes = [label.get_window_extent() for label in labels]
    assert len(boxes) > 10
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
    assert not any(one.padded(-0.5).overlaps(other.padded(-0.5)) for one, other in combinations(boxes, 2))


@pytest.mark.parametrize("plot", ["dendrogram", "matrix"])
def test_redundant_columns_lie_side_by_side(plot):
    findings = from_gains({("a", "c"): -0.1, ("b", "d"): -0.2}, {"a": 0.1, "b": 0.2, "c": 0.15, "d": 0.3})
    assert [label.get_text() for label in PLOTS[plot](findings).axes[0].get_yticklabels()] == list("dbca")


def test_matrix_cells_hold_the_supported_gains_of_their_labels():
    findings = random_findings("abcde", tested={"ab": {"kind": "none"}, "ac": {"adjusted_gain": 0.5}})
    (ax,) = plot_matrix(findings).axes
    order = [label.get_text() for label in ax.get_yticklabels()]
    cells = ax.collections[0].get_array()
    for pair in findings.pairs.itertuples():
        expected = 0 if pair.kind == "none" else pair.adjusted_gain
        assert cells[order.index(pair.a), order.index(pair.b)] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("cutoff", "edges"),
    [(None, ["bc", "de"]), ("knee", ["ab"]), (0.015, ["ab", "bc"]), (0, ["ab", "bc", "de"]), (1, [])],
)
def test_the_cutoff_chooses_the_edges(cutoff, edges):
    gains = {("a", "b"): 0.4, ("b", "c"): 0.02, ("d", "e"): 0.01, ("a", "e"): -0.5}
    findings = from_gains(gains, dict.fromkeys("abcde", 0.5), tested={"ab": {"kind": "none"}})
    marks = draw_graph(findings, cutoff=cutoff).marks.values()
    assert sorted({"".join(mark.columns) for mark in marks if len(mark.columns) == 2}) == edges


@pytest.mark.parametrize("plot", ["dendrogram", "graph", "matrix"])
def test_a_single_column_gets_a_sentence(plot):
    figure = PLOTS[plot](from_gains({}, {"a": 0.1}))
    assert figure._repr_png_().startswith(b"\x89PNG")
    (sentence,) = figure.axes[0].texts
    assert "two columns" in sentence.get_text() or "no pairs" in sentence.get_text()


def test_edges_give_the_adjusted_gain_unless_a_cutoff_is_given():
    findings = from_gains({("a", "b"): 0.4}, {"a": 0.1, "b": 0.1}, tested={"ab": {"adjusted_gain": 0.3}})
    assert {"0.3000", "0.4000"} & set(texts(plot_graph(findings))) == {"0.3000"}
    assert {"0.3000", "0.4000"} & set(texts(plot_graph(findings, cutoff="knee"))) == {"0.4000"}


@pytest.mark.parametrize("plot", [plot_dendrogram, plot_graph, plot_matrix])
def test_a_figure_says_when_nothing_is_supported(plot):
    gains = {("a", "b"): 0.1, ("b", "c"): -0.1}
    for tested in (None, {pair: {"kind": "none"} for pair in gains}):
        figure = plot(from_gains(gains, dict.fromkeys("abc", 0.2), tested=tested))
        assert any(text.startswith("Nothing found") for text in texts(figure)) == bool(tested)


def test_pair_cells_give_the_rate_of_the_rarer_class():
    rows = (
        [("p", "u", "bad")] * 1
        + [("p", "u", "good")] * 3
        + [("q", "u", "good")] * 5
        + [("q", "v", "bad")] * 2
    )
    figure = plot_pair(from_frame(pd.DataFrame(rows, columns=["a", "b", "y"]), "y"), "a", "b")
    cells = {}
    for text in figure.axes[0].texts:
        cells.setdefault(tuple(np.round(text.get_position())), []).append(text.get_text())
    assert cells == {(0, 0): ["25%", "of 4"], (0, 1): ["0%", "of 5"], (1, 1): ["100%", "of 2"]}
    assert "share of bad" in figure.get_suptitle()


def test_a_pair_with_many_classes_and_levels_says_what_it_leaves_out():
    findings = noise("ab", [f"level {i}" for i in range(25)], [f"class {i}" for i in range(19)])
    figure = plot_pair(findings, "a", "b")
    assert len(figure.axes[0].get_yticklabels()) == 20
    assert "20 commonest levels" in figure.get_supxlabel()
    assert "other classes" in texts(figure)


def test_shortened_names_stay_apart():
    names = [
        f"a very long question that opens alike, {topic}, and closes alike too" for topic in ("cost", "time")
    ]
    cost, time, short = shortened([*names, "age"], 30)
    assert "cost" in cost
    assert "time" in time
    assert short == "age"
    assert len(cost) <= 32


@pytest.mark.parametrize(
    ("plot", "options"),
    [
        (plot_graph, {"cutoff": "elbow"}),
        (plot_graph, {"cutoff": -0.1}),
        (plot_dendrogram, {"linkage": "nearest"}),
        (plot_matrix, {"ax": Figure().subplots(2)}),
    ],
)
def test_a_bad_option_is_named(plot, options):
    with pytest.raises(InputError, match=next(iter(options))):
        plot(random_findings("abc"), **options)

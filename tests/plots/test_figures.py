import io
import math
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text
from plots.handmade import AWKWARD_NAMES, from_counts, from_frame, from_gains, random_findings, triples

from interplay._errors import InputError
from interplay._render.figures.column_map import draw_map
from interplay._render.figures.dendrogram import draw_dendrogram
from interplay._render.figures.graph import draw_graph
from interplay._render.figures.matrix import draw_matrix
from interplay._render.figures.pair import draw_pair
from interplay._render.figures.sheet import missing_glyphs_allowed
from interplay._render.figures.text import shortened


def captioned(draw):
    return lambda *given, **options: draw(*given, **options).captioned()


plot_dendrogram, plot_graph, plot_map, plot_matrix, plot_pair = map(
    captioned, (draw_dendrogram, draw_graph, draw_map, draw_matrix, draw_pair)
)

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


@pytest.mark.thinned(3)
@pytest.mark.parametrize("plot", PLOTS)
@pytest.mark.parametrize("kind", ["png", "pdf", "svg"])
def test_dollar_signs_stay_text(plot, kind, dollars):
    figure = PLOTS[plot](dollars)
    saved = io.BytesIO()
    figure.savefig(saved, format=kind)  # Read as mathematics, these names would not parse.
    assert kind.encode() in saved.getvalue()[:200].lower()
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


@pytest.mark.thinned(3)
@pytest.mark.parametrize("plot", ["dendrogram", "graph", "map", "matrix"])
@pytest.mark.parametrize("names", [AWKWARD_NAMES, [f"pos{i:+}" for i in range(-30, 30)]], ids=["odd", "60"])
def test_names_neither_overlap_nor_leave_the_figure(plot, names):
    figure = (PLOTS | {"map": plot_map})[plot](random_findings(names))
    (ax,) = figure.axes
    with missing_glyphs_allowed():
        figure.draw_without_rendering()
        labels = ax.texts or ax.get_yticklabels() + ax.get_xticklabels() * (plot == "matrix")
        boxes = [label.get_window_extent() for label in labels]
    assert len(boxes) > 10
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
    assert not any(one.padded(-0.5).overlaps(other.padded(-0.5)) for one, other in combinations(boxes, 2))


@pytest.mark.parametrize("plot", ["dendrogram", "matrix"])
def test_redundant_columns_lie_side_by_side(plot):
    findings = from_gains({("a", "c"): -0.1, ("b", "d"): -0.2}, {"a": 0.1, "b": 0.2, "c": 0.15, "d": 0.3})
    assert [label.get_text() for label in PLOTS[plot](findings).axes[0].get_yticklabels()] == list("dbca")


def test_the_map_restores_points_that_lie_in_a_plane():
    points = dict(zip("abcde", [(0, 0), (0.7, 0), (2, 1), (0, 2), (2.5, 2)], strict=True))
    wanted = {(a, b): math.dist(points[a], points[b]) * math.log(2) / 0.7 for a, b in combinations(points, 2)}
    gains = {pair: -0.4 / math.exp(distance) for pair, distance in wanted.items()}
    sheet = draw_map(from_gains(gains, dict.fromkeys("abcdez", 0.3)))
    dots = {
        sheet.marks[dot.get_gid()].columns[0]: dot.get_xydata()[0] for dot in sheet.ax.lines if dot.get_gid()
    }
    scales = [math.dist(dots[a], dots[b]) / distance for (a, b), distance in wanted.items()]
    assert scales == pytest.approx([scales[0]] * 10, rel=0.01)
    assert "distorts them by 0%" in sheet.caption
    assert sheet.caption.endswith("with no redundancy: z.")


@pytest.mark.parametrize(("gain", "shown"), [(-0.1, "$a_{$"), (0.1, "Nothing found")])
def test_the_map_of_two_columns_is_drawn_on_given_axes(gain, shown):
    ax = Figure().subplots()
    figure = plot_map(from_gains({("$a_{$", "b"): gain}, {"$a_{$": 0.2, "b": 0.2}), ax=ax)
    figure.draw_without_rendering()
    assert ax.texts[0].get_text().startswith(shown)


def test_matrix_cells_hold_the_supported_gains_of_their_labels():
    tested = {"ab": {"kind": "none", "nonadditive_q": 0.01}, "ac": {"adjusted_gain": 0.5}}
    findings = random_findings("abcde", tested=tested)
    (ax,) = plot_matrix(findings).axes
    order = [label.get_text() for label in ax.get_yticklabels()]
    (shapes,) = (collection for collection in ax.collections if collection.get_array() is not None)
    centres = [tuple(path.vertices[:4].mean(axis=0).round()) for path in shapes.get_paths()]
    cells = dict(zip(centres, shapes.get_array(), strict=True))
    for pair in findings.pairs.itertuples():
        expected = 0 if pair.kind == "none" else pair.adjusted_gain
        assert cells.get((order.index(pair.a), order.index(pair.b)), 0) == pytest.approx(expected)
    dotted = {order[int(x)] + order[int(y)] for x, y in ax.lines[-1].get_xydata()}
    assert dotted == {"ab", "ba"}


@pytest.mark.parametrize("draw", [draw_dendrogram, draw_matrix])
def test_a_limit_keeps_the_strongest_columns_and_says_so(draw):
    gains = {("a", "f"): -0.3, ("c", "e"): -0.2, ("b", "d"): -0.01}
    sheet = draw(from_gains(gains, dict.fromkeys("abcdefg", 0.4)), most=4)
    assert [label.get_text() for label in sheet.ax.get_yticklabels()] == list("afce")
    assert "the 4 columns with the strongest findings, of 7" in sheet.caption


def test_a_supported_triple_is_a_junction_joined_to_its_columns():
    found = triples(("a", "b", "c", 0.2, 0.001), ("b", "c", "d", 0.3, 0.2))
    findings = from_gains({("a", "e"): 0.1}, dict.fromkeys("abcde", 0.1), triples=found)
    sheet = draw_graph(findings)
    drawn = {}
    for line in sheet.ax.lines:
        points = {tuple(point) for point in line.get_xydata() if not np.isnan(point).any()}
        drawn.setdefault("".join(sheet.marks[line.get_gid()].columns), []).append(points)
    assert set(drawn) == {"a", "b", "c", "e", "ae", "abc"}
    spokes, junction = drawn["abc"]
    assert spokes == junction.union(*(drawn[name][0] for name in "abc"))
    assert len(spokes) == 4
    assert all(len(mark.columns) < 3 for mark in draw_graph(findings, cutoff=0).marks.values())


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


def percentages(figure):
    """The rates in the cells, line by line across both grids."""
    cells = [text for text in figure.axes[0].texts if text.get_text().endswith("%")]
    cells.sort(key=lambda text: (round(text.get_position()[1] / 27), text.get_position()[0]))
    return [text.get_text() for text in cells]


def test_a_pair_shows_the_rarer_class_beside_main_effects_and_the_diagram():
    # Each level has 25% bad, so main effects give 25% everywhere.
    bad = {"pu": 10, "pv": 40, "qu": 40, "qv": 10}
    cells = {
        (*at, label): n for at, count in bad.items() for label, n in (("bad", count), ("ok", 100 - count))
    }
    findings = from_frame(from_counts(cells), "y")
    figure = plot_pair(findings, "a", "b")
    assert percentages(figure) == ["10%", "40%", "25%", "25%", "40%", "10%", "25%", "25%"]
    assert texts(figure).count("of 100") == 4
    assert "share of bad" in figure.get_suptitle()
    assert f"{findings.pairs['gain'][0]:+.4f}" in texts(figure)
    assert percentages(plot_pair(findings, "a", "b", target_class="ok"))[:3] == ["90%", "60%", "75%"]
    with pytest.raises(InputError, match=r"'good' is not a class.*'bad', 'ok'"):
        plot_pair(findings, "a", "b", target_class="good")


def test_thin_cells_are_outlined_and_empty_ones_left_blank():
    cells = {("p", "u", "no"): 30, ("p", "v", "yes"): 20, ("q", "v", "no"): 19}
    shaded, dashed, *_ = plot_pair(from_frame(from_counts(cells), "y"), "a", "b").axes[0].collections
    assert (len(shaded.get_paths()), len(dashed.get_paths())) == (2, 1)


def test_a_pair_with_many_classes_and_levels_fits_and_says_what_it_leaves_out():
    findings = noise("ab", [f"level {i}" for i in range(70)], [f"class {i}" for i in range(19)])
    figure = plot_pair(findings, "a", "b")
    figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in figure.axes[0].texts]
    assert sum(text.startswith("level") for text in texts(figure)) == 3 * 64
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
    assert not any(one.padded(-1).overlaps(other.padded(-1)) for one, other in combinations(boxes, 2))
    assert "64 commonest levels" in " ".join(figure.get_supxlabel().split())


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


def test_a_tree_does_not_pass_a_synergy_off_as_shared_information():
    findings = from_gains({("a", "b"): -0.1, ("c", "d"): 0.2}, dict.fromkeys("abcd", 0.2))
    joins = {line.get_xdata()[1] for line in draw_dendrogram(findings).ax.lines if len(line.get_xdata()) == 4}
    assert sorted(joins)[:2] == pytest.approx([10, 1000])
    assert "A synergy shares nothing" in draw_dendrogram(findings, cutoff=0.001).caption


def test_names_that_differ_in_two_places_stay_apart():
    names = [f"{'a' * 30} {one} {'b' * 40} {other} {'c' * 30}" for one in "xy" for other in "uv"]
    assert len(set(shortened(names, 20))) == 4

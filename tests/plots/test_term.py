import io

import numpy as np
import pandas as pd
import pytest
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.text import Text

from interplay import InputError, InteractionClassifier, InteractionRegressor
from interplay._render.figures.term import draw_term

PRICE = "$a_{$ <b>"
LONG = "the answer to a question that goes on for a good deal longer than any axis"
JOINT = [(PRICE, "flag"), ("age", "depot"), (LONG, PRICE, "flag"), (LONG, "age", PRICE, "flag")]


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            LONG: rng.choice([LONG + " a", LONG + " b"], 500),
            "age": np.where(rng.random(500) < 0.1, np.nan, rng.uniform(0, 90, 500)),
            PRICE: rng.choice(["$1_{ to $2", "</svg>"], 500),
            "flag": rng.random(500) < 0.5,
            "depot": [f"d{n}" for n in rng.integers(0, 40, 500)],
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 300, 500), "D"),
        }
    )
    return X, 2 * (X.flag ^ (X[PRICE] == "</svg>")) + X.flag + X.age.fillna(0) / 45 + rng.normal(size=500)


@pytest.fixture(scope="module")
def regressor(data):
    return InteractionRegressor(force=JOINT, max_terms=4).fit(*data)


@pytest.fixture(scope="module")
def classifier(data):
    X, score = data
    labels = np.take(["$\\no$", "_yes", "<maybe>"], np.digitize(score, [2, 3]))
    return InteractionClassifier(force=JOINT, max_terms=4).fit(X, labels)


def texts(figure):
    return {text.get_text() for text in figure.findobj(Text) if text.get_visible()}


@pytest.mark.thinned(3)
@pytest.mark.parametrize("term", ["age", "depot", "day", PRICE, *JOINT], ids=lambda term: str(term)[-24:])
def test_everything_is_inside_the_figure(classifier, term):
    figure = classifier.plot_term(term)
    figure.savefig(io.BytesIO())  # Read as mathematics, these names would not parse.
    drawn, (width, height) = figure.get_tightbbox(), figure.get_size_inches()
    assert min(drawn.x0, drawn.y0, width - drawn.x1, height - drawn.y1) > -0.02
    assert all(any(label in text for text in texts(figure)) for label in classifier.classes_)


def test_a_pair_shows_its_table(regressor):
    (ax,) = regressor.plot_term("flag", PRICE).axes
    table = regressor.term_table(PRICE, "flag")["value"].unstack()
    assert [label.get_text() for label in ax.get_yticklabels()] == table.index.tolist()
    assert [label.get_text() for label in ax.get_xticklabels()] == table.columns.tolist()
    np.testing.assert_array_equal(ax.collections[0].get_array(), table)


def test_each_dot_stands_at_its_levels_value(regressor):
    (ax,) = regressor.plot_term("depot").axes
    levels = [label.get_text() for label in ax.get_yticklabels()]
    assert len(levels) == 30
    np.testing.assert_array_equal(ax.lines[0].get_xdata(), regressor.term_table("depot")["value"][levels])
    assert "Only the 30 levels" in " ".join(texts(ax.figure)).replace("\n", " ")


def test_a_curve_has_its_gap_apart_and_days_have_no_hours(regressor):
    (ax,) = regressor.plot_term("age").axes
    drawn = [*ax.lines[0].get_ydata(), *ax.lines[1].get_ydata()]
    assert drawn == regressor.term_table("age").query("rows > 0")["value"].tolist()
    assert ax.get_xticklabels()[-1].get_text() == "(missing)"
    assert {len(label.get_text()) for label in regressor.plot_term("day").axes[0].get_xticklabels()} == {10}


@pytest.mark.parametrize("bins", ["auto", 200])
def test_a_line_is_drawn_straight_above_its_rows(bins):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"area": rng.exponential(100, 4000)})
    y = pd.Series(3e4 * X["area"] + rng.normal(0, 1e4, 4000), name="price")
    (ax,) = InteractionRegressor(bins=bins).fit(X, y).plot_term("area").axes
    density = ax.patches[-1].get_data()
    if bins == "auto":
        middles, values = ax.lines[0].get_data()
    else:
        values, edges, _ = ax.patches[1].get_data()
        middles = (edges[1:] + edges[:-1]) / 2
    assert np.corrcoef(middles[:-1], values[:-1])[0, 1] > 0.995
    assert np.corrcoef(np.exp(-density.edges[3:] / 100), density.values[2:])[0, 1] > 0.98
    assert ax.get_ylabel() == "effect on the mean of price"
    assert "5,000,000" in [label.get_text() for label in ax.get_yticklabels()]


def test_given_axes_are_drawn_on(regressor):
    figure = Figure(figsize=(7, 3))
    ax, other = figure.subplots(1, 2)
    assert regressor.plot_term(JOINT[2], ax=ax) is figure
    assert (ax.has_data(), other.has_data(), tuple(figure.get_size_inches())) == (True, False, (7, 3))
    with pytest.raises(InputError, match="no term over"):
        regressor.plot_term("day", "age")


def test_a_page_can_hold_the_drawing(regressor):
    sheet, drawing = draw_term(regressor._term_view(JOINT[0])), io.StringIO()
    with rc_context({"svg.fonttype": "none"}):
        sheet.figure.savefig(drawing, format="svg")
    svg = drawing.getvalue()
    assert sheet.title.startswith(PRICE)
    assert svg.count("</svg>") == 1
    assert "&lt;/svg&gt;" in svg
    assert "<image" not in svg

"""The adjusted means behind `plot_interaction`, and the sentences beside them, against statsmodels."""

import io
import re

import numpy as np
import pandas as pd
import patsy
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from matplotlib.figure import Figure
from matplotlib.text import Text

from interplay import InputError, analyze

ROWS = 3000
LOG = sm.families.links.Log()
FAMILIES = {
    "gaussian": sm.families.Gaussian(),
    "binomial": sm.families.Binomial(),
    "poisson": sm.families.Poisson(),
    "gamma": sm.families.Gamma(LOG),
    "tweedie": sm.families.Tweedie(LOG, var_power=1.5),
}


def simulated(family, strength=0.8):
    """`c` follows `a`, so that raw means are not the adjusted ones. Noise is uneven, and shared in fives."""
    rng = np.random.default_rng(0)
    person = np.arange(ROWS) // 5
    a, b = rng.choice(list("pqr"), ROWS // 5)[person], rng.choice(list("uv"), ROWS)
    c = np.where(rng.random(ROWS) < 0.3 + 0.4 * (a == "p"), "yes", "no")
    score = strength * ((a == "q") & (b == "v")) + 0.7 * (c == "yes") - 0.4 * (a == "r")
    score += rng.normal(0, 0.3, ROWS // 5)[person]
    years = rng.uniform(0.5, 2, ROWS)
    y = {
        "gaussian": 100 + 20 * score + rng.normal(0, np.where(a == "p", 30, 8)),
        "binomial": 1 * (rng.logistic(size=ROWS) < 2 * score - 1),
        "multinomial": np.digitize(2 * score + rng.logistic(size=ROWS), [0, 1.5]),
        "poisson": rng.poisson(years * np.exp(score)),
        "gamma": rng.gamma(3, np.exp(score)),
        "tweedie": rng.gamma(rng.poisson(np.exp(score)), 2),
    }[family]
    return pd.DataFrame({"a": a, "b": b, "c": c, "y": y}), person, years, rng.uniform(0.3, 3, ROWS)


def profile_of(result, a="a", b="b", label=None):
    return result._findings.profiles.of_pair(a, b, label)


def expect_the_means_of(fit, frame, profile, weights=None, *, or_wider=False):
    rows = [
        np.average(patsy.dmatrix(fit.model.data.design_info, frame.assign(a=a, b=b)), axis=0, weights=weights)
        for b in profile.groups
        for a in profile.levels
    ]
    test, link = fit.t_test(np.array(rows)), fit.family.link
    assert profile.means.shape == (2, 3)
    np.testing.assert_allclose(link(profile.means.ravel()), test.effect, atol=0.05 * test.sd.min())
    widths = (link(profile.high) - link(profile.low)).ravel() / (3.92 * test.sd)
    np.testing.assert_allclose(widths.min() if or_wider else widths, 1, rtol=0.06)


def glm(frame, family, **options):
    design = patsy.dmatrix("a * b + c", frame)
    model = sm.GLM(frame["y"].to_numpy(float), np.asarray(design), FAMILIES[family], **options)
    model.data.design_info = design.design_info
    return model


@pytest.mark.thinned(3)
@pytest.mark.parametrize("strength", [0.8, 0], ids=["a finding", "no finding"])
@pytest.mark.parametrize("family", FAMILIES)
def test_means_and_intervals_are_the_sandwichs(family, strength):
    frame, _, years, _ = simulated(family, strength)
    known = {"exposure": years} if family == "poisson" else {}
    result = analyze(frame, "y", family=family, alpha=0.001, **known)
    assert (result.interactions["q"] <= 0.001).sum() == bool(strength)
    expect_the_means_of(glm(frame, family, **known).fit(cov_type="HC0"), frame, profile_of(result))


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_clusters_widen_the_intervals(family):
    """As in the test, a variance is never under that of clusters which are all alike."""
    frame, person, _, _ = simulated(family)
    profile = profile_of(analyze(frame, "y", family=family, cluster_by=person, alpha=0.001))
    expect_the_means_of(
        glm(frame, family).fit(cov_type="cluster", cov_kwds={"groups": person}), frame, profile, or_wider=True
    )


def test_sampling_weights_of_any_scale():
    frame, _, _, weights = simulated("gaussian")
    fit = glm(frame, "gaussian", var_weights=weights).fit(cov_type="HC0")
    expect_the_means_of(fit, frame, profile_of(analyze(frame, "y", weight=1e3 * weights)), weights)


def test_frequencies_equal_repeated_rows():
    frame = simulated("binomial")[0]
    counted = profile_of(analyze(frame.value_counts().reset_index(), "y", frequency="count", alpha=0.001))
    expect_the_means_of(glm(frame, "binomial").fit(), frame, counted)
    np.testing.assert_array_equal(counted.rows, pd.crosstab(frame["b"], frame["a"]))


@pytest.mark.parametrize(("family", "label"), [("multinomial", 0), ("multinomial", 2), ("binomial", 0)])
def test_any_class_is_drawn_against_the_rest(family, label):
    frame = simulated(family)[0]
    profile = profile_of(analyze(frame, "y", family=family, alpha=0.001), label=label)
    assert profile.measure == f"chance that y is {label}"
    expect_the_means_of(glm(frame.assign(y=frame["y"] == label), "binomial").fit(), frame, profile)


def test_a_prediction_is_held_at_its_average():
    frame = simulated("gaussian")[0]
    known = 100 + np.random.default_rng(1).normal(0, 9, ROWS)
    result = analyze(frame.assign(y=frame["y"] + known - 100), "y", prediction=known, family="gaussian")
    fit = glm(frame.assign(y=frame["y"] + known.mean() - 100), "gaussian").fit(cov_type="HC0")
    expect_the_means_of(fit, frame, profile_of(result))


@pytest.fixture(scope="module")
def slopes():
    rng = np.random.default_rng(0)
    group = rng.choice(["$low_{", "_high"], ROWS)
    x = rng.lognormal(3, 0.5, ROWS) * np.where(group == "_high", 2, 1)
    frame = pd.DataFrame({"x": x, "group": group, "z": x / 20 + rng.normal(size=ROWS)})
    frame["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 300, ROWS), "D")
    frame["gappy"] = np.where(rng.random(ROWS) < 0.2, np.nan, rng.normal(size=ROWS))
    frame["y"] = x * np.where(group == "_high", 3, 1) + 10 * frame["z"] + rng.normal(0, 10, ROWS)
    return frame, analyze(frame, "y", alpha=0.001)


def test_lines_follow_the_truth_and_stop_short_of_each_groups_tails(slopes):
    frame, result = slopes
    profile = profile_of(result, "group", "x")
    assert (profile.across, profile.groups) == ("x", ["$low_{", "_high"])
    truth = np.outer([1, 3], profile.positions) + 10 * frame["z"].mean()
    shown = ~np.isnan(profile.means)
    assert ((profile.low <= truth) & (truth <= profile.high))[shown].mean() > 0.85
    assert np.median((profile.high - profile.low)[shown]) < 8
    for group, own in zip(profile.groups, shown, strict=True):
        values = frame["x"][frame["group"] == group]
        assert values.quantile(0.9) < profile.positions[own].max() < values.quantile(0.995)


def test_a_copy_of_a_column_is_not_held_still(slopes):
    frame = slopes[0].assign(name=slopes[0]["group"].str.upper() + "!")[["x", "group", "name", "z", "y"]]
    profile = profile_of(analyze(frame, "y", pairs=[("x", "group")]), "x", "group")
    assert profile.released == ["name"]
    np.testing.assert_allclose(profile.means, profile_of(slopes[1], "x", "group").means, atol=6)


@pytest.mark.parametrize("pair", [("x", "group"), ("day", "z"), ("gappy", "x"), ("group", "gappy")])
def test_everything_is_inside_the_figure(slopes, pair):
    figure = slopes[1].plot_interaction(*pair)
    figure.savefig(io.BytesIO())
    drawn, (width, height) = figure.get_tightbbox(), figure.get_size_inches()
    assert min(drawn.x0, drawn.y0, width - drawn.x1, height - drawn.y1) > -0.02
    texts = {text.get_text() for text in figure.findobj(Text)}
    assert {*pair, "mean of y", "rows"} <= texts
    assert ("(missing)" in texts) == ("gappy" in pair)
    assert any(text.startswith("2024-") for text in texts) == ("day" in pair)


def test_given_axes_get_the_means_and_bad_arguments_are_named(slopes):
    result, ax = slopes[1], Figure().subplots()
    assert result.plot_interaction("x", "group", ax=ax) is ax.figure
    means = profile_of(result, "x", "group").means[0]
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), means[~np.isnan(means)])
    for arguments, options, message in (
        (("x", "x"), {}, "two different"),
        (("x", "grop"), {}, "Did you mean 'group'"),
        (("x", "group"), {"target_class": 1}, "is for classes"),
    ):
        with pytest.raises(InputError, match=message):
            result.plot_interaction(*arguments, **options)


def test_groups_of_a_few_rows_are_not_drawn():
    frame = pd.DataFrame({"a": list("ppqq") * 3, "b": list("uv") * 6, "y": [0, 1, 1] * 4})
    figure = analyze(frame, "y").plot_interaction("a", "b")
    assert any("rows enough" in text.get_text() for text in figure.findobj(Text))


def test_a_sentence_keeps_its_size_beside_a_near_copy():
    """Both copies interact with `group`, in opposite ways that nearly cancel."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"group": rng.choice(list("uv"), ROWS), "x": rng.normal(size=ROWS)})
    frame["near"] = frame["x"] + rng.normal(0, 0.2, ROWS)
    frame["y"] = (frame["group"] == "v") * (6 * frame["x"] - 3 * frame["near"]) + rng.normal(size=ROWS)
    first = analyze(frame, "y").interactions.iloc[0]
    assert (first["a"], first["b"]) == ("group", "x")
    sizes = re.findall(r"([\d.]+) (higher|lower)", first["summary"])
    effects = [float(size) * (1 if way == "higher" else -1) for size, way in sizes]
    gap = smf.ols("y ~ group * x + near", frame).fit().params["group[T.v]:x"]
    assert abs(effects[0] - sum(effects[1:])) == pytest.approx(gap, rel=0.05)


def sizes_in(sentence):
    found = re.findall(r"([\d.e+-]+) (higher|lower)", sentence)
    return [float(size) * (1 if way == "higher" else -1) for size, way in found]


@pytest.mark.parametrize("seed", range(3))
def test_each_slope_is_that_of_a_regression_in_its_group(seed):
    """The slopes of a ratio are fifty times apart, so an error in the steep one would swamp the other."""
    a, b, c = np.random.default_rng(seed).lognormal(0, 1.5, (3, 2000))
    summary = analyze(pd.DataFrame({"a": a, "b": b, "c": c}), a / b).interactions["summary"][0]
    assert re.search(r"each unit more of a where b is up to 0\.[34]", summary)
    central = (a > np.quantile(a, 0.005)) & (a < np.quantile(a, 0.995))
    groups = central & (b < np.quantile(b, 0.25)), central & (b > np.quantile(b, 0.75))
    expected = [np.polyfit(a[own], (a / b)[own], 1)[0] for own in groups]
    assert sizes_in(summary) == pytest.approx(expected, rel=0.15, abs=0.12)


def test_a_slope_includes_the_bend_of_the_main_effect_in_its_group():
    rng = np.random.default_rng(0)
    group = rng.choice(["u", "v"], ROWS)
    x = rng.normal(size=ROWS) + (group == "v")
    y = x**2 + 2 * x * (group == "v") + rng.normal(size=ROWS)
    summary = analyze(pd.DataFrame({"x": x, "group": group}), y + x).interactions["summary"][0]
    central = (x > np.quantile(x, 0.005)) & (x < np.quantile(x, 0.995))
    expected = [np.polyfit(x[own], (y + x)[own], 1)[0] for own in (central & (group == one) for one in "vu")]
    assert sizes_in(summary) == pytest.approx(expected, abs=0.02)


@pytest.mark.thinned(3)
@pytest.mark.parametrize(
    ("unit", "wild", "rows", "step"),
    [
        (1, 999999, 80, "unit"),
        (1, 999999, 800, "unit"),
        (1, -1e308, 800, "unit"),
        (1e160, 0, 800, "1e+160"),
        (1e-200, 0, 800, "1e-200"),
    ],
)
def test_a_sentence_steps_by_what_most_rows_do(unit, wild, rows, step, tmp_path):
    rng = np.random.default_rng(0)
    x, group = rng.normal(0, 2, rows), rng.choice(["u", "v"], rows)
    y = x * np.where(group == "v", 3, 1) + rng.normal(0, 0.3, rows)
    frame = pd.DataFrame({"x": np.append(wild, x[1:]) * unit, "group": group})
    result = analyze(frame, y)
    summary = result.interactions["summary"][0]
    assert f"for each {step} more of x" in summary
    assert sizes_in(summary) == pytest.approx([3, 1], abs=0.2)
    result.plot_interaction("x", "group").savefig(io.BytesIO())
    result.to_html(tmp_path / "report.html")
    assert f"for each {step} more of x" in (tmp_path / "report.html").read_text()


def test_rounding_error_is_no_effect():
    x, group = np.tile([1, 2, 3, 4], 100), np.repeat(["u", "v"], 200)
    y = (group == "v") * (2 * x + np.random.default_rng(0).normal(size=400))
    summary = analyze(pd.DataFrame({"x": x, "group": group}), y).interactions["summary"][0]
    assert "but no different where it is u." in summary

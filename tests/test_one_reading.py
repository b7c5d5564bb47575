"""One messy table means the same to every entry point, as a file and as any kind of frame.

Each answer is compared with the one for the clean table that the messy one was written from.
"""

import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone

import interplay
from interplay import probes
from interplay._cli.main import run

ROWS = 360
ORDERED = ["signed", "mass", "rate", "price", "late"]
NOMINAL = ["branch", "insured", "roof"]
CUTS = {"signed": ["2024-03-01"], "mass": [5], "rate": [20], "price": [1000], "late": [30]}
FRAMES = ["pandas", "read_csv", "polars", "arrow"]
ESTIMATORS = [
    interplay.InteractionClassifier(max_order=2),
    interplay.InteractionRegressor(max_order=2),
    interplay.NaiveBayesClassifier(),
    interplay.TreeAugmentedClassifier(),
    interplay.HintClassifier(max_columns=4),
    interplay.Discretizer(),
    interplay.Discretizer("joint"),
    interplay.InteractionResolver(patience=2),
]
PROBES = [
    probes.interaction_gain,
    probes.conditional_information,
    probes.quality_gain,
    probes.cochran_mantel_haenszel,
    probes.semi_naive_bayes,
    probes.minimal_error,
    probes.minimal_complexity,
]


@pytest.fixture(scope="module")
def truth():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "signed": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 120, ROWS), "D"),
            "mass": rng.integers(1, 100, ROWS) / 10,
            "rate": rng.integers(0, 40, ROWS).astype(float),
            "price": rng.integers(1, 50, ROWS) * 40.0,
            "late": rng.integers(0, 60, ROWS).astype(float),
            "branch": pd.Categorical(rng.choice(["007", "010", "7", "120"], ROWS)),
            "insured": rng.random(ROWS) < 0.5,
            "roof": rng.choice(["tile", "slate", "None"], ROWS),
        }
    )
    score = (table["signed"] >= "2024-03-01") * 1.0 + (table["mass"] >= 5) + (table["rate"] >= 20)
    score += (table["price"] >= 1000) * 1.0 + (table["late"] >= 30) + (table["branch"] == "007")
    score += 2 * (table["insured"] != (table["roof"] == "tile"))
    holed = rng.choice([*ORDERED[:-1], "roof"], 3, replace=False)
    for name in ["late", *holed]:
        table[name] = table[name].mask(rng.random(ROWS) < 0.06)
    return table.assign(
        ticket=[f"T-{number}" for number in rng.permutation(ROWS)],
        country="NO",
        y=(score + rng.normal(0, 0.5, ROWS) > 3.7).astype(int),
    )


@pytest.fixture(scope="module")
def forms(truth, tmp_path_factory):
    """The table as a person would type it."""

    def written(name, spell):
        return truth[name].map(spell, na_action="ignore").astype(object)

    text = truth.assign(
        signed=written("signed", "{:%d/%m/%Y}".format),
        mass=written("mass", lambda mass: str(mass).replace(".", ",")),
        rate=written("rate", "{:.0f}%".format),
        price=written("price", "€{:.0f}".format),
        late=written("late", "{:.0f}".format).fillna(pd.Series(["?", "n/a", "-"] * (ROWS // 3))),
        branch=truth["branch"].astype(object),
    )
    path = tmp_path_factory.mktemp("messy") / "table.csv"
    text.to_csv(path, index=False)
    return {
        "file": path,
        "pandas": text,
        "read_csv": pd.read_csv(path, dtype={"branch": str}, keep_default_na=False, na_values=[""]),
        "polars": pl.from_pandas(text),
        "arrow": pa.Table.from_pandas(text, preserve_index=False),
    }


@pytest.fixture(params=["file", *FRAMES])
def messy(request, forms):
    return forms[request.param]


def without_target(frame):
    return frame.drop(columns="y") if isinstance(frame, pd.DataFrame) else frame.drop("y")


def answers(fitted, X):
    method = next(name for name in ("predict_proba", "transform", "predict") if hasattr(fitted, name))
    return pd.DataFrame(getattr(fitted, method)(X))


def information(*columns):
    """I(the other columns; the last), in bits."""

    def entropy(parts):
        shares = pd.concat(parts, axis=1).value_counts(dropna=False, normalize=True)
        return -sum(share * np.log2(share) for share in shares if share)

    return entropy(columns[:-1]) + entropy(columns[-1:]) - entropy(columns)


def levels(truth, name):
    """A column's levels under `CUTS`, worked out by pandas."""
    column = truth[name]
    return (column >= CUTS[name][0]).astype(float).mask(column.isna()) if name in CUTS else column


def assert_same(found, expected):
    assert len(expected)
    pd.testing.assert_frame_equal(found, expected, rtol=1e-9, atol=1e-12)


@pytest.mark.thinned(3)
def test_analyze(truth, messy):
    result = interplay.analyze(messy, "y", bins=CUTS)
    types = dict(zip(result.columns["name"], result.columns["type"], strict=True))
    assert types == dict.fromkeys(ORDERED, "numeric") | dict.fromkeys(NOMINAL, "nominal")
    assert sorted(result.skipped["name"]) == ["country", "ticket"]
    assert len(result.pairs) == 28
    for a, b, gain in result.pairs[["a", "b", "gain"]].itertuples(index=False):
        a, b, y = levels(truth, a), levels(truth, b), truth["y"]
        assert gain == pytest.approx(information(a, b, y) - information(a, y) - information(b, y), abs=1e-9)


@pytest.mark.slow
def test_analyze_without_options(truth, forms):
    expected = interplay.analyze(truth, "y").pairs
    for messy in forms.values():
        assert_same(interplay.analyze(messy, "y").pairs, expected)


@pytest.mark.thinned(3)
@pytest.mark.parametrize("probe", PROBES)
def test_probes(probe, truth, forms):
    pairs = [("signed", "mass"), ("rate", "price"), ("late", "branch"), ("insured", "roof")]
    expected = probe(truth, "y", pairs=pairs)
    for messy in forms.values():
        assert_same(probe(messy, "y", pairs=pairs), expected)


@pytest.mark.slow
def test_suggest_terms(truth, forms):
    guess = np.full(ROWS, 0.5)
    expected = interplay.suggest_terms(truth, "y", guess)
    for messy in forms.values():
        assert_same(interplay.suggest_terms(messy, "y", guess), expected)


@pytest.mark.thinned(3)
@pytest.mark.parametrize("name", ORDERED)
def test_actual_vs_expected(name, truth, messy):
    guess, pair = np.full(ROWS, 0.5), (name, "branch")
    cells = interplay.actual_vs_expected(messy, "y", guess, pair=pair, bins={name: CUTS[name]})
    by_cell = truth["y"].groupby([levels(truth, name), truth["branch"]], dropna=False, observed=True)
    counted = by_cell.agg(["size", "sum"])
    assert sorted(cells[["rows", "actual"]].to_numpy().tolist()) == sorted(counted.to_numpy().tolist())
    assert_same(
        interplay.actual_vs_expected(messy, "y", guess, pair=pair),
        interplay.actual_vs_expected(truth, "y", guess, pair=pair),
    )


@pytest.mark.thinned(7)
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_estimators(estimator, truth, forms):
    clean = without_target(truth)
    expected = answers(clone(estimator).fit(clean, truth["y"]), clean)
    for form in FRAMES:
        X = without_target(forms[form])
        fitted = clone(estimator).fit(X, truth["y"])
        assert_same(answers(fitted, X), expected)
        assert_same(answers(fitted, clean), expected)
        assert_same(answers(fitted, X[:3]), expected[:3])  # too few rows to tell the notation by


@pytest.mark.thinned(3)
@pytest.mark.parametrize("form", FRAMES)
def test_the_discretizer_has_the_levels_of_analyze(form, truth, forms):
    X = without_target(forms[form])
    coded = interplay.Discretizer().fit_transform(X)
    columns = interplay.analyze(forms["file"], "y").columns
    for name, found in zip(columns["name"], columns["information"], strict=True):
        assert information(coded[name], truth["y"]) == pytest.approx(found)
    assert coded[["ticket", "country"]].nunique().tolist() == [1, 1]
    assert list(interplay.Discretizer().fit(X).cuts_) == ORDERED


@pytest.mark.thinned(3)
@pytest.mark.parametrize("form", FRAMES)
def test_the_selector(form, truth, forms):
    found, expected = (
        interplay.InteractionSelector().fit(without_target(X), truth["y"]).get_feature_names_out().tolist()
        for X in (forms[form], truth)
    )
    assert found == expected
    assert len(set(found) & set(ORDERED)) >= 3


@pytest.fixture
def printed(capsys):
    def call(*arguments):
        assert run([str(argument) for argument in arguments]) == 0
        return capsys.readouterr().out

    return call


@pytest.mark.thinned(3)
@pytest.mark.parametrize(
    "line",
    [
        "analyze",
        "suggest --prediction guess",
        "evaluate --model naive-bayes,additive --max-order 1 --folds 2",
    ],
)
def test_commands(line, truth, forms, printed, tmp_path):
    forms["pandas"].assign(guess=0.5).to_csv(tmp_path / "messy.csv", index=False)
    truth.assign(guess=0.5).to_parquet(tmp_path / "clean.parquet")
    found, expected = (
        pd.read_csv(io.StringIO(printed(*line.split(), tmp_path / file, "--target", "y", "--format", "csv")))
        for file in ("messy.csv", "clean.parquet")
    )
    assert_same(found, expected)


@pytest.mark.thinned(3)
@pytest.mark.parametrize(
    ("name", "estimator"),
    [
        ("additive", interplay.InteractionClassifier()),
        ("gaussian", interplay.InteractionRegressor()),
        ("tan", interplay.TreeAugmentedClassifier()),
    ],
)
def test_the_command_fits_and_predicts_as_the_library(name, estimator, truth, forms, printed, tmp_path):
    clean = without_target(truth)
    fitted = clone(estimator).fit(clean, truth["y"])
    expected = answers(fitted, clean).iloc[:, -1]
    printed("fit", forms["file"], "--target", "y", "--model", name, "--output", tmp_path / "command.json")
    interplay.save(clone(estimator).fit(without_target(forms["polars"]), truth["y"]), tmp_path / "frame.json")
    for model in (tmp_path / "command.json", tmp_path / "frame.json"):
        found = pd.read_csv(io.StringIO(printed("predict", model, forms["file"])))
        np.testing.assert_allclose(found.iloc[:, -1], expected)
        np.testing.assert_allclose(answers(interplay.load(model), clean).iloc[:, -1], expected)


def test_plain_numbers_in_a_string_column_were_declared_as_text():
    codes = pd.Series(np.arange(400) % 20).astype(str)
    X = pd.DataFrame(
        {"plain": codes, "gapped": codes.replace("7", "?"), "declared": pd.Categorical(codes + "%")}
    )
    columns = interplay.analyze(X, np.arange(400) // 20 % 2).columns
    assert columns.query("type == 'numeric'")["name"].tolist() == ["gapped"]
    assert list(interplay.Discretizer().fit(X).cuts_) == ["gapped"]

"""fit, predict and evaluate."""

import csv
import io
import json
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline

import interplay
from interplay._cli.models import CLASSIFIERS

BAYES = ("--model", "naive-bayes")


def cells(outcome):
    assert outcome.status == 0, outcome.err
    return list(csv.reader(io.StringIO(outcome.out)))


@pytest.fixture
def fit(command, write_table):
    def call(rows, *flags, **dialect):
        path = write_table(rows, "train.csv", **dialect)
        outcome = command("fit", path, "--target", "y", "--output", "model.json", *flags)
        assert (outcome.status, outcome.out) == (0, ""), outcome.err
        return outcome.err

    return call


@pytest.fixture
def predict(command, write_table):
    return lambda rows, *flags, **dialect: command(
        "predict", "model.json", write_table(rows, "new.csv", **dialect), *flags
    )


ROOFS = [["roof", "wall", "y"], *[["tile", "brick", "dry"]] * 6, *[["slate", "wood", "wet"]] * 2]


@pytest.mark.thinned(3)
@pytest.mark.parametrize("name", CLASSIFIERS)
@pytest.mark.parametrize("weighting", [(), ("--frequency", "n")])
def test_every_model_fits_and_predicts(fit, predict, name, weighting):
    rows = [[a, b, 3, "ab"[a]] for a in (0, 1) for b in "uvw"] * 10
    fit([["a", "b", "n", "y"], *rows], "--model", name, *weighting)
    header, *found = cells(predict([["b", "a"], ["u", 1], ["new", 0], ["w", 1]]))
    assert header == ["prediction", "p_a", "p_b"]
    assert [row[0] for row in found] == ["b", "a", "b"]
    assert [float(row[1]) + float(row[2]) for row in found] == pytest.approx([1, 1, 1])
    assert cells(predict([["b", "a"]])) == [header]


def test_probabilities_are_the_m_estimate(fit, predict):
    fit(ROOFS, *BAYES, "--ignore", "wall")
    found = cells(predict([["note", "ROOF"], ["x", "tile"], ["x", "thatch"], ["x", ""], ["x", "slate"]]))
    assert [float(row[1]) for row in found[1:]] == pytest.approx([7.5 / 8, 0.75, 0.75, 1.5 / 4])


def test_values_that_the_fit_never_met_are_counted(fit, predict):
    fit(ROOFS, *BAYES)
    assert predict(ROOFS).err == ""
    assert predict([["roof", "wall"], ["tile", "wood"], ["tin", "wood"], ["", "wood"]]).err == (
        "warning: Column 'roof' has a value that the fit never met in 2 of 3 rows, such as 'tin' in row 2.\n"
    )


def test_labels_that_look_alike_are_one_class(fit):
    assert "warning" not in fit(ROOFS, *BAYES)
    assert "'DRY' is read as 'dry'" in fit([*ROOFS, ["tile", "wood", "DRY"]], *BAYES)


def test_a_lacking_column_is_named(fit, predict):
    fit(ROOFS, *BAYES)
    status, out, err = predict([["roof", "depth"], ["tile", 1]])
    assert (status, out) == (2, "")
    assert "no column 'wall'" in err


def test_the_header_is_found_by_the_models_names(fit, predict):
    fit(ROOFS, *BAYES)
    rows = [["Survey", "2024"], [], ["wall", "roof"], ["wood", "slate"]]
    assert [row[0] for row in cells(predict(rows, delimiter=";"))] == ["prediction", "wet"]


@pytest.mark.thinned(3)
@pytest.mark.parametrize(
    ("low", "high", "new", "flags"),
    [
        (["007"], ["7"], ["7", "007"], ()),
        ([f"0,{n}5" for n in range(10)], [f"1,{n}5" for n in range(10)], ["1,250", "0,250"], ()),
        (
            [f"{day}/01/2024" for day in range(10, 25)],
            [f"{day}/06/2024" for day in range(10, 25)],
            ["01/06/2024", "06/01/2024"],
            (),
        ),
        (
            [f"0,{n}5" for n in range(10)],
            [*(f"1,{n}5" for n in range(10)), "refused"],
            ["1,31", "0,31"],
            ("--special", "x=refused"),
        ),
    ],
    ids=["codes", "decimal commas", "day first", "special word"],
)
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_new_rows_are_read_as_the_fitted_ones_were(fit, predict, name, low, high, new, flags):
    rows = [*([x, "low"] for x in low), *([x, "high"] for x in high)] * 10
    fit([["x", "y"], *rows], "--model", name, *flags, delimiter=";")
    for value, label in zip(new, ["high", "low"], strict=True):
        assert cells(predict([["x", "note"], [value, "a"]]))[1][0] == label


def test_new_rows_may_be_written_in_another_way(fit, predict):
    days = [[f"2024-{month}-{day}", month] for month in ("01", "06") for day in range(10, 25)]
    fit([["x", "y"], *days * 5], *BAYES)
    new = [["x", "note"], ["06/01/2024", "a"]]
    assert "Give --day-first or --month-first" in predict(new).err
    for flag, label in [("--day-first", "01"), ("--month-first", "06")]:
        assert (cells(predict(new, flag))[1][0], predict(new, flag).err) == (label, "")
    assert "contradict" in predict(new, "--day-first", "--month-first").err

    fit([["x", "y"], *[[n + 0.5, "ab"[n > 9]] for n in range(20)] * 5], *BAYES)
    assert cells(predict([["x", "note"], ["1,250", "a"]], "--decimal", ","))[1][0] == "a"
    assert "Give --decimal" in predict([["x", "note"], ["1,250", "a"]]).err
    assert cells(predict([["x", "note"], ["1,250", "a"]], "--decimal", "."))[1][0] == "b"


def test_rows_without_a_target_are_counted_and_decide_no_type(fit):
    rows = [[f"t{n}", n % 20, "ab"[n % 20 < 10]] for n in range(200)]
    err = fit([["id", "x", "y"], ["u", "unknown", ""], *rows, ["v", 3, ""]], *BAYES, "--nominal", "id,y")
    assert "2 rows were dropped for lack of a value of 'y'" in err
    assert "Set aside id: identifier" in err
    assert "200 rows, 1 column and 2 classes" in err
    assert interplay.load("model.json").predict(pd.DataFrame({"x": [2.5, 17.5]})).tolist() == ["b", "a"]


def test_numbered_classes_stay_numbers(fit, predict):
    fit([["x", "y"], *[["a", 10], ["b", 2]] * 5], *BAYES)
    assert interplay.load("model.json").classes_.tolist() == [2, 10]
    header, row = cells(predict([["x"], ["a"]]))
    assert (header, row[0]) == (["prediction", "p_2", "p_10"], "10")


def test_labels_stay_text(fit, predict):
    fit([["x", "y"], *[["a", "=1+1"], ["b", "\x1b[2J"]] * 5], *BAYES)
    outcome = predict([["x"], ["a"], ["b"]])
    assert [row[0] for row in cells(outcome)[1:]] == ["'=1+1", r"\x1b[2J"]
    assert "\x1b" not in outcome.out


def test_frequency_means_repeated_rows(fit, predict):
    fit(ROOFS, *BAYES)
    repeated = predict(ROOFS)
    fit(
        [[*ROOFS[0], "n"], [*ROOFS[1], 6], [*ROOFS[-1], 2], ["new", "new", "odd", 0]],
        *BAYES,
        "--frequency",
        "n",
    )
    assert cells(predict(ROOFS)) == cells(repeated)


def test_a_model_fitted_on_an_array_reads_a_file_without_a_header(predict):
    model = interplay.NaiveBayesClassifier().fit(np.array([[0], [1]] * 5), [False, True] * 5)
    interplay.save(model, "model.json")
    assert [row[0] for row in cells(predict([[1], [0]], "--no-header"))[1:]] == ["True", "False"]


def test_a_transformer_cannot_predict(predict):
    interplay.save(interplay.Discretizer().fit(np.arange(40.0)[:, None] / 7, [0, 1] * 20), "model.json")
    status, _, err = predict([["x0"], [1]])
    assert status == 2
    assert "cannot predict" in err


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("fit table.csv --target y --output table.csv", "it is the input file"),
        ("fit table.csv --target y --output m.json --model oak", "--model cannot be 'oak'"),
        ("fit table.csv --target z --output m.json", "no column 'z'"),
        (
            "fit table.csv --target y --output m.json --ignore roof,wall",
            "no column to analyze beside the target",
        ),
        ("fit table.csv --target y --output m.json --frequency y", "both the target and the frequency"),
        ("fit table.csv --target y --output m.json --bins 0", "--bins cannot be 0"),
        ("fit study.bed --target y --output m.json", "Only analyze and suggest read a PLINK fileset"),
        ("predict table.csv table.csv", "not a model file"),
        ("evaluate table.csv --target y --folds 1", "--folds cannot be 1"),
        ("evaluate table.csv --target y", "folds is 10 for 8 rows"),
    ],
)
def test_mistakes(command, write_table, line, words):
    write_table(ROOFS)
    status, out, err = command(*line.split())
    assert (status, out) == (2, "")
    assert words in err
    assert [path.name for path in Path().iterdir()] == ["table.csv"]


def test_evaluate_shares_a_counted_row_among_the_folds(command, write_table):
    path = write_table([["a", "b", "n", "y"], *([a, b, 100, a ^ b] for a in (0, 1) for b in (0, 1))])
    outcome = command("evaluate", path, "--target", "y", "--frequency", "n", "--folds", 3, "--format", "json")
    scores = {record["model"]: record for record in json.loads(outcome.out)}
    assert set(scores) == {*CLASSIFIERS, "timid"}
    assert scores["resolved"]["error_rate"] == scores["tan"]["error_rate"] == 0
    assert scores["naive-bayes"]["kl"] == pytest.approx(math.log(2), abs=0.03)


def test_evaluate_agrees_with_the_library(command, known_table):
    path = known_table()
    frame = pd.read_csv(path)
    models = {"naive-bayes": interplay.NaiveBayesClassifier()}
    expected = interplay.evaluation.compare(models, frame.drop(columns="y"), frame["y"])
    printed = command("evaluate", path, "--target", "y", *BAYES, "--format", "csv").out
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(printed)), expected)
    assert f"{expected['kl'][0]:.3f} +/-" in command("evaluate", path, "--target", "y", *BAYES).out


@pytest.mark.parametrize("output", ["default", "pandas"])
@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize("step", ["Discretizer", "InteractionSelector", "InteractionResolver"])
def test_a_saved_pipeline_predicts_as_it_does_in_python(command, step, named, output):
    frame = pd.DataFrame(np.random.default_rng(0).integers(2, size=(200, 3)) + 5, columns=["x0", "x1", "x2"])
    X, y = frame if named else frame.to_numpy(), frame["x1"] != frame["x2"]
    inner = make_pipeline("passthrough", getattr(interplay, step)()).set_output(transform=output)
    model = make_pipeline(inner, interplay.TreeAugmentedClassifier(nominal=True)).fit(X, y)
    interplay.save(model, "model.json")
    frame[["x2", "x0", "x1"]].to_csv("new.csv", index=False)
    printed = np.array(cells(command("predict", "model.json", "new.csv"))[1:])
    assert printed[:, 0].tolist() == y.astype(str).tolist()
    assert printed[:, 1:].astype(float) == pytest.approx(model.predict_proba(X))

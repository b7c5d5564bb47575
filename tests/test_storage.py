import hashlib
import json
import sys

import numpy as np
import pandas as pd
import pytest
from fixtures.models import make
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline

import interplay
from interplay import InputError, NaiveBayesClassifier, load, save
from interplay._models.storage import values
from interplay._models.storage.values import ESTIMATORS

X = pd.DataFrame({"roof": ["tile", "slate"] * 10, "age": np.arange(20) / 3})
SAVED = sorted(make.HERE.glob("v*/*.json"))


@pytest.fixture
def path(tmp_path):
    save(NaiveBayesClassifier().fit(X, ["dry", "wet"] * 10), tmp_path / "model.json")
    return tmp_path / "model.json"


def rewrite(path, change):
    """Change a file, and give it the checksum that the documentation describes."""
    document = json.loads(path.read_text())
    del document["sha256"]
    change(document, document["model"]["$model"])
    digest = hashlib.sha256(json.dumps(document, separators=(",", ":"), sort_keys=True).encode()).hexdigest()
    path.write_text(json.dumps(document | {"sha256": digest}))


@pytest.mark.parametrize("saved", SAVED, ids=lambda saved: f"{saved.parent.name}/{saved.stem}")
def test_a_file_of_an_earlier_release_gives_its_answers(saved):
    expected = json.loads(saved.with_suffix(".expected").read_text(encoding="utf-8"))
    found = make.answers(load(saved), pd.DataFrame(expected["rows"]))
    for method, answer in expected["answers"].items():
        pd.testing.assert_frame_equal(
            pd.DataFrame(found[method]), pd.DataFrame(answer), rtol=1e-9, atol=1e-12
        )


def test_every_estimator_is_registered_and_has_a_saved_file():
    public = {name: getattr(interplay, name) for name in interplay.__all__}
    classes = {
        name for name, kind in public.items() if isinstance(kind, type) and issubclass(kind, BaseEstimator)
    }
    assert classes == set(ESTIMATORS)
    current = {saved.stem for saved in SAVED if saved.parent.name == f"v{values.current_version()}"}
    assert current == set(make.recipes()), "Run tests/fixtures/models/make.py"


@pytest.mark.parametrize("name", make.recipes())
def test_a_model_comes_back_whole(name, path):
    model = make.fitted(make.recipes()[name]())
    save(model, path)
    text, loaded = path.read_text(), load(path)
    json.loads(text, parse_constant=pytest.fail)
    assert make.answers(loaded, make.new_rows()) == make.answers(model, make.new_rows())
    assert repr(loaded) == repr(model)
    assert {own for own in vars(model) if own.endswith("_")} <= set(dir(loaded))
    save(loaded, path)
    assert path.read_text() == text
    path.write_text(json.dumps(json.loads(text, object_pairs_hook=lambda pairs: dict(reversed(pairs)))))
    assert make.answers(load(path), make.new_rows()) == make.answers(model, make.new_rows())


@pytest.mark.parametrize(
    "labels",
    [
        np.array([3, 7]),
        np.array([2**63 + 1, 1], np.uint64),
        np.array([2.0, 10.0], np.float32),
        np.array([True, False]),
        np.array(["007", "7"]),
        np.array(["\u5e74", "$float"], object),
    ],
    ids=str,
)
def test_labels_keep_their_type(labels, path):
    save(NaiveBayesClassifier().fit(X, np.tile(labels, 10)), path)
    np.testing.assert_array_equal(load(path).predict(X[:2]), labels, strict=True)


def test_parameters_keep_what_json_lacks(path):
    rows = X.set_axis(["$tuple", 1], axis=1).rename(columns=str)
    options = {"bins": {1: (-np.inf, 2.5)}, "special": {"$tuple": {"tile"}}, "groups": [("$tuple", "1")]}
    model = NaiveBayesClassifier(**options, max_levels=np.int64(9)).fit(rows, [0, 1] * 10)
    save(model, path)
    json.loads(path.read_text(), parse_constant=pytest.fail)
    assert load(path).get_params() == model.get_params()


def test_a_pipeline_keeps_its_output_setting_and_empty_steps(path):
    model = Pipeline([("cut", interplay.Discretizer()), ("none", "passthrough")])
    save(model.set_output(transform="pandas").fit(X, [0, 1] * 10), path)
    pd.testing.assert_frame_equal(load(path)[0].transform(X), model[0].transform(X))
    assert load(path).steps[1] == ("none", "passthrough")


class Subclass(NaiveBayesClassifier):
    pass


@pytest.mark.parametrize(
    ("build", "words"),
    [
        (NaiveBayesClassifier, "not fitted"),
        (lambda: make_pipeline(NaiveBayesClassifier()), "not fitted"),
        (lambda: Subclass().fit(X, [0, 1] * 10), "Cannot save a Subclass"),
        (lambda: make_pipeline(LogisticRegression()), "Cannot save a LogisticRegression"),
        (lambda: NaiveBayesClassifier().fit(X, [0, 1] * 10).set_params(m=len), "NaiveBayesClassifier's m"),
    ],
)
def test_what_cannot_be_saved_leaves_the_old_file(build, words, path):
    before = path.read_bytes()
    with pytest.raises(InputError, match=words):
        save(build(), path)
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda text: text[: len(text) // 2], "damaged: it is cut short"),
        (lambda text: "", "damaged: it is empty"),
        (lambda text: text.replace("wet", "wot"), "damaged: its checksum"),
        (lambda text: text.replace('"version":2', '"version":"2"'), "no format version"),
        (lambda text: text.replace('"version":', '"version":9'), "newer interplay"),
        (lambda text: "a,b\n1,2\n", "not a model file"),
        (lambda text: '{"rows": 3}', "not a model file"),
        (lambda text: '{"a":' * 100_000, "not a model file"),
    ],
)
def test_a_spoilt_file_is_refused(spoil, words, path):
    path.write_text(spoil(path.read_text()))
    with pytest.raises(InputError, match=words):
        load(path)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda _, model: model.update({"class": "this.s"}), "newer interplay.*'this.s'"),
        (lambda _, model: model.update({"class": "analyze"}), "newer interplay.*'analyze'"),
        (lambda _, model: model["parameters"].update(depth=3), "newer interplay.*'depth'"),
        (lambda _, model: model["state"]["counts"].pop(), "do not form a model"),
        (lambda _, model: model.update(state=None), "do not form a model"),
        (lambda document, _: document.update(model=[1]), "do not form a model"),
    ],
)
def test_a_right_checksum_does_not_admit_wrong_parts(change, words, path):
    rewrite(path, change)
    with pytest.raises(InputError, match=words):
        load(path)
    assert "this" not in sys.modules


def test_an_editor_may_lay_the_file_out_anew(path):
    text = json.dumps(json.loads(path.read_text()), indent=2)
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert load(path).predict(X[:2]).tolist() == ["dry", "wet"]


def test_a_migration_applies_to_older_files_only(path, monkeypatch):
    def double_m(record):
        record["parameters"]["m"] *= 2
        return record

    monkeypatch.setattr(values, "MIGRATIONS", [*values.MIGRATIONS, double_m])
    model = load(path)
    save(model, path)
    assert model.m == load(path).m == 2 * NaiveBayesClassifier().m


@pytest.mark.parametrize(
    "special",
    [
        [np.datetime64("2020-01-01", "ns")],
        np.array(["2020-01-01"], "M8[ns]"),
        [pd.Timestamp(2020, 1, 1), pd.NaT],
    ],
)
def test_dates_among_the_parameters_refit_to_the_same_model(special, path):
    days, y = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=60)}), [0, 1, 1] * 20
    model = NaiveBayesClassifier(special={"day": special}).fit(days, y)
    save(model, path)
    assert load(path).special["day"][0] == pd.Timestamp(2020, 1, 1)
    assert load(path).fit(days, y).predict_proba(days) == pytest.approx(model.predict_proba(days))

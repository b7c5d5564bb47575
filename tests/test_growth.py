"""Many levels and many classes cost what their job needs. Nothing here is timed: the work is counted."""

import json
import re
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import interplay
from interplay import InputError
from interplay._models import base
from interplay._models.resolver import joining
from interplay._progress import Listener, listening
from interplay._scan import tabulator


def levels(rows, **counts):
    rng = np.random.default_rng(0)
    codes = pd.DataFrame({name: rng.integers(0, count, rows) for name, count in counts.items()})
    return codes, codes.astype("category")


@pytest.mark.parametrize("reduction", ["min-error", "min-complexity"])
def test_a_join_of_many_levels_is_found_among_few_pools(monkeypatch, reduction):
    name = f"{reduction.replace('-', '_')}_groups"
    reduce, sizes = getattr(joining, name), []
    monkeypatch.setattr(joining, name, lambda counts, *m: sizes.append(len(counts)) or reduce(counts, *m))
    codes, X = levels(20_000, a=60, b=60)
    y = (codes.a + codes.b) % 2
    joined = interplay.InteractionResolver(reduction=reduction).fit_transform(X, y)
    assert 0 < max(sizes) <= 512
    assert y.groupby(joined["a & b"], observed=True).nunique().max() == 1


def test_a_sparse_triple_is_not_fitted_and_tests_report_progress(monkeypatch):
    stages = []

    class Stages(Listener):
        def advance(self, stage, done, total):
            stages.append((stage, done == total))

    monkeypatch.setattr(tabulator, "_CELLS_AT_ONCE", 1000)
    codes, X = levels(3000, a=2, b=2, c=2, d=30, e=30)
    with listening(Stages()):
        result = interplay.analyze(X, (codes.a + codes.b + codes.c) % 2, order=3)
    triples = result.triples.set_index(["a", "b", "c"])
    assert triples.loc[("a", "b", "c"), "nonadditive"] == pytest.approx(1, abs=0.01)
    assert triples["nonadditive"].isna().tolist() == [own[1:] == ("d", "e") for own in triples.index]
    assert triples["nonadditive_p"].notna().all()
    assert ("Testing", False) in stages
    json.loads(result.to_json(), parse_constant=pytest.fail)


@pytest.mark.parametrize("kind", [interplay.NaiveBayesClassifier, interplay.InteractionClassifier])
def test_predictions_are_made_in_blocks(monkeypatch, kind):
    codes, X = levels(20_000, a=30)
    model = kind().fit(X[:300], codes.a[:300])
    whole = model.predict_proba(X)
    monkeypatch.setattr(base, "_BLOCK_CELLS", 10_000)
    tracemalloc.start()
    predicted, peak = model.predict(X), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < whole.nbytes / 2
    np.testing.assert_array_equal(predicted, whole.argmax(axis=1))
    np.testing.assert_array_equal(model.predict_proba(X), whole)


@pytest.mark.parametrize("kind", [interplay.InteractionResolver, interplay.InteractionClassifier])
def test_a_fit_that_cannot_be_held_is_refused(monkeypatch, kind):
    monkeypatch.setattr(kind, "_bytes_a_class", 10**13)
    codes, X = levels(300, a=30)
    with pytest.raises(InputError, match=r"300 rows of 30 classes .* GB of memory"):
        kind().fit(X, codes.a)


def test_a_sparse_triple_that_is_a_finding_is_reported(tmp_path):
    codes = levels(3000, a=11, b=11, c=11)[0] - 5
    result = interplay.analyze(
        codes, codes.prod(axis=1) + np.random.default_rng(1).logistic(0, 20, 3000) > 0, order=3
    )
    assert result.triples[["nonadditive"]].isna().all(axis=None)
    assert result.triples["nonadditive_q"].item() < 1e-6
    result.to_html(tmp_path / "page.html")
    result.to_graphml(tmp_path / "graph.graphml")
    assert not any(re.search(r"\bnan\b", path.read_text()) for path in tmp_path.iterdir())

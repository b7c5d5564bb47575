"""What the libraries and the machine around us do: settings, signals, threads and caches."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_info, threadpool_limits

import interplay
from interplay import InputError, evaluation
from interplay._threads import one_blas_thread

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.integers(0, 3, (200, 3)), columns=["a", "b", "c"])
Y = (X.a + X.b + (RNG.random(200) < 0.1)) % 2


def test_a_weighted_pipeline_is_compared_alike_with_routing_on():
    models = {"own": make_pipeline(interplay.Discretizer(), interplay.NaiveBayesClassifier())}
    options = {"cv": 2, "sample_weight": np.random.default_rng(1).uniform(0.5, 2, 200)}
    with sklearn.config_context(enable_metadata_routing=True):
        routed = evaluation.compare(models, X, Y, **options)
    pd.testing.assert_frame_equal(routed, evaluation.compare(models, X, Y, **options))


def test_no_seed_is_taken_or_refused_by_name():
    scores = evaluation.compare({"own": interplay.NaiveBayesClassifier()}, X, Y, cv=2, random_state=None)
    assert scores["kl"].notna().tolist() == [True, True]
    with pytest.raises(InputError, match="random_state is None"):
        interplay.InteractionResolver(random_state=None).fit(X, Y)


def test_terms_may_be_given_as_arrays():
    model = interplay.InteractionClassifier(force=np.array([["a", "c"]]), forbid=np.array([["a", "b"]]))
    assert [own for own in model.fit(X, Y).terms_["columns"] if len(own) > 1] == [("a", "c")]


def test_a_description_spells_out_what_a_terminal_would_obey():
    named = X.rename(columns={"a": "a\x1b[2J", "b": "b\n\u200f"})
    lines = interplay.HintClassifier().fit(named, (X.a + X.b) % 2).describe().split()
    assert {r"a\x1b[2J", r"b\n\u200f"} <= set(lines)


@pytest.mark.parametrize("first_to_end", [0, 1])
def test_overlapping_fits_leave_blas_its_threads(first_to_end):
    def threads():
        return {own["num_threads"] for own in threadpool_info() if own["user_api"] == "blas"}

    import scipy.linalg  # noqa: F401

    with threadpool_limits(2, "blas"):
        fits = [one_blas_thread(), one_blas_thread()]
        for fit in fits:
            fit.__enter__()
        fits.pop(first_to_end).__exit__(None, None, None)
        assert threads() == {1}
        fits.pop().__exit__(None, None, None)
        assert threads() == {2}

"""What the libraries and the machine around us do: settings, signals, threads and caches."""

import errno
import os
import signal
import sys
from pathlib import Path
from unittest.mock import MagicMock

import numba
import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_info, threadpool_limits

import interplay
from interplay import InputError, _jit, evaluation
from interplay._cli import analyze, main
from interplay._files import write_whole
from interplay._threads import available_threads, one_blas_thread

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
    with pytest.raises(InputError, match="force is a frame"):
        interplay.InteractionClassifier(force=X[["a", "c"]]).fit(X, Y)


@pytest.mark.parametrize("kind", [interplay.HintClassifier, interplay.SwitchClassifier])
def test_a_description_spells_out_what_a_terminal_would_obey(kind):
    named = X.rename(columns={"a": "a\x1b[2J", "b": "b\n\u200f"})
    lines = kind().fit(named, (X.a + X.b) % 2).describe().split()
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


def test_threads_keep_to_the_quota_that_joblib_finds(monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    assert available_threads() == 1


@pytest.mark.parametrize(
    ("platform", "name", "is_closed"),
    [("win32", None, True), ("win32", "a?.csv", False), ("linux", None, False)],
)
def test_windows_calls_a_closed_pipe_an_invalid_argument(monkeypatch, platform, name, is_closed):
    monkeypatch.setattr(sys, "platform", platform)
    assert main._is_closed_pipe(OSError(errno.EINVAL, "Invalid argument", name)) is is_closed


def test_a_folder_that_denies_a_draft_is_asked_once(tmp_path, monkeypatch):
    asked = []

    def deny(path, **_):
        asked.append(path)
        raise PermissionError(errno.EACCES, "Access is denied")

    monkeypatch.setattr(Path, "touch", deny)
    with pytest.raises(InputError, match="Access is denied"):
        write_whole(tmp_path / "page.html", "text")
    assert len(asked) == 1


def test_the_wait_for_a_scheduler_limits_no_later_connection(monkeypatch):
    monkeypatch.setattr("distributed.Client", client := MagicMock())
    with analyze._connected("tcp://127.0.0.1:8786"):
        assert [call.kwargs.get("timeout") for call in client.call_args_list] == [5, None]


def double(number):
    return 2 * number


def slow(values, steps):
    for step in range(steps):
        values[0] = np.sqrt(values[0] + step)
    return values.copy(), 1.0


@pytest.mark.parametrize("damage", ["nbi", "nbc", "full disk"])
def test_a_kernel_outlives_a_damaged_cache(tmp_path, monkeypatch, damage):
    def answer():
        return _jit.kernel(double)(2)

    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    if damage == "full disk":
        monkeypatch.setattr(os, "replace", fail)
        assert answer() == 4
        return
    answer()
    (file,) = tmp_path.rglob(f"*.{damage}")
    file.write_bytes(file.read_bytes()[:40])
    assert answer() == 4
    assert file.stat().st_size > 40


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer that sends signals")
def test_ctrl_c_in_a_kernel_that_returns_arrays_is_a_keyboard_interrupt():
    compiled = _jit.kernel(slow)
    compiled(np.zeros(1), 1)
    before = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.01)
        with pytest.raises(KeyboardInterrupt):
            compiled(np.zeros(1), 20_000_000)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


def test_kernels_that_may_not_be_compiled_say_so(monkeypatch):
    monkeypatch.setattr(numba.config, "DISABLE_JIT", 1)
    with pytest.raises(InputError, match="NUMBA_DISABLE_JIT"):
        _jit.kernel(double)(2)

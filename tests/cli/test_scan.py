import csv
import io
import itertools
import re
import socket
import subprocess
import sys

import numpy as np
import pytest

from interplay._cli.compiling import NOTE


@pytest.fixture
def parity(write_table):
    """Only ``p``, ``q`` and ``r`` together tell anything."""
    rows = [[*bits, sum(bits[:3]) % 2] for bits in itertools.product((0, 1), repeat=4)] * 20
    return ["analyze", write_table([[*"pqrs", "y"], *rows]), "--target", "y"]


def records(outcome):
    assert outcome.status == 0, outcome.err
    return list(csv.DictReader(io.StringIO(outcome.out)))


def test_the_summary_shows_supported_triples(command, parity):
    out = command(*parity, "--order", "3").out
    assert "Nothing found" not in out
    assert re.findall(r"^(.*): share", out, re.MULTILINE) == ["p, q and r"]
    assert "Nothing found" in command(*parity).out


def test_csv_has_triples_under_the_pairs(command, parity):
    rows = records(command(*parity, "--order", "3", "--format", "csv"))
    assert [bool(row["c"]) for row in rows] == [False] * 6 + [True] * 4
    assert [rows[6][key] for key in ("a", "b", "c", "rows", "kind")] == [*"pqr", "320", ""]
    assert float(rows[6]["share"]) > 0.9


@pytest.mark.parametrize(
    ("flags", "pairs"),
    [(["--involving", "q"], {"pq", "qr", "qs"}), (["--pairs", "s,p", "--pairs", "q,r"], {"ps", "qr"})],
)
def test_a_scan_can_be_narrowed(command, parity, flags, pairs):
    assert {row["a"] + row["b"] for row in records(command(*parity, *flags, "--format", "csv"))} == pairs


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--order", "4"], "--order is 4"),
        (["--involving", ""], "--involving is empty"),
        (["--pairs", "p,q,r"], "--pairs a,b --pairs a,c"),
        (["--pairs", "p,q", "--order", "3"], "neither --involving nor --order 3"),
        (["--min-maf", "0"], "--min-maf is for a PLINK fileset"),
        (["--scheduler", ""], "--scheduler is empty"),
    ],
)
def test_mistakes_name_the_flag(command, parity, flags, message):
    status, _, err = command(*parity, *flags)
    assert status == 2
    assert message in err


def test_a_cluster_gives_the_same_output(command, process, write_table):
    """A smaller scan would be counted sooner than it is sent, and stay at home."""
    distributed = pytest.importorskip("distributed")
    bits = np.random.default_rng(0).integers(0, 2, (200, 80)).tolist()
    rows = [[*(f"x{column}" for column in range(80)), "y"], *([*row, row[0] ^ row[1]] for row in bits)]
    arguments = ["analyze", write_table(rows), "--target", "y", "--top", "5", "--format", "csv"]
    with distributed.LocalCluster(
        host="127.0.0.1", processes=True, dashboard_address=None, n_workers=1, threads_per_worker=1
    ) as cluster:
        child = process(*arguments, "--scheduler", cluster.scheduler_address)
        out, err = child.communicate()
        assert child.returncode == 0, err
        assert cluster.scheduler.n_tasks > 0
    assert "x0,x1," in out.decode()
    assert out.decode() == command(*arguments).out


def test_an_absent_scheduler_is_named(command, parity, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("interplay._cli.analyze._PATIENCE", 0.3)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{probe.getsockname()[1]}"
    status, _, err = command(*parity, "--scheduler", address)
    assert status == 2
    assert f"No Dask scheduler answered at '{address}'" in err


@pytest.mark.slow
def test_only_a_run_that_compiles_says_so(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "run.py").write_text(
        "from concurrent.futures import ThreadPoolExecutor\n"
        "from interplay._cli.progress import showing_progress\n"
        "from interplay._jit import kernel\n"
        "@kernel\n"
        "def double(x): return 2 * x\n"
        "with showing_progress(), ThreadPoolExecutor(2) as pool:\n"
        "    list(pool.map(double, [1, 1.5]))\n"
    )
    runs = [
        subprocess.run([sys.executable, "run.py"], capture_output=True, text=True, check=True) for _ in "12"
    ]
    assert [one.stderr for one in runs] == [NOTE + "\n", ""]

"""Scans on a real cluster of two worker processes give exactly what threads give."""

import operator
import os
import pickle
import subprocess
import sys
import time
from collections.abc import Sequence

import numpy as np
import pandas as pd
import psutil
import pytest

import interplay
from interplay._engine import cluster_counter, cost, counter
from interplay._engine.batch import BATCH_ROWS
from interplay._engine.cluster import cluster_of
from interplay._engine.cluster_counter import ClusterCounter
from interplay._engine.plan import Plan
from interplay._io.columnar import parquet
from interplay._progress import Listener, listening

distributed = pytest.importorskip("distributed")

# Even without a dashboard, the scheduler serves its health on a fixed port, or warns and takes a free one.
pytestmark = pytest.mark.filterwarnings("ignore:Port 8787 is already in use")

TALL = 2 * BATCH_ROWS + 1000  # Three batches, so that the order of adding them shows in weighted sums.


@pytest.fixture(scope="module")
def local_cluster():
    with distributed.LocalCluster(
        host="127.0.0.1", processes=True, dashboard_address=None, n_workers=2, threads_per_worker=1
    ) as cluster:
        yield cluster


@pytest.fixture
def client(local_cluster):
    with distributed.Client(local_cluster, set_as_default=False) as client:
        client.wait_for_workers(2, timeout=60)
        yield client
        deadline = time.monotonic() + 20
        while local_cluster.scheduler.tasks or any(
            client.run(lambda dask_worker: len(dask_worker.data)).values()
        ):
            assert time.monotonic() < deadline, "something was left on the cluster"
            time.sleep(0.02)


@pytest.fixture(autouse=True)
def free_travel(monkeypatch):
    """Or these small tables would be counted at home."""
    monkeypatch.setattr(cost, "_PER_SENT_CODE", 0)


@pytest.fixture
def narrow_blocks(monkeypatch):
    monkeypatch.setattr(counter, "_BRIEF_STEPS", 0)
    monkeypatch.setattr(cluster_counter, "_BLOCK_COLUMNS", (100, 100))


@pytest.fixture
def shipments(client, monkeypatch):
    """The shape of each block of codes that is sent."""
    shapes, scatter = [], client.scatter

    def recording(data, **options):
        shapes.extend(one.shape for one in data if isinstance(one, np.ndarray))
        return scatter(data, **options)

    monkeypatch.setattr(client, "scatter", recording)
    return shapes


class OnProgress(Listener):
    def __init__(self, action):
        self.action, self.shares = action, []

    def advance(self, stage, done, total):
        if stage == "Scanning":
            self.shares.append(done / total)
            self.action(len(self.shares))


def table(rows, columns, gaps=False):
    """Columns of two to four levels, of which c0 and c1 decide the target together."""
    random = np.random.default_rng(rows + columns)
    codes = random.integers(0, 2 + np.arange(columns) % 3, (rows, columns)).astype(float)
    target = (codes[:, 0] + codes[:, 1] + (random.random(rows) < 0.1)) % 2
    if gaps:
        codes[:, ::2][random.random((rows, (columns + 1) // 2)) < 0.05] = np.nan
    return pd.DataFrame(codes).add_prefix("c"), target


def assert_same(result, expected):
    for frame in ("interactions", "columns", "pairs", "triples", "warnings"):
        pd.testing.assert_frame_equal(getattr(result, frame), getattr(expected, frame), check_exact=True)


SCANS = {
    "wide": (400, 400, {"top": 10}),
    "wide, a number": (400, 400, {"top": 10, "family": "gaussian"}),
    "wide, weighted, gaps": (400, 300, {"top": 10, "weight": True, "missing": "drop"}),
    "wide, involving": (400, 400, {"top": 10, "involving": ["c1", "c350"]}),
    "every pair": (400, 150, {"involving": ["c0", "c5", "c7"]}),
    "triples": (400, 30, {"top": 10, "order": 3, "missing": "drop"}),
    "tall": (TALL, 4, {"order": 3}),
    "tall, weighted, gaps": (TALL, 4, {"weight": True, "missing": "drop"}),
    "tall, frequencies": (TALL, 6, {"top": 2, "frequency": True}),
    "tall, listed": (TALL, 6, {"pairs": [("c0", "c1"), ("c5", "c2")], "weight": True}),
}


@pytest.mark.thinned(9)
@pytest.mark.usefixtures("narrow_blocks")
@pytest.mark.parametrize(("rows", "columns", "options"), SCANS.values(), ids=SCANS)
def test_the_result_is_identical_and_each_code_travels_once(client, shipments, rows, columns, options):
    data, target = table(rows, columns, gaps="missing" in options)
    random = np.random.default_rng(0)
    drawn = {"weight": random.random(rows) + 0.1, "frequency": random.integers(1, 4, rows)}
    options = {name: drawn.get(name, value) for name, value in options.items()}
    expected = interplay.analyze(data, target, **options)
    assert_same(interplay.analyze(data, target, **options, client=client), expected)
    assert sum(np.prod(shape) for shape in shipments) == data.size


@pytest.mark.slow
def test_few_columns_are_counted_sooner_than_they_are_sent(client, shipments, monkeypatch):
    monkeypatch.setattr(cost, "_PER_SENT_CODE", 5.0)
    data, target = table(TALL, 3)
    assert interplay.analyze(data, target, client=client).interactions.loc[0, "q"] < 1e-9
    assert shipments == []


@pytest.mark.thinned(4)
@pytest.mark.parametrize("top", [2, None])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_scan_both_tall_and_wide_adds_its_batches_in_order(client, monkeypatch, top, weighted):
    monkeypatch.setattr(counter, "_SMALL_SCAN_CELLS", 0)
    data, target = table(TALL, 5)
    options = {"top": top, "weight": np.random.default_rng(0).random(TALL) + 0.1 if weighted else None}
    expected = interplay.analyze(data, target, **options)
    assert_same(interplay.analyze(data, target, **options, client=client), expected)


class Stream(Sequence):
    def __init__(self, batches):
        self.batches = batches

    def __len__(self):
        return len(self.batches)

    def __getitem__(self, index):
        return self.batches[index]


@pytest.mark.parametrize("small_scan_cells", [0, 1 << 21])
def test_batches_that_load_on_demand_give_the_counts_of_all_rows(client, monkeypatch, small_scan_cells):
    monkeypatch.setattr(counter, "_SMALL_SCAN_CELLS", small_scan_cells)
    random = np.random.default_rng(1)
    codes, labels = random.integers(0, 3, (4, 900), np.uint8), random.integers(0, 2, 900, np.uint16)
    spans = [slice(0, 500), slice(500, 501), slice(501, 900)]
    stream = Stream([(codes[:, span].copy(), labels[span], None) for span in spans])
    levels = np.full(4, 3)
    plan = Plan(levels, 2)
    with cluster_of(client) as cluster:
        tiles = ClusterCounter(stream, levels, 2, 1, (), cluster, plan.columns, "classes").visit(
            plan, lambda tile: tile
        )
    assert sum(len(tile.slots()) for tile in tiles) == 6
    for tile in tiles:
        for index, (a, b) in enumerate(plan.columns[tile.places(tile.slots())]):
            expected = np.zeros((3, 3, 2))
            np.add.at(expected, (codes[a], codes[b], labels), 1)
            np.testing.assert_array_equal(tile.tables(tile.slots()).table(index), expected)


@pytest.fixture
def tall_folder(tmp_path, monkeypatch):
    """A folder that is read by runs of columns, and the result when it is read whole."""
    data, target = table(1500, 3, gaps=True)
    random = np.random.default_rng(0)
    data = data.assign(
        size=random.normal(size=1500),
        word=random.choice(["a", "b", None], 1500),
        same=1,
        weight=random.integers(0, 3, 1500),
        year=np.repeat([2023, 2024], 750),
        y=target,
    )
    data.to_parquet(tmp_path, partition_cols=["year"])
    expected = interplay.analyze(tmp_path, "y", frequency="weight")
    assert {"size", "word", "year"} < set(expected.columns["name"])
    monkeypatch.setattr(parquet, "_TALL_ROWS", 0)
    return tmp_path, expected


def test_workers_or_threads_read_and_encode_a_tall_folder(client, tall_folder, monkeypatch):
    folder, expected = tall_folder
    assert_same(interplay.analyze(folder, "y", frequency="weight", threads=2), expected)
    monkeypatch.setattr("interplay._data.streamed._encode_column", None)  # The workers keep theirs.
    assert_same(interplay.analyze(folder, "y", frequency="weight", client=client), expected)


def test_the_client_encodes_a_folder_that_the_workers_lack(client, tall_folder, monkeypatch):
    folder, expected = tall_folder
    monkeypatch.setattr(parquet, "_stamp", lambda path: (0, 0))  # The workers then see other files.
    assert_same(interplay.analyze(folder, "y", frequency="weight", client=client), expected)


def test_a_folder_that_changes_while_it_is_read_is_refused(tall_folder):
    folder, _ = tall_folder

    class Rewriting(Listener):
        def advance(self, stage, done, total):
            path = next(folder.rglob("*.parquet"))
            pd.read_parquet(path)[:700].to_parquet(path)

    with listening(Rewriting()), pytest.raises(interplay.InputError, match="changed while it was read"):
        interplay.analyze(folder, "y", threads=1)


@pytest.mark.slow
def test_all_workers_killed_in_a_wide_scan_lose_nothing(client, shipments):
    data, target = table(400, 600)
    processes = client.run(os.getpid)

    def kill(step):
        if step == 1:
            for process in processes.values():  # Both, so that no copy of a block can survive.
                psutil.Process(process).kill()

    progress = OnProgress(kill)
    with listening(progress):
        result = interplay.analyze(data, target, top=10, client=client)
    assert_same(result, interplay.analyze(data, target, top=10))
    assert sum(np.prod(shape) for shape in shipments) > data.size
    first_scan = progress.shares[: progress.shares.index(1) + 1]
    assert first_scan == sorted(first_scan)
    assert first_scan[0] < 0.5
    client.wait_for_workers(2, timeout=60)


@pytest.mark.slow
def test_one_worker_killed_in_a_tall_scan_loses_nothing(client):
    data, target = table(5 * BATCH_ROWS, 4)
    options = {"weight": np.random.default_rng(0).random(len(data)) + 0.1}
    process = min(client.run(os.getpid).values())
    with listening(OnProgress(lambda step: step == 1 and psutil.Process(process).kill())):
        result = interplay.analyze(data, target, **options, client=client)
    assert_same(result, interplay.analyze(data, target, **options))
    client.wait_for_workers(2, timeout=60)
    assert process not in client.run(os.getpid).values()


def test_ctrl_c_cancels_the_tasks_under_way(client, monkeypatch):
    futures, submit = [], client.submit

    def recording(*arguments, **options):
        futures.append(submit(*arguments, **options))
        return futures[-1]

    def interrupt(step):
        raise KeyboardInterrupt

    monkeypatch.setattr(client, "submit", recording)
    with listening(OnProgress(interrupt)), pytest.raises(KeyboardInterrupt):
        interplay.analyze(*table(400, 600), top=10, client=client)
    assert len(futures) > 1
    assert all(future.cancelled() for future in futures[1:])
    futures.clear()


@pytest.mark.slow
def test_the_result_outlives_its_client(local_cluster, tmp_path):
    data, target = table(TALL, 6)
    options = {"pairs": [("c0", "c1")]}  # So that the tables below are yet to be counted.
    with distributed.Client(local_cluster, set_as_default=False) as client:
        result = interplay.analyze(data, target, **options, client=client)
    expected = interplay.analyze(data, target, **options)
    for one in (pickle.loads(pickle.dumps(result)), result):
        assert_same(one, expected)
        pd.testing.assert_frame_equal(one.table("c2", "c3"), expected.table("c2", "c3"))
        pd.testing.assert_frame_equal(one.dissimilarity(), expected.dissimilarity())
        lines = [own.plot_interaction("c2", "c3").axes[0].lines[0].get_ydata() for own in (one, expected)]
        np.testing.assert_allclose(*lines)
    result.to_html(tmp_path / "report.html")
    assert "c5" in (tmp_path / "report.html").read_text(encoding="utf-8")
    with pytest.raises(interplay.InputError, match="client is closed"):
        interplay.analyze(data, target, client=client)


def test_anything_but_a_client_is_refused(local_cluster):
    for wrong in (local_cluster, local_cluster.scheduler_address, False):
        with pytest.raises(interplay.InputError, match=r"Give a dask\.distributed\.Client"):
            interplay.analyze(*table(50, 3), client=wrong)


@pytest.mark.slow
def test_dask_is_not_imported_without_a_client():
    script = "import sys; from interplay import analyze; sys.exit('dask' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.slow
def test_a_cluster_that_adapts_from_no_worker_starts_one_and_a_deadly_task_is_named(
    local_cluster, client, monkeypatch
):
    monkeypatch.setattr(local_cluster.scheduler, "allowed_failures", 0)
    local_cluster.scale(0)
    while local_cluster.workers or client.nthreads():
        time.sleep(0.02)
    adaptive = local_cluster.adapt(minimum=0, maximum=1, interval="100ms", wait_count=100)
    try:
        with cluster_of(client) as cluster:
            assert list(cluster.map(operator.mul, b"x", range(3))) == [b"", b"x", b"xx"]
            with pytest.raises(RuntimeError, match="short of memory"):
                list(cluster.in_order(lambda status: cluster.submit(os._exit, status), [1]))
    finally:
        adaptive.stop()
        local_cluster.scale(2)
        client.wait_for_workers(2, timeout=60)

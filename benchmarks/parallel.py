"""Two threads or Dask workers against one: python -m benchmarks.parallel [threads] [workers]

Times are by the clock, so the machine must be quiet. Each is the median of runs that alternate. The first
line says what two threads can gain here at most, which is little where they share one physical core.
"""

import argparse
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import interplay
from benchmarks import speed
from interplay._threads import one_blas_thread, run_in_order

FILES, FILE_ROWS = 8, 250_000


def wall_seconds(run):
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def report(name, with_one, with_two, repeats):
    rounds = [(wall_seconds(with_one), wall_seconds(with_two)) for _ in range(repeats + 1)][1:]
    one, two, ratio = np.median([(one, two, one / two) for one, two in rounds], axis=0)
    print(f"| {name} | {one:.2f} | {two:.2f} | {ratio:.2f}x |", flush=True)


def products(threads):
    square = np.ones((200, 200))
    with one_blas_thread():
        list(run_in_order(lambda _: [np.matmul(square, square)[0, 0] for _ in range(100)], range(8), threads))


def threads():
    report("independent matrix products", partial(products, 1), partial(products, 2), 5)
    for name in speed.TABLES:
        X, y = speed.generate(name)
        report(name, *(speed.call(name, X, y, threads=count) for count in (1, 2)), 5)


def workers():
    from distributed import Client, LocalCluster

    warnings.filterwarnings("ignore", "Port 8787")  # The second scheduler takes a free one.
    options = {"host": "127.0.0.1", "processes": True, "dashboard_address": None, "threads_per_worker": 1}
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalCluster(n_workers=1, **options) as small,
        LocalCluster(n_workers=2, **options) as large,
        Client(small) as one,
        Client(large) as two,
    ):
        rng = np.random.default_rng(0)
        for file in range(FILES):
            rows = pd.DataFrame(rng.integers(0, 10, (FILE_ROWS, 50), np.int8)).add_prefix("x")
            rows.assign(y=rng.integers(0, 2, FILE_ROWS)).to_parquet(Path(folder) / f"{file}.parquet")
        run = partial(interplay.analyze, folder, "y", nominal=True, top=100, threads=1)
        report("a tall folder, threads", run, partial(run, threads=2), 3)
        report("a tall folder, workers", partial(run, client=one), partial(run, client=two), 3)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["threads", "workers"])
    print("| workload | seconds with one | with two | ratio |\n|---|---|---|---|")
    for part in parser.parse_args().parts:
        {"threads": threads, "workers": workers}[part]()


if __name__ == "__main__":
    main()

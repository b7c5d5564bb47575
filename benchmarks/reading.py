"""Reading and encoding a CSV file, beside pandas.read_csv: python benchmarks/reading.py [WORKLOAD ...]

The columns are text, integers and floats in turn. Each figure is the best of five runs on one thread, in
fresh processes, timed after the imports. Memory is the peak above theirs, so this needs Linux.
"""

import argparse
import multiprocessing
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from interplay._data.prepare import prepare

WORKLOADS = {"usual": (100_000, 50), "tall": (1_000_000, 50), "wide": (100_000, 500)}


def write(path, rows, columns):
    rng = np.random.default_rng(0)
    words = pa.array([f"level_{number}" for number in range(30)])
    makers = [
        lambda: words.take(rng.integers(0, 30, rows)),
        lambda: rng.integers(0, 10 ** rng.integers(1, 6), rows),
        lambda: rng.normal(50, 20, rows).round(4),
    ]
    cells = {f"c{place}": makers[place % 3]() for place in range(columns - 1)}
    table = pa.table(cells | {"y": rng.integers(0, 2, rows)})
    pyarrow.csv.write_csv(table, path, pyarrow.csv.WriteOptions(quoting_style="none"))


def peak_megabytes():
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024


def measure(reader, path):
    before, start = peak_megabytes(), time.process_time()
    if reader == "pandas":
        pd.read_csv(path)
    else:
        prepare(path, "y", threads=1)
    return time.process_time() - start, peak_megabytes() - before


def apart(function, *arguments):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, arguments)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS), help=", ".join(WORKLOADS))
    for name in parser.parse_args().workloads:
        rows, columns = WORKLOADS[name]
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "table.csv")
            apart(write, path, rows, columns)
            rounds = [[apart(measure, reader, path) for reader in ("pandas", "interplay")] for _ in range(5)]
            (theirs, their_peak), (ours, our_peak) = np.min(rounds, axis=0)
            print(
                f"{rows:,} x {columns} ({path.stat().st_size / 2**20:,.0f} MB): {ours:.2f} CPU s, "
                f"{our_peak:,.0f} MB; pandas {theirs:.2f} s, {their_peak:,.0f} MB; ratio {ours / theirs:.2f}",
                flush=True,
            )


if __name__ == "__main__":
    main()

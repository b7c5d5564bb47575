"""Measure the peak memory of `analyze` on generated files, each in a fresh process. Linux only.

python benchmarks/memory.py [--rows 100000000] [tall] [wide] [csv]
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

LIMIT_GB = 1.5
GROUP_ROWS = 1_000_000
# VmHWM starts afresh with the program, where ru_maxrss would carry over the generator's peak.
MEASURE = """
import re, sys, time, interplay
start = time.perf_counter()
best = interplay.analyze(sys.argv[1], "y", top=100).pairs.iloc[0]
peak = re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
print(int(peak) * 1024 / 1e9, time.perf_counter() - start, best.a, best.b)
"""


def generate(random, rows, integers, floats):
    """Make columns of three values, columns of distinct floats, and a target that needs c0 and c1."""
    codes = random.integers(0, 3, (integers, rows), np.int8)
    columns = {f"c{at}": column for at, column in enumerate(codes)}
    columns |= {f"f{at}": random.random(rows) for at in range(floats)}
    columns["y"] = (((codes[0] + codes[1]) % 3 == 0) ^ (random.random(rows) < 0.1)).astype(np.int8)
    return pa.table(columns)


def write(kind, path, rows):
    random = np.random.default_rng(0)
    if kind == "wide":
        pq.write_table(generate(random, 1000, 49_989, 10), path)
        return "1,000 x 50,000"
    schema = generate(random, 1, 17, 2).schema
    with (
        pyarrow.csv.CSVWriter(path, schema)
        if kind == "csv"
        else pq.ParquetWriter(path, schema, write_statistics=False)
    ) as writer:
        for start in range(0, rows, GROUP_ROWS):
            writer.write_table(generate(random, min(GROUP_ROWS, rows - start), 17, 2))
    return f"{rows:,} x 20"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", help="tall, wide or csv; by default the first two")
    parser.add_argument("--rows", type=int, default=100_000_000, help="of the tall and the CSV file")
    options = parser.parse_args()
    peaks = []
    for kind in options.kinds or ["tall", "wide"]:
        if kind not in ("tall", "wide", "csv"):
            parser.error(f"There is no workload {kind!r}.")
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "table.csv" if kind == "csv" else "table.parquet")
            shape = write(kind, path, options.rows)
            output = subprocess.check_output([sys.executable, "-c", MEASURE, path], text=True)
            peak, seconds, *pair = output.split()
            print(
                f"{kind}, {shape}, {path.stat().st_size / 1e9:.2f} GB on disk: peak {float(peak):.2f} GB, "
                f"{float(seconds):.0f} s, top pair {' and '.join(pair)}",
                flush=True,
            )
            peaks.append(float(peak))
    return int(max(peaks) >= LIMIT_GB)


if __name__ == "__main__":
    sys.exit(main())

"""The scanners that interplay is timed against. Each gives 10^9 tuples x rows per CPU-second."""

import math
import resource
import shutil
import subprocess
import tempfile
import time
from itertools import combinations
from pathlib import Path

import numpy as np
from scipy.special import xlogy

PLINK = shutil.which("plink1.9") or shutil.which("plink")


def cpu_seconds(run):
    """Of this process and its children."""

    def now():
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    start = now()
    run()
    return now() - start


def bincount_loop(X, y, levels, order):
    """The loop that a NumPy user would write, on as many columns as take about a second."""
    count = 8
    while count < len(levels) and math.comb(count, order) * len(y) < 1.2e8:
        count += 8
    codes = np.ascontiguousarray(X[:, :count].T, np.intp)
    tuples = list(combinations(range(len(codes)), order))

    def loop():
        for first, *others in tuples:
            joint, cells = codes[first], levels[first]
            for column in others:
                joint, cells = joint * levels[column] + codes[column], cells * levels[column]
            counts = np.bincount(joint * 2 + y, minlength=cells * 2).reshape(-1, 2)
            totals = counts.sum(axis=1)
            xlogy(counts, counts).sum() - xlogy(totals, totals).sum()

    return len(tuples) * len(y) / cpu_seconds(loop) / 1e9


def plink_boost(X, y, levels, order):
    """PLINK 1.9's BOOST scan of the same genotypes."""
    from bed_reader import to_bed

    rows, columns = X.shape
    with tempfile.TemporaryDirectory() as folder:
        stem = Path(folder) / "study"
        properties = {"pheno": y + 1, "chromosome": ["1"] * columns, "bp_position": range(1, columns + 1)}
        to_bed(stem.with_suffix(".bed"), X, properties=properties, num_threads=1)
        command = [PLINK, "--threads", "1", "--memory", "2000", "--allow-no-sex", "--bfile", stem]
        command += ["--fast-epistasis", "boost", "--out", stem]
        seconds = cpu_seconds(lambda: subprocess.run(command, check=True, capture_output=True))
    return math.comb(columns, order) * rows / seconds / 1e9

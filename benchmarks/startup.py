"""The command's time on adult beside that of its imports: python -m benchmarks.startup DATA_FOLDER"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.peers import cpu_seconds
from interplay._data.prepare import prepare
from interplay._scan.find import find
from interplay._scan.request import Request
from interplay._scan.tabulator import Tabulator


def seconds(*arguments, **environment):
    start = time.perf_counter()
    subprocess.run(
        [sys.executable, *arguments], check=True, capture_output=True, env=os.environ | environment
    )
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder that holds adult.csv.gz")
    adult = parser.parse_args().data / "adult.csv.gz"
    command = ["-m", "interplay", "analyze", adult, "--target", "income"]
    table, response, _ = prepare(adult, "income")

    def statistics():
        find(Tabulator(table, response), None, Request(None, "gain", 0.05), {})

    jobs = {
        "import pandas": lambda: seconds("-c", "import pandas"),
        "import pandas and numba": lambda: seconds("-c", "import pandas, numba"),
        "the command on adult": lambda: seconds(*command),
        "adult's counting and statistics alone": lambda: cpu_seconds(statistics),
    }
    rounds = [[job() for job in jobs.values()] for _ in range(3)]
    print("| job | seconds |\n|---|---|")
    for name, times in zip(jobs, zip(*rounds, strict=True), strict=True):
        print(f"| {name} | {min(times):.2f} |")
    with tempfile.TemporaryDirectory() as empty:
        print(f"| the command's first ever run | {seconds(*command, NUMBA_CACHE_DIR=empty):.0f} |")


if __name__ == "__main__":
    main()

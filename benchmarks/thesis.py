"""Reproduce the thesis's experiments: python -m benchmarks.thesis DATA_FOLDER

The folder holds the public adult, car and nursery tables. docs/thesis.md discusses the figures.
"""

import argparse
from pathlib import Path

from benchmarks import decomposition, probe_comparison, resolution


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.thesis", description=__doc__)
    parser.add_argument("data_folder", type=Path)
    folder = parser.parse_args().data_folder
    if not folder.is_dir():
        parser.error(f"{folder} is not a folder")
    for experiment in (resolution, probe_comparison, decomposition):
        print(experiment.report(folder), end="\n\n", flush=True)


if __name__ == "__main__":
    main()

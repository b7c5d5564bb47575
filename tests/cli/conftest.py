import csv
import itertools
import os
import subprocess
import sys
from typing import NamedTuple

import pytest

from interplay._cli.compiling import NOTE
from interplay._cli.main import run


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for variable in ("FORCE_COLOR", "TTY_COMPATIBLE", "TTY_INTERACTIVE", "COLUMNS", "PYTHONUNBUFFERED"):
        monkeypatch.delenv(variable, raising=False)


@pytest.fixture
def command(capsys):
    """Run a command line in this process."""

    def call(*arguments):
        status = run([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return Outcome(status, out, err.replace(NOTE + "\n", ""))  # It depends on the state of the cache.

    return call


@pytest.fixture
def process():
    """Start the command as a process of its own, with pipes for the streams that are not given."""
    started = []

    def start(*arguments, env=None, **streams):
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
        line = [sys.executable, "-m", "interplay", *arguments]
        started.append(subprocess.Popen(line, env=os.environ | (env or {}), **streams))
        return started[-1]

    yield start
    for child in started:
        with child:
            child.kill()


@pytest.fixture
def write_table():
    def write(rows, path="table.csv", encoding="utf-8", **dialect):
        with open(path, "w", newline="", encoding=encoding) as file:
            csv.writer(file, **dialect).writerows(rows)
        return path

    return write


@pytest.fixture
def known_table(write_table):
    """Write 80 rows where ``y`` holds two bits: the XOR of the first two columns, and the last two's copy."""

    def write(names=("left", "right", "signal", "copy"), **options):
        bits = itertools.product((0, 1), repeat=3)
        rows = [[a, b, c, c, "pqrs"[2 * (a ^ b) + c]] for a, b, c in bits] * 10
        return write_table([[*names, "y"], *rows] if names else rows, **options)

    return write

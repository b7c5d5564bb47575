"""What only a real process shows: imports, encodings, pipes, signals and terminals."""

import os
import re
import signal
from contextlib import suppress

import pytest

import interplay

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX pipes, signals and terminals")


def imports_and_output(process, *arguments):
    child = process(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"})
    out, err = child.communicate()
    assert child.returncode == 0
    return set(re.findall(r"\| +([\w.]+)$", err.decode(), re.MULTILINE)), out.decode()


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        (["--version"], interplay.__version__),
        (["--help"], "demo"),
        (["analyze", "--help"], "--max-levels"),
        (["fit", "--help"], "naive-bayes"),
    ],
)
def test_help_and_version_start_light(process, arguments, text):
    imports, out = imports_and_output(process, *arguments)
    assert text in out
    assert "cyclopts" in imports
    assert not imports & {"numpy", "pandas", "numba", "pyarrow"}


def test_analyze_loads_nothing_for_drawing_or_learning(process, known_table):
    imports, _ = imports_and_output(process, "analyze", known_table(), "--target", "y")
    assert "numba" in imports
    assert not imports & {"matplotlib", "sklearn", "scipy.stats", "jinja2", "networkx"}


@pytest.mark.parametrize(("format", "name"), [("table", rb"\u5e74"), ("csv", "年".encode())])
def test_output_survives_an_ascii_stream(process, known_table, format, name):
    table = known_table(("年", "b", "c", "d"))
    child = process("analyze", table, "--target", "y", "--format", format, env={"PYTHONIOENCODING": "ascii"})
    assert name in child.communicate()[0]
    assert child.returncode == 0


def test_a_mistake_exits_with_two(process):
    child = process("analyze")
    assert b"Traceback" not in child.communicate()[1]
    assert child.returncode == 2


@posix_only
@pytest.mark.parametrize("flags", [["--help"], ["--format", "csv"]])
def test_a_closed_pipe_ends_quietly(process, known_table, flags):
    reader, writer = os.pipe()
    os.close(reader)
    child = process("analyze", known_table(), "--target", "y", *flags, stdout=writer)
    os.close(writer)
    assert b"Error" not in child.communicate()[1]
    assert child.returncode == 141


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_disk_is_named(process):
    with open("/dev/full", "wb") as full:
        child = process("--version", stdout=full)
    assert child.communicate()[1].startswith(b"error: The disk is full")
    assert child.returncode == 2


@posix_only
def test_ctrl_c_during_the_bar_ends_quietly_with_the_cursor_shown(process, known_table):
    screen, terminal = os.openpty()
    child = process("analyze", known_table(), "--target", "y", stderr=terminal, env={"TERM": "xterm"})
    os.close(terminal)
    shown = b""
    while b"Reading" not in shown:
        shown += os.read(screen, 4096)
    child.send_signal(signal.SIGINT)
    with suppress(OSError):  # How Linux says that the terminal has closed.
        while more := os.read(screen, 4096):
            shown += more
    os.close(screen)
    assert (child.communicate()[0], child.returncode) == (b"", -signal.SIGINT)
    assert b"Traceback" not in shown
    assert b"\x1b[?25l" not in shown


def test_a_table_can_be_piped_in(process, known_table):
    with open(known_table(), "rb") as table:
        child = process("analyze", "-", "--target", " Y", "--format", "csv", stdin=table)
        out, _ = child.communicate()
    assert (child.returncode, out.splitlines()[1][:11]) == (0, b"left,right,")

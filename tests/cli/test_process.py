"""What only a real process shows: imports, encodings, pipes, signals and terminals."""

import json
import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

import interplay
from interplay._cli.arguments import check_destination
from interplay._files import write_whole

TO_STANDARD_OUTPUT = "--model", "naive-bayes", "--output", "/dev/stdout"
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


@pytest.mark.slow
def test_analyze_loads_nothing_for_drawing_or_learning(process, known_table):
    imports, _ = imports_and_output(process, "analyze", known_table(), "--target", "y")
    assert "numba" in imports
    assert not imports & {"matplotlib", "sklearn", "scipy.stats", "jinja2", "networkx"}


@pytest.mark.thinned(2)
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


@pytest.mark.thinned(2)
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


@pytest.mark.slow
def test_a_table_can_be_piped_in(process, known_table):
    with open(known_table(), "rb") as table:
        child = process("analyze", "-", "--target", " Y", "--format", "csv", stdin=table)
        out, _ = child.communicate()
    assert (child.returncode, out.splitlines()[1][:11]) == (0, b"left,right,")


@posix_only
@pytest.mark.parametrize("closed", [1, 2])
def test_a_closed_stream_brings_no_traceback(process, closed):
    child = process("--version" if closed == 1 else "analyze", preexec_fn=lambda: os.close(closed))
    assert (child.communicate(), child.returncode) == ((b"", b""), 0 if closed == 1 else 2)


@pytest.mark.slow
@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_standard_error_costs_no_result_and_a_model_can_be_piped(process, known_table):
    with open("/dev/full", "wb") as full:
        child = process("fit", known_table(), "--target", "y", *TO_STANDARD_OUTPUT, stderr=full)
    assert (json.loads(child.communicate()[0])["format"], child.returncode) == ("interplay model", 0)


@posix_only
@pytest.mark.parametrize("ending", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_signal_during_a_write_leaves_no_draft(ending):
    script = f"""if True:
        import pathlib, signal
        from interplay._files import write_whole
        signal.signal(signal.{ending}, signal.SIG_DFL)
        move = pathlib.Path.replace
        pathlib.Path.replace = lambda *paths: (signal.raise_signal(signal.{ending}), move(*paths))
        write_whole("page.html", "whole")
    """
    assert subprocess.run([sys.executable, "-c", script]).returncode == -getattr(signal, ending)
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"page.html": "whole"}


@posix_only
def test_a_file_keeps_its_mode_and_standard_output_its_file():
    for mode in (0o600, 0o664):
        (page := Path("page.html")).touch()
        page.chmod(mode)
        write_whole(page, "new")
        assert (page.read_text(), page.stat().st_mode & 0o777) == ("new", mode)
    with open("log.txt", "w") as log:
        print("earlier", file=log, flush=True)
        check_destination("--output", descriptor := f"/dev/fd/{log.fileno()}")
        write_whole(descriptor, "later")
    assert Path("log.txt").read_text() == "earlier\nlater"

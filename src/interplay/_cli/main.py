"""The list of commands, and how a run ends."""

import errno
import gc
import signal
import sys
from collections.abc import Callable, Sequence
from typing import NoReturn

from cyclopts import App, CycloptsError, Parameter, UnusedCliTokensError

from interplay._cli import spellings, terminal
from interplay._cli.analyze import analyze
from interplay._cli.demo import demo
from interplay._cli.evaluate import evaluate
from interplay._cli.export import export
from interplay._cli.fit import fit
from interplay._cli.predict import predict
from interplay._cli.suggest import suggest
from interplay._errors import InputError
from interplay._version import __version__

_COMMANDS: Sequence[Callable[..., None]] = (demo, analyze, fit, predict, evaluate, suggest, export)
_OBJECTS_BETWEEN_COLLECTIONS = 100_000  # At the default, collecting during imports takes a tenth of a run.
_DISK_FULL = "error: The disk is full, so the output is incomplete. Free some space and run again."
_USERS_MISTAKE = 2
_CLOSED_PIPE = 141  # What a shell reports of a program that SIGPIPE ended.


def main() -> NoReturn:
    """Run the command as a process of its own."""
    # KeyboardInterrupt waits for compiled code to return, and an import or a compiler callback can swallow
    # it. The system's own way of ending is immediate and silent, and stops a shell loop too.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    terminal.prepare_streams()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        status = run(sys.argv[1:])
        sys.stdout.flush()
    except OSError as error:
        if _is_closed_pipe(error):
            terminal.discard(sys.stdout, sys.stderr)
            status = _CLOSED_PIPE
        elif error.errno == errno.ENOSPC:
            terminal.discard(sys.stdout)
            terminal.note(_DISK_FULL)
            status = _USERS_MISTAKE
        else:
            raise
    gc.freeze()  # Spares the exit a last walk over every imported object.
    sys.exit(status)


def run(arguments: Sequence[str]) -> int:
    """Carry out a command line and return its exit status."""
    app = _app()
    try:
        app(arguments)
    except CycloptsError as error:
        command = " ".join(["interplay", *app.parse_commands(arguments)[0]])
        terminal.note(f"error: {error}")
        if isinstance(error, UnusedCliTokensError):
            terminal.note("Join a list with commas and no spaces, and put a name that has spaces in quotes.")
        terminal.note(f"See '{command} --help'.")
        return _USERS_MISTAKE
    except InputError as error:
        terminal.note(f"error: {spellings.with_flags(str(error))}")
        if flags := spellings.settling_flags(error):
            terminal.note(f"Give {flags}.")
        return _USERS_MISTAKE
    return 0


def _is_closed_pipe(error: OSError) -> bool:
    """Windows reports a write to one as an invalid argument."""
    is_invalid_write = error.errno == errno.EINVAL and error.filename is None
    return isinstance(error, BrokenPipeError) or (sys.platform == "win32" and is_invalid_write)


def _app() -> App:
    app = App(
        name="interplay",
        help="Find the columns of a table that matter together, or say the same thing.",
        help_format="plaintext",
        version=__version__,
        # No automatic --no-X and --empty-X twins, and no list read as JSON because a name opens with "[".
        default_parameter=Parameter(negative=(), json_list=False, json_dict=False),
        console=terminal.console(sys.stdout),
        print_error=False,
        exit_on_error=False,
        result_action="return_value",
    )
    for place, command in enumerate(_COMMANDS):
        app.command(command, sort_key=place)
    return app

"""``interplay export``."""

import re
import sys
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import interplay
from interplay._cli import formats, spellings, terminal
from interplay._cli.arguments import MAIN, ModelFile
from interplay._cli.options import LaterOffsets, refuse_given
from interplay._errors import InputError

_TO = Parameter(
    group=MAIN,
    metavar="FORM",
    help="One SELECT, look-up tables or a rating table as CSV, or a formula for statsmodels.",
)
_TABLE = Parameter(
    group=MAIN, metavar="NAME", help="The table that the SQL reads, as in sales.orders. 'data' if not given."
)
_KEEP = Parameter(
    group=MAIN, metavar="COLS", show_default=False, help="Columns that the SQL passes through, such as a key."
)
_DIALECT = Parameter(
    group=MAIN, metavar="NAME", show_default=False, help="The database. The first two take the same SQL."
)
_TYPED = Parameter(
    group=MAIN,
    negative="",
    show_default=False,
    help="The table stores as numbers and dates what the fit read from text such as (5) or 31 Jan 2024.",
)


def export(
    model: ModelFile,
    /,
    *,
    to: Annotated[Literal["sql", "table", "rating", "formula"], _TO],
    table: Annotated[str | None, _TABLE] = None,
    keep: Annotated[tuple[str, ...], _KEEP] = (),
    dialect: Annotated[Literal["sqlite", "duckdb", "postgresql"], _DIALECT] = "sqlite",
    typed: Annotated[bool, _TYPED] = False,
    offsets: LaterOffsets = LaterOffsets(),  # noqa: B008  (it is frozen)
) -> None:
    """Print an additive model or a term as SQL, as tables or as a formula."""
    if to != "sql" and (table is not None or keep):
        raise InputError(f"--table and --keep do not apply to --to {to}. Drop them, or give --to sql.")
    if to != "sql" and (dialect != "sqlite" or typed):
        flag = "--typed" if typed else "--dialect"
        raise InputError(f"{flag} does not apply to --to {to}. Drop it, or give --to sql.")
    if to != "sql":
        refuse_given(offsets, LaterOffsets(), f"does not apply to --to {to}")
    fitted = interplay.load(model)
    if not hasattr(fitted, "to_sql"):
        raise InputError(
            f"{model!r} holds a {type(fitted).__name__}, and only the additive model can be exported, or a "
            "term. Fit with --model additive, gaussian, poisson, gamma or tweedie."
        )
    is_term = isinstance(fitted, interplay.InteractionTerm)
    if is_term:
        refuse_given(offsets, LaterOffsets(), "does not apply to a term")
        if to not in ("sql", "table"):
            raise InputError(f"{model!r} holds a term, which has no {to} form. Give --to sql or --to table.")
    if to == "sql":
        source = ["data"] if table is None else spellings.table_name(table)
        kept = spellings.items("--keep", keep)
        _write_code(fitted.to_sql(source, keep=kept, dialect=dialect, typed=typed, **offsets.keywords()))
        return
    if to == "formula":
        _write_code(fitted.to_formula())
    else:
        formats.write_csv(fitted.to_table() if to == "table" else fitted.rating_table())
    if not is_term:
        _note_offsets(fitted, to)


def _write_code(text: str) -> None:
    """Code must name values exactly, so what a terminal would obey cannot be spelled out."""
    if sys.stdout.isatty() and any(terminal.printable(line) != line for line in re.split(r"\t|\r?\n", text)):
        raise InputError("A name or a value holds a control character. Send the output to a file with >.")
    sys.stdout.flush()
    sys.stdout.buffer.write(f"{text}\n".encode())


def _note_offsets(fitted: Any, to: str) -> None:
    for role, name in fitted._offset._asdict().items():
        if name is not None or role in fitted._arrays:
            what = f"an {role}" if name is None else f"the {role} {name!r}"
            terminal.note(
                f"The model also has {what}, which is not in the {'formula' if to == 'formula' else 'table'}."
            )

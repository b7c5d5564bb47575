"""How options, lists, and lists that belong to a column, are typed on the command line."""

import csv
import re
from collections.abc import Sequence

from interplay._errors import InputError

# The last "=" outside double quotes ends the name, so the name itself is never quoted.
_ASSIGNMENT = re.compile(r'(.+?)=((?:[^="]|"[^"]*")+)', re.DOTALL)
_OPTIONS = (
    "alpha|bins|frequency|ignore|involving|max_levels|min_call_rate|min_maf|missing|nominal|numeric|order|"
    "special|target|threads|top|weight|exposure|forbid|force|max_order|max_terms|offset|decimal|folds|"
    "power|prediction|covariates|cluster_by|time|holdout|reference|groups|min_rows|components|kinship"
)
_PHRASES = {
    "or {column: cut points}.": "or cut points as in age=30,45,60.",
    "pairs lists what": "--pairs lists what",
    "neither involving nor order 3": "neither --involving nor --order 3",
    "bins='mdl' needs": "--bins mdl needs",
    "forbid or max_order rules": "--forbid or --max-order rules",
    "`involving`": "--involving",
    "`max_levels`": "--max-levels",
}
_SETTLING = {
    "day_first": "--day-first or --month-first",
    "decimal": "--decimal . or --decimal ,",
    "encoding": "--encoding NAME",
    "header": "--no-header if the first row is data",
    "sex": "--no-sex",
    "sheet": "--sheet NAME",
    "typed": "--typed if it does",
}
_OPTION_IN_MESSAGE = re.compile(rf"^(?:{_OPTIONS})(?= cannot be | is )|(?<=, given for )(?:{_OPTIONS})(?=\.)")


def with_flags(message: str) -> str:
    """Respell the argument that a message of the library blames as the flag that the user typed."""
    message = _OPTION_IN_MESSAGE.sub(lambda name: "--" + name[0].replace("_", "-"), message)
    for phrase, respelled in _PHRASES.items():
        message = message.replace(phrase, respelled)
    return message


def settling_flags(error: InputError) -> str | None:
    """The flags that settle what the library refused to guess."""
    return _SETTLING.get(error.option or "")


def items(flag: str, arguments: Sequence[str]) -> list[str]:
    """Read each use of a flag as a row of CSV: ``id,"size, cm"`` is two items."""
    found: list[str] = []
    for argument in arguments:
        try:
            found += next(csv.reader([argument], skipinitialspace=True, strict=True))
        except csv.Error as error:
            raise InputError(
                f"Cannot read {flag} {argument!r}. Separate items with commas, and put double quotes around "
                'one that holds a comma or a line break: id,"size, cm".'
            ) from error
    return [item for item in found if item]


def names(flag: str, arguments: Sequence[str]) -> list[str] | None:
    """Read a list that must not be empty if it is given, as an unset shell variable would make it."""
    found = items(flag, arguments)
    if arguments and not found:
        raise InputError(f"{flag} is empty. Give a column's name.")
    return found or None


def pairs(arguments: Sequence[str]) -> list[list[str]]:
    """Read each use of ``--pairs`` as two names."""
    found = [items("--pairs", [argument]) for argument in arguments]
    for argument, names in zip(arguments, found, strict=True):
        if len(names) != 2 or names[0] == names[1]:
            raise InputError(
                f"Cannot read --pairs {argument!r}. Give two different columns each time, as in "
                "--pairs a,b --pairs a,c."
            )
    return found


def table_name(argument: str) -> list[str]:
    """Read ``sales."order.lines"`` as a schema and a table."""
    try:
        parts = next(csv.reader([argument], delimiter=".", strict=True))
    except csv.Error:
        parts = []
    if not parts or not all(parts):
        raise InputError(
            f"Cannot read --table {argument!r}. Write it as in orders or sales.orders, with double quotes "
            "around a part that holds a dot."
        )
    return parts


def items_by_column(flag: str, arguments: Sequence[str], example: str) -> dict[str, list[str]]:
    """Read each use of a flag as ``COLUMN=ITEM,ITEM``."""
    found: dict[str, list[str]] = {}
    for argument in arguments:
        match = _ASSIGNMENT.fullmatch(argument)
        if not match or not (values := items(flag, [match[2]])):
            raise InputError(f"Cannot read {flag} {argument!r}. Write it as in {flag} {example}.")
        found.setdefault(match[1], []).extend(values)
    return found


def bins(arguments: Sequence[str]) -> str | int | dict[str, list[float]]:
    """Read ``--bins``: one rule for every column, or cut points for some."""
    rules = [argument for argument in arguments if argument in ("auto", "mdl") or argument.isdecimal()]
    if not arguments:
        return "auto"
    if rules and len(arguments) > 1:
        raise InputError(f"--bins {rules[0]} is for every column. Give it alone, or give only cut points.")
    if rules:
        return int(rules[0]) if rules[0].isdecimal() else rules[0]
    cuts = items_by_column("--bins", arguments, "6, --bins mdl or --bins age=30,45,60")
    return {column: [_cut_point(column, text) for text in texts] for column, texts in cuts.items()}


def _cut_point(column: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(
            f"The cut point {text!r} for column {column!r} is not a number, as in --bins age=30,45.5."
        ) from None

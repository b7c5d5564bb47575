"""Phenotypes and covariates as PLINK codes them, and a file of them matched to the people of a fileset."""

import codecs
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from interplay._arrays import Integers
from interplay._errors import InputError
from interplay._io.columns import Column, Dialect, Labels, Numbers
from interplay._io.header import Hints
from interplay._io.plaintext.layout import find_layout
from interplay._io.plaintext.splitting import split_rows
from interplay._io.tables import TextTable

PHENOTYPE = "phenotype"
IDS = ["FID", "IID"]
MISSING_CODE = -9
_GAPS = ("", ".", "na", "nan")
_NUMBER = r"^[+-]?(\d+[.,]?\d*|\.\d+)([eE][+-]?\d+)?$"
_NO_PERSON = re.compile(rb"\s*(#(?!\s*[FI]ID\b)|$)", re.IGNORECASE)  # a comment, or an empty line
_CASES = {"case", "cases", "affected", "patient", "disease"}
_CONTROLS = {"control", "controls", "ctrl", "unaffected", "healthy", "normal"}
_FEW_CODES = 12  # With no more numbers than these, a covariate's words are codes too, such as batch 3a.


def type_covariate(name: str, cells: Sequence[str], *, few_codes: int = _FEW_CODES) -> Column:
    """As to PLINK, -9 in any spelling is missing, and so is a word among numbers."""
    text = pa.array(cells, pa.string())
    is_gap = np.asarray(pc.is_in(pc.utf8_lower(text), pa.array(_GAPS)))
    try:  # Most columns are plain numbers, and this is several times as fast as looking at each cell.
        numbers = pc.if_else(is_gap, None, text).cast(pa.float64())
    except pa.ArrowInvalid:
        numbers = pc.if_else(pc.match_substring_regex(text, _NUMBER), text, None)
        numbers = pc.replace_substring(numbers, ",", ".").cast(pa.float64())
    values = numbers.to_numpy(zero_copy_only=False)
    is_gap = is_gap | (values == MISSING_CODE)
    is_number = np.isfinite(values) & ~is_gap
    is_word = ~is_number & ~is_gap
    if is_word.any():  # What holds a digit may be a number in another notation, which the main reader knows.
        is_word &= ~np.asarray(pc.match_substring_regex(text, r"\pN"))
        are_strays = len(text.filter(is_word).unique()) == 1 or is_word.sum() < is_number.sum()
        is_gap |= is_word & (are_strays and len(np.unique(values[is_number])) > few_codes)
    if (is_number | is_gap).all() and not pc.any(pc.match_substring(text, ",")).as_py():
        return Numbers(name, np.where(is_number, values, np.nan))
    return TextTable(pa.table({name: pc.if_else(is_gap, "", text)})).column(0)


def type_phenotype(name: str, cells: Sequence[str], where: str) -> tuple[Column, list[str]]:
    """Read cases and controls if every value is 0, 1 or 2, and otherwise a column like any other."""
    column = type_covariate(name, cells, few_codes=1)
    if isinstance(column, Labels) or not np.isin(column.values[~column.is_missing()], (0, 1, 2)).all():
        return column, []
    controls, cases = column.values == 1, column.values == 2
    if controls.any() and (column.values == 0).any() and not cases.any():
        raise InputError(
            f"The phenotype {name!r} in {where} holds only 0 and 1, and to PLINK 0 means missing. If this is "
            "0/1 coding, recode controls as 1 and cases as 2, as plink --1 --make-bed does."
        )
    index = np.select([cases, controls], [0, 1], -1).astype(np.int32)
    note = (
        f"{name!r} in {where} has {controls.sum():,} controls (1), {cases.sum():,} cases (2) "
        f"and {(index < 0).sum():,} missing."
    )
    return Labels(name, np.array(["case", "control"], object), index), [note]


def cases_come_first(labels: Sequence[str]) -> bool:
    """Of a phenotype's two classes. The sign of every beta hangs on it."""
    return len(labels) == 2 and (labels[0].lower() in _CASES or labels[1].lower() in _CONTROLS)


def match_file(path: str, people: pd.DataFrame, kind: str) -> tuple[pd.DataFrame, list[str]]:
    """Give a file's values, as text, in the order of `people`, and notes about the matching.

    `kind` is "phenotype" or "covariate".
    """
    where = repr(path)
    try:
        text = read_text(Path(path).expanduser())
    except OSError as error:
        raise InputError(f"Cannot read the {kind} file {where}: {error.strerror}. Check the path.") from None
    return match_people(_with_names(_cells(text, where), where, kind), people, where)


def match_people(listed: pd.DataFrame, people: pd.DataFrame, where: str) -> tuple[pd.DataFrame, list[str]]:
    """`listed` is text, with the column IID and perhaps FID."""
    keys = [key for key in IDS if key in listed]
    remedy = "Start each line with the .fam's FID and IID, or head a single column of IDs with IID."
    rows = find_people(people[keys], listed[keys], where, remedy)
    found = int((rows >= 0).sum())
    note = (
        f"{where} lists {found:,} of the fileset's {len(people):,} people, "
        f"and {len(listed) - found:,} who are not in it."
    )
    matched = listed.drop(columns=keys).reset_index(drop=True).reindex(rows, fill_value="")
    return matched.reset_index(drop=True), [] if found == len(people) == len(listed) else [note]


def find_people(people: pd.DataFrame, listed: pd.DataFrame, where: str, remedy: str) -> Integers:
    """Give the row of `listed` that has each person's IDs, or -1."""
    theirs, ours = (
        pd.Index(list(map("\n".join, ids.to_numpy().tolist())), dtype=object) for ids in (listed, people)
    )
    for keys, place in ((theirs, where), (ours, "the .fam")):
        if not keys.is_unique:
            repeated = keys[keys.duplicated()][0].replace("\n", " ")
            raise InputError(
                f"The ID {repeated!r} occurs more than once in {place}, so people cannot be matched. Give "
                "each person one row, with an FID and IID of their own."
            )
    if (rows := theirs.get_indexer(ours)).max() >= 0:
        return np.asarray(rows)
    raise InputError(
        f"No ID in {where} is in the .fam: one starts with {' '.join(listed.iloc[0])!r}, the other with "
        f"{' '.join(people.iloc[0])!r}. {remedy}"
    )


def read_text(path: Path) -> str:
    """PLINK matches IDs by their bytes, so every file is decoded by one rule, and none by a guess."""
    content = path.read_bytes()
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return content.decode("utf-16" if is_wide else "utf-8-sig")
    except UnicodeDecodeError:
        return content.decode("latin-1")


def _cells(text: str, where: str) -> pd.DataFrame:
    if "\0" in text:
        raise InputError(f"{where} is not readable text. Save it as plain text, with a line for each person.")
    lines = [line for line in text.encode().splitlines() if not _NO_PERSON.match(line)]
    content, words = b"\n".join(lines), [line.split() for line in lines]
    # PLINK takes any run of blanks for one separator. Tabs stay only where a cell is empty or holds a blank.
    after_id = re.match(rb"\s*[^\s,;]+([ \t])(?! *[,;])", content)
    if by_blanks := after_id and (after_id[1] == b" " or len(set(map(len, words))) == 1):
        content = b"\n".join(map(b" ".join, words))
    layout = find_layout(content, where, Hints(Dialect(" " if by_blanks else None), header=False))
    columns = split_rows(content, where, layout, layout.data_start(content)).columns
    trimmed = (pc.utf8_trim_whitespace(own.cast(pa.string())).fill_null("").to_numpy() for own in columns)
    return pd.DataFrame(dict(enumerate(trimmed)), dtype=object)


def as_id(name: object) -> str:
    """FID or IID for any spelling of those, and else the name as it is."""
    return plain if (plain := str(name).lstrip("#").upper()) in IDS else str(name)


def _with_names(rows: pd.DataFrame, where: str, kind: str) -> pd.DataFrame:
    rows = rows[rows.columns[(rows.to_numpy() != "").any(axis=0)]]  # A separator may end each line.
    names = list(map(as_id, rows.iloc[0]))
    if "IID" in names:
        rows = rows.iloc[1:]
    else:
        traits = [f"{'PHENO' if kind == PHENOTYPE else 'COV'}{at}" for at in range(1, len(names) - 1)]
        names = [*IDS, *([PHENOTYPE] if traits == ["PHENO1"] else traits)]
    if rows.empty or set(names) <= set(IDS):
        raise InputError(
            f"{where} holds no {kind}s. Give each person a line of FID, IID and {kind}, or head a "
            "single column of IDs with IID."
        )
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise InputError(f"{where} has several columns named {twice!r}. Give each its own name.")
    return pd.DataFrame(rows.to_numpy(), columns=names, dtype=object)

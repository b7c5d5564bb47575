"""Find the spellings that are one value typed in several ways, such as North, north and NORTH."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from interplay._errors import InputError
from interplay._io.header import as_seen

_LETTERS = re.compile(r"[^\W\d_]+")
_GENOTYPE = re.compile(r"(?:([a-z])[/|]?\1+[\W_]*)+", re.IGNORECASE)  # AA, Aa, A/a, AaBb
_ANSWERS = ({"y", "n"}, {"m", "f"}, {"t", "f"})
# The share of rows in a code's rarer letter cases. Below the first they are slips, and from the second meant.
_SLIPS, _MEANT = 0.02, 0.2


def joined_spellings(name: str, rows: Mapping[str, float], special: Collection[str] = ()) -> dict[str, str]:
    """Give each spelling that is a variant of another the commonest of its kind.

    `rows` has the rows of each spelling. A `special` variant says that the column's spellings all differ.
    """
    alike = _grouped(rows, _uncased)
    groups = [group for group in alike if len(group) > 1]
    if any(spelling in special for group in groups for spelling in group):
        return {}
    same, codes = [], []
    for group in groups:
        cases = _grouped(group, _cased)
        if len(cases) == 1 or _differ_in_a_word(group):
            same.append(group)
        elif _GENOTYPE.fullmatch(_uncased(group[0])) or len(alike) == 1:
            same += cases
        else:
            codes.append(group)
    if codes and _are_slips(name, codes, rows):
        same += codes
    else:
        same += [case for group in codes for case in _grouped(group, _cased)]
    ranked = (sorted(group, key=lambda spelling: (-rows[spelling], spelling)) for group in same)
    return {variant: commonest for commonest, *variants in ranked for variant in variants}


def matched_spellings(new: Iterable[str], levels: Mapping[str, int]) -> dict[str, int]:
    """Give the level of each new spelling that is a variant of just one of the fitted `levels`."""
    groups = {_uncased(group[0]): group for group in _grouped(levels, _uncased)}
    case_matters = any(len({levels[known] for known in group}) > 1 for group in groups.values())
    matched = {}
    for spelling in new:
        group = groups.get(key := _uncased(spelling), [])
        alike = [known for known in group if _cased(known) == _cased(spelling)]
        if not alike and (
            _differ_in_a_word([spelling, *group]) or not (case_matters or _GENOTYPE.fullmatch(key))
        ):
            alike = group
        if len({levels[known] for known in alike}) == 1:
            matched[spelling] = levels[alike[0]]
    return matched


def as_classes(labels: Any, classes: Iterable[Any] | None = None) -> Any:
    """Spell labels as a model's `classes` are spelled, by default as a fit to these labels would."""
    given = pd.Series(np.asarray(labels, object).ravel())
    if pd.api.types.infer_dtype(given, skipna=False) != "string":
        return labels
    rows = Counter(given)
    if classes is None:
        respelled = joined_spellings("y", rows)
    else:
        known = list(map(str, classes))
        places = matched_spellings(rows.keys() - known, {label: at for at, label in enumerate(known)})
        respelled = {label: known[at] for label, at in places.items()}
    return given.replace(respelled) if respelled else labels


def _cased(spelling: str) -> str:
    seen = as_seen(spelling)
    return seen[:-1] if seen.endswith(".") and seen[-2:-1] not in ("", ".") else seen


def _uncased(spelling: str) -> str:
    return _cased(spelling).casefold()


def _grouped(spellings: Iterable[str], key: Callable[[str], str]) -> list[list[str]]:
    groups = defaultdict(list)
    for spelling in spellings:
        groups[key(spelling)].append(spelling)
    return list(groups.values())


def _differ_in_a_word(spellings: Iterable[str]) -> bool:
    """Case means nothing in a word. It may in one letter, in a genotype, or in a short mix such as mW."""
    runs = zip(*(_LETTERS.findall(_cased(spelling)) for spelling in spellings), strict=False)
    for forms in map(set, runs):
        first = min(forms)
        is_usual = all(form in (form.lower(), form.upper(), form.title()) for form in forms)
        if len(forms) > 1 and len(first) >= (2 if is_usual else 5) and not _GENOTYPE.fullmatch(first):
            return True
    return False


def _are_slips(name: str, codes: list[list[str]], rows: Mapping[str, float]) -> bool:
    """Tell whether codes such as a and A are one. Raise if their rows do not tell."""
    letters = {key for key in map(_uncased, rows) if len(key) == 1 and key.isalpha()}
    if letters in _ANSWERS:
        return True
    counts = [[sum(map(rows.__getitem__, case)) for case in _grouped(group, _cased)] for group in codes]
    share = 1 - sum(map(max, counts)) / sum(map(sum, counts))
    if _SLIPS <= share < _MEANT:
        one, other = sorted(codes[0], key=rows.__getitem__)[-2:]
        raise InputError(
            f"Column {name!r} has the codes {other!r:.60} and, less often, {one!r:.60}. If they are one, "
            f"spell them alike. If they differ, list {one!r:.60} as special.",
            option="special",
        )
    return share < _SLIPS

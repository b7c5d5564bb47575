"""Turn names and numbers into labels that fit, in fonts that can show them."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import takewhile

import matplotlib
from matplotlib import font_manager

from interplay._render import wording

_GAP = "\N{HORIZONTAL ELLIPSIS}"


def bits(value: float, *, signed: bool = False) -> str:
    """Write bits with a true minus sign."""
    return wording.bits(value, signed=signed).replace("-", "\N{MINUS SIGN}")


def number(value: float, digits: int = 10) -> str:
    """Write a number with a true minus sign."""
    return wording.number(value, digits).replace("-", "\N{MINUS SIGN}")


def one_line(text: str) -> str:
    """Put spaces for line breaks and for the other characters that SVG cannot hold."""
    if text.isprintable():
        return text
    unfit = ("Cc", "Cs", "Zl", "Zp")
    return "".join(" " if unicodedata.category(c) in unfit or c in "\ufffe\uffff" else c for c in text)


def clipped(text: str, room: int) -> str:
    """Put a text on one line, and cut its middle out if it is longer than `room` letters."""
    return _without_middle(one_line(text), room)


def shortened(names: Sequence[str], room: int = 36) -> list[str]:
    """Cut long names in the middle, to about `room` letters, keeping the part that tells them apart."""
    whole = [one_line(name) for name in names]
    labels = [_without_middle(name, room) for name in whole]
    alike = defaultdict(list)
    for index, label in enumerate(labels):
        alike[label].append(index)
    for label, indices in alike.items():
        if len(indices) > 1 and label != whole[indices[0]]:
            places = zip(*(whole[index] for index in indices), strict=False)
            shared = len(list(takewhile(lambda letters: len(set(letters)) == 1, places)))
            head, start = _head(label, room // 3), max(shared - room // 6, 0)
            for index in indices:
                rest = _head(whole[index][start:], room - room // 3)
                labels[index] = head + _GAP + rest + ("" if whole[index].endswith(rest) else _GAP)
    return _numbered(labels, whole)


def _numbered(labels: list[str], whole: list[str]) -> list[str]:
    """Names that differ in several places may be alike even so."""
    names = defaultdict[str, dict[str, int]](dict)
    for label, name in zip(labels, whole, strict=True):
        names[label].setdefault(name, len(names[label]) + 1)
    return [
        f"{label} ({names[label][name]})" if len(names[label]) > 1 else label
        for label, name in zip(labels, whole, strict=True)
    ]


def font_families(texts: Iterable[str]) -> list[str]:
    """Give the user's matplotlib fonts, then installed ones for the characters that those lack."""
    families = list(matplotlib.rcParams["font.family"])
    usual = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
    lacking = frozenset(c for text in texts for c in one_line(text) if not usual.get_char_index(ord(c)))
    return families + _fonts_with(lacking)


@lru_cache(maxsize=32)
def _fonts_with(characters: frozenset[str]) -> list[str]:
    families = []
    # Last Resort claims every character, and draws a box for each.
    fonts = [f for f in font_manager.fontManager.ttflist if f.weight == 400 and "Resort" not in f.name]
    for entry in sorted(fonts, key=lambda f: ("Sans" not in f.name, f.name, f.fname)):
        if not characters:
            break
        with suppress(OSError, RuntimeError):  # Matplotlib's list can outlive a font.
            font = font_manager.get_font(entry.fname)
            if found := {c for c in characters if font.get_char_index(ord(c))}:
                families.append(entry.name)
                characters -= found
    return families


def _without_middle(text: str, room: int) -> str:
    if _head(text, room) == text:
        return text
    return _head(text, room - room // 3 - 1) + _GAP + _head(text[::-1], room // 3)[::-1]


def _head(text: str, room: int) -> str:
    """Take as much as fits, where an East Asian character needs the room of two letters."""
    if text.isascii():
        return text[:room]
    for index, character in enumerate(text):
        room -= 2 if unicodedata.east_asian_width(character) in "WF" else 1
        if room < 0:
            return text[:index]
    return text

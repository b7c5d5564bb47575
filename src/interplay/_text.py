"""Users' text, made safe to print."""

import re

# Control characters, line and paragraph separators, direction overrides, and undecodable bytes of a path.
_ACTIVE = r"\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff"
_MARKS = r"\u061c\u200e\u200f"  # of direction: they can reverse the figures that follow in a line


def printable(text: str, *, keep_marks: bool = False) -> str:
    r"""Spell out the characters that a terminal would obey: the escape character becomes ``\x1b``."""
    active = f"[{_ACTIVE}]" if keep_marks else f"[{_ACTIVE}{_MARKS}]"
    return re.sub(active, lambda match: match[0].encode("unicode_escape").decode(), text)

"""What was set aside or is suspect in the data, which every command says whatever the format."""

from collections.abc import Iterable, Iterator, Sequence

from interplay._scan.selection import warnings_by_kind

_NAMES_SHOWN = 8


def data_notes(
    skipped: Iterable[tuple[str, str]],
    warnings: Iterable[tuple[str, object, str]],
    *,
    listed_by: str = "--format json",
) -> Iterator[str]:
    """`skipped` has names and reasons, and `warnings` has kinds, columns and messages."""
    names: dict[str, list[str]] = {}
    for name, reason in skipped:
        names.setdefault(reason, []).append(name)
    yield from (f"Set aside {some_names(own)}: {reason}" for reason, own in names.items())
    for kind in warnings_by_kind(warnings):
        yield from (f"warning: {message}" for message in kind.first)
        if kind.others:
            yield f"warning: {len(kind.others):,} more of this kind, which {listed_by} lists."


def some_names(names: Sequence[str]) -> str:
    rest = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(names[:_NAMES_SHOWN]) + rest

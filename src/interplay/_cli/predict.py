"""``interplay predict``."""

# ruff: noqa: B008  (the groups of flags are frozen, so they are safe as defaults)

from typing import Annotated

from cyclopts import Parameter

import interplay
from interplay._cli import formats, spellings
from interplay._cli.arguments import MAIN, ModelFile, TableFile
from interplay._cli.options import LaterOffsets, Reading
from interplay._cli.progress import showing_progress
from interplay._errors import InputError

_KEEP = Parameter(
    group=MAIN, metavar="COLS", show_default=False, help="Columns to pass through, such as an ID."
)


def predict(
    model: ModelFile,
    file: TableFile,
    /,
    *,
    keep: Annotated[tuple[str, ...], _KEEP] = (),
    reading: Reading = Reading(),
    offsets: LaterOffsets = LaterOffsets(),
) -> None:
    """Print each row's prediction, and for a classifier the probability of each class, as CSV."""
    import pandas as pd

    from interplay._cli.new_rows import read_new_rows

    fitted = interplay.load(model)
    if not hasattr(fitted, "predict"):
        raise InputError(
            f"{model!r} holds a transformer, which cannot predict. Give a classifier or a regressor."
        )
    with showing_progress() as progress:
        progress.advance("Reading", 0, 0)
        source = interplay.read_table(file, **reading.keywords())
        table, fitted, warnings, kept, known = read_new_rows(
            source, fitted, spellings.items("--keep", keep), offsets.keywords()
        )
        for warning in warnings:
            progress.note(f"warning: {warning}")
        progress.advance("Predicting", 0, 0)
        frame = pd.DataFrame({"prediction": fitted.predict(table, **known)})
        if hasattr(fitted, "predict_proba"):
            names = [f"p_{label}" for label in fitted.classes_.tolist()]
            frame = frame.join(pd.DataFrame(fitted.predict_proba(table, **known), columns=names))
    if taken := kept.keys() & set(frame):
        raise InputError(f"--keep names {min(taken)!r}, which the output has already. Rename that column.")
    formats.write_csv(pd.DataFrame(kept, index=frame.index).join(frame))

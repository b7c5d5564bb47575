"""``interplay predict``."""

# ruff: noqa: B008  (the groups of flags are frozen, so they are safe as defaults)

import interplay
from interplay._cli import formats
from interplay._cli.arguments import ModelFile, TableFile
from interplay._cli.options import Reading
from interplay._cli.progress import showing_progress
from interplay._errors import InputError


def predict(model: ModelFile, file: TableFile, /, *, reading: Reading = Reading()) -> None:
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
        table, fitted, warnings = read_new_rows(interplay.read_table(file, **reading.keywords()), fitted)
        for warning in warnings:
            progress.note(f"warning: {warning}")
        progress.advance("Predicting", 0, 0)
        frame = pd.DataFrame({"prediction": fitted.predict(table)})
        if hasattr(fitted, "predict_proba"):
            names = [f"p_{label}" for label in fitted.classes_.tolist()]
            frame = frame.join(pd.DataFrame(fitted.predict_proba(table), columns=names))
    formats.write_csv(frame)

"""``interplay predict``."""

# ruff: noqa: B008  (the groups of flags are frozen, so they are safe as defaults)

from typing import Annotated

from cyclopts import Parameter

import interplay
from interplay._cli import formats
from interplay._cli.options import MAIN, File, Reading
from interplay._cli.progress import showing_progress
from interplay._errors import InputError

_MODEL = Parameter(group=MAIN, help="A model's file, from 'interplay fit' or from save.")


def predict(model: Annotated[str, _MODEL], file: File, /, *, reading: Reading = Reading()) -> None:
    """Print each row's predicted label and the probability of each class, as CSV."""
    import pandas as pd

    from interplay._cli.new_rows import read_new_rows

    classifier = interplay.load(model)
    if not hasattr(classifier, "predict_proba"):
        raise InputError(
            f"{model!r} holds a model that transforms columns, and cannot predict. Give a saved classifier."
        )
    with showing_progress() as progress:
        progress.advance("Reading", 0, 0)
        table, warnings = read_new_rows(interplay.read_table(file, **reading.keywords()), classifier)
        for warning in warnings:
            progress.note(f"warning: {warning}")
        progress.advance("Predicting", 0, 0)
        names = [f"p_{label}" for label in classifier.classes_.tolist()]
        frame = pd.DataFrame(classifier.predict_proba(table), columns=names)
        frame.insert(0, "prediction", classifier.predict(table))
    formats.write_csv(frame)

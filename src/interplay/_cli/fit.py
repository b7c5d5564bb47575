"""``interplay fit``."""

# ruff: noqa: B008  (the groups of flags are frozen, so they are safe as defaults)

from typing import Annotated

from cyclopts import Parameter

import interplay
from interplay._cli import models, terminal
from interplay._cli.destination import check_destination
from interplay._cli.options import MAIN, Additive, Frequency, ModelColumns, Reading, TableFile, Target
from interplay._cli.progress import showing_progress

_OUTPUT = Parameter(group=MAIN, metavar="MODEL.json", help="Write the model here.")
_MODEL = Parameter(group=MAIN, metavar="NAME", help=f"One of {models.CHOICES}.")


def fit(
    file: TableFile,
    /,
    *,
    target: Target,
    output: Annotated[str, _OUTPUT],
    model: Annotated[str, _MODEL] = models.DEFAULT,
    reading: Reading = Reading(),
    columns: ModelColumns = ModelColumns(),
    rows: Frequency = Frequency(),
    additive: Additive = Additive(),
) -> None:
    """Fit a model to a table, and save it."""
    options = columns.keywords() | additive.keywords()
    models.check_choice([model], options)
    check_destination("--output", output, [file])
    from interplay._cli.examples import read_examples

    with showing_progress() as progress:
        progress.advance("Reading", 0, 0)
        source = interplay.read_table(file, **reading.keywords())
        examples = read_examples(source, target, rows.frequency, options, [model])
        for note in examples.notes:
            progress.note(note)
        progress.advance("Fitting", 0, 0)
        fitted = models.fitted(model, examples)
    interplay.save(fitted, output)
    terminal.note(f"Fitted {model} on {examples.describe()}. Wrote the model to {output}")

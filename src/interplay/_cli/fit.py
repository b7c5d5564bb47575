"""``interplay fit``."""

# ruff: noqa: B008  (the groups of flags are frozen, so they are safe as defaults)

import os
import warnings
from typing import Annotated

from cyclopts import Parameter

import interplay
from interplay._cli import models, terminal
from interplay._cli.arguments import MAIN, TableFile, Target, check_destination
from interplay._cli.options import Additive, ModelColumns, Reading, Sampling
from interplay._cli.progress import showing_progress
from interplay._errors import InputError

_REPORT_FOLDS = 5
_OUTPUT = Parameter(group=MAIN, metavar="MODEL.json", help="Write the model here.")
_REPORT = Parameter(group=MAIN, metavar="OUT.html", help="Also cross-validate the model, and write a report.")
_MODEL = Parameter(group=MAIN, metavar="NAME", help=f"One of {models.CHOICES}.")


def fit(
    file: TableFile,
    /,
    *,
    target: Target,
    output: Annotated[str, _OUTPUT],
    model: Annotated[str, _MODEL] = models.DEFAULT,
    report: Annotated[str | None, _REPORT] = None,
    reading: Reading = Reading(),
    columns: ModelColumns = ModelColumns(),
    rows: Sampling = Sampling(),
    additive: Additive = Additive(),
) -> None:
    """Fit a model to a table, and save it."""
    options = columns.keywords() | additive.keywords()
    models.check_choice([model], options | {"report": report})
    check_destination("--output", output, [file])
    if report is not None:
        check_destination("--report", report, [file])
        if os.path.realpath(os.path.expanduser(report)) == os.path.realpath(os.path.expanduser(output)):
            raise InputError("--report and --output name the same file. Change one.")
    from interplay._cli.examples import read_examples

    with showing_progress() as progress:
        progress.advance("Reading", 0, 0)
        source = interplay.read_table(file, **reading.keywords())
        examples = read_examples(source, target, rows.keywords(), options, [model])
        for note in examples.notes:
            progress.note(note)
        progress.advance("Fitting", 0, 0)
        model = examples.family or model
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*usually a leak")  # It is told in the command's own way.
            fitted = models.fitted(model, examples)
        for message in getattr(fitted, "warnings_", ()):
            progress.note(f"warning: {message}")
    interplay.save(fitted, output)
    terminal.note(f"Fitted {model} on {examples.describe()}. Wrote the model to {output}")
    if report is not None:
        with showing_progress():
            fitted._write_report(report, examples, min(_REPORT_FOLDS, examples.table.rows))
        terminal.note(f"Wrote the report to {report}")

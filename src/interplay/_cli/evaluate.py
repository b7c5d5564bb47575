"""``interplay evaluate``."""

# ruff: noqa: B008  (the groups of flags are frozen, so they are safe as defaults)

from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

import interplay
from interplay._cli import formats, models, spellings, terminal
from interplay._cli.options import MAIN, Columns, File, Format, Frequency, Reading, Target
from interplay._cli.progress import showing_progress
from interplay._errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_MODELS = Parameter(
    group=MAIN, metavar="NAMES", show_default=False, help=f"Some of {models.CHOICES}. All if not given."
)
_FOLDS = Parameter(group=MAIN, metavar="N", help="The number of folds.")
_SCORES = {"kl": "KL (nats)", "error_rate": "error rate", "information_score": "information (bits)"}
_LEGEND = (
    "Each score is for rows that the model did not learn from, with its standard error. Lower KL and error "
    "rate are better, and higher information. The timid model ignores every column."
)


def evaluate(
    file: File,
    /,
    *,
    target: Target,
    model: Annotated[tuple[str, ...], _MODELS] = (),
    folds: Annotated[int, _FOLDS] = 10,
    format: Format = "table",
    reading: Reading = Reading(),
    columns: Columns = Columns(),
    rows: Frequency = Frequency(),
) -> None:
    """Compare the models on a table by cross-validation."""
    options, names = columns.keywords(), spellings.items("--model", model) or list(models.MODELS)
    models.check_names(names)
    if folds < 2:
        raise InputError(f"--folds cannot be {folds}. Give 2 or more.")
    from interplay._cli.examples import read_examples
    from interplay._cli.folds import cross_validate

    with showing_progress() as progress:
        progress.advance("Reading", 0, 0)
        source = interplay.read_table(file, **reading.keywords())
        examples = read_examples(source, target, rows.frequency, options)
        for note in examples.notes:
            progress.note(note)
        scores = cross_validate(list(dict.fromkeys(names)), examples, folds)
    if format == "csv":
        formats.write_csv(scores)
    elif format == "json":
        formats.write_json(str(scores.to_json(orient="records", double_precision=15)))
    else:
        _show(scores, f"{folds} folds of {examples.describe()}")


def _show(scores: "pd.DataFrame", subject: str) -> None:
    figures = {
        heading: [
            f"{round(value, 3) + 0.0:.3f} +/- {error:.3f}"  # Adding zero turns -0.0 into 0.0.
            for value, error in zip(scores[score], scores[f"{score}_se"], strict=True)
        ]
        for score, heading in _SCORES.items()
    }
    table = terminal.table({"model": scores["model"].tolist()}, figures)
    terminal.show([[terminal.heading("Cross-validation", subject), table], [_LEGEND]])

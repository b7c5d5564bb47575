"""``interplay evaluate``."""

# ruff: noqa: B008  (the groups of flags are frozen, so they are safe as defaults)

from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

import interplay
from interplay._cli import formats, models, spellings, terminal
from interplay._cli.arguments import MAIN, WHOLE, Format, TableFile, Target
from interplay._cli.options import Additive, ModelColumns, Reading, Sampling
from interplay._cli.progress import showing_progress
from interplay._errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_MODELS = Parameter(
    group=MAIN,
    metavar="NAMES",
    show_default=False,
    help=f"Some of {models.CHOICES}. If not given, every classifier, or for a number the regressor.",
)
_PREDICTION = Parameter(
    group=MAIN,
    metavar="COLS",
    show_default=False,
    help="The column of your own model's predictions, or one for each class, to be scored as a rival.",
)
_FOLDS = Parameter(group=MAIN, metavar="N", help="The number of folds.")


def evaluate(
    file: TableFile,
    /,
    *,
    target: Target,
    model: Annotated[tuple[str, ...], _MODELS] = (),
    folds: Annotated[int, WHOLE, _FOLDS] = 10,
    prediction: Annotated[tuple[str, ...], _PREDICTION] = (),
    format: Format = "table",
    reading: Reading = Reading(),
    columns: ModelColumns = ModelColumns(),
    rows: Sampling = Sampling(),
    additive: Additive = Additive(),
) -> None:
    """Compare the models on a table by cross-validation."""
    options = columns.keywords() | additive.keywords()
    names = list(dict.fromkeys(spellings.items("--model", model)))
    models.check_choice(names or list(models.CLASSIFIERS), options)
    if folds < 2:
        raise InputError(f"--folds cannot be {folds}. Give 2 or more.")
    from interplay._cli.examples import read_examples
    from interplay._validate.folds import cross_validate

    with showing_progress() as progress:
        progress.advance("Reading", 0, 0)
        source = interplay.read_table(file, **reading.keywords())
        predicted = spellings.names("--prediction", prediction) or ()
        examples = read_examples(source, target, rows.keywords(), options, names, predicted)
        if additive.offset is not None and examples.family is None:
            raise InputError(
                "Classifiers are compared without an offset. Drop --offset, or name a regressor."
            )
        names = [examples.family] if examples.family else names or list(models.CLASSIFIERS)
        for note in examples.notes:
            progress.note(note)
        rivals = {name: models.build(name, examples.options) for name in names}
        if examples.rival is not None:
            rivals["yours"] = examples.rival
            progress.note(
                "Your predictions are scored as given. If they were fitted to these rows, that flatters them."
            )
        scores = cross_validate(rivals, examples, folds)
    if format == "csv":
        formats.write_csv(scores)
    elif format == "json":
        formats.write_json(str(scores.to_json(orient="records", double_precision=15)))
    else:
        _show(scores, f"{folds} folds of {examples.describe()}")


def _show(scores: "pd.DataFrame", subject: str) -> None:
    from interplay._render import wording

    table = terminal.table({"model": scores["model"].tolist()}, wording.score_columns(scores, "+/-"))
    terminal.show([[terminal.heading("Cross-validation", subject), table], [wording.scores_legend(scores)]])

"""The rows that ``fit`` and ``evaluate`` learn from, chosen and typed as ``analyze`` does it."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from interplay._cli import models
from interplay._cli.summary import data_notes
from interplay._data import predictions
from interplay._data.coders import Coder, NominalCoder, NumericCoder
from interplay._data.evidence.weigh import for_learning
from interplay._data.prepare import open_data, prepare
from interplay._data.response import Response
from interplay._data.roles import AMOUNTS, read_amounts, role_columns
from interplay._data.rules import default_rules, table_rules
from interplay._data.table import Notice
from interplay._errors import InputError
from interplay._io import Source
from interplay._io.columns import Numbers
from interplay._io.tables import RawTable, TypedTable
from interplay._models.base import settled_columns
from interplay._models.counting import classes_of
from interplay._render.wording import counted
from interplay._validate.folds import Cases

_FEW_CLASSES = 5  # More numbers than this may well be counts.
_NAMING_OPTIONS = ("nominal", "numeric", "special", "bins")
_LIMITS = ("max_levels", "max_order", "max_terms", "bands", "n_jobs", "power")
_OFFSETS = ("offset", "exposure")
_TO_REGRESS = "To predict the number itself, give --model gaussian, poisson or gamma."


@dataclass(frozen=True)
class Examples(Cases):
    family: str | None  # None for classes
    name: str  # the target's own. `target` has another where it was cut into classes.
    rows: float
    options: dict[str, Any]  # for an estimator that is given `table`
    notes: list[str]
    rival: pd.DataFrame | None  # the user's own predictions: their means, or a column for each class

    def describe(self) -> str:
        columns = len(self.table.names) - len(self.offsets)
        what = "the numbers in" if self.family else f"{len(set(self.labels.tolist())):,} classes of"
        return f"{self.rows:,.15g} rows, {counted(columns, 'column')} and {what} {self.name!r}"


def read_examples(
    source: Source,
    target: str,
    roles: Mapping[str, Any],
    options: dict[str, Any],
    names: Sequence[str],
    predicted: Sequence[str] = (),
) -> Examples:
    """Read for the models of these `names`, or for all. The flags' `options` that are None are left to each.

    Unless a classifier or a regressor is named, the target decides between them, as it does in `analyze`.
    `predicted` names the columns that hold the user's own predictions.
    """
    family = names[0] if names and names[0] in models.REGRESSORS else None
    raw = open_data(source, [target])
    most_levels = options["max_levels"]
    if most_levels is None:
        most_levels = models.default_max_levels(names or list(models.CLASSIFIERS), raw.rows)
    naming = {name: options[name] for name in _NAMING_OPTIONS}
    if naming["bins"] is None:
        naming["bins"] = "auto"
    default = default_rules(
        nominal=naming["nominal"], bins=naming["bins"], max_levels=most_levels, missing="level"
    )
    offsets = {role: options[role] for role in _OFFSETS if options.get(role)}
    raw.column = cache(raw.column)  # type: ignore[method-assign]  # Each is asked for twice, and typed once.
    rules, position = table_rules(raw, default, **naming), raw.find(target, "target")
    wants_classes = (
        not {*names} <= {models.DEFAULT}
        or isinstance(rules.of(position).bins, tuple)
        or raw.column(position).reading.notation.kind != "number"
    )
    table, response, _ = prepare(
        raw,
        target,
        ignore=[*options["ignore"], *(raw.names[raw.find(name, "prediction")] for name in predicted)],
        max_levels=most_levels,
        family=family,
        power=options.get("power"),
        cut=family is None and wants_classes,
        panels=False,
        **roles,
        **naming,
        **offsets,
    )
    # Each model cuts the columns in its own way, and again in each fold, so it gets their cells.
    columns = settled_columns(raw, table.schema.names, rules, response)
    offsets = {role: raw.names[raw.find(name, role)] for role, name in offsets.items()}
    kept = None if response.kept is None else response.kept[:]
    for role, name in offsets.items():
        columns.append(Numbers(name, read_amounts(raw.column(raw.positions[name]), role, kept)))
    total = float(response.rows)
    if weight := roles["weight"] or roles["frequency"]:
        total = float(read_amounts(raw.column(raw.find(weight, "weight")), "weight", kept).sum())
    coder, notices = response.coder, response.notices
    if coder is not None:
        notices = list(_class_notices(response, coder))
    is_cut = isinstance(coder, NumericCoder) and coder.binned
    return Examples(
        TypedTable(columns, response.rows),
        f"{response.name}_class" if is_cut else response.name,
        response.actual()[:, 0] if coder is None else _class_values(coder)[classes_of(response)],
        replace(for_learning(table, response), given_total=total),
        offsets,
        response.family.name if coder is None else None,
        response.name,
        response.count,
        _options_for(set(table.schema.names), raw, options),
        list(data_notes(table.skipped, [*notices, *table.notices], listed_by="'analyze --format json'")),
        _rival(raw, response, position, predicted) if predicted else None,
    )


def _rival(raw: RawTable, response: Response, target: int, names: Sequence[str]) -> pd.DataFrame:
    columns = [role.batches(raw, AMOUNTS) for role in role_columns(raw, list(names), "prediction")]
    values = predictions.read(raw, columns, raw.column(target), response.kept)
    if response.coder is not None and not response.family.has_classes:
        raise InputError("--prediction holds numbers, but the target was cut into classes. " + _TO_REGRESS)
    response = predictions.attached(raw, response, values, names)
    assert response.prediction is not None
    if response.coder is None:
        return pd.DataFrame(response.prediction[:])
    shares = response.prediction[:]
    if shares.shape[1] == 1:
        shares = np.where(np.arange(2) == response.event, shares, 1 - shares)
    return pd.DataFrame(shares, columns=_class_values(response.coder))


def _class_values(coder: Coder) -> NDArray[Any]:
    """Whole numbers stay numbers, so that 2 comes before 10. All other labels are text."""
    labels = coder.labels()
    is_numbered = isinstance(coder, NominalCoder) and coder.from_numbers
    if is_numbered and all(label.removeprefix("-").isdecimal() and len(label) < 18 for label in labels):
        return np.array(labels).astype(np.int64)
    return np.array(labels, object)


def _class_notices(response: Response, coder: Coder) -> Iterator[Notice]:
    """The response's own, and those that matter only to a classifier."""
    target, is_cut = response.name, isinstance(coder, NumericCoder) and coder.binned
    is_number = coder.notation.kind == "number" and (isinstance(coder, NumericCoder) or coder.from_numbers)
    for notice in response.notices:
        is_hinted = is_number and notice.kind == "target"
        yield notice._replace(message=f"{notice.message} {_TO_REGRESS}") if is_hinted else notice
    if is_number and not is_cut and coder.levels > _FEW_CLASSES:
        message = f"Each of the {coder.levels:,} numbers in {target!r} counts as a class. {_TO_REGRESS}"
        yield Notice("target", (target,), message)


def _options_for(names: Collection[str], raw: RawTable, options: Mapping[str, Any]) -> dict[str, Any]:
    """Keep the options that were given, less the columns that the model will not see."""

    def is_seen(name: str) -> bool:
        return raw.names[raw.find(name, "an option")] in names

    def spelled(name: str, option: str) -> str:
        return raw.names[raw.find(name, option)]

    kept = {option: options[option] for option in _LIMITS if options.get(option) is not None}
    for term in options.get("force") or ():
        if unseen := [name for name in term if spelled(name, "force") not in names]:
            raise InputError(
                f"--force names {unseen[0]!r}, which the model does not learn from: it is ignored, set aside "
                "or has another role. Drop that term."
            )
    for option in ("force", "forbid"):
        terms = [[spelled(name, option) for name in term] for term in options.get(option) or ()]
        if possible := [tuple(term) for term in terms if all(name in names for name in term)]:
            kept[option] = possible
    for option in ("monotone", "base"):
        given = {spelled(name, option): own for name, own in (options.get(option) or {}).items()}
        if seen := {name: own for name, own in given.items() if name in names}:
            kept[option] = seen
    for option in _NAMING_OPTIONS:
        value = options[option]
        if isinstance(value, dict):
            value = {name: own for name, own in value.items() if is_seen(name)}
        elif isinstance(value, list):
            value = list(filter(is_seen, value))
        if value:
            kept[option] = value
    return kept

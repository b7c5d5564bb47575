"""Score an additive model beside the simpler ones that it should beat."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier

from interplay._checks import whole_number
from interplay._data.evidence.weigh import NAMES_CLUSTERS
from interplay._data.naming import unused_name
from interplay._errors import InputError
from interplay._io.columns import Numbers
from interplay._io.tables import TypedTable
from interplay._models.base import settled_columns
from interplay._models.counting import classes_of
from interplay._models.naive_bayes import NaiveBayesClassifier
from interplay._models.responses import for_each_row
from interplay._render.views import MAIN_EFFECTS, THIS_MODEL
from interplay._validate.folds import Cases, cross_validate


def beside_baselines(model: Any, cases: Cases, folds: int) -> pd.DataFrame:
    rivals = {THIS_MODEL: model, MAIN_EFFECTS: clone(model).set_params(max_order=1, force=(), verbose=False)}
    # Naive Bayes can neither take an offset nor leave a forbidden column out.
    if is_classifier(model) and not cases.offsets and not model.forbid:
        typing = {option: getattr(model, option) for option in ("nominal", "numeric", "special")}
        rivals["naive Bayes"] = NaiveBayesClassifier(**typing)
    return cross_validate(rivals, cases, whole_number("folds", folds, 2))


def read_cases(
    model: Any, X: Any, y: Any, sample_weight: Any, cluster_by: Any, given: dict[str, Any]
) -> Cases:
    """`given` has the offset and the exposure. Where one is None, the fit's own column serves."""
    model._open_later(X)  # Refuses a table that lacks one of the model's columns.
    fresh = clone(model)
    raw, rules = fresh._open_first(X)
    known = for_each_row(raw, model._known(**given))
    if is_classifier(model) and "exposure" in known:
        raise InputError("A classifier takes no exposure. Leave it out.")
    cluster_by = model._cluster_by if cluster_by is None else cluster_by
    if cluster_by is True:
        raise InputError(
            "The model was fitted with an array as cluster_by. Give it again, so that no cluster is "
            "split between folds.",
            option="cluster_by",
        )
    response = fresh._read_response(raw, y, sample_weight, cluster_by=cluster_by, **known)
    names = raw.names
    if hasattr(model, "feature_names_in_") and not isinstance(X, np.ndarray):
        names = [name for name in names if name in model._schema.names]
    # The response's offset has any exposure in it, so the folds need no other.
    named = {
        raw.names[raw.find(own, role)]
        for role, own in (known | {"cluster_by": cluster_by}).items()
        if isinstance(own, str)
    }
    used = set(names) - named - set(model._offset)
    left_out = [at for at, name in enumerate(raw.names) if name not in used]
    table, response = fresh._fit_schema(raw, rules, response, sample_weight, left_out)
    used -= {name for name, reason in table.skipped if reason == NAMES_CLUSTERS}
    columns = [
        column if column.name in used else Numbers(column.name, np.zeros(response.rows))
        for column in settled_columns(raw, names, rules, response)
    ]
    offsets = {}
    if response.offset is not None:
        if response.outputs > 1:
            raise InputError("An offset for each class cannot be cross-validated. Leave out X and y.")
        offsets["offset"] = unused_name("offset", names)
        columns.append(Numbers(offsets["offset"], response.offset[:].ravel()))
    labels = fresh.classes_[classes_of(response)] if is_classifier(model) else response.actual()[:, 0]
    return Cases(TypedTable(columns, response.rows), model._target_name, labels, response, offsets)

"""Score an additive model beside the simpler ones that it should beat."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier

from interplay._checks import whole_number
from interplay._data.naming import unused_name
from interplay._errors import InputError
from interplay._io.columns import Numbers
from interplay._io.tables import TypedTable
from interplay._models.additive.offsets import as_array
from interplay._models.base import checked_labels, checked_target
from interplay._models.naive_bayes import NaiveBayesClassifier
from interplay._render.views import MAIN_EFFECTS, THIS_MODEL
from interplay._validate.folds import Cases, cross_validate


def beside_baselines(model: Any, cases: Cases, folds: int) -> pd.DataFrame:
    rivals = {THIS_MODEL: model, MAIN_EFFECTS: clone(model).set_params(max_order=1, force=())}
    # Naive Bayes can neither take an offset nor leave a forbidden column out.
    if is_classifier(model) and not cases.offsets and not model.forbid:
        typing = {option: getattr(model, option) for option in ("nominal", "numeric", "special")}
        rivals["naive Bayes"] = NaiveBayesClassifier(**typing)
    return cross_validate(rivals, cases, whole_number("folds", folds, 2))


def read_cases(model: Any, X: Any, y: Any, sample_weight: Any, given: dict[str, Any]) -> Cases:
    """`given` has the offset and the exposure. Where one is None, the fit's own column serves."""
    model._open_later(X)  # Refuses a table that lacks one of the model's columns.
    columns, _, kept, weights = clone(model)._read_first(X, sample_weight)
    if is_classifier(model):
        classes, places = checked_labels(model, y, kept)
        labels = classes[places]
    else:
        labels = model._family.checked(checked_target(model, y, len(kept))[kept])
    offsets = {role: name for role, name in model._offset._asdict().items() if name is not None}
    for role, own in given.items():
        if isinstance(own, str):
            offsets[role] = own
        elif own is not None:
            values = as_array(own, role, len(kept))[kept]
            if values.shape[1] > 1:
                raise InputError(f"An {role} for each class cannot be cross-validated. Leave out X and y.")
            offsets[role] = unused_name(role, [column.name for column in columns])
            columns.append(Numbers(offsets[role], np.ascontiguousarray(values[:, 0])))
    if lacking := [role for role in model._arrays if role not in offsets]:
        raise InputError(
            f"The model was fitted with an array as its {lacking[0]}. Give {lacking[0]}= here too."
        )
    if is_classifier(model) and "exposure" in offsets:
        raise InputError("A classifier takes no exposure. Leave it out.")
    used = {*model._features.names, *offsets.values()}
    if hasattr(model, "feature_names_in_") and not isinstance(X, np.ndarray):
        columns = [column for column in columns if column.name in used]
    return Cases(TypedTable(columns, len(labels)), model._target_name, labels, weights, offsets)

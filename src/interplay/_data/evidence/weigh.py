"""Encode the columns, and let their cells settle what the rows are worth."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from interplay._arrays import Floats, Integers
from interplay._data.counts import refuse_unused_counts
from interplay._data.evidence.cells import Cells
from interplay._data.evidence.clusters import Likeness, find_people
from interplay._data.evidence.copies import without_copies
from interplay._data.evidence.panels import find_panel
from interplay._data.evidence.weights import at_first_sight, settled_weights
from interplay._data.response import Response
from interplay._data.roles import Role, gather
from interplay._data.rules import TableRules
from interplay._data.table import Table
from interplay._io.tables import RawTable

NAMES_CLUSTERS = "identifier: it names the clusters (name it as nominal or numeric to keep it)"
_UNLIKE_CLASSES = 1.4


def weighed(
    raw: RawTable,
    positions: Integers,
    rules: TableRules,
    response: Response,
    encode: Callable[[Integers, Response], Table],
    *,
    covariates: Sequence[Role] = (),
    sample_weight: Floats | None = None,
    panels: bool = False,
) -> tuple[Table, Response]:
    """Each finding changes the rows that count, and so the bins and identifiers: the table is encoded anew.

    `sample_weight` has the weights of the rows that count, if the user did not say of what kind they are.
    Clusters that the user gave are taken to say all about which rows belong together. With one class, there
    is no target to judge copies by. `panels` also seeks people whose target varies. That is for tests: a
    model may be meant to predict the same people or shops again, and would lose by their clusters.
    """

    def encoded(rows: Response, aside: Sequence[tuple[str, str]] = ()) -> Cells:
        table = encode(np.setdiff1d(positions, [raw.positions[name] for name, _ in aside]), rows)
        return Cells(raw, rules, replace(table, skipped=[*aside, *table.skipped]), rows, covariates)

    cells = encoded(response if sample_weight is None else at_first_sight(response, sample_weight))
    refuse_unused_counts(raw, positions, rules, cells.response, cells.table)
    if sample_weight is not None and (settled := settled_weights(cells, sample_weight)):
        cells = encoded(settled)
    if response.clusters is not None or len(response.labels) == 1 or not cells.table.schema.names:
        return cells.table, cells.response
    if merged := without_copies(cells, is_in_cases=sample_weight is None):
        # With fewer rows, a row number would no longer look like one.
        cells = encoded(_stored(raw, merged), cells.table.skipped)
    if (people := find_people(cells) or (find_panel(cells) if panels else None)) is None:
        return cells.table, cells.response
    response = _stored(raw, people.response)
    if people.labels is not None:
        cells = encoded(response, [*cells.table.skipped, *((one, NAMES_CLUSTERS) for one in people.labels)])
    return cells.table, response


def _stored(raw: RawTable, response: Response) -> Response:
    """The response of a streamed table goes back to a temporary file."""
    arrays = {name: own for name, own in vars(response).items() if isinstance(own, np.ndarray)}
    stored: dict[str, Any] = {
        name: gather(raw, [own], own.dtype, *own.shape[1:]) for name, own in arrays.items()
    }
    return replace(response, **stored)


def apart_from_classes(response: Response) -> tuple[Response, Floats] | None:
    """Split sampling weights into a factor for each class, and what is left. None if the factors are alike.

    Such factors, as of oversampling, only multiply the odds. Left in the rows, they would let a single row of
    a heavy class decide its bin.
    """
    if response.weighting != "weight" or not response.family.has_classes:
        return None
    assert response.weights is not None
    assert response.classes is not None
    weights, classes = response.weights[:], response.classes[:]
    factors = np.bincount(classes, weights) / np.bincount(classes)
    if factors.max() < _UNLIKE_CLASSES * factors.min():
        return None
    left = weights / factors[classes]
    if np.allclose(left, 1, rtol=1e-9, atol=0):
        return replace(response, weights=None, weighting="none"), factors
    return replace(response, weights=left), factors


def for_learning(table: Table, response: Response) -> Response:
    """A learner takes a weight as so many cases. Scale the weights to the cases that the rows are worth.

    Sampling weights then sum to Kish's effective size. Clusters divide that by the largest design effect of
    a column, and become the groups that share a fold.
    """
    if response.weighting != "weight" and response.clusters is None:
        return response
    weights = np.ones(response.rows) if response.weights is None else response.weights[:]
    scale = weights.sum() / (weights @ weights) if response.weighting == "weight" else 1.0
    if response.clusters is None:
        return replace(response, weights=weights * scale)
    place, discount = table.schema.positions.get(response.people or ""), 1.0
    if place is None or table.schema.types[place] != "nominal":  # Categories take up the clusters' effects.
        discount /= (
            Likeness(table, response, roughly=True)
            .design_effects(np.arange(len(table.schema.names))[:, None])
            .max(initial=1)
        )
    return replace(
        response,
        weights=weights * scale * discount,
        discount=float(discount),
        weighting="frequency",
        groups=response.clusters[:],
        clusters=None,
        cluster_count=0,
    )

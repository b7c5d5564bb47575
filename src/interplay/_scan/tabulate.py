"""Count the tables that figures and the report show."""

from collections.abc import Sequence

import numpy as np

from interplay._scan.crosstabs import Crosstab
from interplay._scan.sample import Sample


def count_crosstabs(sample: Sample, tuples: Sequence[Sequence[str]]) -> list[Crosstab]:
    """Count tuples of one length, all in a single pass over the rows."""
    if not tuples:
        return []
    positions = np.array([[sample.position(name) for name in names] for names in tuples])
    kept = sample.levels - sample.dropped
    labels = {at: list(sample.encoded.labels(at))[: kept[at]] for at in np.unique(positions).tolist()}
    tables = sample.counter.tables(positions)
    return [
        Crosstab(
            tuple(sample.names[columns]),
            tuple(labels[column] for column in columns),
            tables.table(index)[tuple(slice(kept[column]) for column in columns)],
        )
        for index, columns in enumerate(positions.tolist())
    ]

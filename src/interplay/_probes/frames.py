"""Write scores as a frame of pairs."""

from typing import Any

import numpy as np
import pandas as pd

from interplay._arrays import Integers
from interplay._scan.sample import Sample


def pair_frame(sample: Sample, pairs: Integers, **columns: Any) -> pd.DataFrame:
    """Highest `score` first, where there is one. Scores that differ by rounding alone tie, and go by name."""
    frame = pd.DataFrame({"a": sample.names[pairs[:, 0]], "b": sample.names[pairs[:, 1]], **columns})
    ranks = np.sort(sample.name_rank[pairs], axis=1)
    scores = np.round(columns.get("score", np.zeros(len(pairs))), 12)
    return frame.iloc[np.lexsort((ranks[:, 1], ranks[:, 0], -scores))].reset_index(drop=True)

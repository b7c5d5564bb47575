"""A list of blocks as one linear map, from coefficients to each row's scores."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from interplay._arrays import Floats
from interplay._engine import sums
from interplay._models.additive.priors import Block

_NEGLIGIBLE = 1e-5  # of the mean curvature


class Design:
    def __init__(self, blocks: Sequence[Block]) -> None:
        self.blocks = list(blocks)
        cell_starts = np.cumsum([0, *(len(block.occupied) for block in blocks)])
        starts = np.cumsum([0, *(block.size for block in blocks)])
        self.size, self._cell_count = int(starts[-1]), int(cell_starts[-1])
        self.spans = [slice(*ends) for ends in pairwise(starts.tolist())]
        self._cell_spans = [slice(*ends) for ends in pairwise(cell_starts.tolist())]
        self._cells = np.column_stack([block.cells for block in blocks])
        self._cells += cell_starts[:-1].astype(np.uint32)

    def scores(self, coefficients: Floats) -> Floats:
        table = [
            block.expand(coefficients[span]) for block, span in zip(self.blocks, self.spans, strict=True)
        ]
        scores = np.empty((len(self._cells), coefficients.shape[1]))
        sums.look_up(self._cells, np.ascontiguousarray(np.concatenate(table)), scores)
        return scores

    def pull_back(self, values: Floats) -> Floats:
        """The transpose of `scores`."""
        by_cell = np.zeros((self._cell_count, values.shape[1]))
        sums.add_up(self._cells, values, by_cell)
        spans = zip(self.blocks, self._cell_spans, strict=True)
        return np.concatenate([block.project(by_cell[span]) for block, span in spans])

    def gram(self, weights: Floats, first: int = 0) -> Floats:
        """The rows of X' diag(weights) X that belong to the blocks from `first` on."""
        # Where a class is all but decided, most rows have no curvature.
        live = weights > _NEGLIGIBLE * weights.mean()
        rows = slice(None) if live.mean() > 0.8 else np.flatnonzero(live)
        cells, weights = self._cells[rows], np.ascontiguousarray(weights[rows])
        skipped = self.spans[first].start
        half = np.zeros((self.size - skipped, self._cell_count))
        for index, block in enumerate(self.blocks[first:], first):
            span, stop = self.spans[index], self._cell_spans[index].stop
            crossed = np.zeros((len(block.occupied), stop))
            sums.add_up_crossed(block.cells[rows], cells, index + 1, weights, crossed)
            half[span.start - skipped : span.stop - skipped, :stop] = block.project(crossed)
        gram = np.zeros((self.size - skipped, self.size))
        for block, span, cell_span in zip(self.blocks, self.spans, self._cell_spans, strict=True):
            below = max(span.start - skipped, 0)
            gram[below:, span] = block.project(half[below:, cell_span].T).T
            if span.start >= skipped:
                after = span.stop - skipped
                gram[below:after, span.stop :] = gram[after:, span].T
        return gram

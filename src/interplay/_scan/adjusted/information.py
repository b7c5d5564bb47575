"""The information matrix of a design, and its border with other blocks. These products are the main cost.

They weigh the rows by their curvature at some estimate, which nearby fits may go on using: a matrix that is a
little off costs a test a little power, and never its level. So does taking it as zero between classes.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from interplay._arrays import Floats
from interplay._scan.adjusted.regression import Design, Estimate, matrix_of
from interplay._scan.adjusted.terms import Block
from interplay._stats.information import ratio

_BATCHES_COMPARED = 16
_MOST_DRIFT = 0.3  # the root mean square of the curvatures' relative change


class Border(NamedTuple):
    """Of one block outside a design. Each array has an entry for each output."""

    design: Design
    across: Floats  # (outputs, the design's size, the block's size)
    own: Floats


@dataclass(frozen=True)
class Information:
    design: Design
    at: Estimate
    gram: Floats  # (outputs, the design's size, the design's size)
    known: Mapping[Block, Border] = field(default_factory=dict)

    @classmethod
    def of(cls, estimate: Estimate) -> "Information":
        threads = estimate.design.regression.threads
        gram: Any = sum(one.design.cross(one.design, one.curvature, threads) for one in estimate.batches())
        return cls(estimate.design, estimate, gram)

    def curvature(self, index: int) -> Floats:
        regression = self.design.regression
        if regression.has_fixed_curvature:
            return regression.observed(regression.spans[index])[1][:, None]
        return self.at.batch(index).curvature

    def near(self, estimate: Estimate, *, exactly: bool = False) -> "Information":
        """This one, if it will do at another estimate of its design."""
        regression = self.design.regression
        if regression.has_fixed_curvature:
            return self
        if not (exactly or self.design.is_cheap):
            change = total = 0.0
            for index in range(0, len(regression.spans), -(-len(regression.spans) // _BATCHES_COMPARED)):
                old, new = self.curvature(index), estimate.batch(index).curvature
                change, total = change + ratio(2 * (new - old) ** 2, new + old).sum(), total + new.sum()
            if change <= _MOST_DRIFT**2 * total:
                return self
        return Information.of(estimate)

    def borders(self, blocks: Sequence[Block]) -> list[Border]:
        found = {}
        for block in blocks:
            known = self.known.get(block)
            if known and known.design.spans.keys() >= self.design.spans.keys():
                across = known.across[:, known.design.places(self.design.blocks)]
                found[block] = Border(self.design, across, known.own)
        if lacking := [block for block in blocks if block not in found]:
            found |= zip(lacking, self._measured(lacking), strict=True)
        return [found[block] for block in blocks]

    def knowing(self, blocks: Sequence[Block]) -> "Information":
        """Take some borders in one pass, for the fits that leave out parts of this design."""
        known = dict(zip(blocks, self.borders(blocks), strict=True))
        for block, span in self.design.spans.items():
            known[block] = Border(self.design, self.gram[:, :, span], self.gram[:, span, span])
        return replace(self, known=known)

    def extended(self, blocks: Sequence[Block]) -> "Information":
        """With more blocks after its own."""
        if not blocks:
            return self
        regression, size = self.design.regression, self.design.size
        design = Design(regression, [*self.design.blocks, *blocks], self.design)
        added, gram = (
            Design(regression, blocks, design),
            np.zeros((regression.outputs, design.size, design.size)),
        )
        gram[:, :size, :size] = self.gram
        for index in range(len(regression.spans)):
            matrix, curvature = added.matrix(index), self.curvature(index)
            gram[:, :size, size:] += self.design.matrix(index).cross(matrix, curvature, regression.threads)
            gram[:, size:, size:] += matrix.cross(matrix, curvature, regression.threads)
        gram[:, size:, :size] = gram[:, :size, size:].mT
        return replace(self, design=design, gram=gram)

    def restricted(self, blocks: Sequence[Block]) -> "Information":
        places, design = self.design.places(blocks), Design(self.design.regression, blocks, self.design)
        return replace(self, design=design, gram=self.gram[:, places[:, None], places])

    def _measured(self, blocks: Sequence[Block]) -> list[Border]:
        regression = self.design.regression
        across: Any = 0.0
        grams: list[Any] = [0.0] * len(blocks)
        for index, rows in enumerate(regression.spans):
            matrix, curvature = matrix_of(blocks, rows), self.curvature(index)
            across += self.design.matrix(index).cross(matrix, curvature, regression.threads)
            grams = [gram + piece.gram(curvature) for gram, piece in zip(grams, matrix.pieces, strict=True)]
        return [
            Border(self.design, across[:, :, span], gram)
            for span, gram in zip(matrix.spans, grams, strict=True)
        ]

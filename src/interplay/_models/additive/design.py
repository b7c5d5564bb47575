"""A list of blocks as one linear map, from coefficients to each row's scores."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from interplay._arrays import Codes, Floats, Shares, in_runs
from interplay._data.table import spans_of
from interplay._engine import sums
from interplay._models.additive.grids import Grid
from interplay._models.additive.priors import Block
from interplay._threads import run_in_order

_NEGLIGIBLE = 1e-5  # of the mean curvature
_VALUES_IN_A_BAND = 1 << 19
_ROWS_AT_ONCE = 1024  # of a block's design, which then stay in the cache


class Design:
    """Blocks on the same grids share their cells, and each row's entries among them."""

    _tables: dict[tuple[Grid, ...], tuple[slice, slice]]  # the cells and the entries of each
    _cells: Codes
    _shares: Shares
    _cell_count: int

    def __init__(self, blocks: Sequence[Block], known: "Design | None" = None) -> None:
        """`known` is a design of the first few of the blocks."""
        self.blocks = list(blocks)
        self.spans = _spans([block.size for block in blocks])
        self.size = self.spans[-1].stop
        self._tables = {} if known is None else dict(known._tables)
        cells, shares = ([], []) if known is None else ([known._cells], [known._shares])
        self._cell_count, entries = (0, 0) if known is None else (known._cell_count, known._cells.shape[1])
        for block in blocks:
            if block.grids not in self._tables:
                own, parts = block.corners()
                cells.append((own + self._cell_count).astype(np.uint32))
                shares.append(parts.astype(np.float32))
                self._tables[block.grids] = (
                    slice(self._cell_count, self._cell_count + len(block.occupied)),
                    slice(entries, entries + own.shape[1]),
                )
                self._cell_count, entries = (own.stop for own in self._tables[block.grids])
        self._cells, self._shares = (np.ascontiguousarray(np.hstack(own)) for own in (cells, shares))

    def scores(self, coefficients: Floats) -> Floats:
        table = np.zeros((self._cell_count, coefficients.shape[1]))
        for block, span in zip(self.blocks, self.spans, strict=True):
            table[self._tables[block.grids][0]] += block.expand(coefficients[span])
        scores = np.zeros((len(self._cells), coefficients.shape[1]))
        sums.look_up(self._cells, self._shares, 0, self._cells.shape[1], table, scores)
        return scores

    def pull_back(self, values: Floats) -> Floats:
        """The transpose of `scores`."""
        by_cell = np.zeros((self._cell_count, values.shape[1]))
        sums.add_up(self._cells, self._shares, self._cells.shape[1], np.ascontiguousarray(values), by_cell)
        return np.concatenate([block.project(by_cell[self._tables[block.grids][0]]) for block in self.blocks])

    def gram(self, weights: Floats, first: int = 0, threads: int = 1) -> Floats:
        """The rows of X' diag(weights) X that belong to the blocks from `first` on."""
        # Where a class is all but decided, most rows have no curvature.
        live = weights > _NEGLIGIBLE * weights.mean()
        rows = slice(None) if live.mean() > 0.8 else np.flatnonzero(live)
        cells, shares, weights = self._cells[rows], self._shares[rows], np.ascontiguousarray(weights[rows])
        tables = [self._tables[block.grids] for block in self.blocks]
        reaches = np.maximum.accumulate([[own.stop for own in table] for table in tables]).tolist()
        skipped = self.spans[first].start
        gram = np.zeros((self.size - skipped, self.size))

        def cross(index: int) -> Floats:
            """One block against the cells of all blocks up to it, by the cheaper of two ways."""
            block, (own, entries), (cell_stop, stop) = self.blocks[index], tables[index], reaches[index]
            by_cells: float = len(cells) * stop * (entries.stop - entries.start)
            by_cells += len(block.occupied) * cell_stop * (1 + block.size / 30)
            by_rows = len(cells) * (stop + 10) * (1.5 + block.size / 4) + block.size * cell_stop
            if block.basis is None or by_cells < by_rows:
                crossed = np.zeros((len(block.occupied), cell_stop))
                sums.add_up_crossed(
                    cells, shares, entries.start, entries.stop, own.start, stop, weights, crossed
                )
                return block.project(crossed).T
            basis, by_cell = np.ascontiguousarray(block.basis), np.zeros((cell_stop, block.size))
            places, parts = cells[:, entries] - np.uint32(own.start), shares[:, entries].copy()
            for part in spans_of(len(cells), _ROWS_AT_ONCE):
                values = np.zeros((part.stop - part.start, block.size))
                sums.look_up(places[part], parts[part], 0, places.shape[1], basis, values)
                values *= weights[part, None]
                sums.add_up(cells[part], shares[part], stop, values, by_cell)
            return by_cell

        def fill(band: list[int]) -> None:
            """Some blocks' rows, up to the diagonal. Their cells are projected together."""
            start, stop = self.spans[band[0]].start, self.spans[band[-1]].stop
            half = np.zeros((reaches[band[-1]][0], stop - start))
            for index in band:
                span = self.spans[index]
                half[: reaches[index][0], span.start - start : span.stop - start] = cross(index)
            for block, span, (own, _) in zip(self.blocks[: band[-1] + 1], self.spans, tables, strict=False):
                gram[start - skipped : stop - skipped, span] = block.project(half[own]).T

        bands = in_runs(
            range(first, len(self.blocks)),
            lambda at: self.blocks[at].size * max(reaches[at][0], len(cells) // 4),
            _VALUES_IN_A_BAND,
        )
        list(run_in_order(fill, bands, threads))
        for span in self.spans[first:]:
            own = slice(span.start - skipped, span.stop - skipped)
            gram[own, span.stop :] = gram[own.stop :, span].T
        return gram


def _spans(sizes: Sequence[int]) -> list[slice]:
    return [slice(*ends) for ends in pairwise(np.cumsum([0, *sizes]).tolist())]

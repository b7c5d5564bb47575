"""The exact summary of a column with too many distinct values for memory: sorted, in parts, on disk."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from interplay._arrays import Flags, Floats
from interplay._data.cuts import mdl_splits_in_parts
from interplay._data.summary import Summary, joined
from interplay._io.spill import Spill, SpilledList

PART_CELLS = 1 << 21  # tallies in a part; a spelling counts for `_TEXT_CELLS` more
BUCKETS = 1 << 17
_TEXT_CELLS = 8
_MARKS_PER_PART = 2000


class LongSummary:
    def __init__(self, summaries: Iterable[Summary]) -> None:
        """Sort by ranges of values, whose bounds come from evenly spaced marks in each batch."""
        runs: SpilledList[Summary] = SpilledList(Spill())
        marks, self.missing = [], 0.0
        for run in summaries:
            size = max(2, PART_CELLS // (run.tallies.shape[1] + _TEXT_CELLS * run.is_text))
            step = -(-size // _MARKS_PER_PART)
            marks.append(run.values[step - 1 :: step].copy())
            self.missing += run.missing
            runs.append(replace(run, missing=0.0))
        bounds = np.unique(np.sort(np.concatenate(marks))[size // step :: size // step])
        scratch = Spill()
        ranges: list[SpilledList[Summary]] = [SpilledList(scratch) for _ in range(len(bounds) + 1)]
        for run in runs:
            edges = [0, *np.searchsorted(run.values, bounds).tolist(), len(run.values)]
            for pieces, start, stop in zip(ranges, edges, edges[1:], strict=False):
                if start < stop:
                    pieces.append(run.take(slice(start, stop)))
        del runs
        self.parts: SpilledList[Summary] = SpilledList(Spill())
        self.starts = [0]
        self.present = self.lone = 0.0  # rows: with a value, and with a value of their own
        self.all_once = True
        for pieces in filter(len, ranges):
            part = joined(list(pieces))
            self.parts.append(part)
            self.starts.append(self.starts[-1] + len(part.values))
            self.present += float(part.counts.sum())
            self.lone += float(part.counts[part.counts <= 1].sum())
            self.all_once &= bool((part.counts == 1).all())
        self.distinct = self.starts[-1]
        self._bucket = max(2, self.distinct // BUCKETS)

    def whole(self) -> Summary:
        return replace(joined(list(self.parts)), missing=self.missing)

    def every(self, step: int) -> Summary:
        pieces = zip(self.starts, self.parts, strict=False)
        return joined([part.take(np.arange(-at % step, len(part.values), step)) for at, part in pieces])

    def bucket_starts(self) -> Floats:
        return np.concatenate([part.values[:: self._bucket].copy() for part in self.parts])

    def condensed(self, opened: Flags) -> Summary:
        """Keep the values of the `opened` buckets. In each other bucket, one value stands for all."""
        pieces, done = [], 0
        for part in self.parts:
            firsts = np.arange(0, len(part.values), self._bucket)
            starts = np.repeat(opened[done : done + len(firsts)], self._bucket)[: len(part.values)]
            starts[firsts] = True
            done += len(firsts)
            at = np.flatnonzero(starts)
            # A fraction stands for its bucket, since bins of whole numbers are named in another way.
            fractions = np.where(part.values == np.floor(part.values), np.nan, part.values)
            values = np.fmin.reduceat(fractions, at)
            values = np.where(np.isnan(values), part.values[at], values)
            pieces.append(replace(part, values=values, tallies=np.add.reduceat(part.tallies, at)))
        return replace(joined(pieces), missing=self.missing)

    def mdl_firsts(self, max_bins: int) -> tuple[float, ...]:
        """Give the first value of each MDL bin but the lowest."""
        sums = np.sum([part.weight_sums() for part in self.parts], axis=0)

        def class_counts(start: int, stop: int) -> Iterator[Floats]:
            for index, (first, end) in enumerate(zip(self.starts, self.starts[1:], strict=False)):
                if first < stop and start < end:
                    part = self.parts[index].take(slice(max(start - first, 0), stop - first))
                    yield part.class_weights * (sums[0] / sums[1])

        splits = mdl_splits_in_parts(class_counts, self.distinct, max_bins)
        holders = (np.searchsorted(self.starts, splits, side="right") - 1).tolist()
        return tuple(
            float(self.parts[index].values[split - self.starts[index]])
            for index, split in zip(holders, splits, strict=True)
        )

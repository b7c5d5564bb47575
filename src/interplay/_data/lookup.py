"""Answer for one encoded column at a time, so that a wide table never pays for all its coders."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from interplay._arrays import Codes, Integers
from interplay._data.binning import Refined, refine
from interplay._data.block import Block
from interplay._data.coders import Coder, narrow_codes
from interplay._data.fitting import (
    fit_nominal,
    fit_numeric,
)
from interplay._data.reading import EACH_A_LEVEL, describe
from interplay._data.rules import Rules
from interplay._data.summary import Summary, summarize
from interplay._io.columns import Column, Numbers


class Single(NamedTuple):
    """A column that was encoded outside the block."""

    coder: Coder | None  # None for a column binned with others: it is fitted if it is asked for
    levels: int
    has_missing: bool
    codes: Codes
    reading: str
    source: Column | None  # held for the finer coding of a binned column
    refined: Refined | None = None


class Lookup:
    """Makes a kept column's coder, or its finer codes, when they are asked for."""

    def __init__(self, names: list[str], own: dict[int, Single], block: Block | None, rules: Rules) -> None:
        self.names = names
        self._coders = {index: single.coder for index, single in own.items() if single.coder is not None}
        self._readings = {index: single.reading for index, single in own.items()}
        block_column = Numbers("", np.empty(0))
        self._block_reading = describe(block_column, rules, nominal=False, levels=EACH_A_LEVEL)
        self._sources = {index: single.source for index, single in own.items() if single.source is not None}
        # The codes are left out: they may have been copied, and would double the memory held.
        self._block = block and block._replace(ranked=replace(block.ranked, codes=np.empty((0, 0), np.uint8)))
        self._rules = rules
        self._refined = {index: single.refined for index, single in own.items() if single.refined is not None}

    def reading(self, index: int) -> str:
        return self._readings.get(index, self._block_reading)

    def coder(self, index: int) -> Coder:
        if index not in self._coders and index in self._sources:
            summary = summarize(self._sources[index])
            self._coders[index] = coarse = fit_numeric(self.names[index], summary, self._rules)
            self._refined[index] = refine(self.names[index], summary, coarse)
        elif index not in self._coders:
            assert self._block is not None
            values = self._block.ranked.values(self._block.places[index])
            # Each value is a level, so their counts decide nothing.
            summary = Summary(values, np.ones((len(values), 1)), 0.0)
            if self._rules.type == "nominal":
                self._coders[index] = fit_nominal(summary, self._rules)
            else:
                self._coders[index] = fit_numeric(self.names[index], summary, self._rules)
        return self._coders[index]

    def fine(self, index: int) -> tuple[Codes, Integers] | None:
        if index not in self._sources:
            return None
        self.coder(index)  # This fits a column that was binned with others.
        fine, parents = self._refined[index]
        return narrow_codes(fine, self._sources[index]), parents

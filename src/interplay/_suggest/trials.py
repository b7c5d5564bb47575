"""Judge the terms of a study, so that a main effect which the model lacks passes for nothing else."""

import math
from collections.abc import Iterable, Iterator
from functools import cache

import numpy as np

from interplay._arrays import Codes
from interplay._stats.information import ratio
from interplay._suggest.judge import Judge, Verdict
from interplay._suggest.refit import Effect
from interplay._suggest.study import Study

_MOST_COLUMNS, _MOST_PARAMETERS, _ROWS_PER_PARAMETER = 12, 1000, 50


class Trials:
    """Judges `columns` at once, since every pair's verdict depends on theirs."""

    def __init__(self, study: Study, columns: Iterable[int]) -> None:
        self._study, self._fine = study, cache(study.fine)
        self._judge = Judge(study.outcomes, study.weights, sampling=study.weighted)
        self._best_coding: dict[int, Codes] = {}
        self.singles = {column: self._of_column(column) for column in columns}
        surest = sorted(self.singles, key=lambda column: self.singles[column].log_p)
        bar = math.log(0.05 / len(study.table.schema.names))
        lacking = [column for column in surest if self.singles[column].log_p <= bar]
        # The columns that the model fits best stand for its own, whose effects a refit would adjust.
        # A covariate model holds no SNPs.
        fitted = surest[len(lacking) :][::-1] if study.table.loci is None else []
        self._fitted = self._affordable(fitted)
        self._lacking = lacking[:_MOST_COLUMNS]
        # Left in the residuals, a main effect can look like an interaction of columns correlated with it.
        self.mended = self._judge
        if lacking:
            self.mended = self._judge.with_main_effects(list(self._mending()))

    def _affordable(self, columns: list[int]) -> list[int]:
        """The first of the columns, as far as the rows can carry their parameters."""
        study = self._study
        room = min(study.response.count / _ROWS_PER_PARAMETER, _MOST_PARAMETERS)
        costs = np.cumsum(study.table.schema.levels[columns]) * study.outcomes.actual.shape[1]
        return columns[: min(int((costs <= room).sum()), _MOST_COLUMNS)]

    def _mending(self) -> Iterator[Effect]:
        """A step and a slope in each bin: steps alone leave a curve's rise inside the bins."""
        study, spent = self._study, 0
        for column in [*self._lacking, *self._fitted][:_MOST_COLUMNS]:
            levels = (self._fine(column) if column in self._lacking else study.codes[column]).astype(np.int64)
            yield Effect(levels)
            if binned := study.table.binned[column]:
                values = study.values(column)
                # From a value of each bin's own, so that a bin of one value has exactly no slope.
                anchors = np.zeros(levels.max() + 1)
                anchors[levels] = values
                along = values - anchors[levels]
                yield Effect(levels, ratio(along, abs(along).max()))
            spent += (levels.max() + 1) * (1 + binned) * study.outcomes.actual.shape[1]
            if spent > _MOST_PARAMETERS:
                return

    def _of_column(self, column: int) -> Verdict:
        study = self._study
        codings = [study.codes[column]]
        # Coarse bins see a smooth effect best. Fine ones see what a model with such bins still lacks.
        if study.table.binned[column]:
            codings.append(self._fine(column))
        verdicts = [self._judge([], [codes], study.complete([column])) for codes in codings]
        best = int(np.argmin([verdict.log_p for verdict in verdicts]))
        self._best_coding[column] = codings[best]
        return verdicts[best]._replace(log_p=min(verdicts[best].log_p + math.log(len(codings)), 0))

    def of_pair(self, pair: tuple[int, ...]) -> Verdict:
        study = self._study
        mains = [self._fine(at) for at in pair]
        return self.mended(mains, [study.codes[at] for at in pair], study.complete(pair))

    def refitted_deviance(self, term: tuple[int, ...]) -> float | None:
        """The deviance once other columns give back what they took of the term. None if there are none."""
        study, rows = self._study, self._study.complete(term)
        others = [at for at in self._fitted if at not in term]
        if not others:
            return None
        mains = [study.codes[at] for at in others]
        if len(term) == 1:
            return self._judge.deviance_beside(mains, [self._best_coding[term[0]]], rows)
        mains += [self._fine(at) for at in term]
        return self.mended.deviance_beside(mains, [study.codes[at] for at in term], rows)

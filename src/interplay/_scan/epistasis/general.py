"""The search of any table, for a fileset that the two tests of genotypes do not cover."""

import math
from collections.abc import Sequence
from itertools import combinations, permutations, starmap
from typing import Any

import numpy as np

from interplay._arrays import Floats
from interplay._scan.adjusted.stepwise import Outcome
from interplay._scan.adjusted.terms import Block, Columns, Factor
from interplay._scan.adjusted.testing import Verdict, score_terms
from interplay._scan.epistasis.calls import Calls
from interplay._scan.epistasis.search import FilesetSearch
from interplay._scan.epistasis.testing import chi_squares
from interplay._stats.tails import log_chi_square_tail

_STEPS = 250  # of a score that marks groups


class GeneralSearch(FilesetSearch):
    """It too finds nothing that linkage, relatives, or a SNP's effect by group could explain."""

    def __init__(self, *arguments: Any, calls: Calls) -> None:
        super().__init__(*arguments, calls=calls)
        self._linked: dict[Columns, float] = {}  # with the log p that each had
        self._by_groups: set[Columns] = set()  # tested on top of their effects by group

    def is_linked(self, term: Columns) -> bool:
        return term in self._linked

    def linked(self) -> list[Columns]:
        """The pairs that would have passed."""
        bar = math.log(self.alpha / max(self.scope.tests, 1))
        return [term for term, log_p in self._linked.items() if len(term) == 2 and log_p <= bar]

    def _test(self, terms: Sequence[Columns]) -> None:
        super()._test(terms)
        for term in terms:
            self._weaken(term, self.outcomes[term].log_p, self.inflation)
            log_p = self.outcomes[term].log_p
            if log_p < math.log(self.alpha) and any(starmap(self.linkage.confounds, combinations(term, 2))):
                self._linked[term] = log_p
                self._weaken(term, 0.0, 1.0)
        self._by_groups -= set(terms)
        self._test_by_groups()

    def _note_retested(self, columns: Columns, verdict: Verdict, outcome: Outcome) -> None:
        super()._note_retested(columns, verdict, outcome)
        self._weaken(columns, outcome.log_p, self.inflation)

    def _test_by_groups(self) -> None:
        """One refit serves the surest term that passes, and all that share a SNP with it."""
        done = self._by_groups
        while passing := [own for own in self.passing() if own in self.verdicts and own not in done]:
            surest = min(passing, key=lambda own: (round(self.outcomes[own].log_p, 6), self.ranks(own)))
            done.add(surest)
            if surest not in self.admitted and (blocks := self._effects_by_group(surest)):
                sharing = [own for own in passing if set(own) & set(surest) and own not in self.admitted]
                fit = self.fit.with_blocks([*self.fit.blocks, *blocks])
                for term, verdict in score_terms(fit, {own: self.trials(own) for own in sharing}).items():
                    self._weaken(term, verdict.log_p, self.inflation)

    def _effects_by_group(self, term: Columns) -> list[Block]:
        """Each SNP's effect by what the covariates predict of the others, and with X by sex."""
        predicted = dict(zip(term, self.predicted(term).T, strict=True))
        groups = [(snp, predicted[other]) for snp, other in permutations(term, 2)]
        if self.calls.on_x[list(term)].any():
            groups += [(snp, self.calls.loci.is_male * 1.0) for snp in term]
        spare = -1 - len(self.predictors.covariates)  # No covariate has this number.
        return [
            Block.of({snp: self.predictors[snp].cells(4), spare: _line(scores)})
            for snp, scores in groups
            if np.ptp(scores)
        ]

    def _weaken(self, term: Columns, log_p: float, inflation: float) -> None:
        if log_p < 0 and inflation > 1:
            log_p = float(log_chi_square_tail(chi_squares(np.array([log_p])) / inflation, np.ones(1))[0])
        self._latest[term] = log_p = max(log_p, self.outcomes[term].log_p)
        self.outcomes[term] = self.outcomes[term]._replace(log_p=log_p)


def _line(scores: Floats) -> Factor:
    codes = ((scores - scores.min()) / np.ptp(scores) * _STEPS).round().astype(np.uint8)
    steps = (np.arange(_STEPS + 1) - codes.mean()) / codes.std()
    shares = np.bincount(codes) / len(codes)
    return Factor(codes.__getitem__, shares, None, np.column_stack([np.ones(_STEPS + 1), steps]))

"""The stepwise search among pairs of SNPs: one lead for each signal, and none that linkage could explain."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from interplay._arrays import Floats, Integers
from interplay._data.table import NO_CALL
from interplay._engine.cost import MOST_TUPLES, announce
from interplay._engine.departures import Screen
from interplay._progress import listener
from interplay._scan.adjusted.baseline import Baseline
from interplay._scan.adjusted.fit import Fit
from interplay._scan.adjusted.regression import Regression
from interplay._scan.adjusted.screen import Residuals
from interplay._scan.adjusted.stepwise import Outcome, Search, tuples_of
from interplay._scan.adjusted.terms import Block, Columns
from interplay._scan.adjusted.testing import score_terms
from interplay._scan.epistasis.calls import Calls, orthonormal
from interplay._scan.epistasis.neighbours import Linkage
from interplay._scan.epistasis.null import Null, design_of
from interplay._scan.epistasis.structure import Kinship, capped_mean
from interplay._scan.epistasis.testing import MAIN_EFFECTS, Tests, chi_squares, tests_by_cells, tests_in_full
from interplay._stats.families import FAMILIES
from interplay._stats.information import ratio
from interplay._stats.tails import log_chi_square_tail, p_values, q_values

_ROUNDS, _ROUNDS_OF_SNPS = 12, 6
_FEW_PAIRS = 200  # So few are all tested in full.
_LEAST_SHORTLIST = 500
_PLAUSIBLE, _NEVER_PLAUSIBLE = 20, 0.05  # The cells' p may be this many times the full test's.
_MOST_SNPS, _MOST_PAIRS = 100, 50  # that the fit allows for
_PEOPLE_FOR_A_SNP, _PEOPLE_FOR_A_PAIR, _MOST_VALUES = 40, 60, 2e7
INFLATED = 1.05
_MANY_EXPLAINED, _MOST_EXPLAINING, _PEOPLE_FOR_A_COLUMN = 10, 150, 10
_PREDICTS = 1e-3  # a p-value
_LIKE_NOISE = 0.95  # While a refit leaves this share of the noise, the screen would keep the same pairs.


class PairTest(NamedTuple):
    """A row of `Tests`."""

    log_p: float
    each_log_p: list[float]
    deviance: float
    df: int
    strength: float


class _Covariates(Baseline):
    """It starts from the covariates alone. Each number is a line, until its residuals ask for a curve."""

    def first_fit(self) -> Fit:
        self._first_intervals = 0
        self.include(self._predictors.covariates)
        fit = self._null.with_blocks(self.blocks)
        self._refuse_copies(fit)
        return self._refined(fit, [])

    def telling(self, fit: Fit) -> list[int]:
        return self._telling(fit)


class _ByCopies(Residuals):
    """The screen's trends are the copies of an allele."""

    @cached_property
    def screen(self) -> Screen:
        loci, levels = self._table.loci, self._table.schema.levels
        assert loci is not None
        trends = np.where(loci.copies == NO_CALL, 1, loci.copies) / 4 + 0.25
        return super().screen._replace(trends=trends[np.arange(4) < levels[:, None]])


class FilesetSearch(Search):
    def __init__(self, *arguments: Any, calls: Calls) -> None:
        self.calls = calls
        super().__init__(*arguments)
        self.of_covariates = self.fit.with_blocks(
            [block for block in self.fit.blocks if max(block.columns, default=-1) < 0]
        )
        self._covariates = orthonormal(design_of(self.of_covariates))
        response, residuals = self.regression.response, residuals_of(self.of_covariates, self._covariates)
        controls = (response.actual()[:, 0] == 0) & (response.family.name in ("binomial", "cox"))
        self.linkage = Linkage(calls, self._covariates, residuals, controls)
        self.inflation = 1.0  # by which genomic control divides every statistic

    def predicted(self, snps: Sequence[int]) -> Floats:
        """(people, SNPs): what the covariates predict of the copies, or zero if that is only chance."""
        copies, covariates = self.calls.centred(np.array(snps)).T, self._covariates
        predicted = covariates @ (covariates.T @ copies)
        statistics = self.calls.people * ratio(predicted.var(axis=0), copies.var(axis=0, dtype=np.float64))
        log_p = log_chi_square_tail(statistics, np.full(len(snps), len(covariates.T) - 1.0))
        return np.asarray(predicted * (log_p < math.log(_PREDICTS)))


class SnpSearch(FilesetSearch):
    """Call `begin` first. `aside` has the pairs that could pass but are no leads, whose p counts as one."""

    baseline_kind = _Covariates
    baseline: _Covariates

    def __init__(self, *arguments: Any, calls: Calls) -> None:
        self.kinship: Kinship | None = None
        super().__init__(*arguments, calls=calls)
        self.tests: dict[Columns, PairTest] = {}
        self.aside: dict[Columns, Columns | None] = {}  # with the lead of its clump, or None if it is linked
        self.have_passed: dict[Columns, None] = {}  # the strongest first
        self.shortlisted = 0
        self._controls: Integers | None = None
        self._haplotypes: list[Columns] = []  # those of `aside` that the fit allows for
        self._mates: dict[Columns, Columns] = {}  # for a pair, a surer one that tags the same two regions
        self._explaining: list[Floats] = []  # columns that have explained many pairs away
        self._listed: dict[Columns, None] = {}
        self._null: tuple[Fit, Null] | None = None

    def begin(self, kinship: Kinship | None, controls: Integers | None) -> None:
        """`controls` are random pairs, for genomic control of what a model of relatives misses."""
        self.kinship, self._controls = kinship, controls
        self._add_telling_snps()

    def is_linked(self, pair: Columns) -> bool:
        return pair in self.aside and self.aside[pair] is None

    def linked(self) -> list[Columns]:
        """The pairs that would have passed."""
        return [pair for pair in self.aside if self.is_linked(pair) and self._would_pass(pair)]

    def model(self) -> Null:
        if self._null is None or self._null[0] is not self.fit:
            self._null = self.fit, Null(self.fit, self.calls, self.kinship, self._explaining)
        return self._null[1]

    def residuals(self, fit: Fit | None = None) -> Residuals:
        if self._screened is None or self._screened[0] is not self.fit:
            fit, of_classes = self.fit, self._of_classes
            if self.kinship is not None or self._explaining:
                model = self.model()
                plain: dict[str, Any] = {"family": FAMILIES["gaussian"], "offset": None, "prediction": None}
                response = replace(self.regression.response, values=model.roots * model.residuals, **plain)
                fit, of_classes = Fit.null(Regression(response, self.regression.threads)), None
            # Classes of like residuals screen genotypes well enough, so exact sums are never affordable.
            self._screened = self.fit, _ByCopies(fit, self.table, MOST_TUPLES, self._cluster, of_classes)
        return self._screened[1]

    def run(self) -> None:
        for plan in self.scope.plans:
            announce(plan, self.calls.people, weighted=False, threads=self.regression.threads)
        self._screen()
        self._search()

    def q_values(self) -> dict[Columns, float]:
        """Pairs that tag the same two regions are one discovery, so only the surest counts for the others."""
        counted = [pair for pair in self.outcomes if pair not in self._mates]
        p = p_values(np.array([self.outcomes[pair].log_p for pair in counted]))
        q = dict(zip(counted, q_values(p, self.scope.tests).tolist(), strict=True))
        for pair, surer in self._mates.items():
            q[pair] = min(max(q[surer], math.exp(self.outcomes[pair].log_p) * self.scope.tests), 1.0)
        return q

    def needs_refit(self, columns: Columns) -> bool:
        return True

    def _screen(self) -> None:
        self._listed |= dict.fromkeys(map(self.term, self.scope.listed))
        for plan in self.scope.plans:
            self.shortlisted = size = max(self.scope.top(plan) or plan.tuples, _LEAST_SHORTLIST)
            pairs = tuples_of(plan) if plan.tuples <= size else self.residuals().best(plan, size)[0].tolist()
            self._listed |= dict.fromkeys(map(self.term, pairs))

    def _search(self) -> None:
        for turn in range(2 * _ROUNDS):
            leads, plausible = self._find_leads()
            room = self._room_for_pairs() if turn < _ROUNDS else 0
            entering = [own for own in leads if own not in self._expelled][:room]
            haplotypes = self._new_haplotypes()[: max(room - len(entering) - 2, 0)]
            if entering or haplotypes:
                noise = self.model().dispersion
                self._haplotypes += haplotypes
                self.admitted |= {pair: [self._block(pair)] for pair in entering}
                self.baseline.include(snp for pair in (*entering, *haplotypes) for snp in pair)
                self.fit = self._fitted()
                if _is_flooded(plausible) or self.model().dispersion < _LIKE_NOISE * noise:
                    self._add_telling_snps()
                    self._screen()
            elif not self._confirm():
                break
        self._mark_echoes()
        self.verdicts |= score_terms(
            self.fit, {pair: self.trials(pair) for pair in self.passing() if pair not in self.admitted}
        )

    def _room_for_pairs(self) -> int:
        most = int(np.clip(self.regression.telling_rows / _PEOPLE_FOR_A_PAIR, 4, _MOST_PAIRS))
        return max(most - len(self.admitted) - len(self._haplotypes), 0)

    def _block(self, pair: Columns) -> Block:
        return self.trials(pair)[0].block

    def _fitted(self, without: Sequence[Columns] = ()) -> Fit:
        pairs = [pair for pair in (*self.admitted, *self._haplotypes) if pair not in without]
        return self.fit.with_blocks([*self.baseline.blocks, *map(self._block, pairs)])

    def _add_telling_snps(self) -> None:
        """Forward selection. Of SNPs in linkage one enters at a time, since it may stand for the others."""
        most = min(
            _MOST_SNPS, self.regression.telling_rows / _PEOPLE_FOR_A_SNP, _MOST_VALUES / self.calls.people
        )
        for _ in range(_ROUNDS_OF_SNPS):
            room = int(most) + 1 + len(self.predictors.covariates) - len(self.baseline.blocks)
            if room <= 0 or not (telling := self.baseline.telling(self.fit)):
                break
            self.baseline.include(self.linkage.pruned(telling[: 10 * _MOST_SNPS])[:room])
            self.fit = self._fitted()

    def _test_by_cells(self, pairs: Sequence[Columns]) -> None:
        if pairs:
            self._note(pairs, tests_by_cells(self.model(), np.array(pairs), self.inflation))

    def _test_in_full(self, pair: Columns, model: Null) -> None:
        self._note([pair], tests_in_full(model, pair, self._beside(*pair), self.inflation))

    def _note(self, pairs: Sequence[Columns], tests: Tests) -> None:
        rows = map(PairTest._make, zip(*(own.tolist() for own in tests), strict=True))
        for pair, test in zip(pairs, rows, strict=True):
            self.tests[pair], self.outcomes[pair] = test, Outcome(test.log_p, test.deviance, test.df)

    def _beside(self, a: int, b: int) -> Floats:
        """What could pass for a x b: the SNPs' neighbours, and a main effect that differs between groups.

        The groups are those that the other SNP marks: the covariates that predict it, and on X the sexes.
        """
        calls, predicted = self.calls, self.predicted([b, a])
        own = np.vstack([MAIN_EFFECTS, np.zeros(5)])[calls.cells(a, b)]
        columns = [calls.centred(self.linkage.nearest(a, b)).T, own[:, 1:] * np.tile(predicted, 2)]
        if calls.on_x[a] or calls.on_x[b]:
            columns.append(own * calls.loci.is_male[:, None])
        return np.hstack(columns)

    def _bar(self) -> float:
        """The log p at which one more pair would be a finding."""
        return math.log(self.alpha * (len(self.admitted) + 1) / max(self.scope.tests, 1))

    def _plausible(self) -> list[Columns]:
        """The pairs outside the fit that could pass, the surest first. Among those that do, the strongest."""
        bar = self._bar()
        lenient = min(bar + math.log(_PLAUSIBLE), math.log(_NEVER_PLAUSIBLE))
        passing = set(self.passing())
        pairs = [own for own, one in self.outcomes.items() if one.log_p <= lenient or own in passing]

        def key(pair: Columns) -> tuple[float, float, list[int]]:
            test = self.tests[pair]
            return max(round(test.log_p, 4), bar), -float(f"{test.strength:.6g}"), self.ranks(pair)

        return sorted((pair for pair in pairs if pair not in self.admitted), key=key)

    def _find_leads(self) -> tuple[list[Columns], int]:
        """Give the pairs outside the fit that pass and lead their clumps, and how many might have passed."""
        model, self._mates = self.model(), {}
        self._control(model)
        self.aside = {pair: self.aside[pair] for pair in self._haplotypes}
        pairs = [pair for pair in self._listed if pair not in self.admitted and pair not in self.aside]
        self._test_by_cells(pairs)
        in_full = set(pairs) if self.scope.tests <= _FEW_PAIRS else set()
        for pair in in_full:
            self._test_in_full(pair, model)
        self._set_aside(self.aside)
        heads, plausible = list(self.admitted), self._plausible()
        would_pass, explained = dict.fromkeys(filter(self._would_pass, plausible)), []
        for done, pair in enumerate(plausible):
            listener().advance("Testing", done, len(plausible))
            if surer := next((head for head in heads if self.linkage.tag_alike(pair, head)), None):
                self._mates[pair] = surer
                continue
            if self.linkage.confounds(*pair):
                self._set_aside({pair: None})
                continue
            before = self.tests[pair].log_p
            if pair not in in_full:
                self._test_in_full(pair, model)
            if self.tests[pair].log_p <= max(self._bar(), before + 1):
                heads.append(pair)
                continue
            explained.append(pair)
            if len(explained) == _MANY_EXPLAINED and self._allow_for(explained):
                if _is_flooded(len(plausible)):
                    self._screen()
                return self._find_leads()
        self.have_passed |= would_pass
        passing = set(self.passing())
        self._set_aside({pair: surer for pair, surer in self._mates.items() if pair in passing})
        return [pair for pair in heads[len(self.admitted) :] if pair in passing], len(plausible)

    def _allow_for(self, explained: Sequence[Columns]) -> bool:
        """One SNP's effect by sex shows in its pairs with all of X, which would crowd real ones off the list.

        So what explained some pairs away enters the model, if there is room.
        """
        most = min(
            _MOST_EXPLAINING,
            self.regression.telling_rows / _PEOPLE_FOR_A_COLUMN,
            _MOST_VALUES / self.calls.people,
        )
        seen: set[int] = set()
        for pair in explained:
            if seen.isdisjoint(pair) and sum(len(own.T) for own in self._explaining) < most:
                columns = self._beside(*pair)
                if columns.any():
                    self._explaining.append(columns[:, columns.any(axis=0)])
                    self._null = self._screened = None
                    seen.update(pair)
        return bool(seen)

    def _control(self, model: Null) -> None:
        if self._controls is not None:
            factor = capped_mean(chi_squares(tests_by_cells(model, self._controls, 1.0).each_log_p[:, 0]))
            self.inflation = factor if factor > INFLATED else 1.0

    def _set_aside(self, pairs: dict[Columns, Columns | None]) -> None:
        self.aside |= pairs
        for pair, lead in pairs.items():
            self.outcomes[pair] = self.outcomes[pair]._replace(log_p=0.0, echo_of=lead)

    def _would_pass(self, pair: Columns) -> bool:
        return self.tests[pair].log_p <= self._bar()

    def _new_haplotypes(self) -> list[Columns]:
        """What is real but no new finding enters the fit too, or its echoes would crowd out other pairs."""
        chosen: list[Columns] = []
        for pair, lead in self.aside.items():
            is_new = pair not in self._haplotypes and (lead is None or lead in self.admitted)
            is_new = is_new and self._would_pass(pair)
            if is_new and not any(self.linkage.tag_alike(pair, own) for own in chosen):
                chosen.append(pair)
        return chosen

    def _confirm(self) -> bool:
        """Test each lead given all else but its own clump. Take out the weakest, if it no longer passes."""
        for done, pair in enumerate(self.admitted):
            listener().advance("Confirming", done, len(self.admitted))
            reduced = self._fitted([pair, *(own for own in self._haplotypes if self.aside[own] == pair)])
            self._test_in_full(pair, Null(reduced, self.calls, self.kinship, self._explaining))
            self.verdicts |= score_terms(reduced, {pair: self.trials(pair)})
        if failing := self.admitted.keys() - self.passing():
            weakest = max(failing, key=lambda pair: (self.outcomes[pair].log_p, self.ranks(pair)))
            self._expelled.add(weakest)
            del self.admitted[weakest]
            self._haplotypes = [own for own in self._haplotypes if self.aside[own] != weakest]
            self.fit = self._fitted()
        return bool(failing)

    def _mark_echoes(self) -> None:
        passing = self.passing()
        for pair in self.have_passed.keys() - passing - self.aside.keys():
            source = self.linkage.likest(pair, passing)
            self.outcomes[pair] = self.outcomes[pair]._replace(echo_of=source)


def _is_flooded(plausible: int) -> bool:
    return 4 * plausible > _LEAST_SHORTLIST


def residuals_of(fit: Fit, basis: Floats) -> Floats:
    """Of the first output, less what an orthonormal `basis` takes of them."""
    residuals = np.concatenate([batch.gradient[:, 0] for batch in fit.batches()])
    return np.asarray(residuals - basis @ (basis.T @ residuals))

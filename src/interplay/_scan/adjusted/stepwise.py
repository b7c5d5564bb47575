"""The stepwise search: admit the strongest terms that pass, refit, and test the rest again."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import combinations
from typing import NamedTuple

import numpy as np

from interplay._arrays import Integers
from interplay._data.table import Table
from interplay._engine.cluster import Cluster
from interplay._engine.cost import refuse_if_too_large
from interplay._engine.counter import Counter
from interplay._engine.departures import Departures
from interplay._engine.plan import Plan
from interplay._engine.sieves import DepartureSieve
from interplay._progress import listener
from interplay._scan.adjusted.baseline import Baseline
from interplay._scan.adjusted.directions import explained, extent, overlaps
from interplay._scan.adjusted.fit import Fit
from interplay._scan.adjusted.screen import Residuals
from interplay._scan.adjusted.terms import Block, Columns, Predictors
from interplay._scan.adjusted.testing import (
    PLAUSIBLE_DISPERSION,
    Verdict,
    are_totals,
    in_groups,
    score_blocks,
    score_terms,
)
from interplay._scan.request import Request
from interplay._scan.tabulator import plan_of
from interplay._stats.tails import log_chi_square_tail, p_values, q_values
from interplay._threads import run_in_order

MOST_FINDINGS = 100  # that the fit allows for
_ROUNDS = 12
_FEWEST_AT_ONCE, _TESTED_AT_ONCE = 20, 200
_PLAUSIBLE, _NEVER_PLAUSIBLE = 20, 0.1  # The screen's p may be this many times the test's.
_TESTING_SECONDS = 0.4  # spent in a round on terms that the screen makes little of
# Where a term's strength passes these, its plainest shape would leave enough of it to echo.
_STRONG, _VERY_STRONG = 20, 120
_FEW_TOTALS, _SPARE_ROWS = 2000, 4
_ECHO_SHARE = 0.1  # of a term's score. With less in any one finding, it has merely slipped under the bar.
_MISFIT = 0.01  # the p-value at which a finding takes a finer shape


class Outcome(NamedTuple):
    """What is known of a term, in the fit's unit."""

    log_p: float
    deviance: float
    df: int
    echo_of: Columns | None = None


class Scope(NamedTuple):
    """The terms to search: those of some plans, or some listed pairs."""

    plans: Sequence[Plan]
    listed: Sequence[Columns]
    request: Request
    default_top: int
    kept_whole: int  # By default, a plan of no more tuples keeps them all.

    @property
    def tests(self) -> int:
        return len(self.listed) + sum(plan.tuples for plan in self.plans)

    def top(self, plan: Plan) -> int | None:
        return self.request.top or (self.default_top if plan.tuples > self.kept_whole else None)


def scope_of(table: Table, classes: int, request: Request, default_top: int, kept_whole: int) -> Scope:
    listed = sorted({tuple(sorted(map(table.position, pair))) for pair in request.pairs or ()})
    orders = () if listed else range(2, request.order + 1)
    plans = [plan_of(table, classes, order, request.involving) for order in orders]
    for plan in plans:
        refuse_if_too_large(plan)
    return Scope(plans, listed, request, default_top, kept_whole)


class Search:
    baseline_kind = Baseline

    def __init__(
        self,
        null: Fit,
        predictors: Predictors,
        scope: Scope,
        cluster: Cluster | None,
        of_classes: Counter | None,
    ) -> None:
        self.null, self.regression, self.predictors, self.scope = null, null.regression, predictors, scope
        self.table, self.alpha = predictors.table, scope.request.alpha
        self._cluster, self._of_classes = cluster, of_classes
        self._name_rank = self.table.schema.name_rank.tolist()
        self.baseline = self.baseline_kind(
            null, predictors, lambda fit: self.residuals(fit).of_columns().significance
        )
        self.outcomes: dict[Columns, Outcome] = {}
        self.verdicts: dict[Columns, Verdict] = {}  # of the terms tested on the present fit, and of findings
        self.admitted: dict[Columns, list[Block]] = {}
        self.rivals: dict[Columns, list[Block]] = {}  # pairs outside the scope that the fit allows for
        self._passed: dict[Columns, Verdict] = {}  # at the time when each first did
        self._latest: dict[Columns, float] = {}  # each term's log p when it was last tested
        self._shadows: dict[Columns, Columns] = {}  # for a term, a stronger one that had most of its score
        self._is_nested = cache(self.predictors.is_nested)
        self._finer_shapes = cache(self.predictors.finer_shapes)
        self._expelled: set[Columns] = set()
        self._screened: tuple[Fit, Residuals] | None = None
        self.trials = cache(self.predictors.trials)
        listener().advance("Fitting main effects", 0, 0)
        self.fit = self.baseline.first_fit()

    def riders(self, plan: Plan) -> list[DepartureSieve]:
        """Where the first screen needs the very tables of the gain, one scan serves both."""
        if self.scope.tests <= self._affordable_tests() or self.residuals().counter is not self._of_classes:
            return []
        return [self.residuals().rider(plan, self._shortlist_size(plan))]

    def run(self) -> None:
        self._start_from_all_pairs()
        for turn in range(2 * _ROUNDS):
            if entering := self._test_the_rest(may_admit=turn < _ROUNDS):
                self._admit(entering)
                self.fit = self.baseline.completed(self.fit, self._blocks())
            elif not (self._expel() or (turn < _ROUNDS and self._allow_for_rivals())):
                break
        self._mark_echoes()

    def add(self, tuples: Iterable[Columns]) -> None:
        """Give an outcome to these terms too, which the screen did not keep."""
        lacking = [own for columns in tuples if (own := self.term(columns)) not in self.outcomes]
        for order in sorted(set(map(len, lacking))):
            listed = np.array([columns for columns in lacking if len(columns) == order])
            self._note_screened(listed, self.residuals().of_listed(listed))
        while doubtful := [columns for columns in self.passing() if columns not in self.verdicts]:
            self._test(doubtful)

    def term(self, columns: Iterable[int]) -> Columns:
        """In the order of their names, so that the input's order cannot change a result."""
        return tuple(sorted(map(int, columns), key=self._name_rank.__getitem__))

    def q_values(self) -> dict[Columns, float]:
        log_p = np.array([outcome.log_p for outcome in self.outcomes.values()])
        return dict(zip(self.outcomes, q_values(p_values(log_p), self.scope.tests).tolist(), strict=True))

    def passing(self) -> list[Columns]:
        return [columns for columns, q in self.q_values().items() if q <= self.alpha]

    def _start_from_all_pairs(self) -> None:
        """In a small table of totals each real term passes for the others' over-dispersion, and hides them.

        So if all pairs fit, with rows to spare, and leave plausible noise, the search goes backwards.
        """
        fit, plans = self.fit, self.scope.plans
        if not (plans and are_totals(fit) and fit.dispersion > PLAUSIBLE_DISPERSION):
            return
        if plans[0].tuples > _FEWEST_AT_ONCE or self.regression.size > _FEW_TOTALS:
            return
        pairs = {pair: [self.predictors.cells(pair)] for pair in map(self.term, tuples_of(plans[0]))}
        whole = fit.with_blocks([*fit.blocks, *(block for (block,) in pairs.values())])
        if whole.residual_df >= _SPARE_ROWS and whole.dispersion <= PLAUSIBLE_DISPERSION:
            self.fit, self.admitted = whole, pairs
            self._expel()

    def _admit(self, entering: Sequence[Columns]) -> None:
        """What a finding's shape misses shows in its echoes, so they wait until a finer one is tried."""
        sources = dict.fromkeys(self._shadows[columns] for columns in entering if columns in self._shadows)
        refined = [source for source in sources if source in self.admitted and self._refine(source)]
        for columns in entering:
            if self._shadows.get(columns) not in refined:
                self.admitted[columns] = self._shape(columns)
                self.baseline.include(columns)

    def _allow_for_rivals(self) -> bool:
        """If older patients get the drug, and age interacts with stage, the drug seems to do so too.

        So pairs outside the scope enter the fit if they share a column with a finding, and pass beside it.
        """
        request = self.scope.request
        if not (request.involving or request.pairs) or not (passing := self.passing()):
            return False
        involved = set(map(self.table.position, request.involving or ()))
        telling = {block.columns[0] for block in self.baseline.blocks[1:] if block.columns[0] >= 0}
        pairs = {self.term((a, b)) for a in set().union(*passing) for b in telling - {a}}
        pairs = set(filter(involved.isdisjoint, pairs)) - {*map(self.term, self.scope.listed), *self.rivals}
        if not pairs:
            return False
        order = sorted(pairs, key=self.ranks)
        significance = self.residuals().of_listed(np.array(order)).significance.round(6)
        likeliest = [order[at] for at in np.argsort(-significance, kind="stable")[:_FEWEST_AT_ONCE]]
        verdicts = score_terms(self.fit, {own: self.trials(own) for own in likeliest})
        room, before = self._room(), len(self.rivals)
        for pair, verdict in verdicts.items():
            if verdict.log_p <= math.log(self.alpha / len(pairs)) and not self._is_nested(pair):
                shape = self._shape(pair, verdict)
                if (size := sum(block.size for block in shape)) <= room:
                    self.rivals[pair], room = shape, room - size
        if len(self.rivals) > before:
            self.fit = self.baseline.completed(self.fit, self._blocks())
        return len(self.rivals) > before

    def _refine(self, columns: Columns) -> bool:
        shapes = self._finer_shapes(columns)
        shapes[:] = [block for block in shapes if block.size <= self._room()]
        verdicts = score_blocks(self.fit, shapes)
        if not shapes or min(verdict.log_p for verdict in verdicts) > math.log(_MISFIT):
            shapes.clear()
            return False
        self.admitted[columns].append(shapes.pop(int(np.argmax([own.strength for own in verdicts]))))
        return True

    def _room(self) -> float:
        return 1.4 * self.baseline.room - self.fit.parameters

    def _blocks(self, without: Iterable[Columns] = ()) -> list[Block]:
        left_out, terms = set(without), self.admitted | self.rivals
        return [block for columns, own in terms.items() if columns not in left_out for block in own]

    def residuals(self, fit: Fit | None = None) -> Residuals:
        fit = fit or self.fit
        if self._screened is None or self._screened[0] is not fit:
            self._screened = (
                fit,
                Residuals(fit, self.table, self.scope.tests, self._cluster, self._of_classes),
            )
        return self._screened[1]

    def _test_the_rest(self, *, may_admit: bool) -> list[Columns]:
        """Test the terms outside the fit, the likeliest first, until some can enter it."""
        self.outcomes = {columns: self.outcomes[columns] for columns in self.admitted}
        self.verdicts = {columns: self.verdicts[columns] for columns in self.admitted}
        apart: list[Columns] = []
        for batch in self._batches():
            self._test(batch)
            passing = [own for own in self.passing() if own in self.verdicts and own not in self.admitted]
            self._passed = {columns: self.verdicts[columns] for columns in passing} | self._passed
            apart, shadowed = self._tell_apart(passing)
            self._shadows = {own: one.echo_of for own, one in shadowed.items() if one.echo_of} | self._shadows
            if may_admit and (entering := self._with_room(list(filter(self.needs_refit, apart)))):
                return entering
        if apart:  # These stay outside the fit, so each is taken given the stronger ones among them.
            self.outcomes |= shadowed
        return []

    def _batches(self) -> Iterator[list[Columns]]:
        """Every term, if that is cheap. Otherwise those that the screen finds plausible, and a few more."""
        affordable = self._affordable_tests()
        if self.scope.tests <= affordable:
            every = [
                *self.scope.listed,
                *(columns for plan in self.scope.plans for columns in tuples_of(plan)),
            ]
            yield [columns for columns in map(self.term, every) if columns not in self.admitted]
            return
        for plan in filter(lambda plan: plan.tuples, self.scope.plans):
            self._note_screened(*self.residuals().best(plan, self._shortlist_size(plan)))
        if self.scope.listed:
            listed = np.array(self.scope.listed)
            self._note_screened(listed, self.residuals().of_listed(listed))
        order = sorted(self.outcomes, key=lambda own: (round(self.outcomes[own].log_p, 6), self.ranks(own)))
        bar = math.log(
            min(_PLAUSIBLE * self.alpha * (len(self.admitted) + 1) / self.scope.tests, _NEVER_PLAUSIBLE)
        )
        # Binning understates a term of correlated columns, which only a baseline with main effects can tell.
        spare = min(affordable, _TESTED_AT_ONCE) if len(self.fit.blocks) > 1 else 0
        spare //= 4 if self.admitted else 1
        wanted = [own for at, own in enumerate(order) if self.outcomes[own].log_p <= bar or at < spare]
        wanted += [own for own, log_p in self._latest.items() if log_p <= bar]
        while wanted := [
            own for own in dict.fromkeys([*wanted, *self.passing()]) if own not in self.verdicts
        ]:
            yield wanted[: max(min(affordable, _TESTED_AT_ONCE), _FEWEST_AT_ONCE)]

    def _shortlist_size(self, plan: Plan) -> int:
        return max(self.scope.top(plan) or plan.tuples, _TESTED_AT_ONCE) + len(self.admitted)

    def _affordable_tests(self) -> int:
        """From a rough time on one core. It depends on the table alone, so all machines test alike."""
        ordered = np.mean((np.array(self.table.schema.types) == "numeric") & (self.table.schema.levels > 2))
        width = 1 + 10 * ordered + 15 * ordered**2
        dense = sum(block.cost for block in self.fit.blocks)
        cells = min(float(np.mean(self.table.schema.levels)) ** 2, 1200)
        algebra = cells * (len(self.fit.precision) + cells) ** 2 / 20
        nanoseconds = self.regression.outputs * (
            5e5 + algebra + self.table.rows * (20 + width * (4 + dense / 12))
        )
        return int(1e9 * _TESTING_SECONDS / nanoseconds)

    def _note_screened(self, tuples: Integers, found: Departures) -> None:
        for columns, significance, statistic, df in zip(
            tuples.tolist(), *(own.tolist() for own in found), strict=True
        ):
            outcome = Outcome(-significance, statistic * self.fit.dispersion, round(df))
            self.outcomes.setdefault(self.term(columns), outcome)

    def _test(self, terms: Sequence[Columns]) -> None:
        for columns, verdict in score_terms(self.fit, {own: self.trials(own) for own in terms}).items():
            if verdict.log_p < math.log(self.alpha) and self._is_nested(columns):
                verdict = verdict._replace(log_p=0.0, deviance=0.0, df=0)
            self.verdicts[columns], self._latest[columns] = verdict, verdict.log_p
            self.outcomes[columns] = Outcome(verdict.log_p, verdict.deviance, verdict.df)

    def ranks(self, columns: Columns) -> list[int]:
        return [self._name_rank[column] for column in columns]

    def _tell_apart(self, passing: Sequence[Columns]) -> tuple[list[Columns], dict[Columns, Outcome]]:
        """The terms that owe little to a stronger one, strongest first, and the others' outcomes."""
        verdicts = self.verdicts
        order = sorted(passing, key=lambda own: (-float(np.float32(verdicts[own].strength)), self.ranks(own)))
        if len(order) < 2:
            return order, {}
        shared = overlaps(self.fit, [verdicts[columns].direction for columns in order])
        whole = np.sqrt([verdicts[columns].deviance for columns in order])
        left, owed, creditors = whole.copy(), np.zeros(len(order)), np.zeros(len(order), int)
        apart, shadowed = [], {}
        for at, columns in enumerate(order):
            kept = min(max(left[at], 0) ** 2 / max(shared[at, at], 0.01) / whole[at] ** 2, 1.0)
            if kept >= 0.5 and shared[at, at] >= 0.25:
                apart.append(columns)
                slopes = shared[at] / shared[at, at]
                taken = slopes * left[at]
                creditors, owed = np.where(taken > owed, at, creditors), np.maximum(taken, owed)
                left, shared = left - taken, shared - np.outer(slopes, shared[at])
            else:
                verdict = verdicts[columns]
                log_p = log_chi_square_tail(
                    np.array([kept * verdict.statistic]), np.array([float(verdict.df)])
                )[0]
                log_p = max(float(log_p), verdict.log_p)
                shadowed[columns] = Outcome(log_p, kept * verdict.deviance, verdict.df, order[creditors[at]])
        return apart, shadowed

    def needs_refit(self, columns: Columns) -> bool:
        """A weak term barely moves the others. Where refits are costly, its overlap with them must do."""
        return self.verdicts[columns].strength >= _STRONG or self._affordable_tests() >= _FEWEST_AT_ONCE

    def _with_room(self, apart: Sequence[Columns]) -> list[Columns]:
        """A triple waits for its pairs, which one Newton step may not have allowed for in full."""
        room = self._room()
        entering: list[Columns] = []
        for columns in apart:
            size = sum(block.size for block in self._shape(columns))
            waits = any(pair in apart for pair in set(combinations(columns, 2)) - self._expelled - {columns})
            is_full = size > max(room, 4) or len(self.admitted) + len(entering) >= MOST_FINDINGS
            if not (is_full or columns in self._expelled or waits):
                entering.append(columns)
                room -= size
        return entering

    def _shape(self, columns: Columns, verdict: Verdict | None = None) -> list[Block]:
        """The stronger a term, the more closely it must be fitted for nothing of it to be left."""
        verdict, predictors = verdict or self.verdicts[columns], self.predictors
        blocks = [] if verdict.degree else [verdict.direction.block]
        if not any(predictors[column].ordered for column in columns):
            return blocks
        if verdict.strength < _STRONG:
            return blocks or [predictors.smooth(columns, verdict.degree)]
        degree = max(verdict.degree, 2 if verdict.strength < _VERY_STRONG or len(columns) == 3 else 4)
        return [predictors.smooth(columns, degree, with_line=True), *blocks]

    def _expel(self) -> bool:
        """Test each admitted term given the others, and take out those that no longer pass."""
        done = 0
        for group in in_groups(self.fit, {columns: self.trials(columns) for columns in self.admitted}):
            fit = self.fit.knowing([trial.block for columns in group for trial in self.trials(columns)])
            threads = min(self.regression.fits_at_once(len(fit.precision)), len(group))
            listener().advance("Confirming", done, len(self.admitted))
            tested = run_in_order(partial(self._given_the_others, fit), group, threads)
            for columns, found in zip(group, tested, strict=True):
                self._note_retested(columns, *found)
                listener().advance("Confirming", done := done + 1, len(self.admitted))
        failing = sorted(
            self.admitted.keys() - self.passing(),
            key=lambda own: (-self.outcomes[own].log_p, self.ranks(own)),
        )
        for at, columns in enumerate(failing):
            if at:  # Of two terms that stand in for each other, one is needed.
                self._note_retested(columns, *self._given_the_others(self.fit, columns))
            if columns not in self.passing():
                self._expelled.add(columns)
                del self.admitted[columns]
                self.fit = self.fit.with_blocks([*self.baseline.blocks, *self._blocks()])
        return bool(failing)

    def _note_retested(self, columns: Columns, verdict: Verdict, outcome: Outcome) -> None:
        self.verdicts[columns], self.outcomes[columns] = verdict, outcome

    def _given_the_others(self, fit: Fit, columns: Columns) -> tuple[Verdict, Outcome]:
        """A triple holds its pairs, so a pair is tested without it."""
        above = [other for other in self.admitted if set(columns) < set(other)]
        full = fit.with_blocks([*self.baseline.blocks, *self._blocks(without=above)])
        reduced = full.with_blocks([*self.baseline.blocks, *self._blocks(without=[*above, columns])])
        verdict = score_terms(reduced, {columns: self.trials(columns)})[columns]
        # The fits differ by the term, and by lower ones, such as a triple's pairs that are no findings.
        df, lower = extent(reduced, self.admitted[columns])
        deviance = max(reduced.deviance - full.deviance - lower, 0)
        return verdict, Outcome(verdict.log_p, deviance, df)

    def without_and_with(self, columns: Columns) -> tuple[Fit, Fit]:
        """Two fits that differ in a finding alone. Both have its lower terms, and the other findings."""
        own = self.admitted.get(columns) or self._shape(columns)
        rest = [
            *self.baseline.blocks,
            *self._blocks(one for one in self.admitted if set(columns) <= set(one)),
        ]
        reduced = self.fit.with_blocks([*rest, *(margin for block in own for margin in block.margins())])
        return reduced, reduced.with_blocks([*reduced.blocks, *own])

    def _mark_echoes(self) -> None:
        """A term that has stopped passing is the echo of the finding that took most of its score."""
        self.add(self._passed)
        passing = set(self.passing())
        for columns in passing:
            self.outcomes[columns] = self.outcomes[columns]._replace(echo_of=None)
        echoes = [own for own in self._passed if own not in passing and self.outcomes[own].echo_of is None]
        findings = [columns for columns in self.admitted if columns in passing]
        for first in range(0, len(echoes) if findings else 0, _TESTED_AT_ONCE):
            part = echoes[first : first + _TESTED_AT_ONCE]
            taken = explained(self.fit, [self._passed[columns].direction for columns in part])
            by_finding = [
                sum(taken[:, self.fit.spans[block]].sum(axis=1) for block in self.admitted[columns])
                for columns in findings
            ]
            for columns, own in zip(part, np.transpose(by_finding), strict=True):
                if own.max() >= _ECHO_SHARE * self._passed[columns].deviance:
                    self.outcomes[columns] = self.outcomes[columns]._replace(echo_of=findings[own.argmax()])


def tuples_of(plan: Plan) -> Iterator[Columns]:
    for strip in plan.strips():
        for anchor, first in zip(strip.columns.tolist(), strip.first_partners.tolist(), strict=True):
            yield from ((*anchor, partner) for partner in plan.columns[first:].tolist())

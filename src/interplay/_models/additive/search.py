"""Forward selection: main effects, then rounds of blocks that raise the marginal likelihood, then pruning."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce

import numpy as np

from interplay._models.additive import priors
from interplay._models.additive.axes import Axis
from interplay._models.additive.candidates import Candidates, Constraints
from interplay._models.additive.evidence import weigh
from interplay._models.additive.grids import Grid
from interplay._models.additive.holdout import Verdict, verdicts
from interplay._models.additive.posterior import Posterior
from interplay._models.additive.priors import Block, Columns
from interplay._models.additive.screens import is_rough, likeliest_step
from interplay._progress import listener

_MAIN_ROUNDS, _ROUNDS = 4, 10
_SHORTLIST_COEFFICIENTS, _SHORTLIST_PRODUCTS = 800, 8
_LEAST_LOG_BAYES_FACTOR = 2.0  # in nats, beyond the prior odds against a block
_LEAST_FOR_A_TREND = 3.0
_FIRST_COSINES, _CURVED = 12, 3.0  # A curve that uses so many parameters is offered the later cosines.
_BANDS = 4
_REFINEMENTS = 30  # about how many are tried for a term, at most
_FULL = 0.15  # the share of a band's parameters in use from which the next band is tried
_PLACES_OF_A_STEP = 30  # about how many rivals each column holds
_HOPELESS, _RESTING_ROUNDS = -3.0, 2


class Search:
    """It adds the terms to a `posterior` that has only its intercept."""

    def __init__(self, posterior: Posterior, axes: Mapping[int, Axis], constraints: Constraints) -> None:
        self._posterior, self._axes, self._constraints = posterior, axes, constraints
        self._candidates = Candidates(posterior, axes, constraints)
        self._rows = rows = float(posterior.weights.sum())
        # The posterior costs the cube of the coefficients, for each output.
        self._share = (max(posterior.outputs, 4) / 4) ** -0.4
        self._cosines = int(np.clip(min(3 * rows ** (1 / 3), 1500 * self._share / max(len(axes), 1)), 3, 40))
        self._surface_size = int(np.clip(np.sqrt(rows) / 3, 64, 80))
        self._budget, self._round = math.inf, 0
        self._resting: dict[tuple[Columns, str], int] = {}  # until which round a hopeless block is not tried
        self._log_p: dict[Columns, float] = {}  # of each found term, by its blocks' Bayes factors

    def run(self) -> dict[Columns, Verdict]:
        posterior = self._posterior
        listener().advance("Fitting: main effects", 0, 0)
        self._add_main_effects()
        while self._round < _MAIN_ROUNDS and self._try(list(self._finer_main_effects())):
            pass
        self._note_main_effects()
        found = self._verdicts(list(posterior.terms()))
        posterior.add([block for columns in self._candidates.found for block in self._forced(columns)])
        posterior.fit(0)
        room = int(np.clip(8 * np.sqrt(self._rows), 1200, 1800) * self._share)
        self._budget, self._round, self._resting = max(room, posterior.design.size + 400), _MAIN_ROUNDS, {}
        while self._round < _MAIN_ROUNDS + _ROUNDS and self._axes:
            if not self._try(self._shortlist()) and not self._candidates.scan_again(posterior):
                break
        listener().advance("Fitting: checking the terms on held-out rows", 0, 0)
        posterior.is_searching = False
        posterior.fit(8, reweigh=True)
        found |= self._pruned()
        posterior.settle()
        return found

    def _add_main_effects(self) -> None:
        """Of a very wide table, those of the columns that tell most alone."""
        forced = sorted({column for columns in self._constraints.forced for column in columns})
        blocks, room = [], 2500 * self._share
        for column in dict.fromkeys([*forced, *self._candidates.by_strength]):
            block = priors.main_block(column, self._axes[column], min(self._cosines, _FIRST_COSINES))
            if (room := room - block.size) < 0 and column not in forced:
                break
            blocks.append(block)
        blocks += [priors.forced_block((column,), [self._axes[column]]) for column in forced]
        self._posterior.add(sorted(blocks, key=lambda block: block.columns))
        self._posterior.fit(3)
        tails = [
            priors.trend_block(own, self._of(own))
            for own in self._posterior.terms()
            if _has_tail(self._axes[own[0]])
        ]
        self._try(tails)  # This comes first, or the rows in a tail would pass for outliers.
        self._posterior.fit(3, reweigh=True)

    def _note_main_effects(self) -> None:
        """Joint terms take their knots and their first shapes from these."""
        terms = self._posterior.terms()
        for column, axis in self._axes.items():
            blocks = [block for block in terms.get((column,), []) if block.kinds != ["detail"]]
            grid = reduce(Grid.joined, (block.grids[0] for block in blocks), axis.grid(1))
            values = np.zeros((grid.size, self._posterior.outputs))
            for block in blocks:
                own = self._posterior.coefficients[self._posterior.places([block])]
                values += block.grids[0].onto(grid) @ block.table(own)
            left, sizes, _ = np.linalg.svd(values - values.mean(axis=0), full_matrices=False)
            axis.effect = grid, left * sizes

    def _forced(self, columns: Columns) -> list[Block]:
        return [priors.forced_block(columns, [self._axes[column] for column in columns])]

    def _shortlist(self) -> list[Block]:
        surfaces, products = self._candidates.shortlists(self._posterior)
        cheap = [columns for columns in products if self._is_awake(columns, f"product {len(columns)}")]
        shortlist = [*self._finer_main_effects(), *self._finer_terms()]
        size = sum(block.size for block in shortlist) // 2
        for columns in surfaces:
            if size < _SHORTLIST_COEFFICIENTS - self._surface_size and self._is_awake(
                columns, f"surface {len(columns)}, band 0"
            ):
                block = priors.surface_block(columns, self._of(columns), self._surface_size, 0)
                if size + block.size <= _SHORTLIST_COEFFICIENTS:
                    shortlist.append(block)
                    size += block.size
        return shortlist + [priors.product_block(own, self._of(own)) for own in cheap[:_SHORTLIST_PRODUCTS]]

    def _finer_main_effects(self) -> Iterator[Block]:
        derivatives, used = self._posterior.derivatives(), self._posterior.block_df()
        for columns, blocks in self._posterior.terms().items():
            axis, kinds = self._axes[columns[0]], {kind for block in blocks for kind in block.kinds}
            if len(columns) > 1 or not axis.ordered:
                continue
            if (
                axis.ordered > self._cosines
                and self._lacks(columns, "detail", kinds)
                and is_rough(axis, derivatives)
            ):
                yield priors.detail_block(columns[0], axis)
            if self._lacks(columns, "wiggle", kinds) and used[blocks[0]] > _CURVED * self._posterior.outputs:
                yield priors.wiggle_block(columns[0], axis, _FIRST_COSINES + 1, self._cosines)
            if _has_tail(axis) and self._lacks(columns, "trend 1", kinds):
                yield priors.trend_block(columns, [axis])
            may_step = axis.is_smooth and self._is_awake(columns, "step")
            if may_step and (knots := likeliest_step(axis, derivatives)) is not None:
                yield priors.step_block(columns[0], axis, knots)

    def _finer_terms(self) -> Iterator[Block]:
        used = self._posterior.block_df()
        for columns, blocks in self._posterior.terms().items():
            order, axes, kinds = len(columns), self._of(columns), {block.kinds[0] for block in blocks}
            if order == 1 or (priors.FLAT in kinds and not any(axis.is_smooth for axis in axes)):
                continue
            bands = [block for block in blocks if block.kinds[0].startswith("surface")]
            is_full = not bands or used[bands[-1]] > _FULL * bands[-1].size * self._posterior.outputs
            if (
                is_full
                and len(bands) < _BANDS
                and self._is_awake(columns, f"surface {order}, band {len(bands)}")
            ):
                yield priors.surface_block(columns, axes, self._surface_size, len(bands))
            if any(map(_has_tail, axes)) and self._lacks(columns, f"trend {order}", kinds):
                yield priors.trend_block(columns, axes)
            if any(axis.ordered for axis in axes) and self._lacks(columns, f"product {order}", kinds):
                yield priors.product_block(columns, axes)

    def _try(self, shortlist: Sequence[Block]) -> bool:
        """One round. Say whether it added anything."""
        listener().advance(
            f"Fitting: round {self._round + 1} of at most {_MAIN_ROUNDS + _ROUNDS}"
            f" (joint terms so far: {len(self._candidates.found)})",
            0,
            0,
        )
        posterior, candidates, self._round = self._posterior, self._candidates, self._round + 1
        room = self._budget - posterior.design.size
        shortlist = [block for block in shortlist if 0 < block.size <= room]
        if not shortlist:
            return False
        posterior.factorize(unless_fresh=True)
        accepted = []
        for evidence in weigh(posterior, shortlist, [self._threshold(block) for block in shortlist]):
            block, columns = evidence.block, evidence.block.columns
            is_new = len(columns) > 1 and columns not in candidates.found
            if evidence.margin < _HOPELESS:
                self._resting[columns, block.kinds[0]] = self._round + _RESTING_ROUNDS
            if evidence.margin <= 0 or block.size > room or (is_new and not candidates.has_room()):
                continue
            if is_new:
                candidates.found.append(columns)
                self._log_p[columns] = (
                    math.log(2 * math.comb(len(self._axes), len(columns))) - evidence.log_factor
                )
            elif columns in self._log_p:
                self._log_p[columns] -= max(evidence.log_factor - math.log(_REFINEMENTS), 0)
            accepted.append(evidence)
            room -= block.size
        if accepted:
            posterior.add([own.block for own in accepted], [own.variance for own in accepted])
            posterior.fit(2, reweigh=True)
        return bool(accepted)

    def _threshold(self, block: Block) -> float:
        if block.is_trend:
            return _LEAST_FOR_A_TREND
        if block.kinds == ["wiggle"] or block.columns in self._candidates.found:
            return 0.0  # It only refines what is there.
        if len(block.columns) == 1:
            rivals = len(self._axes) * (_PLACES_OF_A_STEP if block.kinds == ["step"] else 1)
            return _LEAST_LOG_BAYES_FACTOR + math.log(rivals)
        return _LEAST_LOG_BAYES_FACTOR + math.log(self._candidates.odds_against(block.columns))

    def _pruned(self) -> dict[Columns, Verdict]:
        """Drop the joint terms that buy nothing on held-out rows, and judge the rest."""
        posterior = self._posterior
        while True:
            terms = {columns: blocks for columns, blocks in posterior.terms().items() if len(columns) > 1}
            judged = self._verdicts(list(terms))
            failing: list[Columns] = []
            for columns in sorted(judged, key=lambda own: round(judged[own].gain, 12)):
                # Of two terms that stand in for each other, each looks useless until the other has gone.
                is_covered = any(len({*columns} & {*other}) > 1 for other in failing)
                if not (judged[columns].holds or columns in self._constraints.forced or is_covered):
                    failing.append(columns)
            if not failing:
                entered = {own: math.exp(min(log_p, 0)) for own, log_p in self._log_p.items()}
                return {own: one._replace(p=entered.get(own, one.p)) for own, one in judged.items()}
            posterior.drop([block for columns in failing for block in terms[columns]])
            posterior.fit(2)

    def _verdicts(self, wanted: Sequence[Columns]) -> dict[Columns, Verdict]:
        if not wanted:
            return {}
        posterior, terms = self._posterior, self._posterior.terms()
        posterior.factorize(unless_fresh=True)
        places = [posterior.places(terms[columns]) for columns in wanted]
        return dict(zip(wanted, verdicts(posterior, places), strict=True))

    def _of(self, columns: Columns) -> list[Axis]:
        return [self._axes[column] for column in columns]

    def _is_awake(self, columns: Columns, kind: str) -> bool:
        return self._resting.get((columns, kind), 0) <= self._round

    def _lacks(self, columns: Columns, kind: str, kinds: set[str]) -> bool:
        return kind not in kinds and self._is_awake(columns, kind)


def _has_tail(axis: Axis) -> bool:
    return axis.is_smooth and axis.scale is not None and bool((axis.scale.reach != axis.scale.bulk).any())

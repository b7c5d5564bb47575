"""Grow a model: main effects first, then rounds of terms that earn their place."""

import math
from collections.abc import Mapping

import numpy as np

from interplay._arrays import Floats
from interplay._models.additive.axes import Axis
from interplay._models.additive.candidates import Candidates, Columns, Limits
from interplay._models.additive.evidence import select
from interplay._models.additive.posterior import FLAT_VARIANCE, Posterior, Problem
from interplay._models.additive.priors import Block, cell_block, intercept_block, joint_block, main_block
from interplay._progress import listener

_ROUNDS = 10
_FIRST_VARIANCE = 0.3
_FINALIST_COEFFICIENTS = 700
_BAR = 2.0  # nats of evidence, beyond the price of the search
_UNUSED = 0.05  # effective parameters


def grow(problem: Problem, axes: Mapping[int, Axis], limits: Limits) -> Posterior:
    rows = float(problem.weights.sum())
    # The posterior costs the cube of the coefficients, for each output.
    thrift = (max(problem.target.shape[1], 4) / 4) ** -0.4
    waves = int(np.clip(min(3 * rows ** (1 / 3), 1500 * thrift / max(len(axes), 1)), 3, 40))
    joint_waves = int(np.clip(np.sqrt(rows) / 3, 48, 80))
    candidates = Candidates(problem, axes, limits)

    def block_of(columns: Columns) -> Block:
        if len(columns) == 1:
            return cell_block(columns[0], axes[columns[0]], "detail")
        return joint_block(columns, [axes[column] for column in columns], joint_waves)

    mains = {column: main_block(column, axis, waves) for column, axis in axes.items()}
    blocks = [intercept_block(len(problem.weights)), *_affordable(mains, candidates, int(2500 * thrift))]
    blocks += map(block_of, limits.forced)
    posterior = Posterior(problem, blocks, _first_variances(blocks))
    posterior.fit(6)
    fixed = len(blocks)
    budget = max(int(np.clip(8 * np.sqrt(rows), 900, 1800) * thrift), posterior.design.size + 400)

    for done in range(_ROUNDS):
        listener().advance("Fitting", done, _ROUNDS)
        finalists, size = [], 0
        for columns in candidates.finalists(posterior, waves):
            block = block_of(columns)
            if size + block.size <= _FINALIST_COEFFICIENTS:
                finalists.append(block)
                size += block.size
        if not finalists:
            break
        posterior.factorize()
        accepted, room = [], budget - posterior.design.size

        def bar(block: Block) -> float:
            return _BAR + math.log(candidates.odds_against(block.columns))

        for block, variance in select(posterior, finalists, bar):
            if block.size <= room and candidates.accept(block.columns):
                accepted.append((block, variance))
                room -= block.size
        if accepted:
            posterior.add([block for block, _ in accepted], [variance for _, variance in accepted])
            posterior.fit(2)
        elif not candidates.scan_again(posterior):
            break

    posterior.fit(8)
    found = len(posterior.design.blocks) - fixed
    useful = posterior.used[len(posterior.used) - found :] > _UNUSED  # A later term may have displaced one.
    if not useful.all():
        posterior.keep([True] * fixed + useful.tolist())
        posterior.fit(1)
    posterior.factorize()
    listener().advance("Fitting", _ROUNDS, _ROUNDS)
    return posterior


def _first_variances(blocks: list[Block]) -> Floats:
    kinds = [kind for block in blocks for kind in block.kinds]
    return np.array([FLAT_VARIANCE if kind == "intercept" else _FIRST_VARIANCE for kind in kinds])


def _affordable(mains: Mapping[int, Block], candidates: Candidates, most_coefficients: int) -> list[Block]:
    """Of a very wide table, the main effects of the columns that tell most alone."""
    sizes = np.cumsum([mains[column].size for column in candidates.by_strength])
    return [mains[column] for column in sorted(candidates.by_strength[: (sizes <= most_coefficients).sum()])]

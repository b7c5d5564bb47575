"""Forward selection: main effects first, then rounds of terms that raise the marginal likelihood."""

import math
from collections.abc import Mapping

import numpy as np

from interplay._models.additive.axes import Axis
from interplay._models.additive.candidates import Candidates, Columns, Constraints
from interplay._models.additive.evidence import select
from interplay._models.additive.posterior import Posterior
from interplay._models.additive.priors import Block, cell_block, joint_block, main_block
from interplay._progress import listener

_ROUNDS = 10
_SHORTLIST_COEFFICIENTS = 700
_LEAST_LOG_BAYES_FACTOR = 2.0  # in nats, beyond the prior odds against a term
_LEAST_EFFECTIVE_DF = 0.05


def forward_selection(posterior: Posterior, axes: Mapping[int, Axis], constraints: Constraints) -> None:
    """Add the terms to a `posterior` that has only its intercept."""
    rows = float(posterior.weights.sum())
    # The posterior costs the cube of the coefficients, for each output.
    budget_share = (max(posterior.outputs, 4) / 4) ** -0.4
    main_cosines = int(np.clip(min(3 * rows ** (1 / 3), 1500 * budget_share / max(len(axes), 1)), 3, 40))
    joint_size = int(np.clip(np.sqrt(rows) / 3, 48, 80))
    candidates = Candidates(posterior, axes, constraints)

    def block_of(columns: Columns) -> Block:
        if len(columns) == 1:
            return cell_block(columns[0], axes[columns[0]], "detail")
        return joint_block(columns, [axes[column] for column in columns], joint_size)

    mains = {column: main_block(column, axis, main_cosines) for column, axis in axes.items()}
    posterior.add(_affordable(mains, candidates, int(2500 * budget_share)))
    posterior.add([block_of(columns) for columns in constraints.forced])
    posterior.fit(6)
    fixed = len(posterior.design.blocks)
    budget = max(int(np.clip(8 * np.sqrt(rows), 900, 1800) * budget_share), posterior.design.size + 400)

    for done in range(_ROUNDS):
        listener().advance("Fitting", done, _ROUNDS)
        shortlist, size = [], 0
        for columns in candidates.shortlist(posterior, main_cosines):
            block = block_of(columns)
            if size + block.size <= _SHORTLIST_COEFFICIENTS:
                shortlist.append(block)
                size += block.size
        if not shortlist:
            break
        posterior.factorize()
        accepted, room = [], budget - posterior.design.size

        def threshold(block: Block) -> float:
            return _LEAST_LOG_BAYES_FACTOR + math.log(candidates.odds_against(block.columns))

        for block, variance in select(posterior, shortlist, threshold):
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
    # A later term may have displaced one.
    useful = posterior.effective_df[len(posterior.effective_df) - found :] > _LEAST_EFFECTIVE_DF
    if not useful.all():
        posterior.keep([True] * fixed + useful.tolist())
        posterior.fit(1)
    posterior.factorize()
    listener().advance("Fitting", _ROUNDS, _ROUNDS)


def _affordable(mains: Mapping[int, Block], candidates: Candidates, most_coefficients: int) -> list[Block]:
    """Of a very wide table, the main effects of the columns that tell most alone."""
    sizes = np.cumsum([mains[column].size for column in candidates.by_strength])
    return [mains[column] for column in sorted(candidates.by_strength[: (sizes <= most_coefficients).sum()])]

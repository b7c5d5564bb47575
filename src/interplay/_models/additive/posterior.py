"""Fit all blocks together, and learn their prior variances from the marginal likelihood.

The mode is found by Newton's method. Laplace's approximation around it says how many parameters each part
really uses, and MacKay's update turns that into a new variance. So nothing is cross-validated.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import lapack

from interplay._arrays import Codes, Floats, Integers
from interplay._data.response import Response
from interplay._models.additive.design import Design
from interplay._models.additive.priors import FLAT, Block, Columns, intercept_block
from interplay._models.additive.robust import intraclass, outlier_trust, relative_precisions
from interplay._models.counting import weights_of
from interplay._stats.families import Local
from interplay._stats.glm import Model, Observations
from interplay._threads import run_in_order

_FLAT_VARIANCE = 400.0
_INITIAL_VARIANCE = 0.3
_VARIANCE_RANGE = 1e-9, 1e4
_MOST_RISE = 10.0
_LEAST_DISPERSION = 1e-7  # of a standardised target
_MAIN_KINDS = "levels", "line", "curve", "wiggle", "detail"
_MAIN_PRIOR_DF, _OTHER_PRIOR_DF = 2.0, 1.0  # of the hyperprior on a variance
_SHARED_BETWEEN_CLASSES = 0.7  # Rival classes each count a parameter that is really one contrast.
_STALE = 0.05  # the change in the rows' curvatures past which their Gram matrix is made again


class Posterior:
    """It starts with the intercept alone. Scores are in units of `scale`, and count from `start`."""

    def __init__(self, response: Response, groups: Codes, threads: int) -> None:
        self.family, self.outputs, self.weights = response.family, response.outputs, weights_of(response)
        self.threads, self.groups = threads, groups
        self.clusters = (
            None if response.groups is None else np.unique(response.groups, return_inverse=True)[1]
        )
        self._likeness, self._discount = np.ones(len(groups)), response.discount
        if self.clusters is not None:
            self._likeness = np.array([intraclass(own - np.average(own), self.clusters) for own in groups])
        # A row of counts is so many cases. A row with a sampling weight is one, and so is a cluster's.
        self.cases = np.maximum(self.weights, 1) if response.fold_groups is None else np.ones(response.rows)
        # What a case pulls with: a claim in a day's exposure is a huge rate, but of a tiny weight.
        self._case_weights = self.weights if response.weighting == "weight" else np.ones(response.rows)
        offset = np.zeros((response.rows, 1)) if response.offset is None else response.offset[:]
        self.target, offset, self.scale = self.family.standardized(response.actual(), offset, self.weights)
        self.start = self.family.start(self.target, offset, self.weights)
        self.offset = offset + self.start
        # behind the dispersion, which for classes is one
        self.observations = None if self.family.has_classes else float(self.weights.sum())
        self.design = Design([intercept_block(response.rows)])
        self.variances: Floats = np.array([_FLAT_VARIANCE])  # of each part
        self.coefficients = np.zeros((1, self.outputs))
        self.local: Local = self.family.local(self.target, self.offset + np.zeros_like(self.target))
        self.dispersion = 1.0
        self.is_searching = True
        self.trust = np.ones(response.rows)  # how far a row counts, for its noise and for being an outlier
        self.effective_df = np.zeros(1)  # of each part
        self.inverse_factors = np.empty((0, 0, 0))  # per output, R with R'R the posterior covariance
        self.curvature = np.zeros_like(self.target)  # each row's, weighted, as those factors have it
        self._gram = np.zeros((0, 0))  # of the first blocks, for a single output
        self._estimate_dispersion()

    @property
    def kinds(self) -> list[str]:
        return [kind for block in self.design.blocks for kind in block.kinds]

    @property
    def sizes(self) -> list[int]:
        return [size for block in self.design.blocks for size in block.sizes]

    @property
    def precision(self) -> Floats:
        return np.repeat(1 / self.variances, self.sizes)

    @property
    def row_weights(self) -> Floats:
        return self.weights * self.trust / self.dispersion

    def block_df(self) -> dict[Block, float]:
        """The effective parameters of each block."""
        parts = [len(block.sizes) for block in self.design.blocks]
        return dict(
            zip(
                self.design.blocks,
                np.add.reduceat(self.effective_df, np.cumsum([0, *parts[:-1]])),
                strict=True,
            )
        )

    def places(self, blocks: Sequence[Block]) -> Integers:
        """Where the coefficients of some blocks are."""
        spans = zip(self.design.blocks, self.design.spans, strict=True)
        return np.concatenate([np.arange(span.start, span.stop) for own, span in spans if own in blocks])

    def terms(self) -> dict[Columns, list[Block]]:
        terms: dict[Columns, list[Block]] = {}
        for block in self.design.blocks[1:]:
            terms.setdefault(block.columns, []).append(block)
        return terms

    def scores(self) -> Floats:
        return self.offset + self.design.scores(self.coefficients)

    def derivatives(self) -> Floats:
        """Each row's weighted gradients, then its curvatures."""
        return np.hstack([self.local.gradient, self.local.curvature]) * self.row_weights[:, None]

    def likeness(self) -> Floats:
        """How alike the rows of a cluster are in each part's columns, from 0 to 1. Alone, a row is itself."""
        parts = (block.columns for block in self.design.blocks for _ in block.sizes)
        return np.array([np.prod(self._likeness[list(columns)]) for columns in parts])

    def add(self, blocks: Sequence[Block], variances: Sequence[float] = ()) -> None:
        kinds = [kind for block in blocks for kind in block.kinds]
        variances = variances or [_FLAT_VARIANCE if kind == FLAT else _INITIAL_VARIANCE for kind in kinds]
        self.design = Design([*self.design.blocks, *blocks], self.design)
        self.variances = np.append(self.variances, variances)
        self.coefficients = np.pad(
            self.coefficients, ((0, self.design.size - len(self.coefficients)), (0, 0))
        )

    def drop(self, dropped: Sequence[Block]) -> None:
        blocks = self.design.blocks
        kept = [block not in dropped for block in blocks]
        parts = np.repeat(kept, [len(block.sizes) for block in blocks])
        places = np.flatnonzero(np.repeat(kept, [block.size for block in blocks]))
        self.coefficients, places = self.coefficients[places], places[places < len(self._gram)]
        self._gram = self._gram[np.ix_(places, places)]
        self.variances, self.effective_df = self.variances[parts], self.effective_df[parts]
        self.design = Design([block for block in blocks if block not in dropped])
        self.local = self.family.local(self.target, self.scores())

    def fit(self, updates: int, *, reweigh: bool = False) -> None:
        """Find the mode, with up to `updates` updates of the variances, and perhaps of the `trust`."""
        self.factorize()
        self._find_mode()
        for turn in range(updates):
            self.factorize(unless_fresh=True)
            change = self._update_variances()
            if reweigh and turn in (0, 2):
                self._reweigh()
            self._estimate_dispersion()
            self.factorize()
            self._find_mode()
            if change < 0.5:
                break

    def settle(self) -> None:
        """Find the mode closely, and the covariance at it, as figures that are reported need."""
        self._find_mode(tolerance=1e-3)
        if self.family.scale != "identity":
            self._gram = np.zeros((0, 0))
        self.factorize()

    def _reweigh(self) -> None:
        """Judge each row's noise by the present fit, and rein in the outliers."""
        if self.family.has_classes:
            return
        gradient = self.local.gradient[:, 0]
        precisions = np.ones(len(gradient))
        if self.family.scale == "identity":
            precisions = relative_precisions(self.scores()[:, 0], self.groups, gradient, self.weights)
        trust = outlier_trust(
            gradient * np.sqrt(precisions) * self._case_weights, self.weights / self._case_weights
        )
        # In the search an outlier is as much evidence as a row at the limit. In the end it pulls as hard as
        # one, or under a log link in full: a large claim is no mistake, and belongs to its own cell.
        trust = precisions * trust ** (2 if self.is_searching else self.family.scale == "identity")
        change = np.abs(np.log(trust / self.trust))
        if not self.is_searching or change.max() > 0.7 or np.average(change, weights=self.weights) > 0.1:
            self.trust, self._gram = trust, np.zeros((0, 0))

    def factorize(self, *, unless_fresh: bool = False) -> None:
        """Between classes the Hessian is taken as zero, here alone: that serves to precondition and count."""
        curvature, precision = self.local.curvature * (self.weights * self.trust)[:, None], self.precision
        is_stale = np.abs(curvature - self.curvature).sum() > _STALE * curvature.sum()
        if unless_fresh and not is_stale:
            return
        if is_stale or not len(self._gram):
            self.curvature, self._gram = curvature, np.zeros((0, 0))
        self.inverse_factors = np.empty((self.outputs, len(precision), len(precision)))

        def invert(output: int) -> None:
            gram = self._whole_gram() if self.outputs == 1 else self.design.gram(self.curvature[:, output])
            hessian = gram / self.dispersion
            hessian.flat[:: len(hessian) + 1] = hessian.diagonal() * (1 + 1e-10) + precision
            upper, _ = lapack.dpotrf(hessian.T, overwrite_a=True)
            self.inverse_factors[output] = lapack.dtrtri(upper, overwrite_c=True)[0].T

        list(run_in_order(invert, range(self.outputs), self.threads if self.outputs > 1 else 1))
        shrunk = precision * np.einsum("kij,kij->j", self.inverse_factors, self.inverse_factors)
        df = np.add.reduceat(self.outputs - shrunk, np.cumsum([0, *self.sizes[:-1]]))
        self.effective_df = np.maximum(df, 1e-9) * (_SHARED_BETWEEN_CLASSES if self.outputs > 1 else 1)

    def solve(self, gradient: Floats) -> Floats:
        """Multiply by the posterior covariance."""
        factors = self.inverse_factors
        return np.asarray(np.matmul(factors.mT, factors @ gradient.T[:, :, None])[:, :, 0].T)

    def model(self) -> Model:
        rows = Observations(self.design, self.target, self.row_weights, self.offset)
        return Model(self.family, [rows], self.precision[:, None])

    def _whole_gram(self) -> Floats:
        known = len(self._gram)
        if known < self.design.size:
            first = [span.start for span in self.design.spans].index(known)
            rows = self.design.gram(self.curvature[:, 0], first, self.threads)
            self._gram = np.block([[self._gram, rows[:, :known].T], [rows]]) if known else rows
        return self._gram

    def _find_mode(self, tolerance: float = 0.5) -> None:
        point = self.model().mode(self.coefficients, self.solve, tolerance, steps=12)
        self.coefficients, _, _, (self.local,) = point

    def _update_variances(self) -> float:
        """Return roughly what the update adds to the log marginal likelihood."""
        squares = np.add.reduceat((self.coefficients**2).sum(axis=1), np.cumsum([0, *self.sizes[:-1]]))
        if self.clusters is not None:
            # A part seems surer than it is by its design effect. A prior as much tighter shrinks it rightly.
            pulls = self.local.gradient * (self.weights * self.trust)[:, None]
            others = np.bincount(self.clusters)[self.clusters].mean() - 1
            in_target = np.mean([intraclass(own, self.clusters) for own in pulls.T])
            squares /= np.maximum((1 + others * in_target * self.likeness()) * self._discount, 1)
        kinds = np.array(self.kinds)
        variances = np.full(len(kinds), _FLAT_VARIANCE)
        for kind in set(self.kinds) - {FLAT}:
            # A part that the rows say little about leans on the typical part of its kind.
            alike = kinds == kind
            own = np.maximum(squares[alike] / self.effective_df[alike], _VARIANCE_RANGE[0])
            weights = np.minimum(self.effective_df[alike], 1)
            typical = np.exp(weights @ np.log(own) / weights.sum())
            prior_df = _MAIN_PRIOR_DF if kind in _MAIN_KINDS else _OTHER_PRIOR_DF
            variances[alike] = (squares[alike] + prior_df * typical) / (self.effective_df[alike] + prior_df)
        variances = np.minimum(variances, _MOST_RISE * self.variances).clip(*_VARIANCE_RANGE)
        change = self.effective_df @ np.log(variances / self.variances) ** 2 / 4
        self.variances = variances
        return float(change)

    def _estimate_dispersion(self) -> None:
        """For counts too: over-dispersion would otherwise attract terms that are noise.

        It is a ratio of sums, where Pearson's mean of ratios would hang on a claim in a day's exposure.
        """
        if count := self.observations:
            weights = self.weights * self._case_weights * self.trust
            ratio = float(
                weights @ self.local.gradient[:, 0] ** 2 / (self.weights @ self.local.curvature[:, 0])
            )
            left = max(count - float(self.effective_df.sum()), count / 10)
            self.dispersion = max(ratio * count / left, _LEAST_DISPERSION)

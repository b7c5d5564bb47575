"""Variances that come from the residuals, summed by cluster, where the model's own may be too small."""

import numpy as np
from scipy.sparse import csr_array

from interplay._arrays import Floats
from interplay._models.additive.posterior import Posterior

_VALUES_AT_ONCE = 1 << 22


def is_needed(posterior: Posterior) -> bool:
    """A class's variance follows from its mean."""
    return posterior.clusters is not None or not posterior.family.has_classes


def inflation(posterior: Posterior, gradient: Floats, change: Floats) -> float:
    """The variance of the score along a `change` of the rows' scores, over what the model takes it to be."""
    pulls = (gradient * change).sum(axis=1) * posterior.row_weights
    apart = pulls @ (pulls / posterior.cases)
    found = apart if posterior.clusters is None else (np.bincount(posterior.clusters, pulls) ** 2).sum()
    # For classes only the clusters are in doubt, and the weights allow for some of that.
    if posterior.family.has_classes:
        expected = apart / np.average(posterior.weights, weights=pulls**2 + 1e-300).clip(max=1)
    else:
        expected = (posterior.local.hessian_times(change) * change).sum(axis=1) @ posterior.row_weights
    return float(found / (expected + 1e-300))


def around(posterior: Posterior, breads: Floats) -> Floats:
    """For each output, the covariance of the coefficients, the prior's share included, from the model's."""
    design, clusters = posterior.design, posterior.clusters
    found = np.empty_like(breads)
    for output, bread in enumerate(breads):
        pulls = posterior.local.gradient[:, output] * posterior.row_weights
        if clusters is None:
            units, meat = float(posterior.cases.sum()), design.gram(pulls**2 / posterior.cases)
        else:
            summing, width = (
                csr_array((pulls, (clusters, np.arange(len(pulls))))),
                _VALUES_AT_ONCE // len(pulls),
            )
            parts = np.array_split(np.eye(design.size), -(-design.size // max(width, 1)), axis=1)
            sums = np.hstack([summing @ design.scores(part) for part in parts])
            units, meat = len(sums), sums.T @ sums
        # The fit has taken up some of the residuals.
        spent = float(posterior.effective_df @ posterior.likeness()) / posterior.outputs
        meat *= units / max(units - spent, units / 10)
        meat.flat[:: len(meat) + 1] += posterior.precision
        found[output] = bread @ meat @ bread
    return found

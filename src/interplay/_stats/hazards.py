"""Cox's partial likelihood, with Efron's rule for ties.

With the baseline hazard at its best for the scores, each row has the gradient and the curvature of a Poisson
count. Only the changes of scores differ: each counts against its mean among the rows that are still at risk.
"""

import numpy as np
from scipy.sparse import csr_array

from interplay._arrays import Floats
from interplay._stats.families import Cox, Local

_MOST_STEPS = 4e6  # Past so many events, which only frequencies give, a step stands for several.
_LEAST_SCORE = -200.0  # beside the largest


class RiskSets(Cox):
    """The family for just these rows, which must come as one batch.

    The d events of one time are d *steps*. At each, another d-th of those rows has left the risk set.
    """

    def __init__(self, times: Floats, events: Floats, weights: Floats, *, are_counts: bool) -> None:
        moments = np.unique(times[events > 0])
        self._events, self._seen = events[:, None], np.searchsorted(moments, times, side="right")
        self._leaving, self._failing = (
            csr_array((own, (self._seen, np.arange(len(times)))), (len(moments) + 1, len(times)))[1:]
            for own in (weights, weights * events)
        )
        failed = self._failing.sum(axis=1)
        counts = failed if are_counts else np.bincount(self._seen, events)[1:]
        steps = np.maximum((counts * min(1, _MOST_STEPS / counts.sum())).round(), 1).astype(np.int64)
        self._moment, self._starts = np.repeat(np.arange(len(moments)), steps), np.cumsum(steps) - steps
        self._part = (1 / steps)[self._moment, None]
        self._gone = (np.arange(steps.sum()) - self._starts[self._moment])[:, None] * self._part
        self._mass = failed[self._moment, None] * self._part
        # The loss if each event's row had all the risk there is.
        self._least = self.at_event(np.log(failed[self._moment, None] * (1 - self._gone)))

    def local(self, target: Floats, scores: Floats) -> Local:
        scores = np.maximum(scores - scores.max(), _LEAST_SCORE)
        risks = np.exp(scores)
        totals = self.at_risk(risks)
        mean = risks * self.accrued(1 / totals)
        # The last two cancel over the rows. With them, a row's loss is all that it does to the total.
        loss = self.at_event(np.log(totals)) - target * scores - self._least + mean - target
        local = RiskLocal(loss[:, 0], target - mean, mean)
        local.sets, local.risks, local.totals = self, risks, totals
        return local

    def at_risk(self, by_row: Floats) -> Floats:
        """For each step, the weighted sum over the rows at risk."""
        staying = np.cumsum((self._leaving @ by_row)[::-1], axis=0)[::-1]
        return np.asarray(staying[self._moment] - self._gone * (self._failing @ by_row)[self._moment])

    def accrued(self, by_step: Floats) -> Floats:
        """For each row, the sum over the events for which it was at risk."""
        whole = np.cumsum(self._by_moment(by_step * self._mass), axis=0)[self._seen]
        return whole - self._events * self._by_moment(by_step * self._mass * self._gone)[self._seen]

    def at_event(self, by_step: Floats) -> Floats:
        """For each row, the mean over the steps of its own event, or zero if it had none."""
        return self._events * self._by_moment(by_step * self._part)[self._seen]

    def _by_moment(self, by_step: Floats) -> Floats:
        """The first is for the rows that left before any event."""
        return np.pad(np.add.reduceat(by_step, self._starts), ((1, 0), (0, 0)))


class RiskLocal(Local):
    sets: RiskSets
    risks: Floats  # of the rows
    totals: Floats  # of the risks, at each step

    def hessian_times(self, change: Floats) -> Floats:
        return self.curvature * change - self._accrued(self._means(change))

    def along(self, changes: Floats) -> tuple[Floats, Floats]:
        """The pulls are Lin and Wei's score residuals."""
        change = changes[:, :, 0]
        means = self._means(change)
        accrued = self._accrued(means)
        pulls = self.gradient * change - self.sets.at_event(means) + accrued
        bends = change * (self.curvature * change - 2 * accrued) + self._accrued(means**2)
        return pulls, np.maximum(bends, 0)

    def _means(self, by_row: Floats) -> Floats:
        return self.sets.at_risk(self.risks * by_row) / self.totals

    def _accrued(self, by_step: Floats) -> Floats:
        return self.risks * self.sets.accrued(by_step / self.totals)

"""A fileset's `pairs`. Epistasis owes nothing to the gains, so they are scanned only when asked for."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from interplay._scan.adjusted.terms import Columns
from interplay._scan.epistasis.genome import Genome
from interplay._scan.epistasis.search import SnpSearch
from interplay._scan.evidence import joined
from interplay._scan.linkage import with_linkage
from interplay._scan.ranking import as_frame
from interplay._scan.scan import best, of_listed, scan
from interplay._scan.tabulator import Tabulator
from interplay._threads import one_blas_thread


class LaterPairs:
    def __init__(
        self, tabulator: Tabulator, search: SnpSearch, terms: Sequence[Columns], genome: Genome
    ) -> None:
        self._tabulator, self._scope, self._genome = tabulator, search.scope, genome
        self._terms = [tuple(sorted(pair)) for pair in terms]
        self._known = {
            tuple(sorted(pair)): (search.outcomes[pair].log_p, q) for pair, q in search.q_values().items()
        }

    def __call__(self) -> pd.DataFrame:
        return self._frame

    @cached_property
    def _frame(self) -> pd.DataFrame:
        tabulator, scope, request = self._tabulator, self._scope, self._scope.request
        with one_blas_thread():
            parts = [scan(tabulator, plan, scope.top(plan), request.alpha) for plan in scope.plans]
            parts = parts or [
                best(
                    tabulator,
                    of_listed(tabulator, np.array(scope.listed)),
                    request.top,
                    request.alpha / scope.tests,
                )
            ]
            present = set(map(tuple, np.sort(parts[0]["columns"], axis=1).tolist()))
            if more := [pair for pair in self._terms if pair not in present]:
                parts.append(of_listed(tabulator, np.array(more)))
            evidence = joined(parts)
            pairs = list(map(tuple, np.sort(evidence["columns"], axis=1).tolist()))
            # A pair that the screen did not keep gets its p now, and is no finding.
            others = [pair for pair in pairs if pair not in self._known]
            log_p = self._genome.tested(np.array(others, np.int64).reshape(-1, 2)).log_p.tolist()
            known = self._known | {pair: (own, 1.0) for pair, own in zip(others, log_p, strict=True)}
            log_p, q = np.reshape([known[pair] for pair in pairs], (-1, 2)).T
            frame = as_frame(
                tabulator, evidence | {"nonadditive_log_p": log_p, "nonadditive_q": q}, request, scope.tests
            )
            return with_linkage(tabulator, frame, request.alpha)[0]

"""Choose the terms to judge, and rank them."""

import math
from collections.abc import Sequence
from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd

from interplay._findings.request import Request
from interplay._progress import listener
from interplay._stats.tails import p_values, q_values
from interplay._suggest.judge import Judge, Verdict
from interplay._suggest.screen import Screen
from interplay._suggest.study import Study

SHORTLIST = 500
_MOST_ADDED = 12
_RETESTED_BELOW = math.log(0.1)


def ranked_terms(study: Study, request: Request) -> pd.DataFrame:
    sample = study.sample
    width, shortlist = len(sample.names), max(SHORTLIST, request.top or 0)
    judge, fine = Judge(study.outcomes, study.weights, sampling=sample.weighted), cache(study.fine)
    listed = None
    if request.pairs is not None:
        listed = sorted({tuple(sorted(map(sample.position, pair))) for pair in request.pairs})
    asked = {column for pair in listed or () for column in pair}
    columns = (
        range(width) if width <= shortlist else Screen(study, study.outcomes).columns(shortlist).tolist()
    )

    def of_column(column: int) -> Verdict:
        rows = study.complete([column])
        if column not in sample.encoded.binned:
            return judge([], [study.codes[column]], rows)
        # Coarse bins see a smooth effect best. Fine ones see what a model with such bins still lacks.
        best = min((judge([], [codes], rows) for codes in (study.codes[column], fine(column))), key=_log_p)
        return best._replace(log_p=min(best.log_p + math.log(2), 0))

    singles = {column: of_column(column) for column in sorted({*columns, *asked})}
    # A third column's main effect can look like an interaction of two columns that it is correlated with.
    strongest = sorted(singles, key=lambda column: singles[column].log_p)[:_MOST_ADDED]
    lacking = [column for column in strongest if singles[column].log_p <= math.log(0.05 / width)]
    mended = judge.with_main_effects([fine(column) for column in lacking]) if lacking else judge

    def of_pair(pair: Sequence[int]) -> Verdict:
        term = [fine(at) for at in pair], [study.codes[at] for at in pair], study.complete(pair)
        verdict = judge(*term)
        if verdict.log_p < _RETESTED_BELOW and set(lacking) - set(pair):
            return verdict._replace(log_p=max(verdict.log_p, mended(*term).log_p))
        return verdict

    scanned = sample.plan(2, request.involving).tuples if listed is None else len(listed)
    if listed is not None:
        pairs = listed
    elif scanned > shortlist:
        found = Screen(study, mended.outcomes).pairs(request.involving, shortlist)
        pairs = [tuple(pair) for pair in np.sort(found, axis=1).tolist()]
    elif request.involving is None:
        pairs = list(combinations(range(width), 2))
    else:
        involved = set(map(sample.position, request.involving))
        pairs = sorted({(min(a, b), max(a, b)) for a in involved for b in range(width) if a != b})
    terms: dict[tuple[int, ...], Verdict] = {
        (at,): singles[at] for at in singles if not listed or at in asked
    }
    for done, pair in enumerate(pairs, 1):
        terms[pair] = of_pair(pair)
        listener().advance("Refitting", done, len(pairs))
    frame = _frame(study, terms, scanned + (len(asked) if listed else width))
    return frame if request.top is None else frame.head(request.top)


def _log_p(verdict: Verdict) -> float:
    return verdict.log_p


def _frame(study: Study, terms: dict[tuple[int, ...], Verdict], tests: int) -> pd.DataFrame:
    names = study.sample.names
    order = sorted(
        terms, key=lambda term: (terms[term].log_p, -terms[term].deviance, list(names[list(term)]))
    )
    p = p_values(np.array([terms[term].log_p for term in order]))
    return pd.DataFrame(
        {
            "a": [names[term[0]] for term in order],
            "b": [names[term[1]] if len(term) == 2 else None for term in order],
            "deviance": [terms[term].deviance for term in order],
            "df": [terms[term].df for term in order],
            "p": p,
            "q": q_values(p, tests),
        }
    )

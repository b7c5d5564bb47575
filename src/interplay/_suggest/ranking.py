"""Choose the terms to judge, and rank them."""

from itertools import combinations
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from interplay._progress import listener
from interplay._scan.request import Request
from interplay._scan.tabulator import plan_of
from interplay._stats.tails import p_values, q_values
from interplay._suggest.judge import Verdict
from interplay._suggest.screen import Screen
from interplay._suggest.study import Study
from interplay._suggest.trials import Trials

Term: TypeAlias = tuple[int, ...]

SHORTLIST = 500
_MOST_REFITTED, _REFITTED_BELOW = 5, 0.05


class Ranking(NamedTuple):
    terms: pd.DataFrame  # all that were judged, whatever `top` is
    columns: int  # how many main effects were searched
    pairs: int  # and how many pairs


def ranked_terms(study: Study, request: Request) -> Ranking:
    width, shortlist = len(study.table.schema.names), max(SHORTLIST, request.top or 0)
    listed = sorted({tuple(sorted(map(study.table.position, pair))) for pair in request.pairs or ()})
    asked = {column for pair in listed for column in pair}
    scanned = len(listed) or plan_of(study.table, 2, 2, request.involving).tuples
    columns = (
        range(width) if width <= shortlist else Screen(study, study.outcomes).columns(shortlist).tolist()
    )
    trials = Trials(study, sorted({*columns, *asked}))
    if listed:
        pairs = listed
    elif scanned > shortlist:
        found = Screen(study, trials.mended.outcomes).pairs(request.involving, shortlist)
        pairs = [tuple(pair) for pair in np.sort(found, axis=1).tolist()]
    else:
        pairs = _all_pairs(study, request)

    verdicts: dict[Term, Verdict] = {(at,): trials.singles[at] for at in asked or trials.singles}
    for done, pair in enumerate(pairs, 1):
        verdicts[pair] = trials.of_pair(pair)
        listener().advance("Refitting", done, len(pairs))
    order: list[Term] = sorted(
        verdicts,
        key=lambda term: (
            verdicts[term].log_p,
            -verdicts[term].deviance,
            *(study.table.schema.names[at] for at in term),
        ),
    )
    p = p_values(np.array([verdicts[term].log_p for term in order]))
    searched = len(asked) or width
    q = q_values(p, searched + scanned)
    for term in order[: min(int((q <= _REFITTED_BELOW).sum()), _MOST_REFITTED)]:
        if (deviance := trials.refitted_deviance(term)) is not None:
            verdicts[term] = verdicts[term]._replace(deviance=deviance)
    terms = {
        "a": [study.table.schema.names[term[0]] for term in order],
        "b": [study.table.schema.names[term[1]] if len(term) == 2 else None for term in order],
        "deviance": [verdicts[term].deviance for term in order],
        "df": [verdicts[term].df for term in order],
    }
    return Ranking(pd.DataFrame(terms | {"p": p, "q": q}), searched, scanned)


def _all_pairs(study: Study, request: Request) -> list[Term]:
    width = len(study.table.schema.names)
    if request.involving is None:
        return list(combinations(range(width), 2))
    involved = set(map(study.table.position, request.involving))
    return sorted({(min(a, b), max(a, b)) for a in involved for b in range(width) if a != b})

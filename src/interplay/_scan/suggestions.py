"""Rank the main effects and the pairs that the user's own model lacks."""

from math import comb
from typing import NamedTuple

import numpy as np
import pandas as pd

from interplay._data.response import Response
from interplay._data.table import Table
from interplay._scan.adjusted.interactions import kept_terms, start_search
from interplay._scan.adjusted.stepwise import Outcome, Search, scope_of
from interplay._scan.adjusted.terms import INTERCEPT, Columns
from interplay._scan.adjusted.testing import score_terms
from interplay._scan.epistasis.structure import beside_a_prediction
from interplay._scan.request import Request
from interplay._stats.tails import p_values, q_values
from interplay._threads import one_blas_thread

SHORTLIST = 500
_MOST_REFITTED = 5


class Ranking(NamedTuple):
    terms: pd.DataFrame  # all that were kept, whatever `top` is
    columns: int  # how many main effects were searched
    pairs: int  # and how many pairs
    response: Response  # with the family that was used


def ranked_terms(table: Table, response: Response, request: Request, threads: int) -> Ranking:
    most, names = max(SHORTLIST, request.top or 0), table.schema.names
    scope = scope_of(
        table, 2, request._replace(top=most if request.pairs is None else None), most, comb(most, 2)
    )
    asked = sorted({column for pair in scope.listed for column in pair})
    with one_blas_thread():
        search = start_search(table, response, beside_a_prediction(table), scope, threads)
        outcomes = _of_main_effects(search, asked or _likeliest_columns(search, most))
        search.run()
        outcomes |= {tuple(sorted(pair)): search.outcomes[pair] for pair in kept_terms(search)}
        order = sorted(
            outcomes, key=lambda term: (round(outcomes[term].log_p, 7), sorted(search.ranks(term)))
        )
        p = p_values(np.array([outcomes[term].log_p for term in order]))
        searched = len(asked) or len(names)
        q = q_values(p, searched + scope.tests)
        lacking: list[Columns] = [
            term for term, own in zip(order, q, strict=True) if own <= request.alpha and len(term) == 1
        ]
        outcomes |= _refitted(search, lacking, outcomes)
    terms = {
        "a": [names[term[0]] for term in order],
        "b": [names[term[1]] if len(term) == 2 else None for term in order],
        "deviance": [outcomes[term].deviance * search.regression.unit**2 for term in order],
        "df": [outcomes[term].df for term in order],
    }
    return Ranking(pd.DataFrame(terms | {"p": p, "q": q}), searched, scope.tests, search.regression.response)


def _likeliest_columns(search: Search, count: int) -> list[int]:
    schema = search.table.schema
    if len(schema.names) <= count:
        return list(range(len(schema.names)))
    significance = search.residuals(search.null).of_columns().significance
    return list(map(int, np.lexsort((schema.name_rank, -significance.round(6)))[:count]))


def _of_main_effects(search: Search, columns: list[int]) -> dict[Columns, Outcome]:
    verdicts = score_terms(search.null, {(column,): search.trials((column,)) for column in columns})
    return {term: Outcome(own.log_p, own.deviance, own.df) for term, own in verdicts.items()}


def _refitted(
    search: Search, lacking: list[Columns], outcomes: dict[Columns, Outcome]
) -> dict[Columns, Outcome]:
    """In a refit, the columns that the model has give back what they took of one that it lacks."""
    if not lacking:
        return {}
    blocks = {block.columns: block for block in search.baseline.blocks[1:]}
    without = search.fit.with_blocks(
        [INTERCEPT, *(block for own, block in blocks.items() if own not in lacking)]
    )
    refitted = {}
    for term in filter(blocks.__contains__, lacking[:_MOST_REFITTED]):
        fit = without.with_blocks([*without.blocks, blocks[term]])
        deviance, df = (
            without.deviance - fit.deviance,
            blocks[term].free_size * max(search.regression.outputs - 1, 1),
        )
        refitted[term] = outcomes[term]._replace(deviance=max(deviance, 0), df=df)
    return refitted

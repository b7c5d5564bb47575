"""Start a search on the right link, and write what it found as the result's frame."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from interplay._data.evidence.weigh import apart_from_classes
from interplay._data.response import Response
from interplay._data.table import Notice, Table, extremes
from interplay._engine.cluster import Cluster
from interplay._engine.counter import Counter
from interplay._scan.adjusted.final import FinalFit
from interplay._scan.adjusted.fit import Fit
from interplay._scan.adjusted.held_out import GAIN_COLUMNS, held_out_gains
from interplay._scan.adjusted.profiles import Profiles
from interplay._scan.adjusted.regression import Regression
from interplay._scan.adjusted.scales import removing_scales
from interplay._scan.adjusted.stepwise import Scope, Search
from interplay._scan.adjusted.summaries import summaries
from interplay._scan.adjusted.terms import Columns, Predictors
from interplay._stats.families import FAMILIES
from interplay._stats.tails import p_values

_TEXTS = ("a", "b", "c", "echo_of", "removable_by", "summary")
_TYPES = {"deviance": np.float64, "df": np.int64, "share": np.float64, "p": np.float64, "q": np.float64}
_COLUMNS = (*_TEXTS[:3], *_TYPES, *_TEXTS[3:])
_CHANCE = "No more than chance would give."
_UNTESTED = "Not tested: too few rows have the combinations that would tell it from main effects."
_CLEARLY_BETTER = 6  # in units of the dispersion


def start_search(
    table: Table,
    response: Response,
    covariates: Table | None,
    scope: Scope,
    threads: int,
    cluster: Cluster | None = None,
    of_classes: Counter | None = None,
    kind: Callable[..., Search] = Search,
) -> Search:
    """A prediction does not say whether its model adds or multiplies. The main effects that it lacks do."""
    predictors = Predictors(table, covariates, response)
    if apart := apart_from_classes(response):  # The intercept would take up the classes' factors.
        response, of_classes = apart[0], None

    def start(response: Response) -> Search:
        return kind(Fit.null(Regression(response, threads)), predictors, scope, cluster, of_classes)

    search = start(response)
    if response.prediction is None or response.values is None or response.family_given:
        return search
    least = extremes(response.values)[0]
    if least < 0 or extremes(response.prediction)[0] <= 0:
        return search
    other = "gaussian" if response.family.scale == "log" else "gamma" if least > 0 else "tweedie"
    rival = start(replace(response, family=FAMILIES[other]))
    own, theirs = _misfit(search.fit), _misfit(rival.fit)
    return rival if theirs < own * (1 - _CLEARLY_BETTER / search.regression.size) else search


def _misfit(fit: Fit) -> float:
    """The mean squared error over the prediction, which lies between the two links' own measures."""
    regression, total = fit.regression, 0.0
    assert regression.response.prediction is not None
    for batch in fit.batches():
        target, _, offset = regression.observed(batch.rows)
        errors = (
            target - regression.family.mean(offset + batch.design.scores(fit.coefficients))
        ) * regression.unit
        total += float(batch.weights @ (errors**2 / regression.response.prediction[batch.rows])[:, 0])
    return total / max(fit.residual_df, 1)


def kept_terms(search: Search) -> list[Columns]:
    """Findings first, the strongest first, and then the rest by p. Ties go by name."""
    passing = set(search.passing())

    def key(columns: Columns) -> tuple[bool, float, list[int]]:
        outcome = search.outcomes[columns]
        size = -np.float32(outcome.deviance) if columns in passing else np.float32(round(outcome.log_p, 7))
        return columns not in passing, float(size), search.ranks(columns)

    terms, scope = sorted(search.outcomes, key=key), search.scope
    room = {plan.order: scope.top(plan) or plan.tuples for plan in scope.plans}
    kept = {own for order, most in room.items() for own in [one for one in terms if len(one) == order][:most]}
    return terms[: scope.request.top] if scope.listed else [own for own in terms if own in kept]


def described(search: Search, terms: list[Columns]) -> tuple[pd.DataFrame, Profiles]:
    """The frame of `interactions`, and what draws their means."""
    names, q = search.table.schema.names, search.q_values()
    findings = [columns for columns in terms if q[columns] <= search.alpha]
    verdicts = {columns: search.verdicts[columns] for columns in findings}
    main_effects = search.fit.with_blocks(search.baseline.blocks)
    scales = removing_scales(search.null, main_effects, verdicts, search.trials)
    sentences, focuses = summaries(search.fit, main_effects, search.predictors, verdicts)
    rows = []
    for columns, p in zip(
        terms, p_values(np.array([search.outcomes[own].log_p for own in terms])), strict=True
    ):
        _, deviance, df, source = search.outcomes[columns]
        echo_of = source and " \N{MULTIPLICATION SIGN} ".join(names[at] for at in sorted(source))
        summary = (
            f"It passes only until {echo_of} is allowed for." if echo_of else _CHANCE if df else _UNTESTED
        )
        if scale := scales.get(columns):
            sentences[columns] += f" This all but vanishes on the {scale} scale."
        members = [names[at] for at in sorted(columns)] + [None] * (3 - len(columns))
        share = min(deviance / main_effects.deviance, 1.0) if main_effects.deviance > 0 else 0.0
        figures = deviance * search.regression.unit**2, df, share, p, q[columns]
        rows.append((*members, *figures, echo_of, scale, sentences.get(columns, summary)))
    frame = as_interactions(rows)
    if (held_out := search.regression.response.held_out) is not None:
        gains = pd.DataFrame(held_out_gains(search, findings, held_out), columns=list(GAIN_COLUMNS))
        frame = frame.join(gains)  # The findings come first.
    return frame, Profiles(FinalFit(search, focuses))


def as_interactions(rows: list[tuple[object, ...]]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=list(_COLUMNS), dtype=object).astype(_TYPES)


def search_notices(search: Search) -> list[Notice]:
    outside = sum(map(search.needs_refit, set(search.passing()) - search.admitted.keys()))
    message = (
        f"There are more findings than these rows let one model hold. {outside:,} of them were tested given "
        f"the other {len(search.admitted):,}, and only roughly given each other."
    )
    return [Notice("crowded", (), message)] if outside else []

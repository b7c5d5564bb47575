"""Choose what a fileset's pairs are tested on top of, and which search tests them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from interplay._arrays import Integers
from interplay._data.table import Notice, Table
from interplay._errors import InputError
from interplay._scan.adjusted.fit import Fit
from interplay._scan.adjusted.interactions import start_search
from interplay._scan.adjusted.stepwise import Scope, tuples_of
from interplay._scan.adjusted.terms import INTERCEPT
from interplay._scan.epistasis.calls import Calls, orthonormal
from interplay._scan.epistasis.general import GeneralSearch
from interplay._scan.epistasis.null import design_of
from interplay._scan.epistasis.search import INFLATED, SnpSearch, residuals_of
from interplay._scan.epistasis.structure import Kinship, Structure, structure_beside, with_components
from interplay._scan.tabulator import Tabulator

_COMPONENTS, _PEOPLE_FOR_A_COMPONENT = 10, 20
_MOST_RELATED_UNASKED = 5000
_PAIRS_FOR_CONTROL, _FEWEST_FOR_CONTROL = 4000, 500
_PLAIN_FAMILIES = ("binomial", "gaussian", "poisson", "gamma", "tweedie")


@dataclass
class Study:
    search: SnpSearch | GeneralSearch
    calls: Calls
    kinship: Kinship | None = None
    notices: list[Notice] = field(default_factory=list)

    def linear_fit(self) -> Fit | None:
        """Of the covariates, as PLINK takes them. None for a family in which a pair has no single beta."""
        search = self.search
        if search.regression.family.name not in _PLAIN_FAMILIES:
            return None
        covariates = (search.predictors.main_effect(column, 0) for column in search.predictors.covariates)
        return search.null.with_blocks([INTERCEPT, *covariates])


def start_study(tabulator: Tabulator, covariates: Table | None, scope: Scope) -> Study:
    table, response, calls = tabulator.table, tabulator.response, Calls(tabulator.table)
    given, obstacle = calls.loci.kinship, _obstacle(tabulator, scope)
    wants_kinship = given is not None and given is not False
    if wants_kinship and obstacle:
        raise InputError(f"kinship does not go with {obstacle}. Leave one of them out.", option="kinship")

    def start(covariates: Table | None) -> SnpSearch | GeneralSearch:
        kind = partial(GeneralSearch if obstacle else SnpSearch, calls=calls)
        counting = tabulator.threads, tabulator.cluster, tabulator.counter
        search = start_search(table, response, covariates, scope, *counting, kind=kind)
        assert isinstance(search, SnpSearch | GeneralSearch)
        return search

    if calls.loci.components:
        covariates = with_components(calls, covariates, calls.loci.components)
    study, needs_control = Study(start(covariates), calls), wants_kinship
    if obstacle:
        message = (
            f"With {obstacle}, pairs get the test of any table, and not the additive and genotypic ones."
        )
        study.notices.append(Notice("test", (), message))
    if wants_kinship:
        study.kinship = Kinship(calls, given if isinstance(given, np.ndarray) else None)
    elif (given is None or calls.loci.components is None) and (structure := _structure(study)).is_present:
        _allow_for_structure(study, covariates, start, structure)
        needs_control = structure.is_followed
    if isinstance(study.search, SnpSearch):
        study.search.begin(study.kinship, _pairs_for_control(study.search) if needs_control else None)
    elif needs_control and response.clusters is None:  # Clusters allow for their members' likeness.
        factor = _structure(study).inflation
        study.search.inflation = factor if factor > INFLATED else 1.0
    return study


def _obstacle(tabulator: Tabulator, scope: Scope) -> str | None:
    """What the two tests of genotypes do not cover."""
    response = tabulator.response
    obstacles = {
        f"the {response.family.name} family": response.family.name not in _PLAIN_FAMILIES,
        "weights, or rows that are copies": response.weights is not None,
        "clusters": response.clusters is not None,
        "triples": scope.request.order > 2,
        "missing calls as a level": not tabulator.table.drop_missing,
    }
    return next((name for name, holds in obstacles.items() if holds), None)


def _structure(study: Study) -> Structure:
    fit = study.search.of_covariates
    basis = orthonormal(design_of(fit))
    return structure_beside(study.calls, basis, residuals_of(fit, basis))


def _allow_for_structure(
    study: Study,
    covariates: Table | None,
    start: Callable[[Table], SnpSearch | GeneralSearch],
    structure: Structure,
) -> None:
    """Components take a time that is linear in the people, so they are tried first.

    They are needed even if the trait's mean follows no ancestry: a SNP's effect may, and linkage does.
    """
    calls, remedies = study.calls, []
    count = min(_COMPONENTS, calls.people // _PEOPLE_FOR_A_COMPONENT)
    if calls.loci.components is None and count:
        study.search = start(with_components(calls, covariates, count))
        remedies.append(f"{count} principal components")
    may_mix = calls.loci.kinship is None and calls.people <= _MOST_RELATED_UNASKED
    may_mix = may_mix and structure.is_followed and isinstance(study.search, SnpSearch)
    if may_mix and (not remedies or _structure(study).is_followed):
        study.kinship = Kinship(calls)
        remedies.append("kinship")
    if remedies or structure.is_followed:
        subject = "The trait follows" if structure.is_followed else "The genotypes show"
        remedy = f" So the scan allows for {' and '.join(remedies)}." if remedies else ""
        message = f"{subject} ancestry or relatedness that the covariates miss.{remedy}"
        study.notices.append(Notice("structure", (), message))


def _pairs_for_control(search: SnpSearch) -> Integers | None:
    """They come from the whole fileset, since pairs that the user chose may well be real."""
    pairs = _random_pairs(search.calls.order, search.calls.order, _PAIRS_FOR_CONTROL)
    return pairs if len(pairs) >= _FEWEST_FOR_CONTROL else None


def sampled_pairs(search: SnpSearch, count: int) -> Integers:
    """About so many of the pairs that are scanned, or all."""
    scope, order = search.scope, search.calls.order
    if scope.listed or scope.tests <= count:
        every = [*scope.listed, *(pair for plan in scope.plans for pair in tuples_of(plan))]
        return np.array(every, np.int64).reshape(-1, 2)[:: len(every) // (2 * count) + 1]
    involved = sorted(scope.request.involving or ())
    return _random_pairs(
        np.array([*map(search.table.position, involved)]) if involved else order, order, count
    )


def _random_pairs(firsts: Integers, seconds: Integers, count: int) -> Integers:
    random = np.random.default_rng(0)
    a, b = random.choice(firsts, count), random.choice(seconds, count)
    keys = np.unique((np.minimum(a, b) * len(seconds) + np.maximum(a, b))[a != b])
    return np.column_stack(np.divmod(keys, len(seconds)))

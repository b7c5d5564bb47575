"""A pair's interaction in a form to take away: a few groups of its cells, or a product. It is plain data."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from interplay._arrays import Codes, Flags, Floats, Integers
from interplay._checks import positive_or_none, whole_number
from interplay._data.coders import Coder, NumericCoder, coder_to_dict
from interplay._data.cuts import quantile_splits
from interplay._data.naming import bin_names, spell_value
from interplay._data.rules import LEAST_NAMED_ROWS
from interplay._data.summary import is_whole
from interplay._engine.matrix import Piece
from interplay._errors import InputError
from interplay._io.header import fold
from interplay._scan.adjusted.fit import Fit
from interplay._scan.adjusted.terms import INTERCEPT, Block, Factor, Predictor
from interplay._scan.adjusted.testing import are_totals
from interplay._scan.effects.grouping import MOST_GROUPS, Cells, best_groups
from interplay._scan.effects.model import Adjustment, final_fit
from interplay._scan.effects.subgroups import measure_of
from interplay._scan.findings import Findings
from interplay._stats.information import ratio
from interplay._threads import one_blas_thread

_MOST_CELLS, _MOST_STEPS = 1200, 64
_SHARE_OF_ROWS, _FEWEST_ROWS, _ENOUGH_ROWS = 0.005, 10, 200  # of a group, unless the user says
_CHOICE_OF_CUTS = 4.0  # what groups gain on a product by chance


class _Axis(NamedTuple):
    """A column's codes in places: stretches of its scale, single levels, and last all that have no name."""

    predictor: Predictor
    factor: Factor
    on_scale: int
    size: int

    @property
    def places(self) -> Codes:
        assert self.factor.levels is not None
        return self.factor.levels


@dataclass(frozen=True, eq=False)
class _Term(Block):
    """A column for each group but the first: its indicator, times any functions that the factors have."""

    groups: Integers = field(kw_only=True)  # by the factors' levels

    @property
    def size(self) -> int:
        return int(self.groups.max()) + 1

    @property
    def width(self) -> int:
        return 1

    def piece_at(self, codes: Sequence[Codes], rows: int) -> Piece:
        sides = list(zip(self.factors, codes, strict=True))
        groups = self.groups[tuple(np.take(np.asarray(factor.levels), own) for factor, own in sides)]
        values = (groups > 0).astype(np.float64)[:, None]
        for factor, own in sides:
            values *= 1 if factor.functions is None else factor.functions[own]
        return Piece(groups.astype(np.uint16), self.size, values)


class _Form(NamedTuple):
    axes: Sequence[_Axis]
    groups: Integers  # for the axes' places
    centres: Sequence[float | None] = (None, None)  # of the columns that enter as numbers

    def block(self, columns: tuple[int, int]) -> tuple[_Term, float]:
        """Its numbers are in units of their deviations. The second value undoes that in a coefficient."""
        factors, scale = [], 1.0
        for axis, centre in zip(self.axes, self.centres, strict=True):
            factor, fine = axis.factor, axis.predictor.fine
            if centre is not None and fine is not None:
                deviation = float(axis.predictor.scale_shares @ np.abs(fine.values - centre))
                values = np.pad(
                    (fine.values - centre) / deviation, (0, len(factor.shares) - len(fine.values))
                )
                factor, scale = factor._replace(functions=values[:, None]), scale / deviation
            factors.append(factor)
        return _Term(columns, factors, groups=self.groups), scale


def term_definition(
    findings: Findings, a: str, b: str, count: int | None, least_rows: int | None
) -> dict[str, Any]:
    """A number is cut wherever it tells most, unless the user chose its bins."""
    count = None if count is None else whole_number("groups", count, 2, MOST_GROUPS)
    final, least_rows = final_fit(findings), positive_or_none("min_rows", least_rows)
    banded, bins = [str(a), str(b)], findings.settings["bins"]
    if bins == "auto" or isinstance(bins, Mapping):
        banded = [name for name in banded if bins != "auto" and fold(name) in map(fold, bins)]
    predictors, rows = final.predictors, final.predictors.response.count
    columns = predictors.table.position(a), predictors.table.position(b)
    if columns[0] == columns[1]:
        raise InputError(f"A term needs two different columns, but {a!r} was given twice.")
    with one_blas_thread():
        adjustment = Adjustment(final, final.label(*columns))
        lacking = [predictors.main_effect(at, 0) for at in columns if at not in adjustment.intervals]
        fit = final.fit(adjustment.label)
        fit = fit.with_blocks(
            [*(own for own in fit.blocks if not set(columns) <= set(own.columns)), *lacking]
        )
        form = _best_form(fit, {at: predictors[at] for at in columns}, count, least_rows, banded)
        block, scale = form.block(columns)
        # The pair's main effects keep the scan's curves, or a group would take up what a line misses.
        own = [INTERCEPT, block, *(one for one in fit.blocks if one.columns in (columns[:1], columns[1:]))]
        contrasts = np.eye(block.size - 1, sum(one.size for one in own), 2)
        others = adjustment.cleared(own, adjustment.others(columns, columns), contrasts)
        found = adjustment.estimates([*own, *others], contrasts, scale)
    plain = _Term(columns, [axis.factor for axis in form.axes], groups=form.groups)
    sizes = _rows(fit, plain)
    sizes[0] = rows - sizes.sum()
    coders, groups = _coders(form)
    neutral = float(fit.regression.family.scale != "identity")
    figures = {name: [neutral, *own.tolist()] for name, own in found.items()}
    return {
        "columns": [predictors[at].name for at in columns],
        "coders": [coder_to_dict(coder) for coder in coders],
        "groups": groups.tolist(),
        "centres": list(form.centres),
        "is_finding": frozenset(columns) in final.focuses,
        "names": ["all others", *(_name(form, coders, groups == own) for own in range(1, block.size))],
        "figures": {"rows": (sizes if (sizes % 1).any() else sizes.astype(int)).tolist(), **figures},
        **measure_of(adjustment),
    }


def _best_form(
    fit: Fit,
    pair: Mapping[int, Predictor],
    count: int | None,
    least_rows: int | None,
    banded: Collection[str],
) -> _Form:
    rows, (first, second) = fit.regression.response.count, pair
    usual = float(np.clip(round(_SHARE_OF_ROWS * rows), _FEWEST_ROWS, _ENOUGH_ROWS))
    # In a table of totals, each row is a whole group already.
    usual, rarest = (1, 0) if are_totals(fit) else (usual, LEAST_NAMED_ROWS / rows)
    columns, least, axes = (first, second), least_rows or usual, _axes(list(pair.values()), rarest, banded)
    groups, worth = best_groups(_cells(fit, columns, axes), count, least)
    product = _product(fit, columns, axes, least, rarest, banded) if count is None else None
    if product and (
        not groups.any() or _statistic(fit, product.block(columns)[0]) >= worth - _CHOICE_OF_CUTS
    ):
        return product
    if not groups.any():
        raise InputError(
            f"No group of {pair[first].name!r} and {pair[second].name!r} has {least:,.0f} rows and says more "
            "than their main effects. Give a smaller min_rows, or choose another pair.",
            option="min_rows",
        )
    return _Form(axes, groups)


def _axes(pair: Sequence[Predictor], rarest: float, banded: Collection[str]) -> list[_Axis]:
    """The one with fewer levels keeps them, and leaves the other the room that is left."""
    wanted = [min(own.ordered, _MOST_STEPS) if own.ordered else len(own.shares) for own in pair]
    fewer = min(*wanted, math.isqrt(_MOST_CELLS))
    return [
        _axis(
            own, fewer if at == np.argmin(wanted) else min(wanted[at], _MOST_CELLS // fewer), rarest, banded
        )
        for at, own in enumerate(pair)
    ]


def _axis(predictor: Predictor, most: int, rarest: float, banded: Collection[str]) -> _Axis:
    """A level with less than the `rarest` share of the rows may be a person, and gets no name."""
    factor, ordered, coder = predictor.main_effect(predictor.ordered), predictor.ordered, predictor.coder
    is_named = factor.shares >= rarest * (1 - 1e-9)
    is_named[len(is_named) - predictor.drops :] = False
    places = np.zeros(len(is_named), np.int64)
    if not isinstance(coder, NumericCoder):
        is_named[len(coder.values) : len(coder.values) + bool(coder.others)] = False
        is_named[np.argsort(-(factor.shares * is_named).round(12), kind="stable")[most:]] = False
    elif predictor.fine is not None and ordered:
        splits = np.flatnonzero(np.diff(predictor.fine.parents[:ordered])) + 1
        if predictor.name not in banded:
            splits = np.array(quantile_splits(predictor.scale_shares, most), int)
        places[:ordered] = np.searchsorted(splits, np.arange(ordered), side="right")
    on_scale = int(places.max()) + bool(ordered)
    size = on_scale + int(is_named[ordered:].sum()) + 1
    places[ordered:] = np.where(is_named[ordered:], on_scale + np.cumsum(is_named[ordered:]) - 1, size - 1)
    return _Axis(predictor, factor._replace(levels=places.astype(np.uint16)), on_scale, size)


def _rows(fit: Fit, block: Block) -> Floats:
    sums = np.zeros((block.size, 1))
    for batch in fit.batches():
        cases = np.ones_like(batch.weights) if fit.regression.is_sampled else batch.weights
        sums += block.piece(batch.rows).pull_back(cases[:, None])
    return sums[:, 0].round(9)


def _left(fit: Fit, block: Block) -> tuple[Floats, Floats, Floats]:
    """A block's score and information beside the fit, and its own information, in units of the dispersion."""
    (border,), dispersion = fit.information.borders([block]), fit.dispersion
    whitened = fit.roots[0] @ border.across[0]
    score = sum(block.piece(batch.rows).pull_back(batch.gradient) for batch in fit.batches())
    score = (score - whitened.T @ fit.roots[0] @ fit.gradient)[:, 0]
    if fit.regression.is_sampled:
        dispersion *= fit.regression.total / fit.regression.size
    own = border.own[0] / dispersion
    return score / dispersion, own - whitened.T @ whitened / dispersion, own.diagonal()


def _statistic(fit: Fit, block: Block) -> float:
    """Beyond what chance gives."""
    score, information, _ = _left(fit, block)
    return float(score @ np.linalg.lstsq(information, score, 1e-9)[0]) - 2 * (block.size - 2)


def _cells(fit: Fit, columns: tuple[int, int], axes: Sequence[_Axis]) -> Cells:
    shape = axes[0].size, axes[1].size
    block = _Term(
        columns, [axis.factor for axis in axes], groups=1 + np.arange(math.prod(shape)).reshape(shape)
    )
    score, information, own = _left(fit, block)
    totals = np.zeros((block.size, 1))
    for batch in fit.batches():
        working = batch.curvature * batch.design.scores(fit.coefficients) + batch.gradient
        totals += block.piece(batch.rows).pull_back(working)
    by_cell = (score, own, ratio(totals[:, 0], own), _rows(fit, block))
    score, own, means, rows = (one[1:].reshape(shape) for one in by_cell)
    rows[-1], rows[:, -1] = 0, 0
    return Cells(score, information[1:, 1:], own, means, rows, (axes[0].on_scale, axes[1].on_scale))


def _product(
    fit: Fit,
    columns: tuple[int, int],
    axes: Sequence[_Axis],
    least: float,
    rarest: float,
    banded: Collection[str],
) -> _Form | None:
    """Two numbers multiplied, or a number's slope in each level of the other column but its commonest."""
    are_numbers = [own.predictor.is_measured and own.predictor.name not in banded for own in axes]
    if not any(are_numbers):
        return None
    axes = [
        _axis(own.predictor, 1, rarest, ()) if is_one else own
        for own, is_one in zip(axes, are_numbers, strict=True)
    ]
    sizes = _cells(fit, columns, axes).rows
    for side, is_number in enumerate(are_numbers):
        np.moveaxis(sizes, side, 0)[1:] *= not is_number
    order = np.argsort(-sizes.ravel(), kind="stable")[not all(are_numbers) :][: MOST_GROUPS - 1]
    chosen, groups = np.sort(order[sizes.ravel()[order] >= least]), np.zeros(sizes.shape, np.int64)
    groups.flat[chosen] = np.arange(1, len(chosen) + 1)
    centres = [
        _centre(own.predictor) if is_one else None for own, is_one in zip(axes, are_numbers, strict=True)
    ]
    return _Form(axes, groups, centres) if len(chosen) else None


def _centre(predictor: Predictor) -> float:
    """A round number near the mean."""
    assert predictor.fine is not None
    mean = float(predictor.scale_shares @ predictor.fine.values)
    distance = predictor.scale_shares @ np.abs(predictor.fine.values - mean)
    return round(mean, -math.floor(math.log10(distance))) + 0.0


def _coders(form: _Form) -> tuple[list[Coder], Integers]:
    """Coders that know only the cuts which matter and the levels which have a name, and their groups."""
    coders, groups = list[Coder](), form.groups
    for side, axis in enumerate(form.axes):
        coder, places = _coder(axis, np.moveaxis(groups, side, 0))
        coders, groups = [*coders, coder], groups.take(places, side)
    return coders, groups


def _coder(axis: _Axis, groups: Integers) -> tuple[Coder, Integers]:
    """With the axis's place for each of its levels."""
    predictor, coder, places = axis.predictor, axis.predictor.coder, axis.places.astype(np.int64)
    if not isinstance(coder, NumericCoder):
        named = np.flatnonzero(places[: len(coder.values)] < axis.size - 1)
        levels = tuple(coder.values[at] for at in named)
        variants = tuple(pair for pair in coder.variants if pair[1] in levels)
        kept = np.append(places[named], places[len(places) - coder.has_missing :])
        return replace(coder, values=levels, pooled=(), unnamed=0, variants=variants), kept
    if predictor.fine is None or not predictor.ordered:
        return coder, places
    by_bin, values = groups[places[: predictor.ordered]], predictor.fine.values
    starts = np.append(0, np.flatnonzero((by_bin[1:] != by_bin[:-1]).any(axis=1)) + 1)
    cuts = tuple(np.array(predictor.fine_cuts())[starts[1:] - 1].tolist())
    bins = tuple(_bin_names(predictor, cuts))
    return replace(coder, cuts=cuts, bins=bins, binned=True), np.append(places[starts], places[len(values) :])


def _bin_names(predictor: Predictor, cuts: Sequence[float]) -> list[str]:
    assert predictor.fine is not None
    values = predictor.fine.values
    ranges = [(own[0], own[-1]) for own in np.split(values, np.searchsorted(values, cuts))]
    return bin_names(cuts, ranges, whole=is_whole(values), notation=predictor.coder.notation)


def _clause(predictor: Predictor, coder: Coder, members: Flags) -> str:
    """Neighbouring bins are named as one."""
    labels = np.array(coder.labels())
    if isinstance(coder, NumericCoder) and predictor.ordered:
        is_kept = np.ones(len(members), bool)
        is_kept[1 : len(coder.bins)] = np.diff(members[: len(coder.bins)])
        cuts = np.array(coder.cuts)[is_kept[1 : len(coder.bins)]].tolist()
        labels, members = (
            np.array([*_bin_names(predictor, cuts), *labels[len(coder.bins) :]]),
            members[is_kept],
        )
    return f"{predictor.name} is {' or '.join(labels[members])}"


def _name(form: _Form, coders: Sequence[Coder], members: Flags) -> str:
    names, (first, second) = [axis.predictor.name for axis in form.axes], form.centres
    numbers = [
        f"({name} - {spell_value(centre, coder.notation)})".replace("- -", "+ ") if centre else name
        for name, centre, coder in zip(names, form.centres, coders, strict=True)
        if centre is not None
    ]
    if first is not None and second is not None:
        return " \N{MULTIPLICATION SIGN} ".join(numbers)
    rectangles = []
    for line in dict.fromkeys(tuple(own) for own in members.tolist() if any(own)):
        sides = zip(
            form.axes, coders, ((members == line).all(axis=1), np.array(line)), form.centres, strict=True
        )
        clauses = (
            _clause(axis.predictor, coder, own) for axis, coder, own, centre in sides if centre is None
        )
        rectangles.append(" and ".join(clauses))
    return " where ".join([*numbers, "; or ".join(rectangles)])

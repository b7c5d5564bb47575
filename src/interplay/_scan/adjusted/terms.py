"""Main effects and terms as blocks of a design: products of functions of single columns."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from itertools import pairwise, permutations
from math import log, prod
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from interplay._arrays import Codes, Flags, Floats
from interplay._data.coders import Coder, NumericCoder
from interplay._data.cuts import cut_between
from interplay._data.response import Response
from interplay._data.rules import FEW_VALUES
from interplay._data.table import Table
from interplay._engine.matrix import Piece, row_products
from interplay._stats import bases
from interplay._stats.information import ratio
from interplay._stats.tails import log_chi_square_tail

Columns: TypeAlias = tuple[int, ...]

PRIOR_VARIANCE = 25.0  # of a coefficient on a log or logit scale: it only keeps a fit finite
_MOST_CELLS = 1200  # A test costs the cube of its cells.
_FINE_GROUPS, _FINE_GROUPS_IN_A_PAIR, _GROUPS_IN_A_TRIPLE = 48, 20, 4
# By the number of columns: the shares of the error rate for polynomials up to each degree.
_DEGREE_SHARES = {1: {1: 0.3, 2: 0.2, 4: 0.2}, 2: {1: 0.5, 2: 0.2, 4: 0.15}, 3: {1: 0.5, 2: 0.35}}
_CELLS_SHARE = 0.15
_ASSOCIATED = 0.05  # a p-value


class Factor(NamedTuple):
    """A column's part in a block: a level for each of its codes, or functions of the code.

    Level 0 is the commonest, and function 0 a constant. With levels, `functions` can only zero some rows.
    """

    codes: Callable[[slice], Codes]
    shares: Floats  # of the rows, for each code
    levels: Codes | None
    functions: Floats | None = None

    @property
    def size(self) -> int:
        if self.levels is not None:
            return int(self.levels.max()) + 1
        assert self.functions is not None
        return int(self.functions.shape[1])

    def means(self) -> Floats:
        if self.levels is None:
            assert self.functions is not None
            return np.asarray(self.shares @ self.functions)
        present = self.shares if self.functions is None else self.shares * self.functions[:, 0]
        return np.bincount(self.levels, present).astype(np.float64)


@dataclass(frozen=True, eq=False)
class Block:
    """The products of its factors, in C order. Factors with levels come first."""

    columns: Columns  # for each factor; a covariate counts from -1 downwards
    factors: Sequence[Factor]
    variances: Floats | float = PRIOR_VARIANCE

    @classmethod
    def of(cls, factors: dict[int, Factor]) -> "Block":
        columns = sorted(factors, key=lambda column: factors[column].levels is None)
        return cls(tuple(columns), [factors[column] for column in columns])

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return tuple(factor.size for factor in self.factors)

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def free_size(self) -> int:
        """Of a main effect: its parameters beside an intercept."""
        return self.size - (self.factors[0].levels is not None)

    @property
    def width(self) -> int:
        """How many of its columns a row has values in."""
        return prod(size for size, own in zip(self.shape, self.factors, strict=True) if own.levels is None)

    @property
    def cost(self) -> int:
        """Of a row in a matrix product, in dense columns. Scattered ones cost about three times as much."""
        return self.width if self.width == self.size else 3 * self.width

    @cached_property
    def _basis(self) -> Floats | None:
        """The products at each combination of codes, where looking them up beats working them out."""
        functions: list[Any] = [own.functions for own in self.factors if own.levels is None]
        is_small = len(functions) == 1 or prod(map(len, functions)) <= _MOST_CELLS
        return reduce(np.kron, functions) if is_small and 0 < len(functions) == len(self.factors) else None

    def piece(self, rows: slice) -> Piece:
        return self.piece_at([factor.codes(rows) for factor in self.factors], rows.stop - rows.start)

    def piece_at(self, codes: Sequence[Codes], rows: int) -> Piece:
        codes = [own.astype(np.uint16, copy=False) for own in codes]
        if self._basis is not None:
            cells = codes[0]
            for factor, own in zip(self.factors[1:], codes[1:], strict=True):
                cells = cells * np.uint16(len(factor.shares)) + own
            return Piece(cells, len(self._basis), basis=self._basis)
        piece = Piece(np.zeros(rows, np.uint16), 1)
        for factor, size, own in zip(self.factors, self.shape, codes, strict=True):
            if factor.levels is not None:
                cells = piece.cells * np.uint16(size) + factor.levels.take(own)
                piece = piece._replace(cells=cells, count=piece.count * size)
            if factor.functions is not None:
                piece = piece._replace(values=row_products(own, factor.functions, piece.values))
        return piece

    def margins(self) -> list["Block"]:
        """The lower terms that it holds: for each factor, the products of the others."""
        factors = dict(zip(self.columns, self.factors, strict=True))
        return [Block.of({at: own for at, own in factors.items() if at != gone}) for gone in self.columns]

    def averaged(self, kept: Columns, coefficients: Floats) -> tuple["Block", Floats]:
        """The block as a function of the `kept` columns alone, each other one being averaged out."""
        table = coefficients.reshape(*self.shape, -1)
        for axis in reversed(range(len(self.columns))):
            if self.columns[axis] not in kept:
                table = np.tensordot(table, self.factors[axis].means(), (axis, 0))
        left = {at: factor for at, factor in zip(self.columns, self.factors, strict=True) if at in kept}
        return Block.of(left), table.reshape(-1, table.shape[-1])


INTERCEPT = Block((), ())


class Predictor:
    """A column, with the factors that it can give to a block."""

    def __init__(self, table: Table, at: int, response: Response) -> None:
        self.table, self.at, self._response = table, at, response
        self.name, self.fine = str(table.schema.names[at]), table.fine(at)
        self.drops = bool(table.dropped[at])
        # Its first so many fine codes lie on a scale. Two values are no more than two levels.
        self.ordered = 0 if self.fine is None or len(self.fine.values) <= 2 else len(self.fine.values)

    @property
    def is_measured(self) -> bool:
        return self.ordered > FEW_VALUES

    @property
    def coder(self) -> Coder:
        coder = self.table.schema.coders[self.at]
        assert coder is not None
        return coder

    def fine_cuts(self) -> tuple[float, ...]:
        """Between its fine bins: near the middle, or the coder's own where a level ends."""
        assert self.fine is not None
        assert isinstance(self.coder, NumericCoder)
        cuts = np.array([cut_between(*ends) for ends in pairwise(self.fine.values.tolist())])
        last = np.flatnonzero(np.diff(self.fine.parents[: self.ordered]))
        cuts[last] = np.array(self.coder.cuts)[self.fine.parents[last]]
        return tuple(cuts.tolist())

    @cached_property
    def shares(self) -> Floats:
        """Of its levels."""
        levels, weights = int(self.table.schema.levels[self.at]), self._response.weights
        if self.fine is not None:
            totals = np.bincount(self.fine.parents, self.fine.weights, levels).astype(np.float64)
        else:
            totals = np.zeros(levels)
            for span in self.table.spans:
                codes = self.table.column(self.at, span)
                totals += np.bincount(codes, None if weights is None else weights[span], levels)
        return np.asarray(totals / totals.sum())

    @cached_property
    def scale_shares(self) -> Floats:
        """Of the values on its scale, among the rows that have one."""
        assert self.fine is not None
        return np.asarray(self.fine.weights[: self.ordered] / self.fine.weights[: self.ordered].sum())

    def main_effect(self, intervals: int) -> Factor:
        """A level each, or a spline with a level for each special or missing value. 0 intervals: a line."""
        if not self.is_measured or intervals >= self.ordered:
            codes, shares = self._fine_codes() if self.ordered else self.own_codes()
            return Factor(codes, shares, np.arange(len(shares), dtype=np.uint16))
        return self.curve(intervals)

    def curve(self, intervals: int) -> Factor:
        assert self.fine is not None
        codes, shares = self._fine_codes()
        if intervals:
            spline = bases.spline(self.fine.values, self.scale_shares, intervals)
        else:
            spline = bases.standardized(self.fine.values, self.scale_shares)[:, None]
        others = np.arange(len(shares))[:, None] == np.arange(self.ordered, len(shares))
        return Factor(codes, shares, None, np.hstack([self._padded(spline), others]))

    def polynomials(self, degree: int, *, with_line: bool = False) -> Factor:
        """A constant and polynomials of the ranks, and `with_line` also the raw values."""
        assert self.fine is not None
        functions = self._polynomials[:, :degree]
        if with_line:
            line = bases.standardized(self.fine.values, self.scale_shares)
            functions = bases.orthonormal(np.column_stack([functions, line]), self.scale_shares)
        codes, shares = self._fine_codes()
        return Factor(codes, shares, None, np.hstack([self._present(len(shares)), self._padded(functions)]))

    def cells(self, most: int, *, finely: bool = False) -> Factor:
        """Its levels, merged into at most `most`: neighbours on a scale, or else the rarest."""
        codes, shares = self._fine_codes() if finely else self.own_codes()
        levels = np.arange(len(shares))
        on_scale = 0 if self.fine is None else self.ordered if finely else self.bins
        if self.ordered and on_scale > most:
            ranks = bases.mid_ranks(shares[:on_scale] / shares[:on_scale].sum())
            levels[:on_scale] = (ranks * most).round(9).astype(int).clip(max=most - 1)
        totals = np.bincount(levels, shares)
        ranked = np.argsort(np.argsort(-totals.round(12), kind="stable"))
        room = most + (len(shares) - on_scale if self.ordered else 0)
        levels = np.minimum(ranked[levels], min(room, 2 * most) - 1)
        return Factor(
            codes, shares, levels.astype(np.uint16), self._present(len(shares)) if self.drops else None
        )

    @cached_property
    def without_gaps(self) -> "Predictor":
        twin = copy(self)
        twin.drops = True
        return twin

    def has_stand_in(self, other: "Predictor") -> bool:
        """Whether it has gaps, and its other rows are associated with that column."""
        if self.drops or not self.table.schema.has_missing[self.at]:
            return False
        levels, others = len(self.shares), len(other.shares)
        counts = np.zeros(levels * others)
        weights = self._response.weights if self._response.weighting == "frequency" else None
        for span in self.table.spans:
            cells = self.table.column(self.at, span).astype(np.intp) * others + other.table.column(
                other.at, span
            )
            counts += np.bincount(cells, None if weights is None else weights[span], len(counts))
        present = counts.reshape(levels, others)[:-1]
        expected = np.outer(present.sum(axis=1), present.sum(axis=0)) / max(present.sum(), 1)
        df = max((present.any(axis=1).sum() - 1.0) * (present.any(axis=0).sum() - 1), 0)
        pearson = ratio((present - expected) ** 2, expected).sum()
        return bool(log_chi_square_tail(np.array([pearson]), np.array([df]))[0] < log(_ASSOCIATED))

    def follows(self, other: "Predictor") -> bool:
        """Whether each of its levels lies in one stretch of the other's scale."""
        assert other.fine is not None
        levels = len(self.shares)
        seen = np.zeros(len(other.fine.weights) * levels, bool)
        for span in self.table.spans:
            seen[other.fine.codes[span].astype(np.intp) * levels + self.table.column(self.at, span)] = True
        occurs = seen.reshape(-1, levels)[: other.ordered]
        firsts, lasts = occurs.argmax(axis=0), len(occurs) - 1 - occurs[::-1].argmax(axis=0)
        stretches = sorted(zip(firsts[occurs.any(axis=0)], lasts[occurs.any(axis=0)], strict=True))
        # A bin of many values may hold the end of one stretch and the start of the next.
        slack = int(other.is_measured)
        return len(stretches) > 1 and all(
            last < first + slack for (_, last), (first, _) in pairwise(stretches)
        )

    @property
    def bins(self) -> int:
        """How many of its levels lie on its scale."""
        return int(self.fine.parents[self.ordered - 1]) + 1 if self.fine is not None and self.ordered else 0

    @cached_property
    def _polynomials(self) -> Floats:
        return bases.rank_polynomials(self.scale_shares, 8)

    def own_codes(self) -> tuple[Callable[[slice], Codes], Floats]:
        return partial(self.table.column, self.at), self.shares

    def _fine_codes(self) -> tuple[Callable[[slice], Codes], Floats]:
        assert self.fine is not None
        return self.fine.codes.__getitem__, self.fine.weights / self.fine.weights.sum()

    def _present(self, codes: int) -> Floats:
        """One, but zero for a gap that leaves its row out."""
        return (np.arange(codes) < codes - self.drops)[:, None].astype(np.float64)

    def _padded(self, functions: Floats) -> Floats:
        assert self.fine is not None
        return np.pad(functions, ((0, len(self.fine.weights) - self.ordered), (0, 0)))


class Resolution(NamedTuple):
    degree: int  # of the polynomials; 0 for cells
    share: float  # of the term's error rate


class Trial(NamedTuple):
    """A block to test. Its products with a constant are lower terms, which are allowed for and not tested."""

    block: Block
    resolutions: list[Resolution]

    @classmethod
    def whole(cls, block: Block) -> "Trial":
        return cls(block, [Resolution(max(block.shape), 1)])

    def flags(self) -> tuple[Flags, Flags]:
        """The block's lower terms, and what each resolution tests."""
        places = np.indices(self.block.shape).reshape(len(self.block.shape), -1)
        degrees = places[[factor.levels is None for factor in self.block.factors]].max(axis=0, initial=0)
        lower = (places == 0).any(axis=0)
        return lower, np.array([~lower & (degrees <= own.degree) for own in self.resolutions])


class Predictors:
    """The columns and the covariates, each prepared when it is first asked for."""

    def __init__(self, table: Table, covariates: Table | None, response: Response) -> None:
        self.table, self._covariates, self.response = table, covariates, response
        self.covariates = [-1 - at for at in range(0 if covariates is None else len(covariates.schema.names))]
        self._made: dict[int, Predictor] = {}
        self._within: dict[Columns, dict[int, Predictor]] = {}

    def __getitem__(self, column: int) -> Predictor:
        if column not in self._made:
            table, at = (self.table, column) if column >= 0 else (self._covariates, -1 - column)
            assert table is not None
            self._made[column] = Predictor(table, at, self.response)
        return self._made[column]

    def position(self, name: object) -> int:
        """Of a column or a covariate that the user names."""
        covariates = {} if self._covariates is None else self._covariates.schema.positions
        return -1 - covariates[str(name)] if str(name) in covariates else self.table.position(name)

    def within(self, columns: Columns) -> dict[int, Predictor]:
        """A term's columns, without the gaps for which a related one stands in: that is no interaction."""
        if columns not in self._within:
            own = {at: self[at] for at in columns}
            self._within[columns] = own | {
                a: own[a].without_gaps for a, b in permutations(columns, 2) if own[a].has_stand_in(own[b])
            }
        return self._within[columns]

    def main_effect(self, column: int, intervals: int) -> Block:
        predictor = self[column]
        factor = predictor.main_effect(intervals)
        if factor.levels is not None:
            return Block((column,), [factor])
        # Ripples are less likely than bends, which matters where a few events must carry many functions.
        curves = factor.size - (len(factor.shares) - predictor.ordered)
        order = np.where(np.arange(factor.size) < curves, np.arange(factor.size) + 1, 1)
        return Block((column,), [factor], PRIOR_VARIANCE / order**2.0)

    def trials(self, columns: Columns) -> list[Trial]:
        """Trends first, since most real interactions are trends, and the cells for checkerboards."""
        ordered = [own for own in self.within(columns).values() if own.ordered]
        cells = Trial(self.cells(columns), [Resolution(0, _CELLS_SHARE)])
        if not ordered:
            return [cells]
        shares = _DEGREE_SHARES[len(columns)]
        trials = [Trial(self.smooth(columns, max(shares)), [Resolution(*own) for own in shares.items()])]
        # The polynomials fill the cells of a column with few values, unless it has gaps or special ones.
        if any(len(own.shares) - own.drops > own.ordered or own.ordered > max(shares) + 1 for own in ordered):
            trials.append(cells)
        if len(columns) == 1 and ordered[0].ordered > ordered[0].bins:  # what a model with bands still lacks
            fine = Block(columns, [ordered[0].cells(_FINE_GROUPS, finely=True)])
            trials.append(cells._replace(block=fine))
        return trials

    def is_nested(self, columns: Columns) -> bool:
        """Whether one column only bands or rescales another. Their term is then a piece of a main effect."""
        return any(self[b].follows(self[a]) for a, b in permutations(columns, 2) if self[a].ordered)

    def smooth(self, columns: Columns, degree: int, *, with_line: bool = False) -> Block:
        factors = {
            at: own.polynomials(degree, with_line=with_line)
            for at, own in self.within(columns).items()
            if own.ordered
        }
        room = _MOST_CELLS // prod(factor.size for factor in factors.values())
        return Block.of(self._levels(columns, [at for at in columns if at not in factors], room) | factors)

    def finer_shapes(self, columns: Columns) -> list[Block]:
        """For a finding that its plain shape follows badly, such as a step."""
        if not any(self[at].ordered for at in columns):
            return []
        most = _FINE_GROUPS_IN_A_PAIR if len(columns) == 2 else 2 * _GROUPS_IN_A_TRIPLE
        fine = Block.of(
            {at: own.cells(most, finely=bool(own.ordered)) for at, own in self.within(columns).items()}
        )
        shapes = [self.smooth(columns, 4, with_line=True), self.cells(columns), fine]
        return [block for block in shapes if block.size <= _MOST_CELLS]

    def cells(self, columns: Columns) -> Block:
        return Block.of(self._levels(columns, columns, _MOST_CELLS))

    def _levels(self, term: Columns, columns: Sequence[int], room: int) -> dict[int, Factor]:
        """Those with few levels keep them all, and the others share the room that is left."""
        factors: dict[int, Factor] = {}
        for at in sorted(columns, key=lambda at: len(self[at].shares)):
            most = max(int(room ** (1 / (len(columns) - len(factors))) + 1e-9), 2)
            if len(term) == 3 and self[at].ordered > _GROUPS_IN_A_TRIPLE + 1:
                most = min(most, _GROUPS_IN_A_TRIPLE)
            factors[at] = self.within(term)[at].cells(most)
            room //= factors[at].size
        return factors

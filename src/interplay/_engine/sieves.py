"""What a scan keeps of each tile. One kernel counts an anchor, scores it in the cache, and notes the best.

A sieve holds no rows, so it can travel to another machine.
"""

import math
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np

from interplay._arrays import Floats, Integers
from interplay._engine import bit_planes, departures, scores
from interplay._engine.bit_planes import Packed, count_anchors
from interplay._engine.departures import Anchored, Departures, Screen, could_depart, screen_lane
from interplay._engine.groups import Groups
from interplay._engine.plan import MOST_PARTNERS, Panel, Plan, Strip
from interplay._engine.scores import (
    Scored,
    Scoring,
    anchor_excess,
    anchor_excesses,
    joint_excess_range,
    keep_partners_terms,
    partners_terms,
    with_joint_excess,
)
from interplay._engine.shortlist import Shortlist
from interplay._engine.tile import Tile
from interplay._engine.vectors import (
    LANES,
    Singles,
    fetch,
    first,
    lane,
    lanes,
    larger,
    load,
    reaching,
    sqrt,
    store,
)
from interplay._jit import inlined, subroutine, tight_kernel

_HIGHEST, _LOWEST, _SUREST, _DEPARTING, _LISTS = range(5)
_NOTES = 512  # After so many for one list the kernel returns, so that its bar can rise.
_MILLIONTHS = 1e6
_ROWS_TO_BOUND = 3  # For each count. With fewer, the bounds on a gain are too wide to spare much.
_NOTHING, _NO_COUNTS = np.empty((0, 0), np.float32), np.empty(0, np.float32)


class GainSieve:
    """The highest gains, the lowest, and the ones that stand furthest above their table's noise.

    Corrected noise has no bias, but a large table's still varies more than a small one's real gain.
    """

    def __init__(self, plan: Plan, scoring: Scoring, top: int, pair_gains: Singles = _NOTHING) -> None:
        """Triples need `pair_gains`, by place and above the diagonal, with `LANES` columns to spare."""
        sizes = 5 * top + 100, 5 * top + 100, top // 2 + 20
        self.shortlists: Sequence[Shortlist] = [Shortlist(size, plan.order) for size in sizes]
        self.shapes_differ = plan.usable_levels.min() < plan.usable_levels.max()
        self.scoring, self.pair_gains = scoring, pair_gains


class DepartureSieve:
    """The tuples that depart most surely. Statistics and degrees of freedom ride behind their places."""

    def __init__(self, screen: Screen, size: int, order: int) -> None:
        self.shortlists: Sequence[Shortlist] = [Shortlist(size, order + 2)]
        self.screen, self.has_trends = screen, bool(screen.trends.any())

    def best(self, plan: Plan) -> tuple[Integers, Departures]:
        significance, entries = self.shortlists[0].best()
        statistic, df = entries[:, -2:].T / _MILLIONTHS
        return plan.columns[entries[:, :-2]], Departures(significance, statistic, df)


Sieve: TypeAlias = GainSieve | DepartureSieve


class _Work(NamedTuple):
    counts: Singles  # of the anchors that are counted together
    scoring: Singles
    scores: Singles  # (anchors, partners and more), or one row that each anchor overwrites
    screening: Singles
    departures: Floats
    spare: Integers

    @classmethod
    def blank(
        cls, keys: int, width: int, classes: int, rows: int, levels: int, partners: int, scored: int
    ) -> "_Work":
        return cls(
            bit_planes.room_for(keys, width),
            scores.workspace(classes, max(rows, levels), partners),
            np.empty((scored, partners + LANES), np.float32),
            departures.workspace(rows * levels, levels),
            np.empty((LANES, 4)),
            np.empty(2 * levels, np.int64),
        )


class _Source(NamedTuple):
    packed: Packed
    groups: Groups  # none, if the tile is counted already
    counts: Singles  # if it is
    bounded_counts: int  # The gain of a table with no more counts is bounded first.


class _Notes(NamedTuple):
    """For each list, the tuples that reached its bar. One that is not kept has NaN, which none reach."""

    bars: Floats
    sizes: Integers
    keys: Floats  # (lists, notes)
    entries: Integers  # (lists, notes, places and two more)

    @classmethod
    def blank(cls) -> "_Notes":
        shape = _LISTS, _NOTES + MOST_PARTNERS
        return cls(
            np.full(_LISTS, math.nan),
            np.empty(_LISTS, np.int64),
            np.empty(shape),
            np.empty((*shape, 5), np.int64),
        )


_UNSCORED = Scoring(
    np.empty(0, np.float32), np.empty(0, np.float32), _NOTHING, _NOTHING, (0.0, 0.0, 0.0), False
)
_UNSCREENED = Screen(np.empty((0, 0)), np.empty(0), np.empty(0, np.int64), np.empty(0, np.int64))
_COUNTED = Packed(np.empty((0, 0), np.uint8), np.empty(0, np.int64), _NOTHING, _NOTHING), Groups.none()


def show(sieves: Sequence[Sieve], tiles: Iterable[Tile]) -> None:
    """To at most one sieve of each kind."""
    gain = next((sieve for sieve in sieves if isinstance(sieve, GainSieve)), None)
    departure = next((sieve for sieve in sieves if isinstance(sieve, DepartureSieve)), None)
    lists = dict(enumerate(gain.shortlists[: 2 + gain.shapes_differ])) if gain else {}
    if departure:
        lists[_DEPARTING] = departure.shortlists[0]
    scoring = (gain.scoring, gain.pair_gains) if gain else (_UNSCORED, _NOTHING)
    screening = (departure.screen, departure.has_trends) if departure else (_UNSCREENED, False)
    notes, blank, least_square = (
        _Notes.blank(),
        lru_cache(1)(_Work.blank),
        lru_cache(1)(departures.least_square),
    )
    for tile in tiles if lists else ():
        source, done, order = _source(tile), 0, tile.strip.places.shape[1] + 1
        work = blank(*_sizes(tile, source), 1)
        while done < len(tile.strip.places):
            for place, kept in lists.items():
                notes.bars[place] = kept.bar
            least = least_square(notes.bars[_DEPARTING]) if departure else 0.0
            done = _sift(tile.strip, tile.panel, done, *scoring, *screening, least, source, work, notes)
            for place, size in enumerate(notes.sizes.tolist()):
                if size:
                    entries = notes.entries[place, :size, : order + 2 * (place == _DEPARTING)]
                    lists[place].offer(notes.keys[place, :size].copy(), entries.copy())


def scores_of(tile: Tile, scoring: Scoring) -> Singles:
    """Of all its tuples, as anchors x partners, less no lower terms. Other slots have zero."""
    source, unscreened = _source(tile)._replace(bounded_counts=0), (_UNSCREENED, False, 0.0)
    work = _Work.blank(*_sizes(tile, source), len(tile.strip.places))
    _sift(tile.strip, tile.panel, 0, scoring, _NOTHING, *unscreened, source, work, _Notes.blank())
    scores = work.scores[:, : len(tile.panel.columns)]
    return np.where(np.arange(scores.shape[1]) >= tile.first_partners[:, None], scores, np.float32(0))


def _source(tile: Tile) -> _Source:
    """Only the bit planes' counts are sure to be whole, as the bounds need."""
    if tile.pending is None:
        counts = bit_planes.room_for(*tile.counts.shape)
        counts[: tile.counts.size] = tile.counts.ravel()
        return _Source(*_COUNTED, counts, 0)
    bounded = tile.pending.groups.rows // _ROWS_TO_BOUND
    if tile.pending.fits_cache:
        return _Source(*tile.pending, _NO_COUNTS, bounded)
    return _Source(*_COUNTED, tile.pending.counted(), bounded)


def _sizes(tile: Tile, source: _Source) -> tuple[int, int, int, int, int, int]:
    rows, classes, panel = tile.strip.most_levels, tile.classes, tile.panel
    keys = 0 if len(source.counts) else source.groups.together * rows * classes
    return keys, panel.width, classes, rows, len(panel.usable_widths), len(panel.columns)


@subroutine
def _note(notes: _Notes, kind: int, key: float, anchor: Integers, partner: int) -> None:
    entry = notes.entries[kind, notes.sizes[kind]]
    notes.keys[kind, notes.sizes[kind]] = key
    notes.sizes[kind] += 1
    for member in range(len(anchor)):
        entry[member] = anchor[member]
    entry[len(anchor)] = partner


@inlined
def _wanted(at: int, start: int, stop: int) -> int:
    """A bit for each of a lane of partners that lies in this range."""
    return (1 << min(stop - at, LANES)) - (1 << max(start - at, 0))


@inlined
def _note_departures(
    tables: Anchored,
    places: Integers,
    panel: Panel,
    start: int,
    screen: Screen,
    least: float,
    work: _Work,
    notes: _Notes,
) -> None:
    found, bar, partners = work.departures, notes.bars[_DEPARTING], len(panel.columns)
    for at in range(start // LANES * LANES, partners, LANES):
        wanted = _wanted(at, start, partners)
        if least > 0:
            wanted &= could_depart(tables, at, screen, least, work.screening, work.spare)
        for own in range(
            wanted and screen_lane(tables, at, wanted, screen, bar, least, work.screening, found)
        ):
            figures = notes.entries[_DEPARTING, notes.sizes[_DEPARTING], len(places) + 1 :]
            _note(notes, _DEPARTING, found[own, 1], places, panel.first + int(found[own, 0]))
            for figure in range(2):
                figures[figure] = min(found[own, 2 + figure] * _MILLIONTHS + 0.5, 2.0**62)


@inlined
def _note_gains(
    tables: Scored,
    strip: Strip,
    anchor: int,
    panel: Panel,
    scoring: Scoring,
    pair_gains: Singles,
    bounded_counts: int,
    work: _Work,
    notes: _Notes,
) -> None:
    level_starts, partners, bars = panel.level_starts, len(panel.columns), notes.bars
    places, start = strip.places[anchor], max(strip.first_partners[anchor] - panel.first, 0)
    scores, classes = work.scores[min(anchor, len(work.scores) - 1)], len(scoring.shares)
    is_bounded = len(tables.usable) * len(tables.widths) * classes <= bounded_counts
    freedom, of_anchor, lists = classes - 1, lanes(0), _SUREST + (not math.isnan(bars[_SUREST]))
    if not scoring.drops:
        of_anchor = anchor_excess(tables, start, scoring, work.scoring)
    for levels in strip.levels[anchor]:
        freedom *= levels - 1
    for at in range(start // LANES * LANES, partners, LANES):
        if anchor == 0 or scoring.drops:
            keep_partners_terms(tables, at, scoring, work.scoring)
        if scoring.drops:
            of_anchor = anchor_excesses(tables, at, scoring, work.scoring)
        lower, to_bits = partners_terms(work.scoring, at)
        lower -= of_anchor
        of_pairs, sureness = lanes(0), lanes(1)
        if len(pair_gains):  # A triple must add to what its pairs gain.
            one, other = pair_gains[places[0]], pair_gains[places[1]]
            of_pairs = larger(load(one, panel.first + at), 0) + larger(load(other, panel.first + at), 0)
            of_pairs -= min(one[places[1]], 0)
        if lists > _SUREST:
            steps = lanes(0)
            for level in range(1, len(level_starts) - 1):
                steps += first(level_starts[level + 1] - level_starts[level] - at)
            # Roughly the inverse of the excess at which a chi-square is five deviations out.
            sureness = 1 / (sqrt(steps * freedom) + 2.3)
        wanted = _wanted(at, start, partners)
        if is_bounded:
            low, high = joint_excess_range(tables, at, scoring)
            low, high = (lower + low) * to_bits - of_pairs, (lower + high) * to_bits - of_pairs
            passing = reaching(high, bars[_HIGHEST]) | reaching(low * -1, bars[_LOWEST])
            if not wanted & (passing | reaching(high * sureness, bars[_SUREST])):
                continue
        score = with_joint_excess(lower, tables, at, scoring, work.scoring) * to_bits - of_pairs
        store(scores, at, score)
        for kind in range(lists):
            key = score * (sureness if kind == _SUREST else lanes(-1 if kind == _LOWEST else 1))
            passing = wanted & reaching(key, bars[kind])
            for place in range(LANES if passing else 0):
                if passing >> place & 1:
                    _note(notes, kind, lane(key, place), places, panel.first + at + place)


@tight_kernel
def _sift(
    strip: Strip,
    panel: Panel,
    done: int,
    scoring: Scoring,
    pair_gains: Singles,
    screen: Screen,
    has_trends: bool,
    least: float,
    source: _Source,
    work: _Work,
    notes: _Notes,
) -> int:
    """Take the anchors after those `done`, until a list is full of notes. Return how many are done then."""
    level_starts, widths, sizes = panel.level_starts, panel.usable_widths, notes.sizes
    width, classes = level_starts[-1], max(len(scoring.shares), len(screen.means))
    for kind in range(_LISTS):
        sizes[kind] = 0
    for anchor in range(done, len(strip.places)):
        places, start = strip.places[anchor], max(strip.first_partners[anchor] - panel.first, 0)
        if max(sizes[_HIGHEST], sizes[_LOWEST], sizes[_SUREST], sizes[_DEPARTING]) > _NOTES:
            return anchor
        if start >= len(panel.columns):
            break
        if len(pair_gains):
            fetch(pair_gains[places[0]], panel.first + start, panel.first + len(panel.columns))
        index, later = divmod(anchor, source.groups.together)
        if len(source.counts):
            counts = source.counts[strip.starts[anchor] * classes * width :]
        else:
            if anchor == done or not later:
                count_anchors(
                    source.packed, source.groups, index, index + 1, start // LANES * LANES, work.counts
                )
            counts = work.counts[(strip.starts[anchor] - strip.starts[anchor - later]) * classes * width :]

        if len(scoring.shares):
            usable = strip.usable[strip.starts[anchor] : strip.starts[anchor + 1]]
            scored = Scored(counts, usable, level_starts, widths)
            _note_gains(scored, strip, anchor, panel, scoring, pair_gains, source.bounded_counts, work, notes)

        if len(screen.means):
            anchored = strip.columns[anchor], strip.levels[anchor, -1], classes * width, width
            tables = Anchored(counts, *anchored, panel.columns, level_starts, widths, has_trends)
            _note_departures(tables, places, panel, start, screen, least, work, notes)
    return len(strip.places)

"""The counting kernel for columns with few levels: bit planes and a positional popcount.

A row of a panel has a bit for each level but the first of each partner, in *lines* as wide as a register. The
rows are grouped by the anchor's level and the stratum, and a tree of carry-save adders sums each group's
lines, position by position. A pair thus costs (levels - 1) bits a row, where a popcount of ANDed planes would
cost the square of that. The anchor's commonest level and the partners' first levels follow from the margins.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types

from interplay._arrays import Codes, Integers
from interplay._engine.vectors import (
    FEATURES,
    LANES,
    REGISTER_BITS,
    Singles,
    VectorType,
    address,
    aligned,
    call,
    instruction,
    lanes,
    load,
    prefetch,
    repeated,
    shuffled,
    store,
)
from interplay._jit import inlined, subroutine, tight_kernel

LINE_BITS = REGISTER_BITS
BLOCK_ROWS = 4096  # A block of lines takes up to 256 KB, and so stays in the level 2 cache.
CACHED_ROWS = 5 * BLOCK_ROWS // 2  # So many still do, if little else is in it.
_LINE_BYTES = LINE_BITS // 8
_BLOCK_BYTES = (BLOCK_ROWS + 1) * _LINE_BYTES  # Its first line is blank.
_UNIT = 8  # A row is known by its line's offset in so many bytes, which an address can scale for free.
_STEP = 16  # Rows added at once. A group is padded to a multiple with the blank line.
_FLUSH_ROWS = 240  # The eight bits of a counter hold 255.
_BUCKET = BLOCK_ROWS + 96  # Not a power of two, or all buckets would compete for one set of the cache.
_AHEAD = 192  # rows, whose codes are asked for early
_SAMPLE = 64  # rows, from which a column's commonest level is guessed
_PICKED = 64  # keys that are compared at once
# Up to here, a pass over the rows for each key beats one that deals them out.
_MOST_PICKED_KEYS = 48 if "+avx512vbmi2" in FEATURES else 0

_LINE, _BYTES = ir.VectorType(ir.IntType(64), _LINE_BYTES // 8), ir.VectorType(ir.IntType(8), _LINE_BYTES)
_line = VectorType(_LINE)


class Groups(NamedTuple):
    """The rows of each block, by *key*: an anchor's first, plus its level x strata, plus the stratum."""

    rows: int
    key_starts: Integers  # (anchors + 1,)
    strata: int
    commonest: Integers  # for each anchor, the level whose rows are left out; -1 for none
    members: Codes
    bounds: Integers  # (blocks, keys): where a group starts in `members`; -1 if it is left out
    sizes: Integers  # (blocks, keys)


class Packed(NamedTuple):
    planes: Codes  # (lines in a row, bytes)
    level_starts: Integers  # as a panel's
    margins: Singles  # the partners' counts in each stratum, laid out as a tile's


class Pending(NamedTuple):
    """A tile that is yet to be counted."""

    panel: Packed
    groups: Groups

    @property
    def fits_cache(self) -> bool:
        """If so, its anchors can be counted one by one."""
        return self.panel.planes.size <= (CACHED_ROWS + _LINE_BYTES) * _LINE_BYTES

    def counted(self) -> Singles:
        """Flat, with room after them. Single precision holds a batch's counts exactly."""
        counts = room_for(*self._shape)
        _count_tile(*self, counts)
        return counts

    def counts(self) -> Singles:
        return self.counted()[: math.prod(self._shape)].reshape(self._shape)

    @property
    def _shape(self) -> tuple[int, int]:
        return self.groups.sizes.shape[1], int(self.panel.level_starts[-1])


def packed(codes: Codes, start: int, stop: int, columns: Integers, level_starts: Integers) -> Codes:
    """A panel's planes."""
    partners, rows = len(columns), stop - start
    bits = int(level_starts[-1]) - partners
    size = (-(-rows // _LINE_BYTES) * _LINE_BYTES + -(-rows // BLOCK_ROWS)) * _LINE_BYTES
    lines = max(-(-bits // LINE_BITS), 1)
    planes = aligned(lines * size, np.uint8).reshape(lines, size)
    levels = np.repeat(np.arange(len(level_starts) - 1), np.diff(level_starts))[partners:]
    owners = columns[np.arange(partners, partners + bits) - level_starts[levels]]
    scratch = aligned(2 * _LINE_BYTES**2, np.uint8), np.zeros(_LINE_BYTES, codes.dtype)
    _pack(codes, start, rows, owners, levels, *scratch, planes)
    return planes


def grouped(
    codes: Codes,
    start: int,
    columns: Integers,
    key_starts: Integers,
    strata: Codes,
    count: int,
    most: int,
    skips: bool,
) -> Groups:
    """`strata` has each row's, of `count`, and no anchor has over `most` keys.

    With `skips`, each anchor's commonest level is left out.
    """
    rows = len(strata)
    shape = -(-rows // BLOCK_ROWS), int(key_starts[-1])
    room = len(columns) * rows + shape[0] * shape[1] * _STEP + 2 * _PICKED
    members = np.empty(1 << room.bit_length(), np.uint16)  # Memory of the same size as before is used again.
    commonest, (bounds, sizes) = np.full(len(columns), int(skips) - 1), np.zeros((2, *shape), np.int64)
    groups = Groups(rows, key_starts, count, commonest, members, bounds, sizes)
    keys = np.empty(BLOCK_ROWS, np.uint16), aligned(BLOCK_ROWS + _PICKED, np.uint8)
    buckets = np.empty(most, np.uint32), np.empty(most * _BUCKET * (most > _MOST_PICKED_KEYS), np.uint16)
    _group(codes, start, columns, strata, np.uint16(count), *keys, *buckets, groups)
    return groups


def room_for(keys: int, width: int) -> Singles:
    """For the counts of so many keys, and for the lanes and lines that stick out past the last."""
    return aligned(keys * width + LINE_BITS + LANES)


@instruction(_line)
def _blank(builder: Any) -> Any:
    return _LINE(None)


@instruction(_line)
def _line_at(builder: Any, planes: Any, offset: Any) -> Any:
    return builder.load(address(builder, planes, offset, _LINE), align=1)


@instruction(types.void)
def _put_line(builder: Any, planes: Any, offset: Any, line: Any) -> None:
    builder.store(line, address(builder, planes, offset, _LINE), align=1)


@instruction(_line)
def _marked(builder: Any, line: Any, codes: Any, level: Any, mask: Any) -> Any:
    """Set `mask` in each byte of the line whose code is `level`."""
    code = codes.type.pointee
    prefetch(builder, builder.gep(codes, [level.type(_AHEAD)]))  # The processor follows fewer columns.
    values = builder.load(address(builder, codes, level.type(0), ir.VectorType(code, _LINE_BYTES)), align=1)
    is_level = builder.icmp_unsigned("==", values, repeated(builder, builder.trunc(level, code), _LINE_BYTES))
    masks = repeated(builder, builder.trunc(mask, ir.IntType(8)), _LINE_BYTES)
    return builder.or_(line, builder.bitcast(builder.select(is_level, masks, _BYTES(None)), _LINE))


@instruction(types.UniTuple(_line, 2))
def _interleaved(builder: Any, one: Any, other: Any) -> Any:
    """Their bytes in turn."""
    one, other = builder.bitcast(one, _BYTES), builder.bitcast(other, _BYTES)
    halves = np.arange(2 * _LINE_BYTES).reshape(2, -1).T.reshape(2, -1).tolist()
    return _lines(builder, [builder.bitcast(shuffled(builder, one, other, half), _LINE) for half in halves])


def _lines(builder: Any, lines: list[Any]) -> Any:
    together = ir.ArrayType(_LINE, len(lines))(None)
    for place, line in enumerate(lines):
        together = builder.insert_value(together, line, place)
    return together


@tight_kernel
def _pack(
    codes: Codes,
    start: int,
    rows: int,
    owners: Integers,
    levels: Integers,
    squares: Codes,
    spare: Codes,
    planes: Codes,
) -> None:
    """Position q of a line is bit q // bytes of byte q % bytes, and says if its owner has its level."""
    square = _LINE_BYTES * _LINE_BYTES
    for line in range(len(planes)):
        plane, stop = planes[line], min((line + 1) * LINE_BITS, len(owners))
        for row in range(0, rows, _LINE_BYTES):
            for byte in range(_LINE_BYTES):  # Each byte, for as many rows as a line has bytes.
                marks, mask = _blank(), 1
                for position in range(line * LINE_BITS + byte, stop, _LINE_BYTES):
                    values = codes[owners[position], start + row :]
                    if len(values) < _LINE_BYTES:
                        for at in range(len(values)):
                            spare[at] = values[at]
                        values = spare
                    marks, mask = _marked(marks, values, levels[position], mask), 2 * mask
                _put_line(squares, byte * _LINE_BYTES, marks)
            source, turn = 0, 1
            while turn < _LINE_BYTES:  # So many perfect shuffles transpose a square.
                for at in range(0, square // 2, _LINE_BYTES):
                    low, high = _line_at(squares, source + at), _line_at(squares, source + at + square // 2)
                    low, high = _interleaved(low, high)
                    _put_line(squares, square - source + 2 * at, low)
                    _put_line(squares, square - source + 2 * at + _LINE_BYTES, high)
                source, turn = square - source, 2 * turn
            block = row // BLOCK_ROWS
            _put_line(plane, block * _BLOCK_BYTES, _blank())
            for at in range(0, square, _LINE_BYTES):
                _put_line(plane, (row + block + 1) * _LINE_BYTES + at, _line_at(squares, source + at))


@instruction(types.int64)
def _pick(builder: Any, keys: Any, row: Any, key: Any, members: Any, used: Any) -> Any:
    """Append those of the next rows that have the key, and count them. Only AVX-512 can."""
    if not _MOST_PICKED_KEYS:
        return row.type(0)
    values = builder.load(address(builder, keys, row, _BYTES), align=1)
    has_key = builder.icmp_unsigned(
        "==", values, repeated(builder, builder.trunc(key, _BYTES.element), _PICKED)
    )
    places = _BYTES(list(range(_PICKED)))
    picked = call(builder, "llvm.x86.avx512.mask.compress.v64i8", _BYTES, places, places, has_key)
    count = builder.ctpop(builder.bitcast(has_key, ir.IntType(_PICKED)))
    words = ir.VectorType(ir.IntType(16), _PICKED // 2)
    first = repeated(builder, builder.trunc(builder.add(row, row.type(1)), words.element), words.count)

    def append(start: int) -> None:
        half = builder.zext(shuffled(builder, picked, picked, list(range(start, start + words.count))), words)
        offsets = builder.mul(builder.add(half, first), words([_LINE_BYTES // _UNIT] * words.count))
        builder.store(offsets, address(builder, members, builder.add(used, used.type(start)), words), align=2)

    append(0)
    with builder.if_then(builder.icmp_unsigned(">", count, count.type(words.count)), likely=False):
        append(words.count)
    return count


@inlined
def _claim(cursors: Codes, key: int) -> Any:
    cursor = cursors[key]
    cursors[key] = cursor + np.uint32(1)
    return cursor


@inlined
def _claim_four(cursors: Codes, keys: Codes) -> Any:
    a, b, c, d = keys[0], keys[1], keys[2], keys[3]
    return _claim(cursors, a), _claim(cursors, b), _claim(cursors, c), _claim(cursors, d)


@inlined
def _deal(keys: Codes, cursors: Codes, buckets: Codes) -> None:
    """Put each row in its key's bucket, eight at a time: loads stall behind stores of unknown address."""
    whole, step = len(keys) // 8 * 8, _LINE_BYTES // _UNIT
    for key in range(len(cursors)):  # A bucket has room for every row, which spares a pass to count them.
        cursors[key] = key * _BUCKET
    for row in range(0, whole, 8):
        places = _claim_four(cursors, keys[row:]) + _claim_four(cursors, keys[row + 4 :])
        for place in range(8):
            buckets[places[place]] = (row + place + 1) * step
    for row in range(whole, len(keys)):
        buckets[_claim(cursors, keys[row])] = (row + 1) * step


@inlined
def _commonest(values: Codes, counts: Codes) -> int:
    for level in range(len(counts)):
        counts[level] = 0
    for row in range(0, len(values), len(values) // _SAMPLE | 1):
        counts[values[row]] += 1
    commonest = 0
    for level in range(len(counts)):
        commonest = level if counts[level] > counts[commonest] else commonest
    return commonest


@tight_kernel
def _group(
    codes: Codes,
    start: int,
    columns: Integers,
    strata: Codes,
    narrow_radix: np.uint16,  # With this type, the compiler multiplies in 16 bits.
    keys: Codes,
    small_keys: Codes,
    cursors: Codes,
    buckets: Codes,
    groups: Groups,
) -> None:
    _, key_starts, radix, commonest, members, bounds, sizes = groups
    used = 0
    for anchor in range(len(columns)):
        base, count = key_starts[anchor], key_starts[anchor + 1] - key_starts[anchor]
        column = codes[columns[anchor], start : start + len(strata)]
        if commonest[anchor] >= 0:
            commonest[anchor] = _commonest(column, cursors[: count // radix])
        for block in range(len(sizes)):
            values, own = column[block * BLOCK_ROWS :], strata[block * BLOCK_ROWS : (block + 1) * BLOCK_ROWS]
            if count > _MOST_PICKED_KEYS:
                for row in range(len(own)):
                    keys[row] = values[row] * narrow_radix + own[row]
                _deal(keys[: len(own)], cursors[:count], buckets)
            else:
                for row in range(len(own)):
                    small_keys[row] = values[row] * narrow_radix + own[row]
                for row in range(_PICKED):
                    small_keys[np.uint64(len(own) + row)] = count
            for key in range(count):
                if 0 <= key - commonest[anchor] * radix < radix:
                    bounds[block, base + key] = -1
                    continue
                size, target = 0, members[used:]
                if count > _MOST_PICKED_KEYS:
                    size, bucket = int(cursors[key]) - key * _BUCKET, buckets[key * _BUCKET :]
                    for member in range(size):
                        target[member] = bucket[member]
                else:
                    for row in range(0, len(own), _PICKED):
                        size += _pick(small_keys, row, key, target, size)
                padding = target[size:]
                for member in range(_STEP):
                    padding[member] = 0
                sizes[block, base + key], bounds[block, base + key] = size, used
                used += (size + _STEP - 1) // _STEP * _STEP


def _add_bits(builder: Any, total: Any, one: Any, other: Any) -> tuple[Any, Any]:
    """A full adder at each position: the carry and the sum."""
    if LINE_BITS == 512:  # Each is one instruction, given its truth table. Neither needs a copy of an input.
        name, table = "llvm.x86.avx512.pternlog.q.512", ir.IntType(32)
        summed = call(builder, name, _LINE, total, one, other, table(0x96))
        return call(builder, name, _LINE, one, summed, other, table(0xB2)), summed
    odd = builder.xor(one, other)
    return builder.or_(builder.and_(one, other), builder.and_(odd, total)), builder.xor(odd, total)


@instruction(types.UniTuple(_line, 8))
def _add_lines(builder: Any, counters: Any, planes: Any, members: Any, at: Any) -> Any:
    """Add the lines of the next `_STEP` members to counters that are held as eight lines of binary digits."""
    digits = [builder.extract_value(counters, digit) for digit in range(8)]
    members = builder.gep(members, [at])

    def carry(digit: int, place: int) -> Any:
        """Into this digit, from the lines that start at `place`."""
        if not digit:
            member = builder.zext(builder.load(builder.gep(members, [at.type(place)])), at.type)
            return _line_at(builder, planes, builder.mul(member, at.type(_UNIT)))
        halves = carry(digit - 1, place), carry(digit - 1, place + 2 ** (digit - 1))
        carried, digits[digit - 1] = _add_bits(builder, digits[digit - 1], *halves)
        return carried

    carried = carry(4, 0)
    for digit in range(4, 8):
        carried, digits[digit] = builder.and_(digits[digit], carried), builder.xor(digits[digit], carried)
    return _lines(builder, digits)


@instruction(types.void)
def _spread(builder: Any, counters: Any, counts: Any, at: Any, adds: Any) -> None:
    """Write the counters to as many `counts`, or add them."""
    lines = [builder.extract_value(counters, digit) for digit in range(8)]
    # Transpose 8 x 8 bits: byte b of line k becomes the counter of bit k of byte b.
    for distance, pattern in ((1, 0x55), (2, 0x33), (4, 0x0F)):
        shift, mask = _LINE([distance] * _LINE.count), _LINE([pattern * 0x0101010101010101] * _LINE.count)
        for low in (line for line in range(8) if not line & distance):
            high = low + distance
            swapped = builder.and_(builder.xor(builder.lshr(lines[low], shift), lines[high]), mask)
            lines[high] = builder.xor(lines[high], swapped)
            lines[low] = builder.xor(lines[low], builder.shl(swapped, shift))
    floats = ir.VectorType(ir.FloatType(), _LINE_BYTES)
    with builder.if_else(adds) as branches:
        for branch, is_sum in zip(branches, (True, False), strict=True):
            with branch:
                for bit, line in enumerate(lines):
                    target = address(builder, counts, builder.add(at, at.type(_LINE_BYTES * bit)), floats)
                    own = builder.uitofp(builder.bitcast(line, _BYTES), floats)
                    own = builder.fadd(builder.load(target, align=4), own) if is_sum else own
                    builder.store(own, target, align=4)


@subroutine
def count_anchors(
    panel: Packed, groups: Groups, first: int, stop: int, partner: int, counts: Singles
) -> None:
    """Write the rows of a tile that belong to some anchors. Those of earlier partners have no meaning."""
    planes, level_starts, margins = panel
    _, key_starts, strata, commonest, members, bounds, sizes = groups
    partners, width, base = level_starts[1], level_starts[-1], key_starts[first]
    # The last line goes first, since it writes zeros past a row's end.
    for line in range(len(planes) - 1, -1, -1):
        for block in range(len(sizes)):
            plane = planes[line, block * _BLOCK_BYTES : (block + 1) * _BLOCK_BYTES]
            if stop - first > 1:  # Groups visit rows out of order, which no prefetcher follows.
                touched = 0
                for byte in range(0, len(plane), 64):
                    touched |= plane[np.uint64(byte)]
                counts[0] = touched  # Any use will do, and this cell is written later.
            for key in range(base, key_starts[stop]):
                start, end, adds = bounds[block, key], bounds[block, key] + sizes[block, key], block > 0
                while start < end or (start >= 0 and not adds):
                    blank, last = _blank(), min(start + _FLUSH_ROWS, end)
                    counters = blank, blank, blank, blank, blank, blank, blank, blank
                    while start < last:
                        counters, start = _add_lines(counters, plane, members, start), start + _STEP
                    _spread(counters, counts, (key - base) * width + partners + line * LINE_BITS, adds)
                    adds = True

    for anchor in range(first, stop):
        skipped = key_starts[anchor] + commonest[anchor] * strata
        for stratum in range(strata):
            keys = range(key_starts[anchor] + stratum, key_starts[anchor + 1], strata)
            for key in keys:
                size, row = 0, (key - base) * width
                for block in range(len(sizes)):
                    size += sizes[block, key]
                for at in range(partner, partners if key != skipped + stratum else 0, LANES):
                    rest = lanes(size)
                    for level in range(1, len(level_starts) - 1):
                        run = level_starts[level] + at
                        rest -= load(counts, row + run, level_starts[level + 1] - run)
                    store(counts, row + at, rest, partners - at)
            for level in range(len(level_starts) - 1 if commonest[anchor] >= 0 else 0):
                for at in range(level_starts[level] + partner, level_starts[level + 1], LANES):
                    rest = load(margins, stratum * width + at)
                    for key in keys:
                        if key != skipped + stratum:
                            rest -= load(counts, (key - base) * width + at)
                    store(counts, (skipped + stratum - base) * width + at, rest, level_starts[level + 1] - at)


@tight_kernel
def _count_tile(panel: Packed, groups: Groups, counts: Singles) -> None:
    count_anchors(panel, groups, 0, len(groups.commonest), 0, counts)

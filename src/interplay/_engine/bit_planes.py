"""The counting kernel for columns with few levels: bit planes and a positional popcount.

A row of a panel has a bit for each level but the first of each partner, in *lines* as wide as a register. The
rows are grouped by their keys, and a tree of carry-save adders sums each group's lines, position by position.
A pair thus costs (levels - 1) bits a row, where a popcount of ANDed planes would cost the square of that. The
keys that were left out and the partners' first levels follow from the margins.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types

from interplay._arrays import Codes, Integers
from interplay._engine.groups import BLOCK_ROWS, STEP, UNIT, Groups
from interplay._engine.vectors import (
    LANES,
    REGISTER_BITS,
    Singles,
    VectorType,
    address,
    aligned,
    call,
    fetch,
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
CACHED_ROWS = 5 * BLOCK_ROWS // 2  # Their lines stay in the level 2 cache, if little else is in it.
_LINE_BYTES = LINE_BITS // 8
_BLOCK_BYTES = (BLOCK_ROWS + 1) * _LINE_BYTES  # Its first line is blank.
_MOST_COUNTED = 255  # by the eight bits of a counter
_AHEAD = 192  # rows, whose codes are asked for early

_LINE, _BYTES = ir.VectorType(ir.IntType(64), _LINE_BYTES // 8), ir.VectorType(ir.IntType(8), _LINE_BYTES)
_line = VectorType(_LINE)


class Packed(NamedTuple):
    planes: Codes  # (lines in a row, bytes)
    level_starts: Integers  # as a panel's
    margins: Singles  # the partners' counts in each stratum, laid out as a tile's
    pairs: Singles  # if a level of the second column is left out: the tile of the first columns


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
        return len(self.groups.sizes), int(self.panel.level_starts[-1])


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
    """Add the lines of the next `STEP` members to counters that are held as eight lines of binary digits."""
    digits = [builder.extract_value(counters, digit) for digit in range(8)]
    members = builder.gep(members, [at])

    def carry(digit: int, place: int) -> Any:
        """Into this digit, from the lines that start at `place`."""
        if not digit:
            member = builder.zext(builder.load(builder.gep(members, [at.type(place)])), at.type)
            return _line_at(builder, planes, builder.mul(member, at.type(UNIT)))
        halves = carry(digit - 1, place), carry(digit - 1, place + 2 ** (digit - 1))
        carried, digits[digit - 1] = _add_bits(builder, digits[digit - 1], *halves)
        return carried

    carried = carry(4, 0)
    for digit in range(4, 8):
        carried, digits[digit] = builder.and_(digits[digit], carried), builder.xor(digits[digit], carried)
    return _lines(builder, digits)


def _chosen(builder: Any, mask: Any, one: Any, other: Any) -> Any:
    """The bits of one where the mask has its own, and else those of the other."""
    if LINE_BITS == 512:
        return call(builder, "llvm.x86.avx512.pternlog.q.512", _LINE, one, mask, other, ir.IntType(32)(0xE2))
    return builder.xor(builder.and_(builder.xor(one, other), mask), other)


@instruction(types.void)
def _spread(builder: Any, counters: Any, counts: Any, at: Any, also: Any, wanted: Any) -> None:
    """Add the counters to as many `counts`, and `also` there unless it is negative.

    `wanted` has a bit for each eighth of them.
    """
    lines = [builder.extract_value(counters, digit) for digit in range(8)]
    # Transpose 8 x 8 bits: byte b of line k becomes the counter of bit k of byte b.
    for distance, pattern in ((1, 0x55), (2, 0x33), (4, 0x0F)):
        shift, mask = _LINE([distance] * _LINE.count), _LINE([pattern * 0x0101010101010101] * _LINE.count)
        for place in (line for line in range(8) if not line & distance):
            low, high = lines[place], lines[place + distance]
            lines[place] = _chosen(builder, mask, low, builder.shl(high, shift))
            lines[place + distance] = _chosen(builder, mask, builder.lshr(low, shift), high)
    floats = ir.VectorType(ir.FloatType(), _LINE_BYTES)

    def add(values: Any, start: Any, bit: int) -> None:
        target = address(builder, counts, builder.add(start, at.type(_LINE_BYTES * bit)), floats)
        builder.store(builder.fadd(builder.load(target, align=4), values), target, align=4)

    for bit, line in enumerate(lines):
        with builder.if_then(builder.trunc(builder.lshr(wanted, at.type(bit)), ir.IntType(1))):
            values = builder.uitofp(builder.bitcast(line, _BYTES), floats)
            add(values, at, bit)
            with builder.if_then(builder.icmp_signed(">=", also, at.type(0))):
                add(values, also, bit)


@inlined
def _wanted(level_starts: Integers, line: int, partner: int) -> int:
    """A bit for each eighth of a line that has some partner from this one on."""
    wanted, first = 0, level_starts[1] + line * LINE_BITS
    for level in range(1, len(level_starts) - 1):
        start = max(level_starts[level] + partner - first, 0)
        stop = min(level_starts[level + 1] - first, LINE_BITS)
        if start < stop:
            wanted |= (2 << (stop - 1) // _LINE_BYTES) - (1 << start // _LINE_BYTES)
    return wanted


@inlined
def _complete(
    counts: Singles,
    first: int,
    step: int,
    rows: int,
    lacking: int,
    totals: Singles,
    runs: Integers,
    partner: int,
) -> None:
    """Of so many rows of `counts`, write the one that is lacking from what they add up to."""
    # Most columns have two other rows. With fewer, any stands in, and counts for nothing.
    one, other = min(int(lacking == 0), rows - 1), min(1 + (lacking <= 1), rows - 1)
    target, one, other = first + lacking * step, first + one * step, first + other * step
    for level in range(len(runs) - 1):
        stop = runs[level + 1]
        for at in range(runs[level] + partner, stop, LANES):
            rest = load(totals, at) - load(counts, one + at, LANES * (rows > 1))
            rest -= load(counts, other + at, LANES * (rows > 2))
            for row in range(2, rows - 1):
                rest -= load(counts, first + (row + (row >= lacking)) * step + at)
            store(counts, target + at, rest, stop - at)


@inlined
def _is_counted(groups: Groups, anchor: int, level: int, stratum: int) -> bool:
    is_left_out = 0 <= stratum - groups.left_out * groups.classes < groups.classes
    return bool(level != groups.commonest[anchor] and not is_left_out)


@subroutine
def count_anchors(
    panel: Packed, groups: Groups, first: int, stop: int, partner: int, counts: Singles
) -> None:
    """Write the rows of a tile that belong to some sets of anchors. Earlier partners' have no meaning."""
    planes, level_starts, margins, pairs = panel
    _, key_starts, strata, classes, left_out, together, commonest, sizes, members, entries, firsts = groups
    anchors = range(first * together, min(stop * together, len(commonest)))
    partners, width, base = level_starts[1], level_starts[-1], key_starts[first * together]
    for anchor in anchors:
        for level in range((key_starts[anchor + 1] - key_starts[anchor]) // strata):
            for stratum in range(strata):
                row = (key_starts[anchor] + level * strata + stratum - base) * width
                for run in range(1, (len(level_starts) - 1) * _is_counted(groups, anchor, level, stratum)):
                    for at in range(level_starts[run] + partner, level_starts[run + 1], LANES):
                        store(counts, row + at, lanes(0))

            for label in range(classes * (left_out >= 0 and level != commonest[anchor])):
                totals = pairs[key_starts[anchor] // strata * classes + level * classes + label]
                for run in range(len(level_starts) - 1):
                    fetch(totals, level_starts[run] + partner, level_starts[run + 1])

    for line in range(len(planes)):
        wanted, origin = _wanted(level_starts, line, partner), partners + line * LINE_BITS - base * width
        for block in range(firsts.shape[1] - 1):
            plane = planes[line, block * _BLOCK_BYTES : (block + 1) * _BLOCK_BYTES]
            if stop > 1 + first or not first:  # Groups visit rows out of order, which no prefetcher follows.
                fetch(plane, 0, len(plane))
            for index in range(first, stop):
                for entry in range(firsts[index, block], firsts[index, block + 1]):
                    start, end, key, also = entries[np.uint64(entry)]
                    at, also = origin + key * width, origin + also * width if also >= 0 else -1
                    while start < end:
                        blank, last = (
                            _blank(),
                            end if end - start <= _MOST_COUNTED else start + _MOST_COUNTED + 1 - STEP,
                        )
                        counters = blank, blank, blank, blank, blank, blank, blank, blank
                        while start < last:
                            counters, start = _add_lines(counters, plane, members, start), start + STEP
                        _spread(counters, counts, at, also, wanted)

    for anchor in anchors:
        own, levels = key_starts[anchor] - base, (key_starts[anchor + 1] - key_starts[anchor]) // strata
        for stratum in range(strata):
            for level in range(levels):
                row, size = (
                    (own + level * strata + stratum) * width,
                    sizes[base + own + level * strata + stratum],
                )
                for at in range(partner, partners * _is_counted(groups, anchor, level, stratum), LANES):
                    rest = lanes(size)
                    for run in range(1, len(level_starts) - 1):
                        cell = level_starts[np.uint64(run)] + at
                        rest -= load(counts, row + cell, level_starts[np.uint64(run + 1)] - cell)
                    store(counts, row + at, rest, partners - at)
        for level in range(levels * (left_out >= 0)):
            for label in range(classes * (level != commonest[anchor])):
                row, step = (own + level * strata + label) * width, classes * width
                totals = pairs[key_starts[anchor] // strata * classes + level * classes + label]
                _complete(counts, row, step, strata // classes, left_out, totals, level_starts, partner)
        for stratum in range(strata * (commonest[anchor] >= 0)):
            row, step = (own + stratum) * width, strata * width
            _complete(counts, row, step, levels, commonest[anchor], margins[stratum], level_starts, partner)


@tight_kernel
def _count_tile(panel: Packed, groups: Groups, counts: Singles) -> None:
    count_anchors(panel, groups, 0, len(groups.firsts), 0, counts)

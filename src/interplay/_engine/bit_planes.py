"""The counting kernel for columns with few levels: bit planes and a positional popcount.

A row of a panel is a *line* of 256 bits, one for each level but the first of each partner. The rows are
grouped by the anchor's level and the stratum, and a tree of carry-save adders sums each group's lines,
position by position. A pair thus costs (levels - 1) bits a row, where a popcount of ANDed planes would cost
the square of that. The anchor's commonest level and the partners' first levels follow from the margins.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

from interplay._arrays import Codes, Counts, Integers
from interplay._jit import inlined, subroutine, tight_kernel

BLOCK_ROWS = 4096  # A block of a panel takes 128 KB, and so stays in the level 2 cache.
STEP = 16  # Rows added at once. A group is padded to a multiple with the block's last row, which is blank.
BUCKET = BLOCK_ROWS + 96  # Not a power of two, or all buckets would compete for one set of the cache.
_FLUSH_ROWS = 240  # The eight bits of a counter hold 255.
_LINE = ir.VectorType(ir.IntType(64), 4)  # LLVM splits it where registers are narrower.


class _LineType(types.Type):  # type: ignore[misc]
    pass


_line = _LineType("Line256")


@register_model(_LineType)
class _LineModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _LINE)


def _address(context: Any, builder: Any, array_type: Any, array: Any, offset: Any, element: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [offset]), element.as_pointer())


@intrinsic  # type: ignore[untyped-decorator]
def _blank(typing: Any) -> Any:
    return _line(), lambda *_: ir.Constant(_LINE, None)


@intrinsic  # type: ignore[untyped-decorator]
def _load(typing: Any, planes: Any, offset: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, planes, arguments[0], arguments[1], _LINE), align=1)

    return _line(planes, types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def _add_bits(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """A full adder at each of the 256 positions: (carry, sum)."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        total, first, second = arguments
        odd = builder.xor(first, second)
        carry = builder.or_(builder.and_(first, second), builder.and_(odd, total))
        return context.make_tuple(builder, signature.return_type, [carry, builder.xor(odd, total)])

    return types.UniTuple(_line, 2)(_line, _line, _line), generate


@intrinsic  # type: ignore[untyped-decorator]
def _spread(typing: Any, sums: Any, digits: Any) -> Any:
    """Add 256 counters, held as eight lines of binary digits, to as many uint16 `sums`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lines = [builder.extract_value(arguments[1], digit) for digit in range(8)]
        # Transpose 8 x 8 bits: byte b of line k becomes the counter of bit k of byte b.
        for distance, pattern in ((1, 0x55), (2, 0x33), (4, 0x0F)):
            shift = ir.Constant(_LINE, [distance] * 4)
            mask = ir.Constant(_LINE, [pattern * 0x0101010101010101] * 4)
            for low in (line for line in range(8) if not line & distance):
                high = low + distance
                swapped = builder.and_(builder.xor(builder.lshr(lines[low], shift), lines[high]), mask)
                lines[high] = builder.xor(lines[high], swapped)
                lines[low] = builder.xor(lines[low], builder.shl(swapped, shift))
        narrow, wide = ir.VectorType(ir.IntType(8), 32), ir.VectorType(ir.IntType(16), 32)
        for bit, line in enumerate(lines):
            target = _address(context, builder, sums, arguments[0], ir.IntType(64)(32 * bit), wide)
            counters = builder.zext(builder.bitcast(line, narrow), wide)
            builder.store(builder.add(builder.load(target, align=2), counters), target, align=2)

    return types.void(sums, digits), generate


def allocate_planes(rows: int) -> Codes:
    """Room for one panel's planes, aligned so that no row straddles two cache lines."""
    size = (rows + -(-rows // BLOCK_ROWS)) * 32
    memory = np.empty(size + 64, np.uint8)
    skip = -memory.ctypes.data % 64
    return memory[skip : skip + size]


def bit_addresses(level_starts: Integers) -> tuple[Codes, Codes]:
    """By partner and level, a byte of the line and its mask. Position q is bit q // 32 of byte q % 32."""
    partners = level_starts[1]
    positions = level_starts[:-1] - partners + np.arange(partners)[:, None]
    masks = np.where(positions >= 0, 1 << (positions >> 5 & 7), 0)
    return (positions & 31).astype(np.uint8), masks.astype(np.uint8)


@tight_kernel
def pack(
    codes: Codes, start: int, stop: int, columns: Integers, offsets: Codes, masks: Codes, planes: Codes
) -> None:
    """Fill a panel's planes, at the addresses that `bit_addresses` gives."""
    for first in range(start, stop, 256):  # These rows' lines fit the level 1 cache.
        row, rows = first - start, min(256, stop - first)
        lines = planes[(row + row // BLOCK_ROWS) * 32 :]
        for byte in range((rows + 1) * 32):  # One line more, which at a block's end is its blank row.
            lines[byte] = 0
        for partner in range(len(columns)):
            values, offset, mask = codes[columns[partner], first:], offsets[partner], masks[partner]
            for row in range(rows):
                level = values[row]
                lines[np.uint64(row * 32) + offset[level]] |= mask[level]


@inlined
def _claim(cursors: Codes, key: int) -> Any:
    cursor = cursors[key]
    cursors[key] = cursor + np.uint32(1)
    return cursor


@inlined
def _claim_four(cursors: Codes, keys: Codes) -> Any:
    a, b, c, d = keys[0], keys[1], keys[2], keys[3]
    return _claim(cursors, a), _claim(cursors, b), _claim(cursors, c), _claim(cursors, d)


@subroutine
def _deal(keys: Codes, cursors: Codes, buckets: Codes) -> None:
    """Put each row in its key's bucket, eight at a time: loads stall behind stores of unknown address."""
    whole = len(keys) // 8 * 8
    for row in range(0, whole, 8):
        places = _claim_four(cursors, keys[row:]) + _claim_four(cursors, keys[row + 4 :])
        for lane in range(8):
            buckets[places[lane]] = (row + lane) * 8
    for row in range(whole, len(keys)):
        buckets[_claim(cursors, keys[row])] = row * 8


@tight_kernel
def group(
    codes: Codes,
    start: int,
    columns: Integers,
    key_starts: Integers,
    strata: Codes,
    stratum_count: int,
    keys: Codes,
    cursors: Codes,
    buckets: Codes,
    members: Codes,
    bounds: Integers,
    sizes: Integers,
) -> None:
    """Sort each block's rows by key, level x strata + stratum, for each anchor.

    For a block and a key, `sizes` is the number of rows, and `bounds` is where they start in `members`. A
    row is written as its line's offset in fours of bytes, which an address can scale for free.
    """
    used, radix = 0, np.uint32(stratum_count)
    for anchor in range(len(columns)):
        base = key_starts[anchor]
        for block in range(sizes.shape[0]):
            first = block * BLOCK_ROWS
            values, block_strata = codes[columns[anchor], start + first :], strata[first : first + BLOCK_ROWS]
            # A bucket has room for every row, which spares a pass to count them.
            for key in range(key_starts[anchor + 1] - base):
                cursors[key] = key * BUCKET
            for row in range(len(block_strata)):
                keys[row] = values[row] * radix + block_strata[row]
            _deal(keys[: len(block_strata)], cursors, buckets)
            for key in range(key_starts[anchor + 1] - base):
                size = int(cursors[key]) - key * BUCKET
                sizes[block, base + key], bounds[block, base + key] = size, used
                bucket, target = buckets[key * BUCKET :], members[used:]
                for extra in range(STEP):
                    bucket[size + extra] = len(block_strata) * 8
                padded = (size + STEP - 1) // STEP * STEP
                for member in range(padded):
                    target[member] = bucket[member]
                used += padded


@inlined
def _add_four(planes: Codes, base: int, members: Codes, at: int, ones: Any, twos: Any) -> Any:
    lines = (
        _load(planes, base + 4 * np.int64(members[np.uint64(at)])),
        _load(planes, base + 4 * np.int64(members[np.uint64(at + 1)])),
        _load(planes, base + 4 * np.int64(members[np.uint64(at + 2)])),
        _load(planes, base + 4 * np.int64(members[np.uint64(at + 3)])),
    )
    first_two, ones = _add_bits(ones, lines[0], lines[1])
    second_two, ones = _add_bits(ones, lines[2], lines[3])
    four, twos = _add_bits(twos, first_two, second_two)
    return four, ones, twos


@subroutine
def _sum_rows(planes: Codes, base: int, members: Codes, start: int, stop: int, sums: Codes) -> None:
    for position in range(256):
        sums[position] = 0
    for first in range(start, stop, _FLUSH_ROWS):
        ones = twos = fours = eights = digit4 = digit5 = digit6 = digit7 = blank = _blank()
        for at in range(first, min(first + _FLUSH_ROWS, stop), STEP):
            first_four, ones, twos = _add_four(planes, base, members, at, ones, twos)
            second_four, ones, twos = _add_four(planes, base, members, at + 4, ones, twos)
            first_eight, fours = _add_bits(fours, first_four, second_four)
            first_four, ones, twos = _add_four(planes, base, members, at + 8, ones, twos)
            second_four, ones, twos = _add_four(planes, base, members, at + 12, ones, twos)
            second_eight, fours = _add_bits(fours, first_four, second_four)
            carry, eights = _add_bits(eights, first_eight, second_eight)
            carry, digit4 = _add_bits(digit4, carry, blank)
            carry, digit5 = _add_bits(digit5, carry, blank)
            carry, digit6 = _add_bits(digit6, carry, blank)
            carry, digit7 = _add_bits(digit7, carry, blank)
        _spread(sums, (ones, twos, fours, eights, digit4, digit5, digit6, digit7))


@tight_kernel
def count_groups(
    planes: Codes,
    level_starts: Integers,
    members: Codes,
    bounds: Integers,
    sizes: Integers,
    skipped: Integers,
    sums: Codes,
    counts: Counts,
) -> None:
    """Write a tile's counts, but for the keys whose `skipped` is set."""
    partners = level_starts[1]
    for block in range(sizes.shape[0]):
        base = block * (BLOCK_ROWS + 1) * 32
        # Groups visit rows out of order, which no prefetcher follows. Fetch the block in order first.
        touched = planes[base]
        for line in range(base, min(base + BLOCK_ROWS * 32, len(planes)), 64):
            touched |= planes[np.uint64(line)]
        sums[0] = touched
        for key in range(sizes.shape[1]):
            row = counts[key, partners:]
            if block == 0:
                for position in range(len(row)):
                    row[position] = 0
            if sizes[block, key] and not skipped[key]:
                start = bounds[block, key]
                _sum_rows(planes, base, members, start, start + sizes[block, key], sums)
                for position in range(len(row)):
                    row[position] += sums[position]
    for key in range(sizes.shape[1]):
        size = 0
        for block in range(sizes.shape[0]):
            size += sizes[block, key]
        first_levels = counts[key, :partners]
        for partner in range(partners):
            first_levels[partner] = size
        for level in range(1, len(level_starts) - 1):
            run = counts[key, level_starts[level] : level_starts[level + 1]]
            for partner in range(len(run)):
                first_levels[partner] -= run[partner]


@tight_kernel
def complete(margins: Counts, key_starts: Integers, skipped: Integers, counts: Counts) -> None:
    """Fill the skipped keys' rows from the partners' counts in each stratum."""
    strata = margins.shape[0]
    for anchor in range(len(key_starts) - 1):
        for stratum in range(strata):
            keys = range(key_starts[anchor] + stratum, key_starts[anchor + 1], strata)
            for key in keys:
                if skipped[key]:
                    row, margin = counts[key], margins[stratum]
                    for position in range(len(row)):
                        row[position] = margin[position]
                    for other_key in keys:
                        if other_key != key:
                            other = counts[other_key]
                            for position in range(len(row)):
                                row[position] -= other[position]


@tight_kernel
def largest_groups(sizes: Integers, key_starts: Integers, strata: int, skipped: Integers) -> None:
    """Mark, for each anchor and stratum, the key with the most rows."""
    for anchor in range(len(key_starts) - 1):
        for stratum in range(strata):
            largest, most = 0, -1
            for key in range(key_starts[anchor] + stratum, key_starts[anchor + 1], strata):
                size = 0
                for block in range(sizes.shape[0]):
                    size += sizes[block, key]
                if size > most:
                    largest, most = key, size
            skipped[largest] = 1

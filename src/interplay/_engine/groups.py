"""Group the rows by the levels of anchors, so that the bit planes can be summed over each group.

A row's *key* is its level of an anchor's first column and its *stratum*. That is the class for pairs. For
triples it is the level of the anchors' second column and the class. Rows of a column's commonest level are
left out, since their counts follow from the margins.

Two anchors may be grouped *together*, by both their levels. A row is then added once for both.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numpy.typing import NDArray

from interplay._arrays import Codes, Integers
from interplay._engine.vectors import (
    FEATURES,
    MATCHED,
    REGISTER_BITS,
    address,
    aligned,
    call,
    fetch,
    instruction,
    matching,
    repeated,
    shuffled,
)
from interplay._jit import inlined, tight_kernel

BLOCK_ROWS = 4096  # A block of lines takes up to 256 KB, and so stays in the level 2 cache.
UNIT = 8  # A row is known by its line's offset in so many bytes, which an address can scale for free.
STEP = 16  # Rows added at once. A group is padded to a multiple with a block's first line, which is blank.
MOST_KEYS = 2048  # of the anchors that are grouped together
_LINE_UNITS = REGISTER_BITS // 8 // UNIT
_BUCKET = BLOCK_ROWS + 96  # Not a power of two, or all buckets would compete for one set of the cache.
_SAMPLE = 64  # rows, from which a column's commonest level is guessed
# Up to here, a pass over the rows for each key beats one that deals them out.
_MOST_PICKED_KEYS = 48 if "+avx512vbmi2" in FEATURES else 0
# In the time that it takes to add a line.
_PER_GROUP, _PER_DEALT_ROW, _PER_PICKED_ROW = 60, 1.3, 0.025


class Keys(NamedTuple):
    columns: Integers  # each anchor's first
    starts: Integers  # (anchors + 1,): each anchor's first key, which is a row of a tile
    strata: Codes  # of each row
    stratum_count: int
    most: int  # keys of one anchor
    classes: int
    left_out: int = -1  # the level of the second column whose rows are


class Groups(NamedTuple):
    rows: int
    key_starts: Integers
    strata: int
    classes: int
    left_out: int
    together: int  # anchors
    commonest: Integers  # for each anchor, the level whose rows are left out; -1 for none
    sizes: Integers  # for each key that is not left out, its rows
    members: Codes
    entries: NDArray[np.int32]  # Each group's start and stop in `members`, and its keys: two, or one and -1.
    firsts: Integers  # (sets of anchors, blocks + 1): where each block's `entries` start

    @classmethod
    def none(cls) -> "Groups":
        empty = np.empty(0, np.int64)
        lists = np.empty(0, np.uint16), np.empty((0, 4), np.int32), np.empty((0, 0), np.int64)
        return cls(0, empty, 0, 0, -1, 1, empty, empty, *lists)


def grouped(codes: Codes, start: int, keys: Keys, panels: int, *, skips: bool = True) -> Groups:
    """For use with so many `panels`. With `skips`, each anchor's commonest level is left out."""
    rows, anchors, levels = len(keys.strata), len(keys.columns), keys.most // keys.stratum_count
    together = 1 + (skips and anchors > 1 and _cost(keys, 2, panels) < _cost(keys, 1, panels))
    sets, blocks, most = -(-anchors // together), -(-rows // BLOCK_ROWS), keys.most * levels ** (together - 1)
    entries = blocks * (sets * most if together > 1 else int(keys.starts[-1]))
    room = sets * rows + entries * STEP + 2 * MATCHED
    groups = Groups(
        rows,
        keys.starts,
        keys.stratum_count,
        keys.classes,
        keys.left_out,
        together,
        np.full(anchors, int(skips) - 1),
        np.zeros(keys.starts[-1], np.int64),
        np.empty(1 << room.bit_length(), np.uint16),  # Memory of the same size as before is used again.
        np.empty((entries, 4), np.int32),
        np.empty((sets, blocks + 1), np.int64),
    )
    of_rows = np.empty(BLOCK_ROWS, np.uint16), aligned(BLOCK_ROWS + MATCHED, np.uint8)
    buckets = np.empty(most, np.uint32), np.empty(most * _BUCKET * (most > _MOST_PICKED_KEYS), np.uint16)
    _group(codes, start, keys.columns, keys.strata, *of_rows, *buckets, groups)
    return groups


def _cost(keys: Keys, together: int, panels: int) -> float:
    """Of a block, for each anchor, if all levels are equally common."""
    cells, rows = (keys.most // keys.stratum_count) ** together, min(len(keys.strata), BLOCK_ROWS)
    if cells * keys.stratum_count > MOST_KEYS:
        return np.inf
    groups = (cells - 1) * (keys.stratum_count - keys.classes * (keys.left_out >= 0))
    is_picked = cells * keys.stratum_count <= _MOST_PICKED_KEYS
    grouping = rows * (groups * _PER_PICKED_ROW if is_picked else _PER_DEALT_ROW)
    return float(grouping + panels * groups * (rows / cells / keys.stratum_count + _PER_GROUP)) / together


@instruction(types.int64)
def _pick(builder: Any, keys: Any, row: Any, key: Any, members: Any, used: Any) -> Any:
    """Append those of the next rows that have the key, and count them. Only AVX-512 can."""
    if not _MOST_PICKED_KEYS:
        return row.type(0)
    narrow = ir.VectorType(ir.IntType(8), MATCHED)
    has_key = matching(builder, keys, row, key)
    first = builder.mul(builder.add(row, row.type(1)), row.type(_LINE_UNITS))
    places, target = narrow(list(range(MATCHED))), builder.gep(members, [used])
    picked = call(builder, "llvm.x86.avx512.mask.compress.v64i8", narrow, places, places, has_key)
    count = builder.ctpop(builder.bitcast(has_key, row.type))

    def append(start: int, stop: int) -> None:
        words = ir.VectorType(ir.IntType(16), stop - start)
        own = builder.zext(shuffled(builder, picked, picked, list(range(start, stop))), words)
        own = builder.mul(own, words([_LINE_UNITS] * words.count))
        own = builder.add(own, repeated(builder, builder.trunc(first, words.element), words.count))
        builder.store(own, address(builder, target, first.type(start), words), align=2)

    append(0, 16)
    with builder.if_then(builder.icmp_unsigned(">", count, count.type(16)), likely=False):
        append(16, 32)
        append(32, 64)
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
    whole = len(keys) // 8 * 8
    for key in range(len(cursors)):  # A bucket has room for every row, which spares a pass to count them.
        cursors[key] = key * _BUCKET
    for row in range(0, whole, 8):
        places = _claim_four(cursors, keys[row:]) + _claim_four(cursors, keys[row + 4 :])
        for place in range(8):
            buckets[places[place]] = (row + place + 1) * _LINE_UNITS
    for row in range(whole, len(keys)):
        buckets[_claim(cursors, keys[row])] = (row + 1) * _LINE_UNITS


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


@inlined
def _join(one: Codes, radix: int, other: Codes, other_radix: int, strata: Codes, keys: Codes) -> None:
    narrow, other_narrow = np.uint16(radix), np.uint16(other_radix)  # So the compiler multiplies in 16 bits.
    for row in range(len(strata)):
        keys[row] = one[row] * narrow + strata[row]
    for row in range(len(strata) if other_radix else 0):
        keys[row] += other[row] * other_narrow


@tight_kernel
def _group(
    codes: Codes,
    start: int,
    columns: Integers,
    strata: Codes,
    keys: Codes,
    small_keys: Codes,
    cursors: Codes,
    buckets: Codes,
    groups: Groups,
) -> None:
    rows, key_starts, radix, classes, left_out, together, commonest, sizes, members, entries, firsts = groups
    used = entry = 0
    for index in range(len(firsts)):
        one = index * together
        other = min(one + together, len(columns)) - 1  # An anchor that is alone has itself, with one level.
        for anchor in range(one, (other + 1) * (commonest[one] >= 0)):
            counts = cursors[: (key_starts[anchor + 1] - key_starts[anchor]) // radix]
            commonest[anchor] = _commonest(codes[columns[anchor], start : start + rows], counts)
        levels = (key_starts[one + 1] - key_starts[one]) // radix
        inner = (key_starts[other + 1] - key_starts[other]) // radix if other > one else 1
        count, common = levels * inner * radix, commonest[other] * (other > one)
        for block in range(firsts.shape[1] - 1):
            first, firsts[index, block] = block * BLOCK_ROWS, entry
            own = strata[first : first + BLOCK_ROWS]
            of_one, of_other = codes[columns[one], start + first :], codes[columns[other], start + first :]
            if count > _MOST_PICKED_KEYS:
                _join(of_one, inner * radix, of_other, radix * (other > one), own, keys)
                _deal(keys[: len(own)], cursors[:count], buckets)
            else:
                _join(of_one, inner * radix, of_other, radix * (other > one), own, small_keys)
                for row in range(MATCHED):
                    small_keys[np.uint64(len(own) + row)] = count
            for later in columns[other + 1 : other + 1 + together * (len(own) == rows)]:
                fetch(codes[later], start, start + rows)
            for cell in range(levels * inner):
                level, inner_level = divmod(cell, inner)
                if level == commonest[one] and inner_level == common:
                    continue
                for stratum in range(radix):
                    if 0 <= stratum - left_out * classes < classes:
                        continue
                    size, key, target = 0, cell * radix + stratum, members[used:]
                    if count > _MOST_PICKED_KEYS:
                        size, bucket = int(cursors[key]) - key * _BUCKET, buckets[key * _BUCKET :]
                        for member in range(size):
                            target[member] = bucket[member]
                    else:
                        for row in range(0, len(own), MATCHED):
                            size += _pick(small_keys, row, key, target, size)
                    padding, written, slot = target[size:], entries[entry], 2
                    for member in range(STEP):
                        padding[member] = 0
                    written[0], written[1], written[3] = used, used + size, -1
                    if level != commonest[one]:
                        written[2], slot = key_starts[one] + level * radix + stratum, 3
                        sizes[written[2]] += size
                    if inner_level != common:
                        written[slot] = key_starts[other] + inner_level * radix + stratum
                        sizes[written[slot]] += size
                    used, entry = used + (size + STEP - 1) // STEP * STEP, entry + (size > 0)
        firsts[index, -1] = entry

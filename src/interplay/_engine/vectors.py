"""Vectors as values in kernels, as wide as the processor's registers.

The loops of a scan are too short for the compiler to vectorise, so they are written on `Lanes`: a few
single-precision numbers, one for each of as many partners. LLVM splits a vector where registers are narrower.
"""

import math
import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import models, register_model
from numpy.typing import NDArray

from interplay._jit import offer

Lanes: TypeAlias = Any
Singles: TypeAlias = NDArray[np.float32]

# Those that Numba compiles for, which its cache is keyed by.
FEATURES = frozenset(
    (get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES).split(",")
)
_IS_WIDE = "+avx512bw" in FEATURES
REGISTER_BITS = 512 if _IS_WIDE else 256
LANES = REGISTER_BITS // 16  # Two registers, so that one can wait while the other works.
MATCHED = 64  # bytes that are compared at once
OCTAVES, TERMS = 16, 5
ROUGHNESS = 3e-3  # The share of a sum of squares that covers a few errors of `rough_inverse`.

_FLOATS, _WORDS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(32), LANES)
_FUSED = ("contract",)  # A product and a sum may round as one.
_MANTISSA_BITS, _ONE = 23, 0x3F800000


class VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, layout: Any) -> None:
        super().__init__(f"Vector({layout})")
        self.layout = layout


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: VectorType) -> None:
        super().__init__(manager, vector, vector.layout)


_lanes = VectorType(_FLOATS)


def aligned(size: int, kind: type[np.generic] = np.float32) -> NDArray[Any]:
    """An empty array that starts at a line of the cache, so that no vector in it straddles two."""
    memory = np.empty(size + 64, kind)
    skip = -memory.ctypes.data % 64 // memory.itemsize
    return memory[skip : skip + size]


def instruction(result: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Let kernels call a function that writes LLVM's instructions.

    It is given the builder and then the arguments: an array as its address, and an integer in 64 bits.
    """

    def register(build: Callable[..., Any]) -> Callable[..., Any]:
        offer(build, lambda *arguments: result, partial(_lower, build))
        return build

    return register


def _lower(build: Callable[..., Any], context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    def plain(kind: Any, value: Any) -> Any:
        if isinstance(kind, types.Array):
            return context.make_array(kind)(context, builder, value).data
        return context.cast(builder, value, kind, types.int64) if kind in types.integer_domain else value

    if signature.return_type == _lanes:
        keep_loops_rolled(builder)
    built = build(builder, *map(plain, signature.args, arguments))
    return context.get_dummy_value() if built is None else built


def keep_loops_rolled(builder: Any) -> None:
    """In the function being written. To unroll short loops of vectors costs time, to compile and to run."""
    attributes = builder.function.attributes
    attributes.add("optsize")
    if "alwaysinline" not in attributes:
        attributes.add("noinline")


def address(builder: Any, array: Any, offset: Any, layout: Any) -> Any:
    return builder.bitcast(builder.gep(array, [offset]), layout.as_pointer())


def call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def prefetch(builder: Any, pointer: Any) -> None:
    """To read, into every cache, as data. An address past an array's end does no harm."""
    word, byte = ir.IntType(32), builder.bitcast(pointer, ir.IntType(8).as_pointer())
    call(builder, "llvm.prefetch.p0", ir.VoidType(), byte, word(0), word(3), word(1))


def shuffled(builder: Any, first: Any, second: Any, places: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(ir.IntType(32), len(places))(places))


def repeated(builder: Any, value: Any, count: int) -> Any:
    single = builder.insert_element(ir.VectorType(value.type, count)(None), value, ir.IntType(32)(0))
    return shuffled(builder, single, single, [0] * count)


def matching(builder: Any, keys: Any, at: Any, key: Any) -> Any:
    """A flag for each of `MATCHED` bytes, set where it is the key."""
    values = builder.load(address(builder, keys, at, ir.VectorType(ir.IntType(8), MATCHED)), align=1)
    return builder.icmp_unsigned("==", values, repeated(builder, builder.trunc(key, ir.IntType(8)), MATCHED))


@instruction(types.void)
def fetch(builder: Any, values: Any, start: Any, stop: Any) -> None:
    """Ask the cache for a range of an array, and go on without waiting."""
    step = start.type(
        64 // (4 if isinstance(values.type.pointee, ir.FloatType) else values.type.pointee.width // 8)
    )
    with cgutils.for_range_slice(builder, start, stop, step) as (at, _):
        prefetch(builder, builder.gep(values, [at]))


@instruction(_lanes)
def lanes(builder: Any, value: Any) -> Any:
    """A number in every lane."""
    if value.type == _FLOATS:
        return value
    if isinstance(value.type, ir.IntType):
        value = builder.sitofp(value, ir.FloatType())
    elif isinstance(value.type, ir.DoubleType):
        value = builder.fptrunc(value, ir.FloatType())
    return repeated(builder, value, LANES)


def _first(builder: Any, count: Any) -> Any:
    limit = repeated(builder, builder.trunc(count, ir.IntType(32)), LANES)
    return builder.icmp_signed("<", _WORDS(list(range(LANES))), limit)


@instruction(_lanes)
def first(builder: Any, count: Any) -> Any:
    """One in the first `count` lanes, and zero in the others."""
    return builder.select(_first(builder, count), _FLOATS([1.0] * LANES), _FLOATS(None))


@instruction(_lanes)
def load(builder: Any, array: Any, at: Any, count: Any = None) -> Any:
    """Lanes from `count` on are zero. They are read all the same, so the array needs room for them."""
    values = builder.load(address(builder, array, at, _FLOATS), align=4)
    return values if count is None else builder.select(_first(builder, count), values, _FLOATS(None))


@instruction(types.void)
def store(builder: Any, array: Any, at: Any, values: Any, count: Any = None) -> None:
    """Lanes from `count` on are written back as they were."""
    if count is not None:
        values = builder.select(_first(builder, count), values, load(builder, array, at))
    builder.store(values, address(builder, array, at, _FLOATS), align=4)


@instruction(_lanes)
def by_octaves(builder: Any, coefficients: Any, values: Any) -> Any:
    """A polynomial of each value's mantissa less one, with the coefficients of its power of two.

    `coefficients` is (`TERMS`, `OCTAVES`), the highest first. Values lie from 1 to under 2 ** `OCTAVES`.
    """
    bits = builder.bitcast(values, _WORDS)
    octaves = _octaves(builder, values)
    mantissas = builder.or_(builder.and_(bits, _words((1 << _MANTISSA_BITS) - 1)), _words(_ONE))
    x = builder.fsub(builder.bitcast(mantissas, _FLOATS), _floats(1))
    rows = (builder.gep(coefficients, [ir.IntType(64)(term * OCTAVES)]) for term in range(TERMS))
    return _polynomial(builder, [_looked_up(builder, row, octaves) for row in rows], x)


@instruction(_lanes)
def of_octave(builder: Any, table: Any, row: Any, values: Any) -> Any:
    """The entry for each value's power of two, in a row of `OCTAVES`."""
    start = builder.gep(table, [builder.mul(row, row.type(OCTAVES))])
    return _looked_up(builder, start, _octaves(builder, values))


def _octaves(builder: Any, values: Any) -> Any:
    exponents = builder.lshr(builder.bitcast(values, _WORDS), _words(_MANTISSA_BITS))
    return builder.sub(exponents, _words(_ONE >> _MANTISSA_BITS))


def _looked_up(builder: Any, table: Any, places: Any) -> Any:
    """In a table of `OCTAVES` entries. Permuting it in a register is ten times as fast as a gather."""
    width = 16 if _IS_WIDE else 8 if "+avx2" in FEATURES else 1
    if width == 1:
        found = _FLOATS(None)
        for place in map(ir.IntType(32), range(LANES)):
            entry = builder.load(builder.gep(table, [builder.extract_element(places, place)]))
            found = builder.insert_element(found, entry, place)
        return found
    register, halves = ir.VectorType(ir.FloatType(), width), []
    name = "llvm.x86.avx512.permvar.sf.512" if _IS_WIDE else "llvm.x86.avx2.permps"
    for start in (0, width):
        own, found = shuffled(builder, places, places, list(range(start, start + width))), None
        for part in range(0, OCTAVES, width):
            entries = builder.load(address(builder, table, ir.IntType(64)(part), register), align=4)
            more, is_here = call(builder, name, register, entries, own), own.type([part] * width)
            found = builder.select(builder.icmp_signed(">=", own, is_here), more, found) if part else more
        halves.append(found)
    return shuffled(builder, halves[0], halves[1], list(range(LANES)))


@instruction(_lanes)
def quotient(builder: Any, one: Any, other: Any) -> Any:
    """Right but for its last bit or two. Where there is little else to do, that is faster than `/`."""
    return builder.fdiv(one, other, flags=("contract", "arcp", "ninf"))


@instruction(_lanes)
def rough_inverse(builder: Any, values: Any) -> Any:
    """Right to 1 in 2,700, which serves a bound."""
    if not _IS_WIDE and "+avx2" not in FEATURES:
        return builder.fdiv(_floats(1), values)
    width, halves = LANES // 2, []
    for start in (0, width):
        own = shuffled(builder, values, values, list(range(start, start + width)))
        name = "llvm.x86.avx512.rcp14.ps.512" if _IS_WIDE else "llvm.x86.avx.rcp.ps.256"
        unmasked = (own, ir.IntType(16)(-1)) if _IS_WIDE else ()
        halves.append(call(builder, name, own.type, own, *unmasked))
    return shuffled(builder, halves[0], halves[1], list(range(LANES)))


@instruction(_lanes)
def sqrt(builder: Any, values: Any) -> Any:
    return call(builder, f"llvm.sqrt.v{LANES}f32", _FLOATS, values)


@instruction(_lanes)
def larger(builder: Any, one: Any, other: Any) -> Any:
    other = lanes(builder, other)
    return builder.select(builder.fcmp_ordered(">", one, other), one, other)


@instruction(_lanes)
def smaller(builder: Any, one: Any, other: Any) -> Any:
    other = lanes(builder, other)
    return builder.select(builder.fcmp_ordered("<", one, other), one, other)


@instruction(_lanes)
def above(builder: Any, values: Any, bar: Any) -> Any:
    """One where a value is above the bar, and else zero."""
    return builder.uitofp(builder.fcmp_ordered(">", values, lanes(builder, bar)), _FLOATS)


@instruction(types.int64)
def reaching(builder: Any, values: Any, bar: Any) -> Any:
    """A bit for each lane, set where its value is at least the bar."""
    flags = builder.fcmp_ordered(">=", values, lanes(builder, bar))
    return builder.zext(builder.bitcast(flags, ir.IntType(LANES)), ir.IntType(64))


@instruction(types.float64)
def lane(builder: Any, values: Any, place: Any) -> Any:
    return builder.fpext(builder.extract_element(values, place), ir.DoubleType())


@instruction(types.float64)
def summed(builder: Any, values: Any) -> Any:
    while (half := values.type.count // 2) > 0:
        halves = (shuffled(builder, values, values, list(range(start, start + half))) for start in (0, half))
        values = builder.fadd(*halves)
    return lane(builder, values, ir.IntType(32)(0))


@instruction(_lanes)
def log(builder: Any, values: Any) -> Any:
    """Right to a millionth of itself, even near one. Of zero it is finite."""
    root = math.sqrt(0.5)
    bits = builder.bitcast(values, _WORDS)
    # Take out the power of two that leaves 1 + x between the roots of a half and of two.
    power = builder.sub(bits, _words(int(np.float32(root).view(np.int32))))
    power = builder.and_(power, _words(-1 << _MANTISSA_BITS))
    x = builder.fsub(builder.bitcast(builder.sub(bits, power), _FLOATS), _floats(1))
    series = np.polynomial.Chebyshev.interpolate(
        lambda x: (np.log1p(x) - x) / x**2, 6, (root - 1, 2 * root - 1)
    )
    higher = map(_floats, series.convert(kind=np.polynomial.Polynomial).coef[::-1])
    whole = builder.fmul(builder.sitofp(power, _FLOATS), _floats(math.log(2) / 2**_MANTISSA_BITS))
    return _polynomial(builder, [*higher, _floats(1), whole], x)


def _polynomial(builder: Any, coefficients: list[Any], x: Any) -> Any:
    """Its even and odd terms are summed apart, so that half as many steps wait for one another."""

    def by_horner(own: list[Any], at: Any) -> Any:
        return reduce(
            lambda total, more: builder.fadd(builder.fmul(total, at, flags=_FUSED), more, flags=_FUSED), own
        )

    square = builder.fmul(x, x)
    return by_horner([by_horner(coefficients[start::-2][::-1], square) for start in (-2, -1)], x)


def _words(value: int) -> Any:
    return _WORDS([value] * LANES)


def _floats(value: float) -> Any:
    return _FLOATS([float(value)] * LANES)


def _arithmetic(name: str, *operators: Any) -> None:
    def build(builder: Any, one: Any, other: Any) -> Any:
        return getattr(builder, name)(lanes(builder, one), lanes(builder, other), flags=_FUSED)

    def result(*arguments: Any) -> Any:
        return _lanes if _lanes in arguments else None

    accepted = (_lanes, _lanes), (_lanes, types.Number), (types.Number, _lanes)
    for own in operators:
        offer(own, result, partial(_lower, build), *accepted)


_arithmetic("fadd", operator.add, operator.iadd)
_arithmetic("fsub", operator.sub, operator.isub)
_arithmetic("fmul", operator.mul, operator.imul)
_arithmetic("fdiv", operator.truediv)

"""Sixty-four rows at a time: a word holds a bit for each, and `Lanes` a number.

These are LLVM's portable vectors, which it lowers to whatever the processor has.
Writing them out keeps values in registers across a kernel's inner loop, and turns
comparisons into words. Plain loops do neither. Lanes take their type from the array
that they are loaded from. Those of words are a *run*: 8 words, or 512 rows.

Example, with four lanes in place of 64, and row 0 in the lowest bit::

    within([3, 1, 2, 0], word=0, lowest=1, span=1)   0b0110
    choose(0b0110, [5, 5, 5, 5], 0)                  [0, 5, 5, 0]
    total([0, 5, 5, 0])                              10
"""

import operator
from collections.abc import Callable
from functools import partial
from math import prod

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.datamodel import DataModelManager
from numba.core.typing import Signature
from numba.extending import intrinsic, models, overload, register_model
from numpy.typing import DTypeLike

from effectscope.engines.trees.kernels.compiling import Compiled
from effectscope.support.typing import Array

WIDTH = 64
RUN = 8  # words, which fill the widest register
_CACHE_LINE = 64  # bytes

_BITS = ir.VectorType(ir.IntType(1), WIDTH)
_WORD = ir.IntType(WIDTH)
_INDEX = ir.IntType(32)
_FUSING = ("contract",)  # lets a multiplication and an addition be one instruction


class Lanes(types.Type):
    def __init__(self, dtype: types.Type) -> None:
        super().__init__(f"Lanes({dtype})")
        self.dtype = dtype


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: DataModelManager, kind: Lanes) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, _vector_of(element))


def _vector_of(element: ir.Type) -> ir.VectorType:
    return ir.VectorType(element, RUN if element == _WORD else WIDTH)


def words_for(rows: int) -> int:
    return (rows + WIDTH - 1) // WIDTH


def runs_for(words: int) -> int:
    return (words + RUN - 1) // RUN


def zeros(*shape: int, dtype: DTypeLike = float) -> Array:
    """An array that starts on a cache line. A vector across two loads half as fast."""
    size = prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(shape)


def instruction(signature: Callable[..., Signature]) -> Callable[[Compiled], Compiled]:
    """Make `emit(builder, *values)`, which writes LLVM code, callable from kernels.

    `signature` takes the types of the arguments given, and returns the types wanted.
    An array arrives as the address of its start.
    """

    def define(emit: Compiled) -> Compiled:
        def generate(
            context: BaseContext,
            builder: ir.IRBuilder,
            typed: Signature,
            packed: list[ir.Value],
        ) -> ir.Value:
            given = typed.args[0]
            wanted = signature(*given).args
            arguments = cgutils.unpack_tuple(builder, packed[0])
            values = []
            for value, old, new in zip(arguments, given, wanted, strict=True):
                if isinstance(old, types.Array):
                    array = context.make_array(old)(context, builder, value)
                    values.append(array.data)
                else:
                    values.append(context.cast(builder, value, old, new))
            return emit(builder, *values)

        def infer(typing_context, *arguments):  # type: ignore[no-untyped-def]
            returned = signature(*arguments).return_type
            return returned(types.StarArgTuple.from_types(arguments)), generate

        infer.__name__ = emit.__name__
        return intrinsic(infer)

    return define


def address(builder: ir.IRBuilder, start: ir.Value, word: ir.Value) -> ir.Value:
    """Where one word's 64 elements begin in an array, or one run's words."""
    vector = _vector_of(start.type.pointee)
    vectors = builder.bitcast(start, vector.as_pointer())
    return builder.gep(vectors, [word])


def _spread(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    """A vector as it is, or a single value in every lane."""
    if isinstance(value.type, ir.VectorType):
        return value
    blank = _vector_of(value.type)(ir.Undefined)
    vector = builder.insert_element(blank, value, _INDEX(0))
    all_from_first = ir.VectorType(_INDEX, blank.type.count)(None)
    return builder.shuffle_vector(vector, vector, all_from_first)


def _as(dtype: types.Type, kind: types.Type) -> types.Type:
    """The type wanted of an argument that may be lanes or one number."""
    return kind if isinstance(kind, Lanes) else dtype


def _combining(first: types.Type, second: types.Type) -> Signature:
    """Of two arguments, one at least is lanes. A number takes the lanes' type."""
    lanes = first if isinstance(first, Lanes) else second
    return lanes(_as(lanes.dtype, first), _as(lanes.dtype, second))


def _choosing(bits: types.Type, yes: types.Type, no: types.Type) -> Signature:
    both = _combining(yes, no)
    return both.return_type(types.uint64, *both.args)


def _loading(line: types.Type, word: types.Type) -> Signature:
    loaded = Lanes(line.dtype) if isinstance(line, types.Array) else line
    return loaded(line, types.intp)


def _storing(line: types.Array, word: types.Type, lanes: types.Type) -> Signature:
    return types.none(line, types.intp, _as(line.dtype, lanes))


@instruction(_loading)
def load(builder: ir.IRBuilder, line: ir.Value, word: ir.Value) -> ir.Value:
    """The numbers of one word of a contiguous line, or the words of one run.

    In place of a line, one number stands for itself everywhere.
    """
    if not line.type.is_pointer:
        return line
    return builder.load(address(builder, line, word), align=1)


@instruction(_storing)
def store(
    builder: ir.IRBuilder, line: ir.Value, word: ir.Value, lanes: ir.Value
) -> None:
    """Write what `load` reads."""
    builder.store(_spread(builder, lanes), address(builder, line, word), align=1)


@instruction(lambda line, *_: types.none(line, types.intp, types.uint64, line.dtype))
def fill(
    builder: ir.IRBuilder,
    line: ir.Value,
    word: ir.Value,
    bits: ir.Value,
    value: ir.Value,
) -> None:
    """Write a value where the bits are set."""
    place = address(builder, line, word)
    old = builder.load(place, align=4)
    mask = builder.bitcast(bits, _BITS)
    new = builder.select(mask, _spread(builder, value), old)
    builder.store(new, place, align=4)


@instruction(lambda value, like: Lanes(like.dtype)(like.dtype, like))
def spread(builder: ir.IRBuilder, value: ir.Value, like: ir.Value) -> ir.Value:
    """One number in every lane, with the type of an array."""
    return _spread(builder, value)


@instruction(_choosing)
def choose(
    builder: ir.IRBuilder, bits: ir.Value, yes: ir.Value, no: ir.Value
) -> ir.Value:
    """`yes` where the bits are set, and `no` elsewhere."""
    mask = builder.bitcast(bits, _BITS)
    return builder.select(mask, _spread(builder, yes), _spread(builder, no))


@instruction(lambda line, *_: types.uint64(line, types.intp, line.dtype, line.dtype))
def within(
    builder: ir.IRBuilder,
    line: ir.Value,
    word: ir.Value,
    lowest: ir.Value,
    span: ir.Value,
) -> ir.Value:
    """Which of one word's unsigned numbers lie from `lowest` to `lowest + span`."""
    numbers = builder.load(address(builder, line, word), align=2)
    # A number below `lowest` wraps round to a large one, so one comparison does.
    offsets = builder.sub(numbers, _spread(builder, lowest))
    inside = builder.icmp_unsigned("<=", offsets, _spread(builder, span))
    return builder.bitcast(inside, _WORD)


@instruction(lambda line, *_: types.uint64(line, types.intp, line.dtype, line.dtype))
def among(
    builder: ir.IRBuilder,
    line: ir.Value,
    word: ir.Value,
    lowest: ir.Value,
    members: ir.Value,
) -> ir.Value:
    """Which of one word's numbers are `lowest` plus the place of a bit of `members`."""
    numbers = builder.load(address(builder, line, word), align=2)
    places = builder.sub(numbers, _spread(builder, lowest))
    n_bits = members.type.width
    inside = builder.icmp_unsigned("<", places, _spread(builder, members.type(n_bits)))
    # A shift by more than the width is undefined, so those are wrapped round first.
    places = builder.and_(places, _spread(builder, members.type(n_bits - 1)))
    is_set = builder.trunc(builder.lshr(_spread(builder, members), places), _BITS)
    return builder.bitcast(builder.and_(inside, is_set), _WORD)


@instruction(lambda first, second: types.uint64(first, second))
def unequal(builder: ir.IRBuilder, first: ir.Value, second: ir.Value) -> ir.Value:
    """In which lanes two words' whole numbers differ."""
    return builder.bitcast(builder.icmp_unsigned("!=", first, second), _WORD)


def _add(builder: ir.IRBuilder, left: ir.Value, right: ir.Value) -> ir.Value:
    if isinstance(left.type.element, ir.IntType):
        return builder.add(left, right)
    return builder.fadd(left, right, flags=_FUSING)


@instruction(lambda lanes: lanes.dtype(lanes))
def total(builder: ir.IRBuilder, lanes: ir.Value) -> ir.Value:
    """The sum of the lanes, by adding one half to the other until one is left."""
    while lanes.type.count > 1:
        half = lanes.type.count // 2
        places = ir.VectorType(_INDEX, half)
        low = builder.shuffle_vector(lanes, lanes, places(list(range(half))))
        high = builder.shuffle_vector(lanes, lanes, places(list(range(half, 2 * half))))
        lanes = _add(builder, low, high)
    return builder.extract_element(lanes, _INDEX(0))


@instruction(lambda bits: types.int64(types.uint64))
def count_bits(builder: ir.IRBuilder, bits: ir.Value) -> ir.Value:
    return builder.ctpop(bits)


@instruction(lambda run: run(run))
def count_each(builder: ir.IRBuilder, run: ir.Value) -> ir.Value:
    """The number of set bits in each word of a run."""
    signature = ir.FunctionType(run.type, [run.type])
    name = f"llvm.ctpop.v{RUN}i{WIDTH}"
    return builder.call(
        cgutils.get_or_insert_function(builder.module, signature, name), [run]
    )


@instruction(lambda bits: types.int64(types.uint64))
def lowest_bit(builder: ir.IRBuilder, bits: ir.Value) -> ir.Value:
    """The place of the lowest set bit, or 64 if there is none."""
    return builder.cttz(bits, ir.IntType(1)(0))


def _define_arithmetic(emit: Compiled, *operators: Compiled) -> None:
    """Let Python's operators take lanes, or lanes and a number."""

    @instruction(_combining)
    def apply(builder: ir.IRBuilder, left: ir.Value, right: ir.Value) -> ir.Value:
        return emit(builder, _spread(builder, left), _spread(builder, right))

    def implement(left, right):  # type: ignore[no-untyped-def]
        if not isinstance(left, Lanes) and not isinstance(right, Lanes):
            return None
        return lambda left, right: apply(left, right)

    for symbol in operators:
        overload(symbol, inline="always")(implement)


_define_arithmetic(_add, operator.add, operator.iadd)
_define_arithmetic(partial(ir.IRBuilder.fsub, flags=_FUSING), operator.sub)
_define_arithmetic(partial(ir.IRBuilder.fmul, flags=_FUSING), operator.mul)
_define_arithmetic(partial(ir.IRBuilder.fdiv, flags=_FUSING), operator.truediv)
_define_arithmetic(ir.IRBuilder.and_, operator.and_)
_define_arithmetic(ir.IRBuilder.xor, operator.xor, operator.ixor)
_define_arithmetic(ir.IRBuilder.shl, operator.lshift)
_define_arithmetic(ir.IRBuilder.lshr, operator.rshift)

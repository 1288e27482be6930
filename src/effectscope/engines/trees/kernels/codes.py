"""The code of each row's leaf in one small tree, for a run of 512 rows.

The tree's *slots* hold the rows that each split would send left, had they reached it.
Either way below takes about one bit operation for each split.

In a tree of at most eight levels, bit k of a code says whether the row goes left at
level k. The split that a path `p` leads to at level k has slot 2^k + p. So the bits
of a subtree are those of its left half or of its right, as its own split chooses.

In a deeper tree, number the leaves from the left. Let A[k] be the rows whose leaf is k
or later. A[0] is every row, and A[number of leaves] is none. A split whose leaves run
from `first` to just before `end`, with those on its right starting at `middle`, gives

    A[middle] = A[end] where it sends a row left, and A[first] elsewhere.

A leaf's code is then the Gray code of its number. Its bit b is the exclusive or of the
A[k] for which k is an odd multiple of 2^b.

Example, on the tree in this package's docstring, with row 0 in the lowest bit::

    split   goes left   slot     first  middle  end   A[middle]
      a       0b001       1        0      1      3      0b110
      b       0b010       2        1      2      3      0b100

By path, bit 0 is slot 1, and bit 1 is the empty slot 3 for row 0 and slot 2 for the
others. So the rows have the codes 1, 2 and 0. By number, bit 0 is A[1] and bit 1 is
A[2], which gives the codes 0, 1 and 3.
"""

import numpy as np
from llvmlite import ir
from numba import types

from effectscope.engines.trees.kernels.compiling import helper
from effectscope.engines.trees.kernels.lanes import (
    RUN,
    WIDTH,
    address,
    instruction,
    load,
    spread,
    store,
)
from effectscope.engines.trees.kernels.routing import ALL, NONE
from effectscope.engines.trees.numbering import CODE_BITS, Numbering
from effectscope.support.typing import Array

RUN_ROWS = RUN * WIDTH

# In every byte: the lower of each two bits, of each two pairs, and of the two halves.
_LOWER_BITS = np.uint64(0x5555555555555555)
_LOWER_PAIRS = np.uint64(0x3333333333333333)
_LOWER_HALVES = np.uint64(0x0F0F0F0F0F0F0F0F)


@helper
def find_codes(
    numbering: Numbering, tree: int, slots: Array, later: Array, codes: Array
) -> None:
    """Write the codes, as eight runs of words. `later` is room for the A[k].

    Read as bytes, the code of row `8 * k + i` is then at `64 * i + k`.
    """
    depth = numbering.depths[tree]
    if depth <= CODE_BITS:
        _bits_by_path(slots, depth, codes)
    else:
        starts = numbering.split_starts[tree]
        _bits_by_number(numbering.spans[starts[0] : starts[-1]], slots, later, codes)

    # Transpose each square of eight bits by eight rows, which makes bytes of the bits.
    _exchange(codes, 1, _LOWER_BITS)
    _exchange(codes, 2, _LOWER_PAIRS)
    _exchange(codes, 4, _LOWER_HALVES)


@instruction(lambda slots, depth, bits: types.none(slots, types.intp, bits))
def _bits_by_path(
    builder: ir.IRBuilder, slots: ir.Value, depth: ir.Value, bits: ir.Value
) -> None:
    """Each depth is written out in full, so that all its work stays in registers."""

    def run_of(start: ir.Value, place: int) -> ir.Value:
        return address(builder, start, depth.type(place))

    def below(level: int, path: int, levels: int) -> list[ir.Value]:
        if level == levels:
            return []
        on_left = below(level + 1, path + 2**level, levels)
        on_right = below(level + 1, path, levels)
        goes_left = builder.load(run_of(slots, 2**level + path), align=1)
        chosen = [
            builder.xor(right, builder.and_(goes_left, builder.xor(left, right)))
            for left, right in zip(on_left, on_right, strict=True)
        ]
        return [goes_left, *chosen]

    no_rows = ir.VectorType(bits.type.pointee, RUN)(None)
    for levels in range(CODE_BITS + 1):
        with builder.if_then(builder.icmp_signed("==", depth, depth.type(levels))):
            found = below(0, 0, levels) + [no_rows] * (CODE_BITS - levels)
            for bit, rows in enumerate(found):
                builder.store(rows, run_of(bits, bit), align=1)


@helper
def _bits_by_number(spans: Array, slots: Array, later: Array, bits: Array) -> None:
    n_leaves = len(spans) + 1
    store(later, 0, ALL)
    store(later, n_leaves, NONE)
    for slot in range(len(spans)):
        span = spans[slot]
        if_right = load(later, span.first)
        if_left = load(later, span.end)
        store(later, span.middle, if_right ^ (load(slots, slot) & (if_left ^ if_right)))

    for bit in range(CODE_BITS):
        rows = spread(NONE, later)
        number = 1 << bit
        while number < n_leaves:
            rows ^= load(later, number)
            number += 2 << bit
        store(bits, bit, rows)


@helper
def _exchange(bits: Array, step: int, lower: np.uint64) -> None:
    """Swap the upper bits of each run with the lower bits of the run `step` later."""
    for pair in range(CODE_BITS // 2):
        run = pair + pair // step * step
        first = load(bits, run)
        second = load(bits, run + step)
        differing = ((first >> step) ^ second) & lower
        store(bits, run, first ^ (differing << step))
        store(bits, run + step, second ^ differing)

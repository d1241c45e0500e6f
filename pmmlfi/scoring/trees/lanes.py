"""Operations on eight values at once: a row's values in eight variants. A set of lanes is a byte's bits.

numba does not find these vector instructions by itself, and they halve the time that shuffling takes.
They are plain LLVM, which uses narrower instructions on a processor that has no wide ones.
"""

from typing import Any

import numpy as np
from llvmlite import ir  # type: ignore[import-untyped, unused-ignore]
from numba import types
from numba.extending import intrinsic

LANES = 8
_CACHE_LINE = 64


def aligned_zeros(count: int, dtype: Any) -> Any:
    """They start at a cache line, so that no group of lanes straddles two."""
    values = np.zeros(count + _CACHE_LINE, dtype)
    first = -values.ctypes.data % _CACHE_LINE // values.itemsize
    return values[first : first + count]


@intrinsic  # type: ignore[untyped-decorator]
def lanes_above(_: Any, values: Any, group: Any, threshold: Any, or_nan: Any) -> Any:
    """The lanes of a group whose value exceeds the threshold."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = builder.load(_pointer(context, builder, signature, arguments), align=1)
        bound = _in_all_lanes(builder, arguments[2])
        is_above = builder.select(
            arguments[3], builder.fcmp_unordered(">", lanes, bound), builder.fcmp_ordered(">", lanes, bound)
        )
        return builder.zext(builder.bitcast(is_above, ir.IntType(LANES)), ir.IntType(64))

    return types.uint64(values, types.uint64, values.dtype, types.boolean), generate


@intrinsic  # type: ignore[untyped-decorator]
def add_to_lanes(_: Any, sums: Any, group: Any, lanes: Any, amount: Any) -> Any:
    """Add to some lanes of a group."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = _pointer(context, builder, signature, arguments)
        before = builder.load(pointer, align=1)
        after = builder.fadd(before, _in_all_lanes(builder, arguments[3]))
        bits = builder.trunc(arguments[2], ir.IntType(LANES))
        is_chosen = builder.bitcast(bits, ir.VectorType(ir.IntType(1), LANES))
        builder.store(builder.select(is_chosen, after, before), pointer, align=1)

    return types.void(sums, types.uint64, types.uint64, types.float64), generate


def _pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """To the group of lanes that the first two arguments name."""
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    lanes = ir.VectorType(context.get_data_type(signature.args[0].dtype), LANES)
    return builder.gep(builder.bitcast(array.data, lanes.as_pointer()), [arguments[1]])


def _in_all_lanes(builder: Any, value: Any) -> Any:
    empty = ir.Constant(ir.VectorType(value.type, LANES), ir.Undefined)
    first = builder.insert_element(empty, value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(ir.IntType(32), LANES), None))

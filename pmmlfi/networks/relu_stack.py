"""Compiled ReLU layers, run on first-layer sums that have had one input changed.

Trials on one row switch on nearly the same units, and about half stay off. A general matrix product
cannot use that. Here a few trials go through all layers together, and skip the units that none uses.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir  # type: ignore[import-untyped, unused-ignore]
from numba.core import cgutils, codegen, config
from numba.extending import intrinsic

from pmmlfi.arrays import Bools, Floats, Ints
from pmmlfi.scoring import jit
from pmmlfi.scoring.trees.lanes import aligned_zeros

# What Numba compiles for, and keys its cache by: this processor, unless it is set to be portable.
_FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
# A tile of trials × units, as large as leaves all its running sums in vector registers.
TRIALS = 6
UNITS = 32 if "+avx512f" in _FEATURES else 16


class ReluStack:
    """values = relu(values) @ kernel + bias, for each (kernel, bias) in turn. There may be none."""

    def __init__(self, first_kernel: Floats, layers: list[tuple[Floats, Floats]], dtype: str) -> None:
        self._first_kernel = np.ascontiguousarray(first_kernel)
        self._widths = np.array([first_kernel.shape[1], *(kernel.shape[1] for kernel, _ in layers)])
        # One array for all layers, so that one compilation serves any depth. The bias is a last row.
        packed = [
            np.pad(np.vstack([kernel, np.broadcast_to(bias, width)]), ((0, 0), (0, -width % UNITS))).ravel()
            for (kernel, bias), width in zip(layers, self._widths[1:], strict=True)
        ]
        weights = np.concatenate([np.empty(0), *packed])
        self._weights = aligned_zeros(len(weights), dtype)  # which saves a tenth of the time
        self._weights[:] = weights

    def __call__(self, sums: Floats, rows: Ints, columns: Ints, steps: Floats) -> Floats:
        """The last layer's sums for each trial, which starts from sums[row] + step * first_kernel[column]."""
        results = np.empty((len(rows), self._widths[-1]), self._weights.dtype)
        rows, columns = (np.ascontiguousarray(part, np.intp) for part in (rows, columns))
        _run(sums, self._first_kernel, rows, columns, steps, self._weights, self._widths, results)
        return results


@jit.kernel
def _run(
    sums: Floats,
    first_kernel: Floats,
    rows: Ints,
    columns: Ints,
    steps: Floats,
    weights: Floats,
    widths: Ints,
    results: Floats,
) -> None:
    room = widths.max() + UNITS
    values, following = np.zeros((TRIALS, room), weights.dtype), np.zeros((TRIALS, room), weights.dtype)
    is_on, active = np.empty(room, np.bool_), np.empty(room, np.intp)
    for first in range(0, len(rows), TRIALS):
        for slot in range(TRIALS):
            # A last tile that is short repeats its last trial.
            trial = min(first + slot, len(rows) - 1)
            row, column, step = rows[trial], columns[trial], steps[trial]
            for unit in range(widths[0]):
                values[slot, unit] = sums[row, unit] + step * first_kernel[column, unit]
        start = 0
        for layer in range(1, len(widths)):
            inputs, padded = widths[layer - 1], widths[layer] + -widths[layer] % UNITS
            kernel = weights[start : start + (inputs + 1) * padded].reshape(inputs + 1, padded)
            start += kernel.size
            count = _rectify(values, inputs, is_on, active)
            for unit in range(0, padded, UNITS):
                _multiply_tile(values, kernel, active, following, count, unit)
            values, following = following, values
        for slot in range(min(TRIALS, len(rows) - first)):
            for unit in range(widths[-1]):
                results[first + slot, unit] = values[slot, unit]


@jit.kernel
def _rectify(values: Floats, width: int, is_on: Bools, active: Ints) -> int:
    """Apply ReLU, add a unit of 1 for the bias, and list in `active` the units that any trial has on."""
    is_on[:] = False
    zero = values.dtype.type(0)
    for slot in range(TRIALS):
        values[slot, width] = 1
        for unit in range(width + 1):
            # Asked this way round, NaN counts as on, and so reaches the output.
            is_off = values[slot, unit] <= zero
            values[slot, unit] = zero if is_off else values[slot, unit]
            is_on[unit] |= not is_off
    count = 0
    for unit in range(width + 1):
        active[count] = unit
        count += is_on[unit]
    return count


def _define_multiply_tile(
    typing: Any, values: Any, kernel: Any, active: Any, out: Any, count: Any, first: Any
) -> Any:
    """out[:, tile] = values[:, on] @ kernel[on, tile], for on = active[:count] and UNITS units from `first`.

    In LLVM's vector type, because Numba's own loops store every running sum back to memory.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = ir.VectorType(context.get_value_type(signature.args[0].dtype), UNITS)
        values, kernel, active, out, (_, count), (_, first) = zip(signature.args, arguments, strict=True)

        def address(array: Any, *indices: Any) -> Any:
            kind, handle = array
            fields = context.make_array(kind)(context, builder, handle)
            return cgutils.get_item_pointer(context, builder, kind, fields, indices)

        def tile_row(array: Any, row: Any) -> Any:
            return builder.bitcast(address(array, row, first), vector.as_pointer())

        def in_every_lane(number: Any) -> Any:
            alone = builder.insert_element(vector(None), number, cgutils.int32_t(0))
            return builder.shuffle_vector(alone, alone, ir.VectorType(cgutils.int32_t, UNITS)(None))

        slots = [cgutils.intp_t(slot) for slot in range(TRIALS)]
        totals = [cgutils.alloca_once_value(builder, vector(None)) for _ in slots]
        with cgutils.for_range(builder, count) as loop:
            unit = builder.load(address(active, loop.index))
            weights = builder.load(tile_row(kernel, unit), align=4)
            for slot, total in zip(slots, totals, strict=True):
                value = in_every_lane(builder.load(address(values, slot, unit)))
                product = builder.fmul(value, weights, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
        for slot, total in zip(slots, totals, strict=True):
            builder.store(builder.load(total), tile_row(out, slot), align=4)

    return numba.void(values, kernel, active, out, count, first), generate


_multiply_tile = intrinsic(_define_multiply_tile)

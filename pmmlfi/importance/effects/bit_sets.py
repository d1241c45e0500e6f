"""Sets of rows as arrays of 64-bit words, for kernels."""

from typing import Any

from numpy import uint64

from pmmlfi.scoring.jit import inlined

ALL, NONE, ONE = uint64(2**64 - 1), uint64(0), uint64(1)
_FIVES, _THREES = uint64(0x5555555555555555), uint64(0x3333333333333333)
_NIBBLES, _BYTES = uint64(0x0F0F0F0F0F0F0F0F), uint64(0x0101010101010101)


@inlined
def weight_of_both(some: Any, others: Any, weights: Any) -> float:
    """With no `weights`, each row counts 1."""
    if not len(weights):
        count = NONE
        for word in range(uint64(len(some))):
            count += _bit_count(some[word] & others[word])
        return float(count)
    total = 0.0
    for word in range(uint64(len(some))):
        bits = some[word] & others[word]
        while bits:
            total += weights[word * uint64(64) + _bit_count(~bits & (bits - ONE))]
            bits &= bits - ONE
    return total


@inlined
def _bit_count(bits: Any) -> Any:
    """The compiler knows this idiom, and makes one instruction of it."""
    bits -= (bits >> ONE) & _FIVES
    bits = (bits & _THREES) + ((bits >> uint64(2)) & _THREES)
    return (((bits + (bits >> uint64(4))) & _NIBBLES) * _BYTES) >> uint64(56)


@inlined
def intersect(into: Any, some: Any, others: Any) -> None:
    for word in range(uint64(len(into))):
        into[word] = some[word] & others[word]


@inlined
def include(into: Any, others: Any) -> None:
    for at in range(uint64(len(into))):
        into[at] |= others[at]

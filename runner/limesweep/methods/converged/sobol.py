"""Scrambled Sobol points: uniform numbers that fill space more evenly than independent ones.

A scramble permutes each binary digit in a way that depends on the digits before it (Owen's nested
scrambling). With the bits reversed, sums and products do just that, since they carry only upwards.
"""

import math
from enum import IntEnum

import numpy as np
from numba import njit, uint32, uint64
from numpy.typing import NDArray

from limesweep.compiling import kernel
from limesweep.methods.ranking import REPLICATES
from limesweep.records import Floats
from limesweep.spec.limits import MAX_SAMPLES

Directions = NDArray[np.uint32]  # (dimensions, 32) Sobol's direction numbers, with their bits reversed

SCRAMBLES = REPLICATES  # each gives one independent estimate. A sixteenth is the pilot


class Purpose(IntEnum):
    """What points are drawn for. Each purpose has scrambles of its own."""

    PILOT = 0
    POOL = 1
    PAIRS = 2


def direction_numbers(dimensions: int, points: int = MAX_SAMPLES // SCRAMBLES) -> Directions:
    """Sobol's direction numbers, with their bits reversed, for this many `dimensions` and `points`."""
    from scipy.stats import qmc  # slow to import, so workers are sent the numbers

    sequence, numbers = qmc.Sobol(dimensions, scramble=False), np.zeros((dimensions, 32), ">u4")
    sequence.random(1)  # the origin
    for bit in range(points.bit_length()):
        # The points follow a Gray code, so the last of each power of two is one direction number alone.
        if bit:
            sequence.fast_forward(2**bit - 1)
        numbers[:, bit] = sequence.random(1)[0] * 2**32
    bits = np.unpackbits(numbers.view(np.uint8), axis=1)
    return np.packbits(bits, axis=1, bitorder="little").view("<u4")


def even_dimensions(points: int) -> int:
    """How many dimensions this many `points` can fill. In further ones, features would move together."""
    return math.isqrt(points)


@kernel(nogil=True)
def sobol_points(
    directions: Directions, even: int, seed: int, purpose: int, scrambles: int, start: int, count: int
) -> Floats:
    """Some consecutive points of each scramble, as (dimensions, scrambles * count).

    Args:
        directions: The direction numbers of each dimension.
        even: How many of the first dimensions are Sobol's. The others hold independent numbers.
        seed: Decides the scrambles.
        purpose: The value of a Purpose, which decides them too.
        scrambles: How many there are.
        start: The number of the first point.
        count: The number of points.
    """
    uniforms = np.empty((len(directions), scrambles * count))
    changed_bit = np.zeros(count, np.uint8)  # between one point's Gray code and the next
    for i in range(count):
        while (start + i) >> changed_bit[i] & 1:
            changed_bit[i] += 1
    plain = np.empty(count, np.uint32)
    stream = _mix(uint64(seed << 2 | purpose))
    for dimension, numbers in enumerate(directions):
        point = 0
        for bit in range(32):
            point ^= numbers[bit] * ((start ^ start >> 1) >> bit & 1)
        for i in range(count):
            plain[i] = point
            point ^= numbers[changed_bit[i]]
        for scramble in range(scrambles):
            first = _mix(stream + uint64(dimension * SCRAMBLES + scramble))
            into = uniforms[dimension, scramble * count : (scramble + 1) * count]
            if dimension >= even:
                for i in range(count):
                    into[i] = (uint32(_mix(first + uint64(start + i))) + 0.5) * 2.0**-32
                continue
            second = _mix(first)
            keys = uint32(first), uint32(first >> uint64(32)), uint32(second), uint32(second >> uint64(32))
            for i in range(count):
                into[i] = (_reverse(_scramble(plain[i], keys)) + 0.5) * 2.0**-32
    return uniforms


@njit(inline="always")
def _mix(state: int) -> int:
    """One step of the SplitMix64 generator."""
    state += uint64(0x9E3779B97F4A7C15)
    state = (state ^ state >> uint64(30)) * uint64(0xBF58476D1CE4E5B9)
    state = (state ^ state >> uint64(27)) * uint64(0x94D049BB133111EB)
    return state ^ state >> uint64(31)


@njit(inline="always")
def _scramble(bits: int, keys: tuple[int, int, int, int]) -> int:
    """Every step is one-to-one and the first adds a uniform key, so each point is exactly uniform."""
    bits = uint32(bits + keys[0])
    bits = uint32(bits ^ bits * uint32(keys[1] << uint32(1)))
    bits = uint32(bits * uint32(keys[2] | uint32(1)) + keys[3])
    bits = uint32(bits ^ bits * uint32(0x9E3779B6))
    return uint32(bits ^ bits * uint32(0x85EBCA6A))


@njit(inline="always")
def _reverse(bits: int) -> int:
    bits = uint32(bits >> uint32(1) & uint32(0x55555555) | (bits & uint32(0x55555555)) << uint32(1))
    bits = uint32(bits >> uint32(2) & uint32(0x33333333) | (bits & uint32(0x33333333)) << uint32(2))
    bits = uint32(bits >> uint32(4) & uint32(0x0F0F0F0F) | (bits & uint32(0x0F0F0F0F)) << uint32(4))
    bits = uint32(bits >> uint32(8) & uint32(0x00FF00FF) | (bits & uint32(0x00FF00FF)) << uint32(8))
    return uint32(bits >> uint32(16) | bits << uint32(16))

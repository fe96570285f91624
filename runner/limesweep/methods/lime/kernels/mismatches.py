"""A row's weighted sums where every feature is an indicator, by counting bits.

Under each metric, a sample's weight then depends only on how many of its features differ from the row's.
So the samples are grouped by that count, and a group's sums, which serve all widths, need no weights.
Those of two features are whole numbers, counted 64 samples to a word.
"""

import numpy as np
from numpy.typing import NDArray

from limesweep.compiling import inner, kernel
from limesweep.methods.lime.kernels.moments import MASS, MASSES, SQUARES
from limesweep.records import Floats, Ints
from limesweep.vectors import (
    LANES,
    aligned_zeros,
    as_floats,
    count_bits,
    load,
    multiply_add,
    nonzero,
    padded,
    repeat,
    store,
    total,
    where,
)

Words = NDArray[np.uint64]

_BITS = 64  # in a word, and so also the samples in a block
_u = np.uint64  # an unsigned index is not tested for counting from the end


@kernel(nogil=True)
def pack_codes(codes: Floats, n_digits: int) -> Words:
    """The samples as (words × binary digits, samples), where a word has a bit for each feature.

    Args:
        codes: (features, samples) Whole numbers.
        n_digits: The binary digits of the largest.
    """
    n_features, n_samples = codes.shape
    digits = np.zeros(((n_features + _BITS - 1) // _BITS * n_digits, padded(n_samples)), np.uint64)
    for feature in range(n_features):
        for digit in range(n_digits):
            source, target = codes[feature], digits[feature // _BITS * n_digits + digit]
            for i in range(n_samples):
                target[i] |= _u(np.int32(source[i]) >> digit & 1) << _u(feature % _BITS)
    return digits


@kernel(nogil=True, error_model="numpy")
def counted_sums(
    digits: Words,
    outputs: Floats,
    row_codes: Floats,
    row_outputs: Floats,
    labels: Ints,
    weights: Floats,
) -> Floats:
    """The sums that `moments.weighted_sums` gives, in the same layout.

    Args:
        digits: The neighbours, from `pack_codes`.
        outputs: (classes, samples) The model's outputs for them.
        row_codes: (rows, features) The rows.
        row_outputs: (rows,) The rows' own outputs.
        labels: (rows,) The class that is explained.
        weights: (widths, features + 1) A sample's weight, by its count of mismatches.
    """
    n_rows, n_features = row_codes.shape
    n_samples, n_widths = outputs.shape[1], len(weights)
    n_words, size = (n_features + _BITS - 1) // _BITS, padded(n_features + 1)
    sums = aligned_zeros(n_widths * n_rows * (size + 2), size).reshape(n_widths, n_rows, size + 2, size)
    most_groups = min(n_features + 1, n_samples)
    most_blocks = n_samples // _BITS + most_groups
    # By sample: its mismatches, and then their count; and its place in the blocks.
    masks = aligned_zeros(n_words + 1, digits.shape[1]).view(np.uint64)
    places = np.empty(n_samples, np.uint32)
    # By place: the mismatches again, and how far the output is from the row's.
    placed = aligned_zeros(n_words, most_blocks * _BITS).view(np.uint64)
    changes = aligned_zeros(1, most_blocks * _BITS)
    # By block: the next in its chain; and, in order of group, a word for each feature.
    next_block, bits = np.empty(most_blocks, np.int64), aligned_zeros(most_blocks, size).view(np.uint64)
    # By count: the start of its chain of blocks, and the first free place.
    first_block, ends = np.empty(n_features + 1, np.int64), np.empty(n_features + 1, np.uint32)
    # By group: its lines of `bits`, its weights, its number of samples and its sums.
    stops, group_weights = np.zeros(most_groups + 1, np.int64), np.empty((n_widths, most_groups))
    members, singles = np.empty(most_groups), aligned_zeros(most_groups, 2 * size)
    tile, lanes = aligned_zeros(most_groups, 4 * LANES), aligned_zeros(n_features + 2, LANES)

    for row in range(n_rows):
        _mark_mismatches(digits, row_codes[row], masks)
        _assign_places(masks[n_words], places, first_block, next_block, ends)
        for word in range(n_words):
            source, target = masks[word], placed[word]
            for i in range(n_samples):
                target[places[i]] = source[i]
        values, own, moved = outputs[labels[row]], row_outputs[row], changes[0]
        for i in range(n_samples):
            moved[places[i]] = values[i] - own

        n_groups = np.int64(0)
        for count in range(n_features + 1):
            if first_block[count] >= 0:
                end, start = np.int64(ends[count]), stops[n_groups]
                unused = -end % _BITS
                placed[:, end : end + unused], moved[end : end + unused] = 0, 0.0
                stop = _transpose(placed, changes, first_block[count], next_block, bits, start, lanes)
                _sum_singles(bits, start, stop, lanes, singles, n_groups)
                stops[n_groups + 1], members[n_groups] = stop, (stop - start) * _BITS - unused
                for slot in range(n_widths):
                    group_weights[slot, n_groups] = weights[slot, count]
                n_groups += 1

        for top in range(0, n_features, 4):
            for left in range(top // LANES * LANES, n_features, LANES):
                _count_pairs(bits, stops, n_groups, top, left, tile)
                for slot in range(n_widths):
                    _weigh_pairs(tile, group_weights, slot, n_groups, sums[slot, row], top, left)
        for slot in range(n_widths):
            _weigh_singles(singles, members, group_weights[slot, :n_groups], n_features, sums[slot, row])
    return sums


@inner(allocates=True)
def _mark_mismatches(digits: Words, codes: Floats, masks: Words) -> None:
    """Fill `masks` with a bit for each feature unlike the row's, and its last line with their count."""
    n_words = len(masks) - 1
    n_digits = len(digits) // n_words
    own = np.zeros(n_digits, np.uint64)
    for word in range(n_words):
        own[:] = 0
        unseen = _u(0)  # codes that are too long to be any sample's
        for bit in range(min(_BITS, len(codes) - word * _BITS)):
            code = np.int64(codes[word * _BITS + bit])
            unseen |= _u(code >> n_digits != 0) << _u(bit)
            for digit in range(n_digits):
                own[digit] |= _u(code >> digit & 1) << _u(bit)
        for i in range(0, digits.shape[1], LANES):
            mask = repeat(unseen)
            for digit in range(n_digits):
                mask = mask | (load(digits, word * n_digits + digit, i) ^ repeat(own[digit]))
            store(masks, word, i, mask)
            earlier = load(masks, n_words, i) if word else repeat(_u(0))
            store(masks, n_words, i, earlier + count_bits(mask))


@inner()
def _assign_places(
    counts: Words, places: NDArray[np.uint32], first_block: Ints, next_block: Ints, ends: NDArray[np.uint32]
) -> None:
    """Put samples of one count into the same blocks. Each count's blocks form a chain that ends with -1."""
    first_block[:], ends[:], n_blocks = -1, 0, 0
    for i in range(len(places)):
        count = counts[i]
        place = _u(ends[count])
        if place % _u(_BITS) == 0:
            next_block[n_blocks], first_block[count] = first_block[count], n_blocks
            place, n_blocks = _u(n_blocks * _BITS), n_blocks + 1
        places[i], ends[count] = place, place + _u(1)


@inner()
def _transpose(
    masks: Words, changes: Floats, block: int, next_block: Ints, bits: Words, line: int, lanes: Floats
) -> int:
    """Make a line of `bits` of each block in a chain. Returns the next free line.

    `lanes` gets the sums of the changes where each feature mismatches, of all, and of their squares.
    """
    n_features, as_bytes = len(lanes) - 2, bits.view(np.uint8)
    for feature in range(n_features):
        store(lanes, feature, 0, repeat(0.0))
    change = square = repeat(0.0)
    while block >= 0:
        for feature in range(n_features):
            bit, added = repeat(_u(1) << _u(feature % _BITS)), load(lanes, feature, 0)
            for part in range(_BITS // LANES):
                marked = nonzero(load(masks, feature // _BITS, block * _BITS + part * LANES) & bit)
                as_bytes[_u(line), _u(feature * 8 + part)] = marked
                added = where(marked, added + load(changes, 0, block * _BITS + part * LANES), added)
            store(lanes, feature, 0, added)
        for part in range(_BITS // LANES):
            some = load(changes, 0, block * _BITS + part * LANES)
            change, square = change + some, multiply_add(some, some, square)
        block, line = next_block[block], line + 1
    store(lanes, n_features, 0, change)
    store(lanes, n_features + 1, 0, square)
    return line


@inner()
def _sum_singles(bits: Words, start: int, stop: int, lanes: Floats, singles: Floats, group: int) -> None:
    """A group's sum of each column, and then of each column times the output's. A mismatch is -1."""
    n_features, size = len(lanes) - 2, bits.shape[1]
    for left in range(0, size, LANES):
        ones = repeat(_u(0))
        for line in range(start, stop):
            ones = ones + count_bits(load(bits, line, left))
        store(singles, group, left, repeat(0.0) - as_floats(ones))
    for feature in range(n_features):
        singles[group, size + feature] = -total(load(lanes, feature, 0))
    singles[group, n_features] = total(load(lanes, n_features, 0))
    singles[group, size + n_features] = total(load(lanes, n_features + 1, 0))


@inner()
def _weigh_singles(singles: Floats, members: Floats, weights: Floats, n_features: int, sums: Floats) -> None:
    """Write all sums but those of two features, from the groups' sums and weights."""
    size = sums.shape[1]
    for left in range(0, size, LANES):
        alone = with_output = repeat(0.0)
        for group, weight in enumerate(weights):
            alone = multiply_add(repeat(weight), load(singles, group, left), alone)
            with_output = multiply_add(repeat(weight), load(singles, group, size + left), with_output)
        store(sums, size, left, alone)
        store(sums, size + 1, left, with_output)  # on its way to the output's column
    for feature in range(n_features + 1):
        sums[feature, n_features] = sums[size + 1, feature]
    mass = squares = 0.0
    for group, weight in enumerate(weights):
        mass, squares = mass + members[group] * weight, squares + members[group] * weight * weight
    sums[MASSES, MASS], sums[MASSES, SQUARES] = mass, squares


@inner()
def _count_pairs(bits: Words, stops: Ints, n_groups: int, top: int, left: int, tile: Floats) -> None:
    """In each group, how many samples mismatch in both features, for 4 × 8 pairs."""
    for group in range(n_groups):
        s0 = s1 = s2 = s3 = repeat(_u(0))
        for block in range(stops[group], stops[group + 1]):
            others = load(bits, block, left)
            s0 = s0 + count_bits(others & repeat(bits[_u(block), _u(top)]))
            s1 = s1 + count_bits(others & repeat(bits[_u(block), _u(top + 1)]))
            s2 = s2 + count_bits(others & repeat(bits[_u(block), _u(top + 2)]))
            s3 = s3 + count_bits(others & repeat(bits[_u(block), _u(top + 3)]))
        store(tile, group, 0, as_floats(s0))
        store(tile, group, LANES, as_floats(s1))
        store(tile, group, 2 * LANES, as_floats(s2))
        store(tile, group, 3 * LANES, as_floats(s3))


@inner()
def _weigh_pairs(
    tile: Floats, weights: Floats, slot: int, n_groups: int, sums: Floats, top: int, left: int
) -> None:
    """Write the sums of 4 × 8 pairs of features, from the groups' counts and weights."""
    s0 = s1 = s2 = s3 = repeat(0.0)
    for group in range(n_groups):
        weight = repeat(weights[_u(slot), _u(group)])
        s0 = multiply_add(weight, load(tile, group, 0), s0)
        s1 = multiply_add(weight, load(tile, group, LANES), s1)
        s2 = multiply_add(weight, load(tile, group, 2 * LANES), s2)
        s3 = multiply_add(weight, load(tile, group, 3 * LANES), s3)
    store(sums, top, left, s0)
    store(sums, top + 1, left, s1)
    store(sums, top + 2, left, s2)
    store(sums, top + 3, left, s3)

# Operations on bitsets. A bitset is padded with zeros to a multiple of BLOCK_WORDS words.
# `word_count` is its length with the padding, and `used_words` is its length without.

# With `unsigned long`, C would have to assume that storing a word_t may change any intp_t.
ctypedef unsigned long long word_t
ctypedef Py_ssize_t intp_t

cdef extern from "simd.h" nogil:
    # Declared as an integer so that Cython emits the operators, which C applies to each lane.
    ctypedef word_t vector_t
    enum: LANES
    const vector_t ZERO
    vector_t count_lane_bits(vector_t)
    int64_t sum_lanes(vector_t)
    unsigned find_nonzero_lanes(vector_t)
    intp_t popcount(word_t)
    int find_lowest_bit(word_t)
    int find_highest_bit(word_t)
    int select_in_word(word_t, int)
    word_t multiply_high(word_t, word_t)
    word_t extract_column(const int32_t*, int)
    intp_t count_if(bint)
    void prefetch(const void*)
    void gather_words(const word_t*, intp_t, word_t*, intp_t, intp_t, bint)
    void store_short_block(word_t*, word_t, word_t)
    void finish_stores()

cdef enum:
    # The step of a `range` repeats these as a literal, which Cython requires.
    BLOCK_WORDS = 8
    BLOCK_BITS = 512


cdef inline intp_t count_padded_words(intp_t bit_count) noexcept nogil:
    """Return the `word_count` of a bitset of `bit_count` bits, which is at least one block."""
    return BLOCK_WORDS * max(1, (bit_count + BLOCK_BITS - 1) // BLOCK_BITS)


cdef inline intp_t round_up(intp_t value, intp_t power_of_two) noexcept nogil:
    """Return the smallest multiple of `power_of_two` that is at least `value`."""
    return (value + power_of_two - 1) & -power_of_two


cdef inline intp_t count_vectors(intp_t word_count) noexcept nogil:
    """Return the number of complete SIMD vectors in `word_count` words."""
    return <size_t>word_count // <size_t>LANES


cdef inline vector_t* as_vectors(const word_t* bitset) noexcept nogil:
    """Return `bitset` as an array of SIMD vectors."""
    return <vector_t*>bitset


cdef inline const word_t* select_row(
    bint condition, const word_t* a, const word_t* b
) noexcept nogil:
    """Return `a` if `condition` holds, or else `b`, without a branch."""
    return <const word_t*>(<intp_t>b ^ ((<intp_t>a ^ <intp_t>b) & -count_if(condition)))


cdef inline bint test_bit(const word_t* bitset, intp_t index) noexcept nogil:
    return bitset[index >> 6] >> (index & 63) & 1


cdef inline void set_bit(word_t* bitset, intp_t index) noexcept nogil:
    bitset[index >> 6] |= (<word_t>1) << (index & 63)


cdef inline void clear_bit(word_t* bitset, intp_t index) noexcept nogil:
    bitset[index >> 6] &= ~((<word_t>1) << (index & 63))


cdef inline void set_bit_range(word_t* bitset, intp_t start, intp_t stop) noexcept nogil:
    """Set the bits from index `start` to before `stop`."""
    cdef intp_t width
    while start < stop:
        width = min(stop - start, 64 - (start & 63))
        bitset[start >> 6] |= ~(<word_t>0) >> (64 - width) << (start & 63)
        start += width


cdef inline void prefetch_bitset(const word_t* bitset, intp_t word_count) noexcept nogil:
    """Start loading `bitset` into the cache."""
    cdef intp_t w
    for w in range(0, word_count, 8):
        prefetch(bitset + w)


cdef inline void clear_bitset(word_t* out, intp_t word_count) noexcept nogil:
    cdef intp_t v
    for v in range(count_vectors(word_count)):
        as_vectors(out)[v] = ZERO


cdef inline void fill_bitset(word_t* out, intp_t word_count, intp_t bit_count) noexcept nogil:
    """Set the first `bit_count` bits of `out`, and clear the others."""
    clear_bitset(out, word_count)
    set_bit_range(out, 0, bit_count)


cdef inline void copy_bitset(word_t* out, const word_t* source, intp_t word_count) noexcept nogil:
    cdef intp_t v
    for v in range(count_vectors(word_count)):
        as_vectors(out)[v] = as_vectors(source)[v]


cdef inline void or_bitsets(
    word_t* out, const word_t* a, const word_t* b, intp_t word_count
) noexcept nogil:
    """Set `out` to a | b."""
    cdef intp_t v
    for v in range(count_vectors(word_count)):
        as_vectors(out)[v] = as_vectors(a)[v] | as_vectors(b)[v]


cdef inline void or_assign(word_t* out, const word_t* a, intp_t word_count) noexcept nogil:
    """Set `out` to out | a."""
    or_bitsets(out, out, a, word_count)


cdef inline bint and_bitsets(
    word_t* out, const word_t* a, const word_t* b, intp_t word_count
) noexcept nogil:
    """Set `out` to a & b, and return whether it has any bit."""
    cdef intp_t v
    cdef vector_t any_bits = ZERO, bits
    for v in range(count_vectors(word_count)):
        bits = as_vectors(a)[v] & as_vectors(b)[v]
        as_vectors(out)[v] = bits
        any_bits |= bits
    return find_nonzero_lanes(any_bits) != 0


cdef inline bint subtract_bitsets(
    word_t* out, const word_t* a, const word_t* b, intp_t word_count
) noexcept nogil:
    """Set `out` to a & ~b, and return whether it has any bit."""
    cdef intp_t v
    cdef vector_t any_bits = ZERO, bits
    for v in range(count_vectors(word_count)):
        bits = as_vectors(a)[v] & ~as_vectors(b)[v]
        as_vectors(out)[v] = bits
        any_bits |= bits
    return find_nonzero_lanes(any_bits) != 0


cdef inline bint has_common_bit(const word_t* a, const word_t* b, intp_t word_count) noexcept nogil:
    cdef intp_t v
    for v in range(count_vectors(word_count)):
        if find_nonzero_lanes(as_vectors(a)[v] & as_vectors(b)[v]):
            return True
    return False


cdef inline bint is_nonempty(const word_t* bitset, intp_t word_count) noexcept nogil:
    cdef intp_t v
    cdef vector_t any_bits = ZERO
    for v in range(count_vectors(word_count)):
        any_bits |= as_vectors(bitset)[v]
    return find_nonzero_lanes(any_bits) != 0


cdef inline bint is_subset(const word_t* a, const word_t* b, intp_t word_count) noexcept nogil:
    """Return whether every bit of `a` is in `b`."""
    cdef intp_t v
    for v in range(count_vectors(word_count)):
        if find_nonzero_lanes(as_vectors(a)[v] & ~as_vectors(b)[v]):
            return False
    return True


cdef inline vector_t count_common_by_lane(
    const word_t* a, const word_t* b, intp_t word_count
) noexcept nogil:
    """Return a vector whose lanes sum to the number of bits of a & b."""
    cdef intp_t v
    cdef vector_t counts = ZERO
    for v in range(count_vectors(word_count)):
        counts += count_lane_bits(as_vectors(a)[v] & as_vectors(b)[v])
    return counts


cdef inline intp_t count_common_bits(
    const word_t* a, const word_t* b, intp_t word_count
) noexcept nogil:
    return sum_lanes(count_common_by_lane(a, b, word_count))


cdef inline intp_t count_bits(const word_t* bitset, intp_t word_count) noexcept nogil:
    return count_common_bits(bitset, bitset, word_count)


# The `unpadded` functions use scalar instructions for short bitsets, for their lower latency.

cdef inline bint subtract_unpadded(
    word_t* out, const word_t* a, const word_t* b, intp_t used_words
) noexcept nogil:
    """Set `out` to a & ~b, and return whether it has any bit."""
    if used_words > 2:
        return subtract_bitsets(out, a, b, round_up(used_words, BLOCK_WORDS))
    out[0], out[1] = a[0] & ~b[0], a[1] & ~b[1]
    return out[0] | out[1] != 0


cdef inline void or_unpadded(word_t* out, const word_t* a, intp_t used_words) noexcept nogil:
    """Set `out` to out | a."""
    if used_words > 2:
        or_assign(out, a, round_up(used_words, BLOCK_WORDS))
    else:
        out[0], out[1] = out[0] | a[0], out[1] | a[1]


cdef inline intp_t count_common_unpadded(
    const word_t* a, const word_t* b, intp_t used_words
) noexcept nogil:
    """Return the number of bits of a & b."""
    if used_words > 4:
        return count_common_bits(a, b, round_up(used_words, BLOCK_WORDS))
    cdef intp_t w, count = 0
    for w in range(4):
        count += popcount(a[w] & b[w])
    return count


cdef inline intp_t select_in_words(
    const word_t* a, const word_t* b, intp_t used_words, intp_t rank
) noexcept nogil:
    """Return the index of the bit of a & b with this `rank`, in at most one block.

    There is no branch on the rank, which is usually random.
    """
    cdef intp_t w, count, skip_mask, running_count = 0, skipped_count = 0, word_index = 0
    for w in range(used_words - 1):
        count = popcount(a[w] & b[w])
        running_count += count
        skip_mask = (running_count - rank - 1) >> 63
        word_index -= skip_mask
        skipped_count += count & skip_mask
    return 64 * word_index + select_in_word(a[word_index] & b[word_index], rank - skipped_count)


cdef inline intp_t select_common_bit(
    const word_t* a, const word_t* b, intp_t used_words, intp_t rank
) noexcept nogil:
    """Return the index of the bit of a & b with this `rank`, which must exist."""
    cdef intp_t count, offset = 0
    if used_words <= 2:
        return select_in_words(a, b, 2, rank)
    if used_words <= 4:
        return select_in_words(a, b, 4, rank)
    while offset + BLOCK_WORDS < used_words:
        count = count_common_bits(a + offset, b + offset, BLOCK_WORDS)
        if count > rank:
            break
        offset, rank = offset + BLOCK_WORDS, rank - count
    return 64 * offset + select_in_words(a + offset, b + offset, BLOCK_WORDS, rank)


cdef inline intp_t find_first_bit(
    const word_t* bitset, intp_t word_count, intp_t start
) noexcept nogil:
    """Return the index of the first set bit from index `start` on, or -1."""
    cdef intp_t w = start >> 6
    cdef word_t bits
    if w >= word_count:
        return -1
    bits = bitset[w] >> (start & 63) << (start & 63)
    while not bits:
        w += 1
        if w == word_count:
            return -1
        bits = bitset[w]
    return 64 * w + find_lowest_bit(bits)


cdef inline intp_t pop_next_bit(word_t* bitset, intp_t word_count, intp_t previous) noexcept nogil:
    """Clear the first set bit cyclically after index `previous`, and return its index or -1."""
    cdef intp_t index = find_first_bit(bitset, word_count, previous + 1)
    if index < 0:
        index = find_first_bit(bitset, word_count, 0)
    if index >= 0:
        clear_bit(bitset, index)
    return index


cdef inline int32_t* list_word_bits(word_t bits, intp_t word_index, int32_t* out) noexcept nogil:
    """Write the indices of the `bits` of one word of a bitset, and return the end of the list.

    To save a branch for each bit, up to four items past that end are overwritten. So `out` must
    point into an IntBuffer, whose padding has room for them.
    """
    cdef intp_t i
    cdef int32_t* end = out + popcount(bits)
    while True:
        for i in range(4):
            out[i] = 64 * word_index + find_lowest_bit(bits | <word_t>1 << 63)
            bits &= bits - 1
        out += 4
        if not bits:
            return end


cdef inline word_t find_nonzero_words(const word_t* bitset, intp_t word_count) noexcept nogil:
    """Return a bit for each of up to 64 words that is not zero."""
    cdef intp_t v
    cdef word_t nonzero_words = 0
    for v in range(count_vectors(word_count)):
        nonzero_words |= <word_t>find_nonzero_lanes(as_vectors(bitset)[v]) << v * LANES
    return nonzero_words


cdef inline intp_t list_set_bits(
    const word_t* bitset, intp_t word_count, int32_t* out
) noexcept nogil:
    """Write the indices of the set bits in ascending order, and return their number.

    `out` must point into an IntBuffer, as for `list_word_bits`.
    """
    cdef intp_t offset, w
    cdef word_t nonzero_words
    cdef int32_t* end = out
    for offset in range(0, word_count, 64):
        nonzero_words = find_nonzero_words(bitset + offset, min(64, word_count - offset))
        while nonzero_words:
            w = offset + find_lowest_bit(nonzero_words)
            nonzero_words &= nonzero_words - 1
            end = list_word_bits(bitset[w], w, end)
    return end - out

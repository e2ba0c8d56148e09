# aml_ref.draws. A stream is one word of SplitMix64 state, which can skip ahead in constant time.

cdef enum:
    CACHED_ITEM_COUNT = 1 << 14  # a shuffle of more items prefetches them


cdef inline word_t advance_state(word_t state, intp_t draw_count) noexcept nogil:
    """Return the state of a stream after `draw_count` more draws."""
    return state + draw_count * <word_t>0x9E3779B97F4A7C15


cdef inline word_t mix_state(word_t state) noexcept nogil:
    """Return the random word that SplitMix64 outputs for `state`."""
    state = (state ^ state >> 30) * <word_t>0xBF58476D1CE4E5B9
    state = (state ^ state >> 27) * <word_t>0x94D049BB133111EB
    return state ^ state >> 31


cdef inline word_t make_stream(word_t seed, word_t work, word_t stream_index) noexcept nogil:
    """Return the initial state of `aml_ref.draws.Stream(seed, work, stream_index)`."""
    return mix_state(advance_state(mix_state(advance_state(seed, 1)) ^ work, 1)) ^ stream_index


cdef inline intp_t draw_below(word_t* stream, intp_t limit) noexcept nogil:
    """Return a random integer from 0 to before `limit`."""
    stream[0] = advance_state(stream[0], 1)
    return multiply_high(mix_state(stream[0]), limit)


cdef inline intp_t draw_in_words(
    word_t* stream, const word_t* a, const word_t* b, intp_t used_words
) noexcept nogil:
    """Return the index of a random bit of a & b, or -1, for at most 12 `used_words`."""
    cdef intp_t w, rank, skip_mask, word_index = 0, skipped_count = 0
    cdef intp_t[13] running_counts
    running_counts[0] = 0
    for w in range(used_words):
        running_counts[w + 1] = running_counts[w] + popcount(a[w] & b[w])
    if not running_counts[used_words]:
        return -1
    rank = draw_below(stream, running_counts[used_words])
    for w in range(1, used_words):
        skip_mask = (running_counts[w] - rank - 1) >> 63
        word_index -= skip_mask
        skipped_count += (running_counts[w] - running_counts[w - 1]) & skip_mask
    return 64 * word_index + select_in_word(a[word_index] & b[word_index], rank - skipped_count)


cdef inline word_t count_four_blocks(
    const word_t* a, const word_t* b, intp_t block_count
) noexcept nogil:
    """Return the running count of the bits of a & b after each of four blocks, in 16 bits each."""
    cdef intp_t i
    cdef vector_t counts = ZERO
    for i in range(4):
        if i < block_count:
            counts += count_common_by_lane(a, b, BLOCK_WORDS) << 16 * i
            a, b = a + BLOCK_WORDS, b + BLOCK_WORDS
    return sum_lanes(counts) * <word_t>0x0001000100010001


cdef inline intp_t draw_in_blocks(
    word_t* stream, const word_t* a, const word_t* b, intp_t block_count
) noexcept nogil:
    """Return the index of a random bit of a & b, or -1, for any `block_count`."""
    cdef word_t ones = 0x0001000100010001, counts, later_counts = 0
    cdef intp_t rank, total, later_mask, block, word_count = block_count * BLOCK_WORDS
    if block_count > 8:
        total = count_common_bits(a, b, word_count)
        return select_common_bit(a, b, word_count, draw_below(stream, total)) if total else -1
    counts = count_four_blocks(a, b, block_count)
    if block_count > 4:
        later_counts = count_four_blocks(a + 4 * BLOCK_WORDS, b + 4 * BLOCK_WORDS, block_count - 4)
    total = (counts >> 48) + (later_counts >> 48)
    if not total:
        return -1
    rank = draw_below(stream, total)
    later_mask = (<intp_t>(counts >> 48) - rank - 1) >> 63
    rank -= <intp_t>(counts >> 48) & later_mask
    counts ^= (counts ^ later_counts) & later_mask
    # The top bit of a field stays set where the running count is at most `rank`.
    block = popcount(((rank | 0x8000) * ones - counts) & ones << 15)
    rank -= <intp_t>(counts << 16 >> 16 * block & 0xFFFF)
    cdef intp_t offset = (block + (4 & later_mask)) * BLOCK_WORDS
    return 64 * offset + select_in_words(a + offset, b + offset, BLOCK_WORDS, rank)


cdef inline intp_t draw_in_long_bitset(
    word_t* stream, const word_t* a, const word_t* b, intp_t used_words
) noexcept nogil:
    """Return the index of a random bit of a & b, or -1, for more than four `used_words`."""
    if used_words <= 8:
        return draw_in_words(stream, a, b, 8)
    if used_words <= 12:
        return draw_in_words(stream, a, b, 12)
    return draw_in_blocks(stream, a, b, (used_words + BLOCK_WORDS - 1) >> 3)


cdef inline intp_t draw_common_bit(
    word_t* stream, const word_t* a, const word_t* b, intp_t used_words
) noexcept nogil:
    """Return the index of a random bit of a & b. If there is none, return -1 without a draw."""
    # With a constant length, each case compiles to code without a loop.
    if used_words <= 1:
        return draw_in_words(stream, a, b, 1)
    if used_words <= 2:
        return draw_in_words(stream, a, b, 2)
    if used_words <= 4:
        return draw_in_words(stream, a, b, 4)
    return draw_in_long_bitset(stream, a, b, used_words)


cdef inline void shuffle_items(
    word_t* stream, int32_t* items, intp_t item_count, intp_t swap_count
) noexcept nogil:
    """Run the first `swap_count` steps of a Fisher-Yates shuffle of `items`."""
    cdef intp_t i, start, chunk_size
    cdef word_t bits, limit, state = stream[0]
    cdef word_t[64] targets
    for start in range(0, swap_count, 64):
        chunk_size = min(64, swap_count - start)
        # This is `draw_below` in 32-bit halves, which SIMD instructions can multiply.
        for i in range(chunk_size):
            state = advance_state(state, 1)
            bits, limit = mix_state(state), <uint32_t>(item_count - start - i)
            targets[i] = i + ((bits >> 32) * limit + (<uint32_t>bits * limit >> 32) >> 32)
        if item_count > CACHED_ITEM_COUNT:
            for i in range(chunk_size):
                prefetch(items + targets[i])
        for i in range(chunk_size):
            items[i], items[targets[i]] = items[targets[i]], items[i]
        items += chunk_size
    stream[0] = state

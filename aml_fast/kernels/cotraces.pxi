# Operations on co-traces and draws among atoms, for the Master. A function that takes a `Width`
# is compiled twice, and ignores `word_count` where it is Narrow.

cdef enum:
    NARROW_WORDS = 2  # co-traces of up to this length use scalar instructions

# Two types without values, which select a specialization of a function at compile time.
cdef struct Narrow:
    char unused

cdef struct Wide:
    char unused

ctypedef fused Width:
    Narrow
    Wide


cdef inline intp_t count_used_words(Width* width, Master self) noexcept nogil:
    """Return the length of a co-trace without its padding."""
    return NARROW_WORDS if Width is Narrow else self.cotraces.used_words


cdef inline intp_t count_cotrace_words(Width* width, Master self) noexcept nogil:
    """Return the length of a co-trace rounded up to whole vectors, if it is Wide."""
    return NARROW_WORDS if Width is Narrow else (self.cotraces.used_words + LANES - 1) & -LANES


cdef inline bint subtract_cotraces(
    Width* width, word_t* out, const word_t* a, const word_t* b, intp_t word_count
) noexcept nogil:
    """Set `out` to a & ~b, and return whether any bit is left."""
    if Width is Wide:
        return subtract_bitsets(out, a, b, word_count)
    else:
        out[0], out[1] = a[0] & ~b[0], a[1] & ~b[1]
        return out[0] | out[1] != 0


cdef inline bint copy_cotrace(
    Width* width, word_t* out, const word_t* cotrace, intp_t word_count
) noexcept nogil:
    """Copy `cotrace` to `out`, and return whether it has any bit."""
    if Width is Wide:
        return and_bitsets(out, cotrace, cotrace, word_count)
    else:
        out[0], out[1] = cotrace[0], cotrace[1]
        return out[0] | out[1] != 0


cdef inline intp_t draw_indicator(
    Width* width, Master self, const word_t* cotrace, word_t* stream
) noexcept nogil:
    """Return a random indicator of `cotrace`, which is not empty."""
    cdef intp_t total, chunk_count = (self.cotraces.used_words + 3) >> 2
    cdef int32_t* counts = self.running_counts.data
    if Width is Narrow:
        return draw_in_words(stream, cotrace, cotrace, NARROW_WORDS)
    else:
        counts[0] = 0
        total = count_chunks(cotrace, cotrace, chunk_count, counts)
        return select_bit(cotrace, cotrace, chunk_count, counts, draw_below(stream, total))


cdef inline intp_t count_chunks(
    const word_t* a, const word_t* b, intp_t chunk_count, int32_t* counts
) noexcept nogil:
    """Count the bits of a & b in chunks of four words, and return the total.

    `counts[0]` is the count to start from, and `counts[i]` becomes the count before chunk i.
    """
    cdef intp_t chunk, w, total = counts[0]
    for chunk in range(chunk_count):
        for w in range(4):
            total += popcount(a[4 * chunk + w] & b[4 * chunk + w])
        counts[chunk + 1] = total
    return total


cdef inline intp_t select_bit(
    const word_t* a, const word_t* b, intp_t chunk_count, const int32_t* counts, intp_t rank
) noexcept nogil:
    """Return the index of the bit of a & b that has this `rank`, after `count_chunks`."""
    cdef intp_t i, chunk = 0
    # Without a branch, since the rank is random.
    for i in range(1, chunk_count):
        chunk += count_if(counts[i] <= rank)
    return 256 * chunk + select_in_words(a + 4 * chunk, b + 4 * chunk, 4, rank - counts[chunk])

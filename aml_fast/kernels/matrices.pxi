# Bit matrices: transposition, finding equal rows, and views of NumPy arrays.

cdef enum:
    TILE_WORDS = 8 * 512  # a *tile* has one block from each of 512 rows
    STRIP_WORDS = 8 * 64  # a *strip* has one block from each of 64 rows
    MIN_STREAMED_WORDS = 1 << 19  # a larger matrix has left the cache before it is read
    NO_ROW = -1


cdef inline void swap_bits(vector_t* low, vector_t* high, intp_t shift, word_t mask) noexcept nogil:
    """Exchange the bits of `low` outside `mask` with those of `high` in it, `shift` bits lower."""
    cdef vector_t a = low[0], b = high[0]
    low[0] = (a & mask) | (b << shift & ~mask)
    high[0] = (a >> shift & mask) | (b & ~mask)


cdef inline void transpose_eight_rows(
    word_t* rows, intp_t vector_count, intp_t step, word_t mask1, word_t mask2, word_t mask4
) noexcept nogil:
    """Run three of the six stages of a 64 x 64 transposition, on rows that are `step` apart."""
    cdef vector_t[8] bits
    cdef intp_t v, i
    for v in range(vector_count):
        for i in range(8):
            bits[i] = as_vectors(rows + i * step * BLOCK_WORDS)[v]
        for i in range(4):
            swap_bits(&bits[2 * i], &bits[2 * i + 1], step, mask1)
        for i in range(4):
            swap_bits(&bits[i + (i & 2)], &bits[i + (i & 2) + 2], 2 * step, mask2)
        for i in range(4):
            swap_bits(&bits[i], &bits[i + 4], 4 * step, mask4)
        for i in range(8):
            as_vectors(rows + i * step * BLOCK_WORDS)[v] = bits[i]


cdef void transpose_squares(word_t* tile, intp_t row_count, intp_t column_count) noexcept nogil:
    """Transpose in place each square of 64 x 64 bits in the first `row_count` rows of `tile`."""
    cdef intp_t i, strip, strip_count = (row_count + 63) >> 6
    cdef intp_t vector_count = count_vectors(((column_count + 63) >> 6) + LANES - 1)
    clear_bitset(tile + row_count * BLOCK_WORDS, (64 * strip_count - row_count) * BLOCK_WORDS)
    for i in range((row_count + 7) >> 3):
        transpose_eight_rows(
            tile + 8 * i * BLOCK_WORDS, vector_count, 1,
            0x5555555555555555, 0x3333333333333333, 0x0F0F0F0F0F0F0F0F,
        )
    for strip in range(strip_count):
        for i in range(8):
            transpose_eight_rows(
                tile + (64 * strip + i) * BLOCK_WORDS, vector_count, 8,
                0x00FF00FF00FF00FF, 0x0000FFFF0000FFFF, 0xFFFFFFFF,
            )


cdef void transpose_tile(
    word_t* tile,
    intp_t row_count,
    intp_t column_count,
    word_t* out,
    intp_t stride,
    intp_t total_words,
) noexcept nogil:
    """Write the first `column_count` columns of `tile` to `out` as blocks, `stride` words apart.

    `tile` is overwritten. `total_words` is the size of the matrix that `out` points into.
    """
    cdef intp_t i, w, block_count, strip_count = (row_count + 63) >> 6
    cdef const word_t* column
    cdef bint is_streamed = total_words > MIN_STREAMED_WORDS
    transpose_squares(tile, row_count, column_count)
    if 0 < strip_count <= 2:
        for w in range((column_count + 63) >> 6):
            for i in range(min(64, column_count - 64 * w)):
                column = tile + i * BLOCK_WORDS + w
                store_short_block(out, column[0], column[STRIP_WORDS] if strip_count == 2 else 0)
                out += stride
        return
    for i in range(min(64, column_count)):
        column, block_count = tile + i * BLOCK_WORDS, (column_count - i + 63) >> 6
        gather_words(column, strip_count, out + i * stride, 64 * stride, block_count, is_streamed)
    if is_streamed:
        finish_stores()


cdef struct Transposition:
    const word_t* source
    const int32_t* rows
    word_t* target
    intp_t source_stride, target_stride, row_count, column_count


cdef void transpose_row_block(void* context, intp_t block) noexcept nogil:
    """Transpose one `block` of 512 source rows of the Transposition `context`."""
    cdef Transposition job = (<Transposition*>context)[0]
    cdef word_t[TILE_WORDS + BLOCK_WORDS] buffer
    cdef word_t* tile = align_to_block(buffer)
    cdef const int32_t* rows = job.rows + block * BLOCK_BITS
    cdef const word_t* source
    cdef intp_t i, first_column, row_count = min(BLOCK_BITS, job.row_count - block * BLOCK_BITS)
    for first_column in range(0, job.column_count, 512):
        source = job.source + first_column // 64
        for i in range(row_count):
            copy_bitset(tile + i * BLOCK_WORDS, source + rows[i] * job.source_stride, BLOCK_WORDS)
        transpose_tile(
            tile,
            row_count,
            min(BLOCK_BITS, job.column_count - first_column),
            job.target + first_column * job.target_stride + block * BLOCK_WORDS,
            job.target_stride,
            job.target_stride * job.column_count,
        )


@cython.final
@cython.internal
@cython.no_gc
cdef class BitMatrix:
    """Rows of bitsets of equal length, in memory that it owns or in a view of an array."""
    cdef word_t* data
    cdef intp_t row_count
    cdef intp_t word_count, used_words  # the length of a row with and without its padding
    cdef intp_t capacity  # in words; 0 if the matrix owns no memory
    cdef ArrayView view  # the array that owns the memory, or None

    def __dealloc__(self):
        if self.capacity:
            free_allocation(self.data)

    cdef int assign_transpose(
        self,
        BitMatrix source,
        const int32_t* rows,
        intp_t row_count,
        intp_t column_count,
        intp_t thread_count=1,
    ) except -1 nogil:
        """Replace the contents by the first `column_count` columns of these `rows` of `source`."""
        self.reset_shape(column_count, row_count)
        return self.write_transpose(source, rows, row_count, thread_count)

    cdef int write_transpose(
        self, BitMatrix source, const int32_t* rows, intp_t row_count, intp_t thread_count
    ) except -1 nogil:
        """Write the columns of these `rows` of `source` to the first blocks of each row."""
        cdef Transposition job
        job.source, job.source_stride = source.data, source.word_count
        job.target, job.target_stride = self.data, self.word_count
        job.rows, job.row_count, job.column_count = rows, row_count, self.row_count
        cdef intp_t block_count = count_padded_words(row_count) // BLOCK_WORDS
        return run_tasks(transpose_row_block, &job, block_count, 20 * self.row_count, thread_count)

    cdef void transpose_strip(
        self, word_t* strip, const int32_t* rows, intp_t first_column
    ) noexcept nogil:
        """Transpose the block at `first_column` of 64 `rows`, for `get_strip_column`."""
        cdef intp_t i, offset = first_column // 64
        for i in range(64):
            copy_bitset(strip + i * BLOCK_WORDS, self.get_row(rows[i]) + offset, BLOCK_WORDS)
        transpose_squares(strip, 64, min(BLOCK_BITS, 64 * self.used_words - first_column))

    cdef inline word_t* get_row(self, intp_t row) noexcept nogil:
        return self.data + row * self.word_count

    cdef inline int resize_rows(self, intp_t row_count) except -1 nogil:
        """Set the number of rows. New rows are uninitialized, and `data` may move."""
        cdef intp_t row_bytes = 8 * self.word_count
        if row_count * self.word_count > self.capacity:
            self.capacity = grow_allocation(
                <void**>&self.data,
                8 * self.capacity,
                row_count * row_bytes,
                self.row_count * row_bytes,
            ) // 8
        self.row_count = row_count
        return 0

    cdef inline int reset_shape(self, intp_t row_count, intp_t bit_count) except -1 nogil:
        """Replace the contents by `row_count` uninitialized rows of `bit_count` bits."""
        self.row_count = 0
        self.word_count, self.used_words = count_padded_words(bit_count), (bit_count + 63) >> 6
        return self.resize_rows(row_count)

    cdef inline int reset_zeros(self, intp_t row_count, intp_t bit_count) except -1 nogil:
        """Replace the contents by `row_count` empty rows of `bit_count` bits."""
        self.reset_shape(row_count, bit_count)
        clear_bitset(self.data, row_count * self.word_count)
        return 0

    cdef inline int reset_full_row(self, intp_t bit_count) except -1 nogil:
        """Replace the contents by one row of `bit_count` set bits."""
        self.reset_shape(1, bit_count)
        fill_bitset(self.data, self.word_count, bit_count)
        return 0

    cdef inline void intersect_rows(
        self, word_t* out, const int32_t* rows, intp_t count
    ) noexcept nogil:
        """Set `out` to the intersection of the `rows`, of which there is at least one."""
        cdef intp_t v, i
        cdef vector_t bits
        for v in range(count_vectors(self.word_count)):
            bits = as_vectors(self.get_row(rows[0]))[v]
            for i in range(1, count if v * LANES < self.used_words else 0):
                bits &= as_vectors(self.get_row(rows[i]))[v]
            as_vectors(out)[v] = bits

    cdef inline void unite_rows(
        self, word_t* out, const int32_t* rows, intp_t count
    ) noexcept nogil:
        """Set `out` to the union of the `rows`."""
        if self.word_count == BLOCK_WORDS and count > 2:
            unite_blocks(out, self.data, BLOCK_WORDS, rows, count, NULL)
        else:
            unite_bitsets(out, self.data, self.word_count, rows, count, NULL)


cpdef allocate_bitsets(intp_t row_count, intp_t bit_count):
    """Return an array of `row_count` empty bitsets of `bit_count` bits, aligned to cache lines."""
    if min(row_count, bit_count) < 0 or max(row_count, bit_count) >= <intp_t>1 << 32:
        raise ValueError(f"row_count and bit_count must fit uint32, not {row_count}, {bit_count}")
    cdef intp_t word_count = count_padded_words(bit_count)
    check_bytes(sizeof(word_t) * row_count * word_count)
    buffer = np.zeros(row_count * word_count + BLOCK_WORDS, np.uint64)
    cdef ArrayView view = ArrayView(buffer, np.uint64, 1)
    cdef word_t* data = <word_t*>view.data
    cdef intp_t offset = align_to_block(data) - data
    return buffer[offset:offset + row_count * word_count].reshape(row_count, word_count)


cdef BitMatrix view_bitsets(array, intp_t bit_count):
    """Return a view of an `array` whose rows must be bitsets of `bit_count` bits."""
    cdef BitMatrix matrix = BitMatrix()
    cdef intp_t row, word_count = count_padded_words(bit_count)
    matrix.view = ArrayView(array, np.uint64, 2)
    if matrix.view.column_count != word_count:
        raise ValueError(f"a bitset must have {word_count} words, not {matrix.view.column_count}")
    matrix.data, matrix.row_count = <word_t*>matrix.view.data, matrix.view.row_count
    matrix.word_count, matrix.used_words = word_count, (bit_count + 63) >> 6
    for row in range(matrix.row_count):
        if find_first_bit(matrix.get_row(row), word_count, bit_count) >= 0:
            raise ValueError(f"the padding of bitset {row} must be zero from bit {bit_count} on")
    return matrix


cdef inline word_t hash_bitset(const word_t* bitset, intp_t word_count) noexcept nogil:
    cdef intp_t i
    cdef vector_t state = ZERO
    cdef word_t[BLOCK_WORDS] lanes
    cdef word_t hash_value = 0
    for i in range(count_vectors(word_count)):
        state = (state ^ as_vectors(bitset)[i]) * <word_t>0x9E3779B97F4A7C15
        state ^= state >> 29
    as_vectors(lanes)[0] = state
    for i in range(LANES):
        hash_value = (hash_value ^ lanes[i]) * <word_t>0xBF58476D1CE4E5B9
        hash_value ^= hash_value >> 32
    return hash_value


@cython.final
@cython.internal
@cython.no_gc
cdef class RowHashSet:
    """A hash set of the distinct rows of one BitMatrix, with linear probing."""
    cdef IntBuffer slots

    def __cinit__(self):
        self.slots = IntBuffer()

    cdef int reset_capacity(self, intp_t max_row_count) except -1 nogil:
        """Remove all rows, and allocate slots for up to `max_row_count`."""
        cdef intp_t slot_count = 8
        while slot_count < 2 * max_row_count:
            slot_count *= 2
        return self.slots.assign_repeated(slot_count, NO_ROW)

    cdef intp_t find_or_add(self, BitMatrix matrix, intp_t row) noexcept nogil:
        """Return the index of the row in the set that equals `row`, which is added if none does."""
        cdef const word_t* bitset = matrix.get_row(row)
        cdef intp_t mask = self.slots.count - 1, row_bytes = sizeof(word_t) * matrix.word_count
        cdef intp_t slot = hash_bitset(bitset, matrix.word_count) & mask
        while self.slots.data[slot] != NO_ROW:
            if not memcmp(matrix.get_row(self.slots.data[slot]), bitset, row_bytes):
                return self.slots.data[slot]
            slot = (slot + 1) & mask
        self.slots.data[slot] = row
        return row


def find_first_equal_rows(array):
    """Return, for each bitset of `array`, the index of the first one that equals it."""
    cdef BitMatrix matrix = view_bitsets(array, 64 * ArrayView(array, np.uint64, 2).column_count)
    cdef RowHashSet distinct = RowHashSet()
    cdef IntBuffer first_indices = IntBuffer()
    cdef intp_t row
    with nogil:
        distinct.reset_capacity(matrix.row_count)
        for row in range(matrix.row_count):
            first_indices.append(distinct.find_or_add(matrix, row))
            poll_periodically(row)
    return first_indices.to_array()


cdef inline word_t get_strip_column(const word_t* strip, intp_t column) noexcept nogil:
    """Return one of the 512 columns of a `strip` that `transpose_strip` has written."""
    return strip[(column & 63) * BLOCK_WORDS + (column >> 6)]


cdef inline word_t* align_to_block(word_t* buffer) noexcept nogil:
    """Return the first cache line of a `buffer` on the stack, which needs one spare block."""
    return <word_t*>round_up(<intp_t>buffer, 64)


cdef inline void unite_blocks(
    word_t* out,
    const word_t* data,
    intp_t stride,
    const int32_t* rows,
    intp_t count,
    const int32_t* row_map,
) noexcept nogil:
    """Set `out` to the union of the first block of some `rows` of `data`, `stride` words apart.

    If `row_map` is not NULL, row i is read from row `row_map[i]`.
    """
    cdef intp_t v, i, start, row
    cdef vector_t[BLOCK_WORDS] bits
    for v in range(count_vectors(BLOCK_WORDS)):
        bits[v] = ZERO
    # Repeating the last row costs less than mispredicting the end of the loop.
    for start in range(0, count, 8):
        for i in range(8):
            row = rows[min(start + i, count - 1)]
            for v in range(count_vectors(BLOCK_WORDS)):
                bits[v] |= as_vectors(data + (row_map[row] if row_map else row) * stride)[v]
    for v in range(count_vectors(BLOCK_WORDS)):
        as_vectors(out)[v] = bits[v]


cdef inline void unite_bitsets(
    word_t* out,
    const word_t* data,
    intp_t stride,
    const int32_t* rows,
    intp_t count,
    const int32_t* row_map,
) noexcept nogil:
    """Set `out` to the union of `rows` of `stride` words. For `row_map`, see `unite_blocks`."""
    cdef intp_t v, i
    cdef vector_t bits
    for v in range(count_vectors(stride)):
        bits = ZERO
        for i in range(count):
            bits |= as_vectors(data + (row_map[rows[i]] if row_map else rows[i]) * stride)[v]
        as_vectors(out)[v] = bits

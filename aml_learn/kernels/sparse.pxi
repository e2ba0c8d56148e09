# The values of hard rules, stored as the list of the rules that apply to each row.

@cython.final
cdef class SparseBinaryMatrix:
    """A CSR matrix whose row i has ones in the columns `indices[indptr[i] : indptr[i + 1]]`."""
    cdef const int64_t[::1] indptr
    cdef const int32_t[::1] indices
    cdef readonly intp_t row_count, column_count

    def __cinit__(self, indptr, indices, intp_t column_count):
        self.indptr, self.indices = indptr, indices
        self.row_count, self.column_count = len(indptr) - 1, column_count
        check_argument(
            self.row_count >= 0
            and self.indptr[0] == 0
            and self.indptr[self.row_count] == len(indices),
            "indptr must go from 0 to len(indices)",
        )
        cdef intp_t row
        for row in range(self.row_count):
            check_argument(self.indptr[row] <= self.indptr[row + 1], "indptr must not decrease")
        check_indices(self.indices, column_count, "indices")

    def sum_columns(self, const double[::1] row_weights):
        """Return `row_weights @ self`, of shape (column_count,)."""
        check_argument(
            row_weights.shape[0] == self.row_count, "row_weights must have an item for each row"
        )
        result = np.zeros(self.column_count)
        cdef double[::1] sums = result
        cdef intp_t row, position
        with nogil:
            for row in range(self.row_count):
                for position in range(self.indptr[row], self.indptr[row + 1]):
                    sums[self.indices[position]] += row_weights[row]
        return result

    def multiply_dense(self, dense):
        """Return `self @ dense`, summed in float32, of shape (row_count, n_outputs)."""
        check_argument(len(dense) == self.column_count, "dense must have column_count rows")
        cdef intp_t row, output_count = dense.shape[1], stride = round_up_to_vector(output_count)
        padded = allocate_aligned_zeros(self.column_count + 1, stride)
        padded[:self.column_count, :output_count] = dense
        result = allocate_aligned_zeros(self.row_count, stride)
        cdef float[:, ::1] weights = padded, out = result
        with nogil:
            for row in range(self.row_count):
                self.multiply_row(&out[row, 0], &weights[0, 0], stride, row)
        return result[:, :output_count].astype(np.float64)

    cdef inline void multiply_row(
        self, float* out, const float* weights, intp_t stride, intp_t row
    ) noexcept nogil:
        """Write `self[row] @ weights` to `out`. `weights` has the shape (column_count, stride)."""
        cdef intp_t offset = 0, count = self.indptr[row + 1] - self.indptr[row]
        cdef const int32_t* columns = &self.indices[self.indptr[row]] if count else NULL
        # With many outputs, reading four vectors of each row at once saves cache misses.
        while offset + 4 * LANE_COUNT <= stride:
            sum_selected_rows(out + offset, weights + offset, stride, columns, count, 4)
            offset += 4 * LANE_COUNT
        while offset < stride:
            sum_selected_rows(out + offset, weights + offset, stride, columns, count, 1)
            offset += LANE_COUNT

    cdef inline void update_weights(
        self, float* weights, intp_t stride, intp_t row, const float* step, const float* scales
    ) noexcept nogil:
        """Add `step` times `scales[c]` to `weights[c]`, for each column c in which `row` is 1.

        A literal `stride` lets the compiler unroll the inner loop.
        """
        cdef intp_t v, position, column
        cdef float_vector first_step = (<float_vector*>step)[0]
        cdef float_vector* column_weights
        cdef const int32_t* indices = &self.indices[0] if self.indices.shape[0] else NULL
        cdef float scale
        for position in range(self.indptr[row], self.indptr[row + 1]):
            column = indices[position]
            column_weights, scale = <float_vector*>(weights + column * stride), scales[column]
            column_weights[0] += first_step * scale
            for v in range(1, stride // LANE_COUNT):
                column_weights[v] += (<float_vector*>step)[v] * scale


cdef inline void sum_selected_rows(
    float* out,
    const float* matrix,
    intp_t stride,
    const int32_t* rows,
    intp_t row_count,
    intp_t vector_count,
) noexcept nogil:
    """Write to `out` the sum of the first `vector_count` (1 to 4) vectors of `rows` of `matrix`.

    Four accumulators hide the latency of the additions.
    """
    cdef intp_t i, v, accumulator
    cdef float_vector[4][4] sums
    for accumulator in range(4):
        for v in range(vector_count):
            sums[accumulator][v] = ZERO_VECTOR
    for i in range(0, row_count - 3, 4):
        for accumulator in range(4):
            for v in range(vector_count):
                sums[accumulator][v] += (
                    <float_vector*>(matrix + rows[i + accumulator] * stride)
                )[v]
    for i in range(row_count & ~3, row_count):
        for v in range(vector_count):
            sums[0][v] += (<float_vector*>(matrix + rows[i] * stride))[v]
    for v in range(vector_count):
        (<float_vector*>out)[v] = sums[0][v] + sums[1][v] + sums[2][v] + sums[3][v]


def list_missed_atoms(const uint64_t[:, ::1] missed, intp_t row_count):
    """Return how many atoms each row misses, and those atoms' indices, concatenated row by row.

    `missed` has, for each atom, the bitset of the rows that miss it.
    """
    check_argument(row_count <= WORD_BITS * missed.shape[1], "missed must have a bit for each row")
    result = np.zeros(row_count, np.int64), np.empty(int(np.bitwise_count(missed).sum()), np.int32)
    cdef int64_t[::1] miss_counts = result[0]
    cdef int32_t[::1] atom_indices = result[1]
    # A list for each row of one word. An odd stride keeps them out of each other's cache sets.
    cdef int32_t[:, ::1] lists = np.empty((WORD_BITS, missed.shape[0] | 17), np.int32)
    cdef intp_t[WORD_BITS] lengths
    cdef intp_t i, word, atom, written_count = 0
    cdef uint64_t bits
    with nogil:
        for word in range((row_count + WORD_BITS - 1) // WORD_BITS):
            for i in range(WORD_BITS):
                lengths[i] = 0
            for atom in range(missed.shape[0]):
                bits = missed[atom, word]
                while bits:
                    i = count_trailing_zeros(bits)
                    lists[i, lengths[i]] = atom
                    lengths[i] += 1
                    bits &= bits - 1
            for i in range(min(WORD_BITS, row_count - WORD_BITS * word)):
                miss_counts[WORD_BITS * word + i] = lengths[i]
                if lengths[i]:
                    memcpy(&atom_indices[written_count], &lists[i, 0], lengths[i] * sizeof(int32_t))
                written_count += lengths[i]
    return result[0], result[1][:written_count]

# The gain in a distilled model's loss from each rule that is a parent rule and one more clause.
# Each feature assigns the rows to bins, and a clause is a union of ranges of one feature's bins.

cdef enum:
    RANGES_PER_CLAUSE = 3

# Keeps a rule's mean Hessian above zero.
cdef float MIN_HESSIAN = 1e-9
# A lower bound, for rounding, on the fraction of a rule that the selected rules do not span.
cdef float MIN_UNSPANNED_FRACTION = 1e-4


def compute_extension_gains(
    const uint64_t[:, ::1] parent_rows,
    const int32_t[:, ::1] bins,
    const int32_t[::1] bin_indptr,
    const int32_t[:, ::1] clause_ranges,
    const float[:, ::1] row_statistics,
    const float[:, ::1] removed_vectors,
    const float[:, ::1] removed_weights,
    float ridge,
):
    """Return Newton gains, (2, n_parents, n_clauses): for adding a rule, and for swapping it in.

    A gain has the sign of the new rule's weight for the first output.

    - `parent_rows` has a bitset of rows for each parent.
    - `bins` has the shape (n_rows, n_features). Feature f has the bins from `bin_indptr[f]` on, of
      which the first is empty.
    - `clause_ranges` has pairs of bins: a range is above the first and up to the second.
    - `row_statistics` has for each row the negative gradient of each output, the Hessian of each
      output, and then its coordinates in an orthonormal basis of the selected rules.
    - `removed_vectors` has for each parent the unit vector in that basis which only the rule to be
      swapped out spans, and `removed_weights` has that rule's weights along the vector.
    """
    cdef intp_t parent_count = parent_rows.shape[0], clause_count = clause_ranges.shape[0]
    cdef intp_t row_count = bins.shape[0], feature_count = bins.shape[1]
    cdef intp_t width = row_statistics.shape[1], output_count = removed_weights.shape[1]
    check_argument(len(bin_indptr) == feature_count + 1, "bin_indptr must delimit each feature")
    check_argument(
        clause_ranges.shape[1] == 2 * RANGES_PER_CLAUSE, "clause_ranges must have 6 columns"
    )
    check_argument(
        len(row_statistics) == row_count <= WORD_BITS * parent_rows.shape[1],
        "row_statistics and parent_rows must cover each row of bins",
    )
    check_argument(
        width % BLOCK_SIZE == 0 and 0 < 2 * output_count <= width == removed_vectors.shape[1],
        "row_statistics and removed_vectors must be padded to the same multiple of 32 columns",
    )
    check_argument(
        len(removed_vectors) == len(removed_weights) == parent_count,
        "removed_vectors and removed_weights must have a row for each parent",
    )
    cdef intp_t bin_count = bin_indptr[feature_count]
    check_indices(bin_indptr, bin_count + 1, "bin_indptr")
    check_indices(np.ravel(bins), bin_count, "bins")
    check_indices(np.ravel(clause_ranges), bin_count, "clause_ranges")

    result = np.empty((2, parent_count, clause_count), np.float32)
    cdef float[:, :, ::1] out = result
    # Two rows follow the bins: one rule's sums, and a mask of the columns that hold coordinates.
    cdef float[:, ::1] histogram = allocate_aligned_zeros(bin_count + 2, width)
    histogram[bin_count + 1, 2 * output_count:] = 1
    cdef float* rule_sums = &histogram[bin_count, 0]
    cdef const float* coordinate_mask = &histogram[bin_count + 1, 0]
    cdef intp_t v, parent, first_column, feature, bin_index, clause
    with nogil:
        for parent in range(parent_count):
            memset(&histogram[0, 0], 0, bin_count * width * sizeof(float))
            for first_column in range(0, width, 32):
                fill_histogram(histogram, parent_rows[parent], bins, row_statistics, first_column)
            for feature in range(feature_count):
                for bin_index in range(bin_indptr[feature] + 1, bin_indptr[feature + 1]):
                    for v in range(width // LANE_COUNT):
                        (<float_vector*>&histogram[bin_index, 0])[v] += (
                            (<float_vector*>&histogram[bin_index - 1, 0])[v]
                        )
            for clause in range(clause_count):
                sum_bin_ranges(
                    <float_vector*>rule_sums, &histogram[0, 0], &clause_ranges[clause, 0], width
                )
                write_newton_gains(
                    &out[0, parent, clause], &out[1, parent, clause], rule_sums, coordinate_mask,
                    &removed_vectors[parent, 0], &removed_weights[parent, 0], width, output_count,
                    ridge,
                )
    return result


cdef inline void fill_histogram(
    float[:, ::1] histogram,
    const uint64_t[::1] row_bitset,
    const int32_t[:, ::1] bins,
    const float[:, ::1] row_statistics,
    intp_t first_column,
) noexcept nogil:
    """Add a block of the statistics of each row in `row_bitset` to its bin of each feature."""
    cdef intp_t v, word, row, feature, width = histogram.shape[1], feature_count = bins.shape[1]
    cdef uint64_t bits
    cdef float_vector[MAX_BLOCK_VECTORS] block
    cdef float_vector* bin_sums
    cdef float* first_bin = &histogram[0, first_column]
    cdef const int32_t* row_bins
    for word in range(row_bitset.shape[0]):
        bits = row_bitset[word]
        while bits:
            row = WORD_BITS * word + count_trailing_zeros(bits)
            bits &= bits - 1
            if row >= bins.shape[0]:
                return
            row_bins = &bins[row, 0]
            for v in range(BLOCK_VECTORS):
                block[v] = (<const float_vector*>&row_statistics[row, first_column])[v]
            for feature in range(feature_count):
                bin_sums = <float_vector*>(first_bin + row_bins[feature] * width)
                for v in range(BLOCK_VECTORS):
                    bin_sums[v] += block[v]


cdef inline void sum_bin_ranges(
    float_vector* out, const float* cumulative_sums, const int32_t* ranges, intp_t width
) noexcept nogil:
    """Write to `out` the sum of the statistics over the bins in one clause's `ranges`."""
    cdef intp_t i, v
    cdef float_vector total
    for v in range(width // LANE_COUNT):
        total = ZERO_VECTOR
        for i in range(RANGES_PER_CLAUSE):
            total += (
                (<const float_vector*>(cumulative_sums + ranges[2 * i + 1] * width))[v]
                - (<const float_vector*>(cumulative_sums + ranges[2 * i] * width))[v]
            )
        out[v] = total


cdef inline void write_newton_gains(
    float* addition_gain,
    float* swap_gain,
    const float* rule_sums,
    const float* coordinate_mask,
    const float* removed_vector,
    const float* removed_weights,
    intp_t width,
    intp_t output_count,
    float ridge,
) noexcept nogil:
    """Write the two signed gains of a rule whose rows' statistics sum to `rule_sums`."""
    cdef float_vector[MAX_BLOCK_VECTORS] squares, products
    cdef float_vector coordinates
    cdef intp_t v, output, offset
    for v in range(BLOCK_VECTORS):
        squares[v], products[v] = ZERO_VECTOR, ZERO_VECTOR
    for offset in range(0, width, 32):
        for v in range(BLOCK_VECTORS):
            coordinates = (
                (<const float_vector*>(rule_sums + offset))[v]
                * (<const float_vector*>(coordinate_mask + offset))[v]
            )
            squares[v] += coordinates * coordinates
            products[v] += coordinates * (<const float_vector*>(removed_vector + offset))[v]

    cdef const float* negative_gradients = rule_sums
    cdef const float* hessians = rule_sums + output_count
    cdef float mean_hessian = MIN_HESSIAN
    for output in range(output_count):
        mean_hessian += max(hessians[output], <float>0) / output_count
    cdef float unspanned = max(<float>1 - sum_block(squares) / mean_hessian, MIN_UNSPANNED_FRACTION)
    cdef float overlap = sum_block(products) / mean_hessian
    cdef float hessian, gradient, swap_gradient = 0, addition_sum = 0, swap_sum = 0
    # Counting down leaves `swap_gradient` at the first output's.
    for output in range(output_count - 1, -1, -1):
        gradient, hessian = negative_gradients[output], max(hessians[output], <float>0)
        swap_gradient = gradient + overlap * removed_weights[output] * hessian
        addition_sum += gradient * gradient / (hessian * unspanned + ridge)
        swap_sum += (
            swap_gradient * swap_gradient
            / (hessian * (unspanned + overlap * overlap * mean_hessian) + ridge)
        )
    addition_gain[0] = addition_sum * (<float>-0.5 if negative_gradients[0] < 0 else <float>0.5)
    swap_gain[0] = swap_sum * (<float>-0.5 if swap_gradient < 0 else <float>0.5)

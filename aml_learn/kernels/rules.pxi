# A rule's value on a row is the product of its clauses.

cdef enum:
    # A rule's value, from 0 to 1, is stored in a byte as a multiple of 1 / QUANTIZATION_SCALE.
    QUANTIZATION_SCALE = 255


@cython.final
cdef class RuleEvaluator:
    """Evaluates rules. Rule r has the clauses `indices[indptr[r] : indptr[r + 1]]`."""
    cdef ClauseEvaluator clauses
    cdef const int32_t[::1] indptr, indices
    cdef intp_t rule_count

    def __cinit__(self, ClauseEvaluator clauses not None, indptr, indices):
        self.clauses, self.indptr, self.indices = clauses, indptr, indices
        self.rule_count = len(indptr) - 1
        check_argument(self.rule_count >= 0, "indptr must not be empty")
        check_indices(self.indptr, len(indices) + 1, "indptr")
        check_indices(self.indices, clauses.constant_count, "indices")

    cdef inline void multiply_clauses(
        self, float_vector* out, const float* clause_block, intp_t rule
    ) noexcept nogil:
        """Write to `out` the value of `rule` on a block of rows, from its clauses' values."""
        multiply_blocks(out, 1, clause_block, get_int32_data(self.indices), &self.indptr[rule])

    def write_quantized_values(self, const double[:, ::1] feature_values, uint8_t[:, ::1] out):
        """Write each rule's quantized value to `out`, (n_rows, n_rules padded to whole blocks)."""
        cdef float[:, ::1] clause_block = self.clauses.allocate_block(feature_values)
        cdef intp_t i, byte, first_rule, first_row, row_count = feature_values.shape[1]
        check_argument(
            out.shape[0] == row_count
            and out.shape[1] >= self.rule_count
            and out.shape[1] % BLOCK_SIZE == 0,
            "out must have the shape (n_rows, n_rules rounded up to a multiple of 32)",
        )
        cdef float_vector[MAX_BLOCK_VECTORS] rule_values
        cdef uint32_t[BLOCK_SIZE] packed
        with nogil:
            for first_row in range(0, row_count, 32):
                self.clauses.evaluate_block(&clause_block[0, 0], feature_values, first_row)
                # Four rules are written together, as the bytes of one little-endian word.
                for first_rule in range(0, self.rule_count, 4):
                    for i in range(BLOCK_SIZE):
                        packed[i] = 0
                    for byte in range(min(4, self.rule_count - first_rule)):
                        self.multiply_clauses(rule_values, &clause_block[0, 0], first_rule + byte)
                        for i in range(BLOCK_SIZE):
                            packed[i] |= quantize_value((<float*>rule_values)[i]) << (8 * <int>byte)
                    for i in range(min(BLOCK_SIZE, row_count - first_row)):
                        memcpy(&out[first_row + i, first_rule], &packed[i], sizeof(uint32_t))

    def accumulate_group_sums(
        self, const double[:, ::1] feature_values, const int32_t[::1] groups, double[:, ::1] out
    ):
        """Add each row's rule values to its group's row of `out`, (n_groups, n_rules).

        It is fastest if `groups` is sorted.
        """
        cdef float[:, ::1] clause_block = self.clauses.allocate_block(feature_values)
        cdef intp_t row_count = feature_values.shape[1]
        check_argument(groups.shape[0] == row_count, "groups must have an item for each row")
        check_argument(out.shape[1] == self.rule_count, "out must have a column for each rule")
        check_indices(groups, out.shape[0], "groups")
        cdef float_vector[MAX_BLOCK_VECTORS] rule_values, run_mask
        cdef intp_t i, v, rule, group, first_row, block_rows, run_start, run_stop
        with nogil:
            for first_row in range(0, row_count, 32):
                self.clauses.evaluate_block(&clause_block[0, 0], feature_values, first_row)
                block_rows = min(BLOCK_SIZE, row_count - first_row)
                run_stop = 0
                while run_stop < block_rows:
                    run_start, group = run_stop, groups[first_row + run_stop]
                    while run_stop < block_rows and groups[first_row + run_stop] == group:
                        run_stop += 1
                    for i in range(BLOCK_SIZE):
                        (<float*>run_mask)[i] = run_start <= i < run_stop
                    for rule in range(self.rule_count):
                        self.multiply_clauses(rule_values, &clause_block[0, 0], rule)
                        for v in range(BLOCK_VECTORS):
                            rule_values[v] *= run_mask[v]
                        out[group, rule] += sum_block(rule_values)


cdef inline void multiply_blocks(
    float_vector* out,
    float factor,
    const float* blocks,
    const int32_t* indices,
    const int32_t* bounds,
) noexcept nogil:
    """Write `factor` times the product of `blocks[indices[bounds[0] : bounds[1]]]` to `out`."""
    cdef intp_t v, position
    cdef const float_vector* block
    for v in range(BLOCK_VECTORS):
        out[v] = factor - ZERO_VECTOR
    for position in range(bounds[0], bounds[1]):
        block = <const float_vector*>(blocks + <intp_t>indices[position] * BLOCK_SIZE)
        for v in range(BLOCK_VECTORS):
            out[v] *= block[v]


cdef inline uint32_t quantize_value(float value) noexcept nogil:
    """Return `value` times QUANTIZATION_SCALE, rounded to the nearest integer."""
    return <uint32_t><int32_t>(value * <float>QUANTIZATION_SCALE + <float>0.5)

# A clause is the negation of a constant's condition. `feature_values` always has the shape
# (n_features, n_rows), with NaN for a missing value.

cdef enum:
    # The numbers of aml_learn.features.conditions.Relation. Any other number is IS_MISSING.
    ABOVE, NOT_ABOVE, IS, IS_NOT

cdef enum:
    # A level is stored in a byte.
    MAX_CHAIN_LENGTH = 255


cdef inline bint load_block(
    double* out, const double* values, intp_t remaining_count
) noexcept nogil:
    """Copy a block of `values` to `out`, padded with zeros. Returns whether any is NaN."""
    cdef intp_t i
    cdef int64_t has_missing = 0
    if remaining_count >= BLOCK_SIZE:
        for i in range(BLOCK_SIZE):
            out[i] = values[i]
    else:
        for i in range(BLOCK_SIZE):
            out[i] = values[i] if i < remaining_count else 0
    for i in range(BLOCK_SIZE):
        has_missing |= out[i] != out[i]
    return has_missing != 0


@cython.final
cdef class ClauseEvaluator:
    """Evaluates each constant's clause: 0 on a row that has the constant, and 1 on one without."""
    # The fields of aml_learn.features.conditions.Conditions.
    cdef const int32_t[::1] feature
    cdef const uint8_t[::1] relation
    cdef const double[::1] value, width
    cdef const float[::1] missing_output
    cdef intp_t constant_count, feature_count
    cdef Arena arena
    # The factor that maps a distance from the threshold to the smoothstep's argument. 0 if hard.
    cdef double* ramp_scale

    def __cinit__(self, feature, relation, value, width, missing_output, intp_t feature_count):
        self.feature, self.relation, self.value, self.width = feature, relation, value, width
        self.missing_output = missing_output
        self.constant_count, self.feature_count = len(feature), feature_count
        check_argument(
            len(feature) == len(relation) == len(value) == len(width) == len(missing_output),
            "feature, relation, value, width and missing_output must have the same length",
        )
        check_indices(self.feature, feature_count, "feature")
        self.arena = Arena()
        self.ramp_scale = self.arena.allocate_doubles(self.constant_count)
        cdef intp_t i
        for i in range(self.constant_count):
            if self.width[i]:
                self.ramp_scale[i] = (-0.5 if self.relation[i] == ABOVE else 0.5) / self.width[i]

    cdef int check_features(self, const double[:, ::1] feature_values) except -1:
        """Raise ValueError unless `feature_values` has a row for each feature."""
        return check_argument(
            feature_values.shape[0] == self.feature_count,
            "feature_values must have feature_count rows",
        )

    cdef float[:, ::1] allocate_block(self, const double[:, ::1] feature_values):
        """Check `feature_values`, and return a buffer for `evaluate_block`."""
        self.check_features(feature_values)
        return allocate_aligned_zeros(self.constant_count + 1, BLOCK_SIZE)

    cdef void evaluate_block(
        self, float* out, const double[:, ::1] feature_values, intp_t first_row
    ) noexcept nogil:
        """Write every clause on the rows from `first_row` to `out`, (n_constants, BLOCK_SIZE)."""
        cdef intp_t i, constant, loaded_feature = -1
        cdef intp_t remaining_count = feature_values.shape[1] - first_row
        cdef double[BLOCK_SIZE] x
        cdef double value, ramp_scale
        cdef float ramp, missing_output
        cdef int has_missing = 0, relation
        for constant in range(self.constant_count):
            if self.feature[constant] != loaded_feature:
                loaded_feature = self.feature[constant]
                has_missing = load_block(
                    x, &feature_values[loaded_feature, first_row], remaining_count
                )
            value, relation = self.value[constant], self.relation[constant]
            ramp_scale = self.ramp_scale[constant]
            if ramp_scale:
                for i in range(BLOCK_SIZE):
                    ramp = <float>((x[i] - value) * ramp_scale) + <float>0.5
                    ramp = ramp if ramp > 0 else <float>0
                    ramp = ramp if ramp < 1 else <float>1
                    out[i] = ramp * ramp * (<float>3 - ramp - ramp)
            elif relation == ABOVE:
                for i in range(BLOCK_SIZE):
                    out[i] = x[i] <= value
            elif relation == NOT_ABOVE:
                for i in range(BLOCK_SIZE):
                    out[i] = x[i] > value
            elif relation == IS:
                for i in range(BLOCK_SIZE):
                    out[i] = x[i] != value
            elif relation == IS_NOT:
                for i in range(BLOCK_SIZE):
                    out[i] = x[i] == value
            else:
                for i in range(BLOCK_SIZE):
                    out[i] = 1
            if has_missing:
                missing_output = self.missing_output[constant]
                for i in range(BLOCK_SIZE):
                    out[i] = out[i] if x[i] == x[i] else missing_output
            out += BLOCK_SIZE

    def evaluate_clauses(self, const double[:, ::1] feature_values):
        """Return each clause's value on each row, of shape (n_constants, n_rows)."""
        cdef float[:, ::1] clause_block = self.allocate_block(feature_values)
        cdef intp_t i, constant, first_row, row_count = feature_values.shape[1]
        result = np.empty((self.constant_count, row_count), np.float32)
        cdef float[:, ::1] out = result
        with nogil:
            for first_row in range(0, row_count, 32):
                self.evaluate_block(&clause_block[0, 0], feature_values, first_row)
                for constant in range(self.constant_count):
                    for i in range(min(BLOCK_SIZE, row_count - first_row)):
                        out[constant, first_row + i] = clause_block[constant, i]
        return result

    def compute_levels(self, const double[:, ::1] feature_values, const int32_t[::1] chain_lengths):
        """Return how many constants of each chain each row has, of shape (n_rows, n_chains).

        Smooth thresholds count as hard ones.
        """
        cdef intp_t i, chain, first_row, chain_start, total_length = 0
        cdef intp_t row_count = feature_values.shape[1], chain_count = chain_lengths.shape[0]
        self.check_features(feature_values)
        check_indices(chain_lengths, MAX_CHAIN_LENGTH + 1, "chain_lengths")
        for chain in range(chain_count):
            total_length += chain_lengths[chain]
        check_argument(total_length == self.constant_count, "chain_lengths must sum to n_constants")
        result = np.zeros((row_count, chain_count), np.uint8)
        cdef uint8_t[:, ::1] out = result
        cdef double[BLOCK_SIZE] x
        cdef int64_t[BLOCK_SIZE] levels
        cdef const double* values
        with nogil:
            for first_row in range(0, row_count, 32):
                chain_start = 0
                for chain in range(chain_count):
                    if not chain_lengths[chain]:
                        continue
                    values = &feature_values[self.feature[chain_start], first_row]
                    load_block(x, values, row_count - first_row)
                    count_satisfied_conditions(
                        levels, x, self.relation[chain_start], &self.value[chain_start],
                        chain_lengths[chain],
                    )
                    chain_start += chain_lengths[chain]
                    for i in range(min(BLOCK_SIZE, row_count - first_row)):
                        out[first_row + i, chain] = levels[i]
        return result


cdef inline void count_satisfied_conditions(
    int64_t* levels, const double* x, int relation, const double* values, intp_t chain_length
) noexcept nogil:
    """Write to `levels` how many conditions of one chain each item of the block `x` satisfies."""
    cdef intp_t i, position
    cdef double value = values[0]
    if relation == ABOVE or relation == NOT_ABOVE:
        for i in range(BLOCK_SIZE):
            levels[i] = 0
    if relation == ABOVE:
        for position in range(chain_length):
            for i in range(BLOCK_SIZE):
                levels[i] += x[i] > values[position]
    elif relation == NOT_ABOVE:
        for position in range(chain_length):
            for i in range(BLOCK_SIZE):
                levels[i] += x[i] <= values[position]
    elif relation == IS:
        for i in range(BLOCK_SIZE):
            levels[i] = x[i] == value
    elif relation == IS_NOT:
        # Unlike `!=`, this is false for NaN.
        for i in range(BLOCK_SIZE):
            levels[i] = (x[i] < value) | (x[i] > value)
    else:
        for i in range(BLOCK_SIZE):
            levels[i] = x[i] != x[i]


def flag_outside_rows(
    const double[:, :] numeric, const double[::1] lower, const double[::1] upper, double distance
):
    """Return a mask of the rows with a value over `distance` widths outside its column's bounds."""
    cdef intp_t row, column, column_count = numeric.shape[1]
    check_argument(
        lower.shape[0] == upper.shape[0] == column_count,
        "lower and upper must have an item for each column",
    )
    cdef Arena arena = Arena()
    cdef double* low = arena.allocate_doubles(2 * column_count)
    cdef double* high = low + column_count
    cdef double margin
    cdef uint8_t is_outside
    for column in range(column_count):
        margin = distance * (upper[column] - lower[column]) if distance else 0
        low[column], high[column] = lower[column] - margin, upper[column] + margin
    result = np.empty(numeric.shape[0], np.uint8)
    cdef uint8_t[::1] out = result
    with nogil:
        for row in range(numeric.shape[0]):
            is_outside = 0
            for column in range(column_count):
                is_outside |= (
                    (numeric[row, column] < low[column]) | (numeric[row, column] > high[column])
                )
            out[row] = is_outside
    return result

# The readout's solver, for aml_learn.training.solver. The design matrix is never held as floats.
# Its first rules are in `dense`, quantized to bytes, and the others in a SparseBinaryMatrix.
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport sqrt

cdef enum:
    # A row's state: its dense norm is not yet known, it is in the next epoch, or it skips that.
    UNVISITED, ACTIVE, SKIPPED

cdef enum:
    # The final weights are the mean of this many snapshots from the last epoch.
    SNAPSHOT_COUNT = 16
    # A row is prefetched this many steps before its own.
    PREFETCH_DISTANCE = 3
    # As the steps of ranges, these two are written as literals.
    ROWS_PER_SIGNAL_CHECK = 4096
    ROWS_PER_UINT32_SUM = 65536

# A row skips an epoch if its step moved its scores by less than this multiple of the tolerance.
cdef double SOFTMAX_SKIP_FACTOR = 4
cdef double DEFAULT_SKIP_FACTOR = 0.6
# A step is not applied at all if it is this many times smaller still.
cdef float NEGLIGIBLE_STEP_DIVISOR = 200
# A class is left out of a step if its score could move by less than this multiple of the tolerance.
cdef double CLASS_SKIP_FACTOR = 2

ctypedef fused floating:
    float
    double


def compute_rule_moments(
    const uint8_t[:, ::1] dense, intp_t dense_rule_count, SparseBinaryMatrix sparse not None
):
    """Return the mean and the variance of each rule over the rows, of shape (2, n_rules)."""
    cdef intp_t i, row, rule, first_row, row_count = dense.shape[0], width = dense.shape[1]
    cdef intp_t rule_count = dense_rule_count + sparse.column_count
    check_argument(0 <= dense_rule_count <= width, "dense must have dense_rule_count columns")
    check_argument(
        sparse.row_count == row_count > 0, "dense and sparse must have the same, nonzero row count"
    )
    result = np.zeros((2, rule_count))
    cdef double[:, ::1] out = result
    cdef Arena arena = Arena()
    cdef uint32_t* sums = <uint32_t*>arena.allocate_int32(2 * width)
    cdef uint32_t* square_sums = sums + width
    cdef const uint8_t* values
    cdef double mean, mean_square, scale = QUANTIZATION_SCALE
    with nogil:
        # Until the last loop, `out` holds the sums and the sums of squares.
        for first_row in range(0, row_count if dense_rule_count else 0, 65536):
            for row in range(first_row, min(first_row + ROWS_PER_UINT32_SUM, row_count)):
                values = &dense[row, 0]
                for rule in range(width):
                    sums[rule] += values[rule]
                    square_sums[rule] += <uint16_t>(values[rule] * values[rule])
            for rule in range(dense_rule_count):
                out[0, rule] += sums[rule] / scale
                out[1, rule] += square_sums[rule] / (scale * scale)
            memset(sums, 0, 2 * width * sizeof(uint32_t))
        for i in range(sparse.indices.shape[0]):
            out[0, dense_rule_count + sparse.indices[i]] += 1
        for rule in range(rule_count):
            mean = out[0, rule] / row_count
            mean_square = out[1, rule] / row_count if rule < dense_rule_count else mean
            out[0, rule], out[1, rule] = mean, max(mean_square - mean * mean, 0)
    return result


cdef inline void add_dot_products(
    float* out,
    const float* row,
    const float* weights,
    const float* signs,
    intp_t width,
    intp_t head_count,
) noexcept nogil:
    """Add to `out` the dot product of `row` with each of 1 to 4 consecutive rows of `weights`.

    Unless `signs` is NULL, a weight of the opposite sign counts as zero.
    """
    cdef intp_t v, head, offset
    cdef float_vector[4][MAX_BLOCK_VECTORS] sums
    cdef float_vector weight
    for head in range(head_count):
        for v in range(BLOCK_VECTORS):
            sums[head][v] = ZERO_VECTOR
    for offset in range(0, width, 32):
        for head in range(head_count):
            for v in range(BLOCK_VECTORS):
                weight = (<float_vector*>(weights + head * width + offset))[v]
                if signs:
                    weight = mask_by_sign(weight, (<float_vector*>(signs + offset))[v])
                sums[head][v] += (<float_vector*>(row + offset))[v] * weight
    for head in range(head_count):
        out[head] += sum_block(sums[head])


cdef inline void add_snapshot(floating* mean, const floating* values, intp_t count) noexcept nogil:
    """Add `values` / SNAPSHOT_COUNT to `mean`."""
    cdef intp_t i
    for i in range(count):
        mean[i] += values[i] * <floating>(1.0 / <double>SNAPSHOT_COUNT)


@cython.final
cdef class DualCoordinateAscent:
    """Stochastic dual coordinate ascent: on squared error for one output, and on log loss for more.

    With a nonzero `margin`, classes use squared error too, toward scores in which a row's own class
    exceeds the others by `margin`. An inverse penalty is one over a weight's L2 coefficient.
    `signs`, which may be None, constrains the sign of each dense rule's weight.

    Each output has a *head*, a vector of weights. Two classes share one head: it is the second
    class's, and the first class has its negation. All rules are centered. For the sparse ones that
    is implicit, through `mean_products` and `dual_sums`, so that they stay sparse.
    """
    cdef Arena arena
    cdef const uint8_t[:, ::1] dense
    cdef SparseBinaryMatrix sparse
    cdef const double[::1] y, sample_weight
    cdef intp_t output_count, head_count, dense_rule_count, dense_width
    # The items that each row has in `duals`, and that each sparse rule has in `sparse_weights`.
    cdef intp_t dual_stride, sparse_stride
    cdef double margin
    # For two classes, the mean of their prior scores. Otherwise 0.
    cdef double score_offset
    # Set from the tolerance: the changes in score under which a row or a class is skipped.
    cdef float min_row_change, min_class_change

    # Shape (dense_width,). A byte enters the model as (byte - dense_means) * dense_scales.
    cdef float* dense_means
    cdef float* dense_scales
    cdef float* signs
    cdef float* loaded_row
    # Shape (n_sparse_rules,): the inverse penalties, and those times the rules' means.
    cdef float* sparse_scales
    cdef float* scaled_means
    # Norms and inner products weight each rule by its inverse penalty. This is the squared norm of
    # the sparse rules' mean vector, plus the inverse penalty of the bias.
    cdef double mean_norm

    # Shapes (head_count, dense_width) and (n_sparse_rules, sparse_stride), in one allocation.
    cdef float* dense_weights
    cdef float* sparse_weights
    # Shape (head_count,), in one allocation. `dual_sums` is weighted by `sample_weight`.
    cdef double* intercepts
    cdef double* dual_sums
    # One row's scores, which become its step, and as much scratch space.
    cdef float* head_values
    cdef int32_t* changed_heads

    # For each row. `mean_products` are the inner products of its sparse rules with their means.
    cdef float* duals
    cdef double* squared_norms
    cdef double* mean_products
    cdef uint8_t* row_states

    def __cinit__(
        self,
        dense,
        intp_t dense_rule_count,
        SparseBinaryMatrix sparse not None,
        const double[::1] rule_means,
        const double[::1] inverse_penalties,
        const double[::1] signs,
        y,
        sample_weight,
        const double[::1] prior,
        double bias_inverse_penalty,
        double margin,
    ):
        self.dense, self.dense_rule_count, self.sparse = dense, dense_rule_count, sparse
        self.y, self.sample_weight, self.margin = y, sample_weight, margin
        self.output_count, self.dense_width = prior.shape[0], self.dense.shape[1]
        self.head_count = 1 if self.output_count == 2 else self.output_count
        self.sparse_stride = round_up_to_vector(self.head_count)
        self.dual_stride = self.sparse_stride if self.head_count > 1 else 1
        check_argument(self.output_count > 0, "prior must not be empty")
        check_argument(
            0 <= dense_rule_count <= self.dense_width and self.dense_width % BLOCK_SIZE == 0,
            "dense must have dense_rule_count columns, padded to a multiple of 32",
        )
        check_argument(
            rule_means.shape[0] == inverse_penalties.shape[0]
            == dense_rule_count + sparse.column_count,
            "rule_means and inverse_penalties must have an item for each rule",
        )
        check_argument(
            self.dense.shape[0] == self.y.shape[0] == self.sample_weight.shape[0]
            == sparse.row_count,
            "dense, sparse, y and sample_weight must have the same number of rows",
        )
        check_argument(
            signs is None or signs.shape[0] == dense_rule_count,
            "signs must have an item for each dense rule",
        )
        self.allocate_buffers(signs is not None)

        cdef intp_t head, rule, row, position
        cdef double mean, inverse_penalty
        with nogil:
            self.score_offset = (prior[0] + prior[1]) / 2 if self.output_count == 2 else 0
            for head in range(self.head_count):
                self.intercepts[head] = prior[self.get_output(head)] - self.score_offset
            for rule in range(dense_rule_count):
                self.dense_means[rule] = <double>QUANTIZATION_SCALE * rule_means[rule]
                self.dense_scales[rule] = sqrt(inverse_penalties[rule]) / <double>QUANTIZATION_SCALE
                if self.signs:
                    self.signs[rule] = signs[rule]
            self.mean_norm = bias_inverse_penalty
            for rule in range(sparse.column_count):
                mean = rule_means[dense_rule_count + rule]
                inverse_penalty = inverse_penalties[dense_rule_count + rule]
                self.sparse_scales[rule] = inverse_penalty
                self.scaled_means[rule] = inverse_penalty * mean
                self.mean_norm += self.scaled_means[rule] * mean
            for row in range(sparse.row_count):
                for position in range(sparse.indptr[row], sparse.indptr[row + 1]):
                    self.squared_norms[row] += self.sparse_scales[sparse.indices[position]]
                    self.mean_products[row] += self.scaled_means[sparse.indices[position]]
                self.squared_norms[row] += self.mean_norm - 2 * self.mean_products[row]

    cdef int allocate_buffers(self, bint has_signs) except -1:
        """Allocate every array of the solver's state, filled with zeros."""
        cdef intp_t row_count = self.sparse.row_count
        cdef Arena arena = Arena()
        self.arena = arena
        self.dense_means = arena.allocate_floats(self.dense_width)
        self.dense_scales = arena.allocate_floats(self.dense_width)
        self.signs = arena.allocate_floats(self.dense_width) if has_signs else NULL
        self.loaded_row = arena.allocate_floats(self.dense_width)
        self.sparse_scales = arena.allocate_floats(self.sparse.column_count)
        self.scaled_means = arena.allocate_floats(self.sparse.column_count)
        self.dense_weights = arena.allocate_floats(self.count_weights())
        self.sparse_weights = self.dense_weights + self.head_count * self.dense_width
        self.intercepts = arena.allocate_doubles(2 * self.head_count)
        self.dual_sums = self.intercepts + self.head_count
        self.head_values = arena.allocate_floats(2 * self.sparse_stride)
        self.changed_heads = arena.allocate_int32(self.head_count)
        self.duals = arena.allocate_floats(row_count * self.dual_stride)
        self.squared_norms = arena.allocate_doubles(row_count)
        self.mean_products = arena.allocate_doubles(row_count)
        self.row_states = <uint8_t*>arena.allocate_zeros(row_count, sizeof(uint8_t))
        return 0

    cdef inline intp_t count_weights(self) noexcept nogil:
        """Return the number of items of `dense_weights` and `sparse_weights` together."""
        return self.head_count * self.dense_width + self.sparse.column_count * self.sparse_stride

    cdef inline intp_t get_output(self, intp_t head) noexcept nogil:
        """Return the index of the output that `head` belongs to."""
        return head + self.output_count - self.head_count

    def compute_scores(self, const int64_t[::1] rows):
        """Return the scores of `rows`, (n_rows, n_outputs). Their sample weights may be zero."""
        cdef intp_t i, head
        for i in range(rows.shape[0]):
            check_argument(0 <= rows[i] < self.sparse.row_count, "rows must be rows of dense")
        result = np.empty((rows.shape[0], self.output_count))
        cdef double[:, ::1] out = result
        with nogil:
            for i in range(rows.shape[0]):
                self.compute_head_scores(self.head_values, rows[i])
                if self.output_count == 2:
                    out[i, 0] = self.score_offset - self.head_values[0]
                for head in range(self.head_count):
                    out[i, self.get_output(head)] = self.score_offset + self.head_values[head]
        return result

    def compute_weights_and_bias(self):
        """Return the weights, (n_rules, n_outputs), and the bias, for uncentered rule values."""
        cdef intp_t rule, head, output
        cdef intp_t rule_count = self.dense_rule_count + self.sparse.column_count
        # The last row is the bias.
        result = np.empty((rule_count + 1, self.output_count))
        cdef double[:, ::1] out = result
        cdef double weight, bias
        with nogil:
            for head in range(self.head_count):
                output, bias = self.get_output(head), self.intercepts[head]
                for rule in range(self.dense_rule_count):
                    weight = self.dense_weights[head * self.dense_width + rule]
                    weight *= self.dense_scales[rule]
                    if self.signs and weight * self.signs[rule] < 0:
                        weight = 0
                    out[rule, output] = <double>QUANTIZATION_SCALE * weight
                    bias -= self.dense_means[rule] * weight
                for rule in range(self.sparse.column_count):
                    out[self.dense_rule_count + rule, output] = (
                        self.sparse_weights[rule * self.sparse_stride + head]
                        - self.scaled_means[rule] * self.dual_sums[head]
                    )
                out[rule_count, output] = bias
            if self.output_count == 2:
                for rule in range(rule_count + 1):
                    out[rule, 0] = -out[rule, 1]
        return result[:rule_count], result[rule_count] + self.score_offset

    def run_epochs(self, uint64_t seed, double tolerance, intp_t max_epochs):
        """Train until a step moves its own row's scores by less than `tolerance` on average.

        Only rows with a nonzero sample weight take part. The solver is left with the mean of its
        weights over the last epoch.
        """
        cdef Arena arena = Arena()
        cdef int32_t* order = arena.allocate_int32(self.sparse.row_count + 1)
        cdef intp_t row, active_count, weighted_row_count = 0
        cdef bint is_softmax = self.head_count > 1 and not self.margin
        cdef double skip_factor = SOFTMAX_SKIP_FACTOR if is_softmax else DEFAULT_SKIP_FACTOR
        self.min_row_change = tolerance * skip_factor
        self.min_class_change = CLASS_SKIP_FACTOR * tolerance
        for row in range(self.sparse.row_count):
            weighted_row_count += self.sample_weight[row] != 0
        for _ in range(max_epochs - 1):
            active_count = self.shuffle_active_rows(order, &seed)
            if self.update_rows_interruptibly(order, active_count) < tolerance * weighted_row_count:
                break
        self.run_averaged_epoch(order, self.shuffle_active_rows(order, &seed))

    cdef int run_averaged_epoch(self, const int32_t* rows, intp_t row_count) except -1:
        """Take a step on each of `rows`, then set the weights to their mean over those steps.

        Where labels are noisy, each step overshoots a little, and the mean cancels that.
        """
        cdef intp_t snapshot, start, stop, weight_count = self.count_weights()
        cdef Arena arena = Arena()
        cdef float* mean_weights = arena.allocate_floats(weight_count)
        # As in the solver's state, the dual sums follow the intercepts.
        cdef double* mean_intercepts = arena.allocate_doubles(2 * self.head_count)
        for snapshot in range(SNAPSHOT_COUNT):
            start = row_count * snapshot // SNAPSHOT_COUNT
            stop = row_count * (snapshot + 1) // SNAPSHOT_COUNT
            self.update_rows_interruptibly(rows + start, stop - start)
            add_snapshot(mean_weights, self.dense_weights, weight_count)
            add_snapshot(mean_intercepts, self.intercepts, 2 * self.head_count)
        memcpy(self.dense_weights, mean_weights, weight_count * sizeof(float))
        memcpy(self.intercepts, mean_intercepts, 2 * self.head_count * sizeof(double))
        return 0

    cdef intp_t shuffle_active_rows(self, int32_t* order, uint64_t* rng_state) noexcept:
        """Write the rows of the next epoch to `order`, shuffled, and return their number."""
        cdef intp_t row, count = 0
        with nogil:
            for row in range(self.sparse.row_count):
                order[count] = row
                count += (self.sample_weight[row] != 0) & (self.row_states[row] != SKIPPED)
                # A row skips only one epoch at a time.
                self.row_states[row] = min(self.row_states[row], <uint8_t>ACTIVE)
            shuffle_prefix(rng_state, order, count, count)
        return count

    cdef double update_rows_interruptibly(self, const int32_t* rows, intp_t row_count) except -1:
        """Call `update_rows` without the GIL, and check for Ctrl-C between chunks of `rows`."""
        cdef intp_t start
        cdef double total_change = 0
        for start in range(0, row_count, 4096):
            with nogil:
                total_change += self.update_rows(
                    rows + start, min(ROWS_PER_SIGNAL_CHECK, row_count - start)
                )
            PyErr_CheckSignals()
        return total_change

    cdef double update_rows(self, const int32_t* rows, intp_t row_count) noexcept nogil:
        """Take a step on each of `rows`. Returns the summed change in each row's own scores."""
        cdef intp_t i, row, next_row, column, head
        cdef float* step = self.head_values
        cdef float dense_norm, sensitivity, score_change
        cdef double total_change = 0
        for i in range(row_count):
            # Rows come in random order, and may not fit the cache. These lines cannot be a function
            # of their own: GCC would see no effect in it, and remove the call.
            next_row = rows[min(i + PREFETCH_DISTANCE, row_count - 1)]
            for column in range(0, self.dense_width, 64):  # CACHE_LINE_BYTES
                prefetch_address(&self.dense[next_row, column])
            prefetch_address(self.duals + next_row * self.dual_stride)
            prefetch_address(self.squared_norms + next_row)
            prefetch_address(self.mean_products + next_row)
            prefetch_address(&self.y[next_row])
            prefetch_address(&self.sample_weight[next_row])

            row = rows[i]
            self.compute_head_scores(step, row)
            if self.row_states[row] == UNVISITED:
                dense_norm = 0
                add_dot_products(
                    &dense_norm, self.loaded_row, self.loaded_row, NULL, self.dense_width, 1
                )
                self.squared_norms[row] += dense_norm
            sensitivity = self.sample_weight[row] * self.squared_norms[row]
            self.compute_step(step, self.duals + row * self.dual_stride, self.y[row], sensitivity)
            score_change = 0
            for head in range(self.head_count):
                score_change += abs(step[head])
            # A shared head moves the scores of both classes.
            score_change *= sensitivity * (2 if self.output_count == 2 else 1)
            total_change += score_change
            self.row_states[row] = SKIPPED if score_change < self.min_row_change else ACTIVE
            if score_change > self.min_row_change / NEGLIGIBLE_STEP_DIVISOR:
                self.apply_step(row, step)
        return total_change

    cdef inline void load_row(self, intp_t row) noexcept nogil:
        """Write the centered and scaled dense rules of `row` to `loaded_row`."""
        cdef intp_t v, vector_count = self.dense_width // LANE_COUNT
        cdef float_vector* out = <float_vector*>self.loaded_row
        cdef const uint8_t* quantized = &self.dense[row, 0] if vector_count else NULL
        cdef const float_vector* means = <const float_vector*>self.dense_means
        cdef const float_vector* scales = <const float_vector*>self.dense_scales
        for v in range(vector_count):
            out[v] = (load_bytes(quantized + v * LANE_COUNT) - means[v]) * scales[v]

    cdef inline void compute_head_scores(self, float* out, intp_t row) noexcept nogil:
        """Write each head's score on `row` to `out`, and leave that row in `loaded_row`."""
        cdef intp_t head, width = self.dense_width
        cdef const float* weights
        if self.sparse.column_count:
            self.sparse.multiply_row(out, self.sparse_weights, self.sparse_stride, row)
            for head in range(self.head_count):
                out[head] += self.intercepts[head] - self.mean_products[row] * self.dual_sums[head]
        else:
            for head in range(self.head_count):
                out[head] = self.intercepts[head]
        self.load_row(row)
        # As many heads at a time as the registers hold. Literal counts let the compiler unroll.
        head = 0
        while head < self.head_count:
            weights = self.dense_weights + head * width
            if self.signs:
                add_dot_products(out + head, self.loaded_row, weights, self.signs, width, 1)
                head += 1
            elif LANE_COUNT == 16 and head + 4 <= self.head_count:
                add_dot_products(out + head, self.loaded_row, weights, NULL, width, 4)
                head += 4
            elif LANE_COUNT >= 8 and head + 2 <= self.head_count:
                add_dot_products(out + head, self.loaded_row, weights, NULL, width, 2)
                head += 2
            else:
                add_dot_products(out + head, self.loaded_row, weights, NULL, width, 1)
                head += 1

    cdef inline void compute_step(
        self, float* scores, const float* duals, double y, float sensitivity
    ) noexcept nogil:
        """Replace the `scores` of a row whose target is `y` with the changes in its `duals`."""
        cdef intp_t head
        cdef float target
        if self.output_count == 1:
            scores[0] = compute_squared_error_step(scores[0], <float>y, duals[0], sensitivity)
        elif self.margin:
            for head in range(self.head_count):
                target = self.margin * ((self.get_output(head) == y) - 1.0 / self.output_count)
                scores[head] = compute_squared_error_step(
                    scores[head], target, duals[head], sensitivity
                )
        elif self.output_count == 2:
            scores[0] = compute_logistic_step(scores[0], <float>y, duals[0], sensitivity)
        else:
            compute_softmax_step(
                scores, duals, self.head_count, <intp_t>y, sensitivity, self.min_class_change
            )

    cdef inline void apply_step(self, intp_t row, float* step) noexcept nogil:
        """Add `step` to the loaded `row`'s duals, and update the weights. Overwrites `step`."""
        cdef intp_t i, v, head, changed_count = 0, vector_count = self.dense_width // LANE_COUNT
        cdef const float_vector* values = <float_vector*>self.loaded_row
        cdef float* duals = self.duals + row * self.dual_stride
        cdef float_vector* weights
        cdef float head_step, sample_weight = self.sample_weight[row]
        cdef double intercept_scale = self.mean_norm - self.mean_products[row]
        for head in range(self.head_count):
            duals[head] += step[head]
            step[head] *= sample_weight
            self.dual_sums[head] += step[head]
            self.intercepts[head] += intercept_scale * step[head]
            self.changed_heads[changed_count] = head
            changed_count += step[head] != 0
        for i in range(changed_count):
            head = self.changed_heads[i]
            weights = <float_vector*>(self.dense_weights + head * self.dense_width)
            head_step = step[head]
            for v in range(0, vector_count, 2):
                weights[v] += values[v] * head_step
                weights[v + 1] += values[v + 1] * head_step
        if not self.sparse.column_count:
            return
        memset(step + self.head_count, 0, (self.sparse_stride - self.head_count) * sizeof(float))
        if self.sparse_stride == LANE_COUNT:
            self.sparse.update_weights(
                self.sparse_weights, LANE_COUNT, row, step, self.sparse_scales
            )
        else:
            self.sparse.update_weights(
                self.sparse_weights, self.sparse_stride, row, step, self.sparse_scales
            )

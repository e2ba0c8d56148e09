# The weighted sum of all rules, which takes nearly all of a prediction's time.
# aml_learn.features.scoring.plan builds the tables, and defines their terms.
from libc.math cimport log, sqrtf

cdef extern from "simd.h" nogil:
    const float RAMP_LENGTH
    float_vector compute_smoothstep(float_vector)
    float_vector select_lanes(float_vector, float_vector, float_vector)
    float_vector compute_exp(float_vector)

cdef enum:
    # This many rules are summed in float32, and their values stay in the L1 cache. As the step of
    # a range it is written as 128.
    RULE_GROUP_SIZE = 128

cdef struct ScoreBuffers:
    # Each of these holds one block of rows for each of its items.
    float_vector* lines
    float_vector* slope_changes
    float_vector* masks
    float_vector* slots
    float_vector* rule_values
    double* sums
    # For each mask, whether it selects any row of the block.
    int32_t* is_mask_set


@cython.final
cdef class ScoreEvaluator:
    """Executes an aml_learn.features.scoring.plan.ScorePlan, whose fields these are."""
    cdef ClauseEvaluator hard_clauses
    cdef const int32_t[::1] line_inputs, term_indptr, term_lines, ramp_indptr, ramp_lines
    cdef const int32_t[::1] ramp_slots, ramp_is_paired, override_indptr, override_slots
    cdef const int32_t[::1] override_masks, rule_indptr, rules, clause_indptr, clause_slots
    cdef const double[:, ::1] line_transforms
    cdef const float[::1] term_weights, term_widenings, ramp_starts, ramp_slopes, override_values
    cdef intp_t input_count, input_line_count, line_count, slot_count, tile_count

    def __cinit__(self, ClauseEvaluator hard_clauses not None, plan):
        self.hard_clauses, self.input_count = hard_clauses, hard_clauses.feature_count
        self.line_inputs, self.line_transforms = plan.line_inputs, plan.line_transforms
        self.term_indptr, self.term_lines, self.term_weights, self.term_widenings = plan.terms
        (
            self.ramp_indptr, self.ramp_lines, self.ramp_slots, self.ramp_is_paired,
            self.ramp_starts, self.ramp_slopes,
        ) = plan.ramps
        (
            self.override_indptr, self.override_slots, self.override_masks, self.override_values
        ) = plan.overrides
        self.rule_indptr, self.rules = plan.tile_rules
        self.clause_indptr, self.clause_slots = plan.rule_slots
        self.input_line_count, self.slot_count = self.line_inputs.shape[0], plan.slot_count
        self.line_count = self.input_line_count + self.term_indptr.shape[0] - 1
        self.tile_count = self.rule_indptr.shape[0] - 1
        check_argument(
            self.line_transforms.shape[0] == self.input_line_count <= self.line_count
            and self.line_transforms.shape[1] == 4
            and self.term_lines.shape[0] == self.term_weights.shape[0]
            and self.term_lines.shape[0] == self.term_widenings.shape[0]
            and self.ramp_lines.shape[0] == self.ramp_slots.shape[0] == self.ramp_starts.shape[0]
            and self.ramp_lines.shape[0] == self.ramp_slopes.shape[0]
            and self.ramp_lines.shape[0] == self.ramp_is_paired.shape[0]
            and self.override_slots.shape[0] == self.override_masks.shape[0]
            and self.override_slots.shape[0] == self.override_values.shape[0]
            and self.ramp_indptr.shape[0] == self.override_indptr.shape[0] == self.tile_count + 1
            and self.clause_indptr.shape[0] == self.rules.shape[0] + 1
            and self.slot_count >= hard_clauses.constant_count,
            "plan must have parallel arrays of equal lengths, and a slot for each hard clause",
        )
        check_indices(self.line_inputs, self.input_count, "line_inputs")
        check_indices(self.term_indptr, self.term_lines.shape[0] + 1, "term_indptr")
        check_indices(self.term_lines, self.input_line_count, "term_lines")
        check_indices(self.ramp_indptr, self.ramp_lines.shape[0] + 1, "ramp_indptr")
        check_indices(self.ramp_lines, self.line_count, "ramp_lines")
        check_indices(self.ramp_slots, self.slot_count, "ramp_slots")
        check_indices(self.override_indptr, self.override_slots.shape[0] + 1, "override_indptr")
        check_indices(self.override_slots, self.slot_count, "override_slots")
        check_indices(
            self.override_masks, self.input_count + self.input_line_count, "override_masks"
        )
        check_indices(self.rule_indptr, self.rules.shape[0] + 1, "rule_indptr")
        check_indices(self.rules, self.rules.shape[0], "rules")
        check_indices(self.clause_indptr, self.clause_slots.shape[0] + 1, "clause_indptr")
        check_indices(self.clause_slots, self.slot_count, "clause_slots")

    def write_sums(
        self,
        const double[:, ::1] inputs,
        const uint8_t[:, ::1] is_unknown,
        const float[:, ::1] weights,
        double[:, ::1] out,
    ):
        """Write the sum of each rule's value times its `weights` to `out`, (n_rows, n_outputs).

        `inputs` has the shape (n_inputs, n_rows). `is_unknown` covers its first rows, or none.
        """
        cdef intp_t row_count = inputs.shape[1], output_count = weights.shape[1]
        self.hard_clauses.check_features(inputs)
        check_argument(
            is_unknown.shape[0] <= self.input_count and is_unknown.shape[1] == row_count,
            "is_unknown must have the columns of inputs, and at most its rows",
        )
        check_argument(
            weights.shape[0] == self.rules.shape[0], "weights must have a row for each rule"
        )
        check_argument(
            out.shape[0] == row_count and out.shape[1] == output_count > 0,
            "out must have the shape (n_rows, n_outputs)",
        )
        cdef Arena arena = Arena()
        cdef intp_t mask_count = self.input_count + self.input_line_count
        cdef ScoreBuffers buffers
        buffers.lines = allocate_blocks(arena, self.line_count)
        buffers.slope_changes = allocate_blocks(arena, self.line_count)
        buffers.masks = <float_vector*>arena.allocate_floats(mask_count * BLOCK_SIZE)
        # The last slot can have a complement.
        buffers.slots = allocate_blocks(arena, self.slot_count + 1)
        buffers.rule_values = allocate_blocks(arena, RULE_GROUP_SIZE)
        buffers.sums = arena.allocate_doubles(output_count * BLOCK_SIZE)
        buffers.is_mask_set = arena.allocate_int32(mask_count)
        cdef intp_t i, tile, output, first_row
        cdef bint has_unknown, has_missing
        with nogil:
            for first_row in range(0, row_count, 32):
                has_unknown = load_unknown_masks(&buffers, is_unknown, first_row)
                has_missing = self.load_lines(&buffers, inputs, first_row)
                self.sum_terms(buffers.lines, self.term_weights)
                if has_unknown:
                    self.compute_slope_changes(&buffers)
                self.hard_clauses.evaluate_block(<float*>buffers.slots, inputs, first_row)
                memset(buffers.sums, 0, output_count * BLOCK_SIZE * sizeof(double))
                for tile in range(self.tile_count):
                    self.evaluate_ramps(&buffers, tile, has_unknown)
                    if has_unknown or has_missing:
                        self.apply_overrides(&buffers, tile)
                    self.add_rules(&buffers, tile, weights)
                for i in range(min(BLOCK_SIZE, row_count - first_row)):
                    for output in range(output_count):
                        out[first_row + i, output] = buffers.sums[output * BLOCK_SIZE + i]

    cdef bint load_lines(
        self, ScoreBuffers* buffers, const double[:, ::1] inputs, intp_t first_row
    ) noexcept nogil:
        """Write the inputs' lines and their masks. Returns whether any of those masks is set."""
        cdef double[BLOCK_SIZE] x
        cdef double center, scale, lower, upper, value
        cdef intp_t i, line, mask_index
        cdef float* out
        cdef float* unknown
        cdef int32_t is_set, is_any_set = 0
        for line in range(self.input_line_count):
            is_set = load_block(
                x, &inputs[self.line_inputs[line], first_row], inputs.shape[1] - first_row
            )
            center, scale = self.line_transforms[line, 0], self.line_transforms[line, 1]
            lower, upper = self.line_transforms[line, 2], self.line_transforms[line, 3]
            out = <float*>buffers.lines + line * BLOCK_SIZE
            for i in range(BLOCK_SIZE):
                out[i] = <float>clip_and_center((x[i] - center) * scale, lower, upper, 0)
            mask_index = self.input_count + line
            if is_set:
                out = <float*>buffers.masks + mask_index * BLOCK_SIZE
                unknown = <float*>buffers.masks + <intp_t>self.line_inputs[line] * BLOCK_SIZE
                is_set = 0
                for i in range(BLOCK_SIZE):
                    out[i] = (x[i] != x[i]) & (unknown[i] == 0)
                    is_set |= out[i] != 0
            buffers.is_mask_set[mask_index] = is_set
            is_any_set |= is_set
        return is_any_set

    cdef void sum_terms(self, float_vector* blocks, const float[::1] factors) noexcept nogil:
        """Set each projection's item of `blocks` to the sum of its terms' items times `factors`."""
        cdef float_vector[MAX_BLOCK_VECTORS] sums
        cdef const float_vector* block
        cdef intp_t v, term, projection
        for projection in range(self.line_count - self.input_line_count):
            for v in range(BLOCK_VECTORS):
                sums[v] = ZERO_VECTOR
            for term in range(self.term_indptr[projection], self.term_indptr[projection + 1]):
                block = blocks + <intp_t>self.term_lines[term] * BLOCK_VECTORS
                for v in range(BLOCK_VECTORS):
                    sums[v] += block[v] * factors[term]
            for v in range(BLOCK_VECTORS):
                blocks[(self.input_line_count + projection) * BLOCK_VECTORS + v] = sums[v]

    cdef void compute_slope_changes(self, ScoreBuffers* buffers) noexcept nogil:
        """Write the relative change that unknown inputs make to each projection's ramp slopes."""
        cdef float* changes = <float*>buffers.slope_changes
        cdef intp_t i, line
        # The inputs' lines keep their slopes, so their blocks are free to hold the summands.
        for line in range(self.input_line_count):
            memcpy(
                changes + line * BLOCK_SIZE,
                <float*>buffers.masks + <intp_t>self.line_inputs[line] * BLOCK_SIZE,
                BLOCK_SIZE * sizeof(float),
            )
        self.sum_terms(buffers.slope_changes, self.term_widenings)
        for i in range(self.input_line_count * BLOCK_SIZE, self.line_count * BLOCK_SIZE):
            changes[i] = <float>1 / sqrtf(<float>1 + changes[i]) - <float>1

    cdef void evaluate_ramps(
        self, ScoreBuffers* buffers, intp_t tile, bint has_unknown
    ) noexcept nogil:
        """Write the smooth clauses of `tile` to their slots."""
        cdef const int32_t* lines = get_int32_data(self.ramp_lines)
        cdef const int32_t* slots = get_int32_data(self.ramp_slots)
        cdef const int32_t* is_paired = get_int32_data(self.ramp_is_paired)
        cdef const float* starts = get_float_data(self.ramp_starts)
        cdef const float* slopes = get_float_data(self.ramp_slopes)
        cdef intp_t first_widened = self.input_line_count if has_unknown else self.line_count
        cdef ScoreBuffers blocks = buffers[0]
        cdef float_vector[MAX_BLOCK_VECTORS] values
        cdef float_vector* out
        cdef intp_t v, ramp, line
        for ramp in range(self.ramp_indptr[tile], self.ramp_indptr[tile + 1]):
            line, out = lines[ramp], blocks.slots + <intp_t>slots[ramp] * BLOCK_VECTORS
            for v in range(BLOCK_VECTORS):
                values[v] = (blocks.lines[line * BLOCK_VECTORS + v] - starts[ramp]) * slopes[ramp]
            if line >= first_widened:
                # This adds exactly 0 in a row with no unknown input.
                for v in range(BLOCK_VECTORS):
                    values[v] += (
                        (values[v] - RAMP_LENGTH / <float>2)
                        * blocks.slope_changes[line * BLOCK_VECTORS + v]
                    )
            for v in range(BLOCK_VECTORS):
                values[v] = compute_smoothstep(values[v])
                out[v] = values[v]
            if is_paired[ramp]:
                for v in range(BLOCK_VECTORS):
                    out[BLOCK_VECTORS + v] = <float>1 - values[v]

    cdef void apply_overrides(self, ScoreBuffers* buffers, intp_t tile) noexcept nogil:
        """Replace the clauses of `tile` by their constants in the rows that their masks select."""
        cdef const int32_t* masks = get_int32_data(self.override_masks)
        cdef ScoreBuffers blocks = buffers[0]
        cdef float_vector value
        cdef float_vector* mask
        cdef float_vector* out
        cdef intp_t v, override
        for override in range(self.override_indptr[tile], self.override_indptr[tile + 1]):
            if blocks.is_mask_set[masks[override]]:
                mask = blocks.masks + <intp_t>masks[override] * BLOCK_VECTORS
                out = blocks.slots + <intp_t>self.override_slots[override] * BLOCK_VECTORS
                value = ZERO_VECTOR + self.override_values[override]
                for v in range(BLOCK_VECTORS):
                    out[v] = select_lanes(mask[v], value, out[v])

    cdef void add_rules(
        self, ScoreBuffers* buffers, intp_t tile, const float[:, ::1] weights
    ) noexcept nogil:
        """Add the weighted values of the rules of `tile` to the sums."""
        cdef const int32_t* rules = get_int32_data(self.rules)
        cdef const int32_t* indptr = get_int32_data(self.clause_indptr)
        cdef const int32_t* slots = get_int32_data(self.clause_slots)
        cdef ScoreBuffers blocks = buffers[0]
        cdef float_vector[MAX_BLOCK_VECTORS] product, sums, next_sums
        cdef const float_vector* values
        cdef intp_t output_count = weights.shape[1], tile_stop = self.rule_indptr[tile + 1]
        cdef intp_t v, rule, start, stop, output, next_output
        for start in range(self.rule_indptr[tile], tile_stop, 128):
            stop = min(start + RULE_GROUP_SIZE, tile_stop)
            if output_count == 1:
                for v in range(BLOCK_VECTORS):
                    sums[v] = ZERO_VECTOR
                for rule in range(start, stop):
                    multiply_blocks(
                        product, weights[rules[rule], 0], <float*>blocks.slots, slots, indptr + rule
                    )
                    for v in range(BLOCK_VECTORS):
                        sums[v] += product[v]
                add_block(blocks.sums, sums)
                continue
            for rule in range(start, stop):
                multiply_blocks(product, 1, <float*>blocks.slots, slots, indptr + rule)
                for v in range(BLOCK_VECTORS):
                    blocks.rule_values[(rule - start) * BLOCK_VECTORS + v] = product[v]
            # The sums of two outputs at a time stay in registers.
            for output in range(0, output_count, 2):
                next_output = min(output + 1, output_count - 1)
                for v in range(BLOCK_VECTORS):
                    sums[v], next_sums[v] = ZERO_VECTOR, ZERO_VECTOR
                for rule in range(start, stop):
                    values = blocks.rule_values + (rule - start) * BLOCK_VECTORS
                    for v in range(BLOCK_VECTORS):
                        sums[v] += values[v] * weights[rules[rule], output]
                        next_sums[v] += values[v] * weights[rules[rule], next_output]
                add_block(blocks.sums + output * BLOCK_SIZE, sums)
                if next_output > output:
                    add_block(blocks.sums + next_output * BLOCK_SIZE, next_sums)


# A store to a block could alias a field, so the inner loops keep each array's address in a local.
cdef inline const int32_t* get_int32_data(const int32_t[::1] array) noexcept nogil:
    return &array[0] if array.shape[0] else NULL


cdef inline const float* get_float_data(const float[::1] array) noexcept nogil:
    return &array[0] if array.shape[0] else NULL


cdef float_vector* allocate_blocks(Arena arena, intp_t count) except NULL:
    """Return `count` uninitialized blocks."""
    return <float_vector*>arena.allocate_bytes(count * BLOCK_SIZE * sizeof(float))


cdef bint load_unknown_masks(
    ScoreBuffers* buffers, const uint8_t[:, ::1] is_unknown, intp_t first_row
) noexcept nogil:
    """Write a block of each row of `is_unknown` to its mask. Returns whether any is set."""
    cdef intp_t i, index, block_rows = min(BLOCK_SIZE, is_unknown.shape[1] - first_row)
    cdef uint8_t[BLOCK_SIZE] flags
    cdef uint8_t is_set, is_any_set = 0
    memset(flags, 0, BLOCK_SIZE)
    for index in range(is_unknown.shape[0]):
        memcpy(flags, &is_unknown[index, first_row], block_rows)
        is_set = 0
        for i in range(BLOCK_SIZE):
            (<float*>buffers.masks)[index * BLOCK_SIZE + i] = flags[i]
            is_set |= flags[i]
        buffers.is_mask_set[index] = is_set
        is_any_set |= is_set
    return is_any_set


cdef inline void add_block(double* sums, const float_vector* block) noexcept nogil:
    """Add the floats of `block` to `sums`."""
    cdef intp_t i
    for i in range(BLOCK_SIZE):
        sums[i] += (<const float*>block)[i]


def average_shifted_softmax(
    double[:, ::1] scores, const uint8_t[:, ::1] is_selected, const float[:, ::1] offsets
):
    """Replace each row of `scores` by the centered log of its mean softmax over 32 samples.

    A sample's scores are the row's plus its selected `offsets`. These have the shape
    (n_columns, n_classes * 32), and `is_selected` has (n_rows, n_columns). A row that selects no
    column is left as it is.
    """
    cdef intp_t class_count = scores.shape[1], column_count = is_selected.shape[1]
    check_argument(is_selected.shape[0] == scores.shape[0], "is_selected must have n_rows rows")
    check_argument(
        offsets.shape[0] == column_count and offsets.shape[1] == class_count * BLOCK_SIZE > 0,
        "offsets must have the shape (n_columns, n_classes * 32)",
    )
    cdef Arena arena = Arena()
    cdef float_vector* samples = allocate_blocks(arena, class_count)
    cdef int32_t* columns = arena.allocate_int32(column_count + 1)
    cdef float_vector[MAX_BLOCK_VECTORS] block
    cdef const float_vector* offset
    cdef intp_t i, v, row, output, selected_count
    with nogil:
        for row in range(scores.shape[0]):
            selected_count = 0
            for i in range(column_count):
                columns[selected_count] = i
                selected_count += is_selected[row, i] != 0
            if not selected_count:
                continue
            for output in range(class_count):
                for v in range(BLOCK_VECTORS):
                    block[v] = ZERO_VECTOR + <float>scores[row, output]
                for i in range(selected_count):
                    offset = <const float_vector*>&offsets[columns[i], output * BLOCK_SIZE]
                    for v in range(BLOCK_VECTORS):
                        block[v] += offset[v]
                for v in range(BLOCK_VECTORS):
                    samples[output * BLOCK_VECTORS + v] = block[v]
            average_softmax(&scores[row, 0], samples, class_count)


cdef inline void average_softmax(
    double* out, float_vector* samples, intp_t class_count
) noexcept nogil:
    """Write the centered log of the mean softmax of `samples`, a block for each class, to `out`."""
    cdef float_vector[MAX_BLOCK_VECTORS] maxima, normalizers, block
    cdef float_vector* values
    cdef float_vector class_maxima, class_factor
    cdef float class_maximum
    cdef double mean = 0
    cdef intp_t v, output
    for v in range(BLOCK_VECTORS):
        maxima[v], normalizers[v] = samples[v], ZERO_VECTOR
    for output in range(1, class_count):
        for v in range(BLOCK_VECTORS):
            maxima[v] = compute_maximum(maxima[v], samples[output * BLOCK_VECTORS + v])
    # A class's largest value is factored out, so that even a tiny probability stays accurate.
    for output in range(class_count):
        values = samples + output * BLOCK_VECTORS
        class_maxima = values[0] - maxima[0]
        for v in range(BLOCK_VECTORS):
            values[v] -= maxima[v]
            class_maxima = compute_maximum(class_maxima, values[v])
        class_maximum = (<float*>&class_maxima)[0]
        for v in range(1, LANE_COUNT):
            class_maximum = max(class_maximum, (<float*>&class_maxima)[v])
        class_factor = compute_exp(ZERO_VECTOR + class_maximum)
        for v in range(BLOCK_VECTORS):
            values[v] = compute_exp(values[v] - class_maximum)
            normalizers[v] += values[v] * class_factor
        out[output] = class_maximum
    for output in range(class_count):
        for v in range(BLOCK_VECTORS):
            block[v] = samples[output * BLOCK_VECTORS + v] / normalizers[v]
        out[output] += log(sum_block(block))
        mean += out[output] / class_count
    for output in range(class_count):
        out[output] -= mean

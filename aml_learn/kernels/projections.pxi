# Evaluating oblique projections (aml_learn.features.projections), and finding them in training.
from libc.math cimport sqrt, sqrtf

# A column is constant unless its variance exceeds this fraction of its mean square.
cdef double MIN_RELATIVE_VARIANCE = 1e-10
# Keeps a variance or a squared length that is used as a divisor above zero.
cdef double MIN_SQUARED_SCALE = 1e-200
# The Laplace kernel's squared bandwidth is this many times the rows' mean squared norm.
cdef double SQUARED_BANDWIDTH_FACTOR = 8
# Rows coincide if their squared distance, in bandwidths, is no larger than this.
cdef double MIN_SQUARED_DISTANCE = 1e-9


cdef inline double clip_and_center(
    double value, double lower, double upper, double center
) noexcept nogil:
    """Return `value` clipped to the bounds, minus `center`. NaN becomes 0."""
    cdef double clipped = value if value > lower else lower
    clipped = clipped if clipped < upper else upper
    return clipped - center if value == value else 0


def compute_projections(
    const double[:, :] numeric,
    const int32_t[:, ::1] columns,
    const double[:, ::1] weights,
    const double[::1] lower,
    const double[::1] upper,
    const double[::1] center,
    double[:, ::1] out,
):
    """Write the projections of `numeric` to `out`, of shape (n_projections, n_rows).

    A row's sums have a fixed order, so they do not depend on the other rows.
    """
    cdef intp_t row_count = numeric.shape[0], column_count = numeric.shape[1]
    cdef intp_t projection_count = columns.shape[0], max_terms = columns.shape[1]
    check_argument(
        lower.shape[0] == upper.shape[0] == center.shape[0] == column_count,
        "lower, upper and center must have an item for each column",
    )
    check_argument(
        weights.shape[0] == projection_count and weights.shape[1] == max_terms,
        "weights must have the shape of columns",
    )
    check_argument(
        out.shape[0] == projection_count and out.shape[1] == row_count,
        "out must have the shape (n_projections, n_rows)",
    )

    # Each column in use gets a line of the block buffer, from 1 on. The terms with a nonzero
    # weight are stored in CSR form.
    cdef Arena arena = Arena()
    cdef int32_t* line_of_column = arena.allocate_int32(column_count)
    cdef int32_t* column_of_line = arena.allocate_int32(column_count + 1)
    cdef int32_t* term_lines = arena.allocate_int32(projection_count * max_terms)
    cdef double* term_weights = arena.allocate_doubles(projection_count * max_terms)
    cdef int64_t* term_indptr = arena.allocate_int64(projection_count + 1)
    cdef intp_t i, projection, term, column, line_count = 0, term_count = 0
    for projection in range(projection_count):
        for term in range(max_terms):
            column = columns[projection, term]
            check_argument(0 <= column < column_count, "columns must be columns of numeric")
            if weights[projection, term]:
                if not line_of_column[column]:
                    line_count += 1
                    line_of_column[column], column_of_line[line_count] = line_count, column
                term_lines[term_count] = line_of_column[column]
                term_weights[term_count] = weights[projection, term]
                term_count += 1
        term_indptr[projection + 1] = term_count

    cdef double* block = arena.allocate_doubles((line_count + 1) * BLOCK_SIZE)
    cdef double[BLOCK_SIZE] sums
    cdef double* line
    cdef double column_lower, column_upper, column_center
    cdef intp_t line_index, first_row, block_rows
    with nogil:
        for first_row in range(0, row_count, 32):
            block_rows = min(BLOCK_SIZE, row_count - first_row)
            for line_index in range(1, line_count + 1):
                column, line = column_of_line[line_index], block + line_index * BLOCK_SIZE
                column_lower, column_upper = lower[column], upper[column]
                column_center = center[column]
                for i in range(block_rows):
                    line[i] = numeric[first_row + i, column]
                for i in range(BLOCK_SIZE):
                    line[i] = clip_and_center(line[i], column_lower, column_upper, column_center)
            for projection in range(projection_count):
                for i in range(BLOCK_SIZE):
                    sums[i] = 0
                for term in range(term_indptr[projection], term_indptr[projection + 1]):
                    line = block + term_lines[term] * BLOCK_SIZE
                    for i in range(BLOCK_SIZE):
                        sums[i] += term_weights[term] * line[i]
                line = &out[projection, first_row]
                if block_rows == BLOCK_SIZE:
                    for i in range(BLOCK_SIZE):
                        line[i] = sums[i]
                else:
                    memcpy(line, sums, block_rows * sizeof(double))


def standardize_columns(
    const double[:, :] numeric,
    const double[::1] lower,
    const double[::1] upper,
    const double[::1] center,
    const int32_t[::1] labels,
    intp_t class_count,
):
    """Clip and center each column of `numeric`, and divide it by its standard deviation.

    Returns those values, (n_columns, n_rows); their sums by class, (n_columns, class_count); and
    the standard deviations. A constant column has zeros in all three.
    """
    cdef intp_t row, column, label, row_count = numeric.shape[0], column_count = numeric.shape[1]
    check_argument(
        lower.shape[0] == upper.shape[0] == center.shape[0] == column_count,
        "lower, upper and center must have an item for each column",
    )
    check_argument(0 < row_count == labels.shape[0], "numeric must have rows, each with a label")
    check_indices(labels, class_count, "labels")
    result = (
        np.empty((column_count, row_count)),
        np.zeros((column_count, class_count)),
        np.zeros(column_count),
    )
    cdef double[:, ::1] standardized = result[0], class_sums = result[1]
    cdef double[::1] deviations = result[2]
    cdef double value, total, square_total, run_total, mean, mean_square, variance, inverse_scale
    with nogil:
        for column in range(column_count):
            total = square_total = run_total = 0
            for row in range(row_count):
                value = clip_and_center(
                    numeric[row, column], lower[column], upper[column], center[column]
                )
                standardized[column, row] = value
                total += value
                square_total += value * value
                run_total += value
                if row + 1 == row_count or labels[row + 1] != labels[row]:
                    class_sums[column, labels[row]] += run_total
                    run_total = 0
            mean, mean_square = total / row_count, square_total / row_count
            variance = mean_square - mean * mean
            inverse_scale = 0
            if variance > max(MIN_RELATIVE_VARIANCE * mean_square, MIN_SQUARED_SCALE):
                deviations[column] = sqrt(variance)
                inverse_scale = 1 / deviations[column]
            for row in range(row_count):
                standardized[column, row] *= inverse_scale
            for label in range(class_count):
                class_sums[column, label] *= inverse_scale
    return result


def sample_discriminants(
    const double[:, ::1] standardized,
    const double[:, ::1] scatter,
    const int64_t[::1] class_sizes,
    intp_t projection_count,
    intp_t min_columns,
    intp_t max_columns,
    intp_t rows_per_class,
    uint64_t seed,
):
    """Return the columns and weights of random linear discriminants, a row for each.

    `standardized` has the shape (n_columns, n_rows), with its rows sorted by class. A discriminant
    takes random columns and `rows_per_class` random rows of two random classes. Its weights solve
    `scatter`, which must be positive definite, for the difference between the two classes' sums.
    """
    cdef intp_t label, row_count = 0
    cdef intp_t column_count = standardized.shape[0], class_count = class_sizes.shape[0]
    cdef Arena arena = Arena()
    cdef int64_t* class_offsets = arena.allocate_int64(class_count)
    for label in range(class_count):
        check_argument(
            0 < class_sizes[label] <= standardized.shape[1] - row_count,
            "class_sizes must be positive, and sum to at most n_rows",
        )
        class_offsets[label] = row_count
        row_count += class_sizes[label]
    check_argument(class_count > 1, "class_sizes must have at least two classes")
    check_argument(
        0 < min_columns <= max_columns <= column_count,
        "0 < min_columns <= max_columns <= n_columns must hold",
    )
    check_argument(
        scatter.shape[0] == scatter.shape[1] == column_count,
        "scatter must have the shape (n_columns, n_columns)",
    )

    shape = projection_count, max_columns
    result = np.zeros(shape, np.int32), np.zeros(shape)
    cdef int32_t[:, ::1] columns = result[0]
    cdef double[:, ::1] weights = result[1]
    cdef int32_t* permutation = arena.allocate_int32(column_count)
    cdef double* system = arena.allocate_doubles(max_columns * max_columns)
    cdef intp_t[2] class_pair
    cdef intp_t i, j, projection, term_count, draw, row, sign
    for i in range(column_count):
        permutation[i] = i
    with nogil:
        for projection in range(projection_count):
            term_count = min_columns + draw_index(&seed, max_columns - min_columns + 1)
            shuffle_prefix(&seed, permutation, column_count, term_count)
            class_pair[0] = draw_index(&seed, class_count)
            class_pair[1] = (class_pair[0] + 1 + draw_index(&seed, class_count - 1)) % class_count
            for draw in range(2 * rows_per_class):
                label, sign = class_pair[draw % 2], -1 if draw % 2 else 1
                row = class_offsets[label] + draw_index(&seed, class_sizes[label])
                for i in range(term_count):
                    weights[projection, i] += sign * standardized[permutation[i], row]
            for i in range(term_count):
                columns[projection, i] = permutation[i]
                for j in range(i, term_count):
                    system[i * term_count + j] = scatter[permutation[i], permutation[j]]
            solve_symmetric(system, &weights[projection, 0], term_count)
    return result


cdef void solve_symmetric(double* matrix, double* vector, intp_t size) noexcept nogil:
    """Replace `vector` with the solution of a system whose upper triangle is in `matrix`.

    This is Gaussian elimination, which for such small systems is quicker than a call to LAPACK.
    """
    cdef intp_t row, column, pivot
    cdef double factor
    for pivot in range(size):
        for row in range(pivot + 1, size):
            factor = matrix[pivot * size + row] / matrix[pivot * size + pivot]
            vector[row] -= factor * vector[pivot]
            for column in range(row, size):
                matrix[row * size + column] -= factor * matrix[pivot * size + column]
    for row in range(size - 1, -1, -1):
        for column in range(row + 1, size):
            vector[row] -= matrix[row * size + column] * vector[column]
        vector[row] /= matrix[row * size + row]


def compute_laplace_kernel(const double[:, ::1] gram):
    """Return exp(-distance) for each pair of rows, and exp(-distance) / distance.

    `gram` holds the rows' inner products. The second matrix, which scales the kernel's gradient,
    is 0 for rows that coincide.
    """
    cdef intp_t i, j, v, row_count = gram.shape[0], padded_count = round_up_to_vector(row_count)
    check_argument(gram.shape[1] == row_count, "gram must be square")
    result = np.empty((row_count, row_count)), np.empty((row_count, row_count))
    cdef double[:, ::1] kernel = result[0], gradient_factors = result[1]
    cdef Arena arena = Arena()
    cdef double* squared_norms = arena.allocate_doubles(row_count)
    cdef float* distances = arena.allocate_floats(padded_count)
    cdef float* similarities = arena.allocate_floats(padded_count)
    cdef double squared_bandwidth = MIN_SQUARED_SCALE, min_square = MIN_SQUARED_DISTANCE, square
    with nogil:
        for i in range(row_count):
            squared_norms[i] = gram[i, i]
            squared_bandwidth += SQUARED_BANDWIDTH_FACTOR * squared_norms[i] / row_count
        for i in range(row_count):
            for j in range(row_count):
                square = squared_norms[i] + squared_norms[j] - 2 * gram[i, j]
                square *= 1 / squared_bandwidth
                distances[j] = sqrtf(<float>(square if square > min_square else 0))
            for v in range(padded_count // LANE_COUNT):
                (<float_vector*>similarities)[v] = approximate_exp(-(<float_vector*>distances)[v])
            for j in range(row_count):
                kernel[i, j] = similarities[j]
                gradient_factors[i, j] = (
                    similarities[j] / distances[j] if distances[j] > 0 else <float>0
                )
    return result

# Thresholds on numeric features, for aml_learn.features.binning.
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, isnan, rint, sqrt

cdef enum:
    MAX_TREE_DEPTH = 7
    # Smoothing widths are estimated from this many evenly spaced quantiles.
    QUANTILE_COUNT = 25
    # The local range at a threshold reaches this many quantiles beyond the nearest on each side.
    QUANTILE_RADIUS = 4

# Larger values count as infinite, since their squares could overflow.
cdef double MAX_FINITE_MAGNITUDE = 1e100
# The largest power of ten that a double holds exactly.
cdef double MAX_DECIMAL_SCALE = 1e22
# A split must raise the purity by this fraction, which is more than rounding can.
cdef double MIN_PURITY_GAIN = 1e-12


def find_thresholds(
    const double[:, ::1] feature_values,
    intp_t level_count,
    sort_order=None,
    labels=None,
    intp_t tree_depth=0,
):
    """Return ascending thresholds and their widths, each of shape (n_features, level_count - 1).

    Unused thresholds are infinite. Each row of `feature_values` must be sorted with NaN last,
    unless `sort_order` holds its argsort. In that case a decision tree of `tree_depth`, fitted to
    `labels`, supplies some of the thresholds.
    """
    cdef intp_t i, feature, row, class_count = 1
    cdef intp_t feature_count = feature_values.shape[0], row_count = feature_values.shape[1]
    cdef const int64_t[:, ::1] order = sort_order
    cdef const int32_t[::1] row_labels = labels
    check_argument(0 <= tree_depth <= MAX_TREE_DEPTH, "tree_depth must be from 0 to 7")
    cdef intp_t quantile_level_count = level_count - ((1 << tree_depth) - 1)
    check_argument(quantile_level_count > 1, "level_count must exceed 2**tree_depth")
    check_argument(
        (sort_order is None) == (tree_depth == 0), "sort_order and tree_depth need each other"
    )
    if tree_depth:
        check_argument(
            labels is not None and row_labels.shape[0] == row_count,
            "labels must have an item for each row",
        )
        check_argument(
            order.shape[0] == feature_count and order.shape[1] == row_count,
            "sort_order must have the shape of feature_values",
        )
        for i in range(row_count):
            class_count = max(class_count, row_labels[i] + 1)
        check_indices(row_labels, class_count, "labels")

    result = np.empty((2, feature_count, level_count - 1))
    cdef double[:, :, ::1] out = result
    cdef Arena arena = Arena()
    cdef double* gathered_values = arena.allocate_doubles(row_count)
    cdef int32_t* sorted_labels = arena.allocate_int32(row_count)
    cdef int64_t* class_counts = arena.allocate_int64(2 * class_count)
    cdef const double* values = gathered_values
    cdef double* thresholds
    cdef double* widths
    cdef intp_t observed_count, threshold_count
    with nogil:
        for feature in range(feature_count):
            if tree_depth:
                for i in range(row_count):
                    row = min(<size_t>order[feature, i], <size_t>row_count - 1)
                    gathered_values[i] = feature_values[feature, row]
                    sorted_labels[i] = row_labels[row]
            elif row_count:
                values = &feature_values[feature, 0]
            observed_count = row_count
            while observed_count and isnan(values[observed_count - 1]):
                observed_count -= 1

            thresholds, widths = &out[0, feature, 0], &out[1, feature, 0]
            threshold_count = write_quantile_thresholds(
                thresholds, values, observed_count, quantile_level_count
            )
            threshold_count = add_tree_thresholds(
                thresholds, threshold_count, values, sorted_labels, observed_count,
                class_counts, class_count, tree_depth,
            )
            # A constant feature with missing values needs a threshold too, or no constant would
            # say that a value is present.
            if not threshold_count and 0 < observed_count < row_count:
                thresholds[0] = min(max(values[0], -DBL_MAX), DBL_MAX)
                threshold_count = 1
            for i in range(threshold_count, level_count - 1):
                thresholds[i], widths[i] = INFINITY, 0
            write_smoothing_widths(widths, thresholds, threshold_count, values, observed_count)
    return result[0], result[1]


cdef inline double choose_threshold(double lower, double upper) noexcept nogil:
    """Return a threshold that `upper` is above and `lower` is not.

    Rules print their thresholds in full, so it is the midpoint rounded to the fewest decimals that
    keep it within 5% of the distance between the two.
    """
    cdef double midpoint = lower / 2 + upper / 2, scale = 1
    while (upper - lower) * scale < 10 and scale < MAX_DECIMAL_SCALE:
        scale *= 10
    cdef double rounded = rint(midpoint * scale) / scale
    if lower < rounded < upper:
        return rounded
    return midpoint if lower <= midpoint < upper else lower


cdef intp_t write_quantile_thresholds(
    double* thresholds, const double* values, intp_t value_count, intp_t level_count
) noexcept nogil:
    """Split sorted `values` into up to `level_count` even bins. Returns the threshold count."""
    cdef intp_t i, levels_left, boundaries_left = 0, threshold_count = 0, bin_start = 0
    for i in range(1, value_count):
        boundaries_left += values[i] > values[i - 1]
    for i in range(1, value_count):
        if not values[i] > values[i - 1]:
            continue
        # The remaining levels share the remaining values, so a frequent value wastes none.
        levels_left = level_count - threshold_count
        if (
            boundaries_left < levels_left
            or (i - bin_start) * levels_left >= value_count - bin_start
        ):
            thresholds[threshold_count] = choose_threshold(values[i - 1], values[i])
            threshold_count += 1
            bin_start = i
        boundaries_left -= 1
    return threshold_count


cdef intp_t add_tree_thresholds(
    double* thresholds,
    intp_t threshold_count,
    const double* values,
    const int32_t* labels,
    intp_t value_count,
    int64_t* class_counts,
    intp_t class_count,
    intp_t depth,
) noexcept nogil:
    """Insert the splits of a decision tree of `depth`. Returns the new threshold count."""
    if not depth or value_count < 2 or values[0] == values[value_count - 1]:
        return threshold_count
    cdef intp_t split = find_best_split(values, labels, value_count, class_counts, class_count)
    if not split:
        return threshold_count
    threshold_count = insert_threshold(
        thresholds, threshold_count, choose_threshold(values[split - 1], values[split])
    )
    threshold_count = add_tree_thresholds(
        thresholds, threshold_count, values, labels, split, class_counts, class_count, depth - 1
    )
    return add_tree_thresholds(
        thresholds, threshold_count, values + split, labels + split, value_count - split,
        class_counts, class_count, depth - 1,
    )


cdef inline intp_t find_best_split(
    const double* values,
    const int32_t* labels,
    intp_t value_count,
    int64_t* class_counts,
    intp_t class_count,
) noexcept nogil:
    """Return the left side's size in the split of least Gini impurity, or 0 if none lowers it.

    That needs only each side's sum of squared class counts. `class_counts` is scratch space for
    2 * `class_count` items.
    """
    cdef intp_t i, label, best_split = 0
    cdef int64_t left_squares = 0, right_squares = 0
    cdef int64_t* left_counts = class_counts + class_count
    cdef double scaled_purity, size_product, best_purity
    memset(class_counts, 0, 2 * class_count * sizeof(int64_t))
    for i in range(value_count):
        right_squares += 2 * class_counts[labels[i]] + 1
        class_counts[labels[i]] += 1
    best_purity = <double>right_squares / value_count * (1 + MIN_PURITY_GAIN)
    for i in range(1, value_count):
        label = labels[i - 1]
        left_squares += 2 * left_counts[label] + 1
        right_squares -= 2 * (class_counts[label] - left_counts[label]) - 1
        left_counts[label] += 1
        if values[i] > values[i - 1]:
            scaled_purity = <double>left_squares * (value_count - i) + <double>right_squares * i
            size_product = i * (value_count - i)
            if scaled_purity > best_purity * size_product:
                best_split, best_purity = i, scaled_purity / size_product
    return best_split


cdef inline intp_t insert_threshold(
    double* thresholds, intp_t threshold_count, double threshold
) noexcept nogil:
    """Insert `threshold` in order, unless it is present. Returns the new threshold count."""
    cdef intp_t index = 0
    while index < threshold_count and thresholds[index] < threshold:
        index += 1
    if index < threshold_count and thresholds[index] == threshold:
        return threshold_count
    memmove(thresholds + index + 1, thresholds + index, (threshold_count - index) * sizeof(double))
    thresholds[index] = threshold
    return threshold_count + 1


cdef void write_smoothing_widths(
    double* widths,
    const double* thresholds,
    intp_t threshold_count,
    const double* values,
    intp_t value_count,
) noexcept nogil:
    """Write each threshold's width: about a standard deviation, or less where values are dense.

    It is the geometric mean of the standard deviation of the sorted `values` and their local range
    at the threshold. A single threshold implies two distinct values, and stays hard.
    """
    cdef double[QUANTILE_COUNT] quantiles
    cdef double mean = 0, variance = 0, local_range
    cdef intp_t i, above = 0, first = 0, last = value_count - 1
    while first <= last and not abs(values[last]) < MAX_FINITE_MAGNITUDE:
        last -= 1
    while first <= last and not abs(values[first]) < MAX_FINITE_MAGNITUDE:
        first += 1
    if first >= last or threshold_count < 2:
        memset(widths, 0, threshold_count * sizeof(double))
        return
    for i in range(QUANTILE_COUNT):
        quantiles[i] = values[first + (2 * i + 1) * (last - first) // (2 * QUANTILE_COUNT)]
        mean += quantiles[i] / <double>QUANTILE_COUNT
    for i in range(QUANTILE_COUNT):
        variance += (quantiles[i] - mean) * (quantiles[i] - mean) / <double>QUANTILE_COUNT
    for i in range(threshold_count):
        while above < QUANTILE_COUNT and quantiles[above] < thresholds[i]:
            above += 1
        local_range = (
            quantiles[min(above + QUANTILE_RADIUS, QUANTILE_COUNT - 1)]
            - quantiles[max(above - 1 - QUANTILE_RADIUS, 0)]
        )
        widths[i] = sqrt(local_range * sqrt(variance))


def build_threshold_chains(
    const int32_t[::1] features, const double[:, :] thresholds, const double[:, :] widths
):
    """Return the feature, relation, value and width arrays of two chains for each of `features`.

    The ABOVE chain has the finite `thresholds` ascending, and the NOT_ABOVE chain descending.
    """
    cdef intp_t i, position, column, condition_count = 0, chain_length = thresholds.shape[1]
    cdef intp_t capacity = 2 * thresholds.shape[0] * chain_length
    check_argument(
        features.shape[0] == thresholds.shape[0] == widths.shape[0]
        and widths.shape[1] == chain_length,
        "thresholds and widths must have the same shape, with a row for each feature",
    )
    result = (
        np.empty(capacity, np.int32),
        np.empty(capacity, np.uint8),
        np.empty(capacity),
        np.empty(capacity),
    )
    cdef int32_t[::1] feature = result[0]
    cdef uint8_t[::1] relation = result[1]
    cdef double[::1] value = result[2], width = result[3]
    for i in range(thresholds.shape[0]):
        for position in range(2 * chain_length):
            column = min(position, 2 * chain_length - 1 - position)
            if thresholds[i, column] < INFINITY:
                feature[condition_count] = features[i]
                relation[condition_count] = ABOVE if position < chain_length else NOT_ABOVE
                value[condition_count] = thresholds[i, column]
                width[condition_count] = widths[i, column]
                condition_count += 1
    return tuple([array[:condition_count] for array in result])

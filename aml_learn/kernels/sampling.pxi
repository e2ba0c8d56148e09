# Random permutations and samples. `rng_state` is the state of a SplitMix64 generator.
from libc.math cimport ceil

cdef enum:
    # A stratified sample has at least this many rows of each class that has so many.
    MIN_CLASS_ROWS = 5
    # It also has at least an equal allocation divided by this.
    EQUAL_ALLOCATION_DIVISOR = 4


cdef inline intp_t draw_index(uint64_t* rng_state, intp_t count) noexcept nogil:
    """Return a random index below `count`, which must be under 2³²."""
    rng_state[0] += <uint64_t>0x9E3779B97F4A7C15
    cdef uint64_t bits = (rng_state[0] ^ (rng_state[0] >> 30)) * <uint64_t>0xBF58476D1CE4E5B9
    bits = (bits ^ (bits >> 27)) * <uint64_t>0x94D049BB133111EB
    return ((bits >> 32) * <uint64_t>count) >> 32


cdef inline void shuffle_prefix(
    uint64_t* rng_state, int32_t* items, intp_t count, intp_t prefix_length
) noexcept nogil:
    """Move `prefix_length` random ones of the `count` items to the front, in random order."""
    cdef intp_t i, other
    for i in range(prefix_length):
        other = i + draw_index(rng_state, count - i)
        items[i], items[other] = items[other], items[i]


def sample_stratified(
    const int32_t[::1] labels, const int64_t[::1] classes, intp_t sample_size, uint64_t seed
):
    """Return the indices of about `sample_size` rows of `classes` (ascending), class by class.

    Each class gets its proportional number of rows, and a small class gets more.
    """
    cdef intp_t i, row, label, class_size, row_count = labels.shape[0], label_count = 0
    for i in range(classes.shape[0]):
        check_argument(label_count <= classes[i] < 2**31, "classes must be ascending labels")
        label_count = classes[i] + 1
    for row in range(row_count):
        label_count = max(label_count, labels[row] + 1)
    check_indices(labels, label_count, "labels")

    # A counting sort, after which the rows of a label are from `indptr[label]` on.
    cdef Arena arena = Arena()
    cdef int32_t* indptr = arena.allocate_int32(label_count + 2)
    cdef int32_t* sorted_rows = arena.allocate_int32(row_count)
    for row in range(row_count):
        indptr[labels[row] + 2] += 1
    for label in range(label_count):
        indptr[label + 2] += indptr[label + 1]
    for row in range(row_count):
        sorted_rows[indptr[labels[row] + 1]] = row
        indptr[labels[row] + 1] += 1

    cdef intp_t eligible_count = 0, nonempty_class_count = 0, sampled_count = 0
    for i in range(classes.shape[0]):
        class_size = indptr[classes[i] + 1] - indptr[classes[i]]
        eligible_count += class_size
        nonempty_class_count += class_size > 0
    result = np.empty(eligible_count, np.int64)
    if not eligible_count:
        return result

    cdef int64_t[::1] sampled_rows = result
    cdef int32_t* class_rows
    cdef double quota
    for i in range(classes.shape[0]):
        class_rows = sorted_rows + indptr[classes[i]]
        class_size = indptr[classes[i] + 1] - indptr[classes[i]]
        quota = max(
            <double>class_size * sample_size / eligible_count,
            sample_size / (<double>EQUAL_ALLOCATION_DIVISOR * nonempty_class_count),
            <double>MIN_CLASS_ROWS,
        )
        if quota < class_size:
            shuffle_prefix(&seed, class_rows, class_size, <intp_t>ceil(quota))
            class_size = <intp_t>ceil(quota)
        for row in range(class_size):
            sampled_rows[sampled_count + row] = class_rows[row]
        sampled_count += class_size
    return result[:sampled_count]

# Hashing rows, to find equal ones. Model files store a fingerprint that is made of these hashes.

cdef inline uint64_t hash_bytes(
    uint64_t state, const uint8_t* data, intp_t byte_count
) noexcept nogil:
    """Return the hash `state` after mixing in `data`, eight bytes at a time."""
    cdef intp_t offset, i
    cdef uint64_t word
    for offset in range(0, byte_count, 8):
        word = 0
        if offset + 8 <= byte_count:
            memcpy(&word, data + offset, 8)
        else:
            for i in range(byte_count - offset):
                word |= <uint64_t>data[offset + i] << (8 * i)
        state = (state ^ word) * <uint64_t>0x9E3779B97F4A7C15 + 1
        state = (state ^ (state >> 32)) * <uint64_t>0xD6E8FEB86659FD93
        state ^= state >> 32
    return state


def update_hashes(uint64_t[::1] hashes, const uint8_t[::1] data, const int64_t[::1] indptr):
    """Mix the bytes `data[indptr[i] : indptr[i + 1]]` into `hashes[i]`, in place."""
    cdef intp_t i
    check_argument(indptr.shape[0] == hashes.shape[0] + 1, "indptr must delimit each hash's bytes")
    check_argument(
        0 <= np.min(indptr) and np.max(indptr) <= data.shape[0], "indptr must lie within data"
    )
    with nogil:
        for i in range(hashes.shape[0]):
            if indptr[i] < indptr[i + 1]:
                hashes[i] = hash_bytes(hashes[i], &data[indptr[i]], indptr[i + 1] - indptr[i])


def find_distinct_rows(const uint8_t[:, ::1] matrix):
    """Return the first index of each distinct row, and each row's index among the distinct rows."""
    cdef intp_t row, bucket, distinct_count = 0, bucket_count = 1
    cdef intp_t row_count = matrix.shape[0], width = matrix.shape[1]
    cdef uint8_t placeholder = 0
    cdef const uint8_t* data = &matrix[0, 0] if row_count and width else &placeholder
    result = np.empty(row_count, np.int64), np.empty(row_count, np.int64)
    cdef int64_t[::1] first_indices = result[0], inverse = result[1]

    # A hash table with linear probing, at most a quarter full. A bucket holds 0 if it is empty,
    # and otherwise 1 plus the index of a distinct row.
    while bucket_count < 4 * row_count:
        bucket_count *= 2
    cdef Arena arena = Arena()
    cdef int64_t* buckets = arena.allocate_int64(bucket_count)
    cdef const uint8_t* candidate
    with nogil:
        for row in range(row_count):
            bucket = hash_bytes(1, data + row * width, width) & (bucket_count - 1)
            while buckets[bucket]:
                candidate = data + first_indices[buckets[bucket] - 1] * width
                if memcmp(candidate, data + row * width, width) == 0:
                    break
                bucket = (bucket + 1) & (bucket_count - 1)
            if not buckets[bucket]:
                first_indices[distinct_count] = row
                distinct_count += 1
                buckets[bucket] = distinct_count
            inverse[row] = buckets[bucket] - 1
    return result[0][:distinct_count], result[1]

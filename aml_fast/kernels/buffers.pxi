# Containers that grow without the GIL and keep their memory from one batch to the next.
# They are filled from NumPy arrays only after validation.

cdef object INT32 = np.dtype(np.int32), NDARRAY = np.ndarray

cdef extern from "system.h" nogil:
    void prefer_huge_pages(void*, size_t)

# The limit for one allocation, which also keeps every index within 32 bits.
cdef intp_t MAX_BYTES = (<intp_t>1) << 32

cdef enum:
    MIN_BYTES = 256
    CACHE_LINE_BYTES = 64
    HUGE_PAGE_BYTES = 1 << 21
    PADDING_BYTES = 64  # past the capacity of each allocation, for branch-free loops to overwrite


cpdef int check_bytes(intp_t byte_count) except -1:
    """Raise MemoryError if `byte_count` is over the limit for one allocation."""
    if byte_count > MAX_BYTES:
        raise MemoryError(
            f"this needs a table of {byte_count / 2**30:.1f} GiB, over the limit of "
            f"{MAX_BYTES >> 30} GiB; use fewer rows, constants or duples at a time"
        )
    return 0


cdef void* allocate_aligned(intp_t byte_count, intp_t alignment) noexcept nogil:
    """Return aligned memory for `free_allocation` to release, or NULL.

    Unlike posix_memalign, malloc reuses small blocks quickly. Its pointer precedes the data.
    """
    cdef void* block = malloc(byte_count + alignment)
    if not block:
        return NULL
    cdef void** data = <void**>round_up(<intp_t>block + 1, alignment)
    (data - 1)[0] = block
    return data


cdef void free_allocation(void* data) noexcept nogil:
    """Release the memory that `grow_allocation` gave to `data`, unless that is NULL."""
    if data:
        free((<void**>data - 1)[0])


cdef intp_t grow_allocation(
    void** data, intp_t old_bytes, intp_t min_bytes, intp_t used_bytes
) except -1 nogil:
    """Move `used_bytes` of `data` to an allocation of at least `min_bytes`. Return its capacity."""
    cdef intp_t new_bytes = max(min_bytes, min(2 * old_bytes, MAX_BYTES), MIN_BYTES) + PADDING_BYTES
    cdef intp_t alignment = HUGE_PAGE_BYTES if 2 * new_bytes > HUGE_PAGE_BYTES else CACHE_LINE_BYTES
    new_bytes = round_up(new_bytes, alignment)
    cdef void* new_data = allocate_aligned(new_bytes, alignment) if min_bytes <= MAX_BYTES else NULL
    if not new_data:
        with gil:
            check_bytes(min_bytes)
            raise MemoryError(f"could not allocate {min_bytes} bytes")
    if alignment == HUGE_PAGE_BYTES:
        prefer_huge_pages(new_data, new_bytes)
    if used_bytes:
        memcpy(new_data, data[0], used_bytes)
    free_allocation(data[0])
    data[0] = new_data
    return new_bytes - PADDING_BYTES


cdef bint are_in_range(const int32_t* values, intp_t count, intp_t limit) noexcept nogil:
    """Return whether all `values` are from 0 to before `limit`."""
    cdef intp_t i
    cdef uint32_t sign_bits = 0, maximum = min(limit - 1, INT32_MAX)
    # Only a value out of range sets the top bit of either operand, and this form vectorizes.
    for i in range(count):
        sign_bits |= <uint32_t>values[i] | (maximum - <uint32_t>values[i])
    return not count or (limit > 0 and not sign_bits >> 31)


@cython.final
@cython.internal
@cython.no_gc
cdef class ArrayView:
    """The memory of a C-contiguous NumPy `array`, which must have this `dtype` and `ndim`."""
    cdef Py_buffer buffer
    cdef void* data
    cdef intp_t row_count, column_count  # the lengths of the first and the last axis

    def __cinit__(self, array, dtype, int ndim):
        if not isinstance(array, NDARRAY) or array.dtype != dtype or array.ndim != ndim:
            raise TypeError(f"expected a {ndim}-D array of {np.dtype(dtype)}, not {array!r}")
        PyObject_GetBuffer(array, &self.buffer, PyBUF_C_CONTIGUOUS)
        self.data, self.row_count = self.buffer.buf, self.buffer.shape[0]
        self.column_count = self.buffer.shape[ndim - 1]
        if self.buffer.len and <intp_t>self.data % self.buffer.itemsize:
            raise ValueError(f"array must be aligned to {self.buffer.itemsize} bytes")

    def __dealloc__(self):
        PyBuffer_Release(&self.buffer)


@cython.final
@cython.internal
@cython.no_gc
cdef class IntBuffer:
    """A growable array of int32, with the method names of `list` and `std::vector`."""
    cdef int32_t* data
    cdef intp_t count, capacity

    def __cinit__(self):
        self.reserve(1)

    def __dealloc__(self):
        free_allocation(self.data)

    cdef int extend(self, const int32_t* values, intp_t count) except -1 nogil:
        self.resize(self.count + count)
        memcpy(self.data + self.count - count, values, sizeof(int32_t) * count)
        return 0

    cdef int assign(self, const int32_t* values, intp_t count) except -1 nogil:
        """Replace the items by a copy of `values`."""
        self.count = 0
        return self.extend(values, count)

    cdef int assign_repeated(self, intp_t count, int32_t value) except -1 nogil:
        """Replace the items by `count` copies of `value`."""
        cdef intp_t i
        self.count = 0
        self.resize(count)
        cdef int32_t* out = self.data
        for i in range(count):
            out[i] = value
        return 0

    cdef int assign_range(self, intp_t count) except -1 nogil:
        """Replace the items by 0, 1, ..., count - 1."""
        cdef int32_t i
        self.count = 0
        self.resize(count)
        cdef int32_t* out = self.data
        for i in range(<int32_t>count):
            out[i] = i
        return 0

    cdef int gather_from(self, IntBuffer values, IntBuffer indices) except -1 nogil:
        """Replace the items by the `values` at these `indices`."""
        cdef intp_t i
        self.count = 0
        self.resize(indices.count)
        cdef const int32_t* source = values.data
        cdef const int32_t* source_indices = indices.data
        cdef int32_t* out = self.data
        for i in range(self.count):
            out[i] = source[source_indices[i]]
        return 0

    cdef bint is_bounded_by(self, intp_t limit) noexcept nogil:
        """Return whether all the items are from 0 to before `limit`."""
        return are_in_range(self.data, self.count, limit)

    cdef object to_array(self):
        """Return a copy of the items as a NumPy array."""
        array = np.empty(self.count, INT32)
        memcpy(ArrayView(array, INT32, 1).data, self.data, sizeof(int32_t) * self.count)
        return array

    cdef inline int reserve(self, intp_t capacity) except -1 nogil:
        """Allocate room for `capacity` items. `data` may move, and only `count` items are kept."""
        if capacity > self.capacity:
            self.capacity = grow_allocation(
                <void**>&self.data, 4 * self.capacity, 4 * capacity, 4 * self.count
            ) // 4
        return 0

    cdef inline int resize(self, intp_t count) except -1 nogil:
        """Set the number of items to `count`. New items are uninitialized."""
        self.reserve(count)
        self.count = count
        return 0

    cdef inline int append(self, intp_t value) except -1 nogil:
        self.reserve(self.count + 1)
        self.data[self.count] = value
        self.count += 1
        return 0

    cdef inline void swap(self, IntBuffer other) noexcept nogil:
        self.data, other.data = other.data, self.data
        self.count, other.count = other.count, self.count
        self.capacity, other.capacity = other.capacity, self.capacity

    cdef inline int assign_set_bits(self, const word_t* bitset, intp_t word_count) except -1 nogil:
        """Replace the items by the indices of the set bits of `bitset`, in ascending order."""
        self.count = 0
        self.reserve(64 * word_count)
        self.count = list_set_bits(bitset, word_count, self.data)
        return 0


cdef IntBuffer copy_int_array(array):
    """Return a copy of a 1-D `array` of int32."""
    cdef ArrayView view = ArrayView(array, INT32, 1)
    cdef IntBuffer buffer = IntBuffer()
    buffer.assign(<int32_t*>view.data, view.row_count)
    return buffer


def try_convert_indices(values, intp_t limit):
    """Return `values` as a 1-D array of int32, or None if they need a slower validation.

    `values` must be such an array or a list of ints, all from 0 to before `limit`.
    """
    cdef IntBuffer buffer
    cdef ArrayView view
    if type(values) is list:
        buffer = IntBuffer()
        for value in <list>values:
            if type(value) is not int or not 0 <= value <= 0x7FFFFFFF:
                return None
            buffer.append(value)
        return buffer.to_array() if buffer.is_bounded_by(limit) else None
    if not isinstance(values, NDARRAY) or values.dtype != INT32:
        return None
    try:
        view = ArrayView(values, INT32, 1)
    except (TypeError, ValueError):
        return None
    return values if are_in_range(<int32_t*>view.data, view.row_count, limit) else None


@cython.final
@cython.internal
@cython.no_gc
cdef class RaggedBuffer:
    """Growable rows of int32 in CSR form. Row i is `indices[indptr[i] : indptr[i + 1]]`."""
    cdef IntBuffer indptr, indices

    def __cinit__(self):
        self.indptr, self.indices = IntBuffer(), IntBuffer()
        self.indptr.append(0)

    cdef int assign_transpose(self, RaggedBuffer other, intp_t row_count) except -1 nogil:
        """Make row i, for i below `row_count`, the ascending rows of `other` that contain i."""
        cdef intp_t i, j
        self.indptr.assign_repeated(row_count + 2, 0)
        self.indices.count = 0
        self.indices.resize(other.indices.count)
        cdef int32_t* row_ends = self.indptr.data + 1
        cdef int32_t* out = self.indices.data
        cdef const int32_t* source = other.indices.data
        for j in range(other.indices.count):
            row_ends[source[j] + 1] += 1
        for i in range(row_count):
            row_ends[i + 1] += row_ends[i]
        for i in range(other.count_rows()):
            poll_periodically(i)
            for j in range(other.indptr.data[i], other.indptr.data[i + 1]):
                out[row_ends[source[j]]] = i
                row_ends[source[j]] += 1
        self.indptr.count = row_count + 1
        return 0

    cdef tuple to_arrays(self):
        """Return copies of `indptr` and `indices` as NumPy arrays."""
        return self.indptr.to_array(), self.indices.to_array()

    cdef inline intp_t count_rows(self) noexcept nogil:
        return self.indptr.count - 1

    cdef inline int32_t* get_row(self, intp_t row) noexcept nogil:
        return self.indices.data + self.indptr.data[row]

    cdef inline intp_t get_length(self, intp_t row) noexcept nogil:
        return self.indptr.data[row + 1] - self.indptr.data[row]

    cdef inline void truncate_rows(self, intp_t row_count) noexcept nogil:
        """Keep only the first `row_count` rows."""
        self.indptr.count, self.indices.count = row_count + 1, self.indptr.data[row_count]

    cdef inline void swap(self, RaggedBuffer other) noexcept nogil:
        self.indptr.swap(other.indptr)
        self.indices.swap(other.indices)

    cdef inline int end_row(self) except -1 nogil:
        """Add a row of the items that were appended to `indices` since the last row."""
        return self.indptr.append(self.indices.count)

    cdef inline int append_row(self, const int32_t* values, intp_t count) except -1 nogil:
        self.indices.extend(values, count)
        return self.end_row()


cdef RaggedBuffer copy_ragged_array(arrays, intp_t limit):
    """Return a copy of the CSR `arrays` (indptr, indices), whose indices must be below `limit`."""
    cdef RaggedBuffer rows = RaggedBuffer()
    cdef intp_t row
    indptr, indices = arrays
    rows.indptr, rows.indices = copy_int_array(indptr), copy_int_array(indices)
    cdef bint is_valid = rows.indptr.count and rows.indptr.data[0] == 0
    is_valid &= rows.indptr.is_bounded_by(rows.indices.count + 1)
    for row in range(rows.count_rows() if is_valid else 0):
        is_valid &= rows.get_length(row) >= 0
    if not is_valid:
        raise ValueError(f"indptr must ascend from 0 to at most {len(indices)}, not {indptr}")
    if not rows.indices.is_bounded_by(limit):
        raise ValueError(f"positions must be from 0 to {limit - 1}, not {indices}")
    rows.truncate_rows(rows.count_rows())
    return rows

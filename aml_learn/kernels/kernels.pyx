# The hot loops of aml_learn. They release the GIL, and each call is short enough for Ctrl-C.
#
# Two loop indices have one meaning throughout: `v` counts SIMD vectors, and `i` counts the items of
# the array at hand, which in a block are its rows.
cimport cython
from cpython.mem cimport PyMem_RawCalloc, PyMem_RawFree, PyMem_RawMalloc
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy, memmove, memset

import numpy as np

ctypedef Py_ssize_t intp_t

cdef extern from "simd.h" nogil:
    # Declared as a scalar so that Cython emits the operators, which C applies to each lane.
    ctypedef float float_vector
    enum: LANE_COUNT
    const float_vector ZERO_VECTOR
    void prefetch_address(const void*)
    int count_trailing_zeros(uint64_t)
    float_vector load_bytes(const uint8_t*)
    float_vector mask_by_sign(float_vector, float_vector)
    float_vector compute_maximum(float_vector, float_vector)
    float_vector make_one_hot(int32_t)
    float_vector approximate_exp(float_vector)
    float sum_block(float_vector*)

cdef enum:
    # Loops take this many rows or rules at a time, so that the compiler vectorizes them.
    # As the step of a range it is written as 32, because Cython needs a literal there.
    BLOCK_SIZE = 32
    # The vectors that hold a block: on this target, and at the narrowest width.
    BLOCK_VECTORS = BLOCK_SIZE // LANE_COUNT
    MAX_BLOCK_VECTORS = 8
    CACHE_LINE_BYTES = 64
    WORD_BITS = 64


def allocate_aligned_zeros(intp_t row_count, intp_t column_count):
    """Return a float32 matrix of zeros that starts on a cache line."""
    cdef intp_t item_count = row_count * column_count, item_bytes = sizeof(float)
    buffer = np.zeros(item_count + CACHE_LINE_BYTES // item_bytes, np.float32)
    cdef float[::1] view = buffer
    cdef intp_t start = (-<intp_t>&view[0] & (CACHE_LINE_BYTES - 1)) // item_bytes
    return buffer[start:start + item_count].reshape(row_count, column_count)


@cython.final
cdef class Arena:
    """Scratch memory that is freed with this object. A NumPy array takes ten times as long."""
    # The newest allocation. Each begins with a pointer to the one before it.
    cdef void** newest

    def __dealloc__(self):
        cdef void** allocation
        while self.newest:
            allocation, self.newest = self.newest, <void**>self.newest[0]
            PyMem_RawFree(allocation)

    cdef void* allocate_zeros(self, intp_t count, intp_t item_bytes) except NULL:
        """Return `count` zeroed items that start on a cache line."""
        return self.adopt_allocation(PyMem_RawCalloc(count + 2 * CACHE_LINE_BYTES, item_bytes))

    cdef void* allocate_bytes(self, intp_t count) except NULL:
        """Return `count` uninitialized bytes that start on a cache line."""
        return self.adopt_allocation(PyMem_RawMalloc(count + 2 * CACHE_LINE_BYTES))

    cdef void* adopt_allocation(self, void* memory) except NULL:
        """Link `memory` into the list, and return its first cache line after that link."""
        cdef void** allocation = <void**>memory
        if not allocation:
            raise MemoryError
        allocation[0], self.newest = self.newest, allocation
        cdef intp_t address = <intp_t>(allocation + 1)
        return <void*>(address + (-address & (CACHE_LINE_BYTES - 1)))

    cdef float* allocate_floats(self, intp_t count) except NULL:
        return <float*>self.allocate_zeros(count, sizeof(float))

    cdef double* allocate_doubles(self, intp_t count) except NULL:
        return <double*>self.allocate_zeros(count, sizeof(double))

    cdef int32_t* allocate_int32(self, intp_t count) except NULL:
        return <int32_t*>self.allocate_zeros(count, sizeof(int32_t))

    cdef int64_t* allocate_int64(self, intp_t count) except NULL:
        return <int64_t*>self.allocate_zeros(count, sizeof(int64_t))


cdef inline intp_t round_up_to_vector(intp_t count) noexcept nogil:
    """Return the smallest multiple of LANE_COUNT that is at least `count`."""
    return (count + LANE_COUNT - 1) // LANE_COUNT * LANE_COUNT


cdef inline int check_argument(bint is_valid, str requirement) except -1:
    """Raise a ValueError that states `requirement`, unless `is_valid`."""
    if not is_valid:
        raise ValueError(f"invalid kernel argument: {requirement}")
    return 0


cdef int check_indices(const int32_t[::1] indices, intp_t limit, str name) except -1:
    """Raise ValueError unless all `indices` are at least 0 and below `limit`."""
    cdef intp_t i
    # As an unsigned number, a negative index is larger than any valid one.
    cdef uint32_t largest = 0
    for i in range(indices.shape[0]):
        largest = max(largest, <uint32_t>indices[i])
    if indices.shape[0] and largest >= limit:
        check_argument(False, f"{name} must be from 0 to {limit - 1}, not {<int32_t>largest}")
    return 0


include "sampling.pxi"
include "projections.pxi"
include "clauses.pxi"
include "rules.pxi"
include "scoring.pxi"
include "binning.pxi"
include "shapley.pxi"
include "sparse.pxi"
include "dual_steps.pxi"
include "solver.pxi"
include "atoms.pxi"
include "hashing.pxi"
include "distillation.pxi"
include "pooling.pxi"
include "images.pxi"

# The kernels of aml_fast. They are one translation unit, so that the build is short and calls
# between the files can be inlined. docs/background/architecture.md gives the job of each file.
cimport cython
from cpython.buffer cimport Py_buffer, PyBUF_C_CONTIGUOUS, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t, uint32_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcmp, memcpy

import numpy as np

from aml_ref import covering
from aml_ref.draws import Work
from aml_ref.errors import TooManyAtoms

include "bitsets.pxi"
include "random_streams.pxi"
include "runtime.pxi"
include "buffers.pxi"
include "matrices.pxi"
include "chains.pxi"
include "duple_table.pxi"
include "duple_index.pxi"
include "closures.pxi"
include "selection.pxi"
include "dual.pxi"
include "cotraces.pxi"
include "master.pxi"
include "crossing.pxi"
include "simplification.pxi"
include "constraints.pxi"
include "union.pxi"
include "learner.pxi"
include "models.pxi"
include "full_crossing.pxi"
include "covering.pxi"
include "embedding.pxi"

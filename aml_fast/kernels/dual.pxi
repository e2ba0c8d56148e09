# aml_ref.dual: the indicators of one batch.


@cython.final
@cython.internal
@cython.no_gc
cdef class Dual:
    cdef DupleTable table
    cdef Closures closures
    cdef Selection selection  # the candidates; its atoms are those of the pinning terms
    cdef IntBuffer indicators  # the candidates that were selected
    cdef IntBuffer indicator_indices  # for each candidate, its index in `indicators`, or -1
    cdef BitMatrix complements  # for each indicator, the positions outside it
    cdef BitMatrix principal_cotraces  # for each position, the co-trace of its principal atom

    cdef BitMatrix complement_sizes  # bit n is set if some closure's complement has n positions
    cdef BitMatrix all_positions  # one full row
    # Scratch space.
    cdef BitMatrix missed_rights
    cdef IntBuffer indices

    def __cinit__(self, Closures closures not None):
        self.table, self.closures = closures.table, closures
        self.selection = Selection(closures.negatives, closures)
        self.indicators, self.indicator_indices = IntBuffer(), IntBuffer()
        self.complements, self.principal_cotraces = BitMatrix(), BitMatrix()
        self.complement_sizes, self.all_positions = BitMatrix(), BitMatrix()
        self.missed_rights, self.indices = BitMatrix(), IntBuffer()
        self.all_positions.reset_full_row(self.table.chains.position_count)

    cdef int reset_candidates(self) except -1 nogil:
        """Make the distinct closures the only candidates."""
        cdef intp_t right, complement_size, position_count = self.table.chains.position_count
        self.selection.closure_count = self.closures.distinct.count
        self.selection.atoms.truncate_rows(0)
        self.missed_rights.reset_shape(1, self.closures.sizes.count)
        self.complement_sizes.reset_zeros(1, position_count + 1)
        for right in range(self.closures.sizes.count):
            complement_size = position_count - self.closures.sizes.data[right]
            # Testing first avoids a chain of dependent stores to one word.
            if not test_bit(self.complement_sizes.data, complement_size):
                set_bit(self.complement_sizes.data, complement_size)
        return 0

    cdef int add_pinning_term(self, const int32_t* generators, intp_t count) except -1 nogil:
        """Add the pinning term of the atom with these `generators`, unless it is a closure."""
        cdef intp_t i, position, start, atom_size = 0, end = self.selection.atoms.indices.count
        cdef intp_t position_count = self.table.chains.position_count
        cdef const int32_t* stops = self.table.chains.stops.data
        self.selection.atoms.indices.reserve(end + count + 8)
        cdef int32_t* out = self.selection.atoms.indices.data + end
        # In groups of eight, for the reason given in `unite_blocks`.
        for start in range(0, count, 8):
            for i in range(start, start + 8):
                out[i] = position = generators[min(i, count - 1)]
                atom_size += (stops[position] - position) & (i - count) >> 63
        if atom_size <= position_count and test_bit(self.complement_sizes.data, atom_size):
            # The pinning term contains each closure that the atom misses, so equal sizes suffice.
            self.closures.negatives.find_missed_rights(self.missed_rights.data, generators, count)
            self.indices.assign_set_bits(self.missed_rights.data, self.missed_rights.word_count)
            for i in range(self.indices.count):
                if self.closures.sizes.data[self.indices.data[i]] == position_count - atom_size:
                    return 0
        self.selection.atoms.indices.count += count
        return self.selection.atoms.end_row()

    cdef intp_t select_indicators(
        self, bint should_reduce, word_t* stream, intp_t thread_count
    ) except -1 nogil:
        """Set the indicators to all candidates or a reduction. Return how many are closures."""
        cdef intp_t i, previous_count = -1, closure_count = 0, end = 0
        cdef intp_t position_count = self.table.chains.position_count
        self.selection.build_index(thread_count)
        cdef intp_t candidate_count = self.selection.stages.count, count = candidate_count
        while should_reduce and count != previous_count:
            previous_count, count = count, self.selection.select_witnesses(stream)
            self.selection.advance_stage()
        self.indicators.resize(count + 1)
        for i in range(candidate_count):
            self.indicators.data[end] = i
            end += self.selection.stages.data[i] == self.selection.stage
        self.indicators.count = count
        self.indicator_indices.assign_repeated(candidate_count, -1)
        self.complements.reset_shape(count, position_count)
        for i in range(count):
            self.indicator_indices.data[self.indicators.data[i]] = i
            self.write_complement(self.complements.get_row(i), self.indicators.data[i])
            closure_count += self.indicators.data[i] < self.selection.closure_count
        self.indices.assign_range(count)
        self.principal_cotraces.assign_transpose(
            self.complements, self.indices.data, count, position_count, thread_count
        )
        return closure_count

    cdef void write_complement(self, word_t* out, intp_t candidate) noexcept nogil:
        """Set `out` to the positions outside `candidate`."""
        cdef intp_t count, atom = candidate - self.selection.closure_count
        if atom < 0:
            self.closures.write_closure(out, self.closures.distinct.data[candidate])
            subtract_bitsets(out, self.all_positions.data, out, self.all_positions.word_count)
        else:
            count = self.selection.atoms.get_length(atom)
            self.table.chains.build_atom(out, self.selection.atoms.get_row(atom), count)

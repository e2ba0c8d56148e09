# aml_ref.trace_constraints: add principal atoms to a loaded master, and set the co-traces of its
# constants.

cdef enum:
    SMALL_TERM_SIZE = 16  # right terms of up to this mean size are cheap to test one by one
    COST_PER_POSITIVE = 128  # of one such test, in operations on words


@cython.final
@cython.internal
@cython.no_gc
cdef class Constraints:
    cdef Master master
    cdef DupleTable table
    cdef Chains chains
    cdef Dual dual
    cdef PositiveIndex positives
    cdef BitMatrix cotraces  # the master's `constant_cotraces`
    cdef BitMatrix pending  # the positives whose constraint may fail

    # A positive (L, R) *lacks* the indicators of co(L) that are not in co(R). Where it is
    # faster, `find_all_lacking` computes those once for all positives.
    cdef BitMatrix lacking  # a row for each positive that lacked any
    cdef IntBuffer lacking_rows  # for each positive, that row, or -1
    cdef BitMatrix added  # the positions whose principal atom was added since
    # The positives whose row is not valid, because co(L) may have grown.
    cdef BitMatrix outdated

    # Scratch space.
    cdef BitMatrix traced_by, frequent, failing, selected
    cdef IntBuffer positions, witnesses

    def __cinit__(self, Master master not None):
        self.master, self.table, self.chains = master, master.table, master.chains
        self.dual, self.positives = master.dual, master.positives
        self.cotraces, self.pending = master.constant_cotraces, BitMatrix()
        self.lacking, self.lacking_rows = BitMatrix(), IntBuffer()
        self.added, self.outdated = BitMatrix(), BitMatrix()
        self.traced_by, self.frequent = BitMatrix(), BitMatrix()
        self.failing, self.selected = BitMatrix(), BitMatrix()
        self.positions, self.witnesses = IntBuffer(), IntBuffer()

    cdef int enforce_fresh(self) except -1 nogil:
        """Add every principal atom."""
        self.master.principal.reset_full_row(self.chains.position_count)
        self.cotraces.reset_shape(self.chains.position_count, self.dual.indicators.count)
        copy_bitset(
            self.cotraces.data,
            self.dual.principal_cotraces.data,
            self.cotraces.row_count * self.cotraces.word_count,
        )
        return 0

    cdef int enforce_minimal(self, word_t* stream) except -1 nogil:
        """Add a random principal atom wherever a constraint fails, until none does."""
        cdef intp_t index, iteration = 0, positive_count = self.positives.duples.count
        compute_constant_cotraces(self)
        self.added.reset_zeros(1, self.chains.position_count)
        self.selected.reset_shape(1, self.chains.position_count)
        self.pending.reset_full_row(positive_count)
        self.outdated.reset_full_row(positive_count)
        for index in range(self.dual.closures.negatives.duples.count):
            enforce_negative(self, index, stream)
        if should_test_together(self):
            find_all_lacking(self)
        index = pop_next_bit(self.pending.data, self.pending.word_count, -1)
        while index >= 0:
            enforce_positive(self, index, stream)
            iteration += 1
            poll_periodically(iteration)
            index = pop_next_bit(self.pending.data, self.pending.word_count, index)
        return 0


cdef int compute_constant_cotraces(Constraints self) except -1 nogil:
    """Set `cotraces` from the atoms that the master has just loaded."""
    cdef intp_t entry, i, position
    self.cotraces.reset_shape(self.chains.position_count, self.dual.indicators.count)
    cdef intp_t word_count = self.cotraces.word_count, used_words = self.cotraces.used_words
    cdef const word_t* cotrace
    cdef const int32_t* generators
    cdef word_t* row
    cdef word_t mask
    for position in range(self.chains.position_count):
        row = self.cotraces.get_row(position)
        cotrace = self.dual.principal_cotraces.get_row(position)
        mask = -<word_t>test_bit(self.master.principal.data, position)
        for entry in range(0, word_count, 8):
            for i in range(BLOCK_WORDS):
                row[entry + i] = cotrace[entry + i] & mask
    for entry in range(self.master.product_count):
        cotrace = self.master.cotraces.get_row(self.master.slots.data[entry])
        generators = self.master.generators.get_row(entry)
        for i in range(self.master.generators.get_length(entry)):
            or_unpadded(self.cotraces.data + generators[i] * word_count, cotrace, used_words)
        poll_periodically(entry)
    for i in range(self.chains.successors.count):
        row = self.cotraces.get_row(self.chains.successors.data[i])
        or_unpadded(row, row - word_count, used_words)
    return 0


cdef inline int enforce_negative(Constraints self, intp_t index, word_t* stream) except -1 nogil:
    """Put a witness of the negative with this `index` in the co-trace of its left term."""
    cdef intp_t i, j, indicator, duple = self.dual.closures.negatives.duples.data[index]
    cdef intp_t top_count = self.table.tops.get_length(self.table.left.data[duple])
    cdef const int32_t* tops = self.table.tops.get_row(self.table.left.data[duple])
    cdef bint is_complete = True
    for j in range(top_count):
        is_complete &= is_subset(
            self.dual.principal_cotraces.get_row(tops[j]),
            self.cotraces.get_row(tops[j]),
            self.cotraces.word_count,
        )
    # The co-trace of the left term is then as large as it can be, so it has every witness.
    if is_complete:
        return 0
    poll_periodically(index)
    self.dual.selection.find_witnesses(index)
    self.witnesses.count = 0
    for i in range(self.dual.selection.witnesses.count):
        indicator = self.dual.indicator_indices.data[self.dual.selection.witnesses.data[i]]
        for j in range(top_count):
            if test_bit(self.cotraces.get_row(tops[j]), indicator):
                return 0
        self.witnesses.append(indicator)
    indicator = self.witnesses.data[draw_below(stream, self.witnesses.count)]
    add_principal_atom(self, self.table.get_left_term(duple), indicator, stream)
    return 0


cdef bint should_test_together(Constraints self) noexcept nogil:
    """Return whether `find_all_lacking` is likely faster than testing each positive separately.

    It is if there are few indicators, or if the first positives have large right terms.
    """
    cdef intp_t i, total_size = 0, sample_size = min(64, self.positives.duples.count)
    cdef intp_t max_row_count = self.dual.indicators.count * self.chains.position_count
    if max_row_count * self.pending.word_count < COST_PER_POSITIVE * self.positives.duples.count:
        return True
    for i in range(sample_size):
        total_size += self.table.term_sizes.data[self.positives.right_terms.data[i]]
    return total_size > SMALL_TERM_SIZE * sample_size


cdef int find_all_lacking(Constraints self) except -1 nogil:
    """Set `lacking`, and leave in `pending` only the positives that lack an indicator.

    The positions whose co-trace has an indicator form an atom. A positive lacks the indicator
    exactly when that atom discriminates it, which is tested for all positives at once.
    """
    cdef intp_t indicator, i, index, position, indicator_count = self.dual.indicators.count
    cdef intp_t positive_count = self.positives.duples.count
    cdef const word_t* column
    self.positions.assign_range(self.chains.position_count)
    self.traced_by.assign_transpose(
        self.cotraces, self.positions.data, self.chains.position_count, indicator_count
    )
    self.frequent.reset_zeros(1, self.chains.position_count)
    for position in range(self.chains.position_count):
        column = self.positives.right.get_row(position)
        if 4 * count_bits(column, BLOCK_WORDS) >= min(positive_count, BLOCK_BITS):
            set_bit(self.frequent.data, position)
    self.failing.reset_shape(1, positive_count)
    self.lacking.reset_shape(0, indicator_count)
    self.lacking_rows.assign_repeated(positive_count, -1)
    clear_bitset(self.pending.data, self.pending.word_count)
    clear_bitset(self.outdated.data, self.outdated.word_count)
    clear_bitset(self.added.data, self.added.word_count)
    for indicator in range(indicator_count):
        poll_periodically(indicator)
        if not find_failing(self, indicator):
            continue
        or_assign(self.pending.data, self.failing.data, self.pending.word_count)
        self.positions.assign_set_bits(self.failing.data, self.failing.word_count)
        for i in range(self.positions.count):
            index = self.positions.data[i]
            if self.lacking_rows.data[index] < 0:
                self.lacking_rows.data[index] = self.lacking.row_count
                self.lacking.resize_rows(self.lacking.row_count + 1)
                clear_bitset(
                    self.lacking.get_row(self.lacking.row_count - 1), self.lacking.word_count
                )
            set_bit(self.lacking.get_row(self.lacking_rows.data[index]), indicator)
    return 0


cdef inline bint find_failing(Constraints self, intp_t indicator) noexcept nogil:
    """Set `failing` to the positives that lack `indicator`, and return whether there are any."""
    cdef intp_t i, word_count = self.chains.word_count
    cdef word_t* atom = self.traced_by.get_row(indicator)
    # An indicator is closed, so its whole complement discriminates no positive.
    if is_subset(self.dual.complements.get_row(indicator), atom, word_count):
        return False
    clear_bitset(self.failing.data, self.failing.word_count)
    for i in range(self.table.left_positions.count):
        if test_bit(atom, self.table.left_positions.data[i]):
            or_assign(
                self.failing.data, self.positives.left.get_row(i + 1), self.failing.word_count
            )
    self.chains.keep_generators(atom)
    # The positions that many right terms contain usually leave no positive.
    and_bitsets(self.selected.data, atom, self.frequent.data, word_count)
    if not exclude_right_terms(self):
        return False
    subtract_bitsets(self.selected.data, atom, self.frequent.data, word_count)
    return exclude_right_terms(self)


cdef inline bint exclude_right_terms(Constraints self) noexcept nogil:
    """Remove from `failing` each positive whose right term has a position in `selected`.

    Return whether any positive is left.
    """
    cdef intp_t w, used_words = self.failing.used_words
    cdef word_t* failing = self.failing.data
    cdef const word_t* column
    cdef word_t bits
    for w in range(self.selected.used_words):
        bits = self.selected.data[w]
        while bits:
            column = self.positives.right.get_row(64 * w + find_lowest_bit(bits))
            if not subtract_unpadded(failing, failing, column, used_words):
                return False
            bits &= bits - 1
    return is_nonempty(failing, self.failing.word_count)


cdef inline bint find_lacking(Constraints self, word_t* out, intp_t index) except -1 nogil:
    """Set `out` to the indicators that a positive lacks, and return whether there are any."""
    cdef intp_t i, offset, count, duple = self.positives.duples.data[index]
    cdef intp_t used_words = self.cotraces.used_words
    cdef intp_t left = self.table.left.data[duple], right = self.table.right.data[duple]
    cdef const int32_t* positions
    if test_bit(self.outdated.data, index):
        positions = self.table.tops.get_row(left)
        clear_bitset(out, self.cotraces.word_count)
        for i in range(self.table.tops.get_length(left)):
            or_unpadded(out, self.cotraces.get_row(positions[i]), used_words)
        positions, count = self.table.tops.get_row(right), self.table.tops.get_length(right)
        if not count:
            self.chains.find_tops(self.table.terms.get_row(right), self.positions)
            positions, count = self.positions.data, self.positions.count
    else:
        copy_bitset(
            out, self.lacking.get_row(self.lacking_rows.data[index]), self.lacking.word_count
        )
        and_bitsets(
            self.selected.data,
            self.added.data,
            self.table.terms.get_row(right),
            self.added.word_count,
        )
        self.positions.assign_set_bits(self.selected.data, self.selected.word_count)
        positions, count = self.positions.data, self.positions.count
    # A long list is strided, for the reason given in `retain_supersets`.
    cdef intp_t step = 16 if count > 64 else 1
    for offset in range(step):
        i = offset
        while i < count:
            if not subtract_unpadded(out, out, self.cotraces.get_row(positions[i]), used_words):
                return False
            i += step
    return is_nonempty(out, self.cotraces.word_count)


cdef inline int enforce_positive(Constraints self, intp_t index, word_t* stream) except -1 nogil:
    """Add principal atoms below the right term of a positive until it lacks no indicator."""
    cdef intp_t indicator
    cdef word_t* lacking = self.master.uncovered.data
    cdef const word_t* right_term = self.table.terms.get_row(self.positives.right_terms.data[index])
    cdef const word_t* cotrace
    cdef bint is_lacking = find_lacking(self, lacking, index)
    while is_lacking:
        indicator = draw_common_bit(stream, lacking, lacking, self.cotraces.used_words)
        # Whatever this adds to co(L), it adds to co(R) too.
        cotrace = add_principal_atom(self, right_term, indicator, stream)
        is_lacking = subtract_unpadded(lacking, lacking, cotrace, self.cotraces.used_words)
    return 0


cdef const word_t* add_principal_atom(
    Constraints self, const word_t* term, intp_t indicator, word_t* stream
) except NULL nogil:
    """Add a random principal atom below `term` that fits `indicator`, and return its co-trace."""
    cdef intp_t later, used_words = self.cotraces.used_words
    cdef intp_t position = draw_common_bit(
        stream, term, self.dual.complements.get_row(indicator), self.added.used_words
    )
    if position < 0:
        raise_internal_error("an indicator is not closed")
    cdef const word_t* cotrace = self.dual.principal_cotraces.get_row(position)
    set_bit(self.master.principal.data, position)
    set_bit(self.added.data, position)
    for later in range(position, self.chains.stops.data[position]):
        or_unpadded(self.cotraces.get_row(later), cotrace, used_words)
    if self.table.left_rows.data[position]:
        or_assign(
            self.pending.data, self.positives.get_left_column(position), self.pending.word_count
        )
        or_assign(
            self.outdated.data, self.positives.get_left_column(position), self.outdated.word_count
        )
    return cotrace

# aml_ref.closure, for all the right terms of some negatives at once.
# A parameter `left` or `right` is the local index of a term in the NegativeIndex.


@cython.final
@cython.internal
@cython.no_gc
cdef class Closures:
    cdef DupleTable table
    cdef PositiveIndex positives
    cdef NegativeIndex negatives
    cdef TermIndex rights  # those of `negatives`; closing turns its columns into the closures'
    # For each right term, its closure. That of a rigid term is set only by `restore_columns`.
    cdef BitMatrix bitsets
    cdef IntBuffer sizes
    cdef IntBuffer hard_conflicts, soft_conflicts  # the negatives that the positives contradict

    # Set by `find_distinct`, which indexes the distinct closures in order of first use.
    cdef IntBuffer distinct  # for each distinct closure, the first right term that has it
    cdef RaggedBuffer supersets  # for each right term, the distinct closures that contain it
    cdef RaggedBuffer subsets  # for each distinct closure, the right terms that it contains
    cdef bint is_antichain  # whether each right term is a subset of only its own closure

    # Scratch space.
    cdef BitMatrix pending, containing, changed
    cdef IntBuffer positions, term_indices, distinct_indices
    cdef RowHashSet seen

    def __cinit__(self, PositiveIndex positives not None, NegativeIndex negatives not None):
        self.table, self.positives, self.negatives = positives.table, positives, negatives
        self.rights, self.bitsets, self.sizes = negatives.rights, BitMatrix(), IntBuffer()
        self.hard_conflicts, self.soft_conflicts = IntBuffer(), IntBuffer()
        self.distinct, self.supersets, self.subsets = IntBuffer(), RaggedBuffer(), RaggedBuffer()
        self.pending, self.containing, self.changed = BitMatrix(), BitMatrix(), BitMatrix()
        self.positions, self.term_indices = IntBuffer(), IntBuffer()
        self.distinct_indices, self.seen = IntBuffer(), RowHashSet()

    cdef int close_terms(self) except -1 nogil:
        """Compute the closure of each right term of the indexed negatives."""
        cdef intp_t right, term, iteration = 0, right_count = self.rights.terms.count
        self.bitsets.reset_shape(right_count, self.table.chains.position_count)
        cdef intp_t word_count = self.bitsets.word_count
        self.sizes.gather_from(self.table.term_sizes, self.rights.terms)
        for right in range(right_count):
            term = self.rights.terms.data[right]
            if not self.table.is_rigid.data[term]:
                copy_bitset(self.bitsets.get_row(right), self.table.terms.get_row(term), word_count)
        self.containing.reset_shape(1, right_count)
        self.changed.reset_shape(1, right_count)
        self.pending.reset_full_row(self.positives.duples.count)
        cdef intp_t index = pop_next_bit(self.pending.data, self.pending.word_count, -1)
        while index >= 0:
            apply_positive(self, self.positives.duples.data[index])
            iteration += 1
            poll_periodically(iteration)
            index = pop_next_bit(self.pending.data, self.pending.word_count, index)
        return 0

    cdef int remove_conflicts(self, intp_t thread_count) except -1 nogil:
        """Index and close the negatives, after moving the contradicted ones to the conflicts."""
        cdef intp_t negative, duple, end
        self.hard_conflicts.count = self.soft_conflicts.count = 0
        while True:
            self.negatives.build_index(thread_count)
            self.close_terms()
            end = 0
            for negative in range(self.negatives.duples.count):
                duple = self.negatives.duples.data[negative]
                if not self.is_contradicted(negative):
                    self.negatives.duples.data[end] = duple
                    end += 1
                elif duple < self.table.positive_count + self.table.negative_count:
                    self.hard_conflicts.append(duple)
                else:
                    self.soft_conflicts.append(duple)
            if end == self.negatives.duples.count:
                return 0
            self.negatives.duples.count = end

    cdef void write_closure(self, word_t* out, intp_t right) noexcept nogil:
        """Set `out` to the closure of the term `right`."""
        cdef intp_t i, position, term = self.rights.terms.data[right]
        cdef const word_t* column
        if not self.table.is_rigid.data[term]:
            copy_bitset(out, self.bitsets.get_row(right), self.bitsets.word_count)
            return
        copy_bitset(out, self.table.terms.get_row(term), self.bitsets.word_count)
        cdef intp_t missing_count = self.sizes.data[right] - self.table.term_sizes.data[term]
        for i in range(self.table.left_positions.count):
            if not missing_count:
                break
            position = self.table.left_positions.data[i]
            column = self.rights.columns.get_row(position)
            if test_bit(column, right) and not test_bit(out, position):
                set_bit(out, position)
                missing_count -= 1

    cdef int restore_columns(self) except -1 nogil:
        """Complete `bitsets`, and turn the columns of `rights` back into those of the terms."""
        cdef intp_t right, i, word_count = self.bitsets.word_count
        cdef const word_t* term
        self.changed.reset_shape(1, self.table.chains.position_count)
        for right in range(self.bitsets.row_count):
            term = self.table.terms.get_row(self.rights.terms.data[right])
            self.write_closure(self.bitsets.get_row(right), right)
            subtract_bitsets(self.changed.data, self.bitsets.get_row(right), term, word_count)
            self.positions.assign_set_bits(self.changed.data, word_count)
            for i in range(self.positions.count):
                clear_bit(self.rights.columns.get_row(self.positions.data[i]), right)
        return 0

    cdef int find_distinct(self) except -1 nogil:
        """Set `distinct`, `supersets`, `subsets` and `is_antichain`."""
        cdef intp_t right, i, closure, non_rigid_count = 0, right_count = self.bitsets.row_count
        cdef const int32_t* terms = self.rights.terms.data
        cdef const int32_t* is_rigid = self.table.is_rigid.data
        for right in range(right_count):
            non_rigid_count += not is_rigid[terms[right]]
        self.seen.reset_capacity(non_rigid_count)
        self.distinct_indices.assign_repeated(right_count, -1)
        self.distinct.count = 0
        for right in range(right_count):
            if is_rigid[terms[right]] or self.seen.find_or_add(self.bitsets, right) == right:
                self.distinct_indices.data[right] = self.distinct.count
                self.distinct.append(right)
        self.supersets.truncate_rows(0)
        for right in range(right_count):
            if is_rigid[terms[right]]:
                self.supersets.indices.append(self.distinct_indices.data[right])
            else:
                find_containing(self, terms[right])
                self.term_indices.assign_set_bits(self.containing.data, self.containing.word_count)
                for i in range(self.term_indices.count):
                    closure = self.distinct_indices.data[self.term_indices.data[i]]
                    if closure >= 0:
                        self.supersets.indices.append(closure)
                poll_periodically(right)
            self.supersets.end_row()
        self.is_antichain = self.distinct.count == right_count == self.supersets.indices.count
        return self.subsets.assign_transpose(self.supersets, self.distinct.count)

    cdef inline bint contains_left(self, intp_t right, intp_t left) noexcept nogil:
        """Return whether the closure of the term `right` contains the term `left`."""
        cdef intp_t i, term = self.negatives.lefts.terms.data[left]
        for i in range(self.table.tops.get_length(term)):
            if not test_bit(self.rights.columns.get_row(self.table.tops.get_row(term)[i]), right):
                return False
        return True

    cdef inline bint is_contradicted(self, intp_t negative) noexcept nogil:
        """Return whether the positives imply the duple with the index `negative`."""
        return self.contains_left(
            self.rights.by_duple.data[negative], self.negatives.lefts.by_duple.data[negative]
        )

    cdef inline bint is_witness(self, intp_t closure, intp_t left, intp_t right) noexcept nogil:
        """Return whether a distinct `closure` that contains `right` witnesses (left, right)."""
        cdef intp_t closed_term = self.distinct.data[closure]
        return closed_term == right or not self.contains_left(closed_term, left)


cdef int find_containing(Closures self, intp_t term) except -1 nogil:
    """Set `containing` to the closures that contain a table's `term`. Return whether any does."""
    cdef intp_t top_count = self.table.tops.get_length(term)
    cdef const int32_t* tops = self.table.tops.get_row(term)
    copy_bitset(self.containing.data, self.negatives.all_rights.data, self.containing.word_count)
    if not top_count:
        poll_signals()
        self.table.chains.find_tops(self.table.terms.get_row(term), self.positions)
        tops, top_count = self.positions.data, self.positions.count
    return retain_supersets(self.containing.data, self.rights.columns, tops, top_count)


cdef inline void add_to_closure(Closures self, intp_t right, intp_t position) noexcept nogil:
    """Record in `sizes` and the columns that the closure of `right` gains `position`."""
    set_bit(self.rights.columns.get_row(position), right)
    self.sizes.data[right] = self.sizes.data[right] + 1


cdef inline bint add_to_containing(Closures self, intp_t position) except -1 nogil:
    """Add `position` to the closures of `containing`, and return whether any of them changed."""
    cdef intp_t i, word_count = self.containing.word_count
    cdef const word_t* column = self.rights.columns.get_row(position)
    if not subtract_bitsets(self.changed.data, self.containing.data, column, word_count):
        return False
    self.term_indices.assign_set_bits(self.changed.data, word_count)
    for i in range(self.term_indices.count):
        add_to_closure(self, self.term_indices.data[i], position)
        set_bit(self.bitsets.get_row(self.term_indices.data[i]), position)
    return True


cdef inline int apply_positive(Closures self, intp_t duple) except -1 nogil:
    """Add the left term of a positive `duple` to the closures that contain its right term."""
    cdef intp_t i, position, top, word_count = self.pending.word_count
    cdef intp_t left_term = self.table.left.data[duple], right_term = self.table.right.data[duple]
    cdef intp_t right = self.rights.local_indices.data[right_term]
    cdef bint is_rigid = self.table.is_rigid.data[right_term]
    cdef bint is_contained = right >= 0 if is_rigid else find_containing(self, right_term)
    if not is_contained:
        return 0
    for i in range(self.table.tops.get_length(left_term)):
        top = self.table.tops.get_row(left_term)[i]
        for position in range(top, self.table.chains.starts.data[top] - 1, -1):
            if is_rigid:
                if test_bit(self.rights.columns.get_row(position), right):
                    break
                add_to_closure(self, right, position)
            elif not add_to_containing(self, position):
                break
            if test_bit(self.table.premises.data, position):
                or_assign(self.pending.data, self.positives.right.get_row(position), word_count)
    return 0

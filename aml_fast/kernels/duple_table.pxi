# aml_ref's Theory: distinct terms, and duples as pairs of term indices. It is immutable.

cdef enum:
    MAX_SMALL_TERM_SIZE = 32

# Flags for the sides of duples that a term is on.
cdef enum:
    LEFT = 1
    POSITIVE_LEFT = 2
    POSITIVE_RIGHT = 4


@cython.final
@cython.no_gc
cdef class DupleTable:
    """The `terms` of a theory as bitsets, and each duple's `left` and `right` index into them."""
    cdef Chains chains
    cdef BitMatrix terms
    cdef IntBuffer term_sizes  # for each term, its number of positions
    # A term's *tops* are its highest position on each chain. The row is empty for a large term that
    # is on no left side.
    cdef RaggedBuffer tops
    cdef bint has_positive_tops  # whether `tops` has both terms of every positive

    # For each duple, the index of its term. The order is: positives, hard negatives, soft
    # negatives, and any positives that a trainer stored from another theory.
    cdef IntBuffer left, right
    cdef intp_t positive_count, negative_count, soft_count

    # Often few positions are in any left term, so an index of left terms has rows only for those.
    cdef IntBuffer left_positions
    cdef IntBuffer left_rows  # for each position, 1 + its index there, or the empty row 0
    cdef IntBuffer first_top_rows  # for each left term, the row of its first top
    cdef bint has_compound_left  # whether some left term has several tops

    cdef BitMatrix premises  # the positions that are in the right term of some positive
    # A term is *rigid* if it has the maximum size and no position of a positive's left term. It is
    # then a subset of no closure but its own. Every complete row of a classification task is rigid.
    cdef IntBuffer is_rigid
    cdef RaggedBuffer negatives_by_right  # the hard negatives of each right term; None until needed

    def __cinit__(
        self,
        Chains chains not None,
        terms,
        left,
        right,
        intp_t positive_count,
        intp_t negative_count,
        intp_t soft_count,
    ):
        self.chains, self.terms = chains, view_bitsets(terms, chains.position_count)
        self.left, self.right = copy_int_array(left), copy_int_array(right)
        self.positive_count, self.negative_count = positive_count, negative_count
        self.soft_count = soft_count
        cdef intp_t term_count = self.terms.row_count
        if self.left.count != self.right.count:
            raise ValueError(f"left has {len(left)} items, but right has {len(right)}")
        if not self.left.is_bounded_by(term_count):
            raise ValueError(f"left must be from 0 to {term_count - 1}, not {left}")
        if not self.right.is_bounded_by(term_count):
            raise ValueError(f"right must be from 0 to {term_count - 1}, not {right}")
        counts = positive_count, negative_count, soft_count
        if min(counts) < 0 or sum(counts) > self.left.count:
            raise ValueError(f"the counts must divide at most {len(left)} duples, not {counts}")
        self.term_sizes, self.tops, self.is_rigid = IntBuffer(), RaggedBuffer(), IntBuffer()
        self.left_positions, self.left_rows = IntBuffer(), IntBuffer()
        self.first_top_rows, self.premises = IntBuffer(), BitMatrix()
        cdef IntBuffer sides = IntBuffer(), positions = IntBuffer()
        cdef BitMatrix scratch = BitMatrix()
        with nogil:
            find_term_sides(self, sides)
            index_terms(self, sides, positions)
            find_rigid_terms(self, sides, scratch)
            index_left_positions(self, sides, scratch)

    # Threads may share a theory, and this is the only method that changes its table.
    @cython.critical_section
    def find_rivals(self, positive):
        """Return the hard negatives that share the right term of each index in `positive`."""
        cdef IntBuffer positives = copy_int_array(positive), rivals = IntBuffer()
        cdef RaggedBuffer rights, by_right = self.negatives_by_right
        cdef intp_t i, term
        if not positives.is_bounded_by(self.positive_count):
            raise IndexError(
                f"positive must be from 0 to {self.positive_count - 1}, not {positive}"
            )
        if by_right is None:
            rights, by_right = RaggedBuffer(), RaggedBuffer()
            rights.indptr.assign_range(self.negative_count + 1)
            rights.indices.assign(self.right.data + self.positive_count, self.negative_count)
            by_right.assign_transpose(rights, self.terms.row_count)
            self.negatives_by_right = by_right
        for i in range(positives.count):
            term = self.right.data[positives.data[i]]
            rivals.extend(by_right.get_row(term), by_right.get_length(term))
        return rivals.to_array()

    cdef inline const word_t* get_left_term(self, intp_t duple) noexcept nogil:
        return self.terms.get_row(self.left.data[duple])

    cdef inline const word_t* get_right_term(self, intp_t duple) noexcept nogil:
        return self.terms.get_row(self.right.data[duple])


cdef int find_term_sides(DupleTable self, IntBuffer sides) except -1 nogil:
    """Set `sides` to the flags of each term."""
    cdef intp_t duple, stored_start = self.positive_count + self.negative_count + self.soft_count
    sides.assign_repeated(self.terms.row_count, 0)
    for duple in range(self.left.count):
        # Testing first avoids a chain of dependent stores to the few left terms.
        if not sides.data[self.left.data[duple]] & LEFT:
            sides.data[self.left.data[duple]] |= LEFT
        if not self.positive_count <= duple < stored_start:
            sides.data[self.left.data[duple]] |= POSITIVE_LEFT
            sides.data[self.right.data[duple]] |= POSITIVE_RIGHT
    return 0


cdef int unite_terms(DupleTable self, IntBuffer sides, int flag, BitMatrix out) except -1 nogil:
    """Set `out` to one row, the union of the terms that have `flag` in `sides`."""
    cdef intp_t term
    out.reset_zeros(1, self.chains.position_count)
    for term in range(self.terms.row_count):
        if sides.data[term] & flag:
            or_assign(out.data, self.terms.get_row(term), out.word_count)
    return 0


cdef int index_terms(DupleTable self, IntBuffer sides, IntBuffer scratch) except -1 nogil:
    """Set `term_sizes`, `tops`, `has_positive_tops` and `premises`."""
    cdef intp_t term
    cdef const word_t* bitset
    self.has_positive_tops = True
    self.premises.reset_zeros(1, self.chains.position_count)
    for term in range(self.terms.row_count):
        bitset = self.terms.get_row(term)
        self.term_sizes.append(count_bits(bitset, self.terms.word_count))
        if sides.data[term] & POSITIVE_RIGHT:
            or_assign(self.premises.data, bitset, self.terms.word_count)
        if sides.data[term] & LEFT or self.term_sizes.data[term] <= MAX_SMALL_TERM_SIZE:
            self.chains.find_tops(bitset, scratch)
            self.tops.indices.extend(scratch.data, scratch.count)
        elif sides.data[term] & POSITIVE_RIGHT:
            self.has_positive_tops = False
        self.tops.end_row()
        poll_periodically(term)
    return 0


cdef int find_rigid_terms(DupleTable self, IntBuffer sides, BitMatrix scratch) except -1 nogil:
    """Set `is_rigid`."""
    cdef intp_t term, max_size = 0
    unite_terms(self, sides, POSITIVE_LEFT, scratch)
    for term in range(self.terms.row_count):
        max_size = max(max_size, self.term_sizes.data[term])
    for term in range(self.terms.row_count):
        self.is_rigid.append(
            self.term_sizes.data[term] == max_size
            and not has_common_bit(self.terms.get_row(term), scratch.data, scratch.word_count)
        )
    return 0


cdef int index_left_positions(DupleTable self, IntBuffer sides, BitMatrix scratch) except -1 nogil:
    """Set `left_positions`, `left_rows`, `first_top_rows` and `has_compound_left`."""
    cdef intp_t i, term
    unite_terms(self, sides, LEFT, scratch)
    self.left_positions.assign_set_bits(scratch.data, scratch.word_count)
    self.left_rows.assign_repeated(self.chains.position_count, 0)
    for i in range(self.left_positions.count):
        self.left_rows.data[self.left_positions.data[i]] = i + 1
    self.first_top_rows.assign_repeated(self.terms.row_count, 0)
    for term in range(self.terms.row_count):
        if sides.data[term] & LEFT and self.tops.get_length(term):
            self.first_top_rows.data[term] = self.left_rows.data[self.tops.get_row(term)[0]]
            self.has_compound_left |= self.tops.get_length(term) > 1
    return 0

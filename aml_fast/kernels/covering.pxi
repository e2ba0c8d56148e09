# aml_ref.covering.
# A *group* is the negatives that share a left term, stored as the bitset of their right terms.
# A *factor* is one of the principal atoms whose union is the growing atom, stored as its position.

cdef word_t COVER = Work.COVER, COVER_ORDER = Work.COVER_ORDER

cdef enum:
    PARTNER_SAMPLE_SIZE = 8
    SHUFFLE_CHUNK = 64  # a round usually ends early, so the negatives are shuffled on demand
    WORD_BITS = 64

assert PARTNER_SAMPLE_SIZE == covering.PARTNER_SAMPLE_SIZE


@cython.final
@cython.no_gc
cdef class CoverIndex:
    """The read-only data that all the rounds of one theory share."""
    cdef DupleTable table
    cdef PositiveIndex positives
    cdef NegativeIndex negatives
    cdef Closures closures
    cdef readonly bint is_consistent
    cdef BitMatrix groups

    def __cinit__(self, DupleTable table not None):
        cdef intp_t negative
        self.table, self.positives, self.negatives = table, PositiveIndex(table), NegativeIndex(
            table
        )
        self.closures, self.groups = Closures(self.positives, self.negatives), BitMatrix()
        with nogil:
            self.positives.index_all()
            for negative in range(table.negative_count + table.soft_count):
                self.negatives.duples.append(table.positive_count + negative)
            self.closures.remove_conflicts(1)
            # Closing changed the columns, and a growing atom is tested against the original terms.
            self.closures.restore_columns()
            self.groups.reset_zeros(
                self.negatives.lefts.terms.count, self.closures.bitsets.row_count
            )
            for negative in range(self.negatives.duples.count):
                set_bit(
                    self.groups.get_row(self.negatives.lefts.by_duple.data[negative]),
                    self.negatives.rights.by_duple.data[negative],
                )
        self.is_consistent = not self.closures.hard_conflicts.count

    def run_rounds(self, word_t seed, intp_t min_atom_count):
        """Return the generators of complete rounds that have at least `min_atom_count` atoms."""
        cdef AtomGrower grower = AtomGrower(self)
        cdef RaggedBuffer generators = RaggedBuffer()
        cdef intp_t round_index = 0
        with nogil:
            while self.negatives.duples.count and generators.count_rows() < min_atom_count:
                grower.run_round(seed, round_index, generators)
                round_index += 1
        return generators.to_arrays()


@cython.final
@cython.internal
@cython.no_gc
cdef class AtomGrower:
    """The mutable state of a round, and of the atom that it is growing."""
    cdef CoverIndex index
    cdef PositiveIndex positives
    cdef NegativeIndex negatives
    cdef IntBuffer negative_order
    cdef BitMatrix undiscriminated  # for each group, the negatives that the round has yet to cover
    cdef IntBuffer factors
    cdef IntBuffer active_groups  # the groups in which the atom discriminates a negative
    cdef BitMatrix discriminated  # for each of those, these negatives
    cdef BitMatrix violated  # the positives that the atom discriminates
    cdef intp_t start, stop  # the range of words of `violated` that can be non-zero
    # The terms that the first `cached_factor_count` factors are below. They are updated only when
    # a factor is on a left term.
    cdef BitMatrix met_groups, met_rights, repaired
    cdef intp_t cached_factor_count
    # Buffers.
    cdef BitMatrix candidates  # positions
    cdef IntBuffer candidate_ranks  # for each word of `candidates`, the number of bits before it
    cdef BitMatrix new_groups
    cdef IntBuffer group_indices
    cdef IntBuffer prune_order
    cdef BitMatrix suffix_sides

    def __cinit__(self, CoverIndex index):
        cdef intp_t group_count = index.groups.row_count
        cdef intp_t right_count = index.closures.bitsets.row_count
        self.index, self.positives, self.negatives = index, index.positives, index.negatives
        self.undiscriminated, self.discriminated = BitMatrix(), BitMatrix()
        self.violated = BitMatrix()
        self.met_groups, self.met_rights, self.repaired = BitMatrix(), BitMatrix(), BitMatrix()
        self.candidates, self.new_groups, self.suffix_sides = BitMatrix(), BitMatrix(), BitMatrix()
        self.factors, self.active_groups = IntBuffer(), IntBuffer()
        self.negative_order = IntBuffer()
        self.prune_order, self.candidate_ranks = IntBuffer(), IntBuffer()
        self.group_indices = IntBuffer()
        self.undiscriminated.reset_shape(group_count, right_count)
        self.discriminated.reset_shape(group_count, right_count)
        self.met_rights.reset_shape(1, right_count)
        self.repaired.reset_shape(1, index.table.positive_count)
        self.violated.reset_shape(1, index.table.positive_count)
        self.candidates.reset_shape(1, index.table.chains.position_count)
        self.met_groups.reset_shape(1, group_count)
        self.new_groups.reset_shape(1, group_count)
        self.candidate_ranks.assign_repeated(self.candidates.word_count, 0)

    cdef int run_round(self, word_t seed, intp_t round_index, RaggedBuffer out) except -1 nogil:
        """Append to `out` the generators of the atoms of one round."""
        cdef word_t stream = make_stream(seed, COVER, round_index)
        cdef word_t order_stream = make_stream(seed, COVER_ORDER, round_index)
        cdef intp_t i, j, negative, word_count = self.discriminated.word_count
        cdef intp_t total = self.negatives.duples.count, remaining = total
        cdef word_t* group
        copy_bitset(
            self.undiscriminated.data,
            self.index.groups.data,
            self.undiscriminated.row_count * word_count,
        )
        self.negative_order.assign_range(total)
        cdef int32_t* order = self.negative_order.data
        for i in range(total):
            if i % SHUFFLE_CHUNK == 0:
                shuffle_items(&order_stream, order + i, total - i, min(SHUFFLE_CHUNK, total - i))
            negative = order[i]
            group = self.undiscriminated.get_row(self.negatives.lefts.by_duple.data[negative])
            if not test_bit(group, self.negatives.rights.by_duple.data[negative]):
                continue
            self.grow_atom(negative, &stream)
            self.prune_factors(&stream)
            self.recompute_discriminated()
            for j in range(self.active_groups.count):
                group = self.undiscriminated.get_row(self.active_groups.data[j])
                remaining -= count_common_bits(group, self.discriminated.get_row(j), word_count)
                subtract_bitsets(group, group, self.discriminated.get_row(j), word_count)
            self.append_generators(out)
            poll_periodically(out.count_rows())
            if not remaining:
                break
        return 0

    cdef int grow_atom(self, intp_t negative, word_t* stream) except -1 nogil:
        """Set `factors` to principal atoms whose union discriminates `negative` and no positive."""
        cdef intp_t factor, offset, used_words, word_count = self.candidates.word_count
        cdef intp_t right = self.negatives.rights.by_duple.data[negative]
        cdef const word_t* indicator = self.index.closures.bitsets.get_row(right)
        cdef const word_t* term = self.index.table.get_left_term(
            self.negatives.duples.data[negative]
        )
        cdef word_t* candidates = self.candidates.data
        cdef word_t* violated
        subtract_bitsets(candidates, term, indicator, word_count)
        factor = draw_common_bit(stream, candidates, candidates, self.candidates.used_words)
        self.factors.count = self.active_groups.count = self.cached_factor_count = 0
        self.start = self.stop = 0
        clear_bitset(self.met_groups.data, self.met_groups.word_count)
        clear_bitset(self.met_rights.data, self.met_rights.word_count)
        clear_bitset(self.violated.data, self.violated.word_count)
        clear_bitset(self.repaired.data, self.repaired.word_count)
        while True:
            self.factors.append(factor)
            self.remove_duples_by_right(factor)
            if self.index.table.left_rows.data[factor]:
                self.add_duples_by_left(factor)
            violated = self.violated.data + self.start
            used_words = min(self.stop, self.violated.used_words) - self.start
            offset = draw_common_bit(stream, violated, violated, used_words)
            if offset < 0:
                return 0
            term = self.index.table.get_right_term(WORD_BITS * self.start + offset)
            subtract_bitsets(candidates, term, indicator, word_count)
            factor = self.choose_partner(stream)
            poll_periodically(self.factors.count)

    cdef inline void remove_duples_by_right(self, intp_t factor) noexcept nogil:
        """Remove from `violated` and `discriminated` the duples with `factor` on the right."""
        cdef intp_t i, count = 0, word_count = self.discriminated.word_count
        cdef word_t* violated = self.violated.data + self.start
        cdef const word_t* repaired = self.positives.right.get_row(factor) + self.start
        cdef const word_t* rights = self.get_right_column(factor)
        subtract_bitsets(violated, violated, repaired, self.stop - self.start)
        for i in range(self.active_groups.count):
            self.active_groups.data[count] = self.active_groups.data[i]
            count += subtract_bitsets(
                self.discriminated.get_row(count), self.discriminated.get_row(i), rights, word_count
            )
        self.active_groups.count = count

    cdef int add_duples_by_left(self, intp_t factor) except -1 nogil:
        """Add to `violated` and `discriminated` the duples that `factor` newly discriminates."""
        cdef intp_t i, w, word_count = self.violated.word_count
        cdef intp_t group_words = self.met_groups.word_count
        cdef const word_t* on_left = self.positives.get_left_column(factor)
        cdef word_t* met_rights = self.met_rights.data
        for i in range(self.cached_factor_count, self.factors.count):
            or_assign(
                met_rights, self.get_right_column(self.factors.data[i]), self.met_rights.word_count
            )
            or_assign(
                self.repaired.data, self.positives.right.get_row(self.factors.data[i]), word_count
            )
        self.cached_factor_count = self.factors.count
        cdef word_t* new_groups = self.new_groups.data
        subtract_bitsets(
            new_groups, self.negatives.get_left_column(factor), self.met_groups.data, group_words
        )
        or_assign(self.met_groups.data, new_groups, group_words)
        self.activate_groups(new_groups)
        or_assign(self.violated.data, on_left, word_count)
        subtract_bitsets(self.violated.data, self.violated.data, self.repaired.data, word_count)
        for w in range(0, word_count, 8):
            if is_nonempty(on_left + w, BLOCK_WORDS):
                self.start = min(self.start, w) if self.stop else w
                self.stop = max(self.stop, w + BLOCK_WORDS)
        return 0

    cdef int activate_groups(self, const word_t* groups) except -1 nogil:
        """Append to `active_groups` those of `groups` with a right term outside `met_rights`."""
        cdef intp_t i
        cdef const word_t* group
        cdef word_t* row
        self.group_indices.assign_set_bits(groups, self.met_groups.word_count)
        for i in range(self.group_indices.count):
            group = self.index.groups.get_row(self.group_indices.data[i])
            row = self.discriminated.get_row(self.active_groups.count)
            if subtract_bitsets(row, group, self.met_rights.data, self.discriminated.word_count):
                self.active_groups.append(self.group_indices.data[i])
        return 0

    cdef inline const word_t* get_right_column(self, intp_t position) noexcept nogil:
        """Return the bitset of the negatives' right terms that contain `position`."""
        return self.negatives.rights.columns.get_row(position)

    cdef inline intp_t choose_partner(self, word_t* stream) noexcept nogil:
        """Sample positions from `candidates`, and return the first with the best score."""
        cdef intp_t i, j, w, half, repaired, lost, best = -1, best_repaired = 0, best_lost = 1
        cdef intp_t packed_counts, candidate_count = 0, span = self.candidates.used_words
        cdef intp_t word_count = self.discriminated.word_count
        cdef const word_t* candidates = self.candidates.data
        cdef const word_t* violated = self.violated.data + self.start
        cdef const word_t* column
        cdef int32_t* word_ranks = self.candidate_ranks.data
        cdef intp_t[PARTNER_SAMPLE_SIZE] ranks, sample
        cdef vector_t counts
        cdef bint is_better
        for w in range(span):
            word_ranks[w] = candidate_count
            candidate_count += popcount(candidates[w])
        # The branch-free binary searches for the ranks' words are interleaved to hide latency.
        for i in range(PARTNER_SAMPLE_SIZE):
            ranks[i], sample[i] = draw_below(stream, candidate_count), 0
        while span > 1:
            half = span >> 1
            for i in range(PARTNER_SAMPLE_SIZE):
                sample[i] += half & -<intp_t>(word_ranks[sample[i] + half] <= ranks[i])
            span -= half
        for i in range(PARTNER_SAMPLE_SIZE):
            w = sample[i]
            sample[i] = WORD_BITS * w + select_in_word(candidates[w], ranks[i] - word_ranks[w])
        for i in range(PARTNER_SAMPLE_SIZE):
            # One sum over the lanes gives both counts, in its high and its low 32 bits.
            column = self.positives.right.get_row(sample[i]) + self.start
            counts = count_common_by_lane(violated, column, self.stop - self.start) << 32
            column = self.get_right_column(sample[i])
            for j in range(self.active_groups.count):
                counts += count_common_by_lane(
                    self.discriminated.data + j * word_count, column, word_count
                )
            packed_counts = sum_lanes(counts)
            repaired, lost = packed_counts >> 32, 1 + <uint32_t>packed_counts
            is_better = repaired * best_lost > best_repaired * lost
            best = sample[i] if is_better else best
            best_repaired = repaired if is_better else best_repaired
            best_lost = lost if is_better else best_lost
        return best

    cdef int recompute_discriminated(self) except -1 nogil:
        """Rebuild `active_groups` and `discriminated` from `factors`."""
        cdef const int32_t* factors = self.factors.data
        self.negatives.find_met_lefts(self.met_groups.data, factors, self.factors.count)
        self.negatives.rights.columns.unite_rows(self.met_rights.data, factors, self.factors.count)
        self.active_groups.count = 0
        return self.activate_groups(self.met_groups.data)

    cdef int prune_factors(self, word_t* stream) except -1 nogil:
        """Remove, in random order, each factor after the first that no positive needs.

        A row of `suffix_sides` has two bitsets: the positives whose left term some factors are
        below, and those whose right term they are below. Row i is for the first factor and those
        after `prune_order[i]`. The last row is for the factors that were tested and retained.
        """
        cdef intp_t i, count = self.factors.count - 1, word_count = self.stop - self.start
        self.prune_order.assign(self.factors.data + 1, count)
        cdef int32_t* order = self.prune_order.data
        shuffle_items(stream, order, count, count)
        self.factors.count = 1
        if not count:
            return 0
        self.suffix_sides.reset_shape(count + 1, 2 * WORD_BITS * word_count)
        cdef word_t* retained = self.suffix_sides.get_row(count)
        clear_bitset(retained, 2 * word_count)
        self.add_sides(self.suffix_sides.get_row(count - 1), retained, self.factors.data[0])
        for i in range(count - 1, 0, -1):
            self.add_sides(self.suffix_sides.get_row(i - 1), self.suffix_sides.get_row(i), order[i])
        for i in range(count):
            if violates_any(self.suffix_sides.get_row(i), retained, word_count):
                self.add_sides(retained, retained, order[i])
                self.factors.append(order[i])
        return 0

    cdef inline void add_sides(
        self, word_t* out, const word_t* sides, intp_t factor
    ) noexcept nogil:
        """Set `out` to the row `sides` of `suffix_sides`, with the terms above `factor` added."""
        cdef intp_t word_count = self.stop - self.start
        or_bitsets(out, sides, self.positives.get_left_column(factor) + self.start, word_count)
        or_bitsets(
            out + word_count,
            sides + word_count,
            self.positives.right.get_row(factor) + self.start,
            word_count,
        )

    cdef int append_generators(self, RaggedBuffer out) except -1 nogil:
        """Append to `out` the generators of the union of `factors`."""
        self.index.table.chains.build_atom(
            self.candidates.data, self.factors.data, self.factors.count
        )
        self.index.table.chains.append_generators(self.candidates.data, out.indices)
        return out.end_row()


cdef inline bint violates_any(
    const word_t* first, const word_t* second, intp_t word_count
) noexcept nogil:
    """Return whether the factors of two rows of `suffix_sides` together discriminate a positive."""
    cdef intp_t v
    cdef vector_t left, right
    for v in range(count_vectors(word_count)):
        left = as_vectors(first)[v] | as_vectors(second)[v]
        right = as_vectors(first + word_count)[v] | as_vectors(second + word_count)[v]
        if find_nonzero_lanes(left & ~right):
            return True
    return False

# Inverted indexes of duples: for each position, the bitset of the duples or terms that contain it.
# Testing an atom against all of them is then an OR of one row for each of its generators.

cdef enum:
    ATOMS_PER_TASK = 64
    MAX_GRID_BITS = 1 << 30


cdef int build_left_columns(
    BitMatrix columns, DupleTable table, IntBuffer terms, IntBuffer scratch
) except -1 nogil:
    """Set `columns`, for each left row of `table`, to the left `terms` with its position."""
    cdef intp_t i, j, position, term, row, compound_count = 0
    columns.reset_zeros(table.left_positions.count + 1, terms.count)
    scratch.gather_from(table.first_top_rows, terms)
    cdef word_t* data = columns.data
    cdef intp_t stride = columns.word_count
    for i in range(terms.count):
        set_bit(data + scratch.data[i] * stride, i)
    # Listing the terms that have several tops saves an unpredictable branch for each term.
    for i in range(terms.count if table.has_compound_left else 0):
        scratch.data[compound_count] = i
        compound_count += table.tops.get_length(terms.data[i]) > 1
    for i in range(compound_count):
        term = terms.data[scratch.data[i]]
        for j in range(1, table.tops.get_length(term)):
            row = table.left_rows.data[table.tops.get_row(term)[j]]
            set_bit(data + row * stride, scratch.data[i])
    clear_bitset(data, stride)
    for row in range(table.left_positions.count, 1, -1):
        position = table.left_positions.data[row - 1]
        if position > table.chains.starts.data[position]:
            or_assign(columns.get_row(row - 1), columns.get_row(row), stride)
    return 0


cdef struct ViolationTest:
    void* positives  # a PositiveIndex
    const int32_t* indptr
    const int32_t* generators
    int32_t* is_violating
    intp_t atom_count


cdef void test_atom_chunk(void* context, intp_t chunk) noexcept nogil:
    """Set `is_violating` of the ViolationTest `context` for one `chunk` of its atoms."""
    cdef ViolationTest* job = <ViolationTest*>context
    cdef intp_t atom
    for atom in range(chunk * ATOMS_PER_TASK, min(job.atom_count, (chunk + 1) * ATOMS_PER_TASK)):
        job.is_violating[atom] = (<PositiveIndex>job.positives).is_violated_by(
            job.generators + job.indptr[atom], job.indptr[atom + 1] - job.indptr[atom]
        )


cdef inline bint violates_block(
    PositiveIndex self, const int32_t* generators, intp_t count, intp_t offset
) noexcept nogil:
    """Return whether an atom discriminates a positive of the block that starts at word `offset`."""
    cdef word_t[BLOCK_WORDS] missed, below
    cdef const word_t* left = self.left.data + offset
    cdef const word_t* right = self.right.data + offset
    cdef intp_t i, stride = self.right.word_count
    copy_bitset(missed, self.all_duples.data + offset, BLOCK_WORDS)
    for i in range(0, count, 16):
        unite_blocks(below, right, stride, generators + i, min(16, count - i), NULL)
        if not subtract_bitsets(missed, missed, below, BLOCK_WORDS):
            return False
    unite_blocks(below, left, stride, generators, count, self.table.left_rows.data)
    return and_bitsets(missed, missed, below, BLOCK_WORDS)


@cython.final
@cython.internal
@cython.no_gc
cdef class PositiveIndex:
    cdef DupleTable table
    cdef IntBuffer duples  # indices into the table; bit i of a row stands for duples[i]
    # For each of the table's left rows, the positives with it on the left.
    cdef BitMatrix left
    cdef BitMatrix right  # for each position, the positives with it on the right
    cdef BitMatrix all_duples  # one full row
    cdef IntBuffer right_terms  # for each positive, the index of its right term in the table
    cdef IntBuffer scratch

    def __cinit__(self, DupleTable table not None):
        self.table, self.duples = table, IntBuffer()
        self.left, self.right, self.all_duples = BitMatrix(), BitMatrix(), BitMatrix()
        self.right_terms, self.scratch = IntBuffer(), IntBuffer()

    cdef int build_index(self, intp_t thread_count) except -1 nogil:
        """Index the positives in `duples`."""
        cdef intp_t count = self.duples.count, position_count = self.table.chains.position_count
        self.all_duples.reset_full_row(count)
        # `right_terms` holds the left terms first.
        self.right_terms.gather_from(self.table.left, self.duples)
        build_left_columns(self.left, self.table, self.right_terms, self.scratch)
        self.right_terms.gather_from(self.table.right, self.duples)
        return self.right.assign_transpose(
            self.table.terms, self.right_terms.data, count, position_count, thread_count
        )

    cdef int index_all(self) except -1 nogil:
        """Index all the positives of the table's theory."""
        self.duples.assign_range(self.table.positive_count)
        return self.build_index(1)

    cdef bint is_violated_by(self, const int32_t* generators, intp_t count) noexcept nogil:
        """Return whether the atom with these `generators` discriminates any of the positives."""
        cdef intp_t offset
        for offset in range(0, self.right.word_count, 8):
            if violates_block(self, generators, count, offset):
                return True
        return False

    cdef int find_respecting(
        self, RaggedBuffer atoms, intp_t start, IntBuffer out, intp_t thread_count
    ) except -1 nogil:
        """Set `out` to the indices from `start` on of `atoms` that discriminate no positive."""
        cdef intp_t i, is_violating, end = 0, count = atoms.count_rows() - start
        cdef intp_t task_count = (count + ATOMS_PER_TASK - 1) // ATOMS_PER_TASK
        cdef intp_t task_cost = ATOMS_PER_TASK * self.right.word_count
        cdef ViolationTest job
        out.resize(count)
        job.positives, job.is_violating, job.atom_count = <void*>self, out.data, count
        job.indptr, job.generators = atoms.indptr.data + start, atoms.indices.data
        run_tasks(test_atom_chunk, &job, task_count, task_cost, thread_count)
        for i in range(count):
            is_violating = out.data[i]
            out.data[end] = start + i
            end += not is_violating
        out.count = end
        return 0

    cdef inline word_t* get_left_column(self, intp_t position) noexcept nogil:
        """Return the bitset of the positives whose left term contains `position`."""
        return self.left.get_row(self.table.left_rows.data[position])


@cython.final
@cython.internal
@cython.no_gc
cdef class TermIndex:
    # The distinct terms on one side of some duples. A *local* index is in order of first use.
    cdef IntBuffer terms  # for each local index, the term's index in the table
    cdef IntBuffer by_duple  # for each duple, the local index of its term
    cdef IntBuffer local_indices  # for each term of the table, its local index or -1
    cdef BitMatrix columns  # for each position or left row, the terms that contain it

    def __cinit__(self):
        self.terms, self.by_duple, self.local_indices = IntBuffer(), IntBuffer(), IntBuffer()
        self.columns = BitMatrix()

    cdef int collect_terms(
        self, DupleTable table, IntBuffer side, IntBuffer duples
    ) except -1 nogil:
        """Assign local indices to the terms of `duples` on `side`, the table's left or right."""
        cdef intp_t i, term, count = 0
        self.by_duple.gather_from(side, duples)
        self.terms.reserve(min(duples.count, table.terms.row_count))
        self.local_indices.assign_repeated(table.terms.row_count, -1)
        cdef int32_t* by_duple = self.by_duple.data
        cdef int32_t* local_indices = self.local_indices.data
        for i in range(duples.count):
            term = by_duple[i]
            if local_indices[term] < 0:
                local_indices[term], self.terms.data[count] = count, term
                count += 1
            by_duple[i] = local_indices[term]
        self.terms.count = count
        return 0


@cython.final
@cython.internal
@cython.no_gc
cdef class NegativeIndex:
    # The index is of terms, so the negatives of one example share one bit for their right term.
    cdef DupleTable table
    cdef IntBuffer duples  # indices into the table
    cdef TermIndex lefts, rights
    cdef BitMatrix all_rights  # one full row
    # A set of negatives is a bitset of `key_count` bits, in which negative i has bit `keys[i]`. In
    # the grid layout, which suits labeled rows, it has a bitset of right terms for each left term.
    # Otherwise keys[i] is i.
    cdef IntBuffer keys
    cdef intp_t key_count
    cdef bint is_grid
    # For each right term, a linked list of its negatives that ends in -1.
    cdef IntBuffer list_heads, list_links
    cdef BitMatrix met_lefts, missed_rights  # scratch space

    def __cinit__(self, DupleTable table not None):
        self.table, self.duples = table, IntBuffer()
        self.lefts, self.rights, self.all_rights = TermIndex(), TermIndex(), BitMatrix()
        self.keys, self.list_heads, self.list_links = IntBuffer(), IntBuffer(), IntBuffer()
        self.met_lefts, self.missed_rights = BitMatrix(), BitMatrix()

    cdef int build_index(self, intp_t thread_count) except -1 nogil:
        """Index the negatives in `duples`."""
        cdef intp_t i, count = self.duples.count, position_count = self.table.chains.position_count
        self.lefts.collect_terms(self.table, self.table.left, self.duples)
        self.rights.collect_terms(self.table, self.table.right, self.duples)
        cdef intp_t left_count = self.lefts.terms.count, right_count = self.rights.terms.count
        build_left_columns(self.lefts.columns, self.table, self.lefts.terms, self.keys)
        self.rights.columns.assign_transpose(
            self.table.terms, self.rights.terms.data, right_count, position_count, thread_count
        )
        self.met_lefts.reset_shape(1, left_count)
        self.missed_rights.reset_shape(1, right_count)
        self.all_rights.reset_full_row(right_count)

        cdef intp_t width = 64 * self.all_rights.word_count
        self.is_grid = left_count * width <= min(BLOCK_BITS * count, MAX_GRID_BITS)
        self.key_count = left_count * width if self.is_grid else count
        self.keys.assign_range(count)
        self.list_heads.assign_repeated(right_count, -1)
        self.list_links.resize(count)
        cdef const int32_t* lefts = self.lefts.by_duple.data
        cdef const int32_t* rights = self.rights.by_duple.data
        cdef int32_t* keys = self.keys.data
        cdef int32_t* heads = self.list_heads.data
        cdef int32_t* links = self.list_links.data
        for i in range(count if self.is_grid else 0):
            keys[i] = lefts[i] * width + rights[i]
        for i in range(count):
            links[i], heads[rights[i]] = heads[rights[i]], i
        return 0

    cdef int index_all(self, bint include_soft) except -1 nogil:
        """Index all the hard negatives of the table, and the soft ones if `include_soft`."""
        cdef intp_t i
        self.duples.resize(
            self.table.negative_count + (self.table.soft_count if include_soft else 0)
        )
        for i in range(self.duples.count):
            self.duples.data[i] = self.table.positive_count + i
        return self.build_index(1)

    cdef void mark_by_terms(
        self, word_t* marks, const word_t* lefts, const word_t* rights
    ) noexcept nogil:
        """Add to `marks` the negatives whose terms are in the bitsets `lefts` and `rights`."""
        cdef intp_t w, term, negative, stride = self.all_rights.word_count
        cdef const word_t* terms = lefts if self.is_grid else rights
        cdef word_t bits, is_met
        for w in range(self.met_lefts.used_words if self.is_grid else self.all_rights.used_words):
            bits = terms[w]
            while bits:
                term = 64 * w + find_lowest_bit(bits)
                bits &= bits - 1
                if self.is_grid:
                    or_assign(marks + term * stride, rights, stride)
                    continue
                negative = self.list_heads.data[term]
                while negative >= 0:
                    is_met = test_bit(lefts, self.lefts.by_duple.data[negative])
                    marks[negative >> 6] |= is_met << (negative & 63)
                    negative = self.list_links.data[negative]

    cdef void mark_discriminated(
        self, word_t* marks, const int32_t* generators, intp_t count
    ) noexcept nogil:
        """Add to `marks` the negatives that the atom with these `generators` discriminates."""
        self.find_met_lefts(self.met_lefts.data, generators, count)
        if is_nonempty(self.met_lefts.data, self.met_lefts.word_count):
            self.find_missed_rights(self.missed_rights.data, generators, count)
            self.mark_by_terms(marks, self.met_lefts.data, self.missed_rights.data)

    cdef intp_t find_unmarked(self, const word_t* marks, intp_t start) noexcept nogil:
        """Return the first negative from index `start` on that is not in `marks`, or the count."""
        while start < self.keys.count and test_bit(marks, self.keys.data[start]):
            start += 1
        return start

    cdef inline intp_t get_left(self, uint32_t key) noexcept nogil:
        """Return the local index of the left term of the negative with this `key`."""
        cdef uint32_t width = 64 * self.all_rights.word_count
        return key // width if self.is_grid else self.lefts.by_duple.data[key]

    cdef inline intp_t get_right(self, uint32_t key) noexcept nogil:
        """Return the local index of the right term of the negative with this `key`."""
        cdef uint32_t width = 64 * self.all_rights.word_count
        return key % width if self.is_grid else self.rights.by_duple.data[key]

    cdef inline word_t* get_left_column(self, intp_t position) noexcept nogil:
        """Return the bitset of the left terms that contain `position`."""
        return self.lefts.columns.get_row(self.table.left_rows.data[position])

    cdef inline void find_met_lefts(
        self, word_t* out, const int32_t* generators, intp_t count
    ) noexcept nogil:
        """Set `out` to the left terms that the atom with these `generators` is below."""
        cdef const word_t* columns = self.lefts.columns.data
        cdef intp_t stride = self.lefts.columns.word_count
        if stride == BLOCK_WORDS:
            unite_blocks(out, columns, BLOCK_WORDS, generators, count, self.table.left_rows.data)
        else:
            unite_bitsets(out, columns, stride, generators, count, self.table.left_rows.data)

    cdef inline void find_missed_rights(
        self, word_t* out, const int32_t* generators, intp_t count
    ) noexcept nogil:
        """Set `out` to the right terms that the atom with these `generators` is not below."""
        self.rights.columns.unite_rows(out, generators, count)
        subtract_bitsets(out, self.all_rights.data, out, self.all_rights.word_count)

# aml_ref.reduction: a random selection of candidates that together witness the negatives.
#
# The candidates are the first `closure_count` distinct closures, and then `atoms`. An atom stands
# for its pinning term, so it witnesses the negatives that it discriminates.
#
# Selecting witnesses among closures and atoms. No list of each negative's witnesses is built: it
# would be far larger than the bitsets, and a selection reads little of it.

cdef enum:
    CACHED_WORDS = 1 << 15  # a matrix of up to this size is expected to stay in the cache
    MAX_CHUNK_SIZE = 512    # negatives that are shuffled at a time


@cython.final
@cython.internal
@cython.no_gc
cdef class Selection:
    cdef NegativeIndex negatives
    cdef Closures closures  # None if `closure_count` is 0
    cdef intp_t closure_count
    cdef RaggedBuffer atoms

    # Each atom that is below some left term has a *column*. It witnesses a negative when that bit
    # is set in the rows of both of its terms.
    cdef BitMatrix by_left, by_right
    cdef IntBuffer column_atoms  # for each column, its atom
    # If `is_grouped`, each left term has its own range of columns, so a negative reads only a
    # part of a long row. An atom below several left terms then has several columns.
    cdef bint is_grouped
    cdef BitMatrix repeated_columns  # the columns of those atoms
    cdef IntBuffer word_offsets, word_spans  # for each left term, the words that have its columns
    # For each column, the word offsets of its generators' rows in the index of right terms. The
    # last is repeated up to a multiple of eight.
    cdef RaggedBuffer row_offsets
    cdef BitMatrix met_lefts  # for each atom, the left terms that it is below
    cdef BitMatrix missed_rights  # a cache of the right terms that an atom is not below
    cdef IntBuffer missed_rows  # for each atom, its row of that cache, or -1

    # Selections run in stages, and a candidate is *eligible* if the previous stage selected it.
    cdef intp_t stage
    cdef IntBuffer stages  # for each candidate, 1 + the last stage that selected it, or 0
    cdef BitMatrix eligible_closures

    # The state of one selection.
    cdef IntBuffer selected  # a column for each selected atom, and ~index for each closure
    cdef BitMatrix selected_columns
    cdef BitMatrix witnessed  # the negatives that those witness, unless `has_unmarked`
    cdef bint has_unmarked  # whether some selected atom was left out of `witnessed`
    cdef IntBuffer shuffled_keys
    cdef IntBuffer witnesses  # the result of `find_witnesses`, and scratch space

    def __cinit__(self, NegativeIndex negatives not None, Closures closures):
        self.negatives, self.closures, self.atoms = negatives, closures, RaggedBuffer()
        self.by_left, self.by_right, self.column_atoms = BitMatrix(), BitMatrix(), IntBuffer()
        self.repeated_columns, self.row_offsets = BitMatrix(), RaggedBuffer()
        self.word_offsets, self.word_spans = IntBuffer(), IntBuffer()
        self.met_lefts, self.missed_rights, self.missed_rows = BitMatrix(), BitMatrix(), IntBuffer()
        self.stages, self.eligible_closures = IntBuffer(), BitMatrix()
        self.selected, self.selected_columns, self.witnessed = IntBuffer(), BitMatrix(), BitMatrix()
        self.shuffled_keys, self.witnesses = IntBuffer(), IntBuffer()

    cdef int build_index(self, intp_t thread_count) except -1 nogil:
        """Index the candidates and make all eligible, once `closure_count` and `atoms` are set."""
        cdef intp_t atom_count = self.atoms.count_rows()
        cdef intp_t right_count = self.negatives.rights.terms.count
        assign_columns(self)
        group_columns(self)
        list_row_offsets(self)
        cdef intp_t column_count = self.column_atoms.count
        cdef intp_t block_count = (right_count + BLOCK_BITS - 1) // BLOCK_BITS
        self.by_right.reset_shape(right_count, column_count)
        run_tasks(run_fill_task, <void*>self, block_count, 30 * column_count, thread_count)
        self.missed_rights.reset_shape(0, right_count)
        self.missed_rows.assign_repeated(atom_count, -1)
        self.selected_columns.reset_shape(1, column_count)
        self.stage = 0
        self.eligible_closures.reset_full_row(self.closure_count)
        self.witnesses.reserve(self.closure_count + column_count + 1)
        return self.stages.assign_repeated(self.closure_count + atom_count, 0)

    cdef intp_t select_witnesses(self, word_t* stream) except -1 nogil:
        """Run one selection among the eligible candidates, and return how many it selects."""
        cdef intp_t i, candidate, chunk_size, start = 0, total = self.negatives.keys.count
        cdef int32_t[MAX_CHUNK_SIZE] keys
        # The choices are drawn after the complete shuffle, which is computed in chunks on demand.
        cdef word_t shuffle_stream = stream[0], choice_stream = advance_state(stream[0], total)
        self.shuffled_keys.assign(self.negatives.keys.data, total)
        self.witnessed.reset_zeros(1, self.negatives.key_count)
        clear_bitset(self.selected_columns.data, self.selected_columns.word_count)
        self.selected.count, self.has_unmarked = 0, False
        while start < total:
            chunk_size = min(total - start, MAX_CHUNK_SIZE, 32 + (start >> 6 << 5))
            for i in range(shuffle_chunk(self, keys, start, chunk_size, &shuffle_stream)):
                if not test_bit(self.witnessed.data, keys[i]):
                    select_witness(self, keys[i], start, &choice_stream)
                    poll_periodically(self.selected.count)
            start += chunk_size
            poll_periodically(start // MAX_CHUNK_SIZE)
        stream[0] = choice_stream
        for i in range(self.selected.count):
            candidate = self.selected.data[i]
            candidate = ~candidate if candidate < 0 else get_candidate(self, candidate)
            self.stages.data[candidate] = self.stage + 1
        return self.selected.count

    cdef void advance_stage(self) noexcept nogil:
        """Leave eligible only the candidates of the last selection."""
        cdef intp_t i, column, word_count = self.selected_columns.word_count
        cdef word_t* eligible = self.selected_columns.data
        cdef int32_t* columns = self.witnesses.data
        self.stage += 1
        clear_bitset(self.eligible_closures.data, self.eligible_closures.word_count)
        for i in range(self.selected.count):
            if self.selected.data[i] < 0:
                set_bit(self.eligible_closures.data, ~self.selected.data[i])
        if self.is_grouped:
            for i in range(list_set_bits(self.repeated_columns.data, word_count, columns)):
                column = columns[i]
                if self.stages.data[get_candidate(self, column)] == self.stage:
                    set_bit(eligible, column)
        for i in range(self.by_left.row_count):
            and_bitsets(self.by_left.get_row(i), self.by_left.get_row(i), eligible, word_count)

    cdef int find_witnesses(self, intp_t negative) except -1 nogil:
        """Set `witnesses` to the eligible candidates that witness the indexed `negative`."""
        cdef intp_t i, left = self.negatives.lefts.by_duple.data[negative]
        cdef intp_t right = self.negatives.rights.by_duple.data[negative]
        cdef intp_t offset = self.word_offsets.data[left]
        cdef intp_t word_count = count_padded_words(64 * self.word_spans.data[left])
        cdef const word_t* below_left = self.by_left.get_row(left) + offset
        cdef word_t* columns = self.selected_columns.data
        cdef intp_t closure_count = list_witness_closures(self, left, right)
        cdef int32_t* out = self.witnesses.data + closure_count
        and_bitsets(columns, below_left, self.by_right.get_row(right) + offset, word_count)
        cdef intp_t atom_count = list_set_bits(columns, word_count, out)
        for i in range(atom_count):
            out[i] = get_candidate(self, 64 * offset + out[i])
        self.witnesses.count = closure_count + atom_count
        return 0

    cdef intp_t count_discriminating(self) except -1 nogil:
        """Return the number of eligible atoms that discriminate some negative."""
        cdef intp_t i, w, word_count = self.selected_columns.word_count
        cdef const word_t* below_left
        cdef const word_t* missing_right
        cdef word_t* columns = self.selected_columns.data
        clear_bitset(columns, word_count)
        for i in range(self.negatives.duples.count):
            below_left = self.by_left.get_row(self.negatives.lefts.by_duple.data[i])
            missing_right = self.by_right.get_row(self.negatives.rights.by_duple.data[i])
            for w in range(word_count):
                columns[w] |= below_left[w] & missing_right[w]
            poll_periodically(i)
        # An atom may have several columns, so `witnessed` is reused for a set of atoms.
        self.selected.assign_set_bits(columns, word_count)
        self.witnessed.reset_zeros(1, self.atoms.count_rows())
        for i in range(self.selected.count):
            set_bit(self.witnessed.data, self.column_atoms.data[self.selected.data[i]])
        return count_bits(self.witnessed.data, self.witnessed.word_count)


cdef inline intp_t get_candidate(Selection self, intp_t column) noexcept nogil:
    """Return the index among the candidates of the atom of `column`."""
    return self.closure_count + self.column_atoms.data[column]


cdef int assign_columns(Selection self) except -1 nogil:
    """Give a column to each atom that is below a left term, and set `met_lefts` and `by_left`."""
    cdef intp_t atom, count, column_count = 0, atom_count = self.atoms.count_rows()
    cdef intp_t left_count = self.negatives.lefts.terms.count
    cdef const int32_t* generators
    cdef const word_t* column
    cdef word_t* out
    self.met_lefts.reset_shape(atom_count, left_count)
    self.column_atoms.resize(atom_count)
    cdef intp_t first_left = self.negatives.table.left_positions.data[0] if left_count else 0
    for atom in range(atom_count):
        generators, count = self.atoms.get_row(atom), self.atoms.get_length(atom)
        out = self.met_lefts.get_row(atom)
        # Often the last generator, a label, is the only one that a left term can have.
        if count and generators[max(count - 2, 0)] < first_left:
            column = self.negatives.get_left_column(generators[count - 1])
            copy_bitset(out, column, self.met_lefts.word_count)
        else:
            self.negatives.find_met_lefts(out, generators, count)
        poll_periodically(atom)
    for atom in range(atom_count):
        self.column_atoms.data[column_count] = atom
        column_count += is_nonempty(self.met_lefts.get_row(atom), self.met_lefts.word_count)
    self.column_atoms.count = column_count
    return self.by_left.assign_transpose(
        self.met_lefts, self.column_atoms.data, column_count, left_count
    )


cdef int group_columns(Selection self) except -1 nogil:
    """Give each left term its own range of columns, if the rows are long and grow by under 25%."""
    cdef intp_t column, left, start, stop = 0, left_count = self.by_left.row_count
    cdef intp_t old_count = self.column_atoms.count, word_count = self.by_left.word_count
    cdef const word_t* met_lefts
    self.word_offsets.assign_repeated(left_count, 0)
    self.word_spans.assign_repeated(left_count, self.by_left.used_words)
    self.is_grouped = False
    if not self.negatives.is_grid or old_count <= BLOCK_BITS:
        return 0
    cdef intp_t new_count = count_bits(self.by_left.data, left_count * word_count)
    if 4 * new_count > 5 * old_count:
        return 0
    self.is_grouped = True
    # Until the last loop, `word_spans` holds the end of each left term's columns.
    self.selected.resize(new_count)
    for left in range(left_count):
        stop += list_set_bits(self.by_left.get_row(left), word_count, self.selected.data + stop)
        self.word_spans.data[left] = stop
    self.witnesses.gather_from(self.column_atoms, self.selected)
    self.column_atoms.swap(self.witnesses)
    self.repeated_columns.reset_zeros(1, new_count)
    for column in range(new_count if new_count > old_count else 0):
        met_lefts = self.met_lefts.get_row(self.column_atoms.data[column])
        if count_bits(met_lefts, self.met_lefts.word_count) > 1:
            set_bit(self.repeated_columns.data, column)
    self.by_left.reset_zeros(left_count, new_count)
    stop = 0
    for left in range(left_count):
        start, stop = stop, self.word_spans.data[left]
        set_bit_range(self.by_left.get_row(left), start, stop)
        self.word_offsets.data[left] = min(start, new_count - 1) // BLOCK_BITS * BLOCK_WORDS
        self.word_spans.data[left] = (stop + 63) // 64 - self.word_offsets.data[left]
    return 0


cdef int list_row_offsets(Selection self) except -1 nogil:
    """Set `row_offsets`, which each block of right terms reads again."""
    cdef intp_t column, atom, i, start, count, stride = self.negatives.all_rights.word_count
    cdef const int32_t* generators
    cdef int32_t* out
    self.row_offsets.truncate_rows(0)
    for column in range(self.column_atoms.count):
        atom = self.column_atoms.data[column]
        generators, count = self.atoms.get_row(atom), self.atoms.get_length(atom)
        self.row_offsets.indices.resize(self.row_offsets.indices.count + round_up(count, 8))
        out = self.row_offsets.get_row(column)
        for start in range(0, count, 8):
            for i in range(8):
                out[start + i] = generators[min(start + i, count - 1)] * stride
        self.row_offsets.end_row()
    return 0


cdef void run_fill_task(void* selection, intp_t block) noexcept nogil:
    """Call `fill_right_rows` for one `block` of right terms, as a Task."""
    fill_right_rows(<Selection>selection, block * BLOCK_BITS)


cdef inline void fill_right_rows(Selection self, intp_t first_right) noexcept nogil:
    """Fill `by_right` for the 512 right terms from index `first_right` on."""
    cdef word_t[TILE_WORDS + BLOCK_WORDS] buffer
    cdef word_t[BLOCK_WORDS] missed
    cdef word_t* tile = align_to_block(buffer)
    cdef const word_t* rights = self.negatives.rights.columns.data + first_right // 64
    cdef const int32_t* offsets = self.row_offsets.indices.data
    cdef const int32_t* indptr = self.row_offsets.indptr.data
    cdef intp_t start, i, j, k, column_count, stride = self.by_right.word_count
    cdef intp_t right_count = min(BLOCK_BITS, self.by_right.row_count - first_right)
    if self.column_atoms.count > BLOCK_BITS:
        for i in range(self.negatives.rights.columns.row_count):
            prefetch(rights + i * self.negatives.all_rights.word_count)
    for start in range(0, 64 * stride, 512):
        column_count = min(BLOCK_BITS, self.column_atoms.count - start)
        for i in range(column_count):
            copy_bitset(missed, self.negatives.all_rights.data + first_right // 64, BLOCK_WORDS)
            for j in range(indptr[start + i], indptr[start + i + 1], 8):
                for k in range(8):
                    subtract_bitsets(missed, missed, rights + offsets[j + k], BLOCK_WORDS)
            copy_bitset(tile + i * BLOCK_WORDS, missed, BLOCK_WORDS)
        transpose_tile(
            tile,
            column_count,
            right_count,
            self.by_right.get_row(first_right) + start // 64,
            stride,
            self.by_right.row_count * stride,
        )


cdef inline intp_t list_witness_closures(Selection self, intp_t left, intp_t right) noexcept nogil:
    """Write to `witnesses` the eligible closures that witness (left, right). Return their count."""
    cdef intp_t i, closure, count = 0
    cdef const word_t* eligible = self.eligible_closures.data
    if not self.closure_count:
        return 0
    if self.closures.is_antichain:
        self.witnesses.data[0] = right
        return test_bit(eligible, right)
    for i in range(self.closures.supersets.get_length(right)):
        closure = self.closures.supersets.get_row(right)[i]
        if test_bit(eligible, closure) and self.closures.is_witness(closure, left, right):
            self.witnesses.data[count] = closure
            count += 1
    return count


cdef inline void mark_closure(Selection self, intp_t closure) noexcept nogil:
    """Add to `witnessed` the negatives that a distinct `closure` witnesses."""
    cdef intp_t i, negative, left, right
    cdef word_t* witnessed = self.witnessed.data
    if self.closures.is_antichain and self.negatives.is_grid and self.by_left.row_count <= 32:
        for left in range(self.by_left.row_count):
            set_bit(witnessed + left * self.missed_rights.word_count, closure)
        return
    for i in range(self.closures.subsets.get_length(closure)):
        right = self.closures.subsets.get_row(closure)[i]
        negative = self.negatives.list_heads.data[right]
        while negative >= 0:
            left = self.negatives.lefts.by_duple.data[negative]
            if self.closures.is_witness(closure, left, right):
                set_bit(witnessed, self.negatives.keys.data[negative])
            negative = self.negatives.list_links.data[negative]


cdef inline int mark_atom(Selection self, intp_t atom) except -1 nogil:
    """Add to `witnessed` the negatives that `atom` discriminates."""
    cdef intp_t row = self.missed_rows.data[atom]
    if row < 0:
        row = self.missed_rights.row_count
        self.missed_rights.resize_rows(row + 1)
        self.negatives.find_missed_rights(
            self.missed_rights.get_row(row), self.atoms.get_row(atom), self.atoms.get_length(atom)
        )
        self.missed_rows.data[atom] = row
    self.negatives.mark_by_terms(
        self.witnessed.data, self.met_lefts.get_row(atom), self.missed_rights.get_row(row)
    )
    return 0


cdef inline intp_t shuffle_chunk(
    Selection self, int32_t* out, intp_t start, intp_t chunk_size, word_t* stream
) noexcept nogil:
    """Extend the shuffle of the negatives from index `start` by `chunk_size`.

    Write to `out` the keys of those that are not in `witnessed`, and return their count.
    """
    cdef intp_t i, left, right, key, count = 0
    cdef int32_t* keys = self.shuffled_keys.data + start
    cdef const word_t* witnessed = self.witnessed.data
    shuffle_items(stream, keys, self.shuffled_keys.count - start, chunk_size)
    for i in range(chunk_size):
        key = keys[i]
        out[count] = key
        count += not test_bit(witnessed, key)
    if self.by_right.row_count * self.by_right.word_count > CACHED_WORDS:
        for i in range(count):
            left, right = self.negatives.get_left(out[i]), self.negatives.get_right(out[i])
            prefetch_bitset(
                self.by_right.get_row(right) + self.word_offsets.data[left],
                self.word_spans.data[left],
            )
    return count


cdef inline int select_witness(
    Selection self, intp_t key, intp_t visited_count, word_t* stream
) except -1 nogil:
    """Select a random witness of the negative with this `key`, unless an unmarked atom is one.

    About `visited_count` negatives came before it in this selection.
    """
    cdef intp_t w, left = self.negatives.get_left(key), right = self.negatives.get_right(key)
    cdef intp_t offset = self.word_offsets.data[left], span = self.word_spans.data[left]
    cdef const word_t* below_left = self.by_left.get_row(left) + offset
    cdef const word_t* missing_right = self.by_right.get_row(right) + offset
    cdef word_t[BLOCK_WORDS] columns
    for w in range(0, span if self.has_unmarked else 0, 8):
        and_bitsets(columns, below_left + w, missing_right + w, BLOCK_WORDS)
        if has_common_bit(columns, self.selected_columns.data + offset + w, BLOCK_WORDS):
            return 0
    cdef intp_t atom_count = count_common_unpadded(below_left, missing_right, span)
    cdef intp_t closure_count = list_witness_closures(self, left, right)
    if not closure_count + atom_count:
        return 0
    cdef intp_t rank = draw_below(stream, closure_count + atom_count)
    if rank < closure_count:
        mark_closure(self, self.witnesses.data[rank])
        return self.selected.append(~self.witnesses.data[rank])
    rank -= closure_count
    cdef intp_t column = 64 * offset + select_common_bit(below_left, missing_right, span, rank)
    set_bit(self.selected_columns.data, column)
    self.selected.append(column)
    # An atom selected after n negatives newly witnesses about one in n. Late in a long shuffle,
    # testing those as they come is cheaper than marking them.
    cdef intp_t marking_cost = self.missed_rights.word_count - 4 * BLOCK_WORDS
    if (
        self.is_grouped
        and visited_count * marking_cost > self.shuffled_keys.count * span // 4
        and not test_bit(self.repeated_columns.data, column)
    ):
        self.has_unmarked = True
        return 0
    return mark_atom(self, self.column_atoms.data[column])

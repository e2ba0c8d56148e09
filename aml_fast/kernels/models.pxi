# aml_ref.theories.atomization and aml_ref.reduction.reduce_union: queries on a finished model.
# A `generators` argument has a row of positions for each atom, in CSR form: (indptr, indices).

cdef word_t REDUCE = Work.REDUCE

cdef enum:
    NO_ATOM = -1


def canonicalize_atoms(generators):
    """Return the distinct atoms in canonical order, and each given atom's index among them."""
    cdef RaggedBuffer atoms = copy_ragged_array(generators, INT32_MAX), distinct = RaggedBuffer()
    cdef IntBuffer order = IntBuffer(), buffer = IntBuffer()
    cdef intp_t i, run_length = 1, atom_count = atoms.count_rows()
    order.assign_range(atom_count)
    buffer.assign_range(atom_count)
    while run_length < atom_count:
        with nogil:
            merge_runs(atoms, order.data, buffer.data, run_length)
        order, buffer, run_length = buffer, order, 2 * run_length
    cdef IntBuffer inverse = buffer
    with nogil:
        for i in range(atom_count):
            if i == 0 or compare_atoms(atoms, order.data[i - 1], order.data[i]):
                distinct.append_row(atoms.get_row(order.data[i]), atoms.get_length(order.data[i]))
            inverse.data[order.data[i]] = distinct.count_rows() - 1
    return distinct.to_arrays(), inverse.to_array()


cdef inline int compare_atoms(RaggedBuffer atoms, intp_t first, intp_t second) noexcept nogil:
    """Return a value below, at or above 0 as atom `first` sorts before, with or after `second`."""
    cdef intp_t i
    cdef const int32_t* first_generators = atoms.get_row(first)
    cdef const int32_t* second_generators = atoms.get_row(second)
    for i in range(min(atoms.get_length(first), atoms.get_length(second))):
        if first_generators[i] != second_generators[i]:
            return first_generators[i] - second_generators[i]
    return atoms.get_length(first) - atoms.get_length(second)


cdef int merge_runs(
    RaggedBuffer atoms, const int32_t* source, int32_t* target, intp_t run_length
) except -1 nogil:
    """Run one pass of merge sort: merge pairs of sorted runs of atom indices into `target`."""
    cdef intp_t i, low, high, middle, stop, start = 0, count = atoms.count_rows()
    while start < count:
        middle, stop = min(start + run_length, count), min(start + 2 * run_length, count)
        low, high = start, middle
        for i in range(start, stop):
            if high == stop or (
                low < middle and compare_atoms(atoms, source[low], source[high]) <= 0
            ):
                target[i], low = source[low], low + 1
            else:
                target[i], high = source[high], high + 1
        start = stop
    return poll_signals()


def find_non_redundant_atoms(Chains chains not None, generators):
    """Return the indices of the atoms that are not unions of others. They must be canonical."""
    cdef AtomTrie trie = AtomTrie(chains, copy_ragged_array(generators, chains.position_count))
    cdef IntBuffer indices = IntBuffer()
    cdef intp_t atom
    with nogil:
        for atom in range(trie.atoms.count_rows()):
            if not trie.is_redundant(atom):
                indices.append(atom)
    return indices.to_array()


@cython.final
@cython.internal
@cython.no_gc
cdef class AtomTrie:
    """A trie of the atoms' generators, which finds an atom's subsets without testing every atom."""
    cdef Chains chains
    cdef RaggedBuffer atoms
    # Nodes are in breadth-first order from the root, node 0, so siblings are adjacent and sorted.
    cdef IntBuffer positions  # for each node, the last generator of its path
    # For each node and one more; its children end where the next's start.
    cdef IntBuffer first_child
    cdef IntBuffer node_atoms  # for each node, the atom whose generators are its path, or NO_ATOM
    # The state of `is_redundant`.
    cdef IntBuffer path  # the current node at each depth
    # For each of those, the index of the query's generator on its chain.
    cdef IntBuffer path_ranks
    # For each of the query's generators, whether a proper subset has it.
    cdef IntBuffer is_covered
    cdef intp_t step_count

    def __cinit__(self, Chains chains not None, RaggedBuffer atoms not None):
        self.chains, self.atoms = chains, atoms
        self.positions, self.first_child, self.node_atoms = IntBuffer(), IntBuffer(), IntBuffer()
        self.path, self.path_ranks, self.is_covered = IntBuffer(), IntBuffer(), IntBuffer()
        # The path of a node is a prefix of the atoms from its start to its stop.
        cdef IntBuffer starts = IntBuffer(), stops = IntBuffer()
        cdef intp_t atom, position, node = 0, depth = 0, level_stop = 1
        with nogil:
            self.positions.append(-1)
            starts.append(0)
            stops.append(atoms.count_rows())
            while node < self.positions.count:
                if node == level_stop:
                    depth, level_stop = depth + 1, self.positions.count
                self.first_child.append(self.positions.count)
                self.node_atoms.append(NO_ATOM)
                position = -1
                for atom in range(starts.data[node], stops.data[node]):
                    if atoms.get_length(atom) <= depth:
                        self.node_atoms.data[node] = atom
                    elif atoms.get_row(atom)[depth] == position:
                        stops.data[stops.count - 1] = atom + 1
                    else:
                        position = atoms.get_row(atom)[depth]
                        self.positions.append(position)
                        starts.append(atom)
                        stops.append(atom + 1)
                poll_periodically(node)
                node += 1
            self.first_child.append(self.positions.count)

    cdef int is_redundant(self, intp_t atom) except -1 nogil:
        """Return whether each generator of `atom` is a generator of a proper subset of it.

        The search is depth first, and enters only the nodes whose position is in `atom`.
        """
        cdef const int32_t* generators = self.atoms.get_row(atom)
        cdef intp_t generator_count = self.atoms.get_length(atom)
        cdef intp_t parent = 0, node = self.first_child.data[0], depth = 0
        cdef intp_t rank = 0, first_uncovered = 0
        self.is_covered.assign_repeated(generator_count, False)
        self.path.resize(generator_count)
        self.path_ranks.resize(generator_count)
        while first_uncovered < generator_count:
            self.step_count += 1
            poll_periodically(self.step_count)
            node = self.find_contained_sibling(atom, node, self.first_child.data[parent + 1], &rank)
            if node < 0:
                if depth == 0:
                    return False
                depth -= 1
                parent = self.path.data[depth - 1] if depth else 0
                node, rank = self.path.data[depth] + 1, self.path_ranks.data[depth]
                continue
            # All the remaining atoms start after a generator that is still uncovered.
            if depth == 0 and self.positions.data[node] > generators[first_uncovered]:
                return False
            self.path.data[depth], self.path_ranks.data[depth] = node, rank
            depth += 1
            if self.node_atoms.data[node] != NO_ATOM and self.node_atoms.data[node] != atom:
                self.cover_path(generators, depth)
                while first_uncovered < generator_count and self.is_covered.data[first_uncovered]:
                    first_uncovered += 1
            parent, node, rank = node, self.first_child.data[node], rank + 1
        return True

    cdef inline intp_t find_contained_sibling(
        self, intp_t atom, intp_t node, intp_t stop, intp_t* rank
    ) noexcept nogil:
        """Return the first node from `node` to before `stop` whose position is in `atom`, or -1.

        `rank` advances to the index of the atom's generator on that position's chain.
        """
        cdef const int32_t* generators = self.atoms.get_row(atom)
        cdef const int32_t* positions = self.positions.data
        while node < stop and rank[0] < self.atoms.get_length(atom):
            if positions[node] < generators[rank[0]]:
                node = find_lower_bound(positions, node, stop, generators[rank[0]])
            elif positions[node] < self.chains.stops.data[generators[rank[0]]]:
                return node
            else:
                rank[0] += 1
        return -1

    cdef inline void cover_path(self, const int32_t* generators, intp_t length) noexcept nogil:
        """Mark as covered those of the query's `generators` that are on the current path."""
        cdef intp_t depth, rank
        for depth in range(length):
            rank = self.path_ranks.data[depth]
            if self.positions.data[self.path.data[depth]] == generators[rank]:
                self.is_covered.data[rank] = True


cdef inline intp_t find_lower_bound(
    const int32_t* values, intp_t start, intp_t stop, int32_t target
) noexcept nogil:
    """Return the first index in a non-empty sorted range with a value >= `target`, or `stop`."""
    cdef intp_t half, length = stop - start
    while length > 1:
        half = length >> 1
        start += half if values[start + half - 1] < target else 0
        length -= half
    return start + (values[start] < target)


def find_respecting_atoms(DupleTable table not None, generators):
    """Return the indices of the atoms that discriminate no positive."""
    cdef RaggedBuffer atoms = copy_ragged_array(generators, table.chains.position_count)
    cdef PositiveIndex positives = PositiveIndex(table)
    cdef IntBuffer indices = IntBuffer()
    with nogil:
        positives.index_all()
        positives.find_respecting(atoms, 0, indices, 1)
    return indices.to_array()


def find_undiscriminated(DupleTable table not None, generators, bint include_soft):
    """Return the indices of the negatives, hard and then soft, that no atom discriminates."""
    cdef RaggedBuffer atoms = copy_ragged_array(generators, table.chains.position_count)
    cdef NegativeIndex negatives = NegativeIndex(table)
    cdef BitMatrix discriminated = BitMatrix()
    cdef IntBuffer indices = IntBuffer()
    cdef intp_t atom, unmarked = 0
    cdef intp_t negative_count = table.negative_count + (table.soft_count if include_soft else 0)
    with nogil:
        negatives.index_all(include_soft)
        discriminated.reset_zeros(1, negatives.key_count)
        for atom in range(atoms.count_rows()):
            negatives.mark_discriminated(
                discriminated.data, atoms.get_row(atom), atoms.get_length(atom)
            )
            unmarked = negatives.find_unmarked(discriminated.data, unmarked)
            if unmarked == negative_count:
                break
            poll_periodically(atom)
        while unmarked < negative_count:
            indices.append(unmarked)
            unmarked = negatives.find_unmarked(discriminated.data, unmarked + 1)
    return indices.to_array()


def close_negatives(DupleTable table not None):
    """Return the contradicted hard negatives, and the closure of the first one's right term.

    The first array has indices of negatives. The second has the positions in the closure for
    negative 0, whether or not it is contradicted.
    """
    cdef Closures closures = Closures(PositiveIndex(table), NegativeIndex(table))
    cdef IntBuffer conflicts = IntBuffer(), positions = IntBuffer()
    cdef intp_t negative
    with nogil:
        closures.positives.index_all()
        closures.negatives.index_all(include_soft=False)
        closures.close_terms()
        for negative in range(table.negative_count):
            if closures.is_contradicted(negative):
                conflicts.append(negative)
    if table.negative_count:
        closures.write_closure(closures.bitsets.data, 0)
        positions.assign_set_bits(closures.bitsets.data, closures.bitsets.word_count)
    return conflicts.to_array(), positions.to_array()


def reduce_union(
    DupleTable table not None, generators, double share, word_t seed, intp_t max_subsets
):
    """Return the indices of the atoms that `aml_ref.reduce_union` keeps."""
    cdef Selection selection = Selection(NegativeIndex(table), None)
    cdef RaggedBuffer atoms = copy_ragged_array(generators, table.chains.position_count)
    cdef intp_t atom, subset_index, pool_size, atom_count = atoms.count_rows()
    cdef double target_size
    cdef word_t stream
    with nogil:
        selection.negatives.index_all(include_soft=False)
        selection.atoms.swap(atoms)
        selection.build_index(1)
        target_size = min(share * atom_count, selection.count_discriminating())
        for subset_index in range(max_subsets):
            stream = make_stream(seed, REDUCE, subset_index)
            selection.select_witnesses(&stream)
            pool_size = 0
            for atom in range(atom_count):
                pool_size += selection.stages.data[atom]
            if pool_size >= target_size:
                break
    return np.flatnonzero(selection.stages.to_array())


def find_missed_terms(Chains chains not None, generators, terms):
    """Return for each atom the bitset of the `terms` that it is not below."""
    cdef BitMatrix rows = view_bitsets(terms, chains.position_count), columns = BitMatrix()
    cdef IntBuffer row_indices = IntBuffer()
    with nogil:
        row_indices.assign_range(rows.row_count)
        columns.assign_transpose(rows, row_indices.data, rows.row_count, chains.position_count)
    return find_missed_in_columns(
        copy_ragged_array(generators, chains.position_count), columns, rows.row_count
    )


def find_missed_rows(Chains chains not None, generators, levels):
    """Return for each atom the bitset of the rows of validated `levels` that it is not below."""
    cdef RaggedBuffer atoms = copy_ragged_array(generators, chains.position_count)
    return find_missed_in_columns(
        atoms, build_level_columns(chains, levels, atoms.indices), len(levels)
    )


cdef find_missed_in_columns(RaggedBuffer atoms, BitMatrix columns, intp_t term_count):
    """Return each atom's missed terms, given in `columns` the terms that contain each position."""
    result = allocate_bitsets(atoms.count_rows(), term_count)
    cdef BitMatrix missed = view_bitsets(result, term_count), all_terms = BitMatrix()
    cdef intp_t atom
    with nogil:
        all_terms.reset_full_row(term_count)
        for atom in range(atoms.count_rows()):
            columns.unite_rows(missed.get_row(atom), atoms.get_row(atom), atoms.get_length(atom))
            subtract_bitsets(
                missed.get_row(atom), all_terms.data, missed.get_row(atom), missed.word_count
            )
            poll_periodically(atom)
    return result


def count_misses(Chains chains not None, generators, lefts, rights):
    """Return the number of atoms that discriminate each duple, of shape (n_rights, n_lefts)."""
    cdef RaggedBuffer atoms = copy_ragged_array(generators, chains.position_count)
    cdef BitMatrix left_rows = view_bitsets(lefts, chains.position_count)
    cdef BitMatrix right_rows = view_bitsets(rights, chains.position_count)
    cdef BitMatrix left_columns = BitMatrix(), right_columns = BitMatrix(), met_lefts = BitMatrix()
    cdef IntBuffer row_indices = IntBuffer(), left_indices = IntBuffer()
    cdef IntBuffer right_indices = IntBuffer()
    check_bytes(sizeof(int64_t) * left_rows.row_count * right_rows.row_count)
    result = np.zeros((right_rows.row_count, left_rows.row_count), np.int64)
    cdef ArrayView view = ArrayView(result, np.int64, 2)
    cdef int64_t* counts = <int64_t*>view.data
    cdef intp_t atom, i, j, block_start, block_size, right
    cdef word_t[BLOCK_WORDS] all_rights, missed_rights
    with nogil:
        row_indices.assign_range(max(left_rows.row_count, right_rows.row_count))
        left_columns.assign_transpose(
            left_rows, row_indices.data, left_rows.row_count, chains.position_count
        )
        met_lefts.reset_shape(1, left_rows.row_count)
        # The step is BLOCK_BITS, but Cython needs a literal.
        for block_start in range(0, right_rows.row_count, 512):
            block_size = min(BLOCK_BITS, right_rows.row_count - block_start)
            right_columns.assign_transpose(
                right_rows, row_indices.data + block_start, block_size, chains.position_count
            )
            fill_bitset(all_rights, BLOCK_WORDS, block_size)
            for atom in range(atoms.count_rows()):
                right_columns.unite_rows(missed_rights, atoms.get_row(atom), atoms.get_length(atom))
                if not subtract_bitsets(missed_rights, all_rights, missed_rights, BLOCK_WORDS):
                    continue
                left_columns.unite_rows(met_lefts.data, atoms.get_row(atom), atoms.get_length(atom))
                left_indices.assign_set_bits(met_lefts.data, met_lefts.word_count)
                right_indices.assign_set_bits(missed_rights, BLOCK_WORDS)
                for j in range(left_indices.count):
                    for i in range(right_indices.count):
                        right = block_start + right_indices.data[i]
                        counts[right * left_rows.row_count + left_indices.data[j]] += 1
                poll_periodically(atom)
    return result

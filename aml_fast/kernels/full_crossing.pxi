# aml_ref.full_crossing, with each atom as the bitset of its positions.


@cython.final
@cython.no_gc
cdef class FullCrossing:
    """Builds the freest model of the positives of a table."""
    cdef DupleTable table
    cdef BitMatrix atoms
    # Indices into `atoms`, for the duple that is being crossed. The partners are also unchanged.
    cdef IntBuffer discriminating, partners, unchanged
    # The unchanged atoms and the products, before the redundant ones are removed.
    cdef BitMatrix crossed
    cdef RowHashSet distinct
    cdef BitMatrix columns  # for each position, the rows of `crossed` that contain it
    # Buffers for the redundancy test.
    cdef BitMatrix complement, non_subsets
    cdef IntBuffer row_indices, positions

    def __cinit__(self, DupleTable table not None):
        self.table, self.distinct = table, RowHashSet()
        self.atoms, self.crossed, self.columns = BitMatrix(), BitMatrix(), BitMatrix()
        self.discriminating, self.partners, self.unchanged = IntBuffer(), IntBuffer(), IntBuffer()
        self.complement, self.non_subsets = BitMatrix(), BitMatrix()
        self.row_indices, self.positions = IntBuffer(), IntBuffer()

    def run(self, intp_t max_atoms):
        """Return the generators of the non-redundant atoms, or raise `TooManyAtoms`."""
        cdef intp_t atom, duple, atom_count, constant_count = self.table.chains.position_count
        cdef RaggedBuffer generators = RaggedBuffer()
        self.complement.reset_shape(1, constant_count)
        self.atoms.reset_zeros(constant_count, constant_count)
        for atom in range(constant_count):
            self.table.chains.add_principal(self.atoms.get_row(atom), atom)
        for duple in range(self.table.positive_count):
            with nogil:
                self.classify_atoms(duple)
            if not self.discriminating.count:
                continue
            atom_count = self.unchanged.count + self.discriminating.count * self.partners.count
            if atom_count > max_atoms:
                raise TooManyAtoms(atom_count, max_atoms)
            with nogil:
                self.multiply_atoms(atom_count)
                self.remove_redundant()
        for atom in range(self.atoms.row_count):
            self.table.chains.append_generators(self.atoms.get_row(atom), generators.indices)
            generators.end_row()
        return generators.to_arrays()

    cdef int classify_atoms(self, intp_t duple) except -1 nogil:
        """Fill `discriminating`, `partners` and `unchanged` for a positive `duple`."""
        cdef intp_t atom
        self.discriminating.count = self.partners.count = self.unchanged.count = 0
        for atom in range(self.atoms.row_count):
            if has_common_bit(
                self.atoms.get_row(atom), self.table.get_right_term(duple), self.atoms.word_count
            ):
                self.partners.append(atom)
            elif has_common_bit(
                self.atoms.get_row(atom), self.table.get_left_term(duple), self.atoms.word_count
            ):
                self.discriminating.append(atom)
                continue
            self.unchanged.append(atom)
        return poll_signals()

    cdef int multiply_atoms(self, intp_t max_rows) except -1 nogil:
        """Fill `crossed` with the unchanged atoms, and then the distinct new products."""
        cdef intp_t i, j
        self.crossed.reset_shape(0, self.table.chains.position_count)
        self.distinct.reset_capacity(max_rows)
        for i in range(self.unchanged.count):
            self.add_product(self.unchanged.data[i], self.unchanged.data[i])
        for i in range(self.discriminating.count):
            for j in range(self.partners.count):
                self.add_product(self.discriminating.data[i], self.partners.data[j])
            poll_signals()
        return 0

    cdef inline int add_product(self, intp_t first, intp_t second) except -1 nogil:
        """Append the union of atoms `first` and `second` to `crossed`, unless it is there."""
        cdef intp_t row = self.crossed.row_count
        self.crossed.resize_rows(row + 1)
        or_bitsets(
            self.crossed.get_row(row),
            self.atoms.get_row(first),
            self.atoms.get_row(second),
            self.atoms.word_count,
        )
        if self.distinct.find_or_add(self.crossed, row) != row:
            self.crossed.row_count = row
        return 0

    cdef int remove_redundant(self) except -1 nogil:
        """Replace `atoms` by the non-redundant rows of `crossed`. Only a product needs the test."""
        cdef intp_t row, row_count = self.crossed.row_count
        self.row_indices.assign_range(row_count)
        self.columns.assign_transpose(
            self.crossed, self.row_indices.data, row_count, self.table.chains.position_count
        )
        self.non_subsets.reset_shape(1, row_count)
        self.atoms.row_count = 0
        for row in range(row_count):
            if row < self.unchanged.count or not self.is_redundant(row):
                self.atoms.resize_rows(self.atoms.row_count + 1)
                copy_bitset(
                    self.atoms.get_row(self.atoms.row_count - 1),
                    self.crossed.get_row(row),
                    self.atoms.word_count,
                )
        return 0

    cdef int is_redundant(self, intp_t row) except -1 nogil:
        """Return whether this `row` of `crossed` is the union of its proper subsets there."""
        cdef intp_t i, word_count = self.atoms.word_count
        cdef const word_t* column
        cdef word_t* non_subsets = self.non_subsets.data
        poll_signals()
        fill_bitset(self.complement.data, word_count, self.table.chains.position_count)
        subtract_bitsets(
            self.complement.data, self.complement.data, self.crossed.get_row(row), word_count
        )
        self.table.chains.find_tops(self.complement.data, self.positions)
        self.columns.unite_rows(non_subsets, self.positions.data, self.positions.count)
        set_bit(non_subsets, row)
        self.positions.count = 0
        self.table.chains.append_generators(self.crossed.get_row(row), self.positions)
        for i in range(self.positions.count):
            column = self.columns.get_row(self.positions.data[i])
            if is_subset(column, non_subsets, self.non_subsets.word_count):
                return False
        return True

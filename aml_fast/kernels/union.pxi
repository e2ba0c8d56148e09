# The union model: distinct atoms as rows of generators, oldest first.

cdef enum:
    END_OF_BUCKET = -1


cdef inline int32_t hash_generators(const int32_t* generators, intp_t count) noexcept nogil:
    """Return a non-negative hash of an atom's `generators`."""
    cdef intp_t i
    cdef word_t summand, total = 0
    # The summands are independent, so their multiplications overlap.
    for i in range(count):
        summand = (<word_t>generators[i] + 1) * <word_t>0x9E3779B97F4A7C15
        total += summand ^ summand >> 29
    return total * <word_t>0xBF58476D1CE4E5B9 >> 33


cdef inline int32_t* get_bucket_head(UnionModel self, int32_t hash_value) noexcept nogil:
    return self.bucket_heads.data + (hash_value & (self.bucket_heads.count - 1))


cdef inline void link_atom(UnionModel self, intp_t atom) noexcept nogil:
    """Make `atom` the head of its bucket."""
    cdef int32_t* head = get_bucket_head(self, self.hashes.data[atom])
    self.next_in_bucket.data[atom], head[0] = head[0], atom


cdef inline bint contains_atom(
    UnionModel self, const int32_t* generators, intp_t count, int32_t hash_value
) noexcept nogil:
    """Return whether the union has the atom with these `generators` and this `hash_value`."""
    cdef intp_t atom = get_bucket_head(self, hash_value)[0]
    while atom != END_OF_BUCKET:
        if (
            self.hashes.data[atom] == hash_value
            and self.atoms.get_length(atom) == count
            and memcmp(self.atoms.get_row(atom), generators, sizeof(int32_t) * count) == 0
        ):
            return True
        atom = self.next_in_bucket.data[atom]
    return False


@cython.final
@cython.internal
@cython.no_gc
cdef class UnionModel:
    cdef RaggedBuffer atoms
    cdef IntBuffer added_in  # for each atom, the commit that added it
    # A hash table with chaining. A chain runs from new to old, so the newest atom unlinks in O(1).
    cdef IntBuffer bucket_heads, next_in_bucket, hashes
    # For each position, whether its principal atom is known to be here.
    cdef IntBuffer has_principal

    def __cinit__(self):
        self.atoms, self.added_in, self.has_principal = RaggedBuffer(), IntBuffer(), IntBuffer()
        self.bucket_heads, self.next_in_bucket, self.hashes = IntBuffer(), IntBuffer(), IntBuffer()
        self.bucket_heads.assign_repeated(64, END_OF_BUCKET)

    cdef int reserve_for(self, RaggedBuffer new_atoms, intp_t position_count) except -1 nogil:
        """Allocate everything that adding `new_atoms` needs, so that `add_atoms` cannot fail."""
        cdef intp_t atom, atom_count = self.atoms.count_rows() + new_atoms.count_rows()
        cdef intp_t bucket_count = self.bucket_heads.count
        self.atoms.indices.reserve(self.atoms.indices.count + new_atoms.indices.count)
        self.atoms.indptr.reserve(atom_count + 1)
        if self.has_principal.count < position_count:
            self.has_principal.assign_repeated(position_count, False)
        self.added_in.reserve(atom_count)
        self.next_in_bucket.reserve(atom_count)
        self.hashes.reserve(atom_count)
        if atom_count > bucket_count:
            while bucket_count < 2 * atom_count:
                bucket_count *= 2
            # If this fails, the old buckets are still valid.
            self.bucket_heads.reserve(bucket_count)
            self.bucket_heads.assign_repeated(bucket_count, END_OF_BUCKET)
            for atom in range(self.atoms.count_rows()):
                link_atom(self, atom)
        return 0

    cdef int add_atoms(self, RaggedBuffer new_atoms, intp_t commit) except -1 nogil:
        """Append those of `new_atoms` that are not in the union. Call `reserve_for` first."""
        cdef intp_t atom, count, head
        cdef const int32_t* generators
        # The new hashes are in reserved space, and each is read before it can be overwritten.
        cdef int32_t* new_hashes = self.hashes.data + self.hashes.count
        for atom in range(new_atoms.count_rows()):
            new_hashes[atom] = hash_generators(new_atoms.get_row(atom), new_atoms.get_length(atom))
            prefetch(get_bucket_head(self, new_hashes[atom]))
        for atom in range(new_atoms.count_rows()):
            head = max(get_bucket_head(self, new_hashes[atom])[0], 0)
            prefetch(self.hashes.data + head)
            prefetch(self.next_in_bucket.data + head)
            prefetch(self.atoms.indptr.data + head)
        for atom in range(new_atoms.count_rows()):
            generators, count = new_atoms.get_row(atom), new_atoms.get_length(atom)
            if count == 1 and generators[0] < self.has_principal.count:
                if self.has_principal.data[generators[0]]:
                    continue
                self.has_principal.data[generators[0]] = True
            if not contains_atom(self, generators, count, new_hashes[atom]):
                self.atoms.append_row(generators, count)
                self.added_in.append(commit)
                self.hashes.append(new_hashes[atom])
                self.next_in_bucket.append(END_OF_BUCKET)
                link_atom(self, self.atoms.count_rows() - 1)
        return 0

    cdef void retain_atoms(self, intp_t start, IntBuffer retained) noexcept nogil:
        """Of the atoms from index `start` on, keep only those in the ascending `retained`."""
        cdef intp_t atom, i, j, position, offset, length, unmoved_count = 0, end = start
        cdef int32_t* indptr = self.atoms.indptr.data
        cdef int32_t* indices = self.atoms.indices.data
        while unmoved_count < retained.count and retained.data[unmoved_count] == end:
            unmoved_count, end = unmoved_count + 1, end + 1
        for atom in range(self.atoms.count_rows() - 1, end - 1, -1):
            get_bucket_head(self, self.hashes.data[atom])[0] = self.next_in_bucket.data[atom]
            position = indices[indptr[atom]]
            if self.atoms.get_length(atom) == 1 and position < self.has_principal.count:
                self.has_principal.data[position] = False
        for i in range(unmoved_count, retained.count):
            atom = retained.data[i]
            offset, length = indptr[atom], self.atoms.get_length(atom)
            for j in range(length):
                indices[indptr[end] + j] = indices[offset + j]
            indptr[end + 1] = indptr[end] + length
            self.added_in.data[end] = self.added_in.data[atom]
            self.hashes.data[end] = self.hashes.data[atom]
            link_atom(self, end)
            end += 1
        self.atoms.truncate_rows(end)
        self.added_in.count = self.next_in_bucket.count = self.hashes.count = end

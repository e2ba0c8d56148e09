# Atoms in CSR form: atom a has the constants `indices[indptr[a] : indptr[a + 1]]`.

def take_atoms(
    const int32_t[::1] indptr,
    const int32_t[::1] indices,
    const int64_t[::1] atom_indices,
    intp_t constant_count,
    intp_t trailing_count,
):
    """Select the atoms `atom_indices`, and drop the last `trailing_count` constants of each.

    The constants that remain in use are renumbered from 0. Returns the new `indptr`, the new
    `indices`, and the old index of each new constant.
    """
    cdef intp_t i, atom, constant, position, total_length = 0
    check_indices(indptr, indices.shape[0] + 1, "indptr")
    for i in range(atom_indices.shape[0]):
        atom = atom_indices[i]
        check_argument(0 <= atom < indptr.shape[0] - 1, "atom_indices must be rows of indptr")
        check_argument(
            0 <= trailing_count <= indptr[atom + 1] - indptr[atom],
            "trailing_count must be from 0 to the length of each atom",
        )
        total_length += indptr[atom + 1] - indptr[atom] - trailing_count
    check_argument(total_length < 2**31, "the atoms must have under 2**31 constants in all")

    result = np.zeros(atom_indices.shape[0] + 1, np.int32), np.empty(total_length, np.int32)
    cdef int32_t[::1] new_indptr = result[0], new_indices = result[1]
    cdef intp_t written_count = 0
    for i in range(atom_indices.shape[0]):
        atom = atom_indices[i]
        for position in range(indptr[atom], indptr[atom + 1] - trailing_count):
            new_indices[written_count] = indices[position]
            written_count += 1
        new_indptr[i + 1] = written_count
    check_indices(new_indices, constant_count, "indices")

    # `renumbered` first marks the constants in use, and then holds their new indices.
    cdef Arena arena = Arena()
    cdef int32_t* renumbered = arena.allocate_int32(constant_count)
    used_constants = np.empty(constant_count + 1, np.int64)
    cdef int64_t[::1] old_indices = used_constants
    cdef intp_t used_count = 0
    for position in range(total_length):
        renumbered[new_indices[position]] = 1
    for constant in range(constant_count):
        old_indices[used_count] = constant
        renumbered[constant], used_count = used_count, used_count + renumbered[constant]
    for position in range(total_length):
        new_indices[position] = renumbered[new_indices[position]]
    return *result, used_constants[:used_count]

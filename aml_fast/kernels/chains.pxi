# aml_ref's Signature: conversions between bitsets of positions and their generators or tops.

ctypedef fused level_t:
    uint8_t
    uint32_t


@cython.final
@cython.no_gc
cdef class Chains:
    """The layout of consecutive chains of these `lengths`. A lone constant is a chain of one."""
    cdef intp_t position_count, word_count
    cdef IntBuffer starts, stops  # for each position, the range of positions of its chain
    cdef IntBuffer offsets  # each chain's first position, and then `position_count`
    cdef BitMatrix has_previous, has_next  # the positions with such a neighbor on their chain
    cdef IntBuffer successors  # the positions of `has_previous`
    cdef bint has_links  # whether some chain has several positions

    def __cinit__(self, lengths):
        cdef IntBuffer chain_lengths = copy_int_array(lengths)
        cdef intp_t chain, position, start, stop
        self.starts, self.stops, self.offsets = IntBuffer(), IntBuffer(), IntBuffer()
        self.has_previous, self.has_next, self.successors = BitMatrix(), BitMatrix(), IntBuffer()
        for chain in range(chain_lengths.count):
            if chain_lengths.data[chain] <= 0:
                raise ValueError(f"lengths must be positive, not {chain_lengths.data[chain]}")
            self.offsets.append(self.position_count)
            self.position_count += chain_lengths.data[chain]
        self.offsets.append(self.position_count)
        self.word_count = count_padded_words(self.position_count)
        self.starts.resize(self.position_count)
        self.stops.resize(self.position_count)
        self.has_previous.reset_zeros(1, self.position_count)
        self.has_next.reset_zeros(1, self.position_count)
        for chain in range(chain_lengths.count):
            start, stop = self.offsets.data[chain], self.offsets.data[chain + 1]
            for position in range(start, stop):
                self.starts.data[position], self.stops.data[position] = start, stop
            set_bit_range(self.has_previous.data, start + 1, stop)
            set_bit_range(self.has_next.data, start, stop - 1)
        self.successors.assign_set_bits(self.has_previous.data, self.word_count)
        self.has_links = self.successors.count > 0

    cdef int append_generators(self, const word_t* atom, IntBuffer out) except -1 nogil:
        """Append to `out` the lowest position of `atom` on each chain."""
        cdef intp_t offset, w
        cdef word_t nonzero_words, previous
        cdef const word_t* has_previous = self.has_previous.data
        out.reserve(out.count + self.position_count)
        cdef int32_t* end = out.data + out.count
        for offset in range(0, self.word_count, 64):
            nonzero_words = find_nonzero_words(atom + offset, min(64, self.word_count - offset))
            while nonzero_words:
                w = offset + find_lowest_bit(nonzero_words)
                nonzero_words &= nonzero_words - 1
                # Position 0 has no previous one, so word 0 can replace the word before it.
                previous = atom[w] << 1 | atom[max(w - 1, 0)] >> 63
                end = list_word_bits(atom[w] & ~(has_previous[w] & previous), w, end)
        out.count = end - out.data
        return 0

    cdef int find_tops(self, const word_t* term, IntBuffer out) except -1 nogil:
        """Set `out` to the highest position of `term` on each chain."""
        cdef intp_t offset, w
        cdef word_t nonzero_words, following
        cdef const word_t* has_next = self.has_next.data
        out.reserve(self.position_count)
        cdef int32_t* end = out.data
        for offset in range(0, self.word_count, 64):
            nonzero_words = find_nonzero_words(term + offset, min(64, self.word_count - offset))
            while nonzero_words:
                w = offset + find_lowest_bit(nonzero_words)
                nonzero_words &= nonzero_words - 1
                following = term[w] >> 1 | (term[w + 1] << 63 if w + 1 < self.word_count else 0)
                end = list_word_bits(term[w] & ~(has_next[w] & following), w, end)
        out.count = end - out.data
        return 0

    def pack_terms(self, terms):
        """Return the bitset of each of `terms`, which are rows of positions in CSR form."""
        cdef RaggedBuffer rows = copy_ragged_array(terms, self.position_count)
        bitsets = allocate_bitsets(rows.count_rows(), self.position_count)
        cdef BitMatrix out = view_bitsets(bitsets, self.position_count)
        cdef intp_t row, i, position
        with nogil:
            for row in range(out.row_count):
                for i in range(rows.get_length(row)):
                    position = rows.get_row(row)[i]
                    set_bit_range(out.get_row(row), self.starts.data[position], position + 1)
        return bitsets

    def pack_levels(self, levels, intp_t extra_rows=0):
        """Return the bitset of each row of `levels`, and then `extra_rows` empty bitsets."""
        cdef ArrayView view = view_levels(self, levels)
        if extra_rows < 0:
            raise ValueError(f"extra_rows must be at least 0, not {extra_rows}")
        bitsets = allocate_bitsets(view.row_count + extra_rows, self.position_count)
        cdef BitMatrix out = view_bitsets(bitsets, self.position_count)
        if view.buffer.itemsize == 1:
            pack_level_rows(self, <uint8_t*>view.data, view, out)
        else:
            pack_level_rows(self, <uint32_t*>view.data, view, out)
        return bitsets

    def unpack_term(self, term):
        """Return the highest position of the bitset `term` on each chain."""
        cdef IntBuffer tops = IntBuffer()
        self.find_tops(view_bitsets(np.reshape(term, (1, -1)), self.position_count).data, tops)
        return tops.to_array()

    cdef inline void add_principal(self, word_t* atom, intp_t position) noexcept nogil:
        """Add to `atom` the positions of the principal atom of `position`."""
        if self.has_links:
            set_bit_range(atom, position, self.stops.data[position])
        else:
            set_bit(atom, position)

    cdef inline void keep_generators(self, word_t* atom) noexcept nogil:
        """Clear all the positions of `atom` but the lowest on each chain."""
        cdef intp_t w
        cdef word_t bits, carry = 0
        for w in range(self.has_previous.used_words if self.has_links else 0):
            bits = atom[w]
            atom[w], carry = bits & ~(self.has_previous.data[w] & (bits << 1 | carry)), bits >> 63

    cdef inline void build_atom(
        self, word_t* out, const int32_t* generators, intp_t count
    ) noexcept nogil:
        """Set `out` to the bitset of the atom that has these `generators`."""
        cdef intp_t i
        clear_bitset(out, self.word_count)
        for i in range(count):
            self.add_principal(out, generators[i])


cdef ArrayView view_levels(Chains chains, levels):
    """Return a view of the matrix `levels`, of uint8 or uint32, with a chain for each column.

    The values are not checked. One past the end of its chain gives a wrong term, but is safe.
    """
    is_wide = isinstance(levels, np.ndarray) and levels.dtype == np.uint32
    cdef ArrayView view = ArrayView(levels, np.uint32 if is_wide else np.uint8, 2)
    cdef intp_t chain_count = chains.offsets.count - 1
    if view.column_count > chain_count:
        raise ValueError(f"levels must have at most {chain_count} columns, not {view.column_count}")
    return view


cdef int pack_level_rows(
    Chains chains, const level_t* levels, ArrayView view, BitMatrix out
) except -1:
    """Write to the empty rows of `out` the term of each row of `levels`, the data of `view`."""
    # For each word in which chains start, the last of them. Only it can continue past the word.
    cdef IntBuffer last_chains = IntBuffer()
    cdef const int32_t* offsets = chains.offsets.data
    cdef intp_t row, chain, i, group, start, last_chain, column_count = view.column_count
    cdef word_t* term
    cdef word_t bits, new_bits
    with nogil:
        for chain in range(column_count):
            if chain + 1 == column_count or offsets[chain + 1] >> 6 != offsets[chain] >> 6:
                last_chains.append(chain)
        for row in range(view.row_count):
            term, chain = out.get_row(row), 0
            for group in range(last_chains.count):
                last_chain, bits = last_chains.data[group], 0
                # One multiplication packs eight consecutive chains of one, as categories give.
                while (
                    level_t is uint8_t
                    and chain + 8 <= last_chain
                    and offsets[chain + 8] == offsets[chain] + 8
                ):
                    new_bits = 0
                    for i in range(8):
                        new_bits |= <word_t>levels[chain + i] << 8 * i
                    bits |= new_bits * <word_t>0x0102040810204080 >> 56 << (offsets[chain] & 63)
                    chain += 8
                while chain < last_chain:
                    bits |= ((<word_t>1 << (levels[chain] & 63)) - 1) << (offsets[chain] & 63)
                    chain += 1
                start = offsets[chain]
                if levels[chain] < 64:
                    new_bits = (<word_t>1 << levels[chain]) - 1
                    bits |= new_bits << (start & 63)
                    if (start >> 6) + 1 < out.word_count:
                        term[(start >> 6) + 1] = new_bits >> 1 >> (63 - (start & 63))
                else:
                    set_bit_range(term, start, min(start + levels[chain], chains.position_count))
                term[start >> 6] |= bits
                chain += 1
            levels += column_count
            poll_periodically(row)
    return 0


cdef BitMatrix build_level_columns(Chains chains, levels, IntBuffer positions):
    """Return a matrix whose row p, for each p in `positions`, has the rows of `levels` with p.

    The other rows are uninitialized.
    """
    cdef ArrayView view = view_levels(chains, levels)
    cdef intp_t i, position, min_level, digit, chain_start = 0, first_plane = 0
    cdef intp_t row_count = view.row_count, digit_count = 8 * view.buffer.itemsize
    cdef intp_t row_bytes = view.buffer.itemsize * view.column_count, plane_count = 8 * row_bytes
    cdef word_t* out
    cdef BitMatrix padded_levels = BitMatrix(), planes = BitMatrix()
    cdef BitMatrix columns = BitMatrix(), requested = BitMatrix()
    cdef IntBuffer row_indices = IntBuffer(), sorted_positions = IntBuffer()
    with nogil:
        padded_levels.reset_zeros(row_count, plane_count)
        for i in range(row_count if row_bytes else 0):
            memcpy(padded_levels.get_row(i), <char*>view.data + i * row_bytes, row_bytes)
        row_indices.assign_range(row_count)
        # A bit plane has one binary digit of one chain's level, for every row.
        planes.assign_transpose(padded_levels, row_indices.data, row_count, plane_count)
        requested.reset_zeros(1, chains.position_count)
        for i in range(positions.count):
            set_bit(requested.data, positions.data[i])
        sorted_positions.assign_set_bits(requested.data, requested.word_count)
        columns.reset_shape(chains.position_count, row_count)
        for i in range(sorted_positions.count):
            position = sorted_positions.data[i]
            while chains.stops.data[chain_start] <= position:
                chain_start, first_plane = chains.stops.data[chain_start], first_plane + digit_count
            out, min_level = columns.get_row(position), position - chain_start + 1
            if first_plane >= plane_count or min_level >> digit_count:
                clear_bitset(out, columns.word_count)
                continue
            # Compute level >= min_level digit by digit, from the lowest set digit of `min_level`.
            digit = find_lowest_bit(min_level)
            copy_bitset(out, planes.get_row(first_plane + digit), columns.word_count)
            digit += 1
            while digit < digit_count and (chains.stops.data[position] - chain_start) >> digit:
                if min_level >> digit & 1:
                    and_bitsets(out, out, planes.get_row(first_plane + digit), columns.word_count)
                else:
                    or_assign(out, planes.get_row(first_plane + digit), columns.word_count)
                digit += 1
            poll_periodically(i)
    return columns


cdef inline bint retain_supersets(
    word_t* sets, BitMatrix columns, const int32_t* positions, intp_t count
) noexcept nogil:
    """Keep in the bitset `sets` those that contain all `positions`. Return whether any is left.

    Row p of `columns` is the bitset of the sets that contain position p.
    """
    cdef intp_t w, offset, i
    cdef word_t* block
    cdef bint block_has_any, has_any = False
    for w in range(0, columns.word_count, 8):
        block = sets + w
        block_has_any = is_nonempty(block, BLOCK_WORDS)
        # A stride empties a block sooner, since adjacent positions such as pixels are correlated.
        for offset in range(min(count, 16)):
            i = offset
            while block_has_any and i < count:
                block_has_any = and_bitsets(
                    block, block, columns.get_row(positions[i]) + w, BLOCK_WORDS
                )
                i += 16
        has_any |= block_has_any
    return has_any

# aml_ref.crossing.simplify, on the Master.
#
# What the kept products cover of a position's co-trace is found in one of two ways. Where few
# products contain a position, their co-traces are subtracted when it is visited. Otherwise each
# product is written to `covered` when it is kept.

cdef enum:
    MAX_SPARSE_BITS = 4  # in a word of a co-trace, for `mark_covered` to write them one by one


cdef int pack_constant_cotraces(Width* width, Master self) except -1 nogil:
    """Remove the padding from the rows of `constant_cotraces`, and set `traced_positions`."""
    cdef intp_t position, count = 0, word_count = count_cotrace_words(width, self)
    cdef intp_t stride = self.constant_cotraces.word_count
    cdef word_t* rows = self.constant_cotraces.data
    self.traced_positions.resize(self.chains.position_count)
    cdef int32_t* positions = self.traced_positions.data
    for position in range(self.chains.position_count):
        positions[count] = position
        count += copy_cotrace(
            width, rows + position * word_count, rows + position * stride, word_count
        )
    self.traced_positions.count, self.constant_cotraces.word_count = count, word_count
    return 0


cdef inline word_t read_bits_ending_at(
    const word_t* a, const word_t* b, intp_t first, intp_t last
) noexcept nogil:
    """Return the bits of a & b from `first` to `last`, or the last 64, with `last` as bit 63."""
    cdef intp_t high = last >> 6, low = max(high - 1, 0)
    cdef word_t bits = (a[high] & b[high]) << (63 - (last & 63))
    bits |= (a[low] & b[low]) >> 1 >> (last & 63)
    return bits & ~<word_t>0 << (63 - min(last - first, 63))


cdef inline intp_t get_covered_stride(Width* width, Master self) noexcept nogil:
    """Return the items in a row of `covered`. A spare cache line avoids cache conflicts."""
    return 64 * count_used_words(width, self) + 16


cdef inline void mark_covered(Width* width, Master self, intp_t slot) noexcept nogil:
    """Record in `covered` that the product in `slot` is kept."""
    cdef intp_t w, stride = get_covered_stride(width, self), atom_words = self.atoms.used_words
    cdef const word_t* atom = self.atoms.get_row(slot)
    cdef word_t bits
    for w in range(count_used_words(width, self)):
        bits = self.cotraces.get_row(slot)[w]
        if popcount(bits) > MAX_SPARSE_BITS:
            or_dense_columns(self.covered.data + 64 * w, stride, bits, atom, atom_words)
        else:
            or_sparse_columns(self.covered.data + 64 * w, stride, bits, atom, atom_words)


cdef inline void or_sparse_columns(
    int32_t* rows, intp_t stride, word_t columns, const word_t* atom, intp_t atom_words
) noexcept nogil:
    """OR the i-th 32 bits of `atom` into row i of `rows`, in each of the bitset of `columns`."""
    cdef intp_t i
    cdef int32_t* item
    while columns:
        item = rows + find_lowest_bit(columns)
        columns &= columns - 1
        for i in range(atom_words):
            item[0] |= <int32_t>atom[i]
            item[stride] |= <int32_t>(atom[i] >> 32)
            item += 2 * stride


cdef void or_dense_columns(
    int32_t* rows, intp_t stride, word_t columns, const word_t* atom, intp_t atom_words
) noexcept nogil:
    """Do as `or_sparse_columns`, with masked vector operations on all 64 columns."""
    cdef intp_t i, column
    cdef int32_t[64] masks
    cdef int32_t half
    for column in range(32):
        masks[column] = -<int32_t>(<uint32_t>columns >> column & 1)
        masks[column + 32] = -<int32_t>(<uint32_t>(columns >> 32) >> column & 1)
    for i in range(2 * atom_words):
        half = <int32_t>(atom[i >> 1] >> 32 * (i & 1))
        for column in range(64):
            rows[i * stride + column] |= masks[column] & half


cdef inline bint subtract_covered(
    Width* width, Master self, word_t* out, intp_t position
) noexcept nogil:
    """Remove from `out` what `covered` has for `position`. Return whether any bit is left."""
    cdef intp_t w, used_words = count_used_words(width, self)
    cdef const int32_t* row = self.covered.data + (position >> 5) * get_covered_stride(width, self)
    cdef word_t bits = 0
    for w in range(used_words):
        if Width is Wide or w < self.cotraces.used_words:
            out[w] &= ~extract_column(row + 64 * w, position & 31)
        bits |= out[w]
    return bits != 0


cdef inline intp_t list_kept_holders(Master self, intp_t position) noexcept nogil:
    """Write to `kept_holders` the kept entries that contain `position`, and return their count."""
    cdef intp_t offset, v, w, word_count = round_up(self.holders.used_words, LANES)
    cdef const word_t* holders = self.holders.get_row(position)
    cdef const word_t* kept = self.kept_entries.data
    cdef int32_t* end = self.kept_holders.data
    cdef vector_t bits
    cdef word_t nonzero_words
    for offset in range(0, word_count, 64):
        nonzero_words = 0
        for v in range(count_vectors(min(64, word_count - offset))):
            bits = as_vectors(holders + offset)[v] & as_vectors(kept + offset)[v]
            nonzero_words |= <word_t>find_nonzero_lanes(bits) << v * LANES
        while nonzero_words:
            w = offset + find_lowest_bit(nonzero_words)
            nonzero_words &= nonzero_words - 1
            end = list_word_bits(holders[w] & kept[w], w, end)
    return end - self.kept_holders.data


cdef inline bint find_uncovered(
    Width* width, Master self, word_t* out, intp_t position, intp_t word_count
) noexcept nogil:
    """Set `out` to the part of a position's co-trace that no kept atom covers.

    Return whether that has any indicator.
    """
    cdef intp_t i, first = self.chains.starts.data[position], last = position
    cdef const word_t* cotrace = self.constant_cotraces.data + position * word_count
    cdef const word_t* kept = self.kept_principal.data
    cdef const word_t* covered = self.cotraces.get_row(EMPTY_SLOT)
    cdef word_t bits
    # Of the kept principal atoms that contain the position, the last has the largest co-trace.
    while self.chains.has_links:
        bits = read_bits_ending_at(kept, kept, first, last)
        covered = select_row(
            bits != 0,
            self.dual.principal_cotraces.get_row(last - 63 + find_highest_bit(bits | 1)),
            covered,
        )
        last -= 64
        if last < first or bits:
            break
    cdef bint is_uncovered = subtract_cotraces(width, out, cotrace, covered, word_count)
    if self.covered.count:
        return subtract_covered(width, self, out, position)
    for i in range(list_kept_holders(self, position)):
        covered = self.cotraces.get_row(self.slots.data[self.kept_holders.data[i]])
        is_uncovered = subtract_cotraces(width, out, out, covered, word_count)
    return is_uncovered


cdef inline intp_t draw_holder(
    Master self, intp_t position, intp_t indicator, word_t* stream
) except -1 nogil:
    """Draw an atom that contains `position` and fits `indicator`.

    Return its position if it is principal, or else its entry plus the number of positions.
    """
    cdef intp_t first = self.chains.starts.data[position]
    cdef intp_t chunk_count = (self.holders.used_words + 3) >> 2
    cdef intp_t last, principal_count = 0
    cdef const word_t* principal = self.principal.data
    cdef const word_t* complement = self.dual.complements.get_row(indicator)
    cdef const word_t* holders = self.holders.get_row(position)
    cdef const word_t* fitting = self.fitting.get_row(indicator)
    cdef int32_t* counts = self.running_counts.data
    cdef word_t bits
    if self.chains.has_links:
        for last in range(position, first - 1, -64):
            principal_count += popcount(read_bits_ending_at(principal, complement, first, last))
    else:
        principal_count = test_bit(principal, position)
    counts[0] = principal_count
    cdef intp_t total = count_chunks(holders, fitting, chunk_count, counts)
    if not total:
        raise_internal_error("a constant has lost part of its co-trace")
    cdef intp_t rank = draw_below(stream, total)
    if rank >= principal_count:
        return self.chains.position_count + select_bit(holders, fitting, chunk_count, counts, rank)
    while self.chains.has_links:
        bits = read_bits_ending_at(principal, complement, first, position)
        principal_count -= popcount(bits)
        if rank >= principal_count:
            return position - 63 + select_in_word(bits, rank - principal_count)
        position -= 64
    return position


cdef intp_t skip_lone_positions(Master self) noexcept nogil:
    """Remove from the shuffled `positions` those in no product, and return how many remain.

    Without chains, a visit of such a position takes two draws and keeps its principal atom. So its
    draws are only counted, in `skipped_draws[i]` if it comes just before the remaining visit i.
    """
    cdef intp_t i, position, count = 0, draw_count = 0
    cdef intp_t word_count = round_up(self.holders.used_words, LANES)
    cdef int32_t* positions = self.positions.data
    cdef word_t* kept = self.kept_principal.data
    cdef bint is_in_product
    for i in range(self.positions.count):
        position = positions[i]
        is_in_product = is_nonempty(self.holders.get_row(position), word_count)
        kept[position >> 6] |= <word_t>(not is_in_product) << (position & 63)
        positions[count], self.skipped_draws.data[count] = position, draw_count
        count += is_in_product
        draw_count = (draw_count + 2) & (is_in_product - 1)
    self.skipped_draws.data[count] = draw_count
    return count


cdef inline int choose_kept_atoms(Width* width, Master self, word_t* stream) except -1 nogil:
    """Set `kept_principal` and `kept_entries` to atoms that cover each constant's co-trace."""
    cdef intp_t i, position, indicator, holder, slot, word_count = count_cotrace_words(width, self)
    cdef intp_t visit_count = self.traced_positions.count
    cdef word_t[NARROW_WORDS] narrow_uncovered
    cdef word_t* uncovered = &narrow_uncovered[0] if Width is Narrow else self.uncovered.data
    cdef const word_t* cotrace
    cdef bint is_uncovered
    self.kept_principal.reset_zeros(1, self.chains.position_count)
    self.kept_entries.reset_zeros(1, self.slots.count)
    self.covered.count = 0
    if estimate_total_size(self) > 2 * self.cotraces.used_words * self.chains.position_count:
        self.covered.assign_repeated(2 * self.atoms.used_words * get_covered_stride(width, self), 0)
    self.positions.assign(self.traced_positions.data, visit_count)
    shuffle_items(stream, self.positions.data, visit_count, visit_count)
    self.kept_holders.reserve(self.slots.count)
    self.skipped_draws.assign_repeated(visit_count + 1, 0)
    if not self.chains.has_links:
        visit_count = skip_lone_positions(self)
    cdef word_t state = stream[0]
    for i in range(visit_count):
        state = advance_state(state, self.skipped_draws.data[i])
        position = self.positions.data[min(i + 2, visit_count - 1)]
        if Width is Wide:
            prefetch_bitset(self.constant_cotraces.data + position * word_count, word_count)
            prefetch_bitset(self.holders.get_row(position), self.holders.used_words)
        else:
            prefetch(self.constant_cotraces.data + position * word_count)
            prefetch(self.holders.get_row(position))
        position = self.positions.data[i]
        is_uncovered = find_uncovered(width, self, uncovered, position, word_count)
        while is_uncovered:
            indicator = draw_indicator(width, self, uncovered, &state)
            holder = draw_holder(self, position, indicator, &state)
            if holder < self.chains.position_count:
                set_bit(self.kept_principal.data, holder)
                # A position's own principal atom has its whole co-trace.
                if not self.chains.has_links:
                    break
                cotrace = self.dual.principal_cotraces.get_row(holder)
            else:
                set_bit(self.kept_entries.data, holder - self.chains.position_count)
                slot = self.slots.data[holder - self.chains.position_count]
                cotrace = self.cotraces.get_row(slot)
                if self.covered.count:
                    mark_covered(width, self, slot)
            is_uncovered = subtract_cotraces(width, uncovered, uncovered, cotrace, word_count)
        poll_periodically(i)
    stream[0] = advance_state(state, self.skipped_draws.data[visit_count])
    return 0


cdef void remove_other_atoms(Master self) noexcept nogil:
    """Remove the atoms that `choose_kept_atoms` did not keep."""
    cdef intp_t entry, kept_count = 0
    cdef int32_t slot
    cdef bint is_kept
    cdef int32_t* free_slots = self.free_slots.data + self.free_slots.count
    copy_bitset(self.principal.data, self.kept_principal.data, self.principal.word_count)
    # Without a branch, since the kept entries are random.
    for entry in range(self.slots.count):
        slot, is_kept = self.slots.data[entry], test_bit(self.kept_entries.data, entry)
        free_slots[0] = slot
        free_slots += (slot != EMPTY_SLOT) & (not is_kept)
        self.slots.data[entry] = slot & -is_kept
        kept_count += is_kept
    self.free_slots.count = free_slots - self.free_slots.data
    self.product_count = kept_count
    compact_entries(self)

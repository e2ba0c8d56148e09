# aml_ref.crossing: the master during one batch.
#
# A principal atom is one bit of `principal`. Any other atom is a product. A product's rows are
# in a *slot*, which is reused once it is removed. Its *entry* is its index in master order. A
# removed product leaves a vacant entry until the next compaction.

cdef enum:
    EMPTY_SLOT = 0    # it has the empty set for an atom and for a co-trace
    NOT_CACHED = -1
    WINDOW = 32       # positives


@cython.final
@cython.internal
@cython.no_gc
cdef class Master:
    cdef DupleTable table
    cdef Chains chains
    cdef PositiveIndex positives
    cdef Dual dual

    cdef BitMatrix principal  # the positions whose principal atom is in the master
    # For each position, its co-trace. The trace constraints set it, and `start_crossing` removes
    # the padding of its rows. Crossing and simplification preserve it.
    cdef BitMatrix constant_cotraces
    cdef IntBuffer traced_positions  # those whose co-trace is not empty

    # One row for each slot: the product's positions and co-trace, and the positives of the
    # current block of 512 whose left and right term it is below.
    cdef BitMatrix atoms, cotraces, below_left, below_right
    cdef IntBuffer free_slots
    cdef RaggedBuffer generators  # a cache, which also has rows of removed products
    cdef IntBuffer generator_rows  # for each slot, its row of `generators`, or NOT_CACHED

    cdef IntBuffer slots  # for each entry, its slot, or EMPTY_SLOT if it is vacant
    cdef intp_t product_count  # the entries that are not vacant

    # Positives are crossed in windows of 32, so that one pass over the entries finds both the
    # atoms that discriminate a positive and their partners.
    cdef intp_t window_start
    cdef IntBuffer window_discriminated, window_below  # for each entry, a bit for each positive
    cdef uint32_t window_pending  # a superset of the window's positives that do not hold
    cdef word_t[8] principal_pending  # the block's positives that a principal atom discriminated

    # For each indicator, the entries that fit it. It is filled in strips of 64 entries.
    cdef BitMatrix fitting
    cdef intp_t indexed_count
    # The co-traces of the entries from `indexed_count` to `staged_count`, which are under 64.
    # Item 64 w + i is the w-th 32-bit word of the i-th of them.
    cdef IntBuffer staged
    cdef intp_t staged_count

    # During simplification, for each indicator, the union of the kept products that fit it. It is
    # laid out like `staged`, with an item for each indicator, or is empty if it is not in use.
    cdef IntBuffer covered

    # Scratch space.
    cdef BitMatrix uncovered, principal_partners, product_partners
    cdef BitMatrix holders, by_positive, by_entry, kept_principal, kept_entries
    cdef IntBuffer removed_slots, positions, running_counts, skipped_draws, kept_holders

    def __cinit__(self, Dual dual not None):
        self.dual, self.positives = dual, dual.closures.positives
        self.table, self.chains = dual.table, dual.table.chains
        self.principal, self.constant_cotraces = BitMatrix(), BitMatrix()
        self.traced_positions = IntBuffer()
        self.atoms, self.cotraces = BitMatrix(), BitMatrix()
        self.below_left, self.below_right = BitMatrix(), BitMatrix()
        self.free_slots, self.generators = IntBuffer(), RaggedBuffer()
        self.generator_rows = IntBuffer()
        self.slots, self.window_discriminated = IntBuffer(), IntBuffer()
        self.window_below = IntBuffer()
        self.fitting, self.staged, self.covered = BitMatrix(), IntBuffer(), IntBuffer()
        self.uncovered, self.principal_partners = BitMatrix(), BitMatrix()
        self.product_partners = BitMatrix()
        self.holders, self.by_positive, self.by_entry = BitMatrix(), BitMatrix(), BitMatrix()
        self.kept_principal, self.kept_entries = BitMatrix(), BitMatrix()
        self.removed_slots, self.positions = IntBuffer(), IntBuffer()
        self.running_counts, self.skipped_draws = IntBuffer(), IntBuffer()
        self.kept_holders = IntBuffer()

    cdef int load_atoms(self, RaggedBuffer atoms) except -1 nogil:
        """Start a batch from `atoms`, and compute their co-traces in the current dual."""
        cdef intp_t index, slot, generator_count
        cdef intp_t position_count = self.chains.position_count
        cdef intp_t indicator_count = self.dual.indicators.count
        cdef const int32_t* generators
        self.principal.reset_zeros(1, position_count)
        self.principal_partners.reset_shape(1, position_count)
        self.uncovered.reset_zeros(1, indicator_count)
        self.atoms.reset_shape(0, position_count)
        self.cotraces.reset_shape(0, indicator_count)
        self.below_left.reset_shape(0, BLOCK_BITS)
        self.below_right.reset_shape(0, BLOCK_BITS)
        self.staged.resize(128 * max(self.cotraces.used_words, NARROW_WORDS))
        self.slots.count = self.free_slots.count = self.window_discriminated.count = 0
        self.indexed_count = self.staged_count = 0
        self.window_start = -WINDOW
        self.generators.truncate_rows(0)
        clear_empty_slot(self)
        for index in range(atoms.count_rows()):
            generators, generator_count = atoms.get_row(index), atoms.get_length(index)
            if generator_count == 1:
                set_bit(self.principal.data, generators[0])
                continue
            slot = allocate_slot(self)
            self.chains.build_atom(self.atoms.get_row(slot), generators, generator_count)
            self.dual.principal_cotraces.intersect_rows(
                self.cotraces.get_row(slot), generators, generator_count
            )
            self.generator_rows.data[slot] = self.generators.count_rows()
            self.generators.append_row(generators, generator_count)
            self.slots.append(slot)
            poll_periodically(index)
        self.product_count = self.slots.count
        return reserve_entries(self, self.slots.count)

    cdef int start_crossing(self) except -1 nogil:
        """Prepare to cross the first positive, once the trace constraints are met."""
        if self.cotraces.used_words <= NARROW_WORDS:
            return pack_constant_cotraces(<Narrow*>NULL, self)
        return pack_constant_cotraces(<Wide*>NULL, self)

    cdef int save_atoms(self, RaggedBuffer out) except -1 nogil:
        """Write the generators of each atom to `out`, in master order."""
        cdef intp_t entry, row
        compact_entries(self)
        cache_generators(self)
        out.indices.assign_set_bits(self.principal.data, self.principal.word_count)
        out.indptr.assign_range(out.indices.count + 1)
        for entry in range(self.product_count):
            row = self.generator_rows.data[self.slots.data[entry]]
            out.append_row(self.generators.get_row(row), self.generators.get_length(row))
        return 0

    cdef intp_t cross_next(self, intp_t start, word_t* stream) except -1 nogil:
        """Cross the first positive from index `start` on that does not hold, and return its index.

        If they all hold, return the number of positives. Calls must pass through them in order.
        """
        cdef intp_t index = start, positive_count = self.positives.duples.count
        cdef word_t pending
        while index < positive_count:
            if index >= self.window_start + WINDOW:
                enter_window(self, index)
            pending = self.window_pending >> (index - self.window_start)
            if not pending:
                index = self.window_start + WINDOW
                continue
            index += find_lowest_bit(pending)
            if cross_positive(self, index, stream):
                return index
            index += 1
        return positive_count

    cdef int simplify(self, word_t* stream) except -1 nogil:
        """Keep a random part of the atoms in which each constant has the same co-trace."""
        # Vacant entries lengthen the rows of `holders`, but compacting them discards `fitting`.
        if self.cotraces.used_words <= NARROW_WORDS:
            compact_entries(self)
        index_holders(self)
        index_all_entries(self)
        if self.cotraces.used_words <= NARROW_WORDS:
            choose_kept_atoms(<Narrow*>NULL, self, stream)
        else:
            choose_kept_atoms(<Wide*>NULL, self, stream)
        remove_other_atoms(self)
        return poll_signals()


cdef int add_slots(Master self) except -1 nogil:
    """Put more slots on the free list. The rows of the existing ones may move."""
    cdef intp_t slot, first = self.atoms.row_count, stop = first + 64
    self.atoms.resize_rows(stop)
    self.cotraces.resize_rows(stop)
    self.below_left.resize_rows(stop)
    self.below_right.resize_rows(stop)
    self.generator_rows.resize(stop)
    # Releasing a slot then needs no check.
    self.free_slots.reserve(stop + 1)
    for slot in range(stop - 1, first - 1, -1):
        release_slot(self, slot)
    return 0


cdef int clear_empty_slot(Master self) except -1 nogil:
    """Take the first slot of a batch, which is EMPTY_SLOT, and clear its rows."""
    cdef intp_t slot = allocate_slot(self)
    clear_bitset(self.atoms.get_row(slot), self.atoms.word_count)
    clear_bitset(self.cotraces.get_row(slot), self.cotraces.word_count)
    clear_bitset(self.below_left.get_row(slot), BLOCK_WORDS)
    clear_bitset(self.below_right.get_row(slot), BLOCK_WORDS)
    return 0


cdef inline intp_t allocate_slot(Master self) except -1 nogil:
    """Return a free slot. The rows of the others may move."""
    if not self.free_slots.count:
        add_slots(self)
    self.free_slots.count -= 1
    return self.free_slots.data[self.free_slots.count]


cdef inline void release_slot(Master self, intp_t slot) noexcept nogil:
    self.free_slots.data[self.free_slots.count] = slot
    self.free_slots.count += 1


cdef int reserve_entries(Master self, intp_t count) except -1 nogil:
    """Make room for more than `count` entries. The window's bits are zero past the last entry."""
    cdef intp_t entry, old_capacity = self.window_discriminated.count
    cdef intp_t capacity = (count + count // 4 + 256) & -256
    self.slots.reserve(capacity)
    self.window_discriminated.resize(capacity)
    self.window_below.resize(capacity)
    for entry in range(old_capacity, capacity):
        self.window_discriminated.data[entry] = self.window_below.data[entry] = 0
    return 0


cdef void compact_entries(Master self) noexcept nogil:
    """Remove the vacant entries, which invalidates `fitting` and `staged`."""
    cdef intp_t entry, end = 0, entry_count = self.slots.count
    cdef int32_t slot
    cdef int32_t* slots = self.slots.data
    cdef int32_t* discriminated = self.window_discriminated.data
    cdef int32_t* below = self.window_below.data
    if entry_count == self.product_count:
        return
    for entry in range(entry_count):
        slot = slots[entry]
        slots[end], discriminated[end], below[end] = slot, discriminated[entry], below[entry]
        end += slot != EMPTY_SLOT
    for entry in range(end, entry_count):
        discriminated[entry] = below[entry] = 0
    self.slots.count = end
    self.indexed_count = self.staged_count = 0


cdef int cache_generators(Master self) except -1 nogil:
    """Give every product a row of `generators`."""
    cdef intp_t entry, slot, count = 0
    cdef bint is_missing
    cdef bint should_rebuild = self.generators.count_rows() > 4 * self.product_count + 64
    if should_rebuild:
        self.generators.truncate_rows(0)
    self.removed_slots.resize(self.slots.count)
    cdef int32_t* missing_slots = self.removed_slots.data
    for entry in range(self.slots.count):
        slot = missing_slots[count] = self.slots.data[entry]
        is_missing = should_rebuild | (self.generator_rows.data[slot] == NOT_CACHED)
        count += (slot != EMPTY_SLOT) & is_missing
    for entry in range(count):
        slot = missing_slots[entry]
        self.generator_rows.data[slot] = self.generators.count_rows()
        self.chains.append_generators(self.atoms.get_row(slot), self.generators.indices)
        self.generators.end_row()
        poll_periodically(entry)
    return 0


cdef intp_t estimate_total_size(Master self) noexcept nogil:
    """Return the total number of positions in the products, estimated from every 16th."""
    cdef intp_t entry, total_size = 0
    cdef const word_t* atom
    for entry in range(0, self.slots.count, 16):
        atom = self.atoms.get_row(self.slots.data[entry])
        total_size += 16 * count_bits(atom, self.atoms.word_count)
    return total_size


cdef int index_holders(Master self) except -1 nogil:
    """Set `holders` to the entries that contain each position."""
    return self.holders.assign_transpose(
        self.atoms, self.slots.data, self.slots.count, self.chains.position_count
    )


cdef int prepare_index(Master self) except -1 nogil:
    """Make `fitting` and its scratch space long enough for every entry."""
    cdef intp_t capacity = 2 * self.slots.count + 256
    if self.indexed_count and self.slots.count < 64 * self.fitting.word_count:
        return 0
    self.indexed_count = self.staged_count = 0
    self.fitting.reset_shape(self.dual.indicators.count, capacity)
    self.product_partners.reset_shape(1, capacity)
    return self.running_counts.resize(
        (self.fitting.word_count + self.principal.word_count + self.cotraces.word_count) // 4 + 1
    )


cdef int index_strip(Master self) except -1 nogil:
    """Write the 64 entries from `indexed_count` on to `fitting`."""
    cdef intp_t i, first, indicator_count = self.fitting.row_count, stride = self.fitting.word_count
    cdef word_t[STRIP_WORDS + BLOCK_WORDS] buffer
    cdef word_t* strip = align_to_block(buffer)
    cdef word_t* out = self.fitting.data + self.indexed_count // 64
    cdef int32_t* slots = self.slots.data + self.indexed_count
    for i in range(self.slots.count - self.indexed_count, 64):
        slots[i] = EMPTY_SLOT
    for first in range(0, indicator_count, 512):
        self.cotraces.transpose_strip(strip, slots, first)
        for i in range(min(BLOCK_BITS, indicator_count - first)):
            out[0] = get_strip_column(strip, i)
            out += stride
    return poll_periodically(self.indexed_count // 64)


cdef inline int index_full_strips(Master self) except -1 nogil:
    """Bring `fitting` up to date, except for the last entries that do not fill a strip."""
    cdef intp_t stop = self.slots.count & -64
    prepare_index(self)
    if not self.indexed_count and stop >= BLOCK_BITS // 2:
        # This writes complete cache lines, where a strip writes one word of each row.
        self.fitting.write_transpose(self.cotraces, self.slots.data, stop, 1)
        self.indexed_count = stop
    while self.indexed_count < stop:
        index_strip(self)
        self.indexed_count += 64
    return 0


cdef int index_all_entries(Master self) except -1 nogil:
    """Bring all of `fitting` up to date."""
    index_full_strips(self)
    return index_strip(self) if self.indexed_count < self.slots.count else 0


cdef inline int stage_last_entries(Width* width, Master self) except -1 nogil:
    """Copy the co-traces of the entries after the last full strip to `staged`."""
    cdef intp_t entry, w
    cdef const word_t* cotrace
    cdef int32_t* out
    for entry in range(max(self.staged_count, self.indexed_count), self.slots.count):
        cotrace = self.cotraces.get_row(self.slots.data[entry])
        out = self.staged.data + entry - self.indexed_count
        for w in range(count_used_words(width, self)):
            out[128 * w], out[128 * w + 64] = <int32_t>cotrace[w], <int32_t>(cotrace[w] >> 32)
    self.staged_count = self.slots.count
    return 0

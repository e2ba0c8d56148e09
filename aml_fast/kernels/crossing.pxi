# aml_ref.crossing.cross, on the Master.


cdef int mark_by_generators(Master self, intp_t first) except -1 nogil:
    """Set `below_left` and `below_right` from a row of the positives' index for each generator."""
    cdef intp_t i, slot, row, count, stride = self.positives.right.word_count
    cdef const word_t* lefts = self.positives.left.data + first // 64
    cdef const word_t* rights = self.positives.right.data + first // 64
    cdef const int32_t* left_rows = self.table.left_rows.data
    cdef intp_t first_left = self.table.left_positions.data[0]
    cdef const int32_t* generators
    if stride > BLOCK_WORDS and self.product_count > self.chains.position_count // 4:
        for i in range(self.chains.position_count):
            prefetch(rights + i * stride)
    cache_generators(self)
    for i in range(self.slots.count):
        slot = self.slots.data[i]
        if slot == EMPTY_SLOT:
            continue
        row = self.generator_rows.data[slot]
        generators, count = self.generators.get_row(row), self.generators.get_length(row)
        unite_blocks(self.below_right.get_row(slot), rights, stride, generators, count, NULL)
        # Often the last generator, a label, is the only one that a left term can have.
        if generators[max(count - 2, 0)] < first_left:
            row = left_rows[generators[count - 1]]
            copy_bitset(self.below_left.get_row(slot), lefts + row * stride, BLOCK_WORDS)
        else:
            unite_blocks(self.below_left.get_row(slot), lefts, stride, generators, count, left_rows)
        poll_periodically(i)
    return 0


cdef int mark_by_terms(Master self, intp_t first, IntBuffer side, BitMatrix marks) except -1 nogil:
    """Set `marks` from a row of `holders` for each top of the terms on one `side` of the block."""
    cdef intp_t i, term, top_count, count = min(BLOCK_BITS, self.positives.duples.count - first)
    self.by_positive.reset_shape(count, self.slots.count)
    for i in range(count):
        term = side.data[self.positives.duples.data[first + i]]
        top_count = self.table.tops.get_length(term)
        self.holders.unite_rows(
            self.by_positive.get_row(i), self.table.tops.get_row(term), top_count
        )
    self.positions.assign_range(count)
    self.by_entry.assign_transpose(self.by_positive, self.positions.data, count, self.slots.count)
    for i in range(self.slots.count):
        copy_bitset(marks.get_row(self.slots.data[i]), self.by_entry.get_row(i), BLOCK_WORDS)
    return 0


cdef bint has_large_products(Master self) noexcept nogil:
    """Return whether `mark_by_terms` would read fewer rows than `mark_by_generators`."""
    cdef intp_t block_count = (self.slots.count + BLOCK_BITS - 1) // BLOCK_BITS
    cdef intp_t rows_per_block = 4 * BLOCK_BITS + 2 * self.chains.position_count
    return estimate_total_size(self) > block_count * rows_per_block


cdef int enter_block(Master self, intp_t first) except -1 nogil:
    """Test every atom against the block of 512 positives that starts at index `first`."""
    if self.table.has_positive_tops and has_large_products(self):
        index_holders(self)
        mark_by_terms(self, first, self.table.left, self.below_left)
        mark_by_terms(self, first, self.table.right, self.below_right)
    else:
        mark_by_generators(self, first)
    return 0


cdef void find_principal_pending(Master self) noexcept nogil:
    """Set `principal_pending` to the block's positives that a principal atom discriminates."""
    cdef intp_t i, position, block = self.window_start // BLOCK_BITS * BLOCK_WORDS
    cdef word_t[BLOCK_WORDS] discriminated
    clear_bitset(self.principal_pending, BLOCK_WORDS)
    for i in range(self.table.left_positions.count):
        position = self.table.left_positions.data[i]
        if test_bit(self.principal.data, position):
            subtract_bitsets(
                discriminated,
                self.positives.left.get_row(i + 1) + block,
                self.positives.right.get_row(position) + block,
                BLOCK_WORDS,
            )
            or_assign(self.principal_pending, discriminated, BLOCK_WORDS)


cdef inline uint32_t read_window(Master self, const word_t* block) noexcept nogil:
    """Return the current window's bits of a bitset over the current block of positives."""
    return <uint32_t>(block[self.window_start >> 6 & 7] >> (self.window_start & 32))


cdef inline void set_window_bits(Master self, intp_t entry, intp_t slot) noexcept nogil:
    """Copy the current window's bits of the product in `slot` to its `entry`."""
    cdef uint32_t below = read_window(self, self.below_right.data + BLOCK_WORDS * slot)
    cdef uint32_t discriminated = read_window(self, self.below_left.data + BLOCK_WORDS * slot)
    discriminated &= ~below
    self.window_below.data[entry], self.window_discriminated.data[entry] = below, discriminated
    self.window_pending |= discriminated


cdef int enter_window(Master self, intp_t first) except -1 nogil:
    """Make the 32 positives from index `first` on the current window."""
    cdef intp_t entry
    self.window_start = first
    if first % BLOCK_BITS == 0:
        enter_block(self, first)
    # Updating reads a row for each left position, and saves one for each stale bit.
    if first % BLOCK_BITS == 0 or self.table.left_positions.count <= WINDOW:
        find_principal_pending(self)
    self.window_pending = read_window(self, self.principal_pending)
    for entry in range(self.slots.count):
        set_window_bits(self, entry, self.slots.data[entry])
    return 0


cdef int remove_principal_atoms(Master self, intp_t index) except -1 nogil:
    """Move the principal atoms that discriminate a positive to slots in `removed_slots`."""
    cdef intp_t i, position, slot, block = self.window_start // BLOCK_BITS * BLOCK_WORDS
    cdef intp_t duple = self.positives.duples.data[index], word_count = self.principal.word_count
    cdef word_t* discriminating = self.principal_partners.data
    if not and_bitsets(
        discriminating, self.table.get_left_term(duple), self.principal.data, word_count
    ):
        return 0
    subtract_bitsets(discriminating, discriminating, self.table.get_right_term(duple), word_count)
    self.positions.assign_set_bits(discriminating, word_count)
    for i in range(self.positions.count):
        position, slot = self.positions.data[i], allocate_slot(self)
        clear_bit(self.principal.data, position)
        clear_bitset(self.atoms.get_row(slot), word_count)
        self.chains.add_principal(self.atoms.get_row(slot), position)
        copy_bitset(
            self.cotraces.get_row(slot),
            self.dual.principal_cotraces.get_row(position),
            self.cotraces.word_count,
        )
        copy_bitset(
            self.below_left.get_row(slot),
            self.positives.get_left_column(position) + block,
            BLOCK_WORDS,
        )
        copy_bitset(
            self.below_right.get_row(slot),
            self.positives.right.get_row(position) + block,
            BLOCK_WORDS,
        )
        self.removed_slots.append(slot)
    return 0


cdef inline int remove_products(Master self, intp_t bit) except -1 nogil:
    """Move the products that discriminate the window's positive `bit` to `removed_slots`."""
    cdef intp_t w, i, entry, slot, first = self.removed_slots.count
    self.removed_slots.reserve(first + self.slots.count)
    cdef int32_t* removed = self.removed_slots.data
    cdef int32_t* end = removed + first
    for w in range((self.slots.count + 63) >> 6):
        end = list_word_bits(extract_column(self.window_discriminated.data + 64 * w, bit), w, end)
    self.removed_slots.count = end - removed
    self.product_count -= self.removed_slots.count - first
    for i in range(first, self.removed_slots.count):
        entry = removed[i]
        slot = removed[i] = self.slots.data[entry]
        self.slots.data[entry] = EMPTY_SLOT
        self.window_discriminated.data[entry] = self.window_below.data[entry] = 0
        prefetch_bitset(self.cotraces.get_row(slot), self.cotraces.used_words)
        prefetch_bitset(self.atoms.get_row(slot), self.atoms.used_words)
    return 0


cdef inline bint cross_positive(Master self, intp_t index, word_t* stream) except -1 nogil:
    """Cross the batch's positive with this `index`. Return False if it already holds."""
    cdef intp_t w, bit = index - self.window_start
    if self.slots.count > 2 * self.product_count + 64:
        compact_entries(self)
    self.removed_slots.count = self.positions.count = 0
    if test_bit(self.principal_pending, index % BLOCK_BITS):
        remove_principal_atoms(self, index)
    remove_products(self, bit)
    if not self.removed_slots.count:
        return False

    index_full_strips(self)
    cdef const word_t* right_term = self.table.terms.get_row(self.positives.right_terms.data[index])
    and_bitsets(
        self.principal_partners.data, self.principal.data, right_term, self.principal.word_count
    )
    cdef intp_t last_word = self.slots.count >> 6
    for w in range(4):
        self.product_partners.data[(last_word & -4) + w] = 0
    for w in range(last_word + 1):
        self.product_partners.data[w] = extract_column(self.window_below.data + 64 * w, bit)
    if self.cotraces.used_words <= NARROW_WORDS:
        add_products(<Narrow*>NULL, self, stream)
    else:
        add_products(<Wide*>NULL, self, stream)
    return True


cdef inline intp_t draw_partner(Master self, intp_t indicator, word_t* stream) except -1 nogil:
    """Draw an atom that fits `indicator` and is below the right term.

    Return its position if it is principal, or else its entry plus the number of positions.
    """
    cdef intp_t rank, last_word = self.indexed_count >> 6
    cdef intp_t principal_chunks = (self.principal.used_words + 3) >> 2
    cdef intp_t product_chunks = last_word // 4 + 1
    cdef const word_t* principal = self.principal_partners.data
    cdef const word_t* products = self.product_partners.data
    cdef const word_t* complement = self.dual.complements.get_row(indicator)
    cdef word_t* fitting = self.fitting.get_row(indicator)
    cdef int32_t* counts = self.running_counts.data
    fitting[last_word] = extract_column(self.staged.data + 64 * (indicator >> 5), indicator & 31)
    counts[0] = 0
    cdef intp_t principal_count = count_chunks(principal, complement, principal_chunks, counts)
    cdef intp_t total = count_chunks(products, fitting, product_chunks, counts + principal_chunks)
    if not total:
        raise_internal_error("an atom has no partner")
    rank = draw_below(stream, total)
    if rank < principal_count:
        return select_bit(principal, complement, principal_chunks, counts, rank)
    counts += principal_chunks
    return self.chains.position_count + select_bit(products, fitting, product_chunks, counts, rank)


cdef inline int add_products(Width* width, Master self, word_t* stream) except -1 nogil:
    """Replace each atom of `removed_slots` by products that cover its co-trace."""
    cdef intp_t i, slot, indicator, partner, word_count = count_cotrace_words(width, self)
    cdef word_t[NARROW_WORDS] narrow_uncovered
    cdef word_t* uncovered = &narrow_uncovered[0] if Width is Narrow else self.uncovered.data
    cdef const word_t* partner_cotrace
    cdef word_t state = stream[0]
    cdef bint is_uncovered
    stage_last_entries(width, self)
    for i in range(self.removed_slots.count):
        slot = self.removed_slots.data[i]
        is_uncovered = copy_cotrace(width, uncovered, self.cotraces.get_row(slot), word_count)
        while is_uncovered:
            indicator = draw_indicator(width, self, uncovered, &state)
            partner = draw_partner(self, indicator, &state)
            if partner < self.chains.position_count:
                partner_cotrace = self.dual.principal_cotraces.get_row(partner)
                is_uncovered = subtract_cotraces(
                    width, uncovered, uncovered, partner_cotrace, word_count
                )
                # Only a principal atom later on the partner's chain is a subset of the partner.
                if i < self.positions.count and (
                    partner <= self.positions.data[i] < self.chains.stops.data[partner]
                ):
                    continue
                add_principal_product(self, slot, partner)
            else:
                partner = self.slots.data[partner - self.chains.position_count]
                partner_cotrace = self.cotraces.get_row(partner)
                is_uncovered = subtract_cotraces(
                    width, uncovered, uncovered, partner_cotrace, word_count
                )
                if not is_subset(
                    self.atoms.get_row(slot), self.atoms.get_row(partner), self.atoms.word_count
                ):
                    add_compound_product(self, slot, partner)
        release_slot(self, slot)
        poll_periodically(i)
    stream[0] = state
    return 0


cdef inline int add_principal_product(Master self, intp_t slot, intp_t position) except -1 nogil:
    """Append the union of the atom in `slot` and the principal atom of `position`."""
    cdef intp_t product = allocate_slot(self), block = self.window_start // BLOCK_BITS * BLOCK_WORDS
    copy_bitset(self.atoms.get_row(product), self.atoms.get_row(slot), self.atoms.word_count)
    self.chains.add_principal(self.atoms.get_row(product), position)
    return append_product(
        self,
        product,
        slot,
        self.dual.principal_cotraces.get_row(position),
        self.positives.get_left_column(position) + block,
        self.positives.right.get_row(position) + block,
    )


cdef inline int add_compound_product(Master self, intp_t slot, intp_t partner) except -1 nogil:
    """Append the union of the atoms in the slots `slot` and `partner`."""
    cdef intp_t product = allocate_slot(self)
    or_bitsets(
        self.atoms.get_row(product),
        self.atoms.get_row(slot),
        self.atoms.get_row(partner),
        self.atoms.word_count,
    )
    return append_product(
        self,
        product,
        slot,
        self.cotraces.get_row(partner),
        self.below_left.get_row(partner),
        self.below_right.get_row(partner),
    )


cdef inline int append_product(
    Master self,
    intp_t product,
    intp_t slot,
    const word_t* partner_cotrace,
    const word_t* partner_left,
    const word_t* partner_right,
) except -1 nogil:
    """Fill the other rows of the slot `product` from those of its factors, and give it an entry."""
    cdef intp_t entry = self.slots.count
    cdef word_t* lefts = self.below_left.data
    cdef word_t* rights = self.below_right.data
    and_bitsets(
        self.cotraces.get_row(product),
        self.cotraces.get_row(slot),
        partner_cotrace,
        self.cotraces.word_count,
    )
    or_bitsets(lefts + BLOCK_WORDS * product, lefts + BLOCK_WORDS * slot, partner_left, BLOCK_WORDS)
    or_bitsets(
        rights + BLOCK_WORDS * product, rights + BLOCK_WORDS * slot, partner_right, BLOCK_WORDS
    )
    if entry + 1 >= self.window_below.count:
        reserve_entries(self, entry + 1)
    self.generator_rows.data[product], self.slots.data[entry] = NOT_CACHED, product
    self.slots.count += 1
    self.product_count += 1
    set_window_bits(self, entry, product)
    return 0

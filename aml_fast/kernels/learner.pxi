# aml_ref.batch: the state that one batch passes to the next, and the eight steps of a batch.
#
# A batch works in scratch space and changes the state only in `commit_batch`. So a contradiction,
# KeyboardInterrupt or MemoryError leaves the state unchanged.

cdef word_t SHUFFLE = Work.SHUFFLE, DUAL = Work.DUAL, CONSTRAIN = Work.CONSTRAIN, CROSS = Work.CROSS

cdef enum:
    NO_DUPLE = -1


def sample_indices(intp_t total, intp_t count, word_t seed, word_t work, word_t stream_index):
    """Return the first `count` items of a shuffle of `range(total)` by the given stream."""
    cdef int32_t i
    cdef word_t stream = make_stream(seed, work, stream_index)
    if not 0 <= total <= INT32_MAX:
        raise ValueError(f"total must be from 0 to {INT32_MAX}, not {total}")
    check_bytes(sizeof(int32_t) * total)
    array, count = np.empty(total, INT32), max(0, min(count, total))
    cdef ArrayView view = ArrayView(array, INT32, 1)
    cdef int32_t* indices = <int32_t*>view.data
    for i in range(<int32_t>total):
        indices[i] = i
    shuffle_items(&stream, indices, total, count)
    return array[:count]


@cython.final
@cython.no_gc
cdef class Learner:
    """A trainer's `State`, with atoms as rows of generators in CSR form, and its scratch space."""
    cdef DupleTable table
    cdef RaggedBuffer master
    cdef UnionModel union
    cdef IntBuffer stored
    cdef readonly intp_t tested, skip
    cdef readonly intp_t commit_count

    # A union atom is *verified* once it has been tested against every positive of the table. Step 2
    # then skips it.
    cdef IntBuffer last_used_in  # for each positive, the last commit whose batch had it
    cdef intp_t verified_count  # the length of a prefix of the union that is verified

    # For early stopping: indexes of the whole theory, and the negatives that the first
    # `marked_atom_count` union atoms discriminate, which include all before `first_unmarked`.
    cdef PositiveIndex all_positives
    cdef NegativeIndex all_negatives
    cdef BitMatrix discriminated
    cdef intp_t marked_atom_count, first_unmarked

    # The closures stay valid while batches have every positive and the same negatives.
    cdef bint has_reusable_closures
    cdef IntBuffer closed_negatives

    # The current batch.
    cdef bint has_begun
    cdef intp_t thread_count
    cdef PositiveIndex positives
    cdef NegativeIndex negatives
    cdef Closures closures
    cdef Dual dual
    cdef Master working_master
    cdef Constraints constraints
    cdef RaggedBuffer new_master
    cdef BitMatrix in_batch  # the duples of the table
    cdef IntBuffer requested_negatives
    cdef IntBuffer retained_atoms  # the unverified union atoms that step 2 keeps
    cdef IntBuffer crossed_duples

    def __cinit__(self, master, union, intp_t tested, intp_t skip):
        self.master, self.union = copy_atoms(master), UnionModel()
        cdef RaggedBuffer atoms = copy_atoms(union)
        self.union.reserve_for(atoms, 0)
        self.union.add_atoms(atoms, 0)
        cdef intp_t union_size = self.union.atoms.count_rows()
        if not 0 <= tested <= union_size:
            raise ValueError(f"tested must be from 0 to {union_size}, not {tested}")
        if skip < 0:
            raise ValueError(f"skip must be at least 0, not {skip}")
        self.tested, self.skip, self.stored = tested, skip, IntBuffer()
        self.last_used_in, self.discriminated = IntBuffer(), BitMatrix()
        self.closed_negatives, self.requested_negatives = IntBuffer(), IntBuffer()
        self.new_master, self.in_batch = RaggedBuffer(), BitMatrix()
        self.retained_atoms, self.crossed_duples = IntBuffer(), IntBuffer()

    def load_table(self, DupleTable table not None, stored):
        """Take later batches from `table`, in which the stored positives have indices `stored`."""
        cdef IntBuffer stored_duples = copy_int_array(stored)
        if not stored_duples.is_bounded_by(table.left.count):
            raise ValueError(f"stored must be from 0 to {table.left.count - 1}, not {stored}")
        check_positions("union", self.union.atoms, table)
        cdef Closures closures = Closures(PositiveIndex(table), NegativeIndex(table))
        cdef Constraints constraints = Constraints(Master(Dual(closures)))
        self.last_used_in.assign_repeated(table.positive_count, -1)
        self.table, self.stored, self.closures = table, stored_duples, closures
        self.positives, self.negatives = closures.positives, closures.negatives
        self.constraints, self.dual = constraints, constraints.dual
        self.working_master = constraints.master
        self.verified_count, self.all_positives, self.all_negatives = 0, None, None
        self.has_reusable_closures = self.has_begun = False

    def get_master(self):
        """Return the generators of the master's atoms, in master order."""
        return self.master.to_arrays()

    def get_union(self):
        """Return the generators of the union's atoms, oldest first."""
        return self.union.atoms.to_arrays()

    def get_stored(self):
        """Return the indices of the stored positives in the table."""
        return self.stored.to_array()

    def replace_master(self, master):
        """Replace the master by the atoms with the generators `master`."""
        self.master = copy_atoms(master)

    def begin_batch(self, positive, negative, word_t seed, word_t batch, intp_t thread_count):
        """Run step 1. Return the table indices of the contradicted hard and soft negatives."""
        self.check_table()
        cdef ArrayView positives = ArrayView(positive, INT32, 1)
        cdef ArrayView negatives = ArrayView(negative, INT32, 1)
        cdef IntBuffer duples = self.positives.duples
        cdef intp_t i, positive_count = self.table.positive_count
        cdef intp_t negative_count = self.table.negative_count, duple_count = self.table.left.count
        cdef word_t stream = make_stream(seed, SHUFFLE, batch)
        self.has_begun, self.thread_count = False, thread_count
        self.in_batch.reset_zeros(1, duple_count)
        duples.count = self.requested_negatives.count = 0
        self.add_duples(duples, <int32_t*>positives.data, positives.row_count, 0, positive_count)
        self.add_duples(
            self.requested_negatives,
            <int32_t*>negatives.data,
            negatives.row_count,
            positive_count,
            negative_count,
        )
        cdef intp_t requested_count = duples.count
        self.add_duples(duples, self.stored.data, self.stored.count, 0, duple_count)
        with nogil:
            shuffle_items(&stream, duples.data, requested_count, requested_count)
            for i in range(self.table.soft_count):
                self.requested_negatives.append(positive_count + negative_count + i)
            self.positives.build_index(thread_count)
            self.update_closures(requested_count == positive_count == duples.count)
        self.has_begun = not self.closures.hard_conflicts.count
        return to_list(self.closures.hard_conflicts), to_list(self.closures.soft_conflicts)

    cdef int check_table(self) except -1:
        if self.table is None:
            raise ValueError("load_table must be called first")
        return 0

    cdef int check_begun(self) except -1:
        if not self.has_begun:
            raise ValueError("begin_batch must first return no hard conflict")
        return 0

    cdef int add_duples(
        self, IntBuffer out, const int32_t* indices, intp_t count, intp_t offset, intp_t limit
    ) except -1:
        """Append to `out` each duple `offset + index` that is not yet in the batch.

        Raise IndexError unless all `indices` are from 0 to before `limit`.
        """
        cdef intp_t i, duple, end = out.count
        cdef word_t* in_batch = self.in_batch.data
        out.reserve(end + count)
        cdef int32_t* duples = out.data
        for i in range(count):
            if not 0 <= indices[i] < limit:
                raise IndexError(f"a duple index must be from 0 to {limit - 1}, not {indices[i]}")
            duple = offset + indices[i]
            duples[end] = duple
            end += not test_bit(in_batch, duple)
            set_bit(in_batch, duple)
        out.count = end
        return 0

    cdef int update_closures(self, bint has_all_positives) except -1 nogil:
        """Close the right terms of `requested_negatives`, unless the last closures are valid."""
        cdef intp_t count = self.requested_negatives.count
        if (
            has_all_positives
            and self.has_reusable_closures
            and self.closed_negatives.count == count
            and not memcmp(self.closed_negatives.data, self.requested_negatives.data, 4 * count)
        ):
            return 0
        self.has_reusable_closures = False
        self.closed_negatives.swap(self.requested_negatives)
        self.negatives.duples.assign(self.closed_negatives.data, count)
        self.closures.remove_conflicts(self.thread_count)
        self.closures.find_distinct()
        self.has_reusable_closures = has_all_positives
        return 0

    def get_batch_duples(self):
        """Return the table indices of the positives and of the negatives of the current batch."""
        self.check_table()
        return self.positives.duples.to_array(), self.negatives.duples.to_array()

    def finish_batch(self, word_t seed, word_t batch, options, watch):
        """Run steps 2 to 8, and return the four sizes of a `Report`.

        Unless `watch` is None, it gets each phase's name, duple index and master.
        """
        self.check_begun()
        # This reference keeps the atoms alive if a signal handler calls `replace_master`.
        cdef RaggedBuffer master = self.master
        check_positions("master", master, self.table)
        cdef bint should_reduce = options.reduce_indicators, should_store = options.store_positives
        cdef bint is_fresh = options.trace_constraints == "fresh"
        cdef double min_closure_fraction = options.closure_share, growth = options.growth
        cdef word_t stream = make_stream(seed, CONSTRAIN, batch)
        cdef intp_t closure_count
        with nogil:
            self.positives.find_respecting(
                self.union.atoms, self.verified_count, self.retained_atoms, self.thread_count
            )
            closure_count = self.build_dual(should_reduce, make_stream(seed, DUAL, batch))
            self.working_master.load_atoms(master)
            if is_fresh:
                self.constraints.enforce_fresh()
            else:
                self.constraints.enforce_minimal(&stream)
            self.report_phase(watch, "dual", NO_DUPLE)
            self.report_phase(watch, "constrain", NO_DUPLE)
            self.cross_positives(growth, make_stream(seed, CROSS, batch), watch)
            self.working_master.save_atoms(self.new_master)
            self.union.reserve_for(self.new_master, self.table.chains.position_count)
            self.stored.reserve(self.crossed_duples.count)
        if watch is not None:
            watch("finish", NO_DUPLE, self.new_master.to_arrays())
        cdef intp_t indicator_count = self.dual.indicators.count
        self.commit_batch(should_store, closure_count < min_closure_fraction * indicator_count)
        return (
            self.dual.indicator_indices.count,
            indicator_count,
            self.master.count_rows(),
            self.union.atoms.count_rows(),
        )

    cdef inline int report_phase(self, watch, const char* phase, intp_t duple) except -1 nogil:
        """Call `watch`, unless it is None, with `phase`, `duple` and the current master."""
        if watch is not None:
            self.working_master.save_atoms(self.new_master)
            with gil:
                watch(phase.decode(), duple, self.new_master.to_arrays())
        return 0

    def get_batch_details(self):
        """Return what a watcher needs besides the master.

        That is the generators of each candidate's complement, and the indices of the indicators,
        of the union atoms that step 2 kept, and of the positives crossed so far.
        """
        self.check_begun()
        cdef RaggedBuffer complements = RaggedBuffer()
        cdef BitMatrix complement = BitMatrix()
        cdef intp_t candidate
        complement.reset_shape(1, self.table.chains.position_count)
        for candidate in range(self.dual.indicator_indices.count):
            self.dual.write_complement(complement.data, candidate)
            self.table.chains.append_generators(complement.data, complements.indices)
            complements.end_row()
        return (
            complements.to_arrays(),
            self.dual.indicators.to_array(),
            np.concatenate([np.arange(self.verified_count), self.retained_atoms.to_array()]),
            self.crossed_duples.to_array(),
        )

    cdef intp_t build_dual(self, bint should_reduce, word_t stream) except -1 nogil:
        """Run steps 3 and 4, and return the number of indicators that are closures."""
        cdef intp_t atom, iteration = 0, step = self.skip + 1, verified_count = self.verified_count
        cdef intp_t i = draw_below(&stream, step)
        self.dual.reset_candidates()
        while i < verified_count + self.retained_atoms.count:
            atom = i if i < verified_count else self.retained_atoms.data[i - verified_count]
            if i + 16 * step < verified_count:
                prefetch(self.union.atoms.indptr.data + i + 16 * step)
            if i + 8 * step < verified_count:
                # Eight generators can span two cache lines.
                prefetch(self.union.atoms.get_row(i + 8 * step))
                prefetch(self.union.atoms.get_row(i + 8 * step) + 7)
            self.dual.add_pinning_term(
                self.union.atoms.get_row(atom), self.union.atoms.get_length(atom)
            )
            i, iteration = i + step, iteration + 1
            poll_periodically(iteration)
        return self.dual.select_indicators(should_reduce, &stream, self.thread_count)

    cdef int cross_positives(self, double growth, word_t stream, watch) except -1 nogil:
        """Run steps 6 and 7. Simplify whenever the products have multiplied by over `growth`."""
        cdef intp_t simplified_count = self.working_master.product_count
        self.crossed_duples.count = 0
        self.working_master.start_crossing()
        cdef intp_t index = self.working_master.cross_next(0, &stream)
        while index < self.positives.duples.count:
            self.crossed_duples.append(self.positives.duples.data[index])
            poll_periodically(self.crossed_duples.count)
            self.report_phase(watch, "cross", self.positives.duples.data[index])
            if self.working_master.product_count > growth * simplified_count:
                self.working_master.simplify(&stream)
                simplified_count = self.working_master.product_count
                self.report_phase(watch, "simplify", NO_DUPLE)
            index = self.working_master.cross_next(index + 1, &stream)
        self.working_master.simplify(&stream)
        return self.report_phase(watch, "simplify", NO_DUPLE)

    cdef int commit_batch(self, bint should_store, bint has_few_closures) except -1:
        """Run step 8, which makes the batch's results the state. It allocates nothing."""
        cdef intp_t i
        self.commit_count += 1
        self.has_begun = False
        self.master, self.new_master = self.new_master, self.master
        self.union.retain_atoms(self.verified_count, self.retained_atoms)
        self.tested = self.union.atoms.count_rows()
        self.union.add_atoms(self.master, self.commit_count)
        self.stored.assign(
            self.crossed_duples.data, self.crossed_duples.count if should_store else 0
        )
        self.skip += has_few_closures

        for i in range(self.positives.duples.count):
            if self.positives.duples.data[i] < self.table.positive_count:
                self.last_used_in.data[self.positives.duples.data[i]] = self.commit_count
        cdef int32_t oldest_use = self.commit_count
        for i in range(self.last_used_in.count):
            oldest_use = min(oldest_use, self.last_used_in.data[i])
        while (
            self.verified_count < self.union.added_in.count
            and self.union.added_in.data[self.verified_count] <= oldest_use
        ):
            self.verified_count += 1
        return 0

    def tested_satisfies(self):
        """Return whether the first `tested` union atoms satisfy the table, after a batch."""
        self.check_table()
        cdef PositiveIndex positives = self.all_positives
        cdef NegativeIndex negatives = self.all_negatives
        cdef RaggedBuffer atoms = self.union.atoms
        cdef intp_t atom, negative_count = self.table.negative_count
        if positives is None:
            positives, negatives = PositiveIndex(self.table), NegativeIndex(self.table)
            with nogil:
                positives.index_all()
                negatives.index_all(include_soft=False)
                self.discriminated.reset_zeros(1, negatives.key_count)
            self.all_positives, self.all_negatives = positives, negatives
            self.first_unmarked = self.marked_atom_count = 0
        cdef word_t* marks = self.discriminated.data
        with nogil:
            for atom in range(self.verified_count, self.tested):
                if positives.is_violated_by(atoms.get_row(atom), atoms.get_length(atom)):
                    break
                self.verified_count += 1
                poll_periodically(atom)
            for atom in range(self.marked_atom_count, min(self.verified_count, self.tested)):
                if self.first_unmarked == negative_count:
                    break
                negatives.mark_discriminated(marks, atoms.get_row(atom), atoms.get_length(atom))
                self.first_unmarked = negatives.find_unmarked(marks, self.first_unmarked)
                self.marked_atom_count += 1
                poll_periodically(atom)
        return self.verified_count >= self.tested and self.first_unmarked == negative_count


cdef RaggedBuffer copy_atoms(generators):
    """Return a copy of the atoms' `generators`, which `check_positions` must still validate."""
    cdef RaggedBuffer atoms = copy_ragged_array(generators, INT32_MAX)
    cdef intp_t atom
    for atom in range(atoms.count_rows()):
        if not atoms.get_length(atom):
            raise ValueError(f"atom {atom} must have at least one generator")
    return atoms


cdef int check_positions(str name, RaggedBuffer atoms, DupleTable table) except -1:
    """Raise ValueError unless all the generators of `atoms` are positions of `table`."""
    cdef intp_t position_count = table.chains.position_count
    if not atoms.indices.is_bounded_by(position_count):
        raise ValueError(f"the {name}'s positions must be from 0 to {position_count - 1}")
    return 0


cdef list to_list(IntBuffer values):
    return [values.data[i] for i in range(values.count)]

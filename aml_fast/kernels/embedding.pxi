# aml_ref.classification.embed.

# A set of classes is summarized as its only class, or as one of these.
cdef enum:
    NO_CLASS = -1
    SEVERAL_CLASSES = -2

# Flags for the duples that have been seen for a term and a class.
cdef enum:
    POSITIVE = 1
    NEGATIVE = 2


cdef inline int32_t merge_classes(int32_t summary, int32_t label) noexcept nogil:
    """Return the summary of a set of classes after `label` is added to it."""
    return label if summary == NO_CLASS or summary == label else SEVERAL_CLASSES


def embed(Chains chains not None, bitsets, labels, intp_t class_count):
    """Return a task's terms, its pairs, its number of positives, and the three counts of `Task`.

    `bitsets` has the examples' terms and then an empty row for each class. It is overwritten.
    """
    cdef BitMatrix rows = view_bitsets(bitsets, chains.position_count)
    cdef RowHashSet distinct = RowHashSet()
    cdef IntBuffer row_labels = copy_int_array(labels)
    # For each non-empty row.
    cdef IntBuffer example_terms = IntBuffer(), example_labels = IntBuffer()
    # Summaries, for each distinct term.
    cdef IntBuffer term_classes = IntBuffer(), superset_classes = IntBuffer()
    cdef IntBuffer duple_flags = IntBuffer()  # of shape (n_terms, n_classes)
    cdef IntBuffer left = IntBuffer(), right = IntBuffer()
    cdef intp_t i, label, term, term_count, positive_count, row_count = row_labels.count
    cdef intp_t inner_count = 0, dropped_count = 0
    cdef int32_t* flags
    if not 0 <= class_count <= chains.position_count:
        raise ValueError(
            f"class_count must be from 0 to {chains.position_count}, not {class_count}"
        )
    if not row_labels.is_bounded_by(class_count):
        raise ValueError(f"labels must be from 0 to {class_count - 1}, not {labels}")
    if rows.row_count != row_count + class_count:
        raise ValueError(f"bitsets must have {row_count + class_count} rows, not {rows.row_count}")
    if not bitsets.flags.writeable:
        raise ValueError("bitsets must be writeable")
    with nogil:
        # Move the distinct non-empty terms to the first rows.
        distinct.reset_capacity(row_count)
        for i in range(row_count):
            if not is_nonempty(rows.get_row(i), rows.word_count):
                continue
            if term_classes.count < i:
                copy_bitset(rows.get_row(term_classes.count), rows.get_row(i), rows.word_count)
            term = distinct.find_or_add(rows, term_classes.count)
            if term == term_classes.count:
                term_classes.append(NO_CLASS)
            term_classes.data[term] = merge_classes(term_classes.data[term], row_labels.data[i])
            example_terms.append(term)
            example_labels.append(row_labels.data[i])
    term_count = term_classes.count
    find_superset_classes(chains, rows, term_classes, superset_classes)
    with nogil:
        duple_flags.assign_repeated(term_count * class_count, 0)
        left.reserve(duple_flags.count + example_terms.count)
        right.reserve(duple_flags.count + example_terms.count)
        for i in range(example_terms.count):
            term, label = example_terms.data[i], example_labels.data[i]
            if merge_classes(superset_classes.data[term], label) == SEVERAL_CLASSES:
                inner_count += 1
            elif not duple_flags.data[term * class_count + label]:
                duple_flags.data[term * class_count + label] = POSITIVE
                left.append(term_count + label)
                right.append(term)
        positive_count = left.count
        # A row that keeps its positive lies only inside rows of its own class. Those have no
        # negative for that class, so only equal rows can contradict one.
        for i in range(example_terms.count):
            term = example_terms.data[i]
            flags = duple_flags.data + term * class_count
            for label in range(class_count):
                if label == example_labels.data[i] or flags[label] & NEGATIVE:
                    continue
                if flags[label] & POSITIVE:
                    dropped_count += 1
                else:
                    left.append(term_count + label)
                    right.append(term)
                flags[label] |= NEGATIVE
            poll_periodically(i)
        for label in range(class_count):
            clear_bitset(rows.get_row(term_count + label), rows.word_count)
            set_bit(rows.get_row(term_count + label), chains.position_count - class_count + label)
        left.extend(right.data, right.count)
    pairs = left.to_array().reshape(2, right.count)
    omitted_counts = row_count - example_terms.count, inner_count, dropped_count
    return bitsets[:term_count + class_count], pairs, positive_count, omitted_counts


cdef int find_superset_classes(
    Chains chains, BitMatrix rows, IntBuffer term_classes, IntBuffer out
) except -1:
    """Set `out` to a summary, for each distinct term, of the classes of its proper supersets."""
    cdef BitMatrix columns = BitMatrix(), supersets = BitMatrix()
    cdef IntBuffer sizes = IntBuffer(), indices = IntBuffer(), positions = IntBuffer()
    cdef intp_t term, i, max_size = 0, term_count = term_classes.count
    with nogil:
        out.assign_repeated(term_count, NO_CLASS)
        supersets.reset_shape(1, term_count)
        for term in range(term_count):
            sizes.append(count_bits(rows.get_row(term), rows.word_count))
            max_size = max(max_size, sizes.data[term])
        for term in range(term_count):
            if sizes.data[term] == max_size:
                continue
            if not columns.row_count:
                indices.assign_range(term_count)
                columns.assign_transpose(rows, indices.data, term_count, chains.position_count)
            chains.find_tops(rows.get_row(term), positions)
            fill_bitset(supersets.data, supersets.word_count, term_count)
            clear_bit(supersets.data, term)
            retain_supersets(supersets.data, columns, positions.data, positions.count)
            indices.assign_set_bits(supersets.data, supersets.word_count)
            for i in range(indices.count):
                out.data[term] = merge_classes(out.data[term], term_classes.data[indices.data[i]])
            poll_signals()
    return 0

"""Invariants 16 to 19: how input becomes batches.

The engines share most of this code, so comparing one engine with the other says little about it.
"""

import itertools
import math
from collections.abc import Iterable, Sequence
from fractions import Fraction

from aml_spec.concrete import Chains, ClosureSystem, Duple, Term
from aml_spec.models import Theory
from aml_spec.violation import Clauses, format_value, register_check


@register_check(16)
def normal_form(chains: Chains, original: Iterable[Duple], normalized: Sequence[Duple]) -> Clauses:
    """Check that `normalized` is `original` in order, once each, with only each chain's top."""

    def normalize_term(term: Term) -> Term:
        intersections = ([constant for constant in chain if constant in term] for chain in chains)
        return Term(constants[-1] for constants in intersections if constants)

    expected = [(normalize_term(left), normalize_term(right)) for left, right in original]
    yield from _compare_duples("duple", expected, normalized)


@register_check(17)
def paper_batch(duple_count: int, batch: int, indices: Sequence[int]) -> Clauses:
    """Check that a batch takes distinct duples: a third at first, and all from batch 666."""
    fraction = min(Fraction(1, 3) + Fraction(2, 3) * Fraction(batch, 666), Fraction(1))
    if len(indices) != math.floor(fraction * duple_count):
        yield f"batch {batch} takes {len(indices)} of {duple_count} duples, not {fraction} of them"
    if len(set(indices) & set(range(duple_count))) < len(indices):
        yield f"batch {batch} repeats a duple or takes one that does not exist"


@register_check(18)
def tutorial_batches(
    theory: Theory, batches: Sequence[tuple[Sequence[int], Sequence[int]]]
) -> Clauses:
    """Check that the first `batches` read the positives in passes, with their examples' negatives.

    Each batch is a pair: the indices of its positives, and those of its negatives.
    """
    rights = [right for _, right in theory.positive]
    negatives_by_right: dict[Term, list[int]] = {right: [] for right in rights}
    for index, (_, right) in enumerate(theory.negative):
        negatives_by_right.get(right, []).append(index)

    for batch, (positive, negative) in enumerate(batches):
        if not all(0 <= index < len(rights) for index in positive):
            yield f"batch {batch} takes a positive that does not exist"
        if rights and len(positive) != min(500 + 99 * batch, 100_000):
            yield f"batch {batch} takes {len(positive)} positives"
        expected = itertools.chain.from_iterable(negatives_by_right[rights[i]] for i in positive)
        if list(negative) != list(expected)[:337_500]:
            yield f"batch {batch} does not take the negatives of its examples"

    all_indices = [index for positive, _ in batches for index in positive]
    passes = itertools.batched(all_indices, max(len(rights), 1), strict=False)
    for pass_index, indices in enumerate(passes):
        if len(set(indices)) < len(indices):
            yield f"pass {pass_index} repeats a positive"


@register_check(19)
def embedding(
    levels: Sequence[Sequence[int]], labels: Sequence[int], lengths: Sequence[int], theory: Theory
) -> Clauses:
    """Check that `theory` is the embedding of the labeled rows, in time quadratic in the rows."""
    *offsets, label_offset = itertools.accumulate(lengths, initial=0)
    chains = [range(start, start + length) for start, length in zip(offsets, lengths, strict=True)]
    classes = [Term({label_offset + label}) for label in range(max(labels, default=-1) + 1)]
    if list(map(list, theory.signature.chains)) != list(map(list, [*chains, *classes])):
        yield "the chains are not one for each column, and then one constant for each class"

    def make_term(row: Sequence[int]) -> Term:
        return Term(chain[level - 1] for chain, level in zip(chains, row, strict=True) if level)

    def is_strictly_inside(row: Sequence[int], other: Sequence[int]) -> bool:
        return row != other and all(a <= b for a, b in zip(row, other, strict=True))

    rows = [(row, classes[label]) for row, label in zip(levels, labels, strict=True) if any(row)]
    positive = [
        (label, make_term(row))
        for row, label in rows
        if not any(
            other_label != label and is_strictly_inside(row, other_row)
            for other_row, other_label in rows
        )
    ]
    negative = ClosureSystem(chains, positive).select_satisfiable(
        (other_label, make_term(row))
        for row, label in rows
        for other_label in classes
        if other_label != label
    )
    yield from _compare_duples("positive", positive, theory.positive)
    yield from _compare_duples("negative", negative, theory.negative)


def _compare_duples(name: str, expected: Iterable[Duple], actual: Iterable[Duple]) -> Clauses:
    """Yield a message for each index at which `actual` differs from the distinct `expected`."""
    pairs = itertools.zip_longest(dict.fromkeys(expected), actual, fillvalue=())
    for index, (expected_duple, duple) in enumerate(pairs):
        if duple != expected_duple:
            yield f"{name} {index} is {format_value(duple)}, not {format_value(expected_duple)}"

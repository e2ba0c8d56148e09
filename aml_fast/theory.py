"""aml_ref.theories.theory, with the terms as bitsets and the duples as pairs of term indices."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, Self, cast, override

import numpy as np

import aml_ref
from aml_fast.kernels import native
from aml_fast.packing import (
    Bitsets,
    Indices,
    Ints,
    LazySequence,
    deduplicate_rows,
    get_packer,
    stack_bitsets,
)
from aml_ref.algebra import Duple, Term
from aml_ref.theories.signature import Constants, Pair, Signature
from aml_ref.validation import check_instance


class Theory(aml_ref.Theory):
    """`aml_ref.Theory`, stored as arrays."""

    terms: Bitsets
    """The distinct terms, of shape (n_terms, n_words)."""
    pairs: Ints
    """Left and right term indices, of shape (2, n_duples): positives, negatives, then soft ones."""

    def __init__(
        self,
        constants: int | Iterable[str] | Signature,
        positive: Iterable[Pair] = (),
        negative: Iterable[Pair] = (),
        *,
        soft: Iterable[Pair] = (),
        chains: Iterable[Constants] = (),
    ) -> None:
        super().__init__(constants, positive, negative, soft=soft, chains=chains)
        self.terms, self.pairs = pack_duples(
            self.signature, self.positive, self.negative, self.soft
        )

    @classmethod
    def from_packed(
        cls,
        signature: Signature,
        terms: Bitsets,
        pairs: Ints,
        positive_count: int,
        negative_count: int,
    ) -> Self:
        """Return the theory with these distinct `terms` and `pairs`, without building any set."""
        theory = cls.__new__(cls)
        theory.signature, theory.terms, theory.pairs = signature, terms, pairs
        theory.positive, theory.negative, theory.soft = (
            make_lazy_duples(signature, terms, section)
            for section in _split_pairs(pairs, positive_count, negative_count)
        )
        return theory

    def __reduce__(self) -> tuple[Any, ...]:
        counts = len(self.positive), len(self.negative)
        return Theory.from_packed, (self.signature, self.terms, self.pairs, *counts)

    @cached_property
    def table(self) -> native.DupleTable:
        """The theory in the form that the kernels take."""
        counts = len(self.positive), len(self.negative), len(self.soft)
        return make_table(self.signature, self.terms, self.pairs, *counts)

    @override
    def extended(
        self,
        positive: Iterable[Pair] = (),
        negative: Iterable[Pair] = (),
        *,
        soft: Iterable[Pair] = (),
    ) -> Self:
        added = Theory(self.signature, positive, negative, soft=soft)
        terms, term_indices = deduplicate_rows(stack_bitsets(self.terms, added.terms))
        added_pairs = term_indices[added.pairs + len(self.terms)]
        old_sections = _split_pairs(self.pairs, len(self.positive), len(self.negative))
        new_sections = _split_pairs(added_pairs, len(added.positive), len(added.negative))
        positives, hard, soft_pairs = map(np.hstack, zip(old_sections, new_sections, strict=True))
        positives, hard = _deduplicate_pairs(positives), _deduplicate_pairs(hard)
        # A soft negative that is also a hard one is a duplicate too.
        pairs = np.hstack([positives, _deduplicate_pairs(np.hstack([hard, soft_pairs]))])
        return self.from_packed(self.signature, terms, pairs, positives.shape[1], hard.shape[1])

    @override
    def closure(self, term: Constants) -> frozenset[int]:
        packer, positive_count = get_packer(self.signature), len(self.positive)
        terms = stack_bitsets(self.terms, packer.check_and_pack_terms([term]))
        term_index = int(native.find_first_equal_rows(terms)[-1])
        # The kernel closes the right terms of negatives, so `term` becomes the only negative.
        pairs = np.column_stack([self.pairs[:, :positive_count], [term_index, term_index]])
        table = make_table(self.signature, terms, pairs, positive_count, 1, 0)
        _, positions = native.close_negatives(table)
        return frozenset(packer.constant_at[positions].tolist())

    @override
    def conflicts(self) -> list[Duple]:
        conflict_indices, _ = native.close_negatives(self.table)
        return [self.negative[index] for index in conflict_indices.tolist()]

    @override
    def rivals(self, positive: Sequence[int]) -> Sequence[int]:
        indices = native.try_convert_indices(positive, len(self.positive))
        if indices is None:
            indices = np.arange(len(self.positive), dtype=np.int32)[np.asarray(positive, np.intp)]
        return cast(Sequence[int], self.table.find_rivals(indices))


def as_theory(theory: aml_ref.Theory) -> Theory:
    """Return a `theory` of either engine as one of aml_fast."""
    check_instance("theory", theory, aml_ref.Theory)
    if isinstance(theory, Theory):
        return theory
    terms, pairs = pack_duples(theory.signature, theory.positive, theory.negative, theory.soft)
    return Theory.from_packed(
        theory.signature, terms, pairs, len(theory.positive), len(theory.negative)
    )


def pack_duples(signature: Signature, *sections: Sequence[Duple]) -> tuple[Bitsets, Ints]:
    """Return the distinct terms of all validated duples, and the duples as pairs of indices."""
    term_indices: dict[Term, int] = {}
    flat_pairs = [
        term_indices.setdefault(term, len(term_indices))
        for section in sections
        for duple in section
        for term in duple
    ]
    pairs = np.array(flat_pairs, np.int32).reshape(-1, 2).T
    return get_packer(signature).pack_terms(list(term_indices)), pairs


def make_lazy_duples(signature: Signature, terms: Bitsets, pairs: Ints) -> LazySequence[Duple]:
    """Return the duples whose indices into `terms` are the columns of `pairs`."""

    def make_duples(indices: Indices) -> list[Duple]:
        lefts, rights = pairs[:, indices].tolist()
        packer = get_packer(signature)
        term_at = {index: packer.unpack_term(terms[index]) for index in {*lefts, *rights}}
        return [
            Duple(term_at[left], term_at[right]) for left, right in zip(lefts, rights, strict=True)
        ]

    return LazySequence(pairs.shape[1], make_duples)


def make_table(
    signature: Signature,
    terms: Bitsets,
    pairs: Ints,
    positive_count: int,
    negative_count: int,
    soft_count: int,
) -> native.DupleTable:
    """Return the kernels' table of these duples. Any after the soft ones are stored positives."""
    left, right = np.ascontiguousarray(pairs, np.int32)
    chains = get_packer(signature).chains
    return native.DupleTable(chains, terms, left, right, positive_count, negative_count, soft_count)


def _split_pairs(pairs: Ints, positive_count: int, negative_count: int) -> tuple[Ints, Ints, Ints]:
    """Return the columns of `pairs` for the positives, the hard negatives and the soft ones."""
    soft_start = positive_count + negative_count
    return pairs[:, :positive_count], pairs[:, positive_count:soft_start], pairs[:, soft_start:]


def _deduplicate_pairs(pairs: Ints) -> Ints:
    """Return the distinct columns of `pairs`, in order of first occurrence."""
    lefts, rights = pairs
    _, first_indices = np.unique(lefts.astype(np.int64) << 32 | rights, return_index=True)
    return pairs[:, np.sort(first_indices)]

"""aml_ref.theories.atomization, with each atom stored as the list of its generators."""

import itertools
from collections.abc import Iterable
from os import PathLike
from typing import Any, Self, override

import numpy as np
from numpy.typing import NDArray

import aml_ref
from aml_fast.kernels import native
from aml_fast.packing import (
    Bitsets,
    Indices,
    Ints,
    LazySequence,
    RaggedArray,
    as_level_array,
    canonicalize_atoms,
    get_packer,
)
from aml_fast.theory import as_theory
from aml_ref.algebra import Atom
from aml_ref.theories.atomization import check_generator_lists, check_same_constants
from aml_ref.theories.levels import Levels
from aml_ref.theories.model_file import read_model
from aml_ref.theories.signature import Constants, Signature, as_signature
from aml_ref.validation import check_collection, check_instance


class Atomization(aml_ref.Atomization):
    """`aml_ref.Atomization`, stored as arrays."""

    generators: RaggedArray
    """A row for each atom, in canonical order: its lowest position on each chain that it meets."""

    def __init__(
        self, constants: int | Iterable[str] | Signature, atoms: Iterable[Constants] = ()
    ) -> None:
        signature = as_signature(constants)
        if isinstance(atoms, Atomization) and atoms.signature == signature:
            generators = atoms.generators
        else:
            valid_atoms = map(signature.check_atom, check_collection("atoms", atoms))
            generators, _ = canonicalize_atoms(get_packer(signature).pack_atoms(valid_atoms))
        self._set_atoms(signature, generators)

    @classmethod
    def from_packed(cls, signature: Signature, generators: tuple[Ints, Ints]) -> Self:
        """Return the model with these validated `generators`, whose rows may be in any order."""
        canonical, _ = canonicalize_atoms(RaggedArray(*generators))
        return cls.__new__(cls)._set_atoms(signature, canonical)

    @classmethod
    @override
    def from_generators(cls, signature: Signature, generator_lists: Iterable[Constants]) -> Self:
        valid_lists = check_generator_lists(signature, generator_lists)
        packer = get_packer(signature)
        return cls.from_packed(signature, packer.find_generators(packer.pack_sets(valid_lists)))

    @override
    def list_generators(self) -> list[list[int]]:
        indptr, positions = self.generators
        constants = get_packer(self.signature).constant_at[positions].tolist()
        return [constants[start:stop] for start, stop in itertools.pairwise(indptr.tolist())]

    def _set_atoms(self, signature: Signature, generators: RaggedArray) -> Self:
        """Initialize the model from `generators` in canonical order, and return it."""
        self.signature, self.generators = signature, generators
        self.atoms = make_lazy_atoms(signature, generators)
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return Atomization.from_packed, (self.signature, self.generators)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Atomization):
            return super().__eq__(other)
        are_arrays_equal = map(np.array_equal, self.generators, other.generators, strict=True)
        return self.signature == other.signature and all(are_arrays_equal)

    def __or__(self, other: aml_ref.Atomization) -> Self:
        check_same_constants(self.signature, other, aml_ref.Atomization)
        generators = RaggedArray.concatenate([self.generators, as_atomization(other).generators])
        return self.from_packed(self.signature, generators)

    def take_atoms(self, indices: Indices) -> Self:
        """Return the model of the atoms at `indices`, which must be strictly ascending."""
        if len(indices) == len(self):
            return self
        model = type(self).__new__(type(self))
        return model._set_atoms(self.signature, self.generators.take(indices))

    @override
    def respecting(self, theory: aml_ref.Theory) -> Self:
        check_same_constants(self.signature, theory, aml_ref.Theory)
        return self.take_atoms(
            native.find_respecting_atoms(as_theory(theory).table, self.generators)
        )

    @override
    def discriminating(self, left: Constants, right: Constants) -> Self:
        # Bit 0 is set if the atom is not below `left`, and bit 1 if it is not below `right`.
        return self.take_atoms(np.flatnonzero(self.find_missed_bits([left, right])[:, 0] == 0b10))

    @override
    def find_undiscriminated(self, theory: aml_ref.Theory) -> list[int]:
        check_same_constants(self.signature, theory, aml_ref.Theory)
        table = as_theory(theory).table
        return list(native.find_undiscriminated(table, self.generators, include_soft=True).tolist())

    @override
    def satisfies(self, theory: aml_ref.Theory) -> bool:
        theory = as_theory(theory)
        if len(self.respecting(theory)) < len(self):
            return False
        return not native.find_undiscriminated(
            theory.table, self.generators, include_soft=False
        ).size

    @override
    def sizes(self) -> list[int]:
        sizes: list[int] = np.diff(self.generators.indptr).tolist()
        return sizes

    @override
    def remove_redundant(self) -> Self:
        chains = get_packer(self.signature).chains
        return self.take_atoms(native.find_non_redundant_atoms(chains, self.generators))

    @override
    def is_equivalent(self, other: aml_ref.Atomization) -> bool:
        check_instance("other", other, aml_ref.Atomization)
        other = as_atomization(other)
        if other.signature != self.signature:
            return super().is_equivalent(other)
        return self._find_essential_atoms() == other._find_essential_atoms()

    def _find_essential_atoms(self) -> Self:
        """Return the non-redundant atoms, without the one that contains every constant."""
        model = self.remove_redundant()
        indptr, positions = model.generators
        principal_sizes = get_packer(self.signature).chain_stops[positions] - positions
        constant_counts = np.add.reduceat(principal_sizes, indptr[:-1])
        return model.take_atoms(np.flatnonzero(constant_counts < self.signature.size))

    @override
    def restrict(self, constants: Constants) -> Self:
        selected = sorted(set(self.signature.check_constants("constants", constants)))
        signature = self.signature.select_constants(selected)
        old_packer, new_packer = get_packer(self.signature), get_packer(signature)

        # A generator becomes the first selected constant at or above it on its chain, if any.
        selected_positions = old_packer.position_of[selected]
        order = np.argsort(selected_positions)
        indptr, positions = self.generators
        ranks = np.searchsorted(selected_positions, positions, sorter=order)
        chain_stops = old_packer.chain_stops[positions]
        is_retained = ranks < np.searchsorted(selected_positions, chain_stops, sorter=order)

        new_indptr = np.concatenate([[0], np.cumsum(is_retained)])[indptr].astype(np.int32)
        new_positions = new_packer.position_of[order[ranks[is_retained]]]
        generators = new_packer.find_generators(RaggedArray(new_indptr, new_positions))
        return self.from_packed(signature, generators)

    def find_missed_bits(self, terms: Iterable[Constants] | Levels) -> Bitsets:
        """Return for each atom the bitset of the `terms` that it is not below."""
        packer = get_packer(self.signature)
        if isinstance(terms, Levels):
            levels = as_level_array(terms.matrix, packer.lengths)
            return native.find_missed_rows(packer.chains, self.generators, levels)
        bitsets = packer.check_and_pack_terms(terms)
        return native.find_missed_terms(packer.chains, self.generators, bitsets)

    def count_misses(
        self, lefts: Iterable[Constants], rights: Iterable[Constants] | Levels
    ) -> NDArray[np.int64]:
        """Return `miss_counts` as an array of shape (n_rights, n_lefts)."""
        packer = get_packer(self.signature)
        left_bitsets, right_bitsets = map(packer.check_and_pack_terms, (lefts, rights))
        return native.count_misses(packer.chains, self.generators, left_bitsets, right_bitsets)


def make_lazy_atoms(signature: Signature, generators: RaggedArray) -> LazySequence[Atom]:
    """Return the atoms that have these `generators`, in the same order."""

    def make_atoms(indices: Indices) -> list[Atom]:
        return get_packer(signature).unpack_atoms(generators.take(indices))

    return LazySequence(generators.size, make_atoms)


def as_atomization(atomization: aml_ref.Atomization) -> Atomization:
    """Return an `atomization` of either engine as one of aml_fast."""
    check_instance("atomization", atomization, aml_ref.Atomization)
    return Atomization(atomization.signature, atomization)


def load_model(path: str | PathLike[str]) -> Atomization:
    """Compute `aml_ref.load_model` without building a set for any atom."""
    return read_model(path, Atomization.from_generators)


def misses(atomization: aml_ref.Atomization, left: Constants, right: Constants) -> int:
    """Compute `aml_ref.misses` on bitsets."""
    [[count]] = miss_counts(atomization, [left], [right])
    return count


def miss_counts(
    atomization: aml_ref.Atomization,
    lefts: Iterable[Constants],
    rights: Iterable[Constants] | Levels,
) -> list[list[int]]:
    """Compute `aml_ref.miss_counts` on bitsets."""
    counts: list[list[int]] = as_atomization(atomization).count_misses(lefts, rights).tolist()
    return counts

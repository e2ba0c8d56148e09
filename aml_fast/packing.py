"""Conversions between sets of constants and the arrays that the kernels take.

The kernels identify a constant by its *position*, its index in `Signature.order`.
"""

import itertools
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple, overload

import numpy as np
from numpy.typing import NDArray

from aml_fast.kernels import native
from aml_ref.algebra import Atom, Term
from aml_ref.theories.levels import Levels, check_level_matrix, check_level_row, check_terms
from aml_ref.theories.signature import Constants, Signature
from aml_ref.validation.calls import check_duple_indices

Ints = NDArray[np.int32]
Bitsets = NDArray[np.uint64]
Indices = NDArray[np.integer[Any]]

INT32_BYTES = 4
WORD_BITS = 64

CHUNK_SIZE = 128
"""The number of items that a `LazySequence` builds at once, to amortize NumPy's cost per call."""


class RaggedArray(NamedTuple):
    """Rows of integers in CSR form. Row i is `indices[indptr[i] : indptr[i + 1]]`."""

    indptr: Ints
    indices: Ints

    @classmethod
    def from_lengths(cls, lengths: Indices, indices: Ints) -> RaggedArray:
        """Return `indices` split into consecutive rows of the given `lengths`."""
        native.check_bytes(INT32_BYTES * len(indices))
        return cls(np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32), indices)

    @classmethod
    def from_rows(cls, rows: Sequence[Collection[int]]) -> RaggedArray:
        """Return the array that has these `rows`."""
        indices = np.fromiter(itertools.chain.from_iterable(rows), np.int32)
        return cls.from_lengths(np.fromiter(map(len, rows), np.int64), indices)

    @classmethod
    def concatenate(cls, arrays: Sequence[RaggedArray]) -> RaggedArray:
        """Return the rows of all `arrays`, in order."""
        indices = np.concatenate([array.indices for array in arrays])
        native.check_bytes(INT32_BYTES * len(indices))
        offsets = itertools.accumulate((len(array.indices) for array in arrays), initial=0)
        ends = [array.indptr[1:] + offset for array, offset in zip(arrays, offsets, strict=False)]
        return cls(np.concatenate([np.zeros(1, np.int32), *ends]), indices)

    @classmethod
    def make_singletons(cls, row_count: int) -> RaggedArray:
        """Return the array whose row i holds only the integer i."""
        return cls(np.arange(row_count + 1, dtype=np.int32), np.arange(row_count, dtype=np.int32))

    @property
    def size(self) -> int:
        """The number of rows."""
        return len(self.indptr) - 1

    def take(self, rows: Indices) -> RaggedArray:
        """Return the rows with the indices `rows`, in that order."""
        starts = self.indptr[rows]
        lengths = self.indptr[rows + 1] - starts
        return RaggedArray.from_lengths(lengths, self.indices[concatenate_ranges(starts, lengths)])


def concatenate_ranges(starts: Ints, lengths: Ints) -> NDArray[np.int64]:
    """Return the concatenation of the integer ranges with these `starts` and `lengths`."""
    values = np.repeat(starts - np.cumsum(lengths, dtype=np.int64) + lengths, lengths)
    values += np.arange(len(values))
    return values


class LazySequence[T](Sequence[T]):
    """A sequence that builds its items on access, by `make_items(indices)`, and stores none."""

    def __init__(self, length: int, make_items: Callable[[Indices], list[T]]) -> None:
        self._indices, self._make_items = range(length), make_items

    def __len__(self) -> int:
        return len(self._indices)

    def __iter__(self) -> Iterator[T]:
        for start in self._indices[::CHUNK_SIZE]:
            yield from self[start : start + CHUNK_SIZE]

    def take(self, indices: Sequence[int] | Indices) -> list[T]:
        """Return the items at `indices`, in that order."""
        return self._make_items(np.asarray(indices, np.intp)) if len(indices) else []

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> tuple[T, ...]: ...
    def __getitem__(self, index: int | slice) -> T | tuple[T, ...]:
        if isinstance(index, slice):
            return tuple(self.take(self._indices[index]))
        return self.take([self._indices[index]])[0]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, tuple | LazySequence):
            return NotImplemented
        return tuple(self) == tuple(other)

    def __repr__(self) -> str:
        return repr(tuple(self))


class Packer:
    """Converts the terms and atoms of one signature to and from arrays of positions."""

    def __init__(self, signature: Signature) -> None:
        self.signature = signature
        self.lengths = np.array(signature.lengths, np.int32)
        self.chains = native.Chains(self.lengths)

    @cached_property
    def constant_at(self) -> NDArray[np.object_]:
        """The constant at each position, as an int object that all the unpacked sets share."""
        return np.array(self.signature.order, object)

    @cached_property
    def position_of(self) -> Ints:
        """The position of each constant."""
        return np.argsort(self.signature.order, kind="stable").astype(np.int32)

    @cached_property
    def chain_stops(self) -> Ints:
        """For each position, the first position after its chain."""
        return np.repeat(np.cumsum(self.lengths, dtype=np.int32), self.lengths)

    def pack_sets(self, sets: Sequence[Collection[int]]) -> RaggedArray:
        """Return the positions of the constants of each of `sets`, in iteration order."""
        indptr, constants = RaggedArray.from_rows(sets)
        return RaggedArray(indptr, self.position_of[constants])

    def pack_atoms(self, atoms: Iterable[Atom]) -> RaggedArray:
        """Return the generators of each of the validated `atoms`."""
        return self.find_generators(self.pack_sets(list(atoms)))

    def find_generators(self, rows: RaggedArray) -> RaggedArray:
        """Return each non-empty row's lowest position on each chain, in ascending order."""
        row_indices = np.repeat(np.arange(rows.size), np.diff(rows.indptr))
        # One sort of (row, position) keys sorts every row. The cast keeps the low half.
        positions = np.sort(row_indices << 32 | rows.indices).astype(np.int32)
        is_lowest = np.ones(len(positions), bool)
        is_lowest[1:] = (np.diff(row_indices) > 0) | (np.diff(self.chain_stops[positions]) > 0)
        lengths = np.bincount(row_indices[is_lowest])
        return RaggedArray.from_lengths(lengths[lengths > 0], positions[is_lowest])

    def unpack_atoms(self, generators: tuple[Ints, Ints]) -> list[Atom]:
        """Return the atoms that have these `generators`, which are in CSR form."""
        indptr, positions = generators
        lengths = self.chain_stops[positions] - positions
        constants = self.constant_at[concatenate_ranges(positions, lengths)].tolist()
        offsets = np.concatenate([[0], np.cumsum(lengths)])[indptr].tolist()
        return [Atom(constants[start:stop]) for start, stop in itertools.pairwise(offsets)]

    def unpack_term(self, bitset: Bitsets) -> Term:
        """Return the term that has this `bitset`."""
        return Term(self.constant_at[self.chains.unpack_term(bitset)].tolist())

    def pack_terms(self, terms: Sequence[Term]) -> Bitsets:
        """Return the bitset of each of the validated `terms`."""
        return self.chains.pack_terms(self.pack_sets(terms))

    def check_and_pack_terms(self, terms: Iterable[Constants] | Levels) -> Bitsets:
        """Validate a caller's `terms`, and return the bitset of each."""
        if isinstance(terms, Levels):
            return self.chains.pack_levels(as_level_array(terms.matrix, self.lengths))
        return self.pack_terms(check_terms(self.signature, terms))


def get_packer(signature: Signature) -> Packer:
    """Return the packer of `signature`. It is cached on the signature, to share its lifetime."""
    if "_packer" not in vars(signature):
        vars(signature)["_packer"] = Packer(signature)
    packer: Packer = vars(signature)["_packer"]
    return packer


def validate_generators(
    signature: Signature, indptr: NDArray[Any], positions: NDArray[Any]
) -> RaggedArray:
    """Validate generators in CSR form from an untrusted source, such as a file, and return them."""
    if any(array.dtype != np.int32 or array.ndim != 1 for array in (indptr, positions)):
        raise ValueError("the atoms are not two vectors of int32")
    bounds = indptr[:1].tolist() + indptr[-1:].tolist()
    if bounds != [0, len(positions)] or (indptr[1:] <= indptr[:-1]).any():
        raise ValueError("the atoms' starts do not divide their constants among them")
    if ((positions < 0) | (positions >= signature.size)).any():
        raise ValueError("an atom holds a constant that does not exist")
    is_ascending = np.diff(get_packer(signature).chain_stops[positions]) > 0
    is_ascending[indptr[1:-1] - 1] = True
    if not is_ascending.all():
        raise ValueError("an atom's generators are not on rising chains")
    return RaggedArray(np.ascontiguousarray(indptr), np.ascontiguousarray(positions))


def as_level_array(matrix: Any, lengths: Ints) -> NDArray[np.uint8] | NDArray[np.uint32]:
    """Validate a `matrix` of levels against the chain `lengths`, and return it as an array.

    Any input that fails the vectorized checks goes to aml_ref, so that both raise the same errors.
    """
    array = _convert_regular_matrix(matrix)
    if array is None or array.ndim != 2 or array.dtype.kind not in "biu" or not array.size:
        rows = check_level_matrix(matrix, lengths.tolist())
        array = np.array(rows, np.uint32).reshape(len(rows), len(rows[0]) if rows else 0)
    elif array.shape[1] > len(lengths):
        check_level_matrix(array[:1], lengths.tolist())
    elif array.min() < 0 or (array.max(axis=0) > lengths[: array.shape[1]]).any():
        row_index = int(((array < 0) | (array > lengths[: array.shape[1]])).any(axis=1).argmax())
        check_level_row(row_index, array[row_index].tolist(), lengths.tolist())
    if lengths.max(initial=0) <= np.iinfo(np.uint8).max:
        return np.ascontiguousarray(array, np.uint8)
    return np.ascontiguousarray(array, np.uint32)


def _convert_regular_matrix(matrix: Any) -> NDArray[Any] | None:
    """Return `matrix` as an array if it is one or is lists of ints of equal length, else None."""
    is_regular = isinstance(matrix, np.ndarray | memoryview) or (
        isinstance(matrix, list)
        and set(map(type, matrix)) == {list}
        and len(set(map(len, matrix))) == 1
        and set(map(type, itertools.chain.from_iterable(matrix))) == {int}
    )
    return np.asarray(matrix) if is_regular else None


def canonicalize_atoms(atoms: RaggedArray) -> tuple[RaggedArray, Ints]:
    """Return the distinct `atoms` in canonical order, and each given atom's index among them."""
    distinct, inverse = native.canonicalize_atoms(atoms)
    return RaggedArray(*distinct), inverse


def pack_duple_indices(indices: Sequence[int], duple_count: int) -> Ints:
    """Validate the `indices` that a schedule returned, and return them as an array.

    Any input that fails the kernel's check goes to aml_ref, so that both raise the same errors.
    """
    if isinstance(indices, range) and indices == range(duple_count):
        return np.arange(duple_count, dtype=np.int32)
    array = native.try_convert_indices(indices, duple_count)
    if array is None:
        return np.array(check_duple_indices(indices, duple_count), np.int32)
    return array


def deduplicate_rows(rows: Bitsets) -> tuple[Bitsets, Ints]:
    """Return the distinct `rows` in order of first occurrence, and each row's index among them."""
    first_indices = native.find_first_equal_rows(rows)
    is_first = first_indices == np.arange(len(rows))
    if is_first.all():
        return rows, first_indices
    distinct = native.allocate_bitsets(int(is_first.sum()), WORD_BITS * rows.shape[1])
    # In any other mode, NumPy writes to a buffer first.
    np.take(rows, np.flatnonzero(is_first), axis=0, out=distinct, mode="clip")
    return distinct, (np.cumsum(is_first, dtype=np.int32) - 1)[first_indices]


def stack_bitsets(*matrices: Bitsets) -> Bitsets:
    """Return the rows of all `matrices` in one matrix that is aligned for the kernels."""
    stacked = native.allocate_bitsets(sum(map(len, matrices)), WORD_BITS * matrices[0].shape[1])
    return np.concatenate(matrices, out=stacked)

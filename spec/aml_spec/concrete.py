"""The concrete interpretation: a run's frozensets, in the form that the definitions read.

>>> system = ClosureSystem(chains=[[0, 1], [2]], positive=[(frozenset({1}), frozenset({2}))])
>>> sorted(system.closure({2})), len(system.list_closed_sets())
([0, 1, 2], 4)
"""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence, Set
from functools import cached_property
from typing import Any, Self

from aml_spec.definitions import State

Atom = frozenset[int]
Term = frozenset[int]
Duple = tuple[Term, Term]
Chains = Sequence[Sequence[int]]
"""Every constant exactly once. A constant on no chain is a chain of one."""

INDEX_BLOCK_SIZE = 2048


def list_terms(constants: Iterable[int]) -> list[Term]:
    """Return every non-empty set of `constants`, smallest first (definition 1)."""
    ordered = sorted(constants)
    sizes = range(1, len(ordered) + 1)
    return [Term(members) for size in sizes for members in itertools.combinations(ordered, size)]


class Signature:
    """The constants, and their order on the `chains`."""

    def __init__(self, chains: Chains) -> None:
        self.constants = frozenset(itertools.chain(*chains))
        self.successors = dict(pair for chain in chains for pair in itertools.pairwise(chain))

    def close_upward(self, members: frozenset[int]) -> Atom:
        """Return `members` and all the later constants of their chains."""
        closed = set(members)
        for constant in set(map(self.successors.get, members, members, strict=True)) - members:
            while constant not in closed:
                closed.add(constant)
                constant = self.successors.get(constant, constant)
        return Atom(closed)

    @cached_property
    def principal_atoms(self) -> frozenset[Atom]:
        """The principal atom of each constant (definition 6)."""
        return frozenset(self.close_upward(Term({constant})) for constant in self.constants)


class ClosureSystem:
    """The closed sets of the `chains` and the `positive` duples (definitions 4 and 5)."""

    def __init__(self, chains: Chains, positive: Iterable[Duple]) -> None:
        self.signature, self.positive = Signature(chains), DupleSet(positive)

    def closure(self, term: Iterable[int]) -> frozenset[int]:
        """Return the least closed set that contains `term`."""
        members, previous_size = set(term), -1
        while len(members) > previous_size:
            previous_size = len(members)
            for left, right in self.positive:
                if right <= members:
                    members |= left
            # From the top down, so that one pass closes a whole chain.
            members.update(
                low for low, high in reversed(self.signature.successors.items()) if high in members
            )
        return frozenset(members)

    def select_satisfiable(self, negative: Iterable[Duple]) -> list[Duple]:
        """Return the duples of `negative` that the positives do not imply."""
        return [(left, right) for left, right in negative if not left <= self.closure(right)]

    def list_closed_sets(self) -> list[frozenset[int]]:
        """Return every closed set, by brute force."""
        subsets = [Term(), *list_terms(self.signature.constants)]
        return [members for members in subsets if self.closure(members) == members]

    def make_state(self, negative: Iterable[Duple] = (), **sets: Iterable[Any]) -> State:
        """Return a state in phase 0 with `negative`, its closures, and the fields in `sets`."""
        duples = DupleSet(negative)
        closures = frozenset(map(self.closure, {right for _, right in duples}))
        state = State(0, self.signature, self.positive, duples, closures)
        fields: dict[str, Any] = {name: frozenset(members) for name, members in sets.items()}
        return state._replace(**fields)


class DupleSet(frozenset[Duple]):
    """A set of duples with an inverted index, which tests an atom against all of them at once.

    In a bit mask, bit i stands for the i-th duple in iteration order.
    """

    def __new__(cls, duples: Iterable[Duple]) -> Self:
        """Return the set of `duples`, with equal terms stored once."""
        # An example's duples all repeat one large term.
        intern = dict[Term, Term]().setdefault
        return super().__new__(
            cls, ((intern(left, left), intern(right, right)) for left, right in duples)
        )

    def find_discriminated(self, atoms: Iterable[Atom]) -> frozenset[Duple]:
        """Return the duples that at least one of `atoms` discriminates."""
        left_index, right_index = self._inverted_indexes
        mask, full_mask = 0, (1 << len(self)) - 1
        for atom in atoms:
            if below_left := _find_intersecting(left_index, atom):
                mask |= below_left & ~_find_intersecting(right_index, atom)
                if mask == full_mask:
                    return self
        return frozenset(itertools.compress(self, map(int, reversed(f"{mask:b}"))))

    @cached_property
    def _inverted_indexes(self) -> tuple[dict[int, int], dict[int, int]]:
        lefts, rights = [left for left, _ in self], [right for _, right in self]
        return _build_inverted_index(lefts), _build_inverted_index(rights)


def _build_inverted_index(terms: Sequence[Term]) -> dict[int, int]:
    """Return, for each constant, the bit mask of the `terms` that contain it."""
    index: dict[int, int] = defaultdict(int)
    # Block by block, since each change to an int copies it.
    for start in range(0, len(terms), INDEX_BLOCK_SIZE):
        term_masks: dict[Term, int] = defaultdict(int)
        for offset, term in enumerate(terms[start : start + INDEX_BLOCK_SIZE]):
            term_masks[term] |= 1 << offset
        block_index: dict[int, int] = defaultdict(int)
        for term, mask in term_masks.items():
            for constant in term:
                block_index[constant] |= mask
        for constant, mask in block_index.items():
            index[constant] |= mask << start
    return index


def _find_intersecting(index: dict[int, int], atom: Set[int]) -> int:
    """Return the bit mask of the indexed terms that share a constant with `atom`."""
    mask = 0
    for constant in index.keys() & atom:
        mask |= index[constant]
    return mask

"""The constants of an algebra: their number, their names, and the chains that order some of them.

A *chain* c₀ ≤ c₁ ≤ ... stands for the positive duples between neighbors, and they always hold.
The *principal atom* ↑c is the smallest atom below c that allows this: c and the later constants
of its chain. A constant on no chain counts as a chain of one, so its principal atom is {c}.

>>> signature = Signature(["cold", "mild", "hot", "rain"], chains=[["cold", "mild", "hot"]])
>>> [signature.show(atom) for atom in signature.principal_atoms]
['{cold, mild, hot}', '{mild, hot}', '{hot}', '{rain}']
"""

import itertools
import reprlib
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Self

from aml_ref.algebra import Atom, Duple, Term
from aml_ref.validation import (
    check_collection,
    check_instance,
    check_integer,
    check_integers,
    check_sequence,
)

MAX_CONSTANTS = 2**22

Constants = Iterable[int | str]
"""Constants as callers pass them: by index or by name."""
Pair = Sequence[Constants]


class Signature:
    """The constants 0 to `size` - 1, with their names and chains.

    Parameters
    ----------
    constants : int or sequence of str
        The number of unnamed constants, or the name of each.
    chains : iterable of sequences of constants, optional
        Disjoint chains, each from the bottom up, by index or by name.

    Attributes
    ----------
    size : int
        The number of constants.
    names : tuple of str, or None
        The name of each constant, if they have names.
    lengths : tuple of int
        The length of each of `chains`.

    Examples
    --------
    >>> signature = Signature(4, chains=[[3, 1]])
    >>> signature.chains, signature.order
    (((0,), (3, 1), (2,)), (0, 3, 1, 2))
    """

    def __init__(self, constants: int | Iterable[str], chains: Iterable[Constants] = ()) -> None:
        self.names = _check_names(constants) if isinstance(constants, Iterable) else None
        count = constants if self.names is None else len(self.names)
        self.size = check_integer("the number of constants", count, maximum=MAX_CONSTANTS)

        declared = [
            tuple(self.check_constants("a chain", check_sequence("a chain", chain)))
            for chain in check_collection("chains", chains)
        ]
        occurrences = Counter(itertools.chain(*declared))
        if len(occurrences) < occurrences.total():
            [(duplicate, _)] = occurrences.most_common(1)
            raise ValueError(
                "chains must not overlap, "
                f"but constant {self.format_constant(duplicate)} appears twice"
            )
        singletons = [(c,) for c in range(self.size) if c not in occurrences]
        all_chains = sorted(declared + singletons, key=min)
        self.lengths = tuple(map(len, all_chains))
        order = tuple(itertools.chain(*all_chains))
        # Empty for the order 0, 1, 2, ..., so that `from_chain_lengths` need not list it.
        self._permutation = order if order != tuple(range(self.size)) else ()

    @classmethod
    def from_chain_lengths(cls, lengths: Iterable[int]) -> Self:
        """Return unnamed constants 0, 1, 2, ... on consecutive chains of these `lengths`.

        >>> Signature.from_chain_lengths([2, 1]) == Signature(3, chains=[[0, 1]])
        True
        """
        signature = cls(0)
        lengths = check_integers("a chain's length", check_sequence("lengths", lengths), minimum=1)
        signature.lengths = tuple(lengths)
        signature.size = check_integer(
            "the number of constants", sum(lengths), maximum=MAX_CONSTANTS
        )
        return signature

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Signature):
            return NotImplemented
        return self is other or (
            self.lengths == other.lengths
            and self._permutation == other._permutation
            and self.names == other.names
        )

    def __hash__(self) -> int:
        return hash((self.lengths, self._permutation))

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Signature, (self.size if self.names is None else self.names, self.chains)

    def __repr__(self) -> str:
        return f"<Signature of {self.size} constants on {len(self.lengths)} chains>"

    @cached_property
    def order(self) -> tuple[int, ...]:
        """The constants, chain by chain and from the bottom up. Random choices use this order.

        A constant's *position* is its index here.
        """
        return self._permutation or tuple(range(self.size))

    @cached_property
    def chains(self) -> tuple[tuple[int, ...], ...]:
        """The chains, sorted by their smallest index. Every constant is on exactly one."""
        offsets = itertools.accumulate(self.lengths, initial=0)
        return tuple(self.order[start:stop] for start, stop in itertools.pairwise(offsets))

    @cached_property
    def successors(self) -> dict[int, int]:
        """For each constant that is not the top of its chain, the next constant of that chain."""
        return dict(pair for chain in self.chains for pair in itertools.pairwise(chain))

    @cached_property
    def principal_atoms(self) -> tuple[Atom, ...]:
        """↑c for each constant c, in `order`."""
        return tuple(Atom(chain[i:]) for chain in self.chains for i in range(len(chain)))

    def compute_down_set(self, constants: Iterable[int]) -> frozenset[int]:
        """Return the down-set of `constants`: they and all earlier constants of their chains.

        >>> sorted(Signature(4, chains=[[0, 1, 2]]).compute_down_set({1, 3}))
        [0, 1, 3]
        """
        coordinates = (self._coordinates[constant] for constant in constants)
        return frozenset(c for i, height in coordinates for c in self.chains[i][: height + 1])

    def generate_atom(self, generators: Iterable[int]) -> Atom:
        """Return the union of the principal atoms of `generators`.

        >>> sorted(Signature(4, chains=[[0, 1, 2]]).generate_atom([1, 3]))
        [1, 2, 3]
        """
        coordinates = (self._coordinates[constant] for constant in generators)
        return Atom(c for i, height in coordinates for c in self.chains[i][height:])

    def generators(self, atom: Atom) -> list[int]:
        """Find the fewest constants whose principal atoms have `atom` as their union.

        Parameters
        ----------
        atom : Atom
            An atom of a model over this signature.

        Returns
        -------
        list of int
            The atom's lowest constant on each chain, in `order`.

        Examples
        --------
        >>> Signature(4, chains=[[0, 1, 2]]).generators(Atom({1, 2, 3}))
        [1, 3]
        """
        lowest = {self.get_chain_index(c): c for c in sorted(atom, key=self.place, reverse=True)}
        return sorted(lowest.values(), key=self.place)

    def place(self, constant: int) -> tuple[int, int]:
        """Return the index of the chain of `constant`, and its height there. This sorts as `order`.

        >>> Signature(4, chains=[[3, 1]]).place(1)
        (1, 1)
        """
        return self._coordinates[constant]

    def get_chain_index(self, constant: int) -> int:
        """Return the index in `chains` of the chain that contains `constant`."""
        chain_index, _ = self._coordinates[constant]
        return chain_index

    def term(self, constants: Constants) -> Term:
        """Validate a term, and return its highest constant on each chain: the rest add nothing.

        >>> sorted(Signature(4, chains=[[0, 1, 2]]).term([0, 1, 3]))
        [1, 3]
        """
        indices = self.check_constants("a term", constants)
        if len(self.lengths) == self.size:
            return Term(indices)
        coordinates = map(self._coordinates.__getitem__, indices)
        if len({chain_index for chain_index, _ in coordinates}) == len(indices):
            return Term(indices)
        return Term({self.get_chain_index(c): c for c in sorted(indices, key=self.place)}.values())

    def check_duple(self, pair: Pair) -> Duple:
        """Validate a (left, right) `pair` of terms, and return it as a `Duple`.

        >>> Signature(["a", "b"]).check_duple((["a"], [1]))
        Duple(left=frozenset({0}), right=frozenset({1}))
        """
        terms = check_collection("a duple", pair)
        if len(terms) != 2 or isinstance(pair, set | frozenset):
            raise ValueError(
                f"a duple must be an ordered pair of terms, (left, right), not {reprlib.repr(pair)}"
            )
        left, right = terms
        return Duple(self.term(left), self.term(right))

    def check_atom(self, constants: Constants) -> Atom:
        """Validate an atom, which must respect the chains, and return it as an `Atom`.

        >>> Signature(2, chains=[[0, 1]]).check_atom({0})
        Traceback (most recent call last):
        ValueError: an atom that contains constant 0 must contain 1, the next on its chain
        """
        atom = Atom(self.check_constants("an atom", constants))
        # The top of a chain stands in for its own successor.
        if not atom.issuperset(map(self.successors.get, atom, atom, strict=True)):
            constant = min(c for c in atom if self.successors.get(c, c) not in atom)
            raise ValueError(
                f"an atom that contains constant {self.format_constant(constant)} must contain "
                f"{self.format_constant(self.successors[constant])}, the next on its chain"
            )
        return atom

    def check_constants(self, name: str, constants: Constants) -> list[int]:
        """Return the index of each of `constants`, which must be non-empty. Errors say `name`.

        >>> Signature(["a", "b"]).check_constants("a term", ["b", 0])
        [1, 0]
        """
        indices = check_collection(name, constants)
        if not indices:
            raise ValueError(f"{name} must not be empty")
        if set(map(type, indices)) != {int}:
            indices = [self._resolve_constant(constant) for constant in indices]
        for index in (min(indices), max(indices)):
            if not 0 <= index < self.size:
                raise ValueError(
                    f"unknown constant {index} in {name}: there are {self.size}, indexed from 0"
                )
        return indices

    def extended(
        self, constants: int | Iterable[str], chains: Iterable[Constants] = ()
    ) -> Signature:
        """Return a signature with `constants` appended. `chains` may order only the new ones.

        >>> Signature(1).extended(2, chains=[[2, 1]]).chains
        ((0,), (2, 1))
        """
        added = Signature(constants)
        if (added.names is None) != (self.names is None):
            expected = "a count" if self.names is None else "a list of names"
            raise TypeError(
                f"constants must be given as {expected}, as the existing ones were, "
                f"not {reprlib.repr(constants)}"
            )
        all_chains = [*self.chains, *check_collection("chains", chains)]
        if self.names is None or added.names is None:
            return Signature(self.size + added.size, all_chains)
        return Signature(self.names + added.names, all_chains)

    def select_constants(self, constants: Sequence[int]) -> Signature:
        """Return a signature whose constant i is `constants[i]`, with its name and chain order.

        >>> signature = Signature(["a", "b", "c"], chains=[[2, 1, 0]]).select_constants([0, 2])
        >>> signature.names, signature.chains
        (('a', 'c'), ((1, 0),))
        """
        new_index = {constant: index for index, constant in enumerate(constants)}
        chains = ([new_index[c] for c in chain if c in new_index] for chain in self.chains)
        names = None if self.names is None else [self.names[c] for c in constants]
        return Signature(names or len(constants), [chain for chain in chains if len(chain) > 1])

    def format_constant(self, constant: int) -> str:
        """Return the name of `constant`, or else its index, with control characters escaped.

        >>> Signature(["a", "b"]).format_constant(1), Signature(2).format_constant(1)
        ('b', '1')
        """
        name = str(constant) if self.names is None else self.names[constant]
        return name if name.isprintable() else repr(name)

    def show(self, constants: Iterable[int]) -> str:
        """Format a term or an atom.

        Parameters
        ----------
        constants : iterable of int
            The indices of its constants.

        Returns
        -------
        str
            Their names in braces, in order of index.

        Examples
        --------
        >>> Signature(["a", "b"]).show({1, 0})
        '{a, b}'
        """
        return "{" + ", ".join(map(self.format_constant, sorted(constants))) + "}"

    @cached_property
    def _coordinates(self) -> dict[int, tuple[int, int]]:
        """For each constant, the index of its chain and its height on that chain."""
        return {
            constant: (chain_index, height)
            for chain_index, chain in enumerate(self.chains)
            for height, constant in enumerate(chain)
        }

    @cached_property
    def _index_by_name(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.names or ())}

    def _resolve_constant(self, constant: int | str) -> int:
        """Return the index for a name, or any integer as an int for the caller's range check."""
        if not isinstance(constant, str):
            return check_integer("a constant", constant, -(2**63), 2**64)
        if constant not in self._index_by_name:
            raise ValueError(f"unknown constant {constant!r}")
        return self._index_by_name[constant]


def as_signature(
    constants: int | Iterable[str] | Signature, chains: Iterable[Constants] = ()
) -> Signature:
    """Return `constants` if it is a `Signature`, or else construct one from the arguments.

    >>> as_signature(3)
    <Signature of 3 constants on 3 chains>
    """
    if not isinstance(constants, Signature):
        return Signature(constants, chains)
    if check_collection("chains", chains):
        raise ValueError("chains must be empty when constants is a Signature, which has its own")
    return constants


def _check_names(constants: Iterable[str]) -> tuple[str, ...]:
    """Return `constants` as a tuple of distinct strings."""
    names = tuple(check_sequence("the names of the constants", constants))
    for name in names:
        check_instance("a constant's name", name, str)
    if len(set(names)) < len(names):
        [(duplicate, _)] = Counter(names).most_common(1)
        raise ValueError(f"two constants are named {duplicate!r}")
    return names

"""An atomization is a model: a set of atoms, which decides every relation between terms.

The *misses* of (L, R) are the atoms that discriminate it. L ≤ R holds when there are none, and
few misses are evidence that it nearly holds.

>>> model = Atomization(3, [{0, 1}, {0, 2}, {1}, {2}])
>>> misses(model, {0}, {1, 2}), misses(model, {0}, {1}), misses(model, {0, 1}, {2})
(0, 1, 2)
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from os import PathLike
from typing import Self

from aml_ref.algebra import Atom, Duple, discriminates, holds, redundant, respects
from aml_ref.theories.levels import Levels, check_terms
from aml_ref.theories.matching import match_constants
from aml_ref.theories.model_file import read_model, write_model
from aml_ref.theories.signature import Constants, Signature, as_signature
from aml_ref.theories.theory import Theory
from aml_ref.validation import check_collection, check_instance


class Atomization:
    """A model: a set of atoms over a signature.

    It has a length, and iterates as distinct frozensets, sorted by the positions of their
    generators. Without chains, that is by their constants.

    Parameters
    ----------
    constants : int, sequence of str, or Signature
        The number of unnamed constants, the name of each, or a complete signature.
    atoms : iterable of collections of constants, optional
        Each atom's constants, by index or by name. An atom must respect the chains.

    Examples
    --------
    >>> [sorted(atom) for atom in Atomization(3, [{2}, {0, 2}, {0}, {2}])]
    [[0], [0, 2], [2]]
    """

    def __init__(
        self, constants: int | Iterable[str] | Signature, atoms: Iterable[Constants] = ()
    ) -> None:
        self.signature = signature = as_signature(constants)
        self.atoms: Sequence[Atom] = tuple(
            sorted(
                {signature.check_atom(atom) for atom in check_collection("atoms", atoms)},
                key=lambda atom: [signature.place(c) for c in signature.generators(atom)],
            )
        )

    @classmethod
    def from_generators(cls, signature: Signature, generator_lists: Iterable[Constants]) -> Self:
        """Return the model that has, for each list, the union of its constants' principal atoms.

        >>> list(Atomization.from_generators(Signature(3, chains=[[0, 1]]), [[0, 2]]))
        [frozenset({0, 1, 2})]
        """
        generator_lists = check_generator_lists(signature, generator_lists)
        return cls(signature, map(signature.generate_atom, generator_lists))

    def list_generators(self) -> list[list[int]]:
        """Return the generators of each atom. `from_generators` is the inverse."""
        return [self.signature.generators(atom) for atom in self]

    def __len__(self) -> int:
        return len(self.atoms)

    def __iter__(self) -> Iterator[Atom]:
        return iter(self.atoms)

    def __getitem__(self, index: int) -> Atom:
        return self.atoms[index]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Atomization):
            return NotImplemented
        return self.signature == other.signature and list(self) == list(other)

    def __repr__(self) -> str:
        return f"<Atomization of {len(self)} atoms over {self.signature.size} constants>"

    def __or__(self, other: Atomization) -> Self:
        """Return the union, which keeps the positives of both models and the negatives of either.

        >>> len(Atomization(2, [{0}]) | Atomization(2, [{0}, {1}]))
        2
        """
        check_same_constants(self.signature, other, Atomization)
        return type(self)(self.signature, [*self, *other])

    def respecting(self, theory: Theory) -> Self:
        """Select the atoms that discriminate no positive duple of a theory.

        Parameters
        ----------
        theory : Theory
            A theory over the same signature.

        Returns
        -------
        Atomization
            The largest subset in which `theory.positive` holds.

        Examples
        --------
        >>> list(Atomization(2, [{0}, {0, 1}]).respecting(Theory(2, [({0}, {1})])))
        [frozenset({0, 1})]
        """
        check_same_constants(self.signature, theory, Theory)
        atoms = [atom for atom in self if respects(atom, theory.positive)]
        return type(self)(self.signature, atoms)

    def discriminating(self, left: Constants, right: Constants) -> Self:
        """Select the misses of a duple: the atoms that keep `left` ≤ `right` from holding.

        Parameters
        ----------
        left, right : iterable of int or str
            The constants of the two terms.

        Returns
        -------
        Atomization
            The atoms that are below `left` and not below `right`.

        Examples
        --------
        >>> list(Atomization(3, [{0, 1}, {0, 2}, {2}]).discriminating({0}, {1}))
        [frozenset({0, 2})]
        """
        duple = self.signature.check_duple((left, right))
        return type(self)(self.signature, [atom for atom in self if discriminates(atom, duple)])

    def find_undiscriminated(self, theory: Theory) -> list[int]:
        """Return the indices into `[*theory.negative, *theory.soft]` of the duples that hold.

        >>> Atomization(2, [{0}]).find_undiscriminated(Theory(2, [], [({0}, {1}), ({1}, {0})]))
        [1]
        """
        check_same_constants(self.signature, theory, Theory)
        negative = [*theory.negative, *theory.soft]
        return [index for index, duple in enumerate(negative) if holds(self, duple)]

    def satisfies(self, theory: Theory) -> bool:
        """Test whether this is a model of a theory.

        Parameters
        ----------
        theory : Theory
            A theory over the same signature.

        Returns
        -------
        bool
            True if every positive duple holds, and no hard negative one.

        Examples
        --------
        >>> Atomization(2, [{0, 1}, {1}]).satisfies(Theory(2, [({0}, {1})], [({1}, {0})]))
        True
        """
        check_same_constants(self.signature, theory, Theory)
        return all(holds(self, duple) for duple in theory.positive) and not any(
            holds(self, duple) for duple in theory.negative
        )

    def sizes(self) -> list[int]:
        """Count the generators of each atom. Without chains, those are its constants.

        Returns
        -------
        list of int, length n_atoms
            The counts, in the order of the atoms.

        Examples
        --------
        >>> Atomization(Signature(3, chains=[[0, 1]]), [{0, 1}, {0, 1, 2}]).sizes()
        [1, 2]
        """
        return [len(generators) for generators in self.list_generators()]

    def remove_redundant(self) -> Self:
        """Return the model without the atoms that are unions of other atoms.

        Returns
        -------
        Atomization
            A model in which the same duples hold. Those that do not hold may have fewer misses,
            so the predictions of `fewest_misses` can change.

        Examples
        --------
        >>> [sorted(atom) for atom in Atomization(3, [{0}, {1}, {0, 1}, {0, 2}]).remove_redundant()]
        [[0], [0, 2], [1]]
        """
        return type(self)(self.signature, [atom for atom in self if not redundant(atom, self)])

    def is_equivalent(self, other: Atomization) -> bool:
        """Test whether exactly the same duples hold in another model.

        Parameters
        ----------
        other : Atomization
            A model with the same constant names in any order, or as many unnamed constants. Its
            chains may differ.

        Returns
        -------
        bool
            True if every duple holds in both models or in neither.

        Examples
        --------
        >>> model = Atomization(3, [{0}, {1}])
        >>> model.is_equivalent(Atomization(3, [{0}, {1}, {0, 1}]))
        True
        >>> model.is_equivalent(Atomization(3, [{0}, {0, 1}]))
        False
        """
        check_instance("other", other, Atomization)
        own_index = match_constants(self.signature, other.signature)
        own_atoms = set(self.remove_redundant())
        other_atoms = {Atom(own_index[c] for c in atom) for atom in other.remove_redundant()}
        # The duples determine the non-redundant atoms, except one that is below every term.
        universal_atom = Atom(self.signature.order)
        return own_atoms - {universal_atom} == other_atoms - {universal_atom}

    def restrict(self, constants: Constants) -> Self:
        """Return the model that this one induces on some of its constants.

        Parameters
        ----------
        constants : iterable of int or str
            The constants to keep. Order and duplicates do not matter.

        Returns
        -------
        Atomization
            Each atom's non-empty intersection with `constants`. A duple over them holds exactly
            when it holds here. They are reindexed from 0 in their present order, and keep their
            names and their order on each chain.

        Examples
        --------
        >>> model = Atomization(["a", "b", "c"], [["a", "b"], ["b"], ["b", "c"]])
        >>> restricted = model.restrict(["a", "c"])
        >>> [restricted.signature.show(atom) for atom in restricted]
        ['{a}', '{c}']
        """
        selected = sorted(set(self.signature.check_constants("constants", constants)))
        new_index = {constant: index for index, constant in enumerate(selected)}
        atoms = [{new_index[c] for c in atom if c in new_index} for atom in self]
        signature = self.signature.select_constants(selected)
        return type(self)(signature, [atom for atom in atoms if atom])

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model to a JSON file, which `load_model` of either engine reads.

        Parameters
        ----------
        path : str or path-like
            The file to write. An existing file is replaced only by a complete new one.
        """
        write_model(path, self.signature, self.list_generators())


def load_model(path: str | PathLike[str]) -> Atomization:
    """Read a model that `Atomization.save` wrote. No code in the file is executed.

    Parameters
    ----------
    path : str or path-like
        The file to read. Invalid content or a newer format version raises `ValueError`.

    Returns
    -------
    Atomization
        The saved atoms, with their constants' names and chains.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     Atomization(3, [{0, 2}]).save(f"{directory}/model.json")
    ...     list(load_model(f"{directory}/model.json"))
    [frozenset({0, 2})]
    """
    return read_model(path, Atomization.from_generators)


def misses(atomization: Atomization, left: Constants, right: Constants) -> int:
    """Count the atoms that discriminate a duple.

    Parameters
    ----------
    atomization : Atomization
        The model.
    left, right : iterable of int or str
        The constants of the two terms.

    Returns
    -------
    int
        The number of misses, which is 0 exactly when `left` ≤ `right` holds.

    Examples
    --------
    >>> misses(Atomization(2, [{0}, {0, 1}]), {0}, {1})
    1
    """
    [[count]] = miss_counts(atomization, [left], [right])
    return count


def miss_counts(
    atomization: Atomization, lefts: Iterable[Constants], rights: Iterable[Constants] | Levels
) -> list[list[int]]:
    """Count the misses of every duple of a left term and a right term.

    Parameters
    ----------
    atomization : Atomization
        The model.
    lefts : iterable of terms, length n_lefts
        The left terms, such as the classes.
    rights : iterable of terms or Levels, length n_rights
        The right terms, such as the examples.

    Returns
    -------
    list of lists of int, shape (n_rights, n_lefts)
        The number of atoms that discriminate each duple.

    Examples
    --------
    >>> miss_counts(Atomization(3, [{0, 2}, {1}]), lefts=[{0}, {1}], rights=[{2}, {1}])
    [[0, 1], [1, 0]]
    """
    check_instance("atomization", atomization, Atomization)

    def count_misses(duple: Duple) -> int:
        return sum(discriminates(atom, duple) for atom in atomization)

    left_terms = check_terms(atomization.signature, lefts)
    return [
        [count_misses(Duple(left, right)) for left in left_terms]
        for right in check_terms(atomization.signature, rights)
    ]


def size_spectrum(atomization: Atomization) -> dict[int, int]:
    """Count the atoms of each size. Small atoms generalize; very large ones memorize.

    Parameters
    ----------
    atomization : Atomization
        The model.

    Returns
    -------
    dict of int to int
        For each number of generators, in ascending order, the number of atoms.

    Examples
    --------
    >>> size_spectrum(Atomization(3, [{0}, {1}, {0, 1, 2}]))
    {1: 2, 3: 1}
    """
    check_instance("atomization", atomization, Atomization)
    return dict(sorted(Counter(atomization.sizes()).items()))


def check_same_constants(
    signature: Signature, other: Theory | Atomization, expected_type: type[Theory | Atomization]
) -> None:
    """Raise an error unless `other` is an `expected_type` whose signature equals `signature`.

    >>> check_same_constants(Signature(2), Theory(3), Theory)
    Traceback (most recent call last):
    ValueError: theory has other constants, names or chains: 3 constants against 2
    """
    name = expected_type.__name__.lower()
    check_instance(name, other, expected_type)
    if other.signature != signature:
        raise ValueError(
            f"{name} has other constants, names or chains: "
            f"{other.signature.size} constants against {signature.size}"
        )


def check_generator_lists(
    signature: Signature, generator_lists: Iterable[Constants]
) -> list[list[int]]:
    """Validate the generators of each atom, and return them as lists of indices.

    >>> check_generator_lists(Signature(2), [[0], [2]])
    Traceback (most recent call last):
    ValueError: unknown constant 2 in atom 1: there are 2, indexed from 0
    """
    check_instance("signature", signature, Signature)
    return [
        signature.check_constants(f"atom {index}", generators)
        for index, generators in enumerate(check_collection("generator_lists", generator_lists))
    ]

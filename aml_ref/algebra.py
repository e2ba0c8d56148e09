"""Terms, atoms and duples (Martin-Maroto and de Polavieja, arXiv:2102.08050).

Constants are the indices 0, 1, 2, ... A *term* is a non-empty set of constants, and the product
of two terms is their union. An *atom* is a non-empty set of constants too: those it lies below.
Atoms order the terms: L ≤ R holds when every atom below L is also below R.

Python's `<=` on two terms is not that order. It is set inclusion, which implies ≤ in every model
but does not follow from it. To query a model, use `holds`.

>>> rain, sprinkler, wet = 0, 1, 2
>>> atoms = [Atom({rain, wet}), Atom({sprinkler, wet}), Atom({wet})]
>>> holds(atoms, Duple(Term({rain}), Term({wet}))), Term({rain}) <= Term({wet})
(True, False)
>>> holds(atoms, Duple(Term({wet}), Term({rain, sprinkler})))
False
"""

from collections.abc import Iterable
from typing import NamedTuple

Term = frozenset[int]
Atom = frozenset[int]


class Duple(NamedTuple):
    """The relation `left` ≤ `right`. A positive duple must hold; a negative one must not.

    >>> Duple(Term({0}), Term({1, 2})).right
    frozenset({1, 2})
    """

    left: Term
    right: Term


def below(atom: Atom, term: Term) -> bool:
    """Return whether `atom` is below `term`, which is when they share a constant.

    >>> below(Atom({0, 1}), Term({1, 2})), below(Atom({0}), Term({1, 2}))
    (True, False)
    """
    return not atom.isdisjoint(term)


def discriminates(atom: Atom, duple: Duple) -> bool:
    """Return whether `atom` refutes `duple`: it is below the left term and not below the right.

    >>> duple = Duple(Term({0}), Term({1}))
    >>> discriminates(Atom({0, 2}), duple), discriminates(Atom({0, 1}), duple)
    (True, False)
    """
    return below(atom, duple.left) and not below(atom, duple.right)


def holds(atoms: Iterable[Atom], duple: Duple) -> bool:
    """Return whether `duple` holds in the model `atoms`, which is when no atom discriminates it.

    >>> holds([Atom({0, 1}), Atom({1})], Duple(Term({0}), Term({1})))
    True
    """
    return not any(discriminates(atom, duple) for atom in atoms)


def respects(atom: Atom, positive: Iterable[Duple]) -> bool:
    """Return whether `atom` discriminates no duple of `positive`, so can be in a model of them.

    >>> respects(Atom({0}), [Duple(Term({0}), Term({1}))])
    False
    """
    return not any(discriminates(atom, duple) for duple in positive)


def redundant(atom: Atom, atoms: Iterable[Atom]) -> bool:
    """Return whether `atom` is a union of smaller `atoms`, so discriminates nothing they do not.

    >>> atoms = [Atom({0}), Atom({1}), Atom({0, 1}), Atom({0, 2})]
    >>> redundant(Atom({0, 1}), atoms), redundant(Atom({0, 2}), atoms)
    (True, False)
    """
    return atom == Atom().union(*(other for other in atoms if other < atom))

"""The dual: a few closed sets, the *indicators*, that remember why each negative duple can hold.

An atom *fits* an indicator when they are disjoint. The paper's *trace* of an atom is the set of
indicators that it meets (arXiv:1803.05252); we use the complement, the *co-trace*, because then
the co-trace of a product is the intersection of its factors' co-traces.

An indicator S *witnesses* a negative (L, R) when it contains R and not L. Any atom below L that
fits S discriminates that negative, so a model that keeps its co-traces keeps its negatives.

>>> dual = [Indicator({1}), Indicator({2})]
>>> witnesses(dual[0], Duple(Term({0}), Term({1})))
True
>>> [compute_cotrace(Atom(constants), dual) for constants in ({0}, {2}, {0, 2})]
[{0, 1}, {0}, {0}]
"""

from collections.abc import Iterable, Sequence

from aml_ref.algebra import Atom, Duple, Term, below
from aml_ref.draws import Stream
from aml_ref.theories.signature import Signature

Indicator = frozenset[int]
Dual = Sequence[Indicator]


def fits(atom: Atom, indicator: Indicator) -> bool:
    """Return whether `atom` and `indicator` are disjoint.

    >>> fits(Atom({0}), Indicator({1, 2}))
    True
    """
    return atom.isdisjoint(indicator)


def witnesses(indicator: Indicator, duple: Duple) -> bool:
    """Return whether `indicator` contains the right term of `duple` and not its left term.

    >>> witnesses(Indicator({0, 1}), Duple(Term({0}), Term({1})))
    False
    """
    return duple.right <= indicator and not duple.left <= indicator


def compute_cotrace(atom: Atom, dual: Dual) -> set[int]:
    """Return the indices in `dual` of the indicators that `atom` fits.

    >>> compute_cotrace(Atom({0}), [Indicator({0, 1}), Indicator({1})])
    {1}
    """
    return {index for index, indicator in enumerate(dual) if fits(atom, indicator)}


def compute_term_cotrace(term: Term, atoms: Iterable[Atom], dual: Dual) -> set[int]:
    """Return the union of the co-traces of those `atoms` that are below `term`.

    >>> atoms, dual = [Atom({0, 1}), Atom({0, 2})], [Indicator({1}), Indicator({2})]
    >>> compute_term_cotrace(Term({0}), atoms, dual)
    {0, 1}
    """
    return {index for atom in atoms if below(atom, term) for index in compute_cotrace(atom, dual)}


def pinning_terms(
    signature: Signature, union: Sequence[Atom], skip: int, stream: Stream
) -> list[Indicator]:
    """Return the complements of every (`skip` + 1)-th atom of `union`, from a random start.

    The complement of an atom is closed, and witnesses exactly the negatives that the atom
    discriminates. As an indicator, it makes the batch grow an atom inside the earlier one.

    >>> from aml_ref.draws import Work
    >>> pinning_terms(Signature(3), [Atom({0, 1})], 0, Stream(0, Work.DUAL, 0))
    [frozenset({2})]
    """
    constants = frozenset(signature.order)
    return [constants - atom for atom in union[stream.draw_index(skip + 1) :: skip + 1]]

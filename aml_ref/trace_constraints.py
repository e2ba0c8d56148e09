"""The trace constraints: what the master needs before it can be crossed.

For each positive (L, R), the co-trace of L must lie in that of R, so that crossing always finds
a partner. For each negative it must not, so that some atom discriminates it. Adding principal
atoms achieves both, in one of two forms.

>>> signature, negative = Signature(3), [Duple(Term({0}), Term({1, 2}))]
>>> fresh(signature, [])
[frozenset({0}), frozenset({1}), frozenset({2})]
>>> from aml_ref.draws import Work
>>> minimal(signature, [], [], negative, [Indicator({1, 2})], Stream(0, Work.CONSTRAIN, 0))
[frozenset({0})]
"""

from collections.abc import Sequence

from aml_ref.algebra import Atom, Duple, Term, below
from aml_ref.draws import Stream
from aml_ref.dual import Dual, Indicator, compute_term_cotrace, fits, witnesses
from aml_ref.theories.signature import Signature


def fresh(signature: Signature, master: Sequence[Atom]) -> list[Atom]:
    """Return every principal atom, followed by the other atoms of `master`.

    The co-trace of a term is then all the indicators that do not contain it.

    >>> fresh(Signature(2), [Atom({0, 1})])
    [frozenset({0}), frozenset({1}), frozenset({0, 1})]
    """
    return list(dict.fromkeys([*signature.principal_atoms, *master]))


def minimal(
    signature: Signature,
    master: Sequence[Atom],
    positive: Sequence[Duple],
    negative: Sequence[Duple],
    dual: Dual,
    stream: Stream,
) -> list[Atom]:
    """Return `master` with a random principal atom added wherever a constraint fails.

    The atoms are in the order that `fresh` gives them.

    >>> from aml_ref.draws import Work
    >>> positive, negative = [Duple(Term({0}), Term({1}))], [Duple(Term({0}), Term({2}))]
    >>> dual = [Indicator({2})]
    >>> minimal(Signature(3), [], positive, negative, dual, Stream(0, Work.CONSTRAIN, 0))
    [frozenset({0}), frozenset({1})]
    """
    atoms = list(master)

    def add_principal_atom(term: Term, indicator: Indicator) -> None:
        """Put `indicator` in the co-trace of `term`."""
        candidates = [a for a in signature.principal_atoms if below(a, term) and fits(a, indicator)]
        atoms.append(stream.choose_item(candidates))

    def find_lacking(duple: Duple) -> list[int]:
        """Return the indices of the indicators in co(L) and not in co(R)."""
        left, right = (compute_term_cotrace(term, atoms, dual) for term in duple)
        return sorted(left - right)

    # A witness is never in the co-trace of R, so once it is in that of L the constraint stays met.
    for duple in negative:
        witness_indices = [i for i, indicator in enumerate(dual) if witnesses(indicator, duple)]
        if compute_term_cotrace(duple.left, atoms, dual).isdisjoint(witness_indices):
            add_principal_atom(duple.left, dual[stream.choose_item(witness_indices)])

    # An atom added for one positive can break another.
    while any(map(find_lacking, positive)):
        for duple in positive:
            while lacking := find_lacking(duple):
                add_principal_atom(duple.right, dual[stream.choose_item(lacking)])

    return [atom for atom in fresh(signature, master) if atom in atoms]

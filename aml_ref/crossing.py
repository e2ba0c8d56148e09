"""Sparse crossing of one duple, and simplification (arXiv:1803.05252).

Full crossing multiplies each discriminating atom by every atom below R. Sparse crossing keeps
just enough of those products to leave each constant's co-trace, and so each negative, intact.

Below, 0 ≤ {1, 2} is enforced. The only indicator holds 2, so the product {0, 2} is not needed.

>>> from aml_ref.algebra import Term
>>> from aml_ref.draws import Work
>>> master, dual = [Atom({0}), Atom({1}), Atom({2})], [frozenset({2})]
>>> cross(Signature(3), master, Duple(Term({0}), Term({1, 2})), dual, Stream(0, Work.CROSS, 0))
[frozenset({1}), frozenset({2}), frozenset({0, 1})]
"""

from collections.abc import Sequence

from aml_ref.algebra import Atom, Duple, below, discriminates
from aml_ref.draws import Stream
from aml_ref.dual import Dual, compute_cotrace, fits
from aml_ref.theories.signature import Signature


def cross(
    signature: Signature, master: Sequence[Atom], duple: Duple, dual: Dual, stream: Stream
) -> list[Atom]:
    """Return `master` with each atom that discriminates `duple` replaced by some of its products.

    The products of an atom together have its co-trace in `dual`. Two of them may be equal, until
    simplification drops the repeat. The result does not depend on `signature`.

    >>> from aml_ref.algebra import Term
    >>> from aml_ref.draws import Work
    >>> master, dual = [Atom({0}), Atom({1}), Atom({2})], [frozenset({1}), frozenset({2})]
    >>> duple = Duple(Term({0}), Term({1, 2}))
    >>> sorted(map(sorted, cross(Signature(3), master, duple, dual, Stream(0, Work.CROSS, 0))))
    [[0, 1], [0, 2], [1], [2]]
    """
    partners = [atom for atom in master if below(atom, duple.right)]
    unchanged, products = [], []
    for atom in master:
        if not discriminates(atom, duple):
            unchanged.append(atom)
            continue
        uncovered = compute_cotrace(atom, dual)
        while uncovered:
            indicator = dual[stream.choose_item(sorted(uncovered))]
            # The trace constraints guarantee a partner. Every one is equally likely.
            partner = stream.choose_item([other for other in partners if fits(other, indicator)])
            product = atom | partner
            if product != partner:
                products.append(product)
            uncovered -= compute_cotrace(product, dual)
    return unchanged + products


def simplify(
    signature: Signature, master: Sequence[Atom], dual: Dual, stream: Stream
) -> list[Atom]:
    """Return a random part of `master` in which each constant has the same co-trace in `dual`.

    Principal atoms get no priority. Here one product can stand for both of them:

    >>> from aml_ref.draws import Work
    >>> master, dual = [Atom({0}), Atom({1}), Atom({0, 1})], [frozenset({2})]
    >>> simplify(Signature(3), master, dual, Stream(0, Work.CROSS, 3))
    [frozenset({0, 1})]
    """
    # Atoms are identified by their index in `master`, which may hold one twice.
    cotraces = [compute_cotrace(atom, dual) for atom in master]
    holders: dict[int, list[int]] = {c: [] for c in signature.order}
    for i, atom in enumerate(master):
        for c in atom:
            holders[c].append(i)
    traced_constants = [c for c in signature.order if any(cotraces[i] for i in holders[c])]
    kept: set[int] = set()
    for constant in stream.shuffle_items(traced_constants):
        uncovered = {s for i in holders[constant] for s in cotraces[i]}
        uncovered -= {s for i in holders[constant] if i in kept for s in cotraces[i]}
        while uncovered:
            indicator = dual[stream.choose_item(sorted(uncovered))]
            candidates = [i for i in holders[constant] if fits(master[i], indicator)]
            holder = stream.choose_item(candidates)
            kept.add(holder)
            uncovered -= cotraces[holder]
    return [master[i] for i in sorted(kept)]

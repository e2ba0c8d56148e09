"""Closure: every constant that the positive duples force to lie below a term.

Read a positive duple (L, R) as the rule "R implies L". A set is *closed* when no rule and no chain
adds to it. L ≤ R follows from the positives exactly when L lies in the closure of R, so a negative
duple (L, R) can be satisfied exactly when it does not.

>>> rules = [Duple(Term({1}), Term({0})), Duple(Term({3}), Term({1, 2}))]
>>> sorted(closure(Signature(4), rules, Term({0})))
[0, 1]
>>> sorted(closure(Signature(4), rules, Term({0, 2})))
[0, 1, 2, 3]
"""

from collections.abc import Sequence

from aml_ref.algebra import Duple, Term
from aml_ref.theories.signature import Signature


def closure(signature: Signature, positive: Sequence[Duple], term: Term) -> frozenset[int]:
    """Return the smallest superset of `term` that is closed under `positive` and the chains.

    >>> sorted(closure(Signature(3, chains=[[0, 1]]), [Duple(Term({1}), Term({2}))], Term({2})))
    [0, 1, 2]
    """
    closed = signature.compute_down_set(term)
    while implied := {c for left, right in positive if right <= closed for c in left - closed}:
        closed |= signature.compute_down_set(implied)
    return closed


def contradicted(
    signature: Signature, positive: Sequence[Duple], negative: Sequence[Duple]
) -> list[Duple]:
    """Return the duples of `negative` that `positive` forces to hold. A consistent theory has none.

    >>> positive = [Duple(Term({0}), Term({1})), Duple(Term({1}), Term({2}))]
    >>> contradicted(Signature(3), positive, [Duple(Term({0}), Term({2}))])
    [Duple(left=frozenset({0}), right=frozenset({2}))]
    """
    right_terms = {duple.right for duple in negative}
    closures = {term: closure(signature, positive, term) for term in right_terms}
    return [duple for duple in negative if duple.left <= closures[duple.right]]

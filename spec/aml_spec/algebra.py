"""Invariants 1 to 4: the algebra."""

from collections.abc import Callable

from aml_spec.definitions import State, compute_reach, find_witnessed, is_closed
from aml_spec.logic import Boolean, Set, filter_set, for_all, is_empty, is_subset, logical_not
from aml_spec.violation import Claim, Clauses, register_check


@register_check(1)
def semilattice_laws(terms: Set, leq: Callable[[Set, Set], Boolean]) -> Clauses:
    """Check that `leq` is a preorder on `terms`, with the product as least upper bound."""

    def for_all_triples(law: Callable[[Set, Set, Set], Boolean]) -> Boolean:
        return for_all(
            terms, lambda x: for_all(terms, lambda y: for_all(terms, lambda z: law(x, y, z)))
        )

    yield for_all(terms, lambda x: leq(x, x)), "{} is not below itself"
    is_transitive = for_all_triples(lambda x, y, z: logical_not(leq(x, y) & leq(y, z)) | leq(x, z))
    yield is_transitive, "≤ is not transitive on {}, {} and {}"
    is_join = for_all_triples(lambda x, y, z: leq(x | y, z) == (leq(x, z) & leq(y, z)))
    yield is_join, "the product of {} and {} is not their join, compared with {}"


def select_closed_complements(state: State, atoms: Set) -> Set:
    """Return the atoms whose complement is closed."""
    return filter_set(atoms, lambda atom: is_closed(state, state.signature.constants - atom))


@register_check(2)
def closed_complements(state: State, atoms: Set, respecting: Set) -> Clauses:
    """Check that `respecting` holds exactly those of `atoms` whose complement is closed."""
    expected = select_closed_complements(state, atoms)
    yield is_subset(expected, respecting), "atom {} was wrongly dropped"
    yield is_subset(respecting, expected), "atom {} was wrongly kept"


@register_check(3)
def consistency(state: State, rejected: Set) -> Clauses:
    """Check that `rejected` holds exactly the negatives that no closed set witnesses."""
    satisfiable = find_witnessed(state, state.closures)
    are_closed = for_all(state.closures, lambda closure: is_closed(state, closure))
    yield are_closed, "the closure {} is not closed"
    yield is_subset(state.negative - rejected, satisfiable), "the negative {} was accepted"
    yield is_empty(rejected & satisfiable), "the negative {} was rejected"


def check_consistent(state: State) -> list[Claim]:
    """Check that a closed set witnesses every negative."""
    return consistency(state, rejected=state.negative - state.negative)


@register_check(4)
def separation(state: State, atoms: Set, sets: Set) -> Clauses:
    """Check that `atoms` separate each of `sets` (definition 9)."""
    constants = state.signature.constants
    are_separated = for_all(
        sets, lambda members: is_subset(constants - members, compute_reach(atoms, members))
    )
    yield are_separated, "no atom that fits {} contains {}"

"""The numbered definitions of the specification, written with the operations of `logic`."""

import functools
from typing import Any, NamedTuple

from aml_spec.logic import (
    Boolean,
    Set,
    filter_set,
    for_all,
    for_some,
    has_intersection,
    is_empty,
    is_equal,
    is_subset,
    logical_not,
    make_singleton,
    map_set,
    select_disjoint,
    select_subsets,
    union_all,
)


class State(NamedTuple):
    """The variables of a transition system. Each system uses some of them."""

    phase: int
    signature: Any
    """An object with `constants`, `principal_atoms` and `close_upward(constants)`."""
    positive: Set
    negative: Set
    closures: Set
    """Closed sets that witness the negatives."""
    master: Set = frozenset()
    union: Set = frozenset()
    previous_union: Set = frozenset()
    """The union before this batch."""
    dual: Set = frozenset()
    pending: Set = frozenset()
    """The positives that have been neither crossed nor skipped."""
    duple: Any = None
    """The duple of the latest step."""


def discriminates(atom: Set, duple: Any) -> Boolean:
    """Return whether `atom` is below the left term and not below the right (definition 3)."""
    left, right = duple
    return has_intersection(atom, left) & logical_not(has_intersection(atom, right))


def find_discriminated(duples: Set, atoms: Set) -> Set:
    """Return the duples that do not hold in the model `atoms` (definition 3)."""
    if hasattr(duples, "find_discriminated"):  # A `DupleSet` has an index for this.
        return duples.find_discriminated(atoms)
    return filter_set(
        duples, lambda duple: for_some(atoms, lambda atom: discriminates(atom, duple))
    )


def select_discriminating(atoms: Set, duple: Any) -> Set:
    """Return the atoms that discriminate `duple`, which a crossing replaces (definition 7)."""
    return filter_set(atoms, lambda atom: discriminates(atom, duple))


def respects(atom: Set, duples: Set) -> Boolean:
    """Return whether `atom` discriminates none of `duples` (definition 4)."""
    return is_empty(find_discriminated(duples, make_singleton(atom)))


def is_witness(members: Set, duple: Any) -> Boolean:
    """Return whether `members` contains the right term and not the left (definition 8)."""
    left, right = duple
    return is_subset(right, members) & logical_not(is_subset(left, members))


def is_closed(state: State, members: Set) -> Boolean:
    """Return whether `members` is closed under the positives and the chains (definition 5)."""
    complement = state.signature.constants - members
    respects_chains = is_subset(state.signature.close_upward(complement), complement)
    return _witnesses_none(members, state.positive) & respects_chains


# Each phase of a batch asks this of the same indicators and union atoms.
@functools.lru_cache(maxsize=256)
def _witnesses_none(members: Set, duples: Set) -> Boolean:
    """Return whether `members` is a witness of none of `duples`."""
    return logical_not(for_some(duples, lambda duple: is_witness(members, duple)))


def compute_complements(state: State, sets: Set) -> Set:
    """Return the complement of each set: an atom's pinning term, or an indicator's largest atom."""
    return map_set(sets, lambda members: state.signature.constants - members)


def find_witnessed(state: State, indicators: Set) -> Set:
    """Return the negatives that one of `indicators` witnesses (definition 8)."""
    # A set witnesses a duple exactly when its complement discriminates it.
    return find_discriminated(state.negative, compute_complements(state, indicators))


def select_below(atoms: Set, term: Set) -> Set:
    """Return the atoms that are below `term` (definition 2)."""
    return filter_set(atoms, lambda atom: has_intersection(atom, term))


def select_fitting(atoms: Set, indicator: Set) -> Set:
    """Return the atoms that fit `indicator` (definition 8)."""
    return select_disjoint(atoms, indicator)


def compute_cotrace(state: State, atom: Set) -> Set:
    """Return the indicators of `state.dual` that `atom` fits (definition 8)."""
    return select_disjoint(state.dual, atom)


def compute_reach(atoms: Set, indicator: Set) -> Set:
    """Return the constants that have `indicator` in their co-trace (definition 9)."""
    return union_all(select_fitting(atoms, indicator))


def is_redundant(atom: Set, atoms: Set) -> Boolean:
    """Return whether `atom` is a union of other members of `atoms` (definition 7)."""
    proper_subsets = filter_set(
        select_subsets(atoms, atom), lambda other: logical_not(is_subset(atom, other))
    )
    return is_subset(atom, union_all(proper_subsets))


def are_products(products: Set, atoms: Set, partners: Set) -> Boolean:
    """Return whether each of `products` is the union of one of `atoms` and one of `partners`."""

    def is_product(product: Set) -> Boolean:
        factors = select_subsets(partners, product)
        return for_some(
            select_subsets(atoms, product),
            lambda atom: for_some(factors, lambda partner: is_equal(atom | partner, product)),
        )

    return for_all(products, is_product)

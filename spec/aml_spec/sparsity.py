"""Invariants 23 to 26: a batch keeps no more than the method does, and uses its pinning terms.

The invariants before these allow full crossing. These hold for any order and any random draws.
"""

import math
from collections import defaultdict
from collections.abc import Sequence

from aml_spec.concrete import Atom, Duple
from aml_spec.definitions import (
    State,
    compute_complements,
    compute_cotrace,
    discriminates,
    find_witnessed,
    select_below,
)
from aml_spec.logic import Set, is_greedy_cover, make_singleton, select_subsets
from aml_spec.violation import Clauses, register_check


@register_check(23)
def sparse_dual(state: State, dual: Set) -> Clauses:
    """Check that, in some order, each indicator witnesses a negative that no earlier one does."""
    is_sparse = is_greedy_cover(
        dual, lambda indicator: find_witnessed(state, make_singleton(indicator))
    )
    yield is_sparse, "indicator {} witnesses no negative that the others do not"


@register_check(24)
def sparse_products(state: State, products: Set) -> Clauses:
    """Check that, in some order, each product of one atom fits an indicator that is still open."""
    is_sparse = is_greedy_cover(products, lambda product: compute_cotrace(state, product))
    yield is_sparse, "product {} fits no indicator that the atom's other products do not"


def group_products(
    old_master: Sequence[Atom], duple: Duple, new_master: Sequence[Atom]
) -> list[frozenset[Atom]]:
    """Return the atoms that crossing `duple` added, grouped by the atom that they replace.

    An engine does not report that atom. A product that can come from several entries of
    `old_master`, equal ones included, is a group of its own.
    """
    _, right = duple
    replaced = [atom for atom in old_master if discriminates(atom, duple)]
    partners = select_below(frozenset(old_master), right)
    groups, ambiguous = defaultdict(set), []
    for product in set(new_master).difference(old_master):
        factors = select_subsets(partners, product)
        origins = [
            atom
            for atom in filter(product.issuperset, replaced)
            if any(atom | partner == product for partner in factors)
        ]
        if len(origins) == 1:
            groups[origins[0]].add(product)
        else:
            ambiguous.append({product})
    return [frozenset(group) for group in [*groups.values(), *ambiguous]]


@register_check(25)
def sparse_master(state: State, master: Set) -> Clauses:
    """Check that, in some order, each atom adds an indicator to the co-trace of a constant."""
    is_sparse = is_greedy_cover(
        master, lambda atom: compute_cotrace(state, atom), per_constant=True
    )
    yield is_sparse, "atom {} adds nothing to the co-traces that the others give"


@register_check(26)
def pinning_terms(state: State, skip: int) -> Clauses:
    """Check that the candidates in `state.dual` pin one union atom in `skip` + 1."""
    pins = compute_complements(state, state.union)
    expected_count = len(pins) / (skip + 1)
    # A pinning term that equals a closure is a candidate whether or not it was drawn.
    max_count, min_count = len(state.dual & pins), len(state.dual - state.closures)
    if max_count < math.floor(expected_count) or min_count > math.ceil(expected_count):
        yield f"{max_count} of {len(pins)} pinning terms are candidates, not 1 in {skip + 1}"


@register_check(26)
def pinning_counter(state: State, closure_share: float, old_skip: int, new_skip: int) -> Clauses:
    """Check that f rises by 1 exactly when under `closure_share` of the indicators are closures."""
    closure_count = len(state.dual & state.closures)
    expected = old_skip + 1 if closure_count < closure_share * len(state.dual) else old_skip
    if new_skip != expected:
        yield (
            f"skip is {new_skip}, not {expected}, when {closure_count} of {len(state.dual)} "
            f"indicators are closures and closure_share is {closure_share}"
        )

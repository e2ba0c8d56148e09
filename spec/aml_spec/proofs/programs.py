"""The program of each step: the loops and random draws of `aml_ref`, with their loop invariants.

Z3 shows that, whatever is drawn, each draw has a candidate, each loop terminates, and the result is
a transition. `docs/background/verification.md` lists where these programs differ from the code.
"""

from collections.abc import Callable
from typing import Any

from aml_spec import covering, sparse, sparsity
from aml_spec.definitions import (
    State,
    are_products,
    compute_complements,
    compute_cotrace,
    compute_reach,
    discriminates,
    find_discriminated,
    is_redundant,
    is_witness,
    respects,
    select_below,
    select_discriminating,
    select_fitting,
)
from aml_spec.logic import (
    Boolean,
    Set,
    filter_set,
    for_all,
    for_some,
    has_intersection,
    has_member,
    is_empty,
    is_nonempty,
    is_subset,
    logical_not,
    make_singleton,
    map_set,
    select_subsets,
    union_all,
)
from aml_spec.proofs.induction import Program, Proof
from aml_spec.violation import Claim

Fields = dict[str, Any]


def _make_empty(like: Set) -> Set:
    """Return the empty set of the same sort as `like`, in the same interpretation."""
    return like - like


def compute_closure(state: State, proof: Proof, term: Set) -> Set:
    """Return cl(`term`) as `closure.closure` does. It is inside each closed superset in `state`."""
    constants, close_upward = state.signature.constants, state.signature.close_upward
    supersets = filter_set(state.closures, lambda closed: is_subset(term, closed))

    def close_downward(members: Set) -> Set:
        return filter_set(
            constants,
            lambda constant: has_intersection(close_upward(make_singleton(constant)), members),
        )

    def check_loop(members: Set) -> list[Claim]:
        is_complete = is_subset(term, members) & is_subset(close_downward(members), members)
        is_smallest = for_all(supersets, lambda closed: is_subset(members, closed))
        return [
            Claim(is_complete, "the closure lacks a constant"),
            Claim(is_smallest, "the closure is not the smallest"),
        ]

    def add_left_term(members: Set, duple: Any) -> Set:
        left, _ = duple
        return members | close_downward(left)

    return proof.run_loop(
        close_downward(term),
        get_pending=lambda members: filter_set(
            state.positive, lambda duple: is_witness(members, duple)
        ),
        body=add_left_term,
        invariant=check_loop,
        variant=lambda members: constants - members,
    )


def select_cover(
    state: State,
    proof: Proof,
    candidates: Set,
    covers: Callable[[Set, Any], Boolean],
    extra_invariant: Callable[[Set], list[Claim]] = lambda selected: [],
) -> Set:
    """Return a random candidate for each negative not yet covered, as `reduction.select` does."""

    def find_covered(sets: Set) -> Set:
        return filter_set(
            state.negative, lambda duple: for_some(sets, lambda member: covers(member, duple))
        )

    def add_candidate(selected: Set, duple: Any) -> Set:
        eligible = filter_set(candidates, lambda candidate: covers(candidate, duple))
        return selected | make_singleton(proof.draw_member(eligible))

    useful = filter_set(
        candidates,
        lambda candidate: for_some(state.negative, lambda duple: covers(candidate, duple)),
    )
    return proof.run_loop(
        _make_empty(candidates),
        get_pending=lambda selected: find_covered(candidates) - find_covered(selected),
        body=add_candidate,
        invariant=lambda selected: [
            Claim(is_subset(selected, useful), "a selected set covers no negative"),
            *extra_invariant(selected),
        ],
    )


def filter_union(state: State, proof: Proof) -> Fields:
    """Run step 2: keep the union atoms that respect the positives."""
    return {"union": filter_set(state.previous_union, lambda atom: respects(atom, state.positive))}


def gather_candidates(state: State, proof: Proof) -> Fields:
    """Run step 3: take the closures, and the pinning terms of any part of the union."""
    return {"dual": state.closures | compute_complements(state, proof.draw_subset(state.union))}


def reduce_indicators(state: State, proof: Proof) -> Fields:
    """Run step 4 as `reduction.reduce_indicators` does, on pairs of a dual and its selection."""

    def check_sparsity(dual: Set) -> list[Claim]:
        return sparsity.sparse_dual(state, dual)

    def pair_with_selection(dual: Set) -> tuple[Set, Set]:
        return dual, select_cover(state, proof, dual, is_witness, check_sparsity)

    def check_loop(pair: tuple[Set, Set]) -> list[Claim]:
        dual, selection = pair
        return [
            *sparse.reduce(state, state._replace(dual=dual)),
            *sparse.reduce(state._replace(dual=dual), state._replace(dual=selection)),
            *check_sparsity(selection),
        ]

    dual, _ = proof.run_loop(
        pair_with_selection(state.dual),
        get_pending=lambda pair: pair[0] - pair[1],
        body=lambda pair, _: pair_with_selection(pair[1]),
        invariant=check_loop,
        variant=lambda pair: pair[0],
    )
    proof.require_claims("sparsity", check_sparsity(dual))
    return {"dual": dual}


def constrain_fresh(state: State, proof: Proof) -> Fields:
    """Run step 5 as `trace_constraints.fresh` does."""
    return {"master": state.master | state.signature.principal_atoms}


def constrain_minimal(state: State, proof: Proof) -> Fields:
    """Run step 5 as `trace_constraints.minimal` does: first the negatives, then the positives."""
    signature = state.signature

    def add_principal_atom(master: Set, term: Set, indicators: Set) -> Set:
        indicator = proof.draw_member(indicators)
        eligible = select_fitting(select_below(signature.principal_atoms, term), indicator)
        return master | make_singleton(proof.draw_member(eligible))

    def find_witnesses(duple: Any) -> Set:
        return filter_set(state.dual, lambda indicator: is_witness(indicator, duple))

    def lacks_witness(master: Set, duple: Any) -> Boolean:
        left, _ = duple
        return for_all(
            find_witnesses(duple),
            lambda indicator: logical_not(has_intersection(compute_reach(master, indicator), left)),
        )

    def find_unmatched(master: Set, duple: Any) -> Set:
        """Return the indicators in co(L) and not in co(R)."""
        return filter_set(
            state.dual, lambda indicator: discriminates(compute_reach(master, indicator), duple)
        )

    def constrain_negative(master: Set, duple: Any) -> Set:
        left, _ = duple
        return add_principal_atom(master, left, find_witnesses(duple))

    def constrain_positive(master: Set, duple: Any) -> Set:
        _, right = duple
        return add_principal_atom(master, right, find_unmatched(master, duple))

    def check_growth(old: Set, new: Set) -> list[Claim]:
        is_valid = is_subset(old, new) & is_subset(new, old | signature.principal_atoms)
        return [Claim(is_valid, "an atom is removed, or a new one is not principal")]

    def find_absent_constants(master: Set) -> Set:
        """Return the constants whose principal atom is not in `master`."""
        return filter_set(
            signature.constants,
            lambda constant: logical_not(
                has_member(master, signature.close_upward(make_singleton(constant)))
            ),
        )

    after_negatives = proof.run_loop(
        state.master,
        get_pending=lambda master: filter_set(
            state.negative, lambda duple: lacks_witness(master, duple)
        ),
        body=constrain_negative,
        invariant=lambda master: check_growth(state.master, master),
    )
    master = proof.run_loop(
        after_negatives,
        get_pending=lambda master: filter_set(
            state.positive, lambda duple: is_nonempty(find_unmatched(master, duple))
        ),
        body=constrain_positive,
        invariant=lambda master: check_growth(after_negatives, master),
        variant=find_absent_constants,
    )
    return {"master": master}


def skip_duple(state: State, proof: Proof) -> Fields:
    """Run step 6 for a pending positive that already holds."""
    duple = proof.draw_member(state.pending - sparse.find_violated(state))
    return {"pending": state.pending - make_singleton(duple)}


def cross(state: State, proof: Proof) -> Fields:
    """Run step 6 for a positive that does not hold, as `crossing.cross` does."""
    duple = proof.draw_member(sparse.find_violated(state))
    _, right = duple
    replaced = select_discriminating(state.master, duple)
    partners = select_below(state.master, right)

    def find_uncovered(atom: Set, products: Set) -> Set:
        """Return the indicators in co(`atom`) that no product which contains `atom` fits."""
        supersets = filter_set(products, lambda product: is_subset(atom, product))
        return filter_set(
            compute_cotrace(state, atom),
            lambda indicator: is_empty(select_fitting(supersets, indicator)),
        )

    def check_products(products: Set, atoms: Set) -> list[Claim]:
        return [Claim(are_products(products, atoms, partners), "an atom is not a product")]

    def cross_atom(atom: Set) -> Set:
        def add_product(products: Set, indicator: Set) -> Set:
            partner = proof.draw_member(select_fitting(partners, indicator))
            return products | make_singleton(atom | partner)

        products = proof.run_loop(
            _make_empty(replaced),
            get_pending=lambda products: find_uncovered(atom, products),
            body=add_product,
            invariant=lambda products: [
                *check_products(products, make_singleton(atom)),
                *sparsity.sparse_products(state, products),
            ],
        )
        proof.require_claims("sparsity", sparsity.sparse_products(state, products))
        return products

    def replace_atom(pair: tuple[Set, Set], atom: Set) -> tuple[Set, Set]:
        remaining, products = pair
        return remaining - make_singleton(atom), products | cross_atom(atom)

    def check_loop(pair: tuple[Set, Set]) -> list[Claim]:
        remaining, products = pair
        are_covered = for_all(
            replaced - remaining, lambda atom: is_empty(find_uncovered(atom, products))
        )
        return [
            Claim(is_subset(remaining, replaced), "a remaining atom does not discriminate"),
            Claim(are_covered, "the co-trace of a replaced atom is not covered"),
            *check_products(products, replaced),
        ]

    _, products = proof.run_loop(
        (replaced, _make_empty(replaced)),
        get_pending=lambda pair: pair[0],
        body=replace_atom,
        invariant=check_loop,
    )
    return _replace_atoms(state, duple, products)


def _replace_atoms(state: State, duple: Any, products: Set) -> Fields:
    """Return the fields after `products` have replaced the atoms that discriminate `duple`."""
    return {
        "duple": duple,
        "pending": state.pending - make_singleton(duple),
        "master": (state.master - select_discriminating(state.master, duple)) | products,
    }


def simplify(state: State, proof: Proof) -> Fields:
    """Run step 7 as `crossing.simplify` does: from no atoms, with the constants in any order."""

    def find_uncovered(constant: Any, selected: Set) -> Set:
        """Return the indicators of co(`constant`) that the `selected` atoms do not give it."""
        return filter_set(
            state.dual,
            lambda indicator: has_member(
                compute_reach(state.master, indicator) - compute_reach(selected, indicator),
                constant,
            ),
        )

    def check_loop(initial: Set, selected: Set) -> list[Claim]:
        is_between = is_subset(initial, selected) & is_subset(selected, state.master)
        return [
            Claim(is_between, "an atom is lost or new"),
            *sparsity.sparse_master(state, selected),
        ]

    def cover_constant(initial: Set, constant: Any) -> Set:
        atoms_below = select_below(state.master, make_singleton(constant))
        return proof.run_loop(
            initial,
            get_pending=lambda selected: find_uncovered(constant, selected),
            body=lambda selected, indicator: (
                selected | make_singleton(proof.draw_member(select_fitting(atoms_below, indicator)))
            ),
            invariant=lambda selected: check_loop(initial, selected),
        )

    no_atoms = _make_empty(state.master)
    master = proof.run_loop(
        no_atoms,
        get_pending=lambda selected: filter_set(
            state.signature.constants,
            lambda constant: is_nonempty(find_uncovered(constant, selected)),
        ),
        body=cover_constant,
        invariant=lambda selected: check_loop(no_atoms, selected),
    )
    proof.require_claims("sparsity", sparsity.sparse_master(state, master))
    return {"master": master}


def update_union(state: State, proof: Proof) -> Fields:
    """Run step 8, or end a covering round: add the master to the union."""
    return {"union": state.union | state.master}


def grow_atom(state: State, proof: Proof) -> Fields:
    """Add an atom as `covering.grow` and `covering.prune` do, with any partner for the best."""
    target = proof.draw_member(covering.find_undiscriminated(state))
    target_left, target_right = target
    indicator = compute_closure(state, proof, target_right)
    eligible = select_fitting(state.signature.principal_atoms, indicator)
    first_part = make_singleton(proof.draw_member(select_below(eligible, target_left)))

    def find_violated(parts: Set) -> Set:
        return find_discriminated(state.positive, make_singleton(union_all(parts)))

    def check_parts(parts: Set) -> list[Claim]:
        is_between = is_subset(first_part, parts) & is_subset(parts, eligible)
        return [Claim(is_between, "the first part is lost, or a part does not fit")]

    def add_part(parts: Set, duple: Any) -> Set:
        _, right = duple
        return parts | make_singleton(proof.draw_member(select_below(eligible, right)))

    def prune_part(pair: tuple[Set, Set], part: Set) -> tuple[Set, Set]:
        untried, parts = pair
        candidate = make_singleton(part)
        removed = filter_set(candidate, lambda _: is_empty(find_violated(parts - candidate)))
        return untried - candidate, parts - removed

    def check_pruning(pair: tuple[Set, Set]) -> list[Claim]:
        untried, parts = pair
        is_safe = is_empty(find_violated(parts)) & is_empty(untried & first_part)
        return [*check_parts(parts), Claim(is_safe, "pruning invalidates the atom")]

    all_parts = proof.run_loop(
        first_part,
        get_pending=find_violated,
        body=add_part,
        invariant=check_parts,
        variant=lambda parts: state.signature.constants - union_all(parts),
    )
    _, needed_parts = proof.run_loop(
        (all_parts - first_part, all_parts),
        get_pending=lambda pair: pair[0],
        body=prune_part,
        invariant=check_pruning,
    )
    return {"duple": target, "master": state.master | make_singleton(union_all(needed_parts))}


def full_cross(state: State, proof: Proof) -> Fields:
    """Cross a pending positive as `full_crossing.full_cross` does."""
    duple = proof.draw_member(state.pending)
    _, right = duple
    replaced = select_discriminating(state.master, duple)
    partners = select_below(state.master, right)

    def multiply_atom(atom: Set) -> Set:
        return map_set(partners, lambda partner: atom | partner)

    products = proof.run_loop(
        _make_empty(replaced),
        get_pending=lambda products: filter_set(
            replaced, lambda atom: logical_not(is_subset(multiply_atom(atom), products))
        ),
        body=lambda products, atom: products | multiply_atom(atom),
        invariant=lambda products: [
            Claim(are_products(products, replaced, partners), "an atom is not a product")
        ],
    )
    return _replace_atoms(state, duple, products)


def drop(state: State, proof: Proof) -> Fields:
    """Remove redundant atoms one at a time. `full_crossing.freest_model` removes them at once."""

    def check_loop(master: Set) -> list[Claim]:
        are_generated = for_all(
            state.master, lambda atom: is_subset(atom, union_all(select_subsets(master, atom)))
        )
        return [
            Claim(is_subset(master, state.master), "an atom is new"),
            Claim(are_generated, "an atom is lost"),
        ]

    master = proof.run_loop(
        state.master,
        get_pending=lambda master: filter_set(master, lambda atom: is_redundant(atom, master)),
        body=lambda master, atom: master - make_singleton(atom),
        invariant=check_loop,
    )
    return {"master": master}


SPARSE_CROSSING: dict[str, Program | None] = {
    "accept": None,
    "test": filter_union,
    "gather": gather_candidates,
    "reduce": reduce_indicators,
    "fresh": constrain_fresh,
    "minimal": constrain_minimal,
    "pass": skip_duple,
    "cross": cross,
    "simplify": simplify,
    "finish": update_union,
}
COVERING_ROUNDS: dict[str, Program | None] = {
    "begin": lambda state, proof: {"master": _make_empty(state.master)},
    "grow": grow_atom,
    "finish": update_union,
}
FULL_CROSSING: dict[str, Program | None] = {
    "begin": lambda state, proof: {
        "master": state.signature.principal_atoms,
        "pending": state.positive,
    },
    "cross": full_cross,
    "drop": drop,
    "finish": lambda state, proof: {},
}

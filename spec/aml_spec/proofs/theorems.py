"""The theorems. Each function states one, and returns its proof obligations."""

from collections.abc import Iterable

import z3

from aml_spec import algebra, covering, full, models, sparse
from aml_spec.definitions import (
    compute_complements,
    discriminates,
    find_discriminated,
    is_closed,
    is_witness,
    respects,
)
from aml_spec.logic import (
    Boolean,
    Set,
    filter_set,
    for_all,
    for_some,
    has_intersection,
    is_empty,
    is_subset,
    make_singleton,
    map_set,
    union_all,
)
from aml_spec.proofs import programs
from aml_spec.proofs.induction import Obligation, Proof, generate_obligations
from aml_spec.proofs.symbols import CONSTANT, make_free_set, make_free_state
from aml_spec.violation import Claim

Obligations = Iterable[Obligation]


def sparse_crossing() -> Obligations:
    """State that each consistent batch terminates, sparsely, in `sparse.check_postcondition`."""
    return generate_obligations(sparse.SPARSE_CROSSING, programs.SPARSE_CROSSING)


def scheduled_run() -> Obligations:
    """State that `Trainer.run` returns a model of a consistent theory, under any schedule.

    Of the union that the scheduled batches leave, it assumes only that the atoms are well formed.
    """
    theory = make_free_state(sparse.START)
    premises = algebra.check_consistent(theory) + models.well_formed(theory, theory.union)
    respecting = filter_set(theory.union, lambda atom: respects(atom, theory.positive))
    undiscriminated = theory.negative - find_discriminated(theory.negative, respecting)
    final_batch = make_free_state(sparse.DONE)._replace(
        positive=theory.positive, negative=undiscriminated, closures=theory.closures
    )

    def require_model(name: str, case: list[Claim], atoms: Set) -> list[Obligation]:
        proof = Proof(name, premises + case)
        proof.require_claims("result", models.atoms_fit_freest(theory, atoms))
        proof.require_claims("result", models.satisfaction(theory, atoms))
        return proof.obligations

    acceptance = Proof("with final batch", premises)
    acceptance.require_claims("input", algebra.check_consistent(final_batch))
    postcondition = sparse.check_postcondition(final_batch)
    return [
        *require_model("without final batch", [Claim(is_empty(undiscriminated), "")], respecting),
        *acceptance.obligations,
        *require_model("with final batch", postcondition, respecting | final_batch.master),
    ]


def covering_rounds() -> Obligations:
    """State that each round of a consistent theory terminates in `covering.check_postcondition`."""
    return generate_obligations(covering.COVERING_ROUNDS, programs.COVERING_ROUNDS)


def full_crossing() -> Obligations:
    """State that full crossing, in any order, terminates in `full.check_postcondition`."""
    return generate_obligations(full.FULL_CROSSING, programs.FULL_CROSSING)


def order_laws() -> Obligations:
    """State that any atoms order any terms as a semilattice."""
    state, proof = make_free_state(0), Proof("order")

    def holds(left: Set, right: Set) -> Boolean:
        return ~for_some(state.master, lambda atom: discriminates(atom, (left, right)))

    proof.require_claims("laws", algebra.semilattice_laws(state.dual, holds))
    return proof.obligations


def consistency_criterion() -> Obligations:
    """State that computing cl(R) terminates, in a witness of (L, R) exactly when L ≰ R can hold.

    A model of a theory is a model of each part, so step 1 accepts any batch of a consistent theory.
    """
    state = make_free_state(0)
    state = state._replace(closures=compute_complements(state, state.master))
    _, right = state.duple
    proof = Proof("consistency", models.atoms_fit_freest(state, state.master))
    closure = programs.compute_closure(state, proof, right)
    can_hold = for_some(state.master, lambda atom: discriminates(atom, state.duple))
    is_accepted = is_witness(closure, state.duple)
    claims = [
        Claim(is_closed(state, closure), "it is not closed"),
        Claim(~can_hold | is_accepted, "a negative that can hold is rejected"),
    ]
    proof.require_claims("closure", claims)

    proof.premises.append(is_accepted)
    theory = state._replace(negative=make_singleton(state.duple))
    model = compute_complements(state, make_singleton(closure))
    proof.require_claims("complement", models.atoms_fit_freest(theory, model))
    proof.require_claims("complement", models.satisfaction(theory, model))
    return proof.obligations


def union_reduction() -> Obligations:
    """State that any useful atoms of the union, with one more selection, are a reduced union."""
    state = make_free_state(0)
    pool = state.master & state.union
    proof = Proof("reduction", models.useful(state, pool))
    selection = programs.select_cover(state, proof, state.union, discriminates)
    proof.require_claims("pool", models.reduced_union(state, pool | selection))
    return proof.obligations


def top_constants_suffice() -> Obligations:
    """State that an atom is below a term exactly when it is below the term's top constants."""
    close_upward = make_free_state(0).signature.close_upward
    atom, term, top = (make_free_set(CONSTANT) for _ in range(3))
    respects_chains = is_subset(close_upward(atom), atom)
    is_top = is_subset(top, term) & for_all(
        term, lambda constant: has_intersection(close_upward(make_singleton(constant)), top)
    )
    conclusion = has_intersection(atom, term) == has_intersection(atom, top)
    name = "normal form: the top constants have other atoms below them"
    yield Obligation(name, [respects_chains, is_top], conclusion)


def paper_share_grows() -> Obligations:
    """State that the batch size starts at a third, never falls, and is the total from batch 666."""
    total, batch = z3.Ints("total batch")
    size, next_size = (
        total * (333 + z3.If(index < 666, index, 666)) / 999 for index in (batch, batch + 1)
    )
    proof = Proof("paper schedule", [Claim((total >= 0) & (batch >= 0), "")])
    claims = [
        Claim(z3.Implies(batch == 0, size == total / 3), "it does not start at a third"),
        Claim(z3.Implies(batch >= 666, size == total), "it is not the total from batch 666"),
        Claim(size <= next_size, "it falls"),
        Claim(size <= total, "it exceeds the total"),
    ]
    proof.require_claims("size", claims)
    return proof.obligations


def embedding_closure() -> Obligations:
    """State that a row and the labels of the examples inside it are closed under the positives.

    So a negative can hold unless its row contains an example of that class.
    """
    positive = make_free_state(0).positive
    labels, row = make_free_set(CONSTANT), make_free_set(CONSTANT)
    labels_are_left = for_all(positive, lambda duple: is_subset(duple[0], labels))
    no_label_is_right = for_all(positive, lambda duple: ~has_intersection(duple[1], labels))
    inner_examples = filter_set(positive, lambda duple: is_subset(duple[1], row))
    closure = row | union_all(map_set(inner_examples, lambda duple: duple[0]))
    conclusion = ~for_some(positive, lambda duple: is_witness(closure, duple))
    name = "embedding: the row and its labels are not closed"
    yield Obligation(name, [labels_are_left, no_label_is_right], conclusion)


def needed_parts_stay_needed() -> Obligations:
    """State that, if only the first part is below a left term, a needed part stays needed.

    `tried` is the atom without the part when pruning tried it, and `pruned` is a later subset.
    """
    positive = make_free_state(0).positive
    first_part, pruned, tried = (make_free_set(CONSTANT) for _ in range(3))
    premises = [
        for_all(positive, lambda duple: is_subset(duple[0] & tried, first_part)),
        is_subset(first_part, pruned),
        is_subset(pruned, tried),
        ~respects(tried, positive),
    ]
    name = "irreducible: a needed part becomes removable"
    yield Obligation(name, premises, ~respects(pruned, positive))

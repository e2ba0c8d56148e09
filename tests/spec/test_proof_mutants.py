"""With one mistake in a rule, a program or a premise, each theorem has a counter-model."""

import inspect
import itertools
from typing import NamedTuple
from unittest import mock

import pytest

from aml_spec import covering, full, sparse
from aml_spec.proofs import induction, programs, theorems
from tests.helpers.specification import collect_checks, collect_theorems


class Mutant(NamedTuple):
    theorem: str
    module: object
    original: str
    replacement: str
    false_obligation: str
    """A part of the name of an obligation that the replacement makes false."""


MUTANTS = {
    "a contradiction is accepted": Mutant(
        "sparse_crossing", sparse, "    yield from check_consistent(new)\n", "",
        "accept from 0: invariant: the negative {} was accepted",
    ),
    "step 2 keeps every atom": Mutant(
        "sparse_crossing", programs, "respects(atom, state.positive))}", "is_subset(atom, atom))}",
        "test from 1: program: atom {} was wrongly kept",
    ),
    "the master's atoms are pinned": Mutant(
        "sparse_crossing", sparse, "complements(old, old.union)", "complements(old, old.master)",
        "gather from 2: invariant: indicator {} is not closed",
    ),
    "selection draws any candidate": Mutant(
        "sparse_crossing", programs,
        "filter_set(candidates, lambda candidate: covers(candidate, duple))", "candidates",
        "reduce from 3: loop termination: the item is still pending",
    ),
    "reduction keeps every candidate": Mutant(
        "sparse_crossing", programs, "check_sparsity(dual))", "check_sparsity(state.dual))",
        "reduce from 3: sparsity",
    ),
    "an indicator need not be closed": Mutant(
        "sparse_crossing", sparse, "is_closed(state, indicator)", "is_subset(indicator, indicator)",
        "fresh from 4: invariant: no partner fits",
    ),
    "a negative takes any indicator": Mutant(
        "sparse_crossing", programs, "left, find_witnesses(duple))", "left, state.dual)",
        "minimal from 4: draw",
    ),
    "a positive is repaired on its left": Mutant(
        "sparse_crossing", programs, "right, find_unmatched", "duple[0], find_unmatched",
        "minimal from 4: loop termination: the variant does not shrink",
    ),
    "crossing starts without the constraints": Mutant(
        "sparse_crossing", sparse, "    yield from partners(state)\n", "", "cross from 5: draw",
    ),
    "a partner need not fit": Mutant(
        "sparse_crossing", programs, "select_fitting(partners, indicator)", "partners",
        "cross from 5: loop termination: the item is still pending",
    ),
    "every fitting partner gives a product": Mutant(
        "sparse_crossing", programs, "make_singleton(atom | partner)",
        "map_set(select_fitting(partners, indicator), lambda other: atom | other)",
        "cross from 5: loop invariant: product {} fits no indicator",
    ),
    "a partner need not be below R": Mutant(
        "sparse_crossing", sparse, "select_below(old.master, right)", "old.master",
        "cross from 5: invariant: the crossed {} does not hold",
    ),
    "a crossed positive stays pending": Mutant(
        "sparse_crossing", sparse, "old.pending - make_singleton(new.duple)", "old.pending",
        "cross from 5: invariant: the variant does not shrink",
    ),
    "simplification keeps any atom that fits": Mutant(
        "sparse_crossing", programs, "select_fitting(atoms_below,", "select_fitting(state.master,",
        "simplify from 5: loop termination: the item is still pending",
    ),
    "simplification starts from the principal atoms": Mutant(
        "sparse_crossing", programs, "no_atoms = _make_empty(state.master)",
        "no_atoms = state.master & state.signature.principal_atoms",
        "simplify from 5: loop entry: atom {} adds nothing",
    ),
    "nothing skips a positive that holds": Mutant(
        "sparse_crossing", sparse, "state.pending - find_violated(state)", "find_violated(state)",
        "phase 7: invariant: no step is enabled",
    ),
    "the batch ends early": Mutant(
        "sparse_crossing", sparse, "is_empty(state.pending)",
        "is_subset(state.pending, state.positive)",
        "finish from 6: invariant: the positive {} does not hold",
    ),
    "the master replaces the union": Mutant(
        "sparse_crossing", sparse, "additivity(old.union", "additivity(old.master",
        "finish from 6: invariant: the union lacks",
    ),
    "the final batch takes only some positives": Mutant(
        "scheduled_run", theorems, "positive=theory.positive,",
        "positive=theory.positive & theory.pending,",
        "with final batch: result: the positive {} does not hold",
    ),
    "negatives are counted before refuted atoms are dropped": Mutant(
        "scheduled_run", theorems, "(theory.negative, respecting)",
        "(theory.negative, theory.union)", "without final batch: result: no atom discriminates",
    ),
    "parts fit R and not its closure": Mutant(
        "covering_rounds", programs, "compute_closure(state, proof, target_right)", "target_right",
        "grow from 1: draw",
    ),
    "pruning may drop the first part": Mutant(
        "covering_rounds", programs, "all_parts - first_part", "all_parts",
        "grow from 1: loop entry",
    ),
    "a new atom may violate a positive": Mutant(
        "covering_rounds", covering, "    yield from atoms_fit_freest(old, added)\n", "",
        "grow from 1: invariant: atom {} discriminates the positive",
    ),
    "one partner is enough": Mutant(
        "full_crossing", full, "for_all(partners,", "is_nonempty(partners) | for_all(partners,",
        "cross from 2: invariant: no atom that fits",
    ),
    "an atom is dropped when others only cover it": Mutant(
        "full_crossing", full, "select_subsets(new.master, atom)", "new.master",
        "drop from 1: invariant: no atom that fits",
    ),
    "below means containing the whole term": Mutant(
        "order_laws", theorems, "discriminates(atom, (left, right))",
        "is_subset(left, atom) & ~is_subset(right, atom)", "not their join",
    ),
    "the closure ignores the chains": Mutant(
        "consistency_criterion", programs, "members | close_downward(left)", "members | left",
        "loop invariant",
    ),
    "the pool takes any atom": Mutant(
        "union_reduction", theorems, "state.master & state.union", "state.master",
        "is not in the union",
    ),
    "an atom need not respect the chains": Mutant(
        "top_constants_suffice", theorems, "[respects_chains, ", "[", "normal form",
    ),
    "the batch size keeps growing": Mutant(
        "paper_share_grows", theorems, "z3.If(index < 666, index, 666)", "index", "exceeds",
    ),
    "a label may appear in a row": Mutant(
        "embedding_closure", theorems, ", no_label_is_right]", "]", "embedding",
    ),
    "any part may be below a left term": Mutant(
        "needed_parts_stay_needed", theorems, "duple[0] & tried", "duple[0] & first_part",
        "irreducible",
    ),
}  # fmt: skip


def collect_obligations(mutant):
    """Return the obligations of the mutated theorem that `mutant.false_obligation` names."""
    source = inspect.getsource(mutant.module)
    assert source.count(mutant.original) == 1
    generate_step_obligations = induction._generate_step_obligations

    def skip_other_steps(label, *arguments):
        is_named = mutant.false_obligation.startswith(label)
        return generate_step_obligations(label, *arguments) if is_named else []

    with (
        mock.patch.dict(vars(mutant.module)),
        mock.patch.dict(collect_checks()),
        mock.patch.object(induction, "_generate_step_obligations", skip_other_steps),
    ):
        exec(source.replace(mutant.original, mutant.replacement), vars(mutant.module))
        obligations = getattr(theorems, mutant.theorem)()
        # Obligations are generated step by step, so stop at the first step that has a match.
        for _, group in itertools.groupby(obligations, lambda item: item.name.partition(":")[0]):
            if matches := [item for item in group if mutant.false_obligation in item.name]:
                return matches
    return []


@pytest.mark.parametrize("mutant", MUTANTS.values(), ids=MUTANTS)
def test_a_mutant_has_a_counter_model_and_no_proof(mutant):
    obligations = collect_obligations(mutant)
    refuted = next(
        (item for size in range(1, 6) for item in obligations if item.is_refuted(size)), None
    )
    assert refuted is not None
    assert not refuted.is_proved(max_attempts=1)


def test_every_theorem_has_a_mutant():
    assert {mutant.theorem for mutant in MUTANTS.values()} == collect_theorems().keys()

"""Each engine against the specification, on random theories. No engine is compared with another."""

import itertools
import random
import types

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aml_spec import algebra, covering, full, inputs, models, sparse, verify
from aml_spec.concrete import ClosureSystem, DupleSet, list_terms
from aml_spec.definitions import find_discriminated
from aml_spec.strategies import options, schedules, seeds, tasks, theories


def make_closure_system(theory):
    return ClosureSystem(theory.signature.chains, theory.positive)


def list_valid_atoms(system):
    """Return every atom that respects the positives of `system`."""
    complements = (system.signature.constants - closed for closed in system.list_closed_sets())
    return frozenset(filter(None, complements))


def sample_batches(aml, schedule, theory, batch_indices):
    """Return the duple indices of each batch, drawn with the engine's own sampler."""
    return [
        schedule(theory, batch, aml.Trainer(0, seed=5)._sample_indices) for batch in batch_indices
    ]


@given(arguments=theories(max_constants=4), seed=seeds)
def test_misses_order_the_terms(aml, arguments, seed):
    model = aml.sparse_crossing(aml.Theory(**arguments), 1, seed).union
    terms, atoms = list_terms(range(arguments["constants"])), frozenset(model)
    counts = dict(zip(terms, aml.miss_counts(model, terms, terms), strict=True))

    def holds(left, right):
        return counts[right][terms.index(left)] == 0

    algebra.semilattice_laws(frozenset(terms), holds)
    duples = frozenset(itertools.product(terms, terms))
    expected = {duple for duple in duples if not holds(*duple)}
    assert find_discriminated(duples, atoms) == expected
    assert find_discriminated(DupleSet(duples), atoms) == expected


@given(arguments=theories(max_constants=6))
def test_respecting_keeps_the_closed_complements(aml, arguments):
    theory = aml.Theory(**arguments)
    atoms = list_valid_atoms(ClosureSystem(theory.signature.chains, []))
    respecting = frozenset(aml.Atomization(theory.signature, atoms).respecting(theory))
    algebra.closed_complements(make_closure_system(theory).make_state(), atoms, respecting)


@given(arguments=theories(consistent=False))
def test_conflicts_are_the_negatives_without_a_witness(aml, arguments):
    theory = aml.Theory(**arguments)
    state = make_closure_system(theory).make_state(theory.negative)
    algebra.consistency(state, rejected=frozenset(theory.conflicts()))
    if theory.conflicts():
        with pytest.raises(aml.InconsistentTheory) as caught:
            aml.freest_model(theory)
        assert list(caught.value.conflicts) == theory.conflicts()


@given(arguments=theories(max_constants=7), data=st.data())
def test_each_full_crossing_is_a_transition(aml, arguments, data):
    theory = aml.Theory(**arguments)
    order, system = data.draw(st.permutations(theory.positive)), make_closure_system(theory)
    crossings = [
        (duple, aml.freest_model(aml.Theory(theory.signature, order[: index + 1])))
        for index, duple in enumerate(order)
    ]
    initial = system.make_state(theory.negative, closures=system.list_closed_sets())
    final = full.replay_crossings(initial, crossings)
    assert final.master == set(aml.freest_model(theory))
    full.redundancy(final._replace(master=list_valid_atoms(system)), final)


def test_the_first_master_is_the_freest_semilattice(aml):
    def assert_initial_state(trainer):
        sets = {"master": trainer.master, "union": trainer.union}
        state = ClosureSystem(trainer.signature.chains, []).make_state(**sets)
        assert all(claim.condition for claim in sparse.check_initial_state(state))

    trainer = aml.Trainer(aml.Signature(4, chains=[[3, 1]]))
    assert_initial_state(trainer)
    trainer.add_constants(3, chains=[[6, 4]])
    assert_initial_state(trainer)


def test_new_constants_add_only_their_own_principal_atoms(aml):
    trainer = aml.Trainer(2)
    trainer.replace_master([{0, 1}])
    trainer.add_constants(2, chains=[[3, 2]])
    assert trainer.master == aml.Atomization(trainer.signature, [{0, 1}, {2, 3}, {2}])


@given(arguments=theories(), seed=seeds, run_options=options, schedule=schedules)
def test_sparse_crossing_passes_the_checks(aml, arguments, seed, run_options, schedule):
    theory, settings = aml.Theory(**arguments), {"schedule": schedule, "options": run_options}
    run = aml.sparse_crossing(theory, 3, seed, check=True, **settings)
    verify(run.union, theory)
    assert run == aml.sparse_crossing(theory, 3, seed, **settings)


@given(arguments=theories(), seed=seeds, share=st.sampled_from([0, 0.1, 0.5]))
def test_models_add_and_reduce(aml, arguments, seed, share):
    theory = aml.Theory(**arguments)
    halves = [aml.Theory(**arguments | {"negative": theory.negative[i::2]}) for i in (0, 1)]
    first, second = (aml.sparse_crossing(half, 2, seed).union for half in halves)
    union = first | second
    models.additivity(*map(frozenset, [first, second, union]))
    models.distinct(union)
    verify(union, theory)
    reduced = aml.reduce_union(union, theory, share=share, seed=seed)
    state = make_closure_system(theory).make_state(theory.negative, union=union)
    models.reduced_union(state, frozenset(reduced))


@given(arguments=theories(), seed=seeds, atom_count=st.sampled_from([1, 12]))
def test_covering_rounds_are_models(aml, arguments, seed, atom_count):
    theory = aml.Theory(**arguments)
    model, system = frozenset(aml.cover(theory, atom_count, seed)), make_closure_system(theory)
    state = system.make_state([*theory.negative, *system.select_satisfiable(theory.soft)])
    covering.check_postcondition(state._replace(union=model))
    assert covering.replay_round(state, aml.cover(theory, 1, seed)).union <= model
    covering.irreducible(theory.signature.chains, system.positive, model)


@given(task=tasks(), seed=seeds)
def test_covering_rounds_on_tasks_give_irreducible_atoms(aml, task, seed):
    theory = aml.embed(*task).theory
    model = list(aml.cover(theory, 12, seed))
    verify(model, theory)
    assert covering.is_flat(theory.signature.chains, DupleSet(theory.positive))
    covering.irreducible(theory.signature.chains, DupleSet(theory.positive), model)


def test_pruning_can_leave_an_unneeded_part_when_the_theory_is_not_flat(aml):
    # 1 requires 2. Then 3 makes 1 unneeded, but 2 was tried while 1 was still there.
    positive = [({0}, {1, 3}), ({1}, {2}), ({0}, {3, 4})]
    negative = [({0}, {5}), ({0}, {3, 5}), ({0}, {3, 6}), ({0}, {4, 5}), ({0}, {4, 6})]
    atoms = set(aml.cover(aml.Theory(7, positive, negative), 3000))
    assert {frozenset({0, 3}), frozenset({0, 2, 3})} <= atoms


@given(arguments=theories(consistent=False))
def test_a_theory_is_in_normal_form(aml, arguments):
    theory = aml.Theory(**arguments)
    chains = theory.signature.chains
    assert set(map(tuple, arguments["chains"])) <= set(chains)
    assert sorted(theory.signature.order) == list(range(arguments["constants"]))
    inputs.normal_form(chains, arguments["positive"], theory.positive)
    inputs.normal_form(chains, arguments["negative"], theory.negative)
    all_negatives = arguments["negative"] + arguments["soft"]
    inputs.normal_form(chains, all_negatives, [*theory.negative, *theory.soft])


@given(
    positive_count=st.integers(0, 1200),
    negative_count=st.integers(0, 9),
    batch=st.integers(0, 1000),
)
def test_paper_schedule(aml, positive_count, negative_count, batch):
    theory = types.SimpleNamespace(positive=range(positive_count), negative=range(negative_count))
    batch_indices = [0, batch, 665, 666, 667]
    batches = sample_batches(aml, aml.paper_schedule, theory, batch_indices)
    for batch_index, (positive, negative) in zip(batch_indices, batches, strict=True):
        inputs.paper_batch(positive_count, batch_index, positive)
        inputs.paper_batch(negative_count, batch_index, negative)


@pytest.mark.parametrize("row_count", [0, 1, 499, 500, 501, 1300])
def test_tutorial_schedule(aml, row_count):
    rows = [{3 + index} for index in range(row_count)]
    negative = [({label}, row) for label in (1, 2) for row in rows]
    theory = aml.Theory(3 + row_count, [({0}, row) for row in rows], negative)
    inputs.tutorial_batches(theory, sample_batches(aml, aml.tutorial_schedule, theory, range(4)))


@given(task=tasks())
def test_embedding(aml, task):
    levels, labels, lengths = task
    theory = aml.embed(np.array(levels), labels, lengths).theory
    inputs.embedding(levels, labels, lengths, theory)


def test_checks_pass_on_a_task_with_more_than_64_constants_and_indicators(aml):
    rng = random.Random(0)
    levels = [[rng.randint(1, 6) for _ in range(14)] for _ in range(100)]
    theory = aml.embed(levels, [rng.randrange(2) for _ in levels], [6] * 14).theory
    trainer = aml.Trainer(theory.signature, check=True)
    assert trainer.step(theory).indicators > 64
    trainer.step(theory, aml.paper_schedule)
    trainer.step(theory)
    verify(trainer.union, theory)

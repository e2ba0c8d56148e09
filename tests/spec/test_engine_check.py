"""`check_engine` accepts any correct engine, and shrinks the counterexample of a faulty one."""

import pickle
import random

import numpy as np
import pytest

import aml_ref
from aml_spec import EngineViolation, Violation, check_engine


def train_by_closures(constant_count, positive, negative):
    """Return the complement of cl(R) for each negative (L, R), which is always a model."""
    theory = aml_ref.Theory(constant_count, positive)
    return [set(range(constant_count)) - theory.closure(right) for _, right in negative]


def train_with_one_product(constant_count, positive, negative):
    """Cross each positive with only one partner, which loses negatives."""
    atoms = [{constant} for constant in range(constant_count)]
    for left, right in positive:
        partner = next(atom for atom in atoms if atom & right)
        atoms = [atom | partner if atom & left and not atom & right else atom for atom in atoms]
    return atoms


def find_counterexample(train, **settings):
    with pytest.raises(EngineViolation) as caught:
        check_engine(train, **settings)
    return caught.value


def test_sparse_crossing_passes(aml):
    def train(constant_count, positive, negative):
        return aml.sparse_crossing(aml.Theory(constant_count, positive, negative), 1).union

    check_engine(train, max_examples=30)


def test_any_model_passes_in_any_container():
    calls = []

    def train(constant_count, positive, negative):
        calls.append(constant_count)
        atoms = train_by_closures(constant_count, positive, negative)
        positive.clear()
        return (np.array(sorted(atom)) for atom in atoms)

    check_engine(train, max_examples=30, max_constants=6)
    assert 20 < len(calls) <= 30 and max(calls) == 6


@pytest.mark.parametrize("seed", range(3))
def test_a_lost_negative_is_shrunk_to_one_duple_of_each_kind(seed):
    error = find_counterexample(train_with_one_product, seed=seed)
    assert (error.number, error.constant_count) == (12, 3)
    assert (len(error.positive), len(error.negative)) == (1, 1)
    theory = aml_ref.Theory(3, error.positive, error.negative)
    atoms = train_with_one_product(3, error.positive, error.negative)
    assert not theory.conflicts() and not aml_ref.Atomization(3, atoms).satisfies(theory)


def test_the_message_has_a_call_that_reproduces_the_failure():
    error = find_counterexample(lambda constant_count, *_: [{c} for c in range(constant_count)])
    assert isinstance(error, Violation) and error.number == 13
    message = str(pickle.loads(pickle.dumps(error)))
    assert message.splitlines()[-1] in {
        "counterexample: train(2, positive=[({0}, {1})], negative=[])",
        "counterexample: train(2, positive=[({1}, {0})], negative=[])",
    }


def test_an_exception_is_shrunk_and_is_the_cause():
    def train(constant_count, positive, negative):
        if any(len(right) > 2 for _, right in positive):
            raise IndexError("long term")
        return train_by_closures(constant_count, positive, negative)

    error = find_counterexample(train)
    assert isinstance(error.__cause__, IndexError) and "long term" in str(error)
    assert (error.number, len(error.positive), error.negative) == (3, 1, [])


@pytest.mark.parametrize(
    ("atoms", "number"), [(None, 3), ([1], 3), ([["a"]], 3), ([[]], 13), ([[99]], 13)]
)
def test_malformed_atoms_are_reported(atoms, number):
    error = find_counterexample(lambda *_: atoms)
    assert (error.number, error.constant_count, error.positive) == (number, 1, [])


def test_an_engine_that_fails_at_random_is_reported():
    rng = random.Random(0)
    error = find_counterexample(lambda *theory: train_by_closures(*theory)[rng.random() < 0.3 :])
    assert error.number == 12


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"train": 3}, TypeError, "train must be callable, not 3"),
        ({"max_examples": 0}, ValueError, "max_examples must be a positive integer, not 0"),
        ({"max_constants": 2.5}, ValueError, "max_constants must be a positive integer, not 2.5"),
    ],
)
def test_an_invalid_argument_is_named(arguments, error, message):
    with pytest.raises(error, match=message):
        check_engine(**{"train": train_by_closures} | arguments)

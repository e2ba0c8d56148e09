"""Python threads share theories, models and trainers. A free-threaded Python overlaps them most."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor

import aml_fast

THREAD_COUNT = 4


def make_theory():
    """Return a consistent theory: each term is above constant 0 exactly if it has constant 1."""
    rng = random.Random(0)
    terms = [set(rng.sample(range(2, 60), 20)) for _ in range(200)]
    positive = [({0}, term | {1}) for term in terms[::2]]
    return aml_fast.Theory(60, positive, [({0}, term) for term in terms[1::2]])


def run_concurrently(function):
    """Return the results of THREAD_COUNT calls of `function` that start at the same time."""
    barrier = threading.Barrier(THREAD_COUNT)

    def run_after_barrier(_):
        barrier.wait()
        return function()

    with ThreadPoolExecutor(THREAD_COUNT) as executor:
        return list(executor.map(run_after_barrier, range(THREAD_COUNT)))


def test_threads_that_share_a_theory_get_the_serial_result():
    def train_and_query(theory):
        union = aml_fast.sparse_crossing(theory, 20).union
        return union, aml_fast.reduce_union(union, theory), list(theory.rivals([0, 1]))

    shared_theory = make_theory()
    results = run_concurrently(lambda: train_and_query(shared_theory))
    assert results == [train_and_query(make_theory())] * THREAD_COUNT


def test_threads_that_share_a_trainer_take_turns():
    theory, shared_trainer, serial_trainer = make_theory(), *map(aml_fast.Trainer, [60, 60])
    run_concurrently(lambda: [shared_trainer.step(theory) for _ in range(10)])
    for _ in range(10 * THREAD_COUNT):
        serial_trainer.step(theory)
    assert shared_trainer.state == serial_trainer.state

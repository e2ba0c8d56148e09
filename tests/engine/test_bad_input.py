"""Both engines reject invalid input with the same clear error, and stay usable afterwards."""

import pickle
import signal
import threading
import time

import numpy as np
import pytest

import aml_fast
import aml_ref
from tests.helpers.engines import ENGINES


def make_theory(aml):
    return aml.Theory(3, [({0}, {1})], [({0}, {2})])


def make_model(aml):
    return aml.Atomization(3, [{0, 1}])


def step_with_indices(positive, negative=()):
    return lambda aml: aml.Trainer(3).step(make_theory(aml), lambda *_: (positive, negative))


def count_level_misses(levels):
    return lambda aml: aml.miss_counts(make_model(aml), [{0}], aml.Levels(levels))


INVALID_CALLS = [
    # Constants, terms and chains.
    (lambda aml: aml.Theory(3, [({0}, {3})]), ValueError, "positive duple 0: unknown constant 3"),
    (lambda aml: aml.Theory(3, [], [({-1}, {0})]), ValueError, "unknown constant -1"),
    (lambda aml: aml.Theory(3, soft=[({2**40}, {0})]), ValueError, "soft duple 0: unknown"),
    (lambda aml: aml.Theory(["a"], [(["a"], ["b"])]), ValueError, "unknown constant 'b'"),
    (lambda aml: aml.Theory(3, [({0.0}, {1})]), TypeError, "must be an integer"),
    (lambda aml: aml.Theory(3, [({True}, {1})]), TypeError, "must be an integer"),
    (lambda aml: aml.Theory(3, [(set(), {1})]), ValueError, "a term must not be empty"),
    (lambda aml: aml.Theory(3, [(0, 1)]), TypeError, "a term must be a collection"),
    (lambda aml: aml.Theory(3, [({0}, {1}, {2})]), ValueError, "ordered pair"),
    (lambda aml: aml.Theory(3, None), TypeError, "the positive duples must be a collection"),
    (lambda aml: aml.Theory(-1), ValueError, "the number of constants must be between"),
    (lambda aml: aml.Theory(["a", "a"]), ValueError, "two constants are named 'a'"),
    (lambda aml: aml.Theory(3, chains=[[0, 1], [1, 2]]), ValueError, "must not overlap"),
    (lambda aml: aml.Theory(3, chains=[[0, 0]]), ValueError, "must not overlap"),
    (lambda aml: aml.Theory(3, chains=[[0, 3]]), ValueError, "unknown constant 3 in a chain"),
    (lambda aml: aml.Theory(3, chains=[{2, 0}]), TypeError, "a chain must be in a list"),
    (lambda aml: aml.Theory({"a", "b"}), TypeError, "the constants must be in a list"),
    (lambda aml: make_theory(aml).closure([7]), ValueError, "unknown constant 7"),
    # Models.
    (lambda aml: aml.Atomization(3, [[]]), ValueError, "an atom must not be empty"),
    (lambda aml: aml.Atomization(aml.Signature(2, [[0, 1]]), [[0]]), ValueError, "its chain"),
    (lambda aml: aml.misses(make_model(aml), {0}, {3}), ValueError, "unknown constant 3"),
    (lambda aml: aml.misses(make_model(aml), [], {1}), ValueError, "must not be empty"),
    (lambda aml: aml.misses([{0}], {0}, {1}), TypeError, "must be of type Atomization"),
    (lambda aml: make_model(aml) | aml.Atomization(4), ValueError, "has other constants"),
    (lambda aml: make_model(aml).satisfies(aml.Theory(4)), ValueError, "has other constants"),
    (lambda aml: make_model(aml).satisfies(None), TypeError, "must be of type Theory"),
    (lambda aml: aml.freest_model(make_theory(aml), max_atoms=-1), ValueError, "max_atoms"),
    (lambda aml: aml.reduce_union(make_model(aml), make_theory(aml), share=2), ValueError, "share"),
    (
        lambda aml: aml.fewest_misses(make_model(aml), [], [{0}]),
        ValueError,
        "classes must not be empty",
    ),
    # Arrays.
    (count_level_misses(np.array([1, 0, 1])), TypeError, "each row of levels must be a collection"),
    (count_level_misses(np.ones((1, 1, 3), int)), TypeError, "row 0, column 0 must be an integer"),
    (
        count_level_misses(np.ones((1, 4), int)),
        ValueError,
        "rows have 4 levels, but there are 3 chains",
    ),
    (
        count_level_misses(np.array([[0, 1], [1, 2]])),
        ValueError,
        "row 1, column 1 must be between 0 and 1",
    ),
    (count_level_misses(np.array([[-1]], np.int8)), ValueError, "must be between 0 and 1, not -1"),
    (count_level_misses(np.array([[0.5]])), TypeError, "must be an integer"),
    (count_level_misses([[0, 1], [1, 2]]), ValueError, "row 1, column 1 must be between 0 and 1"),
    (count_level_misses([[0, 2**63]]), ValueError, "not 9223372036854775808"),
    (count_level_misses([[2**70]]), ValueError, "row 0, column 0 must be between"),
    (count_level_misses([[0, 1.0]]), TypeError, "row 0, column 1 must be an integer"),
    (count_level_misses([[1, 0], [1]]), ValueError, "row 1 has 1 levels, but row 0 has 2"),
    (lambda aml: aml.embed([[1], [1]], [0], [1]), ValueError, "2 rows of levels but 1 labels"),
    (lambda aml: aml.embed([[1]], [0], [1, 1]), ValueError, "there are 2 chains"),
    (lambda aml: aml.embed([[1]], [-1], [1]), ValueError, "a label must be between"),
    (lambda aml: aml.embed([[0]], [0], [0]), ValueError, "a chain's length"),
    # Trainers.
    (lambda aml: aml.sparse_crossing([({0}, {1})]), TypeError, "must be of type Theory"),
    (lambda aml: aml.sparse_crossing(make_theory(aml), -1), ValueError, "batches must be between"),
    (
        lambda aml: aml.sparse_crossing(make_theory(aml), seed=-1),
        ValueError,
        "seed must be between",
    ),
    (
        lambda aml: aml.sparse_crossing(make_theory(aml), seed=None),
        TypeError,
        "seed must be an integer",
    ),
    (lambda aml: aml.sparse_crossing(make_theory(aml), patience=0), ValueError, "patience"),
    (lambda aml: aml.sparse_crossing(make_theory(aml), options={}), TypeError, "of type Options"),
    (lambda aml: aml.sparse_crossing(make_theory(aml), check="no"), TypeError, "of type bool"),
    (
        lambda aml: aml.sparse_crossing(make_theory(aml), schedule="paper"),
        TypeError,
        "schedule must",
    ),
    (lambda aml: aml.Options(growth=float("nan")), ValueError, "growth must be between"),
    (lambda aml: aml.Trainer(3, watch=True), TypeError, "watch must be a function"),
    (
        lambda aml: aml.Trainer(3).run(make_theory(aml), 1, progress=True),
        TypeError,
        "progress must",
    ),
    (lambda aml: aml.Trainer(4).step(make_theory(aml)), ValueError, "has other constants"),
    (lambda aml: aml.Trainer(3).replace_master([{3}]), ValueError, "unknown constant 3"),
    (lambda aml: aml.Trainer(3).filter_union(None), TypeError, "keep must be a function"),
    (lambda aml: aml.Trainer(3).add_constants(["d"]), TypeError, "as a count"),
    (lambda aml: aml.Trainer(3).add_constants(1, [[2, 3]]), ValueError, "must not overlap"),
    # Schedules.
    (step_with_indices([1]), ValueError, "duple index must be between 0 and 0, not 1"),
    (step_with_indices([0], [-1]), ValueError, "between 0 and 0, not -1"),
    (step_with_indices(range(2)), ValueError, "between 0 and 0, not 1"),
    (step_with_indices(range(2**32, 2**32 + 1)), ValueError, "not 4294967296"),
    (step_with_indices(range(0, 2**32 + 1, 2**32)), ValueError, "not 4294967296"),
    (step_with_indices(np.array([2**32])), ValueError, "not 4294967296"),
    (step_with_indices(np.array([-1], np.int32)), ValueError, "not -1"),
    (step_with_indices(np.array(0, np.int32)), TypeError, "duple indices must be a collection"),
    (step_with_indices(np.zeros((1, 1), np.int32)), TypeError, "must be an integer"),
    (step_with_indices([0.0]), TypeError, "must be an integer"),
    (step_with_indices(None), TypeError, "must be a collection"),
    (lambda aml: aml.Trainer(3).step(make_theory(aml), lambda *_: [[0]]), ValueError, "2 lists"),
    (lambda aml: aml.Trainer(3).step(make_theory(aml), lambda *_: None), TypeError, "a schedule's"),
    (
        lambda aml: aml.Trainer(3).step(make_theory(aml), lambda *_: (iter([5]), [])),
        ValueError,
        "between 0 and 0, not 5",
    ),
]


@pytest.mark.parametrize(
    ("call", "error_type", "expected"),
    INVALID_CALLS,
    ids=[expected for _, _, expected in INVALID_CALLS],
)
def test_both_engines_raise_the_same_error(call, error_type, expected):
    messages = []
    for aml in ENGINES:
        with pytest.raises(error_type) as caught:
            call(aml)
        messages.append(str(caught.value))
    assert messages[0] == messages[1]
    assert expected in messages[0]


@pytest.mark.parametrize(
    "run_invalid_batch",
    [
        lambda trainer: trainer.enforce([({1}, {2})], [({1}, {2})]),
        # Only the stored positive 0 ≤ 1 contradicts this one.
        lambda trainer: trainer.enforce([({1}, {2})], [({0}, {2})]),
        lambda trainer: trainer.enforce([({1}, {2}), ({1}, {9})]),
        lambda trainer: trainer.step(aml_ref.Theory(3, [({2}, {0})]), lambda *_: ([0], [0])),
    ],
)
def test_a_rejected_batch_leaves_the_trainer_unchanged(aml, run_invalid_batch):
    trainer, control, theory = aml.Trainer(3), aml.Trainer(3), make_theory(aml)
    assert trainer.step(theory) == control.step(theory)
    with pytest.raises(ValueError, match=r"contradict|unknown constant|duple index"):
        run_invalid_batch(trainer)
    assert (trainer.batches, trainer.state) == (1, control.state)
    assert (trainer.step(theory), trainer.state) == (control.step(theory), control.state)


def make_noisy_theory(row_count):
    """Return a theory of rows with random labels, which make a batch as slow as it can be."""
    rng = np.random.default_rng(0)
    levels, labels = rng.integers(1, 17, (row_count, 60)), rng.integers(0, 10, row_count)
    return aml_fast.embed(levels, labels, [16] * 60).theory


def interrupt_after(cpu_seconds, call):
    """Raise `KeyboardInterrupt` in `call` by a signal, and return the CPU seconds it took to stop.

    CPU time, unlike wall time, does not depend on the load of the machine.
    """
    if not hasattr(signal, "SIGPROF"):
        pytest.skip("Windows has no timer of CPU time")
    previous_handler = signal.signal(signal.SIGPROF, signal.default_int_handler)
    start = time.process_time()
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_PROF, cpu_seconds)
            call()
        return time.process_time() - start - cpu_seconds
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, previous_handler)


def test_ctrl_c_stops_a_long_batch_and_leaves_the_trainer_usable():
    theory = make_noisy_theory(20_000)
    trainer, control = aml_fast.Trainer(theory.signature), aml_fast.Trainer(theory.signature)
    assert interrupt_after(0.3, lambda: trainer.step(theory)) < 1
    assert (trainer.batches, len(trainer.union)) == (0, 0)

    def select_small_batch(*_):
        return range(50), range(200)

    assert (trainer.step(theory, select_small_batch), trainer.union) == (
        control.step(theory, select_small_batch),
        control.union,
    )


def test_a_run_resumed_after_ctrl_c_ends_as_if_never_stopped():
    theory = make_noisy_theory(60)
    trainer, control = aml_fast.Trainer(theory.signature), aml_fast.Trainer(theory.signature)
    for _ in range(10):
        interrupt_after(0.01, lambda: trainer.run(theory, 10**9))
    batches = trainer.batches + 1
    assert trainer.run(theory, batches) == control.run(theory, batches)


@pytest.mark.parametrize("pickled", [False, True])
def test_ctrl_c_just_after_a_batch_does_not_delay_an_early_stop(aml, monkeypatch, pickled):
    theory, trainer = make_theory(aml), aml.Trainer(3)
    trainer.run(theory, 2, patience=3)

    def step_and_stop(*arguments, step=aml.Trainer.step):
        step(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(aml.Trainer, "step", step_and_stop)
        trainer.run(theory, 100, patience=3)
    if pickled:
        trainer = pickle.loads(pickle.dumps(trainer))
    assert trainer.run(theory, 100, patience=3) == aml.sparse_crossing(theory, 100, patience=3)


def test_other_threads_run_during_a_batch():
    theory = make_noisy_theory(2_000)
    worker = threading.Thread(target=aml_fast.sparse_crossing, args=(theory, 1))
    timestamps = [time.process_time()]
    worker.start()
    while worker.is_alive():
        time.sleep(0.001)
        timestamps.append(time.process_time())
    # A kernel that held the GIL would leave one interval with nearly all the batch's CPU time.
    assert np.diff(timestamps).max() < (timestamps[-1] - timestamps[0]) / 2


def test_a_watcher_cannot_start_a_batch_inside_the_kernels():
    trainer = aml_fast.Trainer(3, watch=lambda phase, **sets: trainer.enforce([({1}, {2})]))
    with pytest.raises(RuntimeError, match="inside another"):
        trainer.enforce([({0}, {1})])
    trainer.watch = None
    control, theory = aml_fast.Trainer(3), make_theory(aml_fast)
    assert (trainer.step(theory), trainer.state) == (control.step(theory), control.state)
    assert trainer.master.satisfies(theory)


def test_memory_does_not_grow_with_the_square_of_the_constants():
    # As bitsets, the pinning terms of these principal atoms would pass the limit for one table.
    theory = aml_fast.Theory(300_000, [({0}, {1, 2})], [({0}, {1})])
    assert aml_fast.sparse_crossing(theory, batches=2).master.satisfies(theory)

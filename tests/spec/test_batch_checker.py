"""`check=True` reports engines that have a fault, each with the number of the broken invariant."""

import dataclasses
import pickle

import pytest

import aml_fast
import aml_ref
from aml_spec import BatchChecker, Violation

POSITIVE = [({0}, {1, 2, 3}), ({4}, {0})]
NEGATIVE = [({0}, {4}), ({1}, {2})]


def inject_fault(monkeypatch, aml, *, edit_indices=None, edit_state=None, **options):
    """Make each batch run on edited duple indices, an edited state, or other options."""
    run_batch = aml.Trainer._execute_batch

    def run_faulty_batch(trainer, theory, positive, negative, watch):
        if edit_indices is not None:
            positive, negative = edit_indices(positive, negative)
        if edit_state is not None:
            trainer.state = edit_state(trainer.state)
        trainer.options = dataclasses.replace(trainer.options, **options)
        return run_batch(trainer, theory, positive, negative, watch)

    monkeypatch.setattr(aml.Trainer, "_execute_batch", run_faulty_batch)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (
            {"edit_indices": lambda positive, negative: (positive[:0], negative)},
            r"invariant 22 .* the positive \(\{1\}, \{3\}\) is missing",
        ),
        (
            {"edit_indices": lambda positive, negative: (positive, negative[1:])},
            r"invariant 22 .* the negative \(\{0\}, \{4\}\) is missing",
        ),
        (
            {"edit_state": lambda state: state._replace(stored=[])},
            r"invariant 22 .* the positive .* is missing",
        ),
        ({"edit_state": lambda state: state._replace(master=[])}, "invariant 14"),
        ({"edit_state": lambda state: state._replace(union=[], tested=0)}, "invariant 14"),
        ({"edit_state": lambda state: state._replace(skip=10**6)}, "invariant 26 .* pinning terms"),
        ({"store_positives": False}, "invariant 22 .* the stored positive .* is missing"),
        ({"reduce_indicators": False}, "invariant 23"),
    ],
    ids=[
        "drops a positive",
        "drops a negative",
        "drops the stored positives",
        "drops the master",
        "drops the union",
        "takes no pinning terms",
        "stores no positives",
        "keeps every candidate",
    ],
)
def test_an_engine_that_departs_from_the_request_is_reported(aml, monkeypatch, fault, message):
    trainer = aml.Trainer(5, check=True, options=aml.Options(closure_share=0))
    trainer.enforce(POSITIVE, NEGATIVE)
    inject_fault(monkeypatch, aml, **fault)
    with pytest.raises(Violation, match=message):
        trainer.enforce([({1}, {3})], NEGATIVE)


def test_an_engine_that_never_raises_the_pinning_counter_is_reported(aml, monkeypatch):
    trainer = aml.Trainer(
        3, check=True, options=aml.Options(closure_share=1, reduce_indicators=False)
    )
    trainer.enforce([], [({0}, {1})])
    inject_fault(monkeypatch, aml, closure_share=0)
    with pytest.raises(Violation, match=r"invariant 26 .* skip is 0, not 1"):
        trainer.enforce([], [({0}, {1})])


def test_an_engine_that_drops_a_soft_negative_is_reported(monkeypatch):
    def run_without_soft(signature, state, positive, negative, soft, *rest):
        return aml_ref.batch.run_batch(signature, state, positive, negative, [], *rest)

    monkeypatch.setattr(aml_ref.training.trainer, "run_batch", run_without_soft)
    with pytest.raises(Violation, match=r"invariant 22 .* the negative .* is missing"):
        aml_ref.Trainer(2, check=True).enforce([], soft=[({0}, {1})])
    with pytest.raises(Violation, match=r"invariant 22 .* the left-out negative .* is missing"):
        aml_ref.Trainer(2, check=True).enforce([({0}, {1})], soft=[({0}, {1})])


def test_an_engine_that_rejects_a_consistent_batch_is_reported(aml, monkeypatch):
    def reject_batch(trainer, theory, *_):
        raise aml.InconsistentTheory(theory.signature, theory.positive, theory.negative[:1])

    monkeypatch.setattr(aml.Trainer, "_execute_batch", reject_batch)
    with pytest.raises(Violation, match=r"invariant 3 .* \(\{0\}, \{4\}\) was rejected"):
        aml.Trainer(5, check=True).enforce(POSITIVE, NEGATIVE)


def test_an_inconsistent_theory_raised_by_a_watcher_is_not_a_rejection(aml):
    def train_inconsistent_theory(phase, **sets):
        aml.Trainer(2).enforce([({0}, {1})], [({0}, {1})])

    with pytest.raises(aml.InconsistentTheory):
        aml.Trainer(5, check=True, watch=train_inconsistent_theory).enforce(POSITIVE, NEGATIVE)


def cross_fully(signature, master, duple, *_):
    return list(aml_ref.full_crossing.full_cross(set(master), duple))


@pytest.mark.parametrize(
    ("function_name", "replacement", "message"),
    [
        ("cross", cross_fully, r"invariant 24 \(sparse products\)"),
        ("simplify", lambda signature, master, *_: list(set(master)), "invariant 25"),
        ("simplify", lambda signature, master, *_: [], "invariant 10 .* co-trace"),
    ],
    ids=["full crossing", "simplification keeps everything", "simplification keeps nothing"],
)
@pytest.mark.parametrize("is_plain_watcher", [False, True])
def test_a_faulty_step_in_the_reference_is_reported(
    monkeypatch, function_name, replacement, message, is_plain_watcher
):
    monkeypatch.setattr(aml_ref.batch, function_name, replacement)
    trainer = aml_ref.Trainer(4, check=not is_plain_watcher)
    trainer.add_constants(1)
    if is_plain_watcher:
        trainer.watch = BatchChecker(trainer.signature.chains)
    trainer = pickle.loads(pickle.dumps(trainer))
    initial_state = trainer.state
    with pytest.raises(Violation, match=message):
        trainer.enforce([({0}, {1, 2, 3})], [({0}, {4})])
    assert (trainer.batches, trainer.state) == (0, initial_state)


def test_a_fault_in_the_fast_engine_is_reported(monkeypatch):
    packer = aml_fast.packing.Packer
    unpack_atoms = packer.unpack_atoms
    monkeypatch.setattr(
        packer, "unpack_atoms", lambda *args: [atom for atom in unpack_atoms(*args) if atom != {0}]
    )
    trainer = aml_fast.Trainer(2, check=True)
    trainer.add_constants(1)
    theory = aml_fast.Theory(3, [({0}, {1})], [({0}, {2})])
    with pytest.raises(Violation, match="invariant 7"):
        pickle.loads(pickle.dumps(trainer)).step(theory)


def test_a_checker_without_a_request_follows_many_batches(aml):
    phases = []
    checker = BatchChecker(aml.Signature(5).chains, lambda phase, **sets: phases.append(phase))
    aml.Trainer(5, watch=checker).run(aml.Theory(5, POSITIVE, NEGATIVE), 3)
    assert phases.count("finish") == 3


def test_a_watcher_still_sees_every_phase_under_checks(aml):
    phases = []
    trainer = aml.Trainer(3, check=True, watch=lambda phase, **sets: phases.append(phase))
    trainer.enforce([({0}, {1})], [({0}, {2})])
    assert phases == ["start", "dual", "constrain", "cross", "simplify", "simplify", "finish"]


def test_a_phase_out_of_order_is_rejected():
    checker = BatchChecker([[0], [1]])
    checker("start", positive=[], negative=[], master=[], union=[])
    with pytest.raises(AssertionError, match="simplify cannot set master in phase 1"):
        checker("simplify", master=[])

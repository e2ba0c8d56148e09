"""Under any schedule, `Trainer.run` raises `InconsistentTheory` first or returns a model."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import aml_fast
import aml_ref
from aml_spec import Violation, verify
from aml_spec.strategies import options, schedules, seeds, theories

POSITIVE = [({0}, {1, 2}), ({3}, {0})]
NEGATIVE = [({0}, {1}), ({0}, {2}), ({1}, {3})]


def take_no_duples(theory, batch, sample):
    return [], []


@given(
    arguments=theories(consistent=False) | theories(),
    batches=st.integers(0, 3),
    seed=seeds,
    run_options=options,
    schedule=schedules | st.just(take_no_duples),
)
def test_a_run_raises_or_returns_a_model(aml, arguments, batches, seed, run_options, schedule):
    theory = aml.Theory(**arguments)
    trainer = aml.Trainer(theory.signature, seed=seed, options=run_options)
    if theory.conflicts():
        with pytest.raises(aml.InconsistentTheory) as caught:
            trainer.run(theory, batches, schedule=schedule)
        assert (list(caught.value.conflicts), trainer.batches) == (theory.conflicts(), 0)
    else:
        run = trainer.run(theory, batches, schedule=schedule)
        verify(run.union, theory)
        assert run.batches == trainer.batches == batches


def test_the_paper_schedule_satisfies_a_theory_too_small_for_its_first_batches(aml):
    theory = aml.Theory(5, positive=[({0}, {1, 2})], negative=[({0}, {1})])
    assert aml.sparse_crossing(theory, schedule=aml.paper_schedule).union.satisfies(theory)
    with pytest.raises(aml.InconsistentTheory):
        aml.sparse_crossing(theory.extended(negative=theory.positive), schedule=aml.paper_schedule)


def test_the_final_batch_has_all_positives_and_only_the_undiscriminated_negatives(aml):
    theory, starts, reports = aml.Theory(4, POSITIVE, NEGATIVE), [], []

    def record_start(phase, **sets):
        if phase == "start":
            starts.append(sets)

    trainer = aml.Trainer(4, watch=record_start)
    run = trainer.run(theory, 1, schedule=lambda *_: ([0, 1], [0]), progress=reports.append)
    undiscriminated = [duple for duple in theory.negative if not aml.misses(trainer.union, *duple)]
    assert theory.negative[1] in undiscriminated
    _, final = starts
    assert set(final["positive"]) == set(theory.positive)
    assert list(final["negative"]) == undiscriminated
    assert run.union == trainer.union | run.master
    assert run.batches == trainer.batches == len(reports) == 1


@pytest.mark.parametrize("soft", [[], POSITIVE], ids=["no soft", "soft that cannot hold"])
def test_a_union_that_is_a_model_gets_no_final_batch(aml, soft):
    phases = []
    trainer = aml.Trainer(4, watch=lambda phase, **sets: phases.append(phase))
    run = trainer.run(aml.Theory(4, POSITIVE, NEGATIVE, soft=soft), 2)
    assert phases.count("start") == 2
    assert run == (trainer.master, trainer.union, 2)


def test_a_soft_negative_that_can_hold_gets_a_final_batch(aml):
    theory = aml.Theory(4, POSITIVE, soft=POSITIVE + NEGATIVE)
    run = aml.sparse_crossing(theory, 0)
    assert run.union.satisfies(aml.Theory(4, POSITIVE, NEGATIVE))


def test_a_continued_run_ends_as_an_uninterrupted_one(aml):
    theory = aml.Theory(4, POSITIVE, NEGATIVE)
    continued, stepwise = aml.Trainer(4), aml.Trainer(4)
    for batches in range(1, 5):
        stepwise.step(theory, aml.paper_schedule)
        expected = aml.sparse_crossing(theory, batches, schedule=aml.paper_schedule)
        for _ in range(2):
            assert continued.run(theory, batches, schedule=aml.paper_schedule) == expected
        assert continued.state == stepwise.state


def test_the_final_batch_ignores_the_stored_positives_of_another_theory(aml):
    trainer, theory = aml.Trainer(2), aml.Theory(2, negative=[({0}, {1})])
    trainer.enforce(theory.negative)
    assert trainer.stored == list(theory.negative)
    assert trainer.run(theory, 1).union.satisfies(theory)


def test_check_verifies_the_result_against_the_whole_theory(aml, monkeypatch):
    monkeypatch.setattr(aml.Atomization, "find_undiscriminated", lambda model, theory: [])
    with pytest.raises(Violation, match="invariant 12"):
        aml.sparse_crossing(aml.Theory(4, POSITIVE, NEGATIVE), schedule=take_no_duples, check=True)


def test_the_fast_trainer_does_not_run_the_reference_on_a_reference_theory(monkeypatch):
    monkeypatch.delattr(aml_ref.Theory, "conflicts")
    theory = aml_ref.Theory(4, POSITIVE, NEGATIVE)
    assert aml_fast.Trainer(4).run(theory, 1).union.satisfies(theory)

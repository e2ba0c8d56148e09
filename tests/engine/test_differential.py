"""Both engines give the same atoms in the same order, and so the same results."""

import hashlib
import itertools
import os
import pickle
import random
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import aml_fast
import aml_ref
from aml_fast.kernels import VARIANT, VARIANTS
from aml_spec.strategies import options as option_values
from aml_spec.strategies import seeds, tasks, theories
from tests.helpers.engines import assert_engines_agree, list_terms, make_random_task
from tests.helpers.paths import ROOT_DIRECTORY


def record_run(aml, theory, batches, seed, options, **run_arguments):
    phases = []
    trainer = aml.Trainer(
        theory.signature,
        seed=seed,
        options=options,
        watch=lambda phase, **sets: phases.append((phase, sets)),
    )
    run = trainer.run(theory, batches, progress=phases.append, **run_arguments)
    return phases, run, trainer.state, trainer.tested


@given(theories(consistent=False))
def test_closures_and_conflicts(arguments):
    def run_scenario(aml):
        theory = aml.Theory(**arguments)
        return theory.conflicts(), [theory.closure({c}) for c in range(theory.signature.size)]

    assert_engines_agree(run_scenario)


@given(theories(max_constants=7), st.sampled_from([6, 12, 100_000]))
def test_freest_model(arguments, max_atoms):
    assert_engines_agree(lambda aml: aml.freest_model(aml.Theory(**arguments), max_atoms=max_atoms))


@given(
    theories(), seeds, option_values, st.sampled_from([aml_ref.every_duple, aml_ref.paper_schedule])
)
def test_every_phase_of_sparse_crossing(arguments, seed, options, schedule):
    assert_engines_agree(
        lambda aml: record_run(aml, aml.Theory(**arguments), 5, seed, options, schedule=schedule)
    )


@given(theories(consistent=False), seeds)
def test_inconsistent_theories(arguments, seed):
    assert_engines_agree(lambda aml: aml.sparse_crossing(aml.Theory(**arguments), 2, seed))


@given(theories(max_constants=5), seeds, option_values)
def test_misses_of_all_pairs_of_terms(arguments, seed, options):
    terms = list_terms(range(arguments["constants"]))

    def run_scenario(aml):
        theory = aml.Theory(**arguments)
        union = aml.sparse_crossing(theory, 3, seed, options=options).union
        assert union.satisfies(theory)
        return aml.miss_counts(union, terms, terms), aml.size_spectrum(union)

    assert_engines_agree(run_scenario)


@given(theories(), seeds, option_values, st.data())
def test_changing_batches(arguments, seed, options, data):
    def draw_sample(duples):
        return data.draw(st.lists(st.sampled_from(duples))) if duples else []

    pool = [*arguments["positive"], *arguments["soft"]]
    batches = [
        (draw_sample(arguments["positive"]), draw_sample(arguments["negative"]), draw_sample(pool))
        for _ in range(4)
    ]

    def run_scenario(aml):
        signature = aml.Signature(arguments["constants"], arguments["chains"])
        trainer, log = aml.Trainer(signature, seed=seed, options=options), []
        for batch, (positive, negative, soft) in enumerate(batches):
            log += [trainer.enforce(positive, negative, soft=soft), trainer.state]
            if batch == 0:
                log.append(trainer.add_constants(2, chains=[[signature.size + 1, signature.size]]))
            if batch == 1:
                trainer = pickle.loads(pickle.dumps(trainer))
            if batch == 2:
                trainer.filter_union(lambda atom: 0 not in atom)
                trainer.replace_master(list(trainer.master)[::2])
        return log

    assert_engines_agree(run_scenario)


@given(
    tasks(),
    seeds,
    option_values,
    st.sampled_from([aml_ref.every_duple, aml_ref.paper_schedule, aml_ref.tutorial_schedule]),
)
def test_classification(task, seed, options, schedule):
    levels, labels, lengths = task

    def run_scenario(aml):
        task = aml.embed(np.array(levels), labels, lengths)
        assert not task.theory.conflicts()
        run = aml.sparse_crossing(
            task.theory, 8, seed, schedule=schedule, patience=2, options=options
        )
        reduced = aml.reduce_union(run.union, task.theory, share=0.5, seed=seed)
        return task, run, reduced, aml.fewest_misses(reduced, task.classes, aml.Levels(levels))

    assert_engines_agree(run_scenario)


@pytest.mark.parametrize("form", ["fresh", "minimal"])
@pytest.mark.parametrize("constants", [63, 64, 65, 511, 512, 513])
def test_constants_either_side_of_a_word_and_a_block(constants, form):
    lengths = [70] * ((constants - 10) // 70) + [1] * ((constants - 10) % 70) + [5, 3]
    options = aml_ref.Options(trace_constraints=form)

    def run_scenario(aml):
        task = aml.embed(*make_random_task(12, lengths, constants))
        assert task.theory.signature.size == constants
        return aml.sparse_crossing(task.theory, 2, options=options)

    assert_engines_agree(run_scenario)


@pytest.mark.parametrize("count", [63, 64, 65, 511, 512, 513])
@pytest.mark.parametrize("large_side", ["positive", "negative"])
def test_duples_and_indicators_either_side_of_a_word_and_a_block(count, large_side):
    terms = list(itertools.combinations(range(1, 13), 6))
    random.Random(count).shuffle(terms)
    duples = [({0}, term) for term in terms]
    small_side = "negative" if large_side == "positive" else "positive"
    arguments = {"constants": 13, large_side: duples[:count], small_side: duples[-4:]}

    def run_scenario(aml):
        theory = aml.Theory(**arguments)
        trainer = aml.Trainer(13, seed=count)
        reports = [trainer.step(theory), trainer.step(theory)]
        assert large_side == "positive" or reports[0].indicators == count
        counts = aml.miss_counts(trainer.union, [{0}, {1, 2}], terms[:count])
        return reports, trainer.state, counts, aml.reduce_union(trainer.union, theory)

    assert_engines_agree(run_scenario)


@pytest.mark.slow
@pytest.mark.parametrize("variant", [variant for variant in VARIANTS if variant != VARIANT])
def test_other_kernel_variants(variant):
    # The estimators' kernels are built for each variant too.
    names = ["differential", "cover", "model_operations"]
    names += ["missed_atoms", "rule_kernels", "training_kernels", "binning", "projections"]
    paths = [list(ROOT_DIRECTORY.glob(f"tests/**/test_{name}.py")) for name in names]
    assert all(paths), f"no test file for one of {names}"
    files = itertools.chain(*paths)
    command = [sys.executable, "-m", "pytest", "-q", *files, "-k", "not other_kernel"]
    environment = os.environ | {"AML_KERNELS": variant}
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout


def test_draws_from_bitsets_of_many_blocks():
    arguments = {
        "constants": 4200,
        "positive": [({0}, range(1 + k, 4200, 3)) for k in range(3)],
        "negative": [({0}, range(1, 4200, 2 + k)) for k in (0, 2, 3)],
    }
    minimal = aml_ref.Options(trace_constraints="minimal")
    assert_engines_agree(
        lambda aml: aml.sparse_crossing(aml.Theory(**arguments), 3, options=minimal)
    )


def test_crossing_in_later_blocks_of_positives():
    rng = random.Random(0)
    duples = [({rng.randrange(8)}, rng.sample(range(8, 40), 12)) for _ in range(1130)]

    def run_scenario(aml):
        theory = aml.Theory(40, duples[:1100], duples[1100:])
        return record_run(aml, theory, 1, 0, aml_ref.Options())[0][:-1]

    (_, start), *phases = assert_engines_agree(run_scenario)
    crossed = [start["positive"].index(sets["duple"]) for name, sets in phases if name == "cross"]
    assert {index // 512 for index in crossed} == {0, 1, 2}


@pytest.mark.parametrize("seed", range(3))
def test_many_non_principal_partners(seed):
    rng = random.Random(seed)

    def draw_duples(count, size):
        return [({rng.randrange(30)}, rng.sample(range(30), size)) for _ in range(count)]

    positive, soft = draw_duples(45, 2), draw_duples(40, 3)
    assert_engines_agree(
        lambda aml: aml.sparse_crossing(aml.Theory(30, positive, soft=soft), 2, seed)
    )


def make_large_theory(aml, row_count):
    rng = random.Random(0)
    duples = [({rng.randrange(3)}, rng.sample(range(3, 43), 20)) for _ in range(8 + row_count)]
    return aml.Theory(43, duples[:8], duples[8:])


def run_large_batch(aml, threads=1, row_count=2200, atom_count=1100):
    """Run a batch of labeled rows from a union with more pinning terms than a block."""
    rng = random.Random(1)
    labels = [rng.sample(range(3), 1 + (rng.random() < 0.1)) for _ in range(atom_count)]
    union = [frozenset(constants + rng.sample(range(3, 43), 7)) for constants in labels]
    trainer = aml.Trainer(43, threads=threads)
    trainer.state = trainer.state._replace(master=union[:60], union=union)
    return trainer.step(make_large_theory(aml, row_count)), trainer.state


def test_many_pinning_terms_and_negatives():
    (candidates, indicators, *_), _ = assert_engines_agree(run_large_batch)
    assert candidates > 3000 and indicators > 700


@pytest.mark.parametrize(
    ("form", "expected"), [("fresh", "4e765c13aefb"), ("minimal", "64b9c19149c9")]
)
def test_thousands_of_rows_keep_their_atoms(form, expected):
    """Too many for the reference, so the digests guard aml_fast's own atoms against change."""
    rng = random.Random(0)
    bits = np.array([rng.choices([0, 1], k=24) for _ in range(3000)])
    levels = np.hstack([bits, 1 - bits])
    theory = aml_fast.embed(levels, bits[:, :5].sum(axis=1) % 3, [1] * 48).theory
    # With labels on the right, some partners are not principal.
    theory = theory.extended(positive=[({c}, {48, 49, 50}) for c in range(6)])
    run = aml_fast.sparse_crossing(theory, 6, options=aml_ref.Options(trace_constraints=form))
    models = run.master, run.union, aml_fast.reduce_union(run.union, theory)
    assert all(model.satisfies(theory) for model in models)
    positions = [model.generators.indices.tolist() for model in models]
    assert hashlib.sha256(repr(positions).encode()).hexdigest()[:12] == expected


def test_a_batch_too_large_for_the_cache_on_any_number_of_threads():
    serial, parallel = (
        run_large_batch(aml_fast, n, row_count=12_000, atom_count=5000) for n in (1, 3)
    )
    assert serial == parallel
    assert aml_fast.Atomization(43, serial[1].master).satisfies(make_large_theory(aml_fast, 12_000))

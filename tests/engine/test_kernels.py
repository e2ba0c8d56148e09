"""The compiled modules: their stubs, argument checks, threads, and the limits of their layouts."""

import hashlib
import os
import random
import subprocess
import sys

import numpy as np
import pytest

import aml_fast
import aml_ref
from aml_fast.kernels import VARIANTS, native
from tests.helpers.engines import assert_engines_agree


@pytest.mark.slow
def test_the_stubs_match_the_build(tmp_path):
    pytest.importorskip("mypy")
    names = ["aml_fast.kernels.cpu", "aml_fast.kernels.native"]
    # Cython adds these attributes.
    allowlist = tmp_path / "allowlist"
    allowlist.write_text(r".*\.__(pyx_\w+|test|reduce|setstate)__")
    options = ["--allowlist", allowlist, "--ignore-unused-allowlist"]
    command = [sys.executable, "-m", "mypy.stubtest", *names, *options]
    result = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert result.returncode == 0, result.stdout + result.stderr


def test_the_build_has_the_variants_that_this_cpu_runs():
    # Otherwise the kernels would be slow, and the tests that compare variants would be empty.
    extensions = np.show_config("dicts")["SIMD Extensions"]
    has_avx2 = "X86_V3" in extensions["baseline"] + extensions.get("found", [])
    assert VARIANTS[:2] == (["baseline", "avx2"] if has_avx2 else ["baseline"])


def test_a_variant_that_cannot_run_is_rejected():
    command = [sys.executable, "-c", "import aml_fast"]
    environment = os.environ | {"AML_KERNELS": "sse9"}
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert "ImportError: AML_KERNELS is 'sse9', but this build has only baseline" in result.stderr


def make_ints(*values):
    return np.array(values, np.int32)


EMPTY = make_ints()
CHAINS = native.Chains(make_ints(2, 1))
TERMS = CHAINS.pack_terms((make_ints(0, 1, 2), make_ints(0, 2)))
NO_ATOMS = make_ints(0), EMPTY
ONE_ATOM = make_ints(0, 1), make_ints(2)
OUT_OF_RANGE = make_ints(0, 1), make_ints(3)
POSITION_ERROR = "positions must be from 0 to 2"


def make_table(left=(0,), right=(1,), counts=(1, 0, 0), terms=TERMS):
    return native.DupleTable(CHAINS, terms, make_ints(*left), make_ints(*right), *counts)


def make_learner(master=NO_ATOMS, union=NO_ATOMS, stored=EMPTY):
    instance = native.Learner(master, union, 0, 0)
    instance.load_table(make_table(), stored)
    return instance


def run_batch(instance):
    instance.begin_batch(make_ints(0), EMPTY, 0, 0, 1)
    return instance.finish_batch(0, 0, aml_fast.Options(), None)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: native.Chains(np.array([2])), "1-D array of int32"),
        (lambda: native.Chains(make_ints(2, 0)), "lengths must be positive, not 0"),
        (lambda: native.Chains(make_ints(1, 1, 1)[::2]), "contiguous"),
        (lambda: native.Chains(np.ones(5, np.uint8)[1:].view(np.int32)), "aligned"),
        (lambda: CHAINS.pack_terms(OUT_OF_RANGE), POSITION_ERROR),
        (lambda: CHAINS.pack_terms((make_ints(0, 2), make_ints(0))), "indptr must ascend"),
        (lambda: CHAINS.pack_terms((make_ints(0, 1, 0), make_ints(0))), "indptr must ascend"),
        (lambda: CHAINS.pack_terms((EMPTY, EMPTY)), "indptr must ascend"),
        (lambda: CHAINS.pack_levels(np.zeros((1, 3), np.uint8)), "at most 2 columns, not 3"),
        (lambda: CHAINS.pack_levels(np.zeros((1, 2), np.uint8), -1), "extra_rows must be"),
        (lambda: CHAINS.unpack_term(TERMS[0, :4]), "8 words, not 4"),
        (lambda: native.allocate_bitsets(-1, 1), "must fit uint32"),
        (lambda: native.find_first_equal_rows(TERMS[:, :3].copy()), "8 words, not 3"),
        (lambda: make_table(terms=~TERMS), "padding of bitset 0"),
        (lambda: make_table(right=()), "left has 1 items, but right has 0"),
        (lambda: make_table(left=(2,)), "left must be from 0 to 1"),
        (lambda: make_table(right=(-1,)), "right must be from 0 to 1"),
        (lambda: make_table(counts=(1, 1, 0)), "at most 1 duples"),
        (lambda: make_table(counts=(2, -1, 0)), "at most 1 duples"),
        (lambda: make_table().find_rivals(make_ints(1)), "positive must be from 0 to 0"),
        (lambda: native.find_non_redundant_atoms(CHAINS, OUT_OF_RANGE), POSITION_ERROR),
        (lambda: native.find_respecting_atoms(make_table(), OUT_OF_RANGE), POSITION_ERROR),
        (lambda: native.find_undiscriminated(make_table(), OUT_OF_RANGE, True), POSITION_ERROR),
        (lambda: native.reduce_union(make_table(), OUT_OF_RANGE, 1, 0, 1), POSITION_ERROR),
        (lambda: native.find_missed_terms(CHAINS, ONE_ATOM, TERMS[0]), "2-D array of uint64"),
        (lambda: native.count_misses(CHAINS, ONE_ATOM, TERMS, np.tile(TERMS, 2)), "not 16"),
        (lambda: native.embed(CHAINS, TERMS.copy(), EMPTY, 4), "class_count must be"),
        (lambda: native.embed(CHAINS, TERMS.copy(), make_ints(1), 1), "labels must be"),
        (lambda: native.embed(CHAINS, TERMS.copy(), make_ints(0, 0), 1), "3 rows, not 2"),
        (lambda: native.sample_indices(-1, 0, 0, 0, 0), "total must be"),
        (lambda: native.Learner(NO_ATOMS, ONE_ATOM, 2, 0), "tested must be from 0 to 1, not 2"),
        (lambda: native.Learner(NO_ATOMS, NO_ATOMS, 0, -1), "skip must be"),
        (
            lambda: native.Learner(NO_ATOMS, NO_ATOMS, 0, 0).begin_batch(EMPTY, EMPTY, 0, 0, 1),
            "load_table",
        ),
        (lambda: make_learner(master=(make_ints(0, 0), EMPTY)), "at least one generator"),
        (lambda: make_learner(union=OUT_OF_RANGE), POSITION_ERROR),
        (lambda: make_learner(stored=make_ints(1)), "stored must be from 0 to 0"),
        (lambda: make_learner().begin_batch(make_ints(1), EMPTY, 0, 0, 1), "0 to 0, not 1"),
        (lambda: make_learner().finish_batch(0, 0, aml_fast.Options(), None), "begin_batch must"),
        (lambda: run_batch(make_learner(master=OUT_OF_RANGE)), POSITION_ERROR),
    ],
)
def test_a_kernel_rejects_an_invalid_argument(call, message):
    with pytest.raises((TypeError, ValueError, IndexError), match=message):
        call()


def test_the_atoms_do_not_depend_on_the_threads():
    # Large enough that transposing, testing the union and indexing the dual all start a thread.
    ink = np.random.default_rng(0).random((12_000, 600)) < 0.5
    theory = aml_fast.embed(np.hstack([ink, ~ink]), ink[:, :3].sum(axis=1), [1] * 1200).theory

    def select_duples(theory, batch, sample):
        return range(len(theory.positive)), range(len(theory.negative) if batch == 2 else 3000)

    serial, parallel = (
        aml_fast.sparse_crossing(theory, 3, schedule=select_duples, threads=n) for n in (1, 3)
    )
    assert serial == parallel and len(serial.union) > 1200


def test_threads_must_be_a_count(aml):
    with pytest.raises(ValueError, match="threads must be between 1 and"):
        aml.Trainer(2, threads=0)


@pytest.mark.parametrize("container", [list, tuple, np.array])
def test_a_repeated_positive_repeats_its_rivals(aml, container):
    theory = aml.Theory(4, [({0}, {2}), ({1}, {3})], [({1}, {2}), ({0}, {3})])
    assert list(theory.rivals(container([1, 0, 1]))) == [1, 0, 1]


# The master's layout depends on these sizes. A co-trace is narrow up to 128 indicators, and one
# block up to 512. Entries are indexed in strips of 64 and counted in chunks of 256. Large products
# switch simplification to coverage by indicator, and a block of positives to marking by terms.
@pytest.mark.parametrize(
    "form, size, chain_length, indicator_count, positive_count, product_count, product_size",
    [
        pytest.param("minimal", 400, 1, 128, 8, 70, 2, id="narrow, small products"),
        pytest.param("minimal", 400, 1, 129, 8, 260, 2, id="wide, small products"),
        pytest.param("fresh", 400, 1, 513, 4, 260, 2, id="two blocks, small products"),
        pytest.param("minimal", 60, 1, 40, 530, 300, 12, id="narrow, large products"),
        pytest.param("fresh", 70, 1, 513, 8, 300, 12, id="two blocks, large products"),
        pytest.param("minimal", 340, 150, 100, 30, 70, 4, id="narrow, long chains"),
        pytest.param("fresh", 340, 150, 200, 10, 70, 4, id="wide, long chains"),
    ],
)
def test_each_layout_of_the_master_gives_the_reference_atoms(
    form, size, chain_length, indicator_count, positive_count, product_count, product_size
):
    rng = random.Random(0)
    labels, features = range(3), range(3, size)
    long_chains = [features[:chain_length], features[chain_length : 2 * chain_length]]
    unchained = features[2 * chain_length :]

    def draw_duple():
        return {rng.choice(labels)}, [*map(rng.choice, long_chains), *rng.sample(unchained, 10)]

    def draw_product():
        return [rng.choice(labels), *rng.sample(features, product_size - 1)]

    positive = [draw_duple() for _ in range(positive_count)]
    negative = [draw_duple() for _ in range(indicator_count)]
    products = [draw_product() for _ in range(product_count)]
    options = aml_ref.Options(trace_constraints=form, reduce_indicators=False, growth=1.2)

    def run_scenario(aml):
        theory = aml.Theory(size, positive, negative, chains=long_chains)
        trainer = aml.Trainer(theory.signature, options=options)
        principal = theory.signature.principal_atoms[::2]
        atoms = [*principal, *map(theory.signature.generate_atom, products)]
        trainer.replace_master(atoms)
        assert trainer.step(theory).indicators == indicator_count
        return trainer.state

    assert_engines_agree(run_scenario)


def make_rule_theory(rng):
    size = rng.choice([40, 70, 300, 520, 1100])
    width, order = rng.choice([2, 3, 6, 20]), rng.sample(range(size), size)
    chains = [order[3 * k :: 19] for k in range(rng.choice([0, 0, 2, 6]))]
    lefts = rng.sample(order, rng.choice([3, size // 3, size]))
    max_left_size = rng.choice([1, 1, 3])

    def draw_duples(count):
        sizes = [
            (rng.randint(1, max_left_size), rng.randint(width // 2, width)) for _ in range(count)
        ]
        return [(rng.sample(lefts, left), rng.sample(order, right)) for left, right in sizes]

    positive = draw_duples(rng.choice([size // 2, size, 600]))
    soft = draw_duples(rng.choice([5, 70, 700]))
    conflicts = aml_fast.Theory(size, positive, soft, chains=chains).conflicts()
    theory = aml_fast.Theory(size, positive, soft=soft, chains=chains)
    return theory.extended(negative=[duple for duple in theory.soft[::2] if duple not in conflicts])


def make_row_theory(rng):
    lengths = rng.choices([1, 1, 1, 3, 15, 70], k=rng.choice([3, 10, 60]))
    row_count, class_count = rng.choice([20, 130, 600, 1300]), rng.choice([2, 5, 40])
    levels = np.array([[rng.randint(0, length) for length in lengths] for _ in range(row_count)])
    if rng.random() < 0.6:
        levels, lengths = np.hstack([levels, lengths - levels]), lengths * 2
    return aml_fast.embed(levels, levels[:, :3].sum(axis=1) % class_count, lengths).theory


def train_models(aml, make_theory, seed):
    """Return the master, union, reduced union and cover that `aml` gives for one random case."""
    rng = random.Random(seed)
    theory = make_theory(rng)
    form = rng.choice(["fresh", "minimal"])
    options = aml.Options(trace_constraints=form, reduce_indicators=seed % 5 > 0)
    schedule = rng.choice([aml.every_duple, aml.paper_schedule, aml.tutorial_schedule])
    run = aml.sparse_crossing(theory, 4, seed, schedule=schedule, patience=2, options=options)
    return run.master, run.union, aml.reduce_union(run.union, theory), aml.cover(theory, 30)


@pytest.mark.parametrize(
    ("make_theory", "expected"),
    [(make_rule_theory, "f47cd2d8709d"), (make_row_theory, "073b2c4e3760")],
)
def test_theories_too_large_for_the_reference_keep_their_atoms(make_theory, expected):
    """The digests are aml_fast's own, so they only guard its atoms against change.

    When they were taken, aml_ref gave the same four models on the 34 of these 80 cases that it
    finished within 2.5 CPU seconds.
    """
    digest = hashlib.sha256()
    for seed in range(40):
        for model in train_models(aml_fast, make_theory, seed):
            digest.update(repr(model.generators.indices.tolist()).encode())
    assert digest.hexdigest()[:12] == expected

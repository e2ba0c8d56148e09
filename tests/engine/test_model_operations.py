"""Operations on models, against their definitions by brute force and between the engines."""

import functools
import itertools
import random
import re

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import aml_fast
import aml_ref
from aml_spec.strategies import theories
from tests.helpers.engines import ENGINES, assert_engines_agree, list_terms

NAMES = "abcde"


@st.composite
def random_models(draw, names=NAMES, order=None):
    """Draw a model over some of `names`. With an `order`, every chain is a subsequence of it."""
    names = draw(st.permutations(names))[draw(st.integers(0, 2)) :]
    chain_ids = {name: draw(st.integers(0, 3)) for name in names}
    ascending = [name for name in order or draw(st.permutations(names)) if name in names]
    chains = [[name for name in ascending if chain_ids[name] == index] for index in range(2)]
    signature = aml_ref.Signature(names, filter(None, chains))
    generator_sets = st.sets(st.integers(0, len(names) - 1), min_size=1, max_size=3)
    atoms = [signature.generate_atom(item) for item in draw(st.lists(generator_sets, max_size=8))]
    unions = [first | second for first, second in itertools.combinations(atoms, 2)]
    if unions:
        atoms += draw(st.lists(st.sampled_from(unions), max_size=3))
    return aml_ref.Atomization(signature, atoms)


def convert_model(engine, model):
    return engine.Atomization(model.signature, model)


def list_named_atoms(model):
    return [frozenset(model.signature.names[c] for c in atom) for atom in model]


def holds_by_name(atoms, left, right):
    return all(atom & right for atom in atoms if atom & left)


def find_holding_duples(model, names=None):
    """Return every duple over `names`, by default all of the model's, that holds in it."""
    atoms, terms = list_named_atoms(model), list_terms(names or model.signature.names)
    return {duple for duple in itertools.product(terms, repeat=2) if holds_by_name(atoms, *duple)}


def compute_on_both_engines(operation, *operands):
    """Return the model that `operation(engine, *operands)` gives, after comparing the engines."""
    results = [
        operation(engine, *(convert_model(engine, model) for model in operands))
        for engine in ENGINES
    ]
    reference, fast = results
    assert [type(result) for result in results] == [engine.Atomization for engine in ENGINES]
    assert (reference.signature, list(reference)) == (fast.signature, list(fast))
    # Equal atoms could still be stored with generators that are not minimal.
    assert fast == convert_model(aml_fast, reference)
    return reference


def remove_redundant(engine, model):
    return model.remove_redundant()


def merge_models(engine, first, second):
    return engine.merge_models(first, second)


@given(random_models())
def test_remove_redundant_keeps_exactly_the_atoms_that_are_no_union_of_others(model):
    def is_union_of_others(atom):
        others = [other for other in model if other != atom]
        return any(frozenset().union(*subset) == atom for subset in list_terms(others))

    reduced = compute_on_both_engines(remove_redundant, model)
    assert list(reduced) == [atom for atom in model if not is_union_of_others(atom)]
    assert find_holding_duples(reduced) == find_holding_duples(model)


@given(random_models(), st.data())
def test_models_are_equivalent_exactly_when_the_same_duples_hold(model, data):
    # A small edit, so that both results are common.
    atoms = list_named_atoms(model)
    terms = st.sampled_from(list_terms(model.signature.names))
    atoms = atoms[data.draw(st.integers(0, 1)) :] + data.draw(st.lists(terms, max_size=1))
    other = aml_ref.Atomization(data.draw(st.permutations(model.signature.names)), atoms)
    expected = find_holding_duples(model) == find_holding_duples(other)
    for own_engine, other_engine in itertools.product(ENGINES, repeat=2):
        first, second = convert_model(own_engine, model), convert_model(other_engine, other)
        assert first.is_equivalent(second) is expected
        assert second.is_equivalent(first) is expected


@pytest.mark.parametrize("chains", [[], [[2, 0]]])
def test_equivalence_of_every_pair_of_models_of_three_constants(aml, chains):
    signature = aml.Signature(["a", "b", "c"], chains)
    atoms = list({signature.generate_atom(term) for term in list_terms(range(3))})
    all_models = [aml.Atomization(signature, subset) for subset in [(), *list_terms(atoms)]]
    relations = [find_holding_duples(model) for model in all_models]
    for first, second in itertools.combinations(range(len(all_models)), 2):
        expected = relations[first] == relations[second]
        assert all_models[first].is_equivalent(all_models[second]) is expected


def test_a_chain_is_equivalent_to_its_positive_duples(aml):
    chained = aml.freest_model(aml.Theory(3, chains=[[2, 0]]))
    assert chained.is_equivalent(aml.freest_model(aml.Theory(3, [({2}, {0})])))
    assert not chained.is_equivalent(aml.freest_model(aml.Theory(3, [({0}, {2})])))


@given(random_models(), st.data())
def test_restrict_preserves_the_duples_over_its_constants(model, data):
    names = data.draw(st.lists(st.sampled_from(model.signature.names), min_size=1))
    restricted = compute_on_both_engines(lambda engine, model: model.restrict(names), model)
    selected = [name for name in model.signature.names if name in names]
    assert list(restricted.signature.names) == selected
    assert find_holding_duples(restricted) == find_holding_duples(model, selected)
    intersections = {atom & set(names) for atom in list_named_atoms(model)} - {frozenset()}
    assert set(list_named_atoms(restricted)) == intersections


def test_restrict_reindexes_unnamed_constants_and_keeps_their_chain_order(aml):
    model = aml.Atomization(aml.Signature(5, [[4, 1, 3, 0]]), [{0, 1, 3}, {2}])
    restricted = model.restrict(np.array([4, 3, 0]))
    assert restricted == aml.Atomization(aml.Signature(3, [[2, 1, 0]]), [{0, 1}])


def list_chain_links(*signatures):
    return [
        (signature.names[lower], signature.names[upper])
        for signature in signatures
        for lower, upper in signature.successors.items()
    ]


def close_downward(term, links):
    for _ in NAMES:
        term |= {lower for lower, upper in links if upper in term}
    return term


@given(random_models(order=NAMES), random_models(order=NAMES))
def test_a_duple_holds_in_a_merge_when_it_holds_in_both_models_under_all_chains(first, second):
    merged = compute_on_both_engines(merge_models, first, second)
    names = list(dict.fromkeys(first.signature.names + second.signature.names))
    assert list(merged.signature.names) == names
    links = list_chain_links(first.signature, second.signature)
    down_sets = {term: close_downward(term, links) for term in list_terms(names)}
    atoms = list_named_atoms(first) + list_named_atoms(second)
    assert find_holding_duples(merged) == {
        (left, right)
        for left, right in itertools.product(down_sets, repeat=2)
        if holds_by_name(atoms, down_sets[left], down_sets[right])
    }
    assert merged.is_equivalent(aml_fast.merge_models(second, first))


@given(random_models(), random_models())
def test_a_merge_without_chains_has_exactly_the_atoms_of_both(first, second):
    first, second = (aml_ref.Atomization(model.signature.names, model) for model in (first, second))
    merged = compute_on_both_engines(merge_models, first, second)
    assert set(list_named_atoms(merged)) == {*list_named_atoms(first), *list_named_atoms(second)}


@given(random_models(), random_models())
def test_a_merge_fails_exactly_when_the_chains_form_a_cycle(first, second):
    links = list_chain_links(first.signature, second.signature)
    if any(upper in close_downward({lower}, links) for lower, upper in links):
        for engine in ENGINES:
            with pytest.raises(ValueError, match="in a cycle"):
                engine.merge_models(first, second)
    else:
        compute_on_both_engines(merge_models, first, second)


def test_models_with_different_thresholds_merge_repeatedly(aml):
    def make_model(thresholds, label):
        names = [f"age≥{threshold}" for threshold in thresholds]
        return aml.Atomization(aml.Signature([*names, label], [names]), [[*names, label]])

    operands = [make_model([18, 30, 65], "a"), make_model([18, 40, 65], "b")]
    operands.append(make_model([30, 40], "c"))
    merged = functools.reduce(aml.merge_models, operands)
    all_ages = {"age≥18", "age≥30", "age≥40", "age≥65"}
    expected = [all_ages | {"a"}, all_ages | {"b"}, all_ages - {"age≥18"} | {"c"}]
    assert sorted(map(sorted, list_named_atoms(merged))) == sorted(map(sorted, expected))


def test_unnamed_models_with_equal_signatures_merge_by_index(aml):
    first, second = (aml.Atomization(aml.Signature(3, [[1, 0]]), [atom]) for atom in ({0}, {2}))
    assert aml.merge_models(first, second) == first | second


@pytest.mark.parametrize("constants", [0, 2, [], ["a"]])
def test_operations_on_a_model_with_no_atoms(aml, constants):
    model = aml.Atomization(constants)
    assert model.remove_redundant() == model and model.is_equivalent(model)
    assert aml.merge_models(model, model) == model
    if model.signature.size:
        assert not list(model.restrict([0]))


@given(theories(consistent=False), st.data())
def test_find_undiscriminated_lists_the_negatives_with_no_misses(arguments, data):
    theory = aml_ref.Theory(**arguments)
    atoms = data.draw(st.lists(st.sampled_from(theory.signature.principal_atoms), max_size=3))
    negative = [*theory.negative, *theory.soft]
    assume(negative)
    expected = [index for index, duple in enumerate(negative) if holds_by_name(atoms, *duple)]
    for engine in ENGINES:
        assert engine.Atomization(theory.signature, atoms).find_undiscriminated(theory) == expected


def make_wide_model(seed, constant_count, atom_count):
    """Return a model with shuffled names, long and short chains, and many redundant atoms."""
    rng = random.Random(seed)
    names = [f"c{index}" for index in rng.sample(range(constant_count + 9), constant_count)]
    ascending = sorted(names)[: constant_count // 2]
    stride = rng.choice([3, 11])
    signature = aml_ref.Signature(names, [ascending[start::stride] for start in range(stride)])
    atoms = [
        signature.generate_atom(rng.sample(range(constant_count), rng.randint(1, 4)))
        for _ in range(atom_count)
    ]
    atoms += [aml_ref.join(rng.sample(atoms, rng.randint(2, 12))) for _ in range(atom_count)]
    atoms += [atom | signature.generate_atom([rng.randrange(9)]) for atom in atoms[::3]]
    return aml_ref.Atomization(signature, atoms)


@pytest.mark.parametrize("constant_count", [24, 63, 65, 513])
def test_the_engines_agree_on_wide_models(constant_count):
    first, second = (make_wide_model(seed, constant_count, 120) for seed in (1, 2))
    reduced = compute_on_both_engines(remove_redundant, first)
    assert 10 < len(reduced) < 0.7 * len(first)
    compute_on_both_engines(lambda _, model: model.restrict(range(0, constant_count, 3)), first)
    compute_on_both_engines(merge_models, first, second)
    assert assert_engines_agree(
        lambda engine: [
            convert_model(engine, first).is_equivalent(convert_model(engine, other))
            for other in (reduced, aml_ref.Atomization(first.signature, list(reduced)[1:]))
        ]
    ) == [True, False]


def test_redundant_atoms_are_detected_among_fifty_thousand():
    # No set of 5 constants is a union of other sets that have at least 5.
    rng = random.Random(0)
    essential = [frozenset(rng.sample(range(400), 5)) for _ in range(40_000)]
    unions = [aml_ref.join(rng.sample(essential, 3)) for _ in range(10_000)]
    model, expected = (
        aml_fast.Atomization(400, atoms) for atoms in (essential + unions, essential)
    )
    assert model.remove_redundant() == expected and model.is_equivalent(expected)


def test_an_atom_may_have_more_generators_than_a_call_stack_has_frames():
    count = 300_000
    model = aml_fast.Atomization(count, [range(count), range(count - 1), [count - 1]])
    assert model.remove_redundant().sizes() == [count - 1, 1]


def make_named(aml, *names):
    return aml.Atomization(names)


def make_chained(aml, chain):
    return aml.Atomization(aml.Signature(3, [chain]))


@pytest.mark.parametrize(
    ("call", "error_type", "message"),
    [
        (lambda aml: aml.Atomization(2).restrict([]), ValueError, "constants must not be empty"),
        (lambda aml: aml.Atomization(2).restrict([2]), ValueError, "unknown constant 2"),
        (lambda aml: make_named(aml, "a").restrict(["b"]), ValueError, "unknown constant 'b'"),
        (lambda aml: make_named(aml, "a").restrict("a"), TypeError, "must be a collection"),
        (lambda aml: aml.Atomization(2).is_equivalent([{0}]), TypeError, "other must be of type"),
        (
            lambda aml: aml.Atomization(2).is_equivalent(aml.Atomization(3)),
            ValueError,
            "2 and 3 unnamed constants",
        ),
        (
            lambda aml: make_named(aml, "a").is_equivalent(make_named(aml, "a", "b")),
            ValueError,
            "only one of the models has the constant 'b'",
        ),
        (
            lambda aml: make_named(aml, "a").is_equivalent(aml.Atomization(1)),
            ValueError,
            "only one of the models has names",
        ),
        (lambda aml: aml.merge_models(None, aml.Atomization(1)), TypeError, "first must be of"),
        (lambda aml: aml.merge_models(aml.Atomization(1), None), TypeError, "second must be of"),
        (
            lambda aml: aml.merge_models(aml.Atomization(1), make_named(aml, "a")),
            ValueError,
            "only one of the models has names",
        ),
        (
            lambda aml: aml.merge_models(aml.Atomization(2), aml.Atomization(3)),
            ValueError,
            "their signatures differ: 2 and 3 constants",
        ),
        (
            lambda aml: aml.merge_models(make_chained(aml, [0, 1]), make_chained(aml, [1, 2])),
            ValueError,
            "their signatures differ",
        ),
        (
            lambda aml: aml.Atomization.from_generators(aml.Signature(2), [[0], [-1]]),
            ValueError,
            "unknown constant -1 in atom 1",
        ),
    ],
)
def test_invalid_arguments_are_rejected(aml, call, error_type, message):
    with pytest.raises(error_type, match=re.escape(message)):
        call(aml)

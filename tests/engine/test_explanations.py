"""Proofs and counter-examples, checked against the definitions."""

import itertools
import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import aml_ref
from aml_ref.algebra import discriminates, respects
from aml_ref.explanation import Explainer

CONSTANT_COUNT = 7
terms = st.frozensets(st.integers(0, CONSTANT_COUNT - 1), min_size=1, max_size=3)
duples = st.tuples(terms, terms)
chains = st.sampled_from([[], [[4, 0, 2]], [[0, 1], [6, 5, 3]]])


def is_counter_example(theory, constants, duple):
    atom, signature = frozenset(constants), theory.signature
    return (
        signature.compute_down_set(set(signature.order) - atom).isdisjoint(atom)
        and discriminates(atom, duple)
        and respects(atom, theory.positive)
    )


@settings(max_examples=500)
@given(st.lists(duples, max_size=14), duples, chains)
def test_every_explanation_is_valid_and_minimal(positive, query, chains):
    theory = aml_ref.Theory(CONSTANT_COUNT, positive, chains=chains)
    explanation = theory.explain(*query)
    left, right = explanation.duple
    assert explanation.follows == (left <= theory.closure(right))
    if not explanation.follows:
        atom = explanation.counter_example
        assert is_counter_example(theory, atom, explanation.duple)
        subsets = (subset for n in range(len(atom)) for subset in itertools.combinations(atom, n))
        assert not any(is_counter_example(theory, subset, explanation.duple) for subset in subsets)
        return
    derived = set(right)
    for duple, gives, by_chain in explanation.steps:
        assert duple.right <= derived and gives <= duple.left
        assert (
            duple.left <= theory.signature.compute_down_set(duple.right)
            if by_chain
            else duple in theory.positive
        )
        derived |= gives
    assert left <= derived
    for rule in explanation.positives:
        others = [other for other in explanation.positives if other != rule]
        assert not left <= aml_ref.Theory(theory.signature, others).closure(right)


@given(st.lists(duples, max_size=14), st.lists(terms, max_size=6), terms, terms, chains)
def test_earlier_queries_do_not_change_an_explanation(positive, lefts, first, second, chains):
    theory = aml_ref.Theory(CONSTANT_COUNT, positive, chains=chains)
    explainer = Explainer(theory.signature, theory.positive)
    for right, left in itertools.product([first, second], lefts):
        explanation = theory.explain(left, right)
        assert explainer.explain(explanation.duple) == explanation


def test_a_step_that_a_later_one_makes_unnecessary_is_dropped(aml):
    # The first rule derives 1 first, but the third, which 3 needs anyway, derives it too.
    theory = aml.Theory(4, [({1}, {0}), ({2}, {0}), ({1, 3}, {2})])
    assert theory.explain({1, 3}, {0}).positives == list(theory.positive[1:])


def test_a_proof_may_be_thousands_of_steps_long(aml):
    theory = aml.Theory(5001, [({c + 1}, {c}) for c in range(5000)])
    assert theory.explain({5000}, {0}).positives == list(theory.positive)


def test_a_counter_example_may_hold_a_path_of_many_thousand_rules(aml):
    # Traversing the path again from each of its constants would take minutes.
    theory = aml.Theory(20_002, [({c + 1}, {c}) for c in range(20_000)])
    assert theory.explain({20_000}, {20_001}).counter_example == set(range(20_001))


def test_the_error_is_short_but_carries_every_conflict(aml):
    positive = [({c + 1}, {c}) for c in range(30)] + [(range(31, 2031), {30})]
    theory = aml.Theory(2051, positive, [({c}, {0, *range(2031, 2051)}) for c in range(31, 2031)])
    with pytest.raises(aml.InconsistentTheory) as caught:
        aml.sparse_crossing(theory.extended(negative=[({0}, {1})]))
    error = pickle.loads(pickle.dumps(caught.value))
    lines = str(error).splitlines()
    assert len(lines) == 47 and max(map(len, lines)) < 100 and len(repr(error)) < 100
    assert "2,000 negative duples" in lines[0] and "1,995 more" in lines[-1]
    assert lines[5:8] == ["    {4} ≤ {3}", "    … 24 more steps", "    {29} ≤ {28}"]
    assert error.conflicts == tuple(theory.negative)


def test_each_conflict_has_its_own_proof(aml):
    positive = [(["b"], ["a"]), (["c"], ["b"]), (["a"], ["d"])]
    negative = [(["c"], ["a"]), (["d"], ["a"]), (["b"], ["d"]), (["a"], ["a", "b"])]
    theory = aml.Theory(list("abcd"), positive, negative)
    with pytest.raises(aml.InconsistentTheory) as caught:
        aml.freest_model(theory)
    assert [explanation.format_proof() for explanation in caught.value.explanations] == [
        ["{b} ≤ {a}", "{c} ≤ {b}"],
        ["{a} ≤ {d}", "{b} ≤ {a}"],
        ["the right term contains the left one"],
    ]


def test_control_characters_in_names_are_escaped(aml):
    theory = aml.Theory(["\x1b[2J", "b\nc"], [([0], [1])], [([0], [1])])
    with pytest.raises(aml.InconsistentTheory) as caught:
        aml.sparse_crossing(theory)
    for text in map(str, [caught.value, theory.explain([0], [1]), theory.explain([1], [0])]):
        assert "\x1b" not in text and r"\x1b[2J" in text and r"b\nc" in text

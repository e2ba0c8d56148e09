"""Each clause of each check fails on a small invalid input."""

import itertools
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

import aml_ref
from aml_spec import (
    Violation,
    algebra,
    batches,
    covering,
    full,
    inputs,
    models,
    sparse,
    sparsity,
    verify,
)
from aml_spec.concrete import INDEX_BLOCK_SIZE, ClosureSystem, DupleSet, list_terms
from aml_spec.logic import is_greedy_cover
from tests.helpers.specification import collect_checks


def parse_sets(text):
    """Read "01 2" as {{0, 1}, {2}}."""
    return frozenset(frozenset(map(int, word)) for word in text.split())


def parse_duples(*texts):
    """Read "0 12" as ({0}, {1, 2})."""
    return [tuple(frozenset(map(int, word)) for word in text.split()) for text in texts]


NO_CHAINS = [[0], [1], [2]]
POSITIVE, NEGATIVE = parse_duples("0 1"), parse_duples("0 2")
POSITIVE_SET, NEGATIVE_SET, EMPTY = DupleSet(POSITIVE), DupleSet(NEGATIVE), frozenset()
BASE = ClosureSystem(NO_CHAINS, POSITIVE).make_state(NEGATIVE, dual=parse_sets("2"))
BASE = BASE._replace(pending=POSITIVE_SET, duple=POSITIVE[0])
CHAINED = ClosureSystem([[0], [1, 2]], []).make_state()
TERMS = [frozenset(list_terms(range(size))) for size in range(4)]
TWO_ROWS = aml_ref.Theory(4, parse_duples("0 2", "0 3"), parse_duples("1 2"))
TASK = aml_ref.embed([[1], [2]], [0, 1], [2]).theory


def make_state(**fields):
    """Return the theory 0 ≤ 1 and 0 ≰ 2, with the indicator {2}, and with `fields` replaced."""
    parsed = {name: parse_sets(text) for name, text in fields.items() if isinstance(text, str)}
    return BASE._replace(**fields | parsed)


def make_transition(old_master, new_master, **new_fields):
    return make_state(master=old_master), make_state(master=new_master, **new_fields)


# A check, its arguments, and a part of the expected message.
INVALID_INPUTS = [
    (algebra.semilattice_laws, (TERMS[1], lambda a, b: False), "not below itself"),
    (algebra.semilattice_laws, (TERMS[2], lambda a, b: a == b), "not their join"),
    (algebra.semilattice_laws, (TERMS[3], lambda a, b: max(a) <= max(b) + 1), "transitive"),
    (algebra.closed_complements, (BASE, *[parse_sets("0 01")] * 2), "{0} was wrongly kept"),
    (algebra.closed_complements, (BASE, parse_sets("01"), EMPTY), "wrongly dropped"),
    (algebra.consistency, (make_state(closures="1"), EMPTY), "{1} is not closed"),
    (algebra.consistency, (make_state(negative=POSITIVE_SET), EMPTY), "accepted"),
    (algebra.consistency, (BASE, NEGATIVE_SET), "rejected"),
    (algebra.separation, (BASE, parse_sets("01 2"), parse_sets("0")), "fits {0} contains 1"),
    (full.begin, make_transition("", "0 1"), "{2} is missing"),
    (full.cross, make_transition("0 1 2", "01 1"), "{2} was removed"),
    (full.cross, make_transition("0 1", "0 01 1"), "{0} is not a product"),
    (full.cross, make_transition("0 1 12", "01 1 12"), "product of {0} and {1, 2} is missing"),
    (full.redundancy, make_transition("0", "0 1"), "{1} is new"),
    (full.redundancy, make_transition("0 1 01", "0 1 01"), "{0, 1} was wrongly kept"),
    (full.redundancy, make_transition("0 01", "0"), "{0, 1} was wrongly dropped"),
    (sparse.accept, (make_state(union="2"), BASE), "{2} was not in the union"),
    (sparse.gather, (BASE, make_state(dual="")), "closure {2} is not a candidate"),
    (sparse.gather, (make_state(union="2"), make_state(dual="2 01 0")), "{0} is no closure"),
    (sparse.reduce, (BASE, make_state(dual="2 0")), "{0} is not a candidate"),
    (sparse.reduce, (make_state(dual="2 02"), make_state(dual="02")), "lost its witness"),
    (sparse.indicators, (make_state(dual="1"),), "not closed"),
    (sparse.indicators, (make_state(dual="02"),), "no indicator"),
    (sparse.fresh, make_transition("01", "0 1 2"), "{0, 1} is missing"),
    (sparse.minimal, make_transition("01", "0 1"), "{0, 1} was removed"),
    (sparse.minimal, make_transition("", "01"), "not principal"),
    (sparse.trace_constraints, (make_state(master="012"),), "for the negative"),
    (sparse.partners, (make_state(master="0 12"),), "no partner fits indicator {2}"),
    (sparse.pass_over, (BASE, BASE), "no positive was skipped"),
    (sparse.pass_over, make_transition("0", "0", pending=EMPTY), "({0}, {1}) was not crossed"),
    (sparse.next_duple, (make_state(pending=EMPTY), BASE), "was not pending"),
    (sparse.next_duple, (BASE, BASE), "wrong pending status"),
    (sparse.cross, make_transition("0 1", "1"), "co-trace of constant 0"),
    (sparse.cross, make_transition("0 1", "01"), "{1} was removed"),
    (sparse.cross, make_transition("0 1", "1 012"), "not a product"),
    (sparse.simplify, make_transition("1", "1 01"), "is new"),
    (sparse.simplify, make_transition("01 1", "1"), "co-trace of constant 0"),
    (sparse.all_pending, (make_state(pending=EMPTY),), "wrong pending status"),
    (sparse.crossed_duples_hold, (make_state(pending=NEGATIVE_SET),), "not a positive"),
    (sparse.crossed_duples_hold, (make_state(master="02", pending=""),), "crossed ({0}, {1})"),
    (models.satisfaction, (BASE, parse_sets("0")), "does not hold"),
    (models.satisfaction, (BASE, parse_sets("012")), "no atom discriminates"),
    (models.atoms_fit_freest, (BASE, parse_sets("0")), "discriminates the positive"),
    (models.well_formed, (CHAINED, parse_sets("1")), "{1} lacks 2"),
    (models.well_formed, (BASE, parse_sets("3")), "set of constants"),
    (models.well_formed, (BASE, frozenset([EMPTY])), "set of constants"),
    (models.additivity, (parse_sets("0"), parse_sets("1"), parse_sets("0")), "lacks"),
    (models.additivity, (parse_sets("0"), EMPTY, parse_sets("0 1")), "extra atom {1}"),
    (models.distinct, ([*parse_sets("0")] * 2,), "repeated"),
    (models.unchanged, (parse_sets("0"), parse_sets("0 1")), "{1} was added or removed"),
    (models.useful, (BASE, parse_sets("0 1")), "{1} discriminates no negative"),
    (models.reduced_union, (make_state(union="0"), parse_sets("01")), "not in the union"),
    (models.reduced_union, (make_state(union="0"), EMPTY), "no longer"),
    (inputs.normal_form, ([[0, 1], [2]], parse_duples("01 2"), NEGATIVE), "not ({1}, {2})"),
    (inputs.normal_form, (NO_CHAINS, POSITIVE * 2, POSITIVE * 2), "duple 1"),
    (inputs.paper_batch, (6, 0, [0, 1, 2]), "takes 3 of 6"),
    (inputs.paper_batch, (6, 0, [1, 1]), "repeats"),
    (inputs.tutorial_batches, (TWO_ROWS, [([0, 1], [0])]), "takes 2 positives"),
    (inputs.tutorial_batches, (TWO_ROWS, [([0, 1] * 250, [0])]), "the negatives"),
    (inputs.tutorial_batches, (TWO_ROWS, [([1] * 500, [])]), "pass 0 repeats"),
    (inputs.tutorial_batches, (TWO_ROWS, [([-1, 1] * 250, [])]), "does not exist"),
    (inputs.embedding, ([[1], [2]], [0, 1], [3], TASK), "chains"),
    (inputs.embedding, ([[1], [2]], [1, 0], [2], TASK), "positive 0"),
    (inputs.embedding, ([[2]], [1], [2], TASK), "negative 0"),
    (covering.begin, make_transition("", "01"), "starts with atom"),
    (covering.grow, make_transition("01", "01 0", duple=NEGATIVE[0]), "not a negative that holds"),
    (covering.grow, make_transition("", "012", duple=NEGATIVE[0]), "did not gain one atom"),
    (covering.grow, make_transition("", "01 2", duple=NEGATIVE[0]), "did not gain one atom"),
    (covering.irreducible, (NO_CHAINS, POSITIVE_SET, parse_sets("012")), "needs neither"),
    (batches.batch_contents, ("positive", POSITIVE, []), "the positive ({0}, {1}) is missing"),
    (batches.batch_contents, ("negative", [], NEGATIVE), "the negative ({0}, {2}) is unexpected"),
    (sparsity.sparse_dual, (BASE, parse_sets("2 12")), "indicator {1, 2} witnesses no negative"),
    (sparsity.sparse_products, (BASE, parse_sets("0 01")), "product {0, 1} fits no indicator"),
    (sparsity.sparse_products, (BASE, parse_sets("02")), "product {0, 2} fits no indicator"),
    (sparsity.sparse_master, (BASE, parse_sets("0 1 01")), "atom {0, 1} adds nothing"),
    (sparsity.sparse_master, (BASE, parse_sets("01 2")), "atom {2} adds nothing"),
    (sparsity.pinning_terms, (make_state(union="1 2"), 0), "0 of 2 pinning terms"),
    (sparsity.pinning_terms, (make_state(union="1 2"), 1), "0 of 2 pinning terms"),
    (sparsity.pinning_terms, (make_state(union="1 2", dual="2 02 01"), 1), "not 1 in 2"),
    (sparsity.pinning_counter, (BASE, 0.1, 3, 4), "skip is 4, not 3"),
    (sparsity.pinning_counter, (make_state(dual="2 01"), 0.6, 3, 3), "skip is 3, not 4"),
]


@pytest.mark.parametrize(
    ("check", "arguments", "message"),
    INVALID_INPUTS,
    ids=[check.__name__ for check, _, _ in INVALID_INPUTS],
)
def test_an_invalid_input_is_rejected(check, arguments, message):
    with pytest.raises(Violation) as caught:
        check(*arguments)
    assert caught.value.number == collect_checks()[check]
    assert message in str(pickle.loads(pickle.dumps(caught.value)))


def test_every_check_has_an_invalid_input():
    assert {check for check, _, _ in INVALID_INPUTS} == collect_checks().keys()


def test_simplification_may_drop_a_principal_atom():
    old, new = make_transition("01 1", "01")
    assert sparse.SPARSE_CROSSING.apply_step(
        old._replace(phase=sparse.CROSSING), "simplify", master=new.master
    ) == new._replace(phase=sparse.SIMPLIFIED)


def test_a_step_with_a_false_guard_is_rejected():
    state = make_state(phase=sparse.RESIMPLIFIED)
    with pytest.raises(AssertionError, match="the guard of finish is false"):
        sparse.SPARSE_CROSSING.apply_step(state, "finish", union=EMPTY)


@given(sets=st.frozensets(st.sampled_from(sorted(TERMS[3], key=sorted)), max_size=5))
@pytest.mark.parametrize("per_constant", [False, True])
def test_is_greedy_cover_agrees_with_a_search_of_all_orders(sets, per_constant):
    def get_items(members):
        return frozenset({min(members), 3 * len(members) % 4})

    def is_greedy_order(order):
        covered = set()
        for members in order:
            pairs = set(itertools.product(members if per_constant else [0], get_items(members)))
            if pairs <= covered:
                return False
            covered |= pairs
        return True

    expected = any(map(is_greedy_order, itertools.permutations(sets)))
    assert bool(is_greedy_cover(sets, get_items, per_constant=per_constant)) == expected


@pytest.mark.parametrize(
    ("old_master", "expected"),
    [
        ("0 1 2", ["01 02"]),
        ("0 0 1 2", ["01", "02"]),
        ("0 03 1 2", ["01 02"]),
        ("0 3 1 2", ["01 02", "13"]),
    ],
)
def test_products_are_grouped_only_when_their_origin_is_certain(old_master, expected):
    atoms = [frozenset(map(int, word)) for word in old_master.split()]
    products = [product for group in expected for product in parse_sets(group)]
    groups = sparsity.group_products(atoms, parse_duples("03 12")[0], products)
    assert set(groups) == set(map(parse_sets, expected))


def test_verify_requires_the_soft_negatives_that_can_hold(aml):
    theory = aml.Theory(3, POSITIVE, soft=POSITIVE + NEGATIVE)
    verify(parse_sets("01"), theory)
    with pytest.raises(Violation, match=r"negative \(\{0\}, \{2\}\)"):
        verify(parse_sets("012"), theory)


@pytest.mark.parametrize("count", [INDEX_BLOCK_SIZE - 1, INDEX_BLOCK_SIZE, INDEX_BLOCK_SIZE + 1])
def test_verify_finds_the_one_duple_that_fails_among_many(count):
    last = count + 2
    duples = [({0}, {1, constant}) for constant in range(2, last)] + [({0}, {last})]
    with pytest.raises(Violation, match=rf"the positive \(\{{0\}}, \{{{last}\}}\)"):
        verify([{0, 1}], aml_ref.Theory(last + 1, duples))
    with pytest.raises(Violation, match=rf"the negative \(\{{0\}}, \{{{last}\}}\)"):
        verify([{0, last}], aml_ref.Theory(last + 1, negative=duples))

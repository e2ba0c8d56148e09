"""Every closure system on up to four constants, with every negative that it allows."""

import functools
import itertools

import pytest

import aml_fast
import aml_ref
from aml_spec import algebra, covering, full, models, verify
from aml_spec.concrete import ClosureSystem, list_terms

pytestmark = pytest.mark.slow

ENGINES = aml_ref, aml_fast

# OEIS A102896 counts the families of sets that contain the whole set and every intersection.
FAMILY_COUNTS = {1: 2, 2: 7, 3: 61, 4: 2480}


@functools.cache
def list_closed_families(size):
    """Return every family of closed sets on `size` constants."""
    constants = frozenset(range(size))
    families = [{constants}]
    for subset in reversed([frozenset(), *list_terms(constants)][:-1]):
        # Larger sets come first, so a set is required exactly when two earlier ones meet in it.
        without_subset = [
            family
            for family in families
            if not any(a & b == subset for a in family for b in family)
        ]
        families = [family | {subset} for family in families] + without_subset
    return families


def make_duples(size, family):
    """Return the positives that give each term's closure, and every negative that can then hold."""
    terms = list_terms(range(size))
    closures = {term: frozenset.intersection(*filter(term.issubset, family)) for term in terms}
    positive = [(closure - term, term) for term, closure in closures.items() if closure != term]
    duples = itertools.product(terms, terms)
    return positive, [(left, right) for left, right in duples if not left <= closures[right]]


@functools.cache
def list_theories(size):
    families = list_closed_families(size)
    return [aml_fast.Theory(size, *make_duples(size, family)) for family in families]


@pytest.mark.parametrize("size", FAMILY_COUNTS)
def test_no_closure_system_is_missing(size):
    families = set(map(frozenset, list_closed_families(size)))
    assert len(families) == FAMILY_COUNTS[size]
    assert all(a & b in family for family in families for a in family for b in family)


@pytest.mark.parametrize("size", FAMILY_COUNTS)
def test_full_crossing_in_both_directions(size):
    constants = frozenset(range(size))
    singletons = [frozenset({constant}) for constant in constants]
    duples = list(itertools.product(singletons, list_terms(constants)))
    only_negatives = [aml.Theory(size, negative=duples) for aml in ENGINES]
    for theory, family in zip(list_theories(size), list_closed_families(size), strict=True):
        positive = theory.positive
        system = ClosureSystem(theory.signature.chains, positive)
        conflicts, fast_conflicts = (base.extended(positive).conflicts() for base in only_negatives)
        assert conflicts == fast_conflicts
        algebra.consistency(system.make_state(duples), rejected=frozenset(conflicts))

        orders = [aml_fast.Theory(size, positive), aml_fast.Theory(size, positive[::-1])]
        model, *others = (list(aml.freest_model(order)) for aml in ENGINES for order in orders)
        assert others == 3 * [model]
        state = system.make_state(closures=family, master=model)
        full.check_postcondition(state)
        # No duple has an empty right term, so the empty set is closed even if the family lacks it.
        atoms = frozenset(constants - closed for closed in family | {frozenset()}) - {frozenset()}
        full.redundancy(state._replace(master=atoms), state)


@pytest.mark.parametrize("form", ["fresh", "minimal"])
@pytest.mark.parametrize("size", FAMILY_COUNTS)
def test_sparse_crossing(size, form):
    options = aml_ref.Options(trace_constraints=form)
    cases = zip(list_theories(size), list_closed_families(size), strict=True)
    for seed, (theory, family) in enumerate(cases):
        run = aml_ref.sparse_crossing(theory, 2, seed, options=options, check=True)
        assert run == aml_fast.sparse_crossing(theory, 2, seed, options=options)
        verify(run.master, theory)
        # With every negative stated, the only model is the freest one.
        system = ClosureSystem(theory.signature.chains, theory.positive)
        full.check_postcondition(system.make_state(closures=filter(None, family), master=run.union))


@pytest.mark.parametrize("size", FAMILY_COUNTS)
def test_covering_rounds_and_union_reduction(size):
    for seed, theory in enumerate(list_theories(size)):
        union = aml_fast.cover(theory, 1, seed)
        assert union == aml_ref.cover(theory, 1, seed)
        system = ClosureSystem(theory.signature.chains, theory.positive)
        state = covering.replay_round(system.make_state(theory.negative), union)
        reduced = aml_fast.reduce_union(union, theory, seed=seed)
        assert reduced == aml_ref.reduce_union(union, theory, seed=seed)
        models.reduced_union(state, frozenset(reduced))

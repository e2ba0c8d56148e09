"""Defaults and limits that random theories rarely reach."""

import pytest

import aml_fast
import aml_ref


def make_wide_theory(aml):
    """Return a theory with many valid atoms, so that the seed and the count affect the result."""
    return aml.Theory(40, [({0}, range(1, 20)), ({0}, range(20, 39))], [({0}, {39})])


def make_union(aml):
    """Return 40 atoms that discriminate the wide theory's negative, and 20 that do not."""
    discriminating = [{0, a, b} for a in range(1, 9) for b in range(20, 25)]
    return aml.Atomization(40, discriminating + [{constant} for constant in range(1, 21)])


def test_covering_defaults(monkeypatch):
    rounds = []

    def record_round(*arguments):
        rounds.append(arguments[-2:])
        return [frozenset({0})]

    monkeypatch.setattr(aml_ref.covering, "covering_round", record_round)
    aml_ref.cover(make_wide_theory(aml_ref))
    assert rounds == [(0, index) for index in range(4000)]
    assert aml_fast.cover(make_wide_theory(aml_fast)) == aml_fast.cover(
        make_wide_theory(aml_fast), 4000, 0
    )


def test_reduction_stops_at_its_share_of_the_union_or_when_no_atom_is_left_to_draw(aml):
    union, theory = make_union(aml), make_wide_theory(aml)
    sizes = [len(aml.reduce_union(union, theory, share=share)) for share in (0, 0.1, 0.5, 0.7, 1)]
    assert sizes == [1, 6, 30, 40, 40]
    assert aml.reduce_union(union, theory) == aml_fast.reduce_union(union, theory, seed=0)


def test_full_crossing_may_reach_its_limit_but_not_pass_it(aml):
    theory = aml.Theory(5, [({0, 1}, {2, 3, 4})])
    assert len(aml.freest_model(theory, max_atoms=9)) == 9
    with pytest.raises(aml.TooManyAtoms) as caught:
        aml.freest_model(theory, max_atoms=8)
    assert (caught.value.needed, caught.value.limit) == (9, 8)


def test_full_crossing_says_what_contradicts_what(aml):
    theory = aml.Theory(3, [({0}, {1})], [({0}, {2}), ({0}, {1, 2})])
    with pytest.raises(aml.InconsistentTheory) as caught:
        aml.freest_model(theory)
    assert caught.value.args == (theory.signature, theory.positive, theory.negative[1:])


def test_an_indicator_equal_to_the_left_term_is_no_witness(aml):
    theory = aml.Theory(3, negative=[({0, 1}, {0}), ({2}, {0, 1})])
    for seed in range(8):
        assert aml.sparse_crossing(theory, 1, seed, check=True).master.satisfies(theory)


def test_engines_rank_partners_of_close_score_alike():
    # At first, partner 1 has score 2 / 1 and partner 2 has 7 / 4.
    positive = [({0}, {1, 2, c}) for c in range(3, 5)] + [({0}, {2, 14, c}) for c in range(5, 10)]
    negative = [({0}, {10}), *(({0}, {2, c}) for c in range(11, 14))]
    theory = aml_ref.Theory(15, positive, negative)
    assert all(aml_ref.cover(theory, 1, s) == aml_fast.cover(theory, 1, s) for s in range(20))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda aml: aml.cover(None), "theory must be of type Theory"),
        (lambda aml: aml.cover(make_wide_theory(aml), -1), "atoms must be between 0 and"),
        (
            lambda aml: aml.freest_model(make_wide_theory(aml), max_atoms=-1),
            "max_atoms must be between 0 and",
        ),
        (
            lambda aml: aml.reduce_union([], make_wide_theory(aml)),
            "union must be of type Atomization",
        ),
        (
            lambda aml: aml.reduce_union(aml.Atomization(40), make_wide_theory(aml), share=2),
            "share must be between 0 and 1,",
        ),
    ],
)
def test_an_error_names_its_argument(aml, call, message):
    with pytest.raises((TypeError, ValueError), match="^" + message):
        call(aml)

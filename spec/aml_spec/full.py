"""Full crossing as a transition system, and invariants 4 and 5."""

from collections.abc import Iterable

from aml_spec.algebra import check_consistent, separation
from aml_spec.concrete import Atom, Duple
from aml_spec.definitions import State, is_redundant, select_below, select_discriminating
from aml_spec.logic import (
    for_all,
    has_member,
    is_empty,
    is_equal,
    is_nonempty,
    is_subset,
    logical_not,
    select_subsets,
    union_all,
)
from aml_spec.models import atoms_fit_freest, satisfaction, well_formed
from aml_spec.sparse import all_pending, check_replacement, crossed_duples_hold, next_duple
from aml_spec.system import Step, System
from aml_spec.violation import Claim, Clauses, register_check

START, CROSSED, READY, DONE = range(4)


@register_check(4)
def begin(old: State, new: State) -> Clauses:
    """Check that the model starts as the principal atoms, with every positive pending."""
    yield is_equal(new.master, old.signature.principal_atoms), "atom {} is missing or unexpected"
    yield from all_pending(new)


@register_check(4)
def cross(old: State, new: State) -> Clauses:
    """Check that all their products with partners replace the discriminating atoms."""
    yield from check_replacement(old, new)
    _, right = new.duple
    partners = select_below(old.master, right)
    has_all_products = for_all(
        select_discriminating(old.master, new.duple),
        lambda atom: for_all(partners, lambda partner: has_member(new.master, atom | partner)),
    )
    yield has_all_products, "the product of {} and {} is missing"


@register_check(5)
def redundancy(old: State, new: State) -> Clauses:
    """Check that the new master has exactly the non-redundant atoms of the old one."""
    yield is_subset(new.master, old.master), "atom {} is new"
    are_generated = for_all(
        old.master, lambda atom: is_subset(atom, union_all(select_subsets(new.master, atom)))
    )
    yield are_generated, "atom {} was wrongly dropped"
    are_needed = for_all(new.master, lambda atom: logical_not(is_redundant(atom, new.master)))
    yield are_needed, "atom {} was wrongly kept"


def check_postcondition(state: State) -> list[Claim]:
    """Check that the master is the freest model: it satisfies negatives that no step has read."""
    return [
        *atoms_fit_freest(state, state.master),
        *separation(state, state.master, state.closures),
        *satisfaction(state, state.master),
    ]


def check_invariant(state: State) -> list[Claim]:
    """Check the inductive invariant of `state.phase`."""
    claims = check_consistent(state)
    if state.phase in (CROSSED, READY):
        claims += well_formed(state, state.master)
        claims += separation(state, state.master, state.closures)
        claims += crossed_duples_hold(state)
    if state.phase == DONE:
        claims += check_postcondition(state)
    return claims


FULL_CROSSING = System(
    initial_condition=check_consistent,
    steps={
        "begin": Step({START: READY}, "master pending", [begin]),
        "cross": Step(
            {READY: CROSSED},
            "duple pending master",
            [next_duple, cross],
            guard=lambda state: is_nonempty(state.pending),
        ),
        "drop": Step({CROSSED: READY}, "master", [redundancy]),
        "finish": Step({READY: DONE}, "", [], guard=lambda state: is_empty(state.pending)),
    },
    invariant=check_invariant,
    variant=lambda state: state.pending,
)


def replay_crossings(state: State, crossings: Iterable[tuple[Duple, Iterable[Atom]]]) -> State:
    """Check a run, given as each positive and the model after it, and return its last state."""
    apply_step = FULL_CROSSING.apply_step
    principal_atoms = state.signature.principal_atoms
    state = apply_step(state, "begin", master=principal_atoms, pending=state.positive)
    for duple, atoms in crossings:
        # An engine returns a model only after it has dropped the redundant atoms.
        _, right = duple
        replaced = select_discriminating(state.master, duple)
        partners = select_below(state.master, right)
        products = {atom | partner for atom in replaced for partner in partners}
        master, pending = (state.master - replaced) | products, state.pending - {duple}
        state = apply_step(state, "cross", duple=duple, pending=pending, master=master)
        state = apply_step(state, "drop", master=frozenset(atoms))
    state = apply_step(state, "finish")
    check_invariant(state)
    return state

"""Covering rounds as a transition system, and invariants 20 and 21. The master is the round."""

from collections.abc import Iterable

from aml_spec.algebra import check_consistent
from aml_spec.concrete import Atom, Chains, DupleSet
from aml_spec.definitions import State, discriminates, find_discriminated, respects
from aml_spec.logic import (
    Set,
    for_some,
    has_member,
    is_empty,
    is_equal,
    is_nonempty,
    make_singleton,
)
from aml_spec.models import atoms_fit_freest, satisfaction, useful
from aml_spec.sparse import check_union_update
from aml_spec.system import Step, System
from aml_spec.violation import Claim, Clauses, format_value, register_check

START, GROWING, DONE = range(3)


def find_undiscriminated(state: State) -> Set:
    """Return the negatives that no atom of the round discriminates."""
    return state.negative - find_discriminated(state.negative, state.master)


def check_initial_state(state: State) -> list[Claim]:
    """Check that the theory is consistent, and that there are no atoms."""
    has_no_atoms = is_empty(state.master | state.union)
    return [*check_consistent(state), Claim(has_no_atoms, "there are atoms already")]


@register_check(20)
def begin(old: State, new: State) -> Clauses:
    """Check that a round starts with no atoms."""
    yield is_empty(new.master), "the round starts with atom {}"


@register_check(20)
def grow(old: State, new: State) -> Clauses:
    """Check that one atom is added, which respects the positives and discriminates its target."""
    added = new.master - old.master
    is_open_target = has_member(find_undiscriminated(old), new.duple)
    yield is_open_target, "the target is not a negative that holds"
    adds_one_atom = for_some(
        added,
        lambda atom: (
            discriminates(atom, new.duple) & is_equal(new.master, old.master | make_singleton(atom))
        ),
    )
    yield adds_one_atom, "the round did not gain one atom that discriminates its target"
    yield from atoms_fit_freest(old, added)


def check_postcondition(state: State) -> list[Claim]:
    """Check that the union of rounds is a model whose atoms each discriminate a negative."""
    return [
        *atoms_fit_freest(state, state.union),
        *useful(state, state.union),
        *satisfaction(state, state.union),
    ]


def check_invariant(state: State) -> list[Claim]:
    """Check the inductive invariant of `state.phase`."""
    atoms = state.union if state.phase == START else state.union | state.master
    claims = check_consistent(state) + atoms_fit_freest(state, atoms) + useful(state, atoms)
    if state.phase == DONE:
        claims += satisfaction(state, state.master) + check_postcondition(state)
    return claims


COVERING_ROUNDS = System(
    initial_condition=check_initial_state,
    steps={
        "begin": Step({START: GROWING}, "master", [begin]),
        "grow": Step(
            {GROWING: GROWING},
            "duple master",
            [grow],
            guard=lambda state: is_nonempty(find_undiscriminated(state)),
        ),
        "finish": Step(
            {GROWING: DONE},
            "union",
            [check_union_update],
            guard=lambda state: is_empty(find_undiscriminated(state)),
        ),
    },
    invariant=check_invariant,
    variant=find_undiscriminated,
)


def replay_round(state: State, atoms: Iterable[Atom]) -> State:
    """Check one round, given as its atoms in any order, and return its last state."""
    # The last atom is alone in discriminating its target. Without it, the same is true again.
    remaining, reverse_order = frozenset(atoms), []
    while remaining:
        last_atom = max(
            remaining,
            key=lambda atom: len(find_undiscriminated(state._replace(master=remaining - {atom}))),
        )
        reverse_order.append(last_atom)
        remaining -= {last_atom}

    apply_step = COVERING_ROUNDS.apply_step
    state = apply_step(state._replace(phase=START), "begin", master=frozenset())
    for atom in reversed(reverse_order):
        discriminated = find_discriminated(state.negative, make_singleton(atom))
        target = next(iter(find_undiscriminated(state) & discriminated), None)
        state = apply_step(state, "grow", duple=target, master=state.master | {atom})
    satisfaction(state, state.master)
    state = apply_step(state, "finish", union=state.union | state.master)
    check_invariant(state)
    return state


def is_flat(chains: Chains, positive: DupleSet) -> bool:
    """Return whether no chain meets both a left and a right term of `positive` (definition 11)."""
    left_constants = {constant for left, _ in positive for constant in left}
    right_constants = {constant for _, right in positive for constant in right}
    return all(
        left_constants.isdisjoint(chain) or right_constants.isdisjoint(chain) for chain in chains
    )


@register_check(21)
def irreducible(chains: Chains, positive: DupleSet, atoms: Iterable[Atom]) -> Clauses:
    """Check that, in a flat theory, the positives need every part of an atom except one."""
    if not is_flat(chains, positive):
        return
    for atom in atoms:
        parts = [part for chain in chains if (part := atom.intersection(chain))]
        removable = tuple(part for part in parts if respects(atom - part, positive))
        if len(removable) > 1:
            yield f"atom {format_value(atom)} needs neither of {format_value(removable[:2])}"

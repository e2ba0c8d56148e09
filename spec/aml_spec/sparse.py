"""Sparse crossing as a transition system: the steps of a batch, and invariants 6 to 11."""

from aml_spec.algebra import (
    check_consistent,
    closed_complements,
    select_closed_complements,
    separation,
)
from aml_spec.definitions import (
    State,
    are_products,
    compute_complements,
    compute_reach,
    find_discriminated,
    find_witnessed,
    is_closed,
    respects,
    select_below,
    select_discriminating,
)
from aml_spec.logic import (
    Set,
    for_all,
    has_member,
    is_empty,
    is_equal,
    is_nonempty,
    is_subset,
    make_singleton,
    map_set,
)
from aml_spec.models import additivity, atoms_fit_freest, satisfaction, well_formed
from aml_spec.system import Step, System
from aml_spec.violation import Claim, Clauses, register_check

START, ACCEPTED, TESTED, GATHERED, REDUCED, CROSSING, SIMPLIFIED, RESIMPLIFIED, DONE = range(9)
LOOP_PHASES = CROSSING, SIMPLIFIED, RESIMPLIFIED
"""The last positive can be followed by two simplifications: one for growth, and the final one."""


def find_violated(state: State) -> Set:
    """Return the positives that do not hold in the master."""
    return find_discriminated(state.positive, state.master)


def check_initial_state(state: State) -> list[Claim]:
    """Check that the master is the freest semilattice, and that the union is empty."""
    return [
        Claim(is_equal(state.master, state.signature.principal_atoms), "the master is not free"),
        Claim(is_empty(state.union), "the union is not empty"),
    ]


@register_check(3)
def accept(old: State, new: State) -> Clauses:
    """Check step 1: the batch is consistent, and all its positives are pending."""
    yield from check_consistent(new)
    yield from all_pending(new)
    yield is_equal(new.previous_union, old.union), "atom {} was not in the union"


def check_union_filter(old: State, new: State) -> list[Claim]:
    """Check step 2: the union loses exactly the atoms that discriminate a positive."""
    return closed_complements(old, old.previous_union, new.union)


@register_check(6)
def gather(old: State, new: State) -> Clauses:
    """Check step 3: the candidates are all the closures, and some pinning terms."""
    yield is_subset(old.closures, new.dual), "the closure {} is not a candidate"
    allowed = old.closures | compute_complements(old, old.union)
    yield is_subset(new.dual, allowed), "candidate {} is no closure and no pinning term"


@register_check(6)
def reduce(old: State, new: State) -> Clauses:
    """Check step 4: the indicators are candidates, and no negative loses its last witness."""
    yield is_subset(new.dual, old.dual), "indicator {} is not a candidate"
    before, after = find_witnessed(old, old.dual), find_witnessed(old, new.dual)
    yield is_subset(before, after), "{} lost its witness"


@register_check(7)
def fresh(old: State, new: State) -> Clauses:
    """Check step 5 in the fresh form: the master gains every principal atom."""
    expected = old.master | old.signature.principal_atoms
    yield is_equal(new.master, expected), "atom {} is missing or unexpected"
    yield from separation(old, new.master, old.dual)


@register_check(7)
def minimal(old: State, new: State) -> Clauses:
    """Check step 5 in the minimal form: added principal atoms meet the trace constraints."""
    yield is_subset(old.master, new.master), "atom {} was removed"
    allowed = old.master | old.signature.principal_atoms
    yield is_subset(new.master, allowed), "atom {} is not principal"
    yield from trace_constraints(new)


@register_check(11)
def pass_over(old: State, new: State) -> Clauses:
    """Check that step 6 skips some pending positives, and only ones that hold."""
    skipped = old.pending - new.pending
    yield is_subset(new.pending, old.pending) & is_nonempty(skipped), "no positive was skipped"
    yield is_empty(skipped & find_violated(old)), "{} was not crossed"


@register_check(11)
def next_duple(old: State, new: State) -> Clauses:
    """Check that the crossed positive was pending, and that it alone stops being so."""
    yield has_member(old.pending, new.duple), "the crossed duple was not pending"
    expected = old.pending - make_singleton(new.duple)
    yield is_equal(new.pending, expected), "{} has the wrong pending status"


def check_replacement(old: State, new: State) -> Clauses:
    """Check that a crossing changes only the discriminating atoms, into products with partners."""
    _, right = new.duple
    replaced = select_discriminating(old.master, new.duple)
    partners = select_below(old.master, right)
    retained = old.master - replaced
    yield is_subset(retained, new.master), "atom {} was removed, but does not discriminate"
    yield are_products(new.master - retained, replaced, partners), "atom {} is not a product"


@register_check(9)
def cross(old: State, new: State) -> Clauses:
    """Check step 6: products replace the discriminating atoms, and keep the co-traces."""
    yield from check_replacement(old, new)
    yield from check_cotraces_preserved(old, new)


@register_check(10)
def simplify(old: State, new: State) -> Clauses:
    """Check step 7: the master only loses atoms, principal or not, and keeps the co-traces."""
    yield is_subset(new.master, old.master), "atom {} is new"
    yield from check_cotraces_preserved(old, new)


def check_cotraces_preserved(old: State, new: State) -> Clauses:
    """Check that each constant has the same co-trace in the old master and in the new one."""
    are_preserved = for_all(
        old.dual,
        lambda indicator: is_equal(
            compute_reach(old.master, indicator), compute_reach(new.master, indicator)
        ),
    )
    yield are_preserved, "indicator {} left or joined the co-trace of constant {}"


def check_union_update(old: State, new: State) -> list[Claim]:
    """Check step 8: the union gains exactly the master's atoms."""
    return additivity(old.union, old.master, new.union)


@register_check(6)
def indicators(state: State) -> Clauses:
    """Check that the indicators are closed, and witness every negative."""
    are_closed = for_all(state.dual, lambda indicator: is_closed(state, indicator))
    yield are_closed, "indicator {} is not closed"
    witnessed = find_witnessed(state, state.dual)
    yield is_subset(state.negative, witnessed), "no indicator witnesses the negative {}"


@register_check(7)
def trace_constraints(state: State) -> Clauses:
    """Check that co(L) ⊆ co(R) for each positive, and for no negative."""
    yield from partners(state)
    reaches = map_set(state.dual, lambda indicator: compute_reach(state.master, indicator))
    constrained = find_discriminated(state.negative, reaches)
    yield is_subset(state.negative, constrained), "co(L) ⊆ co(R) for the negative {}"


@register_check(8)
def partners(state: State) -> Clauses:
    """Check that when an atom below a positive's L fits an indicator, one below its R does too."""
    have_partners = for_all(
        state.dual,
        lambda indicator: respects(compute_reach(state.master, indicator), state.positive),
    )
    yield have_partners, "no partner fits indicator {} for the positive {}"


@register_check(11)
def all_pending(state: State) -> Clauses:
    """Check that the pending duples are all the positives."""
    yield is_equal(state.pending, state.positive), "{} has the wrong pending status"


@register_check(11)
def crossed_duples_hold(state: State) -> Clauses:
    """Check that every positive that is no longer pending holds in the master."""
    yield is_subset(state.pending, state.positive), "{} is pending but not a positive"
    yield is_subset(find_violated(state), state.pending), "the crossed {} does not hold"


def check_postcondition(state: State) -> list[Claim]:
    """Check that master and union satisfy the batch, and that the union lost only refuted atoms."""
    unrefuted = select_closed_complements(state, state.previous_union)
    return [
        *satisfaction(state, state.master),
        *satisfaction(state, state.union),
        *atoms_fit_freest(state, state.union),
        *additivity(unrefuted, state.master, state.union),
    ]


def check_invariant(state: State) -> list[Claim]:
    """Check the inductive invariant of `state.phase`."""
    union = state.union if state.phase in (START, DONE) else state.previous_union
    claims = well_formed(state, state.master) + well_formed(state, union)
    if ACCEPTED <= state.phase <= TESTED:
        claims += check_consistent(state)
    if TESTED <= state.phase < DONE:
        claims += closed_complements(state, state.previous_union, state.union)
    if GATHERED <= state.phase <= REDUCED:
        claims += indicators(state)
    if state.phase == REDUCED:
        claims += separation(state, state.signature.principal_atoms, state.dual)
    if ACCEPTED <= state.phase <= REDUCED:
        claims += all_pending(state)
    if state.phase in LOOP_PHASES:
        claims += trace_constraints(state) + crossed_duples_hold(state)
    if state.phase == DONE:
        claims += check_postcondition(state)
    return claims


SPARSE_CROSSING = System(
    initial_condition=check_initial_state,
    steps={
        "accept": Step(
            {START: ACCEPTED}, "positive negative closures pending previous_union", [accept]
        ),
        "test": Step({ACCEPTED: TESTED}, "union", [check_union_filter]),
        "gather": Step({TESTED: GATHERED}, "dual", [gather]),
        "reduce": Step({GATHERED: REDUCED}, "dual", [reduce]),
        "fresh": Step({REDUCED: CROSSING}, "master", [fresh]),
        "minimal": Step({REDUCED: CROSSING}, "master", [minimal]),
        "pass": Step(
            {phase: phase for phase in LOOP_PHASES},
            "pending",
            [pass_over],
            guard=lambda state: is_nonempty(state.pending - find_violated(state)),
        ),
        "cross": Step(
            dict.fromkeys(LOOP_PHASES, CROSSING),
            "duple pending master",
            [next_duple, cross],
            guard=lambda state: is_nonempty(find_violated(state)),
        ),
        "simplify": Step({CROSSING: SIMPLIFIED, SIMPLIFIED: RESIMPLIFIED}, "master", [simplify]),
        "finish": Step(
            {SIMPLIFIED: DONE, RESIMPLIFIED: DONE},
            "union",
            [check_union_update],
            guard=lambda state: is_empty(state.pending),
        ),
    },
    invariant=check_invariant,
    variant=lambda state: state.pending,
)

"""Every theorem is proved, claims what the specification says, and is not vacuous."""

import collections
import random

import pytest
import z3
from hypothesis import given

import aml_ref
from aml_spec import covering, full, sparse
from aml_spec.concrete import ClosureSystem
from aml_spec.logic import for_all, for_some, has_intersection, is_nonempty, is_subset
from aml_spec.proofs import programs
from aml_spec.proofs.induction import Obligation, deny_trace
from aml_spec.proofs.symbols import make_free_state
from aml_spec.strategies import seeds, theories
from tests.helpers.specification import collect_theorems

THEOREMS = collect_theorems()

WELL_FORMED = ["{} is not a non-empty set of constants", "atom {} lacks {}, later on a chain"]
FITS_FREEST = [*WELL_FORMED, "atom {} discriminates the positive {}"]
SATISFIES = ["the positive {} does not hold", "no atom discriminates the negative {}"]
IS_UNION = ["the union lacks atom {}", "the union has an extra atom {}"]
IS_USEFUL = ["atom {} discriminates no negative"]
IS_CONSISTENT = [
    "the closure {} is not closed",
    "the negative {} was accepted",
    "the negative {} was rejected",
]
VARIANT = ["the variant grows"]

# For each theorem: the prefix of some obligations' names, and the messages of exactly those.
EXPECTED_CLAIMS = {
    "sparse_crossing": {
        "finish from 6: invariant": (
            2 * WELL_FORMED + 2 * SATISFIES + FITS_FREEST + IS_UNION + VARIANT
        ),
        "reduce from 3: sparsity": ["indicator {} witnesses no negative that the others do not"],
        "cross from 5: sparsity": [
            "product {} fits no indicator that the atom's other products do not"
        ],
        "simplify from 5: sparsity": ["atom {} adds nothing to the co-traces that the others give"],
    },
    "scheduled_run": {
        "without final batch: result": FITS_FREEST + SATISFIES,
        "with final batch: input": IS_CONSISTENT,
        "with final batch: result": FITS_FREEST + SATISFIES,
    },
    "covering_rounds": {
        "finish from 1: invariant": (
            IS_CONSISTENT + 2 * (FITS_FREEST + IS_USEFUL + SATISFIES) + VARIANT
        ),
    },
    "full_crossing": {
        "finish from 2: invariant": [
            *IS_CONSISTENT + FITS_FREEST + SATISFIES + VARIANT,
            "no atom that fits {} contains {}",
        ],
    },
    "order_laws": {
        "order: laws": [
            "{} is not below itself",
            "≤ is not transitive on {}, {} and {}",
            "the product of {} and {} is not their join, compared with {}",
        ],
    },
    "consistency_criterion": {
        "consistency: closure": ["it is not closed", "a negative that can hold is rejected"],
        "consistency: complement": FITS_FREEST + SATISFIES,
    },
    "union_reduction": {
        "reduction: pool": [
            "atom {} is not in the union",
            *IS_USEFUL,
            "the negative {} is no longer discriminated",
        ],
    },
    "paper_share_grows": {
        "paper schedule: size": [
            "it does not start at a third",
            "it is not the total from batch 666",
            "it falls",
            "it exceeds the total",
        ],
    },
    "top_constants_suffice": {"normal form": ["the top constants have other atoms below them"]},
    "embedding_closure": {"embedding": ["the row and its labels are not closed"]},
    "needed_parts_stay_needed": {"irreducible": ["a needed part becomes removable"]},
}


@pytest.mark.parametrize("name", THEOREMS)
def test_a_theorem_makes_the_expected_claims_and_is_proved(name):
    obligations = list(THEOREMS[name]())
    for prefix, messages in EXPECTED_CLAIMS[name].items():
        selected = [item for item in obligations if item.name.startswith(f"{prefix}: ")]
        assert sorted(item.name for item in selected) == sorted(
            f"{prefix}: {message}" for message in messages
        )
        # Contradictory premises would prove any claim.
        contradiction = selected[-1]._replace(conclusion=z3.BoolVal(False))
        assert any(contradiction.is_refuted(size) for size in range(1, 4))
    assert [item.name for item in obligations if not item.is_proved()] == []


def state_model_conditions(state, atoms):
    """Return what it means for `atoms` to be a model, without the specification's definitions."""

    def holds(duple):
        left, right = duple
        return for_all(
            atoms, lambda atom: ~has_intersection(atom, left) | has_intersection(atom, right)
        )

    return [
        for_all(state.positive, holds),
        ~for_some(state.negative, holds),
        for_all(atoms, is_nonempty),
        for_all(atoms, lambda atom: is_subset(state.signature.close_upward(atom), atom)),
    ]


@pytest.mark.parametrize(
    ("system", "phase", "field"),
    [
        (sparse.SPARSE_CROSSING, sparse.DONE, "master"),
        (sparse.SPARSE_CROSSING, sparse.DONE, "union"),
        (covering.COVERING_ROUNDS, covering.DONE, "master"),
        (covering.COVERING_ROUNDS, covering.DONE, "union"),
        (full.FULL_CROSSING, full.DONE, "master"),
    ],
)
def test_the_last_invariant_implies_a_model(system, phase, field):
    state = make_free_state(phase)
    premises = [claim.condition for claim in system.invariant(state)]
    for conclusion in state_model_conditions(state, getattr(state, field)):
        assert Obligation("model", premises, conclusion).is_proved()


def test_the_unbounded_prover_rejects_false_claims():
    state = make_free_state(0)
    master, union = state.master, state.union
    false_claims = [
        z3.BoolVal(False),
        is_nonempty(master),
        ~is_nonempty(master),
        *state_model_conditions(state, master),
    ]
    premises = [is_subset(master, union)]
    for conclusion in [*false_claims, is_subset(union, master)]:
        obligation = Obligation("false", premises, conclusion)
        assert not obligation.is_proved(max_attempts=1)
        assert obligation.is_refuted(size=2)
    assert Obligation("true", premises, is_subset(master, union | state.dual)).is_proved()


def test_an_unknown_result_is_not_a_proof(monkeypatch):
    obligation = next(iter(THEOREMS["top_constants_suffice"]()))
    monkeypatch.setattr("aml_spec.proofs.induction.RESOURCE_LIMIT", 1)
    assert not obligation.is_proved()


@pytest.mark.parametrize(
    ("system", "steps"),
    [
        (sparse.SPARSE_CROSSING, "accept test gather reduce fresh cross pass simplify finish"),
        (
            sparse.SPARSE_CROSSING,
            "accept test gather reduce minimal cross simplify simplify finish",
        ),
        (covering.COVERING_ROUNDS, "begin grow grow finish"),
        (full.FULL_CROSSING, "begin cross drop finish"),
    ],
)
def test_z3_finds_a_run_that_reaches_the_last_phase(system, steps):
    denial = deny_trace(
        system,
        steps.split(),
        lambda state: is_nonempty(state.negative) & is_nonempty(state.positive),
    )
    assert denial.is_refuted(size=4)


class ConcreteInterpreter(random.Random):
    """Executes a program on frozensets, with the methods that `Proof` has for symbolic sets."""

    def require_claims(self, label, claims):
        assert all(claim.condition for claim in claims), (label, claims)

    def draw_member(self, members):
        return self.choice(list(members))

    def draw_subset(self, members):
        return frozenset(member for member in members if self.random() < 0.5)

    def run_loop(self, initial, get_pending, body, invariant, variant=None):
        value, variant = initial, variant or get_pending
        self.require_claims("loop entry", invariant(value))
        while pending := get_pending(value):
            previous, value = value, body(value, self.draw_member(pending))
            self.require_claims("loop invariant", invariant(value))
            assert variant(value) < variant(previous)
        return value


@pytest.mark.parametrize(
    ("module", "name"),
    [(sparse, "SPARSE_CROSSING"), (covering, "COVERING_ROUNDS"), (full, "FULL_CROSSING")],
)
def test_what_z3_proves_is_true_of_frozensets(module, name):
    system, step_programs = getattr(module, name), getattr(programs, name)
    step_counts = collections.Counter()

    def apply_random_step(state, interpreter):
        enabled = [
            step_name
            for step_name, step in system.steps.items()
            if state.phase in step.next_phases and step.guard(state)
        ]
        step_name = interpreter.draw_member(enabled)
        step_counts[step_name] += 1
        if program := step_programs[step_name]:
            return system.apply_step(state, step_name, **program(state, interpreter))
        batch = {field: getattr(state, field) for field in ("positive", "negative", "closures")}
        return system.apply_step(
            state, step_name, pending=state.positive, previous_union=state.union, **batch
        )

    @given(theories(max_constants=6), seeds)
    def run_twice(arguments, seed):
        theory, interpreter = aml_ref.Theory(**arguments), ConcreteInterpreter(seed)
        state = ClosureSystem(theory.signature.chains, theory.positive).make_state(theory.negative)
        if module is sparse:
            state = state._replace(master=state.signature.principal_atoms)
        interpreter.require_claims("start", system.initial_condition(state))
        for _ in range(2):
            while state.phase != module.DONE:
                state = apply_random_step(state, interpreter)
                system.invariant(state)
            state = state._replace(phase=module.START)

    run_twice()
    assert step_counts.keys() == system.steps.keys()

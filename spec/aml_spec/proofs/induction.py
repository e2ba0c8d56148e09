"""The proof obligations of a transition system and of a loop, and the calls to Z3."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import z3

from aml_spec.definitions import State
from aml_spec.logic import Boolean, Set, has_member, is_empty, is_nonempty, is_subset
from aml_spec.proofs.symbols import add_axioms, make_free_set, make_free_state, make_variable
from aml_spec.system import Step, System
from aml_spec.violation import Claim

RESOURCE_LIMIT = 500_000
"""The steps that Z3 may take in one search. Unlike seconds, they are the same on every machine."""
MAX_ATTEMPTS = 20
"""A search that reaches the limit is restarted with another seed, which beats a higher limit."""


class Obligation(NamedTuple):
    """A `conclusion` that must follow from the `premises`."""

    name: str
    premises: Sequence[Boolean]
    conclusion: Boolean

    def is_proved(self, max_attempts: int = MAX_ATTEMPTS) -> bool:
        """Return whether Z3 shows that no counter-model of any size exists. "unknown" is False."""
        negation = add_axioms(self._build_negation())
        for seed in range(max_attempts):
            result = _check_satisfiability(negation, random_seed=seed, rlimit=RESOURCE_LIMIT)
            if result != z3.unknown:
                return bool(result == z3.unsat)
        return False

    def is_refuted(self, size: int) -> bool:
        """Return whether Z3 finds a counter-model with at most `size` elements of each sort."""
        return bool(_check_satisfiability(add_axioms(self._build_negation(), size)) == z3.sat)

    def _build_negation(self) -> Boolean:
        return z3.And(*self.premises, ~self.conclusion)


def _check_satisfiability(formula: Boolean, **parameters: int) -> Any:
    """Return `z3.sat`, `z3.unsat` or `z3.unknown` for `formula`, with these solver parameters."""
    # In a context of its own, the search does not depend on which proofs ran before.
    solver = z3.SimpleSolver(ctx=z3.Context())
    solver.set(**parameters)
    solver.add(formula.translate(solver.ctx))
    return solver.check()


class Proof:
    """Executes a program on symbolic sets, for all random draws, and collects its `obligations`."""

    def __init__(self, name: str, premises: Iterable[Claim] = ()) -> None:
        self.name, self.premises = name, [claim.condition for claim in premises]
        self.obligations: list[Obligation] = []

    def require_claims(self, label: str, claims: Iterable[Claim]) -> None:
        """Add the obligation that each of `claims` follows from the current premises."""
        for condition, message in claims:
            name = f"{self.name}: {label}: {message}"
            self.obligations.append(Obligation(name, list(self.premises), condition))

    def draw_member(self, members: Set) -> Any:
        """Return an arbitrary member of `members`, with the obligation that there is one."""
        self.require_claims("draw", [Claim(is_nonempty(members), "there is nothing to draw")])
        return self._assume_member(members)

    def draw_subset(self, members: Set) -> Set:
        """Return an arbitrary subset of `members`."""
        return members & make_free_set(members.sort)

    def run_loop(
        self,
        initial: Any,
        get_pending: Callable[[Any], Set],
        body: Callable[[Any, Any], Any],
        invariant: Callable[[Any], Iterable[Claim]],
        variant: Callable[[Any], Set] | None = None,
    ) -> Any:
        """Return `value` after `while get_pending(value): value = body(value, any pending item)`.

        `value` starts as `initial`, and is a set or a tuple of sets. Each iteration must preserve
        `invariant` and shrink the set `variant(value)`. Without `variant`, it must shrink the
        pending set and remove its own item from it, as in a `for` loop.
        """
        self.require_claims("loop entry", invariant(initial))
        old: Any
        if isinstance(initial, tuple):
            old = tuple(make_free_set(component.sort) for component in initial)
        else:
            old = make_free_set(initial.sort)
        self.premises += [claim.condition for claim in invariant(old)]
        outer_premises = list(self.premises)

        item = self._assume_member(get_pending(old))
        new = body(old, item)
        self.require_claims("loop invariant", invariant(new))
        if variant is None:
            variant = get_pending
            is_done = ~has_member(get_pending(new), item)
            self.require_claims("loop termination", [Claim(is_done, "the item is still pending")])
        self.require_claims("loop termination", _claim_decrease(variant(old), variant(new)))

        self.premises = [*outer_premises, is_empty(get_pending(old))]
        return old

    def _assume_member(self, members: Set) -> Any:
        """Return a new variable, with the premise that it is in `members`."""
        member = make_variable(members.sort)
        self.premises.append(has_member(members, member))
        return member


Program = Callable[[State, Proof], dict[str, Any]]
"""The implementation of a step. It returns the new value of each field that the step changes."""


def generate_obligations(
    system: System, programs: Mapping[str, Program | None]
) -> Iterator[Obligation]:
    """Yield the obligations that the invariant is inductive and every run reaches the last phase.

    Each of `programs` must also implement its step. A step whose program is None is an input.
    """
    last_phase = max(max(step.next_phases.values()) for step in system.steps.values())
    first, last = make_free_state(0), make_free_state(last_phase)
    yield from _require_invariant("start", system.initial_condition(first), system.invariant(first))
    restarted = last._replace(phase=0)
    yield from _require_invariant("restart", system.invariant(last), system.invariant(restarted))

    for old in map(make_free_state, range(last_phase)):
        steps = {name: step for name, step in system.steps.items() if old.phase in step.next_phases}
        progress = Claim(z3.Or([step.guard(old) for step in steps.values()]), "no step is enabled")
        yield from _require_invariant(f"phase {old.phase}", system.invariant(old), [progress])
        for name, step in steps.items():
            label = f"{name} from {old.phase}"
            yield from _generate_step_obligations(label, system, step, programs[name], old)


def _generate_step_obligations(
    label: str, system: System, step: Step, program: Program | None, old: State
) -> Iterator[Obligation]:
    """Yield the obligations that `step` keeps the invariant, and that `program` implements it."""
    premises = [*system.invariant(old), Claim(step.guard(old), "")]
    new = _make_successor(step, old)
    claims = system.invariant(new)
    if old.phase > 0:
        variants = system.variant(old), system.variant(new)
        claims += _claim_decrease(*variants, strict=new.phase <= old.phase)
    yield from _require_invariant(label, premises + _apply_rules(step, old, new), claims)
    if program is not None:
        proof = Proof(label, premises)
        result = new._replace(**program(old, proof))
        proof.require_claims("program", _apply_rules(step, old, result))
        yield from proof.obligations


def deny_trace(
    system: System, step_names: Iterable[str], final_condition: Callable[[State], Boolean]
) -> Obligation:
    """Return the claim that no run of these steps ends in `final_condition`, for Z3 to refute."""
    old = make_free_state(0)
    premises = system.initial_condition(old)
    for name in step_names:
        step = system.steps[name]
        new = _make_successor(step, old)
        premises += [Claim(step.guard(old), ""), *_apply_rules(step, old, new)]
        old = new
    return Obligation("trace", [claim.condition for claim in premises], ~final_condition(old))


def _require_invariant(name: str, premises: list[Claim], claims: list[Claim]) -> list[Obligation]:
    """Return the obligations that each of `claims` follows from `premises`."""
    proof = Proof(name, premises)
    proof.require_claims("invariant", claims)
    return proof.obligations


def _make_successor(step: Step, old: State) -> State:
    """Return `old` in the next phase, with the fields that `step` changes left unconstrained."""
    new = make_free_state(step.next_phases[old.phase])
    fields = ["phase", *step.changed_fields.split()]
    return old._replace(**{field: getattr(new, field) for field in fields})


def _apply_rules(step: Step, old: State, new: State) -> list[Claim]:
    """Return the claims that make `old` to `new` a transition of `step`."""
    return list(itertools.chain.from_iterable(rule(old, new) for rule in step.rules))


def _claim_decrease(old: Set, new: Set, *, strict: bool = True) -> list[Claim]:
    """Return the claims that `new` is a subset of `old`, and a proper one if `strict`."""
    claims = [Claim(is_subset(new, old), "the variant grows")]
    if strict:
        claims.append(Claim(~is_subset(old, new), "the variant does not shrink"))
    return claims

"""Transition systems. `proofs.induction` proves one, and `apply_step` checks a recorded run."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from aml_spec.definitions import State
from aml_spec.logic import Boolean, Set
from aml_spec.violation import Claim


class Step(NamedTuple):
    """One kind of transition."""

    next_phases: Mapping[int, int]
    """For each phase in which the step is allowed, the phase that follows it."""
    changed_fields: str
    """The names of the `State` fields that it sets, separated by spaces."""
    rules: Sequence[Callable[[State, State], list[Claim]]]
    """Checks that relate the old state to the new one."""
    guard: Callable[[State], Boolean] = lambda state: True
    """The step's precondition, beside the phase."""


class System(NamedTuple):
    """A transition system. Phases count from 0, and a run in the last phase can restart at 0."""

    initial_condition: Callable[[State], list[Claim]]
    steps: Mapping[str, Step]
    invariant: Callable[[State], list[Claim]]
    """What holds in a state's phase. In the last phase, that includes the postcondition."""
    variant: Callable[[State], Set]
    """After phase 0, this set never grows, and shrinks at each step that advances no phase."""

    def apply_step(self, old: State, name: str, **recorded: Any) -> State:
        """Return `old` after step `name` set the `recorded` fields, or raise `Violation`."""
        step = self.steps[name]
        if old.phase not in step.next_phases or recorded.keys() != set(step.changed_fields.split()):
            raise AssertionError(f"{name} cannot set {', '.join(recorded)} in phase {old.phase}")
        new = old._replace(phase=step.next_phases[old.phase], **recorded)
        for rule in step.rules:
            rule(old, new)
        if not step.guard(old):
            raise AssertionError(f"the guard of {name} is false in phase {old.phase}")
        return new

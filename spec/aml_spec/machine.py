"""A Hypothesis state machine that runs a port's trainer beside that of `aml_ref`.

A port is a module with `aml_ref`'s public names, which shares its `Signature`, `Options`, schedules
and errors, and must give the same atoms. To fuzz one, put this in a test file::

    TestMyPort = trainer_machine(my_port).TestCase
"""

import itertools
import pickle
from collections import Counter
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any, ClassVar

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule

import aml_ref
from aml_ref.training.schedules import Schedule
from aml_spec import algebra, strategies
from aml_spec.concrete import ClosureSystem, Duple, Term

__all__ = ["trainer_machine"]

# The constants change during a run, so a term is drawn as bytes and read modulo their number.
# One draw for a whole list of duples also makes a step several times cheaper.
BYTES_PER_TERM = 3
BYTES_PER_DUPLE = 2 * BYTES_PER_TERM
encoded_duples = st.binary(max_size=8 * BYTES_PER_DUPLE) | st.binary(
    min_size=4 * BYTES_PER_DUPLE, max_size=10 * BYTES_PER_DUPLE
)
few_encoded_duples = st.binary(max_size=3 * BYTES_PER_DUPLE)


class BatchAbortedError(Exception):
    """Raised by a watcher, to stop a batch before its end."""


class TrainerMachine(RuleBasedStateMachine):
    """Checks that, after every operation, the trainers have the same result and the same state.

    Each engine also runs with `check=True`, so each phase must satisfy the invariants.
    """

    port: ClassVar[ModuleType]
    statistics: ClassVar[Counter[str]]
    """The numbers of runs, steps, batches and failed steps, over all runs so far."""

    @initialize(theory=strategies.theories(), seed=strategies.seeds, options=strategies.options)
    def create_trainers(self, theory: dict[str, Any], seed: int, options: aml_ref.Options) -> None:
        """Create a checked reference trainer, and a checked and an unchecked one of the port."""
        self.engines = aml_ref, self.port, self.port
        self.theories = [engine.Theory(**theory) for engine in self.engines]
        signature = self.theories[0].signature
        # A port may take another code path when it has no watcher.
        self.trainers = [
            engine.Trainer(signature, seed=seed, options=options, check=check)
            for engine, check in zip(self.engines, (True, True, False), strict=True)
        ]
        self.statistics["runs"] += 1

    @property
    def reference(self) -> Any:
        """The trainer of `aml_ref`."""
        return self.trainers[0]

    @rule(
        positive_bytes=encoded_duples,
        negative_bytes=encoded_duples,
        soft_bytes=few_encoded_duples,
        replace_theory=st.booleans(),
    )
    def enforce_consistent_batch(
        self, positive_bytes: bytes, negative_bytes: bytes, soft_bytes: bytes, replace_theory: bool
    ) -> None:
        """Enforce new duples. With `replace_theory`, they become the theory of later steps."""
        signature = self.reference.signature
        positive, soft = self.decode_duples(positive_bytes), self.decode_duples(soft_bytes)
        system = ClosureSystem(signature.chains, [*positive, *self.reference.stored])
        negative = system.select_satisfiable(self.decode_duples(negative_bytes))
        report = self.apply_to_all(
            lambda trainer, _: trainer.enforce(positive, negative, soft=soft)
        )
        state = system.make_state(map(signature.check_duple, soft))
        algebra.consistency(state, rejected=frozenset(report.left_out))
        if replace_theory:
            self.theories = [
                engine.Theory(signature, positive, negative, soft=soft) for engine in self.engines
            ]

    @rule(positive_bytes=encoded_duples, negative_bytes=few_encoded_duples)
    def enforce_arbitrary_batch(self, positive_bytes: bytes, negative_bytes: bytes) -> None:
        """Enforce new duples that are often inconsistent."""
        signature, positive = self.reference.signature, self.decode_duples(positive_bytes)
        system = ClosureSystem(signature.chains, [*positive, *self.reference.stored])
        negative = [signature.check_duple(duple) for duple in self.decode_duples(negative_bytes)]
        outcome = self.apply_to_all(lambda trainer, _: trainer.enforce(positive, negative))
        conflicts = frozenset(getattr(outcome, "conflicts", ()))
        algebra.consistency(system.make_state(negative), rejected=conflicts)

    @rule(schedule=strategies.schedules)
    def step(self, schedule: Schedule) -> None:
        """Run the next batch of the theory."""
        self.apply_to_all(lambda trainer, theory: trainer.step(theory, schedule))

    @rule(
        extra_batches=st.integers(0, 3), schedule=strategies.schedules, patience=st.integers(1, 3)
    )
    def run(self, extra_batches: int, schedule: Schedule, patience: int) -> None:
        """Run at most `extra_batches` more batches of the theory, and the final batch."""
        batches = self.reference.batches + extra_batches
        self.apply_to_all(
            lambda trainer, theory: trainer.run(
                theory, batches, schedule=schedule, patience=patience
            )
        )

    @rule(last_phase=st.sampled_from(["start", "dual", "constrain", "cross", "simplify", "finish"]))
    def abort_batch(self, last_phase: str) -> None:
        """Run a batch whose watcher raises after `last_phase`."""

        def raise_in_phase(phase: str, **sets: object) -> None:
            if phase == last_phase:
                raise BatchAbortedError(sets)

        for trainer in self.trainers:
            trainer.watch = raise_in_phase
        self.apply_to_all(lambda trainer, theory: trainer.step(theory))
        for trainer in self.trainers:
            trainer.watch = None

    @rule(count=st.sampled_from([1, 2, 3, 60]), is_chain=st.booleans())
    def add_constants(self, count: int, is_chain: bool) -> None:
        """Add `count` constants, or one to a large signature. `is_chain` orders them downward."""
        size = self.reference.signature.size
        count = count if size < 20 else 1
        chains = [range(size + count - 1, size - 1, -1)] if is_chain else []
        self.apply_to_all(lambda trainer, _: trainer.add_constants(count, chains))
        signature, old = self.reference.signature, self.theories[0]
        self.theories = [
            engine.Theory(signature, old.positive, old.negative, soft=old.soft)
            for engine in self.engines
        ]

    @rule()
    def pickle_trainers(self) -> None:
        """Replace the trainers and the theories by pickled copies."""
        self.trainers, self.theories = pickle.loads(pickle.dumps((self.trainers, self.theories)))
        self.apply_to_all(lambda trainer, _: trainer.signature)

    @rule(constant=st.integers(0, 8), edit_master=st.booleans())
    def edit_atoms(self, constant: int, edit_master: bool) -> None:
        """Make the union atoms that contain `constant` the master, or drop them from the union."""
        if edit_master:
            atoms = [atom for atom in self.reference.union if constant in atom]
            self.apply_to_all(lambda trainer, _: trainer.replace_master(atoms))
        else:
            self.apply_to_all(
                lambda trainer, _: trainer.filter_union(lambda atom: constant not in atom)
            )

    def decode_duples(self, encoded: bytes) -> list[Duple]:
        """Return the duples in `encoded`. A term's first byte also sets how many bytes it uses."""
        constant_count, terms = self.reference.signature.size, []
        for chunk in itertools.batched(encoded, BYTES_PER_TERM, strict=False):
            byte_count = 1 + chunk[0] * BYTES_PER_TERM // 256
            terms.append(Term(byte % constant_count for byte in chunk[:byte_count]))
        return list(zip(terms[::2], terms[1::2], strict=False))

    def apply_to_all(self, operation: Callable[[Any, Any], Any]) -> Any:
        """Call `operation(trainer, theory)` on each trainer, and assert that all agree.

        Return the reference's result, or the exception that it raised.
        """
        outcomes, initial_batches = [], self.reference.batches
        for trainer, theory in zip(self.trainers, self.theories, strict=True):
            state, batches = _normalize_value(trainer.state), trainer.batches
            try:
                outcomes.append(operation(trainer, theory))
            except (aml_ref.InconsistentTheory, BatchAbortedError) as error:
                outcomes.append(error)
                assert trainer.batches > batches or _normalize_value(trainer.state) == state
        expected, *actual = (
            _normalize_value([outcome, *_read_public_state(trainer)])
            for outcome, trainer in zip(outcomes, self.trainers, strict=True)
        )
        assert actual == [expected, expected]
        self.statistics.update(
            steps=1,
            batches=self.reference.batches - initial_batches,
            failed=int(isinstance(outcomes[0], Exception)),
        )
        return outcomes[0]


def trainer_machine(port: ModuleType) -> type[TrainerMachine]:
    """Return the state machine that compares `port` with `aml_ref`.

    Parameters
    ----------
    port : module
        An engine with the public names of `aml_ref`.

    Returns
    -------
    type
        A Hypothesis `RuleBasedStateMachine`, whose `TestCase` pytest collects.
    """
    return type("TrainerMachine", (TrainerMachine,), {"port": port, "statistics": Counter()})


def _read_public_state(trainer: aml_ref.Trainer) -> list[object]:
    """Return the attributes of `trainer` that must be equal in every engine."""
    models = trainer.master, trainer.union, trainer.tested
    return [trainer.state, trainer.batches, trainer.streak, *models]


def _normalize_value(value: object) -> object:
    """Return `value` with each sequence, model and exception as a list, for comparison."""
    if isinstance(value, Exception):
        return [type(value), _normalize_value(value.args)]
    if isinstance(value, dict):
        return {key: _normalize_value(item) for key, item in value.items()}
    if isinstance(value, Sequence | aml_ref.Atomization) and not isinstance(value, str):
        return [item if isinstance(item, frozenset) else _normalize_value(item) for item in value]
    return value

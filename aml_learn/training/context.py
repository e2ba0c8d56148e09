"""What every training step may read about the current fit."""

from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import Protocol

import aml_fast
import aml_ref
from aml_learn.training.config import TrainingConfig
from aml_learn.training.parameters import TrainingParameters

TrainingCurve = list[tuple[int, ...]]
"""Per batch of sparse crossing: the counts of candidates, indicators, master and union atoms."""


class Checkpoint(Protocol):
    """Storage for the state of one sparse crossing trainer."""

    def restore_trainer(self) -> TrainingCurve:
        """Load any saved state into the trainer, and return the training curve so far."""

    def save(self, curve: TrainingCurve) -> None:
        """Save the trainer's state together with `curve`."""

    def save_if_due(self, curve: TrainingCurve) -> None:
        """Save, unless the previous save was too recent."""


CheckpointFactory = Callable[[aml_ref.Theory, aml_ref.Trainer], Checkpoint]


@dataclass(frozen=True, kw_only=True)
class TrainingContext:
    """The user's parameters, with the config and the seed that they resolve to."""

    parameters: TrainingParameters
    config: TrainingConfig
    seed: int
    checkpoint_factory: CheckpointFactory | None = None

    @classmethod
    def from_parameters(
        cls, parameters: TrainingParameters, checkpoint_factory: CheckpointFactory | None = None
    ) -> TrainingContext:
        """Resolve `parameters`. Raises ValueError if their preset cannot use a checkpoint."""
        if checkpoint_factory is not None and not parameters.uses_paper_learner:
            raise ValueError("only preset='paper' runs in batches that a checkpoint can resume")
        return cls(
            parameters=parameters,
            config=parameters.create_config(),
            seed=parameters.seed,
            checkpoint_factory=checkpoint_factory,
        )

    @property
    def engine(self) -> ModuleType:
        """The package that grows the atoms. `aml_fast` evaluates the atoms of either engine."""
        return aml_fast if self.parameters.engine == "fast" else aml_ref

    @property
    def is_axis_aligned(self) -> bool:
        """Whether projections, smooth thresholds and image descriptors are all disabled."""
        return self.parameters.embedding == "plain"

    @property
    def counts_misses(self) -> bool:
        """Whether the readout counts misses instead of learning weights."""
        return self.parameters.readout == "misses"

    def resolve_bandwidth(self, bandwidth: float) -> float:
        """Return `bandwidth`, or 0 if smooth thresholds are disabled."""
        return 0.0 if self.is_axis_aligned else bandwidth

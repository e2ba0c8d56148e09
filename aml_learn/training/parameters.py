"""The parameters that a user sets, with their defaults and their validation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, get_args

import numpy as np
from sklearn.utils import check_random_state

from aml_learn.tasks import DEFAULT_THRESHOLD
from aml_learn.training.config import PRESETS, PaperConfig, TrainingConfig
from aml_ref.validation import check_integer

Preset = Literal["default", "fast", "paper"]
ReadoutName = Literal["logistic", "misses"]
EngineName = Literal["fast", "ref"]
EmbeddingName = Literal["auto", "plain"]

MAX_SEED = 2**64 - 1
MIN_LEVELS = 2
MAX_LEVELS = 256
"""A row's level on a chain is stored in one byte."""
MAX_CONDITIONS = 2000
"""Up to this `max_conditions`, refitting all weights is a small part of the time of a fit."""


@dataclass(frozen=True, kw_only=True)
class TrainingParameters:
    """The validated result of an estimator's `get_params()`. `AMLClassifier` documents each one.

    `preset` may also be a `TrainingConfig`, which lets benchmarks vary any tuning constant.
    """

    preset: Preset | TrainingConfig = "default"
    readout: ReadoutName = "logistic"
    engine: EngineName = "fast"
    embedding: EmbeddingName = "auto"
    n_levels: int | None = None
    class_weight: Literal["balanced"] | Mapping[Any, float] | None = None
    pos_label: Any = None
    threshold: float = DEFAULT_THRESHOLD
    column_types: Mapping[Any, str] | None = None
    max_conditions: int | None = None
    monotonic_cst: Mapping[Any, int] | Sequence[int] | None = None
    knowledge: Sequence[str] | None = None
    random_state: int | np.random.RandomState | None = 0
    n_jobs: int | None = None
    verbose: bool = False

    def __post_init__(self) -> None:
        self._validate_values()
        self._validate_combinations()

    @cached_property
    def seed(self) -> int:
        """The integer seed. Unless `random_state` is one, it is drawn on first use."""
        if self.random_state is None or isinstance(self.random_state, np.random.RandomState):
            return int(check_random_state(self.random_state).randint(2**31))
        return check_integer("random_state", self.random_state, maximum=MAX_SEED)

    @property
    def uses_paper_learner(self) -> bool:
        """Whether `preset` selects sparse crossing."""
        return isinstance(self._get_preset_config().learner, PaperConfig)

    def create_config(self) -> TrainingConfig:
        """Return the config of `preset`, with `n_levels` applied."""
        config = self._get_preset_config()
        if self.n_levels is None or not isinstance(config.learner, PaperConfig):
            return config
        n_levels = int(self.n_levels)
        images = replace(config.learner.images, n_levels=n_levels)
        learner = replace(config.learner, n_table_levels=n_levels, images=images)
        return replace(config, learner=learner)

    def _get_preset_config(self) -> TrainingConfig:
        """Return the config that `preset` is or names."""
        return self.preset if isinstance(self.preset, TrainingConfig) else PRESETS[self.preset]

    def _validate_values(self) -> None:
        """Raise ValueError or TypeError for a parameter that is invalid on its own."""
        if not isinstance(self.preset, TrainingConfig):
            _check_choice("preset", self.preset, get_args(Preset))
        _check_choice("readout", self.readout, get_args(ReadoutName))
        _check_choice("engine", self.engine, get_args(EngineName))
        _check_choice("embedding", self.embedding, get_args(EmbeddingName))
        if self.n_levels is not None:
            check_integer("n_levels", self.n_levels, minimum=MIN_LEVELS, maximum=MAX_LEVELS)
        if self.max_conditions is not None:
            check_integer("max_conditions", self.max_conditions, 1, MAX_CONDITIONS)
        if self.n_jobs is not None and check_integer("n_jobs", self.n_jobs, minimum=-(2**31)) == 0:
            raise ValueError("n_jobs must not be 0")

    def _validate_combinations(self) -> None:
        """Raise ValueError for a parameter that `preset` or `readout` does not support."""
        preset = self.preset if isinstance(self.preset, str) else "a TrainingConfig"
        if self.n_levels is not None and not self.uses_paper_learner:
            raise ValueError(f"n_levels={self.n_levels} needs preset='paper', not {preset!r}")
        if self.class_weight is not None and self.readout == "misses":
            raise ValueError(
                "class_weight needs readout='logistic': readout='misses' uses unweighted counts"
            )
        if self.uses_paper_learner or self.readout == "misses":
            for name in ("max_conditions", "monotonic_cst"):
                if getattr(self, name) is not None:
                    raise ValueError(
                        f"{name} needs preset='default' or 'fast' and readout='logistic', "
                        f"not {preset!r} and {self.readout!r}"
                    )


def _check_choice(name: str, value: object, choices: tuple[str, ...]) -> None:
    """Raise ValueError unless the parameter called `name` is one of `choices`."""
    if value not in choices:
        raise ValueError(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r}")

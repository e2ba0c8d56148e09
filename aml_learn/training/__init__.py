"""Training: from the arguments of `fit` to a `Model`. `pipeline` lists the steps in order."""

from aml_learn.training.config import PRESETS, TrainingConfig
from aml_learn.training.context import Checkpoint, CheckpointFactory
from aml_learn.training.inputs import create_task, encode_groups, encode_targets
from aml_learn.training.parameters import TrainingParameters
from aml_learn.training.pipeline import Distiller, fit_model

__all__ = [
    "PRESETS",
    "Checkpoint",
    "CheckpointFactory",
    "Distiller",
    "TrainingConfig",
    "TrainingParameters",
    "create_task",
    "encode_groups",
    "encode_targets",
    "fit_model",
]

"""The config of the published learner: sparse crossing on a growing schedule."""

from dataclasses import dataclass

import aml_fast
from aml_learn.training.config.common import ImageEmbeddingConfig


@dataclass(frozen=True, kw_only=True)
class SoftmaxConfig:
    """When the unregularized softmax readout stops."""

    target_loss: float = 1e-7
    n_iter_no_change: int = 10
    max_loss_ratio: float = 0.99
    """It also stops if `n_iter_no_change` iterations leave more than this fraction of the loss."""


@dataclass(frozen=True, kw_only=True)
class PaperConfig:
    """The pipeline of arXiv:2605.22155, followed by temperature scaling."""

    n_table_levels: int = 32
    images: ImageEmbeddingConfig = ImageEmbeddingConfig(n_levels=8)
    options: aml_fast.Options = aml_fast.Options(trace_constraints="fresh")
    max_batches: int = 1000
    n_iter_no_change: int = 40
    """Training stops when the union has satisfied the theory for this many consecutive batches."""
    softmax: SoftmaxConfig = SoftmaxConfig()
    weighted_alpha: float = 0.05
    """A readout that fits every row ignores their weights, so weighted rows get an L2 penalty."""

    calibration_batches: int = 60
    min_calibration_rows: int = 400
    """Short runs that each hold out a fold are added until they have scored this many rows."""
    calibration_discount: float = 1.4
    """The full run is more accurate than a short one, so it may be this much more confident."""
    min_log_scale: float = -12
    max_log_scale: float = 1
    """The bounds on the natural logarithm of the inverse temperature."""

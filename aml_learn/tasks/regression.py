"""The regression task: identity link and half the squared error."""

from dataclasses import dataclass, field
from typing import Any, override

import numpy as np
from numpy.typing import NDArray

from aml_learn.arrays import Floats, Indices, Ints, Mask
from aml_learn.tasks.base import MarginLoss, TargetConfig, TargetScale, Task

STANDARDIZED_RESOLUTION = 2**20
"""Standardized targets are multiples of 1 / this, so the atoms do not depend on the unit of y."""


@dataclass(frozen=True, kw_only=True)
class RegressionTask(Task):
    """A numeric target, predicted by one score."""

    kind = "regression"
    is_classification = False
    max_hessian = 1.0

    classes: NDArray[Any] = field(default_factory=lambda: np.zeros(0, object), init=False)
    target_format: Any = None
    """The column type of `aml_learn.preprocessing` that parsed the target from a file, or None."""

    @property
    @override
    def n_outputs(self) -> int:
        return 1

    @property
    @override
    def output_names(self) -> list[Any]:
        return [self.name or "y"]

    @override
    def standardize_targets(self, y: Floats, sample_weight: Floats) -> tuple[Floats, TargetScale]:
        minimum, span = y.min(), np.ptp(y)
        if span == 0:
            return np.zeros(len(y)), TargetScale(center=float(y[0]), scale=0.0)
        # Scaling to [0, 1] first keeps the squares from overflowing.
        normalized = (y - minimum) / span
        row_fractions = sample_weight / sample_weight.sum()
        mean = (normalized * row_fractions).sum()
        deviation = np.sqrt(((normalized - mean) ** 2 * row_fractions).sum()) or 1.0
        standardized = (normalized - mean) / deviation
        rounded = np.round(standardized * STANDARDIZED_RESOLUTION) / STANDARDIZED_RESOLUTION
        scale = TargetScale(center=float(minimum + mean * span), scale=float(deviation * span))
        return rounded, scale

    @override
    def get_strata(self, y: Floats) -> Ints:
        return np.zeros(len(y), np.int32)

    @override
    def discretize_targets(
        self, y: Floats, config: TargetConfig, rng: np.random.Generator, *, fine: bool = False
    ) -> Ints:
        if fine:
            bin_count = config.fine_bin_count
        else:
            bin_count = config.coarse_bin_counts[rng.integers(len(config.coarse_bin_counts))]
        jitter = rng.uniform(-config.bin_edge_jitter, config.bin_edge_jitter, bin_count - 1)
        quantiles = (np.arange(1, bin_count) + jitter) / bin_count
        sorted_y = np.sort(y)
        bin_edges = sorted_y[(quantiles * len(y)).astype(np.intp)]
        # An edge at the maximum would separate no rows, so it moves just below the maximum.
        maximum = sorted_y[-1]
        bin_edges[bin_edges == maximum] = np.nextafter(maximum, -np.inf)
        bins = (y > bin_edges[:, None]).sum(axis=0, dtype=np.int32)
        label_of_bin = (np.bincount(bins) > 0).cumsum() - 1  # Skips empty bins.
        return np.asarray(label_of_bin[bins], np.int32)

    @override
    def to_output_matrix(self, y: Floats) -> Floats:
        return y[:, None]

    @override
    def predict_encoded(self, scores: Floats) -> Floats:
        return scores[:, 0]

    @override
    def predict_targets(self, scores: Floats) -> Floats:
        return self.predict_encoded(scores)

    @override
    def apply_inverse_link(self, scores: Floats) -> Floats:
        return scores

    @override
    def compute_prior(self, y: Floats, sample_weight: Floats) -> Floats:
        return np.array([(y * sample_weight).sum() / (sample_weight.sum() or 1)])

    @override
    def average_scores(self, scores: Floats) -> Floats:
        return np.asarray(scores.mean(axis=1))

    @override
    def average_shifted_scores(self, scores: Floats, is_selected: Mask, offsets: Floats) -> Floats:
        return scores.copy()

    @override
    def compute_contrasts(self, first: Indices, second: Indices) -> Floats:
        return np.ones((len(first), 1))

    @override
    def compute_loss(self, scores: Floats, targets: Floats, *, axis: int) -> tuple[Floats, Floats]:
        residuals = scores - targets
        return residuals.squeeze(axis) ** 2 / 2, residuals

    @override
    def compute_margin_loss(self, margins: Floats, targets: Floats) -> MarginLoss:
        row_losses, gradient = self.compute_loss(margins, targets, axis=0)
        return MarginLoss(row_losses=row_losses, gradient=gradient, hessian=np.ones_like(margins))

    @override
    def estimate_dispersion(
        self, scores: Floats, y: Floats, sample_weight: Floats | None = None
    ) -> float:
        return float(np.average((y - scores[:, 0]) ** 2, weights=sample_weight))

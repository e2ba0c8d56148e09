"""Classification tasks: softmax link and log loss."""

from dataclasses import dataclass, replace
from typing import Any, Self, override

import numpy as np
from numpy.typing import NDArray
from scipy import special

from aml_learn.arrays import Floats, Indices, Ints, Mask
from aml_learn.kernels import as_kernel_array, kernels
from aml_learn.tasks.base import (
    DEFAULT_THRESHOLD,
    MarginLoss,
    TargetConfig,
    TargetScale,
    Task,
    check_threshold,
)

MIN_CLASS_WEIGHT = 0.01
"""A floor on a class's total sample weight, which keeps its prior score finite."""
MARGIN_FRACTIONS = np.array([-0.5, 0.5])
"""The scores of two classes, as fractions of their margin."""


@dataclass(frozen=True, kw_only=True)
class ClassificationTask(Task):
    """The behavior that binary and multiclass tasks share. Each class has one score."""

    is_classification = True
    max_hessian = 0.25

    @property
    @override
    def n_outputs(self) -> int:
        return self.n_classes

    @property
    @override
    def output_names(self) -> list[Any]:
        return list(self.classes.tolist())

    @override
    def standardize_targets(self, y: Floats, sample_weight: Floats) -> tuple[Floats, TargetScale]:
        return y, TargetScale(center=0.0, scale=1.0)

    @override
    def get_strata(self, y: Floats) -> Ints:
        return y.astype(np.int32)

    @override
    def discretize_targets(
        self, y: Floats, config: TargetConfig, rng: np.random.Generator, *, fine: bool = False
    ) -> Ints:
        return self.get_strata(y)

    @override
    def to_output_matrix(self, y: Floats) -> Floats:
        return np.asarray(y[:, None] == np.arange(self.n_classes), np.float64)

    @override
    def predict_encoded(self, scores: Floats) -> NDArray[Any]:
        return np.asarray(scores.argmax(axis=1))

    def choose_classes(self, probabilities: Floats) -> Indices:
        """Return the predicted class index for each row of `probabilities`, (n_rows, n_classes)."""
        return np.asarray(probabilities.argmax(axis=1))

    @override
    def predict_targets(self, scores: Floats) -> NDArray[Any]:
        return np.asarray(self.classes[self.predict_encoded(scores)])

    @override
    def apply_inverse_link(self, scores: Floats) -> Floats:
        return np.asarray(special.softmax(scores, axis=-1))

    def compute_log_probabilities(self, scores: Floats, *, axis: int = -1) -> Floats:
        """Return the log softmax of `scores`, whose classes lie along `axis`."""
        return np.asarray(special.log_softmax(scores, axis=axis))

    @override
    def compute_prior(self, y: Floats, sample_weight: Floats) -> Floats:
        class_totals = np.bincount(self.get_strata(y), sample_weight, minlength=self.n_classes)
        return _center_scores(np.log(class_totals.clip(min=MIN_CLASS_WEIGHT)))

    @override
    def average_scores(self, scores: Floats) -> Floats:
        log_probabilities = self.compute_log_probabilities(scores)
        maxima = log_probabilities.max(axis=1)
        mean_ratios = np.exp(log_probabilities - maxima[:, None]).mean(axis=1)
        return _center_scores(np.ascontiguousarray(maxima + np.log(mean_ratios)))

    @override
    def average_shifted_scores(self, scores: Floats, is_selected: Mask, offsets: Floats) -> Floats:
        averages = np.array(scores, order="C")
        blocks = as_kernel_array(offsets.transpose(0, 2, 1), np.float32).reshape(len(offsets), -1)
        kernels.average_shifted_softmax(
            averages, as_kernel_array(is_selected).view(np.uint8), blocks
        )
        return averages

    @override
    def compute_contrasts(self, first: Indices, second: Indices) -> Floats:
        identity = np.eye(self.n_classes)
        return identity[first] - identity[second]

    @override
    def compute_loss(self, scores: Floats, targets: Floats, *, axis: int) -> tuple[Floats, Floats]:
        log_probabilities = self.compute_log_probabilities(scores, axis=axis)
        row_losses = -(targets * log_probabilities).sum(axis=axis)
        return row_losses, np.exp(log_probabilities) - targets

    @override
    def compute_margin_loss(self, margins: Floats, targets: Floats) -> MarginLoss:
        # A single margin competes with an implicit score of 0, which gives the logistic loss.
        # One pass of exp serves both the loss and its derivatives: this is an inner loop.
        is_logistic = self.n_margins == 1
        maxima = margins[0].clip(min=0) if is_logistic else margins.max(axis=0)
        odds = np.exp(margins - maxima)
        normalizers = odds[0] + np.exp(-maxima) if is_logistic else odds.sum(axis=0)
        probabilities = odds / normalizers
        return MarginLoss(
            row_losses=maxima + np.log(normalizers) - (targets * margins).sum(axis=0),
            gradient=probabilities - targets,
            hessian=probabilities * (1 - probabilities),
        )

    @override
    def estimate_dispersion(
        self, scores: Floats, y: Floats, sample_weight: Floats | None = None
    ) -> float:
        return 1.0

    @override
    def _smooth_targets(self, targets: Floats, total_weight: float) -> Floats:
        # Label smoothing (Platt, 1999) keeps scores finite when every row is classified correctly.
        smoothing = 1 / (total_weight + 2)
        return (1 - smoothing) * targets + smoothing / self.n_classes


@dataclass(frozen=True, kw_only=True)
class BinaryTask(ClassificationTask):
    """Two classes. The margin is the score of the second class minus that of the first.

    A row is predicted to be the positive class if that class's probability exceeds `threshold`.
    Scores, margins and probabilities depend on neither setting.
    """

    kind = "binary"

    @property
    def positive_index(self) -> int:
        """The index of the positive class."""
        return 0 if self.pos_label == self.classes.item(0) else 1

    @property
    @override
    def reported_index(self) -> int | None:
        is_default = self.pos_label is None and self.threshold == DEFAULT_THRESHOLD
        return None if is_default else self.positive_index

    @property
    @override
    def margin_sign(self) -> int:
        return 1 if self.positive_index == 1 else -1

    @override
    def with_decision(self, pos_label: Any, threshold: float) -> Self:
        threshold = check_threshold(threshold)
        if pos_label is not None:
            pos_label = self._find_class(pos_label)
        if (pos_label, threshold) == (self.pos_label, self.threshold):
            return self
        return replace(self, pos_label=pos_label, threshold=threshold)

    @override
    def rank_outputs(self, scores: Floats) -> Indices:
        predicted = self.predict_encoded(scores)
        return np.column_stack([predicted, 1 - predicted])

    @override
    def predict_encoded(self, scores: Floats) -> NDArray[Any]:
        # Log odds would round differently, and a threshold is often one of the probabilities.
        return self.choose_classes(self.apply_inverse_link(scores))

    @override
    def choose_classes(self, probabilities: Floats) -> Indices:
        positive = self.positive_index
        return np.where(probabilities[:, positive] > self.threshold, positive, 1 - positive)

    @property
    @override
    def n_margins(self) -> int:
        return 1

    @override
    def apply_inverse_link(self, scores: Floats) -> Floats:
        # This equals the softmax, which is slow along so short an axis.
        return np.asarray(special.expit(scores - scores[..., ::-1]))

    @override
    def compute_margins(self, scores: Floats) -> Floats:
        return scores[..., 1:] - scores[..., :1]

    @override
    def expand_margins(self, margins: Floats) -> Floats:
        return margins * MARGIN_FRACTIONS + 0.0  # Turns -0.0 into 0.0.

    @override
    def select_margin_outputs(self, outputs: Floats) -> Floats:
        return outputs[..., 1:]

    @override
    def compute_decision_values(self, scores: Floats) -> Floats:
        return self.compute_margins(scores)[:, 0] - self.threshold_margin

    def _find_class(self, pos_label: Any) -> Any:
        """Return the class that equals `pos_label`, or else that prints like it, as "1" does 1."""
        labels = self.classes.tolist()
        if np.isscalar(pos_label):
            for label in labels:
                if label == pos_label or str(label) == str(pos_label):
                    return label
        raise ValueError(f"pos_label={pos_label!r} is not one of the classes {labels!r:.200}")


@dataclass(frozen=True, kw_only=True)
class MulticlassTask(ClassificationTask):
    """Three or more classes, or the degenerate case of one. Each class has its own margin."""

    kind = "multiclass"

    @override
    def center_margins(self, margins: Floats) -> Floats:
        return _center_scores(margins) if self.n_classes > 1 else margins


def create_classification_task(
    *, name: str | None, classes: NDArray[Any], stratum_counts: NDArray[np.int64]
) -> ClassificationTask:
    """Return a `BinaryTask` for two `classes`, and otherwise a `MulticlassTask`."""
    task_type = BinaryTask if len(classes) == 2 else MulticlassTask
    return task_type(name=name, classes=classes, stratum_counts=stratum_counts)


def _center_scores(scores: Floats) -> Floats:
    """Subtract the mean over the last axis, which leaves the softmax unchanged."""
    return np.asarray(scores - scores.mean(axis=-1, keepdims=True))

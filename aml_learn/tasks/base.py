"""The interface of a task: target encoding, link, loss, gradient and margin.

An *encoded target* `y` is a float vector of class indices or target values. *Scores* are raw model
outputs, one per class or one for regression. *Margins* are scores without redundancy: a binary
task has one, the log odds of the second class. In other tasks the margins equal the scores.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import special

from aml_learn.arrays import Floats, Indices, Ints, Mask

TaskKind = Literal["binary", "multiclass", "regression"]

DEFAULT_THRESHOLD = 0.5

Objective = Callable[[Floats], tuple[float, Floats]]
"""Maps scores of shape (n_outputs, n_rows) to the mean loss and its gradient in the scores."""


@dataclass(frozen=True, kw_only=True)
class TargetConfig:
    """How a regression target is discretized into labels for growing atoms."""

    fine_bin_count: int = 8
    coarse_bin_counts: tuple[int, ...] = (2, 3, 5)
    bin_edge_jitter: float = 0.4
    """The maximum random shift of a bin edge, as a fraction of the rows in one bin."""


class TargetScale(NamedTuple):
    """The affine map from standardized scores to target units: `center + scale * scores`."""

    center: float
    scale: float

    def to_target_units(self, scores: Floats) -> Floats:
        """Return standardized `scores` in the units of the target."""
        return self.center + scores * self.scale

    def invert(self) -> TargetScale:
        """Return the inverse map. `scale` must not be 0."""
        return TargetScale(center=-self.center / self.scale, scale=1 / self.scale)

    def compose(self, inner: TargetScale) -> TargetScale:
        """Return the map that applies `inner`, and then this one."""
        return TargetScale(self.center + inner.center * self.scale, inner.scale * self.scale)


class MarginLoss(NamedTuple):
    """The loss of each row and its first two derivatives in the margins."""

    row_losses: Floats
    """Shape (n_rows,)."""
    gradient: Floats
    """Shape (n_margins, n_rows)."""
    hessian: Floats
    """The diagonal of each row's Hessian, of shape (n_margins, n_rows)."""


@dataclass(frozen=True, kw_only=True)
class Task(ABC):
    """A prediction problem, with what training recorded about its target."""

    kind: ClassVar[TaskKind]
    is_classification: ClassVar[bool]
    max_hessian: ClassVar[float]
    """An upper bound on the second derivative of a row's loss in one margin."""

    name: str | None
    """The name of the target column, if it had one."""
    classes: NDArray[Any]
    """The sorted class labels. Empty for regression."""
    stratum_counts: NDArray[np.int64]
    """Training rows per stratum. Each class is a stratum, and regression has a single one.

    An integer weight counts as that many rows, so a class can have none.
    """
    class_order: tuple[str, ...] = ()
    """The categories of an ordered target as text, ascending. They only order printed output."""
    is_class_weighted: bool = False
    """Whether `class_weight` tilted the probabilities away from the class frequencies."""
    pos_label: Any = None
    """A binary task's positive class, as an item of `classes.tolist()`. None means the second."""
    threshold: float = DEFAULT_THRESHOLD
    """The probability above which a binary task predicts its positive class."""

    @property
    def n_classes(self) -> int:
        """The number of classes, which is also the number of class constants in the atoms."""
        return len(self.classes)

    @property
    def n_training_rows(self) -> int:
        """The number of training rows, where an integer weight counts as that many."""
        return int(self.stratum_counts.sum())

    @property
    @abstractmethod
    def n_outputs(self) -> int:
        """The number of scores per row."""

    @property
    def n_margins(self) -> int:
        """The number of margins per row."""
        return self.n_outputs

    @property
    @abstractmethod
    def output_names(self) -> list[Any]:
        """The label of each output: the classes, or the name of a regression target."""

    @property
    def print_order(self) -> list[int]:
        """The indices of the outputs, in the order in which reports list them."""
        return argsort_labels(self.output_names, self.class_order)

    # Decision

    @property
    def margin_sign(self) -> int:
        """The factor, 1 or -1, that turns a margin toward the positive class, if there is one."""
        return 1

    @property
    def reported_index(self) -> int | None:
        """The positive class's index, if `pos_label` or `threshold` is set, and otherwise None.

        Every explanation is then stated in the log odds of that class.
        """
        return None

    @property
    def threshold_margin(self) -> float:
        """The margin at which the positive class's probability is `threshold`. By default, 0."""
        return self.margin_sign * float(special.logit(self.threshold))

    def with_decision(self, pos_label: Any, threshold: float) -> Self:
        """Return this task with a positive class, or None, and a threshold on its probability.

        Raises ValueError for an invalid value. Only a binary task takes any but the defaults.
        """
        if pos_label is None and check_threshold(threshold) == DEFAULT_THRESHOLD:
            return self
        setting = f"threshold={threshold}" if pos_label is None else f"pos_label={pos_label!r}"
        target = f"has {self.n_classes:,}" if self.is_classification else "is numeric"
        raise ValueError(f"{setting} needs two classes, but the target {target}")

    # Target encoding

    @abstractmethod
    def standardize_targets(self, y: Floats, sample_weight: Floats) -> tuple[Floats, TargetScale]:
        """Return `y` on the scale used for training, and the map back to target units."""

    @abstractmethod
    def get_strata(self, y: Floats) -> Ints:
        """Return each row's index into `stratum_counts`."""

    @abstractmethod
    def discretize_targets(
        self, y: Floats, config: TargetConfig, rng: np.random.Generator, *, fine: bool = False
    ) -> Ints:
        """Return an integer label per row, from which atoms can be grown.

        Classes are their own labels. A regression target is binned at random quantiles, into more
        bins if `fine` is true.
        """

    @abstractmethod
    def to_output_matrix(self, y: Floats) -> Floats:
        """Return the one-hot classes or the target values, with shape (n_rows, n_outputs)."""

    @abstractmethod
    def predict_encoded(self, scores: Floats) -> NDArray[Any]:
        """Return each row's predicted class index or value."""

    @abstractmethod
    def predict_targets(self, scores: Floats) -> NDArray[Any]:
        """Return each row's predicted class label or value."""

    def rank_outputs(self, scores: Floats) -> Indices:
        """Return each row's predicted output and its runner-up, with shape (n_rows, 2).

        A single output is its own runner-up.
        """
        return np.argsort(-scores, axis=1, kind="stable").take([0, 1], axis=1, mode="clip")

    # Link

    @abstractmethod
    def apply_inverse_link(self, scores: Floats) -> Floats:
        """Return the probabilities or expected values for scores of shape (..., n_outputs)."""

    @abstractmethod
    def compute_prior(self, y: Floats, sample_weight: Floats) -> Floats:
        """Return the best constant scores for `y`, with shape (n_outputs,)."""

    @abstractmethod
    def average_scores(self, scores: Floats) -> Floats:
        """Return the scores whose inverse link is the mean inverse link of several samples.

        The shape goes from (n_rows, n_samples, n_outputs) to (n_rows, n_outputs).
        """

    @abstractmethod
    def average_shifted_scores(self, scores: Floats, is_selected: Mask, offsets: Floats) -> Floats:
        """Return `average_scores` of each row's `scores` plus the sum of its selected `offsets`.

        `is_selected` has the shape (n_rows, n_columns). `offsets` has (n_columns, 32, n_outputs),
        and the mean 0 along its second axis. A row that selects no column keeps its scores.
        """

    # Margins

    def compute_margins(self, scores: Floats) -> Floats:
        """Convert scores or weights of shape (..., n_outputs) to shape (..., n_margins)."""
        return scores

    def expand_margins(self, margins: Floats) -> Floats:
        """Convert margins of shape (..., n_margins) to scores that have those margins."""
        return margins

    def center_margins(self, margins: Floats) -> Floats:
        """Remove from margins of shape (..., n_margins) any offset that the link ignores."""
        return margins

    def select_margin_outputs(self, outputs: Floats) -> Floats:
        """Return the entries of `outputs`, shaped (..., n_outputs), that the margins predict."""
        return outputs

    def compute_decision_values(self, scores: Floats) -> Floats:
        """Return the margins in the shape of scikit-learn's `decision_function`."""
        return scores

    @abstractmethod
    def compute_contrasts(self, first: Indices, second: Indices) -> Floats:
        """Return coefficients of shape (n_rows, n_outputs) for output `first` minus `second`.

        Regression has no competing output, so its coefficient is always 1.
        """

    # Loss

    @abstractmethod
    def compute_loss(self, scores: Floats, targets: Floats, *, axis: int) -> tuple[Floats, Floats]:
        """Return the loss of each row and its gradient in `scores`.

        `targets` holds probabilities or values. Both arrays have their outputs along `axis`.
        """

    @abstractmethod
    def compute_margin_loss(self, margins: Floats, targets: Floats) -> MarginLoss:
        """Return the loss and its derivatives for arrays of shape (n_margins, n_rows)."""

    @abstractmethod
    def estimate_dispersion(
        self, scores: Floats, y: Floats, sample_weight: Floats | None = None
    ) -> float:
        """Return the divisor that turns the loss into a negative log likelihood.

        It is 1 for classification, and the residual variance of `scores` for regression.
        """

    def create_objective(self, y: Floats, sample_weight: Floats) -> Objective:
        """Return the weighted mean loss on `y` as a function of the scores."""
        total_weight = sample_weight.sum()
        row_fractions = sample_weight / total_weight
        targets = self._smooth_targets(self.to_output_matrix(y).T, total_weight).copy()

        def compute_mean_loss(scores: Floats) -> tuple[float, Floats]:
            row_losses, gradient = self.compute_loss(scores, targets, axis=0)
            return float(row_losses @ row_fractions), gradient * row_fractions

        return compute_mean_loss

    def _smooth_targets(self, targets: Floats, total_weight: float) -> Floats:
        """Return `targets` adjusted so that the loss has a finite minimizer."""
        return targets


def check_threshold(threshold: object) -> float:
    """Return `threshold` as a float, or raise ValueError unless it lies in the interval (0, 1)."""
    if not isinstance(threshold, Real) or not 0 < float(threshold) < 1:
        raise ValueError(f"threshold must be a number above 0 and below 1, not {threshold!r}")
    return float(threshold)


def argsort_labels(labels: Sequence[Any], class_order: Sequence[str]) -> list[int]:
    """Return the indices that sort `labels` by `class_order`. Other labels follow, in their order.

    >>> argsort_labels(["high", "low", "other"], ["low", "medium", "high"])
    [1, 0, 2]
    """
    ranks = {label: rank for rank, label in enumerate(class_order)}
    return sorted(range(len(labels)), key=lambda i: ranks.get(str(labels[i]), len(class_order)))

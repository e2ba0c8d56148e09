"""The parameters and fitted attributes that the classifier and the transformer share."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from aml_learn.estimators.base import AMLEstimator
from aml_learn.model import Model
from aml_learn.tasks import DEFAULT_THRESHOLD
from aml_learn.training.parameters import EmbeddingName, EngineName, Preset, ReadoutName


class ClassificationEstimator(AMLEstimator):
    """Base class of the estimators that train on class labels. See `AMLClassifier`."""

    _is_regression = False
    _is_clone = False

    def __init__(
        self,
        preset: Preset = "default",
        *,
        n_levels: int | None = None,
        readout: ReadoutName = "logistic",
        engine: EngineName = "fast",
        embedding: EmbeddingName = "auto",
        class_weight: Literal["balanced"] | dict[Any, float] | None = None,
        pos_label: Any = None,
        threshold: float = DEFAULT_THRESHOLD,
        column_types: Mapping[Any, str] | None = None,
        max_conditions: int | None = None,
        monotonic_cst: Mapping[Any, int] | Sequence[int] | None = None,
        knowledge: Sequence[str] | None = None,
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.preset = preset
        self.n_levels = n_levels
        self.readout = readout
        self.engine = engine
        self.embedding = embedding
        self.class_weight = class_weight
        self.pos_label = pos_label
        self.threshold = threshold
        self.column_types = column_types
        self.max_conditions = max_conditions
        self.monotonic_cst = monotonic_cst
        self.knowledge = knowledge
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @property
    def classes_(self) -> NDArray[Any]:
        """The sorted class labels, of shape (n_classes,)."""
        return self._get_stored_model().task.classes

    @property
    def empty_rows_(self) -> int:
        """The number of training rows in which every value was missing."""
        return self._get_model().history.empty_rows

    @property
    def inner_rows_(self) -> int:
        """The number of incomplete training rows whose term lies below a row of another class."""
        return self._get_model().history.inner_rows

    @property
    def dropped_negatives_(self) -> int:
        """The number of negative duples that could not hold, as for equal rows of two classes."""
        return self._get_model().history.dropped_negatives

    def __sklearn_clone__(self) -> Self:
        clone: Self = super().__sklearn_clone__()
        clone._is_clone = True
        return clone

    def _get_parameter_overrides(self, y: Any) -> dict[str, Any]:
        """Train without `pos_label` if scikit-learn may have replaced it by a class index in `y`.

        `cross_val_predict` and the voting and stacking ensembles fit clones to encoded labels.
        Probabilities depend on `pos_label` only through `monotonic_cst`. Every method that makes
        a decision still rejects it, in `_get_model`.
        """
        may_be_encoded = (
            self._is_clone
            and isinstance(y, np.ndarray)
            and y.dtype == np.intp
            and np.array_equal(np.unique(y), [0, 1])
        )
        is_absent = np.isscalar(self.pos_label) and self.pos_label not in (0, 1, "0", "1")
        if may_be_encoded and is_absent and self.monotonic_cst is None:
            return {"pos_label": None}
        return {}

    def _get_model(self) -> Model:
        """Return the fitted model, with the current `pos_label` and `threshold`."""
        self.model_ = self._get_stored_model().with_decision(self.pos_label, self.threshold)
        return self.model_

"""The base class of the estimators: `fit` and the fitted attributes."""

import os
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

import aml_fast
from aml_learn.arrays import Floats
from aml_learn.distillation import distill_rules
from aml_learn.exceptions import CheckpointMismatchError
from aml_learn.inspection.theories import build_theory, get_named_atoms
from aml_learn.model import Model
from aml_learn.preprocessing import (
    Column,
    EncodedData,
    RawTable,
    adapt_input,
    get_class_order,
    get_target_name,
)
from aml_learn.serialization import (
    Checkpoint,
    FilePath,
    use_format_1_categories,
    use_format_2_vocabulary,
)
from aml_learn.training import TrainingParameters, encode_targets, fit_model


class AMLEstimator(BaseEstimator):  # type: ignore[misc]
    """Base class of the estimators that learn atoms from a table or from images.

    A subclass's constructor parameters are fields of `TrainingParameters`, which validates them.
    The whole fitted state is the `Model` in `model_`.
    """

    _is_regression: ClassVar[bool]

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        *,
        checkpoint: FilePath | None = None,
    ) -> Self:
        """Fit the model to a table or to images.

        Parameters
        ----------
        X : {array-like, sparse matrix, dataframe} of shape (n_rows, n_columns), or images
            The training data. Images have shape (n_rows, height, width) or
            (n_rows, height, width, n_channels).
        y : array-like of shape (n_rows,)
            Class labels, or a regressor's target values. A series' name becomes the target's name.
        sample_weight : array-like of shape (n_rows,), default=None
            Non-negative weights. An integer is that many copies of the row, so 0 drops it.
        groups : array-like of shape (n_rows,), default=None
            Group labels, such as patient ids. A group's rows stay in one internal fold.
        checkpoint : str or path-like, default=None
            With `preset="paper"`, a file in which the run is saved, and from which it resumes.

        Returns
        -------
        self : object
            The fitted estimator.

        Raises
        ------
        ValueError
            If the data or a parameter is invalid. The estimator is then unchanged.

        Warns
        -----
        LeftOutWarning
            If columns are dropped as identifiers, or as text with no frequent word.
        MonotonicityWarning
            If the data contradicts a sign of `monotonic_cst`.
        OutlierWarning
            If a regressor excludes a row whose target looks mistyped.
        """
        return self._fit(
            X,
            y,
            sample_weight,
            groups,
            parameter_overrides=self._get_parameter_overrides(y),
            checkpoint=checkpoint,
            target_name=get_target_name(y),
            class_order=get_class_order(y),
        )

    def _fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        groups: Any,
        *,
        parameter_overrides: dict[str, Any] | None = None,
        checkpoint: FilePath | None = None,
        target_name: str | None = None,
        target_format: Column | None = None,
        class_order: tuple[str, ...] = (),
    ) -> Self:
        """Set `model_`, which records the target's name, format in a file and class order."""
        parameters = self.get_params(deep=False) | (parameter_overrides or {})
        checkpoint_factory = None
        if checkpoint is not None:
            checkpoint_factory = partial(Checkpoint, os.path.abspath(checkpoint))
        fit_input = partial(
            fit_model,
            y=y,
            parameters=TrainingParameters(**parameters),
            is_regression=self._is_regression,
            distiller=distill_rules,
            sample_weight=sample_weight,
            groups=groups,
            target_name=target_name,
            target_format=target_format,
            class_order=class_order,
            checkpoint_factory=checkpoint_factory,
        )
        try:
            self.model_: Model = fit_input(X)
        except CheckpointMismatchError:
            # The checkpoint may come from a release that encoded texts or categories differently.
            if not isinstance(table := adapt_input(X), RawTable):
                raise
            try:
                self.model_ = fit_input(use_format_2_vocabulary(table))
            except CheckpointMismatchError:
                self.model_ = fit_input(use_format_1_categories(table))
        return self

    @property
    def columns_(self) -> tuple[Column, ...]:
        """Each training column's `name`, `kind` and `categories`. Empty for images."""
        return self._get_stored_model().schema.columns

    @property
    def left_out_(self) -> dict[str, str]:
        """The `kind` of each column that the model does not use, by column name."""
        return self._get_stored_model().schema.dropped_columns

    @property
    def image_shape_(self) -> tuple[int, ...] | None:
        """The training images' (height, width, n_channels), or None for a table."""
        return self._get_stored_model().schema.image_shape

    @property
    def n_features_in_(self) -> int:
        """The number of columns, or of values in an image."""
        return self._get_stored_model().schema.input_count

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        """The column names, of shape (n_columns,). Defined only if X had column names."""
        schema = self._get_stored_model().schema
        if not schema.has_names:
            raise AttributeError("feature_names_in_ exists only after a fit on a data frame")
        return np.array(schema.column_names, object)

    @feature_names_in_.setter
    def feature_names_in_(self, names: None) -> None:
        # SHAP sets this to None on its copy, so that columns are matched by position.
        if names is not None:
            raise AttributeError(f"feature_names_in_ can only be set to None, not {names!r:.60}")
        model = self._get_model()
        self.model_ = replace(model, schema=model.schema.drop_names())

    @property
    def atoms_(self) -> aml_fast.Atomization:
        """The atoms, over named constants such as age≤30, followed by one constant per class."""
        return get_named_atoms(self._get_model())

    def theory(self, X: Any, y: Any) -> aml_fast.Theory:
        """Express labeled rows as a theory over the constants of `atoms_`.

        Parameters
        ----------
        X : {array-like, sparse matrix, dataframe} of shape (n_rows, n_columns), or images
            The rows, in the form that `fit` took.
        y : array-like of shape (n_rows,)
            Their labels. A regression target is split at its median, which adds two constants.

        Returns
        -------
        theory : aml_fast.Theory
            The rows' positive and negative duples. Either engine accepts it.

        Raises
        ------
        ValueError
            If a label is not one of the classes.
        """
        return build_theory(self._get_model(), *self._encode_labeled_input(X, y))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        tags.input_tags.string = True
        tags.input_tags.three_d_array = True
        tags.target_tags.required = True
        return tags

    def _get_parameter_overrides(self, y: Any) -> dict[str, Any]:
        """Return the parameter values that `fit` uses on `y` in place of the estimator's own."""
        return {}

    def _get_model(self) -> Model:
        """Return the fitted model, with the parameters that take effect without a new fit."""
        return self._get_stored_model()

    def _get_stored_model(self) -> Model:
        """Return `model_`, whose decision may be stale, or raise `NotFittedError`."""
        if not hasattr(self, "model_"):  # The check takes a tenth of the time of one prediction.
            check_is_fitted(self, "model_")
        return self.model_

    def _encode_input(self, X: Any) -> EncodedData:
        """Return X as the schema of the training data encodes it."""
        return self._get_stored_model().encode_input(X, type(self).__name__)

    def _encode_labeled_input(self, X: Any, y: Any) -> tuple[EncodedData, Floats]:
        """Return the encoded X, and each row's class index or target value."""
        data = self._encode_input(X)
        return data, encode_targets(self._get_model().task, y, len(data))

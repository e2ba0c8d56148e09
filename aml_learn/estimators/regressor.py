"""The scikit-learn regressor."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from aml_learn.arrays import Floats
from aml_learn.estimators.predictor import AMLPredictor
from aml_learn.inspection.intervals import predict_intervals
from aml_learn.inspection.linear_terms import LinearTerm, list_linear_terms
from aml_learn.training.parameters import EmbeddingName, EngineName, Preset


class AMLRegressor(RegressorMixin, AMLPredictor):  # type: ignore[misc]
    """Predict a numeric target from a table or from images, as a weighted sum of rules.

    For a table, the sum also has linear terms where held-out rows support them.

    X is as for `AMLClassifier`. y is a finite number for each row, and needs no scaling.

    Parameters
    ----------
    preset : {"default", "fast"}, default="default"
        "fast" trains a smaller ensemble in a fraction of the time, with more error.
    engine : {"fast", "ref"}, default="fast"
        Both give the same atoms. The reference engine is fast enough only for tiny data.
    embedding : {"auto", "plain"}, default="auto"
        With "auto", tables get projections and smooth thresholds, and images get extracted
        features. With "plain", rules use only hard thresholds on single columns or raw pixels.
    column_types : dict of column to str, default=None
        The `kind` of each column whose type is not to be inferred, by name or index, such as
        {"zip": "category", "notes": "text", "id": "ignored"}. In a column that is stated to be a
        "number", "boolean", "date" or "duration", any other value is missing.
    max_conditions : int, default=None
        For a table, train a short model: weighted rules with at most this many conditions in all.
        The limit is 2,000.
    monotonic_cst : dict of column to int, or array-like of shape (n_columns,), default=None
        With 1, the prediction never decreases as the column increases. With -1, it never
        increases.
    knowledge : list of str, default=None
        Rules that hold on every row, such as "if area < 20 then price <= 100000".
    random_state : int, RandomState instance or None, default=0
        The same integer gives the same model. None draws a new seed for each fit.
    n_jobs : int, default=None
        The number of threads for `fit` and for predicting many rows, counted as in joblib. No
        result depends on it.
    verbose : bool, default=False
        Whether to show a progress bar on standard error.

    Attributes
    ----------
    n_features_in_ : int
        The number of columns, or of values in an image.
    feature_names_in_ : ndarray of shape (n_columns,)
        The column names. Defined only if X had column names.
    feature_importances_ : ndarray of shape (n_columns,)
        Each input's fraction of the variance of `contributions`.
    columns_ : tuple of Column
        Each training column's `name`, `kind` and `categories`. Empty for images.
    left_out_ : dict of str to str
        The `kind` of each unused column, by name.
    image_shape_ : tuple of int or None
        (height, width, n_channels), or None for a table.
    atoms_ : aml_fast.Atomization
        The atoms, over named constants.
    linear_terms_ : list of LinearTerm
        The straight lines that are added to the rules: `column`, `slope`, `center`, `low`, `high`.

    See Also
    --------
    AMLClassifier : The same learner, for class labels.

    Examples
    --------
    >>> X = [[size] for size in range(100)]
    >>> regressor = AMLRegressor().fit(X, [3.0 * size for (size,) in X])
    >>> lower, upper = regressor.predict_interval([[50]])[0]
    >>> bool(lower < 150 < upper), round(regressor.predict([[50]])[0], -1).item()
    (True, 150.0)
    """

    _is_regression = True

    def __init__(
        self,
        preset: Preset = "default",
        *,
        engine: EngineName = "fast",
        embedding: EmbeddingName = "auto",
        column_types: Mapping[Any, str] | None = None,
        max_conditions: int | None = None,
        monotonic_cst: Mapping[Any, int] | Sequence[int] | None = None,
        knowledge: Sequence[str] | None = None,
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.preset = preset
        self.engine = engine
        self.embedding = embedding
        self.column_types = column_types
        self.max_conditions = max_conditions
        self.monotonic_cst = monotonic_cst
        self.knowledge = knowledge
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @property
    def linear_terms_(self) -> list[LinearTerm]:
        """The straight lines that the model adds to its rules, in the order of the columns."""
        return list_linear_terms(self._get_model())

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Floats:
        """Predict an interval for each row's target value.

        The bounds come from held-out residuals, so that about as many targets fall below as above.
        The interval is wider where those residuals were larger, for rows with imputed values, and
        outside the training range. If no training target was negative, no bound is.

        Parameters
        ----------
        X : {array-like, sparse matrix, dataframe} of shape (n_rows, n_columns), or images
            The rows to predict.
        coverage : float, default=0.9
            The fraction of new target values that the intervals should contain.

        Returns
        -------
        intervals : ndarray of shape (n_rows, 2)
            The lower and upper bounds.

        Raises
        ------
        ValueError
            If `coverage` is not between 0 and 1.
        """
        return predict_intervals(self._get_model(), self._encode_input(X), coverage)

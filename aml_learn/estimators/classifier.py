"""The scikit-learn classifier."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin

from aml_learn.arrays import Floats, Mask
from aml_learn.estimators.classification_base import ClassificationEstimator
from aml_learn.estimators.predictor import AMLPredictor, check_top
from aml_learn.inspection.label_issues import Suspect, find_label_issues
from aml_learn.inspection.prediction_sets import predict_sets
from aml_learn.preprocessing import encode_labels, get_class_indices
from aml_learn.tasks import ClassificationTask


class AMLClassifier(ClassifierMixin, ClassificationEstimator, AMLPredictor):  # type: ignore[misc]
    """Classify tables or images by the atoms that each row misses.

    X is a NumPy array, a sparse matrix, a pandas, polars or Arrow table, or images of shape
    (n_rows, height, width) or (n_rows, height, width, n_channels). It needs no scaling, encoding
    or imputation.

    Parameters
    ----------
    preset : {"default", "fast", "paper"}, default="default"
        "default" is an ensemble of covering rounds with regularized readouts. "fast" trains a
        smaller one in a fraction of the time. "paper" is the pipeline of arXiv:2605.22155.
    n_levels : int, default=None
        With `preset="paper"`, the number of levels into which each numeric column or pixel is
        binned, from 2 to 256. None means 32 for tables and 8 for images.
    readout : {"logistic", "misses"}, default="logistic"
        Learn a weight for each atom and class, or predict the class with the fewest misses.
    engine : {"fast", "ref"}, default="fast"
        Both give the same atoms. The reference engine is fast enough only for tiny data.
    embedding : {"auto", "plain"}, default="auto"
        With "auto", tables get projections and smooth thresholds, and images get extracted
        features. With "plain", rules use only hard thresholds on single columns or raw pixels.
    class_weight : "balanced" or dict of label to float, default=None
        The weight of each class. It needs `readout="logistic"`.
    pos_label : class label, default=None
        For two classes, the one to which `threshold`, `monotonic_cst`, printed scores and plots
        refer. None means the second of `classes_`.
    threshold : float, default=0.5
        For two classes, the positive class is predicted where its probability exceeds this. It
        lies strictly between 0 and 1, and changes no probability. Like `pos_label`, it takes
        effect on a fitted estimator without a new fit.
    column_types : dict of column to str, default=None
        The `kind` of each column whose type is not to be inferred, by name or index, such as
        {"zip": "category", "notes": "text", "id": "ignored"}. In a column that is stated to be a
        "number", "boolean", "date" or "duration", any other value is missing.
    max_conditions : int, default=None
        For a table, train a short model: weighted rules with at most this many conditions in all.
        The limit is 2,000.
    monotonic_cst : dict of column to int, or array-like of shape (n_columns,), default=None
        With 1, the positive class's probability never decreases as the column increases. With -1,
        it never increases. For at most two classes.
    knowledge : list of str, default=None
        Rules that hold on every row, such as "if age < 18 then not approved".
    random_state : int, RandomState instance or None, default=0
        The same integer gives the same model. None draws a new seed for each fit.
    n_jobs : int, default=None
        The number of threads for `fit` and for predicting many rows, counted as in joblib. No
        result depends on it.
    verbose : bool, default=False
        Whether to show a progress bar on standard error.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted class labels.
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
    empty_rows_ : int
        The number of training rows in which every value is missing.
    inner_rows_ : int
        With `preset="paper"`, the number of incomplete training rows whose term lies below that of
        a row of another class.
    dropped_negatives_ : int
        The number of negative duples that could not hold, as for equal rows of two classes.

    See Also
    --------
    AMLRegressor : The same learner, for a numeric target.
    AtomTransformer : The same atoms, as features for another model.

    Examples
    --------
    >>> classifier = AMLClassifier().fit([[1], [2], [8], [9]], ["low", "low", "high", "high"])
    >>> classifier.predict([[0], [10]]).tolist()
    ['low', 'high']
    """

    def decision_function(self, X: Any) -> Floats:
        """Compute each row's class scores.

        Parameters
        ----------
        X : {array-like, sparse matrix, dataframe} of shape (n_rows, n_columns), or images
            The rows to score.

        Returns
        -------
        scores : ndarray of shape (n_rows, n_classes) or (n_rows,)
            In the order of `classes_`. With two classes, the log odds of the second minus their
            value at `threshold`, so that it is above 0 where the second is predicted.
        """
        return self._get_model().task.compute_decision_values(self._predict_scores(X))

    def predict_proba(self, X: Any) -> Floats:
        """Predict each row's class probabilities, the softmax of its scores.

        Parameters
        ----------
        X : {array-like, sparse matrix, dataframe} of shape (n_rows, n_columns), or images
            The rows to predict.

        Returns
        -------
        probabilities : ndarray of shape (n_rows, n_classes)
            In the order of `classes_`.
        """
        return self._get_stored_model().task.apply_inverse_link(self._predict_scores(X))

    def predict_log_proba(self, X: Any) -> Floats:
        """Predict the logarithm of each row's class probabilities.

        Parameters
        ----------
        X : {array-like, sparse matrix, dataframe} of shape (n_rows, n_columns), or images
            The rows to predict.

        Returns
        -------
        log_probabilities : ndarray of shape (n_rows, n_classes)
            In the order of `classes_`. Finite even where `predict_proba` rounds to zero.
        """
        task = self._get_stored_model().task
        assert isinstance(task, ClassificationTask)
        return task.compute_log_probabilities(self._predict_scores(X))

    def predict_set(self, X: Any, coverage: float = 0.9) -> Mask:
        """Predict the set of classes that each row may have, by class-conditional conformal scores.

        A set always has the predicted class. If it has another, the model declines to answer.

        Parameters
        ----------
        X : {array-like, sparse matrix, dataframe} of shape (n_rows, n_columns), or images
            The rows to predict, from the same distribution as the training rows.
        coverage : float, default=0.9
            For each class, the least fraction of its rows whose set should have it. A class with
            too few training rows to ensure that, under 22 for 0.9, is in every set, except where
            `knowledge` excludes it.

        Returns
        -------
        sets : ndarray of bool, of shape (n_rows, n_classes)
            Whether each class is in each row's set, in the order of `classes_`.

        Raises
        ------
        ValueError
            If `coverage` is not between 0 and 1, or if the model has no held-out scores: with
            `preset="paper"` or `readout="misses"`, or from a file of model format 1 or 2.

        Warns
        -----
        UserWarning
            If a class has too few training rows for `coverage`.
        """
        model, data = self._get_model(), self._encode_input(X)
        return predict_sets(model, data, model.predict_scores(data), coverage)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Compute the accuracy on labeled rows.

        Parameters
        ----------
        X : {array-like, sparse matrix, dataframe} of shape (n_rows, n_columns), or images
            The test rows.
        y : array-like of shape (n_rows,)
            Their true labels. The label 1 matches the class "1" of a model trained on a file.
        sample_weight : array-like of shape (n_rows,), default=None
            The weight of each row.

        Returns
        -------
        accuracy : float
            The weighted fraction of rows whose predicted class is their label.

        Raises
        ------
        ValueError
            If no label is a class, and the labels are text while the classes are not, or vice
            versa.
        """
        predicted_indices = self._get_model().task.predict_encoded(self._predict_scores(X))
        row_count = len(predicted_indices)
        true_indices = get_class_indices(y, self.classes_, row_count)
        if (true_indices < 0).all():
            labels, _ = encode_labels(y, row_count)
            first_label, first_class = labels.item(0), self.classes_.item(0)
            if isinstance(first_label, str) != isinstance(first_class, str):
                raise ValueError(
                    f"y has labels such as {first_label!r}, not such as {first_class!r}"
                )
        return float(np.average(true_indices == predicted_indices, weights=sample_weight))

    def suspects(self, X: Any, y: Any, top: int | None = 20) -> list[Suspect]:
        """Find the training rows that are most likely mislabeled.

        Parameters
        ----------
        X : {array-like, sparse matrix, dataframe} of shape (n_rows, n_columns), or images
            The rows that were passed to `fit`.
        y : array-like of shape (n_rows,)
            The labels that were passed to `fit`.
        top : int or None, default=20
            The maximum number of rows. None returns all.

        Returns
        -------
        suspects : list of Suspect
            The most likely label error first.

        Raises
        ------
        ValueError
            If the classes of `y` differ from `classes_`.
        """
        data = self._encode_input(X)
        classes, class_indices = encode_labels(y, len(data))
        if classes.tolist() != self.classes_.tolist():
            raise ValueError(
                "y does not have the classes of the training labels: "
                f"it has {classes.tolist()!r:.200}, not {self.classes_.tolist()!r:.200}"
            )
        return find_label_issues(self._get_model(), data, class_indices, check_top(top))

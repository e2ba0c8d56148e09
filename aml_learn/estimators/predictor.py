"""The methods that the classifier and the regressor share: prediction, inspection and saving."""

from collections.abc import Mapping, Sequence
from typing import Any

from numpy.typing import NDArray

from aml_learn.arrays import Floats
from aml_learn.estimators.base import AMLEstimator
from aml_learn.export.onnx import OnnxModel, build_onnx_model
from aml_learn.inspection.contributions import compute_contributions
from aml_learn.inspection.counterfactuals import Counterfactual, find_counterfactuals
from aml_learn.inspection.drift import DEFAULT_ALPHA, detect_drift
from aml_learn.inspection.drift_report import DriftReport
from aml_learn.inspection.explainer import explain_rows
from aml_learn.inspection.explanation import Explanation
from aml_learn.inspection.importances import compute_importances
from aml_learn.inspection.projections import Summand, get_summands
from aml_learn.inspection.prover import Verdict, prove_rule
from aml_learn.inspection.rules import Rule, RuleExtractor
from aml_learn.inspection.summary import describe_model
from aml_learn.serialization import FilePath, save_model
from aml_ref.validation import check_integer


class AMLPredictor(AMLEstimator):
    """Base class of `AMLClassifier` and `AMLRegressor`."""

    def predict(self, X: Any) -> NDArray[Any]:
        """Predict a class label or a target value for each row.

        Parameters
        ----------
        X : {array-like, sparse matrix, dataframe} of shape (n_rows, n_columns), or images
            A frame's columns are matched by name, and an array's by position. Every other method
            reads X in the same way.

        Returns
        -------
        y_pred : ndarray of shape (n_rows,)
            The predictions. A tie goes to the first class, or to the one that is not `pos_label`.

        Raises
        ------
        ValueError
            If X lacks a column that the model uses, or has a value of the wrong type.

        Warns
        -----
        UnseenWarning
            If X has a category that the training data did not have. Such a value is imputed.
        OutOfRangeWarning
            If a value lies outside its column's training range by more than half of that range.
        """
        return self._get_model().predict(self._encode_input(X), self.n_jobs)

    def rules(self, top: int | None = 10, *, against: Any = None) -> list[Rule]:
        """Return the model's atoms as rules, the simplest and most informative first.

        Parameters
        ----------
        top : int or None, default=10
            The maximum number of rules. None returns all.
        against : class label, default=None
            If given, only the rules that exclude this class.

        Returns
        -------
        rules : list of Rule
            Each prints as one line.

        Raises
        ------
        ValueError
            If `against` is not one of the classes.
        """
        model = self._get_model()
        classes = model.task.classes.tolist()
        if against is not None and against not in classes:
            raise ValueError(f"against={against!r} is not one of the classes {classes!r:.200}")
        class_index = None if against is None else classes.index(against)
        return RuleExtractor(model).get_top_rules(check_top(top), class_index)

    def direction(self, number: int) -> list[Summand]:
        """Return the terms of a projection, which is a weighted sum of columns.

        Parameters
        ----------
        number : int
            The index that rules show, such as 7 for "projection 7".

        Returns
        -------
        summands : list of Summand
            One for each column in the projection.

        Raises
        ------
        ValueError
            If the model has no such projection.
        """
        return get_summands(self._get_model(), number)

    def contributions(self, X: Any) -> Floats:
        """Compute each column's Shapley value in each row's score.

        Parameters
        ----------
        X : {array-like, sparse matrix, dataframe} of shape (n_rows, n_columns), or images
            The rows to explain. Each value of a flattened image counts as a column.

        Returns
        -------
        contributions : ndarray of shape (n_rows, n_columns + 1)
            The last column is the baseline. A row sums to its `decision_function`, or to a
            regressor's `predict`. With more than two classes, the shape is
            (n_rows, n_columns + 1, n_classes).
        """
        model = self._get_model()
        contributions = compute_contributions(model, self._encode_input(X))
        contributions[:, -1] -= model.task.threshold_margin
        return contributions

    def explain(self, X: Any, top: int | None = 5) -> list[Explanation]:
        """Explain each row's prediction by the columns and rules that contribute most.

        Parameters
        ----------
        X : {array-like, sparse matrix, dataframe} of shape (n_rows, n_columns), or images
            The rows to explain.
        top : int or None, default=5
            The maximum number of columns, and of rules, per row. None includes all.

        Returns
        -------
        explanations : list of Explanation, of length n_rows
            Each prints as a short report.
        """
        return list(explain_rows(self._get_model(), X, check_top(top), type(self).__name__))

    @property
    def feature_importances_(self) -> Floats:
        """Each input's fraction of the variance of `contributions`, of shape (n_columns,)."""
        return compute_importances(self._get_model())

    def prove(self, rule: str) -> Verdict:
        """Decide whether `predict` satisfies a rule on every possible row.

        A short model is searched with Z3. Any other model can only confirm what follows from its
        `knowledge`.

        Parameters
        ----------
        rule : str
            A rule such as "if age < 18 then not approved". A classifier's may instead bound a
            probability, as in "if age < 18 then probability of approved <= 0.1".

        Returns
        -------
        verdict : Verdict
            True if the rule is proved. Otherwise false, with a `counterexample`.

        Raises
        ------
        UndecidedError
            If the rule can be neither proved nor disproved.
        ValueError
            If `rule` cannot be parsed, or names an unknown column or value.
        """
        return prove_rule(self._get_model(), rule)

    def violations(self, X: Any, y: Any) -> dict[str, list[int]]:
        """Find the labeled rows that violate the rules of `knowledge`.

        Parameters
        ----------
        X : {array-like, dataframe} of shape (n_rows, n_columns)
            The rows to check.
        y : array-like of shape (n_rows,)
            Their labels or target values.

        Returns
        -------
        violations : dict of str to list of int
            For each violated rule, the indices of the rows that violate it.
        """
        data, encoded_y = self._encode_labeled_input(X, y)
        violations = self._get_model().constraints.find_violations(data, encoded_y)
        return {rule: row_indices.tolist() for rule, row_indices in violations.items()}

    def find_counterfactuals(
        self, X: Any, target: Any, mutable: Mapping[Any, Any] | Sequence[Any] | None = None
    ) -> list[Counterfactual | None]:
        """Find the smallest change to each row that makes the model predict `target`.

        The size of a change is the sum over the columns of its fraction of the training range.
        Another category, or a value in place of a missing one, counts as 1. New values have the
        precision of the training values. For a short model the change is minimal. For any other,
        it is the smallest that a local search finds.

        Parameters
        ----------
        X : {array-like, dataframe} of shape (n_rows, n_columns)
            The rows to change.
        target : class label, str or tuple
            For a classifier, the class. For a regressor, a bound such as ">= 100", or an inclusive
            range (low, high) in which None is no bound.
        mutable : dict or list of columns, default=None
            The columns that may change, by name or index. A dict gives each one's allowed values:
            an inclusive range as a tuple (low, high), a set of values, or None for the training
            range or categories. By default, any column but free text may change.

        Returns
        -------
        counterfactuals : list of Counterfactual or None, of length n_rows
            For each row, a dict of the changed values, which is empty if the row has the target
            already. None means that no change was found, and for a short model that none exists.

        Raises
        ------
        ValueError
            If `target` or `mutable` is invalid, or the model is of images or comes from a file of
            format 1 or 2.
        """
        model = self._get_model()
        return list(find_counterfactuals(model, X, target, mutable, type(self).__name__))

    def detect_drift(
        self, X: Any, *, groups: Any = None, alpha: float = DEFAULT_ALPHA
    ) -> DriftReport:
        """Test whether new rows differ from the training rows.

        The tests cover each used column's values, missing rate and unseen categories, and the
        predictions. Dates that are later than in training do not count as drift.

        Parameters
        ----------
        X : {array-like, sparse matrix, dataframe} of shape (n_rows, n_columns), or images
            The new rows. They need no labels.
        groups : array-like of shape (n_rows,), default=None
            Group labels, such as patient ids. A group's rows count as one observation.
        alpha : float, default=0.05
            The highest probability that a call reports any drift when there is none.

        Returns
        -------
        report : DriftReport
            Its `drifted_columns` is a list of names. It prints as a short report.

        Raises
        ------
        ValueError
            If `alpha` is not between 0 and 1, or the model comes from a file of format 1 or 2.
        """
        return detect_drift(self._get_model(), X, groups, alpha, type(self).__name__)

    def describe(self) -> str:
        """Describe the model as text.

        Returns
        -------
        description : str
            A summary. With `max_conditions`, the whole model and how to evaluate it by hand.
            A notebook displays it as `print` would.
        """
        return describe_model(self._get_model())

    def to_sql(
        self,
        table: str | Sequence[str],
        keep: Sequence[str] = (),
        *,
        dialect: str | None = None,
        reasons: int = 0,
    ) -> str:
        """Export a short model as one SELECT statement.

        Parameters
        ----------
        table : str or pair of str
            The table's name, or a schema's name and the table's name.
        keep : sequence of str, default=()
            Columns to copy to the result, such as an id.
        dialect : str, default=None
            "sqlite", "duckdb", "postgres" or "mysql", which are tested, or "bigquery",
            "databricks", "snowflake", "spark" or "trino". None gives a query that runs on both
            SQLite and DuckDB.
        reasons : int, default=0
            The number of leading reasons to add for each row.

        Returns
        -------
        query : str
            A query with one result row per row of `table`. Its columns are those of `keep`, then
            `prediction`, a probability such as `p(yes)` for each class, and `reason_1` onward.
            These are NULL in a row with an invalid number, Boolean or date.

        Raises
        ------
        ValueError
            If the model is not short, or uses free text, durations or integers beyond 2**53.
        """
        from aml_learn.export.sql import build_query  # sqlglot is slow to import.

        return build_query(self._get_model(), table, keep, dialect=dialect, reasons=reasons)

    def to_onnx(self) -> OnnxModel:
        """Export a model of a table to ONNX. This needs the `onnx` package.

        Returns
        -------
        model : onnx.ModelProto
            A graph of standard operators, with an input of shape (n_rows,) for each column that
            it uses, under the column's name. A category is a string, and any other value a double:
            a Boolean is 1 or 0, a date is in seconds since 1970, and a duration is in seconds.
            NaN and the empty string are missing. The outputs are `prediction`, of shape (n_rows,),
            and for a classifier `probabilities`, of shape (n_rows, n_classes).

        Raises
        ------
        ValueError
            If the model uses images or free text.
        """
        return build_onnx_model(self._get_model())

    def save(self, path: FilePath) -> None:
        """Write the fitted estimator to a model file, which `load` reads.

        Parameters
        ----------
        path : str or path-like
            The file to write. An existing model file is replaced atomically.

        Raises
        ------
        ValueError
            If `path` is a non-empty file that is not a model. That file is left unchanged.
        """
        save_model(path, self._get_model(), self.get_params(deep=False))

    def _predict_scores(self, X: Any) -> Floats:
        """Return the raw scores of X, of shape (n_rows, n_outputs)."""
        return self._get_stored_model().predict_scores(self._encode_input(X), self.n_jobs)


def check_top(top: int | None) -> int | None:
    """Return `top` if it is None or a non-negative integer, and raise `ValueError` otherwise."""
    return None if top is None else check_integer("top", top)

"""The nodes that average the scores of a row with unknown values over its imputed copies."""

import numpy as np

from aml_learn.export.onnx.builder import GraphBuilder, Tensor, describe_doubles
from aml_learn.export.onnx.clauses import ClauseWriter, add_unseen_mask
from aml_learn.export.onnx.rules import add_enforcement, add_linear_scores
from aml_learn.export.rule_table import Imputation, Operand, RuleTable
from aml_learn.preprocessing.imputation import PRIOR_CORRECTION_EXPONENT


def add_imputed_scores(
    graph: GraphBuilder, table: RuleTable, imputation: Imputation, matrix: Tensor
) -> Tensor:
    """Return `Model.compute_unconstrained_scores` of `matrix`, (n_features, n_rows).

    The shape is (n_outputs, n_rows). A row's class scores can all differ by one constant.
    """
    is_missing = graph.add_node("IsNaN", matrix)
    is_unexpected = graph.add_node("And", is_missing, ~imputation.has_missing_rule[:, None])
    has_codes = (feature.column.column.is_nominal for feature in table.features)
    is_unknown = graph.add_node("Or", is_unexpected, add_unseen_mask(graph, matrix, has_codes))
    scores = add_linear_scores(ClauseWriter(graph, table.features, matrix, is_unknown), table)
    unknown_counts = graph.add_node("ReduceSum", graph.add_cast(is_unknown, np.int64), [0])
    rows = graph.add_node("NonZero", graph.add_node("Squeeze", unknown_counts, [0]))

    averaging, skipping = graph.create_subgraph(), graph.create_subgraph()
    row_vector = averaging.add_node("Squeeze", rows, [0])
    row_matrix, row_is_unknown, row_scores = (
        averaging.add_node("Gather", tensor, row_vector, axis=1)
        for tensor in (matrix, is_unknown, scores)
    )
    copies = _add_copy_scores(averaging, table, imputation, row_matrix, row_is_unknown, row_scores)
    averages = _add_averages(averaging, table, imputation, copies, row_is_unknown)
    indices = averaging.add_node("Expand", rows, averaging.add_node("Shape", averages))
    averaged = averaging.add_node("ScatterElements", scores, indices, averages, axis=1)
    unchanged, shape = skipping.add_node("Identity", scores), [table.task.n_outputs, None]
    return graph.add_node(
        "If",
        graph.add_node("Greater", graph.add_node("Size", rows), 0),
        then_branch=averaging.build_graph(
            "average_copies", [], [describe_doubles(averaged, shape)]
        ),
        else_branch=skipping.build_graph("keep_scores", [], [describe_doubles(unchanged, shape)]),
    )


def _add_averages(
    graph: GraphBuilder,
    table: RuleTable,
    imputation: Imputation,
    copies: Tensor,
    is_unknown: Tensor,
) -> Tensor:
    """Return the scores of the mean prediction over each row's `copies`, moved toward the prior.

    `copies` has the shape (n_outputs, n_samples, n_rows), and the result (n_outputs, n_rows).
    """
    if table.task.is_classification:
        log_probabilities = graph.add_node("LogSoftmax", copies, axis=0)
        averages = graph.add_node("ReduceLogSumExp", log_probabilities, [1], keepdims=0)
    else:
        averages = graph.add_node("ReduceMean", copies, [1], keepdims=0)
    is_counted = graph.add_node("Or", is_unknown, imputation.has_missing_rule[:, None])
    fractions = graph.add_node("ReduceMean", graph.add_cast(is_counted, np.float64), [0])
    powers = graph.add_node("Pow", fractions, float(PRIOR_CORRECTION_EXPONENT))
    corrections = graph.add_node("Mul", powers, imputation.prior_error[:, None])
    return graph.add_node("Add", averages, corrections)


def _add_copy_scores(
    graph: GraphBuilder,
    table: RuleTable,
    imputation: Imputation,
    matrix: Tensor,
    is_unknown: Tensor,
    mean_scores: Tensor,
) -> Tensor:
    """Return the constrained scores of each row's copies, (n_outputs, n_samples, n_rows)."""
    feature_count, sample_count = imputation.samples.shape
    shape = [table.task.n_outputs, sample_count, -1]

    def add_imputed_matrix() -> Tensor:
        """Return the copies' features, (n_features, n_samples * n_rows)."""
        mask, values = (graph.add_node("Unsqueeze", item, [1]) for item in (is_unknown, matrix))
        imputed = graph.add_node("Where", mask, imputation.samples[..., None], values)
        return graph.add_node("Flatten", imputed)

    if imputation.offsets is None:
        imputed = add_imputed_matrix()
        scores = add_linear_scores(ClauseWriter(graph, table.features, imputed), table)
        return graph.add_node("Reshape", add_enforcement(graph, table, imputed, scores), shape)

    unknown = graph.add_cast(is_unknown, np.float64)
    shifts = graph.add_node("MatMul", imputation.offsets.T.reshape(-1, feature_count), unknown)
    shifts = graph.add_node("Reshape", shifts, shape)
    scores = graph.add_node("Add", graph.add_node("Unsqueeze", mean_scores, [1]), shifts)
    if not table.constraints:
        return scores
    # As in `Marginalizer`, copies are constrained only if a constraint tests an unknown value.
    operands = (clause.operand for premise, _ in table.constraints for clause in premise)
    tested_features = {operand.feature for operand in operands if isinstance(operand, Operand)}
    is_tested = np.array([[feature in tested_features for feature in table.features]], np.float64)
    is_undecided = graph.add_node("Greater", graph.add_node("MatMul", is_tested, unknown), 0.0)
    enforced = add_enforcement(
        graph, table, add_imputed_matrix(), graph.add_node("Flatten", scores)
    )
    return graph.add_node("Where", is_undecided, graph.add_node("Reshape", enforced, shape), scores)

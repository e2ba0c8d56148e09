"""The nodes that compute `Model.predict_scores`. Scores have the shape (n_outputs, n_rows)."""

from aml_learn.export.onnx.builder import GraphBuilder, Tensor
from aml_learn.export.onnx.clauses import ClauseWriter
from aml_learn.export.onnx.imputation import add_imputed_scores
from aml_learn.export.onnx.rules import add_enforcement, add_linear_scores
from aml_learn.export.rule_table import RuleTable


def add_scores(graph: GraphBuilder, table: RuleTable, matrix: Tensor) -> Tensor:
    """Return the scores for `matrix`, the values of `table.features`, (n_features, n_rows)."""
    writer = ClauseWriter(graph, table.features, matrix)
    if table.imputation is None:
        scores = add_linear_scores(writer, table)
    else:
        scores = add_imputed_scores(graph, table, table.imputation, matrix)
    if not table.task.is_classification:
        scores = _add_range_clipping(graph, table, writer, scores)
    return add_enforcement(graph, table, matrix, scores)


def _add_range_clipping(
    graph: GraphBuilder, table: RuleTable, writer: ClauseWriter, scores: Tensor
) -> Tensor:
    """Return a regressor's `scores` clipped to the target range, as trends extend it."""
    lower, upper = map(float, table.target_range)
    if table.bounded_terms is None:
        return graph.add_clip(scores, lower, upper)
    sums = (writer.add_term_sums([terms]) for terms in (table.linear_terms, table.bounded_terms))
    trends = graph.add_node("Sub", *sums)
    row_lower = graph.add_offset(graph.add_node("Min", trends, 0.0), lower)
    row_upper = graph.add_offset(graph.add_node("Max", trends, 0.0), upper)
    if lower >= 0:
        row_lower = graph.add_node("Max", row_lower, 0.0)
    return graph.add_clip(scores, row_lower, row_upper)

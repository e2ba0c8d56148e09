"""The nodes that sum the weighted rules, and that enforce the constraints."""

from collections.abc import Sequence

import numpy as np

from aml_learn.arrays import Floats
from aml_learn.constraints.enforcement import EXCLUSION_PENALTY, MIN_EXCLUSION_MARGIN
from aml_learn.export.onnx.builder import GraphBuilder, Tensor, assign_indices, to_column_vector
from aml_learn.export.onnx.clauses import ClauseWriter
from aml_learn.export.rule_table import Clause, RuleTable
from aml_learn.features import ScaledWeights


def add_linear_scores(writer: ClauseWriter, table: RuleTable) -> Tensor:
    """Return `Model.compute_linear_scores`, in the shape (n_outputs, n_rows)."""
    rule_sums = _add_weighted_sums(writer, [rule.clauses for rule in table.rules], table.weights)
    scores = writer.graph.add_offset(rule_sums, table.bias[:, None])
    if not table.linear_terms:
        return scores
    return writer.graph.add_node("Add", scores, writer.add_term_sums([table.linear_terms]))


def add_enforcement(
    graph: GraphBuilder, table: RuleTable, matrix: Tensor, scores: Tensor
) -> Tensor:
    """Return `Constraints.enforce` of the `scores` of the feature `matrix`."""
    if not table.constraints:
        return scores
    writer = ClauseWriter(graph, table.features, matrix)
    premises, outcomes = zip(*table.constraints, strict=True)
    if table.task.is_classification:
        classes = range(table.task.n_classes)
        excludes = [
            [index in outcome.excluded_classes for index in classes] for outcome in outcomes
        ]
        counts = _add_weighted_sums(writer, premises, np.array(excludes, np.float64))
        is_excluded = graph.add_node("Greater", counts, 0.0)
        allowed = graph.add_node("Where", is_excluded, -np.inf, scores)
        ceiling = graph.add_node(
            "Sub", graph.add_node("ReduceMax", allowed, [0]), MIN_EXCLUSION_MARGIN
        )
        penalized = graph.add_node("Min", graph.add_node("Sub", scores, EXCLUSION_PENALTY), ceiling)
        return graph.add_node("Where", is_excluded, penalized, scores)
    applies = graph.add_node(
        "Greater", _add_weighted_sums(writer, premises, np.eye(len(premises))), 0.0
    )
    lower_bounds = to_column_vector([outcome.lower for outcome in outcomes])
    upper_bounds = to_column_vector([outcome.upper for outcome in outcomes])
    lower = graph.add_node(
        "ReduceMax", graph.add_node("Where", applies, lower_bounds, -np.inf), [0]
    )
    upper = graph.add_node("ReduceMin", graph.add_node("Where", applies, upper_bounds, np.inf), [0])
    return graph.add_clip(scores, lower, upper)


def _add_weighted_sums(
    writer: ClauseWriter, rules: Sequence[Sequence[Clause]], weights: Floats
) -> Tensor:
    """Return the sum of the products `rules` times `weights`, which are (n_rules, n_outputs).

    The result has doubles of shape (n_outputs, n_rows). Rules that start with the same clauses
    share that product, and the products of each length are one matrix.
    """
    graph, output_count = writer.graph, weights.shape[1]
    scaled = ScaledWeights.from_weights(weights)
    constant = scaled.values[[not rule for rule in rules]].sum(axis=0)[:, None]
    sums = graph.add_node("Add", writer.add_zeros(output_count, np.float32), constant)
    if any(rules):
        clause_values, clause_indices = writer.add_clauses(c for rule in rules for c in rule)
        paths = [tuple(sorted(clause_indices[clause] for clause in rule)) for rule in rules]
        products, parent_indices = "", dict[tuple[int, ...], int]()
        for length in range(1, max(map(len, paths)) + 1):
            indices = assign_indices(sorted(path[:length] for path in paths if len(path) >= length))
            factors = graph.add_gather(clause_values, [prefix[-1] for prefix in indices])
            if length > 1:
                parents = [parent_indices[prefix[:-1]] for prefix in indices]
                factors = graph.add_node("Mul", graph.add_gather(products, parents), factors)
            products, parent_indices = factors, indices
            prefix_weights = np.zeros((output_count, len(indices)), np.float32)
            for path, rule_weights in zip(paths, scaled.values, strict=True):
                if len(path) == length:
                    prefix_weights[:, indices[path]] += rule_weights
            sums = graph.add_node("Add", sums, graph.add_node("MatMul", prefix_weights, products))
    return graph.add_node("Mul", graph.add_cast(sums, np.float64), scaled.scale)

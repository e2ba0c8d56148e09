"""The nodes that evaluate terms and clauses. The rows lie along every matrix's last axis."""

import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from aml_learn.export.onnx.builder import GraphBuilder, Tensor, assign_indices, to_column_vector
from aml_learn.export.rule_table import Clause, Feature, Operand, Projection, Term
from aml_learn.preprocessing import UNSEEN

ONNX_COMPARISONS = {
    "<": "Less",
    "<=": "LessOrEqual",
    ">": "Greater",
    ">=": "GreaterOrEqual",
    "is": "Equal",
}
"""The operators of those relations that have one."""


class ClauseForm(NamedTuple):
    """The kind of a clause. All clauses of one form are evaluated by the same nodes."""

    is_projected: bool
    is_smooth: bool
    relation: str


class OperandValues(NamedTuple):
    """Two matrices of shape (n_operands, n_rows)."""

    values: Tensor
    """Doubles. A missing value is replaced by a finite one."""
    is_missing: Tensor


class ClauseWriter:
    """Adds nodes that read `matrix`, the values of `features` in the shape (n_features, n_rows).

    `is_unknown` is a mask of that shape, or None if no clause is to take its `unknown_output`.
    """

    def __init__(
        self,
        graph: GraphBuilder,
        features: Sequence[Feature],
        matrix: Tensor,
        is_unknown: Tensor | None = None,
    ) -> None:
        self.graph, self._matrix, self._is_unknown = graph, matrix, is_unknown
        self._feature_indices = assign_indices(features)

    def add_zeros(self, count: int, dtype: type[np.generic]) -> Tensor:
        """Return zeros of shape (count, n_rows)."""
        row_count = self.graph.add_node("Shape", self._matrix, start=1)
        shape = self.graph.add_node("Concat", [count], row_count, axis=0)
        return self.graph.add_node("Expand", np.zeros((), dtype), shape)

    def add_term_sums(self, sums: Sequence[Sequence[Term]]) -> Tensor:
        """Return the value of each of `sums` of terms, as doubles of shape (n_sums, n_rows)."""
        graph = self.graph
        indices = assign_indices((term.operand, term.center) for terms in sums for term in terms)
        if not indices:
            return self.add_zeros(len(sums), np.float64)
        slopes = np.zeros((len(sums), len(indices)))
        for row, terms in enumerate(sums):
            for term in terms:
                slopes[row, indices[term.operand, term.center]] += term.slope
        operands, centers = zip(*indices, strict=True)
        values, is_missing = self._add_operands(operands)
        deviations = graph.add_offset(values, -to_column_vector(centers))
        return graph.add_node(
            "MatMul", slopes, graph.add_node("Where", is_missing, 0.0, deviations)
        )

    def add_clauses(self, clauses: Iterable[Clause]) -> tuple[Tensor, dict[Clause, int]]:
        """Return the distinct `clauses` as floats, (n_clauses, n_rows), and the index of each."""
        ordered = sorted(dict.fromkeys(clauses), key=_get_form)
        direct = [clause for clause in ordered if isinstance(clause.operand, Operand)]
        blocks = [self._add_direct_clauses(direct)] if direct else []
        if projected := ordered[len(direct) :]:
            blocks.append(self._add_projected_clauses(projected))
        return self.graph.add_node("Concat", *blocks, axis=0), assign_indices(ordered)

    def _add_operands(self, operands: Sequence[Operand]) -> OperandValues:
        """Return the clipped values of `operands`."""
        graph = self.graph
        features, lower, upper, unseen_is_missing = zip(*operands, strict=True)
        values = self._add_feature_rows(self._matrix, features)
        is_unseen = add_unseen_mask(graph, values, unseen_is_missing)
        is_missing = graph.add_node("Or", graph.add_node("IsNaN", values), is_unseen)
        values = graph.add_node("Where", is_missing, 0.0, values)
        clipped = graph.add_clip(values, to_column_vector(lower), to_column_vector(upper))
        return OperandValues(clipped, is_missing)

    def _add_feature_rows(self, matrix: Tensor, features: Iterable[Feature]) -> Tensor:
        """Return the rows for `features` of a `matrix` of shape (n_features, n_rows)."""
        return self.graph.add_gather(matrix, [self._feature_indices[item] for item in features])

    def _add_direct_clauses(self, clauses: Sequence[Clause]) -> Tensor:
        """Return the values of `clauses` whose operands are features."""
        graph = self.graph
        operands = [clause.operand for clause in clauses if isinstance(clause.operand, Operand)]
        indices = assign_indices(operands)
        values, is_missing = self._add_operands(list(indices))
        rows = [indices[operand] for operand in operands]
        outputs = self._add_comparisons(clauses, values, rows)

        # Where would be several times slower than this arithmetic on masks.
        missing = graph.add_gather(graph.add_cast(is_missing, np.float32), rows)
        missing_outputs = to_column_vector([c.missing_output for c in clauses], np.float32)
        changes = [graph.add_node("Mul", missing, graph.add_node("Sub", missing_outputs, outputs))]
        if self._is_unknown is not None:
            unknown = graph.add_cast(self._is_unknown, np.float32)
            unknown = self._add_feature_rows(unknown, (operand.feature for operand in operands))
            shifts = [clause.unknown_output - clause.missing_output for clause in clauses]
            changes.append(graph.add_node("Mul", unknown, to_column_vector(shifts, np.float32)))
        return graph.add_node("Sum", outputs, *changes)

    def _add_projected_clauses(self, clauses: Sequence[Clause]) -> Tensor:
        """Return the values of `clauses` whose operands are projections."""
        graph = self.graph
        operands = [clause.operand for clause in clauses if isinstance(clause.operand, Projection)]
        indices = assign_indices(operands)
        values = self.add_term_sums([projection.terms for projection in indices])
        rows = [indices[operand] for operand in operands]
        if self._is_unknown is None:
            return self._add_comparisons(clauses, values, rows)
        features = assign_indices(term.operand.feature for p in indices for term in p.terms)
        widenings = np.zeros((len(indices), len(features)), np.float32)
        for projection, row in indices.items():
            for term in projection.terms:
                widenings[row, features[term.operand.feature]] = term.widening
        unknown = graph.add_cast(self._add_feature_rows(self._is_unknown, features), np.float32)
        squares = graph.add_node("Add", graph.add_node("MatMul", widenings, unknown), np.float32(1))
        return self._add_comparisons(clauses, values, rows, graph.add_node("Sqrt", squares))

    def _add_comparisons(
        self,
        clauses: Sequence[Clause],
        values: Tensor,
        rows: Sequence[int],
        width_factors: Tensor | None = None,
    ) -> Tensor:
        """Return `clauses`, which are sorted by form, on operands that are not missing.

        Clause i reads row `rows[i]` of `values`, and of the factors by which its width grows.
        """
        graph, blocks = self.graph, []
        row_by_clause = dict(zip(clauses, rows, strict=True))
        for form, members in itertools.groupby(clauses, _get_form):
            group = list(members)
            group_rows = [row_by_clause[clause] for clause in group]
            operands = graph.add_gather(values, group_rows)
            thresholds = to_column_vector([clause.value for clause in group])
            if not form.is_smooth:
                holds = _add_relation(graph, form.relation, operands, thresholds)
                blocks.append(graph.add_cast(holds, np.float32))
                continue
            sign = 1 if form.relation == ">" else -1
            scales = to_column_vector([sign / (2 * clause.width) for clause in group])
            ramps = graph.add_node("Mul", graph.add_offset(operands, -thresholds), scales)
            ramps = graph.add_cast(ramps, np.float32)
            if width_factors is not None:
                ramps = graph.add_node("Div", ramps, graph.add_gather(width_factors, group_rows))
            blocks.append(_add_smoothstep(graph, ramps))
        return graph.add_node("Concat", *blocks, axis=0)


def add_unseen_mask(graph: GraphBuilder, values: Tensor, has_codes: Iterable[bool]) -> Tensor:
    """Return where `values`, (n_features, n_rows), are UNSEEN, in the features that `has_codes`."""
    codes = to_column_vector([UNSEEN if is_coded else np.nan for is_coded in has_codes])
    return graph.add_node("Equal", values, codes)


def _get_form(clause: Clause) -> ClauseForm:
    """Return the form of `clause`."""
    return ClauseForm(isinstance(clause.operand, Projection), clause.width != 0, clause.relation)


def _add_relation(
    graph: GraphBuilder, relation: str, values: Tensor, thresholds: ArrayLike
) -> Tensor:
    """Return whether `values`, none of which is NaN, stand in `relation` to `thresholds`."""
    if relation in ONNX_COMPARISONS:
        return graph.add_node(ONNX_COMPARISONS[relation], values, thresholds)
    if relation == "is missing":
        return graph.add_node("IsNaN", values)
    opposite = relation.replace("is not", "is")
    return graph.add_node("Not", _add_relation(graph, opposite, values, thresholds))


def _add_smoothstep(graph: GraphBuilder, ramps: Tensor) -> Tensor:
    """Return the smoothstep that rises from 0 to 1 as the floats `ramps` go from -0.5 to 0.5."""
    clipped = graph.add_node("HardSigmoid", ramps, alpha=1.0, beta=0.5)
    falling = graph.add_node("Sub", np.float32(3), graph.add_node("Add", clipped, clipped))
    return graph.add_node("Mul", graph.add_node("Mul", clipped, clipped), falling)

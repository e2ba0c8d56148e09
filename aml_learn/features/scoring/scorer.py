"""Weighted sums of rules, in which a clause on an unknown value takes its expected value."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from aml_fast.packing import RaggedArray
from aml_learn.arrays import Floats, Mask
from aml_learn.features.conditions import Conditions
from aml_learn.features.embedding import Embedding
from aml_learn.features.layout import FeatureLayout
from aml_learn.features.scoring.lines import select_projection_weights
from aml_learn.features.scoring.plan import build_score_plan
from aml_learn.kernels import as_kernel_array, kernels
from aml_learn.preprocessing import EncodedData, EncodedTable

SMOOTHSTEP_VARIANCE = 1 / 5
"""A smoothstep is the distribution function of a variable with this variance, in squared widths."""


class ScaledWeights(NamedTuple):
    """Weights as `values * scale`, which avoids float32's overflow and underflow."""

    values: NDArray[np.float32]
    scale: float
    """The power of two that bounds the weights. Dividing by it is exact."""

    @classmethod
    def from_weights(cls, weights: NDArray[np.floating]) -> ScaledWeights:
        """Return `weights` in this form."""
        _, exponent = np.frexp(np.abs(weights).max(initial=0))
        scale = float(np.ldexp(1.0, exponent))
        return cls(as_kernel_array(weights / scale, np.float32), scale)


class RuleScorer:
    """Computes weighted sums of `rules`. A row's sum does not depend on the other rows.

    An unknown value is distributed as its column of `samples`.

    Attributes
    ----------
    inputs : ndarray of shape (n_inputs,)
        The features that the kernel reads, ascending. It computes smooth projections itself.
    unknown_outputs : ndarray of shape (n_constants,)
        Each clause's value where its column is unknown: its mean over `samples`.
    widenings : ndarray of shape (n_numeric, n_projections)
        A projection's smooth thresholds get wider by the square root of 1 plus the sum of these
        over its unknown columns. That adds the columns' variance to the smoothstep's.
    """

    # A threshold can be any number of widths from 0. The plan clips what overflows.
    @np.errstate(over="ignore", invalid="ignore", divide="ignore")
    def __init__(
        self, embedding: Embedding, rules: RaggedArray, samples: EncodedTable | None = None
    ) -> None:
        layout, conditions = embedding.layout, embedding.conditions
        self._layout = layout
        is_smooth = conditions.width != 0
        is_input = np.zeros(layout.feature_count, bool)
        is_computed = is_smooth & (conditions.feature >= layout.base_feature_count)
        is_input[conditions.feature[~is_computed]] = True
        is_input[select_projection_weights(layout, conditions[is_smooth]).indices] = True
        self.inputs = np.flatnonzero(is_input).astype(np.int32)
        self._dense_inputs = self.inputs[self.inputs < layout.dense_feature_count]

        if samples is None:
            self.unknown_outputs = conditions.missing_output
            self.widenings = np.zeros((layout.numeric_count, len(layout.projections)))
        else:
            values = layout.compute_values(samples, embedding.used_features)
            clause_values = embedding.clause_evaluator.evaluate_clauses(values)
            self.unknown_outputs = clause_values.mean(axis=1, dtype=np.float64).astype(np.float32)
            self.widenings = _compute_widenings(layout, conditions[is_smooth], samples)

        hard = conditions[~is_smooth]
        hard = replace(hard, feature=self.inputs.searchsorted(hard.feature).astype(np.int32))
        plan = build_score_plan(
            layout,
            conditions,
            rules,
            inputs=self.inputs,
            unknown_outputs=self.unknown_outputs,
            widenings=self.widenings,
        )
        self._evaluator = kernels.ScoreEvaluator(hard.make_clause_evaluator(len(self.inputs)), plan)

    def compute_sums(
        self, data: EncodedData, weights: ScaledWeights, is_unknown: Mask | None = None
    ) -> Floats:
        """Return the matrix product of the rule values and `weights`, (n_rows, n_outputs).

        `is_unknown` has the shape (n_rows, n_dense_features), and marks only values that
        `FeatureLayout.compute_values` gives as NaN.
        """
        sums = np.empty((len(data), weights.values.shape[1]))
        for rows, values in self._layout.iter_value_chunks(data, self.inputs):
            if is_unknown is None:
                flags = np.empty((0, values.shape[1]), np.uint8)
            else:
                flags = as_kernel_array(is_unknown[rows].T[self._dense_inputs]).view(np.uint8)
            self._evaluator.write_sums(values, flags, weights.values, sums[rows])
        sums *= weights.scale
        return sums


def _compute_widenings(layout: FeatureLayout, smooth: Conditions, samples: EncodedTable) -> Floats:
    """Return `RuleScorer.widenings`, relative to the mean width of each projection's thresholds."""
    projections, first = layout.projections, layout.base_feature_count
    if not len(projections):
        return np.zeros((layout.numeric_count, 0))
    counts = np.bincount(smooth.feature, minlength=layout.feature_count)[first:]
    totals = np.bincount(smooth.feature, smooth.width, layout.feature_count)[first:]
    mean_widths = np.divide(totals, counts, out=np.ones(len(counts)), where=counts > 0)
    centered = samples.numeric.clip(projections.lower, projections.upper) - projections.center
    stds = np.nan_to_num(centered).std(axis=0)
    weights = select_projection_weights(layout, smooth).toarray().T
    return np.asarray((weights * stds[:, None] / mean_widths) ** 2 / SMOOTHSTEP_VARIANCE)

"""The compiled kernels, which are the same source for every instruction set.

Each function and class is documented where it is defined, in the `.pxi` file named above it.
"""

from typing import final

import numpy as np
from numpy.typing import NDArray

_UInt8 = NDArray[np.uint8]
_Int32 = NDArray[np.int32]
_Int64 = NDArray[np.int64]
_UInt64 = NDArray[np.uint64]
_Float32 = NDArray[np.float32]
_Float64 = NDArray[np.float64]

# kernels.pyx
def allocate_aligned_zeros(row_count: int, column_count: int) -> _Float32: ...

# sampling.pxi
def sample_stratified(labels: _Int32, classes: _Int64, sample_size: int, seed: int) -> _Int64: ...

# atoms.pxi
def take_atoms(
    indptr: _Int32, indices: _Int32, atom_indices: _Int64, constant_count: int, trailing_count: int
) -> tuple[_Int32, _Int32, _Int64]: ...

# binning.pxi
def find_thresholds(
    feature_values: _Float64,
    level_count: int,
    sort_order: _Int64 | None = None,
    labels: _Int32 | None = None,
    tree_depth: int = 0,
) -> tuple[_Float64, _Float64]: ...
def build_threshold_chains(
    features: _Int32, thresholds: _Float64, widths: _Float64
) -> tuple[_Int32, _UInt8, _Float64, _Float64]: ...

# projections.pxi
def compute_projections(
    numeric: _Float64,
    columns: _Int32,
    weights: _Float64,
    lower: _Float64,
    upper: _Float64,
    center: _Float64,
    out: _Float64,
) -> None: ...
def standardize_columns(
    numeric: _Float64,
    lower: _Float64,
    upper: _Float64,
    center: _Float64,
    labels: _Int32,
    class_count: int,
) -> tuple[_Float64, _Float64, _Float64]: ...
def sample_discriminants(
    standardized: _Float64,
    scatter: _Float64,
    class_sizes: _Int64,
    projection_count: int,
    min_columns: int,
    max_columns: int,
    rows_per_class: int,
    seed: int,
) -> tuple[_Int32, _Float64]: ...
def compute_laplace_kernel(gram: _Float64) -> tuple[_Float64, _Float64]: ...

# hashing.pxi
def update_hashes(hashes: _UInt64, data: _UInt8, indptr: _Int64) -> None: ...
def find_distinct_rows(matrix: _UInt8) -> tuple[_Int64, _Int64]: ...

# clauses.pxi
@final
class ClauseEvaluator:
    def __new__(
        cls,
        feature: _Int32,
        relation: _UInt8,
        value: _Float64,
        width: _Float64,
        missing_output: _Float32,
        feature_count: int,
    ) -> ClauseEvaluator: ...
    def evaluate_clauses(self, feature_values: _Float64) -> _Float32: ...
    def compute_levels(self, feature_values: _Float64, chain_lengths: _Int32) -> _UInt8: ...

def flag_outside_rows(
    numeric: _Float64, lower: _Float64, upper: _Float64, distance: float
) -> _UInt8: ...

# rules.pxi
@final
class RuleEvaluator:
    def __new__(
        cls, clauses: ClauseEvaluator, indptr: _Int32, indices: _Int32
    ) -> RuleEvaluator: ...
    def write_quantized_values(self, feature_values: _Float64, out: _UInt8) -> None: ...
    def accumulate_group_sums(
        self, feature_values: _Float64, groups: _Int32, out: _Float64
    ) -> None: ...

# scoring.pxi
@final
class ScoreEvaluator:
    def __new__(cls, hard_clauses: ClauseEvaluator, plan: object) -> ScoreEvaluator: ...
    def write_sums(
        self, inputs: _Float64, is_unknown: _UInt8, weights: _Float32, out: _Float64
    ) -> None: ...

def average_shifted_softmax(scores: _Float64, is_selected: _UInt8, offsets: _Float32) -> None: ...

# shapley.pxi
def compute_shapley_values(
    factors: RuleEvaluator,
    feature_values: _Float64,
    factor_indptr: _Int32,
    factor_means: _Float32,
    factor_derivatives: _Float32,
    weights: _Float32,
    quadratures: _Float32,
    projection_count: int,
) -> _Float32: ...

# sparse.pxi
@final
class SparseBinaryMatrix:
    row_count: int
    column_count: int
    def __new__(cls, indptr: _Int64, indices: _Int32, column_count: int) -> SparseBinaryMatrix: ...
    def sum_columns(self, row_weights: _Float64) -> _Float64: ...
    def multiply_dense(self, dense: NDArray[np.floating]) -> _Float64: ...

def list_missed_atoms(missed: _UInt64, row_count: int) -> tuple[_Int64, _Int32]: ...

# solver.pxi
def compute_rule_moments(
    dense: _UInt8, dense_rule_count: int, sparse: SparseBinaryMatrix
) -> _Float64: ...

@final
class DualCoordinateAscent:
    def __new__(
        cls,
        dense: _UInt8,
        dense_rule_count: int,
        sparse: SparseBinaryMatrix,
        rule_means: _Float64,
        inverse_penalties: _Float64,
        signs: _Float64 | None,
        y: _Float64,
        sample_weight: _Float64,
        prior: _Float64,
        bias_inverse_penalty: float,
        margin: float,
    ) -> DualCoordinateAscent: ...
    def compute_scores(self, rows: _Int64) -> _Float64: ...
    def compute_weights_and_bias(self) -> tuple[_Float64, _Float64]: ...
    def run_epochs(self, seed: int, tolerance: float, max_epochs: int) -> None: ...

# distillation.pxi
def compute_extension_gains(
    parent_rows: _UInt64,
    bins: _Int32,
    bin_indptr: _Int32,
    clause_ranges: _Int32,
    row_statistics: _Float32,
    removed_vectors: _Float32,
    removed_weights: _Float32,
    ridge: float,
) -> _Float32: ...

# pooling.pxi
@final
class PoolingWindows:
    def __new__(cls, offsets: _Int32, weights: _Float32, line_count: int) -> PoolingWindows: ...
    def pool_lines(self, lines: _Float32) -> _Float32: ...

_Grid = tuple[PoolingWindows, PoolingWindows]

def pool_maps(maps: _Float32, grid: _Grid) -> _Float32: ...

# images.pxi
def pool_edge_maps(
    pixels: _Float32, fine_grid: _Grid, coarse_grid: _Grid
) -> tuple[_Float32, _Float32]: ...
def pool_filter_responses(
    pixels: _Float32, filters: _Float32, noise_variance: float, threshold: float, grid: _Grid
) -> _Float32: ...

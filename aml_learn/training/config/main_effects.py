"""The configs of what a regressor does before it grows atoms."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class OutlierConfig:
    """When one regression target counts as mistyped. Deviations are from the median target."""

    min_rows: int = 8
    max_outliers: int = 3
    min_deviation_ratio: float = 6
    """Its deviation is at least this many times the next largest."""
    tail_size: int = 10
    min_tail_size: int = 3
    """The tail index is estimated from the next deviations, of which this many must be nonzero."""
    min_surprisal: float = 7
    """Under that tail index, so large a ratio has a probability below exp(-this)."""
    min_feature_ratio: float = 3
    """A row is isolated in a number if it deviates this many times as much as any other."""
    max_isolated_fraction: float = 0.1
    """A feature in which the row is isolated explains it, unless more rows than this have one."""
    min_jackknife_slope: float = 0.5
    """Scores are shrunk if, without one row, their held-out calibration slope falls below this."""
    min_shrinkage: float = 0.02
    """The least factor on the scores, so that they still rank the rows."""


@dataclass(frozen=True, kw_only=True)
class MainEffectConfig:
    """How straight lines and sharp steps are selected, and when a line is extrapolated."""

    min_rows: int = 10
    max_sample_values: int = 200_000
    min_sample_rows: int = 2000
    """Terms are selected on a sample with about `max_sample_values`, but this many rows."""
    max_numeric_features: int = 64
    """A wider table uses the features that correlate most with the target."""
    max_terms: int = 32
    min_rows_per_term: int = 3
    min_residual_variance: float = 1e-11
    """A smaller fraction of the target's variance is rounding error."""

    min_line_values: int = 4
    """A line needs a feature with this many distinct values."""
    min_line_gain: float = 4
    """Without a line, the leave-one-out squared error must grow by this many rows' worth."""
    min_step_rows: int = 3
    """The least number of rows on each side of a step."""
    min_step_weight: float = 2
    """The weight of the rows that a step must separate anew, so that no two isolate one row."""
    min_step_error_ratio: float = 1.5
    """Without a step, the leave-one-out squared error must grow by this factor."""
    step_neighbor_fraction: float = 0.02
    min_step_sharpness: float = 0.75
    """That fraction of the rows on each side of a threshold shows this much of its step."""

    edge_fraction: float = 0.2
    """The fraction of the rows that is held out at each end of a feature's range."""
    outer_edge_fractions: tuple[float, ...] = (0.2, 0.1, 0.05)
    min_edge_slope_ratio: float = 0.5
    edge_standard_errors: float = 2
    """A trend ends if the slope in an outer edge is below that ratio by this many errors."""

    min_partial_r2: float = 0.4
    min_partial_r2_if_curved: float = 0.85
    """Weaker effects are left to the atoms inside the training range."""
    min_comparison_gain: float = 0.3
    """If atoms explain this fraction of the residual variance, a fit without effects is tried."""

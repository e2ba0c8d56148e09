"""The settings of the statistics that a model stores for drift detection and counterfactuals."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class DistributionConfig:
    """Which events are counted, and how far predictions may differ from out-of-fold ones."""

    max_rows: int = 10_000
    weight_bits: int = 3
    """Rows whose weights agree in this many significant bits are counted with their mean weight."""
    min_weight: float = 2**-10
    """So are all rows with a smaller weight than this, where the mean weight is about 1."""
    quantiles: tuple[float, ...] = (0, 0.02, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.98, 1)
    """The quantiles of an ordered column that become thresholds. The first must be 0."""
    max_terms: int = 50
    """For each text column."""
    min_term_rows: int = 10
    """A rarer term may be among the most frequent by chance, and then be rare in new rows."""
    max_sparse_columns: int = 1000
    probabilities: tuple[float, ...] = (0.1, 0.25, 0.5, 0.75, 0.9)
    """The thresholds on each class's probability, or the quantiles of the predicted values."""
    odds_tolerance: float = 1.35
    """A classifier's tolerance, as a factor on the odds."""
    error_tolerance: float = 0.3
    """A regressor's tolerance, as a fraction of its mean absolute held-out error."""
    fraction_tolerance: float = 0.01


@dataclass(frozen=True, kw_only=True)
class StepConfig:
    """How the precision of each numeric feature is measured."""

    max_rows: int = 10_000
    probe_rows: int = 16
    spacing_fraction: float = 0.01
    range_fraction: float = 1e-4
    """A step is small enough below both this fraction of the range, and `spacing_fraction` of the
    smallest spacing among `probe_rows` rows."""
    min_step: float = 1e-200

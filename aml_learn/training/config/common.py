"""Configs of the steps that every learner shares."""

from dataclasses import dataclass

from aml_learn.tasks import Task


@dataclass(frozen=True, kw_only=True)
class PerTask[T]:
    """One value for each kind of task."""

    regression: T
    binary: T
    multiclass: T

    def get_value(self, task: Task) -> T:
        """Return the value for the kind of `task`."""
        value: T = getattr(self, task.kind)
        return value


@dataclass(frozen=True, kw_only=True)
class RepeatConfig:
    """When equal rows, or the units of a weight, are independent observations."""

    min_rows_for_gcd: int = 26
    """With this many distinct rows, a factor common to all repeat counts is taken as copying."""
    min_contingency_conflict_fraction: float = 0.75
    min_contingency_count: float = 100
    """That is not so if this fraction of them has several targets, and the median this count."""

    # A table is low-cardinality, so that equal rows are independent, if any of three tests holds.
    min_conflicting_group_fraction: float = 0.25
    min_conflicting_row_fraction: float = 0.1
    """Test 1: both fractions, of repeated rows and of all rows, have conflicting targets."""
    min_clustered_conflict_fraction: float = 0.1
    min_singleton_fraction: float = 0.33
    min_majority_repeat_fraction: float = 0.4
    """The first fraction of test 1 may be this low, if these fractions of the distinct rows occur
    once, unlike under survey weights, and of the commonest target's rows repeat, unlike in
    oversampling."""
    min_median_repeats: int = 25
    max_frequent_rows: int = 32
    min_random_matches: float = 0.05
    """Test 2: the median row occurs that often. Oversampling and survey weights do that too, so
    either there are few distinct rows, or a random row is expected to equal this many of them."""
    min_grid_coverage: float = 0.75
    """Test 3: the rows cover this fraction of all combinations of their columns' values."""
    max_discrete_values: int = 32
    """Rows do not match at random, or fill a grid, if a numeric column has more values."""

    observations_per_row: int = 50
    observation_limits: tuple[int, int] = (100_000, 1_000_000)

    def get_max_observations(self, distinct_row_count: int) -> int:
        """Return the total to which larger counts are scaled down, which bounds time and memory."""
        lower, upper = self.observation_limits
        return min(max(self.observations_per_row * distinct_row_count, lower), upper)


@dataclass(frozen=True, kw_only=True)
class ImageDuplicateConfig:
    """How other exposures of an image are detected. Distances are between unit-norm thumbnails."""

    thumbnail_side: int = 16
    near_distance: float = 0.45
    """This is a correlation of 0.9, which leaves room for gamma and for clipped highlights."""
    min_distance: float = 0.001
    isolation_factor: float = 2.25
    n_neighbors: int = 32
    min_images: int = 8
    n_probe_images: int = 128
    min_probe_fraction: float = 0.1
    """All images are searched only if this fraction of the probe images has a near duplicate."""
    min_groups: int = 16
    min_groups_per_label: int = 3
    """If the sets of similar images are fewer than both, they are the classes, not duplicates."""


@dataclass(frozen=True, kw_only=True)
class DuplicateConfig:
    """How exact and near duplicates are detected."""

    repeats: RepeatConfig = RepeatConfig()
    images: ImageDuplicateConfig = ImageDuplicateConfig()
    near_distance: float = 0.08
    """Near duplicates differ by less than this root mean square, in standard deviations."""
    isolation_factor: float = 3
    """The next neighbor after a row's near duplicates is at least this many times as distant."""
    n_neighbors: int = 12
    min_rows_for_search: int = 8
    max_columns: int = 64
    n_random_axes: int = 8
    n_probe_rows: int = 64
    min_probe_fraction: float = 0.3
    """All rows are searched only if this fraction of the probe rows has a near duplicate."""


@dataclass(frozen=True, kw_only=True)
class HotDeckConfig:
    """How a donor is chosen for a training row's missing value."""

    n_candidates: int = 64
    """The donor is one of this many rows with the closest targets."""
    feature_weight: float = 0.3
    """The weight of the mean squared difference in the columns, against that in the target."""
    max_columns: int = 64
    """At most this many numeric columns are compared, and as many categorical ones."""


@dataclass(frozen=True, kw_only=True)
class FoldConfig:
    """Which rows are exempt from being held out in cross-validation."""

    min_groups_per_stratum: int = 3
    """A stratum with fewer groups is never held out."""
    max_unassigned_fraction: float = 0.5
    """If that exempts more of the groups, the exemption is dropped."""
    min_rows_per_fold: int = 4
    """In that case no row is held out unless there are more rows than this per fold."""


@dataclass(frozen=True, kw_only=True)
class SolverConfig:
    """Stopping rules and bias regularization of the readout solver."""

    tolerance: float = 0.05
    """The solver stops when an update moves its own row's scores by less than this on average."""
    default_epochs: int = 20
    min_epochs: int = 4
    max_row_updates: int = 400_000
    bias_inverse_penalty: float = 0.1
    """The bias is shrunk toward the prior with `alpha` divided by this."""

    def limit_epochs(self, epoch_count: int, row_count: int) -> int:
        """Return `epoch_count`, reduced for large tables, whose weights converge in few epochs."""
        return min(epoch_count, max(self.min_epochs, self.max_row_updates // max(row_count, 1)))


@dataclass(frozen=True, kw_only=True)
class ReadoutConfig:
    """The regularization of one ensemble member's readout."""

    alpha: float
    """The L2 coefficient."""
    sparsity: float = 0.0
    """From 0 to 1: how much less an atom is penalized for having a large weight in the CV fits."""
    max_epochs: int = 10
    """Early stopping also regularizes."""
    margin: float = 0.0
    """If positive, classes are fitted by squared error toward this margin instead of log loss."""


@dataclass(frozen=True, kw_only=True)
class ImageEmbeddingConfig:
    """The thresholds on pixels or image descriptors."""

    n_levels: int = 16
    max_sample_rows: int = 4000
    descriptor_bandwidth: float = 2.0
    """The width of a descriptor's smooth thresholds in standard deviations. Pixels have none."""


@dataclass(frozen=True, kw_only=True)
class IntervalConfig:
    """The model of a regressor's residual scale. Scales are relative to the mean residual."""

    max_atoms: int = 384
    length_jitter: float = 2
    """The shortest rules are used, after adding uniform noise of this range to their lengths."""
    alpha: float = 10.0
    max_epochs: int = 3
    max_relative_residual: float = 6
    min_relative_scale: float = 0.25
    min_slope: float = 0.02
    max_slope: float = 1.5
    """The bounds of the calibration factor on the predicted scales."""
    max_quantiles: int = 499
    """On each side of the prediction."""
    ensemble_error_ratio: float = 0.96
    """The model's errors relative to the held-out ones, which come from one fold's members."""


@dataclass(frozen=True, kw_only=True)
class MonotonicCheckConfig:
    """When to warn that the training data contradicts a monotonic constraint."""

    min_z_score: float = 2.5
    """The significance that a trend against the constraint must have."""
    max_relative_effect: float = 0.3
    """The model's effect of the column must be under this fraction of that trend."""

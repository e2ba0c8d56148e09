"""Configs of the ensemble's members: for tables, additive, and for images."""

from dataclasses import dataclass, replace
from typing import Literal

from aml_learn.tasks import Task
from aml_learn.training.config.common import ImageEmbeddingConfig, PerTask, ReadoutConfig
from aml_learn.training.config.random_members import (
    CLASSIFICATION_RANDOM_MEMBERS,
    REGRESSION_RANDOM_MEMBERS,
    RandomMemberConfig,
)

FeatureSubset = Literal["all", "axis_aligned", "shortlist", "oblique"]
"""All chains; those on single columns; the most informative of those; those plus projections."""


@dataclass(frozen=True, kw_only=True)
class ConditionConfig:
    """Which conditions on a table's own columns the atoms may use."""

    n_levels: int = 32
    max_categories: int = 256
    max_sparse_features: int = 128
    """Other categories and sparse features appear only in the additive members."""
    chi_squared_smoothing: int = 5
    """Added to a feature's row count when ranking it, which penalizes rare features."""
    n_best_numeric: int = 160
    n_random_numeric: int = 160
    """A wider table uses its most informative numeric columns, and this many at random."""


@dataclass(frozen=True, kw_only=True)
class ProjectionConfig:
    """How oblique projections of the numeric columns are fitted."""

    n_discriminants: int
    n_gradient_projections: int = 0
    n_levels: int = 12
    max_candidate_columns: int = 256
    min_columns: int = 4
    max_columns: int = 32
    """The bounds on the number of columns in one projection."""
    shrinkage: float = 0.05
    """Added to the diagonal of the within-class scatter matrix."""
    rows_per_class: int = 5
    """A discriminant separates the means of this many random rows of two classes."""

    # The kernel ridge fit whose gradients give the gradient projections.
    kernel_max_rows: int = 192
    kernel_max_columns: int = 64
    kernel_max_outputs: int = 10
    kernel_iterations: int = 2
    kernel_alpha: float = 0.1
    max_eigenvectors: int = 4
    min_eigenvalue: float = 1e-6


@dataclass(frozen=True, kw_only=True)
class TableMemberConfig:
    """One type of member for tables. Each fold trains one member of each type."""

    feature_subsets: tuple[FeatureSubset, ...]
    """The atoms are divided equally among these."""
    n_atoms: int
    max_rows: int = 4000
    """Atoms grow on a sample of about this many rows. Fewer rows give shorter atoms."""
    bandwidth: float
    """The width of the smooth thresholds, in standard deviations."""
    readout: ReadoutConfig


@dataclass(frozen=True, kw_only=True)
class TableConfig:
    """The embedding and the members that one fold trains on a table."""

    members: tuple[TableMemberConfig, ...]
    max_atoms: int
    """Covering rounds overshoot `n_atoms`. A member keeps at most this many atoms."""
    projections: ProjectionConfig
    conditions: ConditionConfig = ConditionConfig()
    random_members: RandomMemberConfig | None = None
    max_sample_rows: int = 4000
    """Thresholds, projections and atoms come from a sample of about this many rows."""
    shortlist_sizes: tuple[int, ...] = (12, 24, 48, 96)
    """The number of chains in the shortlist of each fold."""

    def get_shortlist_size(self, fold: int) -> int:
        """Return the number of chains in the shortlist of `fold`."""
        return self.shortlist_sizes[fold % len(self.shortlist_sizes)]


# Long atoms follow a clean boundary closely, and short ones are better where labels are noisy.
_REGRESSION_READOUT = ReadoutConfig(alpha=0.1, sparsity=1, max_epochs=14)
_MULTICLASS_READOUT = ReadoutConfig(alpha=0.03, sparsity=1, max_epochs=10)
_AXIS_ALIGNED_MEMBER = TableMemberConfig(
    feature_subsets=("axis_aligned", "shortlist"),
    n_atoms=250,
    bandwidth=0.0,
    readout=ReadoutConfig(alpha=0.1, sparsity=1, max_epochs=7),
)
_OBLIQUE_MEMBER = TableMemberConfig(
    feature_subsets=("all", "oblique"),
    n_atoms=250,
    bandwidth=0.4,
    readout=ReadoutConfig(alpha=0.2, sparsity=0.75, max_epochs=7),
)

DEFAULT_TABLE_CONFIGS = PerTask(
    regression=TableConfig(
        projections=ProjectionConfig(n_discriminants=8, n_gradient_projections=24),
        max_atoms=400,
        random_members=REGRESSION_RANDOM_MEMBERS,
        members=(
            TableMemberConfig(
                feature_subsets=("oblique", "axis_aligned"),
                n_atoms=250,
                max_rows=400,
                bandwidth=0.3,
                readout=_REGRESSION_READOUT,
            ),
            TableMemberConfig(
                feature_subsets=("oblique", "oblique"),
                n_atoms=250,
                max_rows=100,
                bandwidth=1.5,
                readout=_REGRESSION_READOUT,
            ),
            TableMemberConfig(
                feature_subsets=("axis_aligned", "shortlist") * 2,
                n_atoms=350,
                max_rows=300,
                bandwidth=0.2,
                readout=ReadoutConfig(alpha=0.03, sparsity=1, max_epochs=25),
            ),
        ),
    ),
    binary=TableConfig(
        projections=ProjectionConfig(n_discriminants=32),
        max_atoms=400,
        random_members=CLASSIFICATION_RANDOM_MEMBERS,
        members=(_AXIS_ALIGNED_MEMBER, _OBLIQUE_MEMBER),
    ),
    multiclass=TableConfig(
        projections=ProjectionConfig(n_discriminants=48),
        max_atoms=700,
        random_members=CLASSIFICATION_RANDOM_MEMBERS,
        members=(
            replace(_AXIS_ALIGNED_MEMBER, readout=_MULTICLASS_READOUT),
            replace(_OBLIQUE_MEMBER, readout=_MULTICLASS_READOUT, n_atoms=400),
            TableMemberConfig(
                feature_subsets=("all", "all"),
                n_atoms=300,
                max_rows=40,
                bandwidth=1.6,
                readout=_MULTICLASS_READOUT,
            ),
        ),
    ),
)

_FAST_MEMBER = replace(_OBLIQUE_MEMBER, feature_subsets=("axis_aligned", "oblique"))
FAST_TABLE_CONFIGS = PerTask(
    regression=TableConfig(
        projections=ProjectionConfig(n_discriminants=16),
        max_atoms=400,
        members=(replace(DEFAULT_TABLE_CONFIGS.regression.members[0], bandwidth=0.5),),
    ),
    binary=TableConfig(
        projections=ProjectionConfig(n_discriminants=16),
        max_atoms=400,
        members=(replace(_FAST_MEMBER, bandwidth=0.25),),
    ),
    multiclass=TableConfig(
        projections=ProjectionConfig(n_discriminants=24),
        max_atoms=700,
        members=(replace(_FAST_MEMBER, readout=_MULTICLASS_READOUT, n_atoms=400),),
    ),
)

MANY_CLASS_TABLE_CONFIG = TableConfig(
    projections=ProjectionConfig(n_discriminants=48),
    max_atoms=700,
    members=(
        TableMemberConfig(
            feature_subsets=("all", "oblique"),
            n_atoms=600,
            bandwidth=1.0,
            readout=replace(_MULTICLASS_READOUT, max_epochs=6),
        ),
    ),
)


@dataclass(frozen=True, kw_only=True)
class AdditiveConfig:
    """The members whose rules have a single clause."""

    n_levels: int = 8
    max_narrow_columns: int = 300
    n_levels_if_wide: int = 3
    max_sample_rows: int = 4000
    bandwidth: PerTask[float] = PerTask(regression=4.0, binary=1.5, multiclass=2.5)
    """Smooth thresholds of this width, in standard deviations, add up to a smooth curve."""
    readout: PerTask[ReadoutConfig] = PerTask(
        regression=ReadoutConfig(alpha=0.1),
        binary=ReadoutConfig(alpha=0.6),
        multiclass=ReadoutConfig(alpha=0.1, max_epochs=7),
    )
    min_indicators_for_rare_readout: int = 300
    rare_readout: ReadoutConfig = ReadoutConfig(alpha=0.1, sparsity=0.4)
    """With many categories and words each has few rows, so a weaker penalty is tried too."""
    max_naive_bayes_classes: int = 32
    naive_bayes_smoothing: float = 0.3

    def get_level_count(self, column_count: int) -> int:
        """Return the number of levels per column in a table of `column_count` numeric columns."""
        return self.n_levels if column_count <= self.max_narrow_columns else self.n_levels_if_wide


@dataclass(frozen=True, kw_only=True)
class RareClassConfig:
    """The one-clause rules that correct the score of a rare class."""

    max_rows: int = 30
    max_relative_size: float = 0.1
    """A rare class has at most `max_rows` rows, and this fraction of the largest class's."""
    max_clauses: int = 8
    max_extra_loss: float = 10
    """Each fold keeps clauses whose summed log loss is within this of the best clause's."""
    temperature: float = 3
    """A clause's weight falls by a factor of e for each such increase in its loss."""
    smoothing: float = 0.5
    """Added to the row counts on each side of a clause."""
    alpha: float = 1.0
    max_coefficient: float = 3.0
    min_gain: float = 2.0
    """The correction must lower the summed held-out log loss by this much."""


@dataclass(frozen=True, kw_only=True)
class ImageMemberConfig:
    """The atoms that one fold grows on images. Each of the `readouts` makes a member of them."""

    n_atoms: int
    max_rows: int
    """Atoms grow on samples of about this many images. Fewer images give shorter atoms."""
    n_samples: int
    """Each sample bins a regression target differently."""
    readouts: tuple[ReadoutConfig, ...]


_IMAGE_REGRESSION = ImageMemberConfig(
    n_atoms=2000, max_rows=150, n_samples=20, readouts=(ReadoutConfig(alpha=0.1),)
)
_DESCRIPTOR_CLASSIFICATION = ImageMemberConfig(
    n_atoms=2000,
    max_rows=150,
    n_samples=4,
    # Squared error ranks the classes better, and log loss gives better probabilities.
    readouts=(
        ReadoutConfig(alpha=0.1, max_epochs=12, margin=8.0),
        ReadoutConfig(alpha=0.005, max_epochs=8),
    ),
)
_PIXEL_CLASSIFICATION = ImageMemberConfig(
    n_atoms=4000, max_rows=8000, n_samples=1, readouts=(ReadoutConfig(alpha=0.02, max_epochs=20),)
)


@dataclass(frozen=True, kw_only=True)
class ImageConfig:
    """The embedding and the members for images."""

    embedding: ImageEmbeddingConfig = ImageEmbeddingConfig()
    max_atom_overshoot: int = 2
    """A member keeps at most this many times its `n_atoms`."""
    on_descriptors: PerTask[ImageMemberConfig] = PerTask(
        regression=_IMAGE_REGRESSION,
        binary=_DESCRIPTOR_CLASSIFICATION,
        multiclass=_DESCRIPTOR_CLASSIFICATION,
    )
    on_pixels: PerTask[ImageMemberConfig] = PerTask(
        regression=replace(_IMAGE_REGRESSION, n_atoms=4000),
        binary=_PIXEL_CLASSIFICATION,
        multiclass=_PIXEL_CLASSIFICATION,
    )

    def get_member_config(self, task: Task, *, has_descriptors: bool) -> ImageMemberConfig:
        """Return the member config for `task`, on image descriptors or on raw pixels."""
        return (self.on_descriptors if has_descriptors else self.on_pixels).get_value(task)

"""The config of the default learner: an ensemble of cross-validated members."""

from dataclasses import dataclass

from aml_learn.tasks import Task
from aml_learn.training.config.common import PerTask
from aml_learn.training.config.members import (
    DEFAULT_TABLE_CONFIGS,
    MANY_CLASS_TABLE_CONFIG,
    AdditiveConfig,
    ImageConfig,
    RareClassConfig,
    TableConfig,
)


@dataclass(frozen=True, kw_only=True)
class GrowthConfig:
    """How labeled rows become the theories that covering rounds solve."""

    max_classes_per_theory: int = 26
    """A round's cost is quadratic in its classes, so more are split among several theories."""
    min_labeling_disagreement: float = 0.1
    """Of two labelings that differ on a smaller fraction of the rows, only one is used."""
    min_repeats_for_sampling: int = 10
    n_sampled_labelings: int = 6
    """Random labelings to add when the mean (row, label) pair repeats more often than that."""


@dataclass(frozen=True, kw_only=True)
class MemberFitConfig:
    """How every member's readout is fitted."""

    max_weights: int = 250_000
    """A round has atoms for every class, so the weights would grow quadratically in the classes."""
    cv_epoch_fraction: PerTask[float] = PerTask(regression=1.0, binary=0.6, multiclass=0.6)
    """The epochs of a CV fit relative to the final fit. Intervals need converged residuals."""
    repeats_per_alpha: float = 10
    max_alpha_factor: float = 10

    def get_alpha_factor(self, mean_repeats: float) -> float:
        """Return the factor on `alpha` for a table whose rows repeat `mean_repeats` times.

        Many equal rows outweigh any penalty, and the solver converges too slowly under a weak one.
        """
        return min(max(mean_repeats / self.repeats_per_alpha, 1), self.max_alpha_factor)


@dataclass(frozen=True, kw_only=True)
class BlendingConfig:
    """How the member types are weighted by their out-of-fold scores."""

    min_first_coefficient: float = 0.02
    """The first member type always contributes, so that scores rank the rows even on noise."""
    max_coefficient: float = 3.0
    alpha: float = 4.0
    """The L2 coefficient on the deviations of the coefficients from their mean."""
    tolerance: float = 1e-5


@dataclass(frozen=True, kw_only=True)
class PruningConfig:
    """How atoms that barely move the scores are dropped."""

    max_dropped_fraction: float = 0.001
    full_pruning_atom_count: int = 3000
    full_pruning_dispersion: float = 0.4

    def get_dropped_fraction(self, atom_count: int, dispersion: float) -> float:
        """Return the fraction of the total score variance that the dropped atoms may have.

        It shrinks for a small model, which gains little from pruning, and for a regressor with a
        small residual variance (`dispersion`), to which pruning would add noticeable noise.
        """
        noise_factor = min(dispersion / self.full_pruning_dispersion, 1)
        size_factor = min(atom_count / self.full_pruning_atom_count, 1)
        return self.max_dropped_fraction * noise_factor * size_factor


@dataclass(frozen=True, kw_only=True)
class MissCountConfig:
    """The atoms for `readout="misses"`, which has no members and no folds."""

    n_atoms: int = 6000
    max_rows: int = 4000
    table: TableConfig = DEFAULT_TABLE_CONFIGS.binary
    """Only its embedding and its first shortlist size are used."""


@dataclass(frozen=True, kw_only=True)
class EnsembleConfig:
    """Members that each hold out one fold, blended into one linear readout."""

    tables: PerTask[TableConfig] = DEFAULT_TABLE_CONFIGS
    many_class_table: TableConfig = MANY_CLASS_TABLE_CONFIG
    """A readout's cost grows with the classes, so very many classes get one type of member."""
    max_column_statistics_rows: int = 10_000
    """The bounds and centers that projections apply to columns come from this many rows."""
    additive: AdditiveConfig = AdditiveConfig()
    rare_classes: RareClassConfig = RareClassConfig()
    images: ImageConfig = ImageConfig()
    growth: GrowthConfig = GrowthConfig()
    member_fit: MemberFitConfig = MemberFitConfig()
    blending: BlendingConfig = BlendingConfig()
    pruning: PruningConfig = PruningConfig()
    miss_count: MissCountConfig = MissCountConfig()

    def get_table_config(self, task: Task) -> TableConfig:
        """Return the table config for the kind of `task` and its number of classes."""
        if task.n_classes > self.growth.max_classes_per_theory:
            return self.many_class_table
        return self.tables.get_value(task)

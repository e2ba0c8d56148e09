"""Configs of the members whose atoms grow on random labels."""

from dataclasses import dataclass, replace

from aml_learn.training.config.common import ReadoutConfig


@dataclass(frozen=True, kw_only=True)
class RelevanceConfig:
    """The Gaussian process that gives each input its relevance, an inverse length scale."""

    max_rows: int = 200
    max_outputs: int = 10
    max_evaluations: int = 8
    """Of the marginal likelihood. Early stopping also regularizes."""
    initial_norm: float = 0.7
    """The relevances start equal, with this Euclidean norm."""
    initial_noise: float = 0.135
    """The initial ratio of the noise variance to the signal variance."""
    spread_penalty: float = 1.0
    """The L2 coefficient on the deviations of the log relevances from their mean."""
    mean_penalty: float = 0.2
    """The L2 coefficient on the change of that mean."""
    log_bounds: tuple[float, float] = (-9.0, 3.0)
    """The bounds on each log relevance and on the log of the noise ratio."""


@dataclass(frozen=True, kw_only=True)
class RandomAtomConfig:
    """How atoms grow on many small theories with random labels, and how they are weighted."""

    n_atoms: int
    max_atoms_per_row: float
    bandwidths: tuple[float, ...]
    """The atoms are divided equally among these threshold widths, in standard deviations."""
    readouts: tuple[ReadoutConfig, ...]
    """Each makes a member of the same atoms, so that blending chooses the penalty."""
    atoms_per_theory: int
    rows_per_theory: int = 40
    """More rows give longer atoms."""
    inputs_per_theory: int
    variance_offset: float = 0.003
    """Added to a rule's variance before the rule is standardized, which penalizes rare rules."""


@dataclass(frozen=True, kw_only=True)
class CompressionConfig:
    """How the blend's rules of several clauses are reduced. The unit of cost is one clause."""

    kept_fraction: float = 0.3
    min_cost: float = 11_000
    """The kept rules may always cost this much for each margin."""
    rule_cost: float = 1.3
    condition_cost: float = 4.0
    """The cost of evaluating a condition, which the rules that use it share."""
    readout: ReadoutConfig = ReadoutConfig(alpha=0.01, max_epochs=15)
    variance_offset: float = 0.003
    """As in `RandomAtomConfig`."""


@dataclass(frozen=True, kw_only=True)
class RandomMemberConfig:
    """Axis-aligned members that all folds share, and oblique members for each fold."""

    axis_aligned: RandomAtomConfig
    oblique: RandomAtomConfig
    specific: RandomAtomConfig = RandomAtomConfig(
        n_atoms=3000,
        max_atoms_per_row=5,
        bandwidths=(0.0,),
        readouts=(ReadoutConfig(alpha=0.1),),
        atoms_per_theory=120,
        rows_per_theory=1000,
        inputs_per_theory=24,
        variance_offset=0.0005,
    )
    """Long atoms that each hold on a few distinct rows."""
    min_repeats_for_specific: float = 1.2
    """They are grown only if the folds have so many rows per distinct row."""
    min_rows: int = 64
    """The minimum of distinct rows. The other members fit fewer rows as well."""
    max_rows: int = 4000
    """A larger table gains little from these members, and gets none."""
    n_projections: int = 48
    relevance: RelevanceConfig = RelevanceConfig()
    compression: CompressionConfig = CompressionConfig()


# A weak penalty suits a target with little noise, and needs more epochs.
_REGRESSION_READOUTS = (
    ReadoutConfig(alpha=0.01, max_epochs=30),
    ReadoutConfig(alpha=0.4, max_epochs=8),
)
REGRESSION_RANDOM_MEMBERS = RandomMemberConfig(
    axis_aligned=RandomAtomConfig(
        n_atoms=2400,
        max_atoms_per_row=6,
        bandwidths=(0.1, 1.0),
        readouts=_REGRESSION_READOUTS,
        atoms_per_theory=50,
        rows_per_theory=80,
        inputs_per_theory=6,
    ),
    oblique=RandomAtomConfig(
        n_atoms=300,
        max_atoms_per_row=1,
        bandwidths=(2.0,),
        readouts=_REGRESSION_READOUTS,
        atoms_per_theory=50,
        inputs_per_theory=8,
    ),
)

_LOG_LOSS_READOUT = ReadoutConfig(alpha=0.3, max_epochs=8)
CLASSIFICATION_RANDOM_MEMBERS = RandomMemberConfig(
    axis_aligned=RandomAtomConfig(
        n_atoms=1200,
        max_atoms_per_row=5,
        bandwidths=(0.3,),
        readouts=(_LOG_LOSS_READOUT,),
        atoms_per_theory=60,
        inputs_per_theory=12,
    ),
    oblique=replace(
        REGRESSION_RANDOM_MEMBERS.oblique,
        readouts=(_LOG_LOSS_READOUT, ReadoutConfig(alpha=0.03, max_epochs=20, margin=4.0)),
    ),
)

"""`TrainingConfig`: every tuning constant of training. A preset is one such config.

The configs are frozen keyword dataclasses, so a variant is made with `dataclasses.replace`:

>>> from dataclasses import replace
>>> paper = PRESETS["paper"]
>>> replace(paper, learner=replace(paper.learner, max_batches=100)).learner.max_batches
100
"""

from dataclasses import dataclass

from aml_learn.tasks import TargetConfig
from aml_learn.training.config.common import (
    DuplicateConfig,
    FoldConfig,
    HotDeckConfig,
    ImageDuplicateConfig,
    ImageEmbeddingConfig,
    IntervalConfig,
    MonotonicCheckConfig,
    PerTask,
    ReadoutConfig,
    RepeatConfig,
    SolverConfig,
)
from aml_learn.training.config.distillation import (
    CandidateConfig,
    DistillationConfig,
    ExchangeConfig,
    MissingOutputConfig,
    NewtonConfig,
    SearchConfig,
    SyntheticRowConfig,
)
from aml_learn.training.config.distribution import DistributionConfig, StepConfig
from aml_learn.training.config.ensemble import (
    BlendingConfig,
    EnsembleConfig,
    GrowthConfig,
    MemberFitConfig,
    MissCountConfig,
    PruningConfig,
)
from aml_learn.training.config.main_effects import MainEffectConfig, OutlierConfig
from aml_learn.training.config.members import (
    FAST_TABLE_CONFIGS,
    AdditiveConfig,
    ConditionConfig,
    FeatureSubset,
    ImageConfig,
    ImageMemberConfig,
    ProjectionConfig,
    RareClassConfig,
    TableConfig,
    TableMemberConfig,
)
from aml_learn.training.config.paper import PaperConfig, SoftmaxConfig
from aml_learn.training.config.random_members import (
    RandomAtomConfig,
    RandomMemberConfig,
    RelevanceConfig,
    RidgeConfig,
)

__all__ = [
    "PRESETS",
    "AdditiveConfig",
    "BlendingConfig",
    "CandidateConfig",
    "ConditionConfig",
    "DistillationConfig",
    "DistributionConfig",
    "DuplicateConfig",
    "EnsembleConfig",
    "ExchangeConfig",
    "FeatureSubset",
    "FoldConfig",
    "GrowthConfig",
    "HotDeckConfig",
    "ImageConfig",
    "ImageDuplicateConfig",
    "ImageEmbeddingConfig",
    "ImageMemberConfig",
    "IntervalConfig",
    "MainEffectConfig",
    "MemberFitConfig",
    "MissCountConfig",
    "MissingOutputConfig",
    "MonotonicCheckConfig",
    "NewtonConfig",
    "OutlierConfig",
    "PaperConfig",
    "PerTask",
    "ProjectionConfig",
    "PruningConfig",
    "RandomAtomConfig",
    "RandomMemberConfig",
    "RareClassConfig",
    "ReadoutConfig",
    "RelevanceConfig",
    "RepeatConfig",
    "RidgeConfig",
    "SearchConfig",
    "SoftmaxConfig",
    "SolverConfig",
    "StepConfig",
    "SyntheticRowConfig",
    "TableConfig",
    "TableMemberConfig",
    "TrainingConfig",
]


@dataclass(frozen=True, kw_only=True)
class TrainingConfig:
    """The tuning constants of every training step. The defaults are `preset="default"`."""

    learner: EnsembleConfig | PaperConfig = EnsembleConfig()
    """Its type selects the algorithm: an ensemble of covering rounds, or sparse crossing."""
    n_folds: int = 4
    """The number of internal cross-validation folds."""
    merge_duplicates: bool = True
    """Whether duplicate rows become one weighted row. They share a fold either way."""
    learn_any_missing: bool = False
    """Whether one missing value in a column is enough to learn rules on its missingness."""
    use_image_descriptors: bool = True
    """Whether `embedding="auto"` replaces pixels with gradient and filter features."""
    use_calendar_features: bool = True
    """Whether `embedding="auto"` derives month, weekday and hour from dates."""
    max_clause_mean_rows: int = 512
    """The mean of each clause is estimated on at most this many rows."""
    max_class_quantiles: int = 1000
    """For prediction sets, each class stores at most this many held-out probabilities."""
    monotonic_check: MonotonicCheckConfig = MonotonicCheckConfig()
    target: TargetConfig = TargetConfig()
    outliers: OutlierConfig = OutlierConfig()
    main_effects: MainEffectConfig = MainEffectConfig()
    duplicates: DuplicateConfig = DuplicateConfig()
    hot_deck: HotDeckConfig = HotDeckConfig()
    folds: FoldConfig = FoldConfig()
    solver: SolverConfig = SolverConfig()
    intervals: IntervalConfig = IntervalConfig()
    distribution: DistributionConfig = DistributionConfig()
    steps: StepConfig = StepConfig()
    distillation: DistillationConfig = DistillationConfig()


PRESETS = {
    "default": TrainingConfig(),
    "fast": TrainingConfig(
        learner=EnsembleConfig(tables=FAST_TABLE_CONFIGS),
        n_folds=2,
        distribution=DistributionConfig(max_rows=500, quantiles=(0, 0.1, 0.3, 0.5, 0.7, 0.9, 1)),
        steps=StepConfig(max_rows=128),
    ),
    "paper": TrainingConfig(
        learner=PaperConfig(),
        merge_duplicates=False,
        learn_any_missing=True,
        use_image_descriptors=False,
        use_calendar_features=False,
    ),
}

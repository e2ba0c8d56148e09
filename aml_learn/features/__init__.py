"""From encoded data to features, to conditions on those, and to levels on chains of conditions."""

from aml_learn.features.conditions import Condition, Conditions, Relation
from aml_learn.features.embedding import Embedding
from aml_learn.features.layout import FeatureBlock, FeatureLayout
from aml_learn.features.linear_terms import NO_LINEAR_TERMS, LinearTerms
from aml_learn.features.projections import Projections
from aml_learn.features.ranges import FeatureRanges
from aml_learn.features.scoring.scorer import RuleScorer, ScaledWeights

__all__ = [
    "NO_LINEAR_TERMS",
    "Condition",
    "Conditions",
    "Embedding",
    "FeatureBlock",
    "FeatureLayout",
    "FeatureRanges",
    "LinearTerms",
    "Projections",
    "Relation",
    "RuleScorer",
    "ScaledWeights",
]

"""The user's hard rules and monotonic constraints: parsed, resolved, validated and enforced."""

from aml_learn.constraints.enforcement import (
    NO_CONSTRAINTS,
    Comparison,
    Constraints,
    RuleConstraint,
)

__all__ = ["NO_CONSTRAINTS", "Comparison", "Constraints", "RuleConstraint"]

"""Short models: a few weighted rules that are distilled from the full model."""

from aml_learn.distillation.pipeline import distill_rules

__all__ = ["distill_rules"]

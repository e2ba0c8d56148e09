"""Counterfactuals: the smallest change to a row that gives a chosen prediction.

`mutable` and `targets` resolve the arguments into a `space` of encoded values. A short model is
searched by `exact`, and any other by `heuristic`.
"""

from aml_learn.inspection.counterfactuals.finder import find_counterfactuals
from aml_learn.inspection.counterfactuals.result import Counterfactual

__all__ = ["Counterfactual", "find_counterfactuals"]

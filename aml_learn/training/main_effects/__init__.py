"""A regressor's first stage: straight lines and sharp steps, fitted by least squares.

A sum of bounded rules only approximates a line and cannot continue it, and an average of members
blurs a step. These effects are therefore subtracted first, and the atoms learn the residuals.
"""

from aml_learn.training.main_effects.stacking import fit_with_main_effects, subtract_scores

__all__ = ["fit_with_main_effects", "subtract_scores"]

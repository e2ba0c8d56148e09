"""Plots of a fitted model. Each function returns a Matplotlib figure, to show or save."""

from aml_learn.plots.atoms import atom_board, atom_image, size_spectrum, training_curve
from aml_learn.plots.columns import effect, importances
from aml_learn.plots.common import MAX_BARS as MAX_BARS
from aml_learn.plots.rows import heat_map, waterfall

__all__ = [
    "atom_board",
    "atom_image",
    "effect",
    "heat_map",
    "importances",
    "size_spectrum",
    "training_curve",
    "waterfall",
]

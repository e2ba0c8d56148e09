"""The members of the ensemble. Each is a set of atoms with its own readout.

The functions that train them depend only on their arguments, so any worker gives the same result.
"""

from aml_learn.training.members.additive import fit_additive_members
from aml_learn.training.members.base import EnsembleMember
from aml_learn.training.members.images import fit_image_members
from aml_learn.training.members.random_labels import (
    fit_axis_aligned_members,
    fit_oblique_members,
)
from aml_learn.training.members.rare_classes import fit_rare_class_members
from aml_learn.training.members.tables import fit_table_members

__all__ = [
    "EnsembleMember",
    "fit_additive_members",
    "fit_axis_aligned_members",
    "fit_image_members",
    "fit_oblique_members",
    "fit_rare_class_members",
    "fit_table_members",
]

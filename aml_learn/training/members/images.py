"""Members for images: smooth thresholds on descriptors, or hard thresholds on pixels."""

import numpy as np

from aml_learn.features import Embedding
from aml_learn.training.config import EnsembleConfig
from aml_learn.training.context import TrainingContext
from aml_learn.training.growth import AtomGrower
from aml_learn.training.members.base import EnsembleMember, MemberFitter
from aml_learn.training.solver import DesignMatrix
from aml_learn.training.statistics import sample_stratified
from aml_learn.training.training_set import TrainingSet


def fit_image_members(
    training_set: TrainingSet,
    embedding: Embedding,
    fold: int,
    config: EnsembleConfig,
    context: TrainingContext,
) -> list[EnsembleMember]:
    """Return one member per configured readout, all on the same atoms, grown without `fold`."""
    rng, task = np.random.default_rng([context.seed, fold]), training_set.task
    member_config = config.images.get_member_config(
        task, has_descriptors=training_set.layout.image_extractor is not None
    )
    rows = np.flatnonzero(training_set.folds != fold)
    labels = task.discretize_targets(training_set.y[rows], context.config.target, rng, fine=True)
    sampled = sample_stratified(labels, member_config.max_rows * member_config.n_samples, rng)
    grower = AtomGrower(embedding, training_set[rows[sampled]], config.growth, context, rng)
    atom_set = grower.grow_atoms(
        [grower.all_chains] * member_config.n_samples,
        atom_count=member_config.n_atoms,
        max_rows=member_config.max_rows,
    )
    fitter = MemberFitter(training_set, [fold], config.member_fit, context.config.solver, rng)
    max_atoms = config.images.max_atom_overshoot * member_config.n_atoms
    atom_set = fitter.subsample_atoms(atom_set, max_atoms)
    design = DesignMatrix.from_rules(atom_set.embedding, atom_set.rules, training_set.table)
    return [fitter.fit_member(atom_set, design, readout) for readout in member_config.readouts]

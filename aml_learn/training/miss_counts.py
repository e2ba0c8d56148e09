"""The default preset with `readout="misses"`: a class's score is minus its count of misses."""

import numpy as np

from aml_learn.training.atom_sets import FitResult, merge_duplicate_atoms
from aml_learn.training.conditions import fit_image_embedding
from aml_learn.training.config import EnsembleConfig
from aml_learn.training.context import TrainingContext
from aml_learn.training.growth import AtomGrower
from aml_learn.training.members.tables import fit_table_embedding, select_chain_subsets
from aml_learn.training.paper_readout import compute_miss_count_bias
from aml_learn.training.solver import Readout
from aml_learn.training.training_set import TrainingSet


def fit_miss_counts(
    training_set: TrainingSet, config: EnsembleConfig, context: TrainingContext
) -> FitResult:
    """Grow atoms with hard thresholds, and give each a weight of -1 for the class it excludes.

    Counts cannot discount an atom's errors, so no fold is held out.
    """
    rng, layout, task = np.random.default_rng(context.seed), training_set.layout, training_set.task
    if layout.image_shape is None:
        table_config, all_rows = config.miss_count.table, np.arange(len(training_set))
        embedding, sample, labels = fit_table_embedding(
            training_set, all_rows, table_config, context, rng
        )
        grower = AtomGrower(embedding, sample, config.growth, context, rng)
        shortlist_size = table_config.get_shortlist_size(fold=0)
        subsets_by_name = select_chain_subsets(embedding, grower.levels, labels, shortlist_size)
        chain_subsets = list(subsets_by_name.values())
    else:
        embedding = fit_image_embedding(layout, training_set.table, config.images.embedding)
        grower = AtomGrower(embedding, training_set, config.growth, context, rng)
        chain_subsets = [grower.all_chains]
    atom_set = grower.grow_atoms(
        chain_subsets, atom_count=config.miss_count.n_atoms, max_rows=config.miss_count.max_rows
    )
    atom_set = atom_set._replace(embedding=atom_set.embedding.with_hard_thresholds())
    weights = -task.to_output_matrix(atom_set.labels.astype(np.float64))
    readout = Readout(weights, compute_miss_count_bias(task, atom_set.size))
    return merge_duplicate_atoms(atom_set, readout, task)

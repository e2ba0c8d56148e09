"""Atoms during training, and their conversion to the atomization that a model stores."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

import aml_fast
from aml_fast.packing import RaggedArray, canonicalize_atoms
from aml_learn.arrays import Floats, Indices, Ints
from aml_learn.features import NO_LINEAR_TERMS, Conditions, Embedding, LinearTerms, Projections
from aml_learn.kernels import as_kernel_array, kernels
from aml_learn.tasks import TargetScale, Task
from aml_learn.training.solver import Readout


class AtomSet(NamedTuple):
    """Atoms, each split into its rule and the one label that it excludes."""

    embedding: Embedding
    rules: RaggedArray
    """For each atom, its constants of `embedding`."""
    labels: Ints

    @property
    def size(self) -> int:
        """The number of atoms."""
        return len(self.labels)

    @classmethod
    def from_generators(cls, embedding: Embedding, generators: RaggedArray) -> AtomSet:
        """Return the distinct atoms among `generators`, whose last entry is a label constant."""
        generators, _ = canonicalize_atoms(generators)
        indptr, indices = generators
        labels = indices[indptr[1:] - 1] - len(embedding.conditions)
        # If a labeling leaves a class no rows, its constant alone is an atom, with an empty rule.
        has_conditions = np.diff(indptr) > 1
        with_labels = cls(embedding, generators, labels)
        return with_labels.select_atoms(np.flatnonzero(has_conditions), trailing_count=1)

    @classmethod
    def concatenate(cls, atom_sets: Sequence[AtomSet]) -> AtomSet:
        """Return all the atoms of `atom_sets`, over the concatenation of their embeddings."""
        rules, constant_offset = [], 0
        for atom_set in atom_sets:
            indptr, indices = atom_set.rules
            rules.append(RaggedArray(indptr, indices + constant_offset))
            constant_offset += len(atom_set.embedding.conditions)
        return cls(
            _concatenate_embeddings([atom_set.embedding for atom_set in atom_sets]),
            RaggedArray.concatenate(rules),
            np.concatenate([atom_set.labels for atom_set in atom_sets]),
        )

    def scale_widths(self, bandwidth: float) -> AtomSet:
        """Return these atoms with the width of every threshold multiplied by `bandwidth`."""
        conditions = self.embedding.conditions
        conditions = replace(conditions, width=conditions.width * bandwidth)
        return self._replace(embedding=self.embedding.with_conditions(conditions))

    def select_atoms(self, atom_indices: Indices, *, trailing_count: int = 0) -> AtomSet:
        """Return these atoms, over only the constants that they use.

        The last `trailing_count` entries of each rule are dropped.
        """
        conditions = self.embedding.conditions
        indptr, indices, used_constants = kernels.take_atoms(
            as_kernel_array(self.rules.indptr),
            as_kernel_array(self.rules.indices),
            atom_indices,
            len(conditions),
            trailing_count,
        )
        embedding = self.embedding.with_conditions(conditions[used_constants])
        return AtomSet(embedding, RaggedArray(indptr, indices), self.labels[atom_indices])


class FitResult(NamedTuple):
    """What a learner returns: distinct atoms and their readout."""

    embedding: Embedding
    atoms: aml_fast.Atomization
    readout: Readout
    out_of_fold_scores: Floats | None = None
    """Each row's standardized scores from fits that held it out, or the prior if none did."""
    linear_terms: LinearTerms = NO_LINEAR_TERMS
    """In the units of `readout`."""

    def to_target_units(self, target_scale: TargetScale) -> FitResult:
        """Convert the readout and the linear terms. The out-of-fold scores stay standardized."""
        return self._replace(
            readout=self.readout.to_target_units(target_scale),
            linear_terms=self.linear_terms.scale_slopes(target_scale.scale),
        )

    def rescale_scores(self, scale: TargetScale) -> FitResult:
        """Return the result whose scores, out-of-fold ones included, are mapped by `scale`."""
        assert self.out_of_fold_scores is not None
        scores = scale.to_target_units(self.out_of_fold_scores)
        return self.to_target_units(scale)._replace(out_of_fold_scores=scores)


def merge_duplicate_atoms(atom_set: AtomSet, readout: Readout, task: Task) -> FitResult:
    """Return the distinct constants and atoms. A repeated atom gets the sum of its weights."""
    embedding = _drop_unused_projections(atom_set.embedding)
    conditions, new_constants = embedding.conditions.deduplicate()
    embedding = embedding.with_conditions(conditions)

    indptr, atom_indices = atom_set.rules.indptr, np.arange(atom_set.size)
    entry_atoms = np.repeat(atom_indices, np.diff(indptr))
    entry_constants = new_constants[atom_set.rules.indices]
    if task.is_classification:
        entry_atoms = np.append(entry_atoms, atom_indices)
        entry_constants = np.append(entry_constants, len(conditions) + atom_set.labels)
        indptr = indptr + np.arange(len(indptr), dtype=np.int32)
    # With the atom in the high 32 bits, one sort orders the constants within every atom.
    sorted_constants = np.sort((entry_atoms << 32) | entry_constants).astype(np.int32)
    generators, new_atoms = canonicalize_atoms(RaggedArray(indptr, sorted_constants))

    weights = np.column_stack([np.bincount(new_atoms, column) for column in readout.weights.T])
    atoms = aml_fast.Atomization.from_packed(embedding.create_signature(task.n_classes), generators)
    return FitResult(embedding, atoms, Readout(weights.astype(np.float64), readout.bias))


def _concatenate_embeddings(embeddings: Sequence[Embedding]) -> Embedding:
    """Join the conditions and the projections of embeddings that have the same base features."""
    # The members of one fold share a Projections object, which is stored once.
    distinct_projections: list[Projections] = []
    offset_by_id: dict[int, int] = {}
    offsets = []
    for embedding in embeddings:
        projections = embedding.layout.projections
        if id(projections) not in offset_by_id:
            offset_by_id[id(projections)] = sum(map(len, distinct_projections))
            distinct_projections.append(projections)
        offsets.append(offset_by_id[id(projections)])

    layout = embeddings[0].layout
    conditions = Conditions.concatenate([embedding.conditions for embedding in embeddings])
    condition_offsets = np.repeat(offsets, [len(embedding.conditions) for embedding in embeddings])
    is_projection = conditions.feature >= layout.projection_block.start
    conditions.feature[is_projection] += condition_offsets[is_projection]
    layout = replace(layout, projections=Projections.concatenate(distinct_projections))
    return Embedding(layout, conditions)


def _drop_unused_projections(embedding: Embedding) -> Embedding:
    """Return `embedding` without the projections that no condition tests."""
    layout, first_projection = embedding.layout, embedding.layout.projection_block.start
    used_features = embedding.used_features[embedding.used_features >= first_projection]
    if len(used_features):
        projections = layout.projections[used_features - first_projection]
    else:
        projections = Projections.make_empty(len(layout.projections.center))
    new_features = np.arange(layout.feature_count, dtype=np.int32)
    new_features[used_features] = first_projection + np.arange(len(used_features))
    conditions = replace(embedding.conditions, feature=new_features[embedding.conditions.feature])
    return Embedding(replace(layout, projections=projections), conditions)

"""Atom growth: covering rounds on samples of the rows and subsets of the chains."""

from collections.abc import Iterable

import numpy as np

from aml_fast.atomization import as_atomization
from aml_fast.packing import RaggedArray, concatenate_ranges
from aml_learn.arrays import Bytes, Indices, Ints, ceil_divide
from aml_learn.features import Embedding
from aml_learn.training.atom_sets import AtomSet
from aml_learn.training.config import GrowthConfig
from aml_learn.training.context import TrainingContext
from aml_learn.training.label_conflicts import resolve_label_conflicts
from aml_learn.training.statistics import draw_seed, sample_stratified
from aml_learn.training.training_set import TrainingSet


class AtomGrower:
    """Grows atoms over the constants of `embedding`, from the rows of `training_set`."""

    def __init__(
        self,
        embedding: Embedding,
        training_set: TrainingSet,
        config: GrowthConfig,
        context: TrainingContext,
        rng: np.random.Generator,
    ) -> None:
        self.embedding = embedding
        self.levels: Bytes = embedding.compute_levels(training_set.table)
        """Each row's level on each chain, of shape (n_rows, n_chains)."""
        self.all_chains: Indices = np.arange(len(embedding.chain_lengths))
        self._training_set = training_set
        self._config = config
        self._context = context
        self._rng = rng

    def grow_atoms(
        self, chain_subsets: Iterable[Indices], *, atom_count: int, max_rows: int
    ) -> AtomSet:
        """Return the union of one model per subset, with about `atom_count` atoms in all.

        Each subset is a sorted array of chains, and gets its own sample of about `max_rows` rows.
        """
        chain_subsets = [chains for chains in chain_subsets if len(chains)]
        task, y = self._training_set.task, self._training_set.y
        generators = [RaggedArray.make_singletons(0)]
        for chains in chain_subsets:
            labels = task.discretize_targets(y, self._context.config.target, self._rng)
            class_subsets = self._split_classes(labels)
            for classes in class_subsets:
                atom_quota = ceil_divide(atom_count, len(chain_subsets) * len(class_subsets))
                generators += self._cover_sample(chains, labels, classes, atom_quota, max_rows)
        return AtomSet.from_generators(self.embedding, RaggedArray.concatenate(generators))

    def grow_random_atoms(
        self, chain_subsets: Iterable[Indices], *, atom_count: int, max_rows: int
    ) -> AtomSet:
        """Return the union of one model per subset, each of about `atom_count` atoms.

        Each subset gets its own sample of about `max_rows` rows, with random labels 0 and 1.
        """
        generators = [RaggedArray.make_singletons(0)]
        for chains in chain_subsets:
            labels = self._rng.integers(2, size=len(self.levels), dtype=np.int32)
            generators += self._cover_sample(chains, labels, np.arange(2), atom_count, max_rows)
        return AtomSet.from_generators(self.embedding, RaggedArray.concatenate(generators))

    def _split_classes(self, labels: Ints) -> list[Indices]:
        """Return sorted subsets of the classes in `labels`, each small enough for one theory."""
        classes = np.flatnonzero(np.bincount(labels))
        max_classes = self._config.max_classes_per_theory
        if len(classes) <= max_classes:
            return [classes] if len(classes) > 1 else []
        subset_count = ceil_divide(len(classes), max_classes)
        subsets = np.array_split(self._rng.permutation(classes), subset_count)
        return [np.sort(subset) for subset in subsets]

    def _cover_sample(
        self, chains: Indices, labels: Ints, classes: Indices, atom_count: int, max_rows: int
    ) -> list[RaggedArray]:
        """Sample rows of `classes`, and return the generators of a model of each labeling."""
        rows = sample_stratified(labels, max_rows, self._rng, classes)
        levels = self.levels.take(rows, axis=0)
        if len(chains) < len(self.all_chains):
            levels = levels.take(chains, axis=1)
        local_labels = classes.searchsorted(labels[rows]).astype(np.int32)
        levels, labelings = resolve_label_conflicts(levels, local_labels, self._rng, self._config)

        engine, chain_lengths = self._context.engine, self.embedding.chain_lengths[chains]
        constants = self._list_constants(chains, classes)
        atom_quota = ceil_divide(atom_count, len(labelings))
        generators = []
        for labeling in labelings:
            theory = engine.embed(levels, labeling, chain_lengths, len(classes)).theory
            atoms = engine.cover(theory, atom_quota, draw_seed(self._rng))
            indptr, local_constants = as_atomization(atoms).generators
            generators.append(RaggedArray(indptr, constants[local_constants]))
        return generators

    def _list_constants(self, chains: Indices, classes: Indices) -> Ints:
        """Return the global index of each constant of the theory on `chains` and `classes`."""
        lengths = self.embedding.chain_lengths
        first_constants = np.cumsum(lengths, dtype=np.int32) - lengths
        chain_constants = concatenate_ranges(first_constants[chains], lengths[chains])
        label_constants = len(self.embedding.conditions) + classes
        return np.concatenate([chain_constants, label_constants]).astype(np.int32)

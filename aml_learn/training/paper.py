"""The learner of arXiv:2605.22155: sparse crossing on a growing schedule, then union reduction."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

import aml_fast
import aml_ref
from aml_learn.arrays import Bytes, Floats, Ints, round_significand
from aml_learn.features import Conditions, Embedding, FeatureLayout, Relation
from aml_learn.features.binning import build_threshold_chains, find_quantile_thresholds
from aml_learn.model import TrainingHistory
from aml_learn.preprocessing import EncodedTable
from aml_learn.progress import ProgressCallback
from aml_learn.training.atom_sets import FitResult
from aml_learn.training.calibration import fit_inverse_temperature
from aml_learn.training.conditions import create_category_conditions, fit_image_embedding
from aml_learn.training.config import PaperConfig
from aml_learn.training.context import TrainingContext
from aml_learn.training.label_conflicts import compute_majority_labels
from aml_learn.training.paper_readout import create_miss_count_readout, fit_softmax_readout
from aml_learn.training.solver import DesignMatrix, Readout, ReadoutSolver, compute_miss_matrix
from aml_learn.training.training_set import TrainingSet

MAX_LEVEL_MATRIX_SIZE = 2**31
SCALE_BITS = 4
"""With so few bits in the inverse temperature, equal counts of misses give exactly equal scores."""


class PaperRun(NamedTuple):
    """The result of one run of sparse crossing."""

    atoms: aml_fast.Atomization
    readout: Readout
    batch_sizes: NDArray[np.int64]
    """Per batch: the counts of candidates, indicators, master atoms and union atoms."""


class PaperLearner:
    """Learns the published atoms and decisions, and calibrates their scores.

    `is_weighted` says that the user passed class weights or unequal sample weights.
    """

    def __init__(
        self, embedding: Embedding, config: PaperConfig, context: TrainingContext, is_weighted: bool
    ) -> None:
        self._embedding = embedding
        self._config = config
        self._context = context
        self._is_weighted = is_weighted

    def fit_calibrated(
        self, training_set: TrainingSet, report_progress: ProgressCallback
    ) -> tuple[FitResult, TrainingHistory]:
        """Run on all rows, then scale the readout by a cross-validated inverse temperature."""
        embedding = self._embedding
        levels = embedding.compute_levels(training_set.table)
        run = self.run_crossing(training_set, levels, report_progress)
        scale = self._fit_score_scale(run, training_set, levels)
        readout = Readout(run.readout.weights * scale, run.readout.bias * scale)
        embedded = aml_fast.embed(
            levels, training_set.strata, embedding.chain_lengths, training_set.task.n_classes
        )
        history = TrainingHistory(
            empty_rows=embedded.empty_rows,
            inner_rows=embedded.inner_rows,
            dropped_negatives=embedded.dropped_negatives,
            batch_sizes=run.batch_sizes,
        )
        return FitResult(embedding, run.atoms, readout), history

    def run_crossing(
        self, training_set: TrainingSet, levels: Bytes, report_progress: ProgressCallback
    ) -> PaperRun:
        """Run sparse crossing on `levels`, reduce the union, and fit an uncalibrated readout."""
        atoms, batch_sizes = self._learn_atoms(training_set, levels, report_progress)
        return PaperRun(atoms, self._fit_readout(atoms, levels, training_set), batch_sizes)

    def _learn_atoms(
        self, training_set: TrainingSet, levels: Bytes, report_progress: ProgressCallback
    ) -> tuple[aml_fast.Atomization, NDArray[np.int64]]:
        """Return the reduced union model and the batch sizes."""
        theory = self._create_theory(levels, training_set.strata, training_set.task.n_classes)
        union, batch_sizes = self._train_union(theory, report_progress)
        reduced = self._context.engine.reduce_union(union, theory, seed=self._context.seed)
        return aml_fast.Atomization(theory.signature, reduced), batch_sizes

    def _create_theory(self, levels: Bytes, labels: Ints, class_count: int) -> aml_ref.Theory:
        """Return the theory in which equal rows have their majority label."""
        engine, checkpoint_factory = self._context.engine, self._context.checkpoint_factory

        def embed_rows(row_labels: Ints) -> aml_ref.Theory:
            embedded = engine.embed(levels, row_labels, self._embedding.chain_lengths, class_count)
            theory: aml_ref.Theory = embedded.theory
            return theory

        majority_labels = compute_majority_labels(levels, labels)
        if checkpoint_factory is not None and not np.array_equal(majority_labels, labels):
            # A checkpoint of the first release has the original labels, and resumes with them.
            original = embed_rows(labels)
            with suppress(ValueError):  # The checkpoint belongs to another theory.
                if checkpoint_factory(original, self._create_trainer(original)).restore_trainer():
                    return original
        return embed_rows(majority_labels)

    def _create_trainer(self, theory: aml_ref.Theory) -> aml_ref.Trainer:
        """Return an untrained trainer of the selected engine."""
        trainer: aml_ref.Trainer = self._context.engine.Trainer(
            theory.signature, seed=self._context.seed, options=self._config.options
        )
        return trainer

    def _train_union(
        self, theory: aml_ref.Theory, report_progress: ProgressCallback
    ) -> tuple[aml_ref.Atomization, NDArray[np.int64]]:
        """Return the union model and the batch sizes, resuming from any checkpoint.

        The trainer is local, so its memory is free before the union is reduced.
        """
        config, checkpoint_factory = self._config, self._context.checkpoint_factory
        trainer = self._create_trainer(theory)
        checkpoint = None if checkpoint_factory is None else checkpoint_factory(theory, trainer)
        curve = [] if checkpoint is None else checkpoint.restore_trainer()

        def record_batch(report: aml_fast.Report) -> None:
            curve.append((report.candidates, report.indicators, report.master, report.union))
            if checkpoint is not None:
                checkpoint.save_if_due(curve)
            report_progress(trainer.batches, config.max_batches)

        run = trainer.run(
            theory,
            config.max_batches,
            schedule=self._context.engine.paper_schedule,
            patience=config.n_iter_no_change,
            progress=record_batch,
        )
        if checkpoint is not None:
            checkpoint.save(curve)
        return run.union, np.array(curve, np.int64)

    def _fit_readout(
        self, atoms: aml_fast.Atomization, levels: Bytes, training_set: TrainingSet
    ) -> Readout:
        """Return miss counts, the published softmax layer, or a regularized one for weights."""
        task = training_set.task
        if self._context.counts_misses:
            return create_miss_count_readout(atoms, task)
        if not len(atoms):
            return Readout(np.zeros((0, task.n_outputs)), training_set.prior)
        if not self._is_weighted:
            return fit_softmax_readout(
                atoms, levels, training_set.strata, task, self._config.softmax
            )
        solver = ReadoutSolver(
            DesignMatrix.from_sparse(compute_miss_matrix(atoms, levels)),
            training_set.y,
            training_set.sample_weight,
            training_set.prior,
            alpha=self._config.weighted_alpha,
            config=self._context.config.solver,
        )
        return solver.fit_readout(np.random.default_rng(self._context.seed))

    def _fit_score_scale(self, run: PaperRun, training_set: TrainingSet, levels: Bytes) -> float:
        """Return the inverse temperature for `run`, from short runs that each hold out a fold."""
        config = self._config
        short_learner = PaperLearner(
            self._embedding,
            replace(config, max_batches=config.calibration_batches),
            replace(self._context, checkpoint_factory=None),
            self._is_weighted,
        )
        full_spread = _compute_scores(run, levels).std(axis=1).mean()
        validation_scores = np.zeros((len(training_set), training_set.task.n_outputs))
        is_scored = np.zeros(len(training_set), bool)
        for fold in range(self._context.config.n_folds):
            if is_scored.sum() >= config.min_calibration_rows or not len(run.atoms):
                break
            is_held_out = training_set.folds == fold
            if not is_held_out.any():
                continue
            short_run = short_learner.run_crossing(
                training_set[~is_held_out], levels[~is_held_out], lambda completed, total: None
            )
            scores = _compute_scores(short_run, levels)
            # Fewer atoms give scores of another magnitude, which the training rows measure.
            spread = config.calibration_discount * scores[~is_held_out].std(axis=1).mean()
            validation_scores[is_held_out] = scores[is_held_out] * full_spread / (spread or 1)
            is_scored |= is_held_out
        scale = fit_inverse_temperature(
            validation_scores[is_scored],
            training_set[is_scored],
            log_bounds=(config.min_log_scale, config.max_log_scale),
        )
        return float(round_significand(np.array(scale), SCALE_BITS))


def fit_paper_embedding(
    layout: FeatureLayout, table: EncodedTable, config: PaperConfig
) -> Embedding:
    """Return quantile thresholds on every ordered feature, and one constant per category."""
    if layout.image_shape is not None:
        return fit_image_embedding(layout, table, config.images)
    sparse_features = layout.sparse_block.start + np.unique(table.sparse_features.indices)
    ordered_features = np.append(np.arange(layout.numeric_count), sparse_features)
    category_count = sum(table.category_counts)
    matrix_size = len(table) * (2 * len(ordered_features) + category_count)
    if matrix_size > MAX_LEVEL_MATRIX_SIZE:
        raise ValueError(
            "preset='paper' gives each row a level for every category, word and column. Here that "
            f"is {matrix_size:,} levels, over the limit of {MAX_LEVEL_MATRIX_SIZE:,}; "
            "use the default preset"
        )
    values = layout.compute_values(table, ordered_features.astype(np.int32))
    thresholds = find_quantile_thresholds(values, config.n_table_levels)
    chains = build_threshold_chains(ordered_features, thresholds)
    categories = create_category_conditions(layout, np.arange(category_count), Relation.IS)
    return Embedding(layout, Conditions.concatenate([chains, categories]))


def _compute_scores(run: PaperRun, levels: Bytes) -> Floats:
    """Return the uncalibrated scores of the rows of `levels`, as (n_rows, n_classes)."""
    weights, bias = run.readout
    return compute_miss_matrix(run.atoms, levels).multiply_dense(weights) + bias

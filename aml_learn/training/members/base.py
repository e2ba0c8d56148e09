"""One ensemble member: atoms that grew without a fold of the rows, and their readout.

The held-out rows measure how far the member's scores can be trusted. They then join the final fit
of the readout, where they reveal the atoms' errors.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from aml_learn.arrays import Floats, Indices
from aml_learn.training import monotonic
from aml_learn.training.atom_sets import AtomSet
from aml_learn.training.config import MemberFitConfig, ReadoutConfig, SolverConfig
from aml_learn.training.solver import DesignMatrix, Readout, ReadoutSolver, RuleMoments
from aml_learn.training.training_set import TrainingSet

MIN_SQUARED_NORM = 1e-18
"""Keeps the penalty finite for an atom whose weights were all zero in the CV fits."""


class EnsembleMember(NamedTuple):
    """A set of atoms, its readout, and its out-of-fold scores."""

    atom_set: AtomSet
    readout: Readout
    moments: RuleMoments
    validation_rows: Indices
    validation_scores: Floats
    """The scores of `validation_rows`, from readouts that held them out."""


def assign_excluded_labels(member: EnsembleMember) -> EnsembleMember:
    """Label each atom with the class for which its weight is lowest."""
    labels = member.readout.weights.argmin(axis=1).astype(np.int32)
    return member._replace(atom_set=member.atom_set._replace(labels=labels))


class MemberFitter:
    """Fits readouts to `training_set`, cross-validating on `validation_folds`.

    The atoms must have grown without the labels of those folds.
    """

    def __init__(
        self,
        training_set: TrainingSet,
        validation_folds: Iterable[int],
        config: MemberFitConfig,
        solver_config: SolverConfig,
        rng: np.random.Generator,
    ) -> None:
        self._training_set = training_set
        self._validation_masks = [training_set.folds == fold for fold in validation_folds]
        self._config = config
        self._solver_config = solver_config
        self._rng = rng

    def subsample_atoms(self, atom_set: AtomSet, max_atoms: int) -> AtomSet:
        """Return at most `max_atoms` random atoms, or fewer if the readout would be too large."""
        max_atoms = min(max_atoms, self._config.max_weights // self._training_set.task.n_outputs)
        if atom_set.size <= max_atoms:
            return atom_set
        return atom_set.select_atoms(np.sort(self._rng.permutation(atom_set.size)[:max_atoms]))

    def fit_member(
        self,
        atom_set: AtomSet,
        design: DesignMatrix,
        readout_config: ReadoutConfig,
        inverse_penalty: Floats | float = 1.0,
    ) -> EnsembleMember:
        """Fit one readout per validation fold, and then the final readout on all rows."""
        training_set, config = self._training_set, self._config
        inverse_penalty, signs = monotonic.compute_solver_constraints(
            atom_set, design.dense_rule_count, training_set.monotonic_signs, inverse_penalty
        )

        def create_solver(sample_weight: Floats, inverse_penalty: Floats | float) -> ReadoutSolver:
            return ReadoutSolver(
                design,
                training_set.y,
                sample_weight,
                training_set.prior,
                alpha=readout_config.alpha * config.get_alpha_factor(training_set.mean_repeats),
                inverse_penalty=inverse_penalty,
                signs=signs,
                margin=readout_config.margin,
                config=self._solver_config,
            )

        epoch_count = self._solver_config.limit_epochs(readout_config.max_epochs, len(training_set))
        cv_epoch_count = round(epoch_count * config.cv_epoch_fraction.get_value(training_set.task))
        validation_rows, validation_scores = [], []
        squared_norms = np.full(atom_set.size, MIN_SQUARED_NORM)
        for is_held_out in self._validation_masks:
            cv_weight = np.where(is_held_out, 0.0, training_set.sample_weight)
            solver = create_solver(cv_weight, inverse_penalty)
            weights = solver.fit_readout(self._rng, cv_epoch_count).weights
            squared_norms += np.einsum("ak,ak->a", weights, weights)
            rows = np.flatnonzero(is_held_out)
            validation_rows.append(rows)
            validation_scores.append(solver.compute_scores(rows))

        # As in the adaptive lasso, an atom with large weights in the CV fits is penalized less.
        adaptive_inverse_penalty = inverse_penalty * squared_norms**readout_config.sparsity
        solver = create_solver(training_set.sample_weight, adaptive_inverse_penalty)
        return EnsembleMember(
            atom_set=atom_set,
            readout=solver.fit_readout(self._rng, epoch_count),
            moments=design.moments,
            validation_rows=np.concatenate(validation_rows),
            validation_scores=np.concatenate(validation_scores),
        )

"""The two published readouts: fewest misses, and an unregularized softmax layer."""

import numpy as np
from scipy.optimize import OptimizeResult, minimize
from scipy.sparse import csr_array

import aml_fast
from aml_learn.arrays import Bytes, Floats, Ints
from aml_learn.kernels import kernels
from aml_learn.tasks import Task
from aml_learn.training.config import SoftmaxConfig
from aml_learn.training.solver import Readout, list_misses

_DEFAULT_CONFIG = SoftmaxConfig()


def create_miss_count_readout(atoms: aml_fast.Atomization, task: Task) -> Readout:
    """Return the readout that scores each class by minus its number of misses."""
    class_count = task.n_classes
    indptr, constants = atoms.generators
    entry_atoms = np.repeat(np.arange(len(atoms)), np.diff(indptr))
    first_class_constant = atoms.signature.size - class_count
    is_class = constants >= first_class_constant
    weights = np.zeros((len(atoms), class_count))
    weights[entry_atoms[is_class], constants[is_class] - first_class_constant] = -1
    return Readout(weights, compute_miss_count_bias(task, len(atoms)))


def compute_miss_count_bias(task: Task, atom_count: int) -> Floats:
    """Return 0 for each class, except that one without rows, and so without misses, ranks last."""
    return np.where(task.stratum_counts > 0, 0.0, -atom_count - 1)


def fit_softmax_readout(
    atoms: aml_fast.Atomization,
    levels: Bytes,
    class_indices: Ints,
    task: Task,
    config: SoftmaxConfig = _DEFAULT_CONFIG,
) -> Readout:
    """Fit one softmax layer by L-BFGS, until the mean loss is tiny or stops falling.

    The layer's input for an atom is -1 if the row misses it, and otherwise 1.
    """
    row_count, atom_count, class_count = len(levels), len(atoms), task.n_classes
    misses, transposed_misses = _compute_miss_matrices(atoms, levels)
    targets = task.to_output_matrix(class_indices.astype(np.float64))

    def to_readout(parameters: Floats) -> Readout:
        # An input is 1 - 2 × missed, and the last row of the layer is its bias.
        layer = parameters.reshape(atom_count + 1, class_count)
        return Readout(weights=-2 * layer[:-1], bias=layer.sum(axis=0))

    def compute_mean_loss(parameters: Floats) -> tuple[float, Floats]:
        weights, bias = to_readout(parameters)
        scores = misses.multiply_dense(weights) + bias
        row_losses, score_gradient = task.compute_loss(scores, targets, axis=1)
        score_gradient /= row_count
        miss_gradient = -2 * transposed_misses.multiply_dense(score_gradient)
        gradient = np.vstack([miss_gradient, np.zeros(class_count)]) + score_gradient.sum(axis=0)
        return float(row_losses.mean()), gradient.ravel()

    losses: list[float] = []

    def stop_if_converged(intermediate_result: OptimizeResult) -> None:
        loss, window = intermediate_result.fun, config.n_iter_no_change
        has_stalled = len(losses) >= window and loss > config.max_loss_ratio * losses[-window]
        if loss < config.target_loss or has_stalled:
            raise StopIteration
        losses.append(loss)

    result = minimize(
        compute_mean_loss,
        np.zeros((atom_count + 1) * class_count),
        method="L-BFGS-B",
        jac=True,
        callback=stop_if_converged,
        options={"ftol": 0, "gtol": 0},
    )
    return to_readout(result.x)


def _compute_miss_matrices(
    atoms: aml_fast.Atomization, levels: Bytes
) -> tuple[kernels.SparseBinaryMatrix, kernels.SparseBinaryMatrix]:
    """Return the (n_rows, n_atoms) matrix of misses, and its transpose."""
    indptr, indices = list_misses(atoms, levels)
    entries = np.ones(len(indices), bool)
    by_atom = csr_array((entries, indices, indptr), shape=(len(levels), len(atoms))).tocsc()
    transposed = kernels.SparseBinaryMatrix(
        by_atom.indptr.astype(np.int64), by_atom.indices.astype(np.int32), len(levels)
    )
    return kernels.SparseBinaryMatrix(indptr, indices, len(atoms)), transposed

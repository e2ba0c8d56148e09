"""The readout: softmax or ridge regression on the values of the atoms' rules.

It minimizes the summed loss plus `alpha` / 2 × |W|², on values that are centered and scaled to a
mean squared row norm of 1. The solver is stochastic dual coordinate ascent (Shalev-Shwartz and
Zhang, 2013), which needs about as few epochs for 100,000 rows as for 100.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

import aml_fast
from aml_fast.packing import RaggedArray
from aml_learn.arrays import Bytes, Floats, Indices, Ints
from aml_learn.features import Embedding
from aml_learn.kernels import as_kernel_array, kernels
from aml_learn.preprocessing import EncodedTable
from aml_learn.tasks import TargetScale
from aml_learn.training.config import SolverConfig
from aml_learn.training.statistics import draw_seed

MISS_CHUNK_ROWS = 4096

_DEFAULT_CONFIG = SolverConfig()


class Readout(NamedTuple):
    """A linear map from rule values to scores."""

    weights: Floats
    """Shape (n_atoms, n_outputs)."""
    bias: Floats
    """Shape (n_outputs,)."""

    def to_target_units(self, target_scale: TargetScale) -> Readout:
        """Convert a readout of standardized scores to the units of the target."""
        return Readout(self.weights * target_scale.scale, target_scale.to_target_units(self.bias))


class RuleMoments(NamedTuple):
    """The mean and the variance of each rule over the rows."""

    means: Floats
    variances: Floats


@dataclass(frozen=True)
class DesignMatrix:
    """The value of each rule on each row: dense quantized columns, then sparse binary ones."""

    dense: Bytes
    """From `Embedding.compute_quantized_rule_values`, so its last columns may be padding."""
    dense_rule_count: int
    sparse: kernels.SparseBinaryMatrix

    @classmethod
    def from_dense(cls, dense: Bytes, rule_count: int) -> DesignMatrix:
        """Return the matrix whose rules are the first `rule_count` columns of `dense`."""
        indptr = np.zeros(len(dense) + 1, np.int64)
        return cls(dense, rule_count, kernels.SparseBinaryMatrix(indptr, np.zeros(0, np.int32), 0))

    @classmethod
    def from_sparse(cls, sparse: kernels.SparseBinaryMatrix) -> DesignMatrix:
        """Return the matrix whose rules are the columns of `sparse`."""
        return cls(np.zeros((sparse.row_count, 0), np.uint8), 0, sparse)

    @classmethod
    def from_rules(
        cls, embedding: Embedding, rules: RaggedArray, table: EncodedTable
    ) -> DesignMatrix:
        """Return the dense matrix of `rules` evaluated on `table`."""
        return cls.from_dense(embedding.compute_quantized_rule_values(rules, table), rules.size)

    def dequantize_dense(self, rule_indices: Indices) -> Floats:
        """Return the values from 0 to 1 of some dense rules, with shape (n_rows, n_indices)."""
        return self.dense.take(rule_indices, axis=1) / np.iinfo(np.uint8).max

    @cached_property
    def moments(self) -> RuleMoments:
        """The mean and the variance of each rule."""
        means, variances = kernels.compute_rule_moments(
            self.dense, self.dense_rule_count, self.sparse
        )
        return RuleMoments(means, variances)


class ReadoutSolver:
    """Fits a readout by ridge regression for one output, and by softmax regression for several.

    Parameters
    ----------
    design : DesignMatrix
    y, sample_weight : ndarray of shape (n_rows,)
        Encoded targets and their weights. Rows of weight 0 are held out.
    prior : ndarray of shape (n_outputs,)
        The scores toward which the bias is shrunk.
    alpha : float
        The L2 coefficient.
    inverse_penalty : float or ndarray of shape (n_rules,)
        The relative inverse of each rule's penalty. 0 fixes the rule's weights at zero.
    signs : ndarray of shape (n_dense_rules,) or None
        The sign that each dense rule's margin weight must have, or 0 for either.
    margin : float
        If positive, classes are fitted by ridge regression, toward scores in which a row's own
        class exceeds the others by this much.
    config : SolverConfig
    """

    def __init__(
        self,
        design: DesignMatrix,
        y: Floats,
        sample_weight: Floats,
        prior: Floats,
        *,
        alpha: float,
        inverse_penalty: Floats | float = 1.0,
        signs: Floats | None = None,
        margin: float = 0.0,
        config: SolverConfig = _DEFAULT_CONFIG,
    ) -> None:
        means, variances = design.moments
        inverse_penalties = np.full(len(means), inverse_penalty, np.float64)
        mean_squared_norm = float((inverse_penalties * variances).sum()) or 1.0
        self._config = config
        self._training_row_count = int(np.count_nonzero(sample_weight))
        self._ascent = kernels.DualCoordinateAscent(
            dense=design.dense,
            dense_rule_count=design.dense_rule_count,
            sparse=design.sparse,
            rule_means=means,
            inverse_penalties=inverse_penalties / (alpha * mean_squared_norm),
            signs=signs,
            y=as_kernel_array(y),
            sample_weight=as_kernel_array(sample_weight),
            prior=as_kernel_array(prior),
            bias_inverse_penalty=config.bias_inverse_penalty / alpha,
            margin=margin,
        )

    def fit_readout(self, rng: np.random.Generator, max_epochs: int | None = None) -> Readout:
        """Run until convergence or for `max_epochs` (default: the config's), and return it."""
        config = self._config
        epoch_count = config.default_epochs if max_epochs is None else max_epochs
        epoch_count = config.limit_epochs(epoch_count, self._training_row_count)
        self._ascent.run_epochs(draw_seed(rng), config.tolerance, epoch_count)
        return Readout(*self._ascent.compute_weights_and_bias())

    def compute_scores(self, rows: Indices) -> Floats:
        """Return the current scores of `rows`, held out or not, as (len(rows), n_outputs)."""
        return self._ascent.compute_scores(rows)


def list_misses(atoms: aml_fast.Atomization, levels: Bytes) -> tuple[NDArray[np.int64], Ints]:
    """Return the CSR `indptr` and `indices` of the atoms that each row of `levels` misses."""
    counts, indices = [], []
    for chunk in np.split(levels, range(MISS_CHUNK_ROWS, len(levels), MISS_CHUNK_ROWS)):
        missed_bits = atoms.find_missed_bits(aml_fast.Levels(chunk))
        chunk_counts, chunk_indices = kernels.list_missed_atoms(missed_bits, len(chunk))
        counts.append(chunk_counts)
        indices.append(chunk_indices)
    return _to_indptr(np.concatenate(counts)), np.concatenate(indices)


def compute_miss_matrix(atoms: aml_fast.Atomization, levels: Bytes) -> kernels.SparseBinaryMatrix:
    """Return the (n_rows, n_atoms) matrix that is 1 where a row of `levels` misses an atom."""
    indptr, indices = list_misses(atoms, levels)
    return kernels.SparseBinaryMatrix(indptr, indices, len(atoms))


def to_miss_matrix(
    missed_bits: NDArray[np.uint64], row_count: int, atom_count: int
) -> kernels.SparseBinaryMatrix:
    """Convert the bitsets of `find_missed_bits` to a (row_count, atom_count) matrix."""
    counts, indices = kernels.list_missed_atoms(missed_bits, row_count)
    return kernels.SparseBinaryMatrix(_to_indptr(counts), indices, atom_count)


def _to_indptr(row_lengths: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return the CSR row pointers for rows of these lengths."""
    return np.cumulative_sum(row_lengths, include_initial=True)

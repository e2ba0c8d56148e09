"""The logistic readout as an estimator, for the atoms and terms of a user's own theory."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

import aml_fast
import aml_ref
from aml_fast.atomization import as_atomization
from aml_learn.arrays import Floats
from aml_learn.kernels import kernels
from aml_learn.training import create_task
from aml_learn.training.solver import DesignMatrix, ReadoutSolver, to_miss_matrix
from aml_ref.validation import check_collection, check_seed


class AtomReadout(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Classify terms by a logistic regression on the atoms that they miss.

    Parameters
    ----------
    atoms : Atomization
        The atoms, from either engine.
    strength : float, default=0.05
        The L2 regularization strength. A larger value gives smaller weights.
    random_state : int, default=0
        The solver's seed.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted class labels.
    weights_ : ndarray of shape (n_atoms, n_classes)
        What missing each atom adds to each class's score.
    bias_ : ndarray of shape (n_classes,)
        The scores of a term that misses no atom.

    Examples
    --------
    >>> atoms = aml_ref.Atomization(["rain", "sun", "wind"], [["rain"], ["sun"]])
    >>> readout = AtomReadout(atoms).fit([["rain"], ["sun"]], ["wet", "dry"])
    >>> readout.predict([["rain", "wind"]]).tolist(), readout.weights_.shape
    (['wet'], (2, 2))
    """

    def __init__(
        self, atoms: aml_ref.Atomization, *, strength: float = 0.05, random_state: int = 0
    ) -> None:
        self.atoms = atoms
        self.strength = strength
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Fit the weights to labeled terms.

        Parameters
        ----------
        X : list of terms, of length n_terms, or Levels
            Terms over the signature of `atoms`, with constants given by name or by index.
        y : array-like of shape (n_terms,)
            Their labels, of two or more classes.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        if not 0 < self.strength < np.inf:
            raise ValueError(f"strength must be above 0, not {self.strength!r}")
        misses = self._compute_misses(X)
        task, encoded_y = create_task(y, misses.row_count, is_regression=False)
        if task.n_classes < 2:
            raise ValueError("a readout needs two classes or more, but y has one")
        rng = np.random.default_rng(check_seed(self.random_state))
        sample_weight = np.ones(len(encoded_y))
        prior = task.compute_prior(encoded_y, sample_weight)
        solver = ReadoutSolver(
            DesignMatrix.from_sparse(misses), encoded_y, sample_weight, prior, alpha=self.strength
        )
        readout = solver.fit_readout(rng)
        self.classes_, self.weights_, self.bias_ = task.classes, readout.weights, readout.bias
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """Predict a class label for each term.

        Parameters
        ----------
        X : list of terms, of length n_terms, or Levels
            Terms over the signature of `atoms`.

        Returns
        -------
        y_pred : ndarray of shape (n_terms,)
            The most probable class of each term.
        """
        class_indices = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[class_indices])

    def predict_proba(self, X: Any) -> Floats:
        """Predict each term's class probabilities.

        Parameters
        ----------
        X : list of terms, of length n_terms, or Levels
            Terms over the signature of `atoms`.

        Returns
        -------
        probabilities : ndarray of shape (n_terms, n_classes)
            In the order of `classes_`.
        """
        check_is_fitted(self)
        scores = self._compute_misses(X).multiply_dense(self.weights_) + self.bias_
        return np.asarray(softmax(scores, axis=1))

    def _compute_misses(self, X: Any) -> kernels.SparseBinaryMatrix:
        """Return a matrix of shape (n_terms, n_atoms) that is 1 where a term misses an atom."""
        atoms = as_atomization(self.atoms)
        terms = X if isinstance(X, aml_fast.Levels) else check_collection("the terms", X)
        term_count = len(terms.matrix if isinstance(terms, aml_fast.Levels) else terms)
        if not term_count or not len(atoms):
            raise ValueError(
                "a readout needs at least one term and one atom, "
                f"but X has {term_count} and atoms has {len(atoms)}"
            )
        return to_miss_matrix(atoms.find_missed_bits(terms), term_count, len(atoms))

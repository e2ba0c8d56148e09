"""The atoms as features for other models."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn import get_config
from sklearn.base import TransformerMixin

from aml_learn.estimators.classification_base import ClassificationEstimator

CHUNK_ROWS = 256
QUANTIZED_ONE = np.float32(255)
"""The quantized value of a rule that holds fully."""


class AtomTransformer(TransformerMixin, ClassificationEstimator):  # type: ignore[misc]
    """Transform each row into one feature per atom: 1 if the row misses the atom, and else 0.

    Near a smooth threshold, the feature lies between 0 and 1. `fit` needs class labels, and learns
    the same atoms as `AMLClassifier`.

    Parameters
    ----------
    preset, n_levels, readout, engine, embedding, class_weight, pos_label, threshold
        As for `AMLClassifier`.
    column_types, max_conditions, monotonic_cst, knowledge, random_state, n_jobs, verbose
        As for `AMLClassifier`.

    Attributes
    ----------
    atoms_ : aml_fast.Atomization
        The atoms, one per output feature.
    classes_, n_features_in_, feature_names_in_, columns_, left_out_, image_shape_
        As for `AMLClassifier`.

    Examples
    --------
    >>> transformer = AtomTransformer().fit([[0], [1]], ["low", "high"])
    >>> np.unique(transformer.transform([[0], [1]]).toarray()).tolist()
    [0.0, 1.0]
    """

    def transform(self, X: Any) -> Any:
        """Compute the value of each atom's rule on each row.

        For a row that the classifier would impute, it is the mean over the same imputed copies.

        Parameters
        ----------
        X : {array-like, sparse matrix, dataframe} of shape (n_rows, n_columns), or images
            The rows to transform.

        Returns
        -------
        features : scipy.sparse.csr_array of shape (n_rows, n_atoms)
            Values from 0 to 1, as float32. After `set_output`, they are a dense data frame.
        """
        model, data = self._get_model(), self._encode_input(X)
        chunks = []
        for start in range(0, len(data), CHUNK_ROWS):
            rows = data[start : start + CHUNK_ROWS]
            chunks.append(_dequantize_to_csr(model.compute_rule_values(rows), len(model.atoms)))
        features = sparse.vstack(chunks, format="csr")
        return features if self._get_output_container() == "default" else features.toarray()

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Return the names of the output features.

        Parameters
        ----------
        input_features : array-like of str, default=None
            Not used. Present for consistency with scikit-learn.

        Returns
        -------
        feature_names : ndarray of str objects, of shape (n_atoms,)
            "atom0", "atom1" and so on. The index is the `number` of the atom's rule.
        """
        atom_count = len(self._get_model().atoms)
        return np.array([f"atom{index}" for index in range(atom_count)], object)

    def _get_output_container(self) -> str:
        """Return what `set_output` or scikit-learn's global config chose, such as "pandas"."""
        own_config = getattr(self, "_sklearn_output_config", {})
        return str(own_config.get("transform", get_config()["transform_output"]))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def _dequantize_to_csr(quantized_values: NDArray[np.uint8], atom_count: int) -> Any:
    """Return `quantized_values` / 255 as a CSR array, without the zero columns past `atom_count`.

    SciPy's own conversion from a dense array takes twice as long.
    """
    row_count, padded_width = quantized_values.shape
    flat_indices = np.flatnonzero(quantized_values != 0)
    indptr = flat_indices.searchsorted(np.arange(row_count + 1) * padded_width).astype(np.int32)
    indices = np.tile(np.arange(padded_width, dtype=np.int32), row_count).take(flat_indices)
    values = quantized_values.take(flat_indices) / QUANTIZED_ONE
    return sparse.csr_array((values, indices, indptr), shape=(row_count, atom_count))

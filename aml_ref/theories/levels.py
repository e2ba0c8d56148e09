"""Many terms at once, as a matrix of levels.

A term needs at most one constant of a chain, so it is one small integer for each chain: level v
is the chain's v-th constant, and level 0 is none. Column j of the matrix belongs to chain j.

>>> signature = Signature(5, chains=[[0, 1, 2], [3, 4]])
>>> [sorted(term) for term in Levels([[3, 1], [0, 2]]).to_terms(signature)]
[[2, 3], [4]]
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from aml_ref.algebra import Term
from aml_ref.theories.signature import Constants, Signature
from aml_ref.validation import check_array, check_collection, check_integer


@dataclass(frozen=True)
class Levels:
    """Terms given as rows of levels, wherever many terms are expected.

    Parameters
    ----------
    matrix : array-like of int, shape (n_terms, n_chains)
        Nested lists, a NumPy array or any other buffer. Columns for the last chains may be omitted.
    """

    matrix: Any

    def to_terms(self, signature: Signature) -> list[Term]:
        """Return the term of each row. A row of zeros gives the empty set, which no atom is below.

        >>> Levels([[0, 0]]).to_terms(Signature(2))
        [frozenset()]
        """
        return [
            Term(signature.chains[column][level - 1] for column, level in enumerate(row) if level)
            for row in check_level_matrix(self.matrix, signature.lengths)
        ]


def check_terms(signature: Signature, terms: Iterable[Constants] | Levels) -> list[Term]:
    """Validate `terms`, which are collections of constants or `Levels`, and return them as terms.

    >>> check_terms(Signature(2), [[1]]) == check_terms(Signature(2), Levels([[0, 1]]))
    True
    """
    if isinstance(terms, Levels):
        return terms.to_terms(signature)
    return [signature.term(term) for term in check_collection("the terms", terms)]


def check_level_matrix(matrix: Any, lengths: Sequence[int]) -> list[list[int]]:
    """Validate `matrix` against the chain `lengths`, and return its rows as lists of ints.

    >>> check_level_matrix([[True, 3]], lengths=[2, 2])
    Traceback (most recent call last):
    ValueError: the level in row 0, column 1 must be between 0 and 2, not 3
    """
    rows = [check_collection("each row of levels", row) for row in check_array("levels", matrix)]
    for row_index, row in enumerate(rows):
        if len(row) != len(rows[0]):
            raise ValueError(f"row {row_index} has {len(row)} levels, but row 0 has {len(rows[0])}")
        rows[row_index] = check_level_row(row_index, row, lengths)
    return rows


def check_level_row(row_index: int, row: Sequence[Any], lengths: Sequence[int]) -> list[int]:
    """Validate one `row` of levels, and return it as ints. True and False count as 1 and 0.

    >>> check_level_row(0, [True, 2], lengths=[2, 2])
    [1, 2]
    """
    if len(row) > len(lengths):
        raise ValueError(f"rows have {len(row)} levels, but there are {len(lengths)} chains")
    levels = [int(level) if isinstance(level, bool) else level for level in row]
    return [
        check_integer(f"the level in row {row_index}, column {j}", level, maximum=lengths[j])
        for j, level in enumerate(levels)
    ]

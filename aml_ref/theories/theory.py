"""A theory states a task: duples that must hold, and duples that must not.

>>> theory = Theory(3, positive=[({0}, {1}), ({1}, {2})], negative=[({2}, {0})])
>>> sorted(theory.closure({2})), theory.conflicts()
([0, 1, 2], [])
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Self

from aml_ref.algebra import Duple, Term
from aml_ref.closure import closure, contradicted
from aml_ref.explanation import Explainer, Explanation
from aml_ref.theories.signature import Constants, Pair, Signature, as_signature
from aml_ref.theories.theory_file import format_theory, parse_theory
from aml_ref.validation import check_collection


class Theory:
    """Positive and negative duples over a signature.

    A duple is a (left, right) pair of terms, and a term is any collection of constants, by index
    or by name.

    Parameters
    ----------
    constants : int, sequence of str, or Signature
        The number of unnamed constants, the name of each, or a complete signature.
    positive : iterable of duples, optional
        The duples that must hold.
    negative : iterable of duples, optional
        The duples that must not hold.
    soft : iterable of duples, optional
        Negative duples that are skipped, instead of raising an error, if they cannot hold.
    chains : iterable of sequences of constants, optional
        Disjoint chains, each from the bottom up.

    Attributes
    ----------
    signature : Signature
        The constants and chains.
    positive, negative, soft : sequence of Duple
        The duples in the given order, without duplicates.

    Examples
    --------
    >>> Theory(["a", "b", "c"], positive=[({"a"}, {"b"}), ([0], [1])], chains=[["b", "c"]])
    <Theory of 3 constants: 1 positive, 0 negative and 0 soft duples>
    """

    def __init__(
        self,
        constants: int | Iterable[str] | Signature,
        positive: Iterable[Pair] = (),
        negative: Iterable[Pair] = (),
        *,
        soft: Iterable[Pair] = (),
        chains: Iterable[Constants] = (),
    ) -> None:
        self.signature = as_signature(constants, chains)
        self.positive: Sequence[Duple] = self._check_duples("positive", positive)
        self.negative: Sequence[Duple] = self._check_duples("negative", negative)
        hard = set(self.negative)
        self.soft: Sequence[Duple] = tuple(
            duple for duple in self._check_duples("soft", soft) if duple not in hard
        )

    def __repr__(self) -> str:
        return (
            f"<Theory of {self.signature.size} constants: {len(self.positive)} positive, "
            f"{len(self.negative)} negative and {len(self.soft)} soft duples>"
        )

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read a theory from a JSON file.

        Parameters
        ----------
        path : str or path-like
            A file in the format that `save` writes. Invalid content raises `ValueError`.

        Returns
        -------
        Theory
            The theory in the file.
        """
        try:
            return cls(**parse_theory(Path(path).read_bytes()))
        except (TypeError, ValueError) as error:
            raise ValueError(f"cannot read a theory from {str(path)!r}: {error}") from None

    def save(self, path: str | PathLike[str]) -> None:
        """Write the theory to a JSON file.

        Parameters
        ----------
        path : str or path-like
            The file to create or overwrite.

        Examples
        --------
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as directory:
        ...     Theory(2, positive=[({0}, {1})]).save(f"{directory}/theory.json")
        ...     Theory.load(f"{directory}/theory.json")
        <Theory of 2 constants: 1 positive, 0 negative and 0 soft duples>
        """
        content = format_theory(self.signature, self.positive, self.negative, self.soft)
        Path(path).write_text(content + "\n", encoding="utf-8")

    def extended(
        self,
        positive: Iterable[Pair] = (),
        negative: Iterable[Pair] = (),
        *,
        soft: Iterable[Pair] = (),
    ) -> Self:
        """Return a new theory with more duples.

        Parameters
        ----------
        positive, negative, soft : iterable of duples, optional
            The duples to append to each list.

        Returns
        -------
        Theory
            A theory over the same signature. This one is unchanged.

        Examples
        --------
        >>> Theory(3, positive=[({0}, {1})]).extended(soft=[({0}, {2})])
        <Theory of 3 constants: 1 positive, 0 negative and 1 soft duples>
        """
        added = Theory(self.signature, positive, negative, soft=soft)
        return type(self)(
            self.signature,
            [*self.positive, *added.positive],
            [*self.negative, *added.negative],
            soft=[*self.soft, *added.soft],
        )

    def closure(self, term: Constants) -> frozenset[int]:
        """Find the constants that the positive duples and the chains force below a term.

        Parameters
        ----------
        term : iterable of int or str
            The constants of the term.

        Returns
        -------
        frozenset of int
            The smallest closed set that contains `term`.

        Examples
        --------
        >>> sorted(Theory(3, positive=[({0}, {1})]).closure({1}))
        [0, 1]
        """
        return closure(self.signature, self.positive, self.signature.term(term))

    def conflicts(self) -> list[Duple]:
        """Find the hard negative duples that the positives contradict.

        Returns
        -------
        list of Duple
            Empty exactly when the theory is consistent.

        Examples
        --------
        >>> Theory(2, negative=[({0}, {0, 1})]).conflicts()
        [Duple(left=frozenset({0}), right=frozenset({0, 1}))]
        """
        return contradicted(self.signature, self.positive, self.negative)

    def explain(self, left: Constants, right: Constants) -> Explanation:
        """Prove that `left` ≤ `right` follows from the positives, or refute it.

        Parameters
        ----------
        left, right : iterable of int or str
            The constants of the two terms.

        Returns
        -------
        Explanation
            A minimal proof, or a minimal counter-example.

        Examples
        --------
        >>> print(Theory(3, positive=[({0}, {1}), ({1}, {2})]).explain({0}, {2}))
        {0} ≤ {2} follows from:
          {1} ≤ {2}
          {0} ≤ {1}
        """
        return Explainer(self.signature, self.positive).explain(
            self.signature.check_duple((left, right))
        )

    def rivals(self, positive: Sequence[int]) -> Sequence[int]:
        """Find the negatives that have the same right term as some positives.

        In classification, these are the wrong labels of the same examples.

        Parameters
        ----------
        positive : sequence of int
            Indices into `self.positive`.

        Returns
        -------
        sequence of int
            Indices into `self.negative`, for each of `positive` in turn.

        Examples
        --------
        >>> Theory(4, [({0}, {3})], [({1}, {2}), ({1}, {3})]).rivals([0])
        [1]
        """
        right_terms = (self.positive[index].right for index in positive)
        return [index for right in right_terms for index in self._negatives_by_right[right]]

    @cached_property
    def _negatives_by_right(self) -> dict[Term, list[int]]:
        """For each right term, the indices of the negatives that have it."""
        indices = defaultdict(list)
        for index, duple in enumerate(self.negative):
            indices[duple.right].append(index)
        return indices

    def _check_duples(self, name: str, pairs: Iterable[Pair]) -> tuple[Duple, ...]:
        """Validate the argument `name`, and return its `pairs` as duples without duplicates."""
        duples = []
        for index, pair in enumerate(check_collection(f"the {name} duples", pairs)):
            try:
                duples.append(self.signature.check_duple(pair))
            except (TypeError, ValueError) as error:
                error.args = (f"{name} duple {index}: {error}",)
                raise
        return tuple(dict.fromkeys(duples))

"""Classification as a theory (Mendez et al., arXiv:2605.22155).

Each class k gets a constant ℓₖ. An example with term t and class k states ℓₖ ≤ t, and ℓⱼ ≰ t for
every other class j. An atom {ℓₖ, a, b} then reads "every example of class k has a or b", and an
example with neither *misses* it, which is evidence against k.

Here one value from 0 to 3 is encoded on two opposite chains, "at least 1, 2, 3" and "at most
2, 1, 0". The classes are "small" and "large".

>>> from aml_ref import sparse_crossing
>>> task = embed([[0, 3], [1, 2], [3, 0]], labels=[0, 0, 1], lengths=[3, 3])
>>> model = sparse_crossing(task.theory).union
>>> fewest_misses(model, task.classes, Levels([[0, 3], [3, 0]]))
[0, 1]
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

from aml_ref.algebra import Duple, Term
from aml_ref.closure import contradicted
from aml_ref.theories.atomization import Atomization, miss_counts
from aml_ref.theories.levels import Levels, check_level_matrix
from aml_ref.theories.signature import Constants, Signature
from aml_ref.theories.theory import Theory
from aml_ref.validation.calls import check_classes, check_task, check_task_shape


class Task(NamedTuple):
    """A consistent theory of labeled rows, with counts of what was omitted to make it so.

    Attributes
    ----------
    theory : Theory
        The duples of the rows.
    classes : list of Term, length n_classes
        The term {ℓₖ} of each class.
    empty_rows : int
        Rows with no constant. They give no duple.
    inner_rows : int
        Rows with missing values that lie strictly inside a row of another class. They give no
        positive.
    dropped_negatives : int
        Negatives that cannot hold, such as those of equal rows with different labels.
    """

    theory: Theory
    classes: list[Term]
    empty_rows: int
    inner_rows: int
    dropped_negatives: int


def embed(levels: Any, labels: Any, lengths: Iterable[int], classes: int | None = None) -> Task:
    """State labeled rows of levels as a theory.

    The chains' constants come first, column by column, and then one constant for each class.

    Parameters
    ----------
    levels : array-like of int, shape (n_rows, n_chains)
        Level v is the v-th constant of the column's chain, and level 0 is none.
    labels : array-like of int, shape (n_rows,)
        The class index of each row.
    lengths : array-like of int, shape (n_chains,)
        The number of constants on each column's chain.
    classes : int, optional
        The number of classes. By default, the largest label plus one.

    Returns
    -------
    Task
        A consistent theory, the class terms, and counts of the omitted rows and negatives.

    Examples
    --------
    >>> task = embed([[1, 1], [1, 1], [1, 0], [0, 0]], labels=[0, 1, 0, 0], lengths=[1, 1])
    >>> task.empty_rows, task.inner_rows, task.dropped_negatives
    (1, 1, 2)
    """
    labels, lengths, class_count = check_task(labels, lengths, classes)
    signature, class_terms = task_signature(lengths, class_count)
    rows = check_level_matrix(levels, lengths)
    check_task_shape(len(rows), len(rows[0]) if rows else 0, labels, lengths)
    terms = Levels(rows).to_terms(signature)
    examples = [(term, label) for term, label in zip(terms, labels, strict=True) if term]
    down_sets = {term: signature.compute_down_set(term) for term, _ in examples}

    # The positive of an inner row would put its label below every row that contains it.
    def is_inner_row(term: Term, label: int) -> bool:
        return any(
            other_label != label and down_sets[term] < down_sets[other_term]
            for other_term, other_label in examples
        )

    positive = [
        Duple(class_terms[label], term) for term, label in examples if not is_inner_row(term, label)
    ]
    negative = [
        Duple(class_terms[other_label], term)
        for term, label in examples
        for other_label in range(class_count)
        if other_label != label
    ]
    dropped = set(contradicted(signature, positive, negative))
    return Task(
        theory=Theory(signature, positive, [duple for duple in negative if duple not in dropped]),
        classes=class_terms,
        empty_rows=len(rows) - len(examples),
        inner_rows=len(examples) - len(positive),
        dropped_negatives=len(dropped),
    )


def task_signature(lengths: tuple[int, ...], class_count: int) -> tuple[Signature, list[Term]]:
    """Return a signature of chains of these `lengths` and then the classes, and each class term.

    >>> signature, class_terms = task_signature(lengths=(2,), class_count=2)
    >>> signature.chains, class_terms
    (((0, 1), (2,), (3,)), [frozenset({2}), frozenset({3})])
    """
    signature = Signature.from_chain_lengths([*lengths, *[1] * class_count])
    return signature, [Term({constant}) for constant in range(sum(lengths), signature.size)]


def fewest_misses(
    atomization: Atomization, classes: Iterable[Constants], terms: Iterable[Constants] | Levels
) -> list[int]:
    """Predict for each term the class whose duple (class, term) has the fewest misses.

    Parameters
    ----------
    atomization : Atomization
        The model.
    classes : iterable of terms, length n_classes
        The term of each class, such as `Task.classes`.
    terms : iterable of terms or Levels, length n_terms
        The examples to classify.

    Returns
    -------
    list of int, length n_terms
        Indices into `classes`. A tie gives the lowest index.

    Examples
    --------
    >>> fewest_misses(Atomization(4, [{0, 2}, {1, 3}]), classes=[{2}, {3}], terms=[{1}, {0, 1}])
    [1, 0]
    """
    classes = check_classes(classes)
    return [counts.index(min(counts)) for counts in miss_counts(atomization, classes, terms)]

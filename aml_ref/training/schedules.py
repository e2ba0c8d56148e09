"""Batch schedules: which of a theory's duples go into batch 0, 1, 2, ...

A schedule returns the indices of the selected positives and negatives. Its random choices come
from `sample(total, count, work, index)`, which returns `count` distinct integers below `total`.

>>> theory = Theory(7, [({0}, {c}) for c in range(1, 7)], [({c}, {0}) for c in range(1, 4)])
>>> def take_first(total, count, work, index):
...     return list(range(count))
>>> paper_schedule(theory, 0, take_first), paper_schedule(theory, 333, take_first)
(([0, 1], [0]), ([0, 1, 2, 3], [0, 1]))
"""

from collections.abc import Callable, Sequence

from aml_ref.draws import Work
from aml_ref.theories.theory import Theory
from aml_ref.validation import check_array

Sampler = Callable[[int, int, Work, int], Sequence[int]]
Batch = tuple[Sequence[int], Sequence[int]]
Schedule = Callable[[Theory, int, Sampler], Batch]

PAPER_FIRST_FULL_BATCH = 666

TUTORIAL_INITIAL_SIZE = 500
TUTORIAL_SIZE_INCREMENT = 99
TUTORIAL_MAX_POSITIVES = 100_000
TUTORIAL_MAX_NEGATIVES = 337_500


def every_duple(theory: Theory, batch: int, sample: Sampler) -> Batch:
    """Select the whole theory for every batch.

    Parameters
    ----------
    theory : Theory
        The duples to select from.
    batch : int
        The index of the batch. It is unused.
    sample : callable
        The trainer's sampler. It is unused.

    Returns
    -------
    positive, negative : sequence of int
        Indices into `theory.positive` and `theory.negative`.

    Examples
    --------
    >>> every_duple(Theory(2, [({0}, {1})]), 0, None)
    (range(0, 1), range(0, 0))
    """
    return range(len(theory.positive)), range(len(theory.negative))


def paper_schedule(theory: Theory, batch: int, sample: Sampler) -> Batch:
    """Select a random third of the duples, growing linearly to all at batch 666.

    The paper (arXiv:2605.22155) runs it for at most 1,000 batches, with `patience=40`.

    Parameters
    ----------
    theory : Theory
        The duples to select from.
    batch : int
        The index of the batch.
    sample : callable
        The trainer's sampler, `sample(total, count, work, index)`.

    Returns
    -------
    positive, negative : sequence of int
        Indices into `theory.positive` and `theory.negative`.

    Examples
    --------
    >>> theory = Theory(4, [({0}, {c}) for c in range(1, 4)])
    >>> [paper_schedule(theory, b, lambda total, count, *key: count)[0] for b in (0, 665, 666)]
    [1, 2, 3]
    """
    # The fraction is 1/3 + 2/3 × progress, in integers so that it rounds exactly.
    numerator = PAPER_FIRST_FULL_BATCH + 2 * min(batch, PAPER_FIRST_FULL_BATCH)
    denominator = 3 * PAPER_FIRST_FULL_BATCH

    def sample_fraction(total: int, work: Work) -> Sequence[int]:
        return sample(total, total * numerator // denominator, work, batch)

    return (
        sample_fraction(len(theory.positive), Work.SAMPLE_POSITIVES),
        sample_fraction(len(theory.negative), Work.SAMPLE_NEGATIVES),
    )


def tutorial_schedule(theory: Theory, batch: int, sample: Sampler) -> Batch:
    """Select the next 500 + 99 × `batch` examples of shuffled epochs, as the MNIST tutorial does.

    An example is a positive and the negatives with the same right term. A batch has at most
    100,000 positives and 337,500 negatives.

    Parameters
    ----------
    theory : Theory
        The duples to select from.
    batch : int
        The index of the batch.
    sample : callable
        The trainer's sampler, `sample(total, count, work, index)`.

    Returns
    -------
    positive, negative : sequence of int
        Indices into `theory.positive` and `theory.negative`.

    Examples
    --------
    >>> theory = Theory(1001, [({0}, {c}) for c in range(1, 1001)])
    >>> positive, _ = tutorial_schedule(theory, 1, lambda total, count, *key: range(count))
    >>> len(positive), positive[0], positive[-1]
    (599, 500, 98)
    """
    total = len(theory.positive)
    batch_sizes = [
        min(TUTORIAL_INITIAL_SIZE + TUTORIAL_SIZE_INCREMENT * index, TUTORIAL_MAX_POSITIVES)
        for index in range(batch + 1)
    ]
    start, stop = sum(batch_sizes[:-1]), sum(batch_sizes)
    positive: list[int] = []
    while total and start < stop:
        epoch, offset = divmod(start, total)
        indices = sample(total, min(offset + stop - start, total), Work.PASS, epoch)[offset:]
        positive += check_array("a sample", indices)
        start += len(indices)
    return positive, theory.rivals(positive)[:TUTORIAL_MAX_NEGATIVES]

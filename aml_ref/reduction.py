"""Reduction: keep only as many indicators, or atoms, as the negative duples need.

Both reductions repeat one step, `select`.

>>> theory = Theory(4, negative=[({0}, {1})])
>>> union = Atomization(4, [{0}, {0, 2}, {0, 3}, {1}])
>>> len(reduce_union(union, theory))
1
"""

from collections.abc import Callable, Sequence

from aml_ref.algebra import Duple, discriminates, respects
from aml_ref.draws import Stream, Work
from aml_ref.dual import Dual, witnesses
from aml_ref.theories.atomization import Atomization
from aml_ref.theories.theory import Theory
from aml_ref.validation.calls import check_reduction

MAX_SUBSETS = 1000


def select(
    candidates: Sequence[frozenset[int]],
    negative: Sequence[Duple],
    serves: Callable[[frozenset[int], Duple], bool],
    stream: Stream,
) -> list[frozenset[int]]:
    """Return a random part of `candidates` that serves every negative that they all serve.

    The negatives are visited in random order, and one that no kept candidate serves keeps one.

    >>> negative = [Duple(frozenset({0}), frozenset({1}))]
    >>> select([frozenset({0}), frozenset({1})], negative, witnesses, Stream(0, Work.DUAL, 0))
    [frozenset({1})]
    """
    kept: set[frozenset[int]] = set()
    for duple in stream.shuffle_items(negative):
        if any(serves(candidate, duple) for candidate in kept):
            continue
        if servers := [candidate for candidate in candidates if serves(candidate, duple)]:
            kept.add(stream.choose_item(servers))
    return [candidate for candidate in candidates if candidate in kept]


def reduce_indicators(dual: Dual, negative: Sequence[Duple], stream: Stream) -> Dual:
    """Return what is left of `dual` once selecting witnesses for `negative` drops no more.

    >>> dual = [frozenset({1}), frozenset({1, 2})]
    >>> negative = [Duple(frozenset({0}), frozenset({1}))]
    >>> len(reduce_indicators(dual, negative, Stream(0, Work.DUAL, 0)))
    1
    """
    while len(selected := select(dual, negative, witnesses, stream)) < len(dual):
        dual = selected
    return dual


def reduce_union(
    union: Atomization, theory: Theory, *, share: float = 0.1, seed: int = 0
) -> Atomization:
    """Pool independent selections until they hold `share` of `union` (arXiv:2605.22155).

    Parameters
    ----------
    union : Atomization
        The atoms to select from.
    theory : Theory
        Each selection discriminates every hard negative of it that `union` does.
    share : float, default=0.1
        The fraction of `union` at which to stop. Only atoms that discriminate a negative can be
        drawn, and some of those very rarely, so pooling also stops when it has them all, or after
        1,000 selections.
    seed : int, default=0
        Determines every random choice.

    Returns
    -------
    Atomization
        The union of the selections.

    Examples
    --------
    >>> list(reduce_union(Atomization(2, [{0}, {1}]), Theory(2, negative=[({0}, {1})]), share=1))
    [frozenset({0})]
    """
    share, seed = check_reduction(union, theory, share, seed)
    discriminating = [atom for atom in union if not respects(atom, theory.negative)]
    pool: set[frozenset[int]] = set()
    for subset_index in range(MAX_SUBSETS):
        stream = Stream(seed, Work.REDUCE, subset_index)
        pool.update(select(discriminating, theory.negative, discriminates, stream))
        if len(pool) >= min(share * len(union), len(discriminating)):
            break
    return Atomization(union.signature, pool)

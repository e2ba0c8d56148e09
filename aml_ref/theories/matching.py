"""Matching the constants of two signatures: by name, or by index if neither has names.

>>> match_constants(Signature(["a", "b"]), Signature(["b", "a"]))
[1, 0]
>>> merged = merge_signatures(Signature(["a", "b"]), Signature(["c", "a"]))
>>> merged.signature.names, merged.second_indices
(('a', 'b', 'c'), [2, 0])
"""

import graphlib
import itertools
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from aml_ref.theories.signature import Signature


class MergedSignature(NamedTuple):
    """The constants of two signatures together. Those of the first keep their indices."""

    signature: Signature
    """The first signature, extended by the second's other constants and its chains among those."""
    second_indices: Sequence[int]
    """For each constant of the second signature, its index in `signature`."""
    successors: dict[int, set[int]]
    """For each chained constant, the next on its chain in either signature. Higher keys are first.

    Two chains may cross or branch, which the disjoint chains of `signature` cannot express.
    """


def match_constants(own: Signature, other: Signature) -> Sequence[int]:
    """Return the index in `own` of each constant of `other`. They must have the same constants.

    >>> match_constants(Signature(["a", "b"]), Signature(["a", "c"]))
    Traceback (most recent call last):
    ValueError: only one of the models has the constant 'b'; restrict both to their shared constants
    """
    _check_both_or_neither_named(own, other)
    if own.names is None or other.names is None:
        if own.size != other.size:
            raise ValueError(f"the models have {own.size} and {other.size} unnamed constants")
        return range(own.size)
    if unshared_names := set(own.names) ^ set(other.names):
        raise ValueError(
            f"only one of the models has the constant {min(unshared_names)!r}; "
            "restrict both to their shared constants"
        )
    own_index = {name: index for index, name in enumerate(own.names)}
    return [own_index[name] for name in other.names]


def merge_signatures(first: Signature, second: Signature) -> MergedSignature:
    """Return the union of the constants of two signatures, and the order that their chains imply.

    >>> first, second = (Signature(["a", "b"], chains=[chain]) for chain in ([0, 1], [1, 0]))
    >>> merge_signatures(first, second)
    Traceback (most recent call last):
    ValueError: the chains of first and second contradict each other: they order {a, b} in a cycle
    """
    _check_both_or_neither_named(first, second)
    if first == second:
        signature, second_indices = first, list(range(second.size))
    elif first.names is None or second.names is None:
        raise ValueError(
            "first and second have no names to match constants by, and their signatures differ: "
            f"{first.size} and {second.size} constants, "
            f"on {len(first.lengths)} and {len(second.lengths)} chains"
        )
    else:
        all_names = dict.fromkeys(first.names + second.names)
        merged_index = {name: index for index, name in enumerate(all_names)}
        second_indices = [merged_index[name] for name in second.names]
        new_chains = (
            [second_indices[c] for c in chain if second_indices[c] >= first.size]
            for chain in second.chains
        )
        signature = Signature(list(all_names), [*first.chains, *filter(None, new_chains)])

    successors: dict[int, set[int]] = defaultdict(set)
    second_chains = ([second_indices[c] for c in chain] for chain in second.chains)
    for chain in itertools.chain(first.chains, second_chains):
        for lower, upper in itertools.pairwise(chain):
            successors[lower].add(upper)
    try:
        descending = list(graphlib.TopologicalSorter(successors).static_order())
    except graphlib.CycleError as error:
        _, cycle = error.args
        raise ValueError(
            "the chains of first and second contradict each other: "
            f"they order {signature.show(set(cycle))} in a cycle"
        ) from None
    return MergedSignature(signature, second_indices, {c: successors[c] for c in descending})


def _check_both_or_neither_named(first: Signature, second: Signature) -> None:
    """Raise `ValueError` if exactly one of two signatures has names."""
    if (first.names is None) != (second.names is None):
        raise ValueError("constants cannot be matched: only one of the models has names for them")

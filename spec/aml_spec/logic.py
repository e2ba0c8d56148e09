"""The operations that the specification is written in. Each has two interpretations.

On frozensets they compute a value. On the symbolic sets of `proofs.symbols` they build a formula
for Z3. Sets combine with `|`, `&` and `-`, and Booleans with `&`, `|` and `logical_not`.

>>> model = frozenset({frozenset({0, 1}), frozenset({2})})
>>> for_all(model, lambda atom: has_intersection(atom, frozenset({0}))).values
(frozenset({2}),)
"""

import functools
from collections import defaultdict
from collections.abc import Callable
from typing import Any, Self, cast

Set = Any
"""A frozenset, or a symbolic set."""
Boolean = Any
"""A bool, a `Counterexample`, or a Z3 formula."""
Predicate = Callable[[Any], Boolean]


class Counterexample(int):
    """A false Boolean that carries the `values` of the variables that make it false."""

    values: tuple[Any, ...]

    def __new__(cls, *values: Any) -> Self:
        """Return an integer 0 with `values` attached."""
        counterexample = super().__new__(cls, 0)
        counterexample.values = values
        return counterexample


def _dispatch_symbolic[F: Callable[..., Any]](compute: F) -> F:
    """Wrap `compute` so that a symbolic first argument's method of the same name replaces it."""

    @functools.wraps(compute)
    def apply_operation(first: Any, *rest: Any) -> Any:
        if isinstance(first, frozenset):
            return compute(first, *rest)
        return getattr(first, compute.__name__)(*rest)

    return cast(F, apply_operation)


def logical_not(value: Boolean) -> Boolean:
    """Return the negation of `value`."""
    return not value if isinstance(value, int) else ~value


@_dispatch_symbolic
def for_all(members: Set, predicate: Predicate) -> Boolean:
    """Return whether every member satisfies `predicate`. One that fails is the counterexample."""
    for member in members:
        if not (result := predicate(member)):
            return Counterexample(member, *getattr(result, "values", ()))
    return True


@_dispatch_symbolic
def for_some(members: Set, predicate: Predicate) -> Boolean:
    """Return whether at least one member satisfies `predicate`."""
    return any(map(predicate, members))


@_dispatch_symbolic
def has_member(members: Set, member: Any) -> Boolean:
    """Return whether `member` is in `members`."""
    return member in members


@_dispatch_symbolic
def is_empty(members: Set) -> Boolean:
    """Return whether the set is empty. Any member is the counterexample."""
    return not members or Counterexample(next(iter(members)))


def is_nonempty(members: Set) -> Boolean:
    """Return whether the set has a member."""
    return logical_not(is_empty(members))


@_dispatch_symbolic
def has_intersection(first: Set, second: Set) -> Boolean:
    """Return whether two sets share a member."""
    return not first.isdisjoint(second)


@_dispatch_symbolic
def is_subset(first: Set, second: Set) -> Boolean:
    """Return whether `first` ⊆ `second`. A member outside `second` is the counterexample."""
    return first <= second or Counterexample(next(iter(first - second)))


def is_equal(first: Set, second: Set) -> Boolean:
    """Return whether two sets have the same members. A member of only one is the counterexample."""
    return is_empty((first - second) | (second - first))


@_dispatch_symbolic
def filter_set(members: Set, predicate: Predicate) -> Set:
    """Return the members that satisfy `predicate`."""
    return frozenset(filter(predicate, members))


# These two are the most frequent cases of `filter_set`, without a Python call for each set.
@_dispatch_symbolic
def select_disjoint(sets: Set, members: Set) -> Set:
    """Return the sets that are disjoint from `members`."""
    return frozenset(filter(members.isdisjoint, sets))


@_dispatch_symbolic
def select_subsets(sets: Set, superset: Set) -> Set:
    """Return the sets that are subsets of `superset`."""
    return frozenset(filter(superset.issuperset, sets))


@_dispatch_symbolic
def map_set(members: Set, function: Callable[[Any], Set]) -> Set:
    """Return the image of `members` under `function`, which returns a set of constants."""
    return frozenset(map(function, members))


@_dispatch_symbolic
def union_all(sets: Set) -> Set:
    """Return the union of some sets of constants."""
    return frozenset().union(*sets)


def make_singleton(member: Any) -> Set:
    """Return the set of one constant, one set of constants, or one duple."""
    return member.make_singleton() if hasattr(member, "make_singleton") else frozenset([member])


def is_greedy_cover(
    sets: Set, get_items: Callable[[Set], Set], *, per_constant: bool = False
) -> Boolean:
    """Return whether `sets` has an order in which each covers something that no earlier one does.

    A set covers the members of `get_items(set)`. With `per_constant`, it covers each pair of such
    an item and one of its own constants. The order exists exactly when every non-empty subfamily
    has a set that covers something alone, and that is the symbolic form.

    >>> a, b, both = frozenset({0}), frozenset({1}), frozenset({0, 1})
    >>> bool(is_greedy_cover(frozenset({a, both}), frozenset))
    True
    >>> bool(is_greedy_cover(frozenset({a, b, both}), frozenset))
    False
    """
    if not isinstance(sets, frozenset):
        return sets.is_greedy_cover(get_items, per_constant=per_constant)

    item_bits: dict[Any, int] = {}
    item_masks = {
        member: sum(item_bits.setdefault(item, 1 << len(item_bits)) for item in get_items(member))
        for member in sets
    }
    keys = {member: member if per_constant else [None] for member in sets}
    # A set that covers something alone can come last. Remove those until none is left.
    while item_masks:
        covered: dict[int | None, int] = defaultdict(int)
        shared: dict[int | None, int] = defaultdict(int)
        for member, mask in item_masks.items():
            for key in keys[member]:
                shared[key] |= covered[key] & mask
                covered[key] |= mask
        remaining = {
            member: mask
            for member, mask in item_masks.items()
            if not any(mask & ~shared[key] for key in keys[member])
        }
        if len(remaining) == len(item_masks):
            return Counterexample(max(remaining, key=len))
        item_masks = remaining
    return True

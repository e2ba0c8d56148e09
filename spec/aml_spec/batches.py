"""Invariant 22: a batch holds the duples that its caller requested."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

from aml_spec.concrete import Atom, Duple
from aml_spec.logic import is_subset
from aml_spec.violation import Clauses, register_check


class TrainerState(Protocol):
    """The attributes that the checks read from a trainer's `state`."""

    @property
    def master(self) -> Sequence[Atom]:
        """The master's atoms."""

    @property
    def union(self) -> Sequence[Atom]:
        """The union's atoms, oldest first."""

    @property
    def tested(self) -> int:
        """The number of union atoms that are older than the last batch."""

    @property
    def stored(self) -> Sequence[Duple]:
        """The positives that join the next batch."""

    @property
    def skip(self) -> int:
        """The counter f: one union atom in f + 1 gives a pinning term."""


class BatchRequest(NamedTuple):
    """The inputs of one batch, as its caller knows them. The last three are options."""

    positive: Sequence[Duple]
    negative: Sequence[Duple]
    soft: Sequence[Duple]
    state: TrainerState
    store_positives: bool
    reduce_indicators: bool
    closure_share: float


@register_check(22)
def batch_contents(name: str, expected: Iterable[Duple], actual: Iterable[Duple]) -> Clauses:
    """Check that the `actual` duples are the `expected` ones. `name` says which kind they are."""
    expected, actual = frozenset(expected), frozenset(actual)
    yield is_subset(expected, actual), f"the {name} {{}} is missing"
    yield is_subset(actual, expected), f"the {name} {{}} is unexpected"

"""Invariants 12 to 15: finished models."""

import itertools
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Protocol

from aml_spec.concrete import Atom, Chains, ClosureSystem, Duple, DupleSet
from aml_spec.definitions import State, find_discriminated, respects
from aml_spec.logic import Set, for_all, is_empty, is_equal, is_nonempty, is_subset, logical_not
from aml_spec.violation import Clauses, format_value, register_check


class Signature(Protocol):
    """The attribute that the checks read from an engine's signature."""

    @property
    def chains(self) -> Chains:
        """The chains, which list every constant once."""


class Theory(Protocol):
    """The attributes that the checks read from a theory of either engine, or of a port."""

    @property
    def signature(self) -> Signature:
        """The constants and their chains."""

    @property
    def positive(self) -> Sequence[Duple]:
        """The duples that must hold."""

    @property
    def negative(self) -> Sequence[Duple]:
        """The duples that must not hold."""

    @property
    def soft(self) -> Sequence[Duple]:
        """The duples that must not hold unless the positives imply them."""


def verify(model: Iterable[Iterable[int]], theory: Theory) -> None:
    """Raise `Violation` unless `model` is a model of `theory`.

    Parameters
    ----------
    model : iterable of iterables of int
        The atoms, each as the indices of its constants.
    theory : Theory
        A theory of either engine. Its chains and positives must hold in `model`. Its negatives
        must not, nor any soft negative that the positives do not imply.
    """
    closure_system = ClosureSystem(theory.signature.chains, theory.positive)
    check_model(model, closure_system, theory.negative, theory.soft)


def check_model(
    model: Iterable[Iterable[int]],
    closure_system: ClosureSystem,
    negative: Iterable[Duple],
    soft: Iterable[Duple] = (),
) -> None:
    """Do the work of `verify`, with the chains and the positives given as a `closure_system`."""
    atoms, state, soft = frozenset(map(Atom, model)), closure_system.make_state(), DupleSet(soft)
    atoms_fit_freest(state, atoms)
    missed_soft = closure_system.select_satisfiable(soft - find_discriminated(soft, atoms))
    required = DupleSet(itertools.chain(negative, missed_soft))
    # Invariant 13 has shown that the positives hold.
    satisfaction(state._replace(positive=frozenset(), negative=required), atoms)


@register_check(12)
def satisfaction(state: State, atoms: Set) -> Clauses:
    """Check that every positive holds in `atoms`, and that no negative does."""
    yield is_empty(find_discriminated(state.positive, atoms)), "the positive {} does not hold"
    discriminated = find_discriminated(state.negative, atoms)
    yield is_subset(state.negative, discriminated), "no atom discriminates the negative {}"


@register_check(13)
def well_formed(state: State, atoms: Set) -> Clauses:
    """Check that each atom is a non-empty set of constants that respects the chains."""
    signature = state.signature
    are_sets = for_all(atoms, lambda atom: is_nonempty(atom) & is_subset(atom, signature.constants))
    yield are_sets, "{} is not a non-empty set of constants"
    respect_chains = for_all(atoms, lambda atom: is_subset(signature.close_upward(atom), atom))
    yield respect_chains, "atom {} lacks {}, later on a chain"


@register_check(13)
def atoms_fit_freest(state: State, atoms: Set) -> Clauses:
    """Check that each atom respects the chains and the positives, as the freest model's do."""
    yield from well_formed(state, atoms)
    respect_positives = for_all(atoms, lambda atom: respects(atom, state.positive))
    yield respect_positives, "atom {} discriminates the positive {}"


@register_check(14)
def additivity(first: Set, second: Set, union: Set) -> Clauses:
    """Check that `union` holds exactly the atoms of `first` and of `second`."""
    yield is_subset(first | second, union), "the union lacks atom {}"
    yield is_subset(union, first | second), "the union has an extra atom {}"


@register_check(14)
def distinct(atoms: Sequence[Atom]) -> Clauses:
    """Check that no atom is listed twice."""
    for atom, count in Counter(atoms).items():
        if count > 1:
            yield f"atom {format_value(atom)} is repeated"


@register_check(14)
def unchanged(expected: Set, actual: Set) -> Clauses:
    """Check that an engine's `actual` atoms are the `expected` result of its recorded steps."""
    yield is_equal(expected, actual), "atom {} was added or removed outside any step"


@register_check(15)
def useful(state: State, atoms: Set) -> Clauses:
    """Check that each atom discriminates a negative."""
    are_useful = for_all(atoms, lambda atom: logical_not(respects(atom, state.negative)))
    yield are_useful, "atom {} discriminates no negative"


@register_check(15)
def reduced_union(state: State, reduced: Set) -> Clauses:
    """Check that `reduced` has only useful atoms of the union, and loses no negative."""
    yield is_subset(reduced, state.union), "atom {} is not in the union"
    yield from useful(state, reduced)
    before = find_discriminated(state.negative, state.union)
    after = find_discriminated(state.negative, reduced)
    yield is_subset(before, after), "the negative {} is no longer discriminated"

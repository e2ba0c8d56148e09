"""Fuzzes any function from a theory to atoms, and reports a shrunk counterexample."""

import functools
import operator
import random
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from aml_spec import algebra
from aml_spec.concrete import ClosureSystem, Duple, Term
from aml_spec.models import check_model
from aml_spec.violation import INVARIANT_NUMBERS, Violation

Duples = tuple[Duple, ...]
Train = Callable[[int, list[Duple], list[Duple]], Iterable[Iterable[int]]]


class EngineViolation(Violation):
    """The theory on which `check_engine` found that an engine gives no model.

    If the engine raised an exception, that is the `__cause__`.

    Parameters
    ----------
    number, name, witness
        As in `Violation`. An exception from the engine counts against invariant 3.
    constant_count : int
        The theory's number of constants.
    positive, negative : list of (frozenset, frozenset)
        The theory's duples.
    """

    def __init__(
        self,
        number: int,
        name: str,
        witness: str,
        constant_count: int,
        positive: list[Duple],
        negative: list[Duple],
    ) -> None:
        super().__init__(number, name, witness)
        self.constant_count, self.positive, self.negative = constant_count, positive, negative
        self.args += (constant_count, positive, negative)

    def __str__(self) -> str:
        positive, negative = (
            [(set(left), set(right)) for left, right in duples]
            for duples in (self.positive, self.negative)
        )
        call = f"train({self.constant_count}, positive={positive}, negative={negative})"
        return f"{super().__str__()}\ncounterexample: {call}"


class _Theory(NamedTuple):
    """A hashable theory with no chains and no soft negatives."""

    constant_count: int
    positive: Duples
    negative: Duples

    def make_closure_system(self) -> ClosureSystem:
        """Return the closure system of the positives."""
        return ClosureSystem([[constant] for constant in range(self.constant_count)], self.positive)

    def is_consistent(self) -> bool:
        """Return whether the positives imply no negative."""
        satisfiable = self.make_closure_system().select_satisfiable(self.negative)
        return len(satisfiable) == len(self.negative)


def check_engine(
    train: Train, *, max_examples: int = 200, max_constants: int = 9, seed: int = 0
) -> None:
    """Check that `train` returns a model of each of many random consistent theories.

    It needs Hypothesis. Any model passes: the atoms need not be those of `aml_ref`.

    Parameters
    ----------
    train : callable
        Called as `train(constant_count, positive, negative)`. The duples come as lists of
        (left, right) pairs of frozensets of constants from `range(constant_count)`. It returns
        an iterable of atoms, each an iterable of constants. It need not be deterministic.
    max_examples : int
        The number of theories to try.
    max_constants : int
        The largest `constant_count`.
    seed : int
        The seed of the theories.

    Raises
    ------
    EngineViolation
        If `train` raises an exception or returns atoms that are no model. The error has a theory
        on which that happens, from which no duple and no constant can be removed.

    Examples
    --------
    >>> check_engine(lambda constant_count, positive, negative: [])
    Traceback (most recent call last):
    aml_spec.engine_check.EngineViolation: invariant 12 (satisfaction) fails:
    no atom discriminates the negative (...)
    counterexample: train(2, positive=[], negative=[({...}, {...})])
    """
    # Imported here, so that `import aml_spec` needs only the standard library.
    import hypothesis

    from aml_spec import strategies

    if not callable(train):
        raise TypeError(f"train must be callable, not {train!r}")
    for name, count in [("max_examples", max_examples), ("max_constants", max_constants)]:
        if not isinstance(count, int) or count < 1:
            raise ValueError(f"{name} must be a positive integer, not {count!r}")

    # One call for each theory, because Hypothesis rejects a failure that does not repeat.
    @functools.cache
    def find_violation(theory: _Theory) -> Violation | None:
        return _run_engine(train, theory)

    def is_failing(theory: _Theory) -> bool:
        return theory.is_consistent() and find_violation(theory) is not None

    # Hypothesis shrinks the draws, several of which make a whole group of duples. Shrinking the
    # theory itself gives a smaller one, in fewer calls.
    settings = hypothesis.settings(
        max_examples=max_examples, database=None, deadline=None, phases=[hypothesis.Phase.generate]
    )
    theories = strategies.theories(max_constants, max_chains=0).map(_convert_theory)
    try:
        theory = hypothesis.find(
            theories, is_failing, settings=settings, random=random.Random(seed)
        )
    except hypothesis.errors.NoSuchExample:
        return
    while smaller := next(filter(is_failing, _generate_smaller_theories(theory)), None):
        theory = smaller

    violation = find_violation(theory)
    assert violation is not None
    raise EngineViolation(
        violation.number,
        violation.name,
        violation.witness,
        theory.constant_count,
        list(theory.positive),
        list(theory.negative),
    ) from violation.__cause__


def _convert_theory(arguments: dict[str, Any]) -> _Theory:
    """Return the hard duples of a theory from `strategies.theories`, each once."""
    positive, negative = (dict.fromkeys(arguments[key]) for key in ("positive", "negative"))
    return _Theory(arguments["constants"], tuple(positive), tuple(negative))


def _run_engine(train: Train, theory: _Theory) -> Violation | None:
    """Return the violation that `train` commits on a consistent `theory`, or None."""
    try:
        result = train(theory.constant_count, list(theory.positive), list(theory.negative))
        atoms = [frozenset(map(operator.index, atom)) for atom in result]
    except Exception as error:
        witness = f"the theory is consistent, but train gave no atoms: {error!r}"
        rejection = Violation(INVARIANT_NUMBERS[algebra.consistency], "consistency", witness)
        rejection.__cause__ = error
        return rejection
    try:
        check_model(atoms, theory.make_closure_system(), theory.negative)
    except Violation as violation:
        return violation
    return None


def _generate_smaller_theories(theory: _Theory) -> Iterator[_Theory]:
    """Yield `theory` without one constant, without one duple, or with one term shortened."""
    constant_count, positive, negative = theory
    for constant in range(constant_count if constant_count > 1 else 0):
        yield _Theory(
            constant_count - 1,
            _remove_constant(positive, constant),
            _remove_constant(negative, constant),
        )
    for duples in _generate_smaller_duples(positive):
        yield theory._replace(positive=duples)
    for duples in _generate_smaller_duples(negative):
        yield theory._replace(negative=duples)


def _remove_constant(duples: Duples, removed: int) -> Duples:
    """Return `duples` renumbered without constant `removed`, less any that get an empty term."""

    def renumber_term(term: Term) -> Term:
        return Term(index - 1 if index > removed else index for index in term - {removed})

    renumbered = ((renumber_term(left), renumber_term(right)) for left, right in duples)
    return tuple(dict.fromkeys(filter(all, renumbered)))


def _generate_smaller_duples(duples: Duples) -> Iterator[Duples]:
    """Yield `duples` with one of them removed, and then with one constant of a term removed."""
    for index in range(len(duples)):
        yield duples[:index] + duples[index + 1 :]
    for index, (left, right) in enumerate(duples):
        shortened = [(left - {constant}, right) for constant in left]
        shortened += [(left, right - {constant}) for constant in right]
        for duple in filter(all, shortened):
            yield (*duples[:index], duple, *duples[index + 1 :])

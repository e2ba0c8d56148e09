"""How a check is declared, and how it reports its invariant's number and a counterexample."""

import functools
from collections.abc import Callable, Iterator, Set
from typing import Any, NamedTuple

from aml_spec.logic import Boolean

Clauses = Iterator[tuple[Boolean, str] | str]
"""Conditions, each with the message to report if it is false. A message alone is a failure."""

INVARIANT_NUMBERS: dict[Callable[..., Any], int] = {}
"""The number of the invariant that each registered check belongs to."""

MAX_PRINTED_CONSTANTS = 8


class Violation(AssertionError):
    """An invariant of the specification does not hold.

    Parameters
    ----------
    number : int
        The invariant's number in `spec/README.md`.
    name : str
        The name of the check that failed.
    witness : str
        A description of the counterexample.
    """

    def __init__(self, number: int, name: str, witness: str) -> None:
        self.number, self.name, self.witness = number, name, witness
        super().__init__(number, name, witness)

    def __str__(self) -> str:
        return f"invariant {self.number} ({self.name}) fails: {self.witness}"


class Claim(NamedTuple):
    """A condition, and the message that describes its failure."""

    condition: Boolean
    message: str


def register_check[**P](number: int) -> Callable[[Callable[P, Clauses]], Callable[P, list[Claim]]]:
    """Return a decorator that turns a generator of clauses into a check of invariant `number`.

    On frozensets, the check raises `Violation` at the first false clause, and the counterexample's
    values fill the `{}` of the message. On symbolic sets, it returns the clauses as claims.
    """

    def make_check(generate_clauses: Callable[P, Clauses]) -> Callable[P, list[Claim]]:
        name = generate_clauses.__name__.replace("_", " ")

        @functools.wraps(generate_clauses)
        def check(*args: P.args, **kwargs: P.kwargs) -> list[Claim]:
            claims = []
            for clause in generate_clauses(*args, **kwargs):
                if isinstance(clause, str):
                    raise Violation(number, name, clause)
                condition, message = clause
                if not isinstance(condition, int):
                    claims.append(Claim(condition, message))
                elif not condition:
                    values = map(format_value, getattr(condition, "values", ()))
                    raise Violation(number, name, message.format(*values))
            return claims

        INVARIANT_NUMBERS[check] = number
        return check

    return make_check


def format_value(value: int | Set[int] | tuple[Set[int], ...]) -> str:
    """Return a constant, a set or a duple as text, with large sets truncated.

    >>> format_value(({0}, set(range(1, 99))))
    '({0}, {1, 2, 3, 4, 5, 6, 7, 8, and 90 more})'
    """
    if isinstance(value, tuple):
        return "(" + ", ".join(map(format_value, value)) + ")"
    if not isinstance(value, Set):
        return str(value)
    parts = [str(constant) for constant in sorted(value)[:MAX_PRINTED_CONSTANTS]]
    if len(value) > MAX_PRINTED_CONSTANTS:
        parts.append(f"and {len(value) - MAX_PRINTED_CONSTANTS} more")
    return "{" + ", ".join(parts) + "}"

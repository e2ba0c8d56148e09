"""Validation of generic arguments. `name` is how the error message refers to the argument.

The algebra starts in `algebra.py`; nothing here is needed to read it.

>>> check_integer("batches", 2.5)
Traceback (most recent call last):
TypeError: batches must be an integer, not 2.5
"""

import operator
import reprlib
from collections.abc import Buffer, Iterable
from numbers import Real
from typing import Any

INT32_MAX = 2**31 - 1


def check_integer(name: str, value: Any, minimum: int = 0, maximum: int = INT32_MAX) -> int:
    """Return `value` as an int between `minimum` and `maximum`.

    >>> check_integer("batches", -1)
    Traceback (most recent call last):
    ValueError: batches must be between 0 and 2147483647, not -1
    """
    try:
        if isinstance(value, bool):
            raise TypeError
        integer = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {reprlib.repr(value)}") from None
    if not minimum <= integer <= maximum:
        raise ValueError(f"{name} must be between {minimum} and {maximum}, not {integer}")
    return integer


def check_integers(
    name: str, values: list[Any], minimum: int = 0, maximum: int = INT32_MAX
) -> list[int]:
    """Return each of `values` as an int between `minimum` and `maximum`.

    >>> check_integers("a label", [0, 2], maximum=1)
    Traceback (most recent call last):
    ValueError: a label must be between 0 and 1, not 2
    """
    if set(map(type, values)) == {int} and minimum <= min(values) and max(values) <= maximum:
        return values
    return [check_integer(name, value, minimum, maximum) for value in values]


def check_real(name: str, value: Any, minimum: float, maximum: float) -> float:
    """Return `value` as a float between `minimum` and `maximum`.

    >>> check_real("share", 1, 0, 1)
    1.0
    """
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {reprlib.repr(value)}")
    if not minimum <= float(value) <= maximum:
        raise ValueError(f"{name} must be between {minimum} and {maximum}, not {value}")
    return float(value)


def check_seed(seed: Any) -> int:
    """Return `seed` as an unsigned 64-bit integer.

    >>> check_seed(2**63)
    9223372036854775808
    """
    return check_integer("seed", seed, maximum=2**64 - 1)


def check_collection(name: str, value: Any) -> list[Any]:
    """Return the items of `value`. A string is rejected, since its items would be characters.

    >>> check_collection("a term", "wet")
    Traceback (most recent call last):
    TypeError: a term must be a collection such as a list or a set, not 'wet'
    """
    if isinstance(value, str) or not isinstance(value, Iterable):
        raise TypeError(
            f"{name} must be a collection such as a list or a set, not {reprlib.repr(value)}"
        )
    return list(value)


def check_sequence(name: str, value: Any) -> list[Any]:
    """Return the items of `value`. A set is rejected, since their order matters.

    >>> check_sequence("a chain", {"low", "high"})
    Traceback (most recent call last):
    TypeError: a chain must be in a list, not the set {'high', 'low'}: a set has no order
    """
    if isinstance(value, set | frozenset):
        raise TypeError(
            f"{name} must be in a list, not the set {reprlib.repr(value)}: a set has no order"
        )
    return check_collection(name, value)


def check_array(name: str, value: Any) -> list[Any]:
    """Return the items of an array, a buffer or a collection as Python objects.

    >>> check_array("labels", bytes([1, 0]))
    [1, 0]
    """
    if not hasattr(value, "tolist") and isinstance(value, Buffer):
        value = memoryview(value)
    return check_collection(name, value.tolist() if hasattr(value, "tolist") else value)


def check_callable(name: str, value: object) -> None:
    """Raise `TypeError` unless `value` is callable.

    >>> check_callable("schedule", "paper")
    Traceback (most recent call last):
    TypeError: schedule must be a function, not 'paper'
    """
    if not callable(value):
        raise TypeError(f"{name} must be a function, not {reprlib.repr(value)}")


def check_instance(name: str, value: object, expected_type: type) -> None:
    """Raise `TypeError` unless `value` is an instance of `expected_type`.

    >>> check_instance("flag", 1, bool)
    Traceback (most recent call last):
    TypeError: flag must be of type bool, not int
    """
    if not isinstance(value, expected_type):
        raise TypeError(
            f"{name} must be of type {expected_type.__name__}, not {type(value).__name__}"
        )

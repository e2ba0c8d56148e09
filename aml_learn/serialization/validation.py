"""Type checks of a file's header records and arrays.

A record is a `TypedDict`, so its keys are literals that mypy checks on writing and pydantic on
reading.

>>> from typing import TypedDict
>>> class Record(TypedDict):
...     sizes: Items[Count]
>>> validate_record(Record, {"sizes": [1, "2"]})
Traceback (most recent call last):
ValueError: the header's sizes.1 is '2': Input should be a valid integer
"""

import functools
import reprlib
from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray
from pydantic import FailFast, Field, TypeAdapter, ValidationError

from aml_learn.arrays import Floats

Arrays = dict[str, NDArray[Any]]
Shape = tuple[int | None, ...]
"""The expected shape of an array, where None allows any length."""

MAX_MAGNITUDE = 1e200
"""Floats below this can be summed without overflow."""

type Items[T] = Annotated[list[T], FailFast()]
"""A list whose validation stops at the first error, so that errors cannot fill the memory."""
Count = Annotated[int, Field(ge=0, lt=2**63)]

_get_adapter: Callable[[Any], TypeAdapter[Any]] = functools.cache(TypeAdapter)


def validate_record[T](record_type: type[T], value: object) -> T:
    """Return `value` as a `record_type`, or raise ValueError that names the first invalid key."""
    try:
        record: T = _get_adapter(record_type).validate_python(value, strict=True)
    except ValidationError as error:
        details = error.errors(include_url=False)[0]
        location = ".".join(map(str, details["loc"])) or "value"
        if details["type"] == "missing":
            raise ValueError(f"the header lacks {location}") from error
        actual = reprlib.repr(details["input"])
        raise ValueError(f"the header's {location} is {actual}: {details['msg']}") from error
    return record


def get_array(arrays: Arrays, name: str, dtype: DTypeLike, shape: Shape) -> NDArray[Any]:
    """Return `arrays[name]`, or raise ValueError unless it has `dtype` and `shape`."""
    array = arrays[name]
    if array.dtype != dtype:
        raise ValueError(f"the array {name} has dtype {array.dtype}, not {np.dtype(dtype)}")
    has_shape = array.ndim == len(shape) and all(
        expected in (None, actual) for expected, actual in zip(shape, array.shape, strict=True)
    )
    if not has_shape:
        expected_shape = str(shape).replace("None", "any")
        raise ValueError(f"the array {name} has shape {array.shape}, not {expected_shape}")
    return array


def get_finite_array(
    arrays: Arrays, name: str, shape: Shape, dtype: DTypeLike = np.float64
) -> Floats:
    """Return `get_array`'s result as float64, or raise ValueError if a value could overflow."""
    array = get_array(arrays, name, dtype, shape).astype(np.float64)
    if not (np.abs(array) < MAX_MAGNITUDE).all():
        raise ValueError(f"the array {name} has a value that is not finite or over {MAX_MAGNITUDE}")
    return array


def get_bounds(arrays: Arrays, name: str, shape: Shape) -> Floats:
    """Return lower and upper bounds, (2, *shape), where an infinite one leaves its end open."""
    lower, upper = bounds = get_array(arrays, name, np.float64, (2, *shape))
    if not np.all((lower <= upper) & (lower < MAX_MAGNITUDE) & (upper > -MAX_MAGNITUDE)):
        raise ValueError(f"the array {name} has a NaN, or bounds with no finite value between them")
    return bounds

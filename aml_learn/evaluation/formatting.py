"""Metrics and their confidence intervals as text."""

import math

from aml_learn.evaluation.jackknife import Estimate

MAX_FIXED_POINT_DECIMALS = 9


def choose_format(typical_value: float, digits: int) -> str:
    """Return the format specification that gives `typical_value` this many significant `digits`.

    >>> [format(value, choose_format(value, 3)) for value in (0.012345, 12345.6, 1e-20)]
    ['0.0123', '12,346', '1.00e-20']
    """
    decimals = digits - 1 - math.floor(math.log10(typical_value or 1))
    if abs(decimals) <= MAX_FIXED_POINT_DECIMALS:
        return f"z,.{max(decimals, 0)}f"
    return f"z.{digits - 1}e"


def format_value(value: float, number_format: str) -> str:
    """Return `value` in `number_format`, or "undefined" for NaN."""
    return "undefined" if math.isnan(value) else format(value, number_format)


def format_interval(estimate: Estimate, number_format: str) -> str:
    """Return the interval of `estimate`, such as "0.71 to 0.78", or "" if it has none."""
    if not estimate.has_interval:
        return ""
    return f"{estimate.low:{number_format}} to {estimate.high:{number_format}}"

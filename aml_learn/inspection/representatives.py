"""The finitely many values of each feature on which a proof about a short model must look.

A rule needs one value for each interval between thresholds. A linear term is monotonic, so its
extremes lie at the ends of each interval, which are added. A date determines its month, weekday and
hour, so it gets a value for each way in which the comparisons of those can turn out.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from aml_learn.arrays import Floats
from aml_learn.constraints import RuleConstraint
from aml_learn.constraints.regions import RegionSpace
from aml_learn.constraints.resolution import NameResolver
from aml_learn.features.projections import MAX_FINITE_MAGNITUDE
from aml_learn.model import Model
from aml_learn.preprocessing import Column
from aml_learn.preprocessing.calendar import DAY, MAX_CALENDAR_TIME, compute_calendar_values
from aml_learn.preprocessing.parsers.times import HOUR

PREFERRED_DISTANCES = (0.0, 10.0, 1e3, 1e6)
"""Counterexamples are sought within each of these distances of a linear term's training range."""
MAX_ENCODED_TIME = float(np.nextafter(2.0**63, 0))
CALENDAR_WINDOW = 400 * DAY
"""Any time span this long has every combination of month, weekday and hour."""


class Representatives(NamedTuple):
    """Encoded values by feature, with NaN for a missing value."""

    round_values: dict[int, Floats]
    """Those of `values` that make a readable counterexample."""
    values: dict[int, Floats]
    date_features: dict[int, int]
    """The date of each calendar feature. Their `values` correspond by position."""


def choose_representatives(
    model: Model, resolver: NameResolver, claim: RuleConstraint
) -> Representatives:
    """Return values that cover every way in which the model and `claim` can treat a row."""
    schema, conditions, rules = (
        resolver.schema,
        model.embedding.conditions,
        [*model.constraints.rules, claim],
    )
    pairs = list(zip(conditions.feature.tolist(), conditions.value.tolist(), strict=True))
    pairs += [(test.feature, test.value) for rule in rules for test in rule.comparisons]
    line_features = model.linear_terms.features.tolist()

    date_features, fields = {}, {}
    compared_by_date = defaultdict[int, dict[str, Floats]](dict)
    for feature, field in enumerate(schema.numeric_fields):
        compared = [value for tested, value in pairs if tested == feature]
        if field and compared:
            date = schema.numeric_indices.index(schema.numeric_indices[feature])
            date_features[feature], fields[feature] = date, field
            compared_by_date[date][field] = np.unique(compared)
    for date in compared_by_date:
        # Without a threshold of its own, a date still needs a value around which to look.
        pairs.append((date, 0.0))
        if date in line_features:
            pairs += [(date, -MAX_CALENDAR_TIME), (date, MAX_CALENDAR_TIME)]

    space = RegionSpace(resolver, rules, [*pairs, *_list_line_values(model)])
    round_values = dict(space.representative_values)
    for date, compared_values in compared_by_date.items():
        round_values[date] = _add_calendar_dates(round_values[date], compared_values)
    values = round_values | {
        feature: _add_interval_ends(round_values[feature], resolver.get_column(feature))
        for feature in line_features
    }
    for feature, date in date_features.items():
        values[feature] = compute_calendar_values(fields[feature], values[date])
    return Representatives(round_values, values, date_features)


def _list_line_values(model: Model) -> Iterator[tuple[int, float]]:
    """Yield (feature, value) pairs: each linear term's center, and the ends of wider ranges."""
    terms, ranges = model.linear_terms, model.feature_ranges
    yield from zip(terms.features.tolist(), terms.centers.tolist(), strict=True)
    if ranges is not None:
        for feature, distance in itertools.product(terms.features.tolist(), PREFERRED_DISTANCES):
            for value in ranges.widen_range(feature, distance):
                if abs(value) < MAX_ENCODED_TIME:
                    yield feature, value


def _add_interval_ends(values: Floats, column: Column) -> Floats:
    """Return `values` with the values of `column` next to each, and its two most extreme values."""
    lower, upper = np.nextafter(values, -np.inf), np.nextafter(values, np.inf)
    limit = MAX_FINITE_MAGNITUDE
    if column.is_integer_valued:
        lower, upper, limit = np.floor(lower), np.ceil(upper), MAX_ENCODED_TIME
    return np.unique(np.concatenate([values, lower, upper, [-limit, limit]]))


def _add_calendar_dates(dates: Floats, compared_values: Mapping[str, Floats]) -> Floats:
    """Return `dates`, with more dates between and around them, ascending with NaN last.

    `compared_values` has the sorted values with which each calendar field is compared. For each
    interval and each result of those comparisons, the dates at which that result first starts and
    last ends are added.
    """
    step = HOUR if "hour" in compared_values else DAY
    observed = dates[~np.isnan(dates)]
    # The time just after a threshold can be all that an interval has of an hour or a day.
    added = [observed + 1]
    for lower, upper in itertools.pairwise(
        [observed[0] - CALENDAR_WINDOW, *observed, observed[-1] + CALENDAR_WINDOW]
    ):
        starts = np.union1d(
            _list_multiples(lower, min(lower + CALENDAR_WINDOW, upper), step),
            _list_multiples(max(upper - CALENDAR_WINDOW, lower), upper, step),
        )
        starts = starts[starts > lower]
        outcomes = np.zeros(len(starts), np.intp)
        for field, values in compared_values.items():
            field_values = compute_calendar_values(field, starts)
            ranks = values.searchsorted(field_values) + values.searchsorted(field_values, "right")
            outcomes = outcomes * (2 * len(values) + 1) + ranks
        _, first = np.unique(outcomes, return_index=True)
        _, last = np.unique(outcomes[::-1], return_index=True)
        added += [starts[first], starts[::-1][last] + step]
    return np.unique(np.concatenate([dates, *added]))


def _list_multiples(lower: float, upper: float, step: int) -> Floats:
    """Return the multiples of `step` between `lower`, rounded down, and `upper`."""
    return np.arange(int(lower) // step, int(upper) // step + 1) * float(step)

"""Constants for calendar arithmetic. Its years start in March, so that the leap day comes last."""

from aml_learn.preprocessing.calendar import EPOCH_WEEKDAY

EPOCH_DAY = 719_468
"""The number of days from 0000-03-01 to 1970-01-01."""
WEEKDAY_OFFSET = (EPOCH_WEEKDAY - 1 - EPOCH_DAY) % 7
"""The number of days from a Monday to 0000-03-01."""
DAYS_PER_400_YEARS, DAYS_PER_4_YEARS, DAYS_PER_5_MONTHS = 146_097, 1461, 153

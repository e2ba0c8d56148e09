"""Warnings that point at the caller's code."""

import os
import warnings
from pathlib import Path

_PACKAGE_PREFIX = f"{Path(__file__).parent}{os.sep}"


def warn_user(message: str, category: type[Warning]) -> None:
    """Issue a warning that is attributed to the first stack frame outside `aml_learn`."""
    warnings.warn(message, category, skip_file_prefixes=(_PACKAGE_PREFIX,))

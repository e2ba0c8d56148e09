"""Every warning and error class of `aml_learn`."""

from pathlib import Path
from typing import Any


class UnseenWarning(UserWarning):
    """X has categories that did not occur in the training data."""


class OutOfRangeWarning(UserWarning):
    """X has values far outside the range that their columns had in the training data."""


class OutlierWarning(UserWarning):
    """A training row is excluded, since its isolated target value looks mistyped."""


class LeftOutWarning(UserWarning):
    """Some columns are dropped: they look like identifiers, or are text with no word to store."""


class BrokenRuleWarning(UserWarning):
    """Some training rows violate a rule of `knowledge`. The rule takes precedence."""


class MonotonicityWarning(UserWarning):
    """The training data contradicts a sign of `monotonic_cst`. The constraint takes precedence."""


class ExportWarning(UserWarning):
    """An exported model expects a column on a scale that is easily mistaken."""


class ContradictionError(ValueError):
    """The rules of `knowledge` cannot all hold.

    Parameters
    ----------
    message : str
        The complete error message.
    rules : tuple of str
        The rules that contradict each other.
    row : dict or None
        A row on which they conflict, by column name.
    """

    def __init__(self, message: str, rules: tuple[str, ...] = (), row: Any = None) -> None:
        super().__init__(message)
        self.rules = rules
        self.row = row


class UndecidedError(ValueError):
    """`prove` could neither prove nor refute the rule: the model is not short, or it timed out."""


class CheckpointMismatchError(ValueError):
    """The file is a valid checkpoint, but of a run with other data or parameters."""


class FileError(ValueError):
    """The file at `path` cannot be used. The message is the path, followed by `problem`."""

    def __init__(self, path: Path | str, problem: str) -> None:
        super().__init__(f"{path}: {problem}")


class UnparsableValueError(FileError):
    """A value in a file is not of its column's type.

    `description` is the message without `advice`, for callers that give other advice.
    """

    def __init__(self, path: Path | str, problem: str, advice: str) -> None:
        super().__init__(path, f"{problem}; {advice}")
        self.description = f"{path}: {problem}"

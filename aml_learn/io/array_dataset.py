"""What the readers of arrays and of images return."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from aml_learn.exceptions import FileError


@dataclass
class ArrayDataset:
    """Images or rows of numbers, with their labels if the file has any."""

    path: Path
    values: NDArray[Any]
    """Shape (n_rows, n_columns) or (n_images, height, width[, n_channels])."""
    labels: NDArray[Any] | None
    """Shape (len(values),)."""
    missing_labels_reason: str
    """The error message for a command that needs labels, if `labels` is None."""
    file_names: Sequence[str] | None = None
    """The relative path of each image, if they come from image files."""
    notes: list[str] = field(default_factory=list)
    """What the reader skipped or chose, for the user."""

    def __post_init__(self) -> None:
        shape = self.values.shape
        if not 2 <= len(shape) <= 4 or not self.values.size:
            raise FileError(self.path, f"an array of shape {shape} holds neither rows nor images")
        if self.labels is None:
            return
        if self.labels.shape not in ((shape[0],), (shape[0], 1)):
            problem = f"{shape[0]} rows need one label each, not an array of {self.labels.shape}"
            raise FileError(self.path, problem)
        self.labels = self.labels.ravel()

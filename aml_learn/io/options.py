"""The options of the file readers."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from aml_learn.preprocessing import Schema


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """What the caller knows about a file. The readers detect whatever is None."""

    separator: str | None = None
    header: bool | None = None
    encoding: str = "utf-8-sig"
    missing_markers: Sequence[str] = ()
    """Texts that denote a missing value in a column whose type the file declares."""
    expected_names: Sequence[str] = ()
    """Column names that identify the header row."""
    sheet: str | None = None
    split: str | None = None
    """The split of an archive to read, such as "test". It must exist."""
    default_split: str = "train"
    """The split to read from an archive that has several, if `split` is None."""
    labels_path: Path | None = None
    image_shape: tuple[int, ...] | None = None
    """The height and width, and optionally the channel count, to convert image files to."""
    schema: Schema | None = None
    """A fitted model's schema. Image files are converted to its pixel scale."""

    @property
    def required_names(self) -> Sequence[str]:
        """The columns that a fitted model uses, or with no model all `expected_names`."""
        if self.schema is None or self.schema.image_shape:
            return self.expected_names
        return [column.name for column in self.schema.require_table().columns if column.is_used]

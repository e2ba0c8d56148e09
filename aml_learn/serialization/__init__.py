"""Model files and checkpoints, in the formats that docs/reference/model-file.md describes."""

from aml_learn.serialization.archive import FilePath
from aml_learn.serialization.checkpoint import Checkpoint
from aml_learn.serialization.legacy.schema import use_format_1_categories
from aml_learn.serialization.legacy.vocabulary import use_format_2_vocabulary
from aml_learn.serialization.model_file import (
    SavedModel,
    check_model_path,
    is_model_file,
    load_model,
    open_model_file,
    save_model,
)

__all__ = [
    "Checkpoint",
    "FilePath",
    "SavedModel",
    "check_model_path",
    "is_model_file",
    "load_model",
    "open_model_file",
    "save_model",
    "use_format_1_categories",
    "use_format_2_vocabulary",
]

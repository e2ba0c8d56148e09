"""Cross-validation splitters and metrics, for Python users and for `aml evaluate`."""

import importlib
from typing import TYPE_CHECKING

__all__ = ["DuplicateAwareKFold", "PurgedTimeSeriesSplit"]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


if TYPE_CHECKING:
    from aml_learn.evaluation.splitters import DuplicateAwareKFold, PurgedTimeSeriesSplit
else:

    def __getattr__(name: str) -> object:
        # `aml fit` needs only `dataset`, and should not wait for `sklearn.model_selection`.
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module("aml_learn.evaluation.splitters"), name)

"""Classification and regression on tables and images, by Algebraic Machine Learning.

>>> from aml_learn import AMLClassifier
>>> model = AMLClassifier().fit([[1, "red"], [2, "red"], [8, "blue"], [9, "blue"]], [0, 0, 1, 1])
>>> model.predict([[0, "red"], [7, None]]).tolist()
[0, 1]
"""

import importlib
import pkgutil
from typing import TYPE_CHECKING

from aml_learn.exceptions import (
    BrokenRuleWarning,
    ContradictionError,
    ExportWarning,
    LeftOutWarning,
    MonotonicityWarning,
    OutlierWarning,
    OutOfRangeWarning,
    UndecidedError,
    UnseenWarning,
)

if TYPE_CHECKING:
    from aml_learn.estimators import AMLClassifier, AMLRegressor, AtomReadout, AtomTransformer, load
    from aml_learn.report import create_report

# Started inside a checkout, Python finds these sources first, and the kernels where pip put them.
__path__ = pkgutil.extend_path(__path__, __name__)

__all__ = [
    "AMLClassifier",
    "AMLRegressor",
    "AtomReadout",
    "AtomTransformer",
    "BrokenRuleWarning",
    "ContradictionError",
    "ExportWarning",
    "LeftOutWarning",
    "MonotonicityWarning",
    "OutOfRangeWarning",
    "OutlierWarning",
    "UndecidedError",
    "UnseenWarning",
    "create_report",
    "load",
]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        # scikit-learn takes a second to import, and `aml --help` should not wait for it.
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module_name = "report" if name == "create_report" else "estimators"
        return getattr(importlib.import_module(f"aml_learn.{module_name}"), name)

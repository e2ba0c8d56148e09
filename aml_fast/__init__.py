"""Algebraic Machine Learning on bitsets: `aml_ref`'s names, and its atoms in the same order.

>>> theory = Theory(constants=3, positive=[({0}, {1, 2})], negative=[({0}, {1})])
>>> model = sparse_crossing(theory, batches=10, seed=0).union
>>> misses(model, {0}, {1, 2}), misses(model, {0}, {1})
(0, 1)
"""

import pkgutil
import re

# In a checkout, Python finds these sources first, and the compiled kernels in site-packages.
__path__ = pkgutil.extend_path(__path__, __name__)

import aml_ref
from aml_fast.atomization import Atomization, load_model, miss_counts, misses
from aml_fast.classification import embed, fewest_misses
from aml_fast.covering import cover
from aml_fast.kernels import VARIANT as VARIANT
from aml_fast.merging import merge_models
from aml_fast.models import freest_model, reduce_union
from aml_fast.theory import Theory
from aml_fast.trainer import Trainer, sparse_crossing
from aml_ref import (
    Atom,
    Duple,
    Explanation,
    InconsistentTheory,
    Levels,
    Options,
    Report,
    Run,
    Signature,
    State,
    Task,
    Term,
    TooManyAtoms,
    Vocabulary,
    every_duple,
    join,
    paper_schedule,
    size_spectrum,
    tutorial_schedule,
)

__all__ = [
    "Atom",
    "Atomization",
    "Duple",
    "Explanation",
    "InconsistentTheory",
    "Levels",
    "Options",
    "Report",
    "Run",
    "Signature",
    "State",
    "Task",
    "Term",
    "Theory",
    "TooManyAtoms",
    "Trainer",
    "Vocabulary",
    "cover",
    "embed",
    "every_duple",
    "fewest_misses",
    "freest_model",
    "join",
    "load_model",
    "merge_models",
    "miss_counts",
    "misses",
    "paper_schedule",
    "reduce_union",
    "size_spectrum",
    "sparse_crossing",
    "tutorial_schedule",
]

# help() also shows the reference's docstring, up to its examples.
for _name in __all__:
    _fast, _reference = globals()[_name], getattr(aml_ref, _name)
    if _fast is not _reference and _reference.__doc__:
        _description, *_ = re.split(r"^Examples$|>>>", _reference.__doc__, flags=re.MULTILINE)
        _fast.__doc__ = f"{_fast.__doc__}\n\n{_description}"

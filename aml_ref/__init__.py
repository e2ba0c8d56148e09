"""Algebraic Machine Learning from its definitions, on frozensets. Slow, and meant to be read.

The modules at this level are the method. Read them in this order:

- the algebra: `algebra`, `closure`, `full_crossing`;
- sparse crossing: `dual`, `trace_constraints`, `crossing`, `reduction`, `batch`, with `draws`;
- covering rounds: `covering`;
- learning from examples: `classification`.

The subpackages are the library around it: `theories` (names, files and models),
`training`, `explanation`, `validation` and `errors`.

`Term` and `Atom` are aliases of `frozenset[int]`: each is a set of the constants' indices.

`aml_fast` has the same public names and gives the same atoms in the same order.

>>> theory = Theory(constants=3, positive=[({0}, {1, 2})], negative=[({0}, {1})])
>>> model = sparse_crossing(theory, batches=10, seed=0).union
>>> misses(model, {0}, {1, 2}), misses(model, {0}, {1})
(0, 1)
"""

from aml_ref.algebra import Atom, Duple, Term
from aml_ref.classification import Task, embed, fewest_misses
from aml_ref.covering import cover
from aml_ref.errors import InconsistentTheory, TooManyAtoms
from aml_ref.explanation import Explanation
from aml_ref.full_crossing import freest_model
from aml_ref.reduction import reduce_union
from aml_ref.theories.atomization import Atomization, load_model, miss_counts, misses, size_spectrum
from aml_ref.theories.levels import Levels
from aml_ref.theories.merging import merge_models
from aml_ref.theories.signature import Signature
from aml_ref.theories.theory import Theory
from aml_ref.theories.vocabulary import Vocabulary, join
from aml_ref.training.options import Options
from aml_ref.training.phases import Report, State
from aml_ref.training.schedules import every_duple, paper_schedule, tutorial_schedule
from aml_ref.training.trainer import Run, Trainer, sparse_crossing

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

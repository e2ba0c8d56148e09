"""A model in the engines' terms: named constants, its atoms, and the theory of labeled rows."""

import itertools
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

import aml_fast
from aml_learn.arrays import Floats
from aml_learn.constraints.grammar import Clause
from aml_learn.features import Conditions
from aml_learn.inspection.clauses import ClauseBuilder
from aml_learn.model import Model
from aml_learn.preprocessing import EncodedData

CONSTANT_OPERATORS = {
    ">": "≤",
    "<=": ">",
    "<": "≥",
    "is": "≠",
    "is not": "=",
    "has": " lacks ",
    "lacks": " has ",
    "is not missing": " is missing",
}
"""For each relation of a clause, the operator in the name of its constant, which negates it."""
CACHE_KEY = "named_atoms"


def get_named_atoms(model: Model) -> aml_fast.Atomization:
    """Return the model's atoms, over constants with names such as "age≤30"."""
    # There can be 100,000 names, so the result is stored as a cached property of the model is.
    cache = vars(model)
    if CACHE_KEY not in cache:
        task = model.task
        label_names = [f"{task.name or 'y'}={label}" for label in task.classes.tolist()]
        if not label_names and not len(model.embedding.conditions):
            label_names = ["nothing"]  # A signature needs at least one constant.
        signature = _build_signature(model, label_names)
        cache[CACHE_KEY] = aml_fast.Atomization.from_packed(signature, model.atoms.generators)
    atoms: aml_fast.Atomization = cache[CACHE_KEY]
    return atoms


def build_theory(model: Model, data: EncodedData, y: Floats) -> aml_fast.Theory:
    """Return the theory in which each row's class, and no other, is below the row's term.

    `y` is the encoded target. A regression target is split into two classes at its median.
    """
    if not len(model.embedding.conditions):
        raise ValueError("the model has no conditions, so its rows have no terms")
    if model.task.is_classification:
        signature, labels = get_named_atoms(model).signature, y.astype(np.int32)
        class_count = model.task.n_classes
    else:
        threshold = _find_median_threshold(y)
        label_names = [f"{model.task.name or 'y'}{sign}{_format_value(threshold)}" for sign in "≤>"]
        signature, labels = _build_signature(model, label_names), (y > threshold).astype(np.int32)
        class_count = len(label_names)
    levels = _compute_levels(model, data)
    theory = aml_fast.embed(levels, labels, model.embedding.chain_lengths, class_count).theory
    return aml_fast.Theory(signature, theory.positive, theory.negative)


def _find_median_threshold(y: Floats) -> float:
    """Return the lower median of `y`, lowered if possible until some value exceeds it."""
    values = np.sort(y)
    median, below_maximum = values[(len(values) - 1) // 2], values[values < values[-1]]
    return float(min(median, below_maximum[-1]) if len(below_maximum) else values[0])


def _compute_levels(model: Model, data: EncodedData) -> NDArray[np.uint32]:
    """Return how many constants of each chain each row has, in shape (n_rows, n_chains).

    `Embedding.compute_levels` returns bytes, which the merged chains of an ensemble can overflow.
    """
    conditions = model.embedding.conditions
    chain_starts = np.flatnonzero(conditions.find_chain_starts())
    # In a theory, thresholds are hard and a missing value has no constant but "is missing".
    embedding = model.embedding.with_conditions(
        Conditions.from_arrays(conditions.feature, conditions.relation, conditions.value)
    )
    chunks = []
    for _, values in embedding.iter_feature_chunks(data):
        has_constant = embedding.clause_evaluator.evaluate_clauses(values) == 0
        chunks.append(np.add.reduceat(has_constant, chain_starts, dtype=np.uint32).T)
    return np.vstack(chunks)


def _build_signature(model: Model, label_names: Sequence[str]) -> aml_fast.Signature:
    """Return the signature of the embedding's constants, followed by `label_names`."""
    clauses = map(ClauseBuilder(model).build_clause, range(len(model.embedding.conditions)))
    names = [*map(_format_constant_name, clauses), *label_names]
    chain_bounds = itertools.accumulate(model.embedding.chain_lengths.tolist(), initial=0)
    chains = [range(start, stop) for start, stop in itertools.pairwise(chain_bounds)]
    return aml_fast.Signature(_make_names_unique(names), chains)


def _format_constant_name(clause: Clause) -> str:
    """Return the name of the constant that `clause` negates, such as "age≤30"."""
    value = "" if clause.value is None else _format_value(clause.value)
    return clause.subject + CONSTANT_OPERATORS[clause.relation] + value


def _format_value(value: object) -> str:
    """Return `value` as text, without the ".0" of an integral float."""
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _make_names_unique(names: Iterable[str]) -> list[str]:
    """Return `names` with primes added to repeats, such as one threshold with two widths gives.

    >>> _make_names_unique(["a≤1", "a≤1", "a≤1′"])
    ['a≤1', 'a≤1′', 'a≤1′′']
    """
    unique_names: dict[str, None] = {}
    for name in names:
        while name in unique_names:
            name += "′"
        unique_names[name] = None
    return list(unique_names)

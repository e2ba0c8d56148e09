"""Atoms as readable rules."""

import functools
import itertools
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from aml_learn.arrays import Floats, Indices, Mask
from aml_learn.constraints.grammar import Clause, Outcome, Statement, format_class_label
from aml_learn.inspection.clauses import ClauseBuilder
from aml_learn.inspection.formatting import (
    format_amount,
    format_count,
    format_percent,
    format_target_name,
)
from aml_learn.inspection.notebook import display_as_text
from aml_learn.inspection.ranking import compute_rule_scores, diversify_ranking, find_main_effects
from aml_learn.model import Model

FULL_STRENGTH = 0.99
"""A rule that applies less than this prints its strength."""
CORRECTION_NOTE = "offsets other rules, and is no evidence on its own"


@display_as_text
@dataclass(frozen=True)
class Rule:
    """An atom, read as "if every clause holds, then add these weights to the scores".

    For regression, `support` and `weights` have one key: the target's name, or "y".

    Attributes
    ----------
    number : int
        The atom's index in `atoms_`.
    clauses : tuple of Clause
        The conditions under which the rule applies.
    against : tuple
        The classes that the atom excludes: nearly always one, and none for regression.
    support : dict
        For each class, the number of its training rows to which the rule applies.
    weights : dict
        What the rule adds to each class's score, or to the predicted value, when it applies.
    effect : str
        The rule's main effect, such as "Survived is more likely to be 1".
    evidence : str
        `support` as text, such as "314 training rows: 74% are, against 38% overall". If those
        rows contradict `effect`, it says instead that the rule offsets other rules.
    strength : float
        In an explanation, the rule's value for the row, from 0 to 1. `weights` is scaled by it.
    """

    number: int
    clauses: tuple[Clause, ...]
    against: tuple[Any, ...]
    support: dict[Any, int]
    weights: dict[Any, float]
    effect: str
    evidence: str
    strength: float = 1.0

    @functools.cached_property
    def text(self) -> str:
        """The rule without its evidence. `knowledge` and `prove` accept that of a classifier."""
        outcomes = tuple(Outcome("is not", label) for label in self.against)
        return str(Statement(self.clauses, outcomes)) if outcomes else self._format_sentence()

    def __str__(self) -> str:
        note = self.evidence
        if self.strength < FULL_STRENGTH:
            note += f"; counts {format_percent(self.strength)} here"
        return f"{self._format_sentence()}  [{note}]"

    def _format_sentence(self) -> str:
        """Return "if <clauses> then <effect>"."""
        premise = " and ".join(map(str, self.clauses)) or "anything"
        return f"if {premise} then {self.effect}"


class EffectText(NamedTuple):
    """The phrases that describe a rule's effect."""

    predicate: str
    """What follows the target's name, such as "goes up by 5"."""
    class_support: str = ""
    """How the rule's training rows divide among the classes that `predicate` names."""


class RuleExtractor:
    """Builds and ranks the `Rule`s of one model. A rule is only built when it is requested."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._clause_builder = ClauseBuilder(model)
        self._effects = find_main_effects(model)
        self._output_names = model.task.output_names
        self._target_name = format_target_name(model.task)
        self._has_many_classes = model.task.n_margins > 1

    def get_top_rules(self, top: int | None, excluded_class: int | None = None) -> list[Rule]:
        """Return the `top` best rules, or all for None.

        With the class index `excluded_class`, only atoms that exclude that class are considered.
        """
        outputs, signs = self._effects
        atoms = np.argsort(-self._scores, kind="stable")
        is_preferred = self._scores > 0
        if excluded_class is not None:
            atoms = atoms[self._model.excluded_classes[atoms, excluded_class]]
            # Prefer the rules whose main effect is evidence against that class.
            if self._has_many_classes:
                is_preferred &= (outputs == excluded_class) & (signs < 0)
            else:
                is_preferred &= outputs != excluded_class
        preferred, others = atoms[is_preferred[atoms]], atoms[~is_preferred[atoms]]
        groups = outputs[preferred] if self._has_many_classes else np.zeros_like(preferred)
        atoms = np.append(diversify_ranking(self._model, preferred, groups), others)
        return [self.build_rule(atom) for atom in atoms[:top].tolist()]

    def build_rule(
        self,
        atom: int,
        missing_columns: frozenset[int] = frozenset(),
        class_pair: tuple[int, int] | None = None,
    ) -> Rule:
        """Return the rule of `atom`.

        To explain a row, pass the indices of its `missing_columns`, and of its two most probable
        classes as `class_pair`. With more than two classes, the effect then compares that pair.
        """
        model, names = self._model, self._output_names
        if not model.task.is_classification:
            effect = self._describe_value_change(atom)
        elif class_pair is not None and self._has_many_classes:
            effect = self._describe_class_contrast(atom, class_pair)
        else:
            effect = self._describe_main_class(atom)
        support = model.support[atom].tolist()
        evidence = format_count(sum(support), "training row")
        if self.find_contradicted_rules(np.array([atom]), class_pair)[0]:
            evidence += f": {CORRECTION_NOTE}"
        elif effect.class_support and any(support):
            evidence += f": {effect.class_support}"
        return Rule(
            number=atom,
            clauses=self._clause_builder.build_atom_clauses(atom, missing_columns),
            against=tuple(itertools.compress(names, model.excluded_classes[atom].tolist())),
            support=dict(zip(names, support, strict=True)),
            weights=dict(zip(names, model.weights[atom].tolist(), strict=True)),
            effect=f"{self._target_name} {effect.predicate}",
            evidence=evidence,
        )

    def find_contradicted_rules(
        self, atoms: Indices, class_pair: tuple[int, int] | None = None
    ) -> Mask:
        """Return a mask of the `atoms` whose support by class opposes the effect of their weights.

        `class_pair` is as for `build_rule`. A regressor's support says nothing of its effects.
        """
        if class_pair is None or not self._has_many_classes:
            return self._opposes_main_effect[atoms]
        first, second = class_pair
        weights, coverages = self._model.weights, self._coverages
        weight_differences = weights[atoms, first] - weights[atoms, second]
        coverage_differences = coverages[atoms, first] - coverages[atoms, second]
        return np.asarray(weight_differences * coverage_differences < 0)

    @functools.cached_property
    def _coverages(self) -> Floats:
        """Shape (n_atoms, n_strata): the fraction of each stratum that satisfies each rule."""
        return self._model.support / self._model.task.stratum_counts.clip(min=1)

    @functools.cached_property
    def _opposes_main_effect(self) -> Mask:
        """For each rule, whether it correlates with its main class against its effect's sign."""
        outputs, signs = self._effects
        overall_coverages = self._model.support.sum(axis=1) / self._model.task.n_training_rows
        class_coverages = self._coverages[np.arange(len(outputs)), outputs]
        return np.asarray(signs * (class_coverages - overall_coverages) < 0)

    @functools.cached_property
    def _scores(self) -> Floats:
        """The ranking score of each atom."""
        return compute_rule_scores(self._model, self._effects)

    def _describe_value_change(self, atom: int) -> EffectText:
        """Return how much the rule of `atom` raises or lowers a regression prediction."""
        direction = "up" if self._effects.signs[atom] > 0 else "down"
        amount = format_amount(abs(self._model.weights[atom].item()))
        return EffectText(f"goes {direction} by {amount}")

    def _describe_class_contrast(self, atom: int, class_pair: tuple[int, int]) -> EffectText:
        """Return which of two classes the rule of `atom` favors, and its coverage of each."""
        model = self._model
        classes = sorted(class_pair, key=lambda index: -model.weights[atom, index])
        favored, other = labels = [format_class_label(self._output_names[k]) for k in classes]
        coverages = (
            f"{_format_fraction(model.support[atom, index], model.task.stratum_counts[index])}"
            f" of those that are {label}"
            for index, label in zip(classes, labels, strict=True)
        )
        return EffectText(f"leans to {favored}, not {other}", ", ".join(coverages))

    def _describe_main_class(self, atom: int) -> EffectText:
        """Return the class that the rule of `atom` affects most, with its precision and prior."""
        task, support = self._model.task, self._model.support[atom].tolist()
        index = self._effects.outputs[atom]
        comparative = "more" if self._effects.signs[atom] > 0 else "less"
        precision = _format_fraction(support[index], sum(support))
        prior = format_percent(task.stratum_counts[index] / task.n_training_rows)
        return EffectText(
            f"is {comparative} likely to be {format_class_label(self._output_names[index])}",
            f"{precision} are, against {prior} overall",
        )


def _format_fraction(count: int, total: int) -> str:
    """Return `count` out of `total` as "all", "none" or a percentage."""
    if count == total:
        return "all"
    return format_percent(count / total) if count else "none"

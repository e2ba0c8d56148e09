"""A short model as a Z3 formula, in which to search for a row that violates a rule.

The thresholds of the model and of the rules divide each feature into a few intervals, each with
one representative value. A row is then a choice of one such value for each feature. The value of
a clause at a representative value comes from the kernel that `predict` uses.
"""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import z3
from scipy import special

from aml_learn.arrays import Floats, Mask
from aml_learn.constraints import RuleConstraint
from aml_learn.constraints.enforcement import ProbabilityBound
from aml_learn.constraints.regions import Requirement, list_requirements
from aml_learn.constraints.resolution import NameResolver
from aml_learn.exceptions import UndecidedError
from aml_learn.inspection.representatives import PREFERRED_DISTANCES, choose_representatives
from aml_learn.model import Model
from aml_learn.preprocessing import UNSEEN

TIMEOUT_SECONDS = 60
FLOAT32_EPSILON = float(np.finfo(np.float32).eps)
"""Twice the largest relative error of one float32 operation."""
SCORE_RESOLUTION = 2**24
"""Scores are scaled to integers, so that the sum of all absolute weights is this."""
LINEAR_TOLERANCE = 2.0**-45
"""Bounds the relative float64 error of a sum of linear terms."""
PROBABILITY_TOLERANCE = 2.0**-45
"""Bounds the absolute float64 error of a probability."""


class RuleCase(NamedTuple):
    """One nonzero value that an atom's rule can take, and the formula for when it does."""

    atom: int
    formula: z3.BoolRef
    value: float


def iter_counterexample_candidates(
    model: Model, resolver: NameResolver, claim: RuleConstraint
) -> Iterator[dict[int, float]]:
    """Yield rows, as values by feature, that violate `claim` or are within rounding error of it.

    Every such row has the same scores as one that is yielded. Rows without missing values come
    first. Raises UndecidedError after TIMEOUT_SECONDS.
    """
    encoder = ModelEncoder(model, resolver, claim)
    deadline = time.monotonic() + TIMEOUT_SECONDS
    solver = z3.Solver(ctx=encoder.context)
    solver.add(*encoder.row_axioms, encoder.encode_premise(claim), encoder.encode_violation(claim))

    def find_solution(*assumptions: z3.BoolRef) -> z3.ModelRef | None:
        """Return a solution under `assumptions`, or None if there is none."""
        solver.set(timeout=max(int(1000 * (deadline - time.monotonic())), 1))
        result = solver.check(*assumptions)
        if result == z3.unknown:
            raise UndecidedError(f"cannot decide: Z3 timed out after {TIMEOUT_SECONDS} seconds")
        return solver.model() if result == z3.sat else None

    while (solution := find_solution()) is not None:
        for preference in encoder.preferences:
            if (preferred := find_solution(*preference)) is not None:
                solution = preferred
                break
        yield encoder.decode_solution(solution)
        solver.add(encoder.encode_different_scores(solution))


class ModelEncoder:
    """Encodes a short model over one Boolean variable for each representative value of a feature.

    Attributes
    ----------
    row_axioms : list of z3.BoolRef
        What makes an assignment of the variables a possible row.
    preferences : list of list of z3.BoolRef
        Assumptions that give a more natural row, the strictest first. The last only requires that
        no value is missing or an unseen category.
    """

    def __init__(self, model: Model, resolver: NameResolver, claim: RuleConstraint) -> None:
        self._model, self.context = model, z3.Context()
        round_values, self._values, date_features = choose_representatives(model, resolver, claim)
        self._variables = {
            feature: [z3.Bool(f"{feature}:{index}", self.context) for index in range(len(values))]
            for feature, values in self._values.items()
            if feature not in date_features
        }
        self.row_axioms = self._encode_row_axioms(resolver)
        # A calendar feature shares the variables of its date.
        self._variables |= {
            feature: self._variables[date] for feature, date in date_features.items()
        }
        # To the model's clauses, unlike the constraints, an unseen category is a missing value.
        self._clause_inputs = {
            feature: np.where(values == UNSEEN, np.nan, values)
            if resolver.get_column(feature).is_nominal
            else values
            for feature, values in self._values.items()
        }
        nothing_missing = [
            z3.Not(self._encode_membership(feature, np.isnan(values)))
            for feature, values in self._clause_inputs.items()
        ]
        self.preferences = [
            *(nothing_missing + nearby for nearby in self._encode_nearby_values(round_values)),
            nothing_missing,
        ]
        self._rule_cases = [
            case for atom in range(len(model.atoms)) for case in self._list_rule_cases(atom)
        ]
        self._constraint_premises = [self.encode_premise(rule) for rule in model.constraints.rules]

    def encode_premise(self, rule: RuleConstraint) -> z3.BoolRef:
        """Return the formula that the row passes every comparison of `rule`."""
        memberships = [
            self._encode_membership(test.feature, test.holds(self._values[test.feature]))
            for test in rule.comparisons
        ]
        return z3.And(*memberships, self.context)

    def encode_violation(self, claim: RuleConstraint) -> z3.BoolRef:
        """Return the formula that the prediction may contradict the conclusion of `claim`."""
        if self._model.task.is_classification:
            violations = [
                self._encode_prediction(index) for index in sorted(claim.excluded_classes)
            ]
            violations += map(self._encode_exceeded_probability, claim.probability_bounds)
        else:
            violations = [
                self._encode_exceeded_bound(claim, requirement)
                for requirement in list_requirements(claim)
            ]
        return z3.Or(*violations, self.context)

    def encode_different_scores(self, solution: z3.ModelRef) -> z3.BoolRef:
        """Return the formula that a rule, a constraint or a linear term differs from `solution`."""
        formulas = [*self._constraint_premises, *(case.formula for case in self._rule_cases)]
        for feature in self._model.linear_terms.features.tolist():
            formulas += self._variables[feature]
        changes = [formula != solution.eval(formula, model_completion=True) for formula in formulas]
        return z3.Or(*changes, self.context)

    def decode_solution(self, solution: z3.ModelRef) -> dict[int, float]:
        """Return the value that `solution` chooses for each feature."""
        return {
            feature: float(value)
            for feature, variables in self._variables.items()
            for value, variable in zip(self._values[feature], variables, strict=True)
            if z3.is_true(solution.eval(variable, model_completion=True))
        }

    def _encode_row_axioms(self, resolver: NameResolver) -> list[z3.BoolRef]:
        """Return that each feature has one value, and that a word pair implies its two words."""
        axioms = [
            z3.PbEq([(variable, 1) for variable in variables], 1)
            for variables in self._variables.values()
        ]
        for pair in self._values:
            for word in self._values.keys() & resolver.find_implied_terms(pair):
                has_pair = self._encode_membership(pair, self._values[pair] > 0)
                has_word = self._encode_membership(word, self._values[word] > 0)
                axioms.append(z3.Implies(has_pair, has_word))
        return axioms

    def _encode_nearby_values(self, round_values: dict[int, Floats]) -> Iterator[list[z3.BoolRef]]:
        """Yield for each of PREFERRED_DISTANCES that linear terms read `round_values` within it."""
        features, ranges = self._model.linear_terms.features.tolist(), self._model.feature_ranges
        if not features or ranges is None:
            return
        for distance in PREFERRED_DISTANCES:
            formulas = []
            for feature in features:
                values, (lower, upper) = (
                    self._values[feature],
                    ranges.widen_range(feature, distance),
                )
                mask = (
                    np.isin(values, round_values[feature]) & (values >= lower) & (values <= upper)
                )
                formulas.append(self._encode_membership(feature, mask))
            yield formulas

    def _encode_membership(self, feature: int, mask: Mask) -> z3.BoolRef:
        """Return the formula that `feature` has one of the representative values in `mask`."""
        variables = [self._variables[feature][index] for index in np.flatnonzero(mask)]
        return z3.Or(*variables, self.context)

    def _list_rule_cases(self, atom: int) -> list[RuleCase]:
        """Return a case for each combination of nonzero factors in the rule of `atom`."""
        constants = np.array(self._model.get_rule_constants(atom), np.intp)
        conditions = self._model.embedding.conditions[constants]
        combinations: list[tuple[list[z3.BoolRef], float]] = [([], 1.0)]
        for feature in np.unique(conditions.feature).tolist():
            on_feature = conditions[conditions.feature == feature]
            renumbered = replace(on_feature, feature=np.zeros_like(on_feature.feature))
            evaluator = renumbered.make_clause_evaluator(feature_count=1)
            clause_values = evaluator.evaluate_clauses(self._clause_inputs[feature][None])
            factors = clause_values.astype(np.float64).prod(axis=0)
            options = [
                (self._encode_membership(feature, factors == factor), factor)
                for factor in np.unique(factors[factors != 0])
            ]
            combinations = [
                ([*formulas, formula], product * factor)
                for formulas, product in combinations
                for formula, factor in options
            ]
        return [
            RuleCase(atom, z3.And(*formulas, self.context), product)
            for formulas, product in combinations
        ]

    def _encode_prediction(self, class_index: int) -> z3.BoolRef:
        """Return the formula that the class at `class_index` may be predicted."""
        task = self._model.task
        is_positive = class_index == task.reported_index
        return self._encode_lead(class_index, task.threshold if is_positive else 1 - task.threshold)

    def _encode_exceeded_probability(self, bound: ProbabilityBound) -> z3.BoolRef:
        """Return the formula that a probability may lie beyond `bound`.

        With more than two classes, it also admits rows that are within the bound.
        """
        if bound.is_upper:
            return self._encode_lead(bound.class_index, bound.value)
        others = self._list_other_classes(bound.class_index)
        # The other classes share more than 1 - value, so one of them has at least an equal part.
        share = (1 - bound.value) / max(len(others), 1)
        share /= share + bound.value
        leads = [self._encode_pairwise_lead(other, bound.class_index, share) for other in others]
        return z3.Or(*leads, self.context)

    def _encode_lead(self, class_index: int, share: float) -> z3.BoolRef:
        """Return the formula that `_encode_pairwise_lead` holds against every other class."""
        leads = [
            self._encode_pairwise_lead(class_index, other, share)
            for other in self._list_other_classes(class_index)
        ]
        return z3.And(*leads, self.context)

    def _encode_pairwise_lead(self, first: int, second: int, share: float) -> z3.BoolRef:
        """Return the formula that class `first` may have `share` of two classes' probability."""
        identity = np.eye(self._model.task.n_outputs)
        min_log_odds = float(special.logit(max(share - PROBABILITY_TOLERANCE, 0)))
        has_odds = self._encode_lower_bound(identity[first] - identity[second], min_log_odds)
        return z3.And(
            z3.Not(self._encode_exclusion(first)), z3.Or(self._encode_exclusion(second), has_odds)
        )

    def _list_other_classes(self, class_index: int) -> list[int]:
        """Return the index of every class but `class_index`."""
        return [index for index in range(self._model.task.n_classes) if index != class_index]

    def _encode_exclusion(self, class_index: int) -> z3.BoolRef:
        """Return the formula that a constraint excludes the class at `class_index`."""
        return self._encode_any_constraint(lambda rule: class_index in rule.excluded_classes)

    def _encode_exceeded_bound(self, claim: RuleConstraint, requirement: Requirement) -> z3.BoolRef:
        """Return the formula that the prediction may lie beyond one bound of `claim`."""
        if requirement.direction > 0:
            is_forced = self._encode_any_constraint(lambda rule: rule.lower > claim.upper)
            is_reached = self._encode_clipped_excess(1.0, claim.upper)
        else:
            is_forced = self._encode_any_constraint(lambda rule: rule.upper < claim.lower)
            is_reached = self._encode_clipped_excess(-1.0, claim.lower)
        is_clipped = self._encode_any_constraint(requirement.is_implied_by)
        return z3.And(z3.Not(is_clipped), z3.Or(is_forced, is_reached))

    def _encode_clipped_excess(self, sign: float, bound: float) -> z3.BoolRef:
        """Return the formula that `sign * (score - bound)` may be positive for a clipped score."""
        extremes = np.array(self._model.target_range or (-np.inf, np.inf))
        is_beyond = sign * extremes > sign * bound
        if is_beyond.all() or not is_beyond.any():
            return z3.BoolVal(bool(is_beyond.all()), self.context)
        return self._encode_lower_bound(np.array([sign]), sign * bound)

    def _encode_any_constraint(self, predicate: Callable[[RuleConstraint], bool]) -> z3.BoolRef:
        """Return the formula that the row matches a constraint that satisfies `predicate`."""
        premises = zip(self._model.constraints.rules, self._constraint_premises, strict=True)
        return z3.Or(*(premise for rule, premise in premises if predicate(rule)), self.context)

    def _encode_lower_bound(self, coefficients: Floats, minimum: float) -> z3.BoolRef:
        """Return the formula that `scores @ coefficients` may reach `minimum`, given rounding."""
        model = self._model
        weights, bias = model.weights @ coefficients, float(model.bias @ coefficients)
        total_weight = float((np.abs(model.weights) @ np.abs(coefficients)).sum())
        out_of_reach = 2 * total_weight
        # The weighted sum rounds in float32 at each operation, and adding the bias in float64.
        operation_count = len(weights) + len(model.embedding.conditions) + 2
        tolerance = total_weight * FLOAT32_EPSILON * operation_count
        tolerance += 2 * np.spacing(np.abs(model.bias) @ np.abs(coefficients) + total_weight)
        if model.linear_terms:
            return self._encode_real_lower_bound(coefficients.item(), minimum - bias - tolerance)
        if not self._rule_cases or not total_weight or abs(minimum - bias) > out_of_reach:
            return z3.BoolVal(bias >= minimum, self.context)
        required = max(minimum - bias - tolerance, -out_of_reach)
        # Terms round up and the bound rounds down, so that no violating row is lost.
        terms = [
            (formula, int(np.ceil(weights[atom] * value / total_weight * SCORE_RESOLUTION)))
            for atom, formula, value in self._rule_cases
        ]
        return z3.PbGe(terms, int(np.floor(required / total_weight * SCORE_RESOLUTION)))

    def _encode_real_lower_bound(self, sign: float, minimum: float) -> z3.BoolRef:
        """Return the formula that `sign` times the rules plus the linear terms may reach `minimum`.

        Linear terms span too many magnitudes for scaled integers, so this uses exact rationals.
        """
        terms, weights = self._model.linear_terms, self._model.weights[:, 0]

        def to_real(value: float) -> z3.ArithRef:
            """Return `value` as a rational, raised by what rounding can add to it."""
            return z3.RealVal(str(Fraction(value + LINEAR_TOLERANCE * abs(value))), self.context)

        summands = [
            z3.If(formula, to_real(sign * weights[atom] * value), to_real(0))
            for atom, formula, value in self._rule_cases
        ]
        # One bounded variable for each term is far faster to solve than a case for each value.
        bounds = []
        for index, feature in enumerate(terms.features.tolist()):
            term = z3.FreshReal(ctx=self.context)
            term_values = sign * terms.evaluate_terms(self._values[feature][:, None])[:, index]
            for variable, value in zip(self._variables[feature], term_values, strict=True):
                bounds.append(z3.Implies(variable, term <= to_real(value)))
            summands.append(term)
        return z3.And(*bounds, z3.Sum(summands) >= -to_real(-minimum))

"""The smallest change for a short model, as a mixed-integer linear program.

A binary variable chooses one option for each column, and another says whether a rule holds. For a
column with a linear term, an integer variable counts the steps taken into the chosen run.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

from aml_learn.arrays import Floats, Indices, Mask
from aml_learn.exceptions import UndecidedError
from aml_learn.inspection.counterfactuals.domains import Grid
from aml_learn.inspection.counterfactuals.options import OptionBuilder, Options
from aml_learn.inspection.counterfactuals.program import IntegerProgram
from aml_learn.inspection.counterfactuals.relaxation import RunHulls
from aml_learn.inspection.counterfactuals.space import SearchSpace
from aml_learn.preprocessing import EncodedTable

SOLVER_SCALE = 1000.0
"""Multiplies distances, and scores over their spread, since HiGHS's tolerances are absolute."""
SCORE_TOLERANCE = 1e-6
"""Bounds the float32 error of a score, relative to the sum of the absolute weights."""
MAX_SCORE_MARGIN = 1.0
"""With linear terms, the target is tightened until `predict` agrees, by at most this."""
MAX_INTEGER_STEPS = 1e6
"""A run of more steps is beyond the solver's precision, so it is searched as a continuous range."""


class ExactSearch:
    """Finds the nearest point at which a short model predicts the target."""

    def __init__(self, space: SearchSpace, template: EncodedTable) -> None:
        self._space, self._builder = space, OptionBuilder(space, template)

    def find_point(self, row: EncodedTable) -> Floats | None:
        """Return the nearest point for `row` that reaches the target, or None if there is none."""
        options, fixed_factors = self._builder.list_options(row)
        if not options:
            return None
        space = self._space
        hulls = {
            index: RunHulls(options[index], bends)
            for index in options
            if space.calendar_fields[index]
            and isinstance(space.domains[index], Grid)
            and len(bends := self._builder.list_bends(index))
        }

        def encode_row() -> RowEncoding:
            merged = {index: hull.merge_runs() for index, hull in hulls.items()}
            return RowEncoding(space, self._builder, row, options | merged, fixed_factors)

        # The program admits every score within rounding error of the target, and `predict` decides.
        encoding, slack = encode_row(), SCORE_TOLERANCE
        while (solution := encoding.find_solution(slack)) is not None:
            point = encoding.decode_point(solution)
            if space.is_reached(row, point[None])[0]:
                return point
            if sum(hull.separate_runs(point[index]) for index, hull in hulls.items()):
                encoding = encode_row()
            elif not space.model.linear_terms:
                encoding.exclude_scores(solution)
            elif (slack := slack - max(SCORE_TOLERANCE, abs(slack))) < -MAX_SCORE_MARGIN:
                raise UndecidedError("cannot find the smallest change: the solver is too imprecise")
        return None


class ColumnVariables(NamedTuple):
    """The variables of one column's options. Each array has shape (n_options,)."""

    choices: Indices
    moves: Indices
    """How far the value goes from an option's nearest value toward its farthest."""
    move_limits: Floats
    """The value of a move that reaches the farthest value."""


class RowEncoding:
    """The program for one row. The scores are `_bias` plus weights times some of its variables."""

    def __init__(
        self,
        space: SearchSpace,
        builder: OptionBuilder,
        row: EncodedTable,
        options: dict[int, Options],
        fixed_factors: Floats,
    ) -> None:
        model = space.model
        self._space, self._builder, self._options = space, builder, options
        self._origin, self._program = space.get_point(row), IntegerProgram()
        self._bias = model.bias + model.linear_terms.compute_sums(row.numeric)[0]
        self._score_variables: list[int] = []
        self._score_weights: list[Floats] = []
        self._columns = {index: self._add_column(index) for index in options}
        self._cases: list[int] = []
        rule_cases = [self._add_rule(rule, factor) for rule, factor in enumerate(fixed_factors)]
        for weights, cases in zip(model.weights, rule_cases, strict=False):
            self._score_variables += cases
            self._score_weights += [weights * value for value in cases.values()]
        self._constraint_cases = rule_cases[len(model.atoms) :]
        self._program.add_constraint(self._select_cases(space.target.is_forbidden_by), upper=0)

    def find_solution(self, slack: float) -> Floats | None:
        """Return the optimum where each requirement may be missed by the relative `slack`."""
        program, model = self._program.copy(), self._space.model
        weights = np.reshape(self._score_weights, (-1, model.task.n_outputs))
        for coefficients, minimum, is_waived_by in self._space.target.requirements:
            waivers = self._select_cases(is_waived_by)
            if minimum == math.inf:
                program.add_constraint(waivers, lower=1)
                continue
            terms = weights @ coefficients
            spread = (np.abs(model.weights) @ np.abs(coefficients)).sum()
            spread = (spread + self._compute_line_spread()) or 1.0
            required = minimum - self._bias @ coefficients - slack * spread
            min_score = terms.clip(max=0) @ program.get_upper_bounds(self._score_variables)
            waiver_weights = np.full(len(waivers), max(required - min_score, 0))
            program.add_constraint(
                [*self._score_variables, *waivers],
                np.append(terms, waiver_weights) * (SOLVER_SCALE / spread),
                lower=required * SOLVER_SCALE / spread,
            )
        return program.find_optimum()

    def decode_point(self, solution: Floats) -> Floats:
        """Return the point that `solution` chooses."""
        point = self._origin.copy()
        for index, (choices, moves, move_limits) in self._columns.items():
            option, domain = solution[choices].argmax(), self._space.domains[index]
            options = self._options[index]
            nearest, farthest = options.nearest[option], options.farthest[option]
            point[index] = nearest
            if move_limits[option] and isinstance(domain, Grid):
                fraction = solution[moves[option]] / move_limits[option]
                point[index] = domain.round_inside(nearest + fraction * (farthest - nearest))
        return point

    def exclude_scores(self, solution: Floats) -> None:
        """Exclude every point at which the same rules hold as in `solution`."""
        holds = solution[self._cases].round() == 1
        self._program.add_constraint(
            self._cases, np.where(holds, -1, 1), lower=1 - int(holds.sum())
        )

    def _add_column(self, index: int) -> ColumnVariables:
        """Add the choice among the options of the domain `index`, and its linear terms."""
        domain, origin = self._space.domains[index], self._origin[index]
        nearest, farthest, _ = self._options[index]
        near_costs = SOLVER_SCALE * domain.compute_distances(origin, nearest)
        choices = self._program.add_variables(near_costs)
        self._program.add_constraint(choices, lower=1, upper=1)
        near_scores = self._builder.evaluate_linear_terms(index, nearest)
        self._score_variables += choices.tolist()
        self._score_weights += list(
            np.outer(near_scores - near_scores[0], np.ones_like(self._bias))
        )

        moves, move_limits = np.zeros(len(choices), np.intp), np.zeros(len(choices))
        gains = self._builder.evaluate_linear_terms(index, farthest) - near_scores
        if isinstance(domain, Grid) and len(sloped := np.flatnonzero(gains)):
            step_counts = np.round(np.abs(farthest[sloped] - nearest[sloped]) / domain.step)
            move_limits[sloped] = limits = step_counts.clip(max=MAX_INTEGER_STEPS)
            far_costs = SOLVER_SCALE * domain.compute_distances(origin, farthest)
            moves[sloped] = self._program.add_variables(
                (far_costs - near_costs)[sloped] / limits, limits, step_counts == limits
            )
            for move, choice, limit in zip(moves[sloped], choices[sloped], limits, strict=True):
                self._program.add_constraint([move, choice], [1, -limit], upper=0)
            self._score_variables += moves[sloped].tolist()
            self._score_weights += list((gains[sloped] / limits)[:, None])
        return ColumnVariables(choices, moves, move_limits)

    def _add_rule(self, rule: int, fixed_factor: float) -> dict[int, float]:
        """Add a variable for each nonzero value that a rule can take, and return those values.

        Only a missing value has a factor between 0 and 1, so most rules have one such *case*.
        """
        if not fixed_factor:
            return {}
        alternatives = []
        for index, options in self._options.items():
            factors, choices = options.factors[:, rule], self._columns[index].choices
            if (factors != 1).any():
                values = sorted(set(factors.tolist()) - {0})
                alternatives.append([(value, choices[factors == value]) for value in values])
        cases = {}
        for combination in itertools.product(*alternatives):
            (case,) = self._program.add_variables(np.zeros(1)).tolist()
            cases[case] = fixed_factor * math.prod(value for value, _ in combination)
            # The case holds exactly if a listed option is chosen in every column.
            for _, choices in combination:
                self._program.add_constraint([case, *choices], [-1] + [1] * len(choices), lower=0)
            all_choices = [choice for _, choices in combination for choice in choices]
            self._program.add_constraint(
                [case, *all_choices], [-1] + [1] * len(all_choices), upper=len(combination) - 1
            )
        self._cases += cases
        return cases

    def _select_cases(self, is_selected: Mask) -> list[int]:
        """Return the variables of the rule constraints in the mask `is_selected`."""
        return [
            case
            for cases in itertools.compress(self._constraint_cases, is_selected)
            for case in cases
        ]

    def _compute_line_spread(self) -> float:
        """Return the sum of the standard deviations of the linear terms."""
        terms = self._space.model.linear_terms
        return float(np.abs(terms.slopes) @ terms.stds)

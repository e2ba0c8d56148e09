"""A mixed-integer linear program that is built a few variables at a time, and solved by HiGHS.

>>> program = IntegerProgram()
>>> x = program.add_variables(np.array([2.0, 3.0]), upper=5)
>>> program.add_constraint(x, np.array([1.0, 2.0]), lower=3)
>>> program.find_optimum().round().tolist()
[1.0, 1.0]
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, sparse

from aml_learn.arrays import Floats, Indices
from aml_learn.exceptions import UndecidedError

TIMEOUT_SECONDS = 60
OPTIMAL, INFEASIBLE = 0, 2
"""Statuses of `scipy.optimize.milp`."""


class IntegerProgram:
    """Minimizes a linear cost over non-negative integer variables."""

    def __init__(self) -> None:
        self._costs, self._upper_bounds = np.zeros(0), np.zeros(0)
        self._is_integer = np.zeros(0, bool)
        self._variables: list[Indices] = []
        self._coefficients: list[Floats] = []
        self._limits: list[tuple[float, float]] = []

    def add_variables(
        self, costs: Floats, upper: ArrayLike = 1, is_integer: ArrayLike = True
    ) -> Indices:
        """Add a variable from 0 to `upper` for each of `costs`, and return their indices."""
        indices = len(self._costs) + np.arange(len(costs))
        self._costs = np.append(self._costs, costs)
        self._upper_bounds = np.append(self._upper_bounds, np.full(len(costs), upper))
        self._is_integer = np.append(self._is_integer, np.full(len(costs), is_integer))
        return indices

    def add_constraint(
        self,
        variables: ArrayLike,
        coefficients: ArrayLike = 1.0,
        *,
        lower: float = -np.inf,
        upper: float = np.inf,
    ) -> None:
        """Require that the sum of `coefficients` times `variables` is within the bounds."""
        self._variables.append(np.asarray(variables, np.intp))
        self._coefficients.append(np.full(len(self._variables[-1]), coefficients, np.float64))
        self._limits.append((lower, upper))

    def get_upper_bounds(self, variables: list[int]) -> Floats:
        """Return the greatest value of each of `variables`."""
        return self._upper_bounds[variables]

    def copy(self) -> IntegerProgram:
        """Return a program to which constraints can be added without changing this one."""
        program = IntegerProgram()
        vars(program).update({name: value.copy() for name, value in vars(self).items()})
        return program

    def find_optimum(self) -> Floats | None:
        """Return the variables at the least cost, or None if the constraints cannot all hold."""
        indptr = np.cumsum([0, *map(len, self._variables)])
        matrix = sparse.csr_array(
            (np.concatenate(self._coefficients), np.concatenate(self._variables), indptr),
            shape=(len(self._limits), len(self._costs)),
        )
        matrix.sum_duplicates()
        result = optimize.milp(
            self._costs,
            integrality=self._is_integer,
            bounds=optimize.Bounds(0, self._upper_bounds),
            constraints=optimize.LinearConstraint(matrix, *np.transpose(self._limits)),
            options={"mip_rel_gap": 0, "time_limit": TIMEOUT_SECONDS},
        )
        if result.status not in (OPTIMAL, INFEASIBLE):
            raise UndecidedError(f"cannot find the smallest change: {result.message}")
        solution: Floats | None = result.x
        return solution

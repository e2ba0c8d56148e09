"""Hypothesis strategies for fuzzing an engine.

>>> from hypothesis import find
>>> theory = find(theories(), lambda theory: theory["negative"])
>>> aml_ref.Theory(**theory).conflicts()
[]
"""

import math
from typing import Any

from hypothesis import strategies as st

import aml_ref
from aml_spec.concrete import ClosureSystem, Duple, Term

__all__ = ["options", "schedules", "seeds", "tasks", "theories"]

MAX_TERM_SIZE = 4

seeds = st.integers(0, 2**64 - 1)
"""A strategy for the `seed` of a trainer."""

options = st.builds(
    aml_ref.Options,
    store_positives=st.booleans(),
    reduce_indicators=st.booleans(),
    closure_share=st.sampled_from([0, 0.1, 0.6, 1]),
    trace_constraints=st.sampled_from(["fresh", "minimal"]),
    growth=st.sampled_from([1, 1.5, 4, math.inf]),
)
"""A strategy for the `Options` of a trainer."""

schedules = st.sampled_from(
    [aml_ref.every_duple, aml_ref.paper_schedule, aml_ref.tutorial_schedule]
)
"""A strategy for one of the three schedules."""


@st.composite
def theories(
    draw: st.DrawFn, max_constants: int = 9, consistent: bool = True, *, max_chains: int = 3
) -> dict[str, Any]:
    """Return a strategy for the keyword arguments of `Theory`.

    Beside uniformly random duples, most theories have a positive L ≤ R with the negatives
    L ≰ R ∖ {c}, for each c in R. No single product satisfies those, so crossing must add atoms.

    Parameters
    ----------
    max_constants : int
        The largest number of constants.
    consistent : bool
        Whether to leave out the hard negatives that the positives imply.
    max_chains : int
        The largest number of chains.

    Returns
    -------
    SearchStrategy of dict
        The keys are "constants", "chains", "positive", "negative" and "soft".
    """
    # Hypothesis favors the first values, so the smallest theories, which are trivial, come last.
    constant_counts = list(range(1, max_constants + 1))
    constant_count = draw(st.sampled_from(8 * constant_counts[4:] + constant_counts[:4]))
    constants = st.integers(0, constant_count - 1)
    terms = st.lists(constants, min_size=1, max_size=MAX_TERM_SIZE).map(Term)
    duples = st.tuples(terms, terms)

    chains = _draw_chains(draw, constant_count, max_chains)
    branching_count = draw(st.sampled_from(5 * [1, 2, 3] + [0]))
    branching = _draw_branching_duples(draw, constant_count, chains, branching_count)
    near_misses = [
        (left, right - {constant}) for left, right in branching for constant in sorted(right)
    ]
    # In so few constants, random positives would imply most negatives. Keep the first group.
    protected = near_misses[: len(branching[0][1])] if branching else []
    positive: list[Duple] = []
    for duple in branching + draw(st.lists(duples, max_size=8)):
        if ClosureSystem(chains, [*positive, duple]).select_satisfiable(protected) == protected:
            positive.append(duple)
    negative = near_misses + draw(st.lists(duples, max_size=8))
    if consistent:
        negative = ClosureSystem(chains, positive).select_satisfiable(negative)
    return {
        "constants": constant_count,
        "chains": chains,
        "positive": positive,
        "negative": negative,
        "soft": draw(st.lists(duples, max_size=3)),
    }


def _draw_chains(draw: st.DrawFn, constant_count: int, max_chains: int) -> list[list[int]]:
    """Return at most `max_chains` disjoint, non-empty chains."""
    lengths = draw(st.lists(st.integers(1, 4), max_size=max_chains))
    unused = draw(st.permutations(range(constant_count))) if lengths else []
    chains = []
    for length in lengths:
        chains.append(unused[:length])
        unused = unused[length:]
    return [chain for chain in chains if chain]


def _draw_branching_duples(
    draw: st.DrawFn, constant_count: int, chains: list[list[int]], count: int
) -> list[Duple]:
    """Return `count` duples ({c}, R) with |R| > 1 and one constant per chain, if any exist."""
    chain_ids = {constant: chain[0] for chain in chains for constant in chain}
    duples = []
    for _ in range(count):
        shuffled = draw(st.permutations(range(constant_count)))
        by_chain = {chain_ids.get(constant, constant): constant for constant in shuffled}
        left, *others = by_chain.values()
        if len(others) > 1:
            duples.append((Term({left}), Term(others[: draw(st.integers(2, MAX_TERM_SIZE))])))
    return duples


@st.composite
def tasks(draw: st.DrawFn) -> tuple[list[list[int]], list[int], list[int]]:
    """Return a strategy for the arguments of `embed`, with missing values and conflicting rows.

    Returns
    -------
    SearchStrategy of tuple
        The `levels` of shape (n_rows, n_columns), the `labels` of shape (n_rows,) and the chain
        `lengths` of shape (n_columns,), as lists.
    """
    lengths = draw(st.lists(st.integers(1, 4), min_size=1, max_size=5))
    row = st.tuples(*(st.integers(0, length) for length in lengths))
    rows = draw(st.lists(st.tuples(row, st.integers(0, 2)), min_size=1, max_size=14))
    return [list(levels) for levels, _ in rows], [label for _, label in rows], lengths

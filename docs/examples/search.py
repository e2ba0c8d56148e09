"""The search loop that the puzzles share. `docs/how-to/theories.md` explains each step."""

import itertools
import random
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import aml_fast as aml  # or aml_ref

# The number of choices tested in one step. More save few steps, and each needs its own atoms.
PROBE_COUNT = 2


@dataclass(frozen=True)
class Puzzle[Choice]:
    """A theory in which a fact f is true when f ≤ `board`, and `contradiction` (⊥) must not be."""

    theory: aml.Theory
    board: aml.Term
    contradiction: aml.Term
    accepted: Mapping[Choice, aml.Term]
    """For each choice, the fact that it is made."""
    rejected: Mapping[Choice, aml.Term]
    """For each choice, the fact that it is ruled out."""
    selectors: aml.Term
    """The constants that decide choices. An atom with fewer of them leaves more choices made."""
    is_solved: Callable[[list[Choice]], bool]
    """Checks a solution against the rules of the game, without the theory."""
    find_violations: Callable[[list[Choice]], Iterable[list[Choice]]] = lambda choices: ()
    """Returns groups of the choices that break a rule which the theory does not state."""

    def list_choices(self, facts: aml.Term) -> list[Choice]:
        """Return the choices that are made in `facts`."""
        return [choice for choice, fact in self.accepted.items() if fact <= facts]

    def list_undecided(self, facts: aml.Term) -> list[Choice]:
        """Return the choices that `facts` neither make nor rule out."""
        return [
            choice
            for choice, fact in self.accepted.items()
            if facts.isdisjoint(fact | self.rejected[choice])
        ]


class Solution[Choice](NamedTuple):
    """The choices that solve a puzzle, and the effort of the search."""

    choices: list[Choice]
    step_count: int
    restart_count: int


class NoSolutionError(Exception):
    """The puzzle has no solution, or the search reached its limit. The message says which."""


type Strategy[Choice] = Callable[
    [Puzzle[Choice], aml.Theory, aml.Term, list[Choice], int], tuple[aml.Term, list[Choice]]
]
"""From the facts so far and some candidate choices, returns more facts and the refuted choices."""


def extend_by_crossing[Choice](
    puzzle: Puzzle[Choice], theory: aml.Theory, facts: aml.Term, candidates: list[Choice], seed: int
) -> tuple[aml.Term, list[Choice]]:
    """Run a batch with a soft negative for each candidate, and read facts from its best atom."""
    probes = {
        aml.Duple(puzzle.contradiction, facts | puzzle.accepted[choice]): choice
        for choice in candidates
    }
    trainer = aml.Trainer(theory.signature, seed=seed)
    report = trainer.step(theory.extended(soft=[(puzzle.contradiction, facts), *probes]))
    # The complement of such an atom is a closed set that has the facts, some choices, and no ⊥.
    atoms = trainer.master.discriminating(puzzle.contradiction, facts)
    best_atom = min(atoms, key=lambda atom: len(atom & puzzle.selectors))
    new_facts = aml.join(fact for fact in puzzle.accepted.values() if best_atom.isdisjoint(fact))
    return facts | new_facts, [probes[duple] for duple in report.left_out]


def extend_by_closure[Choice](
    puzzle: Puzzle[Choice], theory: aml.Theory, facts: aml.Term, candidates: list[Choice], seed: int
) -> tuple[aml.Term, list[Choice]]:
    """Make the first candidate choice whose closure has no ⊥. This baseline uses no atoms."""
    for index, choice in enumerate(candidates):
        closure = theory.closure(facts | puzzle.accepted[choice])
        if not puzzle.contradiction <= closure:
            return closure, candidates[:index]
    return facts, candidates


def solve_puzzle[Choice](
    puzzle: Puzzle[Choice],
    seed: int = 0,
    max_steps: int = 2000,
    probe_count: int = PROBE_COUNT,
    strategy: Strategy[Choice] = extend_by_crossing,
) -> Solution[Choice]:
    """Extend the facts step by step. At each conflict, forbid its facts and restart."""
    rng, theory, restart_count = random.Random(seed), puzzle.theory, 0
    facts = assumptions = find_forced_facts(puzzle, theory)
    for step in itertools.count():
        while conflicts := find_conflicts(puzzle, facts, assumptions):
            theory = theory.extended([(puzzle.contradiction, conflict) for conflict in conflicts])
            facts = assumptions = find_forced_facts(puzzle, theory)
            restart_count += 1
        if puzzle.is_solved(choices := puzzle.list_choices(facts)):
            return Solution(choices, step, restart_count)
        if step == max_steps:
            break
        undecided = puzzle.list_undecided(facts)
        candidates = rng.sample(undecided, min(probe_count, len(undecided)))
        assumptions, refuted = strategy(puzzle, theory, facts, candidates, rng.getrandbits(64))
        if refuted:
            # The earlier facts refute these, whether or not the new assumptions turn out to hold.
            theory = theory.extended([(aml.join(puzzle.rejected[c] for c in refuted), facts)])
        facts = theory.closure(assumptions)
    raise NoSolutionError(f"gave up after {max_steps:,} steps; the puzzle may have no solution")


def find_conflicts[Choice](
    puzzle: Puzzle[Choice], facts: aml.Term, assumptions: aml.Term
) -> list[aml.Term]:
    """Return the `assumptions` if they led to ⊥, or else each group of facts that breaks a rule."""
    if puzzle.contradiction <= facts:
        return [assumptions]
    groups = puzzle.find_violations(puzzle.list_choices(facts))
    return [puzzle.board | aml.join(puzzle.accepted[c] for c in group) for group in groups]


def find_forced_facts[Choice](puzzle: Puzzle[Choice], theory: aml.Theory) -> aml.Term:
    """Return the facts that `theory` forces in every solution, or raise `NoSolutionError`."""
    facts = theory.closure(puzzle.board)
    if not puzzle.contradiction <= facts:
        return facts
    if theory is not puzzle.theory:
        raise NoSolutionError("there is no solution: the search has ruled out every choice")
    conflict = aml.Duple(puzzle.contradiction, puzzle.board)
    proof = aml.InconsistentTheory(theory.signature, theory.positive, [conflict])
    raise NoSolutionError(f"there is no solution: {proof}")


def solve_or_exit[Choice](puzzle: Puzzle[Choice]) -> list[Choice]:
    """Return the choices of a solution, or exit the script with the reason that there is none."""
    try:
        return solve_puzzle(puzzle).choices
    except NoSolutionError as error:
        sys.exit(str(error))

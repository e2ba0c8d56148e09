"""Time the puzzles of docs/examples, by sparse crossing and by closure alone.

Usage: python -m benchmarks.performance.puzzles [--seeds N] [--probes N] [--only TEXT]

A time is the CPU time to write the theory, search, and check the solution, on one thread.
"""

import argparse
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).parents[2] / "docs" / "examples"))

from hamilton import make_cycle_puzzle, make_petersen_graph
from queens import make_queens_puzzle
from search import (
    PROBE_COUNT,
    NoSolutionError,
    Puzzle,
    Strategy,
    extend_by_closure,
    extend_by_crossing,
    solve_puzzle,
)
from sudoku import make_first_box_grid, make_sudoku_puzzle

# Credited to Arto Inkala. The rules of the last digit and the last cell do not get far with it.
HARD_GRID = "8..........36......7..9.2...5...7.......457.....1...3...1....68..85...1..9....4.."

PUZZLES: dict[str, Callable[[], Puzzle[Any]]] = {
    "Sudoku 4 × 4, first box given": lambda: make_sudoku_puzzle(make_first_box_grid(4)),
    "Sudoku 6 × 6, first box given": lambda: make_sudoku_puzzle(make_first_box_grid(6)),
    "Sudoku 9 × 9, first box given": lambda: make_sudoku_puzzle(make_first_box_grid(9)),
    "Sudoku 9 × 9, hard, 21 clues": lambda: make_sudoku_puzzle(HARD_GRID),
    "8 queens, 2 given": lambda: make_queens_puzzle(8, [(3, 1), (4, 3)]),
    "20 queens": lambda: make_queens_puzzle(20),
    "Cycle in GP(9, 2)": lambda: make_cycle_puzzle(make_petersen_graph(9, 2)),
    "Cycle in GP(15, 2)": lambda: make_cycle_puzzle(make_petersen_graph(15, 2)),
}


def measure_search(
    make_puzzle: Callable[[], Puzzle[Any]],
    strategy: Strategy[Any],
    seed_count: int,
    probe_count: int,
) -> str:
    """Return four table columns: runs solved, median time, longest time and median steps.

    A run that gives up counts toward the times, but not the steps.
    """
    seconds, steps = [], []
    for seed in range(seed_count):
        start = time.process_time()
        try:
            solution = solve_puzzle(make_puzzle(), seed, probe_count=probe_count, strategy=strategy)
            steps.append(solution.step_count)
        except NoSolutionError as error:
            print(f"seed {seed}: {error}", file=sys.stderr)
        seconds.append(time.process_time() - start)
    median_steps = f"{statistics.median(steps):.0f}" if steps else "-"
    times = f"{statistics.median(seconds):.3f} | {max(seconds):.3f}"
    return f"{len(steps)}/{seed_count} | {times} | {median_steps}"


def main() -> None:
    """Print the Markdown table of times."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--probes", type=int, default=PROBE_COUNT, help="choices tried in a step")
    parser.add_argument("--only", default="", help="run the puzzles whose name contains this text")
    args = parser.parse_args()
    names = [name for name in PUZZLES if args.only in name]
    if min(args.seeds, args.probes) < 1 or not names:
        parser.error("--seeds and --probes must be at least 1, and --only must match a puzzle")
    columns = "solved | Median s | Longest s | Steps"
    print(f"| Puzzle | Crossing: {columns} | Closure only: {columns} |")
    print("|---" + "|--:" * 8 + "|")
    for name in names:
        crossing, baseline = (
            measure_search(PUZZLES[name], strategy, args.seeds, args.probes)
            for strategy in (extend_by_crossing, extend_by_closure)
        )
        print(f"| {name} | {crossing} | {baseline} |", flush=True)


if __name__ == "__main__":
    main()

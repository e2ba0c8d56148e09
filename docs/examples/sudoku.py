"""Sudoku of side 4, 6 or 9. Usage: python sudoku.py [GRID], row by row, . for an empty cell."""

import itertools
import math
import sys

from search import Puzzle, solve_or_exit

import aml_fast as aml  # or aml_ref

Cell = tuple[int, int]
Entry = tuple[Cell, int]

BOX_SHAPES = {4: (2, 2), 6: (2, 3), 9: (3, 3)}


def list_units(side: int) -> dict[str, list[Cell]]:
    """Return the cells of each row, column and box, by the unit's name."""
    height, width = BOX_SHAPES[side]
    units: dict[str, list[Cell]] = {}
    for row, column in itertools.product(range(side), repeat=2):
        box = row // height * height + column // width
        for name in (f"row {row}", f"column {column}", f"box {box}"):
            units.setdefault(name, []).append((row, column))
    return units


def make_sudoku_puzzle(grid: str) -> Puzzle[Entry]:
    """Return the puzzle for `grid`, which has a digit or a dot for each cell, row by row."""
    marks = "".join(grid.split())
    side = math.isqrt(len(marks))
    valid_marks = set(".123456789"[: side + 1])
    if side not in BOX_SHAPES or side**2 != len(marks) or not set(marks) <= valid_marks:
        raise ValueError(
            "a grid has 16, 36 or 81 marks, each a digit from 1 to its side or a dot, "
            f"not {marks!r}"
        )
    cells = [(row, column) for row in range(side) for column in range(side)]
    clues = [(cell, int(mark)) for cell, mark in zip(cells, marks, strict=True) if mark != "."]
    digits, units = range(1, side + 1), list_units(side)

    vocabulary = aml.Vocabulary()
    has, lacks, pick = (vocabulary.family(name, cells, digits) for name in ("has", "lacks", "pick"))
    contains = vocabulary.family("contains", units, digits)
    board, contradiction = vocabulary.constant("board"), vocabulary.constant("⊥")

    positive = [(aml.join(contains.values()), board), *((has[clue], board) for clue in clues)]
    for (cell, digit), entry in has.items():
        box, column, row = cell_units = sorted(unit for unit in units if cell in units[unit])
        absent_elsewhere = [
            aml.join(lacks[other, digit] for other in units[unit] if other != cell)
            for unit in cell_units
        ]
        no_other_digit = aml.join(lacks[cell, other] for other in digits if other != digit)
        positive += [
            (contains[row, digit] | contains[column, digit], entry),
            (contains[box, digit], entry),
            (aml.join(absent_elsewhere), board | entry),  # a digit once in a unit
            (no_other_digit, board | entry),  # one digit in a cell
            (entry, board | no_other_digit),  # the last digit of a cell
            *((entry, board | absent) for absent in absent_elsewhere),  # the last cell of a unit
            (entry, board | pick[cell, digit]),
            (contradiction, entry | lacks[cell, digit]),
        ]
    negative = [(contradiction, board)]
    negative += [(aml.join(lacks[cell, digit] for digit in digits), board) for cell in cells]
    absences = aml.join(lacks.values())
    for unit, digit in contains:
        outside = aml.join(has[cell, digit] for cell in cells if cell not in units[unit])
        negative.append((contains[unit, digit], absences | outside))

    def is_solved(entries: list[Entry]) -> bool:
        digit_at = dict(entries)
        return (
            len(digit_at) == len(entries) == side**2
            and all(digit_at[cell] == digit for cell, digit in clues)
            and all({digit_at[cell] for cell in unit} == set(digits) for unit in units.values())
        )

    theory = aml.Theory(vocabulary.signature, positive, negative)
    return Puzzle(theory, board, contradiction, has, lacks, aml.join(pick.values()), is_solved)


def make_first_box_grid(side: int) -> str:
    """Return the grid whose only clues are 1, 2, 3, ... in its first box."""
    clues = {cell: str(digit) for digit, cell in enumerate(list_units(side)["box 0"], 1)}
    return "".join(clues.get((row, column), ".") for row in range(side) for column in range(side))


if __name__ == "__main__":
    try:
        puzzle = make_sudoku_puzzle("".join(sys.argv[1:]) or make_first_box_grid(9))
    except ValueError as error:
        sys.exit(str(error))
    solution = [digit for _, digit in sorted(solve_or_exit(puzzle))]
    for line in itertools.batched(solution, math.isqrt(len(solution)), strict=True):
        print(*line)

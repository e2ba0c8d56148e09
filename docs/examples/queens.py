"""N-queens completion. Usage: python queens.py [N [ROW,COLUMN ...]], counting from 0."""

import itertools
import sys
from collections.abc import Sequence

from search import Puzzle, solve_or_exit

import aml_fast as aml  # or aml_ref

Square = tuple[int, int]


def is_attacking(first: Square, second: Square) -> bool:
    """Return whether queens on two different squares share a row, a column or a diagonal."""
    row_distance, column_distance = (abs(a - b) for a, b in zip(first, second, strict=True))
    return first != second and (
        row_distance == 0 or column_distance == 0 or row_distance == column_distance
    )


def make_queens_puzzle(side: int, clues: Sequence[Square] = ()) -> Puzzle[Square]:
    """Return the puzzle of `side` non-attacking queens, with some on the squares `clues`."""
    squares = [(row, column) for row in range(side) for column in range(side)]
    if side < 2 or not set(clues) <= set(squares):
        raise ValueError(
            f"the side must be at least 2 and the queens on the board, not {side} and {list(clues)}"
        )
    vocabulary = aml.Vocabulary()
    queen, empty, pick = (vocabulary.family(name, squares) for name in ("queen", "empty", "pick"))
    board, contradiction = vocabulary.constant("board"), vocabulary.constant("⊥")

    positive = [(queen[square], board) for square in clues]
    for square in squares:
        attacked = aml.join(empty[other] for other in squares if is_attacking(square, other))
        lines = [
            [other for other in squares if other[axis] == square[axis] and other != square]
            for axis in (0, 1)
        ]
        positive += [
            (attacked, board | queen[square]),
            # The last free square of a row or a column.
            *((queen[square], board | aml.join(empty[other] for other in line)) for line in lines),
            (queen[square], board | pick[square]),
            (contradiction, queen[square] | empty[square]),
        ]

    def is_solved(queens: list[Square]) -> bool:
        has_attack = any(is_attacking(*pair) for pair in itertools.combinations(queens, 2))
        return len(queens) == side and set(clues) <= set(queens) and not has_attack

    theory = aml.Theory(vocabulary.signature, positive, [(contradiction, board)])
    return Puzzle(theory, board, contradiction, queen, empty, aml.join(pick.values()), is_solved)


if __name__ == "__main__":
    try:
        side_text, *clue_texts = sys.argv[1:] or ["8", "3,1", "4,3"]
        side = int(side_text)
        clues = [
            (int(row), int(column)) for row, column in (text.split(",") for text in clue_texts)
        ]
        queens = solve_or_exit(make_queens_puzzle(side, clues))
    except ValueError as error:
        sys.exit(f"{error}\n{__doc__}")
    for row in range(side):
        print(*("Q" if (row, column) in queens else "." for column in range(side)))

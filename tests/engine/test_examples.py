"""The programs in docs/examples, at small sizes and with either engine."""

import importlib
import itertools
import re
import subprocess
import sys

import numpy as np
import pytest

import aml_fast
from tests.helpers.engines import ENGINES
from tests.helpers.paths import ROOT_DIRECTORY

EXAMPLES_DIRECTORY = ROOT_DIRECTORY / "docs" / "examples"
PRISM = [tuple(edge) for edge in ["ab", "bc", "ca", "xy", "yz", "zx", "ax", "by", "cz"]]


@pytest.fixture
def import_examples(monkeypatch):
    """Return a function that imports examples anew, as if each said `import ENGINE as aml`."""
    monkeypatch.syspath_prepend(EXAMPLES_DIRECTORY)

    def import_examples(engine, *names):
        with monkeypatch.context() as patch:
            patch.setitem(sys.modules, "aml_fast", engine)
            modules = [importlib.import_module(name) for name in names]
        for path in EXAMPLES_DIRECTORY.glob("*.py"):
            sys.modules.pop(path.stem, None)
        assert all(module.aml is engine for module in modules)
        return modules

    return import_examples


def check_sudoku(entries, clues, height, width):
    side = height * width
    assert sorted(cell for cell, _ in entries) == list(itertools.product(range(side), repeat=2))
    for unit in (lambda r, c: r, lambda r, c: c, lambda r, c: (r // height, c // width)):
        assert len({(unit(*cell), digit) for cell, digit in entries}) == side**2
    assert all(clues[r * side + c] in (".", str(digit)) for (r, c), digit in entries)


def check_queens(squares, side):
    assert len(squares) == side
    for line in (lambda r, c: r, lambda r, c: c, lambda r, c: r + c, lambda r, c: r - c):
        assert len({line(*square) for square in squares}) == side


def check_cycle(edges, graph):
    vertices = set(itertools.chain(*graph))
    assert set(map(frozenset, edges)) <= set(map(frozenset, graph))
    assert all(sum(v in edge for edge in edges) == 2 for v in vertices)
    reached = {min(vertices)}
    for _ in vertices:
        reached |= {v for edge in edges if reached & set(edge) for v in edge}
    assert reached == vertices


def test_both_engines_find_the_same_solutions(import_examples):
    solutions = []
    for engine in ENGINES:
        search, sudoku, queens, hamilton = import_examples(
            engine, "search", "sudoku", "queens", "hamilton"
        )
        clues = "12..34..2143...."
        puzzles = (
            sudoku.make_sudoku_puzzle(clues),
            queens.make_queens_puzzle(5, [(0, 1)]),
            hamilton.make_cycle_puzzle(PRISM),
        )
        solutions.append([search.solve_puzzle(puzzle) for puzzle in puzzles])
        grid, squares, cycle = (solution.choices for solution in solutions[-1])
        check_sudoku(grid, clues, 2, 2)
        check_queens(squares, 5)
        check_cycle(cycle, PRISM)
        assert (0, 1) in squares and all(solution.step_count for solution in solutions[-1])
    assert solutions[0] == solutions[1]


@pytest.mark.parametrize("strategy", ["extend_by_crossing", "extend_by_closure"])
def test_larger_puzzles(import_examples, strategy):
    search, sudoku, hamilton = import_examples(aml_fast, "search", "sudoku", "hamilton")
    strategy, graph = getattr(search, strategy), hamilton.make_petersen_graph(9, 2)
    for height, width in [(2, 3), (3, 3)]:
        clues = sudoku.make_first_box_grid(height * width)
        check_sudoku(
            search.solve_puzzle(sudoku.make_sudoku_puzzle(clues), strategy=strategy).choices,
            clues,
            height,
            width,
        )
    for seed in range(5):
        check_cycle(
            search.solve_puzzle(hamilton.make_cycle_puzzle(graph), seed, strategy=strategy).choices,
            graph,
        )


@pytest.mark.parametrize("strategy", ["extend_by_crossing", "extend_by_closure"])
def test_the_search_finds_a_completion_exactly_when_there_is_one(import_examples, strategy):
    search, queens = import_examples(aml_fast, "search", "queens")
    # Six queens have four solutions, and they use each square off the long diagonals once.
    for r, c in itertools.product(range(6), repeat=2):
        puzzle = queens.make_queens_puzzle(6, [(r, c)])
        if r in (c, 5 - c):
            with pytest.raises(search.NoSolutionError, match="there is no solution"):
                search.solve_puzzle(puzzle, strategy=getattr(search, strategy))
        else:
            check_queens(search.solve_puzzle(puzzle, strategy=getattr(search, strategy)).choices, 6)


def test_unsolvable_puzzles_say_why(import_examples, aml):
    search, sudoku, queens, hamilton = import_examples(
        aml, "search", "sudoku", "queens", "hamilton"
    )
    with pytest.raises(search.NoSolutionError, match=r"(?s)there is no solution.*has\[0,3,1\]"):
        search.solve_puzzle(sudoku.make_sudoku_puzzle("1..1" + "." * 12))
    with pytest.raises(search.NoSolutionError, match="ruled out every choice"):
        search.solve_puzzle(queens.make_queens_puzzle(3))
    with pytest.raises(search.NoSolutionError, match="gave up after 0 steps"):
        search.solve_puzzle(queens.make_queens_puzzle(5), max_steps=0)
    with pytest.raises(search.NoSolutionError, match="'d' has fewer than two edges"):
        hamilton.make_cycle_puzzle([*PRISM, ("a", "d")])


def test_a_digit_lies_in_its_row_and_column_and_in_its_box(import_examples):
    (sudoku,) = import_examples(aml_fast, "sudoku")
    theory = sudoku.make_sudoku_puzzle("." * 16).theory
    for left in [["row 3,1", "column 2,1"], ["box 3,1"]]:
        duple = theory.signature.check_duple(
            ([f"contains[{unit}]" for unit in left], ["has[3,2,1]"])
        )
        assert duple in theory.positive


def test_the_petersen_graph_has_no_cycle(import_examples):
    search, hamilton = import_examples(aml_fast, "search", "hamilton")
    with pytest.raises(search.NoSolutionError, match="ruled out every choice"):
        search.solve_puzzle(hamilton.make_cycle_puzzle(hamilton.make_petersen_graph(5, 2)))


def test_bars_are_learned_and_plotted(import_examples, aml, tmp_path):
    (bars,) = import_examples(aml, "bars")
    task = bars.BarsTask(side=3, noise=0.3)
    model = task.train_model(batch_count=6, images_per_class=60)
    assert task.measure_error(model, 400) < 0.1
    task.plot_atoms(model, tmp_path / "atoms.png")
    assert (tmp_path / "atoms.png").read_bytes().startswith(b"\x89PNG")


def test_rules_lower_the_error(import_examples, aml):
    (example,) = import_examples(aml, "rules_and_data")
    runs = [
        example.measure_errors(train_size=30, seed=seed, test_size=200, batch_count=3)
        for seed in range(10)
    ]
    assert sum(run["rows and rules"] for run in runs) < 0.8 * sum(run["rows"] for run in runs)


@pytest.mark.parametrize(
    ("command", "status", "text"),
    [
        ("sudoku.py 12.. 34.. 2143 43.1", 0, "1 2 3 4\n3 4 1 2\n2 1 4 3\n4 3 2 1\n"),
        ("sudoku.py 123", 1, "a grid has 16, 36 or 81 marks"),
        ("queens.py 4 0,1", 0, ". Q . .\n. . . Q\nQ . . .\n. . Q .\n"),
        ("queens.py 4 0,0", 1, "there is no solution"),
        ("hamilton.py a-b b-c c-d d-a a-c", 0, "a-b b-c c-d a-d\n"),
    ],
)
def test_scripts(command, status, text):
    script, *arguments = command.split()
    command = [sys.executable, "-X", "utf8", EXAMPLES_DIRECTORY / script, *arguments]
    result = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=60)
    assert result.returncode == status
    assert (result.stderr if status else result.stdout).startswith(text)


@pytest.fixture
def run_tutorial(import_examples, monkeypatch, capsys):
    """Return a function that runs mnist.py with some arguments, and returns what it printed."""
    (mnist,) = import_examples(aml_fast, "mnist")

    def run_main(*arguments):
        monkeypatch.setattr(sys, "argv", ["mnist.py", *map(str, arguments), "--cutoffs", "60"])
        mnist.main()
        return capsys.readouterr().out

    return run_main


def test_the_digit_tutorial(import_examples, run_tutorial, tmp_path):
    text = run_tutorial("--picture", tmp_path / "atoms.png")
    errors = [float(match) for match in re.findall(r"([\d.]+)%\n", text)]
    rates = re.search(r"([\d.]+)% false positives, ([\d.]+)% false negatives", text).groups()
    assert errors[-1] < 8 < errors[0] and max(map(float, rates)) < 5
    assert (tmp_path / "atoms.png").read_bytes().startswith(b"\x89PNG")

    (mnist,) = import_examples(aml_fast, "mnist")
    training, test = mnist.read_digits(None)
    path = tmp_path / "digits.npz"
    np.savez(
        path,
        x_train=training.images,
        y_train=training.labels,
        X_test=test.images,
        y_test=test.labels,
    )
    assert re.findall(r"[\d.]+%", run_tutorial(path)) == re.findall(r"[\d.]+%", text)


def test_the_digit_tutorial_inspects_a_saved_model(run_tutorial, tmp_path, capsys):
    path = tmp_path / "model.json"
    trained = run_tutorial("--last-batch", 3, "--save", path)
    report, _ = run_tutorial("--model", path).split("Peak memory")
    assert "The largest has" in report and report in trained

    aml_fast.Atomization(20).save(path)
    with pytest.raises(SystemExit):
        run_tutorial("--model", path)
    assert "has 20 constants, but images of shape (8, 8) need 138" in capsys.readouterr().err


def test_the_atom_viewer_plots_a_model_of_either_engine(
    import_examples, aml, monkeypatch, tmp_path
):
    (mnist,) = import_examples(aml_fast, "mnist")
    saved_plots = []
    monkeypatch.setattr(
        "matplotlib.figure.Figure.savefig", lambda figure, *_, **__: saved_plots.append(figure)
    )
    # On 2 × 2 pixels: digit 3 is inked at the top left or blank at the bottom right.
    mnist.plot_atoms(aml.Atomization(18, [{0, 7, 8 + 3}, {2}]), (2, 2), tmp_path / "atoms.png")
    (figure,) = saved_plots
    plotted = {index: axes.images[-1] for index, axes in enumerate(figure.axes) if axes.images}
    assert list(plotted) == [3 * mnist.ATOMS_PER_DIGIT]
    (image,) = plotted.values()
    np.testing.assert_allclose(image.get_array(), mnist.PIXEL_COLORS[[[1, 0], [0, 2]]])

"""The worked run in the reading guide is what the code does."""

import runpy
from pathlib import Path

from aml_ref import Atom

DOCS = Path(__file__).parents[2] / "docs"
SCRIPT = str(DOCS / "examples" / "worked_run.py")


def test_the_guide_shows_what_the_run_prints(capsys, tmp_path):
    runpy.run_path(SCRIPT)["main"](tmp_path / "run.png")
    guide = (DOCS / "background" / "reading.md").read_text(encoding="utf-8")
    assert f"```text\n{capsys.readouterr().out}```" in guide
    assert (tmp_path / "run.png").read_bytes().startswith(b"\x89PNG")


def test_the_lattice_of_two_atoms_is_a_square():
    covers = runpy.run_path(SCRIPT)["compute_covers"]([Atom({0, 1}), Atom({1, 2})])
    actual = {frozenset(high): set(lows) for high, lows in covers.items()}
    top, left, right, bottom = map(frozenset, [range(5), {0, 3, 4}, {2, 3, 4}, {3, 4}])
    assert actual == {top: {left, right}, left: {bottom}, right: {bottom}, bottom: set()}

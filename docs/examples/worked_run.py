"""Two batches of sparse crossing on five constants, step by step, for docs/background/reading.md.

This prints them, and draws the models:

    python docs/examples/worked_run.py docs/figures/worked-run.png
"""

import itertools
import string
import sys
from collections.abc import Iterable, Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from aml_ref import Atom, Duple, Options, Signature, State, Term, Theory
from aml_ref.algebra import below, holds, respects
from aml_ref.batch import run_batch
from aml_ref.dual import Dual, compute_cotrace
from aml_ref.training.phases import Accepted, Constrained, Crossed, Reduced, Simplified

SIGNATURE = Signature(["rain", "hose", "wet", "cold", "ice"])
FIRST_THEORY = Theory(
    SIGNATURE,
    positive=[(["wet"], ["rain"]), (["wet"], ["hose"]), (["ice"], ["wet", "cold"])],
    negative=[(["ice"], ["rain"]), (["ice"], ["cold"]), (["rain"], ["hose"])],
)
SECOND_THEORY = Theory(
    SIGNATURE,
    positive=[(["cold"], ["ice"])],
    negative=[(["ice"], ["cold"]), (["hose"], ["rain", "ice"])],
)
SEED = 0


def print_row(step: str, label: str, items: Iterable[str]) -> None:
    """Print one line of the run: the number of its step, a label and some items."""
    print(f"{step:2} {label:11}", "  ".join(items) or "none")


def format_duples(duples: Iterable[Duple], sign: str) -> Iterable[str]:
    """Return each duple as its two terms around `sign`."""
    return (f" {sign} ".join(map(SIGNATURE.show, duple)) for duple in duples)


def format_indicators(dual: Dual) -> Iterable[str]:
    """Return each indicator after the letter that stands for it in co-traces."""
    return (f"{string.ascii_lowercase[i]}={SIGNATURE.show(item)}" for i, item in enumerate(dual))


def format_atoms(atoms: Iterable[Atom], dual: Dual) -> Iterable[str]:
    """Return each atom followed by its co-trace in `dual`, as letters in brackets."""
    for atom in atoms:
        letters = "".join(string.ascii_lowercase[i] for i in sorted(compute_cotrace(atom, dual)))
        yield f"{SIGNATURE.show(atom)}[{letters}]"


def print_batch(theory: Theory, before: State, batch_index: int) -> State:
    """Run a batch from the state `before`, print the sets of each step, and return its state."""
    print(f"Batch {batch_index}")
    for phase in run_batch(
        SIGNATURE, before, theory.positive, theory.negative, [], SEED, batch_index, Options()
    ):
        match phase:
            case Accepted(positive, negative):
                print_row("1", "positives", format_duples(positive, "≤"))
                print_row("", "negatives", format_duples(negative, "≰"))
                refuted = [atom for atom in before.union if not respects(atom, positive)]
                print_row("2", "refuted", map(SIGNATURE.show, refuted))
            case Reduced(candidates, dual):
                print_row("3", "candidates", map(SIGNATURE.show, candidates))
                print_row("4", "indicators", format_indicators(dual))
            case Constrained(master):
                print_row("5", "master", format_atoms(master, dual))
            case Crossed(duple, crossed):
                print_row("6", "cross", format_duples([duple], "≤"))
                print_row("", "  removed", format_atoms(subtract_atoms(master, crossed), dual))
                print_row("", "  added", format_atoms(subtract_atoms(crossed, master), dual))
                master = crossed
            case Simplified(simplified):
                print_row("7", "dropped", format_atoms(subtract_atoms(master, simplified), dual))
                master = simplified
            case State() as after:
                print_row("8", "master", format_atoms(after.master, dual))
                print_row("", "union adds", map(SIGNATURE.show, after.union[after.tested :]))
    return after


def subtract_atoms(atoms: Sequence[Atom], others: Sequence[Atom]) -> list[Atom]:
    """Return those `atoms` that are not in `others`, in order."""
    return [atom for atom in atoms if atom not in others]


def compute_covers(model: Sequence[Atom]) -> dict[Term, list[Term]]:
    """Map each element of `model`, as its largest term, to the elements directly below it."""
    constants = range(SIGNATURE.size)
    terms = (Term(t) for n in constants for t in itertools.combinations(constants, n + 1))
    elements = {Term(c for c in constants if holds(model, Duple(Term({c}), t))) for t in terms}
    # Between largest terms, and only between them, set inclusion is the model's order.
    ordered = sorted(elements, key=lambda term: (len(term), sorted(term)))
    return {
        high: [low for low in ordered if low < high and not any(low < x < high for x in ordered)]
        for high in ordered
    }


def plot_lattice(axes: Axes, title: str, model: Sequence[Atom], names: dict[Atom, str]) -> None:
    """Draw the Hasse diagram of `model`, with the `names` of the atoms below each element."""
    covers, letters = compute_covers(model), {atom: names[atom] for atom in names if atom in model}
    height: dict[Term, int] = {}
    for high, lows in covers.items():
        height[high] = max((height[low] + 1 for low in lows), default=0)
    x: dict[Term, float] = {}
    for level in range(max(height.values()) + 1):
        row = [term for term in covers if height[term] == level]
        row.sort(key=lambda term: sum(x[low] for low in covers[term]) / max(len(covers[term]), 1))
        x |= {term: (i + 0.5) / len(row) for i, term in enumerate(row)}
    for high, lows in covers.items():
        for low in lows:
            axes.plot([x[low], x[high]], [height[low], height[high]], color="0.6", linewidth=1)
        atoms = " ".join(letter for atom, letter in letters.items() if below(atom, high))
        label = " ".join(map(SIGNATURE.format_constant, sorted(high))) + "\n" + atoms
        box = {"boxstyle": "round", "facecolor": "#e8f0fa", "edgecolor": "0.4"}
        axes.text(x[high], height[high], label, ha="center", va="center", size=9, bbox=box)
    legend = [f"{letter} = {SIGNATURE.show(atom)}" for atom, letter in letters.items()]
    lines = ("     ".join(row) for row in itertools.batched(legend, 3, strict=False))
    axes.text(0.5, -0.6, "\n".join(lines), ha="center", va="top", size=9, linespacing=1.6)
    axes.set(title=title, xlim=(0, 1), ylim=(-1.2, max(height.values()) + 0.4))
    axes.set_axis_off()


def main(image_path: str) -> None:
    """Print both batches, and save a plot of their masters at `image_path`."""
    first = print_batch(FIRST_THEORY, State(master=SIGNATURE.principal_atoms), 0)
    masters = [first.master, print_batch(SECOND_THEORY, first, 1).master]
    distinct_atoms = dict.fromkeys(itertools.chain(*masters))
    names = dict(zip(distinct_atoms, string.ascii_uppercase, strict=False))
    figure = Figure(figsize=(11, 5.5), layout="constrained")
    for batch_index, axes in enumerate(figure.subplots(1, 2)):
        plot_lattice(axes, f"The master after batch {batch_index}", masters[batch_index], names)
    figure.savefig(image_path, dpi=100)


if __name__ == "__main__":
    main(sys.argv[1])

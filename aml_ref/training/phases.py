"""What a batch yields, and how that becomes the calls to a watcher and a report.

>>> from aml_ref import Options, Signature
>>> from aml_ref.batch import run_batch
>>> phases = run_batch(Signature(2), State(), [], [], [], 0, 0, Options())
>>> consume_phases(phases, State(), watch=lambda phase, **sets: print(phase, *sets))[1]
start positive negative master union
dual candidates indicators
constrain master
simplify master
finish master union stored
Report(candidates=0, indicators=0, master=0, union=0, left_out=())
"""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from aml_ref.algebra import Atom, Duple
from aml_ref.dual import Dual


class Accepted(NamedTuple):
    """After step 1: the batch's duples, and the soft negatives that cannot hold beside them."""

    positive: Sequence[Duple]
    negative: Sequence[Duple]
    left_out: Sequence[Duple]


class Reduced(NamedTuple):
    """After step 4: the candidates, and those of them that were kept."""

    candidates: Dual
    indicators: Dual


class Constrained(NamedTuple):
    """After step 5: a master that meets the trace constraints."""

    master: Sequence[Atom]


class Crossed(NamedTuple):
    """After step 6, for each positive that did not hold: a master in which it does."""

    duple: Duple
    master: Sequence[Atom]


class Simplified(NamedTuple):
    """After step 7: a part of the master with the same co-traces."""

    master: Sequence[Atom]


class State(NamedTuple):
    """After step 8: what one batch hands to the next.

    Attributes
    ----------
    master : sequence of Atom
        The master's atoms. The first master is the freest one.
    union : sequence of Atom
        The union's atoms, oldest first.
    tested : int
        How many leading union atoms are older than the last batch, and survived its positives.
    stored : sequence of Duple
        The positives that needed crossing. They join the next batch.
    skip : int
        The counter f: one union atom in f + 1 gives a pinning term.
    """

    master: Sequence[Atom] = ()
    union: Sequence[Atom] = ()
    tested: int = 0
    stored: Sequence[Duple] = ()
    skip: int = 0


Phase = Accepted | Reduced | Constrained | Crossed | Simplified | State

Watcher = Callable[..., None]
"""Called as `watch(phase, **sets)` after each phase of a batch."""


class Report(NamedTuple):
    """The sizes that one batch reached.

    Attributes
    ----------
    candidates, indicators : int
        The number of indicators before and after their reduction.
    master, union : int
        The number of atoms in each model after the batch.
    left_out : tuple of Duple
        The soft negatives that could not hold.
    """

    candidates: int
    indicators: int
    master: int
    union: int
    left_out: tuple[Duple, ...]


def consume_phases(
    phases: Iterable[Phase], before: State, watch: Watcher | None
) -> tuple[State, Report]:
    """Pass each phase of a batch to `watch`, and return the batch's final state and report.

    `before` is the state that the batch starts from.
    """
    watch = watch or (lambda phase, **sets: None)
    for phase in phases:
        match phase:
            case Accepted(positive, negative, left_out):
                models = {"master": before.master, "union": before.union}
                watch("start", positive=positive, negative=negative, **models)
            case Reduced(candidates, indicators):
                watch("dual", candidates=candidates, indicators=indicators)
            case Constrained(master):
                watch("constrain", master=master)
            case Crossed(duple, master):
                watch("cross", duple=duple, master=master)
            case Simplified(master):
                watch("simplify", master=master)
            case State(master=master, union=union, stored=stored) as after:
                watch("finish", master=master, union=union, stored=stored)
    return after, Report(len(candidates), len(indicators), len(master), len(union), tuple(left_out))

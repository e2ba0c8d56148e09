"""One batch of sparse crossing, in eight steps.

The *master* is the working model. It starts as the freest semilattice, and satisfies the latest
batch. The *union* collects every master's atoms for as long as they respect later positives.

>>> from aml_ref.algebra import Term
>>> positive, negative = [Duple(Term({0}), Term({1, 2}))], [Duple(Term({0}), Term({1}))]
>>> signature = Signature(3)
>>> freest = State(master=signature.principal_atoms)
>>> *_, state = run_batch(signature, freest, positive, negative, [], 0, 0, Options())
>>> [sorted(atom) for atom in state.master]
[[2], [0, 2]]
"""

from collections.abc import Iterator, Sequence

from aml_ref import trace_constraints
from aml_ref.algebra import Atom, Duple, holds, respects
from aml_ref.closure import closure, contradicted
from aml_ref.crossing import cross, simplify
from aml_ref.draws import Stream, Work
from aml_ref.dual import Dual, pinning_terms
from aml_ref.errors import InconsistentTheory
from aml_ref.reduction import reduce_indicators
from aml_ref.theories.signature import Signature
from aml_ref.training.options import Options
from aml_ref.training.phases import (
    Accepted,
    Constrained,
    Crossed,
    Phase,
    Reduced,
    Simplified,
    State,
)


def run_batch(
    signature: Signature,
    state: State,
    positive: Sequence[Duple],
    negative: Sequence[Duple],
    soft: Sequence[Duple],
    seed: int,
    batch_index: int,
    options: Options,
) -> Iterator[Phase]:
    """Yield the result of each phase of one batch, and last the state for the next batch.

    That state's master satisfies every duple of the batch, and each soft negative that can hold.

    >>> phases = run_batch(Signature(2), State(), [], [], [], 0, 0, Options())
    >>> [type(phase).__name__ for phase in phases]
    ['Accepted', 'Reduced', 'Constrained', 'Simplified', 'State']
    """
    # 1. Shuffle the positives and append the stored ones. Reject a contradiction.
    shuffled = Stream(seed, Work.SHUFFLE, batch_index).shuffle_items(positive)
    positive = list(dict.fromkeys([*shuffled, *state.stored]))
    if conflicts := contradicted(signature, positive, negative):
        raise InconsistentTheory(signature, positive, conflicts)
    skipped = contradicted(signature, positive, soft)
    negative = [*negative, *(duple for duple in soft if duple not in skipped)]
    yield Accepted(positive, negative, skipped)

    # 2. Drop the union atoms that these positives refute.
    surviving = [atom for atom in state.union if respects(atom, positive)]

    # 3. Gather the candidate indicators.
    stream = Stream(seed, Work.DUAL, batch_index)
    closures = [closure(signature, positive, duple.right) for duple in negative]
    pinning = pinning_terms(signature, surviving, state.skip, stream)
    candidates = list(dict.fromkeys(closures + pinning))

    # 4. Reduce them. With few closures among them, new atoms would only repeat old ones.
    dual: Dual = candidates
    if options.reduce_indicators:
        dual = reduce_indicators(candidates, negative, stream)
    has_few_closures = len(set(dual) & set(closures)) < options.closure_share * len(dual)
    yield Reduced(candidates, dual)

    # 5. Meet the trace constraints.
    if options.trace_constraints == "fresh":
        master = trace_constraints.fresh(signature, state.master)
    else:
        stream = Stream(seed, Work.CONSTRAIN, batch_index)
        master = trace_constraints.minimal(
            signature, state.master, positive, negative, dual, stream
        )
    yield Constrained(master)

    # 6. Cross each positive in turn, and 7. simplify when the master has grown, and at the end.
    stream = Stream(seed, Work.CROSS, batch_index)
    crossed = []
    baseline_count = _count_non_principal(signature, master)
    for duple in positive:
        if holds(master, duple):
            continue
        crossed.append(duple)
        master = cross(signature, master, duple, dual, stream)
        yield Crossed(duple, master)
        if _count_non_principal(signature, master) > options.growth * baseline_count:
            master = simplify(signature, master, dual, stream)
            baseline_count = _count_non_principal(signature, master)
            yield Simplified(master)
    master = simplify(signature, master, dual, stream)
    yield Simplified(master)

    # 8. Add the master to the union, and store the positives that needed crossing.
    union = list(dict.fromkeys(surviving + master))
    stored = crossed if options.store_positives else []
    yield State(master, union, len(surviving), stored, state.skip + has_few_closures)


def _count_non_principal(signature: Signature, master: Sequence[Atom]) -> int:
    """Return how many atoms of `master` are not principal, repeats included."""
    principal = set(signature.principal_atoms)
    return sum(atom not in principal for atom in master)

"""The strategies draw theories that exercise crossing, and the degenerate ones too."""

from collections import Counter

from hypothesis import given, settings

import aml_ref
from aml_spec.strategies import theories


def has_growing_crossing(theory):
    """Return whether a crossing of the first batch leaves more distinct atoms than it found."""
    atom_counts, growth = [], []

    def record_phase(phase, master=(), **sets):
        atom_counts.append(len(set(master)))
        growth.append(phase == "cross" and atom_counts[-1] > atom_counts[-2])

    aml_ref.Trainer(theory.signature, watch=record_phase).step(theory)
    return any(growth)


def test_theories_usually_have_a_hard_negative_and_a_crossing_that_adds_atoms():
    counts = Counter()

    @settings(max_examples=300, derandomize=True)
    @given(theories())
    def count_properties(arguments):
        theory = aml_ref.Theory(**arguments)
        counts.update(
            total=1,
            hard_negative=int(bool(theory.negative)),
            growing_crossing=int(has_growing_crossing(theory)),
            chain=int(max(theory.signature.lengths) > 1),
            no_positive=int(not theory.positive),
        )

    count_properties()
    fractions = {name: count / counts["total"] for name, count in counts.items()}
    print(fractions)
    assert 0.75 < fractions["hard_negative"] < 1
    assert fractions["growing_crossing"] > 0.55
    assert fractions["chain"] > 0.4
    assert fractions["no_positive"] > 0

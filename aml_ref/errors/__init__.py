"""The exceptions that a well-formed theory can cause.

>>> from aml_ref import Theory, sparse_crossing
>>> sparse_crossing(Theory(["a", "b"], positive=[({"a"}, {"b"})], negative=[({"a"}, {"b"})]))
Traceback (most recent call last):
aml_ref.errors.InconsistentTheory: the positive duples contradict 1 negative duple:
  {a} ≰ {b} cannot hold:
    {a} ≤ {b}
"""

from collections.abc import Sequence
from functools import cached_property

from aml_ref.algebra import Duple
from aml_ref.explanation import Explainer, Explanation
from aml_ref.theories.signature import Signature

# Limits on the length of an error message.
MAX_MESSAGE_CONFLICTS = 5
MAX_PROOF_LINES = 8
MAX_TERM_CONSTANTS = 6


class InconsistentTheory(ValueError):
    """The positive duples force some negative duples to hold.

    The message is truncated. `explanations` has the proof of every conflict in full.

    Parameters
    ----------
    signature : Signature
        The constants of the duples.
    positive : sequence of Duple
        The positive duples.
    conflicts : sequence of Duple
        The negative duples that `positive` forces to hold.
    """

    def __init__(
        self, signature: Signature, positive: Sequence[Duple], conflicts: Sequence[Duple]
    ) -> None:
        self.signature = signature
        self.positive = tuple(positive)
        self.conflicts = tuple(conflicts)
        super().__init__(signature, self.positive, self.conflicts)

    @cached_property
    def explanations(self) -> tuple[Explanation, ...]:
        """For each conflict, a minimal proof from the positives."""
        return self._explain_conflicts(self.conflicts)

    def __str__(self) -> str:
        count = len(self.conflicts)
        noun = "duples" if count > 1 else "duple"
        lines = [f"the positive duples contradict {count:,} negative {noun}:"]
        for explanation in self._explain_conflicts(self.conflicts[:MAX_MESSAGE_CONFLICTS]):
            lines.append(f"  {explanation.format_claim('≰', MAX_TERM_CONSTANTS)} cannot hold:")
            proof = _truncate_proof(explanation.format_proof(MAX_TERM_CONSTANTS))
            lines += [f"    {step}" for step in proof]
        if count > MAX_MESSAGE_CONFLICTS:
            omitted_count = count - MAX_MESSAGE_CONFLICTS
            lines.append(f"  … and {omitted_count:,} more, in this error's `explanations`")
        return "\n".join(lines)

    def __repr__(self) -> str:
        return f"<InconsistentTheory of {len(self.conflicts)} conflicts>"

    def _explain_conflicts(self, conflicts: Sequence[Duple]) -> tuple[Explanation, ...]:
        """Return the proof of each of `conflicts`."""
        return tuple(map(Explainer(self.signature, self.positive).explain, conflicts))


class TooManyAtoms(RuntimeError):
    """A step of full crossing would exceed `max_atoms`.

    Parameters
    ----------
    needed : int
        The number of atoms that the step would produce.
    limit : int
        The value of `max_atoms`.
    """

    def __init__(self, needed: int, limit: int) -> None:
        self.needed, self.limit = needed, limit
        super().__init__(needed, limit)

    def __str__(self) -> str:
        return (
            f"full crossing needs {self.needed:,} atoms, over the limit of {self.limit:,}; "
            "raise max_atoms, or use sparse crossing"
        )


def _truncate_proof(lines: list[str]) -> list[str]:
    """Return at most `MAX_PROOF_LINES` lines, with a count in place of the middle steps."""
    if len(lines) <= MAX_PROOF_LINES:
        return lines
    head_length = MAX_PROOF_LINES // 2
    tail_length = MAX_PROOF_LINES - head_length - 1
    omitted_count = len(lines) - head_length - tail_length
    return [*lines[:head_length], f"… {omitted_count} more steps", *lines[-tail_length:]]

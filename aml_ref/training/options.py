"""The choices that sparse crossing leaves open.

>>> Options(trace_constraints="all")
Traceback (most recent call last):
ValueError: trace_constraints must be 'fresh' or 'minimal', not 'all'
"""

import math
from dataclasses import dataclass
from typing import Literal

from aml_ref.validation import check_instance, check_real


@dataclass(frozen=True, kw_only=True)
class Options:
    """How a trainer runs each batch. Every choice gives a valid model.

    Parameters
    ----------
    store_positives : bool, default=True
        Carry the positives that needed crossing into the next batch.
    reduce_indicators : bool, default=True
        Keep only enough indicators to witness every negative.
    closure_share : float, default=0.1
        The negative-indicator threshold. When a smaller fraction of the indicators are closures,
        later batches take fewer pinning terms.
    trace_constraints : {"fresh", "minimal"}, default="fresh"
        Add every principal atom to the master, or only those that the constraints need.
    growth : float, default=1.5
        Simplify whenever the number of non-principal atoms has grown by more than this factor.
    """

    store_positives: bool = True
    reduce_indicators: bool = True
    closure_share: float = 0.1
    trace_constraints: Literal["fresh", "minimal"] = "fresh"
    growth: float = 1.5

    def __post_init__(self) -> None:
        check_instance("store_positives", self.store_positives, bool)
        check_instance("reduce_indicators", self.reduce_indicators, bool)
        # A NumPy float32 would otherwise round the comparisons that use these.
        for name, minimum, maximum in [("closure_share", 0, 1), ("growth", 1, math.inf)]:
            value = check_real(name, getattr(self, name), minimum, maximum)
            object.__setattr__(self, name, value)
        if self.trace_constraints not in ("fresh", "minimal"):
            raise ValueError(
                f"trace_constraints must be 'fresh' or 'minimal', not {self.trace_constraints!r}"
            )

"""The invariants of `spec/README.md`, as checks on Python sets that use no code of an engine.

>>> from aml_ref import Theory
>>> theory = Theory(3, positive=[({0}, {1, 2})], negative=[({0}, {1})])
>>> verify([{0, 2}], theory)
>>> verify([{0}], theory)
Traceback (most recent call last):
aml_spec.violation.Violation: invariant 13 (atoms fit freest) fails:
atom {0} discriminates the positive ({0}, {1, 2})

`check_engine`, `strategies` and `machine` need Hypothesis, and `proofs` needs Z3. The rest needs
only the standard library.
"""

from aml_spec.batch_checker import BatchChecker
from aml_spec.engine_check import EngineViolation, check_engine
from aml_spec.models import verify
from aml_spec.violation import Violation

__all__ = ["BatchChecker", "EngineViolation", "Violation", "check_engine", "verify"]

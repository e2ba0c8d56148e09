"""Proofs and counter-examples. The `explainer` extracts them from a `derivation` of the closure.

>>> from aml_ref import Theory
>>> Theory(2, positive=[({0}, {1})]).explain({0}, {1}).follows
True
"""

from aml_ref.explanation.explainer import Explainer, Explanation

__all__ = ["Explainer", "Explanation"]

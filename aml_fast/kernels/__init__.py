"""The hot loops of aml_ref, on bitsets, built for the widest vectors that this CPU has.

Set the environment variable AML_KERNELS to baseline, avx2 or avx512 to choose instead.

Constants appear as *positions*, their indices in `Signature.order`, so a chain is a run of bits.
A term is the bitset of the positions at or below its constants. An atom is the bitset of its
positions or, in storage, the list of its generators.

Each function checks the types, shapes and indices of its arrays. Those errors are for developers.
"""

import importlib.util
import os
import pkgutil

from aml_fast.extensions import import_build

# Started inside a checkout, Python finds these sources first, and the kernels where pip put them.
__path__ = pkgutil.extend_path(__path__, __name__)

VARIANTS: list[str] = [
    variant
    for variant in import_build(__name__, "cpu", "cpu").list_supported_variants()
    if variant == "baseline" or importlib.util.find_spec(f"{__name__}.{variant}_native")
]
"""The variants that this CPU can run and that were built, from the slowest to the fastest."""
VARIANT = os.environ.get("AML_KERNELS") or VARIANTS[-1]
if VARIANT not in VARIANTS:
    raise ImportError(
        f"AML_KERNELS is {VARIANT!r}, but this build has only {', '.join(VARIANTS)} for this CPU"
    )
import_build(__name__, f"{VARIANT}_native", "native")

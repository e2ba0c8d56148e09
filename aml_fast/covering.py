"""aml_ref.covering, on bitsets."""

import aml_ref
from aml_fast.atomization import Atomization
from aml_fast.kernels.native import CoverIndex
from aml_fast.theory import as_theory
from aml_ref.validation import check_integer, check_seed
from aml_ref.validation.calls import require_consistent


def cover(theory: aml_ref.Theory, atoms: int = 4000, seed: int = 0) -> Atomization:
    """Compute `aml_ref.cover` on bitsets."""
    theory = as_theory(theory)
    index = CoverIndex(theory.table)
    if not index.is_consistent:
        require_consistent(theory)
    min_atom_count, seed = check_integer("atoms", atoms), check_seed(seed)
    return Atomization.from_packed(theory.signature, index.run_rounds(seed, min_atom_count))

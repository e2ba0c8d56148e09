"""aml_ref.full_crossing and aml_ref.reduction, on bitsets."""

import aml_ref
from aml_fast.atomization import Atomization, as_atomization
from aml_fast.kernels import native
from aml_fast.theory import as_theory
from aml_ref.full_crossing import MAX_ATOMS
from aml_ref.reduction import MAX_SUBSETS
from aml_ref.validation import check_integer
from aml_ref.validation.calls import check_reduction, require_consistent


def freest_model(theory: aml_ref.Theory, *, max_atoms: int = MAX_ATOMS) -> Atomization:
    """Compute `aml_ref.freest_model` on bitsets."""
    theory = as_theory(theory)
    require_consistent(theory)
    atoms = native.FullCrossing(theory.table).run(check_integer("max_atoms", max_atoms))
    return Atomization.from_packed(theory.signature, atoms)


def reduce_union(
    union: aml_ref.Atomization, theory: aml_ref.Theory, *, share: float = 0.1, seed: int = 0
) -> Atomization:
    """Compute `aml_ref.reduce_union` on bitsets."""
    share, seed = check_reduction(union, theory, share, seed)
    union, table = as_atomization(union), as_theory(theory).table
    return union.take_atoms(native.reduce_union(table, union.generators, share, seed, MAX_SUBSETS))

"""Full crossing builds the freest model, where only what follows from the positives holds.

It is exact and exponential. Sparse crossing is the same step with most products omitted.

>>> model = freest_model(Theory(3, positive=[({0}, {1, 2})]))
>>> [sorted(atom) for atom in model]
[[0, 1], [0, 2], [1], [2]]
"""

from aml_ref.algebra import Atom, Duple, below, discriminates, redundant
from aml_ref.errors import TooManyAtoms
from aml_ref.theories.atomization import Atomization
from aml_ref.theories.theory import Theory
from aml_ref.validation import check_integer
from aml_ref.validation.calls import require_consistent

MAX_ATOMS = 100_000


def full_cross(atoms: set[Atom], duple: Duple, max_atoms: int = MAX_ATOMS) -> set[Atom]:
    """Enforce (L, R): replace each atom that discriminates it by its products with those below R.

    >>> atoms = {Atom({0}), Atom({1})}
    >>> sorted(map(sorted, full_cross(atoms, Duple(frozenset({0}), frozenset({1})))))
    [[0, 1], [1]]
    """
    discriminating = {atom for atom in atoms if discriminates(atom, duple)}
    partners = {atom for atom in atoms if below(atom, duple.right)}
    unchanged = atoms - discriminating
    atom_count = len(unchanged) + len(discriminating) * len(partners)
    if discriminating and atom_count > max_atoms:
        raise TooManyAtoms(atom_count, max_atoms)
    return unchanged | {atom | partner for atom in discriminating for partner in partners}


def freest_model(theory: Theory, *, max_atoms: int = MAX_ATOMS) -> Atomization:
    """Build the freest model, in which L ≤ R holds exactly when L ⊆ closure(R).

    Parameters
    ----------
    theory : Theory
        The duples to satisfy. An inconsistent theory raises `InconsistentTheory`.
    max_atoms : int, default=100_000
        A crossing whose unchanged atoms and products would exceed this raises `TooManyAtoms`.

    Returns
    -------
    Atomization
        The non-redundant atoms of the freest model.

    Examples
    --------
    >>> freest_model(Theory(4, positive=[({0}, {1, 2, 3})]), max_atoms=5)
    Traceback (most recent call last):
    aml_ref.errors.TooManyAtoms: full crossing needs 6 atoms, over the limit of 5; ...
    """
    require_consistent(theory)
    max_atoms = check_integer("max_atoms", max_atoms)
    atoms = set(theory.signature.principal_atoms)
    for duple in theory.positive:
        crossed = full_cross(atoms, duple, max_atoms)
        atoms = {atom for atom in crossed if not redundant(atom, crossed)}
    return Atomization(theory.signature, atoms)

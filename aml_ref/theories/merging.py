"""Merging models that were learned separately, over constants that they share only in part.

>>> first = Atomization(["rain", "wet"], [["rain", "wet"]])
>>> merged = merge_models(first, Atomization(["wet", "ice"], [["ice"]]))
>>> [merged.signature.show(atom) for atom in merged]
['{rain, wet}', '{ice}']
"""

from collections.abc import Iterable, Mapping

from aml_ref.algebra import Atom
from aml_ref.theories.atomization import Atomization
from aml_ref.theories.matching import merge_signatures
from aml_ref.validation import check_instance


def merge_models(first: Atomization, second: Atomization) -> Atomization:
    """Return the union of the atoms of two models, with their constants matched by name.

    The chains of both models hold in the result: an atom that contains a constant gains all those
    above it on either model's chains. Chains that form a cycle raise `ValueError`.

    Parameters
    ----------
    first, second : Atomization
        Two models with named constants, or two with equal signatures.

    Returns
    -------
    Atomization
        A model over the constants of `first`, at the same indices, and then the other constants of
        `second`. For equal signatures it is `first | second`.

    Examples
    --------
    >>> from aml_ref import Signature
    >>> coarse = Atomization(Signature(["≥1", "≥3"], chains=[[0, 1]]), [["≥1", "≥3"]])
    >>> fine = Atomization(Signature(["≥1", "≥2", "≥3"], chains=[[0, 1, 2]]))
    >>> merged = merge_models(coarse, fine)
    >>> [merged.signature.show(atom) for atom in merged]
    ['{≥1, ≥3, ≥2}']
    """
    check_instance("first", first, Atomization)
    check_instance("second", second, Atomization)
    merged = merge_signatures(first.signature, second.signature)
    atoms = [*first, *(Atom(merged.second_indices[c] for c in atom) for atom in second)]
    return Atomization(merged.signature, [close_upward(atom, merged.successors) for atom in atoms])


def close_upward(atom: Atom, successors: Mapping[int, Iterable[int]]) -> Atom:
    """Return the smallest superset of `atom` that contains the `successors` of all its constants.

    >>> sorted(close_upward(Atom({0}), {0: [1], 1: [3]}))
    [0, 1, 3]
    """
    while added := {upper for lower in atom for upper in successors.get(lower, ())} - atom:
        atom |= added
    return atom

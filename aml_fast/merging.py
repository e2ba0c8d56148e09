"""aml_ref.theories.merging, on generators."""

import numpy as np

import aml_ref
from aml_fast.atomization import Atomization, as_atomization
from aml_fast.packing import Ints, RaggedArray, get_packer
from aml_ref.theories.matching import MergedSignature, merge_signatures
from aml_ref.validation import check_instance


def merge_models(first: aml_ref.Atomization, second: aml_ref.Atomization) -> Atomization:
    """Compute `aml_ref.merge_models` without building a set for any atom."""
    check_instance("first", first, aml_ref.Atomization)
    check_instance("second", second, aml_ref.Atomization)
    first, second = as_atomization(first), as_atomization(second)
    if first.signature == second.signature:
        return first | second
    merged = merge_signatures(first.signature, second.signature)
    indptr, constants = RaggedArray.concatenate(
        [
            _reindex_generators(first, np.arange(first.signature.size, dtype=np.int32)),
            _reindex_generators(second, np.array(merged.second_indices, np.int32)),
        ]
    )
    # An atom is the union of the up-sets of its generators.
    up_sets = _find_up_set_generators(merged).take(constants)
    rows = RaggedArray(up_sets.indptr[indptr], up_sets.indices)
    return Atomization.from_packed(
        merged.signature, get_packer(merged.signature).find_generators(rows)
    )


def _reindex_generators(model: Atomization, merged_indices: Ints) -> RaggedArray:
    """Return the generators of `model` as constants, with constant c as `merged_indices[c]`."""
    indptr, positions = model.generators
    constants = np.array(model.signature.order, np.intp)[positions]
    return RaggedArray(indptr, merged_indices[constants])


def _find_up_set_generators(merged: MergedSignature) -> RaggedArray:
    """Return for each constant the generators of the set of all constants at or above it."""
    packer = get_packer(merged.signature)
    chain_stops = packer.chain_stops.tolist()
    generators = [[position] for position in packer.position_of.tolist()]
    # The successors of a constant come before it, so their rows are already complete.
    for constant, successors in merged.successors.items():
        positions = generators[constant] + [p for upper in successors for p in generators[upper]]
        lowest = {chain_stops[position]: position for position in sorted(positions, reverse=True)}
        generators[constant] = list(lowest.values())
    return RaggedArray.from_rows(generators)

"""The bitsets of missed atoms that the engine hands to the readout's kernels."""

import numpy as np
import pytest

import aml_fast


@pytest.mark.parametrize("row_count", [0, 1, 65, 513])
@pytest.mark.parametrize("lengths", [[1] * 70, [1, 2, 3, 4, 7, 8, 31, 255], [5, 256, 700]])
@pytest.mark.parametrize("omitted_chain_count", [0, 1])
def test_a_principal_atom_is_missed_below_its_level(row_count, lengths, omitted_chain_count):
    ends = np.cumsum(lengths)
    chains = [list(range(end - length, end)) for end, length in zip(ends, lengths, strict=True)]
    signature = aml_fast.Signature(int(ends[-1]), chains)
    atoms = aml_fast.Atomization(signature, signature.principal_atoms)
    rng = np.random.default_rng(row_count)
    levels = rng.integers(np.add(lengths, 1), size=(row_count, len(lengths)))
    chain_count = len(lengths) - omitted_chain_count
    levels[:, chain_count:] = 0
    lacks_constant = np.hstack(
        [levels[:, [chain]] <= np.arange(length) for chain, length in enumerate(lengths)]
    )
    terms = aml_fast.Levels(levels[:, :chain_count])
    bitsets = atoms.find_missed_bits(terms).view(np.uint8)
    is_missed = np.unpackbits(bitsets, axis=1, bitorder="little")
    expected = lacks_constant[:, [min(atom) for atom in atoms]]
    assert np.array_equal(is_missed[:, :row_count].T, expected)
    assert not is_missed[:, row_count:].any()
    subset = atoms.take_atoms(np.arange(len(atoms))[::9])
    assert np.array_equal(subset.find_missed_bits(terms).view(np.uint8), bitsets[::9])

"""The state of a paper-preset run, saved between batches.

Random choices depend only on the seed and the batch index, so a resumed run gives the same model
as an uninterrupted one.
"""

import hashlib
import itertools
import math
import os
import time
from collections.abc import Sequence
from typing import NamedTuple, TypedDict

import numpy as np

import aml_fast
import aml_ref
from aml_fast.packing import RaggedArray, get_packer, validate_generators
from aml_fast.theory import as_theory
from aml_learn.exceptions import CheckpointMismatchError
from aml_learn.serialization.archive import FilePath, open_archive, write_archive
from aml_learn.serialization.components import CURVE_COLUMN_COUNT, read_curve
from aml_learn.serialization.validation import Arrays, Count, validate_record
from aml_ref.validation import check_integer

VERSION = 1
MIN_SAVE_INTERVAL_SECONDS = 10.0

BatchSizes = list[tuple[int, ...]]
"""For each batch so far, its numbers of candidates, indicators, master atoms and union atoms."""


class Header(TypedDict):
    """The run's hash, and the trainer's counters."""

    run: str
    tested: Count
    skip: Count
    streak: Count


class PackedState(NamedTuple):
    """An `aml_ref.State` whose atoms are arrays of generators, which take far less memory."""

    master: RaggedArray
    union: RaggedArray
    tested: int
    stored: Sequence[aml_ref.Duple]
    skip: int


class Checkpoint:
    """The file at `path` in which `trainer` saves its run on `theory`."""

    def __init__(self, path: FilePath, theory: aml_ref.Theory, trainer: aml_ref.Trainer) -> None:
        self.path = path
        self.theory = theory
        self.trainer = trainer
        self._run_hash = compute_run_hash(theory, trainer.seed, trainer.options)
        self._last_save_time = -math.inf

    def save_if_due(self, batch_sizes: BatchSizes) -> None:
        """Call `save`, unless that last ran within MIN_SAVE_INTERVAL_SECONDS."""
        if time.monotonic() - self._last_save_time >= MIN_SAVE_INTERVAL_SECONDS:
            self.save(batch_sizes)

    def save(self, batch_sizes: BatchSizes) -> None:
        """Write the trainer's state and the training curve `batch_sizes` to the file."""
        state = _exchange_packed_state(self.trainer)
        stored_terms = get_packer(self.trainer.signature).pack_sets(
            [sorted(term) for duple in state.stored for term in duple]
        )
        header: Header = {
            "run": self._run_hash,
            "tested": state.tested,
            "skip": state.skip,
            "streak": self.trainer.streak,
        }
        arrays: Arrays = {
            "curve": np.array(batch_sizes, np.int64).reshape(-1, CURVE_COLUMN_COUNT),
            "master.starts": state.master.indptr,
            "master.constants": state.master.indices,
            "union.starts": state.union.indptr,
            "union.constants": state.union.indices,
            "stored.starts": stored_terms.indptr,
            "stored.constants": stored_terms.indices,
        }
        write_archive(self.path, "checkpoint", VERSION, header, arrays)
        self._last_save_time = time.monotonic()

    def restore_trainer(self) -> BatchSizes:
        """Set the trainer to the saved state, and return the batches so far: none without a file.

        Raises CheckpointMismatchError if the file is a checkpoint of another run.
        """
        if not os.path.exists(self.path):
            return []
        with open_archive(self.path, "checkpoint", VERSION) as contents:
            header = validate_record(Header, contents.header)
            if header["run"] == self._run_hash:
                return self._restore_from_file(header, contents.arrays)
        # Inside the block, this would be reported as a corrupt file.
        raise CheckpointMismatchError(
            f"the checkpoint {os.fsdecode(self.path)} belongs to a run with other data, "
            "parameters or random_state"
        )

    def _restore_from_file(self, header: Header, arrays: Arrays) -> BatchSizes:
        """Validate the whole file, then set the trainer to it and return its training curve."""
        signature, curve = self.trainer.signature, read_curve(arrays)
        union = _read_distinct_atoms(arrays, "union", signature)
        state = PackedState(
            master=_read_distinct_atoms(arrays, "master", signature),
            union=union,
            tested=check_integer("tested", header["tested"], maximum=union.size),
            stored=_read_stored_duples(arrays, signature),
            skip=check_integer("skip", header["skip"], maximum=len(curve)),
        )
        self.trainer.streak = check_integer("streak", header["streak"], maximum=len(curve))
        self.trainer.batches = len(curve)
        _exchange_packed_state(self.trainer, state)
        return [tuple(sizes) for sizes in curve.tolist()]


def compute_run_hash(theory: aml_ref.Theory, seed: int, options: aml_ref.Options) -> str:
    """Return the SHA-256 that identifies a run. Its input is part of the file format."""
    settings = (
        f"({seed}, Options("
        f"store_positives={options.store_positives}, "
        f"reduce_indicators={options.reduce_indicators}, "
        f"closure_share={options.closure_share}, "
        f"trace_constraints='{options.trace_constraints}', "
        f"growth={options.growth}"
        f"), {len(theory.positive)})"
    )
    digest = hashlib.sha256(settings.encode())
    packed_theory = as_theory(theory)
    for array in get_packer(theory.signature).lengths, packed_theory.terms, packed_theory.pairs:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def _exchange_packed_state(
    trainer: aml_ref.Trainer, new_state: PackedState | None = None
) -> PackedState:
    """Return the state of either engine's `trainer`, and replace it if `new_state` is given.

    No other function knows how `aml_fast.Trainer` packs its state for pickling.
    """
    if isinstance(trainer, aml_fast.Trainer):
        fast_trainer = trainer
    else:
        fast_trainer = aml_fast.Trainer(trainer.signature)
        fast_trainer.state = trainer.state
    master, union, tested, stored, skip = fast_trainer.__getstate__()["packed"]
    if new_state is not None:
        fast_trainer.__setstate__({"packed": tuple(new_state)})
        if fast_trainer is not trainer:
            trainer.state = fast_trainer.state
    return PackedState(RaggedArray(*master), RaggedArray(*union), tested, stored, skip)


def _read_distinct_atoms(arrays: Arrays, name: str, signature: aml_ref.Signature) -> RaggedArray:
    """Return the generators of the atoms called `name`, or raise ValueError if one is invalid."""
    atoms = validate_generators(signature, arrays[f"{name}.starts"], arrays[f"{name}.constants"])
    if len(aml_fast.Atomization.from_packed(signature, atoms)) < atoms.size:
        raise ValueError(f"its {name} repeats an atom")
    return atoms


def _read_stored_duples(arrays: Arrays, signature: aml_ref.Signature) -> list[aml_ref.Duple]:
    """Return the stored positive duples, whose left and right terms alternate in the file."""
    packed = validate_generators(signature, arrays["stored.starts"], arrays["stored.constants"])
    terms = (
        packed.indices[start:stop].tolist() for start, stop in itertools.pairwise(packed.indptr)
    )
    return [signature.check_duple(pair) for pair in itertools.batched(terms, 2, strict=True)]

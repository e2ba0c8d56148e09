"""aml_ref.training.trainer, with the state held in the kernels."""

import threading
from collections.abc import Callable, Iterable, Sequence
from typing import Any, cast, override

import numpy as np

import aml_ref
from aml_fast.atomization import Atomization, make_lazy_atoms
from aml_fast.kernels.native import Learner, sample_indices
from aml_fast.packing import (
    Ints,
    LazySequence,
    RaggedArray,
    deduplicate_rows,
    get_packer,
    pack_duple_indices,
    stack_bitsets,
)
from aml_fast.theory import as_theory, make_lazy_duples, make_table, pack_duples
from aml_ref.algebra import Atom, Duple
from aml_ref.draws import Work
from aml_ref.errors import InconsistentTheory
from aml_ref.theories.signature import Constants, Signature
from aml_ref.training.options import Options
from aml_ref.training.phases import Report, State, Watcher
from aml_ref.training.schedules import Schedule, every_duple
from aml_ref.training.trainer import Run
from aml_ref.validation import check_callable, check_integer


class Trainer(aml_ref.Trainer):
    """Sparse crossing, one batch at a time. See `aml_ref.Trainer`.

    It works fastest when batch after batch comes from one theory, through `step` or `run`.
    """

    _is_busy = False
    _learner: Learner
    _theory: aml_ref.Theory | None
    """The theory that the learner has loaded."""
    _duples: LazySequence[Duple]
    """The duples that the learner's indices refer to, once it has a theory."""
    _stored: Sequence[Duple]
    """The stored positives, while no theory is loaded."""

    @property
    def state(self) -> State:
        """A copy of what the next batch starts from. Assign a `State` to replace it."""
        with self._lock:
            learner = self._learner
            master, union = (
                list(make_lazy_atoms(self.signature, RaggedArray(*atoms)))
                for atoms in (learner.get_master(), learner.get_union())
            )
            return State(master, union, learner.tested, self.stored, learner.skip)

    @state.setter
    def state(self, state: State) -> None:
        master, union = (
            get_packer(self.signature).pack_atoms(map(self.signature.check_atom, atoms))
            for atoms in (state.master, dict.fromkeys(state.union))
        )
        tested = check_integer("tested", state.tested, maximum=union.size)
        stored = [self.signature.check_duple(duple) for duple in state.stored]
        self._restore_state(master, union, tested, stored, check_integer("skip", state.skip))

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            learner = self._learner
            atoms = learner.get_master(), learner.get_union()
            public = {name: value for name, value in vars(self).items() if name[0] != "_"}
            packed = *atoms, learner.tested, self.stored, learner.skip
            return public | {"_uncounted": self._uncounted, "packed": packed}

    def __setstate__(self, fields: dict[str, Any]) -> None:
        vars(self).update(fields)
        self._restore_state(*vars(self).pop("packed"))

    @property
    @override
    def master(self) -> Atomization:
        with self._lock:
            return Atomization.from_packed(self.signature, self._learner.get_master())

    @property
    @override
    def union(self) -> Atomization:
        with self._lock:
            return Atomization.from_packed(self.signature, self._learner.get_union())

    @property
    @override
    def tested(self) -> Atomization:
        with self._lock:
            indptr, positions = self._learner.get_union()
            return Atomization.from_packed(
                self.signature, (indptr[: self._learner.tested + 1], positions)
            )

    @property
    @override
    def stored(self) -> list[Duple]:
        with self._lock:
            if self._theory is None:
                return list(self._stored)
            return self._duples.take(self._learner.get_stored())

    @override
    def replace_master(self, atoms: Iterable[Constants]) -> None:
        with self._lock:
            self._learner.replace_master(Atomization(self.signature, atoms).generators)

    @override
    def filter_union(self, keep: Callable[[Atom], bool]) -> None:
        check_callable("keep", keep)
        with self._lock:
            learner, union = self._learner, RaggedArray(*self._learner.get_union())
            atoms = make_lazy_atoms(self.signature, union)
            kept_indices = np.flatnonzero([bool(keep(atom)) for atom in atoms])
            tested = int((kept_indices < learner.tested).sum())
            self._restore_state(
                learner.get_master(), union.take(kept_indices), tested, self.stored, learner.skip
            )

    @override
    def _initialize_state(self) -> None:
        empty = RaggedArray.make_singletons(0)
        self._restore_state(RaggedArray.make_singletons(self.signature.size), empty, 0, [], 0)

    @override
    def _extend_signature(self, signature: Signature) -> None:
        with self._lock:
            new_positions = np.arange(self.signature.size, signature.size)
            new_atoms = RaggedArray.make_singletons(signature.size).take(new_positions)
            master = RaggedArray(*self._learner.get_master())
            self._learner.replace_master(RaggedArray.concatenate([master, new_atoms]))
            self.signature = signature

    @override
    def _convert_theory(self, theory: aml_ref.Theory) -> aml_ref.Theory:
        return as_theory(theory)

    def _restore_state(
        self,
        master: tuple[Ints, Ints],
        union: tuple[Ints, Ints],
        tested: int,
        stored: Sequence[Duple],
        skip: int,
    ) -> None:
        """Replace the learner by one with this state. `master` and `union` are generators."""
        # The kernels release the GIL, so a second thread must wait for the first.
        self._lock: threading.RLock = vars(self).get("_lock") or threading.RLock()
        with self._lock:
            self._learner = Learner(master, union, tested, skip)
            self._theory, self._stored = None, stored

    @override
    def _sample_indices(
        self, total: int, count: int, work: Work, stream_index: int
    ) -> Sequence[int]:
        return cast("Sequence[int]", sample_indices(total, count, self.seed, work, stream_index))

    @override
    def _execute_batch(
        self,
        theory: aml_ref.Theory,
        positive_indices: Sequence[int],
        negative_indices: Sequence[int],
        watch: Watcher | None,
    ) -> Report:
        return self._call_exclusively(
            self._run_batch, theory, positive_indices, negative_indices, watch
        )

    def _run_batch(
        self,
        theory: aml_ref.Theory,
        positive_indices: Sequence[int],
        negative_indices: Sequence[int],
        watch: Watcher | None,
    ) -> Report:
        """Run and commit one batch in the kernels. The caller holds the lock."""
        if theory is not self._theory:
            self._load_theory(theory)
        learner, seed, batch = self._learner, self.seed, self.batches
        positive = pack_duple_indices(positive_indices, self._positive_count)
        negative = pack_duple_indices(negative_indices, self._negative_count)
        conflicts, left_out = learner.begin_batch(positive, negative, seed, batch, self.threads)
        if conflicts:
            duples = self._duples.take(learner.get_batch_duples()[0])
            raise InconsistentTheory(self.signature, duples, self._duples.take(conflicts))
        soft = tuple(self._duples.take(left_out)) if left_out else ()
        callback = None if watch is None else self._start_watching(watch)
        commit_count = learner.commit_count
        try:
            return Report(*learner.finish_batch(seed, batch, self.options, callback), soft)
        finally:
            # Python may raise a late Ctrl-C just as the kernel returns a finished batch.
            self.batches += learner.commit_count - commit_count

    @override
    def _tested_satisfies(self, theory: aml_ref.Theory) -> bool:
        with self._lock:
            if theory is self._theory:
                return self._call_exclusively(self._learner.tested_satisfies)
            return super()._tested_satisfies(theory)

    def _call_exclusively[T](self, function: Callable[..., T], *arguments: Any) -> T:
        """Call `function` under the lock, or raise RuntimeError if a call is in progress.

        A watcher or a signal handler runs during a batch, and must not reuse its scratch space.
        """
        with self._lock:
            if self._is_busy:
                raise RuntimeError("a trainer cannot run a batch from inside another")
            try:
                self._is_busy = True
                return function(*arguments)
            finally:
                self._is_busy = False

    def _load_theory(self, theory: aml_ref.Theory) -> None:
        """Give the learner the theory's table, with any stored positives that it lacks."""
        fast_theory, stored = as_theory(theory), self.stored
        terms, pairs, table, stored_indices = fast_theory.terms, fast_theory.pairs, None, []
        if stored:
            stored_terms, stored_pairs = pack_duples(self.signature, stored)
            terms, term_indices = deduplicate_rows(stack_bitsets(terms, stored_terms))
            stored_pairs = term_indices[stored_pairs + len(fast_theory.terms)]
            positives = pairs[:, : len(fast_theory.positive)].tolist()
            index_of = {pair: index for index, pair in enumerate(zip(*positives, strict=True))}
            stored_items = enumerate(zip(*stored_pairs.tolist(), strict=True), pairs.shape[1])
            stored_indices = [index_of.setdefault(pair, index) for index, pair in stored_items]
            if len(index_of) > len(fast_theory.positive):
                pairs = np.hstack([pairs, stored_pairs])
                counts = len(fast_theory.positive), len(fast_theory.negative), len(fast_theory.soft)
                table = make_table(self.signature, terms, pairs, *counts)
        duples = make_lazy_duples(self.signature, terms, pairs)
        self._learner.load_table(table or fast_theory.table, np.array(stored_indices, np.int32))
        self._positive_count, self._negative_count = len(theory.positive), len(theory.negative)
        self._theory, self._duples = theory, duples

    def _start_watching(self, watch: Watcher) -> Watcher:
        """Report the start of the batch, and return a callback for the kernels' phases."""
        learner, before = self._learner, self.state
        unpack_atoms = get_packer(self.signature).unpack_atoms
        positive, negative = map(self._duples.take, learner.get_batch_duples())
        watch(
            "start", positive=positive, negative=negative, master=before.master, union=before.union
        )

        def translate_phase(phase: str, duple: int, packed: RaggedArray) -> None:
            if phase == "dual":
                complements, indicator_indices, _, _ = learner.get_batch_details()
                constants = frozenset(self.signature.order)
                candidates = [constants - atom for atom in unpack_atoms(complements)]
                indicators = [candidates[index] for index in indicator_indices]
                watch(phase, candidates=candidates, indicators=indicators)
            elif phase == "cross":
                watch(phase, duple=self._duples[duple], master=unpack_atoms(packed))
            elif phase == "finish":
                _, _, retained_indices, crossed = learner.get_batch_details()
                master = unpack_atoms(packed)
                union = dict.fromkeys([before.union[index] for index in retained_indices] + master)
                stored = self._duples.take(crossed) if self.options.store_positives else []
                watch(phase, master=master, union=list(union), stored=stored)
            else:
                watch(phase, master=unpack_atoms(packed))

        return translate_phase


def sparse_crossing(
    theory: aml_ref.Theory,
    batches: int = 10,
    seed: int = 0,
    *,
    schedule: Schedule = every_duple,
    patience: int | None = None,
    options: Options = Options(),
    check: bool = False,
    threads: int = 1,
) -> Run:
    """Learn a model of a theory with a new trainer. See `aml_ref.sparse_crossing`."""
    theory = as_theory(theory)
    trainer = Trainer(theory.signature, seed=seed, options=options, check=check, threads=threads)
    return trainer.run(theory, batches, schedule=schedule, patience=patience)

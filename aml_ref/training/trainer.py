"""The trainer runs batch after batch of sparse crossing, and keeps the models between them.

>>> theory = Theory(5, positive=[({0}, {1, 2})], negative=[({0}, {1})])
>>> run = sparse_crossing(theory, batches=10, seed=0)
>>> run.master.satisfies(theory), run.union.satisfies(theory)
(True, True)
"""

import copy
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from aml_ref.algebra import Atom, Duple
from aml_ref.batch import run_batch
from aml_ref.draws import Stream, Work
from aml_ref.errors import InconsistentTheory
from aml_ref.theories.atomization import Atomization, check_same_constants
from aml_ref.theories.signature import Constants, Pair, Signature, as_signature
from aml_ref.theories.theory import Theory
from aml_ref.training.options import Options
from aml_ref.training.phases import Report, State, Watcher, consume_phases
from aml_ref.training.schedules import Schedule, every_duple
from aml_ref.validation import (
    check_callable,
    check_collection,
    check_instance,
    check_integer,
    check_seed,
)
from aml_ref.validation.calls import check_duple_indices, require_consistent


class Run(NamedTuple):
    """The result of `Trainer.run` and of `sparse_crossing`.

    Attributes
    ----------
    master : Atomization
        The master of the last batch, which is the final batch if there was one.
    union : Atomization
        A model of the whole theory. Predict with this.
    batches : int
        The number of scheduled batches that the trainer has done. The final batch is not counted.
    """

    master: Atomization
    union: Atomization
    batches: int


class Trainer:
    """Sparse crossing, one batch at a time. A batch that fails leaves the trainer as it was.

    That includes a batch that Ctrl-C interrupts. A trainer can be pickled.

    Parameters
    ----------
    constants : int, iterable of str or Signature
        The number of constants, their names, or their signature.
    seed : int
        The seed of every random choice.
    options : Options
        The variant of the method.
    watch : callable, optional
        Called as `watch(phase, **sets)` after each phase of a batch, with these keywords:

        - "start", after step 1: `positive`, `negative`, and the earlier `master` and `union`.
        - "dual", after step 4: `candidates` and `indicators`.
        - "constrain", after step 5: `master`.
        - "cross", after step 6, for each positive that did not hold: `duple` and `master`.
        - "simplify", after step 7: `master`.
        - "finish", after step 8: `master`, `union` and `stored`.
    check : bool
        Whether `aml_spec` checks each phase against the specification, and raises its `Violation`.
    threads : int
        The number of threads that `aml_fast` may use in a large batch. The atoms do not depend on
        it, and `aml_ref` uses one.

    Attributes
    ----------
    state : State
        What the next batch starts from. It can be read and replaced. The first master is the
        freest semilattice, with one principal atom for each constant.
    batches : int
        The number of batches done.
    streak : int
        The number of consecutive batches after which `tested` satisfied the theory of `run`.

    Examples
    --------
    >>> trainer = Trainer(3, seed=0, check=True)
    >>> trainer.enforce(positive=[({0}, {1, 2})], negative=[({0}, {1})]).indicators
    1
    >>> trainer.batches, trainer.stored
    (1, [Duple(left=frozenset({0}), right=frozenset({1, 2}))])
    """

    state: State
    threads = 1

    _uncounted: int | None = None
    """The value of `batches` at which `streak` has yet to count the last batch, or None."""

    def __init__(
        self,
        constants: int | Iterable[str] | Signature,
        *,
        seed: int = 0,
        options: Options = Options(),
        watch: Watcher | None = None,
        check: bool = False,
        threads: int = 1,
    ) -> None:
        check_instance("options", options, Options)
        check_instance("check", check, bool)
        if watch is not None:
            check_callable("watch", watch)
        self.signature = as_signature(constants)
        self.seed = check_seed(seed)
        self.options = options
        self.watch = watch
        self.check = check
        self.threads = check_integer("threads", threads, minimum=1)
        self.batches = 0
        self.streak = 0
        self._initialize_state()

    @property
    def master(self) -> Atomization:
        """The working model. It satisfies the last batch."""
        return Atomization(self.signature, self.state.master)

    @property
    def union(self) -> Atomization:
        """The atoms of every master so far that no later positive has refuted."""
        return Atomization(self.signature, self.state.union)

    @property
    def tested(self) -> Atomization:
        """The union after step 2 of the last batch, so without that batch's new atoms."""
        return Atomization(self.signature, self.state.union[: self.state.tested])

    @property
    def stored(self) -> list[Duple]:
        """The positives that needed crossing in the last batch. They join the next one."""
        return list(self.state.stored)

    def enforce(
        self, positive: Iterable[Pair], negative: Iterable[Pair] = (), *, soft: Iterable[Pair] = ()
    ) -> Report:
        """Run one batch on the given duples, or raise `InconsistentTheory`.

        Parameters
        ----------
        positive, negative : iterable of (left, right)
            The duples that must hold, and those that must not.
        soft : iterable of (left, right)
            Negative duples that are left out if the positives imply them.

        Returns
        -------
        Report
            The sizes that the batch reached, and the soft negatives left out.

        Examples
        --------
        >>> Trainer(2).enforce([({0}, {1})], soft=[({0}, {1})]).left_out
        (Duple(left=frozenset({0}), right=frozenset({1})),)
        """
        return self.step(Theory(self.signature, positive, negative, soft=soft))

    def step(self, theory: Theory, schedule: Schedule = every_duple) -> Report:
        """Run the next batch of a theory, or raise `InconsistentTheory` if that is inconsistent.

        Parameters
        ----------
        theory : Theory
            A theory over the trainer's signature. Its soft negatives join every batch.
        schedule : callable
            Selects the duples of batch number `self.batches`.

        Returns
        -------
        Report
            The sizes that the batch reached, and the soft negatives left out.

        Examples
        --------
        >>> Trainer(2).step(Theory(2, negative=[({0}, {1})])).indicators
        1
        """
        check_same_constants(self.signature, theory, Theory)
        check_callable("schedule", schedule)
        indices = check_collection(
            "a schedule's result", schedule(theory, self.batches, self._sample_indices)
        )
        if len(indices) != 2:
            raise ValueError(
                "schedule must return 2 lists, the indices of positives and of negatives, "
                f"not {len(indices)}"
            )
        positive_indices, negative_indices = indices
        if self.check:
            return self._run_checked_batch(theory, positive_indices, negative_indices)
        return self._execute_batch(theory, positive_indices, negative_indices, self.watch)

    def run(
        self,
        theory: Theory,
        batches: int,
        *,
        schedule: Schedule = every_duple,
        patience: int | None = None,
        progress: Callable[[Report], object] | None = None,
    ) -> Run:
        """Step until the trainer has done `batches` in all, and return a model of the theory.

        An inconsistent theory raises `InconsistentTheory` before any batch.

        A schedule can leave negatives that no atom of the union discriminates. A *final batch*
        then enforces those with all the positives. `watch` and `check` see it, but its atoms go
        only into the result. The trainer does not change, so a run that is stopped and continued
        ends as an uninterrupted one does.

        Parameters
        ----------
        theory : Theory
            A theory over the trainer's signature.
        batches : int
            The value of `self.batches` at which to stop.
        schedule : callable
            Selects the duples of each batch.
        patience : int, optional
            Stop early once `tested` has satisfied the theory for this many consecutive batches.
        progress : callable, optional
            Called with the `Report` of each scheduled batch.

        Returns
        -------
        Run
            The last master, the model, and the number of scheduled batches done.

        Examples
        --------
        >>> Trainer(2).run(Theory(2, negative=[({0}, {1})]), 100, patience=3).batches
        4
        """
        check_same_constants(self.signature, theory, Theory)
        batches = check_integer("batches", batches)
        check_callable("schedule", schedule)
        patience = None if patience is None else check_integer("patience", patience, minimum=1)
        if progress is not None:
            check_callable("progress", progress)
        engine_theory = self._convert_theory(theory)
        require_consistent(engine_theory)

        # Ctrl-C may have come between a batch and its count.
        self._update_streak(theory)
        if self.streak and not self._tested_satisfies(theory):
            self.streak = 0
        while self.batches < batches and (patience is None or self.streak < patience):
            self._uncounted = None if patience is None else self.batches + 1
            report = self.step(theory, schedule)
            self._update_streak(theory)
            if progress is not None:
                progress(report)
        return self._complete_run(engine_theory)

    def add_constants(
        self, constants: int | Iterable[str], chains: Iterable[Constants] = ()
    ) -> range:
        """Add constants to the signature, and their principal atoms to the master.

        Parameters
        ----------
        constants : int or iterable of str
            The number of new constants, or their names if the present ones have names.
        chains : iterable of iterables
            Chains of the new constants, each from the bottom up.

        Returns
        -------
        range
            The indices of the new constants.

        Examples
        --------
        >>> Trainer(3).add_constants(2, chains=[[3, 4]])
        range(3, 5)
        """
        old_size = self.signature.size
        self._extend_signature(self.signature.extended(constants, chains))
        return range(old_size, self.signature.size)

    def replace_master(self, atoms: Iterable[Constants]) -> None:
        """Set the master that the next batch starts from.

        Parameters
        ----------
        atoms : iterable of iterables
            The new master's atoms, each as its constants.

        Examples
        --------
        >>> trainer = Trainer(2)
        >>> trainer.replace_master([{0, 1}])
        >>> list(trainer.master)
        [frozenset({0, 1})]
        """
        self.state = self.state._replace(master=list(Atomization(self.signature, atoms)))

    def filter_union(self, keep: Callable[[Atom], bool]) -> None:
        """Drop some atoms from the union.

        Parameters
        ----------
        keep : callable
            Called with each atom as a frozenset. The atom is dropped if it returns False.

        Examples
        --------
        >>> trainer = Trainer(2)
        >>> _ = trainer.enforce([], [({0}, {1}), ({1}, {0})])
        >>> trainer.filter_union(lambda atom: 0 in atom)
        >>> list(trainer.union)
        [frozenset({0})]
        """
        check_callable("keep", keep)
        state = self.state
        tested = [atom for atom in state.union[: state.tested] if keep(atom)]
        untested = [atom for atom in state.union[state.tested :] if keep(atom)]
        self.state = state._replace(union=tested + untested, tested=len(tested))

    def _complete_run(self, theory: Theory) -> Run:
        """Return the union's atoms that respect `theory`, with a final batch's if it needs one."""
        master, union = self.master, self.union.respecting(theory)
        undiscriminated = union.find_undiscriminated(theory)
        hard_count = len(theory.negative)
        hard_indices = [index for index in undiscriminated if index < hard_count]
        soft = [theory.soft[index - hard_count] for index in undiscriminated[len(hard_indices) :]]
        if hard_indices or _has_satisfiable_negative(theory, soft):
            # The copy needs no union: its pinning terms would witness none of these negatives.
            # Nor does it need the stored positives, which may be those of another theory.
            final = copy.copy(self)
            final._initialize_state()
            final.replace_master(master)
            final.step(theory, lambda *_: (range(len(theory.positive)), hard_indices))
            master = final.master
            union |= master
        if self.check:
            from aml_spec import verify

            verify(union, theory)
        return Run(master, union, self.batches)

    def _run_checked_batch(
        self, theory: Theory, positive_indices: Sequence[int], negative_indices: Sequence[int]
    ) -> Report:
        """Run a batch under a `BatchChecker` that knows the requested duples and the state."""
        # Imported here, so that this package needs nothing but itself.
        from aml_spec import BatchChecker
        from aml_spec.batches import BatchRequest

        positive_indices = check_duple_indices(positive_indices, len(theory.positive))
        negative_indices = check_duple_indices(negative_indices, len(theory.negative))
        request = BatchRequest(
            positive=[theory.positive[index] for index in positive_indices],
            negative=[theory.negative[index] for index in negative_indices],
            soft=theory.soft,
            state=self.state,
            store_positives=self.options.store_positives,
            reduce_indicators=self.options.reduce_indicators,
            closure_share=self.options.closure_share,
        )
        checker = BatchChecker(self.signature.chains, self.watch, request=request)
        try:
            report = self._execute_batch(theory, positive_indices, negative_indices, checker)
        except InconsistentTheory as error:
            checker.check_rejection(error.conflicts)
            raise
        checker.check_result(self.state, report.left_out)
        return report

    def _update_streak(self, theory: Theory) -> None:
        """Count the last batch of `run` in `streak`, unless that has been done."""
        if self._uncounted == self.batches:
            streak = self.streak + 1 if self._tested_satisfies(theory) else 0
            self.streak, self._uncounted = streak, None

    # `aml_fast.Trainer` overrides the methods below.

    def _initialize_state(self) -> None:
        """Start with the freest semilattice as the master: one principal atom per constant."""
        self.state = State(master=self.signature.principal_atoms)

    def _extend_signature(self, signature: Signature) -> None:
        """Adopt `signature`, and append the principal atoms of its new constants to the master."""
        state = self.state
        # New constants are on new chains, which come last in `signature.order`.
        new_atoms = signature.principal_atoms[self.signature.size :]
        self.signature = signature
        self.state = state._replace(master=[*state.master, *new_atoms])

    def _convert_theory(self, theory: Theory) -> Theory:
        """Return a theory of either engine in the form that this engine works on fastest."""
        return theory

    def _sample_indices(
        self, total: int, count: int, work: Work, stream_index: int
    ) -> Sequence[int]:
        """Return `count` distinct random indices below `total`. Schedules draw through this."""
        return Stream(self.seed, work, stream_index).shuffle_items(range(total), count)

    def _execute_batch(
        self,
        theory: Theory,
        positive_indices: Sequence[int],
        negative_indices: Sequence[int],
        watch: Watcher | None,
    ) -> Report:
        """Run a batch on the duples of `theory` at these indices, and commit its state."""
        positive_indices = check_duple_indices(positive_indices, len(theory.positive))
        negative_indices = check_duple_indices(negative_indices, len(theory.negative))
        phases = run_batch(
            self.signature,
            self.state,
            [theory.positive[index] for index in positive_indices],
            [theory.negative[index] for index in negative_indices],
            theory.soft,
            self.seed,
            self.batches,
            self.options,
        )
        self.state, report = consume_phases(phases, self.state, watch)
        self.batches += 1
        return report

    def _tested_satisfies(self, theory: Theory) -> bool:
        """Return whether `tested` is a model of `theory`."""
        return self.tested.satisfies(theory)


def _has_satisfiable_negative(theory: Theory, soft: Sequence[Duple]) -> bool:
    """Return whether the positives of a consistent `theory` fail to imply one of `soft`."""
    return bool(soft) and len(theory.extended(negative=soft).conflicts()) < len(soft)


def sparse_crossing(
    theory: Theory,
    batches: int = 10,
    seed: int = 0,
    *,
    schedule: Schedule = every_duple,
    patience: int | None = None,
    options: Options = Options(),
    check: bool = False,
    threads: int = 1,
) -> Run:
    """Learn a model of a theory with a new `Trainer`, or raise `InconsistentTheory`.

    Parameters
    ----------
    theory : Theory
        The duples to satisfy.
    batches : int
        The number of scheduled batches, unless `patience` stops early.
    seed : int
        The seed of every random choice. The same seed always gives the same atoms.
    schedule, patience
        As in `Trainer.run`.
    options, check, threads
        As in `Trainer`.

    Returns
    -------
    Run
        Its `union` is a model of the whole theory, under any schedule.

    Examples
    --------
    >>> sparse_crossing(Theory(3, negative=[({0}, {1})]), batches=2).batches
    2
    """
    check_instance("theory", theory, Theory)
    trainer = Trainer(theory.signature, seed=seed, options=options, check=check, threads=threads)
    return trainer.run(theory, batches, schedule=schedule, patience=patience)

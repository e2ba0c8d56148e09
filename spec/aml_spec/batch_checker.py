"""Checks a trainer's phases against the proved system. `Trainer(check=True)` runs this."""

from collections.abc import Callable, Sequence
from typing import Any

from aml_spec import algebra, models, sparsity
from aml_spec.batches import BatchRequest, TrainerState, batch_contents
from aml_spec.concrete import Atom, Chains, ClosureSystem, Duple, Term
from aml_spec.sparse import SPARSE_CROSSING


class BatchChecker:
    """A trainer's `watch` that raises `Violation` at the first phase that breaks an invariant.

    Parameters
    ----------
    chains : sequence of sequences of int
        The chains of the trainer's signature, which list every constant once.
    watch : callable, optional
        Called with each phase before it is checked.
    request : BatchRequest, optional
        The duples, state and options that one batch starts from. Without it, the checker follows
        any number of batches, takes each from its "start" phase, and skips invariants 22, 23
        and 26.
    """

    def __init__(
        self,
        chains: Chains,
        watch: Callable[..., None] | None = None,
        *,
        request: BatchRequest | None = None,
    ) -> None:
        self.chains, self.watch, self.request = chains, watch, request
        self.has_started = False

    def __call__(self, phase: str, **sets: Any) -> None:
        """Check one phase, given as the arguments of a trainer's `watch`."""
        self.has_started = True
        if self.watch is not None:
            self.watch(phase, **sets)
        getattr(self, f"_check_{phase}")(**sets)

    def check_rejection(self, conflicts: Sequence[Duple]) -> None:
        """Check the `conflicts` for which the trainer rejected the batch as inconsistent."""
        # After the first phase, the error comes from a watcher and not from this batch.
        if self.request is not None and not self.has_started:
            positive = [*self.request.positive, *self.request.state.stored]
            state = ClosureSystem(self.chains, positive).make_state(self.request.negative)
            algebra.consistency(state, rejected=frozenset(conflicts))

    def check_result(self, result: TrainerState, left_out: Sequence[Duple]) -> None:
        """Check the trainer's state after the batch, and the soft negatives that it left out."""
        state, request = self.state, self.request
        models.unchanged(state.master, frozenset(result.master))
        models.unchanged(state.union, frozenset(result.union))
        models.distinct(result.union)
        tested = frozenset(result.union[: result.tested])
        algebra.closed_complements(state, state.previous_union, tested)
        self._check_stored(result.stored)
        if request is not None:
            batch_contents("left-out negative", set(request.soft) - state.negative, left_out)
            sparsity.pinning_counter(state, request.closure_share, request.state.skip, result.skip)

    def _check_start(
        self,
        positive: Sequence[Duple],
        negative: Sequence[Duple],
        master: Sequence[Atom],
        union: Sequence[Atom],
    ) -> None:
        """Check step 1, which accepts the batch."""
        closure_system = ClosureSystem(self.chains, positive)
        if (request := self.request) is not None:
            batch_contents("positive", [*request.positive, *request.state.stored], positive)
            satisfiable_soft = closure_system.select_satisfiable(request.soft)
            batch_contents("negative", [*request.negative, *satisfiable_soft], negative)
            models.unchanged(frozenset(request.state.master), frozenset(master))
            models.unchanged(frozenset(request.state.union), frozenset(union))
        self.crossing_order = list(positive)
        self.crossed: list[Duple] = []
        state = self.state = closure_system.make_state(negative, master=master, union=union)
        SPARSE_CROSSING.invariant(state)
        self._apply_step(
            "accept",
            positive=state.positive,
            negative=state.negative,
            closures=state.closures,
            pending=state.positive,
            previous_union=state.union,
        )

    def _check_dual(self, candidates: Sequence[Term], indicators: Sequence[Term]) -> None:
        """Check steps 3 and 4. The result of step 2 is reported only at the end of the batch."""
        tested = algebra.select_closed_complements(self.state, self.state.union)
        self._apply_step("test", union=tested)
        self._apply_step("gather", dual=frozenset(candidates))
        gathered = self.state
        self._apply_step("reduce", dual=frozenset(indicators))
        if self.request is not None:
            sparsity.pinning_terms(gathered, self.request.state.skip)
            if self.request.reduce_indicators:
                sparsity.sparse_dual(self.state, self.state.dual)

    def _check_constrain(self, master: Sequence[Atom]) -> None:
        """Check step 5, in the fresh form if the master has every principal atom."""
        is_fresh = self.state.signature.principal_atoms.issubset(master)
        self._update_master("fresh" if is_fresh else "minimal", master)
        SPARSE_CROSSING.invariant(self.state)

    def _check_cross(self, duple: Duple, master: Sequence[Atom]) -> None:
        """Check step 6 for `duple`, and that the positives skipped before it hold."""
        self._skip_duples(self.crossing_order[: self.crossing_order.index(duple)])
        groups = sparsity.group_products(self.master_list, duple, master)
        self._update_master("cross", master, duple=duple, pending=self.state.pending - {duple})
        for products in groups:
            sparsity.sparse_products(self.state, products)
        self.crossed.append(duple)

    def _check_simplify(self, master: Sequence[Atom]) -> None:
        """Check step 7."""
        self._update_master("simplify", master)
        models.distinct(master)
        sparsity.sparse_master(self.state, self.state.master)

    def _check_finish(
        self, master: Sequence[Atom], union: Sequence[Atom], stored: Sequence[Duple]
    ) -> None:
        """Check step 8, and the postcondition of the batch."""
        self._skip_duples(self.crossing_order)
        self._apply_step("finish", union=frozenset(union))
        models.unchanged(self.state.master, frozenset(master))
        SPARSE_CROSSING.invariant(self.state)
        self._check_stored(stored)

    def _check_stored(self, stored: Sequence[Duple]) -> None:
        """Check that `stored` has the crossed positives, or none if the options say so."""
        if self.request is not None:
            expected = self.crossed if self.request.store_positives else []
            batch_contents("stored positive", expected, stored)

    def _skip_duples(self, duples: Sequence[Duple]) -> None:
        """Apply the step "pass" to those of `duples` that are pending."""
        if skipped := self.state.pending.intersection(duples):
            self._apply_step("pass", pending=self.state.pending - skipped)

    def _update_master(self, step: str, master: Sequence[Atom], **recorded: Any) -> None:
        """Apply a step that changes the master, and keep the engine's list with its repeats."""
        self._apply_step(step, master=frozenset(master), **recorded)
        self.master_list = list(master)

    def _apply_step(self, step: str, **recorded: Any) -> None:
        self.state = SPARSE_CROSSING.apply_step(self.state, step, **recorded)

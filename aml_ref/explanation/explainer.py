"""Why L ≤ R follows from the positive duples, or why it does not.

If it follows, a *proof* lists positives that lead from R to L. It is minimal: no positive can be
omitted, though another proof may be shorter. If not, a *counter-example* is an atom that
discriminates (L, R) and no positive. It is minimal too: no proper subset is a counter-example.

>>> signature = Signature(["rain", "wet", "cold", "ice"])
>>> rules = [signature.check_duple(d) for d in [(["wet"], ["rain"]), (["ice"], ["wet", "cold"])]]
>>> explainer = Explainer(signature, rules)
>>> print(explainer.explain(signature.check_duple((["ice"], ["rain", "cold"]))))
{ice} ≤ {rain, cold} follows from:
  {wet} ≤ {rain}
  {ice} ≤ {wet, cold}
>>> print(explainer.explain(signature.check_duple((["ice"], ["rain"]))))
{ice} ≤ {rain} does not follow. A counter-example is the atom {cold, ice}
"""

import itertools
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from aml_ref.algebra import Atom, Duple, Term
from aml_ref.explanation.derivation import Derivation
from aml_ref.theories.signature import Signature


class Step(NamedTuple):
    """One line of a proof.

    Attributes
    ----------
    duple : Duple
        A positive duple, or two constants of one chain.
    gives : Term
        The constants of its left term that the proof uses.
    by_chain : bool
        Whether `duple` holds by a chain, instead of being one of the positives.
    """

    duple: Duple
    gives: Term
    by_chain: bool


@dataclass(frozen=True)
class Explanation:
    """A proof of a duple, or a counter-example to it. `str` formats it for reading.

    Attributes
    ----------
    signature : Signature
        The constants of the duple.
    duple : Duple
        The relation that is explained.
    steps : tuple of Step
        The proof. It is empty if there is a counter-example.
    counter_example : Atom or None
        An atom that discriminates `duple` and no positive, if there is one.
    """

    signature: Signature = field(repr=False)
    duple: Duple
    steps: tuple[Step, ...]
    counter_example: Atom | None

    @property
    def follows(self) -> bool:
        """Whether the positives and the chains force the duple."""
        return self.counter_example is None

    @property
    def positives(self) -> list[Duple]:
        """The positive duples of the proof, in the order of their use."""
        return [step.duple for step in self.steps if not step.by_chain]

    def __str__(self) -> str:
        claim = self.format_claim("≤")
        if self.counter_example is not None:
            atom = self.signature.show(self.counter_example)
            return f"{claim} does not follow. A counter-example is the atom {atom}"
        return "\n  ".join([f"{claim} follows from:", *self.format_proof()])

    def format_claim(self, sign: str, max_constants: int | None = None) -> str:
        """Format the duple with `sign` between its terms, and at most `max_constants` in each.

        >>> duple = Duple(Term({0}), Term({1, 2, 3}))
        >>> Explainer(Signature(4), []).explain(duple).format_claim("≰", 2)
        '{0} ≰ {1, 2, … 1 more}'
        """
        return f" {sign} ".join(self._format_term(term, term, max_constants) for term in self.duple)

    def format_proof(self, max_constants: int | None = None) -> list[str]:
        """Format each step as a line. A left term shows only the constants that the proof uses.

        >>> explainer = Explainer(Signature(4, chains=[[0, 1]]), [Duple(Term({1, 2}), Term({3}))])
        >>> explainer.explain(Duple(Term({0}), Term({3}))).format_proof()
        ['{1, … 1 more} ≤ {3}', '{0} ≤ {1} (chain)']
        """
        lines = []
        for step in self.steps:
            left = self._format_term(step.duple.left, step.gives, max_constants)
            right = self._format_term(step.duple.right, step.duple.right, max_constants)
            lines.append(f"{left} ≤ {right} (chain)" if step.by_chain else f"{left} ≤ {right}")
        return lines or ["the right term contains the left one"]

    def _format_term(self, term: Term, visible: Term, max_constants: int | None) -> str:
        """Name at most `max_constants` of the subset `visible`, and count the rest of `term`."""
        names = [
            self.signature.format_constant(constant) for constant in sorted(visible)[:max_constants]
        ]
        if hidden_count := len(term) - len(names):
            names.append(f"… {hidden_count} more")
        return "{" + ", ".join(names) + "}"


class Explainer:
    """Explains any number of duples under one list of positives."""

    def __init__(self, signature: Signature, positive: Sequence[Duple]) -> None:
        self.signature = signature
        self._positive = list(positive)
        self._derivation = Derivation(self._positive + self._make_chain_rules(signature.order))
        self._derivation_start: Term | None = None
        """The right term from which `_derivation` was last built, while it can be reused."""

    def explain(self, duple: Duple) -> Explanation:
        """Return a minimal proof of a validated `duple`, or a minimal counter-example.

        >>> Explainer(Signature(2), []).explain(Duple(Term({0}), Term({1}))).counter_example
        frozenset({0})
        """
        derivation = self._derivation
        is_repeated = duple.right == self._derivation_start
        if not (is_repeated and duple.left <= derivation.derived.keys()):
            # After a contradiction most constants follow, so stop at the left term. But a right
            # term that is queried twice is closed in full, for reuse by all its duples.
            derivation.roll_back()
            derivation.add_constants(duple.right, target=() if is_repeated else duple.left)
            self._derivation_start = duple.right
        if not duple.left <= derivation.derived.keys():
            return Explanation(self.signature, duple, (), self._find_counter_example(duple))
        rule_indices = derivation.find_supporting_rules(duple.left)
        proof = [self._positive[index] for index in rule_indices if index < len(self._positive)]
        steps = self._list_steps(self._minimize_proof(proof, duple), duple)
        return Explanation(self.signature, duple, steps, None)

    def _make_chain_rules(self, constants: Collection[int]) -> list[Duple]:
        """Return a rule for each pair of `constants` that are adjacent, among those, on a chain."""
        signature = self.signature
        return [
            Duple(Term({lower}), Term({upper}))
            for lower, upper in itertools.pairwise(sorted(constants, key=signature.place))
            if signature.get_chain_index(lower) == signature.get_chain_index(upper)
        ]

    def _derive_from_proof(self, proof: list[Duple], duple: Duple) -> Derivation:
        """Return the closure of the right term of `duple` under only `proof` and the chains."""
        constants = Term().union(*duple, *itertools.chain(*proof))
        derivation = Derivation(proof + self._make_chain_rules(constants))
        derivation.add_constants(duple.right)
        return derivation

    def _minimize_proof(self, proof: list[Duple], duple: Duple) -> list[Duple]:
        """Return `proof` without each positive that the others do not need to prove `duple`."""
        # Not testing these saves quadratic time on a long proof.
        essential = self._find_essential_rules(proof, duple)
        for rule in [rule for rule in reversed(proof) if rule not in essential]:
            others = [other for other in proof if other is not rule]
            if duple.left <= self._derive_from_proof(others, duple).derived.keys():
                proof = others
        return proof

    def _find_essential_rules(self, proof: list[Duple], duple: Duple) -> set[Duple]:
        """Return the positives of `proof` that are the only source of a required constant."""
        sources = defaultdict(list)
        for rule in proof:
            for constant in self.signature.compute_down_set(rule.left):
                sources[constant].append(rule)
        assumed, required = self.signature.compute_down_set(duple.right), list(duple.left)
        essential: set[Duple] = set()
        while required:
            constant = required.pop()
            if constant not in assumed and len(sources[constant]) == 1:
                (rule,) = sources[constant]
                if rule not in essential:
                    essential.add(rule)
                    required.extend(rule.right)
        return essential

    def _list_steps(self, proof: list[Duple], duple: Duple) -> tuple[Step, ...]:
        """Return the positives of `proof` and the chain rules between them, in firing order."""
        derivation = self._derive_from_proof(proof, duple)
        return tuple(
            Step(derivation.rules[index], Term(constants), by_chain=index >= len(proof))
            for index, constants in derivation.find_supporting_rules(duple.left).items()
        )

    def _find_counter_example(self, duple: Duple) -> Atom:
        """Return the complement of a maximal closed set that contains R and not L."""
        derivation, self._derivation_start = self._derivation, None
        # Add as many constants of L as possible without deriving all of it.
        excluded = set(duple.left - derivation.derived.keys())
        for constant in sorted(excluded):
            size = len(derivation.derived)
            derivation.add_constants([constant])
            if excluded <= derivation.derived.keys():
                derivation.roll_back(size)
        # Each constant of L that is still excluded would imply all the others.
        excluded -= derivation.derived.keys()
        self._exclude_constants(list(excluded), excluded)
        for constant in self.signature.order:
            if constant not in excluded and not derivation.add_constants([constant], excluded):
                self._exclude_constants([constant], excluded)
        return Atom(excluded)

    def _exclude_constants(self, constants: list[int], excluded: set[int]) -> None:
        """Add `constants` to `excluded`, and then the only missing premise of any rule for them.

        Testing each such premise would give the same result, but traverse a long path of rules
        once for each of its constants.
        """
        excluded.update(constants)
        while constants:
            for premises in self._premises_by_conclusion.get(constants.pop(), ()):
                missing = (c for c in premises if c not in self._derivation.derived)
                first_two = list(itertools.islice(missing, 2))
                if len(first_two) == 1 and first_two[0] not in excluded:
                    excluded.update(first_two)
                    constants += first_two

    @cached_property
    def _premises_by_conclusion(self) -> dict[int, list[Term]]:
        """For each constant, the right terms of the rules that derive it."""
        premises = defaultdict(list)
        for left, right in self._derivation.rules:
            for constant in left:
                premises[constant].append(right)
        return premises

"""An incremental closure that records which rule derived each constant.

`closure.py` defines the result. Here each rule counts the constants of its right term that are
still missing, and fires at zero, so the time is linear in the size of the rules.

>>> rules = [Duple(Term({1}), Term({0})), Duple(Term({3}), Term({1, 2}))]
>>> derivation = Derivation(rules)
>>> derivation.add_constants([0, 2]), derivation.derived
(True, {0: None, 2: None, 1: 0, 3: 1})
"""

from collections import defaultdict, deque
from collections.abc import Container, Iterable, Sequence

from aml_ref.algebra import Duple, Term


class Derivation:
    """A set of constants that is closed under the `rules` "right implies left". It starts empty."""

    def __init__(self, rules: Sequence[Duple]) -> None:
        self.rules = rules
        self.derived: dict[int, int | None] = {}
        """Each constant, in insertion order, with the index of the rule that derived it, if any."""
        self._missing_counts = [len(rule.right) for rule in rules]
        self._rules_by_premise: dict[int, list[int]] = defaultdict(list)
        for rule_index, rule in enumerate(rules):
            for constant in rule.right:
                self._rules_by_premise[constant].append(rule_index)

    def add_constants(
        self, constants: Iterable[int], forbidden: Container[int] = (), target: Iterable[int] = ()
    ) -> bool:
        """Add `constants` and all that they imply, and return whether that succeeded.

        If a `forbidden` constant is implied, nothing is added. Deriving all of `target` stops the
        work early, and the set is then not closed until it is rolled back.

        >>> derivation = Derivation([Duple(Term({1}), Term({0}))])
        >>> derivation.add_constants([0], forbidden={1}), derivation.derived
        (False, {})
        """
        initial_size, remaining_target = len(self.derived), set(target)
        # Breadth first, so that each constant is derived by its shallowest proof.
        queue: deque[tuple[int, int | None]] = deque((c, None) for c in sorted(constants))
        while queue:
            constant, source_rule = queue.popleft()
            if constant in forbidden:
                self.roll_back(initial_size)
                return False
            if constant in self.derived:
                continue
            self.derived[constant] = source_rule
            for rule_index in self._rules_by_premise[constant]:
                self._missing_counts[rule_index] -= 1
                if not self._missing_counts[rule_index]:
                    queue.extend((c, rule_index) for c in sorted(self.rules[rule_index].left))
            if constant in remaining_target:
                remaining_target.remove(constant)
                if not remaining_target:
                    break
        return True

    def roll_back(self, size: int = 0) -> None:
        """Remove the newest constants until `size` are left.

        >>> derivation = Derivation([Duple(Term({1}), Term({0}))])
        >>> derivation.add_constants([0]), derivation.roll_back(), derivation.derived
        (True, None, {})
        """
        while len(self.derived) > size:
            constant, _ = self.derived.popitem()
            for rule_index in self._rules_by_premise[constant]:
                self._missing_counts[rule_index] += 1

    def find_supporting_rules(self, target: Term) -> dict[int, set[int]]:
        """Map each rule index that `target` depends on, in firing order, to what it contributed.

        >>> derivation = Derivation([Duple(Term({1, 2}), Term({0})), Duple(Term({3}), Term({0}))])
        >>> derivation.add_constants([0]), derivation.find_supporting_rules(Term({2}))
        (True, {0: {2}})
        """
        required = set(target)
        contributions: dict[int, set[int]] = {}
        for constant, rule_index in reversed(self.derived.items()):
            if constant in required and rule_index is not None:
                contributions.setdefault(rule_index, set()).add(constant)
                required |= self.rules[rule_index].right
        return dict(reversed(contributions.items()))

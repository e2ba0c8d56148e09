"""The symbolic interpretation: the operations of `logic`, as first-order formulas.

The three sorts are uninterpreted, so a proof holds for any number of constants, atoms and duples.
Only a variable has a Z3 term. A derived set, such as a product, is just a membership test and an
existential quantifier, so Z3 gets no function symbol with which to build terms without end.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import z3

from aml_spec.definitions import State
from aml_spec.logic import Boolean, Predicate, is_equal

CONSTANT, SET, DUPLE = map(z3.DeclareSort, ["Constant", "Set", "Duple"])

_in_set = z3.Function("in_set", CONSTANT, SET, z3.BoolSort())
_in_left = z3.Function("in_left", CONSTANT, DUPLE, z3.BoolSort())
_in_right = z3.Function("in_right", CONSTANT, DUPLE, z3.BoolSort())
_chain_leq = z3.Function("chain_leq", CONSTANT, CONSTANT, z3.BoolSort())


class Element:
    """A member of a symbolic set: a constant, or else a `Set` or a `Duple`."""

    variable: Any = None
    """The Z3 term, or None for a derived set."""

    def make_singleton(self) -> Set:
        """Return the set that contains only this element."""
        sort = SET if self.variable is None else self.variable.sort()
        return Set(sort, self.is_same, lambda predicate: predicate(self))

    def is_same(self, other: Element) -> Boolean:
        """Return the equality of two variables, or else of two sets' members."""
        if self.variable is None or other.variable is None:
            return is_equal(self, other)
        return self.variable == other.variable


class Duple(Element, tuple["Set", "Set"]):
    """A variable with a left and a right term."""


class Set(Element):
    """A symbolic set of one `sort`. Each method is the operation of that name in `logic`."""

    def __init__(
        self,
        sort: Any,
        has_member: Predicate,
        for_some: Callable[[Predicate], Boolean] | None = None,
    ) -> None:
        self.sort, self.has_member = sort, has_member
        self.for_some = for_some or self._quantify_members

    def _quantify_members(self, predicate: Predicate) -> Boolean:
        """Return the formula that some variable is a member and satisfies `predicate`."""
        member = make_variable(self.sort)
        return _define_existential(member.variable, self.has_member(member) & predicate(member))

    def for_all(self, predicate: Predicate) -> Boolean:
        """Return the formula that no member fails `predicate`."""
        return ~self.for_some(lambda member: ~predicate(member))

    def is_empty(self) -> Boolean:
        """Return the formula that there is no member."""
        return ~self.for_some(lambda _: z3.BoolVal(True))

    def has_intersection(self, other: Set) -> Boolean:
        """Return the formula that some member is in `other`."""
        return self.for_some(other.has_member)

    def is_subset(self, other: Set) -> Boolean:
        """Return the formula that every member is in `other`."""
        return self.for_all(other.has_member)

    def filter_set(self, keep: Predicate) -> Set:
        """Return the members that satisfy `keep`."""
        return Set(
            self.sort,
            lambda member: self.has_member(member) & keep(member),
            lambda predicate: self.for_some(lambda member: keep(member) & predicate(member)),
        )

    def select_disjoint(self, constants: Set) -> Set:
        """Return the members that are disjoint from `constants`."""
        return self.filter_set(lambda member: ~member.has_intersection(constants))

    def select_subsets(self, superset: Set) -> Set:
        """Return the members that are subsets of `superset`."""
        return self.filter_set(lambda member: member.is_subset(superset))

    def map_set(self, function: Callable[[Any], Set]) -> Set:
        """Return the image of this set under `function`."""

        def for_some(predicate: Predicate) -> Boolean:
            return self.for_some(lambda member: predicate(function(member)))

        return Set(SET, lambda constants: for_some(constants.is_same), for_some)

    def union_all(self) -> Set:
        """Return the constants that are in some member."""
        return Set(
            CONSTANT, lambda constant: self.for_some(lambda member: member.has_member(constant))
        )

    def is_greedy_cover(self, get_items: Callable[[Set], Set], *, per_constant: bool) -> Boolean:
        """Return the formula that, if not empty, a subfamily has a member that covers alone.

        The subfamily is this set's intersection with one free set. No premise constrains that
        set, so a proof holds for every subfamily.
        """
        subfamily = self & _FREE_FAMILY

        def covers_alone(member: Set, item: Element) -> Boolean:
            others = subfamily.filter_set(
                lambda other: ~member.is_same(other) & get_items(other).has_member(item)
            )
            return ~member.is_subset(others.union_all()) if per_constant else others.is_empty()

        return subfamily.is_empty() | subfamily.for_some(
            lambda member: get_items(member).for_some(lambda item: covers_alone(member, item))
        )

    def __or__(self, other: Set) -> Set:
        def for_some(predicate: Predicate) -> Boolean:
            return self.for_some(predicate) | other.for_some(predicate)

        return Set(
            self.sort,
            lambda member: self.has_member(member) | other.has_member(member),
            None if self.sort == CONSTANT else for_some,
        )

    def __and__(self, other: Set) -> Set:
        return self.filter_set(other.has_member)

    def __sub__(self, other: Set) -> Set:
        return self.filter_set(lambda member: ~other.has_member(member))

    def __bool__(self) -> bool:
        raise TypeError("a symbolic set has no truth value: use is_empty()")


def make_variable(sort: Any) -> Any:
    """Return a new variable of `sort`: a constant, a set of constants, or a duple."""
    variable, element = z3.FreshConst(sort), Element()
    if sort == SET:
        element = Set(CONSTANT, lambda constant: _in_set(constant.variable, variable))
    elif sort == DUPLE:
        left = Set(CONSTANT, lambda constant: _in_left(constant.variable, variable))
        right = Set(CONSTANT, lambda constant: _in_right(constant.variable, variable))
        element = Duple([left, right])
    element.variable = variable
    return element


def make_free_set(sort: Any) -> Set:
    """Return an unconstrained set of constants, of sets of constants, or of duples."""
    membership = z3.FreshFunction(sort, z3.BoolSort())

    def has_member(element: Element) -> Boolean:
        if element.variable is None:
            return free_set.for_some(element.is_same)
        return membership(element.variable)

    free_set = Set(sort, has_member)
    return free_set


_FREE_FAMILY = make_free_set(SET)


class Signature:
    """Any constants on any chains. The proofs assume only that the chain order is a preorder."""

    def __init__(self) -> None:
        self.constants = Set(CONSTANT, lambda _: z3.BoolVal(True))
        self.principal_atoms = self.constants.map_set(
            lambda constant: self.close_upward(constant.make_singleton())
        )

    def close_upward(self, members: Set) -> Set:
        """Return `members` and all the later constants of their chains."""
        return Set(
            CONSTANT,
            lambda high: members.for_some(lambda low: _chain_leq(low.variable, high.variable)),
        )


def make_free_state(phase: int) -> State:
    """Return a state in `phase` whose other fields are unconstrained."""
    duple_sets = {name: make_free_set(DUPLE) for name in ("positive", "negative", "pending")}
    family_names = "closures", "master", "union", "previous_union", "dual"
    families = {name: make_free_set(SET) for name in family_names}
    return State(phase, Signature(), duple=make_variable(DUPLE), **duple_sets, **families)


class Definition(NamedTuple):
    """The meaning of a defined predicate: predicate(*parameters) ⇔ ∃ bound: body."""

    bound: Any
    parameters: list[Any]
    body: Boolean


_PREDICATES_BY_TEXT: dict[tuple[str, str], Any] = {}
_DEFINITIONS: dict[Any, dict[Any, Definition]] = {}
"""For each defined predicate, its definition and those of the predicates that it depends on."""


def _define_existential(bound: Any, body: Boolean) -> Boolean:
    """Return ∃ `bound`: `body`, as a defined predicate applied to the free variables.

    Formulas that differ only in their variables share one predicate. Z3 then sees where two claims
    are the same, and unfolds a quantifier only where it is used.
    """
    free = [term for term in _list_subterms(body) if not z3.is_bool(term) and not term.eq(bound)]
    variables = [bound, *free]
    renamed = [z3.Const(f"{term.sort()}{i}", term.sort()) for i, term in enumerate(variables)]
    body = z3.substitute(body, *zip(variables, renamed, strict=True))
    renamed_bound, *parameters = renamed
    text = body.sexpr(), renamed_bound.sexpr()
    if text not in _PREDICATES_BY_TEXT:
        predicate = z3.FreshFunction(*(term.sort() for term in free), z3.BoolSort())
        _PREDICATES_BY_TEXT[text] = predicate
        definition = Definition(renamed_bound, parameters, body)
        _DEFINITIONS[predicate] = {**_collect_definitions(body), predicate: definition}
    return _PREDICATES_BY_TEXT[text](*free)


def add_axioms(formula: Boolean, size: int | None = None) -> Boolean:
    """Return `formula` with the axioms of the chain order and the definitions of its predicates.

    With `size`, each sort has at most that many elements, and the quantifiers are expanded.
    """
    domains = {
        sort: [z3.FreshConst(sort) for _ in range(size or 0)] for sort in (CONSTANT, SET, DUPLE)
    }

    def bind_variables(
        variables: list[Any], body: Boolean, quantifier: Any, connective: Any
    ) -> Boolean:
        if size is None and variables:
            return quantifier(variables, body)
        for variable in variables:
            domain = domains[variable.sort()]
            body = connective([z3.substitute(body, (variable, value)) for value in domain])
        return body

    def bind_universally(variables: list[Any], body: Boolean) -> Boolean:
        return bind_variables(variables, body, z3.ForAll, z3.And)

    a, b, c = z3.Consts("a b c", CONSTANT)
    transitivity = z3.Implies(_chain_leq(a, b) & _chain_leq(b, c), _chain_leq(a, c))
    axioms = [bind_universally([a], _chain_leq(a, a)), bind_universally([a, b, c], transitivity)]
    for predicate, (bound, parameters, body) in _collect_definitions(formula).items():
        meaning = bind_variables([bound], body, z3.Exists, z3.Or)
        axioms.append(bind_universally(parameters, predicate(*parameters) == meaning))
    if size is not None:
        for term in _list_subterms(formula):
            if term.sort() in domains:
                axioms.append(z3.Or([term == value for value in domains[term.sort()]]))
    return z3.And(*axioms, formula)


def _collect_definitions(formula: Boolean) -> dict[Any, Definition]:
    """Return the definition of each predicate that `formula` uses, directly or not."""
    definitions: dict[Any, Definition] = {}
    for term in _list_subterms(formula):
        definitions |= _DEFINITIONS.get(term.decl(), {})
    return definitions


def _list_subterms(formula: Boolean) -> list[Any]:
    """Return the distinct subterms of `formula`, breadth first."""
    subterms, seen_ids = [formula], {formula.get_id()}
    for term in subterms:
        for child in term.children():
            if (child_id := child.get_id()) not in seen_ids:
                seen_ids.add(child_id)
                subterms.append(child)
    return subterms

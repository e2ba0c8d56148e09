"""Named constants for writing a theory: single ones, indexed families, and numeric scales.

Each constant is returned as a term, so `|` is the product and a duple is a plain pair.

>>> from aml_ref import Theory
>>> words = Vocabulary()
>>> ice, wet = words.constant("ice"), words.family("wet", ["road", "bridge"])
>>> degrees = words.scale("degrees", [-5, 0, 5])
>>> theory = Theory(words.signature, positive=[(ice, wet["bridge"] | degrees.at_most[0])])
>>> theory.signature.show(theory.closure(wet["bridge"] | degrees.term(-3)))
'{ice, wet[bridge], degrees≥-5, degrees≤5, degrees≤0}'
"""

import itertools
import math
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

from aml_ref.algebra import Term
from aml_ref.theories.signature import Signature
from aml_ref.validation import check_collection, check_instance, check_real, check_sequence


def join(terms: Iterable[Term]) -> Term:
    """Multiply many terms.

    Parameters
    ----------
    terms : iterable of Term
        The factors.

    Returns
    -------
    Term
        The union of their constants.

    Examples
    --------
    >>> sorted(join(Term({c}) for c in range(3)))
    [0, 1, 2]
    """
    if isinstance(terms, Family):
        raise TypeError(f"a family iterates over its indices: join the .values() of {terms.name!r}")
    return Term().union(*terms)


class Family(dict[Any, Term]):
    """A mapping from each index to the term of its constant.

    >>> Vocabulary().family("queen", range(8))[8]
    Traceback (most recent call last):
    KeyError: "the family 'queen' has no index 8"
    """

    def __init__(self, name: str, members: Iterable[tuple[Hashable, Term]]) -> None:
        super().__init__(members)
        self.name = name

    def __missing__(self, index: Hashable) -> Term:
        raise KeyError(f"the family {self.name!r} has no index {index!r}")


class Scale(NamedTuple):
    """A numeric variable as two opposite chains of bounds.

    "At least 5" implies "at least 3", and "at most 3" implies "at most 5".

    Attributes
    ----------
    at_least, at_most : Family
        A dict from each bound to the term of its constant.
    """

    at_least: Family
    at_most: Family

    def term(self, value: float) -> Term:
        """Encode a value of the variable.

        Parameters
        ----------
        value : float
            Any number. It need not be one of the scale's bounds.

        Returns
        -------
        Term
            The tightest lower and upper bounds that are true of `value`, where they exist.

        Examples
        --------
        >>> words = Vocabulary()
        >>> age = words.scale("age", [18, 40, 65])
        >>> words.signature.show(age.term(50)), words.signature.show(age.term(70))
        ('{age≥40, age≤65}', '{age≥65}')
        """
        check_real("value", value, -math.inf, math.inf)
        lower_bounds = [term for bound, term in self.at_least.items() if bound <= value]
        upper_bounds = [term for bound, term in self.at_most.items() if bound >= value]
        return join(lower_bounds[-1:] + upper_bounds[-1:])


class Vocabulary:
    """A builder of signatures, which indexes the constants in order of declaration.

    >>> words = Vocabulary()
    >>> words.constant("rain"), words.constant("wet"), words.signature.names
    (frozenset({0}), frozenset({1}), ('rain', 'wet'))
    """

    def __init__(self) -> None:
        self._index_by_name: dict[str, int] = {}
        self._chains: list[Sequence[int | str]] = []

    @property
    def signature(self) -> Signature:
        """The constants and the chains declared so far."""
        return Signature(list(self._index_by_name), self._chains)

    def constant(self, name: str) -> Term:
        """Declare one constant.

        Parameters
        ----------
        name : str
            A name that no other constant has.

        Returns
        -------
        Term
            The term of the new constant.

        Examples
        --------
        >>> Vocabulary().constant("wet")
        frozenset({0})
        """
        check_instance("name", name, str)
        [term] = self._declare_constants([name])
        return term

    def family(self, name: str, *axes: Iterable[Hashable]) -> Family:
        """Declare a constant for each index.

        Parameters
        ----------
        name : str
            The prefix of the constants' names, which are `name[index]`.
        *axes : sequence of hashable
            The indices. With several axes, an index is a tuple of one item from each.

        Returns
        -------
        Family
            A dict from each index to the term of its constant.

        Examples
        --------
        >>> words = Vocabulary()
        >>> queen = words.family("queen", ["a", "b"], range(2))
        >>> words.signature.show(queen["b", 0])
        '{queen[b,0]}'
        """
        check_instance("name", name, str)
        if not axes:
            raise ValueError(f"the family {name!r} needs indices")
        items = [check_sequence(f"the indices of {name!r}", axis) for axis in axes]
        indices = items[0] if len(items) == 1 else list(itertools.product(*items))
        if len(set(indices)) < len(indices):
            [(duplicate, _)] = Counter(indices).most_common(1)
            raise ValueError(f"the family {name!r} has an index twice: {duplicate!r}")
        terms = self._declare_constants([f"{name}[{_format_index(index)}]" for index in indices])
        return Family(name, zip(indices, terms, strict=True))

    def chain(self, name: str, indices: Iterable[Hashable]) -> Family:
        """Declare a family in which each member lies below the next.

        Parameters
        ----------
        name : str
            The prefix of the constants' names, which are `name[index]`.
        indices : sequence of hashable
            The indices, from the bottom of the chain up.

        Returns
        -------
        Family
            A dict from each index to the term of its constant.

        Examples
        --------
        >>> words = Vocabulary()
        >>> alert = words.chain("alert", ["yellow", "amber", "red"])
        >>> words.signature.show(words.signature.compute_down_set(alert["amber"]))
        '{alert[yellow], alert[amber]}'
        """
        indices = check_sequence(f"the indices of {name!r}", indices)
        if not indices:
            raise ValueError(f"the chain {name!r} needs indices")
        family = self.family(name, indices)
        self._chains.append(sorted(join(family.values())))
        return family

    def scale(self, name: str, values: Iterable[float]) -> Scale:
        """Declare the constants "at least v" and "at most v" of a numeric variable.

        Parameters
        ----------
        name : str
            The prefix of the constants' names, which are `name≥v` and `name≤v`.
        values : iterable of float
            The bounds v. Order and duplicates do not matter.

        Returns
        -------
        Scale
            The two chains, each a dict from a bound to the term of its constant.

        Examples
        --------
        >>> words = Vocabulary()
        >>> _ = words.scale("age", [65, 18, 65])
        >>> words.signature.names, words.signature.chains
        (('age≥18', 'age≥65', 'age≤65', 'age≤18'), ((0, 1), (2, 3)))
        """
        check_instance("name", name, str)
        values = check_collection(f"the values of {name!r}", values)
        for value in values:
            check_real(f"a value of {name!r}", value, -math.inf, math.inf)
        if not values:
            raise ValueError(f"the scale {name!r} needs values")
        ascending = sorted(set(values))
        descending = ascending[::-1]
        lower_names = [f"{name}≥{value}" for value in ascending]
        upper_names = [f"{name}≤{value}" for value in descending]
        terms = self._declare_constants(lower_names + upper_names)
        self._chains += [lower_names, upper_names]
        return Scale(
            Family(f"{name}≥", zip(ascending, terms[: len(ascending)], strict=True)),
            Family(f"{name}≤", zip(descending, terms[len(ascending) :], strict=True)),
        )

    def _declare_constants(self, names: list[str]) -> list[Term]:
        """Add constants with these `names`, or none if a name is taken, and return their terms."""
        new_indices: dict[str, int] = {}
        for name in names:
            if name in self._index_by_name or name in new_indices:
                raise ValueError(f"two constants are named {name!r}")
            new_indices[name] = len(self._index_by_name) + len(new_indices)
        self._index_by_name |= new_indices
        return [Term({index}) for index in new_indices.values()]


def _format_index(index: Hashable) -> str:
    """Return `index` as text, with any tuples flattened and separated by commas."""
    return ",".join(map(_format_index, index)) if isinstance(index, tuple) else str(index)

"""Covering rounds: sparse crossing with one indicator at a time.

With a single indicator, each atom has a single product, so no dual is needed and the choice of
duple and partner is free. We use that freedom to grow small atoms that discriminate many
negatives. A *round* grows atoms until every negative is discriminated, so it is a model of the
whole theory. Rounds are independent, and their union is a model too.

>>> theory = Theory(4, positive=[({0}, {1}), ({0}, {2})], negative=[({0}, {3})])
>>> [sorted(atom) for atom in cover(theory, atoms=5)]
[[0, 1, 2]]
"""

from collections.abc import Sequence
from fractions import Fraction

from aml_ref.algebra import Atom, Duple, Term, below, discriminates, holds, respects
from aml_ref.closure import closure, contradicted
from aml_ref.draws import Stream, Work
from aml_ref.dual import fits
from aml_ref.theories.atomization import Atomization
from aml_ref.theories.signature import Signature
from aml_ref.theories.theory import Theory
from aml_ref.validation import check_integer, check_seed
from aml_ref.validation.calls import require_consistent

PARTNER_SAMPLE_SIZE = 8
"""The number of partners that are drawn, with replacement, each time an atom grows."""


def cover(theory: Theory, atoms: int = 4000, seed: int = 0) -> Atomization:
    """Learn a model of a theory by covering rounds.

    Parameters
    ----------
    theory : Theory
        The duples to satisfy. Soft negatives that can hold count like hard ones. An inconsistent
        theory raises `InconsistentTheory`.
    atoms : int, default=4000
        Complete rounds run until they have grown this many atoms, duplicates included.
    seed : int, default=0
        Determines every random choice.

    Returns
    -------
    Atomization
        The union of the rounds. It is empty if there is no negative to discriminate.

    Examples
    --------
    >>> len(cover(Theory(2, positive=[({0}, {1})])))
    0
    """
    require_consistent(theory)
    min_atom_count, seed = check_integer("atoms", atoms), check_seed(seed)
    signature, positive = theory.signature, theory.positive
    skipped = contradicted(signature, positive, theory.soft)
    negative = [*theory.negative, *(duple for duple in theory.soft if duple not in skipped)]
    union: list[Atom] = []
    round_index = 0
    while negative and len(union) < min_atom_count:
        union += covering_round(signature, positive, negative, seed, round_index)
        round_index += 1
    return Atomization(signature, union)


def covering_round(
    signature: Signature,
    positive: Sequence[Duple],
    negative: Sequence[Duple],
    seed: int,
    round_index: int,
) -> list[Atom]:
    """Visit the negatives in random order, and grow an atom for each that is undiscriminated.

    >>> covering_round(Signature(2), [], [Duple(Term({0}), Term({1}))], seed=0, round_index=0)
    [frozenset({0})]
    """
    stream = Stream(seed, Work.COVER, round_index)
    atoms: list[Atom] = []
    for duple in Stream(seed, Work.COVER_ORDER, round_index).shuffle_items(negative):
        if holds(atoms, duple):
            factors = grow(signature, positive, negative, duple, stream)
            atoms.append(prune(factors, positive, stream))
    return atoms


def grow(
    signature: Signature,
    positive: Sequence[Duple],
    negative: Sequence[Duple],
    target: Duple,
    stream: Stream,
) -> list[Atom]:
    """Return principal atoms whose product discriminates the negative `target` and no positive.

    >>> positive, target = [Duple(Term({0}), Term({1}))], Duple(Term({0}), Term({2}))
    >>> grow(Signature(3), positive, [target], target, Stream(0, Work.COVER, 0))
    [frozenset({0}), frozenset({1})]
    """
    indicator = closure(signature, positive, target.right)

    def list_partners(term: Term) -> list[Atom]:
        return [a for a in signature.principal_atoms if below(a, term) and fits(a, indicator)]

    product = stream.choose_item(list_partners(target.left))
    factors = [product]
    while violated := [duple for duple in positive if discriminates(product, duple)]:
        discriminated = [duple for duple in negative if discriminates(product, duple)]
        partners = list_partners(stream.choose_item(violated).right)
        sample = [stream.choose_item(partners) for _ in range(PARTNER_SAMPLE_SIZE)]
        partner = max(sample, key=lambda atom: score_partner(atom, violated, discriminated))
        factors.append(partner)
        product |= partner
    return factors


def score_partner(
    partner: Atom, violated: Sequence[Duple], discriminated: Sequence[Duple]
) -> Fraction:
    """Return (`violated` positives repaired) / (1 + `discriminated` negatives lost) by `partner`.

    A product stops discriminating a duple when it gains a factor below the right term.

    >>> positive, negative = Duple(Term({0}), Term({1})), Duple(Term({0}), Term({1, 2}))
    >>> score_partner(Atom({1}), violated=[positive], discriminated=[negative])
    Fraction(1, 2)
    """
    repaired_count = sum(below(partner, duple.right) for duple in violated)
    lost_count = sum(below(partner, duple.right) for duple in discriminated)
    return Fraction(repaired_count, 1 + lost_count)


def prune(factors: Sequence[Atom], positive: Sequence[Duple], stream: Stream) -> Atom:
    """Return the product of the first factor and of the others that it needs to respect `positive`.

    The others are tested in random order.

    >>> factors, positive = [Atom({0}), Atom({1}), Atom({2})], [Duple(Term({0}), Term({2}))]
    >>> prune(factors, positive, Stream(0, Work.COVER, 0))
    frozenset({0, 2})
    """
    remaining = list(factors)
    for factor in stream.shuffle_items(factors[1:]):
        others = [other for other in remaining if other != factor]
        if respects(Atom().union(*others), positive):
            remaining = others
    return Atom().union(*remaining)

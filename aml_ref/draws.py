"""Random choices that any implementation can repeat exactly. `spec/randomness.md` lists them all.

Each unit of work has its own SplitMix64 stream, derived from the seed and the work's identifier,
and every choice is "the k-th candidate in a stated order".

>>> stream = Stream(0, Work.CROSS, 3)
>>> stream.choose_item("abcdef"), stream.shuffle_items([1, 2, 3])
('a', [2, 3, 1])
"""

from collections.abc import Iterable, Sequence
from enum import IntEnum

WORD_MODULUS = 2**64


class Work(IntEnum):
    """The types of work that draw. A type and an index, such as the batch's, identify a stream."""

    SAMPLE_POSITIVES = 1
    SAMPLE_NEGATIVES = 2
    PASS = 3
    SHUFFLE = 4
    DUAL = 5
    CONSTRAIN = 6
    CROSS = 7
    REDUCE = 8
    COVER = 9
    COVER_ORDER = 10


class Stream:
    """The random number generator of one unit of work.

    >>> Stream(0, Work.DUAL, 0).draw_word() == Stream(0, Work.DUAL, 1).draw_word()
    False
    """

    def __init__(self, seed: int, work: Work, index: int) -> None:
        self.state = seed
        for key in (work, index):
            self.state = self.draw_word() ^ key

    def draw_word(self) -> int:
        """Return the next 64 bits of SplitMix64 (Steele, Lea and Flood, 2014).

        >>> stream = Stream(0, Work.DUAL, 0)
        >>> stream.state = 0
        >>> hex(stream.draw_word())
        '0xe220a8397b1dcdaf'
        """
        self.state = z = (self.state + 0x9E3779B97F4A7C15) % WORD_MODULUS
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % WORD_MODULUS
        z = (z ^ z >> 27) * 0x94D049BB133111EB % WORD_MODULUS
        return z ^ z >> 31

    def draw_index(self, count: int) -> int:
        """Return a uniformly random integer from 0 to `count` - 1.

        >>> Stream(0, Work.DUAL, 0).draw_index(1)
        0
        """
        return self.draw_word() * count // WORD_MODULUS

    def choose_item[T](self, candidates: Sequence[T]) -> T:
        """Return a uniformly random item of `candidates`.

        >>> Stream(0, Work.DUAL, 0).choose_item(["only"])
        'only'
        """
        return candidates[self.draw_index(len(candidates))]

    def shuffle_items[T](self, items: Iterable[T], count: int | None = None) -> list[T]:
        """Return `items` in random order (Fisher and Yates), or only the first `count` of those.

        >>> sorted(Stream(0, Work.DUAL, 0).shuffle_items("cab"))
        ['a', 'b', 'c']
        """
        shuffled = list(items)
        for i in range(len(shuffled))[:count]:
            j = i + self.draw_index(len(shuffled) - i)
            shuffled[i], shuffled[j] = shuffled[j], shuffled[i]
        return shuffled[:count]

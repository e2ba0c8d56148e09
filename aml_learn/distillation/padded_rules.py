"""Short rules as a matrix of shape (n_rules, MAX_RULE_LENGTH).

Each row holds a rule's condition indices in ascending order, after leading `PADDING` entries.
Arrays indexed by condition get a final always-true entry, which `PADDING` selects.

>>> rules = normalize_rules(np.array([[7, 2, 7, PADDING]], np.int32))
>>> rules.tolist(), count_conditions(rules).tolist()
([[-1, -1, 2, 7]], [2])
"""

import numpy as np
from numpy.typing import NDArray

from aml_fast.packing import RaggedArray
from aml_learn.arrays import Indices, Ints

MAX_RULE_LENGTH = 4
"""Four 16-bit condition indices fill the 64-bit key of a rule."""
PADDING = -1


def normalize_rules(rules: Ints) -> Ints:
    """Return `rules` with each row sorted, and with repeated conditions replaced by padding."""
    rules = np.sort(rules, axis=1)
    rules[:, 1:][rules[:, 1:] == rules[:, :-1]] = PADDING
    return np.sort(rules, axis=1)


def count_conditions(rules: Ints) -> Indices:
    """Return the number of conditions in each rule."""
    return np.asarray((rules != PADDING).sum(axis=1))


def compute_rule_keys(rules: Ints) -> NDArray[np.int64]:
    """Return an integer that identifies each normalized rule."""
    return np.ascontiguousarray(rules, np.int16).view(np.int64)[:, 0]


def deduplicate_rules(rules: Ints) -> Ints:
    """Return the first occurrence of each normalized rule, in the original order."""
    _, first_indices = np.unique(compute_rule_keys(rules), return_index=True)
    return rules[np.sort(first_indices)]


def drop_each_condition(rules: Ints) -> tuple[Ints, Indices]:
    """Return every rule that omits one condition of `rules`, and the index of its source rule."""
    source_indices, positions = np.nonzero(rules != PADDING)
    shortened = rules[source_indices]
    shortened[np.arange(len(shortened)), positions] = PADDING
    return normalize_rules(shortened), source_indices


def to_ragged_array(rules: Ints) -> RaggedArray:
    """Return `rules` without their padding."""
    conditions = rules[rules != PADDING].astype(np.int32)
    return RaggedArray.from_lengths(count_conditions(rules), conditions)

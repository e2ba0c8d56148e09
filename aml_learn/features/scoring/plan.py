"""The tables from which `kernels.ScoreEvaluator` sums weighted rules, 32 rows at a time.

Smooth clauses take most of the time. They are computed in float32, once for two opposite clauses,
and shortly before the rules that use them, so that their values are still in the cache.

- An *input* is a feature as `FeatureLayout.compute_values` gives it. Hard clauses compare inputs.
- A *ramp* is a smoothstep of a line (see `lines`). A *paired* ramp also gives its complement.
- A *slot* holds the values of one clause. The hard clauses have the first slots.
- An *override* sets a slot to a constant in the rows of a mask. Mask i has the rows where input i
  is unknown, and mask n_inputs + j those where line j is missing but not unknown.
- A *tile* is a group of rules with their ramps and overrides. All tiles reuse the same slots.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csgraph, csr_array

from aml_fast.packing import RaggedArray
from aml_learn.arrays import Floats, Indices, Ints, Mask
from aml_learn.features.conditions import Conditions, Relation, group_equal_rows
from aml_learn.features.layout import FeatureLayout
from aml_learn.features.scoring.lines import Lines, LineThresholds, build_lines

RAMP_LENGTH = 1.25992095
"""A ramp rises while its argument goes from 0 to this, as RAMP_LENGTH in simd.h says."""
TILE_CLAUSE_COUNT = 2048
"""A larger tile repeats fewer of the other tiles' ramps, but its slots take more of the cache."""
MAX_MAGNITUDE = 1e18
"""The product of two parameters up to this size is finite in float32."""


class Terms(NamedTuple):
    """The terms of the projections. `indptr` has an item for each projection, and one more."""

    indptr: Ints
    lines: Ints
    weights: NDArray[np.float32]
    widenings: NDArray[np.float32]


class Ramps(NamedTuple):
    """A ramp's argument is `(line - start) * slope`. `indptr` delimits the tiles."""

    indptr: Ints
    lines: Ints
    slots: Ints
    is_paired: Ints
    """1 if the next slot takes the complement."""
    starts: NDArray[np.float32]
    slopes: NDArray[np.float32]


class Overrides(NamedTuple):
    """The constants for missing and unknown inputs. `indptr` delimits the tiles."""

    indptr: Ints
    slots: Ints
    masks: Ints
    values: NDArray[np.float32]


class ScorePlan(NamedTuple):
    """What the kernel needs besides the hard clauses."""

    line_inputs: Ints
    line_transforms: Floats
    terms: Terms
    ramps: Ramps
    overrides: Overrides
    tile_rules: RaggedArray
    """A row for each tile, with the indices of its rules."""
    rule_slots: RaggedArray
    """A row for each item of `tile_rules`, with the slots of its clauses."""
    slot_count: int


class _SmoothSlots(NamedTuple):
    """The slots of the smooth clauses, tile by tile."""

    indices: Indices
    tiles: Indices
    conditions: Indices
    """An index among the smooth conditions."""
    is_paired: Mask
    is_falling: Mask

    def select_slots(self, mask: Mask) -> _SmoothSlots:
        """Return the slots where `mask` is True."""
        return _SmoothSlots._make(array[mask] for array in self)


def build_score_plan(
    layout: FeatureLayout,
    conditions: Conditions,
    rules: RaggedArray,
    *,
    inputs: Ints,
    unknown_outputs: NDArray[np.float32],
    widenings: Floats,
) -> ScorePlan:
    """Return the plan of `rules`. The keyword arguments are attributes of `RuleScorer`."""
    is_smooth = conditions.width != 0
    smooth, hard_count = conditions[is_smooth], int((~is_smooth).sum())
    lines, thresholds = build_lines(layout, smooth)
    _, ramp_of_smooth = group_equal_rows(*thresholds, smooth.missing_output)
    # Each constant's index among the smooth conditions, or among the hard ones.
    ranks = np.where(is_smooth, is_smooth.cumsum(), (~is_smooth).cumsum()) - 1

    is_smooth_clause = is_smooth[rules.indices]
    clause_rules = np.arange(rules.size).repeat(np.diff(rules.indptr))[is_smooth_clause]
    clause_slots = ranks[rules.indices]
    clause_conditions = clause_slots[is_smooth_clause]
    rule_tiles = _assign_tiles(rules, clause_rules, ramp_of_smooth[clause_conditions])
    slots, clause_slots[is_smooth_clause] = _assign_slots(
        rule_tiles[clause_rules], clause_conditions, smooth, ramp_of_smooth, first_slot=hard_count
    )
    # Rules of one length are adjacent, so that the CPU predicts the branches.
    rule_order = np.lexsort((np.diff(rules.indptr), rule_tiles))
    tile_bounds = np.arange(rule_tiles.max(initial=0) + 2)

    # The hard clauses' own kernel handles missing inputs, and a projection is never missing.
    base = slots.select_slots(thresholds.lines[slots.conditions] < len(lines.features))
    constants = np.append(np.flatnonzero(~is_smooth), np.flatnonzero(is_smooth)[base.conditions])
    overrides = _sort_overrides(
        tile_bounds,
        tiles=np.concatenate([np.zeros(hard_count, np.intp), base.tiles, base.tiles]),
        slots=np.concatenate([np.arange(hard_count), base.indices, base.indices]),
        masks=np.append(
            inputs.searchsorted(conditions.feature[constants]),
            len(inputs) + thresholds.lines[base.conditions],
        ),
        values=np.append(unknown_outputs[constants], smooth.missing_output[base.conditions]),
    )
    return ScorePlan(
        line_inputs=_to_int32(inputs.searchsorted(lines.features)),
        line_transforms=np.ascontiguousarray(lines.transforms),
        terms=_list_terms(lines, widenings),
        ramps=_list_ramps(slots, thresholds, tile_bounds),
        overrides=overrides,
        tile_rules=RaggedArray(
            _to_int32(rule_tiles[rule_order].searchsorted(tile_bounds)), _to_int32(rule_order)
        ),
        rule_slots=RaggedArray(rules.indptr, _to_int32(clause_slots)).take(rule_order),
        slot_count=int(slots.indices.max(initial=hard_count)) + 1,
    )


def _assign_tiles(rules: RaggedArray, clause_rules: Indices, clause_ramps: Indices) -> Indices:
    """Return each rule's tile, such that rules with a common ramp tend to share one.

    The rules are taken in breadth-first order in the graph whose edges join rules to their ramps.
    """
    root = rules.size + int(clause_ramps.max(initial=0)) + 1
    sources, targets = clause_rules, rules.size + clause_ramps
    _, components = csgraph.connected_components(
        _make_graph(sources, targets, root), directed=False
    )
    # One search from a root that is joined to each component reaches every rule.
    _, first_rules = np.unique(components[: rules.size], return_index=True)
    sources = np.append(sources, first_rules)
    targets = np.append(targets, np.full(len(first_rules), root))
    order = csgraph.breadth_first_order(
        _make_graph(sources, targets, root + 1), root, directed=False, return_predecessors=False
    )
    order = order[order < rules.size]
    order = order[np.argsort(components[order], kind="stable")]
    tiles = np.empty(rules.size, np.intp)
    tiles[order] = np.diff(rules.indptr)[order].cumsum() // TILE_CLAUSE_COUNT
    return tiles


def _make_graph(sources: Indices, targets: Indices, node_count: int) -> csr_array:
    """Return the adjacency matrix with an edge from each of `sources` to its item of `targets`."""
    edges = _to_int32(sources), _to_int32(targets)
    return csr_array((np.ones(len(sources)), edges), shape=(node_count, node_count))


def _assign_slots(
    tiles: Indices, indices: Indices, smooth: Conditions, ramp_of_smooth: Indices, first_slot: int
) -> tuple[_SmoothSlots, Indices]:
    """Return the slots of the clauses `smooth[indices]`, in `tiles`, and each clause's slot."""
    ramps, is_falling = ramp_of_smooth[indices], smooth.relation[indices] == Relation.ABOVE
    _, tile_ramps = group_equal_rows(tiles, ramps)
    has_falling, has_rising = (
        np.bincount(tile_ramps, mask) > 0 for mask in (is_falling, ~is_falling)
    )
    is_paired = (has_falling & has_rising)[tile_ramps]
    first, groups = group_equal_rows(tiles, is_paired, ramps, is_falling)
    slot_indices = first_slot + np.arange(len(first)) - tiles[first].searchsorted(tiles[first])
    slots = _SmoothSlots(
        slot_indices, tiles[first], indices[first], is_paired[first], is_falling[first]
    )
    return slots, slot_indices[groups]


def _list_terms(lines: Lines, widenings: Floats) -> Terms:
    """Return the terms of `lines`, each with its item of `widenings`."""
    terms = lines.terms
    projections = np.arange(terms.shape[0]).repeat(np.diff(terms.indptr))
    return Terms(
        indptr=_to_int32(terms.indptr),
        lines=_to_int32(terms.indices),
        weights=_to_float32(terms.data),
        widenings=_to_float32(widenings[lines.features[terms.indices], projections]),
    )


def _list_ramps(slots: _SmoothSlots, thresholds: LineThresholds, tile_bounds: Indices) -> Ramps:
    """Return a ramp for each of `slots`, except the falling one of each pair."""
    computed = slots.select_slots(~(slots.is_paired & slots.is_falling))
    lines, values, widths = (array[computed.conditions] for array in thresholds)
    signed_widths = np.where(computed.is_falling, -widths, widths)
    return Ramps(
        indptr=_to_int32(computed.tiles.searchsorted(tile_bounds)),
        lines=_to_int32(lines),
        slots=_to_int32(computed.indices),
        is_paired=_to_int32(computed.is_paired),
        starts=_to_float32(values - signed_widths),
        slopes=_to_float32(RAMP_LENGTH / 2 / signed_widths),
    )


def _sort_overrides(
    tile_bounds: Indices,
    *,
    tiles: Indices,
    slots: Indices,
    masks: Indices,
    values: NDArray[np.float32],
) -> Overrides:
    """Return the overrides with these fields, grouped by their `tiles`."""
    order = np.lexsort((masks, tiles))
    indptr = _to_int32(tiles[order].searchsorted(tile_bounds))
    return Overrides(indptr, _to_int32(slots[order]), _to_int32(masks[order]), values[order])


def _to_float32(array: Floats) -> NDArray[np.float32]:
    """Return `array` as float32, clipped to MAX_MAGNITUDE."""
    return np.nan_to_num(array).clip(-MAX_MAGNITUDE, MAX_MAGNITUDE).astype(np.float32)


def _to_int32(array: ArrayLike) -> Ints:
    """Return `array` as contiguous int32."""
    return np.ascontiguousarray(array, np.int32)

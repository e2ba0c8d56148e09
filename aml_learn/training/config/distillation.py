"""The config of `aml_learn.distillation`, which serves `max_conditions`."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class CandidateConfig:
    """How candidate rules are sampled from the atoms of the full model."""

    max_candidates: int = 1500
    n_draws: int = 20_000
    rule_lengths: tuple[int, ...] = (2, 2, 2, 3, 3, 4)
    """Each draw takes its number of conditions uniformly from these, which are at most 4."""
    n_levels: int = 24
    max_ordered_features: int = 64
    max_equality_conditions: int = 256
    max_importance_rows: int = 256


@dataclass(frozen=True, kw_only=True)
class SyntheticRowConfig:
    """How synthetic rows are generated between the training rows."""

    n_rows: int = 3000
    max_source_rows: int = 1000
    n_neighbors: int = 10
    step_size: float = 0.75
    """Numeric values move by this fraction of the difference between two neighbors."""
    swap_probability: float = 0.5
    """The probability that any other value is taken from a neighbor."""
    max_distance_features: int = 48
    max_distance_categories: int = 8
    importance_exponent: float = 0.2
    """A feature's weight in the distance is its relative importance to this power."""


@dataclass(frozen=True, kw_only=True)
class NewtonConfig:
    """How the weights of a few rules are fitted."""

    alpha: float = 0.15
    bias_alpha: float = 1e-6
    """Used only in the Hessian, to keep it invertible."""
    tolerance: float = 0.01
    max_iter: int = 50
    max_step_halvings: int = 12
    multiclass_step_size: float = 0.7
    """Each class steps independently, and full steps would together overshoot."""
    multiclass_hessian_period: int = 6
    """Several classes take many short steps, over which the Hessian barely changes."""


@dataclass(frozen=True, kw_only=True)
class ExchangeConfig:
    """The local search that adds, drops and swaps rules."""

    condition_penalty: float = 0.02
    """A condition must lower the summed loss by this much."""
    length_exponent: float = 0.8
    """Moves that add conditions are ranked by their gain over their added length to this power."""
    max_overshoot: int = 3
    """The search may exceed `max_conditions` by this much before it returns within the limit."""
    n_extra_moves: int = 60
    """The number of moves is about this plus `max_conditions`."""
    min_gain: float = 1e-3


@dataclass(frozen=True, kw_only=True)
class SearchConfig:
    """The rounds in which rules are proposed and selected."""

    max_block_conditions: int = 100
    """More conditions are improved in blocks of about this many, which takes linear time."""
    max_growth_factor: int = 4
    """Beyond one block, a round multiplies the number of conditions by at most this."""
    n_growing_rounds: int = 5
    """Rounds in which the condition limit rises to `max_conditions`."""
    n_refining_rounds: int = 4
    candidates_per_round: int = 500
    n_best_candidates: int = 16
    n_parent_candidates: int = 8
    """This many of the best candidates are also proposed with one condition replaced."""
    n_additions: int = 48
    n_swaps_per_parent: int = 2
    hessian_dampings: tuple[float, ...] = (0.0, 0.4, 1.0)
    """Successive attempts interpolate the Hessian this far toward its upper bound."""
    refit_tolerance: float = 0.1
    exchange: ExchangeConfig = ExchangeConfig()


@dataclass(frozen=True, kw_only=True)
class MissingOutputConfig:
    """How the value of each clause on a missing input is fitted."""

    n_alternations: int = 2
    """The missing outputs and the rule weights are fitted in turn this many times."""
    alpha: float = 4.0
    """The L2 coefficient on the distance of a missing output from its clause's mean."""
    prior_weight: float = 20.0
    """The L2 coefficient on the distance of an entirely missing row's scores from the prior."""
    tolerance: float = 1e-6
    max_iter: int = 30


@dataclass(frozen=True, kw_only=True)
class DistillationConfig:
    """A few weighted rules, fitted to the training rows and to the full model's predictions."""

    max_sample_rows: int = 4000
    true_target_weight: float = 0.5
    """A training row's soft target mixes this much of its own target into the prediction."""
    min_dispersion: float = 0.01
    optimism_per_parameter: float = 2
    """The training loss is taken to understate the test loss by this much per fitted parameter."""
    max_score_scale: float = 2
    candidates: CandidateConfig = CandidateConfig()
    synthetic_rows: SyntheticRowConfig = SyntheticRowConfig()
    newton: NewtonConfig = NewtonConfig()
    search: SearchConfig = SearchConfig()
    missing_outputs: MissingOutputConfig = MissingOutputConfig()

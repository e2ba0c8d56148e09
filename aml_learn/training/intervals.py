"""A regressor's interval model: a residual scale per row, and normalized conformal quantiles."""

import numpy as np
from scipy import special

from aml_fast.packing import RaggedArray
from aml_learn.arrays import Floats, ceil_divide
from aml_learn.features import Embedding
from aml_learn.model import IntervalModel
from aml_learn.tasks import TargetScale
from aml_learn.training.calibration import round_coefficients
from aml_learn.training.config import IntervalConfig
from aml_learn.training.context import TrainingContext
from aml_learn.training.solver import DesignMatrix, Readout, ReadoutSolver
from aml_learn.training.training_set import TrainingSet


def fit_interval_model(
    embedding: Embedding,
    rules: RaggedArray,
    training_set: TrainingSet,
    out_of_fold_scores: Floats,
    target_scale: TargetScale,
    context: TrainingContext,
    *,
    is_nonnegative: bool,
) -> IntervalModel:
    """Fit the absolute out-of-fold residuals by ridge regression on the shortest `rules`."""
    config, sample_weight = context.config.intervals, training_set.sample_weight
    y = training_set.y
    residuals = y - training_set.task.predict_encoded(out_of_fold_scores).clip(y.min(), y.max())
    mean_residual = float(np.average(np.abs(residuals), weights=sample_weight)) or 1.0
    relative_residuals = residuals / mean_residual
    scale_targets = np.abs(relative_residuals).clip(max=config.max_relative_residual)
    readout, predicted_scales = _cross_fit_scales(
        embedding, rules, training_set, scale_targets, context
    )

    # Scales are relative to the mean residual, so they are calibrated around 1.
    deviations = predicted_scales - 1
    slope = _fit_slope(deviations, scale_targets - 1, sample_weight, config)
    calibrated_scales = (1 + slope * deviations).clip(min=config.min_relative_scale)
    unit = target_scale.scale * mean_residual
    ratios = relative_residuals / calibrated_scales
    return IntervalModel(
        weights=readout.weights[:, 0] * slope * unit,
        bias=(1 + slope * (float(readout.bias[0]) - 1)) * unit,
        min_scale=config.min_relative_scale * unit,
        lower_quantiles=_compute_upper_quantiles(-ratios, sample_weight, config),
        upper_quantiles=_compute_upper_quantiles(ratios, sample_weight, config),
        is_nonnegative=is_nonnegative,
    )


def _cross_fit_scales(
    embedding: Embedding,
    rules: RaggedArray,
    training_set: TrainingSet,
    scale_targets: Floats,
    context: TrainingContext,
) -> tuple[Readout, Floats]:
    """Return the mean readout of one ridge fit per fold, and each row's out-of-fold prediction."""
    config, n_folds = context.config.intervals, context.config.n_folds
    rng = np.random.default_rng(context.seed)
    jittered_lengths = np.diff(rules.indptr) + config.length_jitter * rng.random(rules.size)
    selected = np.sort(np.argsort(jittered_lengths)[: config.max_atoms])
    design = DesignMatrix.from_rules(embedding, rules.take(selected), training_set.table)

    weights, bias = np.zeros((rules.size, 1)), np.zeros(1)
    predictions = np.ones(len(training_set))
    for fold in range(n_folds):
        is_held_out = training_set.folds == fold
        solver = ReadoutSolver(
            design,
            scale_targets,
            np.where(is_held_out, 0.0, training_set.sample_weight),
            prior=np.ones(1),
            alpha=config.alpha,
            config=context.config.solver,
        )
        readout = solver.fit_readout(rng, config.max_epochs)
        predictions[is_held_out] = solver.compute_scores(np.flatnonzero(is_held_out))[:, 0]
        weights[selected] += readout.weights / n_folds
        bias += readout.bias / n_folds
    return Readout(weights, bias), predictions


def _fit_slope(
    predicted: Floats, observed: Floats, sample_weight: Floats, config: IntervalConfig
) -> float:
    """Return the bounded least-squares slope through the origin of `observed` on `predicted`."""
    covariance = (sample_weight * predicted * observed).sum()
    variance = (sample_weight * predicted**2).sum() or 1
    slope = np.clip(covariance / variance, config.min_slope, config.max_slope)
    return float(round_coefficients(slope))


def _compute_upper_quantiles(
    values: Floats, sample_weight: Floats, config: IntervalConfig
) -> Floats:
    """Return evenly spaced quantiles of the upper half of `values`.

    A negative one becomes 0, so that every interval contains its prediction.
    """
    order, count = np.argsort(values), min(ceil_divide(len(values), 2), config.max_quantiles)
    cumulative_weights = np.cumsum(sample_weight[order])
    probabilities = 0.5 + (np.arange(count) + 0.5) / (2 * count)
    # For normal errors this scales the quantiles. Unlike scaling, it is safe at a sharp edge.
    probabilities = special.ndtr(config.ensemble_error_ratio * special.ndtri(probabilities))
    rows = order[cumulative_weights.searchsorted(probabilities * cumulative_weights[-1])]
    return np.asarray(values[rows].clip(min=0))

"""The writer and the reader of model format 3, which docs/reference/model-file.md describes."""

from dataclasses import replace
from typing import Annotated, Any, NotRequired

import numpy as np
from pydantic import Field

from aml_learn.arrays import Floats
from aml_learn.constraints.validation import build_constraints, get_monotonic_columns
from aml_learn.features import (
    NO_LINEAR_TERMS,
    Conditions,
    Embedding,
    FeatureLayout,
    FeatureRanges,
    LinearTerms,
)
from aml_learn.model import IntervalModel, Model
from aml_learn.preprocessing import INFREQUENT, MISSING, QuantileImputer, Schema
from aml_learn.serialization import components
from aml_learn.serialization.distribution import encode_distribution, read_distribution
from aml_learn.serialization.image_features import (
    ImageFeaturesRecord,
    decode_image_extractor,
    encode_image_extractor,
)
from aml_learn.serialization.schema import (
    ColumnRecord,
    decode_columns,
    decode_schema,
    encode_column,
    encode_schema,
)
from aml_learn.serialization.validation import (
    Arrays,
    Items,
    get_array,
    get_bounds,
    get_finite_array,
    validate_record,
)
from aml_learn.tasks import DEFAULT_THRESHOLD, BinaryTask, RegressionTask, Task

MAX_IMPUTATION_SAMPLES = 1024


class Header(components.HistoryRecord):
    """The model's keys in the header. "schema" and "classes" have records of their own."""

    schema: dict[str, Any]
    target: str | None
    classes: list[Any] | None
    fingerprint: Annotated[int, Field(ge=0, lt=2**64)] | None
    short: bool
    knowledge: Items[str]
    monotone: dict[str, int]
    class_order: Items[str]
    class_weighted: bool
    class_type: NotRequired[str]
    positive_class: NotRequired[Any]
    threshold: NotRequired[float]
    target_notation: NotRequired[Any]
    image_features: NotRequired[ImageFeaturesRecord | None]


def encode_model(model: Model) -> tuple[Header, Arrays]:
    """Return the header keys and the arrays of `model`, in the order of the file."""
    header, arrays, layout = _encode_header(model), _encode_rules(model), model.embedding.layout
    if layout.image_extractor is not None:
        header["image_features"], filter_arrays = encode_image_extractor(layout.image_extractor)
        arrays |= filter_arrays
    elif layout.image_shape:
        header["image_features"] = None
    else:
        arrays["directions.columns"] = layout.projections.columns
        arrays["directions.weights"] = layout.projections.weights
        arrays["directions.low"] = layout.projections.lower
        arrays["directions.high"] = layout.projections.upper
        arrays["directions.centre"] = layout.projections.center
    if (imputer := model.imputer) is not None:
        arrays["stand_ins.numbers"] = imputer.numeric
        arrays["stand_ins.codes"] = imputer.codes
        arrays["stand_ins.learned"] = imputer.has_missing_rule
        arrays["stand_ins.each_copy"] = np.array([imputer.scores_each_copy])
    if model.feature_ranges is not None:
        arrays["ranges"] = np.array(model.feature_ranges)
    if model.feature_steps is not None:
        arrays["precision"] = model.feature_steps
    if terms := model.linear_terms:
        arrays["linear.features"] = terms.features
        arrays["linear.slopes"] = terms.slopes
        arrays["linear.centers"] = terms.centers
        arrays["linear.stds"] = terms.stds
        arrays["linear.bounds"] = np.array([terms.lower, terms.upper])
    if model.class_quantiles is not None:
        arrays["sets.counts"] = np.array(list(map(len, model.class_quantiles)), np.int64)
        arrays["sets.quantiles"] = np.concatenate(model.class_quantiles)
    if model.target_range is not None:
        arrays["bounds"] = np.array(model.target_range)
    if (interval_model := model.interval_model) is not None:
        arrays["spread.weights"] = interval_model.weights
        arrays["spread.ratios"] = interval_model.upper_quantiles
        arrays["spread.lower_ratios"] = interval_model.lower_quantiles
        arrays["spread.nonnegative"] = np.array([interval_model.is_nonnegative])
        arrays["spread.bias"] = np.array([interval_model.bias, interval_model.min_scale])
    return header, arrays | encode_distribution(model.distribution)


def read_model(raw_header: object, arrays: Arrays) -> Model:
    """Return the model in a format 3 file, or raise ValueError if any part is invalid."""
    header = validate_record(Header, raw_header)
    schema, task = decode_schema(header["schema"]), _read_task(header, arrays)
    task = task.with_decision(
        header.get("positive_class"), header.get("threshold", DEFAULT_THRESHOLD)
    )
    layout, conditions = _read_layout(header, arrays, schema), _read_conditions(arrays)
    embedding = components.build_validated_embedding(layout, conditions)
    feature_ranges = _read_feature_ranges(arrays, layout)
    if not task.is_classification and not header["short"]:
        embedding = embedding.with_clip_ranges(feature_ranges)
    atoms = components.read_atoms(arrays, embedding, task)
    imputer = _read_imputer(arrays, layout)
    if header["short"] and (imputer is not None or not _has_only_hard_column_rules(embedding)):
        raise ValueError("the header's short is true, but the model is a full one")
    return Model(
        schema=schema,
        task=task,
        embedding=embedding,
        atoms=atoms,
        weights=get_finite_array(arrays, "weights", (len(atoms), task.n_outputs)),
        bias=get_finite_array(arrays, "bias", (task.n_outputs,)),
        prior=get_finite_array(arrays, "prior", (task.n_outputs,)),
        support=components.read_support(arrays, len(atoms), task),
        clause_means=get_finite_array(arrays, "constants.share", (len(conditions),)),
        imputer=imputer,
        history=components.read_history(header, arrays, header["fingerprint"]),
        interval_model=_read_interval_model(arrays, len(atoms)),
        class_quantiles=_read_class_quantiles(arrays, task),
        target_range=_read_target_range(arrays),
        linear_terms=_read_linear_terms(arrays, schema, task),
        feature_ranges=feature_ranges,
        feature_steps=_read_feature_steps(arrays, layout),
        distribution=read_distribution(arrays, layout, task),
        is_distilled=header["short"],
        constraints=build_constraints(
            header["knowledge"], header["monotone"] or None, schema, task
        ),
    )


def _encode_header(model: Model) -> Header:
    """Return every header key of `model` but "image_features"."""
    task, history = model.task, model.history
    header: Header = {
        "schema": encode_schema(model.schema),
        "target": task.name,
        "classes": None,
        "class_order": list(task.class_order),
        "class_weighted": task.is_class_weighted,
        "empty_rows": history.empty_rows,
        "inner_rows": history.inner_rows,
        "dropped_negatives": history.dropped_negatives,
        "fingerprint": history.fingerprint,
        "short": model.is_distilled,
        "knowledge": [rule.text for rule in model.constraints.rules],
        "monotone": get_monotonic_columns(model.constraints, model.schema, task),
    }
    if not isinstance(task, RegressionTask):
        dtype = task.classes.dtype
        header["classes"] = task.classes.tolist()
        header["class_type"] = "str" if dtype.kind == "U" else dtype.name
    elif task.target_format is not None:
        header["target_notation"] = encode_column(task.target_format)
    if isinstance(task, BinaryTask):
        header["positive_class"] = task.pos_label
        header["threshold"] = task.threshold
    return header


def _encode_rules(model: Model) -> Arrays:
    """Return the arrays that every model has: its atoms, constants, weights and counts."""
    conditions = model.embedding.conditions
    return {
        "atoms.starts": model.atoms.generators.indptr,
        "atoms.constants": model.atoms.generators.indices,
        "constants.feature": conditions.feature,
        "constants.relation": conditions.relation,
        "constants.value": conditions.value,
        "constants.width": conditions.width,
        "constants.blank": conditions.missing_output,
        "constants.share": model.clause_means,
        "weights": model.weights,
        "bias": model.bias,
        "prior": model.prior,
        "support": model.support,
        "class_rows": model.task.stratum_counts.astype(np.int64),
        "curve": model.history.batch_sizes,
    }


def _read_task(header: Header, arrays: Arrays) -> Task:
    """Return a classification task if the header has classes, and otherwise a regression task."""
    if header["classes"] is not None:
        return replace(
            components.read_classification_task(header, arrays, header["target"]),
            class_order=tuple(header["class_order"]),
            is_class_weighted=header["class_weighted"],
        )
    target_format = None
    if (notation := header.get("target_notation")) is not None:
        record = validate_record(ColumnRecord, notation)
        (target_format,) = decode_columns([record], has_names=True).columns
    return RegressionTask(
        name=header["target"],
        stratum_counts=components.read_stratum_counts(arrays, 1),
        target_format=target_format,
    )


def _read_layout(header: Header, arrays: Arrays, schema: Schema) -> FeatureLayout:
    """Return the features of a table's columns and projections, or those of images."""
    if (image_shape := schema.image_shape) is None:
        return components.read_table_layout(schema.require_table(), arrays, "directions")
    record = header["image_features"]
    extractor = None if record is None else decode_image_extractor(record, arrays, image_shape)
    return FeatureLayout.from_image_shape(image_shape, extractor)


def _read_conditions(arrays: Arrays) -> Conditions:
    """Return the condition of each constant. Only dtypes and shapes are validated."""
    feature = get_array(arrays, "constants.feature", np.int32, (None,))
    return Conditions(
        feature=feature,
        relation=get_array(arrays, "constants.relation", np.uint8, feature.shape),
        value=get_array(arrays, "constants.value", np.float64, feature.shape),
        width=get_finite_array(arrays, "constants.width", feature.shape),
        missing_output=get_array(arrays, "constants.blank", np.float32, feature.shape),
    )


def _has_only_hard_column_rules(embedding: Embedding) -> bool:
    """Return whether `embedding` has no images, projections or smooth thresholds."""
    layout = embedding.layout
    return not (layout.image_shape or len(layout.projections) or embedding.conditions.width.any())


def _read_imputer(arrays: Arrays, layout: FeatureLayout) -> QuantileImputer | None:
    """Return the imputer of missing values, or None if the file has none."""
    if "stand_ins.learned" not in arrays:
        return None
    numeric = get_array(arrays, "stand_ins.numbers", np.float64, (None, layout.numeric_count))
    if not 0 < len(numeric) <= MAX_IMPUTATION_SAMPLES:
        raise ValueError(
            f"the array stand_ins.numbers has {len(numeric):,} rows, "
            f"not 1 to {MAX_IMPUTATION_SAMPLES:,}"
        )
    codes_shape = (len(numeric), len(layout.category_counts))
    codes = get_array(arrays, "stand_ins.codes", np.int32, codes_shape)
    is_category = (codes >= 0) & (codes < layout.category_counts)
    if not (is_category | (codes == MISSING) | (codes == INFREQUENT)).all():
        raise ValueError("the array stand_ins.codes names a category that does not exist")
    has_missing_rule = get_array(arrays, "stand_ins.learned", bool, (layout.dense_feature_count,))
    (scores_each_copy,) = get_array(arrays, "stand_ins.each_copy", bool, (1,))
    return QuantileImputer(numeric, codes, has_missing_rule, bool(scores_each_copy))


def _read_feature_ranges(arrays: Arrays, layout: FeatureLayout) -> FeatureRanges | None:
    """Return the training range of each numeric feature, or None if the file has none."""
    if "ranges" not in arrays:
        return None
    lower, upper = get_array(arrays, "ranges", np.float64, (2, layout.numeric_count))
    if not (lower <= upper).all():
        raise ValueError("the array ranges has a NaN, or a lower bound above its upper bound")
    return FeatureRanges(lower, upper)


def _read_feature_steps(arrays: Arrays, layout: FeatureLayout) -> Floats | None:
    """Return the precision of each numeric feature, or None if the file has none."""
    if "precision" not in arrays:
        return None
    steps = get_finite_array(arrays, "precision", (layout.numeric_count,))
    if not (steps > 0).all():
        raise ValueError(f"the array precision has the value {steps.min()}, which is not positive")
    return steps


def _read_linear_terms(arrays: Arrays, schema: Schema, task: Task) -> LinearTerms:
    """Return a regressor's linear terms, of which the file may have none."""
    if "linear.features" not in arrays:
        return NO_LINEAR_TERMS
    is_continuous = schema.require_table("the array linear.features").is_continuous
    features = get_array(arrays, "linear.features", np.int32, (None,))
    if task.is_classification or not np.isin(features, np.flatnonzero(is_continuous)).all():
        raise ValueError("the array linear.features must name a regressor's continuous columns")
    slopes, centers, stds = (
        get_finite_array(arrays, f"linear.{name}", features.shape)
        for name in ("slopes", "centers", "stds")
    )
    lower, upper = get_bounds(arrays, "linear.bounds", features.shape)
    return LinearTerms(features, slopes, centers, lower, upper, stds)


def _read_target_range(arrays: Arrays) -> tuple[float, float] | None:
    """Return the bounds of a regressor's predictions, or None if the file has none."""
    if "bounds" not in arrays:
        return None
    lower, upper = get_bounds(arrays, "bounds", ()).tolist()
    return lower, upper


def _read_interval_model(arrays: Arrays, atom_count: int) -> IntervalModel | None:
    """Return the model of a regressor's errors, or None if the file has none."""
    if "spread.bias" not in arrays:
        return None
    bias, min_scale = get_finite_array(arrays, "spread.bias", (2,)).tolist()
    if min_scale < 0:
        raise ValueError(f"the array spread.bias has the negative minimum scale {min_scale}")
    return IntervalModel(
        weights=get_finite_array(arrays, "spread.weights", (atom_count,)),
        bias=bias,
        min_scale=min_scale,
        lower_quantiles=_read_quantiles(arrays, "spread.lower_ratios"),
        upper_quantiles=_read_quantiles(arrays, "spread.ratios"),
        is_nonnegative=bool(get_array(arrays, "spread.nonnegative", np.bool_, (1,))[0]),
    )


def _read_class_quantiles(arrays: Arrays, task: Task) -> tuple[Floats, ...] | None:
    """Return each class's held-out log probabilities, or None if the file has none."""
    if "sets.counts" not in arrays:
        return None
    counts = get_array(arrays, "sets.counts", np.int64, (task.n_classes,))
    if not task.is_classification or counts.min() < 0:
        raise ValueError("the array sets.counts has a negative count, or belongs to a regressor")
    values = get_finite_array(arrays, "sets.quantiles", (sum(counts.tolist()),))
    class_quantiles = tuple(np.split(values, counts.cumsum()[:-1]))
    if any((np.diff(quantiles, append=0) < 0).any() for quantiles in class_quantiles):
        raise ValueError("the array sets.quantiles is positive, or not sorted within a class")
    return class_quantiles


def _read_quantiles(arrays: Arrays, name: str) -> Floats:
    """Return the array `name`, or raise ValueError unless it holds sorted, non-negative values."""
    quantiles = get_finite_array(arrays, name, (None,))
    if not len(quantiles) or (np.diff(quantiles, prepend=0) < 0).any():
        raise ValueError(f"the array {name} is empty, negative or not sorted")
    return quantiles

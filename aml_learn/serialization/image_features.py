"""An `ImageFeatureExtractor` as a record and an array of a format 3 file."""

from typing import Annotated, TypedDict

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, FiniteFloat

from aml_learn.features.images.extractor import ImageFeatureExtractor
from aml_learn.features.images.filters import FILTER_COUNT, MAX_FILTER_SIZE, count_filter_channels
from aml_learn.serialization.legacy.image_features import Format1ImageFeatureExtractor
from aml_learn.serialization.validation import Arrays, get_array

MAX_FILTER_WEIGHT = 1e6
"""No filter response overflows with weights below this. Learned weights are near 1."""

Contrast = Annotated[FiniteFloat, Field(gt=0)]


class ImageFeaturesRecord(TypedDict):
    """The extractor's parameters. With "patterns", an array of that name holds its filters."""

    contrast: Contrast
    patterns: bool
    as_format_1: bool


def encode_image_extractor(extractor: ImageFeatureExtractor) -> tuple[ImageFeaturesRecord, Arrays]:
    """Return the header's "image_features" value, and the arrays that go with it."""
    record: ImageFeaturesRecord = {
        "contrast": extractor.contrast,
        "patterns": extractor.filters is not None,
        "as_format_1": isinstance(extractor, Format1ImageFeatureExtractor),
    }
    return record, {} if extractor.filters is None else {"patterns": extractor.filters}


def decode_image_extractor(
    record: ImageFeaturesRecord, arrays: Arrays, image_shape: tuple[int, ...]
) -> ImageFeatureExtractor:
    """Return the extractor that `encode_image_extractor` gave `record` and `arrays` for."""
    if record["as_format_1"]:
        return Format1ImageFeatureExtractor(image_shape, record["contrast"])
    filters = _read_filters(arrays, channel_count=image_shape[2]) if record["patterns"] else None
    return ImageFeatureExtractor(image_shape, record["contrast"], filters)


def _read_filters(arrays: Arrays, channel_count: int) -> NDArray[np.float32]:
    """Return the validated filters, of shape (size, size, n_filter_channels, FILTER_COUNT)."""
    shape = (None, None, count_filter_channels(channel_count), FILTER_COUNT)
    filters = get_array(arrays, "patterns", np.float32, shape)
    height, width = filters.shape[:2]
    if not 0 < height == width <= MAX_FILTER_SIZE:
        raise ValueError(
            f"the array patterns has filters of {height} by {width} pixels, "
            f"not squares of up to {MAX_FILTER_SIZE}"
        )
    if not (np.abs(filters) < MAX_FILTER_WEIGHT).all():
        raise ValueError(
            f"the array patterns has a value that is not finite or over {MAX_FILTER_WEIGHT}"
        )
    return np.require(filters, requirements=["C", "A"])

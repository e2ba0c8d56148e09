"""The schema of images: their shape and their pixel scale.

>>> schema, _ = ImageSchema.fit(np.array([[[0, 90, 255]]], np.uint8))
>>> schema.transform(np.array([[[0, 0.2, 1]], [[0, 1, 1]]]))[..., 0].tolist()
[[[0.0, 51.0, 255.0]], [[0.0, 1.0, 1.0]]]
"""

import math
from dataclasses import dataclass
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import NDArray

from aml_learn.preprocessing.adapters import RawTable, adapt_input
from aml_learn.preprocessing.encoded import Images
from aml_learn.preprocessing.missing_pixels import has_masks, impute_pixels
from aml_learn.preprocessing.pixel_scale import PixelScale
from aml_learn.preprocessing.schema.table import Schema

MAX_IMAGE_VALUES = 2**24


@dataclass(frozen=True)
class ImageSchema(Schema):
    """The shape and the pixel scale of the training images."""

    shape: tuple[int, ...]
    """Height, width and channel count."""
    scale: PixelScale | None
    """None if the model file records no scale. Then pixels are not converted."""
    applies_16_bit_tags: bool = True
    """Whether WhiteIsZero and tRNS apply to 16-bit files. Before format 3 they did not."""
    imputes_pixels: bool = False
    """Whether a missing pixel is interpolated. Otherwise NaN is left for the features to read."""

    columns = ()
    has_names = False

    @classmethod
    def fit(cls, array: NDArray[Any]) -> tuple[Self, Images]:
        """Return the schema of the training images in `array`, and their encoding."""
        images = _convert_to_images(array)
        imputes_pixels = not has_masks(images)
        if imputes_pixels:
            images = impute_pixels(images)
        return cls(images.shape[1:], PixelScale.fit(images), imputes_pixels=imputes_pixels), images

    @property
    def image_shape(self) -> tuple[int, ...]:
        """Height, width and channel count."""
        return self.shape

    @property
    def input_count(self) -> int:
        """The number of values in an image."""
        return math.prod(self.shape)

    def require_table(self, operation: str = "this operation") -> NoReturn:
        """Raise a ValueError that names `operation`."""
        raise ValueError(f"{operation} needs a model of a table, not of images")

    def transform(self, X: Any, estimator_name: str = "the model") -> Images:
        """Return the images X, which must have the training shape, on the training scale."""
        array = adapt_input(X)
        images = None if isinstance(array, RawTable) else _convert_to_images(array)
        if images is None or images.shape[1:] != self.shape:
            raise ValueError(
                f"X has shape {array.shape}, but {estimator_name} was fitted on images of shape "
                f"{self.shape}"
            )
        if self.scale is not None:
            images = self.scale.convert_images(images, f"{estimator_name} was fitted on")
        return impute_pixels(images) if self.imputes_pixels else images


def check_image_size(shape: tuple[int, ...]) -> None:
    """Raise ValueError if an image of `shape` has more than MAX_IMAGE_VALUES values."""
    if math.prod(shape) > MAX_IMAGE_VALUES:
        raise ValueError(
            f"images of shape {shape} are over the limit of {MAX_IMAGE_VALUES:,} values"
        )


def _convert_to_images(array: NDArray[Any]) -> Images:
    """Validate the pixels of `array`, and add a channel axis if it has none."""
    check_image_size(array.shape[1:])
    if array.dtype.kind not in "biuf" or array.dtype.itemsize > np.dtype(np.float64).itemsize:
        try:
            array = array.astype(np.float64)
        except (TypeError, ValueError) as error:
            raise ValueError(f"the pixels of images must be numbers: {error}") from None
    if array.dtype.kind == "f":
        extremes = [np.fmin.reduce(array, None), np.fmax.reduce(array, None)]
        if np.isinf(extremes).any():
            raise ValueError("the images have infinite pixels")
    return array[..., None] if array.ndim == 3 else array

"""Convert images to the pixel scale of the training images.

Each image is examined alone, so that its prediction cannot depend on the others. Darkness is no
sign of another scale. Fractions of 1 are, and so is a dtype that cannot hold the training range.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from aml_learn.arrays import Floats, Mask
from aml_learn.preprocessing.encoded import Images

WHITE_8_BIT, WHITE_12_BIT, WHITE_16_BIT = 2**8 - 1, 2**12 - 1, 2**16 - 1
UNKNOWN_WHITE = 0
SCALE_FACTOR_LIMIT = 8
"""Pixels this many times as large as any in training are on another scale."""
MAX_BRIGHT_FRACTION = 0.01
"""The fraction of an image's pixels that may exceed that limit, as hot pixels do."""
MAX_NEGATIVE_FRACTION = 1 / 3
"""An image with more clearly negative pixels than this fraction is centered on 0."""
QUANTIZATION_TOLERANCE = 0.07
"""In units of 1/255. Even float16 is this close to the 8-bit levels that it was made from."""


class _PixelRanges(NamedTuple):
    """Each image's lowest and highest pixel, shape (n_images,). An all-missing image has 0."""

    lows: Floats
    highs: Floats

    @classmethod
    def from_images(cls, images: Images) -> _PixelRanges:
        """Return the ranges of `images`, ignoring missing pixels."""
        extremes = [function.reduce(images, (1, 2, 3)) for function in (np.fmin, np.fmax)]
        return cls(*_fill_missing(np.array(extremes, np.float64)))

    @property
    def magnitudes(self) -> Floats:
        """Each image's largest absolute value."""
        return np.maximum(self.highs, -self.lows)


@dataclass(frozen=True)
class PixelScale:
    """The dtype and the range of the training pixels."""

    dtype: str
    low: float
    high: float
    is_binary: bool
    """Whether each pixel was 0 or `high`."""
    has_fractions: bool
    """Whether any image lay between -1 and 1 and had a pixel that is not an integer."""

    @classmethod
    def fit(cls, images: Images) -> PixelScale:
        """Return the scale of the training `images`."""
        ranges = _PixelRanges.from_images(images)
        high = float(ranges.highs.max())
        return cls(
            dtype=images.dtype.name,
            low=float(ranges.lows.min()),
            high=high,
            is_binary=all(np.isin(_fill_missing(image), (0, high)).all() for image in images),
            has_fractions=bool(_find_fractional(images, ranges.magnitudes <= 1).any()),
        )

    @property
    def white_level(self) -> int | None:
        """The value of a white pixel, if the scale is a standard one."""
        if self.low < 0:
            return None
        if self.high <= 1:
            return 1
        if self.dtype == "uint8" or SCALE_FACTOR_LIMIT < self.high <= WHITE_8_BIT:
            return WHITE_8_BIT
        return WHITE_16_BIT if self.dtype == "uint16" and self.high > WHITE_12_BIT else None

    def convert_images(self, images: Images, scale_origin: str) -> Images:
        """Return `images` on this scale. Raises ValueError for one on an unknown scale.

        `scale_origin` precedes "pixels from" in the message, as in "the model was fitted on".
        """
        if images.dtype.name == self.dtype == "uint8" and self.high > 1 and not self.is_binary:
            return images
        ranges = _PixelRanges.from_images(images)
        white_levels, is_rejected = self._infer_white_levels(images, ranges)
        needs_rescaling = (
            (white_levels != UNKNOWN_WHITE)
            & (white_levels != self.white_level)
            & (ranges.highs > 0)
        )
        final_ranges = ranges
        if self.white_level is None:
            is_rejected |= needs_rescaling
        elif needs_rescaling.any():
            images = self._rescale_images(images, white_levels, needs_rescaling)
            final_ranges = _PixelRanges.from_images(images)
        is_rejected |= self._find_out_of_range(images, final_ranges)
        if is_rejected.any():
            index = is_rejected.argmax()
            subject = f"image {index}" if len(images) > 1 else "the image"
            raise ValueError(
                f"{subject} has pixels from {ranges.lows[index]:g} to {ranges.highs[index]:g}, "
                f"but {scale_origin} pixels from {self.low:g} to {self.high:g} ({self.dtype}): "
                "bring the images to that scale"
            )
        return images

    def _rescale_images(self, images: Images, white_levels: NDArray[Any], mask: Mask) -> Images:
        """Return a float copy in which the images in `mask` go from `white_levels` to this one."""
        float_dtype = np.float64 if self.dtype == "float64" else np.float32
        images = images.astype(np.promote_types(images.dtype, float_dtype))
        for index in np.flatnonzero(mask):
            rescaled = images[index] * np.float64(self.white_level) / white_levels[index]
            images[index] = rescaled if self.white_level == 1 else np.rint(rescaled)
        return images

    def _infer_white_levels(
        self, images: Images, ranges: _PixelRanges
    ) -> tuple[NDArray[np.int64], Mask]:
        """Return each image's white level or UNKNOWN_WHITE, and a mask of nonstandard scales."""
        lows, highs = ranges
        white_levels = np.full(len(images), UNKNOWN_WHITE, np.int64)
        is_nonstandard = np.zeros(len(images), bool)
        other_dtype = images.dtype.name if images.dtype.name != self.dtype else None
        if self.white_level == 1:
            threshold = SCALE_FACTOR_LIMIT if self.is_binary else 1
            is_bright = (lows >= 0) & (highs > threshold) & (highs <= WHITE_8_BIT)
            white_levels[is_bright & ~_find_fractional(images, is_bright)] = WHITE_8_BIT
        elif self.high > SCALE_FACTOR_LIMIT and not self.has_fractions:
            is_nonstandard = _find_fractional(images, ranges.magnitudes <= 1)
            for index in np.flatnonzero(is_nonstandard & (lows >= 0)):
                if _has_8_bit_fractions(images[index]):
                    white_levels[index], is_nonstandard[index] = 1, False
            if (self.is_binary and self.high == self.white_level) or other_dtype == "bool":
                white_levels[(lows >= 0) & (highs == 1) & ~is_nonstandard] = 1
        exceeds_8_bits = self.high > SCALE_FACTOR_LIMIT * WHITE_8_BIT
        is_unit_interval = self.white_level == 1 and self.has_fractions
        if other_dtype == "uint8" and (exceeds_8_bits or is_unit_interval):
            white_levels[:] = WHITE_8_BIT
        if other_dtype == "uint16" and self.white_level in (1, WHITE_8_BIT):
            white_levels[highs > WHITE_12_BIT] = WHITE_16_BIT
            is_nonstandard |= (highs > WHITE_8_BIT) & (highs <= WHITE_12_BIT)
        return white_levels, is_nonstandard

    def _find_out_of_range(self, images: Images, ranges: _PixelRanges) -> Mask:
        """Return a mask of the images that are far too bright, or centered on 0 unlike training."""
        mask = np.zeros(len(images), bool)
        limit = SCALE_FACTOR_LIMIT * (max(self.high, -self.low, self.white_level or 0) or math.inf)
        for index in np.flatnonzero(ranges.magnitudes > limit):
            is_bright = np.abs(images[index], dtype=np.float64) > limit
            mask[index] = is_bright.mean() > MAX_BRIGHT_FRACTION
        for index in np.flatnonzero((ranges.lows < 0) & (self.low >= 0)):
            is_negative = images[index] < -abs(ranges.highs[index]) / SCALE_FACTOR_LIMIT
            mask[index] |= is_negative.mean() > MAX_NEGATIVE_FRACTION
        return mask


def _fill_missing(pixels: NDArray[Any]) -> NDArray[Any]:
    """Return `pixels` with 0 in place of NaN."""
    return np.where(np.isnan(pixels), 0, pixels)


def _has_8_bit_fractions(image: NDArray[Any]) -> bool:
    """Return whether every pixel of `image` is a multiple of 1/255."""
    levels = _fill_missing(image).astype(np.float64) * WHITE_8_BIT
    return bool(np.abs(levels - np.rint(levels)).max() < QUANTIZATION_TOLERANCE)


def _find_fractional(images: Images, candidates: Mask) -> Mask:
    """Return a mask of the `candidates` that have a pixel that is not an integer."""
    mask = np.zeros(len(images), bool)
    if images.dtype.kind == "f":
        for index in np.flatnonzero(candidates):
            mask[index] = (np.floor(images[index]) < images[index]).any()
    return mask

"""Imputation of missing pixels from their neighbors.

>>> impute_pixels(np.array([10, np.nan, 20, np.nan, np.nan]).reshape(1, 1, 5, 1)).ravel().tolist()
[10.0, 15.0, 20.0, 20.0, 20.0]
"""

import numpy as np

from aml_learn.arrays import Floats
from aml_learn.exceptions import UnseenWarning
from aml_learn.preprocessing.encoded import Images
from aml_learn.user_warnings import warn_user

MIN_MASKED_FRACTION = 0.1
"""With this fraction of missing training pixels, they are a mask whose shape may be informative."""
NEIGHBORHOOD = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]])
"""The four pixels that share a side with the central one."""


def has_masks(images: Images) -> bool:
    """Return whether at least MIN_MASKED_FRACTION of the values of `images` are NaN."""
    return images.dtype.kind == "f" and bool(np.isnan(images).mean() >= MIN_MASKED_FRACTION)


def impute_pixels(images: Images) -> Images:
    """Return `images` with each NaN interpolated in its channel. The input is not modified.

    A channel that has no observed pixel stays NaN, and gives an `UnseenWarning`.
    """
    if images.dtype.kind != "f":
        return images
    is_missing = np.isnan(images)
    if not is_missing.any():
        return images
    is_empty = is_missing.all(axis=(1, 2))
    if len(empty_images := np.flatnonzero(is_empty.any(axis=1))):
        message = f"images with only NaN in a channel, which is read as 0: {len(empty_images):,}"
        warn_user(f"{message}, the first being image {empty_images[0]} (from 0)", UnseenWarning)
    images = images.copy()
    for index, channel in np.argwhere(is_missing.any(axis=(1, 2)) & ~is_empty).tolist():
        images[index, :, :, channel] = _impute_plane(images[index, :, :, channel].astype(float))
    return images


def _impute_plane(plane: Floats) -> Floats:
    """Return `plane` with each NaN as the mean of its observed neighbors, or the nearest value."""
    from scipy import ndimage  # It would slow the start of every command.

    is_missing = np.isnan(plane)
    nearest = ndimage.distance_transform_edt(
        is_missing, return_distances=False, return_indices=True
    )
    sums, counts = (
        ndimage.correlate(values, NEIGHBORHOOD, mode="constant")
        for values in (np.where(is_missing, 0.0, plane), np.where(is_missing, 0.0, 1.0))
    )
    means = sums / counts.clip(min=1)
    return np.asarray(np.where(is_missing & (counts > 0), means, plane[tuple(nearest)]))

"""Read a directory of images that has one subdirectory for each class, or a single image."""

import math
import os
import unicodedata
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aml_learn.exceptions import FileError
from aml_learn.io import image_file
from aml_learn.io.array_dataset import ArrayDataset
from aml_learn.io.limits import check_byte_count
from aml_learn.io.options import ReadOptions
from aml_learn.io.suffixes import IMAGE_SUFFIXES
from aml_learn.preprocessing import ImageSchema, PixelScale, format_list

MAX_DEFAULT_SIDE = 64
SIZE_SAMPLE_COUNT = 200
MAX_SKIPPED_IN_NOTE = 3


def read_images(path: Path, options: ReadOptions) -> ArrayDataset:
    """Read the images under `path` at one size and scale. Subdirectory names are the labels."""
    root = path if path.is_dir() else path.parent
    # Paths themselves would sort without regard to case on Windows.
    all_files = sorted(_walk_files(path) if path.is_dir() else [path], key=lambda file: file.parts)
    files = [file for file in all_files if file.suffix.lower() in IMAGE_SUFFIXES]
    if not files:
        suffixes = ", ".join(sorted(IMAGE_SUFFIXES))
        raise FileError(path, f"the directory holds no images ({suffixes})")
    notes = []
    if skipped := [file.name for file in all_files if file.suffix.lower() not in IMAGE_SUFFIXES]:
        notes.append(f"skipped as not images: {format_list(skipped, MAX_SKIPPED_IN_NOTE)}")

    requested_shape = options.image_shape or ()
    has_channel_count = len(requested_shape) == 3
    shape = requested_shape if has_channel_count else _detect_shape(files, requested_shape)
    height, width, channel_count = shape
    if channel_count not in image_file.MODES:
        problem = f"the model takes {channel_count} channels"
        raise FileError(path, f"{problem}, so its images must be in an .npz archive")
    check_byte_count(path, len(files) * math.prod(shape))
    schema = options.schema if isinstance(options.schema, ImageSchema) else None
    values, resized_count = _decode_files(path, files, shape, schema)
    if resized_count:
        notes.append(f"images resized to {width} x {height}: {resized_count:,}")
    if channel_count == 1 or (not has_channel_count and (values == values[..., :1]).all()):
        values = np.ascontiguousarray(values[..., 0])

    names = [file.relative_to(root) for file in files]
    unlabeled = next((name.as_posix() for name in names if len(name.parts) != 2), None)
    labels = [unicodedata.normalize("NFC", _escape_name(name.parts[0])) for name in names]
    return ArrayDataset(
        path,
        values,
        labels=None if unlabeled else np.array(labels),
        missing_labels_reason=(
            f"each image must be directly in the subdirectory of its class, unlike {unlabeled}"
        ),
        file_names=[_escape_name(name.as_posix()) for name in names],
        notes=notes,
    )


def _escape_name(name: str) -> str:
    """Return a file name with backslash escapes for its bytes that are not UTF-8."""
    return os.fsencode(name).decode(errors="backslashreplace")


def _walk_files(directory: Path, ancestors: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Yield the files under `directory` that are not hidden. Follows links, and rejects cycles."""
    if (resolved := directory.resolve()) in ancestors:
        raise FileError(directory, "this link leads back to a directory that holds it")
    for entry in directory.iterdir():
        if entry.name.startswith(".") or entry.name == "__MACOSX":
            continue
        yield from _walk_files(entry, ancestors | {resolved}) if entry.is_dir() else [entry]


def _detect_shape(files: list[Path], size: tuple[int, ...]) -> tuple[int, ...]:
    """Return the height, width and channel count for `files`. There is color if any file has it.

    An empty `size` means the most frequent one, scaled down to at most MAX_DEFAULT_SIDE.
    """
    size_counts: Counter[tuple[int, int]] = Counter()
    has_color = False
    # A sample suffices for the size, and finding the orientation can require decoding.
    step = len(files) // SIZE_SAMPLE_COUNT + 1
    for index, file in enumerate(files):
        with image_file.open_image(file) as image:
            has_color |= image_file.has_color(image)
            if index % step == 0:
                size_counts[image_file.get_upright_size(image)] += 1
    if not size:
        usual_size = size_counts.most_common(1)[0][0]
        factor = min(1, MAX_DEFAULT_SIDE / max(usual_size))
        size = tuple(max(1, round(side * factor)) for side in usual_size)
    return (*size, image_file.RGB_CHANNELS if has_color else image_file.GRAY_CHANNELS)


def _decode_files(
    path: Path, files: list[Path], shape: tuple[int, ...], schema: ImageSchema | None
) -> tuple[NDArray[Any], int]:
    """Return the images on the scale of `schema` or of the deepest files, and the count resized."""
    images, resized_count, byte_count = [], 0, 0
    for file in files:
        pixels, is_resized = image_file.decode_image(file, shape, schema)
        images.append(pixels)
        resized_count += is_resized
        byte_count += pixels.nbytes
        check_byte_count(path, byte_count)
    if schema is not None and schema.scale is not None:
        values = _convert_to_scale(files, images, schema.scale, "the model was fitted on")
        return values, resized_count
    dtypes = {image.dtype for image in images}
    if len(dtypes) == 1:
        return np.stack(images), resized_count
    deepest = max(dtypes, key=lambda dtype: (dtype.itemsize, dtype.kind))
    scale = PixelScale.fit(np.stack([image for image in images if image.dtype == deepest]))
    values = _convert_to_scale(files, images, scale, "other files in the directory have")
    return values.astype(np.result_type(*dtypes)), resized_count


def _convert_to_scale(
    files: list[Path], images: list[NDArray[Any]], scale: PixelScale, scale_origin: str
) -> NDArray[Any]:
    """Stack `images` on `scale`. An error names the image's file."""
    converted = []
    for file, image in zip(files, images, strict=True):
        try:
            converted.append(scale.convert_images(image[None], scale_origin))
        except ValueError as error:
            raise FileError(file, str(error)) from error
    return np.concatenate(converted)

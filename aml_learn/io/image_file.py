"""Decode one image file: upright, at a given size, and at the bit depth that it holds."""

import io
import struct
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, TiffImagePlugin, UnidentifiedImageError

from aml_learn.exceptions import FileError
from aml_learn.preprocessing import ImageSchema
from aml_learn.preprocessing.pixel_scale import WHITE_8_BIT, WHITE_16_BIT

FORMATS = ["PNG", "JPEG", "BMP", "GIF", "PPM", "TIFF", "WEBP"]
"""Pillow detects the format from the content, and would pass some others to external programs."""
GRAY_CHANNELS, RGB_CHANNELS, RGBA_CHANNELS = 1, 3, 4
MODES = {GRAY_CHANNELS: "L", RGB_CHANNELS: "RGB", RGBA_CHANNELS: "RGBA"}
LUMA_WEIGHTS = [0.299, 0.587, 0.114]
UPRIGHT = 1
FIRST_SIDEWAYS_ORIENTATION = 5
TRANSPOSITIONS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
"""By EXIF orientation. Pillow's own `exif_transpose` writes every tag back, and fails on some."""
TIFF_SIGNED_INTEGER = 2
TIFF_WHITE_IS_ZERO = 0
LOW_BYTE_MODES = {"LA;16B": "ARGB"} | {
    f"{bands};16{order}": f"{bands};16{opposite}"
    for bands in ("RGB", "RGBA", "RGBX")
    for order, opposite in ("BL", "LB", "NB" if sys.byteorder == "little" else "NL")
}
"""Pillow keeps the high bytes of 16-bit color. These raw modes give the low ones."""
DECODE_ERRORS = (
    OSError,
    SyntaxError,
    ValueError,
    TypeError,
    LookupError,
    OverflowError,
    struct.error,
)
"""What Pillow raises on malformed files."""


class DecodedImage(NamedTuple):
    """An image's pixels, shape (height, width, n_channels), and whether it was resized."""

    pixels: NDArray[Any]
    is_resized: bool


@contextmanager
def open_image(path: Path) -> Iterator[Image.Image]:
    """Open an image without decoding it. An error in the block becomes a FileError."""
    try:
        # Given a path, Pillow memory-maps the file, which corrupts a rotated TIFF.
        with warnings.catch_warnings(action="ignore"), path.open("rb") as stream:
            warnings.simplefilter("error", Image.DecompressionBombWarning)
            yield Image.open(stream, formats=FORMATS)
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        problem = f"more than the limit of {Image.MAX_IMAGE_PIXELS:,} pixels"
        raise FileError(path, problem) from error
    except FileError:
        raise
    except UnidentifiedImageError as error:
        raise FileError(path, "not a readable image (damaged, or of an unknown kind)") from error
    except DECODE_ERRORS as error:
        raise FileError(path, f"not a readable image ({error})") from error


def has_color(image: Image.Image) -> bool:
    """Return whether the mode of `image` is not grayscale."""
    return Image.getmodebase(image.mode) != "L"


def get_upright_size(image: Image.Image) -> tuple[int, int]:
    """Return the height and width of `image` after its EXIF orientation is applied."""
    is_sideways = _get_orientation(image) >= FIRST_SIDEWAYS_ORIENTATION
    return (image.width, image.height) if is_sideways else (image.height, image.width)


def decode_image(path: Path, shape: tuple[int, ...], schema: ImageSchema | None) -> DecodedImage:
    """Return the image in `path` with `shape`: height, width and channel count.

    `schema` is that of the fitted model that will take the image, if there is one.
    """
    with open_image(path) as image:
        original_size = image.size
        has_low_bytes = _get_raw_mode(image) in LOW_BYTE_MODES
        min_side = 2 * max(shape[:2])
        image.draft(None, (min_side, min_side))  # A JPEG decodes faster at a reduced size.
        is_resized = image.size != original_size or get_upright_size(image) != shape[:2]
        if schema is not None and schema.scale is None:  # The model was fitted on 8 bits.
            pixels = _convert_8_bit(_reduce_to_8_bits(image), shape)
        elif (deep_pixels := _decode_deep_pixels(path, image, has_low_bytes)) is not None:
            if schema is None or schema.applies_16_bit_tags:
                deep_pixels = _apply_16_bit_tags(image, deep_pixels)
            pixels = _convert_deep(deep_pixels, shape)
        else:
            pixels = _convert_8_bit(_make_upright(image), shape)
    return DecodedImage(pixels, is_resized)


def _decode_deep_pixels(path: Path, image: Image.Image, has_low_bytes: bool) -> NDArray[Any] | None:
    """Return the upright pixels, shape (height, width, n_channels), or None if they are uint8."""
    if (pixels := _decode_16_bit_color_pnm(image)) is not None:
        return pixels
    if has_low_bytes:
        return np.asarray(_make_upright(image)).astype(np.uint16) << 8 | _decode_low_bytes(path)
    dtype = _get_pixel_dtype(image)
    return None if dtype == np.uint8 else np.asarray(_make_upright(image)).astype(dtype)[..., None]


def _apply_16_bit_tags(image: Any, pixels: NDArray[Any]) -> NDArray[Any]:
    """Return `pixels` after TIFF's WhiteIsZero or PNG's tRNS, which Pillow applies at 8 bits."""
    if pixels.dtype != np.uint16:
        return pixels
    if image.format == "TIFF":
        photometric = image.tag_v2.get(TiffImagePlugin.PHOTOMETRIC_INTERPRETATION)
        return WHITE_16_BIT - pixels if photometric == TIFF_WHITE_IS_ZERO else pixels
    if (transparent_color := image.info.get("transparency")) is None:
        return pixels
    alpha = np.where((pixels == transparent_color).all(axis=-1), 0, WHITE_16_BIT)
    colors = np.broadcast_to(pixels, (*alpha.shape, RGB_CHANNELS))
    return np.dstack([colors, alpha.astype(np.uint16)])


def _reduce_to_8_bits(image: Image.Image) -> Image.Image:
    """Return the upright `image` with only the high byte of each 16-bit pixel."""
    dtype, upright = _get_pixel_dtype(image), _make_upright(image)
    if dtype == np.uint8:
        return upright
    if dtype == np.float32:
        raise ValueError("this model takes floating-point pixels only from an .npz archive")
    pixels = np.asarray(upright).astype(dtype).clip(0, WHITE_16_BIT).astype(int)
    return Image.fromarray((pixels >> 8).astype(np.uint8))


def _get_orientation(image: Image.Image) -> int:
    """Return the EXIF orientation that is still to be applied. A malformed tag is ignored."""
    if image.format == "TIFF":
        image.load()  # This applies it.
        return UPRIGHT
    if image.format == "PNG":
        image.load()  # The tag may follow the pixels, and corrupt pixels must raise.
    try:
        orientation = image.getexif().get(ExifTags.Base.Orientation)
    except DECODE_ERRORS:
        return UPRIGHT
    if isinstance(orientation, int) and orientation in TRANSPOSITIONS:
        return orientation
    return UPRIGHT


def _make_upright(image: Image.Image) -> Image.Image:
    """Return `image` with its EXIF orientation applied."""
    transposition = TRANSPOSITIONS.get(_get_orientation(image))
    return image if transposition is None else image.transpose(transposition)


def _get_pixel_dtype(image: Image.Image) -> type[np.generic]:
    """Return the pixel type that the file declares. Pillow's modes do not show signedness."""
    if image.mode == "F":
        return np.float32
    if isinstance(image, TiffImagePlugin.TiffImageFile) and image.mode in ("I", "L"):
        bits = image.tag_v2.get(TiffImagePlugin.BITSPERSAMPLE, (1,))[0]
        if image.tag_v2.get(TiffImagePlugin.SAMPLEFORMAT, (1,))[0] == TIFF_SIGNED_INTEGER:
            return np.int8 if bits == 8 else np.int16 if bits == 16 else np.int32
        if bits == 32:
            return np.uint32
    return np.uint16 if image.mode.startswith("I") else np.uint8


def _get_raw_mode(image: Any) -> Any:
    """Return the pixel layout in the file. Pillow discards it once the image is decoded."""
    arguments = image.tile[0].args if image.tile else None
    return arguments[0] if isinstance(arguments, tuple) else arguments


def _decode_low_bytes(path: Path) -> NDArray[np.uint8]:
    """Return the low byte of each value of a 16-bit color image, upright."""
    image: Any
    with open_image(path) as image:
        raw_mode = _get_raw_mode(image)
        mode = LOW_BYTE_MODES[raw_mode]
        image.tile = [
            tile._replace(args=(mode, *tile.args[1:]) if isinstance(tile.args, tuple) else mode)
            for tile in image.tile
        ]
        pixels = np.asarray(_make_upright(image))
    # Read as ARGB, gray with alpha has its low bytes in the red and the blue channel.
    return pixels[..., [0, 0, 0, 2]] if raw_mode == "LA;16B" else pixels


def _decode_16_bit_color_pnm(image: Any) -> NDArray[np.uint16] | None:
    """Return the pixels if `image` is a 16-bit color PNM, and otherwise None.

    Pillow reduces those to 8 bits, but not the same data as a gray image three times as wide.
    """
    if image.format != "PPM" or image.mode != "RGB":
        return None
    decoder, _, offset, arguments = image.tile[0]
    if isinstance(arguments, str) or (max_value := arguments[-1]) <= WHITE_8_BIT:
        return None
    magic = "P2" if decoder == "ppm_plain" else "P5"
    header = f"{magic} {RGB_CHANNELS * image.width} {image.height} {max_value} ".encode()
    image.fp.seek(offset)
    gray = Image.open(io.BytesIO(header + image.fp.read()), formats=["PPM"])
    return np.asarray(gray).astype(np.uint16).reshape(image.height, image.width, RGB_CHANNELS)


def _convert_8_bit(image: Image.Image, shape: tuple[int, ...]) -> NDArray[np.uint8]:
    """Return `image` as an array of `shape`. Transparency becomes white unless alpha is kept."""
    channel_count = shape[-1]
    if channel_count != RGBA_CHANNELS and image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return _resize_image(image.convert(MODES[channel_count]), shape).reshape(shape)


def _convert_deep(pixels: NDArray[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    """Apply the steps of `_convert_8_bit` to `pixels` that Pillow holds only as single channels."""
    channel_count = shape[-1]
    values = pixels.astype(np.result_type(pixels, np.float32))
    if values.shape[-1] == RGBA_CHANNELS and channel_count != RGBA_CHANNELS:
        colors, alpha = values[..., :RGB_CHANNELS], values[..., RGB_CHANNELS:]
        values = WHITE_16_BIT + (colors - WHITE_16_BIT) * (alpha / WHITE_16_BIT)
    if values.shape[:2] != shape[:2]:
        bands = [Image.fromarray(band.astype(np.float32)) for band in np.moveaxis(values, -1, 0)]
        resized = np.dstack([_resize_image(band, shape) for band in bands]).astype(values.dtype)
        values = resized.clip(np.fmin.reduce(values, None), np.fmax.reduce(values, None))
    if values.shape[-1] == RGB_CHANNELS and channel_count == GRAY_CHANNELS:
        values = (values * LUMA_WEIGHTS).sum(axis=-1, keepdims=True)
    result = np.full(shape, WHITE_16_BIT, values.dtype)  # An absent alpha channel is opaque.
    result[..., : max(values.shape[-1], RGB_CHANNELS)] = values
    return (result if pixels.dtype.kind == "f" else np.rint(result)).astype(pixels.dtype)


def _resize_image(image: Image.Image, shape: tuple[int, ...]) -> NDArray[Any]:
    """Return the pixels of `image` at the height and width of `shape`."""
    height, width, _ = shape
    return np.asarray(image.resize((width, height), Image.Resampling.LANCZOS))

"""Image files: bit depths, orientations and malformed tags."""

import struct
import zlib
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from aml_learn.exceptions import FileError
from aml_learn.io import ReadOptions, read_file
from aml_learn.preprocessing import ImageSchema
from aml_learn.serialization.legacy.format_2 import upgrade_contents
from aml_learn.serialization.schema import decode_schema, encode_schema

PIXELS = np.random.default_rng(0).integers(0, 251, (4, 6, 4), np.uint8)
GRAY = PIXELS[..., 0]
STORED_ORIENTATIONS = {
    1: lambda x: x,
    2: np.fliplr,
    3: lambda x: np.rot90(x, 2),
    4: np.flipud,
    5: lambda x: x.swapaxes(0, 1),
    6: np.rot90,
    7: lambda x: np.rot90(x, 2).swapaxes(0, 1),
    8: lambda x: np.rot90(x, -1),
}
"""How a file of each orientation holds an upright image."""


def encode_tiff_header(tags):
    """A little-endian TIFF header, with tags of a number, a type, a count and a value."""
    entries = b"".join(struct.pack("<HHII", *tag) for tag in sorted(tags))
    return b"II*\0" + struct.pack("<IH", 8, len(tags)) + entries + bytes(4)


def encode_tiff(values, bits=None, orientation=1, deflate=False, white_is_zero=False):
    data, bands = values.tobytes(), values.size // (len(values) * values.shape[1])
    if bits:
        data = np.packbits(values.reshape(-1, 1) >> np.arange(bits)[::-1] & 1).tobytes()
    data = zlib.compress(data) if deflate else data
    tags = {256: values.shape[1], 257: len(values), 258: bits or 8 * values.itemsize}
    tags |= {259: 8 if deflate else 1, 262: min(bands, 2), 273: 200, 274: orientation, 277: bands}
    tags |= {279: len(data), 339: " uif".index(values.dtype.kind)}
    tags |= {262: 0} if white_is_zero else {}
    return (
        encode_tiff_header([(tag, 3, 1, value) for tag, value in tags.items()]).ljust(200, b"\0")
        + data
    )


def encode_png(values, *extra_chunks):
    height, width, bands = values.shape
    chunks = [
        b"IHDR" + struct.pack(">IIBB3x", width, height, 16, [0, 4, 2, 6][bands - 1]),
        *extra_chunks,
        b"IDAT" + zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in values)),
        b"IEND",
    ]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )


def make_model_options(images):
    schema = ImageSchema.fit(images)[0]
    return ReadOptions(image_shape=schema.shape, schema=schema)


@pytest.mark.parametrize(
    ("values", "bits"),
    [
        (GRAY.astype(np.uint16), None),
        (GRAY * np.uint16(16), 12),
        (GRAY * np.uint16(260), None),
        (GRAY.view(np.int8), None),
        (GRAY * np.int16(8) - 1000, None),
        (GRAY * np.int32(1000) - 99_999, None),
        (GRAY * np.uint32(17_000_001), None),
        (GRAY / np.float32(7) - 3, None),
        (PIXELS[..., :3] * np.uint16(3), None),
    ],
    ids=range(9),
)
@pytest.mark.parametrize("deflate", [False, True])
def test_tiff_keeps_its_dtype_and_values(tmp_path, values, bits, deflate):
    (tmp_path / "a.tif").write_bytes(encode_tiff(values, bits, deflate=deflate))
    pixels = read_file(tmp_path, ReadOptions()).values
    assert pixels.dtype == values.dtype and np.array_equal(pixels[0], values)


@pytest.mark.parametrize("bands", [1, 2, 3, 4])
@pytest.mark.parametrize("factor", [1, 261])
def test_16_bit_png_keeps_its_values(tmp_path, bands, factor):
    values = PIXELS[..., :bands] * np.uint16(factor)
    expected = values[..., 0] if bands < 3 else values[..., :3]
    if bands in (2, 4):
        values[..., -1] = 65535
        values[0, 0, -1] = 0
    (tmp_path / "a.png").write_bytes(encode_png(values))
    expected[0, 0] = 65535 if bands in (2, 4) else expected[0, 0]
    assert np.array_equal(read_file(tmp_path, ReadOptions()).values[0], expected)


def test_resizing_stays_within_the_pixel_range(tmp_path):
    values = np.repeat(np.array([[-1000, 3000]], np.int16), 50, axis=1).repeat(100, axis=0)
    (tmp_path / "a.tif").write_bytes(encode_tiff(values))
    pixels = read_file(tmp_path, ReadOptions()).values[0]
    assert pixels.shape == (64, 64) and (pixels.min(), pixels.max()) == (-1000, 3000)
    assert (pixels[:, 0] == -1000).all() and (pixels[:, -1] == 3000).all()


def test_each_file_is_converted_to_the_model_scale(tmp_path):
    Image.fromarray(GRAY).save(tmp_path / "a.png")
    Image.fromarray(GRAY * np.uint16(257)).save(tmp_path / "b.png")
    for train in GRAY[None], GRAY[None] / 255, GRAY[None] * np.uint16(257):
        assert np.array_equal(read_file(tmp_path, make_model_options(train)).values, [train[0]] * 2)
    Image.fromarray(GRAY * np.uint16(16)).save(tmp_path / "b.png")
    with pytest.raises(FileError, match=r"b\.png: .* the model was fitted on pixels from"):
        read_file(tmp_path, make_model_options(GRAY[None]))
    with pytest.raises(
        FileError, match=r"a\.png: .* other files in the directory have pixels from"
    ):
        read_file(tmp_path, ReadOptions())


def test_model_without_a_scale_gets_the_high_bytes(tmp_path):
    Image.fromarray(GRAY * np.uint16(16)).save(tmp_path / "a.png")
    options = ReadOptions(image_shape=(4, 6, 1), schema=ImageSchema((4, 6, 1), None))
    assert np.array_equal(read_file(tmp_path, options).values[0], GRAY // 16)


@pytest.mark.parametrize("orientation", STORED_ORIENTATIONS)
def test_orientation_is_applied_once(tmp_path, orientation):
    stored, exif = (
        STORED_ORIENTATIONS[orientation],
        b"Exif\0\0" + encode_tiff_header([(274, 3, 1, orientation)]),
    )
    Image.fromarray(stored(GRAY)).save(tmp_path / "a.png", exif=exif)
    for deflate in False, True:
        for n, values in enumerate(
            [GRAY, GRAY.astype(np.uint16), np.dstack([GRAY] * 3).astype("u2")]
        ):
            content = encode_tiff(stored(values), None, orientation, deflate)
            (tmp_path / f"{n}{deflate}.tif").write_bytes(content)
    for file in tmp_path.iterdir():
        dataset = read_file(file, ReadOptions())
        assert np.array_equal(dataset.values[0], GRAY) and not dataset.notes


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp"])
def test_malformed_exif_tag_is_ignored(tmp_path, suffix):
    file = tmp_path / f"a.{suffix}"
    for tag_type in range(14):
        for tag in 271, 282, 296, 34665, 34853:
            exif = (
                b"Exif\0\0"
                + encode_tiff_header([(274, 3, 1, 6), (tag, tag_type, 1, 65)])
                + bytes(99)
            )
            Image.fromarray(GRAY).save(file, exif=exif)
            assert read_file(file, ReadOptions()).values.shape[1:3] == (6, 4)
    for exif in (
        b"rubbish!",
        b"II*\0",
        encode_tiff_header([(274, 2, 2, 54)]),
        encode_tiff_header([(274, 3, 1, 99)]),
    ):
        Image.fromarray(GRAY).save(file, exif=b"Exif\0\0" + exif)
        assert read_file(file, ReadOptions()).values.shape[1:3] == (4, 6)


def test_corrupt_tiff_is_read_or_rejected_by_name(tmp_path):
    intact, rejected_count = encode_tiff(GRAY, orientation=6), 0
    for offset in range(4, 134):
        for byte in 0, 2, 5, 11:
            (tmp_path / "a.tif").write_bytes(intact[:offset] + bytes([byte]) + intact[offset + 1 :])
            try:
                read_file(tmp_path, ReadOptions())
            except FileError as error:
                assert "a.tif" in str(error)
                rejected_count += 1
    assert rejected_count > 100


@pytest.mark.parametrize("magic", ["P6", "P3"])
@pytest.mark.parametrize("max_value", [65535, 4369])
def test_16_bit_color_pnm_keeps_its_low_bits(tmp_path, magic, max_value):
    values = PIXELS[..., :3] * np.uint16(3)
    body = values.astype(">u2").tobytes() if magic == "P6" else " ".join(map(str, values.flat))
    header = f"{magic}\n# a comment\n6 4\n{max_value}\n".encode()
    (tmp_path / "a.ppm").write_bytes(header + (body if magic == "P6" else body.encode()))
    pixels = read_file(tmp_path / "a.ppm", ReadOptions()).values[0]
    assert pixels.dtype == np.uint16 and pixels.tolist() == (values * (65535 // max_value)).tolist()


@pytest.mark.parametrize("deflate", [False, True])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_white_is_zero_tiff_is_inverted_at_any_depth(tmp_path, dtype, deflate):
    values = GRAY.astype(dtype)
    (tmp_path / "a.tif").write_bytes(encode_tiff(values, deflate=deflate, white_is_zero=True))
    assert np.array_equal(read_file(tmp_path, ReadOptions()).values[0], ~values)


@pytest.mark.parametrize("bands", [1, 3])
def test_transparent_color_of_a_16_bit_png_is_white(tmp_path, bands):
    values = PIXELS[..., :bands] * np.uint16(256)
    values[0, 0], values[0, 1] = 1001, 1002
    transparency = b"tRNS" + values[0, 0].astype(">u2").tobytes()
    (tmp_path / "a.png").write_bytes(encode_png(values, transparency))
    values[0, 0] = 65535
    assert np.array_equal(read_file(tmp_path, ReadOptions()).values[0], values.squeeze())


def test_format_2_model_still_ignores_16_bit_tags(tmp_path):
    values = GRAY * np.uint16(260)
    (tmp_path / "a.tif").write_bytes(encode_tiff(values, white_is_zero=True))
    options = make_model_options(values[None])
    record = encode_schema(options.schema)
    current_schema = decode_schema(record)
    upgraded_header, _ = upgrade_contents({"schema": record, "parameters": {}}, {})
    resaved_schema = decode_schema(encode_schema(decode_schema(upgraded_header["schema"])))
    for schema, expected in (current_schema, ~values), (resaved_schema, values):
        pixels = read_file(tmp_path, replace(options, schema=schema)).values
        assert np.array_equal(pixels.squeeze(), expected)

"""A `Schema` as a record of a format 3 header.

>>> schema = decode_schema({"columns": [{"name": "age", "kind": "number"}], "named": True})
>>> encode_schema(schema)
{'columns': [{'name': 'age', 'kind': 'number'}], 'named': True}
"""

from collections.abc import Iterable
from typing import Annotated, Any, Literal, NotRequired, TypedDict, cast

from pydantic import Field, FiniteFloat, PositiveInt

from aml_learn.preprocessing import (
    COLUMN_TYPES,
    Column,
    ImageSchema,
    PixelScale,
    Schema,
    TableSchema,
    check_image_size,
)
from aml_learn.preprocessing.calendar import CalendarFeature
from aml_learn.serialization.legacy.schema import Format1TableSchema
from aml_learn.serialization.validation import Items, validate_record

NumericDTypeName = Literal[
    "bool",
    "int8",
    "int16",
    "int32",
    "int64",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "float16",
    "float32",
    "float64",
]
ImageShape = Annotated[Items[PositiveInt], Field(min_length=3, max_length=3)]
"""Height, width and channels."""


class ColumnRecord(TypedDict):
    """A column. An optional key is omitted when it has its value in COLUMN_DEFAULTS."""

    name: str
    kind: str
    categories: NotRequired[Items[str]]
    gaps: NotRequired[bool]
    steps: NotRequired[Items[int | float]]
    convention: NotRequired[str]
    unit: NotRequired[str | None]
    missing: NotRequired[Items[str]]
    pooled: NotRequired[bool]
    words: NotRequired[Items[str]]
    buckets: NotRequired[Items[int]]
    salt: NotRequired[str]
    sparse: NotRequired[bool]
    coerce: NotRequired[bool]
    pandas_null: NotRequired[str]


COLUMN_DEFAULTS: dict[str, Any] = {
    "categories": [],
    "gaps": False,
    "steps": [],
    "convention": "",
    "unit": "",
    "missing": [],
    "pooled": False,
    "words": [],
    "buckets": [],
    "salt": "",
    "sparse": False,
    "coerce": False,
    "pandas_null": "",
}


class CalendarRecord(TypedDict):
    """A calendar field of the date column with the index `column`."""

    column: int
    field: str


class TableRecord(TypedDict):
    """The schema of a table."""

    columns: Items[ColumnRecord]
    named: bool
    calendar: NotRequired[Items[CalendarRecord]]


class PixelScaleRecord(TypedDict):
    """The dtype and the range of the training pixels."""

    dtype: NumericDTypeName
    low: FiniteFloat
    high: FiniteFloat
    binary: bool
    fractions: bool


class ImageRecord(TypedDict):
    """The schema of images. A model that was first saved in format 1 has no scale."""

    shape: ImageShape
    scale: PixelScaleRecord | None
    applies_16_bit_tags: bool
    imputed: bool


def encode_schema(schema: Schema) -> dict[str, Any]:
    """Return the header's "schema" value."""
    if isinstance(schema, ImageSchema):
        return {"images": _encode_image_schema(schema)}
    record = {"columns": list(map(encode_column, schema.columns)), "named": schema.has_names}
    if features := schema.require_table().calendar_features:
        record["calendar"] = [{"column": index, "field": field} for index, field in features]
    return record


def decode_schema(record: dict[str, Any]) -> Schema:
    """Return the schema in the header's "schema" value, or raise ValueError if that is invalid."""
    if "images" in record:
        return decode_image_schema(validate_record(ImageRecord, record["images"]))
    table = validate_record(TableRecord, record)
    return decode_columns(
        table["columns"], has_names=table["named"], calendar=table.get("calendar", ())
    )


def encode_column(column: Column) -> dict[str, Any]:
    """Return the record of `column`, without the keys that have their default values."""
    record: ColumnRecord = {
        "name": column.name,
        "kind": column.kind,
        "categories": list(column.categories),
        "gaps": column.has_missing,
        "steps": list(column.rank_thresholds),
        "convention": column.convention,
        "unit": column.unit,
        "missing": list(column.missing_markers),
        "pooled": column.has_infrequent,
        "words": list(column.words),
        "buckets": list(column.buckets),
        "salt": column.salt,
        "sparse": column.is_sparse,
        "coerce": column.coerces_invalid,
        "pandas_null": column.pandas_null_category,
    }
    return {
        key: value
        for key, value in record.items()
        if key not in COLUMN_DEFAULTS or value != COLUMN_DEFAULTS[key]
    }


def decode_columns(
    records: Iterable[ColumnRecord], *, has_names: bool, calendar: Iterable[CalendarRecord] = ()
) -> TableSchema:
    """Return the schema with these columns, or raise ValueError unless a fit could give it."""
    columns = tuple(map(_decode_column, records))
    is_from_format_1 = any(column.unit is None for column in columns)
    schema_type = Format1TableSchema if is_from_format_1 else TableSchema
    features = tuple(CalendarFeature(record["column"], record["field"]) for record in calendar)
    schema = schema_type(columns, has_names, features)
    schema.validate()
    return schema


def decode_image_schema(record: ImageRecord) -> ImageSchema:
    """Return the schema in `record`, or raise ValueError for an invalid size or pixel range."""
    shape, scale = tuple(record["shape"]), record["scale"]
    check_image_size(shape)
    if scale is None:
        return ImageSchema(shape, None)
    if scale["low"] > scale["high"]:
        raise ValueError(f"the pixels' low {scale['low']} is above their high {scale['high']}")
    pixel_scale = PixelScale(
        dtype=scale["dtype"],
        low=scale["low"],
        high=scale["high"],
        is_binary=scale["binary"],
        has_fractions=scale["fractions"],
    )
    return ImageSchema(shape, pixel_scale, record["applies_16_bit_tags"], record["imputed"])


def _encode_image_schema(schema: ImageSchema) -> ImageRecord:
    """Return the record of an image model's shape and pixel scale."""
    if (scale := schema.scale) is None:
        return {
            "shape": list(schema.shape),
            "scale": None,
            "applies_16_bit_tags": False,
            "imputed": False,
        }
    return {
        "shape": list(schema.shape),
        "scale": {
            "dtype": cast("NumericDTypeName", scale.dtype),
            "low": scale.low,
            "high": scale.high,
            "binary": scale.is_binary,
            "fractions": scale.has_fractions,
        },
        "applies_16_bit_tags": schema.applies_16_bit_tags,
        "imputed": schema.imputes_pixels,
    }


def _decode_column(record: ColumnRecord) -> Column:
    """Return the column in `record`, or raise ValueError if its kind is unknown."""
    if record["kind"] not in COLUMN_TYPES:
        raise ValueError(f"column {record['name']!r} has the unknown kind {record['kind']!r:.40}")
    values: dict[str, Any] = {**COLUMN_DEFAULTS, **record}
    return COLUMN_TYPES[record["kind"]](
        record["name"],
        categories=tuple(values["categories"]),
        has_missing=values["gaps"],
        rank_thresholds=tuple(values["steps"]),
        convention=values["convention"],
        unit=values["unit"],
        missing_markers=tuple(values["missing"]),
        has_infrequent=values["pooled"],
        words=tuple(values["words"]),
        buckets=tuple(values["buckets"]),
        salt=values["salt"],
        is_sparse=values["sparse"],
        coerces_invalid=values["coerce"],
        pandas_null_category=values["pandas_null"],
    )

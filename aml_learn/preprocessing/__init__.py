"""Turn raw input into encoded data.

`adapters` give every table library one interface. `type_inference` picks one of the `column_types`
for each training column, using the `parsers`. The resulting `schema` encodes later input.
"""

from aml_learn.preprocessing.adapters import (
    FactorizedColumn,
    RawTable,
    SourceDType,
    adapt_input,
    adapt_table,
    factorize,
    take_rows,
)
from aml_learn.preprocessing.categories import CategoryEncoder
from aml_learn.preprocessing.column_types import (
    COLUMN_TYPES,
    BooleanColumn,
    CategoryColumn,
    Column,
    ConstantColumn,
    DateColumn,
    DurationColumn,
    EmptyColumn,
    IdentifierColumn,
    IgnoredColumn,
    NumberColumn,
    OrdinalColumn,
    TextColumn,
)
from aml_learn.preprocessing.encoded import (
    INFREQUENT,
    MISSING,
    UNSEEN,
    EncodedData,
    EncodedTable,
    Images,
)
from aml_learn.preprocessing.imputation import IMPUTATION_SAMPLE_COUNT, QuantileImputer
from aml_learn.preprocessing.labels import (
    MAX_CLASSES,
    encode_labels,
    get_class_indices,
    get_class_order,
    get_target_name,
)
from aml_learn.preprocessing.names import (
    format_list,
    make_unknown_name_error,
    normalize_name,
    suggest_name,
)
from aml_learn.preprocessing.overrides import SchemaOverrides, make_strict_overrides
from aml_learn.preprocessing.pixel_scale import PixelScale
from aml_learn.preprocessing.schema import (
    ImageSchema,
    Schema,
    SparseFeature,
    TableSchema,
    check_image_size,
    fit_schema,
)
from aml_learn.preprocessing.type_inference import RequiredValues, apply_column_types

__all__ = [
    "COLUMN_TYPES",
    "IMPUTATION_SAMPLE_COUNT",
    "INFREQUENT",
    "MAX_CLASSES",
    "MISSING",
    "UNSEEN",
    "BooleanColumn",
    "CategoryColumn",
    "CategoryEncoder",
    "Column",
    "ConstantColumn",
    "DateColumn",
    "DurationColumn",
    "EmptyColumn",
    "EncodedData",
    "EncodedTable",
    "FactorizedColumn",
    "IdentifierColumn",
    "IgnoredColumn",
    "ImageSchema",
    "Images",
    "NumberColumn",
    "OrdinalColumn",
    "PixelScale",
    "QuantileImputer",
    "RawTable",
    "RequiredValues",
    "Schema",
    "SchemaOverrides",
    "SourceDType",
    "SparseFeature",
    "TableSchema",
    "TextColumn",
    "adapt_input",
    "adapt_table",
    "apply_column_types",
    "check_image_size",
    "encode_labels",
    "factorize",
    "fit_schema",
    "format_list",
    "get_class_indices",
    "get_class_order",
    "get_target_name",
    "make_strict_overrides",
    "make_unknown_name_error",
    "normalize_name",
    "suggest_name",
    "take_rows",
]

"""Parquet files, whose columns come typed."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from simlearn.tables.reading.cells import Cells, Reading, check_size, fold
from simlearn.tables.reading.layout import LABEL_COLUMN, distinct_names
from simlearn.tables.reading.text import read_bytes, tidy, tidy_column


def read_parquet(path: Path, reading: Reading) -> Cells:
    """The cells of a Parquet file. An index that pandas stored gives the labels."""
    content = pa.BufferReader(read_bytes(path))
    try:
        file = pyarrow.parquet.ParquetFile(content)
        check_size(str(path), file.metadata.num_rows, len(file.schema_arrow))
        table = file.read()
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"{path} is not a Parquet file, or is damaged ({error})") from error
    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    for position, field in enumerate(table.schema):
        if _is_binary(field.type):
            texts = _decoded(path, field.name, table[position], reading)
            table = table.set_column(position, field.name, texts)
    frame = table.to_pandas(date_as_object=False)

    labelled = frame.index.nlevels == 1 and (
        frame.index.name is not None or not frame.index.equals(pd.RangeIndex(len(frame)))
    )
    if labelled or frame.index.nlevels > 1:
        names = [name or LABEL_COLUMN for name in frame.index.names]
        frame = frame.reset_index(names=names, allow_duplicates=True)
    types = {field.name: field.type for field in table.schema}
    columns = [_plain(column, types.get(str(name))) for name, column in frame.items()]
    names = distinct_names(tidy(str(name)) for name in frame.columns)
    frame = pd.DataFrame(dict(zip(names, columns, strict=True)))
    return Cells(
        str(path),
        frame.set_axis(pd.RangeIndex(1, len(frame) + 1)),
        labelled_by=names[0] if labelled else None,
        declared_text=frozenset(names),
    )


def _is_binary(stored: pa.DataType) -> bool:
    stored = stored.value_type if pa.types.is_dictionary(stored) else stored
    return "binary" in str(stored) and not stored.num_fields


def _decoded(path: Path, name: str, values: pa.ChunkedArray, reading: Reading) -> pa.ChunkedArray:
    """Bytes as text, which some programs store that way. Labels may also be any bytes."""
    try:
        return values.cast(pa.large_binary()).cast(pa.large_string())
    except pa.ArrowInvalid:
        kinds = {fold(column): kind for column, kind in reading.kinds.items()}
    if kinds.get(fold(name)) == "ignore":
        return pa.chunked_array([pa.nulls(len(values), pa.large_string())])
    if kinds.get(fold(name)) in ("label", "symbol") or fold(name) == fold(reading.index):
        digits = [None if value is None else value.hex() for value in values.to_pylist()]
        return pa.chunked_array([digits], pa.large_string())
    raise ValueError(
        f"{path}: the column {name!r} holds binary data, which cannot be compared; give it the "
        "kind ignore, or symbol if it holds codes"
    )


def _plain(column: pd.Series, stored: pa.DataType | None) -> pd.Series:
    """The column in the terms that the other formats use."""
    if stored is None or pa.types.is_dictionary(stored):
        return column
    if pa.types.is_decimal(stored):
        return column.astype(float)
    if pa.types.is_boolean(stored) and column.hasnans:
        return column.astype("boolean")
    if stored.num_fields:  # a list of some sort
        return pd.Series(pa.array(column, stored, from_pandas=True).to_pylist(), dtype=object)
    if column.dtype == object or isinstance(column.dtype, pd.StringDtype):
        return tidy_column(pa.array(column.astype("str"), pa.large_string()))
    return column

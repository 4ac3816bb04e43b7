"""Records in Parquet or Arrow. pyarrow is imported only once such a file is read."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from gutenbpe.common.errors import GutenbpeError
from gutenbpe.common.files import BLOCK_BYTES, stable_read
from gutenbpe.userfiles.records import LIST_ADVICE, Records, keys_to, no_such_field, null
from gutenbpe.userfiles.textfiles import refuse_pointer

BATCH_ROWS = 32
BATCH_BYTES = 16 << 20


def column_records(file: Path, kind: str, field: str) -> Records:
    for row, value in enumerate(_column(file, kind, field), 1):
        if value is None:
            yield row, null(field)
            continue
        try:
            value.decode()
        except UnicodeDecodeError:
            raise GutenbpeError(f"{file}, row {row}: the field {field!r} is not UTF-8") from None
        yield row, value


def _column(file: Path, kind: str, field: str) -> Iterator[bytes | None]:
    import pyarrow
    import pyarrow.compute

    with stable_read(file) as stream:
        start = stream.peek(BLOCK_BYTES)  # type: ignore[attr-defined]
        refuse_pointer(file, start)
        try:
            if kind == "parquet":
                keys, batches = _parquet_batches(file, stream, field)
            else:
                keys, batches = _arrow_batches(file, stream, field, start.startswith(b"ARROW1"))
            for batch in batches:
                column = batch.column(keys[0])
                column.validate(full=True)
                for key in keys[1:]:
                    column = pyarrow.compute.struct_field(column, [key])
                yield from _values(column)
        except pyarrow.ArrowMemoryError:
            raise GutenbpeError(
                f"there is not enough memory for one page or batch of {file}; write it again "
                "with fewer rows in each"
            ) from None
        except (pyarrow.ArrowException, OSError, UnicodeDecodeError) as error:
            reason = " ".join(str(error).split())
            raise GutenbpeError(f"{file} is not a whole {kind.title()} file: {reason}") from None


def _values(column: Any) -> Iterator[bytes | None]:
    """Long texts are copied out one at a time, or they would take as much room again."""
    if hasattr(column, "dictionary"):
        for index in column.indices.to_pylist():
            cell = None if index is None else column.dictionary[index]
            yield cell.as_buffer().to_pybytes() if cell is not None and cell.is_valid else None
    elif column.get_total_buffer_size() <= BATCH_BYTES:
        yield from column.cast("large_binary").to_pylist()
    else:
        yield from (cell.as_buffer().to_pybytes() if cell.is_valid else None for cell in column)


def _parquet_batches(file: Path, stream: BinaryIO, field: str) -> tuple[list[str], Iterator[Any]]:
    import pyarrow.parquet

    # Buffered, since one row group can be the whole file.
    table = pyarrow.parquet.ParquetFile(stream, buffer_size=BLOCK_BYTES, pre_buffer=False)
    keys = _checked_keys(file, table.schema_arrow, field)

    def batches() -> Iterator[Any]:
        # The metadata doesn't give a row's size, so each batch is sized by the one before it.
        for batch in table.iter_batches(1, columns=[field], use_threads=False):
            fitting = len(batch) * BATCH_BYTES // (batch.get_total_buffer_size() + 1)
            table.reader.set_batch_size(max(1, min(fitting, 2 * len(batch), BATCH_ROWS)))
            yield batch

    return keys, batches()


def _arrow_batches(
    file: Path, stream: BinaryIO, field: str, has_footer: bool
) -> tuple[list[str], Iterator[Any]]:
    """`save_to_disk` writes Arrow's stream format, and Feather is the one with a footer."""
    import pyarrow.ipc

    if has_footer:
        table = pyarrow.ipc.open_file(stream)
        batches = map(table.get_batch, range(table.num_record_batches))
    else:
        batches = table = pyarrow.ipc.open_stream(stream)
    return _checked_keys(file, table.schema, field), batches


def _checked_keys(file: Path, schema: Any, field: str) -> list[str]:
    import pyarrow.types

    outline = _outline(schema)
    keys = keys_to(field, outline)
    if keys is None:
        raise GutenbpeError(f"{file}: {no_such_field(field, outline)}")
    if schema.names.count(keys[0]) > 1:
        raise GutenbpeError(f"{file} has several columns named {keys[0]!r}; rename all but one")
    kind = schema
    for key in keys:
        kind = kind.field(key).type
    if pyarrow.types.is_dictionary(kind):
        kind = kind.value_type
    if str(kind).removeprefix("large_").removesuffix("_view") not in ("string", "binary", "null"):
        advice = LIST_ADVICE if "list<" in str(kind) else "name the field that holds the text"
        raise GutenbpeError(f"{file}: the field {field!r} must hold strings, not {kind}; {advice}")
    return keys


def _outline(fields: Any) -> dict[str, Any]:
    """A schema in the shape of a JSON record."""
    outline: dict[str, Any] = {}
    for field in fields:
        name = str(field.type).partition("<")[0]
        is_list = name.endswith("list")
        outline[field.name] = _outline(field.type) if name == "struct" else [] if is_list else ""
    return outline

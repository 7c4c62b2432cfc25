"""Parquet files and folders, read through pyarrow."""

import glob
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.dataset as ds

from gsquare._names import Names
from gsquare.data.columns import Column, chunks_agree, from_arrow
from gsquare.data.stored.base import BLOCK_VALUES, Recipe, Stored, changed, chunk_rows

_CODED_TEXT = pa.dictionary(pa.int32(), pa.string())
Stamps = dict[str, tuple[int, int]]
TextTypes = dict[str, Any]  # The Arrow type that each column of text has in the files.


class Parquet(Stored):
    """A Parquet data set as a table. A path by itself stands for `Parquet(path)`.

    Args:
        source: A file, a folder (key=value subfolders become columns), a pattern with *, a list of
            files, or a pyarrow dataset.
        columns: The columns to use; by default all but an index that pandas stored.
    """

    def __init__(self, source: Any, columns: Iterable[str] | None = None) -> None:
        try:
            found = source if isinstance(source, ds.FileSystemDataset) else _discover(source)
            self._stamps = _stamp(found)
            self._dataset, self._text_types = _with_coded_text(found)
        except pa.ArrowException as error:
            raise ValueError(
                f"Cannot read {source} as Parquet. If it is another kind of file, load it with "
                f"pandas or polars first. ({error})"
            ) from None
        index = (found.schema.pandas_metadata or {}).get("index_columns", ())
        names = self._dataset.schema.names
        chosen = Names(names).find_all(columns)
        self.labels = [names[j] for j in chosen] or [name for name in names if name not in index]
        self.n_rows = _count_rows(self._dataset)
        self.text_labels = {field.name for field in self._dataset.schema if _is_text(field.type)}

    def block(self, columns: Sequence[int]) -> Recipe:
        return self._recipe(_read_block, self._dataset, columns)

    def pieces(self, columns: Sequence[int]) -> list[Recipe]:
        whole, wanted = self._dataset, chunk_rows(len(columns))
        runs, filled = list[list[Any]](), wanted
        for file in whole.get_fragments():
            for group in file.split_by_row_group():
                if 2 * filled >= wanted:
                    runs.append([])
                    filled = 0
                runs[-1].append(group)
                filled += group.row_groups[0].num_rows
        parts = (
            ds.FileSystemDataset(r, whole.schema, whole.format, whole.filesystem) for r in runs
        )
        return [self._recipe(_read_chunks, part, columns) for part in parts]

    def _recipe(self, read: Any, dataset: Any, columns: Sequence[int]) -> Recipe:
        names = [self.labels[j] for j in columns]
        stamps = {path: self._stamps[path] for path in dataset.files}
        text = {name: self._text_types[name] for name in names if name in self._text_types}
        return Recipe(read, (dataset, names, text, stamps))


def _discover(source: Any) -> Any:
    if isinstance(source, str | os.PathLike):
        source = str(source) if "://" in str(source) else str(Path(source).expanduser().absolute())
        if "://" not in source and not Path(source).exists():
            source = _matching(source)
    found = ds.dataset(source, format="parquet")
    folders = (folder for file in found.files for folder in Path(file).parent.parts)
    keys = {folder.partition("=")[0] for folder in folders if "=" in folder}
    # polars keeps its keys in the files too, with types that the folders' names would contradict.
    if keys and keys.isdisjoint(found.schema.names):
        return ds.dataset(source, format="parquet", partitioning="hive")
    return found


def _matching(pattern: str) -> list[str]:
    """The files that match or are in folders that do, but for markers such as _SUCCESS."""
    paths = glob.glob(pattern, recursive=True) + glob.glob(f"{pattern}/**", recursive=True)  # noqa: PTH207
    files = {str(path) for path in map(Path, paths) if path.is_file() and path.name[0] != "_"}
    if not files:
        raise FileNotFoundError(f"There is no Parquet file or folder at {pattern}.")
    return sorted(files)


def _is_text(kind: Any) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def _with_coded_text(found: Any) -> tuple[Any, TextTypes]:
    """The files under one schema, with text left as its codes; and the text's types as stored."""
    files = [file for file in found.get_fragments() if file.metadata.num_rows]
    if not files:
        raise ValueError("The data has no rows. Expected one row for each sample.")
    schemas = dict.fromkeys(file.physical_schema.remove_metadata() for file in files)
    text = {f.name: f.type for schema in schemas for f in schema if _is_text(f.type)}
    coded = [
        pa.schema((f.name, _CODED_TEXT if f.name in text else f.type) for f in schema)
        for schema in schemas
    ]
    fields = {f.name: f for f in pa.unify_schemas(coded, promote_options="permissive")}
    schema = pa.schema([*(fields.pop(f.name, f) for f in found.schema), *fields.values()])
    reader = ds.ParquetFileFormat(dictionary_columns=list(text), pre_buffer=False)
    files = [reader.make_fragment(f.path, f.filesystem, f.partition_expression) for f in files]
    return ds.FileSystemDataset(files, schema, reader, found.filesystem), text


def _stamp(dataset: Any) -> Stamps:
    files = dataset.filesystem.get_file_info(dataset.files)
    return {file.path: (file.size, file.mtime_ns) for file in files}


def _check_unchanged(dataset: Any, stamps: Stamps) -> None:
    for path, stamp in _stamp(dataset).items():
        if stamp != stamps[path]:
            raise changed(path)


def _count_rows(dataset: Any) -> int:
    return sum(group.num_rows for file in dataset.get_fragments() for group in file.row_groups)


def _narrowed(dataset: Any, names: list[str]) -> Any:
    """Only these columns. Asking a scan for them would take time for each of the others."""
    schema, files = pa.schema(map(dataset.schema.field, names)), list(dataset.get_fragments())
    return ds.FileSystemDataset(files, schema, dataset.format, dataset.filesystem)


def _encode(table: Any, text: TextTypes) -> dict[str, Column]:
    columns = {}
    for name, array in zip(table.column_names, table.columns, strict=True):
        column = from_arrow(array, name)
        if name in text:  # All text is read as an unordered dictionary, whatever its type.
            declared = pa.types.is_dictionary(text[name])
            ordered = declared and text[name].ordered and chunks_agree(array)
            column = column._replace(declared=declared, ordered=ordered)
        columns[name] = column
    return columns


def _read_block(
    dataset: Any, names: list[str], text: TextTypes, stamps: Stamps
) -> Iterator[dict[str, Column]]:
    _check_unchanged(dataset, stamps)
    table, step = dict[str, Column](), max(1, BLOCK_VALUES // _count_rows(dataset))
    for start in range(0, len(names), step):  # A few at a time, since raw values are far larger.
        table |= _encode(_narrowed(dataset, names[start : start + step]).to_table(), text)
    _check_unchanged(dataset, stamps)
    yield table


def _read_chunks(
    dataset: Any, names: list[str], text: TextTypes, stamps: Stamps
) -> Iterator[dict[str, Column]]:
    _check_unchanged(dataset, stamps)
    most_rows = 2 * chunk_rows(len(names))
    options = {"columns": names, "use_threads": False, "batch_size": most_rows}
    if _count_rows(dataset) <= most_rows:
        yield _encode(dataset.to_table(**options), text)
    else:
        for batch in dataset.to_batches(batch_readahead=0, fragment_readahead=1, **options):
            yield _encode(pa.Table.from_batches([batch]), text)
    _check_unchanged(dataset, stamps)

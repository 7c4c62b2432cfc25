"""Parquet files and folders, read through pyarrow."""

import glob
import itertools
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds

from gsquare._names import Names
from gsquare.data.columns import MISSING, Column, chunks_agree, from_arrow, narrowed
from gsquare.data.stored.base import BLOCK_VALUES, Recipe, Stored, changed, chunk_rows

_CODED_TEXT = pa.dictionary(pa.int32(), pa.string())
Stamps = dict[str, tuple[int, int]]
TextTypes = dict[str, Any]  # The Arrow type that each column of text has in the files.
_TABLE_LOGS = "_delta_log", ".hoodie"


class Declared(NamedTuple):
    """The types that reading loses."""

    text: TextTypes
    categories: dict[str, bool]  # Whether each pandas categorical is ordered.


def is_parquet(source: Any) -> bool:
    """Whether a path is a Parquet file, or a folder, pattern or URL, which only Parquet can be."""
    path = Path(source).expanduser()
    if path.suffix.lower() in (".parquet", ".pq") or path.is_dir():
        return True
    if not path.is_file():
        return not path.exists() and ("://" in str(source) or glob.has_magic(str(source)))
    with path.open("rb") as file:
        return file.read(5) == b"PAR1\x15"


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
            raise ValueError(f"Cannot read {source} as Parquet. ({error})") from None
        index = (found.schema.pandas_metadata or {}).get("index_columns", ())
        names = self._dataset.schema.names
        chosen = Names(names).find_all(columns)
        self.labels = [names[j] for j in chosen] or [name for name in names if name not in index]
        self.n_rows = _count_rows(self._dataset)
        self._categories = _pandas_categories(found.schema)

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
        return Recipe(read, (dataset, names, Declared(text, self._categories), stamps))


def _discover(source: Any) -> Any:
    base = None
    if isinstance(source, str | os.PathLike):
        source = str(source) if "://" in str(source) else str(Path(source).expanduser().absolute())
        if "://" not in source and not Path(source).exists():
            base = str(_fixed_part(source))
            source = _matching(glob.escape(base) + source.removeprefix(base))
    found = ds.dataset(source, format="parquet")
    root = source if isinstance(source, str) and source not in found.files else None
    _check_no_log(found.files)
    # Folders above the one that was named are no part of the data.
    below = (Path(file.removeprefix(base or root or "")).parent.parts for file in found.files)
    keys = dict.fromkeys(part.partition("=")[0] for parts in below for part in parts if "=" in part)
    # polars keeps its keys in the files too, with types that the folders' names would contradict.
    wanted = [key for key in keys if key not in found.schema.names]
    if not wanted or (isinstance(source, str) and root is None):
        return found
    fields = _key_types(found.files)
    partitioning = ds.partitioning(pa.schema(map(fields.field, wanted)), flavor="hive")
    return ds.dataset(source, format="parquet", partitioning=partitioning)


def _key_types(files: list[str]) -> Any:
    """The types that the folders' names imply by themselves."""
    values: dict[str, set[str]] = {}
    for key, equals, value in (part.partition("=") for f in files for part in Path(f).parent.parts):
        if equals:
            values.setdefault(key, set()).add(value)
    return pa.schema(
        (key, pa.int32() if all(map(_is_whole, own)) else pa.string())
        for key, own in values.items()
    )


def _is_whole(text: str) -> bool:
    return text == "__HIVE_DEFAULT_PARTITION__" or bool(re.fullmatch(r"0|-?[1-9]\d{0,8}", text))


def _check_no_log(files: list[str]) -> None:
    if len(files) > 1:
        for folder in {folder for file in files for folder in Path(file).parents}:
            if any((folder / log).is_dir() for log in _TABLE_LOGS):
                raise ValueError(
                    f"{folder} is a Delta Lake or Hudi table, whose files include overwritten "
                    "rows. Load it with its own library, or export it to plain Parquet."
                )


def _matching(pattern: str) -> list[str]:
    """The files that match or are in folders that do, except names such as _SUCCESS."""
    paths = glob.glob(pattern, recursive=True) + glob.glob(f"{pattern}/**", recursive=True)  # noqa: PTH207
    depth = len(_fixed_part(pattern).parts)
    visible = (p for p in map(Path, paths) if not any(n[0] == "_" for n in p.parts[depth:]))
    files = {str(path) for path in visible if path.is_file()}
    if not files:
        raise FileNotFoundError(f"There is no Parquet file or folder at {pattern}.")
    return sorted(files)


def _fixed_part(pattern: str) -> Path:
    return Path(*itertools.takewhile(lambda part: "*" not in part, Path(pattern).parts))


def _pandas_categories(schema: Any) -> dict[str, bool]:
    columns = (schema.pandas_metadata or {}).get("columns", ())
    return {
        column["field_name"]: column["metadata"]["ordered"]
        for column in columns
        if column["pandas_type"] == "categorical"
    }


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
    """The dataset with only these columns. Selecting in a scan costs time for every other one."""
    schema, files = pa.schema(map(dataset.schema.field, names)), list(dataset.get_fragments())
    return ds.FileSystemDataset(files, schema, dataset.format, dataset.filesystem)


def _encode(table: Any, types: Declared) -> dict[str, Column]:
    columns, text = {}, types.text
    for name, array in zip(table.column_names, table.columns, strict=True):
        column = from_arrow(array, name)
        if name in text:  # All text is read as an unordered dictionary, whatever its type.
            declared = pa.types.is_dictionary(text[name])
            ordered = declared and text[name].ordered and chunks_agree(array)
            column = column._replace(declared=declared, ordered=ordered)
        elif name in types.categories:
            column = _ascending(column) if types.categories[name] else column
            column = column._replace(declared=True)
        columns[name] = column
    return columns


def _ascending(column: Column) -> Column:
    """Parquet stores a categorical of numbers as numbers, so their own order is all there is."""
    used = sorted(np.flatnonzero(column.totals()).tolist(), key=column.labels.__getitem__)
    ranks = np.full(len(column.labels) + 1, MISSING)
    ranks[used] = range(len(used))
    return narrowed(ranks[column.codes], np.asarray(column.labels)[used], ordered=True)


def _read_block(
    dataset: Any, names: list[str], types: Declared, stamps: Stamps
) -> Iterator[dict[str, Column]]:
    _check_unchanged(dataset, stamps)
    table, step = dict[str, Column](), max(1, BLOCK_VALUES // _count_rows(dataset))
    for start in range(0, len(names), step):  # A few at a time, since raw values are far larger.
        table |= _encode(_narrowed(dataset, names[start : start + step]).to_table(), types)
    _check_unchanged(dataset, stamps)
    yield table


def _read_chunks(
    dataset: Any, names: list[str], types: Declared, stamps: Stamps
) -> Iterator[dict[str, Column]]:
    _check_unchanged(dataset, stamps)
    most_rows = 2 * chunk_rows(len(names))
    options = {"columns": names, "use_threads": False, "batch_size": most_rows}
    if _count_rows(dataset) <= most_rows:
        yield _encode(dataset.to_table(**options), types)
    else:
        for batch in dataset.to_batches(batch_readahead=0, fragment_readahead=1, **options):
            yield _encode(pa.Table.from_batches([batch]), types)
    _check_unchanged(dataset, stamps)

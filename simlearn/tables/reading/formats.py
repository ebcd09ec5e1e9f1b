"""Which reader a file gets."""

from importlib import import_module
from pathlib import Path

from simlearn.base.storage import PathLike
from simlearn.tables.reading.cells import Cells, Reading
from simlearn.tables.reading.text import UNPACKERS

JSON_ENDINGS = (".json", ".jsonl", ".ndjson")
# The module and function for each ending. They load on first use, as openpyxl is slow to import.
_READERS = {
    ".arff": ("arff", "read_arff"),
    ".prj": ("mycbr.instances", "read_project"),
    **dict.fromkeys(JSON_ENDINGS, ("json_tables", "read_json")),
    **dict.fromkeys((".parquet", ".pq"), ("parquet", "read_parquet")),
    **dict.fromkeys((".xlsx", ".xlsm"), ("workbook", "read_workbook")),
}
_ANY_OTHER = ("delimited", "read_delimited")
_UNREADABLE = (".xls", ".xlsb", ".ods", ".numbers", ".pkl", ".pickle", ".feather")


def ending(path: Path) -> str:
    """The ending that tells the format, before any that tells the compression."""
    packed = path.suffix.lower() in UNPACKERS
    return (Path(path.stem) if packed else path).suffix.lower()


def read_cells(path: PathLike, reading: Reading) -> Cells:
    """A file's table, with its columns named but not yet typed."""
    path = Path(path).expanduser()
    if ending(path) in _UNREADABLE:
        raise ValueError(f"{path}: {ending(path)} files cannot be read; save it as .xlsx or .csv")
    module, function = _READERS.get(ending(path), _ANY_OTHER)
    return getattr(import_module(f"{__package__}.{module}"), function)(path, reading)

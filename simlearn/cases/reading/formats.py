"""Which reader a file gets."""

from collections.abc import Callable
from pathlib import Path

from simlearn.cases.reading.arff import read_arff
from simlearn.cases.reading.cells import Cells, Reading
from simlearn.cases.reading.delimited import read_delimited
from simlearn.cases.reading.json_tables import read_json
from simlearn.cases.reading.parquet import read_parquet
from simlearn.cases.reading.text import UNPACKERS
from simlearn.cases.reading.workbook import read_workbook
from simlearn.storage import PathLike


def _read_mycbr(path: Path, reading: Reading) -> Cells:
    from simlearn.exchange.mycbr import read_instances

    frame = read_instances(path, reading.sheet)
    return Cells(str(path), frame, labelled_by=frame.columns[0], declared_text=frozenset(frame))


# Any other ending is taken for delimited text.
READERS: dict[str, Callable[[Path, Reading], Cells]] = {
    ".arff": read_arff,
    ".json": read_json,
    ".jsonl": read_json,
    ".ndjson": read_json,
    ".parquet": read_parquet,
    ".pq": read_parquet,
    ".prj": _read_mycbr,
    ".xlsm": read_workbook,
    ".xlsx": read_workbook,
}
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
    return READERS.get(ending(path), read_delimited)(path, reading)

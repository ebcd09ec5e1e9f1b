"""Reading tables as people save them: file → cells → typed columns."""

from collections.abc import Collection, Mapping

import pandas as pd

from simlearn.base.storage import PathLike
from simlearn.tables.reading.alike import Like, type_columns_like
from simlearn.tables.reading.cells import Cells, Reading
from simlearn.tables.reading.columns import type_columns
from simlearn.tables.reading.formats import read_cells
from simlearn.tables.reading.notation import Notation

__all__ = ["Cells", "Reading", "read_cases", "read_cells", "type_columns"]


def read_cases(
    path: PathLike,
    index: str | None = None,
    *,
    like: pd.DataFrame | None = None,
    kinds: Mapping[str, str] | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    dayfirst: bool | None = None,
    missing: Collection[object] | str | float = (),
    encoding: str | None = None,
    sheet: str | None = None,
    header: int | None = None,
    quotes: bool | None = None,
) -> pd.DataFrame:
    """Read cases or queries from a CSV, TSV, Excel, Parquet, JSON or ARFF file, or a myCBR project.

    The separator, header, decimal mark, date order and each column's type are worked out from
    the file. Where the file leaves one open, the error names the cell and the option to set.

    Parameters
    ----------
    path : path
        The ending gives the format, and may be followed by .gz, .bz2, .xz or .zip.
    index : str, optional
        The column of labels. They stay as typed, and are integers only if all are plain integers.
        Without it, labels that the file marks as such are used, or else rows count from 0.
    like : DataFrame, optional
        Cases that were read before. This table takes their units and their spelling of names, and
        their decimal mark and date order where it leaves those open. Give it for queries.
    kinds : mapping, optional
        The kind of any column, such as ``measure.kinds``. Names match in any letter case, and
        the columns take this spelling. Names that the file lacks are passed over.
    separator : str, optional
        The character between the cells of a text file.
    decimal : {".", ","}, optional
        The decimal mark, which settles what ``1,234`` means.
    dayfirst : bool, optional
        Whether ``01/02/2024`` is in February.
    missing : value or list of values
        Further values that mean "missing" in any column, such as -200.
    encoding : str, optional
        For text that is not UTF-8, UTF-16 or cp1252.
    sheet : str, optional
        The name of the sheet, where a workbook has several tables, or of a project's concept.
    header : int, optional
        The line or row that holds the column names, counting from 1; 0 if none does.
    quotes : bool, optional
        Whether quotes enclose the cells of a text file, or are characters like any other.

    Returns
    -------
    DataFrame
        One row a case. ``attrs["units"]`` holds any units that were typed beside the numbers.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "cars.csv")
    ...     _ = path.write_text("Stock\\n\\nID;price;extras\\n007;1.299,50;None\\n012;?;roof\\n")
    ...     cases = read_cases(path, index="id")
    >>> cases.loc["007"].to_dict()
    {'price': 1299.5, 'extras': 'None'}
    """
    codes = [missing] if isinstance(missing, str | int | float) else missing
    if not isinstance(like, pd.DataFrame | None):
        raise ValueError(f"like must be a pandas DataFrame, not {type(like).__name__}")
    names = [] if like is None else map(str, like.columns)
    reading = Reading(
        index,
        kinds={**dict.fromkeys(names), **(kinds or {})},
        separator=separator,
        decimal=decimal,
        dayfirst=dayfirst,
        missing=codes,
        encoding=encoding,
        sheet=sheet,
        header=header,
        quotes=quotes,
    )
    cases = None if like is None else Like(like, Notation.of(like))
    return type_columns_like(read_cells(path, reading), reading, cases)

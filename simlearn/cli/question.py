"""One question of `simlearn teach`, laid out for the width of a terminal."""

from collections.abc import Iterator
from math import ceil

import pandas as pd
from rich import box
from rich.cells import cell_len
from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from simlearn.cases.showing import one_line, value_text
from simlearn.tables.reading.notation import units_of

_NARROWEST = 10  # holds a date; five cases, the query and the names then take 80 characters
_GAP = 2
_LONGEST_IN_A_CELL = 30
_LONGEST_SHOWN = 200
_ROWS_IN_SIGHT = 15
_MISSING = value_text(None)

Row = list[str]  # an attribute's name, the query's value, and each case's


def question_layout(
    query: pd.DataFrame, cases: pd.DataFrame, width: int
) -> Iterator[RenderableType]:
    """Attributes down, and the query and the numbered cases across.

    What a table would show badly comes first, as running text: long values and, in a tall table,
    those that cannot tell the cases apart.
    """
    rows = list(_rows(query, cases))
    tall = len(rows) > _ROWS_IN_SIGHT
    tabled = []
    shared = []
    for row in rows:
        name, wanted, *values = row
        if tall and len(set(values)) == 1 and values[0]:
            shared.append(_shared_text(name, wanted, values[0]))
        elif max(map(cell_len, row[1:])) > _LONGEST_IN_A_CELL:
            yield _long_values(row)
        else:
            tabled.append(row)
    if shared:
        yield Text(f"The same in every case: {'; '.join(shared)}")
    labels = ["", *map(_text, [query.index[0], *cases.index])]
    headings = ["", "Query", *map(str, range(1, len(cases) + 1))]
    columns = [list(column) for column in zip(headings, labels, *tabled, strict=True)]
    for group in _groups(columns, width):
        yield _table(group, width, footer=len(tabled) > _ROWS_IN_SIGHT)


def _text(value: object) -> str:
    text = one_line(value_text(value))
    return text if len(text) <= _LONGEST_SHOWN else f"{text[: _LONGEST_SHOWN - 1]}…"


def _rows(query: pd.DataFrame, cases: pd.DataFrame) -> Iterator[Row]:
    units = units_of(query) | units_of(cases)
    for name in dict.fromkeys([*query.columns.difference(cases.columns, sort=False), *cases]):
        wanted = _text(query[name].iloc[0]) if name in query else ""
        values = map(_text, cases[name]) if name in cases else [""] * len(cases)
        yield [one_line(f"{name} ({units[name]})" if name in units else name), wanted, *values]


def _shared_text(name: str, wanted: str, value: str) -> str:
    return f"{name} {value}" + ("" if wanted in ("", _MISSING, value) else f" (query {wanted})")


def _long_values(row: Row) -> Table:
    name, wanted, *values = row
    table = Table(box=None, pad_edge=False)
    table.add_column(style="bold")
    table.add_column(Text(name), overflow="fold")
    table.add_row("Query", Text(wanted, "bold cyan"))
    for number, value in enumerate(values, 1):
        table.add_row(str(number), Text(value))
    return table


def _widths(columns: list[list[str]], most: int) -> list[int]:
    return [min(max(1, *map(cell_len, column)), most) for column in columns]


def _groups(columns: list[list[str]], width: int) -> list[list[list[str]]]:
    """The columns of as few tables as the width allows, each with the names and the query."""
    offered = columns[2:]
    for count in range(1, len(offered) + 1):
        size = ceil(len(offered) / count)
        groups = [[*columns[:2], *offered[n : n + size]] for n in range(0, len(offered), size)]
        if all(sum(_widths(group, _NARROWEST)) + len(group) - 1 <= width for group in groups):
            break
    return groups


def _table(columns: list[list[str]], width: int, *, footer: bool) -> Table:
    roomy = sum(_widths(columns, width)) + _GAP * (len(columns) - 1) <= width
    room = width - (len(columns) - 1) * (_GAP if roomy else 1)
    most = next((n for n in range(width, 1, -1) if sum(_widths(columns, n)) <= room), 1)
    table = Table(
        box=box.SIMPLE if roomy else box.MINIMAL,  # lines part the columns where gaps cannot
        padding=(0, 0, 0, int(roomy)),
        show_edge=False,
        pad_edge=False,
        show_footer=footer,
    )
    for (heading, label, *_), size in zip(columns, _widths(columns, most), strict=True):
        header = Text.assemble((heading, "bold"), "\n", (label, "not bold dim"))
        table.add_column(header, heading, max_width=size, overflow="fold")
    for name, wanted, *values in list(zip(*columns, strict=True))[2:]:
        shown = (Text(value, "green" if value == wanted != _MISSING else "") for value in values)
        table.add_row(Text(name), Text(wanted, "bold cyan"), *shown)
    return table

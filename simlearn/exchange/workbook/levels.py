"""Reading the sheets that go by the levels of a column: merits and contexts."""

from collections.abc import Callable, Hashable
from functools import cache, partial

import numpy as np

from simlearn.base.wording import near_names
from simlearn.cases.kinds import Levels, Merit
from simlearn.exchange.workbook import writing
from simlearn.exchange.workbook.edits import Edits
from simlearn.exchange.workbook.sheets import Cell, Record
from simlearn.structure import editing
from simlearn.structure.formula import Formula


def read_merits(edits: Edits) -> None:
    for name, rows in edits.rows_of("merits", "merit", ["when", "value", "similarity"]).items():
        _read_merit(edits, name, rows)


def _read_merit(edits: Edits, name: Hashable, rows: list[Record]) -> None:
    merit, genes = local = edits.local_measures[name]
    assert isinstance(merit, Merit)
    any_query = len(merit.grid) - 1
    case_level = _level_reader(merit.of)
    query_level = _level_reader(merit.by) if merit.by else None

    def row_of_grid(when: Cell) -> int | str:
        if query_level is None:
            when.check_unchanged(None, "condition")
            return any_query
        return any_query if when.text == writing.OTHERWISE else query_level(when)

    keyed = [((row_of_grid(row["when"]), case_level(row["value"])), row) for row in rows]
    old = dict(np.ndenumerate(genes[merit.grid]))
    labels = merit.core_labels()
    called = {key: f"{name}: {labels[merit.grid[key]]}" for key in old}
    # New levels come last, so that they start from the edited ones.
    for key, row in edits.book["merits"].each_once(keyed, old, called):
        query = None if key[0] == any_query else row["when"].value
        case = row["value"].value
        entry = edits.enter(row["similarity"], name, "merit", old.get(key), query=query, case=case)
        if entry.changed:
            when = editing.OTHERWISE if query is None else query
            with row["value"].blamed():
                local = editing.with_merit(local, case, entry.value, when)
    edits.local_measures[name] = local


def with_edited_factors(formula: Formula, edits: Edits) -> Formula:
    schema = formula.schema
    if not schema.contexts:
        return formula
    contexts = {str(levels.column): c for c, levels in enumerate(schema.contexts)}
    level_readers = list(map(_level_reader, schema.contexts))
    sheet = edits.book["contexts"]
    keyed = []
    for row in sheet.records(["context", "value", "attribute", "factor"]):
        if (text := row["context"].text) not in contexts:
            raise row["context"].fault(f"{text!r} is no context{near_names(text, contexts)}")
        c = contexts[text]
        keyed.append(((c, level_readers[c](row["value"]), edits.name_in(row["attribute"])), row))
    old = {
        (c, level, schema.names[a]): factor
        for c, table in enumerate(formula.structure.factors)
        for (level, a), factor in np.ndenumerate(table)
    }
    labels = [levels.labels for levels in schema.contexts]
    called = {(c, level, name): f"{name}, {labels[c][level]}" for c, level, name in old}
    for key, row in sheet.each_once(keyed, old, called):
        c, _, name = key
        column = schema.contexts[c].column
        entry = edits.enter(row["factor"], name, "factor", old.get(key), context=column)
        if entry.changed:
            with row["value"].blamed():
                formula = editing.with_factor(
                    formula, [schema.position(name)], column, row["value"].value, entry.value
                )
    return formula


def _level_reader(levels: Levels) -> Callable[[Cell], int | str]:
    """A function that gives the number of the level that a cell names, or else the cell's text."""
    level_of = cache(partial(editing.level_of, levels))

    def read(cell: Cell) -> int | str:
        with cell.blamed():
            level = level_of(cell.value)
        return cell.text if level is None else level

    return read

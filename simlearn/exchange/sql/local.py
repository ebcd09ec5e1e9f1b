"""Local similarities, by their form: a curve, a table, a tree or a merit."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from simlearn.cases.kinds import Attribute, Column, Curve, Levels, Merit, Symbol, Taxonomy
from simlearn.cases.kinds.symbol import Symbolic
from simlearn.cases.kinds.vocabulary import folded
from simlearn.exchange.sql.arithmetic import interpolated
from simlearn.exchange.sql.dialects import Sql, choice, first_of
from simlearn.exchange.sql.positions import POSITIONS, position
from simlearn.exchange.sql.rows import Row, spelling

_MOST_SYMBOLS_IN_A_FULL_TABLE = 40


class Local(NamedTuple):
    """`similarity` is never NULL, but means nothing unless `asked` is true."""

    similarity: Sql
    asked: Sql | None


def has_sql(attribute: Attribute) -> bool:
    return attribute.kind in {*POSITIONS, "ordinal", "symbol", "taxonomy", "merit"}


def local_similarity(attribute: Attribute, genes: np.ndarray, query: Row, case: Row) -> Local:
    if isinstance(attribute, Merit):
        return Local(_merit(attribute, genes, query, case), asked=None)
    if isinstance(attribute, Symbolic):
        known = _of_symbols(attribute, genes, query, case)
    elif order := getattr(attribute, "order", ()):
        known = _of_steps(attribute, order, genes, query, case)
    else:
        assert isinstance(attribute, Curve)
        pair = position(attribute, query, case)
        points = attribute.points
        core = genes[: len(points)].tolist()
        curve = interpolated(case.dialect, pair.value, points, core, pair.offered, genes[-1])
        return Local(curve, pair.asked)
    return _or_unseen(known, attribute.column, genes, query, case)


def at_levels(
    levels: Levels,
    row: Row,
    values: np.ndarray,
    unseen: float,
    missing: float,
    *,
    exact: bool = False,
) -> Sql:
    """One of `values` by the row's level, or a blend of two."""
    dialect = row.dialect
    if levels.blends:
        value = row.days(levels.column) if levels.scale == "date" else row.number(levels.column)
        known = dialect.is_number(value)
        return interpolated(
            dialect, value, levels.points, values.tolist(), known, missing, exact=exact
        )
    known = dialect.item(row.code(levels.column, levels.symbols), values.tolist())
    return f"coalesce({known}, {_without_level(levels, row, unseen, missing)})"


def _without_level(levels: Levels, row: Row, unseen: float, missing: float) -> Sql:
    number = row.dialect.number
    gaps = {} if missing == unseen else {f"NOT {row.has_symbol(levels.column)}": number(missing)}
    return first_of(gaps, number(unseen))


def _merit(merit: Merit, genes: np.ndarray, query: Row, case: Row) -> Sql:
    table = genes[merit.grid]
    unseen = genes[merit.n_core]
    missing = genes[-1]
    by = merit.by
    if by is None or not query.has(by.column):
        return at_levels(merit.of, case, table[-1], unseen, missing)
    if by.blends:
        selector = case.code(merit.column, merit.of.symbols)
        options = [at_levels(by, query, own[:-1], own[-1], own[-1]) for own in table.T]
        otherwise = _without_level(merit.of, case, unseen, missing)
    else:
        selector = query.code(by.column, by.symbols)
        *options, otherwise = (at_levels(merit.of, case, own, unseen, missing) for own in table)
    return choice(selector, {str(code): own for code, own in enumerate(options)}, otherwise)


def _or_unseen(known: Sql, column: str | int, genes: np.ndarray, query: Row, case: Row) -> Local:
    """`known` is NULL for a gap or an unseen symbol."""
    dialect = case.dialect
    unseen, missing = map(dialect.number, genes[-2:])
    equal = f"{spelling(dialect, query.text(column))} = {spelling(dialect, case.text(column))}"
    rest = {
        f"{query.cell(column)} IS NULL": "1",  # which only saves time
        f"NOT {case.has_symbol(column)}": missing,
        equal: "1",
    }
    return Local(f"coalesce({known}, {first_of(rest, unseen)})", query.has_symbol(column))


def _of_steps(
    attribute: Attribute, order: Sequence[str], genes: np.ndarray, query: Row, case: Row
) -> Sql:
    steps = np.arange(1.0 - len(order), len(order))
    asked = Column(np.maximum(-steps, 0))
    scores = attribute.place(asked, Column(np.maximum(steps, 0))).read(genes)
    difference = f"{case.code(attribute.column, order)} - {query.code(attribute.column, order)}"
    return case.dialect.item(f"({difference} + {len(order) - 1})", scores.tolist())


def _of_symbols(attribute: Symbolic, genes: np.ndarray, query: Row, case: Row) -> Sql:
    symbols = attribute.vocabulary.symbols
    n = len(symbols)
    if n > _MOST_SYMBOLS_IN_A_FULL_TABLE and isinstance(attribute, Taxonomy):
        return _in_a_tree(attribute, genes, query, case)
    if n > _MOST_SYMBOLS_IN_A_FULL_TABLE and isinstance(attribute, Symbol):
        return _in_listed_cells(attribute, genes, query, case)
    scores = genes[attribute.genes_of(*np.divmod(np.arange(n * n), max(n, 1)))]
    pair = (
        f"({query.code(attribute.column, symbols)} * {n} + {case.code(attribute.column, symbols)})"
    )
    return case.dialect.item(pair, scores.tolist())


def _in_listed_cells(table: Symbol, genes: np.ndarray, query: Row, case: Row) -> Sql:
    dialect = case.dialect
    other = genes[table.n_core - 1]
    kept = range(len(table.symbols)) if other != genes[table.n_core] else _special_symbols(table)
    if not kept:
        return "NULL"
    symbols = [table.symbols[code] for code in kept]
    new = {code: place for place, code in enumerate(kept)}
    n = len(symbols)
    scores = genes[1:].tolist()
    cells = {new[q] * n + new[c]: own for (q, c), own in zip(table.cells, scores, strict=False)}

    def score(pair: Sql) -> Sql:
        on_the_diagonal = f"mod({pair}, {n + 1}) = 0"
        rest = first_of({on_the_diagonal: "1", f"{pair} >= 0": dialect.number(other)})
        return f"coalesce({dialect.value_for(pair, cells)}, {rest})" if cells else rest

    asked = query.code(table.column, symbols)
    return dialect.reusing(f"({asked} * {n} + {case.code(table.column, symbols)})", score)


def _special_symbols(table: Symbol) -> Sequence[int]:
    """Where unseen symbols score as other pairs do, the rest of a long list can count as unseen."""
    in_cells = {code for cell in table.cells for code in cell}
    meanings = Counter(map(folded, table.symbols))
    return [
        code
        for code, symbol in enumerate(table.symbols)
        if code in in_cells or not symbol.isascii() or meanings[folded(symbol)] > 1
    ]


def _in_a_tree(taxonomy: Taxonomy, genes: np.ndarray, query: Row, case: Row) -> Sql:
    """Numbered depth first, the nodes under any one follow it in a run."""
    dialect = case.dialect
    nodes = []
    waiting = [taxonomy.nodes[0]]
    while waiting:
        nodes.append(waiting.pop())
        waiting += taxonomy.tree.get(nodes[-1], ())
    n = len(nodes)
    last = {node: place for place, node in enumerate(nodes)}
    for node in reversed(nodes):
        last[node] = max([last[node], *(last[child] for child in taxonomy.tree.get(node, ()))])

    def score(asked: Sql, offered: Sql) -> Sql:
        branches = {f"{asked} = {offered}": "1"}
        for first in reversed(range(n)):
            if (node := nodes[first]) in taxonomy.tree:
                shared = dialect.number(genes[taxonomy.vocabulary.codes[node] + 1])
                ancestor = {f"{first} IN ({asked}, {offered})": "1"}
                run = f"BETWEEN {first} AND {last[node]}"
                branches[f"{asked} {run} AND {offered} {run}"] = first_of(
                    ancestor if taxonomy.ancestors_match else {}, shared
                )
        return first_of(branches)

    return dialect.reusing(
        query.code(taxonomy.column, nodes),
        lambda asked: dialect.reusing(
            case.code(taxonomy.column, nodes), lambda offered: score(asked, offered)
        ),
    )

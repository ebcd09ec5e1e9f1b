"""myCBR's symbolic functions as tables and taxonomies."""

from xml.etree.ElementTree import Element

import numpy as np

from simlearn.cases.kinds import Symbol, Taxonomy
from simlearn.tables.reading.mycbr.archive import declared_symbols, flag, similarity, text

Symbolic = Symbol | Taxonomy
Cells = dict[tuple[str, str], float]
_ANCESTORS_MATCH = {"INNER_NODES_ANY": True, "NO_INNERNODES": False}


def read_symbolic(attribute: Element, function: Element) -> tuple[Symbolic, np.ndarray]:
    """The attribute, and the similarities of its declared symbols."""
    name = text(attribute, "name")
    symbols = declared_symbols(attribute)
    kind = text(function, "type")
    if kind == "Taxonomy":
        return _taxonomy(name, symbols, function)
    if kind == "OrderedSymbol" and len(symbols) > 1 and function.find(".//qsym") is None:
        raise ValueError("its OrderedSymbol function comes without the expanded table")
    if kind not in ("Symbol", "OrderedSymbol"):
        raise ValueError(f"its function is of type {kind}")
    return table(name, symbols, written_cells(function))


def written_cells(function: Element) -> Cells:
    """The similarities by (query, case). In a symmetric table the last write wins."""
    cells = {}
    symmetric = flag(function, "symm")
    for row in function.iter("qsym"):
        for cell in row.iterfind("csym"):
            query = text(row, "name")
            case = text(cell, "name")
            cells[query, case] = similarity(cell, "sim")
            if symmetric:
                cells[case, query] = cells[query, case]
    return cells


def table(name: str, symbols: list[str], cells: Cells) -> tuple[Symbolic, np.ndarray]:
    """A table in which an omitted cell is 0, and an omitted diagonal 1."""
    code = {symbol: number for number, symbol in enumerate(symbols)}
    stated = {
        (code[query], code[case]): value
        for (query, case), value in cells.items()
        if query in code and case in code and value != (query == case)
    }
    symbol = Symbol(name=name, symbols=tuple(symbols), cells=tuple(sorted(stated)))
    core = symbol.default_core()
    core[1 : 1 + len(stated)] = [stated[cell] for cell in symbol.cells]
    return symbol, core


def _taxonomy(name: str, symbols: list[str], function: Element) -> tuple[Symbolic, np.ndarray]:
    for_query = text(function, "qconfig")
    for_case = text(function, "cconfig")
    if for_query != for_case or for_query not in _ANCESTORS_MATCH:
        raise ValueError(f"its taxonomy takes inner nodes as {for_query} and {for_case}")
    top = text(function, "top")
    values = {top: similarity(function, "sim")}
    tree: dict[str, list[str]] = {top: []}
    for node in function.iterfind("node"):
        values[text(node, "name")] = similarity(node, "sim")
        tree.setdefault(text(node, "parent"), []).append(text(node, "name"))
    tree[top] += [symbol for symbol in symbols if symbol not in values]
    if strays := [parent for parent in tree if parent not in values]:
        raise ValueError(f"its taxonomy names the parent {strays[0]!r}, which is not a node")
    branches = {node: tuple(below) for node, below in tree.items()}
    taxonomy = Taxonomy(name=name, tree=branches, ancestors_match=_ANCESTORS_MATCH[for_query])
    return taxonomy, np.array([1.0, *(values[node] for node in taxonomy.nodes[: len(tree)])])

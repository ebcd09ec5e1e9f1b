"""Reading the sheets that hold one attribute's table or tree."""

from collections.abc import Hashable

from simlearn.cases.kinds import Symbol, Taxonomy
from simlearn.cases.kinds.vocabulary import Vocabulary
from simlearn.exchange.workbook import writing
from simlearn.exchange.workbook.edits import Edits
from simlearn.exchange.workbook.sheets import Cell, Sheet
from simlearn.structure import editing
from simlearn.structure.editing import Local


def read_tables(edits: Edits) -> None:
    for name, title in writing.table_titles(edits.written).items():
        local = edits.local_measures[name]
        attribute, _ = table = editing.table_in(local)
        read = _read_matrix if writing.has_matrix(attribute) else _read_pairs
        if isinstance(attribute, Taxonomy):
            read = _read_tree
        edited = read(edits, name, table, edits.book[title])
        edits.local_measures[name] = editing.with_table(local, edited)


def _read_matrix(edits: Edits, name: Hashable, local: Local, sheet: Sheet) -> Local:
    attribute, _ = written = editing.table_in(edits.written.part(name))
    symbols, old = editing.table_of(written)
    vocabulary = Vocabulary(attribute.name, symbols)
    own_cells = set(attribute.cells) if isinstance(attribute, Symbol) else set()
    queries, cases = (
        sheet.each_once([(_symbol(vocabulary, cell), cell) for cell in labels], symbols)
        for labels in sheet.matrix(writing.CORNER)
    )
    changed = {}
    for query, left in queries:
        for case, above in cases:
            cell = sheet.cell(left.row, above.column)
            pair = vocabulary.codes[query], vocabulary.codes[case]
            if query == case and pair not in own_cells:
                cell.check_is_one()
                continue
            entry = edits.enter(cell, name, "comparison", old[pair], query=query, case=case)
            if entry.changed:
                changed[query, case] = entry.value
            elif attribute.form == "curve":
                edits.entries.pop()  # its point says the same
    return editing.with_cells(local, changed) if changed else local


def _read_pairs(edits: Edits, name: Hashable, local: Local, sheet: Sheet) -> Local:
    """A large table. A pair whose row is gone scores as any other pair does."""
    table, genes = local
    assert isinstance(table, Symbol)
    genes = genes.copy()
    pairs = ((table.symbols[query], table.symbols[case]) for query, case in table.cells)
    old = dict(zip(pairs, genes[1:].tolist(), strict=False))
    others = table.n_core - 1
    found = {}
    for row in sheet.records(["query", "case", "similarity"]):
        cell = row["similarity"]
        pair = row["query"].text, row["case"].text
        if pair == writing.EQUAL_PAIRS:
            cell.check_is_one()
            continue
        if pair == writing.OTHER_PAIRS and table.has_other_pairs:
            genes[others] = edits.enter(cell, name, "other pairs", genes[others]).value
            continue
        query = _symbol(table.vocabulary, row["query"])
        case = _symbol(table.vocabulary, row["case"])
        if (query, case) in found:
            raise row["query"].fault("this pair stands twice")
        before = old.get((query, case))
        if query == case and before is None:
            cell.check_is_one()
            continue
        entry = edits.enter(cell, name, "comparison", before, query=query, case=case)
        found[query, case] = entry.value
    for query, case in old.keys() - found.keys():
        of_others = genes[others] if table.has_other_pairs else 0.0
        found[query, case] = 1.0 if query == case else of_others
    changed = {pair: value for pair, value in found.items() if value != old.get(pair)}
    return editing.with_cells((table, genes), changed) if changed else (table, genes)


def _read_tree(edits: Edits, name: Hashable, local: Local, sheet: Sheet) -> Local:
    tree, genes = local
    assert isinstance(tree, Taxonomy)
    written = writing.nodes(tree, genes).set_index("node")
    rows = sheet.records(["node", "parent", "similarity"])
    named = [(_symbol(tree.vocabulary, row["node"]), row) for row in rows]
    for node, row in sheet.each_once(named, tree.nodes):
        row["parent"].check_unchanged(written.at[node, "parent"], "parent")
        cell = row["similarity"]
        if node in tree.tree:
            old = written.at[node, "similarity"]
            entry = edits.enter(cell, name, "comparison", old, node=node)
            local = editing.with_node(local, node, entry.value)
        elif not cell.is_blank:
            raise cell.fault(f"{node!r} is a leaf, and only branches have a similarity")
    return local


def _symbol(vocabulary: Vocabulary, cell: Cell) -> str:
    with cell.blamed():
        return vocabulary.symbols[vocabulary.known(cell.text)]

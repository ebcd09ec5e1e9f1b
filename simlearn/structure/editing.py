"""Changed copies of a formula. Each changes what it names, and leaves every other score alone."""

import math
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from numbers import Real
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from pydantic import BaseModel

from simlearn.base.limits import check_limit
from simlearn.base.wording import listing, near_names
from simlearn.cases.kinds import Attribute, Column, Curve, Levels, Merit, Partners, Symbol
from simlearn.cases.kinds.vocabulary import symbol_text
from simlearn.cases.schema import Schema
from simlearn.structure.formula import Formula
from simlearn.structure.structure import LARGEST_FACTOR, as_factors

Local = tuple[Attribute, np.ndarray]  # an attribute, and the genes of its local measure
Model = TypeVar("Model", bound=BaseModel)
OTHERWISE = object()  # the queries that give none of a merit's levels
_ROUNDING = 1e-9
_SECOND = 1 / 86400  # of a day
_SLIP = 0.85  # how alike two symbols are when one is the other mistyped
_METHODS = {"curve": "with_point", "table": "with_cell", "tree": "with_node", "merit": "with_merit"}


def checked(value: object, what: str = "a similarity", most: float = 1) -> float:
    """A number from 0 to `most`."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= most:
        raise ValueError(f"{what} must be a number from 0 to {most:,}, not {value!r}")
    return float(value)


def checked_threshold(threshold: float) -> float:
    if checked(threshold, "the threshold") == 0:
        raise ValueError("the threshold must be above 0, or every pair would match")
    return float(threshold)


def with_threshold(formula: Formula, threshold: float) -> Formula:
    if formula.calibration is None:
        raise ValueError("this measure has no threshold, as it has not learned from matches")
    changed = formula.calibration.model_copy(update={"threshold": checked_threshold(threshold)})
    return Formula(formula.schema, formula.genes, formula.structure, changed)


def with_locals(formula: Formula, changed: Mapping[Any, Local]) -> Formula:
    """With other local measures for the attributes of these names."""
    schema = formula.schema
    every = [changed.get(name) or formula.part(name) for name in schema.names]
    genes = np.concatenate([formula.genes[: len(schema)], *(genes for _, genes in every)])
    attributes = [attribute for attribute, _ in every]
    changed_schema = _like(schema, attributes, schema.contexts)
    return Formula(changed_schema, genes, formula.structure, formula.calibration)


def with_weights(formula: Formula, shares: Mapping[Any, float]) -> Formula:
    """The named columns or attributes get these shares, and the others the rest, in proportion."""
    schema = formula.schema
    genes = formula.genes.copy()
    weights = genes[: len(schema)]
    is_open = np.ones(len(schema), dtype=bool)

    def hand_out(total: float, among: np.ndarray, what: str) -> None:
        total -= weights[among & ~is_open].sum()
        takers = among & is_open
        if total < -_ROUNDING or (total > _ROUNDING and not takers.any()):
            raise ValueError(f"the shares given within {what} are off by {-total:+.3g}")
        before = weights[takers] if weights[takers].any() else np.ones(takers.sum())
        weights[takers] = max(total, 0) * before / (before.sum() or 1)
        is_open[takers] = False

    # Single attributes come first, so that they keep their shares within a column that is named.
    for name in sorted(shares, key=schema.columns.__contains__):
        among = np.isin(np.arange(len(schema)), schema.positions(name))
        hand_out(checked(shares[name], f"the weight of {name!r}"), among, repr(name))
    hand_out(1, np.ones(len(schema), dtype=bool), "the total weight of 1")
    return Formula(schema, genes, formula.structure, formula.calibration)


def with_point(
    local: Local, similarity: float, difference: float | None, ratio: float | None
) -> Local:
    """The curve through this point, with straight lines to the points beside it."""
    curve, genes = local
    if not isinstance(curve, Curve):
        raise _wrong_form(curve)
    by_ratio = curve.ruler.scale == "ratio"
    shown, other = (ratio, difference) if by_ratio else (difference, ratio)
    if shown is None or other is not None:
        wanted = "ratio=case / query" if by_ratio else f"difference={curve.axis}"
        raise ValueError(f"{curve.name!r} is judged by {curve.ruler.compares}: give {wanted}")
    points = dict(zip(curve.points, genes.tolist(), strict=False))
    position = position_on(curve, shown)
    points[position] = checked_at(position, similarity)
    return with_curve(local, points)


def position_on(curve: Curve, shown: object) -> float:
    """A position in the units of the curve's axis, as the curve holds it."""
    if isinstance(shown, bool) or not isinstance(shown, Real) or not math.isfinite(shown):
        raise ValueError(f"a position must be a number, not {shown!r}")
    position = float(shown)
    distances = np.abs(curve.shown(curve.points) - position)
    if distances.min() <= 1e-14 * abs(position):  # a spreadsheet keeps 15 digits
        return curve.points[distances.argmin()]
    if curve.ruler.scale == "ratio":
        if position <= 0:
            raise ValueError(f"a ratio must be above 0, not {shown!r}")
        return math.log(position)
    least = curve.points[0] if curve.bounded or curve.points[0] == 0 else -math.inf
    most = curve.points[-1] if curve.bounded else math.inf
    if not least <= position <= most:
        raise ValueError(f"{curve.name!r} differs by {least:g} to {most:g}, never by {shown!r}")
    return position


def checked_at(position: float, similarity: float) -> float:
    if checked(similarity) != 1 and position == 0:
        raise ValueError("equal values always score 1")
    return float(similarity)


def with_curve(local: Local, points: Mapping[float, float]) -> Local:
    """The curve through just these similarities, by position."""
    curve, genes = local
    positions = tuple(sorted(points))
    check_limit("sampling points in one curve", len(positions))
    core = [points[position] for position in positions]
    return _changed(curve, points=positions), np.array([*core, *genes[curve.n_core :]])


def table_in(local: Local) -> Local:
    """The local measure itself or, for a set by best partner, that of its items."""
    attribute, _ = local
    if isinstance(attribute, Partners):
        return attribute.items, np.array(attribute.scores)
    return local


def with_table(local: Local, table: Local) -> Local:
    """With this in place of `table_in(local)`."""
    attribute, genes = local
    if not isinstance(attribute, Partners):
        return table
    items, scores = table
    return _changed(attribute, items=items, scores=tuple(scores.tolist()), stated=()), genes


def table_of(local: Local) -> tuple[tuple[str, ...], np.ndarray]:
    """The symbols of a table, a tree or an order, and each one's similarity to each."""
    attribute, genes = local
    symbols = symbols_of(attribute)
    check_limit("cells in a table made from an order or a tree", len(symbols) ** 2)
    every = Column(np.arange(len(symbols), dtype=float))
    return symbols, attribute.place_all(every, every).read(genes)


def symbols_of(attribute: Attribute) -> tuple[str, ...]:
    """The symbols that it compares, if it has a list of them."""
    return tuple(attribute.vocabulary.symbols) if hasattr(attribute, "vocabulary") else ()


def with_cells(local: Local, changed: Mapping[tuple[Any, Any], float]) -> Local:
    """With these similarities, by (query, case). An order or a tree becomes a table for that."""
    attribute, genes = local
    if isinstance(attribute, Partners):
        return with_table(local, with_cells(table_in(local), changed))
    if not symbols_of(attribute):
        raise _wrong_form(attribute)
    if isinstance(attribute, Symbol):
        table = attribute
        cells = dict(zip(table.cells, genes[1:].tolist(), strict=False))
    else:
        symbols, matrix = table_of(local)
        table = Symbol(name=attribute.name, reads=attribute.reads, symbols=symbols)
        cells = {cell: value for cell, value in np.ndenumerate(matrix) if cell[0] != cell[1]}
    for (query, case), similarity in changed.items():
        cell = table.vocabulary.known(query), table.vocabulary.known(case)
        if cell[0] != cell[1] or cell in cells:
            cells[cell] = checked(similarity)
        else:
            checked_at(0, similarity)
    table = _changed(table, cells=tuple(sorted(cells)))
    others = [genes[attribute.n_core - 1]] if table.has_other_pairs else []
    return table, np.array([1, *map(cells.get, table.cells), *others, *genes[attribute.n_core :]])


def with_node(local: Local, node: Any, similarity: float) -> Local:
    tree, genes = table_in(local)
    if tree.form != "tree":
        raise _wrong_form(tree)
    return with_table(local, (tree, _with_gene(genes, tree.gene(node, None), similarity)))


def with_fallback(local: Local, fallback: str, similarity: float) -> Local:
    attribute, genes = local
    if fallback not in attribute.fallbacks:
        raise ValueError(f"{attribute.name!r} has no similarity for {fallback} values")
    gene = attribute.n_core + attribute.fallbacks.index(fallback)
    return attribute, _with_gene(genes, gene, similarity)


def merit_of(formula: Formula, name: Hashable) -> Local:
    """The merit of this name, or the only one of this column."""
    formula.schema.position(name)
    merits = [a for a in formula.schema.attributes if a.form == "merit"]
    found = [merit.name for merit in merits if name in (merit.name, merit.column)]
    if not found:
        raise ValueError(f"{name!r} has no merit; knowledge can state one")
    if len(found) > 1:
        raise ValueError(f"{name!r} has several merits: name one of {listing(found)}")
    return formula.part(found[0])


def with_merit(local: Local, value: Any, similarity: float, when: Any) -> Local:
    """With this similarity for a case's `value`, for queries of the level `when` or for all."""
    merit, genes = local
    assert isinstance(merit, Merit)
    fallbacks = genes[merit.n_core :]
    of, columns, column = _with_level(merit.of, genes[merit.grid].T, value, fallbacks[0])
    table = columns.T.copy()
    by = merit.by
    row: int | slice = slice(None)
    if when is OTHERWISE:
        row = -1
    elif when is not None:
        if by is None:
            raise ValueError(f"{merit.name!r} is the same for every query, so it takes no `when`")
        by, rows, row = _with_level(by, table[:-1], when, table[-1])
        table = np.vstack([rows, table[-1]])
    table[row, column] = checked(similarity)
    changed = _changed(merit, of=of, by=by)
    core = np.ones(changed.n_core)
    core[changed.grid] = table
    return changed, np.append(core, fallbacks)


def with_factor(
    formula: Formula, attributes: list[int], context: Hashable, level: Any, factor: float
) -> Formula:
    """With this factor on these weights, for queries whose column `context` is `level`."""
    schema = formula.schema
    contexts = list(schema.contexts)
    tables = [np.array(table) for table in formula.structure.factors]
    columns = [levels.column for levels in contexts]
    if context not in columns:
        if not isinstance(level, str | bool) or not isinstance(context, str | int):
            raise ValueError(
                f"{context!r} is no context of this measure{near_names(context, columns)}; only "
                "one of symbols can be added here, and knowledge can state others"
            )
        columns.append(context)
        contexts.append(Levels(column=context, scale="symbol", symbols=(symbol_text(level),)))
        tables.append(np.ones((1, len(schema))))
    c = columns.index(context)
    contexts[c], tables[c], row = _with_level(contexts[c], tables[c], level, 1.0)
    tables[c][row, attributes] = checked(factor, "a factor", LARGEST_FACTOR)
    structure = replace(formula.structure, factors=tuple(map(as_factors, tables)))
    changed_schema = _like(schema, schema.attributes, contexts)
    return Formula(changed_schema, formula.genes, structure, formula.calibration)


def level_of(levels: Levels, value: Any) -> int | None:
    """The number of the level that is just this value, if there is one."""
    place = levels.encode(_series(value)).values[0]
    if np.isnan(place):
        raise ValueError(f"{value!r} is not a value of {levels.column!r}")
    nearest = round(place)
    if not levels.blends:
        return nearest if nearest < len(levels) else None
    point = levels.numbers(_series(value))[0]
    slack = _SECOND if levels.scale == "date" else 1e-14 * abs(point)
    return nearest if abs(point - levels.points[nearest]) <= slack else None


def _series(value: Any) -> pd.Series:
    return pd.Series([value], dtype=object).infer_objects()


def _with_level(
    levels: Levels, rows: np.ndarray, value: Any, unlisted: np.ndarray | float
) -> tuple[Levels, np.ndarray, int]:
    """Levels that include `value`, their rows, and its row, which is what it scored before."""
    if (row := level_of(levels, value)) is not None:
        return levels, rows, row
    if not levels.blends:
        # Codes that differ in one digit are no slips.
        words = (symbol for symbol in levels.symbols if not any(map(str.isdigit, symbol)))
        if hint := near_names(value, words, _SLIP):
            raise ValueError(f"{value!r} is not a value of {levels.column!r}{hint}")
        longer = _changed(levels, symbols=(*levels.symbols, symbol_text(value)))
        return longer, np.insert(rows, len(levels), unlisted, axis=0), len(levels)
    point = float(levels.numbers(_series(value))[0])
    row = int(np.searchsorted(levels.points, point))
    before = [np.interp(point, levels.points, column) for column in rows.T]
    longer = _changed(levels, points=tuple(sorted([*levels.points, point])))
    return longer, np.insert(rows, row, before, axis=0), row


def _like(schema: Schema, attributes: Iterable[Attribute], contexts: Iterable[Levels]) -> Schema:
    return Schema(
        attributes, contexts, schema.unused, schema.ignored, schema.must_haves, schema.all_units
    )


def _with_gene(genes: np.ndarray, gene: int, similarity: float) -> np.ndarray:
    genes = genes.copy()
    genes[gene] = checked(similarity)
    return genes


def _changed(model: Model, **fields: Any) -> Model:
    # A plain copy would keep what the model has cached.
    kept = {name: getattr(model, name) for name in type(model).model_fields}
    return type(model)(**kept | fields)


def _wrong_form(attribute: Attribute) -> ValueError:
    form = attribute.form
    return ValueError(f"{attribute.name!r} is a {form}, which {_METHODS[form]} changes")

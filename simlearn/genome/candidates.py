"""Attributes and contexts beyond one comparison for each column: stated ones, and ones to try."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from simlearn.base.wording import near_names
from simlearn.cases.alternatives import encode_context
from simlearn.cases.kinds import Attribute, Levels, Merit, Number
from simlearn.cases.kinds.levels import Scale
from simlearn.cases.query_values import plain_values
from simlearn.cases.schema import Schema, kind_of
from simlearn.genome.material import Judged, Material
from simlearn.genome.rules import Rules
from simlearn_filters.expert import naming
from simlearn_filters.knowledge import ContextKnowledge, MeritKnowledge

_SCALES: dict[str, Scale] = {
    "number": "number",
    "cyclic": "number",
    "date": "date",
    "ordinal": "ordinal",
    "symbol": "symbol",
    "taxonomy": "symbol",
}
# The most levels: (of numbers, of symbols).
_OF_A_MERIT, _OF_A_SELECTED_MERIT, _OF_A_CONTEXT = (13, 200), (7, 40), (7, 12)
_TAIL = 0.04
_ROWS_FOR_A_SYMBOL = 2  # with fewer, symbols name rows
_LEAST_SPREAD = 1.5  # of the usual values, as a factor; below it ratios are differences
_MOST_SELECTORS, _MOST_SELECTED_MERITS, _MOST_SCREENED_PAIRS = 32, 16, 20_000


class Context(NamedTuple):
    """A column of the query that shifts weights, with a factor for each level and attribute."""

    levels: Levels
    centre: np.ndarray  # (levels, attributes): the factors that are stated or expected
    free: np.ndarray  # (attributes,) whose factors are learned

    def only(self, attributes: Sequence[int]) -> "Context":
        return Context(self.levels, self.centre[:, attributes], self.free[list(attributes)])


def ratio_of(attribute: Attribute, material: Material) -> Number | None:
    """The same number compared by ratio, if that is possible and another comparison."""
    if not isinstance(attribute, Number) or attribute.scale == "log" or attribute.origin:
        return None
    a = material.schema.position(attribute.name)
    values = np.concatenate([material.offered[a].values, material.asked[a].values])
    values = values[~np.isnan(values)]
    if len(np.unique(values)) < 3 or values.min() < 0:
        return None
    least = float(values[values > 0].min())
    shift = 0.0 if values.min() > 0 else least
    low, high = np.quantile(values + shift, [0.01, 0.99])
    if high < _LEAST_SPREAD * low:
        return None
    return Number.from_column(
        f"{attribute.name} (ratio)",
        material.cases[attribute.column],
        reads=attribute.column,
        scale="log",
        shift=shift,
        linear_below=least / 2,
    )


def levels_of(
    material: Material, table: pd.DataFrame, column: Hashable, most: tuple[int, int]
) -> Levels | None:
    """The levels of one column of the cases or queries; None if it has none that tell anything."""
    values = plain_values(table[column])
    known = material.query_knowledge.get(str(column))
    if column in material.schema.names:
        attribute = material.schema.attributes[material.schema.position(column)]
        kind, order = attribute.kind, getattr(attribute, "order", ())
    elif column in material.cases.columns:
        return None  # it is ignored
    else:
        kind = (known and known.stated_kind) or kind_of(values)
        order = tuple(map(str, known.order or ())) if known else ()
        if kind == "ordinal" and not order and isinstance(values.dtype, pd.CategoricalDtype):
            order = tuple(map(str, values.cat.categories))
    if kind not in _SCALES:
        return None
    scale = "ordinal" if order else "symbol" if kind == "ordinal" else _SCALES[kind]
    if most is _OF_A_CONTEXT and scale in ("number", "date"):
        usual = _without_tails(values, scale)
        return Levels.of(usual, scale, most[0]) or Levels.of(values, scale, most[0])
    return Levels.of(values, scale, most[scale in ("symbol", "ordinal")], order)


def _without_tails(values: pd.Series, scale: Scale) -> pd.Series:
    """A level far out in a tail would need a wild factor to shift the queries before it."""
    numbers = pd.Series(Levels(column=0, scale=scale, points=(0,)).numbers(values))
    low, high = numbers.quantile([_TAIL, 1 - _TAIL], interpolation="nearest")
    return values[numbers.between(low, high).to_numpy()]


def _names_rows(values: pd.Series, levels: Levels) -> bool:
    many = max(12, values.count() / _ROWS_FOR_A_SYMBOL)
    return levels.scale == "symbol" and values.nunique() >= many


def merits_to_try(material: Material, rules: Rules) -> list[Merit]:
    merits = []
    for column in filter(rules.may_have_merit, material.schema.names):
        if column in material.cases.columns:
            levels = levels_of(material, material.cases, column, _OF_A_MERIT)
            if levels and not _names_rows(material.cases[column], levels):
                merits.append(Merit.over(levels))
    return merits


def context_levels(material: Material, rules: Rules, judged: Judged) -> list[Levels]:
    """The columns that vary among the judged queries, with the queries' own columns first."""
    asking = material.queries.iloc[np.unique(judged.query_rows)]
    columns = sorted(filter(rules.may_be_context, asking.columns), key=material.cases.__contains__)
    found = []
    for column in columns:
        try:
            levels = levels_of(material, asking, column, _OF_A_CONTEXT)
        except ValueError:  # a column that nobody asked to use may hold anything
            continue
        if levels and not _names_rows(asking[column], levels):
            found.append(levels)
    return found


def selected_merits_to_try(
    material: Material, merits: list[Merit], contexts: list[Levels], judged: Judged
) -> list[Merit]:
    """The pairs of a query's and a case's column whose values together best predict the gains."""
    step = 1 + len(judged.gains) // _MOST_SCREENED_PAIRS
    query_rows, case_rows, gains = (part[::step] for part in judged[:3])
    selectors = [
        (by, contrasts(by, encode_context(by, material.queries).values[query_rows]))
        for by in contexts[:_MOST_SELECTORS]
    ]
    scored = []
    for merit in merits if selectors else ():
        of = levels_of(material, material.cases, merit.column, _OF_A_SELECTED_MERIT) or merit.of
        liked = gains[:, None] * contrasts(
            of, of.encode(material.cases[of.column]).values[case_rows]
        )
        for by, asking in selectors:
            if by.column != of.column and not (by.blends and of.blends):
                squares = (asking.T @ liked) ** 2 / ((asking**2).T @ liked**2 + 1e-12)
                is_own = by.column not in material.cases.columns
                scored.append((excess(squares) + 2 * is_own, Merit.over(of, by)))
    scored.sort(key=lambda pair: -pair[0])
    return [merit for _, merit in scored[:_MOST_SELECTED_MERITS]]


def contrasts(levels: Levels, places: np.ndarray) -> np.ndarray:
    """`(rows, contrasts)`, centred: one for each symbol, or a slope and a bend along numbers."""
    known = places < len(levels)
    if not known.any():
        return np.zeros((len(places), 1))
    if levels.scale == "symbol":
        table = (places[:, None] == np.arange(len(levels))).astype(float)
    else:
        along = np.nan_to_num(places - places[known].mean())
        table = np.column_stack([along, along**2][: len(levels) - 1])
    return known[:, None] * (table - table[known].mean(axis=0))


def excess(squares: np.ndarray) -> float:
    """By how many standard deviations squared scores exceed chance, together or the largest."""
    together = (squares.sum() - squares.size) / np.sqrt(2 * squares.size)
    return float(max(together, np.sqrt(squares.max()) - np.sqrt(2 * np.log(2 * squares.size))))


def stated_merit(material: Material, known: MeritKnowledge, source: str) -> Merit:
    with naming(source):
        most = _OF_A_SELECTED_MERIT if known.by else _OF_A_MERIT
        cases = [entry.case for entry in known.estimates]
        of = _stated_levels(material, material.cases, known.of, most, cases)
        if known.shape and of.scale == "symbol":
            raise ValueError(f"{known.of!r} has no less and more; give it an `order`")
        if known.by is None:
            return Merit.over(of)
        queries = [entry.query for entry in known.estimates if entry.query is not None]
        by = _stated_levels(material, material.queries, known.by, _OF_A_CONTEXT, queries)
        if by.blends and of.blends:
            raise ValueError("of and by cannot both be numbers or dates; state a context instead")
        return Merit.over(of, by)


def stated_context(
    material: Material, known: ContextKnowledge, schema: Schema, source: str
) -> Context:
    with naming(source):
        values = [value for factors in known.factors.values() for value in factors]
        levels = _stated_levels(material, material.queries, known.column, _OF_A_CONTEXT, values)
        centre = np.ones((len(levels), len(schema)))
        for name, factors in known.factors.items():
            stated = {levels.nearest(value): factor for value, factor in factors.items()}
            places = sorted(stated)
            column = np.ones(len(levels))
            column[places] = [stated[place] for place in places]
            if levels.blends:  # straight between the stated points, and flat past them
                points = np.array(levels.points)
                column = np.interp(points, points[places], column[places])
            centre[:, attributes_named(schema, name)] = column[:, None]
        free = np.full(len(schema), not known.factors and known.attributes is None)
        for name in known.attributes or ():
            free[attributes_named(schema, name)] = True
        return Context(levels, centre, free)


def attributes_named(schema: Schema, name: str) -> list[int]:
    """A merit, by its name; or the comparisons of a column, or else its merits."""
    named = [
        a for a, own in enumerate(schema.attributes) if name in (str(own.name), str(own.column))
    ]
    if not named:
        raise ValueError(f"unknown attribute {name!r}{near_names(name, schema.names)}")
    return [a for a in named if schema.attributes[a].form != "merit"] or named


def _stated_levels(
    material: Material, table: pd.DataFrame, name: str, most: tuple[int, int], values: list[Any]
) -> Levels:
    columns = {str(column): column for column in table.columns}
    if name not in columns:
        if table is material.queries and values:  # the statement is all that is known of it
            table, columns = pd.DataFrame({name: _typed([*values, None])}), {name: name}
        else:
            owner = "cases" if table is material.cases is not material.queries else "queries"
            raise ValueError(f"the {owner} have no column {name!r}{near_names(name, columns)}")
    levels = levels_of(material, table, columns[name], most)
    if levels is None:
        raise ValueError(f"{name!r} must hold numbers, dates or symbols that vary")
    if not levels.blends:
        held = Levels.of(table[columns[name]], "symbol", len(table))
        for value in values if held and levels.scale == "symbol" else ():
            held.nearest(value)  # type: ignore[union-attr]
    return levels.including(values) if values else levels


def _typed(values: list[Any]) -> pd.Series:
    """The keys of a TOML table are text, even if they are numbers."""
    texts = pd.Series(values, dtype=object)
    numbers = pd.to_numeric(texts, errors="coerce")
    return numbers if numbers.count() == texts.count() else texts

"""What a picture shows of a measure's structure: its groups, and its weights in each context."""

from typing import NamedTuple

import numpy as np

from simlearn.structure.description import Description, deciding_groups, describe
from simlearn.structure.formula import Formula
from simlearn.structure.phrases import brief, query_level_texts, title_of

_MOST_SHIFTED = 8
_MOST_LEVELS = 8
_BETWEEN = {
    "sum": "Groups add up",
    "euclidean": "Groups add up, as squares",
    "weakest": "The weakest group counts",
    "product": "Groups multiply",
}


class GroupView(NamedTuple):
    """`members` are the names and the weights of its attributes, heaviest first."""

    title: str
    members: list[tuple[str, float]]


class ContextView(NamedTuple):
    """`shares[row, level]` is the weight of the column `rows[row]` for a query of that level."""

    column: str
    rows: list[str]
    levels: list[str]
    shares: np.ndarray
    note: str


class Overview(NamedTuple):
    description: Description
    between: str
    groups: list[GroupView]
    contexts: list[ContextView]


def overview(formula: Formula) -> Overview:
    groups = []
    for number, group in enumerate(deciding_groups(formula), 1):
        rule = "the best one counts" if group.combine == "best" else "these add up"
        title = f"Group {number}: {rule}" if len(group.attributes) > 1 else f"Group {number}"
        members = [
            (title_of(formula.schema.attributes[a]), formula.genes[a]) for a in group.attributes
        ]
        groups.append(GroupView(title, members))
    contexts = [_context(formula, c) for c in range(len(formula.schema.contexts))]
    return Overview(describe(formula), _BETWEEN[formula.structure.combine], groups, contexts)


def drawing_order(formula: Formula, most_columns: int | None = None) -> list[int]:
    """The attributes of the heaviest columns, with those of one column side by side."""
    heaviest = formula.weights.sort_values(ascending=False, kind="stable").index[:most_columns]
    rank = {column: place for place, column in enumerate(heaviest)}
    attributes = formula.schema.attributes
    shown = (a for a, attribute in enumerate(attributes) if attribute.column in rank)
    return sorted(shown, key=lambda a: (rank[attributes[a].column], -formula.genes[a]))


def _context(formula: Formula, context: int) -> ContextView:
    schema = formula.schema
    levels = schema.contexts[context]
    factors = np.vstack([formula.structure.factors[context], np.ones(len(schema))])
    weights = schema.by_column(factors * formula.genes[: len(schema)])
    totals = weights.sum(axis=1, keepdims=True)
    shares = weights / np.where(totals > 0, totals, 1)
    unusual = np.abs(shares[:-1] - shares[-1]).sum(axis=1)
    kept = [*np.sort(np.argsort(-unusual, kind="stable")[: _MOST_LEVELS - 1]), len(levels)]
    rows = np.argsort(-np.ptp(shares, axis=0), kind="stable")[:_MOST_SHIFTED]
    rows = rows[np.argsort(-shares[-1, rows], kind="stable")]
    notes = []
    if len(rows) < len(schema.columns):
        notes.append(f"the {len(rows)} weights that shift most")
    if len(kept) <= len(levels):
        notes.append(f"{len(kept) - 1} of {len(levels):,} values")
    texts = query_level_texts(levels)
    return ContextView(
        column=brief(levels.column),
        rows=[brief(schema.columns[row]) for row in rows],
        levels=[texts[level] for level in kept],
        shares=shares[kept][:, rows].T,
        note="; ".join(notes),
    )

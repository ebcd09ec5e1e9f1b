"""Which sampling points and table cells get genes: those mined, stated or inherited from a seed."""

from typing import Any

import numpy as np

from simlearn.cases.kinds import Attribute, Curve, Symbol
from simlearn_filters import AttributeKnowledge

_MOST_INHERITED_POINTS = 48
FEWEST_SEGMENTS, _MOST_SEGMENTS = 12, 24


def segments_for(judged: float) -> int:
    """The segments on each side of a curve, with this many judged cases for each attribute."""
    return int(np.clip(1.5 * np.sqrt(judged), FEWEST_SEGMENTS, _MOST_SEGMENTS))


def _stated_pairs(known: list[AttributeKnowledge]) -> list[tuple[Any, Any]]:
    entries = [e for k in known for e in k.estimates + k.bounds + k.hints if e.query is not None]
    closer = [(c.query, value) for k in known for c in k.closer for value in (c.case, c.than)]
    return [(entry.query, entry.case) for entry in entries] + closer


def with_points(
    curve: Curve, own: np.ndarray, known: list[AttributeKnowledge], inherited: list[Attribute]
) -> Curve:
    """The curve with its `own` distances, those that the knowledge states, and a seed's."""
    positions = [e.position for k in known for e in k.estimates + k.bounds + k.hints]
    for query, case in _stated_pairs(known):
        positions.append(curve.positions(curve.encode_known(query), curve.encode_known(case))[0])
    stated = np.unique(np.abs([position for position in positions if position is not None]))
    # One place stays one point, though 0.3 − 0.1 is not quite 0.2.
    stated = stated[np.diff(stated, prepend=0) > 1e-12 * stated]
    if curve.bounded:
        if (stated > curve.span * (1 + 1e-6)).any():
            raise ValueError(f"no two values differ by {stated[-1]:g}; the most is {curve.span:g}")
        stated = np.minimum(stated, curve.span)
    if any(k.fixed for k in known):
        return curve.with_distances(np.append(stated, curve.span))
    for seed in inherited[:1]:
        if isinstance(seed, Curve) and (seed.kind, seed.axis) == (curve.kind, curve.axis):
            theirs = np.unique(np.abs(seed.points))
            if len(theirs) <= _MOST_INHERITED_POINTS:
                if len(theirs) > len(own):  # a finer seed needs our points only past its end
                    own = own[own > theirs[-1]]
                own = np.append(theirs, own)
    crowded = np.isclose(own[:, None], stated[None, :], rtol=0.02, atol=0).any(axis=1)
    return curve.with_distances(np.append(own[~crowded], stated))


def with_cells(
    symbol: Symbol, own: np.ndarray, known: list[AttributeKnowledge], inherited: list[Attribute]
) -> Symbol:
    code, codes = symbol.vocabulary.known, symbol.vocabulary.codes
    stated = [(code(query), code(case)) for query, case in _stated_pairs(known)]
    for seed in inherited[:1]:
        if isinstance(seed, Symbol):
            named = ((seed.symbols[q], seed.symbols[c]) for q, c in seed.cells)
            stated += [(codes[q], codes[c]) for q, c in named if q in codes and c in codes]
    cells = np.array([cell for cell in stated if cell[0] != cell[1]], dtype=int).reshape(-1, 2)
    return symbol.with_cells(np.vstack([own, cells, cells[:, ::-1]]))

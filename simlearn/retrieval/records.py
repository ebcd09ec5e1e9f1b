"""A measure and its queries in the form that compiled retrieval reads.

Each attribute that has weight gets a *slot*, and a case is a row with a value for each slot. A
*drop* is one minus a local similarity. A *gap* says how far a case is from the query, also where a
curve is flat, and breaks ties.
"""

from typing import NamedTuple

import numpy as np

# What a slot's value is:
DIFFERENCE = 0  # a number, and its curve is read at the case's less the query's
MERIT = 1  # a place among levels, at which the curve that the query selects is read
ANGLE = 2  # the row of a unit vector, and its curve is read at one minus the cosine
LOOKED_UP = 3  # the index of a distinct value, in a row of drops that comes with the query

UNKNOWN_GAP = 1e6  # of a value that the case lacks, in spans of the curve

SLOT = np.dtype(
    [
        ("attribute", "i4"),  # its position in the schema
        ("form", "i4"),
        ("start", "i4"),  # of its points
        ("stop", "i4"),
        ("distinct", "i4"),  # how many values the cases have, if they are looked up
        ("first_row", "i4"),  # the `row` of a term that selects nothing
        ("row_step", "i4"),  # and what each step of its selection adds
        ("missing", "f8"),  # the drop for a value that the case lacks
        ("typical", "f8"),  # the usual loss between two different values
        ("weight", "f8"),
        ("span", "f8"),
        ("better", "f8"),  # 1 if more is better, −1 if less is, and otherwise 0
    ],
    align=True,
)
GROUP = np.dtype([("start", "i4"), ("stop", "i4"), ("takes_best", "?")], align=True)
# What one query asks of one slot. A plain number is a range whose ends are equal.
TERM = np.dtype(
    [
        ("weight", "f8"),  # 0 if it asks nothing
        ("neutral", "f8"),  # the loss that changes nothing in its group
        ("low", "f8"),
        ("high", "f8"),
        ("row", "i8"),  # where its drops start; for a curve, counted from the slot's own points
        ("vector", "i4"),  # the query's row of `Asked.vectors`
        ("other", "i4"),  # the term with its next option, or 0
    ]
)


class Scoring(NamedTuple):
    """The local measures and the structure. A group's slots are neighbours."""

    slots: np.ndarray  # SLOT
    groups: np.ndarray  # GROUP
    combine: int  # into `aggregation.COMBINATIONS`
    points: np.ndarray
    drops: np.ndarray  # at each point, and then those of the merits' further curves
    vectors: np.ndarray  # of the one slot that may be an ANGLE


class Asked(NamedTuple):
    """Queries."""

    n: int
    terms: np.ndarray  # TERM: one for each query and slot in turn, and then further options
    rows: np.ndarray  # (values, 2): the drop and the gap to each value that is looked up
    vectors: np.ndarray

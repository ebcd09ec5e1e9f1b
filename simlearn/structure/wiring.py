"""Structures as the arrays that the kernels read."""

from collections.abc import Sequence

import numpy as np

from simlearn.base.lanes import NARROW
from simlearn.cases.schema import Schema
from simlearn.structure.kernels import Wiring
from simlearn.structure.structure import Between, Group, Structure


def wire(lanes: Sequence[tuple[Sequence[Group], Between]]) -> Wiring:
    """Up to eight groupings, without contexts. An attribute in none of a lane's groups is off.

    Lanes share their first group of each sort, their second, and so on. The last fills the rest.
    """
    shares: dict[tuple[bool, int, int], np.ndarray] = {}
    tops = np.zeros((2, NARROW), np.float32)
    for lane in range(NARROW):
        groups, combine = lanes[min(lane, len(lanes) - 1)]
        tops[:, lane] = combine == "weakest", combine == "product"
        for best in (False, True):
            alike = [group for group in groups if (group.combine == "best") == best]
            for number, group in enumerate(alike):
                for a in group.attributes:
                    shares.setdefault((best, number, a), np.zeros(NARROW, np.float32))[lane] = 1
    links = sorted(shares)
    best_of, numbers, linked = np.array(links).T
    firsts = np.flatnonzero(np.diff(numbers + len(links) * best_of, prepend=-1))
    attributes, members = np.unique(linked, return_inverse=True)
    return Wiring(
        attributes=attributes.astype(np.uint32),
        starts=np.append(firsts, len(links)),
        best=best_of[firsts].astype(bool),
        members=members.astype(np.uint32),
        shares=np.array([shares[link] for link in links]),
        tops=tops,
        contexts=np.empty(0, np.int64),
        factors=np.ones((0, 2, len(attributes), NARROW), np.float32),
    )


def wiring_of(structure: Structure, schema: Schema, weighed: np.ndarray) -> Wiring | None:
    """One structure in every lane, for the attributes that are `weighed`; None for a plain sum."""
    if structure.is_linear and not structure.factors:
        return None
    groups = [
        Group(tuple(a for a in group.attributes if weighed[a]), group.combine)
        for group in structure.all_groups(len(schema))
    ]
    wiring = wire([(groups, structure.combine)])
    levels = max(map(len, structure.factors), default=0)
    shape = (len(structure.factors), levels + 2, len(wiring.attributes), NARROW)
    factors = np.ones(shape, np.float32)
    for padded, table in zip(factors, structure.factors, strict=True):
        padded[: len(table)] = np.array(table)[:, wiring.attributes, None]
    return wiring._replace(contexts=np.arange(len(factors)), factors=factors)

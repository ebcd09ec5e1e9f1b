"""Placing judged pairs on a genome once, in shards."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from simlearn.base.limits import check_limit
from simlearn.cases.schema import Encoded, Schema
from simlearn.structure.kernels import Placed

# Shards depend on the data alone, so sums do not depend on who computes them.
_PLACEMENTS_IN_A_SHARD = 2**16
_PLACEMENTS_FOR_A_GENE = 16  # or clearing and summing gradients would cost more than filling them


def shard_count(placements: float, n_genes: int = 0) -> int:
    """A power of two. Past 4 the shards grow too, as each costs some Python under the GIL."""
    smallest = max(placements / max(_PLACEMENTS_IN_A_SHARD, _PLACEMENTS_FOR_A_GENE * n_genes), 1)
    return 2 ** int(np.log2(min(smallest, 2 * np.sqrt(smallest))))


def cut(starts: np.ndarray, schema: Schema) -> Iterator[slice]:
    """The lists of each shard. `starts` says where each list's pairs begin, and the last ends."""
    check_limit("judged cases × attributes", int(starts[-1]) * len(schema))
    # Of all the attributes in a gene pool, an individual reads about one for each column.
    read = int(starts[-1]) * len(schema.columns)
    even = np.linspace(0, starts[-1], shard_count(read, schema.n_genes) + 1)
    for first, last in pairwise(np.unique(np.searchsorted(starts, even))):
        yield slice(first, last)


def place(
    schema: Schema,
    queries: Encoded,
    cases: Encoded,
    query_rows: np.ndarray,
    case_rows: np.ndarray,
    starts: np.ndarray,
) -> Placed:
    """Place lists, which have a row of the queries each, and a row of the cases for each pair."""
    gene, fraction = schema.place(queries, cases, query_rows.repeat(np.diff(starts)), case_rows)
    blended = fraction.any(axis=0)
    order = np.argsort(~blended, kind="stable")
    asking = [column[query_rows] for column in queries]
    places = np.array([column.values for column in asking[len(schema) :]], np.float32)
    placed = Placed(
        gene=np.ascontiguousarray(gene[:, order]),
        fraction=np.ascontiguousarray(fraction[:, blended]),
        column=np.argsort(order).astype(np.uint32),
        starts=starts,
        given=schema.given(asking),
        contexts=np.ascontiguousarray(places.reshape(-1, len(query_rows)).T),
    )
    freeze(*placed)
    return placed


def nowhere(starts: np.ndarray) -> Placed:
    """Lists that are placed on no attribute."""
    of_pairs, of_lists = (starts[-1], 0), (len(starts) - 1, 0)
    placed = Placed(
        gene=np.empty(of_pairs, np.int32),
        fraction=np.empty(of_pairs, np.float32),
        column=np.empty(0, np.uint32),
        starts=starts,
        given=np.empty(of_lists, bool),
        contexts=np.empty(of_lists, np.float32),
    )
    freeze(*placed)
    return placed


def freeze(*arrays: np.ndarray) -> None:
    """Make arrays read-only, as Ray delivers them, so that each kernel is compiled only once."""
    for array in arrays:
        array.flags.writeable = False


def consulted(placed: Placed, n_genes: int, weights: np.ndarray | None = None) -> np.ndarray:
    """How often the pairs consult each gene; or the sum of their `weights` when they do."""
    weights = np.ones(len(placed.gene)) if weights is None else weights
    blended = placed.gene[:, : placed.fraction.shape[1]].ravel()
    moved = np.bincount(blended, (placed.fraction * weights[:, None]).ravel(), n_genes)
    whole = np.bincount(placed.gene.ravel(), weights.repeat(placed.gene.shape[1]), n_genes)
    return whole - moved + np.roll(moved, 1)


def attribute_losses(placed: Placed, theta: np.ndarray, attributes: np.ndarray) -> np.ndarray:
    """For one column of θ, each pair's loss on these attributes: `(pairs, attributes)`."""
    columns = placed.column[attributes]
    gene = placed.gene[:, columns]
    losses = theta[gene]
    blended = columns < placed.fraction.shape[1]
    rise = np.diff(theta, append=0)[gene[:, blended]]
    losses[:, blended] += rise * placed.fraction[:, columns[blended]]
    return losses

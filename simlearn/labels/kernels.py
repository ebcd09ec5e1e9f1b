"""The vote, compiled for learning: from distances to each query's loss and back, in eight lanes.

`vote.py` and `solutions.py` are the reference.
"""

from typing import Any, NamedTuple

import numpy as np

from simlearn.base.compiling import kernel, subroutine
from simlearn.base.lanes import (
    NARROW,
    add_to,
    exp,
    full,
    if_less,
    log,
    multiply_add,
    row_of,
    store,
)
from simlearn.labels.vote import TAIL, to_tail

_TINY = 1e-25  # added to a total pull, which is 0 for a query without neighbours
RELIANCE, BIAS, TRUST, FLOOR = range(4)  # rows of a vote's properties
_to_tail = subroutine(to_tail)


class Neighbourhoods(NamedTuple):
    """Some queries, each with k neighbours. Real numbers are float32."""

    cases: np.ndarray  # (queries, k) rows of `table`
    mass: np.ndarray  # (queries × k, lanes); 0 for a neighbour that may not vote
    table: np.ndarray  # (cases, 2 outputs): solutions, and then g(case)
    own: np.ndarray  # (queries, outputs): the baseline plus g(query)
    truth: np.ndarray  # (queries, outputs)
    counts: np.ndarray  # (queries, lanes): the weight of each in each lane's loss
    prior: np.ndarray  # (classes,); empty for a number
    shape: np.ndarray  # of a number's loss: its noise, `bend` and `steepness`
    usual_pull: float  # NaN for a plain vote


class Outcome(NamedTuple):
    """Rows of lanes. Slopes are those of the losses' sum, weighted by the batch's `counts`."""

    losses: np.ndarray  # by query
    slopes: np.ndarray  # by pair
    by_properties: np.ndarray


@subroutine
def _class_loss(
    batch: Neighbourhoods,
    query: int,
    means: np.ndarray,
    properties: np.ndarray,
    by: np.ndarray,
    out: Outcome,
) -> Any:
    """Leaves in `by` the slopes by the `means` of the table's columns."""
    n = len(batch.prior)
    weighed = np.float32(not np.isnan(batch.usual_pull))  # a plain vote has a trust of 1
    trust = (row_of(properties, TRUST) - 1) * weighed + 1
    floor = row_of(properties, FLOOR)
    top = full(-1e30, NARROW)
    for c in range(n):
        support = log(row_of(means, c) / batch.prior[c] + floor)
        score = trust * support + batch.own[query, c] - row_of(means, n + c)
        store(by, c, support)
        store(by, n + c, score)
        top = if_less(top, score, score, top)
    total, loss = full(0, NARROW), full(0, NARROW)
    for c in range(n):
        behind = row_of(by, n + c) - top
        odds = exp(if_less(behind, -30, -30, behind))
        store(by, n + c, odds)
        total += odds
        loss = multiply_add(behind, -batch.truth[query, c], loss)
    for c in range(n):
        by_score = (row_of(by, n + c) / total - batch.truth[query, c]) * row_of(batch.counts, query)
        by_lift = by_score * trust / (row_of(means, c) / batch.prior[c] + floor)
        add_to(out.by_properties, TRUST, by_score * row_of(by, c) * weighed)
        add_to(out.by_properties, FLOOR, by_lift)
        store(by, c, by_lift / batch.prior[c])
        store(by, n + c, 0 - by_score)
    return loss + log(total)


@subroutine
def _number_loss(batch: Neighbourhoods, query: int, means: np.ndarray, by: np.ndarray) -> Any:
    noise, bend, steepness = batch.shape[0], batch.shape[1], batch.shape[2]
    voted = row_of(means, 0) - row_of(means, 1)
    miss = (voted + (batch.own[query, 0] - batch.truth[query, 0])) / noise
    size = exp(log(miss * miss + bend * bend) * 0.5)
    by_score = miss / size * (steepness / noise) * row_of(batch.counts, query)
    store(by, 0, by_score)
    store(by, 1, 0 - by_score)
    return miss * miss / (size + bend) * steepness


@kernel(_nrt=False)
def _vote(
    batch: Neighbourhoods,
    distances: np.ndarray,
    properties: np.ndarray,
    work: np.ndarray,
    out: Outcome,
) -> None:
    n, k = batch.cases.shape
    width = batch.table.shape[1]
    means, by = work[0], work[1]
    for query in range(n):
        total = full(_TINY, NARROW)
        for v in range(width):
            store(means, v, full(0, NARROW))
        for j in range(k):
            pair, case = query * k + j, np.uint64(batch.cases[query, j])
            distance = row_of(distances, pair)
            closeness = TAIL / (TAIL + if_less(distance, 1000, distance, 1000))
            pull = _to_tail(closeness) * row_of(batch.mass, pair)
            store(out.slopes, pair, 0 - pull * closeness)
            total += pull
            for v in range(width):
                store(means, v, multiply_add(pull, batch.table[case, v], row_of(means, v)))
        share, level = full(1, NARROW), full(0, NARROW)
        if not np.isnan(batch.usual_pull):
            level = log(total) - batch.usual_pull
            share = 1 / (1 + exp(row_of(properties, BIAS) - row_of(properties, RELIANCE) * level))
        for v in range(width):
            store(means, v, row_of(means, v) * (share / total))

        if len(batch.prior):
            store(out.losses, query, _class_loss(batch, query, means, properties, by, out))
        else:
            store(out.losses, query, _number_loss(batch, query, means, by))

        by_log_share = full(0, NARROW)
        for v in range(width):
            by_log_share = multiply_add(row_of(by, v), row_of(means, v), by_log_share)
        by_logit = by_log_share * (1 - share)
        add_to(out.by_properties, RELIANCE, by_logit * level)
        add_to(out.by_properties, BIAS, 0 - by_logit)
        by_log_total = by_logit * row_of(properties, RELIANCE) - by_log_share
        per_pull = 1 / total
        for j in range(k):
            pair, case = query * k + j, np.uint64(batch.cases[query, j])
            by_entry = full(0, NARROW)
            for v in range(width):
                by_entry = multiply_add(row_of(by, v), batch.table[case, v], by_entry)
            by_pull = multiply_add(by_entry, share, by_log_total)
            store(out.slopes, pair, row_of(out.slopes, pair) * per_pull * by_pull)


def vote_in_lanes(batch: Neighbourhoods, distances: np.ndarray, properties: np.ndarray) -> Outcome:
    """Let the neighbours vote, at `distances` `(pairs, lanes)`, under each lane's `properties`."""
    out = Outcome(
        losses=np.zeros((len(batch.cases), NARROW), np.float32),
        slopes=np.zeros((len(distances), NARROW), np.float32),
        by_properties=np.zeros((len(properties), NARROW), np.float32),
    )
    work = np.empty((2, batch.table.shape[1], NARROW), np.float32)
    _vote(batch, distances, properties, work, out)
    return out

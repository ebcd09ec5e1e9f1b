"""What the paths and the retrieved cases say about each candidate answer."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from simlearn.base.compiling import kernel
from simlearn.graphs.cases import DOUBT, CaseBase
from simlearn.graphs.graph import NOTHING, Adjacency, Queries, at
from simlearn.graphs.walking import Reach

# Columns that gather over the paths which reach a candidate. LOCAL ones rest on the retrieved
# cases, and OWN ones on how many of a path's ends are known answers of the query itself.
BEST, SECOND, THIRD, WORST, PRECISIONS, PATHS, WALKS = range(7)
BEST_FORWARD, FORWARD, BEST_BACKWARD, BACKWARD, BOTH_WAYS, SUPPORT = range(7, 13)
BEST_LOCAL, LOCAL, LOCAL_FORWARD, LOCAL_SUPPORT, BEST_OWN, OWN = range(13, 19)
BY_LENGTH, N_LENGTHS, N_PATH_COLUMNS = 19, 5, 24
# Columns about the candidate itself. A FIT compares its steps with those of the cases' answers.
CASE_VOTES, DEGREE, ANSWERED, ASKS, LINKED = range(24, 29)
MEAN_FIT, WORST_FIT, BEST_FIT, LOCAL_FIT, COVERAGE = range(29, 34)
N_COLUMNS = 34
N_QUERY_COLUMNS = N_PATH_COLUMNS + 7
FLOOR = 1e-5


class Candidates(NamedTuple):
    """The new entities that paths reach: rows `offsets[q]` to `offsets[q + 1]` are query q's."""

    offsets: np.ndarray
    entity: np.ndarray
    paths: np.ndarray  # [candidates, N_PATH_COLUMNS]
    strongest: np.ndarray  # [queries, N_PATH_COLUMNS] the largest value among the candidates


class Evidence:
    """The evidence for a batch of queries, given the cases retrieved for each, nearest first.

    An entity is never its own case: its cases are taken out of every path's record.
    """

    def __init__(self, base: CaseBase, queries: Queries, nearest: np.ndarray) -> None:
        self.base, self.queries, self.nearest = base, queries, nearest
        self._own = base.own_cases(queries)
        ranks = np.arange(nearest.shape[1])
        self._weights = np.where(nearest == NOTHING, 0, 5 / (5 + ranks)).astype(np.float32)
        rows = np.arange(len(nearest) + 1) * len(ranks)
        self._retrieved = sparse.csr_array(
            (self._weights.ravel(), np.maximum(nearest, 0).ravel(), rows), shape=self._own.shape
        )
        overall, local = base.record_without(self._own), base.record_of(self._retrieved)
        self.precision = overall.precision
        hit_rate = overall.hits / (overall.applied + DOUBT)
        # The retrieved cases correct the overall figures, which count as two more cases.
        usual_reach = (overall.reached + 1) / (overall.applied + 1)
        local_precision = (local.hits + 2 * hit_rate) / (local.reached + 2 * usual_reach)
        share = overall.share / (overall.applied + DOUBT)
        local_share = (local.share + 2 * share) / (local.applied + 2)
        support = overall.hits / max(len(base.cases.entities), 1)
        self.reach = base.tree.follow(base.graph, queries)
        figures = [self.precision, share, support, local_precision, local_share, local.hits]
        self.candidates = Candidates(
            *_gather(self.reach, np.stack(figures, -1), base.tree.lengths, len(base.graph.entities))
        )
        # Log-odds that need no training: how surely precise paths lead there, and back.
        table = self.candidates.paths
        product = table[:, BEST_FORWARD] * table[:, LOCAL_FORWARD] * table[:, BOTH_WAYS]
        self.strength = np.log(product + 1e-30) / 3

    def features(self, rows: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The scorer's inputs for the candidates in `rows`, and for the queries."""
        base, graph, step = self.base, self.base.graph, self.queries.step
        others = len(base.cases.entities) - self._own.sum(axis=1)[:, None]
        having = base.answer_steps.sum(axis=0) - (self._own @ base.answer_steps).toarray()
        # How often the cases' answers have each step: what an answer should look like.
        expected = (having + graph.step_prevalence) / (others + 1)
        nearby = (self._retrieved @ base.answer_steps).toarray() + expected
        nearby /= self._weights.sum(axis=1, keepdims=True) + 1
        case_answers = base.cases.hidden[self.nearest]
        table = _describe(
            graph.adjacency, self.queries, self.candidates, rows, offsets,
            case_answers, self._weights, expected, nearby, graph.step_prevalence,
        )  # fmt: skip

        profiles = graph.profiles(self.queries).toarray()
        parts = [
            self.candidates.strongest,
            1 + np.diff(self.candidates.offsets),
            1 + profiles.sum(axis=1),
            0.5 + profiles[:, [step, step ^ 1]],
            expected[:, [step, step ^ 1]],
            1 + others,
        ]
        return _logarithm(table), _logarithm(np.column_stack(parts).astype(np.float32))


def _logarithm(values: np.ndarray) -> np.ndarray:
    values += FLOOR
    return np.log(values, out=values)


@kernel
def _gather(reach: Reach, figures: np.ndarray, lengths: np.ndarray, n_entities: int) -> tuple:
    """The fields of `Candidates`, from the `figures[query, path]` that `Evidence` stacks."""
    n_queries, n_paths = reach.start.shape
    row_of = np.full(n_entities, NOTHING, np.int32)
    capacity, query = 0, 0  # the distinct entities of each query, whose first record is its own
    for record in range(len(reach.entity)):
        query += reach.previous[record] == NOTHING
        capacity += row_of[at(reach.entity[record])] != query
        row_of[at(reach.entity[record])] = query
    offsets, entities = np.zeros(n_queries + 1, np.int64), np.empty(capacity, np.int32)
    table = np.empty((capacity, N_PATH_COLUMNS), np.float32)
    strongest = np.zeros((n_queries, N_PATH_COLUMNS), np.float32)
    row_of[:] = NOTHING
    n = 0
    for query in range(n_queries):
        for path in range(n_paths):
            start, stop = at(reach.start[query, path]), at(reach.stop[query, path])
            precision = figures[query, path, 0]
            if start == stop or precision == 0:
                continue
            share, support = figures[query, path, 1], figures[query, path, 2]
            local, local_share = figures[query, path, 3], figures[query, path, 4]
            local_support = figures[query, path, 5]
            by_length = at(BY_LENGTH + min(lengths[path], N_LENGTHS) - 1)
            total, n_known = np.float32(0), 0
            for record in range(start, stop):
                if reach.known[record]:
                    n_known += 1
                else:
                    total += reach.forward[record]
            own = np.float32(n_known / (stop - start + 1))
            for record in range(start, stop):
                if reach.known[record]:
                    continue
                entity = at(reach.entity[record])
                if row_of[entity] < offsets[query]:
                    row_of[entity], entities[n] = n, entity
                    for column in range(N_PATH_COLUMNS):
                        table[n, column] = 0
                    table[n, WORST] = 1
                    n += 1
                row = at(row_of[entity])
                forward, backward = reach.forward[record] / total, reach.backward[record]
                table[row, THIRD] = max(table[row, THIRD], min(table[row, SECOND], precision))
                table[row, SECOND] = max(table[row, SECOND], min(table[row, BEST], precision))
                table[row, BEST] = max(table[row, BEST], precision)
                table[row, WORST] = min(table[row, WORST], precision)
                table[row, PRECISIONS] += precision
                table[row, PATHS] += 1
                table[row, WALKS] += precision * reach.walks[record]
                table[row, BEST_FORWARD] = max(table[row, BEST_FORWARD], share * forward)
                table[row, FORWARD] += share * forward
                table[row, BEST_BACKWARD] = max(table[row, BEST_BACKWARD], precision * backward)
                table[row, BACKWARD] += precision * backward
                table[row, BOTH_WAYS] += np.sqrt(support * reach.forward[record] * backward)
                table[row, SUPPORT] += support * forward
                table[row, BEST_LOCAL] = max(table[row, BEST_LOCAL], local)
                table[row, LOCAL] += local
                table[row, LOCAL_FORWARD] += local_share * forward
                table[row, LOCAL_SUPPORT] += local_support * forward
                table[row, BEST_OWN] = max(table[row, BEST_OWN], own)
                table[row, OWN] += own * own
                table[row, by_length] += precision
        offsets[query + 1] = n
        for row in range(offsets[query], n):
            for column in range(N_PATH_COLUMNS):
                strongest[query, column] = max(strongest[query, column], table[row, column])
    return offsets, entities[:n], table[:n], strongest


@kernel
def _describe(
    graph: Adjacency,
    queries: Queries,
    candidates: Candidates,
    rows: np.ndarray,
    offsets: np.ndarray,
    case_answers: np.ndarray,
    case_weights: np.ndarray,
    expected: np.ndarray,
    nearby: np.ndarray,
    prevalence: np.ndarray,
) -> np.ndarray:
    """All the columns for the candidates in `rows`, of which `offsets` marks each query's."""
    table = np.empty((len(rows), N_COLUMNS), np.float32)
    votes = np.zeros(len(graph.step_bits), np.float32)
    fit, local_fit = np.empty(len(prevalence)), np.empty(len(prevalence))
    links = np.zeros(len(graph.step_bits), np.float32)
    asked, hidden = queries.step, queries.hidden
    for query in range(len(hidden)):
        first = graph.first_edge[graph.first_bundle[queries.entities[query]]]
        stop = graph.first_edge[graph.first_bundle[queries.entities[query] + 1]]
        for edge in range(first, stop):
            links[graph.target[edge]] += graph.edge_step[edge] != asked
        for rank in range(case_answers.shape[1]):
            votes[case_answers[query, rank]] += case_weights[query, rank]
        expected_total = 0.0
        for step in range(len(prevalence)):
            fit[step] = np.log(expected[query, step] / prevalence[step])
            local_fit[step] = np.log(nearby[query, step] / prevalence[step])
            expected_total += expected[query, step]
        for i in range(offsets[query], offsets[query + 1]):
            entity = candidates.entity[rows[i]]
            for column in range(N_PATH_COLUMNS):
                table[i, column] = candidates.paths[rows[i], column]
            for column in range(N_PATH_COLUMNS, N_COLUMNS):
                table[i, column] = 0.5
            n_steps, total, local_total, covered, worst, best = 0, 0.0, 0.0, 0.0, 9.0, -9.0
            for bundle in range(graph.first_bundle[entity], graph.first_bundle[entity + 1]):
                step = graph.bundle_step[bundle]
                size = graph.first_edge[bundle + 1] - graph.first_edge[bundle]
                if step == asked ^ 1:
                    size -= entity == hidden[query]
                    table[i, ANSWERED] += size
                elif step == asked:
                    table[i, ASKS] += size
                if size == 0:
                    continue
                table[i, DEGREE] += size
                n_steps += 1
                total += fit[step]
                local_total += local_fit[step]
                covered += expected[query, step]
                worst, best = min(worst, fit[step]), max(best, fit[step])
            table[i, LINKED] = 0.05 + links[entity]
            table[i, CASE_VOTES] = 0.05 + votes[entity]
            table[i, MEAN_FIT] = np.exp(total / n_steps)
            table[i, LOCAL_FIT] = np.exp(local_total / n_steps)
            table[i, WORST_FIT], table[i, BEST_FIT] = np.exp(worst), np.exp(best)
            table[i, COVERAGE] = covered / expected_total
        for rank in range(case_answers.shape[1]):
            votes[case_answers[query, rank]] = 0
        for edge in range(first, stop):
            links[graph.target[edge]] = 0
    return table

"""Feedback, placed on a genome once and cut into shards."""

from collections.abc import Iterable, Iterator
from copy import copy
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.special import gammaln

from simlearn.cases.frames import as_frame, check_labels, rows_of
from simlearn.cases.schema import Encoded, Schema
from simlearn.feedback.feedback import Feedback
from simlearn.feedback.splitting import rows_of_judged
from simlearn.fitness.placing import cut, freeze, nowhere, place
from simlearn.structure.kernels import Placed

_SINGLE_PLACES, _WIDENING = 12, 1.25  # later positions share places, each this much wider
_MOST_SEATS, _EVIDENCE_FOR_A_SEAT = 1000, 0.25  # in rankings of ten
_PAIRS_IN_A_SHARD = 2**15  # where nothing is placed
_MOST_CLICKS = 16  # of one list, that are judged by themselves


class Shard(NamedTuple):
    """Some lists, each sorted best first."""

    placed: Placed
    utility: np.ndarray  # (pairs,) as the teacher gave it
    gain: np.ndarray  # (pairs,) float32: utility scaled to [0, 1] in its list
    first_tied: np.ndarray  # (pairs,) int32: the first place in the list with this utility
    first_worse: np.ndarray  # (pairs,) int32: the first place with a lower one
    weight: np.ndarray  # (lists,)
    novelty: np.ndarray  # (lists,) the share of a list's evidence that others do not repeat
    from_best: np.ndarray  # (lists,) the share of its loss that is for picking the best first
    chance: np.ndarray  # (lists,) its loss if it is careless
    seat: np.ndarray  # (lists,) int32: its judge, among those who have latents; or −1
    place: np.ndarray  # (pairs,) int32: where it was shown; −1 in a list without positions
    below_clicks: np.ndarray  # (pairs,) whether it was shown below its list's last click
    longest: int  # the cases in the longest list


class Lists:
    """The lists that state some preference, with their labels resolved to rows.

    Attributes
    ----------
    judges : Index
        Their labels. `judge` has a number for each list, or −1.
    seated : array
        The judges who gave enough to be told from the others. Samples keep them all.
    places : array
        The first position of each place, and NaN for cases that lack theirs. `place` has a number
        for each pair, or −1. Samples keep them all.
    """

    def __init__(self, feedback: Feedback, cases: pd.DataFrame, queries: pd.DataFrame) -> None:
        if not isinstance(feedback, Feedback):
            raise ValueError(f"expected a Feedback, not {type(feedback).__name__}")
        rows, starts = feedback.to_frame(), feedback.starts
        asked = (
            "query (a row of the cases, as no queries were given)" if queries is cases else "query"
        )
        self.case_rows = rows_of_judged(rows["case"], cases)
        self.query_rows = rows_of(
            rows["query"].iloc[starts[:-1]], queries.index, f"{asked} in the feedback:"
        )
        self.numbers = np.arange(len(feedback))  # each list's number in the feedback
        self.utility, self.starts = rows["utility"].to_numpy(), starts
        weight = rows["weight"].to_numpy()
        self.weight = np.add.reduceat(weight / (weight.max() or 1), starts[:-1]) / np.diff(starts)
        telling = (self.utility[starts[:-1]] > self.utility[starts[1:] - 1]) & (self.weight > 0)
        if not telling.any():
            raise ValueError("the feedback prefers no case to another: it is all tied, or weighs 0")
        rows = rows.reindex(columns=["judge", "position"])
        self.judge, judges = pd.factorize(rows["judge"].to_numpy(object)[starts[:-1]])
        self.judges = pd.Index(judges, name="judge", tupleize_cols=False).infer_objects()
        self.position = rows["position"].to_numpy(float, na_value=np.nan)
        self.place = np.full(len(rows), -1, np.int32)
        self._keep(telling)
        self.seated = self._judges_to_seat()
        self.places = self._number_places()

    def __len__(self) -> int:
        return len(self.weight)

    @property
    def sizes(self) -> np.ndarray:
        return np.diff(self.starts)

    @property
    def are_clicks(self) -> np.ndarray:
        """Whether each list has positions."""
        return self.place[self.starts[:-1]] >= 0

    @property
    def information(self) -> float:
        """About how many rankings of ten these lists are worth."""
        return float(np.sum(self.novelty() * _in_rankings_of_ten(self.sizes)))

    def novelty(self) -> np.ndarray:
        """1 for each list, and less for one that repeats what other lists say.

        A ranking given twice, or split into all its pairs, would make its noise look certain. Only
        where a query's lists contradict each other are they evidently separate judgements. So
        are the sessions of a click log.
        """
        query_rows, case_rows = self.pairs
        pair = pd.factorize(query_rows * (case_rows.max() + 1) + case_rows)[0]
        uses, sizes = np.bincount(pair), np.diff(self.starts)
        repeats = np.add.reduceat(uses[pair] - 1, self.starts[:-1]) / sizes
        if not repeats.any():
            return np.ones(len(self))
        beats = np.append(self.utility[:-1] > self.utility[1:], False)
        beats[self.starts[1:] - 1] = False
        edges = pair[beats], pair[np.roll(beats, 1)]
        graph = coo_array((np.ones(beats.sum()), edges), shape=(len(uses), len(uses)))
        circle = connected_components(graph, connection="strong")[1]
        contradicted = np.isin(self.query_rows, query_rows[np.bincount(circle)[circle[pair]] > 1])
        # Pairs that share a case still differ in the other one; long lists have little else.
        # So the power runs from −0.4 for a pair towards −1, at which repeats add nothing.
        return np.where(contradicted | self.are_clicks, 1, (1 + repeats) ** (1.2 / sizes - 1))

    def sample(self, most_pairs: int, rng: np.random.Generator) -> Self:
        """Lists drawn at random, with about this many pairs at most."""
        order = rng.permutation(len(self))
        pairs_before = np.cumsum(np.diff(self.starts)[order]) - np.diff(self.starts)[order]
        return self.only(np.isin(np.arange(len(self)), order[pairs_before < most_pairs]))

    def only(self, kept: np.ndarray) -> Self:
        """The lists for which `kept` is true."""
        return copy(self)._keep(kept)

    def by_click(self) -> tuple[Self, np.ndarray]:
        """Each click in a list of its own, before the unclicked cases; and each list's origin.

        Lists without positions stay whole. Each click has the weight of its list.
        """
        clicked = (self.place >= 0) & (self.utility > 0)
        n_clicks = np.add.reduceat(clicked.astype(int), self.starts[:-1])
        n_parts = n_clicks.clip(1, _MOST_CLICKS)
        origin = np.arange(len(self)).repeat(n_parts)
        skipped = np.maximum(n_clicks - 1, 0)[origin]
        sizes = self.sizes[origin] - skipped
        pairs = (self.starts[origin] + skipped).repeat(sizes) + _counting(sizes)
        click = ((_counting(n_parts) + 0.5) * (n_clicks / n_parts)[origin]).astype(int)
        pairs[np.cumsum(sizes) - sizes] = self.starts[origin] + click
        parts = copy(self)
        parts.weight = self.weight * np.maximum(n_clicks, 1) / n_parts
        return parts._take(origin, pairs, sizes), origin

    def without_positions(self, weight: np.ndarray) -> Self:
        """With other weights, which make up for the positions."""
        lists = copy(self)
        lists.weight = weight / weight.mean()
        lists.place, lists.places = np.full_like(self.place, -1), self.places[:0]
        return lists

    def _keep(self, lists: np.ndarray) -> Self:
        return self._take(lists, lists.repeat(self.sizes), self.sizes[lists])

    def _take(self, lists: np.ndarray, pairs: np.ndarray, sizes: np.ndarray) -> Self:
        self.numbers, self.query_rows = self.numbers[lists], self.query_rows[lists]
        self.case_rows, self.utility = self.case_rows[pairs], self.utility[pairs]
        self.position, self.place = self.position[pairs], self.place[pairs]
        self.judge, self.starts = self.judge[lists], np.cumsum(np.append(0, sizes))
        self.weight = self.weight[lists] / self.weight[lists].mean()
        return self

    def _judges_to_seat(self) -> np.ndarray:
        """A judge's only list is judged by itself, and an only judge is the standard."""
        n_lists = np.bincount(self.judge + 1)
        evidence = np.bincount(self.judge + 1, _in_rankings_of_ten(self.sizes))[1:]
        enough = (n_lists[1:] > 1) & (n_lists[1:] < len(self)) & (evidence >= _EVIDENCE_FOR_A_SEAT)
        busiest = np.argsort(-evidence, kind="stable")
        return np.sort(busiest[enough[busiest]][:_MOST_SEATS])

    def _number_places(self) -> np.ndarray:
        shown = np.logical_or.reduceat(~np.isnan(self.position), self.starts[:-1])
        shown = shown.repeat(self.sizes)
        position = self.position[shown]
        widenings = np.ceil(np.log(position / _SINGLE_PLACES) / np.log(_WIDENING))
        band = np.where(position > _SINGLE_PLACES, _SINGLE_PLACES + widenings, position)
        self.place[shown] = place = np.unique(band, return_inverse=True)[1]
        return pd.Series(position).groupby(place).min().to_numpy()

    @property
    def pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """The query's row and the case's row of every pair."""
        return np.repeat(self.query_rows, np.diff(self.starts)), self.case_rows

    def shards(self, schema: Schema, queries: Encoded, cases: Encoded) -> Iterator[Shard]:
        """Place the pairs, one shard at a time."""
        for lists, pairs, shard in self._shards(cut(self.starts, schema)):
            rows = self.query_rows[lists], self.case_rows[pairs]
            yield shard._replace(placed=place(schema, queries, cases, *rows, shard.placed.starts))

    def unplaced(self) -> Iterator[tuple[slice, Shard]]:
        """Shards for distances that are known already, each with its pairs."""
        even = np.append(np.arange(0, self.starts[-1], _PAIRS_IN_A_SHARD), self.starts[-1])
        edges = np.unique(np.searchsorted(self.starts, even))
        for _, pairs, shard in self._shards(map(slice, edges[:-1], edges[1:])):
            yield pairs, shard

    def _shards(self, parts: Iterable[slice]) -> Iterator[tuple[slice, slice, Shard]]:
        novelty, below_clicks, are_clicks = self.novelty(), self._below_clicks(), self.are_clicks
        seat = pd.Index(self.seated).get_indexer(pd.Index(self.judge)).astype(np.int32)
        for lists in parts:
            edges = self.starts[lists.start : lists.stop + 1]
            pairs = slice(edges[0], edges[-1])
            starts = edges - edges[0]
            gain, first_tied, first_worse = _ties(self.utility[pairs], starts)
            from_best, chance = _ends(first_tied, first_worse, starts, are_clicks[lists])
            shard = Shard(
                nowhere(starts),
                utility=self.utility[pairs],
                gain=gain,
                first_tied=first_tied,
                first_worse=first_worse,
                weight=self.weight[lists],
                novelty=novelty[lists],
                from_best=from_best,
                chance=chance,
                seat=seat[lists],
                place=self.place[pairs],
                below_clicks=below_clicks[pairs],
                longest=int(np.diff(starts).max()),
            )
            freeze(*shard[1:-1])
            yield lists, pairs, shard

    def _below_clicks(self) -> np.ndarray:
        clicked_at = np.where(self.utility > 0, self.position, np.nan)
        return self.position > np.fmax.reduceat(clicked_at, self.starts[:-1]).repeat(self.sizes)


def tables(cases: Any, queries: Any) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Checked cases and queries. Without queries, the cases are the queries."""
    cases = as_frame(cases, "cases")
    queries = cases if queries is None else as_frame(queries, "queries")
    check_labels(cases.index, "cases")
    check_labels(queries.index, "queries")
    return cases, queries


def _in_rankings_of_ten(sizes: np.ndarray) -> np.ndarray:
    return sizes * np.log(sizes) / (10 * np.log(10))


def _counting(sizes: np.ndarray) -> np.ndarray:
    """From 0 up to each size in turn."""
    return np.arange(sizes.sum()) - (np.cumsum(sizes) - sizes).repeat(sizes)


def _ends(
    first_tied: np.ndarray, first_worse: np.ndarray, starts: np.ndarray, are_clicks: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A shard's `from_best` and `chance`. A choice, or a top three, says nothing of the worst."""
    sizes, firsts = np.diff(starts), starts[:-1]
    n_worse, is_tied = sizes.repeat(sizes) - first_worse, first_worse - first_tied > 1
    loose_top = np.logical_or.reduceat(is_tied & (n_worse > 0), firsts)
    loose_bottom = np.logical_or.reduceat(is_tied & (first_tied > 0), firsts)
    from_best = np.where(sizes == 2, 1, 0.5 + 0.5 * loose_bottom - 0.5 * loose_top)
    chance = from_best * np.add.reduceat(np.log1p(n_worse), firsts)
    chance += (1 - from_best) * np.add.reduceat(np.log1p(first_tied), firsts)
    # A careless user clicks anywhere, and tosses a coin on whether to click again.
    n_clicks = first_worse[firsts]
    subsets = gammaln(sizes + 1) - gammaln(n_clicks + 1) - gammaln(sizes - n_clicks + 1)
    chance = np.where(are_clicks, subsets + n_clicks * np.log(2), chance)
    return from_best.astype(np.float32), chance.astype(np.float32)


def _ties(utility: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A shard's `gain`, `first_tied` and `first_worse`."""
    first, end = (np.repeat(edge, np.diff(starts)) for edge in (starts[:-1], starts[1:]))
    half = utility / 2  # so that no difference overflows
    gain = (half - half[end - 1]) / (half[first] - half[end - 1])
    opens = np.append(True, utility[1:] != utility[:-1]) | (np.arange(len(utility)) == first)
    edges, group = np.append(np.flatnonzero(opens), len(utility)), np.cumsum(opens) - 1
    tied, worse = ((edges[g] - first).astype(np.int32) for g in (group, group + 1))
    return gain.astype(np.float32), tied, worse

"""Who agrees with a measure, which lists are worth a second look, and where users click."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from simlearn.base.lanes import NARROW
from simlearn.cases.must_haves import pairs_that_meet
from simlearn.evolution.descent import descend
from simlearn.feedback.feedback import Feedback
from simlearn.feedback.parts import parts_of
from simlearn.feedback.splitting import judged_pairs, scorable
from simlearn.fitness.care import log_consistencies, suspecting
from simlearn.fitness.evaluation import ScoredLists
from simlearn.fitness.lists import Lists, tables
from simlearn.fitness.objectives import objective_of
from simlearn.fitness.ranking import RankingLikelihood
from simlearn.learning.confounding import confounding
from simlearn.structure.formula import Formula

ABOUT_CLICKS = (
    "In the errors, a click counts for more the less its position is looked at. Clicks are noisy, "
    "so even the right measure errs on many: go by the differences between measures."
)
_PROBABLY = 0.5
_COLUMNS = (
    ("lists", "wrong_pairs", "careless", "consistency"),
    ("query", "judge", "wrong_pairs", "careless"),
    ("shown", "clicks", "attention"),
)
_FIRST_LOG_SCALES, _SCALE_SPREAD = np.linspace(0, 3.5, NARROW), 2.0  # of the usual gap in a list
_STEPS, _MOST_PAIRS_FOR_ALL_STEPS, _FEWER_STEPS = 60, 200_000, 25


class Review(NamedTuple):
    """What `MeasureLearner` documents as `judges_`, `lists_` and `positions_`."""

    judges: pd.DataFrame
    lists: pd.DataFrame
    positions: pd.DataFrame
    confounding: tuple[str, ...] = ()  # why the clicks cannot tell position from quality

    @property
    def careless_judges(self) -> pd.DataFrame:
        return self.judges[(self.judges["careless"] > _PROBABLY) & (self.judges["lists"] > 1)]

    @property
    def doubtful(self) -> pd.DataFrame:
        """The lists that are probably careless, though their judge is not."""
        suspects = self.lists[self.lists["careless"] > _PROBABLY]
        return suspects[~suspects["judge"].isin(self.careless_judges.index)]


class Care(NamedTuple):
    """The likeliest account of some lists under a given measure."""

    latents: np.ndarray  # those of `RankingLikelihood.of(lists)`
    careless: np.ndarray  # the chance for each list


def review_of(
    formula: Formula, cases: pd.DataFrame, feedback: Feedback, queries: pd.DataFrame | None
) -> Review:
    """Of the lists that the formula could learn from."""
    cases, queries = tables(cases, queries)
    rows = feedback.to_frame()
    rows = rows[parts_of(rows).lists]
    if formula.schema.requirement is not None:
        query_rows, case_rows = judged_pairs(rows, cases, queries)
        rows = rows[pairs_that_meet(formula.schema, queries, cases, query_rows, case_rows)]
    if not scorable(rows).any():
        return Review(*(pd.DataFrame(columns=list(names)) for names in _COLUMNS))
    scored = ScoredLists(formula, cases, Feedback(rows), queries)
    lists = scored.lists
    care = care_of(scored.lists, scored.similarity)
    table = scored.errors({"wrong_pairs": "wrong_pairs"}).assign(careless=care.careless)
    table.index = pd.Index(rows["list"].unique()[lists.numbers], name="list")
    table.insert(
        1, "judge", np.append(lists.judges.to_numpy(object), np.array([None]))[lists.judge]
    )
    judges = _judges(lists, table, care.latents)
    table = table.drop(columns="weight").round({"careless": 6})
    worst_first = table.sort_values(["careless", "wrong_pairs"], ascending=False)
    positions = _positions(lists, scored.fair.attention)
    return Review(judges, worst_first, positions, tuple(confounding(scored)))


def care_of(lists: Lists, similarity: np.ndarray) -> Care:
    """Fit the likelihood's latents and the scale of the distances, from eight scales at once."""
    likelihood = replace(RankingLikelihood.of(lists, objective_of("wrong_pairs")), pull=0.0)
    centres = np.add.reduceat(similarity, lists.starts[:-1]) / lists.sizes
    spread = np.std(similarity - centres.repeat(lists.sizes)) or 1.0
    distances = ((similarity.max() - similarity) / spread).astype(np.float32)[:, None]
    shards = list(lists.unplaced())

    def scaled(pairs: slice, point: np.ndarray) -> np.ndarray:
        return distances[pairs] * np.exp(_SCALE_SPREAD * point[0])

    def energy(point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        total = 0.5 * (point.astype(float) ** 2).sum(axis=0)
        gradient = point.copy()
        for pairs, shard in shards:
            loss, slopes, by_latents = likelihood.loss(
                shard, own := scaled(pairs, point), point[1:]
            )
            total += loss
            gradient[0] += _SCALE_SPREAD * np.einsum("pl,pl->l", slopes, own)
            gradient[1:] += by_latents
        return total, gradient

    start = np.zeros((1 + likelihood.n_latents, NARROW), np.float32)
    start[0] = (_FIRST_LOG_SCALES - 1) / _SCALE_SPREAD
    # From a trusting start, a careless judge would pass for a careful one of no consistency.
    start[1:] = suspecting(likelihood.n_latents, likelihood.n_seats)[:, None]
    steps = _STEPS if len(similarity) <= _MOST_PAIRS_FOR_ALL_STEPS else _FEWER_STEPS
    found = descend(energy, start, steps)
    point = found.point
    lane = found.energy.argmin()
    tallies = (likelihood.tally(shard, scaled(pairs, point), point[1:]) for pairs, shard in shards)
    careless = np.concatenate([tally.careless[:, lane] for tally in tallies], dtype=float)
    return Care(point[1:, lane], careless)


def _judges(lists: Lists, table: pd.DataFrame, latents: np.ndarray) -> pd.DataFrame:
    """Those who agree least come first."""
    named = lists.judge >= 0
    n_seats = len(lists.seated)
    weighted = table.assign(wrong_pairs=table["wrong_pairs"] * table["weight"], lists=1)
    sums = weighted.loc[named, ["lists", "weight", "wrong_pairs", "careless"]]
    sums = sums.groupby(lists.judge[named]).sum()
    careless = sums["careless"] / sums["lists"]
    consistency = pd.Series(log_consistencies(latents, n_seats), lists.seated, float)
    consistency = consistency.reindex(sums.index).where(careless <= _PROBABLY).dropna()
    judges = pd.DataFrame(
        {
            "lists": sums["lists"],
            "wrong_pairs": sums["wrong_pairs"] / sums["weight"],
            "careless": careless.round(6),
            "consistency": np.exp(consistency - consistency.mean()),
        },
        sums.index,
    )
    judges.index = lists.judges[sums.index.to_numpy(int)]
    return judges.sort_values("wrong_pairs", ascending=False, kind="stable")


def _positions(lists: Lists, attention: np.ndarray) -> pd.DataFrame:
    shown = lists.place >= 0
    n = len(lists.places)
    return pd.DataFrame(
        {
            "shown": np.bincount(lists.place[shown], minlength=n),
            "clicks": np.bincount(lists.place[shown & (lists.utility > 0)], minlength=n),
            "attention": attention,
        },
        pd.Index(lists.places, name="position").astype("Int64"),
    )

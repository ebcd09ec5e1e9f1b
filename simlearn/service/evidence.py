"""A store's feedback as the learner takes it, and the part that is fair to test on."""

import hashlib
import json
from collections.abc import Collection
from functools import cached_property
from itertools import count
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd

from simlearn.cases.kinds import Symbol
from simlearn.cases.kinds.vocabulary import folded, symbol_text
from simlearn.cases.schema import Schema
from simlearn.feedback.feedback import Feedback
from simlearn.feedback.parts import parts_of
from simlearn.feedback.splitting import Splitter, scorable
from simlearn.fitness.evaluation import errors_by_list
from simlearn.fitness.pair_evaluation import scored_matches
from simlearn.genome.pool import GenePool
from simlearn.learning.comparison import Comparison, compare
from simlearn.learning.learner import MeasureLearner
from simlearn.learning.task import Task
from simlearn.measure.measure import Measure
from simlearn.service.fields import readable
from simlearn.service.store import Store
from simlearn.service.tables import case_table
from simlearn.service.values import Label, Values, as_json, canonical
from simlearn_filters import Knowledge

FEWEST_HELD = 6  # groups of queries; with fewer, no difference can be told from chance
_ENOUGH_HELD = 8
_MOST_HELD = 500
HELD_SHARE = 1 / 4  # of all the queries
_HELD_SHARE_OF_UNSEEN = 2 / 3  # so that new feedback is also learned from
_FEWEST_NAMES = 12
_COLUMNS = ["query", "list", "case", "utility", "weight", "judge", "position", "match"]


class Evidence:
    """One state of a store.

    Attributes
    ----------
    present : DataFrame
        The case base.
    cases : DataFrame
        These, and each judged case that has since changed or left, as it was and as `label@n`.
    queries : DataFrame
        By their ids.
    feedback : Feedback or None
        What has not been withdrawn.
    """

    def __init__(self, store: Store) -> None:
        with store.reading() as tables:
            self.fields = tables.fields()
            self.first = tables.version(1)
            self.has_queries = tables.setting("has_queries")
            texts = tables.case_texts()
            judged = tables.judged()
            queries = tables.queries()
            lists = tables.feedback()
        labels, past = _labels_of_judged(judged, {label for label, _ in texts})
        self.cases = case_table(self.fields, [*texts, *past])
        self._judged = list(labels.values())
        self.present = self.cases.iloc[: len(texts)]
        self.queries = self.fields.queries(queries, list(queries.values()))
        for table in (self.cases, self.queries):  # so that a learned measure knows its units
            table.attrs["units"] = self.fields.notation.units
        self._lots = {number: lot_of(query) for number, query in queries.items()}
        self._withdrawn = _rows(lists[lists["withdrawn"] == 1], labels)
        rows = _rows(lists[lists["withdrawn"] == 0], labels)
        self.feedback = Feedback(rows) if len(rows) else None

    @property
    def teaches(self) -> bool:
        """Whether any of the feedback can be got right or wrong."""
        return self.feedback is not None and bool(np.any(parts_of(self.feedback.to_frame())))

    def splitter(self, feedback: Feedback) -> Splitter[Feedback]:
        """Queries are equal if they differ only in identifiers, and in what no measure reads."""
        return Splitter(feedback, *self._keys)

    @cached_property
    def _keys(self) -> tuple[pd.DataFrame, pd.DataFrame, Schema]:
        """The judged cases and the queries, each as one symbol that equal ones share."""
        kinds = {field.column: field.kind for field in self.fields.by_name.values()}
        read = [name for name in self.queries if kinds[name] != "ignore"]
        names = [n for n in read if kinds[n] == "symbol" and _names_rows(self.queries[n])]
        telling = [name for name in read if name not in names] or read

        def keys(table: pd.DataFrame) -> pd.DataFrame:
            rows = table.reindex(columns=telling).to_numpy(object).tolist()
            texts = [
                "|".join(folded(symbol_text(as_json(cell))) for cell in row) + "|" for row in rows
            ]
            return pd.DataFrame({"key": texts}, table.index)

        asked = keys(self.queries)
        schema = Schema([Symbol(name="key", symbols=("|",))])  # any other has a code of its own
        return keys(self.cases.loc[self._judged]), asked, schema

    def unseen(self, seen: Collection[int]) -> Feedback | None:
        """The feedback with no query that equals one in `seen`, and no mirror of their pairs."""
        if self.feedback is None or not self.teaches:
            return None
        # What was withdrawn may have been learned from before.
        gone = self._withdrawn[self._withdrawn["query"].isin(seen)]
        everything = self.feedback + Feedback(gone) if len(gone) else self.feedback
        rows = everything.to_frame()
        return self.splitter(everything).apart_from(rows["list"][rows["query"].isin(seen)].unique())

    def hold_back(self, seen: Collection[int]) -> tuple[Feedback, Feedback | None]:
        """(training, test). The test is unseen, and None if too little is left for one."""
        assert self.feedback is not None
        if (unseen := self.unseen(seen)) is None:
            return self.feedback, None
        splitter = self.splitter(self.feedback)
        rows = unseen.to_frame()
        groups = pd.Series(splitter.groups_of(unseen)[rows["list"]])
        # A fixed order: learning again must not draw another test until one is lucky.
        lots = rows["query"][scorable(rows)].map(self._lots)
        order = groups[lots.sort_values().index].unique()
        wanted = min(HELD_SHARE * splitter.n_groups, _HELD_SHARE_OF_UNSEEN * len(order), _MOST_HELD)
        size = min(max(round(wanted), _ENOUGH_HELD), len(order), splitter.n_groups // 2)
        if size < FEWEST_HELD:
            return self.feedback, None
        training = splitter.apart_from(np.flatnonzero(np.isin(splitter.groups, order[:size])))
        if training is None:
            return self.feedback, None
        return training, Feedback(rows[groups.isin(order[:size])])

    def errors(self, measure: Measure, test: Feedback) -> pd.DataFrame:
        """By list: the share of its pairs that are `wrong`, with its `weight` and `group`.

        A pair is two cases in order, or a query and a case that are marked as the same or not.
        """
        rows = test.to_frame()
        parts = parts_of(rows)
        queries = readable(self.queries, measure)
        stated = rows.groupby("list")["weight"].mean()
        tables = []
        if parts.lists.any():
            cases = self.cases.loc[self._judged]
            objective = {"wrong": "wrong_pairs"}
            table = errors_by_list(measure, cases, test.only_lists(), queries, objective)
            # Its weights allow for where a choice was shown, and have a mean of 1.
            tables.append(table.assign(weight=table["weight"] * stated[table.index].mean()))
        if parts.matches.any():
            scored = scored_matches(self._calibrated(measure, test), self.cases, test, queries)
            scored["wrong"] = scored["match"] != scored.get("taken", False)
            tables.append(scored.groupby("list")[["wrong", "weight"]].mean())
        table = pd.concat(tables)[["wrong", "weight"]]
        return table.assign(group=self._groups.groups_of(test)[table.index])

    def _calibrated(self, measure: Measure, test: Feedback) -> Measure:
        """One without a threshold for matches gets the best that the other feedback gives."""
        assert self.feedback is not None
        rows = self.feedback.to_frame()
        others = rows[~rows["query"].isin(test.queries)]
        if measure.calibration is not None or others["match"].nunique() < 2:
            return measure
        return measure.calibrated(self.cases, Feedback(others), readable(self.queries, measure))

    def fit(self, knowledge: Knowledge, feedback: Feedback, **settings: Any) -> MeasureLearner:
        """Learn from a part of the feedback.

        The seed is the measure that the store was given. One that was learned here would count
        its feedback twice, and carry it into the test.
        """
        learner = MeasureLearner(knowledge, seeds=self._seeds, random_state=0, **settings)
        rows = feedback.to_frame()
        if "match" in rows and rows["match"].nunique() < 2 and parts_of(rows).lists.any():
            feedback = feedback.only_lists()  # pairs teach once there are some of either answer
        return learner.fit(self.cases, feedback, self.queries)

    def check_learnable(self, knowledge: Knowledge) -> None:
        """Raise a `ValueError` if the knowledge contradicts itself or the cases."""
        queries = self.queries if len(self.queries) else None
        pool = GenePool.before_evidence(Task(self.cases, queries, knowledge, self._seeds), "me")
        pool.express(pool.space.founder)

    @property
    def _seeds(self) -> Any:
        return [self.first.measure] if self.first.origin == "given" else "auto"

    @cached_property
    def _groups(self) -> Splitter[Feedback]:
        assert self.feedback is not None
        return self.splitter(self.feedback)

    def compare(self, live: Measure, new: Measure, test: Feedback | None) -> dict[str, Any] | None:
        """The report on two measures, neither of which has learned from `test`."""
        if test is None or not np.any(parts_of(test.to_frame())[:2]):  # ratings are not tested
            return None
        before = self.errors(live, test)
        [found] = compare(before, self.errors(new, test), ["wrong"])
        return {
            "queries": int(before["group"].nunique()),
            "live": found.baseline.mean,
            "new": found.learned.mean,
            "gain": None if np.isnan(found.gain.low) else [found.gain.low, found.gain.high],
            "verdict": verdict(found),
        }


def verdict(comparison: Comparison) -> str:
    """It claims only what the 95% interval of the gain supports."""
    gain = comparison.gain
    if np.isnan(gain.low):
        return "too few"
    return "better" if gain.low > 0 else "worse" if gain.high < 0 else "unclear"


def _names_rows(values: pd.Series) -> bool:
    """Whether hardly any two rows share a value."""
    return values.nunique() >= max(_FEWEST_NAMES, 0.8 * values.count())


def lot_of(query: Values) -> float:
    """From 0 to 1, as if at random. The queries with the lowest lots are held back."""
    return int.from_bytes(hashlib.sha256(canonical(query).encode()).digest()[:8]) / 2**64


def _labels_of_judged(
    judged: list[tuple[int, Label, str, bool]], present: set[Label]
) -> tuple[dict[int, Label], list[tuple[Label, str]]]:
    """Each judged case's label by its id; and the labels and bodies of those that are past."""
    labels: dict[int, Label] = {}
    past: list[tuple[Label, str]] = []
    taken = set(present)
    for number, label, body, is_present in judged:
        if not is_present:
            label = next(free for n in count(1) if (free := f"{label}@{n}") not in taken)
            taken.add(label)
            past.append((label, body))
        labels[number] = label
    return labels, past


def _rows(lists: pd.DataFrame, labels: dict[int, Label]) -> pd.DataFrame:
    """Cases of which none fits are listed below the judge's favourites for that query."""
    records = lists.astype(object).where(lists.notna(), None).to_dict("records")
    favourites: dict[tuple[int, str | None], set[int]] = {}
    for record in records:
        record["verdicts"] = verdicts = json.loads(record["verdicts"])
        utilities = [utility for _, utility, _ in verdicts]
        if record["form"] == "order" and (best := max(utilities)) > min(utilities):
            own = favourites.setdefault((record["query"], record["judge"]), set())
            own.update(case for case, utility, _ in verdicts if utility == best)
    rows = []
    for record in records:
        query, judge, verdicts = itemgetter("query", "judge", "verdicts")(record)
        if record["form"] == "rejection":
            above = favourites.get((query, judge), set()) - {case for case, _, _ in verdicts}
            verdicts = [*([case, 1.0, None] for case in sorted(above)), *verdicts]
        for case, utility, position in verdicts:
            match = utility > 0 if record["form"] == "match" else None
            weight = record["weight"]
            rows.append(
                (query, record["id"], labels[case], utility, weight, judge, position, match)
            )
    return pd.DataFrame(rows, columns=_COLUMNS).astype({"utility": float, "weight": float})

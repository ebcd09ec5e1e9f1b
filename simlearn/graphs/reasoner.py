"""Case-based completion of a knowledge base."""

from itertools import chain, islice
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like
from pydantic import ValidationError
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from simlearn.base.checks import check_count
from simlearn.base.randomness import generator
from simlearn.base.storage import PathLike
from simlearn.base.threads import thread_count
from simlearn.base.wording import faults
from simlearn.graphs import archive, evaluation, explanation
from simlearn.graphs.engine import Engine, Settings
from simlearn.graphs.graph import NOTHING, Graph, Queries, look_up
from simlearn.graphs.triples import PARTS, as_triples
from simlearn.measure.measure import Measure

MOST_SCORES = 1_000_000_000


class PathReasoner(BaseEstimator):
    """Answers (entity, relation, ?) by reusing the paths that led similar entities to theirs.

    Parameters
    ----------
    scoring : {"learned", "precision", "frequency"}
        How answers are ranked: by a small network over the evidence of paths and cases; by the
        paths' precision, without training; or by counting walks, as in `paper`.
    similarity : {"cosine", "learned", "random"}
        How cases are retrieved: by the cosine of the entities' relations; by a measure that
        `MeasureLearner` learns from how well a case's paths answer a query; or at random.
    n_cases : int
        How many cases are retrieved for a query.
    max_steps : int
        The length of the longest path, up to 8.
    max_rules : int
        How many paths are followed for a query.
    max_cases : int or None
        How many of a relation's facts, drawn at random, serve as cases. Paths use all facts.
    n_queries : int
        How many facts, at most, are asked as queries to train the scoring.
    n_jobs : int, optional
        Threads; by default one for each core. Results do not depend on it.
    random_state, verbose
        As in scikit-learn.

    Examples
    --------
    >>> facts = [
    ...     ("ann", "works_at", "mit"), ("mit", "in", "usa"), ("ann", "lives_in", "usa"),
    ...     ("raj", "works_at", "iit"), ("iit", "in", "india"),
    ... ]
    >>> best = PathReasoner(random_state=0).fit(facts).complete("raj", "lives_in").iloc[0]
    >>> best["answer"], best["cases"], best["paths"]
    ('india', ['ann'], [raj -works_at-> iit -in-> india])
    """

    def __init__(
        self,
        scoring: str = "learned",
        similarity: str = "cosine",
        *,
        n_cases: int = 50,
        max_steps: int = 5,
        max_rules: int = 600,
        max_cases: int | None = 2000,
        n_queries: int = 30_000,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.scoring, self.similarity, self.n_cases = scoring, similarity, n_cases
        self.max_steps, self.max_rules, self.max_cases = max_steps, max_rules, max_cases
        self.n_queries, self.n_jobs = n_queries, n_jobs
        self.random_state, self.verbose = random_state, verbose

    @classmethod
    def paper(cls, **changes: Any) -> Self:
        """The training-free method of Das et al. (2020).

        Parameters
        ----------
        **changes
            Parameters of `PathReasoner`, in place of the paper's.
        """
        method = {"scoring": "frequency", "similarity": "cosine", "n_cases": 5, "max_steps": 3}
        return cls(**{**method, "max_rules": 25, "max_cases": None, **changes})

    def fit(self, triples: Any) -> Self:
        """Index the facts, and learn from them how to rank answers.

        Parameters
        ----------
        triples : DataFrame, list or path
            The facts: the columns `head`, `relation` and `tail`, such triples, or a file of them.
        """
        settings, triples = self._settings(), as_triples(triples)
        if triples.empty:
            raise ValueError("there are no facts to learn from")
        seed = int(generator(self.random_state).integers(2**31))
        engine = Engine(settings, seed, Graph.empty().extended(triples))
        engine.train()
        self.engine_ = engine
        return self

    def add(self, triples: Any) -> Self:
        """Add facts, which may name new entities and relations. They count at once, untrained.

        Parameters
        ----------
        triples
            As for `fit`.
        """
        self.engine_ = self._engine.on(self._engine.graph.extended(as_triples(triples)))
        return self

    @property
    def entities_(self) -> pd.Index:
        """The entities' names: sorted, and then those of each `add`."""
        return self._engine.graph.entities

    @property
    def relations_(self) -> pd.Index:
        """The relations' names."""
        return self._engine.graph.relations

    @property
    def triples_(self) -> pd.DataFrame:
        """The distinct facts."""
        names = self.entities_, self.relations_, self.entities_
        facts = self._engine.graph.facts
        return pd.DataFrame({part: names[i][facts[:, i]] for i, part in enumerate(PARTS)})

    @property
    def measure_(self) -> Measure | None:
        """The learned similarity. None if it was not asked for, or if the graph is too small."""
        return self._engine.measure

    def complete(
        self, entity: Any, relation: Any, k: int = 10, *, inverse: bool = False, n_paths: int = 3
    ) -> pd.DataFrame:
        """The best `k` answers to (entity, relation, ?) that are not yet facts.

        Only what a path reaches is an answer.

        Parameters
        ----------
        entity, relation : str
        k : int
            The most answers.
        inverse : bool
            Ask (?, relation, entity) instead.
        n_paths : int
            The most paths to give for an answer.

        Returns
        -------
        DataFrame
            `rank`, `answer`, `score`, the weightiest `n_paths` `paths` as `Walk` objects, and the
            `cases`: the most similar entities which those paths led to their own answers.
        """
        check_count("k", k)
        check_count("n_paths", n_paths)
        rows = []
        if explained := self._engine.explain(self._query(entity, relation, inverse)):
            answers, scores = explained.solution.answers, explained.solution.scores
            for rank, i in enumerate(np.lexsort((answers, -scores))[:k], start=1):
                found = list(islice(explained.supports(answers[i]), n_paths))
                cases = list(dict.fromkeys(chain.from_iterable(row.cases for row in found)))
                paths = [row.path for row in found]
                rows.append((rank, self.entities_[answers[i]], scores[i], cases, paths))
        return pd.DataFrame(rows, columns=["rank", "answer", "score", "cases", "paths"])

    def explain(
        self, entity: Any, relation: Any, answer: Any, *, inverse: bool = False
    ) -> pd.DataFrame:
        """Every path that supports one answer: its `rule`, `weight`, actual `path` and `cases`.

        If the answer is a fact already, that fact is hidden, so the table shows what else
        speaks for it.

        Parameters
        ----------
        entity, relation, answer : str
        inverse : bool
            Ask (?, relation, entity) instead.
        """
        query = self._query(entity, relation, inverse)
        target = look_up(self.entities_, [answer], "entity")
        if target[0] in self._engine.graph.answers(query.entities[0], query.step):
            query = query._replace(hidden=target)
        explained = self._engine.explain(query)
        rows = list(explained.supports(target[0])) if explained else []
        return pd.DataFrame(rows, columns=explanation.Support._fields)

    def rules(self, relation: Any, *, inverse: bool = False) -> pd.DataFrame:
        """The paths from an entity X to an answer Y that a relation's cases give, best first.

        `applied` counts the cases from which a rule reaches something, and `solved` those whose
        answer it reaches. `precision` is the share of right answers among all that it proposes.

        Parameters
        ----------
        relation : str
        inverse : bool
            Give the paths from its tails to its heads.
        """
        return explanation.rule_table(self._engine.case_base(self._step(relation, inverse)))

    def scores(self, entities: Any, relations: Any, inverse: bool = False) -> np.ndarray:
        """An array `(queries, entities_)`: 1 for a known fact, and 0 where no path arrives.

        Parameters
        ----------
        entities, relations : str, or lists of one length
            The queries. A single entity or relation is used for all of them.
        inverse : bool
            Ask (?, relation, entity) instead.
        """
        graph = self._engine.graph
        asked = look_up(graph.entities, _listed(entities), "entity")
        steps = 2 * look_up(graph.relations, _listed(relations), "relation")
        if len(asked) != len(steps) and 1 not in (len(asked), len(steps)):
            raise ValueError(f"there are {len(asked)} entities, but {len(steps)} relations")
        asked, steps = np.broadcast_arrays(asked, steps + np.asarray(inverse, bool))
        if (size := len(asked) * len(graph.entities)) > MOST_SCORES:
            raise ValueError(f"{size:,} scores are past the limit of {MOST_SCORES:,}; ask in parts")
        out = np.zeros((len(asked), len(graph.entities)), np.float32)

        def fill(row: int, answers: np.ndarray, scores: np.ndarray) -> None:
            out[row, answers] = scores
            out[row, graph.answers(asked[row], steps[row])] = 1

        self._engine.ask(asked, steps, np.full(len(asked), NOTHING), fill)
        return out

    def ranks(self, test: Any, known: Any = (), direction: str = "both") -> pd.DataFrame:
        """Each test fact's filtered `rank`, infinite if it has an unseen name.

        Parameters
        ----------
        test, known, direction
            As for `evaluate`.
        """
        engine = self._engine
        return evaluation.filtered_ranks(
            engine.graph, engine.ask, as_triples(test), as_triples(known), direction
        )

    def evaluate(self, test: Any, known: Any = (), direction: str = "both") -> pd.Series:
        """Filtered `mrr` and `hits@1`, `@3` and `@10`, and how many `queries` were `unseen`.

        Ties take their mean rank, and a fact with an unseen name is a miss.

        Parameters
        ----------
        test : triples
        known : triples, optional
            More true facts, such as a validation set. Like those of `test` and of the graph, they
            are not counted as rivals. Neither they nor `test` enter the graph.
        direction : {"both", "tails", "heads"}
        """
        return evaluation.summary(self.ranks(test, known, direction)["rank"])

    def save(self, path: PathLike) -> None:
        """Write the facts and all that was learned to one file, without pickle.

        Parameters
        ----------
        path : path
        """
        engine = self._engine
        state = self.random_state if isinstance(self.random_state, Integral) else None
        parameters = engine.settings.model_dump(exclude={"n_jobs", "verbose"})
        parts = engine.seed, engine.graph, engine.measure, engine.scorer
        archive.write_archive(archive.Saved(parameters | {"random_state": state}, *parts), path)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read what `save` wrote. A damaged or newer file is refused.

        Parameters
        ----------
        path : path
        """
        parameters, seed, graph, measure, scorer = archive.read_archive(path)
        try:
            reasoner = cls(**parameters)
            reasoner.engine_ = Engine(reasoner._settings(), seed, graph, measure, scorer)
        except (TypeError, ValueError) as error:
            raise ValueError(f"cannot load {path}: its parameters are damaged ({error})") from None
        return reasoner

    @property
    def _engine(self) -> Engine:
        if "engine_" not in vars(self):
            raise NotFittedError("this PathReasoner has no facts yet; call fit first")
        return self.engine_

    def _settings(self) -> Settings:
        thread_count(self.n_jobs)
        try:
            return Settings(**{name: getattr(self, name) for name in Settings.model_fields})
        except ValidationError as error:
            raise ValueError(faults(error)) from None

    def _query(self, entity: Any, relation: Any, inverse: bool) -> Queries:
        entities = look_up(self.entities_, [entity], "entity")
        return Queries(self._step(relation, inverse), entities, np.full(1, NOTHING, np.int32))

    def _step(self, relation: Any, inverse: bool) -> int:
        return 2 * int(look_up(self.relations_, [relation], "relation")[0]) + bool(inverse)


def _listed(names: Any) -> Any:
    return names if is_list_like(names) else [names]

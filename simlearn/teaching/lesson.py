"""The teaching loop: ask, save the answer, learn again."""

from collections.abc import Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone

from simlearn.base.randomness import generator
from simlearn.base.storage import PathLike
from simlearn.feedback.feedback import Feedback
from simlearn.feedback.splitting import scorable
from simlearn.learning.learner import MeasureLearner
from simlearn.learning.quiet import fit_quietly
from simlearn.measure.measure import Measure
from simlearn.teaching.answers import UNFIT, Answer, AnswerFile, as_feedback

_QUICK_SEARCH = 6  # generations, which take under a second


class Question(NamedTuple):
    """The labels of a query and of the cases to be ranked for it."""

    query: Hashable
    cases: list[Hashable]


class Teaching:
    """One sitting of a teacher, which goes on from the answers that are already in `path`.

    `question` is what is being asked. After `answer`, `reject` or `undo`, which only touch the
    file, `relearn` brings `measure` up to date, and saves it to `out`.
    """

    def __init__(
        self,
        learner: MeasureLearner,
        cases: pd.DataFrame,
        queries: pd.DataFrame | None,
        path: PathLike,
        length: int,
        earlier: Feedback | None = None,
        out: Path | None = None,
    ) -> None:
        self.learner = learner
        self.cases = cases
        self.queries = queries
        self.length = length
        self.earlier = earlier
        self.path = path
        self.out = out
        self._file = AnswerFile(path, cases, queries)
        self.answers = self._file.read()
        self._seed = int(generator(learner.random_state).integers(2**63))
        self._steps: list[tuple[Question, Answer | None]] = [
            (self._question_of(answer), answer) for answer in self.answers
        ]
        self._question: Question | None = None
        self._background = ThreadPoolExecutor(1)
        self._learning: Future[MeasureLearner] | None = None

    @property
    def feedback(self) -> Feedback | None:
        if not self.answers:
            return self.earlier
        answered = as_feedback(self.answers)
        return answered if self.earlier is None else self.earlier + answered

    @property
    def measure(self) -> Measure | None:
        """None until some answer prefers one case to another."""
        return getattr(self.learner, "measure_", None)

    @property
    def question(self) -> Question:
        if self._question is None:
            self.catch_up()
            skipped = [question.query for question, answer in self._steps if answer is None]
            asked = [] if (feedback := self.feedback) is None else list(feedback.queries)
            queries, cases = self._second_try() or (self.queries, self.cases)
            lists = self.learner.suggest(
                queries,
                cases,
                1,
                length=self.length,
                avoid=asked + skipped if cases is self.cases else (),
                random_state=np.random.default_rng([self._seed, len(self.answers), len(skipped)]),
            )
            self._question = Question(lists["query"].iloc[0], lists["case"].tolist())
        return self._question

    def answer(self, ranks: list[int]) -> None:
        """Save the rank of each of the question's cases, and move on."""
        answer = Answer(self.question.query, dict(zip(self.question.cases, ranks, strict=True)))
        self.answers = self._file.add(answer)
        self._move_on(answer)

    def reject(self) -> None:
        """Save that none of the question's cases fits. The query then gets one more question."""
        self.answer([UNFIT] * len(self.question.cases))

    def skip(self) -> None:
        self._move_on(None)

    def undo(self) -> Answer | None:
        """Ask the last question again. Return the answer that is taken back; None for a skip."""
        if not self._steps:
            raise ValueError("there is nothing to undo")
        question, answer = self._steps[-1]
        if answer is not None:
            self.answers = self._file.remove(answer)
        self._steps.pop()
        self._question = question
        return answer

    def relearn(self) -> None:
        """A search that finds structure takes seconds, so it then runs while the teacher thinks.

        The next question is chosen first, by what was learned before the last answer.
        """
        self.catch_up()
        if self._has_searched_long() and self._steps and self._question is None:
            self._question = self.question
            self._learning = self._background.submit(self._learn, self.feedback)
        else:
            self.learner = self._learn(self.feedback)

    def catch_up(self) -> None:
        """Wait for any learning that still goes on."""
        if learning := self._learning:
            self._learning = None
            self.learner = learning.result()

    def _has_searched_long(self) -> bool:
        history = getattr(self.learner, "history_", None)
        return history is not None and (history["stage"] == "structure").sum() > _QUICK_SEARCH

    def _learn(self, feedback: Feedback | None) -> MeasureLearner:
        if feedback and scorable(feedback.to_frame()).any():
            learner = fit_quietly(self.learner, self.cases, feedback, self.queries)
            if self.out is not None:
                learner.measure_.save(self.out)
            return learner
        if self.out is not None and self.measure is not None:
            self.out.unlink(missing_ok=True)  # it holds only what has been taken back
        return clone(self.learner)

    def _second_try(self) -> tuple[pd.DataFrame, pd.DataFrame] | None:
        """After a query's first rejection: that query, and the cases that were not offered."""
        last = self._steps[-1][1] if self._steps else None
        if last is None or not last.none_fits:
            return None
        if sum(answer.query == last.query and answer.none_fits for answer in self.answers) > 1:
            return None
        itself = [last.query] if self.queries is None else []
        others = self.cases.drop(index=[*last.ranks, *itself])
        askers = self.cases if self.queries is None else self.queries
        return (askers.loc[[last.query]], others) if len(others) > 1 else None

    def _move_on(self, answer: Answer | None) -> None:
        self._steps.append((self.question, answer))
        self._question = None

    def _question_of(self, answer: Answer) -> Question:
        """The file has the cases best first, which would suggest the same answer again."""
        cases = list(answer.ranks)
        order = np.random.default_rng(self._seed).permutation(len(cases))
        return Question(answer.query, [cases[place] for place in order])

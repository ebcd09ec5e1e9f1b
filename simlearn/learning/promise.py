"""Whether a search for structure is worth its time, which is that of the rest of a label fit."""

from simlearn.cases.comparisons import other_comparisons
from simlearn.evolution.nursery import Brood
from simlearn.learning.problem import Problem
from simlearn.learning.search import Search
from simlearn.learning.settings import Settings

_STEPS = 12
# In standard deviations. Contexts are many, and each has several levels to fit by luck.
_OF_A_COMPARISON, _OF_A_GROUP, _OF_A_CONTEXT = 3.0, 3.0, 6.0


def shows_promise(search: Search, problem: Problem, settings: Settings) -> bool:
    """Whether the score tests of the first structure call for a change.

    Text has comparisons that no such test sees, and a search of a stated size always runs.
    """
    task = problem.task
    if settings.population or settings.generations or other_comparisons(task.schema, task.cases):
        return True
    promise = search.nursery.develop(Brood(search.founders()[:1], _STEPS)).offspring[0].promise
    assert promise is not None
    return bool(
        (promise.attributes > _OF_A_COMPARISON).any()
        or (promise.of_pairs > _OF_A_GROUP).any()
        or (promise.contexts > _OF_A_CONTEXT).any()
    )

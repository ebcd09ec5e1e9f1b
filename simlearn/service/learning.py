"""The worker's job of learning a measure, and comparing it with the live one."""

import warnings

from simlearn.cases.showing import counted
from simlearn.learning.quiet import without_conflict_warnings
from simlearn.service.evidence import Evidence
from simlearn.service.refusals import Conflict
from simlearn.service.store import Store
from simlearn.service.tables import Version
from simlearn.structure.phrases import in_plain_words


def learn(store: Store, parent: int, n_jobs: int | None) -> Version:
    """A measure that obeys the knowledge of `parent`, tested on what neither has learned from."""
    with store.reading() as tables:
        live = tables.version(parent)
    evidence = Evidence(store)
    if not evidence.teaches:
        raise Conflict("there is no feedback yet that prefers one case to another")
    inherited = evidence.first.seen  # through the seed
    training, test = evidence.hold_back(live.seen | inherited)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        with without_conflict_warnings():
            learner = evidence.fit(live.knowledge, training, n_jobs=n_jobs)
    measure = learner.measure_
    doubts = [str(one.message) for one in caught if one.category is UserWarning]
    doubts += [
        f"the answers disagree with what was stated for {one.attribute} ({one.part}): it is held "
        f"at {one.value:.2f}, and they suggest about {one.feedback_prefers:.2f}"
        for one in in_plain_words(learner.conflicts_, measure).itertuples()
    ]
    report = {
        "summary": f"Learned from {counted(len(training), 'answer')}",
        "comparison": evidence.compare(live.measure, measure, test),
        "warnings": doubts,
    }
    seen = inherited | set(training.queries.tolist())
    return Version(measure, live.knowledge, "learned", seen, parent, report)

"""The worker's job of learning a measure, and comparing it with the live one."""

import warnings

from simlearn.cases.showing import counted
from simlearn.service.evidence import Evidence
from simlearn.service.refusals import Conflict
from simlearn.service.store import Store, Version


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
        measure = evidence.fit(live.knowledge, training, n_jobs=n_jobs).measure_
    report = {
        "summary": f"Learned from {counted(len(training), 'answer')}",
        "comparison": evidence.compare(live.measure, measure, test),
        "warnings": [str(one.message) for one in caught if one.category is UserWarning],
    }
    seen = inherited | set(training.queries.tolist())
    return Version(measure, live.knowledge, "learned", seen, parent, report)

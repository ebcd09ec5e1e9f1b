"""A service that is called directly, with no server in front of it."""

from pathlib import Path

from simlearn.loading.notices import Notices
from simlearn.service import bodies, judgements
from simlearn.service.opening import Sources, open_store
from simlearn.service.service import Service
from simlearn.tables.reading import Reading


def serve(**sources):
    paths = {
        key: Path(value) if isinstance(value, str) else value for key, value in sources.items()
    }
    store = open_store(Path("shop.db"), Sources(**paths), Reading(), Notices())
    return Service(store, n_jobs=1)


def post(service, *posted):
    parsed = [bodies.Feedback.model_validate(body) for body in posted]
    return judgements.record(service, parsed, [""] * len(parsed))

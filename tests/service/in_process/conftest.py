"""Here the service's jobs run in the tests' own process."""

from functools import partial

import pytest
from served_in_process import serve
from served_shop import write_shop

from simlearn import MeasureLearner
from simlearn.service import worker


@pytest.fixture(autouse=True)
def in_this_process(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(worker.Worker, "run", lambda _, job, *given: worker.job_named(job)(*given))
    # The page's and the manual's tests learn at full length.
    monkeypatch.setattr(
        "simlearn.service.evidence.MeasureLearner", partial(MeasureLearner, generations=6)
    )


@pytest.fixture
def service(tmp_path):
    write_shop(tmp_path)
    return serve(cases="cases.csv", measure="measure.json")

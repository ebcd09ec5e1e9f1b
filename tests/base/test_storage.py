"""A write that fails names its file, and leaves what was there."""

import errno
import gc
from contextlib import contextmanager

import pytest
from released.opening import FILES, table

from simlearn import CaseClassifier, Measure, write_report, write_table
from simlearn.graphs import PathReasoner

resource = pytest.importorskip("resource")


def save_image_model(path):
    from released.opening import own_network

    from simlearn.vision import DeepFeatures

    DeepFeatures.load(FILES / "features.safetensors", own_network(), cache=False).save(path)


def measure():
    return Measure.default(table("shop_cases"))


WRITERS = {
    **{
        f"table.{suffix}": lambda path: write_table(table("shop_cases"), path)
        for suffix in ("csv", "json", "xlsx", "parquet")
    },
    "measure.json": lambda path: measure().save(path),
    "project.prj": lambda path: measure().to_mycbr(path, table("shop_cases")),
    "report.html": lambda path: write_report(measure(), path),
    "model.json": lambda path: CaseClassifier.load(FILES / "classifier.json").save(path),
    "reasoner.npz": lambda path: PathReasoner.load(FILES / "reasoner.npz").save(path),
    "features.safetensors": save_image_model,
}


@contextmanager
def room_for(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("name", WRITERS)
def test_a_write_without_room_names_its_file_and_keeps_the_old_one(name, tmp_path):
    path = tmp_path / name
    WRITERS[name](path)
    before = path.read_bytes()
    with pytest.raises(OSError) as raised, room_for(100):
        WRITERS[name](path)
    assert raised.value.filename == str(path)
    assert raised.value.errno == errno.EFBIG
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]
    del raised
    gc.collect(1)

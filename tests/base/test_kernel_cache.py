"""Cached machine code is used only while it is right. Each `load` stands for a new process."""

import importlib
import logging
import subprocess
import sys

import numba
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

SOURCES = {
    "constants": "from typing import NamedTuple\nimport numpy as np\n"
    "SCALE = 2\nSHIFT = 10\nTABLE = np.array([100, 200])\nUNUSED = 5\n"
    "class Pair(NamedTuple):\n    first: int\n    second: int\n",
    "deepest": "from simlearn.base.compiling import subroutine\n"
    "from toy.constants import SCALE\n"
    "@subroutine\ndef scaled(x):\n    return SCALE * x\n",
    "middle": "from simlearn.base.compiling import kernel\nfrom toy.deepest import scaled\n"
    "@kernel\ndef helper(x):\n    return scaled(x) + 1\n",
    "top": "from simlearn.base.compiling import kernel\nfrom toy import constants\n"
    "from toy.constants import TABLE\nfrom toy.middle import helper\n"
    "@kernel\ndef total(pair):\n    return helper(pair.first) + constants.SHIFT + TABLE[1]\n",
}


class Toy:
    def __init__(self, folder):
        self.folder = folder

    def edit(self, name, old, new):
        path = self.folder / f"{name}.py"
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    def forget(self):
        for name in ["toy", *(f"toy.{name}" for name in SOURCES)]:
            sys.modules.pop(name, None)

    def load(self):
        self.forget()
        return importlib.import_module("toy.top")

    def run(self, top=None):
        """The kernel's answer, and whether it had to be compiled."""
        top = top or self.load()
        answer = top.total(top.constants.Pair(3, 4))
        return answer, not top.total.stats.cache_hits


@pytest.fixture
def toy(tmp_path, monkeypatch):
    toy = Toy(tmp_path / "toy")
    toy.folder.mkdir()
    for name, source in {"__init__": "", **SOURCES}.items():
        (toy.folder / f"{name}.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setattr("simlearn.base.kernel_cache._sources", {})
    assert toy.run() == (217, True)
    yield toy
    toy.forget()


@pytest.mark.parametrize(
    ("name", "old", "new", "answer"),
    [
        ("middle", "+ 1", "+ 2", 218),
        ("deepest", "SCALE * x", "SCALE + x", 216),
        ("constants", "SCALE = 2", "SCALE = 3", 220),
        ("constants", "SHIFT = 10", "SHIFT = 20", 227),
        ("constants", "200", "300", 317),
        ("constants", "first: int\n    second", "second: int\n    first", 219),
    ],
)
def test_a_change_in_another_file_is_compiled_once(toy, name, old, new, answer):
    toy.edit(name, old, new)
    assert toy.run() == (answer, True)
    assert toy.run() == (answer, False)


def test_a_change_that_no_kernel_reads_compiles_nothing(toy, caplog):
    toy.edit("constants", "UNUSED = 5", "UNUSED = 6")
    with caplog.at_level(logging.INFO, "simlearn.compiling"):
        assert toy.run() == (217, False)
    assert not caplog.records


def test_a_process_from_before_an_upgrade_does_not_spoil_the_cache(toy):
    toy.edit("middle", "+ 1", "+ 2")
    running = toy.load()
    toy.edit("middle", "+ 2", "+ 3")
    assert toy.run(running)[0] == 218
    assert toy.run()[0] == 219


@settings(max_examples=4)
@given(share=st.floats(0, 1, exclude_max=True), cut=st.booleans())
def test_a_damaged_file_is_rebuilt(toy, share, cut):
    (path,) = toy.folder.glob("__pycache__/top.*")
    data = bytearray(path.read_bytes())
    place = int(share * len(data))
    data[place] ^= 1
    path.write_bytes(data[:place] if cut else data)
    assert toy.run() == (217, True)
    assert toy.run() == (217, False)


def test_a_command_compiles_on_a_full_disk_and_says_so_once(tmp_path, monkeypatch):
    pytest.importorskip("resource")
    (tmp_path / "cases.csv").write_text("price\n1\n5\n9\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    program = (
        "import resource, pandas, simlearn, simlearn.cli\n"
        "simlearn.Measure.default(pandas.read_csv('cases.csv')).save('measure.json')\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))\n"
        "simlearn.cli.main(['retrieve', 'measure.json', 'cases.csv', '-k1', '--query', 'price=8'])"
    )
    ran = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    assert ran.stdout.splitlines()[1].split(",")[2] == "2"
    assert ran.stderr.count("Compiling") == 1

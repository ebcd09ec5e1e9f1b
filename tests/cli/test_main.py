import subprocess
import sys

import pandas as pd
from commands import refusal, run, write_shop

from simlearn import Measure
from simlearn.cli import COMMANDS

HELP_THEN_MODULES = """
import sys
from simlearn.cli import main
main(["--help"], standalone_mode=False)
print(sorted({"numpy", "pandas", "numba", "ray"} & sys.modules.keys()))
"""


def test_help_imports_nothing_heavy():
    output = subprocess.check_output([sys.executable, "-c", HELP_THEN_MODULES], text=True)
    assert "retrieve" in output and output.splitlines()[-1] == "[]"


def test_retrieving_imports_nothing_that_it_does_not_use(tmp_path):
    write_shop(tmp_path)
    Measure.default(pd.DataFrame({"price": [1, 2]})).save(tmp_path / "measure.json")
    command = ["-X", "importtime", "-m", "simlearn", "retrieve", "measure.json", "cases.csv"]
    result = subprocess.run(
        [sys.executable, *command], cwd=tmp_path, capture_output=True, text=True
    )
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert result.returncode == 0 and "pandas" in imported
    assert not imported & {"sklearn", "scipy.stats", "matplotlib", "ray", "openpyxl", "deap"}


def test_a_command_has_its_own_help():
    assert "--feedback" in run(COMMANDS[0], "-h").stdout


def test_usage_errors_take_one_line():
    assert "No such command 'lern'" in refusal("lern")
    assert "'absent.json' does not exist" in refusal("retrieve", "absent.json", "absent.csv")


def test_a_closed_pipe_is_quiet(tmp_path):
    cases = pd.DataFrame({"price": range(2000)})
    cases.to_csv(tmp_path / "cases.csv", index=False)
    Measure.default(cases).save(tmp_path / "measure.json")
    command = [sys.executable, "-m", "simlearn", "retrieve", "measure.json", "cases.csv"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=tmp_path, text=True, **pipes) as process:
        assert process.stdout.readline() == "query,rank,case,similarity\n"
        process.stdout.close()
        said = "".join(line for line in process.stderr if not line.startswith("Compiling"))
        assert said == "cases.csv: 2,000 cases, numbered from 0\n  number: price\n"
    assert process.returncode == 141


def test_using_a_measure_does_not_import_what_only_learning_and_drawing_need():
    code = """
import sys
from simlearn.workflows import evaluation, exporting, matching, retrieval
print(sorted({"matplotlib", "ray", "scipy.stats", "sklearn"} & sys.modules.keys()))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"

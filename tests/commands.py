"""Running the command in this process, and a small shop to run it on."""

import io

import numpy as np
import pandas as pd
from click.testing import CliRunner

from simlearn import Feedback
from simlearn.cli import main
from simlearn.feedback.files import write_feedback


def run(*arguments, status=0):
    """The result of a command, which must end with this status."""
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return result


def refusal(*arguments):
    """The one line with which a command refuses its input."""
    result = run(*arguments, status=2)
    last = result.stderr.splitlines()[-1]
    assert last.startswith("Error: ") and not result.stdout
    return last


def printed(*arguments):
    """The table that a command prints, with its labels as text."""
    return pd.read_csv(io.StringIO(run(*arguments).stdout), dtype={"query": str, "case": str})


def write_shop(folder):
    """Write cases.csv, queries.csv and feedback.csv. Customers mind a higher price the most."""
    rng = np.random.default_rng(0)

    def table(labels):
        size = len(labels)
        values = {
            "price": rng.integers(300, 1500, size),
            "colour": rng.choice(["red", "blue"], size),
        }
        return pd.DataFrame({**values, "noise": rng.integers(0, 99, size) / 10}, labels)

    def teacher(query, cases):
        dearer = (cases["price"] - query["price"]).clip(lower=0)
        return -dearer / 300 - 0.3 * (cases["colour"] != query["colour"])

    cases = table(pd.Index([f"{number:03}" for number in range(40)], name="article"))
    queries = table(pd.Index([f"q{number}" for number in range(20)], name="who"))
    feedback = Feedback.from_teacher(teacher, queries, cases, 8, random_state=0)
    cases.to_csv(folder / "cases.csv")
    queries.to_csv(folder / "queries.csv")
    write_feedback(feedback, folder / "feedback.csv")
    return cases, feedback, queries

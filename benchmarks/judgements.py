"""Run `simlearn learn` on people's judgements and on the used cars, and tabulate its errors.

Each figure is the mean of what the command prints for its held-back queries, over several
random states. Nothing is set but the files.
"""

import argparse
import re
import tempfile
from pathlib import Path

import pandas as pd
from click.testing import CliRunner

from simlearn import read_cases
from simlearn.cli import main as simlearn
from simlearn.tables.writing import write_table

PAIRS = ("rectangles", "kinship", "morse", "faces")
ERRORS = ("index_error", "wrong_pairs")


def car_rankings(data, count, repeat, folder):
    """A file of `count` rankings of ten cars, in the order of myCBR's scores."""
    scores = read_cases(data / "mycbr" / "used_cars_scores.csv.gz")
    queries = scores["query"].drop_duplicates().sample(count, random_state=repeat)
    scores = scores[scores["query"].isin(queries) & (scores["query"] != scores["case"])]
    shown = scores.groupby("query").sample(10, random_state=repeat)
    ranks = shown.groupby("query")["utility"].rank(method="min", ascending=False)
    write_table(shown[["query", "case"]].assign(rank=ranks), path := folder / "cars.csv")
    return path


def tasks(data, repeat, folder):
    """Each task's name, and its arguments."""
    for count in (25, 150):
        rankings = car_rankings(data, count, repeat, folder)
        yield f"used cars, {count} rankings", [data / "mycbr/used_cars.csv", "--feedback", rankings]
    people = data / "judgements"
    for name in PAIRS:
        yield name, [people / f"{name}_items.csv", "--feedback", people / f"{name}_pairs.csv"]
    recipes = [people / "recipes_items.csv", "--feedback", people / "recipes_rankings.csv"]
    yield "recipes", [*recipes, "--favourite-as-query"]


def held_back_errors(arguments):
    result = CliRunner().invoke(simlearn, ["learn", *map(str, arguments)], catch_exceptions=False)
    if result.exit_code:
        raise SystemExit(result.stderr)
    errors = {}
    for error in ERRORS:
        default, learned = map(float, re.search(rf"{error} +(\S+) +(\S+)", result.stdout).groups())
        errors |= {f"{error}, default": default, f"{error}, learned": learned}
    return errors


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--repeats", type=int, default=8)
    arguments = parser.parse_args()
    rows = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for repeat in range(arguments.repeats):
            options = ["--out", folder / "measure.json", "--random-state", repeat, "--jobs", 1]
            for task, files in tasks(arguments.data, repeat, folder):
                rows.append({"task": task, **held_back_errors([*files, *options])})
    table = pd.DataFrame(rows)
    wins = (table["index_error, learned"] < table["index_error, default"]).groupby(table["task"])
    means = table.groupby("task", sort=False).mean()
    print(means.assign(**{"splits won": wins.sum()}).round(3).to_string())


if __name__ == "__main__":
    main()

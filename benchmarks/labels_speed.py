"""Time and memory of a default fit on one thread: beside NCA, and as the rows grow tenfold."""

import argparse
import resource
import sys
from functools import partial
from pathlib import Path

import pandas as pd
from label_peers import fit_nca, load_table
from threadpoolctl import threadpool_limits
from timing import seconds

from simlearn import CaseClassifier, CaseRegressor

TABLES = [
    "abalone",
    "adult",
    "bank_marketing",
    "bike_sharing",
    "mushroom",
    "nursery",
    "wine_quality",
]


def sample(table, rows: int):
    frame, y, classes = table
    taken = frame.sample(rows, random_state=0)
    return taken, y[taken.index], classes


def fit(frame, y, classes, n_jobs=1):
    kind = CaseClassifier if classes else CaseRegressor
    return kind(n_jobs=n_jobs, random_state=0).fit(frame, y)


def show(title: str, rows: dict) -> None:
    print(title, pd.DataFrame(rows).T.to_string(float_format="{:.2f}".format), "", sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--rows", type=int, default=4000)
    parser.add_argument("--tables", nargs="+", default=TABLES)
    options = parser.parse_args()
    tables = {name: load_table(options.data, name) for name in options.tables}
    threadpool_limits(1)
    for table in tables.values():
        fit(*sample(table, 300))  # loads or compiles the kernels

    # Memory comes first, as the peak would otherwise be NCA's.
    growth = {}
    for name, table in tables.items():
        many = min(len(table[1]), 13 * options.rows)
        few, all_of_them = (seconds(partial(fit, *sample(table, n))) for n in (many // 10, many))
        growth[name] = {"rows": many, "a tenth, s": few, "all, s": all_of_them}
        growth[name] |= {"ratio": all_of_them / few}
        growth[name] |= {"all on two threads, s": seconds(partial(fit, *sample(table, many), 2))}
    show("Ten times the rows", growth)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(
        f"Peak memory of the process: {peak / (1e6 if sys.platform == 'darwin' else 1e3):.0f} MB\n"
    )

    race = {}
    for name, table in tables.items():
        rows = sample(table, options.rows)
        ours, theirs = seconds(partial(fit, *rows)), seconds(partial(fit_nca, *rows), repeats=1)
        race[name] = {"simlearn, s": ours, "NCA, s": theirs, "times as fast": theirs / ours}
    show(f"A fit on {options.rows:,} rows", race)


if __name__ == "__main__":
    main()

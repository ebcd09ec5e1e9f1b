"""CPU time and memory of a default fit on one thread, as the rows grow tenfold.

`labels.py` has the time beside CatBoost's.
"""

import argparse
import resource
import sys
from pathlib import Path
from time import process_time

import pandas as pd
from label_peers import cases, load_table
from threadpoolctl import threadpool_limits

TABLES = ["abalone", "adult", "bank_marketing", "bike_sharing", "nursery", "wine_quality"]


def seconds(table, rows: int) -> float:
    frame, y, classes = table
    taken, began = frame.sample(rows, random_state=0), process_time()
    cases(frame, classes).fit(taken, y[taken.index])
    return process_time() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--tables", nargs="+", default=TABLES)
    options, growth = parser.parse_args(), {}
    threadpool_limits(1)
    for name in options.tables:
        table = load_table(options.data, name)
        seconds(table, 300)  # loads or compiles the kernels
        rows = len(table[1])
        few, many = seconds(table, rows // 10), seconds(table, rows)
        growth[name] = {"rows": rows, "a tenth, s": few, "all, s": many, "ratio": many / few}
    print(pd.DataFrame(growth).T.to_string(float_format="{:.2f}".format))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(f"Peak memory of the process: {peak / (1e6 if sys.platform == 'darwin' else 1e3):.0f} MB")


if __name__ == "__main__":
    main()

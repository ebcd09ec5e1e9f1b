"""Time `read_cases` against `pandas.read_csv` plus typing, on one thread.

Target: a million rows take at most twice as long. pandas is told the separator, the decimal
mark, the missing marker and the date format; `read_cases` works them out.
"""

import argparse
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow

from simlearn import read_cases

# name: (options for writing and reading, missing marker, date format, encoding)
STYLES = {
    "as programs write it": ({}, "", "%Y-%m-%d", "utf-8"),
    "with ? for missing": ({}, "?", "%m/%d/%Y", "utf-8"),
    "as German Excel saves it": ({"sep": ";", "decimal": ","}, "", "%d.%m.%Y", "cp1252"),
}


def make_cases(rows):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "price": rng.lognormal(8, 1, rows).round(2),
            "rating": np.where(rng.random(rows) < 0.05, np.nan, rng.random(rows).round(4)),
            "change": rng.normal(size=rows).round(6),
            "miles": rng.integers(0, 300_000, rows),
            "doors": rng.integers(2, 6, rows),
            "colour": rng.choice(["red", "blue", "crème", "dark green"], rows),
            "model": rng.choice([f"model {number}" for number in range(500)], rows),
            "sold": rng.random(rows) < 0.5,
            "built": pd.Timestamp("2000") + pd.to_timedelta(rng.integers(0, 9000, rows), unit="D"),
        },
        index=pd.Index([f"car{number}" for number in range(rows)], name="id"),
    )


def read_with_pandas(path, options, marker, date_format, encoding):
    table = pd.read_csv(path, index_col="id", na_values=[marker], encoding=encoding, **options)
    return table.assign(built=pd.to_datetime(table["built"], format=date_format))


def fastest(readers, repeats):
    """Each reader's best time, taking turns, and its table."""
    seconds, tables = [np.inf] * len(readers), [None] * len(readers)
    for _ in range(repeats):
        for number, read in enumerate(readers):
            start = time.perf_counter()
            tables[number] = read()
            seconds[number] = min(seconds[number], time.perf_counter() - start)
    return seconds, tables


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    pyarrow.set_cpu_count(1)
    cases = make_cases(arguments.rows)
    print(
        f"| {arguments.rows:,} rows × 10 columns | pandas | read_cases | Ratio |\n|---|---|---|---|"
    )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "cases.csv")
        for name, style in STYLES.items():
            options, marker, date_format, encoding = style
            cases.to_csv(path, na_rep=marker, date_format=date_format, encoding=encoding, **options)
            readers = [partial(read_with_pandas, path, *style), partial(read_cases, path, "id")]
            (theirs, ours), (expected, table) = fastest(readers, arguments.repeats)
            pd.testing.assert_frame_equal(table, expected)
            print(f"| {name} | {theirs:.2f} s | {ours:.2f} s | {ours / theirs:.2f} |")


if __name__ == "__main__":
    main()

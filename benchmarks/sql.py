"""DuckDB's top ten of ten million cases in Parquet, by `measure.to_sql`: time and peak memory.

python benchmarks/sql.py [--cases N] [--threads N]

Each query runs in a process of its own, which holds only DuckDB. Its answer is compared with
`Measure.retrieve` over the same file.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from simlearn import Measure
from simlearn.cases.kinds import Curve, Levels, Merit, Symbol
from simlearn.cases.schema import Schema
from simlearn.structure.structure import Group, Structure, as_factors

BATCH = 1_000_000
REGIONS = [f"region {number}" for number in range(30)]
KNOWLEDGE = {"price": {"scale": "log"}, "hotel": {"order": ["hostel", "inn", "hotel", "resort"]}}
QUERY = {
    "price": 900.0,
    "days": 10,
    "persons": 2,
    "start": "2027-07-01",
    "region": "region 7",
    "travel": "train",
    "hotel": "hotel",
    "latitude": 35.2,
    "longitude": 24.9,
}
IN_DUCKDB = """
import json, re, sys, time, duckdb
connection = duckdb.connect(config={"threads": sys.argv[1]})
connection.execute("SET enable_progress_bar = false")
statement = sys.stdin.read()
wall, cpu = time.perf_counter(), time.process_time()
rows = connection.execute(statement).fetchall()
wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
peak = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024
print(json.dumps([rows, wall, cpu, peak]))
"""


def trips(start, n):
    rng = np.random.default_rng(start)
    columns = {
        "price": rng.lognormal(6.8, 0.5, n).round(),
        "days": rng.integers(2, 22, n),
        "persons": rng.integers(1, 9, n),
        "start": pd.Timestamp("2027-01-01") + pd.to_timedelta(rng.integers(365, size=n), "D"),
        "region": pd.Categorical.from_codes(rng.integers(30, size=n), REGIONS),
        "travel": pd.Categorical.from_codes(rng.integers(3, size=n), ["car", "plane", "train"]),
        "hotel": pd.Categorical.from_codes(rng.integers(4, size=n), KNOWLEDGE["hotel"]["order"]),
        "latitude": rng.uniform(30, 60, n).round(3),
        "longitude": rng.uniform(-10, 30, n).round(3),
    }
    table = pd.DataFrame(columns, pd.RangeIndex(start, start + n, name="id"))
    table["price"] = table["price"].mask(rng.random(n) < 0.02)
    return table


def measures(sample):
    """The default, one with bent curves and full tables, and that one with more structure."""
    default = Measure.default(sample, {"attributes": KNOWLEDGE})
    attributes = []
    for attribute in default.schema.attributes:
        if isinstance(attribute, Curve):
            attribute = attribute.with_distances(attribute.span * np.array([0.1, 0.3, 1]))
        elif isinstance(attribute, Symbol):
            attribute = attribute.with_cells(np.argwhere(1 - np.eye(len(attribute.symbols))))
        attributes.append(attribute)
    rng = np.random.default_rng(0)

    def at_random(schema, structure=None):
        genes = rng.random(schema.n_genes)
        genes[schema.starts[:-1] + [attribute.equal for attribute in schema.attributes]] = 1
        return Measure(schema, genes, structure)

    cheapness = Merit.over(Levels.of(sample["price"], "number", 5))
    schema = Schema([*attributes, cheapness], [Levels.of(sample["travel"], "symbol", 3)])
    factors = as_factors(rng.choice([0.5, 1, 2], (3, len(schema))))
    structure = Structure((Group((4, 7), "best"), Group((0, 8))), "product", (factors,))
    return {
        "default": default,
        "curves and tables": at_random(Schema(attributes)),
        "with a merit, a context and groups": at_random(schema, structure),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=10_000_000)
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    sample = trips(0, 1_000)
    tried = measures(sample)
    best = {name: [] for name in tried}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "trips.parquet")
        with pq.ParquetWriter(path, pa.table(sample.reset_index()).schema) as writer:
            for start in range(0, options.cases, BATCH):
                batch = trips(start, min(BATCH, options.cases - start))
                writer.write_table(pa.table(batch.reset_index()), row_group_size=125_000)
                for name, measure in tried.items():
                    best[name] += measure.retrieve(QUERY, batch, n_jobs=1)["similarity"].tolist()
        size = path.stat().st_size / 2**20
        print(f"{options.cases:,} cases, {size:.0f} MB, {options.threads} threads")
        query = ", ".join(f'{value!r} AS "{name}"' for name, value in QUERY.items())
        for name, measure in tried.items():
            statement = (
                f"SELECT {measure.to_sql()} AS similarity, c.id FROM '{path}' AS c,"
                f" (SELECT {query}) AS q ORDER BY similarity DESC LIMIT 10"
            )
            command = [sys.executable, "-c", IN_DUCKDB, str(options.threads)]
            answer = subprocess.check_output(command, input=statement, text=True)
            rows, wall, cpu, peak = json.loads(answer)
            error = np.abs(np.array(rows)[:, 0] - sorted(best[name], reverse=True)[:10]).max()
            print(f"{name}: {wall:.1f} s, {cpu:.1f} CPU s, {peak:.0f} MB, off by {error:.0e}")
            if error > 1e-9:
                raise SystemExit("the target is 1e-9")


if __name__ == "__main__":
    main()

"""The speed of comparing text, beside scikit-learn's TF-IDF and a sparse matrix product.

python benchmarks/comparisons.py FOLDER

The folder has `cases.csv.gz` and `queries.csv.gz`, both with a column `title`.
"""

import argparse
from functools import partial
from pathlib import Path
from time import process_time

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer

from simlearn import Knowledge
from simlearn.cases.comparisons import other_comparisons
from simlearn.cases.schema import Schema

QUERIES_AT_ONCE = 32
PAIRS = 100_000


def cpu_seconds(function):
    """The least of a few calls."""
    times = []
    for _ in range(3):
        began = process_time()
        function()
        times.append(process_time() - began)
    return min(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    cases = pd.read_csv(folder / "cases.csv.gz", usecols=["title"])
    queries = pd.read_csv(folder / "queries.csv.gz", usecols=["title"])
    own = Schema.infer(cases, Knowledge(), queries)
    rng = np.random.default_rng(0)
    query_rows = rng.integers(len(queries), size=PAIRS)
    case_rows = rng.integers(len(cases), size=PAIRS)
    n_all = QUERIES_AT_ONCE * len(cases)
    print("comparison: encoding, µs a text; pairs and all against all, ns a pair")
    for attribute in [*own.attributes, *other_comparisons(own, cases, queries)]:
        asked = attribute.encode_queries(queries)
        offered = attribute.encode_cases(cases)
        encoding = cpu_seconds(partial(attribute.encode_cases, cases)) / len(cases)
        pairs = cpu_seconds(partial(attribute.place, asked[query_rows], offered[case_rows]))
        every = cpu_seconds(partial(attribute.place_all, asked[:QUERIES_AT_ONCE], offered))
        print(
            f"{attribute.name}: {1e6 * encoding:.0f}; "
            f"{1e9 * pairs / PAIRS:.0f}, {1e9 * every / n_all:.0f}"
        )
    vectorizer = TfidfVectorizer(analyzer="char", ngram_range=(3, 3), binary=True)
    matrix = vectorizer.fit_transform(cases["title"])
    by_token = matrix.T.tocsr()
    rows = vectorizer.transform(queries["title"])
    encoding = cpu_seconds(lambda: vectorizer.transform(cases["title"])) / len(cases)
    pairs = cpu_seconds(lambda: rows[query_rows].multiply(matrix[case_rows]).sum(axis=1))
    every = cpu_seconds(lambda: (rows[:QUERIES_AT_ONCE] @ by_token).toarray())
    print(
        f"scikit-learn and SciPy, trigrams: {1e6 * encoding:.0f}; "
        f"{1e9 * pairs / PAIRS:.0f}, {1e9 * every / n_all:.0f}"
    )


if __name__ == "__main__":
    main()

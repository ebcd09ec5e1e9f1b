"""Knowledge-base completion: accuracy, CPU time and memory on the public splits.

    python benchmarks/graphs.py                          # the default and the paper's method
    python benchmarks/graphs.py WN18RR --methods all     # every scoring with every similarity

Each row runs in a fresh process, whose CPU seconds cover imports, reading, training and the test.
Run it twice after an install: the first run also compiles the kernels.
"""

import argparse
import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

# Each data set's test split, and the directions in which it is customarily asked.
DATA_SETS = {
    "WN18RR": ("test", "both"),
    "NELL-995": ("test_seen", "tails"),
    "UMLS": ("test", "both"),
    "Kinship": ("test", "both"),
}
METHODS = [
    f"{scoring}/{similarity}"
    for scoring in ("paper", "precision", "learned")
    for similarity in ("random", "cosine", "learned")
]


def measure(name: str, method: str, options: argparse.Namespace) -> str:
    import pandas as pd

    from simlearn.graphs import PathReasoner, read_triples

    test, direction = DATA_SETS[name]
    splits = {
        split: read_triples(options.data / "graphs" / name / f"{split}.tsv.gz")
        for split in {"train", "valid", "test", test}
    }
    reasoner = PathReasoner()
    if method != "default":
        scoring, similarity = method.split("/")
        reasoner = PathReasoner.paper() if scoring == "paper" else PathReasoner(scoring)
        reasoner.set_params(similarity=similarity)
    start = time.perf_counter()
    reasoner.set_params(random_state=options.seed, n_jobs=options.jobs).fit(splits["train"])
    known = pd.concat([splits["valid"], splits["test"]])
    figures = reasoner.evaluate(splits["valid" if options.valid else test], known, direction)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    cells = [name, method, *(f"{value:.3f}" for value in figures.iloc[:4])]
    cells += [
        f"{time.process_time():.0f}",
        f"{time.perf_counter() - start:.0f}",
        f"{megabytes:.0f}",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", metavar="DATA_SET", help=", ".join(DATA_SETS))
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument(
        "--methods",
        nargs="+",
        choices=["default", "all", *METHODS],
        default=["default", "paper/cosine"],
    )
    parser.add_argument("--valid", action="store_true", help="use the validation splits")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, help="threads; by default one for each core")
    options = parser.parse_args()
    if unknown := set(options.names) - set(DATA_SETS):
        parser.error(f"unknown data set {unknown.pop()}")

    print("| Data | Method | MRR | Hits@1 | Hits@3 | Hits@10 | CPU s | Wall s | Peak MB |")
    print("|---" * 9 + "|")
    spawn = multiprocessing.get_context("spawn")
    for name in options.names or DATA_SETS:
        for method in METHODS if "all" in options.methods else options.methods:
            with ProcessPoolExecutor(1, spawn) as pool:
                print(pool.submit(measure, name, method, options).result(), flush=True)


if __name__ == "__main__":
    main()

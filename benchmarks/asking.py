"""How many suggested rankings match the test error of 100 random ones of the same length.

python benchmarks/asking.py [--teachers 5] [--batch 10] [--data ../shared/data]
python benchmarks/asking.py --wait
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
import teachers

from simlearn import MeasureLearner

RANDOM_LISTS, RANDOM_REPEATS = 100, 2
TARGETS = {0.0: 50, 0.3: 75}  # by the teacher's noise


def fitted(problem, feedback):
    return MeasureLearner(random_state=0, n_jobs=1).fit(problem.cases, feedback, problem.queries)


def error(problem, learner, test):
    return learner.measure_.evaluate(problem.cases, test, problem.queries)["wrong_pairs"]


def suggested_errors(problem, test, noise, batch, rng):
    """The test error after each batch of suggested lists, up to the target."""
    learner, feedback, errors = MeasureLearner(random_state=0), None, {}
    queries = problem.queries[: -problem.n_test]
    for done in range(0, TARGETS[noise], batch):
        n = min(batch, TARGETS[noise] - done)
        lists = learner.suggest(queries, problem.cases, n)
        rows = problem.queries.index.get_indexer(lists.groupby("list")["query"].first())
        shown = problem.cases.index.get_indexer(lists["case"]).reshape(n, -1)
        answers = problem.judge(rows, shown, rng, noise)
        feedback = answers if feedback is None else feedback + answers
        learner = fitted(problem, feedback)
        errors[done + n] = error(problem, learner, test)
    return pd.Series(errors)


def lists_needed(ratios):
    """Where the ratio to the random lists' error falls to 1 for good, by interpolation."""
    above = np.flatnonzero(ratios > 1)
    if not above.size:
        return f"at most {ratios.index[0]}"
    if above[-1] == len(ratios) - 1:
        return f"more than {ratios.index[-1]}"
    around = ratios.iloc[[above[-1] + 1, above[-1]]]
    return f"{np.interp(0, np.log(around), around.index):.0f}"


def print_wait(problem):
    """How long a teacher waits between an answer and the next question."""
    for answers in (1, 10, 50):  # the first round also loads the kernels
        feedback = problem.training(answers, np.random.default_rng(0), length=5, noise=0.3)
        start = time.perf_counter()
        fitted(problem, feedback).suggest(problem.queries, problem.cases, length=5)
        print(f"After {answers} answers: {time.perf_counter() - start:.2f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--teachers", type=int, default=5, help="how many synthetic ones")
    parser.add_argument("--first", type=int, default=0, help="the first one's seed")
    parser.add_argument("--batch", type=int, default=10, help="lists between two fits")
    parser.add_argument("--noise", type=float, choices=TARGETS, help="only this one")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--wait", action="store_true", help="only time one step of teaching")
    options = parser.parse_args()
    if options.wait:
        print_wait(teachers.synthetic(options.first))
        return
    problems = [teachers.synthetic(options.first + seed) for seed in range(options.teachers)]
    if (options.data / "mycbr").is_dir():
        problems.append(teachers.used_cars(options.data))
    for noise in TARGETS if options.noise is None else [options.noise]:
        print(
            f"\nNoise {noise}: wrong pairs from {RANDOM_LISTS} random, {TARGETS[noise]} suggested"
        )
        ratios = []
        for problem in problems:
            test, rng = problem.test(), np.random.default_rng(0)
            draws = (
                problem.training(RANDOM_LISTS, rng, noise=noise) for _ in range(RANDOM_REPEATS)
            )
            random = np.mean([error(problem, fitted(problem, draw), test) for draw in draws])
            suggested = suggested_errors(problem, test, noise, options.batch, rng)
            ratios.append(suggested / random)
            figures = f"{random:.4f}  {suggested.iloc[-1]:.4f}"
            print(f"  {problem.name:<14}{figures}  needs {lists_needed(ratios[-1])}", flush=True)
        mean = np.exp(np.log(pd.DataFrame(ratios)).mean())
        print(f"  Geometric mean of the ratio, by lists: {mean.round(2).to_dict()}")
        print(f"  Suggested lists needed: {lists_needed(mean)} (target {TARGETS[noise]})")


if __name__ == "__main__":
    main()

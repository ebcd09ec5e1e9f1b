"""How fits and batches scale over threads, worker processes and Ray workers.

python benchmarks/scaling.py                                  # about four minutes on two cores
python benchmarks/scaling.py --threads 1 2 4 8 16 --workers   # no Ray, which need not be installed
"""

import argparse
import sys
from contextlib import contextmanager
from functools import partial
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import timing
from teachers import synthetic

from simlearn import MeasureLearner, run_batch
from simlearn.base.lanes import NARROW
from simlearn.cluster import connected
from simlearn.cluster.evaluators import Threads, open_evaluator
from simlearn.fitness.lists import shard_count
from simlearn.studies.batch import read_batch

PROJECTED_CORES = 64
PLACEMENTS_IN_A_LIST = 10 * 11  # cases × attributes


class Fit(NamedTuple):
    seconds: float
    genes: np.ndarray
    calls: list[float]  # the seconds of each `map`; on threads only
    shards: int
    generations: int


@contextmanager
def timing_calls():
    calls, shards, plain = [], [0], Threads.map

    def recording(evaluator, *arguments):
        results = []
        calls.append(timing.seconds(lambda: results.extend(plain(evaluator, *arguments)), 1))
        shards[0] = len(results)
        return results

    with patch.object(Threads, "map", recording):
        yield calls, shards


def fit(problem, feedback, **settings):
    learner = MeasureLearner(random_state=0, **settings)
    with timing_calls() as (calls, shards):
        seconds = timing.seconds(lambda: learner.fit(problem.cases, feedback, problem.queries), 1)
    print(f"fit of {len(feedback):,} lists, {settings}: {seconds:.2f} s", file=sys.stderr)
    return Fit(seconds, learner.measure_.genes, calls, shards[0], len(learner.history_))


def batch(repeats, n_jobs, cluster=None, **settings):
    """Seconds and errors of 4 × `repeats` runs."""
    study = {"domains": "pc", "filters": ["m", "me"], "sizes": [10, 25], "settings": settings}
    with TemporaryDirectory() as out:
        work = partial(run_batch, study | {"repeats": repeats}, out, cluster, n_jobs=n_jobs)
        seconds, rows = timing.seconds(work, 1), read_batch(out)
    print(f"batch of {len(rows)}, {n_jobs=}, {cluster=}: {seconds:.2f} s", file=sys.stderr)
    return seconds, rows["test_error"].to_numpy()


def start_up(n_jobs, cluster=None):
    """Seconds for a batch whose runs do next to nothing, at least one for each worker."""
    return batch(-(-n_jobs // 4), n_jobs, cluster, generations=1)[0]


def echo(shard, theta):
    return theta[0], theta + 0


def round_trip(n_genes, shards, workers):
    """Median seconds of a `map` that sends θ and gets a gradient for each shard, without work."""
    theta = np.zeros((n_genes, NARROW), np.float32)
    with open_evaluator([np.zeros(1)] * shards, workers, "local") as evaluator:
        trips = [timing.seconds(lambda: evaluator.map(echo, theta), 1) for _ in range(100)]
    return np.median(trips[20:])


def scaling_rows(work, on, results):
    """`results` has the seconds and the outcome for each number of workers, fewest first."""
    for count, (seconds, outcome, *_) in results.items():
        first, expected, *_ = next(iter(results.values()))
        np.testing.assert_array_equal(outcome, expected)
        yield f"| {work} | {on} | {count} | {seconds:.1f} | {first / seconds:.2f} |"


def cost_model(large, usual, n_lists, trips):
    """A fit's seconds as a function of its lists and of Ray workers, or of threads without Ray.

    The work in `map` calls divides among the workers. All else is taken to be serial: preparation,
    the operators, and all of a round trip, of which a part grows with the tasks and the shards.
    """
    n_calls = len(usual.calls)
    work = n_calls * np.mean(large.calls) / n_lists
    preparation = (large.seconds - sum(large.calls)) / n_lists
    operators = usual.seconds - sum(usual.calls)
    one, bare, full, workers = trips
    per_task = max(bare - one, one / 2) / max(workers - 1, 1)
    per_shard = max(full - bare, 0) / large.shards

    def seconds(lists, cores, ray=True):
        shards = np.vectorize(shard_count)(lists * PLACEMENTS_IN_A_LIST)
        cores = np.minimum(cores, shards)
        largest_share = np.ceil(shards / cores) / shards
        trip = one + per_task * (cores - 1) + per_shard * shards if ray else 0
        return operators + lists * (preparation + work * largest_share) + n_calls * trip

    return seconds


def print_projection(seconds):
    sizes = np.geomspace(100, 4_500_000, 2000)
    print("\nProjection, not a measurement: the lists from which Ray beats threads, if started\n")
    print("| Ray workers | Against 1 thread | Against 8 threads |\n|---|---|---|")
    for workers in (2, 16, PROJECTED_CORES):
        pays = [sizes[seconds(sizes, workers) < seconds(sizes, n, ray=False)] for n in (1, 8)]
        shown = [f"{float(f'{found[0]:.2g}'):,.0f}" if found.size else "never" for found in pays]
        print(f"| {workers} | {' | '.join(shown)} |")
    print(
        f"\nProjection, not a measurement: 80 generations on up to {PROJECTED_CORES} Ray workers\n"
    )
    print("| Lists | 1 thread (s) | All workers (s) | Speed-up | Best n_jobs | Speed-up |")
    print("|---|---|---|---|---|---|")
    for lists in (10_000, 100_000, 1_000_000, 4_000_000):
        alone, each = seconds(lists, 1, False), seconds(lists, np.arange(1, PROJECTED_CORES + 1))
        print(
            f"| {lists:,} | {alone:,.0f} | {each[-1]:,.0f} | {alone / each[-1]:.1f} "
            f"| {each.argmin() + 1} | {alone / each.min():.1f} |"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--workers", type=int, nargs="*", default=[1, 2], help="none: skip Ray")
    parser.add_argument("--lists", type=int, default=150_000, help="rankings in the large fit")
    parser.add_argument("--generations", type=int, default=9, help="of the large fit")
    parser.add_argument("--runs", type=int, default=40, help="in the batch, a multiple of 4")
    options = parser.parse_args()
    threads, workers = sorted({1, *options.threads}), sorted(options.workers)

    problem, rng = synthetic(0), np.random.default_rng(0)
    few, many = problem.training(50, rng), problem.training(options.lists, rng)
    large = partial(fit, problem, many, generations=options.generations)
    of_fit, of_batch = f"One fit, {options.lists:,} rankings", f"Batch of {options.runs} runs"
    fit(problem, few, generations=2), start_up(1)  # loads the kernels
    usual = fit(problem, few, n_jobs=1)

    fits = {n: large(n_jobs=n) for n in threads}
    rows = list(scaling_rows(of_fit, "threads", fits))
    # Worker processes start with each batch, so a batch of trifles measures what to take off.
    starts = {n: start_up(n) - start_up(1) if n > 1 else 0 for n in threads}
    batches = {n: batch(options.runs // 4, n) for n in threads}
    batches = {n: (seconds - starts[n], errors) for n, (seconds, errors) in batches.items()}
    rows += scaling_rows(of_batch, "processes", batches)
    facts = {f"Starting {threads[-1]} worker processes": f"{starts[threads[-1]]:.1f} s"}

    if workers:
        began, most = perf_counter(), workers[-1]
        with connected("local", most):
            facts["Starting a private Ray"] = f"{perf_counter() - began:.1f} s"
            facts["Its workers' first runs, with imports"] = f"{start_up(most, 'local'):.1f} s"
            large(n_jobs=most, cluster="local", generations=1, refine=False)
            on_ray = {n: large(n_jobs=n, cluster="local") for n in workers}
            ray_batches = {n: batch(options.runs // 4, n, "local") for n in workers}
            shapes = (1, 1), (most, most), (fits[1].shards, most)
            trips = [round_trip(len(usual.genes), *shape) for shape in shapes]
        np.testing.assert_array_equal(on_ray[most].genes, fits[1].genes)
        np.testing.assert_array_equal(ray_batches[most][1], batches[1][1])
        rows += [*scaling_rows(of_fit, "Ray", on_ray), *scaling_rows(of_batch, "Ray", ray_batches)]
        for (shards, count), seconds in zip(shapes, trips, strict=True):
            facts[f"Round trip (workers: {count}, shards: {shards})"] = f"{1000 * seconds:.1f} ms"
        per_generation = len(usual.calls) / usual.generations
        facts["Round trips in a default generation"] = f"{per_generation:.0f}"
        facts[f"Their cost on {most} workers"] = f"{1000 * per_generation * trips[1]:.0f} ms"

    print("| Work | On | Workers | Seconds after start-up | Speed-up |\n|---|---|---|---|---|")
    print(*rows, sep="\n")
    print("\n| Fixed cost | |\n|---|---|")
    print(*(f"| {name} | {value} |" for name, value in facts.items()), sep="\n")
    if workers:
        print_projection(cost_model(fits[1], usual, options.lists, (*trips, most)))


if __name__ == "__main__":
    main()

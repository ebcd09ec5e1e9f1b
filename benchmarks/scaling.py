"""How fits and batches scale over threads, worker processes and Ray workers.

python benchmarks/scaling.py                                         # two threads, two Ray workers
python benchmarks/scaling.py --threads 2 4 8 16 --workers --traced   # Ray need not be installed

The projection replays a fit on one thread, in which every task was timed:
- In the search, each generation's broods go to the first free worker once the driver has bred them.
  It lasts until the last one ends, plus a measured round trip, plus the driver's unpickling.
- In the averaging, each step's shards are shared likewise among the driver's threads.
- All else is serial. Workers are as quick as this core, and have started. The network is loopback.
The same model is shown for the Ray workers that were measured, as a check.
"""

import argparse
import pickle
import sys
from contextlib import contextmanager
from functools import partial
from tempfile import TemporaryDirectory
from time import perf_counter, process_time
from unittest.mock import patch

import numpy as np
import timing
from families import SHAPES, teacher

from simlearn import MeasureLearner, run_batch
from simlearn.base.threads import thread_count
from simlearn.cluster import connected
from simlearn.cluster.evaluators import Threads
from simlearn.cluster.workers import workers_for
from simlearn.studies.batch import read_batch

PROJECTED_WORKERS, DRIVERS_THREADS = (16, 64), 16
# name: (the table's shape, rankings, the learner's settings)
PROBLEMS = {
    "hard": (SHAPES[3], 2000, {}),
    "wide": (SHAPES[3], 2000, {"population": 512}),
    "large": (SHAPES[2], 100_000, {}),
}


class Work:
    """One fit, to a teacher with ratios and two other sorts of structure."""

    def __init__(self, name, scale, generations):
        shape, rankings, self.settings = PROBLEMS[name]
        self.settings = self.settings | {"generations": generations, "random_state": 0}
        self.problem, _ = teacher("several", 0, shape)
        self.feedback = self.problem.training(round(scale * rankings), np.random.default_rng(0))
        sizes = f"{len(self.feedback):,} rankings, {self.problem.cases.shape[1]} attributes"
        self.title = f"{name}: {sizes}, population {self.settings.get('population', 'auto')}"

    def fit(self, **options):
        """Its seconds, and the measure."""
        learner, problem = MeasureLearner(**self.settings | options), self.problem
        spent = timing.seconds(
            lambda: learner.fit(problem.cases, self.feedback, problem.queries), 1
        )
        print(f"{self.title}, {options}: {spent:.2f} s", file=sys.stderr)
        return spent, learner.measure_.to_dict()


def cpu_timed(function, *arguments):
    began = process_time()
    return function(*arguments), process_time() - began


class Trace:
    """The CPU seconds of each task of a fit on one thread, and of all that lies between them."""

    def __init__(self, work):
        self.generations = []  # for each brood, when the driver has sent it, and its seconds
        self.steps = []  # the seconds of each shard
        self.packing = self.unpacking = self.breeding = 0.0
        with (
            patch("simlearn.learning.search.workers_for", self._workers),
            patch.object(Threads, "map", lambda *arguments: self._map(*arguments)),
        ):
            self.fit, seconds = cpu_timed(lambda: work.fit(n_jobs=1))
        self.seconds = seconds - self.packing - self.unpacking
        raising = sum(seconds for broods in self.generations for _, seconds in broods)
        self.searching, self.averaging = self.breeding + raising, sum(map(sum, self.steps))
        self.serial = self.seconds - self.searching - self.averaging

    @contextmanager
    def _workers(self, task, *_):
        def mapping(broods):
            broods, sent, timed, raised = iter(broods), 0.0, [], []
            while True:
                brood, breeding = cpu_timed(next, broods, None)
                self.breeding += breeding
                if brood is None:
                    break
                _, packing = cpu_timed(pickle.dumps, brood)
                result, seconds = cpu_timed(task, brood)
                # A worker packs its result, and the driver unpacks it. Both count as the driver's.
                self.unpacking += cpu_timed(lambda one: pickle.loads(pickle.dumps(one)), result)[1]
                self.packing += packing
                sent += breeding + packing
                timed.append((sent, seconds))
                raised.append(result)
            self.generations += [timed] if timed else []
            return raised

        yield mapping

    def _map(self, threads, task, *arguments):
        timed = [cpu_timed(task, shard, *arguments) for shard in threads.shards]
        self.steps.append([seconds for _, seconds in timed])
        return [result for result, _ in timed]

    def projected(self, workers, threads, round_trip):
        """Seconds of (the search, the averaging's shards, all the rest)."""
        search = sum(last_end(broods, workers) for broods in self.generations)
        trips = sum(round_trip(len(broods)) for broods in self.generations)
        averaging = sum(last_end([(0, own) for own in step], threads) for step in self.steps)
        return search + trips + self.unpacking, averaging, self.serial


def last_end(tasks, workers):
    """Each task is (when it may start, its seconds), and goes to the first worker that is free."""
    free = np.zeros(min(workers, len(tasks)))
    for earliest, seconds in tasks:
        free[free.argmin()] = max(free.min(), earliest) + seconds
    return free.max()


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


def round_trips(workers):
    """The seconds of a round trip as a function of its tasks, from trips without any work."""
    with workers_for(abs, workers, "local") as mapping:
        one, all_ = (
            np.median([timing.seconds(partial(mapping, range(n)), 1) for _ in range(50)])
            for n in (1, workers)
        )
    per_task = max(all_ - one, one / 2) / max(workers - 1, 1)
    return lambda tasks: one + per_task * (tasks - 1)


def scaling_rows(work, on, results, expected):
    """`results` has the seconds and the outcome for each number of workers, fewest first."""
    first, _ = next(iter(results.values()))
    for count, (seconds, outcome) in results.items():
        np.testing.assert_equal(outcome, expected)
        yield work, on, count, f"{seconds:.1f}", f"{first / seconds:.2f}"


def stage_rows(traces):
    for work, trace in traces.items():
        broods = np.median([len(seconds) for seconds in trace.generations])
        shards = max(map(len, trace.steps))
        parts = (f"{part:.1f}" for part in (trace.searching, trace.averaging, trace.serial))
        bound = trace.seconds / sum(trace.projected(sys.maxsize, sys.maxsize, lambda _: 0))
        yield work.title, *parts, len(trace.generations), f"{broods:.0f}", shards, f"{bound:.1f}"


def projection_rows(traces, round_trip, measured):
    for work, trace in traces.items():
        for workers in sorted({*measured.get(work, {}), *PROJECTED_WORKERS}):
            known = measured.get(work, {}).get(workers)
            threads = thread_count(None) if known else DRIVERS_THREADS
            parts = trace.projected(workers, threads, round_trip)
            shown = (f"{part:.1f}" for part in (*parts, sum(parts)))
            speed_ups = trace.searching / parts[0], trace.seconds / sum(parts)
            check = f"{known[0]:.1f}" if known else ""
            yield work.title, workers, threads, *shown, check, *(f"{s:.1f}" for s in speed_ups)


def print_table(title, columns, rows):
    print(f"\n{title}\n")
    for row in (columns, ["---"] * len(columns), *rows):
        print("|", " | ".join(map(str, row)), "|")


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--workers", type=int, nargs="*", default=[1, 2], help="none: skip Ray")
    problems = partial(parser.add_argument, nargs="*", choices=PROBLEMS)
    problems("--measured", default=["hard"], help="the fits to time on each number of workers")
    problems("--traced", default=["wide", "large"], help="more to project; minutes each")
    parser.add_argument("--scale", type=float, default=1, help="a factor on the rankings")
    parser.add_argument("--generations", type=int, help="by default, the learner's own choice")
    parser.add_argument("--runs", type=int, default=40, help="in the batch: 0, or a multiple of 4")
    return parser.parse_args()


def main():
    options = parse_options()
    threads, workers = sorted({1, *options.threads}), sorted(options.workers)
    names = dict.fromkeys([*options.measured, *options.traced])
    every_work = {name: Work(name, options.scale, options.generations) for name in names}
    works = [every_work[name] for name in options.measured]
    repeats, of_batch = options.runs // 4, f"Batch of {options.runs} runs"
    trifle = Work("hard", 0.01, 3)
    trifle.fit(n_jobs=1)  # loads the kernels

    rows, facts, expected = [], {}, {}
    traces = {work: Trace(work) for work in every_work.values()}
    for work in works:
        fits = {1: traces[work].fit} | {n: work.fit(n_jobs=n) for n in threads[1:]}
        expected[work] = fits[1][1]
        rows += scaling_rows(work.title, "threads", fits, expected[work])
    if repeats:
        # Worker processes start with each batch, so a batch of trifles measures what to take off.
        starts = {n: start_up(n) - start_up(1) if n > 1 else 0 for n in threads}
        batches = {n: batch(repeats, n) for n in threads}
        batches = {n: (seconds - starts[n], errors) for n, (seconds, errors) in batches.items()}
        rows += scaling_rows(of_batch, "processes", batches, batches[1][1])
        facts[f"Starting {threads[-1]} worker processes"] = f"{starts[threads[-1]]:.1f} s"
    if workers:
        began, most = perf_counter(), workers[-1]
        with connected("local", most):
            facts["Starting a private Ray"] = f"{perf_counter() - began:.1f} s"
            first_fit, _ = trifle.fit(n_jobs=most, cluster="local", population=8 * most)
            facts["Its workers' first fit, with imports"] = f"{first_fit:.1f} s"
            round_trip = round_trips(most)
            on_ray = {w: {n: w.fit(n_jobs=n, cluster="local") for n in workers} for w in works}
            for work in works:
                rows += scaling_rows(work.title, "Ray", on_ray[work], expected[work])
            if repeats:
                start_up(most, "local")
                ray_batches = {n: batch(repeats, n, "local") for n in workers}
                rows += scaling_rows(of_batch, "Ray", ray_batches, batches[1][1])
        facts |= {f"A round trip, tasks: {n}": f"{1e3 * round_trip(n):.1f} ms" for n in {1, most}}

    print_table("Measured", ["Work", "On", "Workers", "Seconds after start-up", "Speed-up"], rows)
    print_table("Fixed costs", ["", "Time"], facts.items())
    stages = ["Search, s", "Averaging, s", "Serial, s"]
    counts = ["Round trips", "Broods in one", "Shards", "Speed-up with unlimited workers"]
    print_table("Where one thread's time goes", ["Work", *stages, *counts], stage_rows(traces))
    if workers:
        columns = ["Work", "Ray workers", "Driver's threads", *stages, "In all, s", "Measured, s"]
        columns += ["Speed-up of the search", "Of the fit"]
        rows = projection_rows(traces, round_trip, on_ray)
        print_table("Projection, not a measurement: against one thread", columns, rows)


if __name__ == "__main__":
    main()

"""The service with 100,000 cases: requests a second, the slowest answers, and memory.

Needs wrk. Every request asks for the best 10 cases of one of 2,000 queries that give every
attribute, over 16 connections. Name parts to run only those: rate, disturbed, memory.

`/retrieve` passes the guard and then skips FastAPI's routing. So there are two empty routes:
`/health`, which does not skip it, and `/empty`, which this script adds beside `/retrieve`.
"""

import json
import os
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import httpx
import numpy as np
import psutil
from teachers import mixed_table

from simlearn import Feedback, Measure, MeasureLearner, write_table

CASES, QUERIES, RANKINGS = 100_000, 2_000, 250
CONNECTIONS, SECONDS, ROUNDS = 16, 2, 3
WRITES_A_SECOND = 20
REQUESTS = 100_000
SHAPES = {
    "3 numbers, 2 symbols": {"n_numbers": 3, "symbol_counts": (4, 6)},
    "6 numbers, 5 symbols": {},
}

SCRIPT = """
local requests, turn = {}, 0
function init(arguments)
  for body in io.lines(arguments[1]) do
    requests[#requests + 1] = wrk.format("POST", nil, {["Content-Type"] = "application/json"}, body)
  end
  requests[1] = requests[1] or wrk.format("GET")
end
function request()
  turn = turn % #requests + 1
  return requests[turn]
end
function done(summary, latency)
  local errors = summary.errors
  io.stderr:write(string.format("%d %d %d %d", summary.requests, summary.duration,
    latency:percentile(99), errors.status + errors.timeout + errors.read))
end
"""

SERVER = """
import runpy
from simlearn.service import application, routes

short_cut = application._with_short_cut

def with_empty_route(*arguments):
    others = short_cut(*arguments)

    async def route(scope, receive, send):
        is_empty = scope["path"] == "/empty"
        responder = routes.json_response({"status": "ok"}) if is_empty else others
        await responder(scope, receive, send)

    return route

application._with_short_cut = with_empty_route
runpy.run_module("simlearn", run_name="__main__")
"""


class Service:
    """A running server, with a learned measure and the rankings to learn another."""

    def __init__(self, folder, url, process, queries):
        self.folder = folder
        self.url = url
        self.process = process
        self.queries = queries
        self.client = httpx.Client(base_url=url, timeout=600, trust_env=False)

    def learn(self, **body):
        self.client.post("learning", json=body).raise_for_status()
        while (state := self.client.get("learning").json())["state"] == "running":
            time.sleep(0.2)
        assert state["state"] == "done", state

    def load(self, route, seconds=SECONDS):
        """Requests, their number a second, the 99th percentile in ms, and CPU µs for each."""
        bodies = self.folder / "bodies" if route == "retrieve" else os.devnull
        command = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "-s", self.folder / "wrk.lua"]
        before = sum(self.process.cpu_times()[:2])
        run = subprocess.run([*command, self.url + route, "--", bodies], capture_output=True)
        requests, microseconds, slow, errors = map(int, run.stderr.split())
        assert not errors, f"{errors} requests failed"
        cpu = sum(self.process.cpu_times()[:2]) - before
        return requests, 1e6 * requests / microseconds, slow / 1e3, 1e6 * cpu / requests


@contextmanager
def serving(shape):
    rng = np.random.default_rng(0)
    table = mixed_table(CASES + QUERIES, rng, **shape)
    cases, queries = table[:CASES].rename_axis("id"), table[CASES:]
    names = list(table)
    weights = dict(zip(names, rng.dirichlet(np.full(len(names), 1.5)), strict=True))
    truth = Measure.default(cases).with_weights(weights)

    def teacher(query, shown):
        return truth.similarity(query, shown)[0]

    feedback = Feedback.from_teacher(teacher, queries[: 2 * RANKINGS], cases, random_state=0)
    earlier = feedback.for_queries(queries.index[:RANKINGS])
    measure = MeasureLearner(random_state=0, n_jobs=1).fit(cases, earlier, queries).measure_
    with TemporaryDirectory() as name:
        folder = Path(name)
        measure.save(folder / "measure.json")
        write_table(cases, folder / "cases.parquet")
        records = queries.to_dict("records")
        lines = (json.dumps({"query": query, "k": 10}) for query in records)
        (folder / "bodies").write_text("\n".join(lines))
        (folder / "wrk.lua").write_text(SCRIPT)
        options = ["--store=s.db", "--measure=measure.json", "--cases=cases.parquet", "--port=0"]
        command = [sys.executable, "-c", SERVER, "serve", *options]
        server = subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True)
        try:
            url = next(word for line in server.stderr for word in line.split() if "http://" in word)
            service = Service(folder, url, psutil.Process(server.pid), records)
            later = feedback.for_queries(queries.index[RANKINGS : 2 * RANKINGS]).to_frame()
            rankings = [
                {"query": records[query - CASES], "ranking": rows["case"].tolist()}
                for query, rows in later.groupby("query")
            ]
            service.client.post("feedback/batch", json={"feedback": rankings}).raise_for_status()
            service.load("retrieve", 1)
            yield service
        finally:
            server.terminate()
            server.wait()


def rate(service):
    routes = ("retrieve", "health", "empty")
    rounds = [[service.load(route) for route in routes] for _ in range(ROUNDS)]
    figures = np.median(rounds, axis=0)
    _, full_rate, _, full_cpu = figures[0]
    for route, (_, a_second, _, cpu) in zip(routes, figures, strict=True):
        ratios = f"; ratio {full_rate / a_second:.2f}, by CPU time {cpu / full_cpu:.2f}"
        print(f"  /{route:9} {a_second:7,.0f} a second, {cpu:4.0f} CPU µs each", end="")
        print("" if route == "retrieve" else f"{ratios}; the target is 0.5")


@contextmanager
def disturbing(service):
    """Cases are added, changed and removed in turn, and one learning follows another."""
    stop = threading.Event()
    done = {"writes": 0, "learnings": 0}

    def write():
        rng = np.random.default_rng(1)
        began = time.monotonic()
        while not stop.wait(began + done["writes"] / WRITES_A_SECOND - time.monotonic()):
            turn = done["writes"]
            label = rng.integers(CASES) if turn % 3 == 1 else f"new{turn // 3}"
            if turn % 6 == 5:
                service.client.delete(f"cases/{label}").raise_for_status()
            else:
                case = service.queries[turn % QUERIES]
                service.client.put(f"cases/{label}", json=case).raise_for_status()
            done["writes"] += 1

    def learn():
        while not stop.is_set():
            done["learnings"] += 1
            service.learn()

    threads = [threading.Thread(target=work) for work in (write, learn)]
    for thread in threads:
        thread.start()
    yield done
    assert all(thread.is_alive() for thread in threads)
    stop.set()
    for thread in threads:
        thread.join()


def disturbed(service):
    service.learn(go_live=False)  # so that the worker is learning later, and not importing
    quiet = median(service.load("retrieve")[2] for _ in range(ROUNDS))
    with disturbing(service) as done:
        busy = median(service.load("retrieve")[2] for _ in range(ROUNDS))
    print(f"  99th percentile: {quiet:.1f} ms quiet, {busy:.1f} ms during", end=" ")
    print(f"{done['writes']} writes and {done['learnings']} learnings")
    print(f"  ratio {busy / quiet:.2f}; the target is 2 at most")


def memory(service):
    served = 0
    sizes = [service.process.memory_info().rss / 2**20]
    while served < REQUESTS:
        served += service.load("retrieve")[0]
        sizes.append(service.process.memory_info().rss / 2**20)
    print(f"  memory: {sizes[0]:.1f} MiB, and at most {max(sizes):.1f} over {served:,} requests")


def main(names=()):
    parts = [part for part in (rate, disturbed, memory) if part.__name__ in names or not names]
    for title, shape in SHAPES.items():
        with serving(shape) as service:
            print(f"{title}; the machine's load was {os.getloadavg()[0]:.1f}", flush=True)
            for part in parts:
                part(service)


if __name__ == "__main__":
    main(sys.argv[1:])

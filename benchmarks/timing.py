"""Timing helpers for the benchmarks."""

from time import perf_counter


def seconds(function, repeats=3):
    """The least wall time of a few calls."""
    times = []
    for _ in range(repeats):
        began = perf_counter()
        function()
        times.append(perf_counter() - began)
    return min(times)

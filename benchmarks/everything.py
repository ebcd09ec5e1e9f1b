"""Time every feature, through Python and the command, on small, large and awkward inputs.

Each entry runs in a process of its own, on one thread. The memory is that process's peak, with its
inputs and the libraries. Give words to run only the entries whose names contain one.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
HERE = Path(__file__).resolve().parent


def run(arguments, folder, **environment):
    """Wall seconds, peak megabytes and output of one process."""
    environment = os.environ | ONE_THREAD | {"PYTHONPATH": str(HERE)} | environment
    with tempfile.TemporaryFile("w+") as output:
        began = perf_counter()
        child = subprocess.Popen(
            [sys.executable, *arguments], cwd=folder, env=environment, stdout=output, stderr=output
        )
        _, status, usage = os.wait4(child.pid, 0)
        spent = perf_counter() - began
        output.seek(0)
        text = output.read()
    if status:
        raise SystemExit(f"{' '.join(arguments)} failed:\n{text[-2000:]}")
    return spent, usage.ru_maxrss / 1024, text


def in_python(code, folder):
    return run(["-c", f"import workloads as w; {code}"], folder)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    words = parser.parse_args().words or [""]
    print("| Entry | Seconds | Peak MB |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        listed = in_python("w.write_inputs(); w.list_entries()", folder)[2].splitlines()[-1]
        for name, command in json.loads(listed).items():
            if not any(word in name for word in words):
                continue
            if command is None:
                _, memory, text = in_python(f"w.time_entry({name!r})", folder)
                spent = float(text.split()[-1])
            elif "first run" in name:
                spent, memory, _ = run(command, folder, NUMBA_CACHE_DIR=f"{folder}/kernels")
            else:
                spent, memory, _ = min(run(command, folder) for _ in range(2))
            print(f"| {name} | {spent:.3g} | {memory:,.0f} |", flush=True)


if __name__ == "__main__":
    main()

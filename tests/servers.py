"""The real `simlearn serve`, as a process of its own on loopback."""

import os
import re
import subprocess
import sys
import threading
import time
from contextlib import suppress

import httpx
import psutil

PATIENCE = 300  # seconds; a first run compiles the kernels


class Server:
    """Starts the command, and sends it requests. `prefix` is a command that runs it."""

    def __init__(self, *arguments, folder, env=None, prefix=()):
        command = [*prefix, sys.executable, "-m", "simlearn", "serve", "--port", 0, *arguments]
        environment = {k: v for k, v in os.environ.items() if not k.endswith("_TOKEN")}
        self.process = subprocess.Popen(
            list(map(str, command)),
            cwd=folder,
            env=environment | (env or {}),
            stderr=subprocess.PIPE,
            text=True,
        )
        self.said = []
        for line in self.process.stderr:
            self.said.append(line)
            if found := re.search(r"http://\S+", line):
                break
        else:
            raise AssertionError("".join(self.said))
        threading.Thread(target=self.said.extend, args=[self.process.stderr], daemon=True).start()
        self.url = found[0]
        self.client = httpx.Client(base_url=self.url, timeout=PATIENCE, trust_env=False)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        assert not any("Traceback" in line for line in self.said), "".join(self.said)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def workers(self):
        found = []
        for child in psutil.Process(self.process.pid).children():
            with suppress(psutil.Error):
                found += [child] * ("spawn_main" in " ".join(child.cmdline()))
        return found

    def ask(self, route, body=None, status=200, **options):
        """The answer to a route such as "GET /health", which must have this status."""
        reply = self.client.request(*route.split(" ", 1), json=body, **options)
        assert reply.status_code == status, reply.text
        return reply.json()

    def learn(self, **body):
        self.ask("POST /learning", body, 202)
        return self.learned()

    def learned(self):
        return wait_for(lambda: (now := self.ask("GET /learning"))["state"] != "running" and now)


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result

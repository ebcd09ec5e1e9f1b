"""The manual's requests, sent to the service that its first command starts."""

import re
import shlex
import signal
from pathlib import Path

import pytest
from commands import run
from servers import Server

MANUAL = (Path(__file__).parents[2] / "docs/service.md").read_text("utf-8")


@pytest.mark.filterwarnings("ignore:the feedback")
def test_the_examples_run_and_ctrl_c_stops_the_server(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    requests = re.findall(
        r"^curl (?:-X (\w+) )?localhost:8000(\S+)(?: -d '([^']*)')?", MANUAL, re.M
    )
    assert len(requests) == MANUAL.count("\ncurl ")
    with Server("--domain", "pc", folder=tmp_path) as server:
        for method, path, body in requests:
            method = method or ("POST" if body else "GET")
            as_curl_says = {"Content-Type": "application/x-www-form-urlencoded"}
            reply = server.client.request(method, path, content=body, headers=as_curl_says)
            assert reply.is_success, reply.text
        export, learn = re.findall(r"^simlearn (.*backup.*)", MANUAL.replace("\\\n", ""), re.M)
        run(*shlex.split(export.replace("shop.db", "pc.db"), comments=True))
        server.client.post("/learning")
        server.process.send_signal(signal.SIGINT)
        assert server.process.wait() == 130
    assert not any("leaked" in line or "status -9" in line for line in server.said)
    run(*shlex.split(learn), "--generations", 2, "--jobs", 1)

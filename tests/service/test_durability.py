"""Nothing that was acknowledged is lost: not by kill -9, a full disk or a second server."""

import shutil
import sqlite3
import subprocess
import threading
from contextlib import closing, suppress
from itertools import count
from pathlib import Path

import httpx
import psutil
import pytest
from commands import refusal
from served_shop import rankings, write_shop
from servers import Server, wait_for

# A small disk that only the server and its children see.
ON_A_SMALL_DISK = [
    *("unshare", "--map-root-user", "--mount", "sh", "-c"),
    'mount -t tmpfs -o size=400k none disk && exec "$@"',
    "-",
]


def stored(path, sql):
    with closing(sqlite3.connect(path)) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchone() == ("ok",)
        return [row[0] for row in connection.execute(sql)]


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def test_kill_during_writes_and_learning(tmp_path, monkeypatch):
    cases, _, options = write_shop(tmp_path)
    monkeypatch.chdir(tmp_path)
    labels = []
    receipts = []

    def write(server, name):
        with suppress(httpx.TransportError):
            for n in count():
                server.ask(f"PUT /cases/{name}-{n}", {"price": n})
                labels.append(f"{name}-{n}")
                body = {"query": {"price": n}, "ranking": [f"{name}-{n}", "001"], "judge": name}
                receipts.append(server.ask("POST /feedback", body)["receipt"])

    with Server(*options, folder=tmp_path) as server:
        assert "another server" in refusal("serve", "--store", "shop.db", "--port", 0)
        Path("link.db").symlink_to("shop.db")
        assert "another server" in refusal("serve", "--store", "link.db", "--port", 0)
        port = httpx.URL(server.url).port
        assert "cannot listen" in refusal("serve", "--domain", "pc", "--port", port)
        server.ask("DELETE /cases/000")
        server.ask("POST /feedback/batch", {"feedback": rankings(cases[1:], 30, seed=0)})

        server.ask("POST /learning", status=202)
        server.ask("POST /learning", status=409)
        wait_for(server.workers)[0].kill()
        assert "worker process ended" in server.learned()["error"]

        server.ask("POST /learning", status=202)
        [worker] = wait_for(server.workers)
        worker.suspend()  # so that it is surely at work when the server dies
        writers = [threading.Thread(target=write, args=(server, name)) for name in "abc"]
        for writer in writers:
            writer.start()
        wait_for(lambda: len(receipts) > 15)
        assert server.ask("POST /retrieve", {"query": {"price": 1}})["measure"] == 1
        server.kill()
        worker.resume()
        for writer in writers:
            writer.join()
        wait_for(lambda: has_ended(worker))

    with Server(*options, folder=tmp_path) as server:  # the first command may be repeated
        found = server.ask("POST /retrieve", {"query": {"price": 1}, "k": 1000})
        served = {one["case"] for one in found["results"]}
        assert served >= set(labels) and "000" not in served and found["measure"] == 1
        assert server.ask("GET /learning") == {"state": "idle"}
    assert set(stored("shop.db", "SELECT receipt FROM feedback")) >= set(receipts)
    Path("cases.csv").write_text("price\n1\n")
    assert "not made from this --cases" in refusal("serve", *options, "--port", 0)


def test_a_full_disk_refuses_writes_and_loses_nothing(tmp_path):
    *_, options = write_shop(tmp_path)
    (tmp_path / "disk").mkdir()
    if (
        not shutil.which("unshare")
        or subprocess.run([*ON_A_SMALL_DISK, "true"], cwd=tmp_path).returncode
    ):
        pytest.skip("this system does not let a process mount a disk of its own")
    options[1] = "disk/shop.db"
    with Server(*options, folder=tmp_path, prefix=ON_A_SMALL_DISK) as server:
        disk = Path(f"/proc/{server.process.pid}/cwd/disk")
        (disk / "filler").write_bytes(bytes(150_000))
        case = {"price": 1, "note": "x" * 20_000}
        refused = next(n for n in count() if server.client.put(f"/cases/n{n}", json=case).is_error)
        assert refused > 0
        assert "disk is full" in server.ask(f"PUT /cases/n{refused}", case, 507)["detail"]
        feedback = {"query": {"price": 1, "note": "x" * 50_000}, "ranking": ["n0", "001"]}
        server.ask("POST /feedback", feedback, 507)
        written = {f"n{n}" for n in range(refused)}
        found = server.ask("POST /retrieve", {"query": {"price": 1}, "min_similarity": 1})
        assert {one["case"] for one in found["results"]} == written
        (disk / "filler").unlink()
        server.ask("PUT /cases/n-later", case)
        shutil.copy(disk / "shop.db", tmp_path / "copy.db")  # the one file holds everything
    labels = stored(tmp_path / "copy.db", "SELECT label FROM cases WHERE label LIKE 'n%'")
    assert set(labels) == written | {"n-later"}


def test_a_file_that_is_no_store_of_this_version_is_left_alone(tmp_path):
    path = tmp_path / "s.db"
    command = ("serve", "--store", path, "--port", 0)
    assert "needs --cases or --domain" in refusal(*command) and not path.exists()
    path.write_text("price\n" * 100)
    assert "not a database" in refusal(*command) and path.read_text() == "price\n" * 100
    path.unlink()
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA user_version = 2")
        assert "not a store" in refusal(*command)
        connection.execute(f"PRAGMA application_id = {int.from_bytes(b'SIML')}")
        assert "upgrade simlearn" in refusal(*command)

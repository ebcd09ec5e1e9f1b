"""Addresses that lead to no cluster. Each port here belongs to the test."""

import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from ray_nodes import flats

from simlearn import MeasureLearner
from simlearn.cluster import ClusterError, addresses, connected
from simlearn.cluster.private import private_environment, private_settings


@pytest.fixture
def port():
    with socket.socket() as own:
        own.bind(("127.0.0.1", 0))
        yield own


def address_of(port):
    return f"127.0.0.1:{port.getsockname()[1]}"


@pytest.mark.parametrize(
    "cluster", ["", "Local", "localhost", "localhost:80", "localhost:70000", True, 6379]
)
def test_what_names_no_cluster_is_refused(cluster):
    with pytest.raises(ValueError, match="cluster must be 'local', 'auto' or HOST:PORT"):
        MeasureLearner(cluster=cluster).fit(*flats(2))


def test_a_client_address_is_refused_with_advice(port):
    with pytest.raises(ValueError, match="ray job submit"), connected(f"ray://{address_of(port)}"):
        pass


def test_a_closed_port_is_refused(port):
    with pytest.raises(ClusterError, match=f"no Ray cluster answers at {address_of(port)}"):
        MeasureLearner(cluster=address_of(port)).fit(*flats(2))


def test_a_silent_port_is_given_up_on(port, monkeypatch):
    port.listen()
    monkeypatch.setattr(addresses, "SECONDS_TO_ANSWER", 0.2)
    monkeypatch.setenv("RAY_ADDRESS", address_of(port))
    with pytest.raises(ClusterError, match=r"silent for 0\.2 seconds"), connected("auto"):
        pass


def test_another_kind_of_server_is_told_from_ray(port):
    def answer_as_a_web_server():
        with port.accept()[0] as visitor:
            visitor.recv(100)
            visitor.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")

    port.listen()
    with ThreadPoolExecutor() as pool:
        pool.submit(answer_as_a_web_server)
        with pytest.raises(ClusterError, match="something else"), connected(address_of(port)):
            pass


def test_a_private_ray_takes_none_of_the_users_ray_settings(tmp_path, monkeypatch):
    monkeypatch.setenv("RAY_REDIS_ADDRESS", "elsewhere")
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "1")
    settings = private_settings()
    environment = private_environment(tmp_path, settings)
    assert {k: v for k, v in environment.items() if k.startswith("RAY_")} == settings
    assert settings["RAY_AUTH_TOKEN"] != private_settings()["RAY_AUTH_TOKEN"]

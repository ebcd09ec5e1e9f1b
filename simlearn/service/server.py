"""Listening, until the process is told to stop."""

import gc
import socket
import sys

import uvicorn

from simlearn.cases.showing import counted
from simlearn.loading.notices import Notices
from simlearn.service.application import application
from simlearn.service.guard import Access
from simlearn.service.service import Service
from simlearn.service.store import Store

# A thread that writes hands the interpreter back to the one that answers queries after this long.
_SECONDS_OF_A_TURN = 1e-4
_SECONDS_TO_FINISH = 10


def listen(address: str, port: int) -> socket.socket:
    """Take the port before anything is made. Connections wait until the service can answer."""
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    try:
        return socket.create_server((address, port), family=family)
    except OSError as error:
        raise ValueError(f"cannot listen on {address}, port {port}: {error.strerror}") from None


def run(
    store: Store, listener: socket.socket, access: Access, n_jobs: int | None, notices: Notices
) -> None:
    service = Service(store, n_jobs)
    config = uvicorn.Config(
        application(service, access),
        log_level="warning",
        access_log=False,
        lifespan="off",
        ws="none",
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=_SECONDS_TO_FINISH,
    )
    gc.collect()
    gc.freeze()  # so that no query waits while the collector walks through the libraries
    sys.setswitchinterval(_SECONDS_OF_A_TURN)
    host = f"[{access.address}]" if ":" in access.address else access.address
    notices.add(
        f"Serving {counted(len(service.live.cases), 'case')} with measure {service.live.number} "
        f"at http://{host}:{listener.getsockname()[1]}/ until Ctrl-C"
    )
    try:
        uvicorn.Server(config).run([listener])
    finally:
        service.close()

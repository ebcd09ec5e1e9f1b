"""A process for long computations, so that they never hold the server's interpreter."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from traceback import print_exc
from typing import Any

from tqdm import tqdm

from simlearn.service.refusals import Conflict

_NICENESS = 10  # not the most, as writers wait while a worker reads the store


class WorkerFailure(RuntimeError):
    pass


class Worker:
    """Runs one job at a time. It starts when it is first needed, and again if it has died.

    A job only reads the store, so ending one loses nothing.
    """

    def __init__(self) -> None:
        self._turn = threading.Lock()
        self._started: tuple[BaseProcess, Connection] | None = None
        self._closed = False

    def run(self, job: str, *arguments: Any) -> Any:
        """Wait for `module.function` of this package. The server need not import the learner."""
        with self._turn:
            if self._closed:
                raise Conflict("the server is stopping")
            if self._started is None or not self._started[0].is_alive():
                self._started = _start()
            process, pipe = self._started
            try:
                pipe.send((job, arguments))
                result = pipe.recv()
            except (EOFError, OSError):
                process.kill()
                process.join()
                if self._closed:
                    raise Conflict("the server is stopping") from None
                raise WorkerFailure(
                    f"the worker process ended with the status {process.exitcode}"
                ) from None
        if isinstance(result, Exception):
            raise result
        return result

    def close(self) -> None:
        self._closed = True
        if self._started is not None:
            self._started[0].kill()


def _start() -> tuple[BaseProcess, Connection]:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_work, args=(theirs,), daemon=True)
    process.start()
    theirs.close()
    with suppress(AttributeError, OSError):  # queries come first, where the system allows it
        os.setpriority(os.PRIO_PROCESS, process.pid or 0, os.nice(0) + _NICENESS)
    return process, ours


def _work(pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the server to handle
    tqdm.set_lock(threading.RLock())  # its own is a semaphore, which a killed worker would leak
    threading.Thread(target=_end_with_the_server, daemon=True).start()
    with suppress(EOFError, BrokenPipeError):
        while True:
            job, arguments = pipe.recv()
            pipe.send(_outcome(job_named(job), arguments))


def job_named(job: str) -> Callable[..., Any]:
    module, name = job.split(".")
    return getattr(import_module(f"{__package__}.{module}"), name)


def _outcome(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    try:
        return function(*arguments)
    except (ValueError, OSError) as error:
        return error
    except Exception as error:
        print_exc()
        return WorkerFailure(f"the worker failed with {type(error).__name__}: {error}")


def _end_with_the_server() -> None:
    server = multiprocessing.parent_process()
    assert server is not None
    server.join()
    os._exit(1)

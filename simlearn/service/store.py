"""The SQLite file that holds the cases, the feedback, and every measure with its knowledge.

It uses a rollback journal, so that what is committed is in the one file, even after a crash.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from simlearn.base.errors import blaming, check_not_newer
from simlearn.service.refusals import StorageFailure
from simlearn.service.tables import SCHEMA, Tables

VERSION = 1
APPLICATION_ID = int.from_bytes(b"SIML")
_BUSY_SECONDS = 60


class Store:
    """Gives each thread and process a transaction of its own."""

    def __init__(self, path: Path) -> None:
        self.path = path.resolve()

    def create(self) -> None:
        marks = f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {VERSION};"
        with closing(sqlite3.connect(self.path)) as connection, self._reporting():
            connection.executescript(f"BEGIN; {marks} {SCHEMA} COMMIT;")

    def check_format(self) -> None:
        with self.reading() as tables:
            application, version = tables.format()
        if application != APPLICATION_ID:
            raise ValueError(f"{self.path} is not a store of simlearn")
        with blaming(str(self.path)):
            check_not_newer(version, VERSION)

    @contextmanager
    def reading(self) -> Iterator[Tables]:
        """One state of the store. Writers wait for it, so keep it brief."""
        with self._transaction("BEGIN") as tables:
            yield tables

    @contextmanager
    def writing(self) -> Iterator[Tables]:
        """When the block has ended, all of its changes are on the disk; if it raises, none."""
        with self._transaction("BEGIN IMMEDIATE") as tables:
            yield tables

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Tables]:
        address = f"{self.path.as_uri()}?mode=rw"
        with self._reporting():
            connection = sqlite3.connect(address, _BUSY_SECONDS, isolation_level=None, uri=True)
            with closing(connection):  # which rolls back what is not committed
                connection.execute("PRAGMA synchronous = EXTRA")
                connection.execute("PRAGMA fullfsync = ON")  # macOS's own fsync is not durable
                connection.execute(begin)
                yield Tables(connection)
                connection.execute("COMMIT")

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            if type(error) not in (sqlite3.DatabaseError, sqlite3.OperationalError):
                raise
            raise StorageFailure(f"cannot use the store {self.path.name}: {error}") from error

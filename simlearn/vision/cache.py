"""The feature cache: one SQLite file of limited size, which drops what was used longest ago."""

import json
import math
import os
import sqlite3
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from platformdirs import user_cache_path

from simlearn.base.storage import PathLike

DEFAULT_GIGABYTES = 5
_FILE = "features-1.sqlite"
_PATIENCE = 60  # seconds to wait for another process that is writing
_ROWS_A_STATEMENT = 256
# Nothing waits for the disk: what a power cut damages fails its checksum, and is computed again.
# Uses have their own table, so that noting one does not rewrite the entry.
_SET_UP = """
    PRAGMA synchronous = OFF;
    PRAGMA auto_vacuum = FULL;
    CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, checksum INTEGER, data BLOB);
    CREATE TABLE IF NOT EXISTS uses (turn INTEGER PRIMARY KEY, key TEXT UNIQUE);
"""
_LISTED = "SELECT value FROM json_each(?)"


class FeatureCache:
    """Bytes by key, for any number of threads and processes.

    Each call takes many keys in few statements, because every statement hands the GIL over.
    """

    def __init__(self, folder: Literal[True] | PathLike) -> None:
        if folder is True:
            folder = os.environ.get("SIMLEARN_CACHE") or user_cache_path("simlearn")
        self.path, self.limit = Path(folder).expanduser() / _FILE, _size_limit()
        self._lock = threading.Lock()
        self._database: sqlite3.Connection | None = None

    def find(self, keys: list[str]) -> dict[str, bytes]:
        """The entries that are there, and whole."""
        rows = []
        with self._guard():
            query = f"SELECT key, checksum, data FROM entries WHERE key IN ({_LISTED})"
            rows = self._open().execute(query, [json.dumps(keys)]).fetchall()
        return {key: data for key, checksum, data in rows if checksum == _checksum(key, data)}

    def keep(self, new: dict[str, bytes], used: list[str]) -> None:
        """Add the `new` entries, note that they and those `used` are the latest, and make room."""
        rows = [(key, _checksum(key, data), data) for key, data in new.items()]
        with self._guard(), self._open() as database:
            for start in range(0, len(rows), _ROWS_A_STATEMENT):
                some = rows[start : start + _ROWS_A_STATEMENT]
                slots = ", ".join(["(?, ?, ?)"] * len(some))
                database.execute(f"REPLACE INTO entries VALUES {slots}", sum(some, ()))
            database.execute(f"REPLACE INTO uses (key) {_LISTED}", [json.dumps([*used, *new])])
            while (excess := _size(database) - self.limit) > 0 and _drop_oldest(database, excess):
                pass

    def close(self) -> None:
        if self._database:
            self._database.close()
        self._database = None

    def _open(self) -> sqlite3.Connection:
        if not self._database:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._database = sqlite3.connect(
                self.path, _PATIENCE, isolation_level="IMMEDIATE", check_same_thread=False
            )
            self._database.executescript(_SET_UP)
        return self._database

    @contextmanager
    def _guard(self) -> Iterator[None]:
        """One thread at a time. A damaged file is deleted, and the next call begins a new one."""
        with self._lock:
            try:
                yield
            except (OSError, sqlite3.OperationalError) as error:
                self.close()
                raise ValueError(
                    f"cannot cache features in {self.path}: {getattr(error, 'strerror', error)}; "
                    "give another folder as `cache`, or cache=False"
                ) from error
            except sqlite3.DatabaseError:
                self.close()
                self.path.unlink(missing_ok=True)


def _size_limit() -> float:
    setting = os.environ.get("SIMLEARN_CACHE_GB") or DEFAULT_GIGABYTES
    try:
        gigabytes = float(setting)
    except ValueError:
        gigabytes = math.nan
    if not gigabytes > 0:
        raise ValueError(f"SIMLEARN_CACHE_GB must be a number above 0, not {setting!r}")
    return 1e9 * gigabytes


def _checksum(key: str, data: object) -> int | None:
    return zlib.crc32(data, zlib.crc32(key.encode())) if isinstance(data, bytes) else None


def _size(database: sqlite3.Connection) -> int:
    return database.execute(
        "SELECT (page_count - freelist_count) * page_size "
        "FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
    ).fetchone()[0]


def _drop_oldest(database: sqlite3.Connection, excess: float) -> bool:
    """Drop entries of at least `excess` bytes; False if there were none."""
    oldest = database.execute(
        "SELECT key, length(data) FROM uses LEFT JOIN entries USING (key) ORDER BY turn"
    )
    keys = []
    while excess > 0 and (row := oldest.fetchone()):
        keys.append(row[0])
        excess -= row[1] or 0
    oldest.close()
    for table in ("entries", "uses"):
        database.execute(f"DELETE FROM {table} WHERE key IN ({_LISTED})", [json.dumps(keys)])
    return bool(keys)

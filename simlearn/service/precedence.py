"""Queries go before writes, which share the interpreter with them."""

import threading
import time

_LONGEST_WAIT = 0.02  # seconds; without an answer for so long, nobody is asking


class Precedence:
    """Spreads a write over several rounds of queries, so that none waits for all of it."""

    def __init__(self) -> None:
        self._round_ended = threading.Event()
        self._busy_until = 0.0

    def end_round(self, n_queries: int) -> None:
        """A lone query is no sign of others: its sender may be the one who writes next."""
        if n_queries > 1:
            self._busy_until = time.monotonic() + _LONGEST_WAIT
        self._round_ended.set()

    def give_way(self) -> None:
        """Between the steps of a write: while queries keep coming, let one round of them pass."""
        if (seconds := self._busy_until - time.monotonic()) > 0:
            self._round_ended.clear()
            self._round_ended.wait(seconds)

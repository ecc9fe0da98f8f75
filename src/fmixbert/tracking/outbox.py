"""Writing to MLflow in the background, so that training goes on through an outage."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from queue import SimpleQueue

from fmixbert.core.errors import OutageError, is_outage
from fmixbert.core.progress import duration, note

# Seconds:
_PAUSE = 5  # before a write is tried again
_PATIENCE = 1800  # that finished work waits for the server
_PATIENCE_AFTER_A_FAILURE = 5


class Outbox:
    """Sends writes in order, each until the server takes it. MLflow's own queue would drop them."""

    def __init__(self) -> None:
        self._writes: SimpleQueue[Callable[[], object] | None] = SimpleQueue()
        self._refusal: Exception | None = None
        self._sender = threading.Thread(target=self._send_all, daemon=True)
        self._sender.start()

    def put(self, write: Callable[[], object]) -> None:
        if self._refusal:
            raise self._refusal
        self._writes.put(write)

    def close(self, patience: float) -> None:
        """Wait for every write to arrive. Raise if one was refused, or after `patience` seconds."""
        self._writes.put(None)
        self._sender.join(patience)
        if self._refusal:
            raise self._refusal
        if self._sender.is_alive():
            raise OutageError(f"MLflow did not take the run's metrics in {duration(patience)}.")

    def _send_all(self) -> None:
        try:
            for write in iter(self._writes.get, None):
                _send(write)
        except Exception as error:
            self._refusal = error


@contextmanager
def sending() -> Iterator[Outbox]:
    """Yield an outbox, and wait at the block's end until it is empty."""
    outbox = Outbox()
    try:
        yield outbox
    except BaseException:
        with suppress(Exception):  # The first error says more.
            outbox.close(_PATIENCE_AFTER_A_FAILURE)
        raise
    outbox.close(_PATIENCE)


def _send(write: Callable[[], object]) -> None:
    while True:
        try:
            write()
            return
        except Exception as error:
            if not is_outage(error):
                raise
            note("MLflow does not answer; the metrics are kept until it does")
            time.sleep(_PAUSE)

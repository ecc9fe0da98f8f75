"""Writing to MLflow in the background, so that training goes on through an outage."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from queue import SimpleQueue

from fmixbert.core.errors import is_outage
from fmixbert.core.home import in_pod
from fmixbert.core.progress import note

# Seconds:
_PAUSE = 5  # before a write is tried again
_PATIENCE_IN_A_POD = 1800  # whose finished work is lost with it
_PATIENCE_AFTER_A_FAILURE = 5


class Outbox:
    """Sends writes in order, each until the server takes it. MLflow's own queue would drop them."""

    def __init__(self) -> None:
        self._writes: SimpleQueue[Callable[[], object] | None] = SimpleQueue()
        self._error: Exception | None = None
        self._give_up_at = math.inf
        self._sender = threading.Thread(target=self._send_all, daemon=True)
        self._sender.start()

    def put(self, write: Callable[[], object]) -> None:
        if self._error:
            raise self._error
        self._writes.put(write)

    def close(self, patience: float, timeout: float | None = None) -> None:
        """Wait for the writes. Raise if one is refused, or still fails after `patience` seconds."""
        self._give_up_at = time.monotonic() + patience
        self._writes.put(None)
        self._sender.join(timeout)
        if self._error:
            raise self._error

    def _send_all(self) -> None:
        try:
            for write in iter(self._writes.get, None):
                self._send(write)
        except Exception as error:
            self._error = error

    def _send(self, write: Callable[[], object]) -> None:
        while True:
            is_last_try = time.monotonic() >= self._give_up_at
            try:
                write()
                return
            except Exception as error:
                if is_last_try or not is_outage(error):
                    raise
                note("MLflow does not answer; the metrics are kept until it does")
                time.sleep(_PAUSE)


@contextmanager
def sending() -> Iterator[Outbox]:
    """Yield an outbox, and wait at the block's end until it is empty.

    Outside a pod, that wait is only as long as the retries of MLflow's client.
    """
    outbox = Outbox()
    try:
        yield outbox
    except BaseException:
        with suppress(Exception):  # The first error says more.
            outbox.close(0, timeout=_PATIENCE_AFTER_A_FAILURE)
        raise
    outbox.close(_PATIENCE_IN_A_POD if in_pod() else 0)

"""Saving a training run's state, so that a killed one carries on to the very same weights."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from fmixbert.errors import InputError

_FORMAT = 1


class Checkpoint:
    def __init__(self, path: Path, identity: str, seconds: float) -> None:
        """`identity` stands for the data and the settings; `seconds` is the time between saves."""
        self.path, self.identity, self.seconds = path, identity, seconds
        self.is_told_to_stop, self._saved_at = False, time.monotonic()

    def load(self) -> dict[str, Any] | None:
        if not self.path.exists():
            return None
        state: dict[str, Any] = torch.load(self.path, map_location="cpu", weights_only=True)
        if (state["format"], state["identity"]) != (_FORMAT, self.identity):
            raise InputError(f"{self.path} is from other data or settings. Delete it.")
        return state

    def save(self, state: dict[str, Any]) -> None:
        partial = self.path.with_suffix(".partial")
        try:
            with partial.open("wb") as file:
                torch.save({"format": _FORMAT, "identity": self.identity, **state}, file)
            partial.replace(self.path)
        finally:
            partial.unlink(missing_ok=True)
        self._saved_at = time.monotonic()

    def is_due(self) -> bool:
        return self.is_told_to_stop or time.monotonic() - self._saved_at >= self.seconds

    @contextmanager
    def deferring_signals(self) -> Iterator[None]:
        """SIGTERM and Ctrl-C wait for the step's end, where the state is whole and can be saved."""

        def stop_soon(*_: object) -> None:
            self.is_told_to_stop = True

        is_main = threading.current_thread() is threading.main_thread()
        numbers = (signal.SIGTERM, signal.SIGINT) if is_main else ()
        usual = {number: signal.signal(number, stop_soon) for number in numbers}
        try:
            yield
        finally:
            for number, handler in usual.items():
                signal.signal(number, handler)
        if self.is_told_to_stop:
            raise KeyboardInterrupt

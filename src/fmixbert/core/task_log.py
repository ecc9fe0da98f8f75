"""A pod's log: lines for people, which a waiting command also reads back.

[fmixbert] progress: F_MixBERT+ 40%, 3m 10s left
[fmixbert] done: fmixbert version 2 is the champion
"""

import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal, NamedTuple, get_args

INTERVAL = 60  # seconds between two lines of progress

Label = Literal["started", "progress", "note", "result", "done", "bad input", "outage", "failed"]

_PREFIX = "[fmixbert] "
_CONTINUED = f"\n{_PREFIX}  "  # So no line of a message can pass for an entry.
_ENTRY = re.compile(
    rf"^{re.escape(_PREFIX)}({'|'.join(get_args(Label))}): (.*(?:{re.escape(_CONTINUED)}.*)*)",
    re.MULTILINE,
)
_last_written = time.monotonic()


class Entry(NamedTuple):
    label: Label
    text: str


def write(label: Label, text: str) -> None:
    global _last_written
    _last_written = time.monotonic()
    print(f"{_PREFIX}{label}: {_CONTINUED.join(text.splitlines())}\n", end="", flush=True)


def entries(log: str) -> list[Entry]:
    """Return our own entries in a log, which also holds the lines of Kubeflow's launcher."""
    return [Entry(label, text.replace(_CONTINUED, "\n")) for label, text in _ENTRY.findall(log)]


@contextmanager
def never_silent(say_something: Callable[[], None]) -> Iterator[None]:
    """Call a function that writes an entry, whenever there has been none for too long."""
    finished = threading.Event()

    def watch() -> None:
        while not finished.wait(INTERVAL / 12):
            if time.monotonic() - _last_written > 1.1 * INTERVAL:
                say_something()

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        finished.set()

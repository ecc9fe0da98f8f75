"""Progress events, which the library emits and the command shows.

A task runs in a process of its own, so its events reach the command through a file.
"""

import json
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import task_log

if TYPE_CHECKING:
    from pydantic import BaseModel

EVENTS_VARIABLE = "FMIXBERT_EVENTS"  # the file that a local task appends its events to
TASK_VARIABLE = "FMIXBERT_TASK"  # set while a step runs, so its child processes report as it does
EVENTS = "events.jsonl"

Event = dict[str, Any]
Listener = Callable[[Event], None]

_listeners: list[Listener] = []


def emit(kind: str, **fields: object) -> None:
    """Send an event to the command, or to a pod's log. In a host program it goes nowhere."""
    event = {"kind": kind, "task": int(os.environ.get(TASK_VARIABLE, os.getpid())), **fields}
    if path := os.environ.get(EVENTS_VARIABLE):
        with Path(path).open("a", encoding="utf-8") as events:
            events.write(json.dumps(event) + "\n")
    elif TASK_VARIABLE in os.environ:
        _write_to_log(event)
    else:
        _deliver(event)


def note(line: str) -> None:
    """Report a finished part of a step's work."""
    emit("note", line=line)


def status(line: str) -> None:
    """Report what a library call is doing, outside any step."""
    emit("status", line=line)


def result(record: "BaseModel") -> None:
    """Report a pipeline's result, from its last step. It goes into a log, so it holds no review."""
    emit("result", record=record.model_dump(mode="json"))


@contextmanager
def progress_bar(title: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances the bar by a number of units. A total of 0 is unknown."""
    done, started = 0, time.monotonic()
    last_report = started
    is_in_a_pod = TASK_VARIABLE in os.environ and EVENTS_VARIABLE not in os.environ
    interval = task_log.INTERVAL if is_in_a_pod else 0.25

    def advance(units: int) -> None:
        nonlocal done, last_report
        done += units
        if time.monotonic() - last_report >= interval:
            last_report = time.monotonic()
            emit("progress", title=title, done=done, total=total, seconds=last_report - started)

    emit("progress", title=title, done=0, total=total)
    try:
        yield advance
    finally:
        emit("progress_end", title=title)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Call `listener` with each event of this process, and of the tasks that it follows."""
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


@contextmanager
def following(events: Path) -> Iterator[None]:
    """Pass the events that tasks append to this file on to the listeners, as they arrive."""
    events.touch()
    finished = threading.Event()

    def follow() -> None:
        with events.open("rb") as file:
            unfinished_line, is_last = b"", False
            while not is_last:
                is_last = finished.wait(0.1)
                *lines, unfinished_line = (unfinished_line + file.read()).split(b"\n")
                for line in lines:
                    _deliver(json.loads(line))

    follower = threading.Thread(target=follow)
    follower.start()
    try:
        yield
    finally:
        finished.set()
        follower.join()
        events.unlink()


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60}h {minutes % 60:02}m"
    return f"{minutes}m {rest:02}s" if minutes else f"{rest}s"


def step_line(step: str, seconds: float | None, text: str) -> str:
    """Return a row of the table of steps that a command prints as they end."""
    return f"{step:<18}{'' if seconds is None else duration(seconds):>7}  {text}"


def _write_to_log(event: Event) -> None:
    match event:
        case {"kind": "step_start", "step": step}:
            task_log.write("started", step)
        case {"kind": "step_end", "summary": summary}:
            task_log.write("done", summary)
        case {"kind": "result", "record": record}:
            task_log.write("result", json.dumps(record))
        case {"kind": "failure", "message": message, "is_input": True}:
            task_log.write("bad input", message)
        case {"kind": "failure", "message": message}:
            task_log.write("outage" if event["is_outage"] else "failed", message)
        case {"kind": "progress", "title": title, "done": done, "total": total} if done and total:
            left = duration(event["seconds"] * (total - done) / done)
            task_log.write("progress", f"{title} {done / total:.0%}, {left} left")
        case {"kind": "progress", "title": title, "done": done, "total": total} if done or total:
            task_log.write("progress", f"{title} {done:,}" if done else title)
        case {"line": line}:
            task_log.write("note", line)


def _deliver(event: Event) -> None:
    for listener in _listeners:
        listener(event)

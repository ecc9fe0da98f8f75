"""Printing results, and drawing progress: one line for each step, and a bar with the time left."""

import json
import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TextIO

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeRemainingColumn
from rich.table import Table

from fmixbert.core.progress import Event, duration, listening, step_line

if TYPE_CHECKING:
    from pydantic import BaseModel

_PLAIN_INTERVAL = 30  # seconds between two lines of progress, where no bar can be drawn


def console(stream: TextIO) -> Console:
    """Return a console that prints text as it is, so a user's brackets are not taken for markup."""
    return Console(file=stream, markup=False, emoji=False, highlight=False, soft_wrap=True)


def print_lines(*lines: str) -> None:
    for line in lines:
        console(sys.stdout).print(line)


def print_json(result: "BaseModel | Mapping[str, Any]") -> None:
    content = result if isinstance(result, Mapping) else result.model_dump(exclude={"format"})
    print(json.dumps(content))


def print_table(rows: Iterable[Sequence[str]], header: Sequence[str] = ()) -> None:
    """Print aligned columns below a blank line. No cell is cut, so paths can be copied whole."""
    table = Table(*header, box=None, show_header=bool(header), pad_edge=False)
    for row in rows:
        table.add_row(*row)
    unbounded = Console(markup=False, emoji=False, highlight=False, width=10_000)
    lines = ("".join(part.text for part in line) for line in unbounded.render_lines(table))
    print_lines("", *map(str.rstrip, lines))


def progress_bars() -> Progress:
    stderr = console(sys.stderr)
    return Progress(
        TextColumn("  {task.description}", markup=False),
        BarColumn(),
        TextColumn("{task.fields[count]}", markup=False),
        TimeRemainingColumn(compact=True),
        console=stderr,
        transient=True,
        refresh_per_second=4,
        redirect_stdout=False,
        redirect_stderr=False,
        disable=not stderr.is_terminal,
    )


@contextmanager
def showing_progress() -> Iterator[None]:
    """Show the progress events of the library calls in this block, on stderr."""
    with progress_bars() as bars, listening(_Display(bars).show):
        yield


@dataclass
class _Task:
    """A running task. A pipeline's loop has several at once."""

    step: str
    started: float
    bar: TaskID | None = None


class _Display:
    def __init__(self, bars: Progress) -> None:
        self.bars = bars
        self.tasks: dict[int, _Task] = {}
        self.last_end = self.last_line = time.monotonic()

    def show(self, event: Event) -> None:
        # A task's process began, and has been importing, since the last one ended.
        task = self.tasks.setdefault(event["task"], _Task("", self.last_end))
        match event["kind"]:
            case "status":
                self._print(event["line"])
            case "note":
                self._print(f"  {event['line']}")
            case "progress":
                self._advance(task, event["title"], event["done"], event["total"])
            case "step_end":
                self._replace_bar(self.tasks.pop(event["task"]), None)
                self.last_end = time.monotonic()
                self._print(step_line(task.step, self.last_end - task.started, event["summary"]))
            case "failure":
                self._replace_bar(task, None)
            case _:
                task.step = event.get("step", task.step)
                self._replace_bar(task, task.step)

    def _advance(self, task: _Task, title: str, done: int, total: int) -> None:
        description = f"{task.step}: {title}" if task.step else title
        if task.bar is None or done == 0:
            self._replace_bar(task, description, total or None)
            return
        share = f"{done / total:.0%}" if total else f"{done:,}"
        self.bars.update(task.bar, completed=done, count=f"{share:>4}")
        if self.bars.disable and time.monotonic() - self.last_line > _PLAIN_INTERVAL:
            left = next(bar for bar in self.bars.tasks if bar.id == task.bar).time_remaining
            self._print(f"  {description} {share}" + (f", {duration(left)} left" if left else ""))

    def _replace_bar(self, task: _Task, description: str | None, total: int | None = None) -> None:
        if task.bar is not None:
            self.bars.remove_task(task.bar)
        task.bar = self.bars.add_task(description, total=total, count="") if description else None

    def _print(self, line: str) -> None:
        self.bars.console.print(line)
        self.last_line = time.monotonic()

"""Waiting for a run on Kubeflow: showing its steps, retrying lost ones, keeping its deadline."""

import time
from collections import Counter
from dataclasses import dataclass
from datetime import datetime

from fmixbert.core import task_log
from fmixbert.core.errors import InputError, OutageError
from fmixbert.core.progress import duration, status, step_line
from fmixbert.pipelines.causes import Cause, Outlook, why_failed, why_waiting
from fmixbert.pipelines.kubeflow import Kubeflow, RunState
from fmixbert.pipelines.workflow import Attempt, Workflow

# Seconds:
_LONGEST_PAUSE = 5  # between two looks at a run
_LOG_PAUSE = 20  # between two looks at a running pod's log
_LONGEST_OUTAGE = 600  # that the wait sits out


@dataclass(frozen=True)
class Ending:
    """How a run ended. `result` is its last task's, as JSON, if the server gave it."""

    state: str
    failure: str | None = None
    is_bad_input: bool = False
    result: str | None = None


@dataclass
class _Shown:
    """What has been shown of one pod."""

    has_started: bool = False
    has_ended: bool = False
    obstacle: str = ""  # its kind
    entries: int = 0
    log_read_at: float = 0
    cause: Cause | None = None


class Watcher:
    """Follows one run to its end. The client's own wait misses a cancelled run, and any outage."""

    def __init__(self, kubeflow: Kubeflow, run_id: str, deadline: float) -> None:
        """`deadline` is in seconds from now."""
        self._kubeflow, self._run_id, self._deadline = kubeflow, run_id, deadline
        self._started = time.monotonic()
        self._pods: dict[tuple[str, datetime], _Shown] = {}
        self._failures: Counter[str] = Counter()  # by task
        self._retried_after = 0  # as many failures
        self._last_obstacle = self._last_line = ""
        self._result: str | None = None

    def wait(self) -> Ending:
        pause, answered = 1.0, time.monotonic()
        while True:
            try:
                if ending := self._look():
                    return ending
                answered = time.monotonic()
            except OutageError as error:
                if time.monotonic() - answered > _LONGEST_OUTAGE:
                    raise
                self._say_once(f"{error} Still waiting.")
            time.sleep(pause)
            pause = min(1.2 * pause, _LONGEST_PAUSE)

    def _look(self) -> Ending | None:
        # In this order, the workflow is never older than the state.
        state = self._kubeflow.state(self._run_id)
        workflow = self._kubeflow.workflow(self._run_id)
        if state.name == "CANCELED" or (workflow and workflow.was_stopped):
            return Ending("CANCELED", "the run was cancelled.")
        attempts = workflow.attempts() if workflow else []
        if not attempts and not state.is_final:
            self._say_once(f"The run is {state.name.lower()}.")
        if workflow and workflow.ran_out_of_time and state.name == "FAILED":
            return self._overdue()
        for attempt in attempts:
            self._show(attempt)
        latest = {attempt.task: attempt for attempt in attempts}.values()
        failed = {one: cause for one in latest if (cause := self._pods[one.key].cause)}
        if state.is_final:
            return self._conclude(state, workflow, failed)
        for attempt, cause in failed.items():
            if cause.outlook is Outlook.HOPELESS and attempt.will_be_retried:
                return self._stopping(Ending("FAILED", cause.sentence, cause.is_bad_input))
        if time.monotonic() - self._started > self._deadline:
            return self._stopping(self._overdue())
        return None

    def _conclude(
        self, state: RunState, workflow: Workflow | None, failed: dict[Attempt, Cause]
    ) -> Ending | None:
        """Return how a finished run ended, or None if it has been started again."""
        if state.name == "SUCCEEDED":
            return Ending(state.name, result=self._result)
        if workflow and not workflow.has_failed and state.name == "FAILED":
            return None  # Someone has just retried it.
        if not failed:
            said = (workflow and workflow.message) or state.failed_tasks
            detail = f" ({said})" if said else ""
            return Ending(
                state.name, f"the run ended as {state.name}{detail}, with no cause given."
            )
        for attempt, cause in sorted(failed.items(), key=lambda item: not item[1].is_bad_input):
            if cause.outlook is not Outlook.MAY_SUCCEED:
                return Ending(state.name, cause.sentence, cause.is_bad_input)
            if (count := self._failures[attempt.task]) > attempt.retries:
                remedy = f"That was attempt {count}; tasks.{attempt.step}.retries allows no more."
                return Ending(state.name, f"{cause.sentence} {remedy}")
        # For a moment after a retry, the server may report the old failure again.
        if self._failures.total() > self._retried_after:
            try:
                self._kubeflow.retry(self._run_id)
            except InputError as error:
                first, *_ = failed.values()
                return Ending(state.name, f"{first.sentence} It could not be retried: {error}")
            self._retried_after = self._failures.total()
            status("Retrying the run, from its unfinished steps.")
        elif time.monotonic() - self._started > self._deadline:
            return self._overdue()
        return None

    def _overdue(self) -> Ending:
        passed = f"the run passed its deadline of {duration(self._deadline)}"
        if self._last_obstacle:
            return Ending("FAILED", f"{passed} while {self._last_obstacle}")
        return Ending("FAILED", f"{passed}. Raise deadline_hours in the profile.")

    def _stopping(self, ending: Ending) -> Ending:
        try:
            self._kubeflow.stop(self._run_id)
        except InputError as error:
            status(f"The run could not be stopped. {error}")
        return ending

    def _show(self, attempt: Attempt) -> None:
        shown = self._pods.setdefault(attempt.key, _Shown())
        if shown.has_ended:
            return
        if (obstacle := why_waiting(attempt)) and obstacle.kind != shown.obstacle:
            shown.obstacle = obstacle.kind
            self._last_obstacle = f"{attempt.step} was waiting: {obstacle.words}"
            status(step_line(attempt.step, None, f"is waiting: {obstacle.words}"))
        if attempt.phase in ("Running", "Succeeded") and shown.obstacle:
            self._last_obstacle = ""
        if attempt.has_failed:
            shown.cause = why_failed(attempt, self._kubeflow.log(self._run_id, attempt))
            shown.has_ended = True
            self._failures[attempt.task] += 1
            outlook = shown.cause.outlook
            is_retried = attempt.will_be_retried and outlook is not Outlook.HOPELESS
            # Otherwise the run ends here, with the cause as its last words.
            may_go_on = is_retried or outlook is Outlook.MAY_SUCCEED
            words = shown.cause.sentence.removeprefix(f"{attempt.step} ") if may_go_on else "failed"
            status(step_line(attempt.step, attempt.seconds, words))
        elif not attempt.is_driver and attempt.phase != "Pending":
            self._show_work(attempt, shown)

    def _show_work(self, attempt: Attempt, shown: _Shown) -> None:
        has_ended = attempt.phase == "Succeeded"
        if not shown.has_started:
            shown.has_started, shown.log_read_at = True, time.monotonic()
            status(step_line(attempt.step, None, "started"))
        if not has_ended and time.monotonic() - shown.log_read_at < _LOG_PAUSE:
            return
        entries = task_log.entries(self._kubeflow.log(self._run_id, attempt))
        for label, text in entries[shown.entries :]:
            if label == "note" or (label == "progress" and not has_ended):
                status(f"  {text}" if label == "note" else f"  {attempt.step}: {text}")
        shown.entries, shown.log_read_at = max(shown.entries, len(entries)), time.monotonic()
        if has_ended:
            last = {entry.label: entry.text for entry in entries}
            shown.has_ended, self._result = True, last.get("result", self._result)
            status(step_line(attempt.step, attempt.seconds, last.get("done", "done")))

    def _say_once(self, line: str) -> None:
        if line != self._last_line:
            status(line)
        self._last_line = line

"""Why a pod failed, or does not start, in one sentence that names the remedy."""

import re
from dataclasses import dataclass
from enum import Enum, auto

from fmixbert.core import task_log
from fmixbert.pipelines.workflow import Attempt

_LOST = re.compile(
    r"pod deleted|exit code (143|137)|node shutdown|low on resource|[Ee]vict|Preempt"
)
_OUT_OF_TIME = re.compile(r"specified deadline|exceeded its deadline|Max duration limit")
_NEVER_CREATED = re.compile(r"is invalid|is forbidden|admission webhook")
_GO_ERROR = re.compile(r"^[EF]\d{4} [^\]]*\] (.*)", re.MULTILINE)  # in Kubeflow's own log format
_OBSTACLES = {  # Kubernetes' words: ours, and the remedy
    r'secret "(.+?)" not found': (
        "the Secret {} does not exist",
        "Create it, or name another under `secret` in the profile.",
    ),
    r"couldn't find key (\S+ in Secret \S+)": ("there is no key {}", "Add it."),
    r'(?:ErrImage|ImagePull|InvalidImageName).*?image \\?"(.+?)\\?"': (
        "the image {} cannot be pulled",
        "Check `images` in the profile, and that the nodes may use its registry.",
    ),
    r"Unschedulable: (.+?)\.?(?: (?:no new claims|preemption:).*)?$": (
        "no node fits it ({})",
        "Unless one is starting or busy, check `pools`, `light` and `heavy` in the profile.",
    ),
}
_ORDINARY_WAITS = "", "PodInitializing", "ContainerCreating"


class Outlook(Enum):
    """What another attempt would come to."""

    MAY_SUCCEED = auto()
    UNLIKELY = auto()  # It is left to the server, whose retries a study counts on after a crash.
    HOPELESS = auto()


@dataclass(frozen=True)
class Cause:
    sentence: str
    outlook: Outlook
    is_bad_input: bool = False


@dataclass(frozen=True)
class Obstacle:
    kind: str  # stays the same while Kubernetes rewords it
    words: str


def why_failed(attempt: Attempt, log: str) -> Cause:
    step, message = attempt.step, attempt.message
    for label, text in task_log.entries(log):
        if label == "bad input":
            return Cause(f"{step}: {text}", Outlook.HOPELESS, is_bad_input=True)
    if "OOMKilled" in message:
        limit = f" {_readable(attempt.memory)} of" if attempt.memory else ""
        return Cause(
            f"{step} was killed for using over its{limit} memory. "
            f"Raise tasks.{step}.memory in the profile.",
            Outlook.UNLIKELY,
        )
    if _OUT_OF_TIME.search(message):
        return Cause(
            f"{step} ran out of time. Raise tasks.{step}.hours in the profile.", Outlook.UNLIKELY
        )
    if _NEVER_CREATED.search(message):
        return Cause(f"Kubernetes refused the pod of {step}: {message}", Outlook.HOPELESS)
    if _LOST.search(message):
        return Cause(f"{step} lost its pod ({message}).", Outlook.MAY_SUCCEED)
    for label, text in task_log.entries(log):
        if label in ("outage", "failed"):
            outlook = Outlook.MAY_SUCCEED if label == "outage" else Outlook.UNLIKELY
            return Cause(f"{step} failed: {text}", outlook)
    # Our own code said nothing, so this is Kubeflow's part, such as fetching the step's inputs.
    *_, error = message, *_GO_ERROR.findall(log)
    return Cause(f"{step} failed: {error[:500].rstrip('.')}.", Outlook.MAY_SUCCEED)


def why_waiting(attempt: Attempt) -> Obstacle | None:
    """Return what keeps a pod from starting, or None if nothing does."""
    if attempt.phase != "Pending" or attempt.message in _ORDINARY_WAITS:
        return None
    for pattern, (words, remedy) in _OBSTACLES.items():
        if found := re.search(pattern, attempt.message):
            return Obstacle(pattern, f"{words.format(found[1])}. {remedy}")
    return Obstacle(attempt.message, attempt.message)


def _readable(quantity: str) -> str:
    """Return an amount of memory as a profile would give it. Kubeflow may have made it bytes."""
    return f"{int(quantity) / 2**30:.3g}Gi" if quantity.isdigit() else quantity

"""Who changed the champion, when and why. Each change is a tag of the registered model."""

import getpass
import os
from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel, Field

from fmixbert.tracking.registry import Registry

Action = Literal["promoted", "forced", "rolled back"]
_PREFIX = "history."


def _user() -> str:
    """A CI system's person, or the MLflow account, or the login."""
    for variable in ("GITHUB_ACTOR", "GITLAB_USER_LOGIN", "MLFLOW_TRACKING_USERNAME"):
        if name := os.environ.get(variable):
            return name
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A pod may run under a number without a name.
        return f"uid {os.getuid()}"


class Change(BaseModel):
    format: Literal[1] = 1
    time: str = Field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))
    user: str = Field(default_factory=_user)
    action: Action
    version: int
    previous: int | None
    reason: str


def history(registry: Registry) -> list[Change]:
    """Oldest first."""
    tags = registry.model_tags()
    return [
        Change.model_validate_json(tags[key]) for key in sorted(tags) if key.startswith(_PREFIX)
    ]


def record(registry: Registry, change: Change) -> None:
    """Only under the champion's lock."""
    key = f"{_PREFIX}{len(history(registry)) + 1:06}"
    registry.client.set_registered_model_tag(registry.name, key, change.model_dump_json())


def predecessor(changes: list[Change], champion: int) -> int | None:
    """The champion before this one. A rollback undoes a promotion, so two go back two."""
    reigns: list[int | None] = []
    for change in changes:
        if change.action != "rolled back":
            reigns.append(change.previous)
        elif reigns and reigns[-1] == change.version:
            reigns.pop()
    if changes and changes[-1].version != champion:  # The alias was moved in MLflow itself.
        return changes[-1].version
    return reigns[-1] if reigns else None

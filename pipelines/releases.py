"""The releases of Kubeflow Pipelines, and the first that understands each feature."""

import re
from typing import NamedTuple


class Release(NamedTuple):
    major: int
    minor: int

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}"


OLDEST = Release(2, 15)  # for optional keys of a Secret
ORPHANED_RUNS = Release(2, 16)  # An older server deletes a schedule's running pods with it.
DEADLINES = Release(2, 17)  # An older server would silently drop all Kubernetes settings.
RETRY_POLICIES = Release(2, 18)  # An older server would refuse the pipeline.


def parse(tag: str) -> Release | None:
    """Return the release that a tag such as "2.17.0" or "v2.18.0-rc.1" belongs to, if any."""
    found = re.match(r"v?(\d+)\.(\d+)", tag)
    return Release(int(found[1]), int(found[2])) if found else None

"""check-for-changes: let a scheduled run go on only if it would neither repeat nor overlap one."""

from collections.abc import Callable

from fmixbert.settings import Settings
from fmixbert.steps.decorator import step
from fmixbert.tracking.access import check_server
from fmixbert.tracking.identity import fingerprints
from fmixbert.tracking.retrainings import Retraining, changes_since


@step
def check_for_changes(
    settings: Settings, data: str, images: str, on_begin: Callable[[str], None]
) -> str:
    """If anything has changed, begin a retraining's record and pass its id to `on_begin`."""
    check_server()
    # Kubeflow keeps apart only the runs of one schedule, and not those of the one that it replaced.
    for other in Retraining.unfinished(settings.name):
        if other.is_under_way:
            return f"another retraining is under way, in the Kubeflow run {other.kubeflow_run}"
    current = fingerprints(data, settings, images)
    if not (changes := changes_since(Retraining.latest(settings.name), current)):
        return "the data, settings and code are as at the last retraining"
    on_begin(Retraining.begin(settings.name, current).id)
    return f"retraining, as {changes}"

"""Monitoring a batch of new reviews on this machine."""

from typing import Any

from fmixbert.api.frames import Data, as_location, with_locations
from fmixbert.api.loading import ModelReference
from fmixbert.core.home import RUNS, home_folder
from fmixbert.core.process import in_own_process, keep_freed_memory
from fmixbert.core.progress import progress_bar
from fmixbert.lookup import finding
from fmixbert.monitoring.batch import reading, score, tally_of
from fmixbert.monitoring.findings import Findings
from fmixbert.monitoring.tally import Tally
from fmixbert.settings import Settings
from fmixbert.settings.scoring import monitor_settings


def monitor(data: Data, model: ModelReference = "champion", **options: Any) -> Findings:
    """Report what a batch of new reviews says, and whether the model still fits it.

    The reviews need no ratings. The options are those of `fmixbert monitor`, and the result has
    the keys of its JSON as attributes.
    """
    with as_location(data) as location, with_locations(options) as located:
        return _monitor(location, str(model), monitor_settings(located))


@in_own_process
def _monitor(location: str, reference: str, settings: Settings) -> Findings:
    with finding(reference, settings.name, with_reference=True) as found:
        model = found.monitored(settings.data.placeholders)
    with reading(location, settings.data, model) as (batch, parts):
        from fmixbert.monitoring.results import log_findings, tracked, write_findings
        from fmixbert.tracking.access import check_access

        # This comes before scoring, so that a refusal wastes no time.
        check_access(settings.name, in_pod=False, registers=False)
        with tracked(batch, settings.name) as run:
            keep_freed_memory()
            with progress_bar("scoring", batch.rows) as advance:
                tallies = (tally_of(part, score(part, model.scorer, advance)) for part in parts)
                tally = sum(tallies, Tally.empty())
            folder = home_folder(RUNS, batch.id)
            findings = write_findings(batch, tally, settings, folder)
            log_findings(run, findings, folder)
    return findings

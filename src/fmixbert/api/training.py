"""Running the pipelines on this machine: `train`, `tune` and `run_study`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, Field

from fmixbert.api.frames import Data, as_location, with_locations
from fmixbert.api.run_folders import finished_folders, running_in_new_folder
from fmixbert.core.fingerprints import digest
from fmixbert.core.home import REPORT, has_tracking_store
from fmixbert.core.lineage import DROPPED_ROWS, SUSPECT_LABELS
from fmixbert.core.process import in_own_process
from fmixbert.core.progress import status
from fmixbert.gate.verdicts import Outcome
from fmixbert.pipelines.processes import start_fork_server
from fmixbert.settings import Settings
from fmixbert.settings.layers import as_yaml, settings_from
from fmixbert.study.records import CELLS_CSV, SUMMARY_CSV, TABLES_MARKDOWN, StudyOutcome

DEFAULT_TRIALS = 8

_SETTINGS = "settings.yaml"


class RunResult(Outcome):
    """How a run ended, and the paths of its files. These are the keys of `run --json`."""

    report: str
    suspect_labels: str
    dropped_rows: str
    settings: str

    @classmethod
    def of(cls, outcome: Outcome, folder: Path) -> Self:
        return cls(
            **dict(outcome),
            report=str(folder / REPORT),
            suspect_labels=str(folder / SUSPECT_LABELS),
            dropped_rows=str(folder / DROPPED_ROWS),
            settings=str(folder / _SETTINGS),
        )


class StudyResult(BaseModel):
    """A study's cells, and the paths of its files. These are the keys of `study --json`."""

    run_id: str
    results: list[dict[str, Any]]
    alpha_sweep: list[dict[str, Any]]
    failed: int
    report: str
    csv: str
    summary: str
    markdown: str
    settings: str
    outcome: StudyOutcome = Field(exclude=True, repr=False)


def train(data: "Data | None" = None, *, keep_steps: bool = False, **options: Any) -> RunResult:
    """Run the whole pipeline, from an export to a gated, registered model, as `fmixbert run` does.

    `data` is a path, an s3:// address or a DataFrame; without it, a synthetic example is used. The
    options are the command's, such as `text="body"`, `preset="full"` or `set={"seed": 1}`.
    """
    return _run("train", data, keep_steps, options)


def tune(data: "Data | None" = None, *, keep_steps: bool = False, **options: Any) -> RunResult:
    """Like `train`, with an Optuna search. It also takes `trials` and `also`."""
    return _run("tune", data, keep_steps, options)


def run_study(
    data: "Data | None" = None, *, keep_steps: bool = False, **options: Any
) -> StudyResult:
    """Compare methods, as `fmixbert study` does. It also takes `methods`, `ratios`, `seeds`, ..."""
    with as_location("" if data is None else data) as location, with_locations(options) as given:
        settings = pipeline_settings("study", given, is_example=data is None)
        return _study(None if data is None else location, settings, keep_steps)


def pipeline_settings(kind: str, options: Mapping[str, Any], is_example: bool = False) -> Settings:
    """Return the settings for the `train`, `tune` or `study` pipeline."""
    every = set(Settings.model_fields)
    if kind == "study":
        reads = every - {"gate", "tune", "method", "baselines"}
    elif kind == "tune" or settings_from(options).tune.trials:
        reads = every - {"study"}
    else:
        reads = (every - {"study", "tune"}) | {"tune.trials"}
    settings = settings_from(options, sorted(reads))
    if kind == "tune" and not settings.tune.trials:
        settings = settings.changed({"tune.trials": DEFAULT_TRIALS})
    return settings.changed({"data.synthetic": True}) if is_example else settings


def run_and_record(
    data: str, settings: Settings, fingerprints: dict[str, str], keep_steps: bool = False
) -> RunResult:
    """Run the training or tuning pipeline, and store the record that `run` and `retrain` read."""
    start_fork_server()
    from fmixbert.pipelines.local import run_locally

    with running_in_new_folder(_label(fingerprints), keep_steps) as folder:
        outcome = run_locally(data, settings, folder)
    _save(outcome.search.applied_to(settings) if outcome.search else settings, folder)
    from fmixbert.tracking.retrainings import Retraining

    Retraining.begin(settings.name, fingerprints, folder.name).finish(outcome)
    return RunResult.of(outcome, folder)


def _run(kind: str, data: "Data | None", keep_steps: bool, options: dict[str, Any]) -> RunResult:
    with as_location("" if data is None else data) as location, with_locations(options) as given:
        settings = pipeline_settings(kind, given, is_example=data is None)
        return _train(None if data is None else location, settings, keep_steps)


@in_own_process
def _train(data: str | None, settings: Settings, keep_steps: bool) -> RunResult:
    from fmixbert.tracking.identity import fingerprints

    data = _or_example(data)
    current = fingerprints(data, settings)
    if not keep_steps and (earlier := _earlier_result(current, settings)):
        status("Nothing has changed since an earlier run, so its result stands.")
        return earlier
    return run_and_record(data, settings, current, keep_steps)


@in_own_process
def _study(data: str | None, settings: Settings, keep_steps: bool) -> StudyResult:
    start_fork_server()
    from fmixbert.pipelines.local import study_locally

    with running_in_new_folder("study", keep_steps) as folder:
        study = study_locally(_or_example(data), settings, folder)
    _save(settings, folder)
    return StudyResult(
        run_id=study.run_id,
        results=[one.flat() for one in study.results if one.run.alpha is None],
        alpha_sweep=[one.flat() for one in study.results if one.run.alpha],
        failed=len(study.failed),
        report=str(folder / REPORT),
        csv=str(folder / CELLS_CSV),
        summary=str(folder / SUMMARY_CSV),
        markdown=str(folder / TABLES_MARKDOWN),
        settings=str(folder / _SETTINGS),
        outcome=study,
    )


def _earlier_result(fingerprints: dict[str, str], settings: Settings) -> RunResult | None:
    """Return the result of an earlier run of the same work, if it would be the same today."""
    folders = finished_folders(_label(fingerprints))
    if not (folders and has_tracking_store()):
        return None  # MLflow takes seconds to import, and has nothing to add.
    from fmixbert.tracking.access import check_server
    from fmixbert.tracking.retrainings import Retraining

    check_server()
    for folder in folders:
        record = Retraining.latest(settings.name, folder.name)
        if record and record.fingerprints == fingerprints:
            outcome = record.outcome()
            if _still_stands(outcome, settings):
                return RunResult.of(outcome, folder)
    return None


def _still_stands(outcome: Outcome, settings: Settings) -> bool:
    """Return whether the version, the champion and the base model are as the run left them."""
    from fmixbert.methods import METHODS
    from fmixbert.tracking.registry import Registry
    from fmixbert.tracking.runs import is_active

    registry = Registry(settings.name)
    is_registered = registry.versions().get(outcome.model_version) == outcome.run_id
    champion = outcome.model_version if outcome.promoted else outcome.rival
    if not (is_registered and is_active(outcome.run_id) and registry.champion() == champion):
        return False
    if not all(registry.is_intact(one) for one in {outcome.model_version, champion} if one):
        return False
    tags = registry.tags(outcome.model_version)
    encoder = METHODS[settings.method].choose_encoder(settings, tags["language"])
    return encoder.revision == tags["base_model_revision"]


def _label(fingerprints: dict[str, str]) -> str:
    return digest(fingerprints)[:6]


def _or_example(data: str | None) -> str:
    if data is not None:
        return data
    from fmixbert.data.example import write_example

    return str(write_example())


def _save(settings: Settings, folder: Path) -> None:
    reusable = settings.changed({"data.synthetic": False})  # It may be used on real reviews next.
    (folder / _SETTINGS).write_text(as_yaml(reusable), encoding="utf-8")

"""What the terminal says when a run, a study, a retraining or monitoring has ended."""

import shlex
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, cast

from fmixbert.cli.terminal import print_lines, print_table
from fmixbert.core.home import database_path, sqlite_uri, tracking_server
from fmixbert.core.progress import duration
from fmixbert.gate.verdicts import Outcome, PublishedOutcome
from fmixbert.settings import Settings
from fmixbert.study.records import PublishedStudy, RunScores

if TYPE_CHECKING:
    from pydantic import BaseModel

    from fmixbert.api.retraining import RetrainResult
    from fmixbert.api.training import RunResult, StudyResult
    from fmixbert.evaluation.records import Baseline
    from fmixbert.monitoring.findings import ClusterFindings, Findings

_SHOWN = {"macro_f1": "macro F1", "mcc": "MCC", "negative_recall": "negative recall"}


def print_run(result: "RunResult", seconds: float, is_example: bool) -> None:
    _print_outcome(f"\nDone in {duration(seconds)}.", result)
    command = _program("fmixbert")
    model = "" if result.promoted else f" --model {result.model_version}"
    if result.model_name != Settings().name:
        model += f" --set name={result.model_name}"
    steps = {
        "Read the report": _short(result.report),
        "Check suspect stars": _short(result.suspect_labels),
        "Score new reviews": f"{command} predict FILE --output scored.csv{model}",
        "Browse the runs": _how_to_browse(result.run_id),
    }
    if result.search:
        print_lines("", result.search.verdict)
        file = shlex.quote(_short(result.settings))
        steps["Reuse the best trial"] = f"{command} run DATA --config {file}"
    if is_example:
        steps["Train on your own"] = f"{command} run YOUR_EXPORT.csv"
    print_table(steps.items())


def print_retraining(result: "RetrainResult") -> None:
    opening = f"Skipped, as {result.reason}.\nIts result:" if result.skipped else "Done."
    _print_outcome(opening, result)
    if result.report:
        print_table([("Read the report", _short(result.report))])


def print_study(result: "StudyResult", seconds: float) -> None:
    _print_cells(f"\nDone in {duration(seconds)}.", result.outcome.results)
    tables = f"{_short(result.markdown)}, {Path(result.csv).name}, {Path(result.summary).name}"
    steps = {
        "Read the report": _short(result.report),
        "Reuse the tables": tables,
        "Browse the runs": _how_to_browse(result.run_id),
    }
    print_table(steps.items())


def print_findings(findings: "Findings", *more_files: tuple[str, str]) -> None:
    print_lines(
        f"{findings.rows:,} reviews, {findings.rated:,} of them rated. "
        f"{findings.model} flags {findings.flagged:,}.",
        findings.count_in_words,
    )
    for group in findings.slices:
        if group.worse:
            print_lines(f"Worse: {group.column} {group.value!r}, {group.change_in_words}.")
    if findings.themes:
        themes = [(f"{theme.rows:,}", ", ".join(theme.phrases)) for theme in findings.themes]
        print_table(themes, ("complaints", "theme"))
    print_lines("", findings.drift.in_words, *(f"  {one}" for one in findings.drift.reasons))
    files = [("Read the report", findings.report), ("Label these next", findings.to_label)]
    print_table([*files, *more_files])


def print_cluster_run(result: "BaseModel", seconds: float) -> None:
    """Print what the local command would, with addresses in the place of its files."""
    opening = f"\nDone in {duration(seconds)}."
    if isinstance(result, PublishedOutcome):
        _print_outcome(opening, result)
        if result.search:
            print_lines("", result.search.verdict)
    elif isinstance(result, PublishedStudy):
        _print_cells(opening, result.results)
    else:
        print_lines(opening)
        findings = cast("ClusterFindings", result)
        print_findings(findings, ("Load the predictions", findings.predictions))
        return
    print_table([("Read the report", result.report), ("Browse the runs", result.mlflow_url)])


def _print_cells(opening: str, results: list[RunScores]) -> None:
    from fmixbert.study.tables import study_tables

    print_lines(opening)
    if failed := [one for one in results if one.error]:
        print_lines(f"{len(failed)} runs failed; the same command tries them again:")
        print_lines(*(f"  {one.run.title}: {one.error}" for one in failed))
    for table in study_tables(results):
        if table.measure.name == "macro_f1":
            print_lines("", table.title, table.markdown())


def _print_outcome(opening: str, outcome: Outcome) -> None:
    version = f"{outcome.model_name} version {outcome.model_version}"
    state = "is the champion" if outcome.promoted else "is registered, but the gate refused it"
    print_lines(f"{opening} {version} {state}.", outcome.verdict)
    further_failures = [rule for rule in outcome.gate if not rule.passed][1:]
    print_lines(*(f"  Also, {rule.detail}." for rule in further_failures))
    if outcome.metrics:
        _print_measurements(outcome)
    else:
        print_lines("", "It is unmeasured. Rate some reviews and run again, to learn how it does.")


def _print_measurements(outcome: Outcome) -> None:
    print_lines("", f"The model {outcome.in_words}.")
    if outcome.threshold is not None:
        print_lines(
            f"It flags a review from p_negative {outcome.threshold:.3g}. "
            "To flag more or fewer, give `predict` a --threshold."
        )
    if shelf := outcome.off_the_shelf:
        print_lines(
            f"Its AUC is {shelf.candidate_auc:.3f}, against {shelf.auc:.3f} for the off-the-shelf "
            f"{shelf.name}, on the same {shelf.texts:,} texts."
        )
    scores = [[mix, *(_score(outcome, mix, name) for name in _SHOWN)] for mix in outcome.metrics]
    measured_on = "cross-validated" if outcome.cross_validated else "test rows"
    print_table(scores, [measured_on, *_SHOWN.values()])
    if outcome.baselines:
        models: list[Baseline | Outcome] = [*outcome.baselines, outcome]
        rows = [
            [
                one.title,
                f"{one.plain_metrics['balanced']['macro_f1']:.3f}",
                f"{one.metrics['balanced']['macro_f1']:.3f}",
            ]
            for one in models
        ]
        print_table(rows, ["balanced macro F1", "plain", "tuned"])


def _score(outcome: Outcome, mix: str, name: str) -> str:
    low, high = outcome.intervals[mix][name]
    return f"{outcome.metrics[mix][name]:.3f} ({low:.3f}-{high:.3f})"


def _how_to_browse(run_id: str) -> str:
    if tracking_server():
        return f"MLflow run {run_id} on your server"
    return f"{_program('mlflow')} ui --backend-store-uri {shlex.quote(sqlite_uri(database_path()))}"


def _program(name: str) -> str:
    """Return how to start a command of this environment, which may not be on the PATH."""
    path = str(Path(sys.executable).with_name(name))
    return name if shutil.which(name) == path else shlex.quote(_short(path))


def _short(path: str) -> str:
    """Return the path relative to the working folder, if it lies inside it."""
    is_inside = Path(path).is_relative_to(Path.cwd())
    return str(Path(path).relative_to(Path.cwd())) if is_inside else path

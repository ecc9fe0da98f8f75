"""register: add the model to the registry, promote it if it passes the gate, write the report."""

from pathlib import Path

from fmixbert.data.corpus import Corpus
from fmixbert.evaluation.gate import gate_checks
from fmixbert.evaluation.records import CHECKPOINT, Assessment, Outcome, TrainingRecord
from fmixbert.report.page import render_report
from fmixbert.settings import Settings
from fmixbert.steps.reporting import step
from fmixbert.tracking.registry import Registry
from fmixbert.tracking.runs import resumed_run


@step
def register(
    settings: Settings,
    *,
    split: Path,
    model: Path,
    assessment: Path,
    row_lists: list[Path],
    report: Path,
    outcome: Path,
) -> str:
    lineage = Corpus.load(split).lineage
    training, measured = TrainingRecord.load(model), Assessment.load(assessment)
    registry = Registry(settings.name)
    with resumed_run(training.run_id) as run:
        version = registry.add_version(model / CHECKPOINT, run.id, lineage, settings)
        checks = gate_checks(measured, training, settings.gate, registry.champion(), version)
        result = Outcome(
            run_id=run.id,
            model_name=settings.name,
            model_version=version,
            promoted=all(check.passed for check in checks),
            gate=checks,
            metrics=measured.metrics,
            intervals={
                "balanced": measured.balanced.intervals,
                "natural": measured.natural.intervals,
            },
            fmix=training.fmix,
            method=training.method,
            plain_metrics=measured.plain_metrics,
            baselines=measured.baselines,
            search=training.search,
        )
        report.parent.mkdir(parents=True, exist_ok=True)
        page = render_report(settings, lineage, training, measured, result)
        report.write_text(page, encoding="utf-8")
        run.log_files(page, row_lists)
        # Last, so that a failure above leaves the champion as it was.
        registry.record_verdict(version, checks)
    result.save(outcome)
    alias = "champion" if result.promoted else "challenger; the gate refused it"
    return f"{settings.name} version {version} is the {alias}"

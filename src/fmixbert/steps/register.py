"""register: add the model to the registry, promote it if it passes the gate, write the report."""

import tempfile
from collections.abc import Callable
from pathlib import Path

from fmixbert.core import progress
from fmixbert.data.corpus import Corpus
from fmixbert.evaluation.records import CHECKPOINT, Assessment, TrainingRecord
from fmixbert.gate.evidence import FOLDER, Evidence
from fmixbert.gate.verdicts import Champion, Comparison, Outcome, PublishedOutcome, Verdict
from fmixbert.report.card import model_card
from fmixbert.report.page import render_report
from fmixbert.settings import Settings
from fmixbert.steps.decorator import step
from fmixbert.tracking.packaging import save_model
from fmixbert.tracking.promotion import through_the_gate
from fmixbert.tracking.registry import Registry
from fmixbert.tracking.retrainings import Retraining
from fmixbert.tracking.runs import resumed_run

EXTRAS = "extras"  # a folder of the evaluate step, whose files are stored with the model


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
    describe_report: Callable[[dict[str, str]], None],
    retraining: str = "",
) -> str:
    lineage, evidence = Corpus.load(split).lineage, Evidence.load(assessment)
    training, tags = TrainingRecord.load(model), evidence.candidate.tags
    measured = Assessment.load(assessment) if evidence.candidate.measured else None
    registry = Registry(settings.name)
    with resumed_run(training.run_id) as run:
        # A retry finds its version, and must not write over evidence that others may be reading.
        version = registry.version_of(run.id) or 0
        if not version:
            run.client.log_artifacts(run.id, str(assessment / FOLDER), FOLDER)
            extras = assessment / EXTRAS if (assessment / EXTRAS).exists() else None
            with tempfile.TemporaryDirectory(prefix="fmixbert-") as scratch:
                packaged = Path(scratch, "model")
                save_model(model / CHECKPOINT, list(lineage.export.labelled), packaged, extras)
                version = registry.add_version(packaged, run.id, tags)

        def publish(verdict: Verdict, champion: Champion | None) -> None:
            """Write the results. No alias has moved yet, so a failure here changes nothing."""
            result = _outcome(settings.name, version, verdict, champion, training, measured)
            page = render_report(settings, lineage, training, measured, result)
            report.parent.mkdir(parents=True, exist_ok=True)
            report.write_text(page, encoding="utf-8")
            run.log_files(page, row_lists)
            registry.set_card(version, model_card(result, lineage, tags))
            result.save(outcome)

        rival, reason = Comparison.load(assessment).champion, f"passed the gate in run {run.id}"
        through_the_gate(
            registry, version, evidence, rival, settings.gate, reason=reason, publish=publish
        )
    result = Outcome.load(outcome)
    if retraining:
        Retraining.load(retraining).finish(result)
    describe_report((links := run.links()).model_dump())
    progress.result(PublishedOutcome(**dict(result), **dict(links)))
    state = "is the champion" if result.promoted else "was refused by the gate"
    return f"{settings.name} version {version} {state}"


def _outcome(
    name: str,
    version: int,
    verdict: Verdict,
    champion: Champion | None,
    training: TrainingRecord,
    measured: Assessment | None,
) -> Outcome:
    outcome = Outcome(
        run_id=training.run_id,
        model_name=name,
        model_version=version,
        promoted=verdict.passed,
        verdict=verdict.sentence,
        gate=verdict.rules,
        rival=champion.version if champion else None,
        champion=champion,
        slices=champion.slices if champion else [],
        metrics={},
        intervals={},
        fmix=training.fmix,
        method=training.method,
        title=training.title,
        search=training.search,
    )
    if measured:
        outcome.metrics, outcome.plain_metrics = measured.metrics, measured.plain_metrics
        outcome.intervals["balanced"] = measured.balanced.intervals
        outcome.intervals["natural"] = measured.natural.intervals
        outcome.baselines, outcome.off_the_shelf = measured.baselines, measured.off_the_shelf
        outcome.threshold, outcome.in_words = measured.threshold, measured.in_words
        outcome.auc, outcome.cross_validated = measured.auc, measured.cross_validated
    return outcome

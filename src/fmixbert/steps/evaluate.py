"""evaluate: score the candidate, its baselines and the champion on the test rows."""

from collections.abc import Callable
from pathlib import Path

from fmixbert.data.corpus import Corpus
from fmixbert.evaluation.assessment import assess, natural_mcc
from fmixbert.evaluation.gate import why_not_comparable
from fmixbert.evaluation.records import CHECKPOINT, Baseline, BaselineList, Champion, TrainingRecord
from fmixbert.model.scorer import Scorer
from fmixbert.settings import Settings
from fmixbert.steps.reporting import step
from fmixbert.tracking.identity import provenance
from fmixbert.tracking.registry import Registry
from fmixbert.tracking.runs import resumed_run


@step
def evaluate(
    settings: Settings,
    split: Path,
    model: Path,
    baselines: Path,
    assessment: Path,
    *,
    show_metric: Callable[[str, float], None],
) -> str:
    corpus = Corpus.load(split)
    record = TrainingRecord.load(model)
    with resumed_run(record.run_id) as run:
        result = assess(Scorer.load(model / CHECKPOINT), corpus, record.plain_offsets)
        result.champion = _champion(corpus, settings)
        methods = BaselineList.load(baselines).methods
        result.baselines = [_baseline(baselines / method, corpus) for method in methods]
        run.log_metrics_at(0, result.named_metrics)
    for name, value in result.named_metrics.items():
        show_metric(name, value)
    result.save(assessment)
    return (
        f"balanced macro F1 {result.balanced.scores['macro_f1']:.3f}; "
        f"natural MCC {result.natural.scores['mcc']:.3f}"
    )


def _baseline(model: Path, corpus: Corpus) -> Baseline:
    record = TrainingRecord.load(model)
    with resumed_run(record.run_id) as run:
        result = assess(Scorer.load(model / CHECKPOINT), corpus, record.plain_offsets)
        run.log_metrics_at(0, result.named_metrics)
    return Baseline(
        method=record.method,
        run_id=run.id,
        metrics=result.metrics,
        plain_metrics=result.plain_metrics,
    )


def _champion(corpus: Corpus, settings: Settings) -> Champion | None:
    """Folds follow from the text alone, so no earlier version has trained on today's test rows."""
    registry = Registry(settings.name)
    version = registry.champion()
    if version is None:
        return None
    tags = registry.tags(version)
    if tags.get("synthetic") == "true" and not settings.data.synthetic:
        return Champion(version=version, is_example=True)
    if obstacle := why_not_comparable(tags, provenance(corpus.lineage, settings)):
        return Champion(version=version, obstacle=obstacle)
    with registry.checkpoint(version) as folder:
        return Champion(version=version, mcc=natural_mcc(Scorer.load(folder), corpus))

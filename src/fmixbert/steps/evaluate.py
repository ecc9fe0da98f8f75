"""evaluate: score the candidate, its baselines and the champion on the test rows."""

from collections.abc import Callable
from pathlib import Path

from fmixbert.data.corpus import Corpus
from fmixbert.evaluation.assessment import assess
from fmixbert.evaluation.records import CHECKPOINT, Baseline, BaselineList, TrainingRecord
from fmixbert.model.scorer import Scorer
from fmixbert.monitoring.reference import save_reference
from fmixbert.settings import Settings
from fmixbert.steps.champion import compare_with_champion
from fmixbert.steps.decorator import step
from fmixbert.steps.held_out import compare_off_the_shelf, held_out_answers
from fmixbert.steps.register import EXTRAS
from fmixbert.steps.sampling import BASELINES
from fmixbert.tracking.runs import resumed_run

# What Kubeflow's pages show of a run. MLflow has every metric.
_HEADLINE = (
    "balanced_macro_f1",
    "natural_mcc",
    "natural_negative_recall",
    "natural_negative_precision",
    "auc",
)


@step
def evaluate(
    settings: Settings,
    filtered: Path,
    split: Path,
    model: Path,
    baselines: Path,
    assessment: Path,
    *,
    show_metric: Callable[[str, float], None],
) -> str:
    corpus, record = Corpus.load(split), TrainingRecord.load(model)
    with resumed_run(record.run_id) as run:
        scorer, rows, result = Scorer.load(model / CHECKPOINT), None, None
        if not corpus.lineage.unmeasured:
            rows = held_out_answers(scorer, record, corpus, settings)
            result = assess(scorer, corpus, record.plain_offsets, rows)
            result.off_the_shelf = compare_off_the_shelf(rows, corpus, settings)
            result.baselines = [
                _baseline(baselines / method, split / BASELINES, settings)
                for method in BaselineList.load(baselines).methods
            ]
            run.log_metrics_at(0, result.named_metrics)
        compare_with_champion(settings, corpus, scorer, rows, result, record, assessment)
        save_reference(Corpus.load(filtered), scorer, rows, assessment / EXTRAS)
    if result is None:
        return "skipped, as too few reviews are rated to measure a model"
    for name in _HEADLINE:
        show_metric(name, round(result.named_metrics[f"test_{name}"], 4))
    result.save(assessment)
    return (
        f"balanced macro F1 {result.balanced.scores['macro_f1']:.3f}; "
        f"natural MCC {result.natural.scores['mcc']:.3f}; AUC {result.auc:.3f}"
        + (" (cross-validated)" if result.cross_validated else "")
    )


def _baseline(model: Path, split: Path, settings: Settings) -> Baseline:
    corpus, record = Corpus.load(split), TrainingRecord.load(model)
    with resumed_run(record.run_id) as run:
        scorer = Scorer.load(model / CHECKPOINT)
        rows = held_out_answers(scorer, record, corpus, settings, equal_steps=True)
        result = assess(scorer, corpus, record.plain_offsets, rows)
        run.log_metrics_at(0, result.named_metrics)
    return Baseline(
        method=record.method,
        title=record.title,
        run_id=run.id,
        metrics=result.metrics,
        plain_metrics=result.plain_metrics,
    )

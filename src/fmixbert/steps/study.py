"""A study's steps after ingest, in their order."""

import uuid
from collections.abc import Callable, Sequence
from pathlib import Path

import polars as pl

from fmixbert.core import progress
from fmixbert.core.errors import InputError, described
from fmixbert.core.fingerprints import digest
from fmixbert.core.lineage import counted
from fmixbert.core.progress import note, progress_bar
from fmixbert.data.corpus import Corpus
from fmixbert.data.sampling import summarise
from fmixbert.evaluation.assessment import assess
from fmixbert.methods import METHODS
from fmixbert.methods.base import TRAINING_SECTIONS, TrainingInputs
from fmixbert.report.study import write_study
from fmixbert.settings import Settings
from fmixbert.steps.decorator import step
from fmixbert.steps.experiments import TRAINING_ERRORS, reviews_key
from fmixbert.steps.sampling import (
    describe_translation,
    texts_to_translate,
    translate_shard,
    with_augmentations,
)
from fmixbert.steps.training import train_in, training_inputs
from fmixbert.steps.workers import share_machine
from fmixbert.study.grid import plan_runs, run_settings, sample_rows
from fmixbert.study.records import Plan, PublishedStudy, StudyOutcome
from fmixbert.study.tables import measures_for
from fmixbert.tracking.runs import resumable_run, resumed_run
from fmixbert.tracking.study_runs import StoredRuns

_SAMPLING_SECTIONS = "split", "filter", "translate"


@step
def plan_study(
    settings: Settings, reviews: Path, samples: Path, on_planned: Callable[[list[int]], None]
) -> str:
    """Save each sample's rows, and pass on the numbers of those with runs left to train."""
    corpus = Corpus.load(reviews)
    plan = make_plan(corpus, settings)
    plan.save(samples)
    with progress_bar("sampling", len(plan.samples)) as advance:
        for number, sample in enumerate(plan.samples):
            sample_rows(corpus, sample, settings).save(samples / str(number))
            advance(1)
    stored = StoredRuns(plan)
    left = [run for run in plan.runs if not stored.is_done(run)]
    unfinished = {run.sample for run in left}
    numbers = [number for number, sample in enumerate(plan.samples) if sample in unfinished]
    on_planned(numbers or [0])  # KFP does not promise to go on after an empty loop.
    summary = f"{counted(len(plan.runs), 'run')} on {counted(len(plan.samples), 'sample')}"
    if labels := plan.samples[0].labels:
        summary += f" of {labels:,} labels"
    if done := len(plan.runs) - len(left):
        summary += f", {done} of them already done"
    return summary


@step
def translate_draws(settings: Settings, samples: Path, views: Path, shard: int, shards: int) -> str:
    """Paraphrase one shard of the texts that any run reads, each text once."""
    corpora, methods = _load_all(samples), settings.study.methods
    wanted = [texts_to_translate(one, settings, [name]) for one in corpora for name in methods]
    summary = translate_shard(corpora[0], wanted, settings, views, shard, shards)
    return describe_translation(summary, corpora[0], settings, methods)


@step
def split_draws(settings: Settings, samples: Path, views: Sequence[Path], splits: Path) -> str:
    """Give each sample the back-translations that any of its methods reads."""
    shards, counts = [Corpus.load(shard) for shard in views], []
    for number, sample in enumerate(_load_all(samples)):
        own = [
            with_augmentations(sample, sample, shards, settings, [name])
            for name in settings.study.methods
        ]
        read = pl.concat(one.reviews.select("key", "views") for one in own)
        read = read.filter(pl.col("views").list.len() > 0).unique("key")
        rows = own[0].reviews.update(read, on="key")
        summary = summarise(sample.after(rows))
        own[0].after(rows, split=summary).save(splits / str(number))
        counts.append(summary.texts_with_views)
    Plan.load(samples).save(splits)
    return f"up to {max(counts):,} texts of a sample have a back-translation"


@step
def train_cells(settings: Settings, splits: Path, number: int, neighbours: int) -> str:
    """Train and score the unfinished runs of one sample."""
    plan, split = Plan.load(splits), Corpus.load(splits / str(number))
    share_machine(min(neighbours, len(plan.samples)))
    stored, sample = StoredRuns(plan), plan.samples[number]
    measure = measures_for(sample)[0]
    inputs: dict[object, TrainingInputs] = {}
    for place, run in enumerate(plan.runs, 1):
        if run.sample != sample or stored.is_done(run):
            continue
        own_settings, encoder = run_settings(run, settings), plan.encoders[run.method]
        # Only the method's own back-translations, so that no other method can change its score.
        corpus = with_augmentations(split, split, [split], own_settings, [run.method])
        corpus = corpus.after(corpus.reviews, encoder=encoder)
        # Methods with the same encoder and texts share one teacher.
        kind = encoder, METHODS[run.method].augmentation(own_settings)
        if kind not in inputs:
            inputs[kind] = training_inputs(corpus, equal_steps=True)
        try:
            with stored.attempt(run, own_settings, corpus.lineage) as tracked:
                trained = train_in(tracked, inputs[kind], own_settings)
                result = assess(trained.scorer, corpus, trained.record.plain_offsets)
                tracked.log_metrics_at(0, result.named_metrics)
            del trained  # Or two networks would be in memory during the next run.
            plain, tuned = measure.of(result.plain_metrics), measure.of(result.metrics)
            outcome = f"macro F1 {plain:.3f} plain, {tuned:.3f} tuned"
        except TRAINING_ERRORS as error:
            stored.give_up(run)
            outcome = f"failed: {described(error)}"
        note(f"{place}/{len(plan.runs)} {run.title}: {outcome}")
    return sample.title


@step
def report_study(
    settings: Settings,
    splits: Path,
    report: Path,
    results: Path,
    outcome: Path,
    *,
    describe_report: Callable[[dict[str, str]], None],
) -> str:
    """Gather the runs' scores from MLflow, and write the report, the tables and the figures."""
    plan = Plan.load(splits)
    stored = StoredRuns(plan)
    study = StudyOutcome(
        run_id=plan.run_id,
        results=[stored.scores(run) for run in plan.runs],
        lineages=[corpus.lineage for corpus in _load_all(splits)],
        encoders=plan.encoders,
    )
    with resumed_run(plan.run_id) as run:
        if study.failed == study.results:
            reasons = list(dict.fromkeys(str(result.error) for result in study.failed))
            raise InputError(f"All {len(plan.runs)} runs failed:\n  " + "\n  ".join(reasons[:5]))
        page = write_study(study, settings, results)
        run.log_files(page, [results])
    report.parent.mkdir(parents=True, exist_ok=True)
    report.write_text(page, encoding="utf-8")
    study.save(outcome)
    describe_report((links := run.links()).model_dump())
    progress.result(PublishedStudy(run_id=study.run_id, results=study.results, **dict(links)))
    return f"{len(plan.runs) - len(study.failed)} of {len(plan.runs)} runs finished"


def make_plan(corpus: Corpus, settings: Settings) -> Plan:
    """List the runs with their keys, and open the study's MLflow run.

    A run's key holds nothing of the other runs, so more seeds or methods leave it finished.
    """
    runs, lineage = plan_runs(settings, corpus.reviews), corpus.lineage
    encoders = {
        name: METHODS[name].choose_encoder(settings, lineage.export.language)
        for name in settings.study.methods
    }
    reviews, dictionary = reviews_key(corpus), settings.filter.dictionary
    common = digest(reviews, settings.study.validation_share, dictionary and Path(dictionary))
    keys = {
        run.title: digest(
            common,
            run_settings(run, settings).affecting(*_SAMPLING_SECTIONS, *TRAINING_SECTIONS),
            run.sample.fold,
            encoders[run.method],
            lineage.routes if METHODS[run.method].augmentation(settings) else [],
        )
        for run in runs
    }
    return Plan(
        run_id=resumable_run(settings, lineage, "study", digest(keys)).id,
        launch=uuid.uuid4().hex,
        reviews_key=reviews,
        runs=runs,
        keys=keys,
        encoders=encoders,
    )


def _load_all(folder: Path) -> list[Corpus]:
    return [Corpus.load(folder / str(number)) for number in range(len(Plan.load(folder).samples))]

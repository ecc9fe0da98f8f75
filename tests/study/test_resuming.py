"""A study's steps in this process, with a real tiny encoder and a real MLflow store."""

import pytest
from tests.builders import corpus_of, lineage_of, quick_assignments, settings_with
from tests.released import unpack

from fmixbert.core.errors import OutageError
from fmixbert.data.corpus import Corpus
from fmixbert.data.example import synthetic_reviews
from fmixbert.steps import study as steps
from fmixbert.study.records import Plan, StudyOutcome
from fmixbert.tracking.store import connect
from fmixbert.tracking.study_runs import MAX_CRASHES, StoredRuns


@pytest.fixture(scope="module")
def corpus():
    reviews = synthetic_reviews(700, 0, 300)
    stars = [1 if meant == "negative" else 5 for meant in reviews["meant"]]
    rows = corpus_of(reviews["review"].to_list(), stars)
    return Corpus(rows, lineage_of(rows))


@pytest.fixture
def settings(tiny_encoder):
    return settings_with(
        *quick_assignments(tiny_encoder),
        *("train.teacher_max_steps=4", "train.max_steps=4", "filter.max_removed=0"),
        *("study.methods=bert", "study.ratios=2", "study.seeds=1", "split.labels=90"),
    )


def run_study(corpus, settings, folder):
    """Call the steps in the pipeline's order."""
    given, to_train = settings.model_dump_json(), []
    reviews, samples, views, splits = (folder / name for name in "abcd")
    corpus.save(reviews)
    steps.plan_study(given, reviews, samples, on_planned=to_train.extend)
    steps.translate_draws(given, samples, views, 0, 1)
    steps.split_draws(given, samples, [views], splits)
    for number in to_train:
        steps.train_cells(given, splits, number, 1)
    steps.report_study(
        given, splits, folder / "report.html", folder / "results", folder, describe_report=print
    )
    return StudyOutcome.load(folder)


def test_an_outage_fails_no_run_and_more_seeds_keep_the_finished_ones(
    corpus, settings, tmp_path, monkeypatch
):
    def outage(*_):
        raise OutageError("The store does not answer.")

    with monkeypatch.context() as patched:
        patched.setattr(steps, "assess", outage)
        with pytest.raises(SystemExit):
            run_study(corpus, settings, tmp_path / "stopped")
    # A task that is started again belongs to the same launch.
    plan = Plan.load(tmp_path / "stopped" / "d")
    assert not StoredRuns(plan).is_done(plan.runs[0])

    first = run_study(corpus, settings, tmp_path / "first")
    assert first.run_id == plan.run_id
    larger = run_study(corpus, settings.changed({"study.seeds": 2}), tmp_path / "larger")
    assert larger.results[0] == first.results[0]
    assert larger.results[1].run.sample.seed == 1
    assert not larger.failed


def test_a_study_of_the_first_release_stays_beside_a_new_one(
    corpus, settings, tmp_path, monkeypatch
):
    monkeypatch.setenv("FMIXBERT_HOME", str(unpack(tmp_path) / ".fmixbert"))
    plan = steps.make_plan(corpus, settings)
    assert not StoredRuns(plan).is_done(plan.runs[0])
    client = connect()
    experiment = client.get_run(plan.run_id).info.experiment_id
    (old,) = client.search_runs([experiment], "tags.level = '1:1'")
    assert "test_balanced_macro_f1" in old.data.metrics
    files = client.list_artifacts(old.data.tags["mlflow.parentRunId"])
    assert "cells.csv" in {one.path for one in files}


def test_only_settings_that_can_change_a_score_make_a_run_new(corpus, settings):
    def keys(changes):
        return set(steps.make_plan(corpus, settings.changed(changes)).keys.values())

    (key,) = keys({})
    assert keys({"train.checkpoint_seconds": 7, "study.workers": 9, "tune.trials": 3}) == {key}
    assert key in keys({"study.methods": ["bert", "f_mixbert"], "study.ratios": [2, 3]})
    assert key not in keys({"train.learning_rate": 0.01})
    assert key not in keys({"study.validation_share": 0.5})


def test_a_run_that_kills_its_process_twice_fails_until_the_next_launch(corpus, settings):
    plan = steps.make_plan(corpus, settings)
    (run,) = plan.runs
    for _ in range(MAX_CRASHES):
        assert not StoredRuns(plan).is_done(run)
        # Only an Exception or Ctrl-C ends an MLflow run, so this leaves it as a kill does.
        with pytest.raises(SystemExit), StoredRuns(plan).attempt(run, settings, corpus.lineage):
            raise SystemExit
    with pytest.raises(MemoryError), StoredRuns(plan).attempt(run, settings, corpus.lineage):
        pass
    StoredRuns(plan).give_up(run)
    assert StoredRuns(plan).is_done(run)
    assert "ended early" in StoredRuns(plan).scores(run).error
    assert not StoredRuns(plan.model_copy(update={"launch": "second"})).is_done(run)

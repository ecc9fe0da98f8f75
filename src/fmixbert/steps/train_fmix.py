"""train-fmix: train the model, and any baselines beside it, under a new MLflow run."""

from pathlib import Path

from fmixbert.data.corpus import Corpus
from fmixbert.errors import InputError
from fmixbert.evaluation.records import TrainingRecord
from fmixbert.settings import Settings
from fmixbert.steps.recipes import describe_training, recipe_for, train_baselines, train_in
from fmixbert.steps.reporting import step
from fmixbert.steps.reuse import reused_or_done
from fmixbert.tracking.runs import close_killed_runs, is_active, new_run


@step
def train_fmix(settings: Settings, split: Path, model: Path, baselines: Path) -> str:
    if settings.tune.trials:
        raise InputError("This pipeline does not search. Compile one with --pipeline tune.")
    corpus = Corpus.load(split)

    def train(checkpoints: Path) -> str:
        key = checkpoints.parent.name
        close_killed_runs(settings.name, "training", key)
        with new_run(settings, corpus.lineage, tags={"training": key}) as run:
            recipe = recipe_for(corpus, settings, settings.trained_methods)
            recipe.checkpoints = checkpoints
            train_baselines(recipe, corpus.lineage, run, baselines)
            trained = train_in(run, recipe, settings)
            trained.save(model)
        return describe_training(trained.record, corpus.lineage)

    return reused_or_done(
        *(train, settings, [split], [model, baselines], "train-fmix"),
        is_still_valid=lambda: is_active(TrainingRecord.load(model).run_id),
    )

"""train-fmix: train the model, and any baselines beside it, under a new MLflow run."""

from pathlib import Path

from fmixbert.data.corpus import Corpus
from fmixbert.errors import InputError
from fmixbert.settings import Settings
from fmixbert.steps.recipes import describe_training, recipe_for, train_baselines, train_in
from fmixbert.steps.reporting import step
from fmixbert.tracking.runs import new_run


@step
def train_fmix(settings: Settings, split: Path, model: Path, baselines: Path) -> str:
    if settings.tune.trials:
        raise InputError("This pipeline does not search. Compile one with --pipeline tune.")
    corpus = Corpus.load(split)
    with new_run(settings, corpus.lineage) as run:
        recipe = recipe_for(corpus, settings, settings.trained_methods)
        train_baselines(recipe, corpus.lineage, run, baselines)
        trained = train_in(run, recipe, settings)
        trained.save(model)
    return describe_training(trained.record, corpus.lineage)

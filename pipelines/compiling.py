"""A pipeline as the file that Kubeflow takes."""

from pathlib import Path
from typing import Literal

from kfp.compiler import Compiler

from fmixbert.pipelines.cluster import Cluster
from fmixbert.pipelines.profile import Profile
from fmixbert.pipelines.study import study_pipeline
from fmixbert.pipelines.train import training_pipeline
from fmixbert.pipelines.tune import tuning_pipeline
from fmixbert.settings import Settings

Kind = Literal["train", "tune", "study"]

_BUILDERS = {"train": training_pipeline, "tune": tuning_pipeline, "study": study_pipeline}


def compile_pipeline(kind: Kind, settings: Settings, profile: Profile, output: Path) -> None:
    """`settings` become the default of the pipeline's parameter of that name."""
    if profile.bucket and not settings.translate.cache:
        settings = settings.changed({"translate.cache": f"{profile.bucket}/translations"})
    output.parent.mkdir(parents=True, exist_ok=True)
    Compiler().compile(_BUILDERS[kind](settings, Cluster(profile)), str(output))
